//! What the rule knows of one counter.

use std::num::NonZeroU32;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::clock::{Date, clamp};
use super::life::Life;
use super::pace::Pace;
use crate::serial::calendar::Time;
use crate::serial::counter::UNUSED;

/// Changes go to the keepers in batches, which are numbered from 1 at each start.
pub type Batch = u64;

/// The value of `Mark::confirmed` while nothing can be relied on.
pub const UNCONFIRMED: i64 = i64::MIN;

/// The most numbers that the blanket adds to a ceiling.
const BLANKET_NUMBERS: i64 = 10;

/// A hash of database and key that is the same in every release and on every server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Id(pub [u8; 16]);

impl Id {
    #[inline]
    pub fn new(database: u32, key: &[u8]) -> Self {
        Self(xxhash_rust::xxh3::xxh3_128_with_seed(key, database.into()).to_le_bytes())
    }
}

/// Which values a counter goes through. Most counters share theirs with many others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    pub start: i64,
    pub step: i64,
    /// The last value, if the counter refuses to go past one.
    pub limit: Option<i64>,
    /// A digest of how it prints, 0 for plain decimal. `None` until it has printed a number.
    pub style: Option<u64>,
    pub is_exact: bool,
    /// The default zone's offset, if the period is in that zone and its mark is dropped within hours.
    pub zone_offset: Option<i32>,
}

impl Shape {
    /// For a command that prints no number.
    pub const UNKNOWN: Self = Self { start: 1, step: 1, limit: None, style: None, is_exact: false, zone_offset: None };

    /// Whether a keeper that holds this shape would skip as far as for `newer`, and refuse the same changes.
    pub fn stands_for(&self, newer: &Self) -> bool {
        (self.step, self.limit, self.style, self.is_exact) == (newer.step, newer.limit, newer.style, newer.is_exact)
    }

    /// The value that the first number follows.
    pub fn before_start(&self) -> i64 {
        self.start - self.step
    }

    /// The value so many numbers after `value`, or the limit if that comes first.
    pub fn after(&self, value: i64, numbers: i64) -> i64 {
        value.saturating_add(numbers.saturating_mul(self.step)).min(self.limit.unwrap_or(i64::MAX)).max(value)
    }

    /// The most that may be set aside above `value`: a tenth of the numbers that are left.
    pub fn spare(&self, value: i64) -> i64 {
        self.limit.unwrap_or(i64::MAX).saturating_sub(value).max(0) / self.step / 10
    }

    /// The last value that the blanket covers above `ceiling`.
    pub fn under_blanket(&self, ceiling: i64) -> i64 {
        if self.is_exact { ceiling } else { self.after(ceiling, self.spare(ceiling).min(BLANKET_NUMBERS)) }
    }

    /// Whether a counter at `value` has used 80% of the way from its start to its limit.
    #[inline]
    pub fn is_near_full(&self, value: i64) -> bool {
        self.limit.is_some_and(|limit| value >= limit - limit.saturating_sub(self.start - 1).max(0) / 5)
    }
}

/// Values that were passed over, since they may have been issued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skip {
    pub from: i64,
    pub to: i64,
    /// In Unix seconds.
    pub at: NonZeroU32,
}

impl Skip {
    /// From the value after `last` up to `to`.
    pub fn new(shape: &Shape, last: i64, to: i64, at: Time) -> Self {
        let at = NonZeroU32::new(clamp(at.second())).unwrap_or(NonZeroU32::MIN);
        Self { from: last.saturating_add(shape.step).max(shape.start).min(to), to, at }
    }
}

/// Always `floor() <= ceiling` and `confirmed <= ceiling`.
#[derive(Clone, Debug)]
pub struct Mark {
    /// The highest value known to have been issued or seeded.
    pub last: i64,
    /// What the keepers have been, or are being, sent.
    pub ceiling: i64,
    /// A value that no keeper's ceiling is below.
    pub confirmed: i64,
    /// The batch that carries `ceiling`.
    pub batch: Batch,
    pub pace: Pace,
    pub shape: Rc<Shape>,
    pub life: Life,
    pub skip: Option<Skip>,
}

impl Mark {
    pub fn unused(shape: Rc<Shape>, life: Life) -> Self {
        let pace = Pace::default();
        Self { last: UNUSED, ceiling: UNUSED, confirmed: UNCONFIRMED, batch: 0, pace, shape, life, skip: None }
    }

    /// The value that the next number has to be above.
    #[inline]
    pub fn floor(&self) -> i64 {
        self.skip.map_or(self.last, |skip| skip.to.max(self.last))
    }

    pub fn is_near_full(&self, date: Date) -> bool {
        self.shape.is_near_full(self.floor()) && self.life.is_running(date)
    }

    /// Whether it has a value or a skip, and no call has told its shape.
    #[inline]
    pub fn is_only_seeded(&self) -> bool {
        self.shape.style.is_none() && !self.is_blank()
    }

    /// Whether it stands for a reset, with nothing since.
    pub fn is_blank(&self) -> bool {
        self.shape.style.is_none() && self.ceiling == UNUSED && self.skip.is_none()
    }

    pub fn has_reserve(&self) -> bool {
        self.ceiling > self.floor()
    }

    /// `confirmed` as it is once every keeper holds the batches up to `batch`.
    #[inline]
    pub fn confirmed_by(&self, batch: Batch) -> i64 {
        if self.batch <= batch { self.ceiling } else { self.confirmed }
    }

    /// Treats every value up to `to` as issued.
    pub fn skip_to(&mut self, to: i64, at: Time) {
        if to > self.floor() {
            (self.skip, self.ceiling) = (Some(Skip::new(&self.shape, self.last, to, at)), self.ceiling.max(to));
        }
    }

    /// The last skip, less the part that was issued after all, as a key at `stored` shows.
    pub fn skip_beside(&self, stored: i64) -> Option<Skip> {
        match self.skip {
            Some(skip) if self.last < skip.to && stored >= skip.to => None,
            Some(skip) if self.last < skip.to && stored >= skip.from => {
                Some(Skip { from: stored.saturating_add(self.shape.step).min(skip.to), ..skip })
            }
            skip => skip,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_blanket_covers_ten_numbers_or_a_tenth_of_the_rest_and_never_less_for_a_higher_ceiling() {
        let shape = Shape { step: 3, limit: Some(999), ..Shape::UNKNOWN };
        assert_eq!([1, 901, 990].map(|ceiling| shape.under_blanket(ceiling)), [31, 910, 990]);
        assert!((1..990).step_by(3).all(|ceiling| shape.under_blanket(ceiling) <= shape.under_blanket(ceiling + 3)));
        assert_eq!(Shape { is_exact: true, ..shape }.under_blanket(1), 1);
    }

    #[test]
    fn a_key_takes_back_the_part_of_a_skip_that_was_issued() {
        let mut mark = Mark { last: 10, ceiling: 10, ..Mark::unused(Rc::new(Shape::UNKNOWN), Life::Endless) };
        mark.skip_to(50, Time::at_second(7));
        let span = |stored| mark.skip_beside(stored).map(|skip| (skip.from, skip.to));
        assert_eq!([span(UNUSED), span(30), span(50)], [Some((11, 50)), Some((31, 50)), None]);
    }
}

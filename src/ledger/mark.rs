//! One counter's record, and the rules by which it moves.

use bytemuck::{Pod, Zeroable};

use crate::serial::calendar::{Period, Time, Unit};
use crate::serial::counter::UNUSED;

/// The least that a ceiling stays ahead, in numbers.
const LEAST_HEADROOM: i64 = 100;

/// Digits to pad the counter to, 0 to 32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Width(pub u8);

impl Width {
    /// The least width that holds `limit`.
    pub fn of(limit: Option<i64>) -> Self {
        Self(limit.map_or(0, |limit| limit.max(1).ilog10() as u8 + 1))
    }

    /// The greatest value that fits.
    pub fn max(self) -> i64 {
        const NINES: [i64; 19] = {
            let (mut nines, mut digits) = ([i64::MAX; 19], 1);
            while digits < nines.len() {
                nines[digits] = 10_i64.pow(digits as u32) - 1;
                digits += 1;
            }
            nines
        };
        NINES.get(usize::from(self.0)).copied().unwrap_or(i64::MAX)
    }
}

/// A hash of database and key that is the same in every release and on every server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Id(pub(super) [u64; 2]);

impl Id {
    #[inline(always)]
    pub fn new(database: u32, key: &[u8]) -> Self {
        let hash = xxhash_rust::xxh3::xxh3_128_with_seed(key, database.into());
        Self([hash as u64, (hash >> 64) as u64])
    }
}

/// Values of `Mark::kind` besides those of `Unit`.
pub(super) const FREE: u8 = 0;
const UNDATED: u8 = 1;

/// Values of `Mark::state`.
const EXACT: u8 = 0;
/// Came from a primary, which may since have issued numbers up to the ceiling.
const INHERITED: u8 = 1;
/// Was moved to its ceiling, and has issued nothing since.
const RESUMED: u8 = 2;

/// The record as it lies in the file and travels to replicas. `docs/ledger.md` gives the layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Mark {
    pub(super) id: Id,
    pub(super) last: i64,
    pub(super) ceiling: i64,
    /// When the period ends, or an undated counter's ttl does, in milliseconds.
    pub(super) ends_at: i64,
    /// The record is kept until the wall clock passes `deadline` and the ledger's own passes `steady_deadline`.
    deadline: u32,
    steady_deadline: u32,
    occurrence: u32,
    pub(super) kind: u8,
    state: u8,
    limit: u8,
    warned: u8,
}

/// The wall clock, and the ledger's own: seconds for which it has been open, which no clock step moves.
#[derive(Clone, Copy)]
pub(super) struct Clocks {
    pub wall: Time,
    pub steady: u32,
}

/// What a call did to a counter.
pub struct Usage<'a> {
    pub last: i64,
    /// How many numbers it issued, and how far apart.
    pub numbers: u32,
    pub step: i64,
    /// The width at which the counter refuses, if the call says.
    pub limit: Option<Width>,
    pub period: Option<&'a Period>,
    /// The key's expiry in milliseconds.
    pub expiry: Option<i64>,
}

impl Mark {
    pub(super) fn unused(id: Id) -> Self {
        Self { id, last: UNUSED, ceiling: UNUSED, kind: UNDATED, ..Self::zeroed() }
    }

    pub(super) fn freed(self) -> Self {
        Self { kind: FREE, ..self }
    }

    pub(super) fn is_sound(&self) -> bool {
        let values = UNUSED..=i64::MAX;
        self.kind <= Unit::Year as u8
            && self.state <= RESUMED
            && self.limit <= 32
            && self.warned <= 1
            && values.contains(&self.last)
            && values.contains(&self.ceiling)
    }

    pub(super) fn is_dated(&self) -> bool {
        self.kind > UNDATED
    }

    pub(super) fn is_inherited(&self) -> bool {
        self.state == INHERITED
    }

    pub(super) fn is_resumed(&self) -> bool {
        self.state == RESUMED
    }

    pub(super) fn is_near_full(&self) -> bool {
        self.limit > 0 && self.last > Width(self.limit).max() / 5 * 4 + 3
    }

    /// True once in a counter's life.
    pub(super) fn becomes_near_full(&mut self) -> bool {
        let becomes = self.warned == 0 && self.is_near_full();
        self.warned |= u8::from(becomes);
        becomes
    }

    /// Records a call, given the numbers issued in this second. True if replicas and the disk need to hear of it.
    #[inline(always)]
    pub(super) fn advance(&mut self, usage: &Usage, pace: u32, window: u32, clocks: Clocks) -> bool {
        let limit = usage.limit.map_or(self.limit, |limit| limit.0);
        let mut changed = self.state != EXACT || self.limit != limit;
        (self.last, self.state, self.limit) = (usage.last, EXACT, limit);

        let numbers = if window == 0 { 0 } else { (i64::from(pace) * i64::from(window)).max(LEAST_HEADROOM) };
        let (wanted, most) = (numbers.saturating_mul(usage.step), most_headroom(self.last, Width(limit)));
        // A ceiling is raised a quarter beyond need, so that most calls leave it alone.
        if self.ceiling.saturating_sub(self.last) < wanted.min(most - most / 5) {
            self.ceiling = self.last + wanted.saturating_add(wanted / 4).min(most);
            changed |= window > 0;
        }
        self.extend_life(usage, window.into(), clocks) || changed
    }

    #[inline(always)]
    fn extend_life(&mut self, usage: &Usage, window: i64, clocks: Clocks) -> bool {
        match usage.period {
            Some(period) => {
                let end = period.end * 1000;
                self.ends_at = if self.is_dated() { self.ends_at.max(end) } else { end };
                self.kind = self.kind.max(period.unit as u8);
                self.occurrence = period.occurrence.unwrap_or(0);
            }
            // A caller that spells out a dated prefix must not shorten the life of its mark.
            None if self.is_dated() => {}
            None => self.ends_at = usage.expiry.unwrap_or(i64::MAX),
        }
        let margin = self.margin().unwrap_or(window);
        let needed = usage.expiry.map_or(u32::MAX, |expiry| clamp(expiry.max(self.ends_at) / 1000 + 1 + margin));
        let slack = clamp(window.max(margin / 8) + 1);
        if self.deadline >= needed && (self.is_dated() || self.deadline - needed <= 2 * slack) {
            return false;
        }
        self.set_deadline(needed.saturating_add(slack), clocks);
        true
    }

    /// The seconds by which a dated mark outlives its period and its key.
    fn margin(&self) -> Option<i64> {
        match self.kind {
            UNDATED => None,
            kind if kind <= Unit::Minute as u8 => Some(3600),
            // Enough for the period to have ended in every zone and under every DAYSTART.
            _ => Some(50 * 3600),
        }
    }

    fn set_deadline(&mut self, deadline: u32, clocks: Clocks) {
        // A replica may be sent a mark while the wall clock is wrongly past its deadline.
        let life = (i64::from(deadline) - clocks.wall.second()).max(self.margin().unwrap_or(0));
        (self.deadline, self.steady_deadline) = (deadline, clocks.steady.saturating_add(clamp(life)));
    }

    /// Assumes that every number up to the ceiling was issued, and leaves as much room for the next fault.
    pub(super) fn resume(&mut self, window: u32) {
        self.state = RESUMED;
        if window == 0 {
            return;
        }
        let (headroom, limit) = (self.ceiling.saturating_sub(self.last).max(0), Width(self.limit));
        self.last += headroom.min(most_headroom(self.last, limit));
        self.ceiling = self.last + headroom.min(most_headroom(self.last, limit));
        if !self.is_dated() {
            // The lost calls may have renewed the ttl too.
            self.ends_at = self.ends_at.max(i64::from(self.deadline) * 1000);
        }
    }

    /// A primary's mark as a replica keeps it, never below the one that the replica has.
    pub(super) fn inherit(mut self, own: Option<&Self>, clocks: Clocks) -> Self {
        if let Some(own) = own.filter(|own| i64::from(own.deadline) >= clocks.wall.second()) {
            self.raise_to(own);
        }
        self.state = INHERITED;
        self.set_deadline(self.deadline, clocks);
        self
    }

    pub(super) fn raise_to(&mut self, other: &Self) {
        self.last = self.last.max(other.last);
        self.ceiling = self.ceiling.max(other.ceiling);
    }

    /// Whether the mark belongs to an earlier occurrence of a template without a year.
    pub(super) fn is_from_before(&self, period: &Period) -> bool {
        self.occurrence != 0
            && period.occurrence.is_some_and(|occurrence| occurrence != self.occurrence)
            && self.ends_at <= period.start * 1000
    }

    /// Whether the ledger's own clock agrees, to within its precision, that `ends_at` has come.
    pub(super) fn has_steadily_ended(&self, steady: u32) -> bool {
        i64::from(steady) + 2 >= i64::from(self.steady_deadline) - (i64::from(self.deadline) - self.ends_at / 1000)
    }

    pub(super) fn is_overdue(&self, clocks: Clocks) -> bool {
        self.deadline != u32::MAX && clocks.wall.second() > self.deadline.into() && clocks.steady > self.steady_deadline
    }
}

/// Half of what is left of the width, so that no skip uses it up.
pub fn most_headroom(last: i64, limit: Width) -> i64 {
    (limit.max() - last.max(0)).max(0) / 2
}

pub(super) fn clamp(second: i64) -> u32 {
    second.clamp(0, u32::MAX.into()) as u32
}

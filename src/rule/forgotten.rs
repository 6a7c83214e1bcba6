//! Which periods may have had a mark that is now dropped.

use serde::{Deserialize, Serialize};

use super::clock::clamp;
use crate::serial::calendar::Unit;

const SPANS: usize = 8;
const UNITS: usize = 8;

/// Spans of seconds, for each unit from the second to the year. With a single "forgotten until", a clock that ran
/// ten days ahead for a while would close the next ten days; spans leave that gap open.
pub type Rows = [[[u32; 2]; SPANS]; UNITS];

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forgotten {
    /// Cover the ends of all dropped periods.
    pub in_utc: Rows,
    /// The same as the default zone's clock showed them, since a change of that zone brings old prefixes back.
    pub in_default_zone: Rows,
}

impl Forgotten {
    /// `offset` is that of the default zone, for a period that depends on it.
    pub fn contains(&self, unit: Unit, end: i64, offset: Option<i32>) -> bool {
        let has = |rows: &Rows, end| rows[row(unit)].iter().any(|&[first, last]| (first..=last).contains(&clamp(end)));
        has(&self.in_utc, end) || offset.is_some_and(|offset| has(&self.in_default_zone, local(end, offset)))
    }

    pub fn insert(&mut self, unit: Unit, end: i64, offset: Option<i32>) {
        insert(&mut self.in_utc[row(unit)], [clamp(end); 2]);
        if let Some(offset) = offset {
            insert(&mut self.in_default_zone[row(unit)], [clamp(local(end, offset)); 2]);
        }
    }

    pub fn merge(&mut self, other: &Self) {
        let own = self.in_utc.iter_mut().chain(&mut self.in_default_zone);
        for (own, other) in own.zip(other.in_utc.iter().chain(&other.in_default_zone)) {
            other.iter().filter(|span| span[1] > 0).for_each(|&span| insert(own, span));
        }
    }
}

fn local(second: i64, offset: i32) -> i64 {
    second.saturating_add(offset.into())
}

fn row(unit: Unit) -> usize {
    unit as usize
}

/// Joins the two closest spans to make room.
fn insert(row: &mut [[u32; 2]; SPANS], span: [u32; 2]) {
    if row.iter().any(|kept| kept[0] <= span[0] && span[1] <= kept[1]) {
        return;
    }
    let mut spans = [span; SPANS + 1];
    spans[..SPANS].copy_from_slice(row);
    spans.sort_unstable();
    // Unused spans are all zero, so they are the closest of all and merge first.
    let closest = (0..SPANS).min_by_key(|&at| spans[at + 1][0].saturating_sub(spans[at][1])).expect("there are spans");
    spans[closest][1] = spans[closest][1].max(spans[closest + 1][1]);
    spans.copy_within(closest + 2.., closest + 1);
    row.copy_from_slice(&spans[..SPANS]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_dropped_period_stays_covered_and_a_far_gap_stays_open() {
        let mut forgotten = Forgotten::default();
        let ends: Vec<_> = (1..100).flat_map(|at| [1000 + at * 60, 900_000 + at * 60]).collect();
        ends.iter().for_each(|&end| forgotten.insert(Unit::Minute, end, None));
        assert!(ends.iter().all(|&end| forgotten.contains(Unit::Minute, end, None)));
        assert!(!forgotten.contains(Unit::Minute, 500_000, None) && !forgotten.contains(Unit::Day, 1060, None));
    }

    #[test]
    fn a_zone_that_moves_west_meets_its_old_minutes() {
        let mut forgotten = Forgotten::default();
        forgotten.insert(Unit::Minute, 60_000, Some(28_800));
        assert!(forgotten.contains(Unit::Minute, 88_800, Some(0)));
        assert!(!forgotten.contains(Unit::Minute, 88_800, None));
    }
}

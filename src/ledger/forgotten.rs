//! Which periods may have had a mark that is now dropped.

use bytemuck::{Pod, Zeroable};

use super::mark::clamp;
use crate::serial::calendar::Unit;

const SPANS: usize = 8;

/// For each unit, spans that cover the ends of all dropped periods. With a single "forgotten until", a clock
/// that ran ten days ahead for a while would close the next ten days; the spans leave that gap open.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Forgotten([[[u32; 2]; SPANS]; 8]);

impl Forgotten {
    pub fn contains(&self, unit: u8, end: i64) -> bool {
        self.0[row(unit)].iter().any(|&[first, last]| (first..=last).contains(&clamp(end)))
    }

    pub fn insert(&mut self, unit: u8, end: i64) {
        if self.contains(unit, end) {
            return;
        }
        let row = &mut self.0[row(unit)];
        let mut spans = [[clamp(end); 2]; SPANS + 1];
        spans[..SPANS].copy_from_slice(row);
        spans.sort_unstable();
        // Unused spans are all zero, so they are the closest of all and merge first.
        let closest =
            (0..SPANS).min_by_key(|&at| spans[at + 1][0].saturating_sub(spans[at][1])).expect("there are spans");
        spans[closest][1] = spans[closest + 1][1];
        spans.copy_within(closest + 2.., closest + 1);
        row.copy_from_slice(&spans[..SPANS]);
    }
}

fn row(unit: u8) -> usize {
    usize::from(unit - Unit::Second as u8)
}

//! The parts of `src/serial` that the rule needs. The simulator deals in values, and prints no number.
#![allow(unused, reason = "the module uses the rest")]

#[path = "../../src/serial/calendar.rs"]
pub mod calendar;
#[path = "../../src/serial/counter.rs"]
pub mod counter;
#[path = "../../src/serial/error.rs"]
pub mod error;
#[path = "../../src/serial/zone.rs"]
pub mod zone;

pub fn sequence(start: i64, step: i64, limit: Option<i64>) -> counter::Sequence {
    counter::Sequence { start, step, width: 0, on_full: counter::OnFull::Error, end: limit.unwrap_or(i64::MAX) }
}

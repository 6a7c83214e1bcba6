//! What a serial number is: its arguments, its period, its key and its text.
//!
//! A call is read into a `request`, rendered for its time as a `series`, and printed as a `batch`.
//! Nothing here knows Redis or reads a clock.
#![forbid(unsafe_code)]

mod alphabet;
pub mod batch;
pub mod calendar;
mod check;
pub mod compiled;
pub mod counter;
mod dates;
pub mod error;
mod fields;
pub mod glob;
mod java;
pub mod keys;
mod padding;
mod pattern;
mod period;
pub mod request;
mod scramble;
pub mod series;
mod style;
#[cfg(test)]
mod tests;
mod when;
pub mod zone;

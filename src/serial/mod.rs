//! What a serial number is: its arguments, its period, its key and its text.
//!
//! Nothing here knows Redis or reads a clock.
#![forbid(unsafe_code)]

pub mod batch;
pub mod calendar;
mod check;
pub mod compiled;
pub mod counter;
pub mod error;
mod fields;
mod java;
pub mod keys;
mod pattern;
pub mod request;
pub mod series;
mod when;
pub mod zone;

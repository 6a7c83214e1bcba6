//! The commands, a file each, and the state and upkeep that they share.
#![forbid(unsafe_code)]

pub mod flush;
pub mod info;
pub mod marks;
pub mod next;
#[cfg(debug_assertions)]
pub mod panic;
pub mod peek;
pub mod reset;
pub mod seed;

mod counters;
mod module;
mod once;
mod plan;
pub mod settings;
mod stats;
mod upkeep;

pub use module::Module;

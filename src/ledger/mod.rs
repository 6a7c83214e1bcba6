//! The ledger: a checksummed log of entries that mean nothing to it, written by a thread of its own.
//!
//! `format`, `queue` and `log` are pure. `files` and `thread` put them on a real disk.
#![forbid(unsafe_code)]

mod fault;
mod files;
pub mod format;
pub mod log;
pub mod queue;
#[cfg(test)]
mod tests;
mod thread;

pub use fault::Fault;
pub use format::Contents;
pub use log::Snapshot;
pub use thread::Ledger;

//! The rule: a number is sent only when every keeper holds a ceiling that covers it, and whoever takes over goes on
//! above the ceilings that it holds. `docs/architecture.md` explains it.
//!
//! `Rule` is given calls, the time and confirmations, and answers with what to write and to send. It has no Redis,
//! file, thread or clock, so that the simulator in `tests/sim` can drive it.
#![forbid(unsafe_code)]

// What is stored.
pub mod entry;
mod forgotten;
mod kept;
mod life;
mod mark;
pub mod slot;
mod table;
mod unseen;
mod v1;
// The parts that decide.
mod blanket;
pub mod clock;
mod journal;
mod pace;
mod roster;
mod state;
mod transfer;
mod witnesses;
// The methods of `Rule`, by what sets them off.
mod calls;
mod claim;
mod cluster;
mod intake;
mod keepers;
mod looking;
mod operator;
mod outflow;
mod replica;
mod reserve;
mod roles;
mod upkeep;

#[cfg(test)]
mod tests;

pub use calls::{Call, Found};
pub use claim::{Claim, UnsentKey};
pub use journal::PATIENCE;
pub use looking::{Figures, Reading};
pub use mark::{Batch, Id, Shape, Skip};
pub use reserve::Usage;
pub use roles::Handover;
pub use roster::{Link, Probe};
pub use state::{Limits, Rule};
pub use table::Name;
pub use transfer::View;
pub use v1::RECORD_BYTES;

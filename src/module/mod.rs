//! The running module: it feeds the rule with calls, time and confirmations, and carries out what the rule answers.
#![forbid(unsafe_code)]

mod clock;
mod counters;
mod disk;
mod issuing;
mod keepers;
mod keyspace;
mod marker;
mod nodes;
mod plan;
mod replicas;
mod replies;
mod running;
mod settings;
mod stats;
mod succession;
mod tokens;
mod upkeep;

pub use keyspace::counter_value;
pub use running::Module;
pub use upkeep::MARKS_COMMAND;

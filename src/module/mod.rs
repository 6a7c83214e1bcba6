//! The running module: it feeds the rule with calls, time and confirmations, and carries out what the rule answers.
#![forbid(unsafe_code)]

mod clock;
mod counters;
mod disk;
mod issuing;
mod keepers;
mod keyspace;
mod listening;
mod marker;
mod naming;
mod nodes;
mod plan;
mod prober;
mod replicas;
mod replies;
mod running;
mod sentinels;
mod settings;
mod stats;
mod succession;
mod tokens;
mod upkeep;

pub use keyspace::counter_value;
pub use replicas::MARKS_COMMAND;
pub use running::Module;

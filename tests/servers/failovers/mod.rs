//! Replicas as keepers, one case at a time. The rows under load are in `faults`.

mod first_use;
mod many_marks;
mod moved_slots;
mod promoted;
mod stale;
mod stalls;
mod upgrade;

use crate::harness::{By, Clock, Server, Shard};

/// A primary and one replica, both with these options.
fn pair(options: &str) -> Shard {
    let clock = Clock::at(Clock::USUAL);
    Shard::start(By::Hand, 1, |_| Server::new(options).on(&clock))
}

/// Kills the primary, promotes the replica, and brings the old primary back as its replica.
fn crash_and_swap(shard: &mut Shard) {
    shard.primary.kill();
    shard.promote();
    shard.run_replica(0);
    shard.settle();
}

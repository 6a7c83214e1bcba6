//! What the module costs the commands that have nothing to do with it.

use super::{Options, heading};
use crate::driver::{PIPELINED, run};
use crate::harness::wait_until;
use crate::job::Job;
use crate::rig::{Meter, REPLICA, Rig, Setup};
use crate::rounds::{COST, interleave};
use crate::workloads::MAIN;

/// Before and after `MODULE LOAD` in one process, since the random seed of the server's hash tables moves the count
/// by several percent.
pub fn count(options: &Options) {
    heading(2, "Server | Command | Instructions without the module | With it | Change");
    for (server, setup) in [("alone", Setup::Plain), ("one replica", REPLICA)] {
        let mut rig = Rig::without_module(setup, Meter::Instructions);
        let mut jobs =
            [("SET", "SET key:# value"), ("GET", "GET key:#")].map(|(name, call)| Job::new(name, call).over(1000));
        // valgrind slows the commands and not the clock, which would overweigh the server's periodic work many times.
        rig.server().expect("CONFIG SET hz 1 => OK");
        // Once any key has an expiry, as a counter does, the server looks for one on every key that it reads.
        rig.server().expect("SET expiring 1 EX 86400 => OK");
        let mut measure =
            |rig: &Rig| interleave(&mut jobs, options.rounds.div_ceil(3), |job| run(rig, job, PIPELINED, 50_000));
        let without = measure(&rig);
        rig.load_module();
        wait_until("the module issues a number", || rig.server().call(MAIN).starts_with("ORD"));
        let with = measure(&rig);
        for (at, job) in jobs.iter().enumerate() {
            let (without, with) = (without[at].median(COST), with[at].median(COST));
            println!(
                "| {server} | {} | {without:.0} | {with:.0} | {:+.2}% |",
                job.name,
                (with / without - 1.0) * 100.0
            );
        }
    }
}

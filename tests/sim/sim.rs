//! Runs the real rule and the real log among simulated servers, disks, links and clocks. A seed decides a whole
//! schedule of calls and faults. `history` checks that no number comes twice, `gaps` that no gap exceeds the promise,
//! and `recovery` that service returns. `limits` lists all that schedules avoid.
//!
//! `SEEDS=0..2000` chooses the schedules. `SEEDS=17` runs one, and prints each of its steps. With `ALONE=1`,
//! every schedule has a single server. With `KEEP_GOING=1`, the run goes on after a failure.

// The product.
#[allow(unused, reason = "the module uses the rest")]
#[path = "../../src/ledger"]
mod ledger {
    pub mod fault;
    pub mod format;
    pub mod log;
    pub mod queue;
}
#[allow(unused, reason = "the module uses the rest")]
#[path = "../../src/rule/mod.rs"]
mod rule;
mod serial;

// What all parts share.
#[macro_use]
mod env;
mod counters;
mod dice;
mod reached;
// One server. `commands`, `upkeep` and `writer` make the same calls, in the same order, as `src/module`.
mod commands;
mod data;
mod disk;
mod server;
mod upkeep;
mod writer;
// Servers together.
mod cluster;
mod failover;
mod replication;
mod world;
// The schedule.
mod faults;
mod limits;
mod traffic;
// The checks.
mod gaps;
mod history;
mod recovery;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::Instant;

use reached::Reached;
use world::{FIRST_FOCUSED, World};

const USUAL_SCHEDULES: u64 = 2000;

fn main() -> ExitCode {
    let number = |text: &str| text.parse::<u64>().expect("SEEDS is a seed, or a range like 0..2000");
    let usual = || (0..USUAL_SCHEDULES).chain(FIRST_FOCUSED..FIRST_FOCUSED + USUAL_SCHEDULES / 4).collect();
    let seeds: Vec<_> = std::env::var("SEEDS").ok().map_or_else(usual, |seeds| match seeds.split_once("..") {
        Some((first, end)) => (number(first)..number(end)).collect(),
        None => vec![number(&seeds)],
    });
    let (schedules, started, mut reached) = (seeds.len() as u64, Instant::now(), Reached::default());
    let mut failures = 0;
    for seed in seeds {
        match catch_unwind(AssertUnwindSafe(|| World::new(seed, schedules == 1).run())) {
            Ok(more) => reached.add(&more),
            Err(_) => {
                eprintln!("Schedule {seed} failed. To see its steps: make simulate SEEDS={seed}");
                failures += 1;
                if std::env::var_os("KEEP_GOING").is_none() {
                    break;
                }
            }
        }
    }
    if failures > 0 {
        return ExitCode::FAILURE;
    }
    println!("{schedules} schedules held, in {:.1?}. They reached:\n{reached}", started.elapsed());
    let (missed, is_alone) = (reached.missed(), std::env::var_os("ALONE").is_some());
    assert!(schedules < USUAL_SCHEDULES || is_alone || missed.is_empty(), "no schedule reached {missed:?}");
    ExitCode::SUCCESS
}

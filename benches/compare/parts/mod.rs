//! The parts of the benchmark, which print Markdown tables and can each run alone.

mod bystanders;
mod plain;
mod safe;
mod scale;
mod steady;

use crate::rig::{Meter, Setup};

pub struct Options {
    pub rounds: usize,
    pub only: String,
    pub meter: Meter,
    pub chart: Option<String>,
}

pub struct Part {
    pub name: &'static str,
    pub about: &'static str,
    pub run: fn(&Options),
}

const fn part(name: &'static str, about: &'static str, run: fn(&Options)) -> Part {
    Part { name, about, run }
}

pub const PARTS: &[Part] = &[
    part("safe", "beside the safe script and PostgreSQL, each with one synchronous replica", |options| {
        safe::compare(options, Setup::Replica { delayed: false });
    }),
    part("delayed", "the same with 1 ms added to the replication link and to each sync", |options| {
        safe::compare(options, Setup::Replica { delayed: true });
    }),
    part("main", "the main job beside the plain script, the client recipes, INCR and INCREX", plain::main_job),
    part("workloads", "each workload, command and option beside a plain script", plain::each_workload),
    part("quiet", "2,000 calls a second over a million quiet counters on one connection, delayed", steady::quiet),
    part("latency", "p99.9 at a steady 50,000 calls a second", steady::latency),
    part("growth", "the cost with ten and a hundred times the counters, and the callers", scale::growth),
    part("held", "1,000 and 10,000 callers held at once", scale::held),
    part("bystanders", "GET and SET with and without the module, in instructions (needs valgrind)", bystanders::count),
];

/// Starts a table. The first `labels` columns hold words, and the rest figures.
fn heading(labels: usize, columns: &str) {
    let rules = (0..columns.split('|').count()).map(|at| if at < labels { "| --- " } else { "| ---: " });
    println!("\n| {columns} |\n{}|", rules.collect::<String>());
}

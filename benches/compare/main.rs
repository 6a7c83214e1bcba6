//! The module beside what it replaces, on real servers. `docs/performance.md` explains the figures.

mod chart;
mod delay;
mod driver;
#[path = "../../tests/servers/harness/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod harness;
mod job;
mod parts;
mod postgres;
mod rig;
mod rounds;
mod wire;
mod workloads;

use std::process::{Command, exit};
use std::time::Instant;

use parts::{Options, PARTS};
use rig::Meter;

const OPTIONS: &str = "  --only TEXT     only the rows of workloads, safe and delayed whose name has TEXT
  --instructions  count the workloads' instructions in place of their CPU time (needs valgrind)
  --chart FILE    also draw the main job as an SVG

Without a PART it runs them all. ROUNDS is 5 unless set, and REDIS_SERVER names the server.";

fn usage(status: i32) -> ! {
    println!("make bench [ROUNDS=N] ARGS='[PART ...] [--only TEXT] [--instructions] [--chart FILE]'\n");
    PARTS.iter().for_each(|part| println!("  {:16}{}", part.name, part.about));
    println!("{OPTIONS}");
    exit(status)
}

fn main() {
    let rounds = harness::knob("ROUNDS", 5).max(1) as usize;
    let mut options = Options { rounds, only: String::new(), meter: Meter::Cpu, chart: None };
    let (mut parts, mut args) = (Vec::new(), std::env::args().skip(1));
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "--only" => options.only = args.next().unwrap_or_else(|| usage(2)),
            "--chart" => options.chart = Some(args.next().unwrap_or_else(|| usage(2))),
            "--instructions" => options.meter = Meter::Instructions,
            "--help" => usage(0),
            "--bench" => {}
            name => parts.push(PARTS.iter().find(|part| part.name == name).unwrap_or_else(|| usage(2))),
        }
    }
    if parts.is_empty() {
        parts.extend(PARTS);
    }
    Command::new(harness::program("server")).arg("--version").status().expect("the server can be run");
    for part in parts {
        let started = Instant::now();
        println!("\n## {}: {}", part.name, part.about);
        (part.run)(&options);
        println!("\n{} took {} s.", part.name, started.elapsed().as_secs());
    }
}

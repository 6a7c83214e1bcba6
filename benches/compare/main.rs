//! The module beside what it replaces, on real servers. `docs/performance.md` explains the figures.

mod chart;
mod driver;
#[path = "../../tests/servers/harness/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod harness;
mod rig;
mod rounds;
mod workloads;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use driver::{PIPELINED, UNPIPELINED};
use rig::{Meter, Rig, Setup};
use rounds::{COST, P99, RATE, interleave, median};
use workloads::Job;

const USAGE: &str = "make bench ARGS='[PART ...] [--only TEXT] [--instructions] [--chart FILE]'

  main            the main job beside Lua, the client recipes, INCR and INCREX
  workloads       each workload, command and option beside a Lua script
  growth          the cost at 1,000, 10,000 and 100,000 templates, in the same rounds
  latency         p99.9 at a steady 50,000 calls a second
  bystanders      GET and SET with and without the module, in instructions (needs valgrind)
  --only TEXT     only the workloads whose name has TEXT
  --instructions  count the workloads' instructions in place of their CPU time (needs valgrind)
  --chart FILE    also draw the main job as an SVG

Without a PART it runs the first four. REDIS_SERVER names the server.";

const ROUNDS: usize = 21;

fn main() {
    let (mut parts, mut only, mut chart, mut meter) = (Vec::new(), String::new(), None, Meter::Cpu);
    let mut args = std::env::args().skip(1);
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "main" | "workloads" | "growth" | "latency" | "bystanders" => parts.push(arg),
            "--only" => only = args.next().expect(USAGE),
            "--chart" => chart = Some(args.next().expect(USAGE)),
            "--instructions" => meter = Meter::Instructions,
            "--bench" => {}
            _ => return println!("{USAGE}"),
        }
    }
    if parts.is_empty() {
        parts = ["main", "workloads", "growth", "latency"].map(String::from).into();
    }
    std::process::Command::new(harness::program("server")).arg("--version").status().expect("the server can be run");
    for part in parts {
        match part.as_str() {
            "main" => main_job(chart.as_deref()),
            "workloads" => each_workload(&only, meter),
            "growth" => growth(),
            "latency" => latency(),
            _ => bystanders(),
        }
    }
}

fn main_job(chart: Option<&str>) {
    println!(
        "\n| Server | Clients | Way | CPU, ns | Lua's over it | Numbers a second | Over INCR + EXPIRE | p99, µs |"
    );
    println!("| --- | --- | --- | ---: | ---: | ---: | ---: | ---: |");
    let mut bars = Vec::new();
    for setup in [Setup::Plain, Setup::Aof, Setup::Replica] {
        let rig = Rig::start(setup, Meter::Cpu);
        for (shape, calls) in [(PIPELINED, 80_000), (UNPIPELINED, 10_000)] {
            let mut jobs = workloads::main_job(&rig);
            let samples = interleave(&mut jobs, ROUNDS, |job| driver::run(&rig, job, shape, calls));
            for (job, sample) in jobs.iter().zip(&samples) {
                let (cost, rate, p99) = (sample.median(COST), sample.median(RATE), sample.median(P99));
                let (cheaper, faster) = (samples[1].over(sample, COST), sample.over(&samples[2], RATE));
                let (server, clients, way) = (setup.name(), shape.name, job.name);
                println!(
                    "| {server} | {clients} | {way} | {cost:.0} | {cheaper:.2} | {rate:.0} | {faster:.2} | {p99:.0} |"
                );
                bars.extend((shape.depth > 1).then_some((server, way, cost)));
            }
        }
    }
    if let Some(path) = chart {
        std::fs::write(path, chart::draw(&bars)).expect("the chart can be written");
    }
}

fn each_workload(only: &str, meter: Meter) {
    let (unit, rounds, calls) = if meter == Meter::Cpu { ("ns", ROUNDS, 50_000) } else { ("instructions", 1, 10_000) };
    println!("\n| Workload | seqno, {unit} | Lua, {unit} | Ratio |\n| --- | ---: | ---: | ---: |");
    for workload in workloads::ALL.iter().filter(|workload| workload.name.contains(only)) {
        let rig = Rig::start(workload.setup, meter);
        let mut jobs = workload.jobs(&rig);
        let run = |job: &mut Job, calls: u64| driver::run(&rig, job, PIPELINED, (calls / job.numbers).max(800));
        jobs.iter_mut().for_each(|job| _ = run(job, workload.templates));
        // A large ledger's syncs are part of its cost, so a round has to last for some of them.
        let (rounds, calls) = if workload.templates > calls && rounds > 1 { (5, 1_000_000) } else { (rounds, calls) };
        let samples = interleave(&mut jobs, rounds, |job| run(job, calls));
        let (module, lua) = (&samples[0], &samples[1]);
        println!(
            "| {} | {:.0} | {:.0} | {:.2} |",
            workload.name,
            module.median(COST),
            lua.median(COST),
            lua.over(module, COST)
        );
    }
}

fn growth() {
    println!("\n| Templates | seqno, ns | Growth | Lua, ns | Growth |\n| ---: | ---: | ---: | ---: | ---: |");
    let sizes = [1000, 10_000, 100_000];
    let rigs = HashMap::from(sizes.map(|size| (size, Rig::start(Setup::Plain, Meter::Cpu))));
    let mut jobs: Vec<_> = sizes.iter().flat_map(|size| workloads::tenants("", *size).jobs(&rigs[size])).collect();
    let samples = interleave(&mut jobs, ROUNDS, |job| driver::run(&rigs[&job.templates], job, PIPELINED, 200_000));
    for (row, size) in sizes.iter().enumerate() {
        let [module, lua] = [2 * row, 2 * row + 1].map(|at| {
            let before = &samples[at.checked_sub(2).unwrap_or(at)];
            format!("{:.0} | {:.2}", samples[at].median(COST), samples[at].over(before, COST))
        });
        println!("| {size} | {module} | {lua} |");
    }
}

fn latency() {
    println!("\n| Templates | seqno p99.9, µs | INCR p99.9, µs | Ratio |\n| ---: | ---: | ---: | ---: |");
    for templates in [1, 10_000] {
        let rig = Rig::start(Setup::Plain, Meter::Cpu);
        let (mut jobs, mut syncs) = (workloads::beside_incr(templates), HashSet::new());
        jobs.iter_mut().for_each(|job| _ = driver::run(&rig, job, PIPELINED, templates.max(800)));
        let rounds = [(); ROUNDS].map(|()| {
            let tails = jobs.each_mut().map(|job| {
                let tail = driver::steady_p999(&rig, job, 50_000, 1);
                // Lets the module's last sync finish, so that it is not charged to INCR.
                std::thread::sleep(Duration::from_millis(if job.name == "seqno" { 1200 } else { 0 }));
                tail
            });
            syncs.insert(rig.server().figure("seqno_ledger_last_sync"));
            tails
        });
        assert_eq!(syncs.len(), ROUNDS, "the ledger syncs in every round");
        let [module, incr] = [0, 1].map(|at| median(rounds.iter().map(|round| round[at])));
        println!("| {templates} | {module:.0} | {incr:.0} | {:.2} |", module / incr);
    }
}

/// In one process, since the random seed of the server's hash tables moves the count by several percent.
fn bystanders() {
    println!("\n| Command | Instructions without the module | With it | Change |\n| --- | ---: | ---: | ---: |");
    let (rig, mut jobs) = (Rig::start(Setup::Plain, Meter::Instructions), workloads::bystanders());
    // valgrind slows the commands and not the clock, which would overweigh the server's periodic work many times.
    rig.server().expect("CONFIG SET hz 1 => OK");
    let mut measure = |change: &str| {
        rig.server().expect(change);
        interleave(&mut jobs, 5, |job| driver::run(&rig, job, PIPELINED, 100_000))
    };
    let with = measure("SEQNO.NEXT ORD%Y%m%d 6 86400 => ORD*");
    let without = measure("MODULE UNLOAD seqno => OK");
    for (at, job) in jobs.iter().enumerate() {
        let (without, with) = (without[at].median(COST), with[at].median(COST));
        println!("| {} | {without:.0} | {with:.0} | {:+.2}% |", job.name, (with / without - 1.0) * 100.0);
    }
}

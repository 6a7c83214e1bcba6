//! The module beside what it replaces, on real servers. `docs/performance.md` explains the figures.

mod chart;
mod driver;
#[path = "../../tests/servers/harness/mod.rs"]
#[allow(dead_code, unused_imports, reason = "the tests use the rest")]
mod harness;
mod rig;
mod workloads;

use std::time::Duration;

use driver::{PIPELINED, Sample, UNPIPELINED};
use rig::{Meter, Rig, Setup};
use workloads::Job;

const USAGE: &str = "make bench ARGS='[PART ...] [--only TEXT] [--instructions] [--chart FILE]'

  main            the main job beside Lua, the client recipes, INCR and INCREX
  workloads       each workload, command and option beside a Lua script
  latency         p99.9 at a steady 50,000 calls a second
  bystanders      GET and SET with and without the module, in instructions (needs valgrind)
  --only TEXT     only the workloads whose name has TEXT
  --instructions  count the workloads' instructions in place of their CPU time (needs valgrind)
  --chart FILE    also draw the main job as an SVG

Without a PART it runs the first three. REDIS_SERVER names the server.";

const ROUNDS: usize = 7;

fn main() {
    let (mut parts, mut only, mut chart, mut meter) = (Vec::new(), String::new(), None, Meter::Cpu);
    let mut args = std::env::args().skip(1);
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "main" | "workloads" | "latency" | "bystanders" => parts.push(arg),
            "--only" => only = args.next().expect(USAGE),
            "--chart" => chart = Some(args.next().expect(USAGE)),
            "--instructions" => meter = Meter::Instructions,
            "--bench" => {}
            _ => return println!("{USAGE}"),
        }
    }
    if parts.is_empty() {
        parts = ["main", "workloads", "latency"].map(String::from).into();
    }
    std::process::Command::new(harness::program("server")).arg("--version").status().expect("the server can be run");
    for part in parts {
        match part.as_str() {
            "main" => main_job(chart.as_deref()),
            "workloads" => each_workload(&only, meter),
            "latency" => latency(),
            _ => bystanders(),
        }
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Measures the jobs in turn, round after round, so that a busy moment on the machine hits them all.
fn interleave(jobs: &mut [Job], rounds: usize, mut measure: impl FnMut(&mut Job) -> Sample) -> Vec<Sample> {
    let rounds: Vec<Vec<_>> = (0..rounds).map(|_| jobs.iter_mut().map(&mut measure).collect()).collect();
    let middle = |at: usize, figure: fn(&Sample) -> f64| median(rounds.iter().map(|round| figure(&round[at])));
    let sample = |at| Sample { cost: middle(at, |s| s.cost), rate: middle(at, |s| s.rate), p99: middle(at, |s| s.p99) };
    (0..jobs.len()).map(sample).collect()
}

fn main_job(chart: Option<&str>) {
    println!("\n| Server | Clients | Way | CPU per number, ns | Lua's CPU over it | Numbers a second | p99, µs |");
    println!("| --- | --- | --- | ---: | ---: | ---: | ---: |");
    let mut bars = Vec::new();
    for setup in [Setup::Plain, Setup::Aof, Setup::Replica] {
        let rig = Rig::start(setup, Meter::Cpu);
        for (shape, calls) in [(PIPELINED, 200_000), (UNPIPELINED, 20_000)] {
            let mut jobs = workloads::main_job(&rig);
            let samples = interleave(&mut jobs, ROUNDS, |job| driver::run(&rig, job, shape, calls));
            for (job, Sample { cost, rate, p99 }) in jobs.iter().zip(&samples) {
                let ratio = samples[1].cost / cost;
                println!(
                    "| {} | {} | {} | {cost:.0} | {ratio:.2} | {rate:.0} | {p99:.0} |",
                    setup.name(),
                    shape.name,
                    job.name
                );
                bars.extend((shape.depth > 1).then_some((setup.name(), job.name, *cost)));
            }
        }
    }
    if let Some(path) = chart {
        std::fs::write(path, chart::draw(&bars)).expect("the chart can be written");
    }
}

fn each_workload(only: &str, meter: Meter) {
    let (unit, rounds, calls) = if meter == Meter::Cpu { ("ns", ROUNDS, 100_000) } else { ("instructions", 1, 10_000) };
    println!("\n| Workload | seqno, {unit} | Lua, {unit} | Ratio |\n| --- | ---: | ---: | ---: |");
    for workload in workloads::ALL.iter().filter(|workload| workload.name.contains(only)) {
        let rig = Rig::start(workload.setup, meter);
        let mut jobs = workload.jobs(&rig);
        let run = |job: &mut Job, calls: u64| driver::run(&rig, job, PIPELINED, (calls / job.numbers).max(800));
        jobs.iter_mut().for_each(|job| _ = run(job, workload.templates));
        // A large ledger's syncs are part of its cost, so a round has to last for some of them.
        let (rounds, calls) =
            if workload.templates > calls / 2 && rounds > 1 { (3, 1_000_000) } else { (rounds, calls) };
        let samples = interleave(&mut jobs, rounds, |job| run(job, calls));
        println!(
            "| {} | {:.0} | {:.0} | {:.2} |",
            workload.name,
            samples[0].cost,
            samples[1].cost,
            samples[1].cost / samples[0].cost
        );
    }
}

fn latency() {
    println!("\n| Templates | seqno p99.9, µs | INCR p99.9, µs | Ratio |\n| ---: | ---: | ---: | ---: |");
    for templates in [1, 10_000] {
        let rig = Rig::start(Setup::Plain, Meter::Cpu);
        let (mut jobs, mut syncs) = (workloads::beside_incr(templates), std::collections::HashSet::new());
        jobs.iter_mut().for_each(|job| _ = driver::run(&rig, job, PIPELINED, templates.max(800)));
        let rounds = [(); ROUNDS].map(|()| {
            // Lets the last round's sync finish, so that it is not charged to the next.
            let tails = jobs.each_mut().map(|job| {
                std::thread::sleep(Duration::from_millis(1200));
                driver::steady_p999(&rig, job, 50_000, 3)
            });
            syncs.insert(rig.server().figure("seqno_ledger_last_sync"));
            tails
        });
        assert_eq!(syncs.len(), ROUNDS, "the ledger syncs in every round");
        let [module, incr] = [0, 1].map(|at| median(rounds.iter().map(|round| round[at])));
        println!("| {templates} | {module:.0} | {incr:.0} | {:.2} |", module / incr);
    }
}

fn bystanders() {
    println!("\n| Command | Instructions without the module | With it | Change |\n| --- | ---: | ---: | ---: |");
    let [without, with] = [Setup::NoModule, Setup::Plain].map(|setup| {
        let rig = Rig::start(setup, Meter::Instructions);
        rig.server().call("SEQNO.NEXT ORD%Y%m%d 6 86400");
        interleave(&mut workloads::bystanders(), 3, |job| driver::run(&rig, job, PIPELINED, 100_000))
    });
    for ((job, without), with) in workloads::bystanders().iter().zip(without).zip(with) {
        println!(
            "| {} | {:.0} | {:.0} | {:+.2}% |",
            job.name,
            without.cost,
            with.cost,
            (with.cost / without.cost - 1.0) * 100.0
        );
    }
}

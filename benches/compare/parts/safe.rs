//! Beside the other ways to send a number only once it is on the primary's disk and a replica has received it.

use std::time::Duration;

use super::{Options, heading};
use crate::driver::{PIPELINED, Sample, Shape, UNPIPELINED, run};
use crate::job::{Job, Wait};
use crate::postgres::{Postgres, QUERIES};
use crate::rig::{Meter, Rig, Setup};
use crate::rounds::{COST, MEDIAN, RATE, WAITED, interleave};
use crate::workloads::{self, EXACT, MAIN, Workload, pair, plain, tenants};

const ONE_CALLER: Shape = Shape::new(1, 1);
const SHARED: Shape = Shape::new(1, 100);
/// The ways differ a thousandfold in speed, so each gets as many calls as it last made in this time.
const ROUND_SECONDS: f64 = 0.2;

#[derive(PartialEq)]
enum Kind {
    /// One counter, which `EXACT` and PostgreSQL are measured on too.
    Main,
    /// Each round is 10,000 calls to a server that has been idle.
    Midnight,
    Other,
}

const CASES: &[(Kind, Shape, Workload)] = &[
    (Kind::Main, UNPIPELINED, plain("one counter, 50 callers", MAIN)),
    (Kind::Main, PIPELINED, plain("one counter, pipelined", MAIN)),
    (Kind::Main, ONE_CALLER, plain("one counter, one caller", MAIN)),
    (Kind::Main, SHARED, plain("one counter, one shared connection", MAIN)),
    (Kind::Other, SHARED, tenants("10,000 tenants, one shared connection", 10_000)),
    (Kind::Midnight, UNPIPELINED, workloads::ever_new("10,000 tenants at midnight, 50 callers")),
    (Kind::Other, UNPIPELINED, plain("inside a script, 50 callers", "$ 1 ORD%Y%m%d 10 86400")),
    (
        Kind::Other,
        UNPIPELINED,
        pair("new endless counters, 50 callers", "SEQNO.NEXT endless?: 10 -1", "$ 1 endless?: 10")
            .script(workloads::ENDLESS),
    ),
    (Kind::Other, UNPIPELINED, workloads::SEED),
];

/// A name, and what makes that many calls.
type Way<'a> = (&'static str, Box<dyn FnMut(u64) -> Sample + 'a>);

pub fn compare(options: &Options, setup: Setup) {
    let delayed = setup == Setup::Replica { delayed: true };
    let synced = Rig::start(Setup::Synced { delayed }, Meter::Cpu);
    quiet_call(options, setup, &synced);

    let postgres = Postgres::start(delayed);
    match &postgres {
        Some(postgres) => postgres.expect_first(&Rig::start(Setup::Plain, Meter::Cpu).server().call(MAIN)),
        None => println!("\nPostgreSQL is left out: `pg_config --bindir` names no folder with a server in it."),
    }
    heading(
        2,
        "Case | Way | Numbers a second | CPU, ns | Calls that waited, % | seqno, times as many | EXACT, times as many",
    );
    for (kind, shape, workload) in CASES.iter().filter(|case| case.2.name.contains(&options.only)) {
        let (shape, rig) = (*shape, &Rig::start(setup, Meter::Cpu));
        let [module, _] = workload.jobs(rig);
        let mut ways = vec![way("seqno", rig, module, shape)];
        if *kind == Kind::Main {
            ways.push(way("seqno `EXACT`", rig, Job::new("", EXACT), shape));
        } else if *kind == Kind::Midnight {
            ways[0].1 = Box::new(|calls| {
                let idle = Rig::start(setup, Meter::Cpu);
                run(&idle, &mut workload.jobs(&idle)[0], shape, calls)
            });
        }
        let own = ways.len();
        ways.extend(scripts(&synced, workload, shape));
        for (postgres, (name, query)) in postgres.iter().flat_map(|postgres| QUERIES.map(|query| (postgres, query))) {
            if *kind == Kind::Main {
                ways.push((name, Box::new(postgres.callers(query, shape))));
            }
        }

        let mut sized: Vec<_> = ways.iter_mut().map(|way| (way.1(200).rate, &mut way.1)).collect();
        let samples = interleave(&mut sized, options.rounds, |(rate, make)| {
            let sample = make(if *kind == Kind::Midnight { 10_000 } else { (*rate * ROUND_SECONDS) as u64 });
            *rate = sample.rate;
            sample
        });
        for (at, ((way, _), sample)) in ways.iter().zip(&samples).enumerate() {
            let cell = |shown: bool, figure: f64, digits: usize| match shown && !figure.is_nan() {
                true => format!("{figure:.digits$}"),
                false => String::new(),
            };
            let (cost, waited) = (cell(true, sample.median(COST), 0), cell(at < own, sample.median(WAITED), 1));
            let [busy, exact] = [0, 1].map(|mine| cell(mine < own && at >= own, samples[mine].over(sample, RATE), 2));
            println!(
                "| {} | {way} | {:.0} | {cost} | {waited} | {busy} | {exact} |",
                workload.name,
                sample.median(RATE)
            );
        }
    }
}

fn quiet_call(options: &Options, setup: Setup, synced: &Rig) {
    // Slow enough, over enough counters, that none becomes busy and the blanket stays off.
    let (workload, shape) = (tenants("a quiet call", 100), Shape { pause: Duration::from_millis(20), ..ONE_CALLER });
    if !workload.name.contains(&options.only) {
        return;
    }
    heading(2, "Case | Way | Median, µs | Calls that waited, % | seqno, times as fast");
    let rig = Rig::start(setup, Meter::Cpu);
    let [module, _] = workload.jobs(&rig);
    let mut ways = vec![way("seqno", &rig, module, shape)];
    ways.extend(scripts(synced, &workload, shape));
    ways.iter_mut().for_each(|way| _ = way.1(workload.templates));
    let samples = interleave(&mut ways, options.rounds, |way| way.1(15));
    println!("| {} | seqno | {:.0} | {:.1} | |", workload.name, samples[0].median(MEDIAN), samples[0].median(WAITED));
    for ((way, _), sample) in ways.iter().zip(&samples).skip(1) {
        let (time, faster) = (sample.median(MEDIAN), sample.over(&samples[0], MEDIAN));
        println!("| {} | {way} | {time:.0} | | {faster:.2} |", workload.name);
    }
}

fn way<'a>(name: &'static str, rig: &'a Rig, mut job: Job, shape: Shape) -> Way<'a> {
    (name, Box::new(move |calls| run(rig, &mut job, shape, calls)))
}

/// A pipeline waits once, at its end. Without one, a client can still save a round trip by sending `WAIT` with the script.
fn scripts<'a>(synced: &'a Rig, workload: &Workload, shape: Shape) -> Vec<Way<'a>> {
    synced.server().expect("FLUSHALL => OK");
    let waits = [("safe script", Wait::After), ("safe script, `WAIT` in the same trip", Wait::Along)];
    let script = |&(name, wait): &(&'static str, Wait)| {
        let [_, job] = workload.jobs(synced);
        way(name, synced, job.waiting(wait), shape)
    };
    waits[..if shape.depth == 1 { 2 } else { 1 }].iter().map(script).collect()
}

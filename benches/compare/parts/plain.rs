//! The server's cost beside the plain Lua script, which waits for nothing and so can repeat numbers.

use super::{Options, heading};
use crate::driver::{PIPELINED, UNPIPELINED, run};
use crate::job::Job;
use crate::rig::{Meter, REPLICA, Rig, Setup};
use crate::rounds::{COST, P99, RATE, WAITED, interleave};
use crate::{chart, workloads};

pub fn main_job(options: &Options) {
    heading(3, "Server | Clients | Way | CPU, ns | Times cheaper than Lua | Numbers a second | p99, µs");
    let mut bars = Vec::new();
    for (server, setup) in [("no persistence", Setup::Plain), ("AOF", Setup::Aof), ("one replica", REPLICA)] {
        let rig = Rig::start(setup, Meter::Cpu);
        for (clients, shape, calls) in [("pipelined", PIPELINED, 80_000), ("unpipelined", UNPIPELINED, 10_000)] {
            let mut jobs = workloads::main_job(&rig);
            let samples = interleave(&mut jobs, options.rounds, |job| run(&rig, job, shape, calls));
            for (job, sample) in jobs.iter().zip(&samples) {
                let [cost, rate, p99] = [COST, RATE, P99].map(|figure| sample.median(figure));
                let (way, cheaper) = (job.name, samples[1].over(sample, COST));
                println!("| {server} | {clients} | {way} | {cost:.0} | {cheaper:.2} | {rate:.0} | {p99:.0} |");
                bars.extend((shape.depth > 1).then_some((server, way, cost)));
            }
        }
    }
    if let Some(path) = &options.chart {
        std::fs::write(path, chart::draw(&bars)).expect("the chart can be written");
    }
}

pub fn each_workload(options: &Options) {
    let unit = if options.meter == Meter::Cpu { "ns" } else { "instructions" };
    heading(1, &format!("Workload | seqno, {unit} | Lua, {unit} | Times cheaper | Calls that waited, %"));
    for workload in workloads::ALL.iter().filter(|workload| workload.name.contains(&options.only)) {
        let rig = Rig::start(workload.setup, options.meter);
        let mut jobs = workload.jobs(&rig);
        let (rounds, calls) = match options.meter {
            Meter::Instructions => (1, 10_000),
            // A round meets every counter, so that it pays for all of their marks.
            Meter::Cpu if workload.templates > 50_000 => (options.rounds.div_ceil(3), workload.templates.max(300_000)),
            Meter::Cpu => (options.rounds, 50_000),
        };
        let measure = |job: &mut Job, calls: u64| run(&rig, job, PIPELINED, calls / job.numbers);
        if calls != workload.templates {
            // The first round alone would not create all the counters, or not make them busy.
            let warm_up =
                if options.meter == Meter::Cpu { 200_000.min(20 * workload.templates) } else { workload.templates };
            jobs.iter_mut().for_each(|job| _ = measure(job, warm_up));
        }
        let samples = interleave(&mut jobs, rounds, |job| measure(job, calls));
        let (module, lua) = (&samples[0], &samples[1]);
        let (own, other, waited) = (module.median(COST), lua.median(COST), module.median(WAITED));
        println!("| {} | {own:.0} | {other:.0} | {:.2} | {waited:.1} |", workload.name, lua.over(module, COST));
    }
}

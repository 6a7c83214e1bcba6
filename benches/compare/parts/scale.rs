//! How the cost of a number grows with the counters and the callers.

use std::collections::HashSet;
use std::time::Instant;

use super::{Options, heading};
use crate::driver::{PIPELINED, Shape, run};
use crate::harness::{text, wait_until};
use crate::job::Job;
use crate::rig::{Meter, REPLICA, Rig, Setup};
use crate::rounds::{COST, Rounds, interleave, median};
use crate::wire::Trip;
use crate::workloads::{EXACT, MAIN, plain, tenants};

pub fn growth(options: &Options) {
    heading(0, "Counters | seqno, ns | Growth | Lua, ns | Growth");
    let sizes = [1000, 10_000, 100_000];
    let rigs = sizes.map(|_| Rig::start(Setup::Plain, Meter::Cpu));
    let sized = sizes.iter().zip(&rigs);
    let mut jobs: Vec<_> = sized.flat_map(|(size, rig)| tenants("", *size).jobs(rig).map(|job| (rig, job))).collect();
    print_growth(sizes, &interleave(&mut jobs, options.rounds, |(rig, job)| run(rig, job, PIPELINED, 200_000)));

    heading(0, "Callers | seqno, ns | Growth | EXACT, ns | Growth | Lua, ns | Growth");
    let (sizes, rig) = ([50, 500, 5000], Rig::start(REPLICA, Meter::Cpu));
    let ways = |callers: u64| {
        let [module, lua] = plain("", MAIN).jobs(&rig);
        [module, Job::new("", EXACT), lua].map(|job| (Shape::new(callers, 1), job))
    };
    let mut jobs: Vec<_> = sizes.into_iter().flat_map(ways).collect();
    print_growth(sizes, &interleave(&mut jobs, options.rounds, |(shape, job)| run(&rig, job, *shape, 15_000)));
}

/// A row for each size, with each way's cost and its growth over the row before.
fn print_growth(sizes: [u64; 3], samples: &[Rounds]) {
    let rows: Vec<_> = samples.chunks(samples.len() / sizes.len()).collect();
    for (at, size) in sizes.iter().enumerate() {
        let ways = rows[at].iter().zip(rows[at.saturating_sub(1)]);
        let cells = ways.map(|(way, before)| format!("{:.0} | {:.2}", way.median(COST), way.over(before, COST)));
        println!("| {size} | {} |", cells.collect::<Vec<_>>().join(" | "));
    }
}

pub fn held(options: &Options) {
    heading(0, "Callers | Fewest held at once | Numbers | TRYAGAIN | Release to last reply, ms | CPU a caller, ns");
    let (rig, call) = (Rig::start(Setup::Replica { delayed: true }, Meter::Cpu), Trip::redis(&[EXACT.into()]));
    for callers in [1000, 10_000] {
        let mut clients: Vec<_> = (0..callers).map(|_| rig.client()).collect();
        let (mut fewest, mut replies, mut times, mut costs) = (callers, Vec::new(), Vec::new(), Vec::new());
        for _ in 0..options.rounds {
            costs.push(rig.cost(|| {
                let refused = || rig.server().figure("seqno_refused_tryagain");
                let (stall, before, mut waiting) = (rig.link().stall(), refused(), 0);
                clients.iter_mut().for_each(|client| call.send(&mut client.stream));
                // A machine that needs over a second for this sees the first calls given up.
                wait_until("the calls are held", || {
                    waiting = rig.server().figure("seqno_calls_waiting");
                    waiting == callers || refused() > before
                });
                drop(stall);
                let released = Instant::now();
                replies.extend(clients.iter_mut().map(|client| text(&client.read().expect("each call is answered"))));
                times.push(released.elapsed().as_secs_f64() * 1e3);
                fewest = fewest.min(waiting);
            }));
        }
        let (refusals, numbers): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.starts_with("-TRYAGAIN"));
        let different: HashSet<_> = numbers.iter().filter(|number| number.starts_with("INV")).collect();
        assert_eq!(different.len(), numbers.len(), "every other reply is a number of its own");
        let (time, cost) = (median(times.into_iter()), median(costs.into_iter()) / callers as f64);
        println!("| {callers} | {fewest} | {} | {} | {time:.0} | {cost:.0} |", numbers.len(), refusals.len());
    }
}

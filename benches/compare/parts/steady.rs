//! Calls that arrive on a schedule, on one connection, whether or not the earlier ones have been answered.

use super::{Options, heading};
use crate::driver::{PIPELINED, on_schedule, percentile, run};
use crate::harness::wait_until;
use crate::job::Job;
use crate::rig::{Meter, Rig, Setup};
use crate::rounds::median;
use crate::wire::Trip;
use crate::workloads::TENANT;

pub fn quiet(options: &Options) {
    const PER_SECOND: u32 = 2000;
    let rig = Rig::start(Setup::Replica { delayed: true }, Meter::Cpu);
    let mut job = Job::new("seqno", TENANT).over(1_000_000);
    run(&rig, &mut job, PIPELINED, 1_000_000);
    // The waits that bring the blanket on are part of what the connection sees.
    wait_until("the blanket is off", || rig.server().figure("seqno_blanket") == 0);

    let (seconds, get) = (3 * options.rounds as u32, ["GET other".to_string()]);
    let trips: Vec<_> =
        (0..PER_SECOND * seconds).flat_map(|_| [Trip::redis(&job.take(1)), Trip::redis(&get)]).collect();
    let before = rig.waited();
    let times = on_schedule(&rig, &trips, 2 * PER_SECOND);
    let rate = f64::from(PER_SECOND * seconds) / (f64::from(seconds) + times[times.len() - 1].as_secs_f64());

    heading(1, "Command | Answered a second | Median, µs | p99, µs | Slowest, µs | p99 after the first second, µs");
    for (at, command) in ["SEQNO.NEXT", "GET"].iter().enumerate() {
        let own: Vec<_> = times.iter().copied().skip(at).step_by(2).collect();
        let [middle, p99, slowest] = [0.5, 0.99, 1.0].map(|fraction| percentile(&own, fraction));
        let settled = percentile(&own[PER_SECOND as usize..], 0.99);
        println!("| {command} | {rate:.0} | {middle:.0} | {p99:.0} | {slowest:.0} | {settled:.0} |");
    }
    println!("\nIn {seconds} s, {} of {} calls waited.", rig.waited() - before, PER_SECOND * seconds);
}

pub fn latency(options: &Options) {
    heading(0, "Templates | seqno p99.9, µs | INCR p99.9, µs | Ratio");
    for templates in [1, 10_000] {
        let rig = Rig::start(Setup::Plain, Meter::Cpu);
        let mut jobs =
            [("seqno", TENANT), ("INCR", "INCR shop#:0")].map(|(name, call)| Job::new(name, call).over(templates));
        jobs.iter_mut().for_each(|job| _ = run(&rig, job, PIPELINED, 200_000));
        let tail = |job: &mut Job| {
            let tens: Vec<_> = (0..5000).map(|_| Trip::redis(&job.take(10))).collect();
            percentile(&on_schedule(&rig, &tens, 5000), 0.999)
        };
        let rounds: Vec<_> = (0..options.rounds).map(|_| jobs.each_mut().map(tail)).collect();
        let [module, incr] = [0, 1].map(|at| median(rounds.iter().map(|round| round[at])));
        println!("| {templates} | {module:.0} | {incr:.0} | {:.2} |", module / incr);
    }
}

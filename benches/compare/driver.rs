//! The load: callers that send again once they are answered, or one connection that keeps to a schedule.

use std::thread::{scope, sleep};
use std::time::{Duration, Instant};

use crate::job::Job;
use crate::rig::Rig;
use crate::wire::{Connection, Trip};

#[derive(Clone, Copy)]
pub struct Shape {
    pub connections: u64,
    /// How many calls a connection sends at once.
    pub depth: u64,
    /// Before each call, and not timed with it.
    pub pause: Duration,
}

impl Shape {
    pub const fn new(connections: u64, depth: u64) -> Self {
        Self { connections, depth, pause: Duration::ZERO }
    }
}

pub const PIPELINED: Shape = Shape::new(8, 100);
pub const UNPIPELINED: Shape = Shape::new(50, 1);

pub struct Sample {
    /// For each number, by the rig's meter. Not a number where there is no meter.
    pub cost: f64,
    pub rate: f64,
    /// From sending a call, or a pipeline of them, to its last reply.
    pub times: Vec<Duration>,
    /// The percentage of calls that the module held.
    pub waited: f64,
}

/// Every connection's round trips, made ready before the clock starts.
pub struct Plan {
    shape: Shape,
    trips: Vec<Vec<Trip>>,
    pipelines: u64,
}

impl Plan {
    /// Rounds `calls` up, so that every connection has the same number of whole pipelines.
    pub fn new(shape: Shape, calls: u64, mut pipeline: impl FnMut() -> Vec<Trip>) -> Self {
        let pipelines = calls.div_ceil(shape.depth * shape.connections).max(1);
        let mut trips: Vec<_> = (0..shape.connections).map(|_| Vec::new()).collect();
        for _ in 0..pipelines {
            trips.iter_mut().for_each(|trips| trips.extend(pipeline()));
        }
        Self { shape, trips, pipelines }
    }

    fn calls(&self) -> u64 {
        self.pipelines * self.shape.depth * self.shape.connections
    }

    /// One thread visits the connections in turn. The rate counts calls.
    pub fn play(&self, connections: &mut [Connection]) -> Sample {
        let (steps, started) = (self.trips[0].len(), Instant::now());
        let (mut times, mut sent) = (Vec::new(), vec![started; connections.len()]);
        for at in 0..=steps {
            for ((connection, sent), trips) in connections.iter_mut().zip(&mut sent).zip(&self.trips) {
                trips[..at].last().inspect(|trip| connection.receive(trip));
                if at % (steps / self.pipelines as usize) == 0 {
                    times.extend((at > 0).then(|| sent.elapsed()));
                    sleep(self.shape.pause);
                    *sent = Instant::now();
                }
                trips.get(at).inspect(|trip| connection.send(trip));
            }
        }
        let rate = (self.calls() - refusals(connections)) as f64 / started.elapsed().as_secs_f64();
        Sample { cost: f64::NAN, rate, times, waited: 0.0 }
    }
}

fn refusals(connections: &[Connection]) -> u64 {
    connections.iter().map(|connection| connection.refused).sum()
}

pub fn run(rig: &Rig, job: &mut Job, shape: Shape, calls: u64) -> Sample {
    let plan = Plan::new(shape, calls, || job.trips(shape.depth));
    let mut connections: Vec<_> = (0..shape.connections).map(|_| Connection::new(rig.client().stream)).collect();
    let (mut played, mut waited) = (None, rig.waited());
    let cost = rig.cost(|| played = Some(plan.play(&mut connections)));
    waited = rig.waited() - waited;

    let (Sample { rate, times, .. }, refused) = (played.unwrap(), refusals(&connections));
    if refused > 0 {
        println!("{refused} of {} calls got TRYAGAIN, and do not count as numbers.", plan.calls());
    }
    let cost = cost / ((plan.calls() - refused) * job.numbers) as f64;
    Sample { cost, rate: rate * job.numbers as f64, times, waited: 100.0 * waited as f64 / plan.calls() as f64 }
}

/// Times each trip from when it was due, so that a stall is charged to all that it delays.
pub fn on_schedule(rig: &Rig, trips: &[Trip], per_second: u32) -> Vec<Duration> {
    let mut stream = rig.client().stream;
    let (mut connection, started) = (Connection::new(stream.try_clone().unwrap()), Instant::now());
    let schedule = || (0..).map(move |at| started + Duration::from_secs(1) * at / per_second).zip(trips);
    let times = scope(|scope| {
        scope.spawn(|| {
            for (due, trip) in schedule() {
                sleep(due.saturating_duration_since(Instant::now()));
                trip.send(&mut stream);
            }
        });
        let time = |(due, trip): (Instant, _)| {
            connection.receive(trip);
            due.elapsed()
        };
        schedule().map(time).collect()
    });
    assert_eq!(connection.refused, 0, "calls got TRYAGAIN, so the server did not keep up");
    times
}

/// In microseconds.
pub fn percentile(times: &[Duration], fraction: f64) -> f64 {
    let mut times = times.to_vec();
    times.sort();
    times[((times.len() as f64 * fraction) as usize).min(times.len() - 1)].as_secs_f64() * 1e6
}

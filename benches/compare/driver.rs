//! The load: one thread that sends prepared bytes and only counts replies, so that it stays ahead of the server.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::rig::Rig;
use crate::workloads::Job;

#[derive(Clone, Copy)]
pub struct Shape {
    pub name: &'static str,
    connections: usize,
    pub depth: u64,
}

pub const PIPELINED: Shape = Shape { name: "pipelined", connections: 8, depth: 100 };
pub const UNPIPELINED: Shape = Shape { name: "unpipelined", connections: 50, depth: 1 };

pub struct Sample {
    /// For each number, by the rig's meter.
    pub cost: f64,
    pub rate: f64,
    /// Microseconds from sending a call, or a pipeline of them, to its last reply.
    pub p99: f64,
}

/// What is sent before waiting, and how many replies it gets.
struct Trip {
    bytes: Vec<u8>,
    replies: usize,
}

impl Trip {
    fn new(commands: &[String]) -> Self {
        let pack = |command: &String| redis::pack_command(&command.split(' ').map(Vec::from).collect::<Vec<_>>());
        Self { bytes: commands.iter().flat_map(pack).collect(), replies: commands.len() }
    }
}

struct Connection(BufReader<TcpStream>, Vec<u8>);

impl Connection {
    fn open(rig: &Rig) -> Self {
        Self(BufReader::with_capacity(1 << 16, rig.server().client().stream), Vec::new())
    }

    fn send(&mut self, trip: &Trip) {
        self.0.get_mut().write_all(&trip.bytes).unwrap();
    }

    /// No reply here has a line break inside it.
    fn receive(&mut self, trip: &Trip) {
        let mut lines = trip.replies;
        while lines > 0 {
            self.1.clear();
            self.0.read_until(b'\n', &mut self.1).unwrap();
            lines -= 1;
            match &self.1[..] {
                [] | [b'-', ..] => panic!("the server answered {:?}", String::from_utf8_lossy(&self.1)),
                [b'$', b'-', ..] => {}
                [b'$', ..] => lines += 1,
                [b'*', len @ ..] => lines += str::from_utf8(len).unwrap().trim().parse::<usize>().unwrap(),
                _ => {}
            }
        }
    }
}

fn percentile(mut times: Vec<Duration>, fraction: f64) -> f64 {
    times.sort();
    times[(times.len() as f64 * fraction) as usize].as_secs_f64() * 1e6
}

pub fn run(rig: &Rig, job: &mut Job, shape: Shape, calls: u64) -> Sample {
    // Unpipelined, each command of a call is a round trip of its own.
    let mut batch = || match job.take(shape.depth) {
        commands if shape.depth == 1 => commands.chunks(1).map(Trip::new).collect(),
        commands => vec![Trip::new(&commands)],
    };
    let batches = calls.div_ceil(shape.depth * shape.connections as u64);
    let plans: Vec<Vec<Trip>> = (0..shape.connections).map(|_| (0..batches).flat_map(|_| batch()).collect()).collect();
    let trips_per_batch = plans[0].len() / batches as usize;
    let mut connections: Vec<_> = plans.iter().map(|_| (Connection::open(rig), Instant::now())).collect();

    let (mut times, mut elapsed) = (Vec::new(), Duration::ZERO);
    let cost = rig.cost(|| {
        let started = Instant::now();
        for at in 0..=plans[0].len() {
            for ((connection, sent), plan) in connections.iter_mut().zip(&plans) {
                plan[..at].last().inspect(|trip| connection.receive(trip));
                if at % trips_per_batch == 0 {
                    times.extend((at > 0).then(|| sent.elapsed()));
                    *sent = Instant::now();
                }
                plan.get(at).inspect(|trip| connection.send(trip));
            }
        }
        elapsed = started.elapsed();
    });
    let numbers = (times.len() as u64 * shape.depth * job.numbers) as f64;
    Sample { cost: cost / numbers, rate: numbers / elapsed.as_secs_f64(), p99: percentile(times, 0.99) }
}

/// Calls go out in tens on a fixed schedule. Time counts from when they were due, so a stall is charged to all it delays.
pub fn steady_p999(rig: &Rig, job: &mut Job, per_second: u32, seconds: u32) -> f64 {
    const BURST: u32 = 10;
    let trips: Vec<_> = (0..per_second * seconds / BURST).map(|_| Trip::new(&job.take(BURST.into()))).collect();
    let (mut connection, started) = (Connection::open(rig), Instant::now());
    let time = |(at, trip)| {
        let due = started + Duration::from_secs(1) * BURST * at / per_second;
        while Instant::now() < due {
            std::thread::yield_now();
        }
        connection.send(trip);
        connection.receive(trip);
        due.elapsed()
    };
    percentile((0..).zip(&trips).map(time).collect(), 0.999)
}

//! What surrounds the servers: true time, the events to come, chance, and the record of what happened.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::rc::Rc;

use crate::commands::Command;
use crate::counters::Counters;
use crate::dice::Dice;
use crate::history::History;
use crate::reached::{Reached, Sight};
use crate::rule::clock::{MILLISECOND, SECOND};
use crate::traffic::Caller;

/// The period of a server's timer, and of the simulator's own round.
pub const TICK: i64 = 100 * MILLISECOND;
pub const TICKS_A_SECOND: i64 = SECOND / TICK;

macro_rules! trace {
    ($env:expr, $($text:tt)*) => {
        if $env.is_traced {
            println!("{:12.6} {}", $env.time as f64 / 1e6, format_args!($($text)*));
        }
    };
}

pub enum Event {
    /// For a server, in one of its lives. It waits while the server is frozen.
    At(usize, u32, Input),
    Round,
    NewCaller,
    Call(Caller),
    Fault,
}

pub enum Input {
    Tick,
    Soon,
    DiskDone,
    Command(Command),
    /// To a replica: its connection with this id has brought the stream up to an offset.
    Stream(u64, i64),
    /// To a replica: the next step of the full sync on a connection.
    Sync(u64),
    /// To a primary: a connection has acknowledged an offset.
    Ack(u64, i64),
    /// To a primary: a connection may have closed.
    Hangup,
    Probe(usize),
    Note(usize, Rc<[u8]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setup {
    Alone,
    ByHand,
    Sentinel,
    Cluster,
}

struct Due(i64, Event);

pub struct Env {
    /// In microseconds. No two steps have the same.
    pub time: i64,
    pub setup: Setup,
    pub dice: Dice,
    pub counters: Counters,
    pub history: History,
    pub reached: Reached,
    pub is_traced: bool,
    /// The longest that a healthy link takes.
    latency: i64,
    agenda: BinaryHeap<Due>,
}

impl Env {
    pub fn new(seed: u64, is_traced: bool) -> Self {
        let mut dice = Dice::new(seed);
        let setup = dice.pick(&[Setup::Alone, Setup::Alone, Setup::ByHand, Setup::Sentinel, Setup::Cluster]);
        let (counters, latency) = (Counters::new(&mut dice), dice.spread(100, 30 * MILLISECOND));
        let (history, reached, agenda) = Default::default();
        Self { time: 0, setup, dice, counters, history, reached, is_traced, latency, agenda }
    }

    pub fn after(&mut self, delay: i64, event: Event) {
        self.agenda.push(Due(self.time + delay, event));
    }

    pub fn next_event(&mut self) -> Event {
        let Due(time, event) = self.agenda.pop().expect("there is always a next round");
        self.time = time.max(self.time + 1);
        event
    }

    pub fn latency(&mut self) -> i64 {
        self.dice.between(self.latency / 4, self.latency)
    }

    pub fn saw(&mut self, sight: Sight) {
        self.reached.note(sight);
    }
}

impl Ord for Due {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.cmp(&self.0)
    }
}

impl PartialOrd for Due {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Due {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for Due {}

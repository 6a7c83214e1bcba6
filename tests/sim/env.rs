//! What surrounds the servers: true time, the events to come, chance, and the record of what happened.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::rc::Rc;

use crate::commands::Command;
use crate::counters::Counters;
use crate::dice::Dice;
use crate::faults::Fault;
use crate::history::History;
use crate::reached::{Reached, Sight};
use crate::rule::clock::{MILLISECOND, SECOND};
use crate::traffic::Caller;

/// The period of a server's timer, and of the simulator's own round.
pub const TICK: i64 = 100 * MILLISECOND;
pub const TICKS_A_SECOND: i64 = SECOND / TICK;

/// More events than are ever due at once.
const PLACES: u64 = 1 << 18;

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
    /// The second half of a fault, at a server.
    Strike(Fault, usize),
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

pub struct Env {
    /// In microseconds. No two steps have the same.
    pub time: i64,
    pub setup: Setup,
    pub dice: Dice,
    pub counters: Counters,
    pub history: History,
    pub reached: Reached,
    pub is_traced: bool,
    /// The moments at which this schedule likes to strike, and whether one has just come.
    pub ambushes: Vec<Sight>,
    pub is_ambush: bool,
    /// The server and the counter that were last at work.
    pub last_server: usize,
    pub last_counter: Option<usize>,
    /// The longest that a healthy link takes.
    latency: i64,
    /// When each event is due, with its place in `events`. The heap is faster for holding no more than that.
    agenda: BinaryHeap<Reverse<u64>>,
    events: Vec<Event>,
    free_places: Vec<usize>,
}

impl Env {
    pub fn new(seed: u64, is_traced: bool) -> Self {
        let mut dice = Dice::new(seed);
        let setup = dice.pick(&[Setup::Alone, Setup::Alone, Setup::ByHand, Setup::Sentinel, Setup::Cluster]);
        let setup = if std::env::var_os("ALONE").is_some() { Setup::Alone } else { setup };
        let (counters, latency) = (Counters::new(&mut dice), dice.spread(100, 30 * MILLISECOND));
        let (history, reached, agenda, events, free_places) = Default::default();
        let (ambushes, is_ambush, last_server, last_counter) = Default::default();
        Self {
            time: 0,
            setup,
            dice,
            counters,
            history,
            reached,
            is_traced,
            ambushes,
            is_ambush,
            last_server,
            last_counter,
            latency,
            agenda,
            events,
            free_places,
        }
    }

    pub fn after(&mut self, delay: i64, event: Event) {
        let place = self.free_places.pop().unwrap_or_else(|| {
            assert!((self.events.len() as u64) < PLACES, "events multiply without end");
            self.events.push(Event::Round);
            self.events.len() - 1
        });
        self.events[place] = event;
        self.agenda.push(Reverse((self.time + delay) as u64 * PLACES + place as u64));
    }

    pub fn next_event(&mut self) -> Event {
        let Reverse(due) = self.agenda.pop().expect("there is always a next round");
        let (time, place) = ((due / PLACES) as i64, (due % PLACES) as usize);
        self.time = time.max(self.time + 1);
        self.free_places.push(place);
        std::mem::replace(&mut self.events[place], Event::Round)
    }

    pub fn latency(&mut self) -> i64 {
        self.dice.between(self.latency / 4, self.latency)
    }

    pub fn saw(&mut self, sight: Sight) {
        self.reached.note(sight);
        self.is_ambush |= self.ambushes.contains(&sight);
    }
}

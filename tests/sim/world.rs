//! One schedule: its servers, and the loop that gives each event to its handler.

use crate::counters::TAGS;
use crate::env::{Env, Event, Input, Setup, TICK, TICKS_A_SECOND};
use crate::failover::Shard;
use crate::faults::{self, Fault};
use crate::limits::Move;
use crate::reached::Reached;
use crate::rule::clock::{MILLISECOND, SECOND};
use crate::server::{Config, Persistence, Server};
use crate::traffic::Habits;

/// A midnight, which most schedules run across.
const MIDNIGHT: i64 = 20_000 * 86_400 * SECOND;

/// Schedules from this seed on have only a few kinds of fault, picked to meet in rare ways.
pub const FIRST_FOCUSED: u64 = 1_000_000;

pub struct World {
    pub env: Env,
    pub servers: Vec<Server>,
    pub shards: Vec<Shard>,
    /// By tag.
    pub slot_shards: [usize; TAGS.len()],
    pub moves: [Move; TAGS.len()],
    pub faults: Vec<Fault>,
    pub last_struck: usize,
    pub habits: Habits,
    pub rounds: usize,
    is_recovering: bool,
    /// The next fault comes after so many more steps of work, so that it falls between any two.
    fuse: Option<usize>,
}

impl World {
    pub const MOST_SERVERS: usize = 4;

    pub fn new(seed: u64, is_traced: bool) -> Self {
        let mut env = Env::new(seed, is_traced);
        let dice = &mut env.dice;
        let config = Config {
            persistence: dice.pick(&[Persistence::None, Persistence::Snapshots, Persistence::AppendOnly]),
            has_little_room: env.setup == Setup::Alone && dice.percent(10),
            epoch: MIDNIGHT - dice.between(0, 40 * SECOND),
            disk_latency: dice.spread(500, 80 * MILLISECOND),
        };
        let sizes: &[usize] = match env.setup {
            Setup::Alone => &[1],
            Setup::ByHand | Setup::Sentinel => dice.pick(&[&[2][..], &[2], &[3]]),
            Setup::Cluster => dice.pick(&[&[1, 1][..], &[2, 1], &[2, 1], &[2, 2], &[1, 1, 1]]),
        };
        let (mut faults, habits) = (faults::choose_kinds(env.setup, dice), Habits::new(dice));
        env.ambushes = faults::choose_ambushes(dice);
        env.history.has_false_clock = env.setup != Setup::Alone && dice.percent(30);
        if seed >= FIRST_FOCUSED && env.setup != Setup::Alone {
            (faults, env.ambushes) = faults::choose_focus(env.setup, dice);
        }
        trace!(env, "{:?} {sizes:?} {config:?}", env.setup);

        let (mut servers, mut shards) = (Vec::new(), Vec::new());
        for (shard, &size) in sizes.iter().enumerate() {
            let primary = servers.len();
            shards.push(Shard::new(primary));
            for id in primary..primary + size {
                let mut server = Server::new(id, shard, (id != primary).then_some(primary), config, &mut env);
                if env.history.has_false_clock {
                    server.clock_offset = env.dice.spread(100 * MILLISECOND, 7200 * SECOND) * env.dice.pick(&[-1, 1]);
                    trace!(env, "s{id} is {} s ahead", server.clock_offset / SECOND);
                }
                servers.push(server);
            }
        }
        let (slot_shards, moves) = (std::array::from_fn(|tag| tag % shards.len()), Default::default());
        Self {
            env,
            servers,
            shards,
            slot_shards,
            moves,
            faults,
            habits,
            last_struck: 0,
            rounds: 0,
            is_recovering: false,
            fuse: None,
        }
    }

    pub fn run(mut self) -> Reached {
        self.env.after(0, Event::Round);
        self.env.after(TICK, Event::NewCaller);
        self.env.after(self.first_fault(), Event::Fault);
        let seconds = self.env.dice.between(10, 50);
        self.run_rounds((seconds * TICKS_A_SECOND) as usize);
        (self.is_recovering, self.fuse) = (true, None);
        self.recover();
        self.servers.iter().for_each(|server| self.env.reached.add(&server.mount.0.borrow().reached));
        self.env.reached
    }

    /// Sentinel and a cluster act on no server that they have yet to meet.
    fn first_fault(&self) -> i64 {
        if matches!(self.env.setup, Setup::Sentinel | Setup::Cluster) { 4 * SECOND } else { TICK }
    }

    pub fn run_rounds(&mut self, rounds: usize) {
        let end = self.rounds + rounds;
        while self.rounds < end {
            let event = self.env.next_event();
            let is_work = !matches!(event, Event::Round | Event::At(_, _, Input::Tick));
            match event {
                Event::At(id, life, input) if self.servers[id].life == life => self.deliver(id, input),
                Event::At(..) => {}
                Event::Round => self.round(),
                _ if self.is_recovering => {}
                Event::NewCaller => self.add_caller(),
                Event::Call(caller) => self.call(caller),
                Event::Strike(fault, id) => self.strike(fault, id),
                Event::Fault => {
                    self.fuse = Some(if self.env.dice.percent(50) { 0 } else { self.env.dice.below(120) });
                    self.plan_fault();
                }
            }
            let may_strike = !self.is_recovering && self.env.time >= self.first_fault();
            if std::mem::take(&mut self.env.is_ambush) && may_strike && self.env.dice.percent(50) {
                (self.fuse, self.last_struck) = (Some(self.env.dice.spread(1, 32) as usize - 1), self.env.last_server);
            }
            self.fuse = self.fuse.map(|steps| steps.saturating_sub(is_work.into()));
            if self.fuse.take_if(|steps| *steps == 0).is_some() {
                self.env.time += 1;
                self.strike_any();
            }
        }
    }

    fn deliver(&mut self, id: usize, input: Input) {
        let (env, server) = (&mut self.env, &mut self.servers[id]);
        if !server.is_up {
            return;
        }
        if !server.is_running(env) {
            // It wakes to all that has come meanwhile, in any order.
            let delay = (server.until.frozen - env.time).min(2 * SECOND) + env.dice.between(0, 200);
            return server.expect(delay, input, env);
        }
        env.last_server = id;
        match input {
            Input::Tick => {
                server.work(true, env);
                self.notice_hangups(id);
                self.keep_link(id);
            }
            Input::Soon => server.work(false, env),
            Input::DiskDone => server.on_disk_done(env),
            Input::Command(command) => _ = server.command(command, env),
            Input::Stream(connection, end) => self.on_stream(id, connection, end),
            Input::Sync(connection) => self.on_sync(id, connection),
            Input::Ack(connection, offset) => self.on_ack(id, connection, offset),
            Input::Hangup => self.notice_hangups(id),
            Input::Probe(replica) => self.on_probe(id, replica),
            Input::Note(from, note) => server.on_note(from, &note, env),
        }
        self.servers[id].before_sleep(&mut self.env);
        self.finish_failover(self.servers[id].shard);
    }

    fn round(&mut self) {
        self.rounds += 1;
        self.env.after(TICK, Event::Round);
        for id in 0..self.servers.len() {
            self.heal(id);
            self.keep_within_limits(id);
            self.supervise(id);
            if self.servers[id].is_reachable(&self.env) && (self.rounds == 1 || self.env.dice.percent(40)) {
                self.tell_of_cluster(id);
            }
            if self.servers[id].is_running(&self.env) && self.env.dice.percent(2) {
                self.servers[id].save();
            }
        }
        (0..TAGS.len()).for_each(|tag| self.watch_move(tag));
        if self.env.dice.percent(8) {
            (0..self.shards.len()).for_each(|shard| self.mend_stale(shard));
        }
        self.retry_a_call();
    }
}

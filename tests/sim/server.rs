//! One machine: its clock, its disk, its data, and the life and death of the server process on it.

use crate::cluster::Gossip;
use crate::commands::Held;
use crate::data::{Backlog, Data, Position, Write};
use crate::disk::{Mount, Volume};
use crate::env::{Env, Event, Input, Setup, TICK};
use crate::gaps::Recency;
use crate::limits::Standing;
use crate::reached::Sight;
use crate::replication::{Peer, Uplink};
use crate::rule::clock::{MILLISECOND, Now, SECOND};
use crate::rule::{Limits, Rule};
use crate::serial::calendar::Time;
use crate::upkeep::Upkeep;
use crate::writer::Writer;

/// Seconds of traffic that a reserve covers where there are replicas: the default of `failover-window`.
pub const WINDOW: u32 = 15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Persistence {
    None,
    Snapshots,
    AppendOnly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Death {
    CleanStop,
    Kill,
    PowerCut,
}

/// What the servers of a schedule have in common.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    pub persistence: Persistence,
    pub has_little_room: bool,
    /// The wall clock at the start, and the longest that a healthy disk takes, in microseconds.
    pub epoch: i64,
    pub disk_latency: i64,
}

/// The true times at which the present faults of a machine end.
#[derive(Default)]
pub struct Until {
    pub down: i64,
    pub frozen: i64,
    pub disk_ails: i64,
    pub clock_stands: i64,
    pub paused: i64,
    /// From all other servers and from the Sentinels, but not from callers.
    pub cut_off: i64,
    /// The stream to this replica, while its acknowledgements pass.
    pub stalled: i64,
    /// Its link to the primary, both ways.
    pub silent: i64,
}

/// All that ends with the process.
pub struct Process {
    pub rule: Rule,
    pub writer: Writer,
    pub upkeep: Upkeep,
    pub held: Vec<Held>,
    pub peers: Vec<Peer>,
    pub uplink: Option<Uplink>,
    pub full_syncs: i64,
    pub started_at: i64,
}

pub struct Server {
    pub id: usize,
    pub shard: usize,
    pub config: Config,
    pub is_up: bool,
    /// Counts its starts and deaths.
    pub life: u32,
    pub process: Process,
    pub follows: Option<usize>,
    pub mount: Mount,
    pub data: Data,
    pub backlog: Backlog,
    saved: (Data, Position),
    pub gossip: Gossip,
    pub clock_offset: i64,
    pub until: Until,
    /// Time as the process has lived it.
    pub ticks: i64,
    pub recency: Recency,
    pub standing: Standing,
}

impl Process {
    fn load(mount: &Mount, config: &Config, wall: Time, env: &Env) -> Option<Self> {
        let max_counters = if config.has_little_room { 8 } else { u32::MAX };
        let (limits, now) = (Limits { window: WINDOW, max_counters, max_bytes: None }, Now { wall, steady: 0 });
        let mut rule = Rule::new(limits, env.setup == Setup::Cluster, now);
        let writer = Writer::open(mount, &mut rule, now)?;
        let (upkeep, held, peers) = Default::default();
        Some(Self { rule, writer, upkeep, held, peers, uplink: None, full_syncs: 0, started_at: env.time })
    }
}

impl Server {
    /// It is yet to be started.
    pub fn new(id: usize, shard: usize, follows: Option<usize>, config: Config, env: &mut Env) -> Self {
        let mount = Volume::mount(env.dice.id());
        let process = Process::load(&mount, &config, Time(config.epoch), env).expect("a new disk works");
        let (data, backlog, saved, gossip, until, recency, standing) = Default::default();
        let (is_up, life, clock_offset, ticks) = Default::default();
        Self {
            id,
            shard,
            config,
            is_up,
            life,
            process,
            follows,
            mount,
            data,
            backlog,
            saved,
            gossip,
            clock_offset,
            until,
            ticks,
            recency,
            standing,
        }
    }

    pub fn now(&self, env: &Env) -> Now {
        // While the wall clock stands, the offset has been lowered by the whole of that time.
        let wall = self.config.epoch + self.clock_offset + env.time.max(self.until.clock_stands);
        Now { wall: Time(wall), steady: env.time - self.process.started_at }
    }

    pub fn is_primary(&self) -> bool {
        self.is_up && self.follows.is_none()
    }

    pub fn is_running(&self, env: &Env) -> bool {
        self.is_up && self.until.frozen <= env.time
    }

    pub fn is_reachable(&self, env: &Env) -> bool {
        self.is_running(env) && self.until.cut_off <= env.time
    }

    pub fn may_write(&self, env: &Env) -> bool {
        self.is_primary() && self.until.paused <= env.time
    }

    pub fn expect(&self, delay: i64, input: Input, env: &mut Env) {
        env.after(delay, Event::At(self.id, self.life, input));
    }

    pub fn write(&mut self, write: Write) {
        self.data.apply(&write);
        self.backlog.push(write);
    }

    pub fn save(&mut self) {
        match self.config.persistence {
            Persistence::None => {}
            Persistence::Snapshots => self.saved = (self.data.clone(), self.backlog.end),
            Persistence::AppendOnly => self.saved = (self.data.clone(), Position::default()),
        }
    }

    /// Stays down if its disk fails.
    pub fn start(&mut self, env: &mut Env) {
        let wall = self.now(env).wall;
        let marker = self.marker_for_lost_ledger(env);
        let process = (!self.process.writer.is_frozen()).then(|| Process::load(&self.mount, &self.config, wall, env));
        let Some(process) = process.flatten() else { return };
        (self.process, self.is_up, self.life) = (process, true, self.life + 1);
        (self.data, self.backlog) = (self.saved.0.clone(), Backlog::at(self.saved.1));
        self.data.marker = self.data.marker.or(marker);
        if self.follows.is_none() {
            self.backlog.branch_off(env.dice.id());
        }
        self.start_module(env);
        trace!(env, "s{} starts, follows {:?}, {:?}", self.id, self.follows, self.process.rule.staleness());
        self.gossip.heard_at_tick = self.ticks;
        self.note_start();
        env.saw(Sight::Start);
        env.last_server = self.id;
        self.note_takeover_by_start(env);
        self.expect(env.dice.between(MILLISECOND, TICK), Input::Tick, env);
    }

    pub fn die(&mut self, death: Death, env: &mut Env) {
        trace!(env, "s{} ends: {death:?}", self.id);
        let (now, Process { rule, writer, .. }) = (self.now(env), &mut self.process);
        let mut is_clean = false;
        if death == Death::CleanStop {
            rule.stop(now);
            is_clean = writer.close(rule, now);
        } else {
            // The thread gets some way into its work.
            self.mount.0.borrow_mut().dies_after = Some(env.dice.below(9));
            writer.finish_work(now);
            self.mount.0.borrow_mut().dies_after = None;
        }
        if death == Death::PowerCut {
            self.mount.0.borrow_mut().cut_power();
        }
        if death == Death::CleanStop || death == Death::Kill && self.config.persistence == Persistence::AppendOnly {
            self.save();
        }
        env.saw(match death {
            Death::CleanStop => Sight::CleanStop,
            Death::Kill => Sight::Kill,
            Death::PowerCut => Sight::PowerCut,
        });
        self.note_death();
        self.recency.is_stopped_cleanly = is_clean && self.is_primary();
        (self.is_up, self.life, self.process.uplink) = (false, self.life + 1, None);
        (self.until.frozen, self.until.paused) = (0, 0);
        let boots_in = if death == Death::PowerCut && env.setup != Setup::Alone { 3 * SECOND } else { 0 };
        self.until.down = env.time + boots_in + env.dice.spread(50 * MILLISECOND, 10 * SECOND);
    }
}

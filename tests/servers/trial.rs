//! What callers were told through a fault, by the module or by a Lua script, and what the promise allows.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::harness::{By, Clock, Network, Server, Shard, TAG};

/// The default of `seqno.failover-window`.
pub const WINDOW: Duration = Duration::from_secs(15);
/// The window of a server that has no replica.
pub const LONE_WINDOW: Duration = Duration::from_secs(2);
/// The series that takes most of the load.
pub const BUSY: &str = "busy";

const WIDTH: usize = 9;
const SCRIPT: &str = include_str!("../../benches/compare/next.lua");
const SERVERS_OWN_ERRORS: [&str; 6] = ["-READONLY", "-UNBLOCKED", "-MOVED", "-ASK", "-CLUSTERDOWN", "-LOADING"];

#[derive(Clone, Copy, PartialEq)]
pub enum Issuer {
    Module,
    Script,
}

/// Clones share one record.
#[derive(Clone)]
pub struct Trial {
    pub issuer: Issuer,
    pub clock: Clock,
    pub network: Network,
    pub started: Instant,
    /// What follows the name of a series in its template.
    pub period: &'static str,
    pub ttl: i64,
    /// The time between calls on each busy connection.
    pub pace: Duration,
    /// The time between series that are called for the first time.
    pub new_every: Duration,
    /// How many tenants call together in a pipeline, every other second.
    pub crowd: usize,
    /// What any counter may skip, where a fault strikes under the blanket.
    pub blanket: u64,
    record: Arc<Mutex<Record>>,
}

#[derive(Default)]
struct Record {
    series: BTreeMap<String, Series>,
    /// The ports of servers that may answer `TRYAGAIN` just now.
    excused: BTreeSet<u16>,
    wrong_errors: Vec<String>,
}

#[derive(Default)]
struct Series {
    numbers: Vec<(Instant, String)>,
    tryagains: usize,
    allowed_gap: u64,
}

/// A gap is the most numbers that one counter left out below its highest.
#[derive(Default)]
pub struct Outcome {
    pub issued: usize,
    pub duplicates: Vec<String>,
    pub quiet_gap: u64,
    pub busy_gap: u64,
    pub tryagains: usize,
    pub wrong_gaps: Vec<String>,
    pub wrong_errors: Vec<String>,
}

impl Trial {
    pub fn new(issuer: Issuer) -> Self {
        Self {
            issuer,
            clock: Clock::at(Clock::USUAL),
            network: Network::default(),
            started: Instant::now(),
            period: "%Y%m%d-",
            ttl: 86_400,
            pace: Duration::from_millis(3),
            new_every: Duration::from_millis(500),
            crowd: 0,
            blanket: 0,
            record: Arc::default(),
        }
    }

    /// For a trial that mostly waits, side by side with others: 120 busy calls a second.
    pub fn unhurried(issuer: Issuer) -> Self {
        Self { pace: Duration::from_millis(25), ..Self::new(issuer) }
    }

    /// Stages a fault, and holds the module to its promise. The script has made none.
    #[track_caller]
    pub fn survive(mut self, fault: impl FnOnce(&mut Self)) -> Outcome {
        fault(&mut self);
        self.check()
    }

    #[track_caller]
    pub fn check(&self) -> Outcome {
        let outcome = self.outcome();
        let report = |(what, all): (&str, &Vec<String>)| {
            all.first().map(|_| format!("{} {what}, such as {:#?}\n", all.len(), &all[..all.len().min(5)]))
        };
        let broken =
            [("duplicates", &outcome.duplicates), ("gaps", &outcome.wrong_gaps), ("errors", &outcome.wrong_errors)];
        let broken: String = broken.into_iter().filter_map(report).collect();
        assert!(broken.is_empty() || self.issuer == Issuer::Script, "{broken}");
        outcome
    }

    /// Not yet started.
    pub fn server(&self, options: &str) -> Server {
        let mut server = Server::new(options).on(&self.clock);
        server.library.take_if(|_| self.issuer == Issuer::Script);
        server
    }

    pub fn shard(&self, by: By, replicas: usize) -> Shard {
        Shard::start(by, replicas, |options| self.server(options))
    }

    /// A shard whose servers reach each other through `network`.
    pub fn networked_shard(&self, by: By, replicas: usize) -> Shard {
        Shard::start(by, replicas, |options| self.network.host(self.server(options)))
    }

    fn template(&self, series: &str) -> String {
        format!("{TAG}{series}:{}", self.period)
    }

    pub fn key(&self, series: &str) -> String {
        self.clock.now().format(&self.template(series)).to_string()
    }

    /// One call, as it goes over the wire.
    pub fn request(&self, series: &str) -> Vec<u8> {
        match self.issuer {
            Issuer::Module => redis::cmd("SEQNO.NEXT").arg(self.template(series)).clone(),
            Issuer::Script => redis::cmd("EVAL").arg((SCRIPT, 1, self.key(series))).clone(),
        }
        .arg((WIDTH, self.ttl))
        .get_packed_command()
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap()
    }

    pub fn note_reply(&self, series: &str, port: u16, reply: &str) {
        let record = &mut *self.record();
        let entry = record.series.entry(series.into()).or_default();
        let is_allowed = match reply.split(' ').next().unwrap() {
            "-TRYAGAIN" => {
                entry.tryagains += 1;
                record.excused.contains(&port)
            }
            code if code.starts_with('-') => SERVERS_OWN_ERRORS.contains(&code),
            _ => return entry.numbers.push((Instant::now(), reply.into())),
        };
        if !is_allowed {
            record.wrong_errors.push(format!("at {:.1?}, {series} on {port} got {reply}", self.started.elapsed()));
        }
    }

    /// A call was in flight when a fault struck, and may have taken a number that nobody got.
    pub fn note_lost_call(&self, series: &str) {
        self.record().series.entry(series.into()).or_default().allowed_gap += 1;
    }

    pub fn allow_tryagain(&self, server: &Server) {
        self.record().excused.insert(server.port);
    }

    pub fn forbid_tryagain(&self, server: &Server) {
        self.record().excused.remove(&server.port);
    }

    /// Called as a fault strikes. A series with more than a call a second may skip twice what it issued in `window`.
    pub fn allow_skip(&self, window: Duration) {
        for series in self.record().series.values_mut() {
            let issued_in = |span| match series.numbers.last() {
                Some(&(last, _)) => series.numbers.iter().filter(|&&(at, _)| last - at <= span).count() as u64,
                None => 0,
            };
            let reserve = if issued_in(WINDOW) > WINDOW.as_secs() { 2 * issued_in(window) } else { 0 };
            series.allowed_gap += reserve;
        }
    }

    /// All that have been called.
    pub fn series(&self) -> Vec<String> {
        self.record().series.keys().cloned().collect()
    }

    pub fn tryagains(&self, series: &str) -> usize {
        self.record().series[series].tryagains
    }

    pub fn outcome(&self) -> Outcome {
        let (record, mut outcome) = (self.record(), Outcome::default());
        for (name, series) in &record.series {
            let mut counters = BTreeMap::<_, BTreeSet<u64>>::new();
            for (at, number) in &series.numbers {
                let (prefix, value) = number.split_at(number.len() - WIDTH);
                if !counters.entry(prefix).or_default().insert(value.parse().unwrap()) {
                    outcome.duplicates.push(format!("at {:.1?}, {number}", *at - self.started));
                }
            }
            for (prefix, values) in counters {
                let (gap, allowed) = (values.last().unwrap() - values.len() as u64, series.allowed_gap + self.blanket);
                if gap > allowed {
                    outcome.wrong_gaps.push(format!("{prefix} has a gap of {gap}, where {allowed} is allowed"));
                }
                let widest = if name == BUSY { &mut outcome.busy_gap } else { &mut outcome.quiet_gap };
                *widest = gap.max(*widest);
            }
            outcome.issued += series.numbers.len();
            outcome.tryagains += series.tryagains;
        }
        outcome.wrong_errors = record.wrong_errors.clone();
        outcome
    }
}

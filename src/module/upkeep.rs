//! The work between calls: it tells the rule what the server sees, and writes and sends what the rule has queued.

use std::ffi::CStr;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use super::keepers::Keepers;
use super::keyspace;
use super::marker::Marker;
use super::nodes::Nodes;
use super::replicas::{self, HELLO_CHANNEL, Prober};
use super::succession::Succession;
use crate::host::events::{self, Event, Listener, Topic};
use crate::host::filter::Filter;
use crate::host::key::Scan;
use crate::host::{Argv, Context, Level, cluster, stream};
use crate::rule::clock::{MILLISECOND, Now, SECOND};
use crate::rule::{Handover, Name, Rule};

/// How a primary's messages reach its replicas: the command, and the version of the entries that follow it.
pub const MARKS_COMMAND: &CStr = c"seqno.marks";
pub const MARKS_VERSION: &CStr = c"2";

/// How long the start and the stop wait for the disk.
const LONGEST_START: Duration = Duration::from_secs(20);
const LONGEST_STOP: Duration = Duration::from_secs(3);
const NAMING_STEP: Duration = Duration::from_millis(5);

pub struct Upkeep {
    has_started: bool,
    /// Whether `Event::Soon` is on its way, and the period of a tick that it has to make.
    is_due: bool,
    tick: Option<i64>,
    /// When to next ask about Sentinels, the cluster and memory, on the steady clock.
    survey_at: i64,
    /// Until when a replica that has come online is watched closely.
    greets_until: i64,
    full_syncs: i64,
    has_question: bool,
    /// Until the server has a backlog, no replica can miss a message.
    has_backlog: bool,
    is_loading_sync: bool,
    listens: [bool; 2],
    filter: Option<Filter>,
    marker: Marker,
    prober: Prober,
    pub succession: Succession,
    /// The database whose keys are being searched for the names of marks from version 1.
    naming: Option<(u32, Scan)>,
}

impl Upkeep {
    pub fn new<L: Listener>(context: &Context) -> Self {
        // The first turn of the event loop comes after the data is loaded, and before any command.
        events::listen::<L>(context, Topic::EventLoop, true);
        Self {
            has_started: false,
            is_due: false,
            tick: None,
            survey_at: 0,
            greets_until: 0,
            full_syncs: 0,
            has_question: false,
            has_backlog: false,
            is_loading_sync: false,
            listens: [true, false],
            filter: None,
            marker: Marker::new(context.is_cluster()),
            prober: Prober::new(events::wake::<L>),
            succession: Succession::default(),
            naming: None,
        }
    }

    #[inline]
    pub fn start_once<L: Listener>(&mut self, context: &Context, keepers: &mut Keepers) {
        if !self.has_started && !context.is_loading() {
            self.start::<L>(context, keepers);
        }
    }

    #[cold]
    fn start<L: Listener>(&mut self, context: &Context, keepers: &mut Keepers) {
        let (now, markers) = (keepers.clock.read(context), self.marker.read_all(context));
        self.succession.has_marker = !markers.is_empty();
        let markers = if keepers.disk.has_file() { &markers[..] } else { &[] };
        keepers.rule.start(context.is_replica(), markers, RandomState::new().hash_one(()), now);
        if keepers.disk.wants_snapshot() {
            keepers.disk.finish_writing(LONGEST_START, &mut keepers.rule, now);
        }
        self.has_started = true;
        self.change_role::<L>(context, keepers, now);
        // Replicas that came before the module was loaded.
        keepers.rule.greet_replica(now);
    }

    fn change_role<L: Listener>(&mut self, context: &Context, keepers: &mut Keepers, now: Now) {
        let rule = &mut keepers.rule;
        if rule.is_replica() {
            self.listen::<L>(context, Topic::Loading, true);
            self.filter.get_or_insert_with(|| Filter::new::<L>(context));
        } else if let Some(why) = rule.staleness() {
            context.log(Level::Warning, &why.refusal().to_string());
        }
        self.naming = rule.has_nameless_marks().then(|| (0, Scan::new()));
        self.count_syncs(context);
        self.observe(context, rule, now);
        (self.survey_at, self.greets_until) = (now.steady, now.steady + SECOND);
        self.call_soon::<L>(context);
    }

    #[inline]
    pub fn call_soon<L: Listener>(&mut self, context: &Context) {
        if !std::mem::replace(&mut self.is_due, true) {
            events::call_soon::<L>(context);
        }
    }

    pub fn on<L: Listener>(&mut self, context: &Context, event: Event, keepers: &mut Keepers) {
        if let Event::Command(argv) = event {
            return self.see_command(context, argv, keepers);
        }
        self.start_once::<L>(context, keepers);
        if !self.has_started {
            return;
        }
        let (now, rule) = (keepers.clock.read(context), &mut keepers.rule);
        match event {
            // The server's timers go by the wall clock, so one that was set before a step back may never come.
            Event::Tick(period) => (self.tick, self.is_due) = (Some(period), false),
            Event::Soon => return self.work::<L>(context, keepers, now),
            Event::Woken => {
                self.prober.outcomes().for_each(|(address, outcome)| rule.note_probe(&address, outcome, now))
            }
            Event::BeforeSleep => self.ask_replicas(context, rule, now),
            Event::Promoted => self.promote::<L>(context, keepers, now),
            Event::Demoted => {
                rule.demote();
                keepers.replies.refuse_all(&mut keepers.stats);
                self.change_role::<L>(context, keepers, now);
            }
            Event::ReplicaOnline => {
                self.count_syncs(context);
                self.greets_until = now.steady + SECOND;
                rule.greet_replica(now);
            }
            Event::ReplicaOffline => self.observe(context, rule, now),
            Event::SyncLoadBegins => {
                self.is_loading_sync = true;
                rule.begin_full_sync();
            }
            Event::LoadEnded if std::mem::take(&mut self.is_loading_sync) => {
                rule.end_full_sync();
                self.succession = Succession::default();
                self.succession.has_marker = !self.marker.read_all(context).is_empty();
            }
            Event::Note(node, note) => {
                rule.see_cluster(Nodes::read(context).view(), now);
                if rule.hear_node(node, note, now).is_err() {
                    let warning = || format!("node {node} sent marks that cannot be read: upgrade seqno on this node");
                    keepers.stats.ledger_errors.note(context, warning);
                }
            }
            Event::Shutdown => return stop(context, keepers, now),
            Event::LoadEnded | Event::Flushed | Event::Command(_) => {}
        }
        keepers.release(now);
        let is_routine = matches!(event, Event::Woken | Event::BeforeSleep);
        if !is_routine || keepers.rule.is_in_a_hurry() || keepers.rule.has_notes() || keepers.disk.wants_snapshot() {
            self.call_soon::<L>(context);
        }
    }

    fn see_command(&mut self, context: &Context, argv: Argv, keepers: &mut Keepers) {
        if keepers.rule.is_replica() {
            self.succession.see(argv);
        } else if let [name, channel, hello] = argv.0
            && channel.bytes() == HELLO_CHANNEL
            && name.bytes().eq_ignore_ascii_case(b"PUBLISH")
            && let Some((sentinel, primary)) = replicas::parse_hello(hello.bytes())
        {
            keepers.rule.hear_sentinel(sentinel, primary, keepers.clock.read(context));
        }
    }

    fn promote<L: Listener>(&mut self, context: &Context, keepers: &mut Keepers, now: Now) {
        let marker = self.marker.read_all(context).first().copied();
        let (handover, unsent) = std::mem::take(&mut self.succession).conclude(context);
        keepers.rule.promote(handover, marker, &unsent, |name| keyspace::value_of(context, name), now);
        let outcome = match handover {
            Handover::Planned => "promoted by a planned failover: counters go on from their keys",
            Handover::Unplanned => "promoted without a planned failover: counters go on above their ceilings",
        };
        context.log(Level::Notice, outcome);
        self.change_role::<L>(context, keepers, now);
    }

    fn count_syncs(&mut self, context: &Context) {
        self.full_syncs = context.info(c"stats").number("sync_full").unwrap_or(0);
        self.has_backlog = context.info(c"replication").number("repl_backlog_active") != Some(0);
    }

    fn observe(&self, context: &Context, rule: &mut Rule, now: Now) {
        rule.observe(&replicas::links(context), self.full_syncs, now);
    }

    /// Comes after the callback that sent the last message, so the offset includes it.
    fn ask_replicas(&mut self, context: &Context, rule: &mut Rule, now: Now) {
        if std::mem::take(&mut self.has_question) && !rule.is_replica() {
            rule.note_question(context.info(c"replication").number("master_repl_offset").unwrap_or(i64::MAX), now);
            if context.may_write() {
                context.ask_replicas();
            }
        } else if rule.awaits_replicas() || rule.has_joining_replica() && now.steady < self.greets_until {
            self.observe(context, rule, now);
        }
    }

    /// All that may be replicated is sent from here, and so never in a transaction with a counter's write.
    fn work<L: Listener>(&mut self, context: &Context, keepers: &mut Keepers, now: Now) {
        self.is_due = false;
        let tick = self.tick.take();
        if let Some(period) = tick {
            self.on_tick(context, keepers, period, now);
        } else if now.steady < self.greets_until {
            self.observe(context, &mut keepers.rule, now);
        }
        let rule = &mut keepers.rule;
        rule.review_reserves(now);
        rule.take_probes().into_iter().for_each(|address| self.prober.probe(address));
        rule.take_notes(now).iter().for_each(|(node, note)| cluster::send(context, node, note));
        keepers.disk.write(rule, now);

        let may_write = context.may_write();
        let has_written = may_write && keepers.disk.has_file() && self.marker.keep(context, rule.marker());
        if may_write && !has_written {
            let message = rule.message().filter(|_| self.has_backlog);
            message.into_iter().for_each(|message| context.tell_replicas(MARKS_COMMAND, MARKS_VERSION, &message));
        }
        self.has_question |= rule.has_question(tick.is_some());
        keepers.release(now);

        let rule = &keepers.rule;
        let watches =
            self.has_question || rule.awaits_replicas() || rule.has_joining_replica() && now.steady < self.greets_until;
        if watches || tick.is_some() {
            self.listen::<L>(context, Topic::EventLoop, watches);
        }
        self.listen::<L>(context, Topic::Loading, rule.is_replica());
        if rule.is_replica() || rule.wants_hellos(now) {
            self.filter.get_or_insert_with(|| Filter::new::<L>(context));
        } else if let Some(filter) = self.filter.take() {
            filter.remove(context);
        }
        if has_written || rule.is_in_a_hurry() || rule.is_review_due(now) || rule.has_notes() {
            self.call_soon::<L>(context);
        }
    }

    fn listen<L: Listener>(&mut self, context: &Context, topic: Topic, listens: bool) {
        if std::mem::replace(&mut self.listens[topic as usize], listens) != listens {
            events::listen::<L>(context, topic, listens);
        }
    }

    fn on_tick(&mut self, context: &Context, keepers: &mut Keepers, period: i64, now: Now) {
        keepers.disk.report(context, &mut keepers.stats, now);
        let rule = &mut keepers.rule;
        stream::review(context);
        self.succession.forget_psync();
        self.succession.note_link(context.is_linked_to_primary());
        if context.is_receiving_snapshot() {
            rule.begin_full_sync();
        }
        if rule.has_replicas() {
            self.observe(context, rule, now);
        }
        let memory = context.evicts_keys().then(|| context.info(c"memory").number("maxmemory")).flatten();
        rule.limits.max_bytes = memory.filter(|&bytes| bytes > 0).map(|bytes| bytes as u64 / 2);

        let is_survey_due = now.steady >= self.survey_at;
        if context.is_cluster() {
            if is_survey_due || rule.expects_slots() {
                survey_cluster(context, rule, now);
            }
            rule.ask_for_marks(now);
        } else if is_survey_due && rule.has_roster() {
            rule.count_sentinels(replicas::count_sentinels(context), now);
        }
        if is_survey_due {
            self.survey_at = now.steady + 500 * MILLISECOND;
        }
        self.name_marks(context, rule);
        rule.tick(period, now);
    }

    fn name_marks(&mut self, context: &Context, rule: &mut Rule) {
        let started = Instant::now();
        while let Some((database, scan)) = self.naming.as_mut().filter(|_| started.elapsed() < NAMING_STEP) {
            if !rule.has_nameless_marks() || !context.select(*database) {
                self.naming = None;
            } else if !scan.step(context, |key| rule.name_mark(Name::new(*database, key))) {
                self.naming = Some((*database + 1, Scan::new()));
            }
        }
    }
}

fn survey_cluster(context: &Context, rule: &mut Rule, now: Now) {
    const DEFAULT_TIMEOUT: i64 = 15_000;
    let nodes = Nodes::read(context);
    if rule.has_roster() {
        let timeout = context.ask(c"CONFIG", &[b"GET", b"cluster-node-timeout"]).and_then(|text| text.parse().ok());
        let timeout: i64 = timeout.unwrap_or(DEFAULT_TIMEOUT);
        // A node pings each other one at least twice within the timeout.
        let is_in_touch = nodes.are_in_touch(now.wall.millisecond() - timeout / 4 * 3 - 1000);
        rule.hear_cluster(timeout.saturating_mul(MILLISECOND), is_in_touch, now);
    }
    rule.see_cluster(nodes.view(), now);
}

fn stop(context: &Context, keepers: &mut Keepers, now: Now) {
    let started = Instant::now();
    keepers.rule.stop(now);
    keepers.disk.finish_writing(LONGEST_STOP, &mut keepers.rule, now);
    if !keepers.disk.close(LONGEST_STOP.saturating_sub(started.elapsed())) {
        context.log(Level::Warning, "the ledger could not be closed: at the next start, busy counters will skip");
    }
}

//! The work between calls: it tells the rule what the server sees, and writes and sends what the rule has queued.

use std::hash::{BuildHasher, RandomState};

use super::keepers::Keepers;
use super::listening::Listening;
use super::marker::Marker;
use super::naming::Naming;
use super::nodes::{self, Nodes};
use super::prober::Prober;
use super::replicas::Replicas;
use super::succession::Succession;
use super::{keyspace, sentinels, tokens};
use crate::host::events::{self, Event, Listener, Timer, Topic};
use crate::host::{Argv, Context, Level, cluster, stream};
use crate::rule::Handover;
use crate::rule::clock::{MILLISECOND, Now};

/// How often Sentinels are counted and a settled cluster is looked at.
const SURVEY_PERIOD: i64 = 500 * MILLISECOND;

pub struct Upkeep {
    has_started: bool,
    /// The `Event::Soon` that is on its way, and the period of a tick that it has to make.
    timer: Option<Timer>,
    tick: Option<i64>,
    survey_at: i64,
    is_loading_sync: bool,
    listening: Listening,
    marker: Marker,
    replicas: Replicas,
    prober: Prober,
    naming: Option<Naming>,
    pub succession: Succession,
}

impl Upkeep {
    pub fn new<L: Listener>(context: &Context) -> Self {
        let mut listening = Listening::default();
        // The first turn of the event loop comes after the data is loaded, and before any command.
        listening.set_topic::<L>(context, Topic::EventLoop, true);
        Self {
            has_started: false,
            timer: None,
            tick: None,
            survey_at: 0,
            is_loading_sync: false,
            listening,
            marker: Marker::new(context.is_cluster()),
            replicas: Replicas::default(),
            prober: Prober::new(events::wake::<L>),
            naming: None,
            succession: Succession::default(),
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
        let must_search = keepers.rule.has_crashed() && !context.is_replica();
        let claimed = if must_search { tokens::missed_claims(context, &keepers.rule) } else { Vec::new() };
        let (now, markers) = (keepers.clock.read(context), self.marker.read_all(context));
        self.succession.has_marker = !markers.is_empty();
        let markers = if keepers.disk.has_file() { &markers[..] } else { &[] };
        let first = keepers.rule.start(context.is_replica(), markers, &claimed, RandomState::new().hash_one(()), now);
        nodes::survey(context, &mut keepers.rule, now);
        keepers.disk.finish_start(first, &mut keepers.rule, now);
        self.has_started = true;
        self.change_role::<L>(context, keepers, now);
        // Replicas may have come before the module was loaded.
        keepers.rule.greet_replica(now);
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

    fn change_role<L: Listener>(&mut self, context: &Context, keepers: &mut Keepers, now: Now) {
        let rule = &mut keepers.rule;
        if rule.is_replica() {
            self.listening.set_topic::<L>(context, Topic::Loading, true);
            self.listening.set_filter::<L>(context, true);
        } else if let Some(why) = rule.staleness() {
            context.log(Level::Warning, &why.refusal().to_string());
        }
        (self.naming, self.survey_at) = (Naming::begin(rule), now.steady);
        self.replicas.expect_one(context, now);
        self.replicas.observe(context, rule, now);
        self.call_soon::<L>(context);
    }

    #[inline]
    pub fn call_soon<L: Listener>(&mut self, context: &Context) {
        self.timer.get_or_insert_with(|| events::call_soon::<L>(context));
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
            Event::Tick(period) => {
                self.tick = Some(period);
                // The server's timers go by the wall clock. One that a step back has left in the future would not
                // come, and after a step forward it would keep all later ones from coming.
                self.timer.take().into_iter().for_each(|timer| timer.stop(context));
            }
            Event::Soon => return self.work::<L>(context, keepers, now),
            Event::Woken => {
                self.prober.outcomes().for_each(|(address, outcome)| rule.note_probe(&address, outcome, now));
            }
            Event::BeforeSleep => self.replicas.before_sleep(context, rule, now),
            Event::Promoted => self.promote::<L>(context, keepers, now),
            Event::Demoted => {
                rule.demote();
                keepers.replies.refuse_all();
                self.change_role::<L>(context, keepers, now);
            }
            Event::ReplicaOnline => {
                self.replicas.expect_one(context, now);
                self.replicas.observe(context, rule, now);
                rule.greet_replica(now);
            }
            Event::ReplicaOffline => self.replicas.observe(context, rule, now),
            Event::SyncLoadBegins => {
                self.is_loading_sync = true;
                rule.begin_full_sync();
            }
            Event::LoadEnded if std::mem::take(&mut self.is_loading_sync) => {
                self.succession = Succession::default();
                self.succession.has_marker = !self.marker.read_all(context).is_empty();
                rule.end_full_sync(self.succession.has_marker);
            }
            Event::Note(node, note) => {
                rule.see_cluster(Nodes::read(context).view(), now);
                if rule.hear_node(node, note, now).is_err() {
                    let warning = || format!("node {node} sent marks that cannot be read: upgrade seqno on this node");
                    keepers.stats.ledger_errors.note(context, warning);
                }
            }
            Event::Shutdown => {
                rule.stop(now);
                return keepers.disk.close(context, rule, now);
            }
            Event::LoadEnded | Event::Command(_) => {}
        }
        keepers.release(now);
        let is_routine = matches!(event, Event::Woken | Event::BeforeSleep);
        if !is_routine || keepers.rule.is_in_a_hurry() || keepers.rule.has_notes() || keepers.disk.wants_snapshot() {
            self.call_soon::<L>(context);
        }
    }

    fn see_command(&mut self, context: &Context, argv: Argv, keepers: &mut Keepers) {
        if keepers.rule.is_replica() {
            // A promotion ends the transfer before the module hears of it.
            if self.succession.see(argv) && context.is_receiving_snapshot() {
                keepers.rule.begin_full_sync();
            }
        } else if let Some((sentinel, primary)) = sentinels::hello(argv) {
            keepers.rule.hear_sentinel(sentinel, primary, keepers.clock.read(context));
        }
    }

    /// All that may be replicated is sent from here, and so never in a transaction with a counter's write.
    fn work<L: Listener>(&mut self, context: &Context, keepers: &mut Keepers, now: Now) {
        self.timer = None;
        let tick = self.tick.take();
        if self.replicas.is_greeting(now) || tick.is_some() && keepers.rule.has_replicas() {
            self.replicas.observe(context, &mut keepers.rule, now);
        }
        if let Some(period) = tick {
            self.listening.set_topic::<L>(context, Topic::Fork, stream::review(context));
            self.on_tick(context, keepers, period, now);
        }
        let rule = &mut keepers.rule;
        rule.review_reserves(now);
        rule.take_probes().into_iter().for_each(|address| self.prober.probe(address));
        rule.take_notes(now).iter().for_each(|(node, note)| cluster::send(context, node, note));
        keepers.disk.write(rule, now);

        let may_write = context.may_write();
        let has_written = may_write && keepers.disk.has_file() && self.marker.keep(context, rule.marker());
        if may_write && !has_written {
            self.replicas.send(context, rule);
        }
        keepers.release(now);

        let rule = &keepers.rule;
        let watches = self.replicas.prepare_question(rule, tick.is_some(), now);
        if watches || tick.is_some() {
            self.listening.set_topic::<L>(context, Topic::EventLoop, watches);
        }
        self.listening.set_topic::<L>(context, Topic::Loading, rule.is_replica());
        self.listening.set_filter::<L>(context, rule.is_replica() || rule.wants_hellos(now));
        if has_written || rule.is_in_a_hurry() || rule.is_review_due(now) || rule.has_notes() {
            self.call_soon::<L>(context);
        }
    }

    fn on_tick(&mut self, context: &Context, keepers: &mut Keepers, period: i64, now: Now) {
        keepers.disk.report(context, &mut keepers.stats, now);
        let rule = &mut keepers.rule;
        self.succession.forget_psync();
        self.succession.note_link(context.is_linked_to_primary());
        if context.is_receiving_snapshot() {
            rule.begin_full_sync();
        }
        let memory = context.evicts_keys().then(|| context.info(c"memory").number("maxmemory")).flatten();
        rule.limits.max_bytes = memory.filter(|&bytes| bytes > 0).map(|bytes| memory_for_marks(bytes as u64));

        let is_survey_due = now.steady >= self.survey_at;
        if context.is_cluster() {
            if is_survey_due || rule.expects_slots() {
                nodes::survey(context, rule, now);
            }
            rule.ask_for_marks(now);
        } else if is_survey_due && rule.has_roster() {
            rule.count_sentinels(sentinels::count(context), now);
        }
        if is_survey_due {
            self.survey_at = now.steady + SURVEY_PERIOD;
        }
        self.naming.take_if(|naming| !naming.step(context, rule));
        rule.tick(period, now);
    }
}

/// Half of `maxmemory`, less what a rewrite of the ledger buffers for a moment, unless the server is too small for that.
fn memory_for_marks(maxmemory: u64) -> u64 {
    const BUFFERS: u64 = 1 << 20;
    (maxmemory / 2).saturating_sub(BUFFERS).max(maxmemory / 8)
}

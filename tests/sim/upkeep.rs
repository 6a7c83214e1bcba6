//! The module's work between calls, as in `module::upkeep`.

use crate::data::Write;
use crate::env::{Env, Event, Input, Setup, TICK};
use crate::ledger::log::Snapshot;
use crate::reached::Sight;
use crate::replication::{Phase, address, server_at};
use crate::rule::clock::{MILLISECOND, Now, SECOND};
use crate::rule::{Batch, Handover, Name, UnsentKey};
use crate::server::Server;

#[derive(Default)]
pub struct Upkeep {
    is_due: bool,
    survey_at: i64,
    greets_until: i64,
    full_syncs: i64,
    has_question: bool,
    watches_event_loop: bool,
    pub hears_hellos: bool,
    /// The counters that the primary has written since its last message, with the takes of their tokens.
    pub unsent: Vec<(usize, Option<usize>)>,
    /// The takes whose tokens are not confirmed yet, with their batches.
    pub token_waits: Vec<(usize, Batch)>,
}

impl Server {
    pub fn start_module(&mut self, env: &mut Env) {
        let now = self.now(env);
        let claims = self.data.tokens.iter().filter_map(|&take| env.history.claim(take));
        let claimed: Vec<_> = claims.filter(|it| self.process.rule.has_missed(it)).map(|it| it.counter).collect();
        if !claimed.is_empty() {
            env.saw(Sight::MissedClaim);
        }
        let (is_replica, markers) = (self.follows.is_some(), self.data.marker.as_slice());
        let first = self.process.rule.start(is_replica, markers, &claimed, env.dice.id(), now);
        self.survey_cluster(env);
        if !self.process.writer.wait_for(first, &mut self.process.rule, now) {
            self.process.rule.give_up_on(first, now);
        }
        self.change_role(env);
        self.process.rule.greet_replica(now);
    }

    fn change_role(&mut self, env: &mut Env) {
        let now = self.now(env);
        self.process.upkeep.full_syncs = self.process.full_syncs;
        self.observe(env);
        (self.process.upkeep.survey_at, self.process.upkeep.greets_until) = (now.steady, now.steady + SECOND);
        self.call_soon(env);
    }

    pub fn call_soon(&mut self, env: &mut Env) {
        if !std::mem::replace(&mut self.process.upkeep.is_due, true) {
            self.expect(env.dice.between(5, 300), Input::Soon, env);
        }
    }

    /// What the module does at the end of most events.
    pub fn end_event(&mut self, is_routine: bool, env: &mut Env) {
        self.release(env);
        let (rule, writer) = (&self.process.rule, &self.process.writer);
        if !is_routine
            || rule.is_in_a_hurry()
            || rule.has_notes()
            || writer.wants_snapshot(self.now(env)) != Snapshot::No
        {
            self.call_soon(env);
        }
    }

    pub fn observe(&mut self, env: &Env) {
        let links: Vec<_> = self.process.peers.iter().map(|peer| peer.link(env)).collect();
        self.process.rule.observe(&links, self.process.upkeep.full_syncs, self.now(env));
    }

    pub fn on_replica_online(&mut self, env: &mut Env) {
        let now = self.now(env);
        self.process.upkeep.full_syncs = self.process.full_syncs;
        self.process.upkeep.greets_until = now.steady + SECOND;
        self.observe(env);
        self.process.rule.greet_replica(now);
        env.saw(Sight::ReplicaOnline);
        env.last_server = self.id;
        self.end_event(false, env);
    }

    pub fn on_demoted(&mut self, env: &mut Env) {
        self.process.rule.demote();
        self.process.held.clear();
        self.process.upkeep.token_waits.clear();
        self.change_role(env);
        self.end_event(false, env);
    }

    /// Answers how the module took the handover, which it cannot trust if a key that it needs is gone.
    pub fn on_promoted(&mut self, mut handover: Handover, env: &mut Env) -> Handover {
        let (now, mut unsent) = (self.now(env), std::mem::take(&mut self.process.upkeep.unsent));
        unsent.sort_unstable();
        unsent.dedup();
        let unsent_key = |&(counter, _): &(usize, _)| {
            let (stored, key) = (self.data.get(counter, now.wall)?, env.counters.all[counter].name().key.into());
            Some(UnsentKey { database: 0, key, value: stored.value, expiry: stored.expiry, ttl: 0 })
        };
        let mut keys: Vec<_> = unsent.iter().filter_map(unsent_key).collect();
        if keys.len() < unsent.len() {
            handover = Handover::Unplanned;
        }
        let tokens = unsent.iter().filter_map(|it| it.1).filter(|take| self.data.tokens.contains(take));
        keys.extend(tokens.filter_map(|take| env.history.claim(take)).map(|claim| claim.counter));
        let key_of = |name: Name| self.data.get(env.counters.named(name), now.wall).map(|key| key.value);
        self.process.rule.promote(handover, self.data.marker, &keys, key_of, now);
        self.change_role(env);
        self.end_event(false, env);
        handover
    }

    /// The end of a turn of the event loop, after which replicas and the ledger's thread get their work.
    pub fn before_sleep(&mut self, env: &mut Env) {
        if self.process.upkeep.watches_event_loop {
            let now = self.now(env);
            if std::mem::take(&mut self.process.upkeep.has_question) && self.is_primary() {
                self.process.rule.note_question(self.backlog.end.offset, now);
                if self.may_write(env) {
                    self.write(Write::GetAck);
                }
            } else if self.looks_for_acks(now) {
                self.observe(env);
            }
            self.end_event(true, env);
        }
        if self.process.writer.begin_work() {
            let latency = self.config.disk_latency;
            self.expect(env.dice.between(latency / 4, latency), Input::DiskDone, env);
        }
        self.feed_replicas(env);
    }

    fn looks_for_acks(&self, now: Now) -> bool {
        let rule = &self.process.rule;
        rule.awaits_replicas() || rule.has_joining_replica() && now.steady < self.process.upkeep.greets_until
    }

    pub fn on_disk_done(&mut self, env: &mut Env) {
        if self.process.writer.is_frozen() {
            return self.expect(TICK, Input::DiskDone, env);
        }
        self.process.writer.finish_work(self.now(env));
        self.end_event(true, env);
    }

    pub fn work(&mut self, is_tick: bool, env: &mut Env) {
        let now = self.now(env);
        self.process.upkeep.is_due = false;
        if is_tick {
            self.on_tick(now, env);
        } else if now.steady < self.process.upkeep.greets_until {
            self.observe(env);
        }
        self.process.rule.review_reserves(now);
        for address in self.process.rule.take_probes() {
            for pause in [0, 25 * MILLISECOND] {
                env.after(pause + 1, Event::At(self.id, self.life, Input::Probe(server_at(&address))));
            }
        }
        self.send_notes(env);
        self.process.writer.write(&mut self.process.rule, now);

        let (may_write, marker) = (self.may_write(env), self.process.rule.marker());
        let is_as_good = env.setup == Setup::Cluster && marker.is_some() && self.data.marker.is_some();
        let has_written = may_write && marker != self.data.marker && !is_as_good;
        if has_written {
            self.write(Write::Marker(marker));
        } else if may_write {
            if let Some(message) = self.process.rule.message() {
                self.note_message_sent(&message, env);
                self.write(Write::Marks(message.into()));
            }
            self.recency.note_told();
        }
        self.process.upkeep.has_question |= self.process.rule.has_question(is_tick);
        self.release(env);

        let watches = self.process.upkeep.has_question || self.looks_for_acks(now);
        let (rule, upkeep) = (&self.process.rule, &mut self.process.upkeep);
        if watches || is_tick {
            upkeep.watches_event_loop = watches;
        }
        upkeep.hears_hellos = rule.wants_hellos(now);
        if has_written || rule.is_in_a_hurry() || rule.is_review_due(now) || rule.has_notes() {
            self.call_soon(env);
        }
    }

    fn on_tick(&mut self, now: Now, env: &mut Env) {
        self.ticks += 1;
        self.expect(TICK + env.dice.between(0, 500), Input::Tick, env);
        self.note_recency(env);
        if self.process.writer.is_idle() {
            self.process.writer.finish_work(now);
        }

        if self.process.uplink.as_ref().is_some_and(|uplink| uplink.phase == Phase::Receiving) {
            self.process.rule.begin_full_sync();
            self.standing.note_lacking();
        }
        if self.process.rule.has_replicas() {
            self.observe(env);
        }
        let is_survey_due = now.steady >= self.process.upkeep.survey_at;
        if env.setup == Setup::Cluster {
            if is_survey_due || self.process.rule.expects_slots() {
                self.survey_cluster(env);
            }
            self.process.rule.ask_for_marks(now);
        } else if is_survey_due && self.process.rule.has_roster() {
            self.process.rule.count_sentinels(self.subscribed_sentinels(env), now);
        }
        if is_survey_due {
            self.process.upkeep.survey_at = now.steady + 500 * MILLISECOND;
        }
        self.process.rule.tick(TICK, now);
    }

    pub fn on_probe(&mut self, replica: usize, outcome: crate::rule::Probe, env: &mut Env) {
        self.process.rule.note_probe(&address(replica), outcome, self.now(env));
        self.end_event(true, env);
    }
}

//! All that schedules avoid or excuse. Each is one of the four limits in `docs/guarantees.md`.
//!
//! 1. Every keeper of a number is lost or passed over, and nothing shows that. So:
//!    - no server starts without its ledger unless its data has the marker key (`marker_for_lost_ledger`);
//!    - no replica is promoted that may be off the roster, or has lost its ledger, and cannot tell (`may_be_promoted`);
//!    - a new primary does not die in the moment when the old one would take that for a replica's stop (`may_die`);
//!    - a counter may repeat numbers if its key is lost, and so was its mark in a slot's move (`watch_move`);
//!    - a stale server is not asked for a token whose call was never answered (`has_outlived_its_keepers`).
//! 2. A number that a script took before the replicas confirmed it may come twice. That must end within about a second.
//! 3. With neither Sentinel nor a cluster, an old primary is stopped before it has missed its successor for 15 s.
//! 4. Numbers are made in no other way: a series keeps its arguments, and no key that is lowered stays so.

use crate::data::Key;
use crate::env::{Env, Setup, TICKS_A_SECOND};
use crate::gaps::LEAST_KEPT;
use crate::reached::Sight;
use crate::replication::{Phase, address};
use crate::rule::Batch;
use crate::rule::clock::SECOND;
use crate::rule::entry::{Address, Entry};
use crate::server::{Death, Server};
use crate::world::World;

/// The ticks for which a silent replica is sure to be waited for.
const WAITED_FOR: i64 = 14 * TICKS_A_SECOND;
/// Less the time that it takes Sentinels or a cluster to make a promotion known.
const WAITED_FOR_UNTIL_KNOWN: i64 = 11 * TICKS_A_SECOND;
/// The rounds without a fault after which a replica has to be on the roster, and caught up.
const SETTLES_IN: i64 = 4 * TICKS_A_SECOND;
/// A link that closes this soon after its last acknowledgement, to an address that refuses, is of a stopped replica.
const TAKEN_FOR_STOPPED: i64 = 5 * TICKS_A_SECOND;
/// The rounds for which a slot's old owner is sure to be waited for.
const OLD_OWNER_WAITED_FOR: i64 = 3 * TICKS_A_SECOND;

/// What the simulator knows of a server's part in the limits.
#[derive(Default)]
pub struct Standing {
    /// As a replica: whether its memory, and its disk, show that its primary issues numbers.
    knows_of_numbers: bool,
    disk_knows_of_numbers: bool,
    /// It may be off the roster, and take itself for caught up.
    is_passed_over: bool,
    calm_rounds: i64,
    may_lack_marks: bool,
    /// Whether its present primary has sent it anything. If not, it cannot know what that one has skipped.
    pub has_heard_primary: bool,
    /// As a primary: when each replica last acknowledged, and whom it last said that it waits for. A replica
    /// keeps the last such list that it has received.
    pub heard_at_tick: [i64; World::MOST_SERVERS],
    roll: Vec<Address>,
    /// The oldest batch that a script did not wait for, and its tick.
    unwaited: Option<(Batch, i64)>,
    /// As an old primary.
    pub replaced_at: Option<i64>,
    heir: Option<usize>,
    pub last_marker: Option<u64>,
    pub has_lost_ledger: bool,
    pub has_lost_last_slot: bool,
    /// The batch that tells its ledger that it is a replica of a primary that issues numbers.
    pub role_batch: Option<Batch>,
    /// The last batch that it should have had on disk before it read on, while its disk was in trouble.
    unrecorded: Option<Batch>,
}

/// A slot whose new owner does not serve it yet.
#[derive(Clone, Default)]
pub struct Move {
    old_owners: Vec<usize>,
    rounds_away: i64,
    /// The old owners that were not waited for. One that gets the slot back may never have known that it left.
    passed_over: Vec<usize>,
}

impl Standing {
    pub fn is_settled(&self) -> bool {
        self.calm_rounds >= SETTLES_IN
    }

    pub fn has_had_export(&self) -> bool {
        self.calm_rounds >= TICKS_A_SECOND
    }

    pub fn note_replica_back(&mut self) {
        self.unwaited = None;
    }

    pub fn note_lacking(&mut self) {
        (self.is_passed_over, self.calm_rounds, self.may_lack_marks) = (false, 0, true);
    }

    /// The primary stops waiting at once, but the replica learns of that only when the snapshot begins to come.
    pub fn note_full_sync_asked(&mut self) {
        (self.is_passed_over, self.calm_rounds) = (true, 0);
    }

    pub fn note_full_sync(&mut self, marker: Option<u64>, next_batch: Batch) {
        if marker.is_some() && (!self.knows_of_numbers || self.role_batch.is_none()) {
            self.role_batch = self.role_batch.max(Some(next_batch));
        }
        self.knows_of_numbers = marker.is_some();
        self.disk_knows_of_numbers &= marker.is_some();
    }

    pub fn note_new_primary(&mut self, was_primary: bool) {
        self.note_lacking();
        (self.replaced_at, self.heir, self.has_heard_primary) = (None, None, false);
        self.knows_of_numbers &= !was_primary;
        self.disk_knows_of_numbers &= !was_primary;
    }
}

impl Server {
    pub fn may_be_promoted(&self) -> bool {
        let is_loading = self.process.uplink.as_ref().is_some_and(|uplink| uplink.phase == Phase::Loading);
        (self.standing.knows_of_numbers || self.data.marker.is_some()) && !self.standing.is_passed_over && !is_loading
    }

    /// Where marks are many, a primary sends them only if it sees a reason, and a replica cannot ask. One that it
    /// misjudges stays behind, and shows that.
    pub fn may_have_been_spared_export(&self, env: &Env) -> bool {
        env.counters.are_large() && !self.is_primary() && self.standing.may_lack_marks
    }

    /// A seed opens a period that may be forgotten, so there it has to be the last number issued.
    pub fn true_seed(&self, counter: usize, value: i64, env: &mut Env) -> i64 {
        let may_be_forgotten = env.counters.all[counter].period.is_some()
            && (env.time > LEAST_KEPT * SECOND || self.config.has_little_room);
        // A reply that is still held may yet be sent.
        let taken = env.history.takes.iter().filter(|take| may_be_forgotten && take.counter == counter);
        taken.map(|take| take.last).fold(value, i64::max)
    }

    /// For a server that is about to start: the marker key that its data has to hold.
    pub fn marker_for_lost_ledger(&mut self, env: &mut Env) -> Option<u64> {
        let (standing, mut volume) = (&mut self.standing, self.mount.0.borrow_mut());
        if volume.is_deleted {
            env.saw(Sight::LostLedger);
            standing.has_lost_ledger = true;
            volume.is_deleted = standing.last_marker.is_some();
        }
        standing.last_marker.filter(|_| standing.has_lost_ledger)
    }

    /// A ledger that has missed the whole of a server's time as a replica is as good as lost.
    pub fn note_death(&mut self) {
        let has_missed_it = self.standing.role_batch.is_some_and(|batch| self.process.writer.confirmed() < batch);
        self.standing.role_batch = self.standing.role_batch.and(Some(has_missed_it.into()));
        self.standing.unrecorded.take_if(|batch| *batch <= self.process.writer.confirmed());
        self.standing.last_marker = self.data.marker.or(self.standing.last_marker);
        self.mount.0.borrow_mut().is_deleted |= has_missed_it && self.is_primary();
    }

    pub fn note_start(&mut self) {
        let standing = &mut self.standing;
        standing.note_lacking();
        standing.is_passed_over = standing.unrecorded.take().is_some() || standing.has_lost_ledger;
        standing.disk_knows_of_numbers &= !standing.has_lost_ledger;
        standing.knows_of_numbers = standing.disk_knows_of_numbers;
        (standing.heard_at_tick, standing.unwaited) = ([self.ticks; World::MOST_SERVERS], None);
        standing.roll.clear();
    }

    pub fn note_unwaited(&mut self, batch: Batch, env: &mut Env) {
        env.saw(Sight::UnwaitedScriptCall);
        self.standing.unwaited.take_if(|(oldest, _)| *oldest <= self.process.rule.confirmed());
        let (_, tick) = self.standing.unwaited.get_or_insert((batch, self.ticks));
        assert!(self.ticks - *tick <= 3 * TICKS_A_SECOND, "scripts go on without the replicas");
    }

    pub fn note_message_sent(&mut self, message: &[u8], env: &Env) {
        if env.setup == Setup::Alone && !env.is_traced {
            return;
        }
        for entry in Entry::read_all(message).flatten() {
            if !matches!(entry, Entry::Age(_) | Entry::Forgotten(_)) {
                trace!(env, "s{} sends {:.330}", self.id, format!("{entry:?}"));
            }
            match entry {
                Entry::Roll(roll) => self.standing.roll = roll.replicas,
                Entry::Skip(..) => self.recency.check_skip_sent(),
                _ => {}
            }
        }
    }
}

impl World {
    /// A welcome does not say whom it is for, so a replica that is not on the roster can take another's for its own.
    pub fn note_message_received(&mut self, id: usize, from: usize, message: &[u8], wait: Option<Batch>) {
        let is_waited_for = self.servers[from].standing.roll.contains(&address(id));
        let is_caught_up = self.servers[id].process.rule.figures(self.servers[id].now(&self.env)).is_caught_up;
        let Server { standing, process, .. } = &mut self.servers[id];
        if !std::mem::replace(&mut standing.knows_of_numbers, true) || standing.role_batch.is_none() {
            standing.role_batch = standing.role_batch.max(Some(process.writer.appended + 1));
        }
        standing.has_heard_primary = true;
        if process.writer.is_ailing() {
            standing.unrecorded = wait.or(standing.unrecorded);
        }
        standing.may_lack_marks &= !is_caught_up;
        for entry in Entry::read_all(message).flatten() {
            match entry {
                Entry::Roll(roll) => standing.roll = roll.replicas,
                Entry::Welcome => standing.is_passed_over |= !is_waited_for || !standing.roll.contains(&address(id)),
                _ => {}
            }
        }
    }

    pub fn note_promotion(&mut self, heir: usize, former: usize) {
        let is_stale = self.servers[heir].process.rule.staleness().is_some();
        let old = &mut self.servers[former].standing;
        (old.replaced_at, old.heir) = ((!is_stale).then_some(self.env.time), Some(heir));
        let new = &mut self.servers[heir];
        (new.standing.heard_at_tick, new.standing.unwaited) = ([new.ticks; World::MOST_SERVERS], None);
        new.standing.roll.clear();
        self.note_empty_roster(heir);
        for pending in self.moves.iter_mut().filter(|pending| pending.old_owners.contains(&former)) {
            pending.old_owners.push(heir);
        }
    }

    /// After a promotion, or a start without the ledger. Replicas may still follow the server from an earlier time.
    pub fn note_empty_roster(&mut self, id: usize) {
        for replica in self.servers.iter_mut().filter(|server| server.follows == Some(id)) {
            (replica.standing.is_passed_over, replica.standing.calm_rounds) = (true, 0);
        }
    }

    pub fn may_die(&self, id: usize) -> bool {
        let waits_for_it = |old: &Server| {
            old.is_up && old.standing.heir == Some(id) && old.ticks - old.standing.heard_at_tick[id] < TAKEN_FOR_STOPPED
        };
        !self.servers.iter().any(|old| waits_for_it(old) && old.until.frozen < self.env.time + 2 * SECOND)
    }

    /// A stale heir may have been off the roster. So before its `SEQNO.SKIP`, no old primary may be left to serve.
    pub fn fence_old_primaries(&mut self, shard: usize) {
        let primary = self.shards[shard].primary;
        for id in 0..self.servers.len() {
            if self.servers[id].shard == shard && id != primary && self.servers[id].follows.is_none() {
                self.follow(id, primary);
            }
        }
    }

    /// To be called in each round.
    pub fn keep_within_limits(&mut self, id: usize) {
        let (env, server) = (&self.env, &self.servers[id]);
        let silence = |primary: &Server, replica: usize| primary.ticks - primary.standing.heard_at_tick[replica];
        if let Some(heir) = server.standing.heir.filter(|_| server.is_up && env.setup == Setup::ByHand)
            && silence(server, heir) >= WAITED_FOR
        {
            return self.end(id, Death::Kill);
        }
        let mut is_passed_over = server.standing.is_passed_over;
        let mut is_calm = false;
        if let Some(primary) = server.follows.map(|primary| &self.servers[primary]).filter(|it| it.is_primary()) {
            let has_witnesses = primary.until.cut_off <= env.time
                || env.setup == Setup::Cluster && env.time - primary.gossip.heard_at < 14 * SECOND;
            is_passed_over |= match env.setup {
                Setup::Alone | Setup::ByHand => silence(primary, id) >= WAITED_FOR,
                Setup::Sentinel | Setup::Cluster => silence(primary, id) >= WAITED_FOR_UNTIL_KNOWN && has_witnesses,
            };
            let is_well = |server: &Server| server.is_running(env) && server.until.disk_ails <= env.time;
            let mut replicas = self.servers.iter().filter(|other| other.follows == Some(primary.id));
            is_calm = is_well(primary)
                && primary.may_write(env)
                && primary.process.rule.staleness().is_none()
                && primary.process.peers.iter().all(|peer| peer.lingers_until <= env.time)
                && replicas.all(|it| is_well(it) && it.is_streaming() && self.has_flow(it.id, primary.id));
        }
        let (marker, is_paused) = (server.data.marker, server.until.paused > env.time);
        let standing = &mut self.servers[id].standing;
        standing.last_marker = marker.or(standing.last_marker);
        // A pause holds back what the replicas would confirm.
        standing.unwaited.take_if(|_| is_paused);
        standing.calm_rounds = if is_calm { standing.calm_rounds + 1 } else { 0 };
        standing.is_passed_over = is_passed_over && !standing.is_settled();
        standing.disk_knows_of_numbers |= standing.is_settled();
    }

    pub fn note_slot_move(&mut self, tag: usize, [old_owner, new_owner]: [usize; 2]) {
        if self.moves[tag].passed_over.contains(&new_owner) {
            self.env.note_lost_marks(tag);
        }
        self.moves[tag].old_owners.push(old_owner);
    }

    /// To be called in each round.
    pub fn watch_move(&mut self, tag: usize) {
        let (env, pending) = (&mut self.env, &mut self.moves[tag]);
        if pending.old_owners.is_empty() {
            return;
        }
        let owner = &self.servers[self.shards[self.slot_shards[tag]].primary];

        let is_there = |&old: &usize| self.servers[old].is_reachable(env);
        let is_away = !pending.old_owners.iter().all(is_there) || owner.until.cut_off > env.time;
        pending.rounds_away = if is_away { pending.rounds_away + 1 } else { pending.rounds_away.max(1) - 1 };
        // One that has given up its last slot is a replica, and only its memory knows that it has marks to hand over.
        let has_forgotten = |&old: &usize| {
            let old = &self.servers[old];
            old.standing.has_lost_ledger
                || !old.is_up && (old.standing.has_lost_last_slot || old.mount.0.borrow().is_deleted)
        };
        if pending.rounds_away >= OLD_OWNER_WAITED_FOR || pending.old_owners.iter().any(has_forgotten) {
            env.history.has_lost_marks = true;
            trace!(env, "slot {tag} may lose its marks");
            env.note_lost_marks(tag);
            *pending = Move { passed_over: std::mem::take(&mut pending.old_owners), ..Move::default() };
        } else if owner.is_primary() && owner.has_slot(tag, env) {
            env.saw(Sight::SlotServed);
            *pending = Move::default();
        }
    }
}

impl Env {
    fn note_lost_marks(&mut self, tag: usize) {
        for (index, _) in self.counters.all.iter().enumerate().filter(|(_, counter)| counter.series.tag == tag) {
            self.history.story(index).mark_lost_at = Some(self.time);
        }
    }

    /// To be called when a command reads a key. One that has all its numbers stands in for a lost mark.
    pub fn note_key(&mut self, counter: usize, key: Option<Key>) {
        let story = self.history.story(counter);
        let highest = story.course.as_ref().map(|course| course.highest);
        if story.mark_lost_at.is_some() && key.map(|key| key.value) < highest {
            self.let_begin_again(|other, _| other == counter);
        }
    }

    /// Whether the keepers that a stale server has missed may have given a token's number to another call.
    pub fn has_outlived_its_keepers(&self, take: usize) -> bool {
        self.history.takes[take].at <= self.history.last_stale_at
    }
}

impl World {
    /// A stale server may hold the only mark of a counter whose slot has left, and no seed can reach it there.
    pub fn note_marks_elsewhere(&mut self, index: usize, stale: usize) {
        let old_owners = &self.moves[self.env.counters.all[index].series.tag].old_owners;
        if old_owners.iter().any(|&old| self.servers[old].shard == self.servers[stale].shard) {
            self.env.let_begin_again(|other, _| other == index);
        }
    }
}

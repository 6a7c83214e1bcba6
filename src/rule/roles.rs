//! A server's start and end, its promotion and its demotion.

use super::claim::UnsentKey;
use super::clock::Now;
use super::entry::{Entry, Role, Roll, Staleness, Standing, Unreadable};
use super::mark::Batch;
use super::pace::Pace;
use super::roster::Roster;
use super::state::{Progress, Rule, Tenure};
use super::table::Name;
use super::v1;

/// How the last primary left.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Handover {
    /// It stopped serving first, and this server has its whole stream, so the keys are exact.
    Planned,
    Unplanned,
}

impl Rule {
    pub fn load(&mut self, entries: &[u8], now: Now) -> Result<(), Unreadable> {
        Entry::read_all(entries).try_for_each(|entry| entry.map(|entry| self.kept.apply(entry, self.journal.open)))?;
        self.set_age(self.kept.age, now);
        Ok(())
    }

    pub fn load_version_1(&mut self, file: &[u8], now: Now) -> Result<(), Unreadable> {
        v1::read_file(file, &mut self.kept)?;
        self.set_age(self.kept.age, now);
        Ok(())
    }

    /// Begins to serve. `markers` are the values of the marker keys in the data that the server has loaded, and
    /// `claimed` what its tokens claim that the ledger `has_missed`. `random` names its batches, exports and skips,
    /// and a ledger that has no lineage yet.
    ///
    /// Answers a batch that has to be on disk, or given up on, before any call. It shows that the server has run.
    pub fn start(&mut self, is_replica: bool, markers: &[u64], claimed: &[UnsentKey], random: u64, now: Now) -> Batch {
        (self.last_id, self.journal.first_stamp) = (random, Some(random));
        let mut standing = self.kept.standing;
        // Marker keys move with their slots, so a node's own may be missing, but then its ledger names slots.
        let has_had_slots = self.kept.slots.as_ref().is_some_and(|slots| !slots.is_empty());
        if let Some(&lineage) = markers.first().filter(|_| !markers.contains(&standing.lineage) && !has_had_slots) {
            standing = Standing { lineage, stale: Some(Staleness::DataWithoutLedger) };
        } else if standing.lineage == 0 {
            standing.lineage = random.max(1);
        }
        let has_followed =
            self.kept.role == Role::Replica || self.kept.role == Role::PlainReplica && !markers.is_empty();
        if !is_replica && has_followed {
            standing.stale = Some(Staleness::RestartedReplica);
        }
        self.publish(Entry::Standing(standing));
        if is_replica {
            self.leave_tenure();
        } else {
            let roll = if self.kept.role == Role::Primary { self.kept.roll.replicas.as_slice() } else { &[] };
            self.begin_tenure(Roster::after_restart(roll, self.running(now)));
            Entry::Restarted.append_to(&mut self.journal.unsent);
            // After a clean stop there is nothing to skip, though a replica may not have heard so.
            let marks = &self.kept.marks;
            if self.kept.blanket.is_some() || marks.indexes(0..u32::MAX).any(|index| marks[index].has_reserve()) {
                self.publish(Entry::TakeOver(now.wall.second(), self.date(now).age));
            }
            claimed.iter().for_each(|key| self.adopt(key, now));
            self.settle(now);
        }
        self.journal.open
    }

    /// For a clean stop: afterwards a start skips nothing. To be followed by `seal`.
    pub fn stop(&mut self, now: Now) {
        if !self.is_replica() {
            self.give_back_reserves();
            self.tenure.blanket = Default::default();
            self.publish(Entry::Blanket(None));
        }
        self.journal.first_stamp = None;
        self.publish_age(now);
    }

    fn begin_tenure(&mut self, roster: Roster) {
        self.progress = None;
        self.transfers = Default::default();
        self.note_marks_in_transit();
        self.tenure = Tenure { roster, first_batch: self.publish(Entry::Role(Role::Primary)), ..Tenure::default() };
        self.journal.await_batch(self.tenure.first_batch);
        self.review_window();
    }

    fn leave_tenure(&mut self) {
        (self.tenure, self.exported) = (Tenure::default(), None);
        self.journal.unsent = Vec::new();
        self.kept.marks.for_each(|mark| mark.pace = Pace::default());
        if self.kept.role == Role::Primary {
            let has_served = !self.kept.marks.is_empty() && self.kept.marks.nameless < self.kept.marks.len();
            self.publish_role(if has_served { Role::Replica } else { Role::PlainReplica });
        }
    }

    /// The server has become a replica, or has been given another primary.
    pub fn demote(&mut self) {
        self.has_heard_primary = false;
        if !self.is_replica() {
            self.transfers.leave_all(self.kept.slots.as_ref(), self.kept.standing.stale.is_some());
        }
        self.progress = Some(match self.progress {
            None if self.kept.standing.stale.is_some() => Progress::Lacking,
            None | Some(Progress::Complete | Progress::CaughtUp) => Progress::Complete,
            Some(Progress::Lacking | Progress::Receiving) => Progress::Lacking,
        });
        self.leave_tenure();
    }

    /// `marker` is the value of a marker key, if the data has one, and `key_of` reads a counter's key.
    pub fn promote(
        &mut self,
        handover: Handover,
        marker: Option<u64>,
        unsent: &[UnsentKey],
        key_of: impl Fn(Name) -> Option<i64>,
        now: Now,
    ) {
        let Some(progress) = self.progress else { return };
        let has_all = progress == Progress::CaughtUp || progress == Progress::Complete && handover == Handover::Planned;
        let may_have_missed = !has_all && (self.kept.role == Role::Replica || marker.is_some());
        let standing = Standing {
            lineage: marker.filter(|_| !self.is_cluster).unwrap_or(self.kept.standing.lineage),
            stale: self.kept.standing.stale.or(may_have_missed.then_some(Staleness::PromotedEarly)),
        };
        // A primary that was paused from its own promotion on has not told of the skips that it made.
        let is_told = self.has_heard_primary || self.kept.role != Role::Replica;
        let handover = if is_told { handover } else { Handover::Unplanned };
        let Roll { replicas, sentinels, .. } = self.kept.roll.clone();
        let siblings = if self.kept.role == Role::Replica && has_all { replicas } else { Vec::new() };
        self.journal.inherited = self.journal.entries.len();
        self.begin_tenure(Roster::after_promotion(siblings, self.running(now)));
        self.tenure.witnesses.note_promotion(self.clock.read(now));
        self.publish(Entry::Standing(standing));
        self.publish(Entry::Roll(Roll { sentinels, ..Roll::default() }));

        let skips = self.limits.window > 0;
        if skips && handover == Handover::Unplanned {
            self.publish(Entry::TakeOver(now.wall.second(), self.date(now).age));
        } else {
            self.go_on_from_keys(key_of, skips, now);
        }
        unsent.iter().for_each(|key| self.adopt(key, now));
        if handover == Handover::Planned || !skips {
            // Last, since until here the keepers lack what the blanket covered.
            self.publish(Entry::Blanket(None));
        }
        self.settle(now);
    }

    /// Ends each reserve where its key stands. One whose key was lost `skips` to its ceiling.
    fn go_on_from_keys(&mut self, key_of: impl Fn(Name) -> Option<i64>, skips: bool, now: Now) {
        let (marks, date) = (&self.kept.marks, self.date(now));
        for index in marks.indexes(0..u32::MAX).filter(|&index| marks[index].has_reserve()).collect::<Vec<_>>() {
            let key = key_of(self.kept.marks.name(index));
            let mark = &mut self.kept.marks[index];
            match key.filter(|&key| key >= mark.last) {
                Some(key) => (mark.skip, mark.last) = (mark.skip_beside(key), key),
                None if skips => mark.skip_to(mark.ceiling, now.wall),
                None => {}
            }
            mark.life.renew(date);
            let ceiling = mark.floor();
            self.publish_mark(index, ceiling);
        }
    }

    pub fn has_nameless_marks(&self) -> bool {
        self.kept.marks.nameless > 0
    }

    /// Gives a mark from version 1 its name, if this key is the one that it belongs to.
    pub fn name_mark(&mut self, name: Name) {
        let marks = &mut self.kept.marks;
        if let Some(index) = marks.find(name.id).filter(|&index| marks.name(index).key.is_empty()) {
            marks.put(Some(index), name, marks[index].clone());
            self.publish_mark(index, self.kept.marks[index].ceiling);
        }
    }

    /// What the marker key should hold, or `None` if there should be none. A stale server leaves the key as it is.
    pub fn marker(&self) -> Option<u64> {
        (!self.kept.marks.is_empty() || self.kept.standing.stale.is_some()).then_some(self.kept.standing.lineage)
    }
}

//! What goes to the keepers, and what comes back from them.

use super::clock::Now;
use super::entry::{Address, Entry, Roll};
use super::kept::PIECE_BYTES;
use super::mark::Batch;
use super::roster::{Link, Need, Probe};
use super::state::{Export, Rule};
use crate::serial::error::{Code, Error, Quoted, Result};

/// Changes that nothing waits for go out before the next tick once they are this many bytes.
const LARGE_BATCH: usize = 512 << 10;

impl Rule {
    /// Every keeper holds all batches up to this one.
    #[inline]
    pub fn confirmed(&self) -> Batch {
        self.journal.confirmed
    }

    /// Whether `seal` should not wait for the next tick.
    #[inline]
    pub fn is_in_a_hurry(&self) -> bool {
        self.journal.awaited == self.journal.open || self.journal.entries.len() > LARGE_BATCH || self.is_piece_due()
    }

    /// Whether acknowledgements should be looked for more often than on each tick.
    pub fn awaits_replicas(&self) -> bool {
        self.journal.awaited > self.tenure.roster.confirmed()
    }

    /// Ends the open batch, if it holds anything, and answers it for the ledger.
    pub fn seal(&mut self, now: Now) -> Option<(Batch, Vec<u8>)> {
        let piece = self.next_piece(now);
        if self.journal.entries.is_empty() {
            return None;
        }
        self.publish_age(now);
        let inherited = std::mem::take(&mut self.journal.inherited);
        if !self.is_replica() {
            self.journal.unsent.extend_from_slice(&self.journal.entries[inherited..]);
            self.journal.unsent.extend(piece);
        }
        self.publish(Entry::Stamp(self.journal.stamp(self.journal.open)));
        Some(self.journal.seal(self.running(now)))
    }

    /// The batches that were sealed since the last message, to be put into the replication stream as one.
    /// To be called right after `seal`, so that it tells of every write that came before it.
    pub fn message(&mut self) -> Option<Vec<u8>> {
        self.journal.sent = self.journal.open - 1;
        Some(std::mem::take(&mut self.journal.unsent)).filter(|message| !message.is_empty())
    }

    /// One piece of all that the ledger has to hold, and the index at which the next starts. To be called with no
    /// batch open, since its entries would otherwise be applied twice.
    pub fn snapshot(&self, from: Option<u32>) -> (Vec<u8>, Option<u32>) {
        assert!(self.journal.entries.is_empty());
        let mut piece = Vec::new();
        if from.is_none() {
            self.kept.write_facts(&mut piece);
            Entry::Role(self.kept.role).append_to(&mut piece);
            Entry::Stamp(self.kept.stamp).append_to(&mut piece);
            self.kept.exports.iter().for_each(|&id| Entry::Exported(id).append_to(&mut piece));
        }
        let next = self.kept.write_marks(from.unwrap_or(0), &mut piece);
        (piece, next)
    }

    pub fn note_on_disk(&mut self, batch: Batch, now: Now) {
        self.journal.note_on_disk(batch);
        if self.tenure.welcome_after.take_if(|after| *after <= batch).is_some() {
            let batch = self.publish(Entry::Welcome);
            self.journal.await_batch(batch);
        }
        self.settle(now);
    }

    /// Answers the error for a call that has waited for `batch` in vain. Later calls get it at once, and take no number.
    pub fn give_up_on(&mut self, batch: Batch, now: Now) -> Error {
        // While writes are paused, a batch is held back from the replicas through no fault of theirs.
        if batch > self.journal.on_disk || batch <= self.journal.sent {
            self.journal.given_up = self.journal.given_up.max(batch);
        }
        self.not_confirmed(batch, now)
    }

    /// Whether the replicas should be asked to acknowledge the stream. On a tick, those that are joining are asked too.
    pub fn has_question(&self, is_tick: bool) -> bool {
        let roster = &self.tenure.roster;
        roster.has_links && (self.journal.sent > roster.last_asked() || is_tick && roster.has_candidates)
    }

    /// Notes the stream's offset, with every message so far in it.
    pub fn note_question(&mut self, offset: i64, now: Now) {
        self.tenure.roster.note_question(self.journal.sent, offset, self.clock.read(now));
    }

    /// Gives a replica that has just come online something to acknowledge.
    pub fn greet_replica(&mut self, now: Now) {
        let batch = self.publish_age(now);
        self.journal.await_batch(batch);
    }

    /// Takes in what `INFO` says of the replicas, and how many full syncs it has counted.
    pub fn observe(&mut self, links: &[Link], full_syncs: i64, now: Now) {
        if self.is_replica() {
            return;
        }
        self.notice_freeze(now);
        let need = self.tenure.roster.observe(links, full_syncs, self.clock.read(now));
        self.settle(now);
        let Some(need) = need else { return };
        // No replica may take itself for caught up before a restart of this server would wait for it.
        let batch = self.publish_age(now);
        self.journal.await_batch(batch);
        // A replica cannot say that it lacks marks, so they are held back on a guess only where they are many.
        if need == Need::Welcome && self.kept.marks.bytes() > PIECE_BYTES as u64 {
            self.tenure.welcome_after = Some(batch);
        } else {
            let id = self.new_id();
            self.publish(Entry::Exported(id));
            self.tenure.export = Some(Export { id, next: Some(0), confirmed_to: 0, batch, has_begun: false });
        }
    }

    /// The addresses to connect to, sending nothing. `note_probe` takes each outcome.
    pub fn take_probes(&mut self) -> Vec<Address> {
        std::mem::take(&mut self.tenure.roster.to_probe)
    }

    pub fn note_probe(&mut self, address: &Address, outcome: Probe, now: Now) {
        self.notice_freeze(now);
        self.tenure.roster.note_probe(address, outcome, self.clock.read(now));
        self.settle(now);
    }

    /// Whether Sentinels' hellos should be passed to `hear_sentinel`.
    pub fn wants_hellos(&self, now: Now) -> bool {
        !self.is_replica()
            && !self.is_cluster
            && self.tenure.witnesses.wants_hellos(&self.kept.roll, self.tenure.roster.is_well(), self.running(now))
    }

    pub fn hear_sentinel(&mut self, sentinel: &[u8], primary: Address, now: Now) {
        self.notice_freeze(now);
        if self.kept.roll.replicas.contains(&primary) {
            self.tenure.witnesses.note_replica_named(self.clock.read(now));
        }
        self.tenure.witnesses.hear_sentinel(sentinel, primary, self.clock.read(now));
    }

    pub fn has_joining_replica(&self) -> bool {
        self.tenure.roster.has_candidates
    }

    /// Whether there is anything for `observe` to follow, until another replica comes online.
    pub fn has_replicas(&self) -> bool {
        self.tenure.roster.has_links || self.has_roster()
    }

    /// Whether a replica may read what is written now, if only when it returns.
    pub fn may_be_followed(&self) -> bool {
        self.tenure.roster.has_had_links || self.has_replicas()
    }

    pub fn has_roster(&self) -> bool {
        !self.tenure.roster.is_empty()
    }

    /// Takes the number of subscribers to the Sentinels' channel, on each tick while there is a roster.
    pub fn count_sentinels(&mut self, subscribers: u32, now: Now) {
        let mut roll = self.kept.roll.clone();
        self.tenure.witnesses.count_sentinels(
            &mut roll,
            subscribers,
            self.tenure.roster.is_well(),
            self.clock.read(now),
        );
        self.publish_roll(roll);
    }

    fn publish_roll(&mut self, roll: Roll) {
        if roll != self.kept.roll {
            let batch = self.publish(Entry::Roll(roll));
            self.journal.await_batch(batch);
        }
    }

    /// Works out what is confirmed, after any change in what the keepers hold or in who they are.
    pub(super) fn settle(&mut self, now: Now) {
        if !self.is_replica() && !self.tenure.roster.addresses().eq(&self.kept.roll.replicas) {
            let replicas = self.tenure.roster.addresses().cloned().collect();
            self.publish_roll(Roll { replicas, ..self.kept.roll.clone() });
        }
        let by_replicas = match () {
            () if self.waits_for_replicas() => self.tenure.roster.confirmed(),
            () if self.journal.sent < self.tenure.operator_batch => self.journal.sent,
            () => Batch::MAX,
        };
        self.journal.confirmed = self.journal.confirmed.max(self.journal.on_disk.min(by_replicas));
        self.tenure.blanket.note_confirmed(self.journal.confirmed, self.clock.read(now));
        self.review_window();
    }

    fn is_piece_due(&self) -> bool {
        let is_confirmed = |export: &Export| export.batch <= self.tenure.roster.confirmed().min(self.journal.on_disk);
        self.tenure.export.as_ref().is_some_and(is_confirmed)
    }

    /// The next piece of an export, once the replicas have confirmed the last, so that it cannot overrun the backlog.
    fn next_piece(&mut self, now: Now) -> Vec<u8> {
        let mut piece = Vec::new();
        if !self.is_piece_due() {
            return piece;
        }
        let Some(Export { id, next: Some(from), has_begun, .. }) = self.tenure.export.take() else { return piece };
        if self.tenure.roster.is_empty() {
            return piece;
        }
        let batch = self.publish_age(now);
        self.journal.await_batch(batch);
        if !has_begun {
            Entry::ExportBegins(id).append_to(&mut piece);
            self.kept.write_facts(&mut piece);
        }
        let next = self.kept.write_marks(from, &mut piece);
        if next.is_none() {
            Entry::ExportEnds.append_to(&mut piece);
            Entry::Welcome.append_to(&mut piece);
        }
        self.tenure.export = Some(Export { id, next, confirmed_to: from, batch, has_begun: true });
        piece
    }

    /// Refuses a call that needs a confirmation while one is overdue.
    pub(super) fn check_keepers(&self, now: Now) -> Result<()> {
        let is_overdue = self.journal.confirmed < self.journal.given_up
            || self.journal.is_disk_overdue(self.running(now))
            || self.limits.window > 0 && !self.tenure.roster.overdue.is_empty();
        if is_overdue { Err(self.not_confirmed(Batch::MAX, now)) } else { Ok(()) }
    }

    /// The error for a call that cannot have `batch` confirmed. It names the keeper that is in the way.
    #[cold]
    fn not_confirmed(&self, batch: Batch, now: Now) -> Error {
        let roster = &self.tenure.roster;
        let replica = roster.overdue.first().or_else(|| roster.furthest_behind(batch));
        match replica.filter(|_| self.limits.window > 0 && !self.journal.is_disk_overdue(self.running(now))) {
            Some((host, port)) => Code::TryAgain.because(format!(
                "the replica {} has not confirmed, and may have been promoted: retry shortly, on the primary",
                Quoted(format!("{host}:{port}").as_bytes())
            )),
            None => Code::TryAgain.because(
                "the disk has not confirmed the ledger's last write: retry shortly, and check the server's log",
            ),
        }
    }
}

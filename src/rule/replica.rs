//! A server's time as a replica: it takes in its primary's entries, and knows how much of them it has.

use super::clock::Now;
use super::entry::{Entry, Role, Standing, Unreadable};
use super::kept::Kept;
use super::mark::Batch;
use super::state::{Progress, Rule};
use super::{unseen, v1};

impl Rule {
    pub(super) fn publish_role(&mut self, role: Role) {
        if self.kept.role != role {
            let batch = self.publish(Entry::Role(role));
            self.journal.await_batch(batch);
        }
    }

    /// The primary has begun to send a snapshot, so it is not waiting for this replica.
    pub fn begin_full_sync(&mut self) {
        (self.progress, self.exported) = (self.progress.and(Some(Progress::Lacking)), None);
    }

    /// The replica holds its primary's data and nothing else. Only a message or a marker key tells what primary that is.
    pub fn end_full_sync(&mut self, has_marker: bool) {
        self.begin_full_sync();
        match self.progress {
            // The ledger has to show this even if the data is lost.
            Some(_) if has_marker => self.publish_role(Role::Replica),
            Some(_) => self.follow_plain_primary(),
            None => {}
        }
    }

    fn follow_plain_primary(&mut self) {
        self.publish_role(Role::PlainReplica);
        if self.kept.standing.stale.is_some() || self.kept.slots.is_some() {
            self.publish(Entry::Standing(Standing { stale: None, ..self.kept.standing }));
            self.publish(Entry::Slots(None));
        }
    }

    /// Takes in a primary's message. A replica that cannot read it is no longer caught up.
    ///
    /// Answers a batch that has to be on disk before the server reads on, and so acknowledges, if there is one. It
    /// holds what would tell the replica after a power cut that it has missed numbers.
    pub fn receive(&mut self, message: &[u8], now: Now) -> Result<Option<Batch>, Unreadable> {
        // A primary that imports a slot obeys the source's stream too, but must keep its own marks.
        if !self.is_replica() {
            return Ok(None);
        }
        let signs = |kept: &Kept| (kept.role, kept.exports.last().copied());
        let before = signs(&self.kept);
        self.publish_role(Role::Replica);
        self.has_heard_primary = true;
        let outcome = Entry::read_all(message).try_for_each(|entry| entry.map(|entry| self.take_in(entry, now)));
        outcome.inspect_err(|_| self.begin_full_sync())?;
        Ok((before != signs(&self.kept)).then_some(self.journal.open))
    }

    fn take_in(&mut self, entry: Entry, now: Now) {
        match entry {
            // A server that restarts from a snapshot reads the stream again from there. Its primary has since relied
            // on more than such an export holds.
            Entry::ExportBegins(id) if self.kept.exports.contains(&id) => self.begin_full_sync(),
            Entry::ExportBegins(id) => {
                self.publish(Entry::Exported(id));
                self.exported = Some(Default::default());
                self.advance(Progress::Lacking, Progress::Receiving);
            }
            Entry::ExportEnds => {
                self.drop_unexported();
                self.advance(Progress::Receiving, Progress::Complete);
            }
            Entry::Welcome => self.advance(Progress::Complete, Progress::CaughtUp),
            Entry::Restarted => self.advance(Progress::Complete, Progress::Lacking),
            Entry::Role(_) | Entry::Exported(_) | Entry::Stamp(_) => {}
            Entry::Mark(record) => {
                self.publish(entry);
                if let Some(exported) = &mut self.exported {
                    exported.extend(self.kept.marks.find(record.name().id));
                }
            }
            Entry::Age(age) => {
                self.move_leaving_marks(i64::from(age) - i64::from(self.date(now).age));
                self.set_age(age, now);
                self.publish(entry);
            }
            Entry::Slots(Some(ref slots)) => {
                self.transfers.leaving -= slots;
                self.publish(entry);
            }
            // What is due to the slots that this server has yet to hand over stays.
            Entry::Unseen(mut records) => {
                self.unseen_of(&self.transfers.leaving).for_each(|record| unseen::merge(&mut records, record));
                self.publish(Entry::Unseen(records));
            }
            Entry::Forgotten(mut forgotten) if !self.transfers.leaving.is_empty() => {
                forgotten.merge(&self.kept.forgotten);
                self.publish(Entry::Forgotten(forgotten));
            }
            _ => _ = self.publish(entry),
        }
    }

    fn advance(&mut self, from: Progress, to: Progress) {
        if self.progress == Some(from) {
            self.progress = Some(to);
        }
    }

    /// A mark that the primary lacks would hide any skip that is due to its counter. Those of a slot that is still
    /// to be handed over stay.
    fn drop_unexported(&mut self) {
        let (Some(exported), marks) = (self.exported.take(), &self.kept.marks) else { return };
        let extra = marks.indexes(0..u32::MAX).filter(|&index| !exported.contains(index) && !self.is_leaving(index));
        for id in extra.map(|index| marks.name(index).id).collect::<Vec<_>>() {
            self.publish(Entry::Drop(id));
        }
    }

    /// Takes in a message from a primary on release 0.1, as it comes during an upgrade.
    pub fn receive_version_1(&mut self, action: &[u8], records: &[u8], now: Now) -> Result<(), Unreadable> {
        if !self.is_replica() {
            return Ok(());
        }
        self.begin_full_sync();
        self.follow_plain_primary();
        let date = self.date(now);
        for entry in v1::read_message(action, records, &self.kept, date)? {
            self.publish(entry);
        }
        Ok(())
    }
}

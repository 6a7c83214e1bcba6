//! The rule's state, and the one way by which it changes what the keepers hold.

use std::collections::VecDeque;

use roaring::RoaringBitmap;

use super::blanket::Blanket;
use super::clock::{Date, Now, RunningClock, SECOND, clamp};
use super::entry::{Entry, Record};
use super::journal::Journal;
use super::kept::Kept;
use super::mark::{Batch, Id};
use super::pace::History;
use super::roster::Roster;
use super::slot::Slots;
use super::table::Name;
use super::transfer::Transfers;
use super::witnesses::Witnesses;

/// The traffic that a reserve covers where only the disk has to confirm it.
pub const WINDOW_ALONE: i64 = 2 * SECOND;

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// Seconds of traffic that a reserve covers where there are replicas. With 0 they are not waited for.
    pub window: u32,
    pub max_counters: u32,
    /// The memory that marks may take, where they would otherwise have keys evicted.
    pub max_bytes: Option<u64>,
}

/// How much of its primary's state a replica has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It has started, or had a full sync.
    Lacking,
    Receiving,
    /// It has all marks, but its primary may not be waiting for it.
    Complete,
    CaughtUp,
}

/// All marks on their way to replicas that lack them, one piece at a time.
pub struct Export {
    pub id: u64,
    /// The index at which the next piece starts, if one is left.
    pub next: Option<u32>,
    /// The replicas have confirmed the marks below this index.
    pub confirmed_to: u32,
    /// The batch that carries the last piece. Before the first, it is one that puts the replicas on the roll.
    pub batch: Batch,
    pub has_begun: bool,
}

/// A busy counter, in the queue of reviews.
pub struct Busy {
    pub id: Id,
    pub index: u32,
    pub history: History,
}

/// What a server knows only while it is a primary, and starts afresh when it becomes one.
#[derive(Default)]
pub struct Tenure {
    pub roster: Roster,
    pub witnesses: Witnesses,
    pub blanket: Blanket,
    pub export: Option<Export>,
    /// Replicas are welcomed once this batch, which puts them on the roll, is on disk.
    pub welcome_after: Option<Batch>,
    /// In the order in which they are due.
    pub busy: VecDeque<Busy>,
    /// The window, in microseconds, for which the present reserves were earned.
    pub window: i64,
    /// The last batch with an operator's change. It counts only once it is in the stream, since a planned failover
    /// can go to a replica that is not on the roster, which would have only the keys.
    pub operator_batch: Batch,
    /// The batch that tells the keepers of this tenure.
    pub first_batch: Batch,
}

pub struct Rule {
    pub limits: Limits,
    pub(super) is_cluster: bool,
    pub(super) kept: Kept,
    pub(super) journal: Journal,
    /// `None` on a primary.
    pub(super) progress: Option<Progress>,
    /// Whether a replica has had a message since it was given its present primary.
    pub(super) has_heard_primary: bool,
    /// On a replica, the indexes of the marks that have come since the present export began.
    pub(super) exported: Option<RoaringBitmap>,
    /// The id of the last export or skip. It is random at each start.
    pub(super) last_id: u64,
    pub(super) tenure: Tenure,
    pub(super) transfers: Transfers,
    pub(super) clock: RunningClock,
    /// The reading of the steady clock at which the ledger's age was 0.
    pub(super) born_at: i64,
    /// The next chunk of marks to sweep, and each chunk's count of counters near their end at its last sweep.
    pub(super) next_sweep: u32,
    pub(super) near_full: Vec<u32>,
    /// False from a sweep that found no room until the next tick, so that refusals stay cheap.
    pub(super) may_find_room: bool,
}

impl Rule {
    /// To be followed by `load` or `load_version_1`, if there is a ledger, and then by `start`.
    pub fn new(limits: Limits, is_cluster: bool, now: Now) -> Self {
        Self {
            limits,
            is_cluster,
            kept: Kept::new(is_cluster),
            journal: Journal::new(),
            progress: Some(Progress::Lacking),
            has_heard_primary: false,
            exported: None,
            last_id: 0,
            tenure: Tenure::default(),
            transfers: Transfers::default(),
            clock: RunningClock::new(now),
            born_at: now.steady,
            next_sweep: 0,
            near_full: Vec::new(),
            may_find_room: true,
        }
    }

    #[inline]
    pub fn is_replica(&self) -> bool {
        self.progress.is_some()
    }

    /// Microseconds for which the server has been running, with freezes left out.
    pub fn running(&self, now: Now) -> i64 {
        self.clock.read(now)
    }

    #[inline]
    pub(super) fn date(&self, now: Now) -> Date {
        Date { wall: now.wall, age: clamp((now.steady - self.born_at) / SECOND) }
    }

    pub(super) fn set_age(&mut self, age: u32, now: Now) {
        self.born_at = now.steady - i64::from(age) * SECOND;
    }

    #[inline]
    pub(super) fn waits_for_replicas(&self) -> bool {
        self.limits.window > 0 && !self.tenure.roster.is_empty()
    }

    pub(super) fn has_slot(&self, slot: u32) -> bool {
        self.kept.slots.as_ref().is_some_and(|slots| slots.contains(slot)) && !self.transfers.leaving.contains(slot)
    }

    pub(super) fn new_id(&mut self) -> u64 {
        self.last_id = self.last_id.wrapping_add(1);
        self.last_id
    }

    /// Makes a change, and queues it for the keepers.
    pub(super) fn publish(&mut self, entry: Entry) -> Batch {
        let batch = self.journal.push(&entry);
        self.kept.apply(entry, batch);
        batch
    }

    /// Queues a mark that was changed in place, and gives it `ceiling`. A higher one counts once it is confirmed, and
    /// a lower one at once.
    pub(super) fn publish_mark(&mut self, index: u32, ceiling: i64) -> Batch {
        self.set_ceiling(index, ceiling);
        self.journal.push(&Entry::Mark(self.kept.record(index)))
    }

    /// The same for a caller that has the name at hand, while the table's copy is seldom in the processor's cache.
    pub(super) fn publish_named_mark(&mut self, name: Name, index: u32, ceiling: i64) {
        self.set_ceiling(index, ceiling);
        self.journal.push(&Entry::Mark(Record::new(name, &self.kept.marks[index])));
    }

    fn set_ceiling(&mut self, index: u32, ceiling: i64) {
        let mark = &mut self.kept.marks[index];
        mark.confirmed = mark.confirmed_by(self.journal.confirmed).min(ceiling);
        (mark.ceiling, mark.batch) = (ceiling, self.journal.open);
    }

    pub(super) fn keep_slots(&mut self, slots: Slots) {
        if self.kept.slots.as_ref() != Some(&slots) {
            self.transfers.slots_batch = self.publish(Entry::Slots(Some(slots)));
            self.journal.await_batch(self.transfers.slots_batch);
        }
    }

    /// Opens a batch, so that there is one for the keepers to confirm.
    pub(super) fn publish_age(&mut self, now: Now) -> Batch {
        self.publish(Entry::Age(self.date(now).age))
    }
}

//! Changes on their way to the keepers, and how far the keepers have confirmed them.

use std::collections::VecDeque;

use super::clock::SECOND;
use super::entry::Entry;
use super::mark::Batch;

/// How long a confirmation may take before calls that need one are refused.
pub const PATIENCE: i64 = SECOND;

#[derive(Default)]
pub struct Journal {
    /// The batch that takes the present changes.
    pub open: Batch,
    pub entries: Vec<u8>,
    /// So many of their bytes came from an earlier primary. The replicas have had those, and must not apply them twice.
    pub inherited: usize,
    /// Entries of sealed batches that could not be replicated yet.
    pub unsent: Vec<u8>,
    /// The last batch that is in the replication stream.
    pub sent: Batch,
    pub on_disk: Batch,
    /// Every keeper holds all batches up to this one.
    pub confirmed: Batch,
    /// The last batch that something is waiting for. Those that nothing waits for go out with the next tick.
    pub awaited: Batch,
    /// The last batch that a call has waited for in vain.
    pub given_up: Batch,
    /// Random at each start, and `None` once the server is stopping.
    pub first_stamp: Option<u64>,
    /// Each batch that is not on disk, with the running time by which it should be.
    writing: VecDeque<(Batch, i64)>,
}

impl Journal {
    pub fn new() -> Self {
        Self { open: 1, ..Self::default() }
    }

    #[inline]
    pub fn push(&mut self, entry: &Entry) -> Batch {
        entry.append_to(&mut self.entries);
        self.open
    }

    /// Tells a batch from those of other runs and other servers.
    pub fn stamp(&self, batch: Batch) -> Option<u64> {
        self.first_stamp.map(|first| first.wrapping_add(batch))
    }

    /// Hurries a batch along. `None` if it is confirmed already.
    pub fn await_batch(&mut self, batch: Batch) -> Option<Batch> {
        self.awaited = self.awaited.max(batch);
        (batch > self.confirmed).then_some(batch)
    }

    pub fn seal(&mut self, running: i64) -> (Batch, Vec<u8>) {
        self.writing.push_back((self.open, running + PATIENCE));
        self.open += 1;
        (self.open - 1, std::mem::take(&mut self.entries))
    }

    pub fn note_on_disk(&mut self, batch: Batch) {
        self.on_disk = self.on_disk.max(batch);
        while self.writing.front().is_some_and(|&(writing, _)| writing <= batch) {
            self.writing.pop_front();
        }
    }

    pub fn is_disk_overdue(&self, running: i64) -> bool {
        self.on_disk < self.given_up || self.writing.front().is_some_and(|&(_, due)| due < running)
    }
}

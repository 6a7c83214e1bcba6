//! What the main thread has asked for since the log last took its work.

/// A disk that is this far behind gets a snapshot instead, so that memory stays bounded while it is frozen.
pub const MOST_QUEUED_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Queue {
    /// The last batch appended, or 0.
    pub(super) batch: u64,
    /// The batches alone, for the ledger.
    pub(super) entries: Vec<u8>,
    /// The batches and the pieces of a snapshot in call order, for a draft.
    pub(super) for_draft: Vec<u8>,
    pub(super) overflowed: bool,
    pub(super) begins: bool,
    pub(super) has_piece: bool,
    pub(super) ends: bool,
}

impl Queue {
    pub fn append(&mut self, batch: u64, entries: &[u8]) {
        if self.entries.len() > MOST_QUEUED_BYTES {
            *self = Self { overflowed: true, ..Self::default() };
        }
        self.batch = batch;
        self.entries.extend_from_slice(entries);
        self.for_draft.extend_from_slice(entries);
    }

    pub fn begin_snapshot(&mut self) {
        self.for_draft.clear();
        (self.begins, self.ends) = (true, false);
    }

    pub fn snapshot(&mut self, entries: &[u8]) {
        self.for_draft.extend_from_slice(entries);
        self.has_piece = true;
    }

    pub fn end_snapshot(&mut self) {
        self.ends = true;
    }

    pub fn has_snapshot_work(&self) -> bool {
        self.begins || self.has_piece || self.ends
    }

    pub fn is_empty(&self) -> bool {
        self.batch == 0 && !self.has_snapshot_work()
    }
}

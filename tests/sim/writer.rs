//! The real log and its queue, with simulated time in place of `ledger::thread`, and fed as by `module::disk`.

use crate::disk::{Ailment, Mount};
use crate::ledger::fault::Fault;
use crate::ledger::format::Contents;
use crate::ledger::log::{Log, Snapshot, Status};
use crate::ledger::queue::Queue;
use crate::reached::Sight;
use crate::rule::clock::{MILLISECOND, Now, SECOND};
use crate::rule::{Batch, Rule};

pub struct Writer {
    log: Log<Mount>,
    queue: Queue,
    /// The work that the thread has taken, and not finished.
    taken: Option<Queue>,
    pub appended: Batch,
    next_mark: Option<u32>,
    drafted_at: i64,
}

impl Writer {
    /// `None` if the disk fails. Anything else that keeps a server from starting is a fault of the product.
    pub fn open(mount: &Mount, rule: &mut Rule, now: Now) -> Option<Self> {
        let file = mount.0.borrow_mut().read();
        let (log, entries) = match Log::open(mount.clone(), file) {
            Ok((log, Contents::Log(entries))) => (log, entries),
            Ok((_, Contents::Version1(_))) => panic!("the ledger was taken for version 1"),
            Err(Fault::Io(_)) => return None,
            Err(fault) => panic!("the ledger {fault}"),
        };
        rule.load(&entries, now).expect("the ledger's entries can be read");
        Some(Self { log, queue: Queue::default(), taken: None, appended: 0, next_mark: None, drafted_at: i64::MIN })
    }

    pub fn confirmed(&self) -> Batch {
        self.log.confirmed()
    }

    pub fn is_ailing(&self) -> bool {
        self.log.disk.0.borrow().ailment.is_some() || !self.log.is_sound()
    }

    pub fn is_frozen(&self) -> bool {
        self.log.disk.0.borrow().ailment == Some(Ailment::Frozen)
    }

    pub fn wants_snapshot(&self, now: Now) -> Snapshot {
        let pause = match self.log.status() {
            Status { error: Some(_), .. } => 250 * MILLISECOND,
            Status { rewrite_error: Some(_), .. } => 5 * SECOND,
            _ => SECOND,
        };
        match self.log.wants_snapshot() {
            _ if self.taken.iter().chain([&self.queue]).any(Queue::has_snapshot_work) => Snapshot::No,
            Snapshot::Begin if now.steady < self.drafted_at + pause => Snapshot::No,
            wish => wish,
        }
    }

    fn append(&mut self, rule: &mut Rule, now: Now) {
        if let Some((batch, entries)) = rule.seal(now) {
            self.appended = batch;
            self.queue.append(batch, &entries);
        }
    }

    pub fn write(&mut self, rule: &mut Rule, now: Now) {
        self.append(rule, now);
        let from = match (self.wants_snapshot(now), self.next_mark) {
            (Snapshot::Begin, _) => {
                self.queue.begin_snapshot();
                None
            }
            (Snapshot::More, Some(from)) => {
                self.log.disk.0.borrow_mut().reached.note(Sight::SnapshotInPieces);
                Some(from)
            }
            _ => return,
        };
        let (piece, next_mark) = rule.snapshot(from);
        self.queue.snapshot(&piece);
        self.next_mark = next_mark;
        if next_mark.is_none() {
            self.queue.end_snapshot();
        }
    }

    /// The thread takes the queue, if it is free. True if it did.
    pub fn begin_work(&mut self) -> bool {
        let begins = self.taken.is_none() && !self.queue.is_empty();
        if begins {
            self.taken = Some(std::mem::take(&mut self.queue));
        }
        begins
    }

    /// With nothing taken, this is the idle thread's check of its file.
    pub fn finish_work(&mut self, now: Now) {
        if self.is_frozen() {
            return;
        }
        let queue = self.taken.take().unwrap_or_default();
        self.log.write_batches(&queue);
        if queue.is_empty() {
            self.log.rest();
        }
        self.log.write_draft(&queue);
        if queue.has_snapshot_work() {
            self.drafted_at = now.steady;
        }
    }

    pub fn is_idle(&self) -> bool {
        self.taken.is_none()
    }

    fn drain(&mut self, now: Now) {
        while !self.is_frozen() && (!self.is_idle() || self.begin_work()) {
            self.finish_work(now);
        }
    }

    /// For a call that cannot be held.
    pub fn wait_for(&mut self, batch: Batch, rule: &mut Rule, now: Now) -> bool {
        if batch > self.appended {
            self.append(rule, now);
        }
        self.drain(now);
        self.confirmed() >= batch
    }

    /// For a clean stop. True if the file holds everything.
    pub fn close(&mut self, rule: &mut Rule, now: Now) -> bool {
        self.drafted_at = i64::MIN;
        for _ in 0..8 {
            self.write(rule, now);
            self.drain(now);
            if self.confirmed() == self.appended {
                return !self.is_frozen() && self.log.close();
            }
        }
        false
    }
}

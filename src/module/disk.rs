//! The ledger as a keeper: it is given the rule's batches, and all marks when it has to be written anew.

use std::path::Path;
use std::time::{Duration, Instant};

use super::stats::Stats;
use crate::host::{Context, Level};
use crate::ledger::{Contents, Fault, Ledger, Snapshot};
use crate::rule::clock::Now;
use crate::rule::{Batch, Rule};

/// How long the start and the stop wait for the disk. Container runtimes give a stop ten seconds.
const LONGEST_WAIT: Duration = Duration::from_secs(3);
const LONGEST_CONVERSION: Duration = Duration::from_secs(20);

#[derive(Default)]
pub struct Disk {
    /// `None` keeps the marks in memory alone, where each batch counts as written.
    ledger: Option<Ledger>,
    appended: Batch,
    /// While a snapshot is under way, the index of its next mark.
    next_mark: Option<u32>,
    /// The ledger's counts as last reported.
    syncs: u64,
    errors: u64,
}

impl Disk {
    pub fn open(path: &Path, wake: fn(), rule: &mut Rule, now: Now) -> Result<Self, Fault> {
        let (ledger, contents) = Ledger::open(path, wake)?;
        let loaded = match contents {
            Contents::Log(entries) => rule.load(&entries, now),
            Contents::Version1(file) => rule.load_version_1(&file, now),
        };
        loaded.map(|()| Self { ledger: Some(ledger), ..Self::default() }).map_err(|_| Fault::Damaged)
    }

    pub fn has_file(&self) -> bool {
        self.ledger.is_some()
    }

    pub fn confirmed(&self) -> Batch {
        self.ledger.as_ref().map_or(self.appended, Ledger::confirmed)
    }

    /// Hands the open batch to the ledger's thread.
    fn append(&mut self, rule: &mut Rule, now: Now) {
        if let Some((batch, entries)) = rule.seal(now) {
            self.appended = batch;
            self.ledger.iter_mut().for_each(|ledger| ledger.append(batch, &entries));
        }
    }

    pub fn wants_snapshot(&self) -> bool {
        self.ledger.as_ref().is_some_and(|ledger| ledger.wants_snapshot() != Snapshot::No)
    }

    /// `append`, and then the next piece of a snapshot if the ledger wants one.
    pub fn write(&mut self, rule: &mut Rule, now: Now) {
        self.append(rule, now);
        let Some(ledger) = &mut self.ledger else { return };
        let from = match (ledger.wants_snapshot(), self.next_mark) {
            (Snapshot::Begin, _) => {
                ledger.begin_snapshot();
                None
            }
            (Snapshot::More, Some(from)) => Some(from),
            _ => return,
        };
        let (piece, next_mark) = rule.snapshot(from);
        ledger.snapshot(&piece);
        self.next_mark = next_mark;
        if next_mark.is_none() {
            ledger.end_snapshot();
        }
    }

    /// Holds the whole server until `batch` is on disk, or for `limit`.
    pub fn wait_for(&mut self, batch: Batch, limit: Duration, rule: &mut Rule, now: Now) -> bool {
        if batch > self.appended {
            self.append(rule, now);
        }
        self.ledger.as_ref().is_none_or(|ledger| ledger.wait(batch, limit))
    }

    /// Writes the `first` batch, and converts a file of version 1, before any call.
    pub fn finish_start(&mut self, first: Batch, rule: &mut Rule, now: Now) {
        if self.wants_snapshot() {
            self.finish_writing(LONGEST_CONVERSION, rule, now);
        }
        if !self.wait_for(first, LONGEST_WAIT, rule, now) {
            rule.give_up_on(first, now);
        }
    }

    /// Holds the server until all is on disk, even if that takes a snapshot.
    fn finish_writing(&mut self, limit: Duration, rule: &mut Rule, now: Now) {
        let started = Instant::now();
        self.write(rule, now);
        while self.confirmed() < self.appended && started.elapsed() < limit {
            std::thread::sleep(Duration::from_micros(100));
            self.write(rule, now);
        }
    }

    pub fn close(&mut self, context: &Context, rule: &mut Rule, now: Now) {
        let started = Instant::now();
        self.finish_writing(LONGEST_WAIT, rule, now);
        if self.ledger.take().is_some_and(|ledger| !ledger.close(LONGEST_WAIT.saturating_sub(started.elapsed()))) {
            context.log(Level::Warning, "the ledger could not be closed: at the next start, busy counters will skip");
        }
    }

    pub fn report(&mut self, context: &Context, stats: &mut Stats, now: Now) {
        let Some(status) = self.ledger.as_ref().map(Ledger::status) else { return };
        stats.ledger_bytes = status.bytes as i64;
        if std::mem::replace(&mut self.syncs, status.syncs) != status.syncs {
            stats.ledger_last_sync = now.wall.second();
        }
        for _ in std::mem::replace(&mut self.errors, status.errors)..status.errors {
            stats.ledger_errors.note(context, || match (&status.error, &status.rewrite_error) {
                (Some(error), _) => format!("the ledger cannot be written ({error}): check its disk"),
                (_, Some(error)) => format!("the ledger cannot be rewritten ({error}), so it grows: check its disk"),
                _ => "the ledger failed or was changed by another program, and has been written anew".into(),
            });
        }
    }
}

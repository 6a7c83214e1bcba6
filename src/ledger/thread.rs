//! The ledger as the main thread sees it, and the thread that does its work on the disk.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::fault::Fault;
use super::files::Files;
use super::format::Contents;
use super::log::{Log, Snapshot, Status};
use super::queue::Queue;

/// How often an idle ledger checks its file.
const IDLE_CHECK: Duration = Duration::from_millis(80);
/// The pause between drafts while nothing can be confirmed.
const URGENT_RETRY: Duration = Duration::from_millis(250);
/// The pause after a failed draft while the old file works. Each try may fill the disk for a moment.
const CALM_RETRY: Duration = Duration::from_secs(5);
/// The pause between rewrites of a healthy file, so that heavy traffic does not keep it rewriting.
const REST: Duration = Duration::from_secs(1);
const DROP_LIMIT: Duration = Duration::from_secs(1);

/// No method but `open` touches the disk.
pub struct Ledger {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<bool>>,
}

struct Shared {
    /// Never locked during work on the disk.
    state: Mutex<State>,
    confirmed: AtomicU64,
    has_work: Condvar,
    has_news: Condvar,
}

struct State {
    queue: Queue,
    phase: Phase,
    wants: Snapshot,
    /// Nothing will be confirmed before the main thread ends a snapshot.
    is_stuck: bool,
    status: Status,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    Running,
    Closing,
    /// Stopping with no change to the file, whose entries may have been refused.
    Leaving,
    Stopped,
}

impl Ledger {
    /// Creates the file if there is none, and changes no byte of one that there is before the first batch or snapshot.
    /// The thread calls `wake` whenever `confirmed`, `wants_snapshot` or `status` has changed.
    pub fn open(path: &Path, wake: fn()) -> Result<(Self, Contents), Fault> {
        let (files, bytes) = Files::open(path)?;
        let (log, contents) = Log::open(files, bytes)?;
        log.disk.remove_stray_draft();
        let state = State {
            queue: Queue::default(),
            phase: Phase::Running,
            wants: log.wants_snapshot(),
            is_stuck: !log.is_sound(),
            status: log.status().clone(),
        };
        let (has_work, has_news) = Default::default();
        let shared = Arc::new(Shared { state: Mutex::new(state), confirmed: AtomicU64::new(0), has_work, has_news });
        let writer = Writer { log, shared: shared.clone(), wake, drafted_at: None };
        let thread = thread::Builder::new().name("seqno-ledger".into()).spawn(|| writer.run())?;
        Ok((Self { shared, thread: Some(thread) }, contents))
    }

    /// Batch numbers rise, from 1.
    pub fn append(&mut self, batch: u64, entries: &[u8]) {
        self.shared.ask(|state| state.queue.append(batch, entries));
    }

    /// The highest batch that is durable in the file that the path names.
    pub fn confirmed(&self) -> u64 {
        self.shared.confirmed.load(Ordering::Acquire)
    }

    /// Whether `batch` is confirmed within `limit`. Gives up at once if that would take a snapshot.
    pub fn wait(&self, batch: u64, limit: Duration) -> bool {
        drop(self.shared.wait(&self.shared.has_news, limit, |state| state.is_stuck || self.confirmed() >= batch));
        self.confirmed() >= batch
    }

    pub fn wants_snapshot(&self) -> Snapshot {
        self.shared.lock().wants
    }

    /// Starts a draft, which will hold the pieces and batches that follow, in call order.
    pub fn begin_snapshot(&mut self) {
        self.shared.ask(|state| state.queue.begin_snapshot());
    }

    pub fn snapshot(&mut self, entries: &[u8]) {
        self.shared.ask(|state| state.queue.snapshot(entries));
    }

    /// Has the draft replace the file, which confirms every batch so far.
    pub fn end_snapshot(&mut self) {
        self.shared.ask(|state| {
            state.queue.end_snapshot();
            state.is_stuck = false;
        });
    }

    pub fn status(&self) -> Status {
        self.shared.lock().status.clone()
    }

    /// True if, within `limit`, the file holds every batch and its header vouches for them.
    pub fn close(mut self, limit: Duration) -> bool {
        self.stop(Phase::Closing, limit)
    }

    fn stop(&mut self, phase: Phase, limit: Duration) -> bool {
        let Some(thread) = self.thread.take() else { return false };
        self.shared.ask(|state| state.phase = phase);
        let is_stopped = |state: &State| state.phase == Phase::Stopped;
        let has_stopped = is_stopped(&self.shared.wait(&self.shared.has_news, limit, is_stopped));
        has_stopped && thread.join().unwrap_or(false)
    }
}

impl Drop for Ledger {
    /// The server unmaps a module that fails to load, so the thread must be gone by then.
    fn drop(&mut self) {
        self.stop(Phase::Leaving, DROP_LIMIT);
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn wait(&self, signal: &Condvar, limit: Duration, until: impl Fn(&State) -> bool) -> MutexGuard<'_, State> {
        signal.wait_timeout_while(self.lock(), limit, |state| !until(state)).unwrap_or_else(PoisonError::into_inner).0
    }

    fn ask(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.lock();
        change(&mut state);
        if state.queue.has_snapshot_work() {
            state.wants = Snapshot::No;
        }
        drop(state);
        self.has_work.notify_one();
    }
}

struct Writer {
    log: Log<Files>,
    shared: Arc<Shared>,
    wake: fn(),
    drafted_at: Option<Instant>,
}

impl Writer {
    fn run(mut self) -> bool {
        let mut phase = Phase::Running;
        while phase == Phase::Running {
            let is_due = |state: &State| !state.queue.is_empty() || state.phase != Phase::Running;
            let mut state = self.shared.wait(&self.shared.has_work, IDLE_CHECK, is_due);
            let queue = std::mem::take(&mut state.queue);
            phase = state.phase;
            drop(state);
            self.work(&queue);
        }
        let is_whole = phase == Phase::Closing && self.log.close();
        drop(self.log);
        self.shared.lock().phase = Phase::Stopped;
        self.shared.has_news.notify_all();
        is_whole
    }

    fn work(&mut self, queue: &Queue) {
        self.log.write_batches(queue);
        self.publish(queue.has_snapshot_work());
        if queue.is_empty() {
            self.log.rest();
        }
        self.log.write_draft(queue);
        if queue.has_snapshot_work() {
            self.drafted_at = Some(Instant::now());
        }
        self.publish(false);
    }

    fn publish(&self, has_snapshot_work: bool) {
        let (log, mut state) = (&self.log, self.shared.lock());
        let mut is_news = self.shared.confirmed.swap(log.confirmed(), Ordering::Release) != log.confirmed();
        if state.status != *log.status() {
            state.status.clone_from(log.status());
            is_news = true;
        }
        // The log's wish is out of date until it has seen all that the main thread has fed it.
        if !has_snapshot_work && !state.queue.has_snapshot_work() {
            let now = (self.wants_snapshot(), !log.is_sound());
            is_news |= (state.wants, state.is_stuck) != now;
            (state.wants, state.is_stuck) = now;
        }
        drop(state);
        if is_news {
            self.shared.has_news.notify_all();
            (self.wake)();
        }
    }

    fn wants_snapshot(&self) -> Snapshot {
        let pause = match self.log.status() {
            Status { error: Some(_), .. } => URGENT_RETRY,
            Status { rewrite_error: Some(_), .. } => CALM_RETRY,
            _ => REST,
        };
        match self.log.wants_snapshot() {
            Snapshot::Begin if self.drafted_at.is_some_and(|at| at.elapsed() < pause) => Snapshot::No,
            wish => wish,
        }
    }
}

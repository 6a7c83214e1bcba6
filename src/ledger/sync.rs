//! The thread that waits for the disk, so that the server's main thread never does.

use std::io;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{Builder, JoinHandle};
use std::time::Instant;

/// After a sync, the first call to write each page of the file pays a fault. Resting this many times as long as
/// the last sync took keeps a large, busy ledger from spending its time on those.
const REST: u32 = 20;

pub type Job = Box<dyn FnOnce() -> io::Result<u32> + Send>;

/// Runs one sync at a time.
pub struct Syncer {
    requests: Sender<Job>,
    results: Receiver<(io::Result<u32>, Instant)>,
    thread: JoinHandle<()>,
    busy: bool,
    rested_at: Instant,
}

impl Syncer {
    pub fn start() -> io::Result<Self> {
        let ((requests, asked), (done, results)) = (channel::<Job>(), channel());
        let thread = Builder::new().name("seqno-sync".into()).spawn(move || {
            for job in asked {
                let started = Instant::now();
                let outcome = job();
                _ = done.send((outcome, started + started.elapsed() * REST));
            }
        })?;
        Ok(Self { requests, results, thread, busy: false, rested_at: Instant::now() })
    }

    pub fn begin(&mut self, job: Job) {
        self.busy = self.requests.send(job).is_ok();
    }

    pub fn is_idle(&self) -> bool {
        !self.busy
    }

    /// The outcome of a sync that has finished: the segments that are now on disk.
    pub fn finished(&mut self) -> Option<io::Result<u32>> {
        let (outcome, rested_at) = self.results.try_recv().ok()?;
        (self.busy, self.rested_at) = (false, rested_at);
        Some(outcome)
    }

    pub fn is_rested(&self) -> bool {
        self.rested_at <= Instant::now()
    }

    /// The thread must be gone before the library's code is unloaded.
    pub fn stop(self) {
        drop(self.requests);
        _ = self.thread.join();
    }
}

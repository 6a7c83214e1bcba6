//! The thread that waits for the disk, so that the server's main thread never does.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{Builder, JoinHandle};

/// Runs one sync at a time.
pub struct Syncer {
    requests: Sender<u32>,
    results: Receiver<io::Result<u32>>,
    thread: JoinHandle<()>,
    busy: bool,
}

impl Syncer {
    pub fn start(file: Arc<File>) -> io::Result<Self> {
        let ((requests, asked), (done, results)) = (channel(), channel());
        let thread = Builder::new().name("seqno-sync".into()).spawn(move || {
            for segments in asked {
                _ = done.send(file.sync_data().map(|()| segments));
            }
        })?;
        Ok(Self { requests, results, thread, busy: false })
    }

    /// Starts a sync of a file that now has so many segments, unless one is under way.
    pub fn try_start(&mut self, segments: u32) -> bool {
        let started = !self.busy && self.requests.send(segments).is_ok();
        self.busy |= started;
        started
    }

    /// The outcome of a sync that has finished: the segments that are now on disk.
    pub fn finished(&mut self) -> Option<io::Result<u32>> {
        self.results.try_recv().ok().inspect(|_| self.busy = false)
    }

    /// The thread must be gone before the library's code is unloaded.
    pub fn stop(self) {
        drop(self.requests);
        _ = self.thread.join();
    }
}

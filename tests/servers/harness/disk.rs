//! What a power cut leaves of a server's files.

use std::fs;
use std::path::Path;

use super::Server;

impl Server {
    /// Must come before the start of a server whose power is to be cut.
    pub fn keeping_synced_copies(mut self) -> Self {
        fs::create_dir(self.path("synced")).unwrap();
        self.env.push(("SEQNO_TEST_SYNCED", self.path("synced").to_str().unwrap().into()));
        self
    }

    /// Kills the server, and leaves its AOF and its ledger as they were at their last sync, under another boot id.
    pub fn cut_power(&mut self) {
        self.kill();
        let synced = |path: &Path| fs::read(self.path("synced").join(path.file_name().unwrap())).unwrap_or_default();
        for aof in fs::read_dir(self.path("appendonlydir")).into_iter().flatten().map(|entry| entry.unwrap().path()) {
            if aof.to_str().unwrap().ends_with("incr.aof") {
                fs::write(&aof, synced(&aof)).unwrap();
            }
        }
        let mut ledger = synced(&self.ledger());
        ledger[16..52].fill(b'x');
        fs::write(self.ledger(), ledger).unwrap();
    }
}

//! The disk that `preload.c` plays: its troubles, and what a power cut leaves of a server's files.

use std::fs;
use std::path::{Path, PathBuf};

use super::Server;

/// Each affects the ledger alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// Writes fail.
    Full,
    /// Syncs fail, and later ones on the same file succeed without storing anything.
    Failing,
    /// Writes, syncs and renames do not return.
    Frozen,
    /// A sync takes 10 ms, so that a reply which does not wait for it is well ahead.
    Slow,
}

impl Server {
    /// Must come before the start of a server whose power is to be cut, or whose disk is to have trouble.
    pub fn keeping_synced_copies(mut self) -> Self {
        fs::create_dir(self.path("synced")).unwrap();
        self.env.push(("SEQNO_TEST_SYNCED", self.path("synced").to_str().unwrap().into()));
        self
    }

    pub fn begin_trouble(&self, trouble: Trouble) {
        fs::write(self.marker(trouble), "").unwrap();
    }

    pub fn end_trouble(&self, trouble: Trouble) {
        fs::remove_file(self.marker(trouble)).unwrap();
    }

    /// Kills the server, and leaves its AOF and its ledger as they were at their last sync.
    pub fn cut_power(&mut self) {
        self.kill();
        let synced = |path: &Path| fs::read(self.path("synced").join(path.file_name().unwrap()));
        for aof in fs::read_dir(self.path("appendonlydir")).into_iter().flatten().map(|entry| entry.unwrap().path()) {
            if aof.to_str().unwrap().ends_with("incr.aof") {
                fs::write(&aof, synced(&aof).unwrap_or_default()).unwrap();
            }
        }
        _ = fs::remove_file(self.path("synced/seqno.ledger.renamed"));
        _ = fs::remove_file(self.ledger());
        if let Ok(mut ledger) = synced(&self.ledger()) {
            // Version 1 tells a power cut by the boot id.
            if ledger[8] == 1 {
                ledger[16..52].fill(b'x');
            }
            fs::write(self.ledger(), ledger).unwrap();
        }
    }

    fn marker(&self, trouble: Trouble) -> PathBuf {
        self.path("synced").join(format!("{trouble:?}").to_lowercase())
    }
}

//! A clock that servers share and tests move. It keeps running between moves.

use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, UNIX_EPOCH};

use chrono::{DateTime, Utc};
use tempfile::NamedTempFile;

const WALL: u64 = 0;
const MONOTONIC: u64 = 8;
const NANOS: i64 = 1_000_000_000;

static PRELOAD: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let draft = NamedTempFile::new_in(folder).unwrap().into_temp_path();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/servers/harness/preload.c");
    let flags = ["-std=c23", "-shared", "-fPIC", "-O2", "-Wall", "-Wextra", "-o"];
    assert!(Command::new("cc").args(flags).arg(&draft).args([source, "-ldl"]).status().unwrap().success());
    draft.persist(folder.join("preload.so")).unwrap();
    folder.join("preload.so")
});

#[derive(Clone)]
pub struct Clock(Arc<NamedTempFile>);

impl Clock {
    pub const USUAL: &str = "2027-01-02T15:30:45Z";

    pub fn at(instant: &str) -> Self {
        let clock = Self(Arc::new(NamedTempFile::new().unwrap()));
        clock.0.as_file().set_len(16).unwrap();
        clock.set(instant);
        clock
    }

    pub(super) fn drive(&self, server: &mut Command) {
        server.env("LD_PRELOAD", &*PRELOAD).env("SEQNO_TEST_CLOCK", self.0.path());
    }

    pub fn now(&self) -> DateTime<Utc> {
        DateTime::from_timestamp_nanos(UNIX_EPOCH.elapsed().unwrap().as_nanos() as i64 + self.offset(WALL))
    }

    /// Sets the wall clock, as an operator or NTP would.
    pub fn set(&self, instant: &str) {
        let step = DateTime::parse_from_rfc3339(instant).unwrap().to_utc() - self.now();
        self.shift(WALL, step.num_nanoseconds().unwrap());
    }

    pub fn step(&self, seconds: i64) {
        self.shift(WALL, seconds * NANOS);
    }

    /// Lets time really pass, on the monotonic clock too.
    pub fn pass(&self, seconds: i64) {
        self.shift(MONOTONIC, seconds * NANOS);
        self.step(seconds);
    }

    fn offset(&self, which: u64) -> i64 {
        let mut bytes = [0; 8];
        self.0.as_file().read_exact_at(&mut bytes, which).unwrap();
        i64::from_ne_bytes(bytes)
    }

    fn shift(&self, which: u64, nanos: i64) {
        self.0.as_file().write_all_at(&(self.offset(which) + nanos).to_ne_bytes(), which).unwrap();
        // Valkey reads the wall clock once a millisecond, and counts processor cycles in between.
        if which == WALL {
            std::thread::sleep(Duration::from_millis(2));
        }
    }
}

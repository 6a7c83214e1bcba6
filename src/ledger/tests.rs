//! The log on a disk that fails at every step in turn, and the ledger on real files.

use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

use super::format::{self, HEADER_BYTES, Header};
use super::log::{Disk, Log, Target};
use super::queue::{MOST_QUEUED_BYTES, Queue};
use super::{Contents, Fault, Ledger, Snapshot};

const PATIENCE: Duration = Duration::from_secs(20);

#[derive(Clone, Default)]
struct File {
    cached: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<(usize, Vec<u8>)>,
}

fn put(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    file.resize(file.len().max(offset + bytes.len()), 0);
    file[offset..][..bytes.len()].copy_from_slice(bytes);
}

/// Fails one operation. As on Linux, a failed sync forgets what it was to write.
#[derive(Clone, Default)]
struct Flaky {
    files: [File; 2],
    /// What the path names after a power cut, while a rename is not synced.
    replaced: Option<Vec<u8>>,
    steps: usize,
    failing_step: usize,
}

impl Flaky {
    fn log(failing_step: usize) -> Log<Self> {
        let (mut disk, empty) = (Self::default(), Header::EMPTY.encode());
        disk.write(Target::Ledger, 0, &empty).unwrap();
        let mut log = Log::open(disk, empty.into()).unwrap().0;
        (log.disk.steps, log.disk.failing_step) = (0, failing_step);
        log
    }

    fn step(&mut self) -> io::Result<()> {
        self.steps += 1;
        if self.steps == self.failing_step { Err(io::Error::other("flaky")) } else { Ok(()) }
    }

    fn after_power_cut(&self) -> Vec<u8> {
        entries(self.replaced.as_ref().unwrap_or(&self.files[0].durable).clone())
    }
}

impl Disk for Flaky {
    fn write(&mut self, target: Target, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.step()?;
        put(&mut self.files[target as usize].cached, offset as usize, bytes);
        self.files[target as usize].unsynced.push((offset as usize, bytes.into()));
        Ok(())
    }

    fn sync(&mut self, target: Target) -> io::Result<()> {
        let writes = std::mem::take(&mut self.files[target as usize].unsynced);
        self.step()?;
        writes.iter().for_each(|(offset, bytes)| put(&mut self.files[target as usize].durable, *offset, bytes));
        Ok(())
    }

    fn examine(&mut self) -> io::Result<(u64, [u8; HEADER_BYTES])> {
        self.step().map(|()| (self.files[0].cached.len() as u64, *self.files[0].cached.first_chunk().unwrap()))
    }

    fn create_draft(&mut self) -> io::Result<()> {
        self.step()
    }

    fn discard_draft(&mut self) {
        self.files[1] = File::default();
    }

    fn rename_draft(&mut self) -> io::Result<()> {
        self.step()?;
        self.files.swap(0, 1);
        self.replaced.get_or_insert(std::mem::take(&mut self.files[1]).durable);
        Ok(())
    }

    fn sync_folder(&mut self) -> io::Result<()> {
        self.step().map(|()| self.replaced = None)
    }
}

fn entries(file: Vec<u8>) -> Vec<u8> {
    let Contents::Log(entries) = format::parse(file).unwrap().0 else { panic!("read as version 1") };
    entries
}

fn work(log: &mut Log<Flaky>, fill: impl FnOnce(&mut Queue)) {
    let mut queue = Queue::default();
    fill(&mut queue);
    log.write_batches(&queue);
    log.write_draft(&queue);
}

/// Batch `n` is the byte `n`. A snapshot is one piece, and ends a batch later.
#[test]
fn whichever_step_fails_what_is_confirmed_is_durable_and_service_returns() {
    for failing_step in 1.. {
        let (mut log, mut is_feeding) = (Flaky::log(failing_step), false);
        for batch in 1..=12_u8 {
            let wish = if batch == 3 { Snapshot::Begin } else { log.wants_snapshot() };
            work(&mut log, |queue| {
                if wish == Snapshot::Begin {
                    queue.begin_snapshot();
                    queue.snapshot(&Vec::from_iter(1..batch));
                } else if is_feeding {
                    queue.end_snapshot();
                }
                is_feeding = wish == Snapshot::Begin;
                queue.append(batch.into(), &[batch]);
            });
            let confirmed = Vec::from_iter(1..=log.confirmed() as u8);
            assert!(log.disk.after_power_cut().starts_with(&confirmed), "step {failing_step}, batch {batch}");
            if batch == 8 {
                log.disk.failing_step = 0;
            }
        }
        assert_eq!((log.confirmed(), &log.status().error), (12, &None), "step {failing_step}");
        if log.status().errors == 0 {
            return assert!(failing_step > 8 * 4, "a failure at step {failing_step} went unnoticed");
        }
    }
}

#[test]
fn a_frame_that_a_failed_sync_left_in_the_cache_is_durable_once_it_has_been_read() {
    let mut log = Flaky::log(2);
    work(&mut log, |queue| queue.append(1, b"one"));
    assert_eq!((log.confirmed(), log.disk.after_power_cut()), (0, vec![]));

    let (log, contents) = Log::open(log.disk.clone(), log.disk.files[0].cached.clone()).unwrap();
    assert_eq!((contents, log.disk.after_power_cut()), (Contents::Log(b"one".into()), b"one".into()));
}

#[test]
fn the_header_vouches_for_a_batch_before_it_is_confirmed_and_durably_after_a_rest() {
    let mut log = Flaky::log(0);
    work(&mut log, |queue| queue.append(1, b"one"));
    let after_kill = log.disk.files[0].cached.clone();
    log.rest();
    for mut file in [after_kill, log.disk.files[0].durable.clone()] {
        file[HEADER_BYTES..].fill(0);
        assert!(matches!(format::parse(file), Err(Fault::Damaged)));
    }
}

#[test]
fn what_follows_a_torn_frame_never_comes_back() {
    let mut log = Flaky::log(0);
    work(&mut log, |queue| queue.append(1, b"one"));
    work(&mut log, |queue| queue.append(2, b"two"));
    let mut disk = log.disk;
    disk.write(Target::Ledger, 0, &[&Header::EMPTY.encode()[..], &[0; 8]].concat()).unwrap();

    let mut log = Log::open(disk.clone(), disk.files[0].cached.clone()).unwrap().0;
    work(&mut log, |queue| queue.append(1, b"new"));
    assert_eq!(log.disk.after_power_cut(), b"new");
}

#[test]
fn a_queue_past_its_bound_is_dropped_with_the_draft_and_only_a_new_snapshot_confirms() {
    let mut log = Flaky::log(0);
    work(&mut log, Queue::begin_snapshot);
    work(&mut log, |queue| {
        queue.append(1, &vec![1; MOST_QUEUED_BYTES + 1]);
        queue.append(2, b"two");
        assert_eq!(queue.entries, b"two");
        queue.end_snapshot();
    });
    assert_eq!((log.confirmed(), log.wants_snapshot()), (0, Snapshot::Begin));
    work(&mut log, |queue| {
        queue.begin_snapshot();
        queue.snapshot(b"all");
        queue.end_snapshot();
    });
    assert_eq!((log.confirmed(), log.disk.after_power_cut()), (2, b"all".into()));
}

#[test]
fn a_rewrite_is_wanted_at_twice_the_last_snapshot_even_across_a_restart() {
    let mut log = Flaky::log(0);
    work(&mut log, |queue| {
        queue.begin_snapshot();
        queue.snapshot(&vec![1; 400_000]);
        queue.end_snapshot();
    });
    work(&mut log, |queue| queue.append(1, &vec![2; 390_000]));
    let mut log = Log::open(log.disk.clone(), log.disk.files[0].cached.clone()).unwrap().0;
    assert_eq!(log.wants_snapshot(), Snapshot::No);
    work(&mut log, |queue| queue.append(1, &vec![3; 20_000]));
    assert_eq!(log.wants_snapshot(), Snapshot::Begin);
}

fn open(path: &Path) -> (Ledger, Contents) {
    Ledger::open(path, || ()).unwrap()
}

fn await_wish(ledger: &Ledger, wish: Snapshot) {
    let start = Instant::now();
    while ledger.wants_snapshot() != wish {
        assert!(start.elapsed() < PATIENCE, "no wish for {wish:?}: {:?}", ledger.status());
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn a_draft_holds_pieces_and_batches_in_call_order_while_the_old_file_confirms() {
    let folder = tempfile::tempdir().unwrap();
    let (link, real) = (folder.path().join("link"), folder.path().join("real"));
    symlink("real", &link).unwrap();
    let (mut ledger, contents) = open(&link);
    assert_eq!(contents, Contents::Log(vec![]));

    ledger.append(1, b"before ");
    ledger.begin_snapshot();
    ledger.snapshot(b"first ");
    ledger.append(2, b"between ");
    assert!(ledger.wait(2, PATIENCE));
    assert_eq!(entries(fs::read(&real).unwrap()), b"before between ");
    await_wish(&ledger, Snapshot::More);
    ledger.snapshot(b"second ");
    ledger.end_snapshot();
    ledger.append(3, b"after");
    assert!(ledger.close(PATIENCE));

    assert_eq!(open(&real).1, Contents::Log(b"first between second after".into()));
    assert!(link.is_symlink());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2);
}

#[test]
fn a_file_that_is_deleted_replaced_cut_or_overwritten_confirms_nothing_until_it_is_written_again() {
    let harms: [fn(&Path, &Path) -> io::Result<()>; 4] = [
        |path, _| fs::remove_file(path),
        |path, older| fs::rename(older, path),
        |path, _| fs::File::options().write(true).open(path)?.set_len(600),
        |path, older| fs::copy(older, path).map(drop),
    ];
    for (harm, is_idle) in harms.into_iter().flat_map(|harm| [(harm, true), (harm, false)]) {
        let folder = tempfile::tempdir().unwrap();
        let (path, older) = (folder.path().join("ledger"), folder.path().join("older"));
        let mut ledger = open(&path).0;
        for batch in 1..=2 {
            fs::copy(&path, &older).unwrap();
            ledger.append(batch, b"entry");
            assert!(ledger.wait(batch, PATIENCE));
        }
        harm(&path, &older).unwrap();
        if is_idle {
            await_wish(&ledger, Snapshot::Begin);
        }
        ledger.append(3, b"entry");
        assert!(!ledger.wait(3, PATIENCE) && ledger.status().error.is_some());

        ledger.begin_snapshot();
        ledger.snapshot(b"all");
        ledger.end_snapshot();
        assert!(ledger.wait(3, PATIENCE) && ledger.status().error.is_none());
        assert_eq!(entries(fs::read(&path).unwrap()), b"all");
    }
}

#[test]
fn version_1_stays_as_it_is_until_a_snapshot_replaces_it_and_a_stray_draft_goes() {
    let folder = tempfile::tempdir().unwrap();
    let (path, draft) = (folder.path().join("ledger"), folder.path().join("ledger.draft"));
    let old = b"SEQNOLDG\x01\0\0\0records".to_vec();
    fs::write(&path, &old).unwrap();
    fs::write(&draft, "stray").unwrap();
    let usual_mode = draft.metadata().unwrap().mode();

    let (mut ledger, contents) = open(&path);
    assert_eq!((contents, ledger.wants_snapshot()), (Contents::Version1(old.clone()), Snapshot::Begin));
    assert!(!draft.exists());
    ledger.begin_snapshot();
    ledger.append(1, b"entry");
    assert!(!ledger.close(PATIENCE));
    assert_eq!((fs::read(&path).unwrap(), draft.exists()), (old, false));

    let mut ledger = open(&path).0;
    ledger.begin_snapshot();
    ledger.snapshot(b"all");
    ledger.end_snapshot();
    assert!(ledger.close(PATIENCE));
    assert_eq!((open(&path).1, path.metadata().unwrap().mode()), (Contents::Log(b"all".into()), usual_mode));
}

//! The real files: the ledger and its draft, both locked.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;

use super::fault::Fault;
use super::format::{self, HEADER_BYTES, Header, SIGNATURE_BYTES};
use super::log::{Disk, Target};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;
/// The most of a deleted file that is freed at once.
const FREED_BYTES: u64 = 4 << 20;

pub struct Files {
    path: PathBuf,
    /// Where `path` leads. A rename goes there, so that a symbolic link stays one.
    real_path: PathBuf,
    ledger: Option<File>,
    draft: Option<File>,
    /// The last ledger, which a power cut can bring back until the folder is synced.
    replaced: Option<File>,
}

impl Files {
    /// Locks and reads the ledger, which it creates if there is none.
    pub fn open(path: &Path) -> Result<(Self, Vec<u8>), Fault> {
        let path = std::path::absolute(path)?;
        let mut files = Self { real_path: follow_links(&path), path, ledger: None, draft: None, replaced: None };
        files.lock_or_create().map_err(|error| match error.kind() {
            ErrorKind::ResourceBusy => Fault::Locked,
            _ => Fault::Io(error),
        })?;

        let mut ledger = files.file(Target::Ledger)?;
        if !ledger.metadata()?.is_file() {
            return Err(Fault::Foreign);
        }
        // A foreign file may be too large to read.
        let mut bytes = Vec::new();
        ledger.take(SIGNATURE_BYTES as u64).read_to_end(&mut bytes)?;
        format::version(&bytes)?;
        ledger.read_to_end(&mut bytes)?;
        Ok((files, bytes))
    }

    /// Removes what a server that was killed during a rewrite left behind.
    pub fn remove_stray_draft(&self) {
        _ = fs::remove_file(self.draft_path());
    }

    fn lock_or_create(&mut self) -> io::Result<()> {
        self.ledger = lock_if_present(&self.path)?;
        if self.ledger.is_some() {
            return Ok(());
        }
        // The file gets its name only once it is whole, so that a crash leaves no stump to refuse at the next start.
        self.create_draft()?;
        self.write(Target::Draft, 0, &Header::EMPTY.encode())?;
        self.sync(Target::Draft)?;
        self.rename_draft()
    }

    fn file(&self, target: Target) -> io::Result<&File> {
        let file = if target == Target::Ledger { &self.ledger } else { &self.draft };
        file.as_ref().ok_or_else(|| ErrorKind::NotFound.into())
    }

    fn draft_path(&self) -> PathBuf {
        let mut path = self.real_path.clone();
        path.as_mut_os_string().push(".draft");
        path
    }
}

impl Disk for Files {
    fn write(&mut self, target: Target, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.file(target)?.write_all_at(bytes, offset)
    }

    fn sync(&mut self, target: Target) -> io::Result<()> {
        self.file(target)?.sync_data()
    }

    fn examine(&mut self) -> io::Result<(u64, [u8; HEADER_BYTES])> {
        let (ledger, mut header) = (self.file(Target::Ledger)?, [0; HEADER_BYTES]);
        let length =
            length_if_named(ledger, &self.path)?.ok_or_else(|| io::Error::other("the file was deleted or replaced"))?;
        ledger.read_exact_at(&mut header[..length.min(HEADER_BYTES as u64) as usize], 0)?;
        Ok((length, header))
    }

    fn create_draft(&mut self) -> io::Result<()> {
        self.real_path = follow_links(&self.path);
        let draft = lock(&self.draft_path(), OpenOptions::new().create(true))?;
        self.draft.insert(draft).set_len(0)
    }

    fn discard_draft(&mut self) {
        // At once, since it may have filled the disk.
        if self.draft.take().is_some() {
            self.remove_stray_draft();
        }
    }

    fn rename_draft(&mut self) -> io::Result<()> {
        // Another server may have made a ledger here since ours was deleted. Ours must not be opened again to find
        // out, because closing any descriptor of a file gives up the lock on it.
        let is_ours = self.ledger.as_ref().map_or(Ok(None), |ledger| length_if_named(ledger, &self.path))?.is_some();
        let _other = if is_ours { None } else { lock_if_present(&self.path)? };
        fs::rename(self.draft_path(), &self.real_path)?;
        self.replaced = std::mem::replace(&mut self.ledger, self.draft.take());
        Ok(())
    }

    fn sync_folder(&mut self) -> io::Result<()> {
        File::open(self.real_path.parent().unwrap_or(&self.real_path))?.sync_all()?;
        self.replaced.take().into_iter().for_each(free_slowly);
        Ok(())
    }
}

impl Drop for Files {
    fn drop(&mut self) {
        if self.draft.is_some() {
            self.remove_stray_draft();
        }
    }
}

/// Unlike `canonicalize`, this follows a link to a file that does not exist yet.
fn follow_links(path: &Path) -> PathBuf {
    let next = |path: &PathBuf| Some(path.parent()?.join(fs::read_link(path).ok()?));
    std::iter::successors(Some(path.to_owned()), next).take(MOST_LINKS).last().unwrap_or_default()
}

fn lock(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    let busy = || io::Error::new(ErrorKind::ResourceBusy, "another server has locked the file");
    let file = options.read(true).write(true).open(path)?;
    // Unlike flock, this lock is not shared with a BGSAVE child, which can outlive a killed server.
    match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
        Err(Errno::AGAIN | Errno::ACCESS) => return Err(busy()),
        other => other?,
    }
    // Its owner may have renamed another file over it, and only so let go of it.
    length_if_named(&file, path)?.map(|_| file).ok_or_else(busy)
}

fn lock_if_present(path: &Path) -> io::Result<Option<File>> {
    if_present(lock(path, &mut OpenOptions::new()))
}

/// The length of `file`, if `path` names it.
fn length_if_named(file: &File, path: &Path) -> io::Result<Option<u64>> {
    let (open, named) = (file.metadata()?, if_present(fs::metadata(path))?);
    Ok(named.filter(|named| (named.dev(), named.ino()) == (open.dev(), open.ino())).map(|named| named.len()))
}

fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Closing a large deleted file would free all its blocks at once, and hold up every sync on that disk meanwhile.
fn free_slowly(file: File) {
    let is_large = |it: &fs::Metadata| it.nlink() == 0 && it.len() > FREED_BYTES;
    let Some(length) = file.metadata().ok().filter(is_large).map(|it| it.len()) else { return };
    let free = move || {
        // Time for a program that is copying it to finish.
        thread::sleep(Duration::from_secs(1));
        for steps in (0..length / FREED_BYTES).rev() {
            _ = file.set_len(steps * FREED_BYTES);
            thread::sleep(Duration::from_millis(20));
        }
    };
    _ = thread::Builder::new().name("seqno-free".into()).spawn(free);
}

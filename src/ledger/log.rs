//! What is written when, and what is then confirmed. It has no thread, file or clock, so a simulator can drive it.

use std::io;

use super::fault::Fault;
use super::format::{self, Contents, HEADER_BYTES, Header, Tail};
use super::queue::Queue;

/// The file grows by this many zeros at a time. A sync that changes no length need not wait for the file system's journal.
const GROWTH_BYTES: u64 = 64 << 10;
/// A shorter log is not worth a rewrite.
const LEAST_REWRITTEN_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Ledger,
    /// The file that is to take the ledger's place.
    Draft,
}

/// After a power cut, each sector that was written and not synced is either old or new.
pub trait Disk {
    fn write(&mut self, target: Target, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn sync(&mut self, target: Target) -> io::Result<()>;
    /// The ledger's length and first sector. Fails if the path no longer names it.
    fn examine(&mut self) -> io::Result<(u64, [u8; HEADER_BYTES])>;
    fn create_draft(&mut self) -> io::Result<()>;
    /// Does nothing if there is none.
    fn discard_draft(&mut self);
    /// Makes the draft the ledger. A power cut can undo that until the folder is synced.
    fn rename_draft(&mut self) -> io::Result<()>;
    fn sync_folder(&mut self) -> io::Result<()>;
}

/// What the ledger wants of the one who holds all entries in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Snapshot {
    No,
    /// A snapshot from the start, even if one was under way: that one has failed.
    Begin,
    /// The next piece, or the end.
    More,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    pub bytes: u64,
    /// How many syncs of the ledger have succeeded.
    pub syncs: u64,
    pub errors: u64,
    /// Why nothing can be confirmed now.
    pub error: Option<String>,
    /// Why the last rewrite failed, while the old file goes on confirming.
    pub rewrite_error: Option<String>,
}

/// A version 2 file on which no write or sync has failed.
#[derive(Clone, Copy)]
struct Sound {
    header: Header,
    is_header_synced: bool,
    /// Where the next frame goes.
    end: u64,
    length: u64,
    /// Whether a torn frame may lie past `end`.
    may_be_torn: bool,
}

pub struct Log<D> {
    pub disk: D,
    /// Without it, only a snapshot can confirm anything. Linux may call a sync good that follows a failed one.
    sound: Option<Sound>,
    /// Where the next frame goes in the draft, while there is one.
    draft_end: Option<u64>,
    appended: u64,
    confirmed: u64,
    status: Status,
}

impl<D: Disk> Log<D> {
    /// Takes the bytes of the ledger on `disk`, and makes sure that they are durable. It changes none of them.
    pub fn open(mut disk: D, file: Vec<u8>) -> Result<(Self, Contents), Fault> {
        let length = file.len() as u64;
        let (contents, tail) = format::parse(file)?;
        let mut sound = None;
        if let Some(Tail { header, unvouched }) = tail {
            // If the last server's sync failed, these are in the page cache alone, and no longer marked for writing.
            if !unvouched.is_empty() {
                disk.write(Target::Ledger, header.vouched, &unvouched)?;
            }
            let end = header.vouched + unvouched.len() as u64;
            sound = Some(Sound { header, is_header_synced: true, end, length, may_be_torn: true });
        }
        disk.sync(Target::Ledger)?;
        disk.sync_folder()?;
        let status = Status { bytes: length, syncs: 1, ..Status::default() };
        Ok((Self { disk, sound, draft_end: None, appended: 0, confirmed: 0, status }, contents))
    }

    pub fn confirmed(&self) -> u64 {
        self.confirmed
    }

    pub fn status(&self) -> &Status {
        &self.status
    }

    /// Whether batches can be confirmed without a snapshot.
    pub fn is_sound(&self) -> bool {
        self.sound.is_some()
    }

    pub fn wants_snapshot(&self) -> Snapshot {
        match self.sound {
            _ if self.draft_end.is_some() => Snapshot::More,
            Some(file) if file.end < LEAST_REWRITTEN_BYTES.max(2 * file.header.snapshot_end) => Snapshot::No,
            _ => Snapshot::Begin,
        }
    }

    /// The first half of a queue's work: confirms its batches. With none, it only checks the file.
    pub fn write_batches(&mut self, queue: &Queue) {
        self.appended = self.appended.max(queue.batch);
        if queue.overflowed {
            self.discard_draft();
            self.fail(&io::Error::other("the disk fell too far behind"));
        }
        self.on_sound_file(|log, file| {
            if queue.entries.is_empty() {
                log.check(file)?;
            } else {
                log.write_frame(file, &queue.entries)?;
            }
            log.confirmed = log.appended;
            Ok(())
        });
    }

    /// The second half, for the same queue. It is apart so that the confirmation need not wait for it.
    pub fn write_draft(&mut self, queue: &Queue) {
        if let Err(error) = self.try_write_draft(queue) {
            self.discard_draft();
            if self.is_sound() {
                self.status.errors += 1;
                self.status.rewrite_error = Some(error.to_string());
            } else {
                self.fail(&error);
            }
        }
    }

    /// For an idle moment: syncs the header, which otherwise goes to the disk with the next frame.
    pub fn rest(&mut self) {
        self.on_sound_file(|log, file| if file.is_header_synced { Ok(()) } else { log.sync(file) });
    }

    /// True if the file durably holds every batch, and its header vouches for them all.
    pub fn close(&mut self) -> bool {
        self.discard_draft();
        self.on_sound_file(|log, file| log.vouch(file).and_then(|()| log.sync(file)));
        self.is_sound()
    }

    fn on_sound_file(&mut self, work: impl FnOnce(&mut Self, &mut Sound) -> io::Result<()>) {
        let Some(mut file) = self.sound else { return };
        match work(self, &mut file) {
            Ok(()) => (self.sound, self.status.bytes) = (Some(file), file.length),
            Err(error) => self.fail(&error),
        }
    }

    fn fail(&mut self, error: &io::Error) {
        self.sound = None;
        self.status.errors += 1;
        (self.status.error, self.status.rewrite_error) = (Some(error.to_string()), None);
    }

    fn write_frame(&mut self, file: &mut Sound, entries: &[u8]) -> io::Result<()> {
        let (offset, mut frame) = (file.end, format::frame(file.end, entries));
        file.end += frame.len() as u64;
        if file.end > file.length || file.may_be_torn {
            (file.length, file.may_be_torn) = (file.length.max(file.end.next_multiple_of(GROWTH_BYTES)), false);
            frame.resize((file.length - offset) as usize, 0);
        }
        self.disk.write(Target::Ledger, offset, &frame)?;
        self.sync(file)?;
        self.vouch(file)
    }

    fn sync(&mut self, file: &mut Sound) -> io::Result<()> {
        self.disk.sync(Target::Ledger)?;
        file.is_header_synced = true;
        self.status.syncs += 1;
        Ok(())
    }

    /// Notes in the header that all frames are synced. That outlives `kill -9` at once, and costs no sync of its own.
    fn vouch(&mut self, file: &mut Sound) -> io::Result<()> {
        self.check(file)?;
        (file.header.vouched, file.is_header_synced) = (file.end, false);
        self.disk.write(Target::Ledger, 0, &file.header.encode())
    }

    /// An older copy that is written over the file can have the same length, but not the same header.
    fn check(&mut self, file: &Sound) -> io::Result<()> {
        let is_ours = self.disk.examine()? == (file.length, file.header.encode());
        is_ours.ok_or_else(|| io::Error::other("another program changed the file"))
    }

    fn discard_draft(&mut self) {
        self.draft_end = None;
        self.disk.discard_draft();
    }

    fn try_write_draft(&mut self, queue: &Queue) -> io::Result<()> {
        if queue.begins {
            self.discard_draft();
            self.disk.create_draft()?;
            self.draft_end = Some(HEADER_BYTES as u64);
        }
        let Some(mut end) = self.draft_end else { return Ok(()) };
        if !queue.for_draft.is_empty() {
            let frame = format::frame(end, &queue.for_draft);
            self.disk.write(Target::Draft, end, &frame)?;
            end += frame.len() as u64;
            self.draft_end = Some(end);
        }
        if queue.ends {
            self.install_draft(end)
        } else if queue.has_piece {
            // One sync of the whole draft would hold up the batches behind it.
            self.disk.sync(Target::Draft)
        } else {
            Ok(())
        }
    }

    fn install_draft(&mut self, end: u64) -> io::Result<()> {
        let header = Header { vouched: end, snapshot_end: end };
        self.disk.write(Target::Draft, 0, &header.encode())?;
        self.disk.sync(Target::Draft)?;
        self.disk.rename_draft()?;
        self.draft_end = None;
        self.sound = Some(Sound { header, is_header_synced: true, end, length: end, may_be_torn: false });
        self.on_sound_file(|log, file| {
            log.disk.sync_folder()?;
            log.check(file)?;
            log.confirmed = log.appended;
            log.status.syncs += 1;
            (log.status.error, log.status.rewrite_error) = (None, None);
            Ok(())
        });
        Ok(())
    }
}

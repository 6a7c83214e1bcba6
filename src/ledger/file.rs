//! The ledger's file: created, locked, checked, mapped and grown. `docs/ledger.md` gives the format.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;

use super::forgotten::Forgotten;
use super::map::{Map, Pages};
use super::mark::Mark;
use super::sync::Job;

const MAGIC: [u8; 8] = *b"SEQNOLDG";
const VERSION: u32 = 1;
const PAGE_BYTES: usize = 4096;
const HEADER_BYTES: usize = PAGE_BYTES;
const SEGMENT_BYTES: usize = 256 << 10;
/// A disk writes a sector whole or not at all, so no record straddles two.
const SECTOR_BYTES: usize = 512;
const SECTOR_MARKS: u32 = (SECTOR_BYTES / size_of::<Mark>()) as u32;
pub const SEGMENT_MARKS: u32 = (SEGMENT_BYTES / SECTOR_BYTES) as u32 * SECTOR_MARKS;

const _: () = assert!(cfg!(target_endian = "little"), "the format is little-endian");

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    magic: [u8; 8],
    version: u32,
    /// 1 if the last server to use the file synced all of it on its way out.
    pub clean: u32,
    /// The machine's boot id while that server ran, or zeros.
    pub boot_id: [u8; 36],
    /// How many segments are known to be on disk.
    pub segments: u32,
    /// How many records count. Those beyond are ignored.
    pub used: u32,
    pub steady_clock: u32,
    /// When this ledger last took over from a lost state, in seconds; 0 for never.
    pub takeover: i64,
    pub forgotten: Forgotten,
}

/// Why a ledger cannot be opened.
#[derive(Debug)]
pub enum Fault {
    Io(io::Error),
    Locked,
    Foreign,
    Newer(u32),
    Truncated,
    Damaged,
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl std::fmt::Display for Fault {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        const RESTORE: &str = "promote a replica, or move the file away and raise live counters with SEQNO.SEED";
        match self {
            Self::Io(error) => write!(
                f,
                "cannot be written ({error}): give the server a writable folder with free space, or set seqno.ledger-file"
            ),
            Self::Locked => write!(f, "is locked by another server: give each server its own dir or seqno.ledger-file"),
            Self::Foreign => {
                write!(f, "is not a seqno ledger: set seqno.ledger-file to another path; if it once was one, {RESTORE}")
            }
            Self::Newer(version) => {
                write!(f, "has format version {version}, and this release reads up to {VERSION}: upgrade seqno")
            }
            Self::Truncated => write!(f, "is truncated: {RESTORE}"),
            Self::Damaged => write!(f, "has a damaged record: {RESTORE}"),
        }
    }
}

/// The header and the records, in a file or in memory alone. Segments are mapped one by one, so growth moves nothing.
pub struct Records {
    pub file: Option<Arc<File>>,
    header: Map,
    segments: Vec<Map>,
}

impl Records {
    pub fn in_memory() -> io::Result<Self> {
        Ok(Self { file: None, header: Map::in_memory(HEADER_BYTES)?, segments: Vec::new() })
    }

    /// Creates the file if there is none, and changes nothing in one that there is.
    pub fn open(path: &Path) -> Result<Self, Fault> {
        if !path.try_exists()? {
            create(path)?;
        }
        let file = OpenOptions::new().read(true).write(true).open(path)?;
        // Unlike flock, this lock is not shared with a BGSAVE child, which can outlive a killed server.
        match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::AGAIN | Errno::ACCESS) => return Err(Fault::Locked),
            other => other.map_err(io::Error::from)?,
        }

        let len = file.metadata()?.len();
        let mut header = Header::zeroed();
        let known = size_of::<Header>().min(len as usize);
        file.read_exact_at(&mut bytemuck::bytes_of_mut(&mut header)[..known], 0)?;
        if !MAGIC.starts_with(&header.magic[..known.min(MAGIC.len())]) {
            return Err(Fault::Foreign);
        } else if header.version > VERSION {
            return Err(Fault::Newer(header.version));
        } else if len < offset_of(header.segments as usize) {
            return Err(Fault::Truncated);
        } else if header.version == 0 || header.clean > 1 {
            return Err(Fault::Damaged);
        }

        let count = (len - offset_of(0)) as usize / SEGMENT_BYTES;
        let segments =
            (0..count).map(|index| Map::of(&file, offset_of(index), SEGMENT_BYTES)).collect::<io::Result<_>>()?;
        Ok(Self { header: Map::of(&file, 0, HEADER_BYTES)?, segments, file: Some(Arc::new(file)) })
    }

    pub fn header(&self) -> &Header {
        bytemuck::from_bytes(&self.header[..size_of::<Header>()])
    }

    pub fn header_mut(&mut self) -> &mut Header {
        bytemuck::from_bytes_mut(&mut self.header[..size_of::<Header>()])
    }

    pub fn segments(&self) -> u32 {
        self.segments.len() as u32
    }

    pub fn bytes(&self) -> u64 {
        offset_of(self.segments.len())
    }

    #[inline(always)]
    pub fn get(&self, slot: u32) -> &Mark {
        bytemuck::from_bytes(&self.segments[(slot / SEGMENT_MARKS) as usize][bytes_of(slot)])
    }

    #[inline(always)]
    pub fn get_mut(&mut self, slot: u32) -> &mut Mark {
        bytemuck::from_bytes_mut(&mut self.segments[(slot / SEGMENT_MARKS) as usize][bytes_of(slot)])
    }

    /// The work of putting the file on disk, for another thread. It answers how many segments are then there.
    pub fn sync(&self) -> Job {
        let (file, pages) = (self.file.clone(), self.segments.iter().map(Map::pages).collect::<Vec<_>>());
        Box::new(move || {
            pages.iter().for_each(Pages::release);
            file.map_or(Ok(()), |file| file.sync_data()).map(|()| pages.len() as u32)
        })
    }

    pub fn grow(&mut self) -> io::Result<()> {
        let segment = match &self.file {
            None => Map::in_memory(SEGMENT_BYTES)?,
            Some(file) => {
                // Written out before it is mapped, a full disk is an error here and not a SIGBUS later.
                // One large write would make the kernel cache it as one unit, and go through all of that on each fault.
                for page in (0..SEGMENT_BYTES).step_by(PAGE_BYTES) {
                    file.write_all_at(&[0; PAGE_BYTES], self.bytes() + page as u64)?;
                }
                Map::of(file, self.bytes(), SEGMENT_BYTES)?
            }
        };
        self.segments.push(segment);
        Ok(())
    }
}

fn offset_of(segment: usize) -> u64 {
    HEADER_BYTES as u64 + segment as u64 * SEGMENT_BYTES as u64
}

fn bytes_of(slot: u32) -> std::ops::Range<usize> {
    let within = slot % SEGMENT_MARKS;
    let start = (within / SECTOR_MARKS) as usize * SECTOR_BYTES + (within % SECTOR_MARKS) as usize * size_of::<Mark>();
    start..start + size_of::<Mark>()
}

/// Gives the file its name only once it is whole, so that a crash leaves no stump to refuse at the next start.
fn create(path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut page = [0; HEADER_BYTES];
    let header = Header { magic: MAGIC, version: VERSION, clean: 1, ..Header::zeroed() };
    page[..size_of::<Header>()].copy_from_slice(bytemuck::bytes_of(&header));
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(&page)?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => File::open(folder)?.sync_all(),
    }
}

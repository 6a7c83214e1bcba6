//! A volume with a page cache, which fails as Linux does.

use std::cell::RefCell;
use std::io;
use std::ops::Range;
use std::rc::Rc;

use crate::dice::Dice;
use crate::ledger::format::{HEADER_BYTES, Header};
use crate::ledger::log::{Disk, Target};
use crate::reached::{Reached, Sight};

const SECTOR: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ailment {
    /// So many in a hundred operations fail.
    Failing(u32),
    Full,
    /// `Writer` does not come back from it.
    Frozen,
}

#[derive(Default)]
struct File {
    cached: Vec<u8>,
    durable: Vec<u8>,
    dirty: Vec<Range<usize>>,
}

pub struct Volume {
    dice: Dice,
    /// By `Target`.
    files: [File; 2],
    /// What a power cut may bring back, while a rename is not synced.
    replaced: Option<File>,
    pub is_deleted: bool,
    pub ailment: Option<Ailment>,
    /// How many more operations the process lives to start.
    pub dies_after: Option<usize>,
    pub reached: Reached,
}

#[derive(Clone)]
pub struct Mount(pub Rc<RefCell<Volume>>);

fn put(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    file.resize(file.len().max(offset), 0);
    let (over, beyond) = bytes.split_at(bytes.len().min(file.len() - offset));
    file[offset..][..over.len()].copy_from_slice(over);
    file.extend_from_slice(beyond);
}

impl File {
    fn empty_ledger() -> Self {
        Self { cached: Header::EMPTY.encode().into(), durable: Header::EMPTY.encode().into(), dirty: Vec::new() }
    }

    fn flush(&mut self) {
        self.dirty.drain(..).for_each(|range| put(&mut self.durable, range.start, &self.cached[range]));
    }

    /// Some dirty sectors reach the disk, and all count as clean. True if that split a write.
    fn flush_some(&mut self, dice: &mut Dice) -> bool {
        let (share, mut is_torn) = (dice.pick(&[0, 50, 50, 100]), false);
        for range in self.dirty.drain(..) {
            is_torn |= share == 50 && range.start / SECTOR != (range.end - 1) / SECTOR;
            for start in (range.start / SECTOR * SECTOR..range.end).step_by(SECTOR).filter(|_| dice.percent(share)) {
                put(&mut self.durable, start, &self.cached[start..self.cached.len().min(start + SECTOR)]);
            }
        }
        is_torn
    }
}

impl Volume {
    pub fn mount(seed: u64) -> Mount {
        let (dice, files, reached) = (Dice::new(seed), [File::empty_ledger(), File::default()], Reached::default());
        let volume = Self { dice, files, replaced: None, is_deleted: false, ailment: None, dies_after: None, reached };
        Mount(Rc::new(RefCell::new(volume)))
    }

    pub fn cut_power(&mut self) {
        if let Some(old) = self.replaced.take().filter(|_| self.dice.percent(50)) {
            self.files[0] = old;
        }
        let ledger = &mut self.files[0];
        if ledger.flush_some(&mut self.dice) {
            self.reached.note(Sight::TornWrite);
        }
        ledger.cached.clone_from(&ledger.durable);
    }

    /// The ledger's bytes for a server that starts, which makes a new file if there is none.
    pub fn read(&mut self) -> Vec<u8> {
        if std::mem::take(&mut self.is_deleted) {
            (self.files[0], self.replaced) = (File::empty_ledger(), None);
        }
        self.files[0].cached.clone()
    }

    fn live(&mut self) -> io::Result<()> {
        match &mut self.dies_after {
            Some(0) => return Err(io::ErrorKind::Interrupted.into()),
            Some(left) => *left -= 1,
            None => {}
        }
        Ok(())
    }

    fn fails(&mut self) -> bool {
        matches!(self.ailment, Some(Ailment::Failing(share)) if self.dice.percent(share))
    }

    fn operate(&mut self) -> io::Result<()> {
        self.live()?;
        if self.fails() { Err(io::ErrorKind::Other.into()) } else { Ok(()) }
    }
}

impl Disk for Mount {
    fn write(&mut self, target: Target, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let (volume, offset) = (&mut *self.0.borrow_mut(), offset as usize);
        volume.live()?;
        let grows = offset + bytes.len() > volume.files[target as usize].cached.len();
        let fails = volume.fails() || grows && volume.ailment == Some(Ailment::Full);
        // A write can end early, but not within a sector.
        let end =
            if fails { (offset + volume.dice.below(bytes.len())) / SECTOR * SECTOR } else { offset + bytes.len() };
        if end > offset {
            let file = &mut volume.files[target as usize];
            put(&mut file.cached, offset, &bytes[..end - offset]);
            file.dirty.push(offset..end);
        }
        if fails {
            volume.reached.note(Sight::FailedWrite);
            return Err(io::ErrorKind::StorageFull.into());
        }
        Ok(())
    }

    fn sync(&mut self, target: Target) -> io::Result<()> {
        let volume = &mut *self.0.borrow_mut();
        volume.live()?;
        if volume.fails() {
            volume.files[target as usize].flush_some(&mut volume.dice);
            volume.reached.note(Sight::FailedSync);
            return Err(io::ErrorKind::Other.into());
        }
        volume.files[target as usize].flush();
        Ok(())
    }

    fn examine(&mut self) -> io::Result<(u64, [u8; HEADER_BYTES])> {
        let volume = self.0.borrow();
        let bytes = &volume.files[0].cached;
        let header = bytes.first_chunk().filter(|_| !volume.is_deleted).ok_or(io::ErrorKind::NotFound)?;
        Ok((bytes.len() as u64, *header))
    }

    fn create_draft(&mut self) -> io::Result<()> {
        self.discard_draft();
        self.0.borrow_mut().operate()
    }

    fn discard_draft(&mut self) {
        self.0.borrow_mut().files[1] = File::default();
    }

    fn rename_draft(&mut self) -> io::Result<()> {
        let volume = &mut *self.0.borrow_mut();
        volume.operate()?;
        volume.files.swap(0, 1);
        volume.replaced.get_or_insert(std::mem::take(&mut volume.files[1]));
        volume.is_deleted = false;
        volume.reached.note(Sight::Rewrite);
        Ok(())
    }

    fn sync_folder(&mut self) -> io::Result<()> {
        let volume = &mut *self.0.borrow_mut();
        volume.operate().map(|()| volume.replaced = None)
    }
}

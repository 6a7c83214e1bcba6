//! Finds a mark's record by its id, and hands out and takes back records.

use std::io;
use std::ops::Range;
use std::sync::atomic::{Ordering, compiler_fence};

use hashbrown::HashTable;

use super::file::{Records, SEGMENT_MARKS};
use super::map::prefetch;
use super::mark::{FREE, Id, Mark};

/// The index is in many parts so that growing one of them is over in a moment.
const SHARDS: usize = 256;

/// How many numbers a counter has issued in one second of the ledger's clock. All zero until its first call.
#[derive(Clone, Copy, Default)]
pub struct Pace {
    pub second: u32,
    pub numbers: u32,
}

impl Pace {
    /// Returns the numbers so far in `second`.
    #[inline(always)]
    pub fn count(&mut self, numbers: u32, second: u32) -> u32 {
        let before = if self.second == second { self.numbers } else { 0 };
        *self = Self { second, numbers: before.saturating_add(numbers) };
        self.numbers
    }
}

/// What is kept in memory about a segment of the file.
struct Segment {
    paces: Box<[Pace]>,
    /// No period in the segment ends before this millisecond.
    first_end: i64,
    near_full: u32,
}

pub struct Table {
    pub records: Records,
    index: Vec<HashTable<u32>>,
    segments: Vec<Segment>,
    free: Vec<u32>,
}

impl Table {
    /// Indexes the records that the header counts. They must be sound.
    pub fn new(records: Records) -> Self {
        let used = records.header().used;
        let index = (0..SHARDS).map(|_| HashTable::with_capacity(used as usize / SHARDS)).collect();
        let mut table = Self { records, index, segments: Vec::new(), free: Vec::new() };
        for slot in 0..used {
            let mark = *table.records.get(slot);
            if mark.kind == FREE {
                table.free.push(slot);
            } else if let Some(twin) = table.slot_of(mark.id) {
                // A power cut kept a record's new place and lost the freeing of its old one.
                table.records.get_mut(twin).raise_to(&mark);
                table.records.get_mut(slot).kind = FREE;
                table.free.push(slot);
            } else {
                table.enter(slot, &mark);
            }
        }
        table
    }

    pub fn len(&self) -> u32 {
        self.records.header().used - self.free.len() as u32
    }

    #[inline(always)]
    pub fn slot_of(&self, id: Id) -> Option<u32> {
        self.index[shard(id)].find(id.0[0], |&slot| self.records.get(slot).id == id).copied()
    }

    /// Starts to fetch the record that is most likely the one with this id. A single segment stays in cache anyway.
    #[inline(always)]
    pub fn expect(&mut self, id: Id) {
        if self.segments.len() > 1
            && let Some(&slot) = self.index[shard(id)].find(id.0[0], |_| true)
        {
            let mark = self.records.get(slot);
            prefetch(&mark.id);
            prefetch(&mark.kind);
            prefetch(self.pace(slot));
        }
    }

    #[inline(always)]
    pub fn pace(&mut self, slot: u32) -> &mut Pace {
        &mut self.segments[(slot / SEGMENT_MARKS) as usize].paces[(slot % SEGMENT_MARKS) as usize]
    }

    /// Makes sure that the next `insert` has a record to use.
    pub fn reserve(&mut self) -> io::Result<()> {
        if self.free.is_empty() && self.records.header().used / SEGMENT_MARKS == self.records.segments() {
            self.records.grow()?;
        }
        Ok(())
    }

    pub fn insert(&mut self, mark: &Mark) -> u32 {
        let used = self.records.header().used;
        let slot = self.free.pop().unwrap_or(used);
        // A process killed between any two of these stores leaves a free record or a whole one.
        *self.records.get_mut(slot) = Mark::freed(*mark);
        compiler_fence(Ordering::SeqCst);
        self.records.get_mut(slot).kind = mark.kind;
        compiler_fence(Ordering::SeqCst);
        self.records.header_mut().used = used.max(slot + 1);
        self.enter(slot, mark);
        *self.pace(slot) = Pace::default();
        slot
    }

    #[inline(always)]
    pub fn replace(&mut self, slot: u32, mark: &Mark) {
        *self.records.get_mut(slot) = *mark;
    }

    fn enter(&mut self, slot: u32, mark: &Mark) {
        let records = &self.records;
        self.index[shard(mark.id)].insert_unique(mark.id.0[0], slot, |&slot| records.get(slot).id.0[0]);
        let at = (slot / SEGMENT_MARKS) as usize;
        while self.segments.len() <= at {
            let paces = vec![Pace::default(); SEGMENT_MARKS as usize].into();
            self.segments.push(Segment { paces, first_end: i64::MAX, near_full: 0 });
        }
        self.note_end(slot);
    }

    /// To be called when a record may have been given a period.
    pub fn note_end(&mut self, slot: u32) {
        let (mark, segment) = (self.records.get(slot), &mut self.segments[(slot / SEGMENT_MARKS) as usize]);
        if mark.is_dated() {
            segment.first_end = segment.first_end.min(mark.ends_at);
        }
    }

    pub fn clear(&mut self) {
        self.records.header_mut().used = 0;
        self.index.fill_with(HashTable::new);
        (self.segments, self.free) = (Vec::new(), Vec::new());
    }

    /// How many segments have held a mark.
    pub fn segments(&self) -> usize {
        self.segments.len()
    }

    pub fn slots_in(&self, segment: usize) -> Range<u32> {
        let first = segment as u32 * SEGMENT_MARKS;
        first..(first + SEGMENT_MARKS).min(self.records.header().used)
    }

    pub fn segment_with_end_by(&self, millisecond: i64) -> Option<usize> {
        self.segments.iter().position(|segment| segment.first_end <= millisecond)
    }

    /// As of each segment's last sweep.
    pub fn near_full(&self) -> u32 {
        self.segments.iter().map(|segment| segment.near_full).sum()
    }

    /// Drops the chosen marks of a segment, noting their periods as forgotten, and counts the rest afresh.
    pub fn sweep(&mut self, segment: usize, millisecond: i64, drops: impl Fn(&Mark) -> bool) {
        let (mut first_end, mut near_full) = (i64::MAX, 0);
        for slot in self.slots_in(segment) {
            let mark = self.records.get(slot);
            if mark.kind == FREE {
                continue;
            }
            if drops(mark) {
                self.remove(slot);
            } else {
                first_end = if mark.is_dated() { first_end.min(mark.ends_at) } else { first_end };
                near_full += u32::from(mark.ends_at > millisecond && mark.is_near_full());
            }
        }
        (self.segments[segment].first_end, self.segments[segment].near_full) = (first_end, near_full);
    }

    fn remove(&mut self, slot: u32) {
        let mark = *self.records.get(slot);
        if mark.is_dated() {
            self.records.header_mut().forgotten.insert(mark.kind, mark.ends_at / 1000);
        }
        compiler_fence(Ordering::SeqCst);
        self.records.get_mut(slot).kind = FREE;
        if let Ok(entry) = self.index[shard(mark.id)].find_entry(mark.id.0[0], |&indexed| indexed == slot) {
            entry.remove();
        }
        self.free.push(slot);
    }
}

fn shard(id: Id) -> usize {
    id.0[1] as usize % SHARDS
}

//! What a keeper holds. The same entries in the same order give the same state on a primary, on a replica and from a
//! ledger, since a keeper decides nothing by itself.

use super::clock::Date;
use super::entry::{Entry, Owed, Record, Role, Roll, Standing};
use super::forgotten::Forgotten;
use super::mark::{Batch, Mark, Skip};
use super::pace::Pace;
use super::slot::Slots;
use super::table::Table;
use super::unseen::{self, Cause, Span, Unseen};
use crate::serial::calendar::Time;
use crate::serial::counter::UNUSED;

/// About how many bytes of marks go into one piece of a snapshot, an export or a handover.
pub const PIECE_BYTES: usize = 128 << 10;
const MOST_EXPORTS: usize = 1024;

pub struct Kept {
    pub marks: Table,
    pub age: u32,
    pub blanket: Option<Span>,
    pub unseen: Vec<Unseen>,
    pub forgotten: Forgotten,
    /// `None` outside a cluster, and until a node has first looked at its slots.
    pub slots: Option<Slots>,
    pub standing: Standing,
    pub roll: Roll,
    pub role: Role,
    /// The ids of the last exports, oldest first.
    pub exports: Vec<u64>,
    pub owed: Option<Owed>,
    /// Of the last batch.
    pub stamp: Option<u64>,
}

impl Kept {
    pub fn new(is_cluster: bool) -> Self {
        Self {
            marks: Table::new(is_cluster),
            age: 0,
            blanket: None,
            unseen: Vec::new(),
            forgotten: Forgotten::default(),
            slots: None,
            standing: Standing::default(),
            roll: Roll::default(),
            role: Role::default(),
            exports: Vec::new(),
            owed: None,
            stamp: None,
        }
    }

    /// `batch` is the one that carries the entry on to this server's own keepers.
    pub fn apply(&mut self, entry: Entry, batch: Batch) {
        let date = |second: i64, age| Date { wall: Time(second.saturating_mul(1_000_000)), age };
        match entry {
            Entry::Mark(record) => {
                let (name, mark) = (record.name(), self.mark_from(&record));
                self.marks.put(self.marks.find(name.id), name, Mark { batch, ..mark });
            }
            Entry::Drop(id) => self.marks.remove(id),
            Entry::Age(age) => self.age = age,
            Entry::Blanket(blanket) => self.blanket = blanket,
            Entry::TakeOver(second, age) => self.take_over(date(second, age), batch),
            Entry::Skip(numbers, second, age, id) => self.skip(numbers, id, date(second, age), batch),
            Entry::Flush => {
                self.marks.clear();
                (self.unseen, self.forgotten) = (Vec::new(), Forgotten::default());
            }
            Entry::Unseen(unseen) => self.unseen = unseen,
            Entry::Forgotten(forgotten) => self.forgotten = *forgotten,
            Entry::Slots(slots) => self.slots = slots,
            Entry::Standing(standing) => self.standing = standing,
            Entry::Roll(roll) => self.roll = roll,
            Entry::Role(role) => self.role = role,
            Entry::Exported(id) => {
                self.exports.drain(..self.exports.len().saturating_sub(MOST_EXPORTS - 1));
                self.exports.push(id);
            }
            Entry::Owed(owed) => self.owed = owed,
            Entry::Stamp(stamp) => self.stamp = stamp,
            Entry::ExportBegins(_) | Entry::ExportEnds | Entry::Welcome | Entry::Restarted => {}
        }
    }

    pub fn mark_from(&mut self, record: &Record) -> Mark {
        let unused = Mark::unused(self.marks.share(&record.shape), record.life);
        Mark { last: record.last, ceiling: record.ceiling, skip: record.skip, ..unused }
    }

    /// The second half of the rule: go on above every ceiling.
    fn take_over(&mut self, date: Date, batch: Batch) {
        let blanket = self.blanket.take();
        self.marks.for_each(|mark| {
            if blanket.is_some() || mark.has_reserve() {
                // The last primary may have dropped this mark, and taken its counter for a new one.
                let covered = mark.shape.under_blanket(mark.ceiling.max(mark.shape.before_start()));
                let is_covered = blanket.is_some() && mark.shape.style.is_some() && covered >= mark.shape.start;
                mark.skip_to(if is_covered { covered } else { mark.ceiling }, date.wall);
                // The mark of a reset has no shape to skip by. An empty skip leaves that to its next call.
                if blanket.is_some() && mark.is_blank() {
                    mark.skip = Some(Skip::new(&mark.shape, UNUSED, UNUSED, date.wall));
                }
                mark.life.renew(date);
                mark.batch = batch;
            }
            mark.pace = Pace::default();
        });
        if let Some(span) = blanket {
            self.note_unseen(Cause::Blanket, span, date);
        }
    }

    fn skip(&mut self, numbers: u64, id: u64, date: Date, batch: Batch) {
        self.marks.for_each(|mark| {
            let floor = if mark.floor() == UNUSED { mark.shape.before_start() } else { mark.floor() };
            mark.skip_to(mark.shape.after(floor, numbers.try_into().unwrap_or(i64::MAX)), date.wall);
            mark.batch = batch;
        });
        let second = date.wall.second();
        self.note_unseen(Cause::Operator { numbers, id }, Span { from: second, until: second }, date);
    }

    fn note_unseen(&mut self, cause: Cause, span: Span, date: Date) {
        let record = Unseen { cause, span, at: date.wall.second(), age: date.age, slots: self.slots.clone() };
        unseen::add(&mut self.unseen, record);
    }

    /// Appends the entries for all but the marks and what only the ledger holds.
    pub fn write_facts(&self, bytes: &mut Vec<u8>) {
        let facts = [
            Entry::Age(self.age),
            Entry::Blanket(self.blanket),
            Entry::Unseen(self.unseen.clone()),
            Entry::Forgotten(Box::new(self.forgotten.clone())),
            Entry::Slots(self.slots.clone()),
            Entry::Owed(self.owed.clone()),
            Entry::Standing(self.standing),
            Entry::Roll(self.roll.clone()),
        ];
        facts.iter().for_each(|fact| fact.append_to(bytes));
    }

    #[inline]
    pub fn record(&self, index: u32) -> Record<'_> {
        Record::new(self.marks.name(index), &self.marks[index])
    }

    /// Appends one piece of marks, from the index `from` on. Answers where the next piece starts, if one is left.
    pub fn write_marks(&self, from: u32, bytes: &mut Vec<u8>) -> Option<u32> {
        let full = bytes.len() + PIECE_BYTES;
        self.marks.indexes(from..u32::MAX).find(|&index| {
            let is_full = bytes.len() >= full;
            if !is_full {
                Entry::Mark(self.record(index)).append_to(bytes);
            }
            is_full
        })
    }
}

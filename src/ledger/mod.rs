//! The ledger: each counter's high-water mark, kept outside the keyspace in a mapped file.
//!
//! Moving a mark is a plain store, which the kernel keeps when the process dies. Where more than the
//! process is lost, the mark resumes from its ceiling. Nothing here knows Redis.
#![deny(unsafe_code)]

mod file;
mod forgotten;
mod life;
mod map;
mod mark;
mod sync;
mod table;

use std::time::Instant;

pub use life::Start;
use mark::{Clocks, FREE};
pub use mark::{Id, Mark, Usage, Width, most_headroom};
use sync::Syncer;
use table::Table;

use crate::serial::calendar::{Period, Time};
use crate::serial::error::{Result, invalid};

/// Seconds by which the clock of a lost primary may have been ahead of this one.
const CLOCK_SKEW: i64 = 2;

#[derive(Clone, Copy, Debug, Default)]
pub struct Limits {
    /// Seconds of traffic that a ceiling covers.
    pub window: u32,
    pub max_counters: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unsynced {
    Nothing,
    /// Synced within the second.
    Marks,
    /// Synced at the next tick, unless syncs are slow.
    Ceilings,
    /// Synced as soon as no other sync is under way.
    Overdue,
}

impl Unsynced {
    fn raise_to(&mut self, other: Self) {
        *self = other.max(*self);
    }
}

pub struct Ledger {
    table: Table,
    pub limits: Limits,
    syncer: Option<Syncer>,
    unsynced: Unsynced,
    synced_at: Option<Time>,
    steady: u32,
    /// When the ledger was opened, and what its clock read then.
    opened: (Instant, u32),
    next_sweep: usize,
}

/// The result of looking a counter up.
#[derive(Clone, Copy)]
pub struct Found {
    id: Id,
    slot: Option<u32>,
    /// `None` also where the record is from an earlier life of the counter.
    pub mark: Option<Reading>,
}

/// What a command needs of a mark.
#[derive(Clone, Copy)]
pub struct Reading {
    pub last: i64,
    pub ceiling: i64,
    /// Whether it was moved to its ceiling, and has issued nothing since.
    pub is_resumed: bool,
}

impl Found {
    pub fn nothing(id: Id) -> Self {
        Self { id, slot: None, mark: None }
    }
}

/// How a replica is to take marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    Raise,
    /// The counter has started again.
    Replace,
}

pub struct Advanced {
    /// What replicas have to be told.
    pub news: Option<(Update, Mark)>,
    pub became_near_full: bool,
}

pub struct Figures {
    pub counters: u32,
    pub near_full: u32,
    pub bytes: u64,
    pub synced_at: Option<Time>,
}

impl Ledger {
    fn clocks(&self, wall: Time) -> Clocks {
        Clocks { wall, steady: self.steady }
    }

    /// Lets the wait for a mark that is not in the processor's cache overlap the server's wait for the key.
    #[inline(always)]
    pub fn expect(&mut self, id: Id) {
        self.table.expect(id);
    }

    /// Looks a counter up for a primary, resuming a mark that another primary left.
    #[inline(always)]
    pub fn find(&mut self, id: Id, period: Option<&Period>, now: Time) -> Found {
        let Some(slot) = self.table.slot_of(id) else { return Found::nothing(id) };
        let mark = self.resumed(slot);
        let reading = Reading { last: mark.last, ceiling: mark.ceiling, is_resumed: mark.is_resumed() };
        let lapsed = now.millisecond() > mark.ends_at && self.has_lapsed(slot, period);
        Found { id, slot: Some(slot), mark: (!lapsed).then_some(reading) }
    }

    #[inline(always)]
    fn resumed(&mut self, slot: u32) -> &Mark {
        let mark = self.table.records.get_mut(slot);
        if mark.is_inherited() {
            mark.resume(self.limits.window);
            self.unsynced.raise_to(Unsynced::Ceilings);
        }
        mark
    }

    /// Whether a mark that has ended by the wall clock leaves the counter free to start again.
    #[cold]
    fn has_lapsed(&mut self, slot: u32, period: Option<&Period>) -> bool {
        let mark = *self.table.records.get(slot);
        if mark.is_dated() {
            return period.is_some_and(|period| mark.is_from_before(period));
        }
        // A clock that jumps ahead is not idle time. The ledger's own can tell only for calls that it saw.
        self.table.pace(slot).second == 0 || mark.has_steadily_ended(self.read_steady_clock())
    }

    /// Whether a period without a mark may have had one.
    pub fn may_have_forgotten(&self, period: &Period, now: Time) -> bool {
        period.end <= now.second() || self.table.records.header().forgotten.contains(period.unit as u8, period.end)
    }

    /// Notes that this server goes on from a state that may lack the last calls.
    pub fn take_over(&mut self, now: Time) {
        self.table.records.header_mut().takeover = now.second();
        self.unsynced.raise_to(Unsynced::Ceilings);
    }

    /// Whether those lost calls may have opened this period.
    pub fn began_before_takeover(&self, period: &Period) -> bool {
        let takeover = self.table.records.header().takeover;
        takeover != 0 && self.limits.window > 0 && period.start - CLOCK_SKEW <= takeover
    }

    /// Makes sure that `advance` cannot fail.
    #[inline(always)]
    pub fn make_room(&mut self, found: &Found, now: Time) -> Result<()> {
        if found.slot.is_some() { Ok(()) } else { self.make_room_for_new(now) }
    }

    fn make_room_for_new(&mut self, now: Time) -> Result<()> {
        const MOST_SEGMENTS: usize = 16;
        let (max, now) = (self.limits.max_counters, now.millisecond());
        for _ in 0..MOST_SEGMENTS {
            if self.table.len() < max {
                break;
            }
            let Some(segment) = self.table.segment_with_end_by(now) else { break };
            self.table.sweep(segment, now, |mark| mark.is_dated() && mark.ends_at <= now);
        }
        if self.table.len() >= max {
            return Err(invalid!(
                "no room for a new counter, as the ledger holds {max} running ones: raise seqno.max-counters"
            ));
        }
        self.table.reserve().map_err(|error| {
            invalid!("no room for a new counter, as the ledger cannot grow ({error}): free disk space")
        })
    }

    #[inline(always)]
    pub fn advance(&mut self, found: &Found, usage: &Usage, now: Time) -> Advanced {
        let clocks = self.clocks(now);
        let slot = match found.slot {
            Some(slot) if found.mark.is_some() => slot,
            slot => self.put(slot, &Mark::unused(found.id)),
        };
        let pace = self.table.pace(slot).count(usage.numbers, clocks.steady);
        let mark = self.table.records.get_mut(slot);
        let changed = mark.advance(usage, pace, self.limits.window, clocks);
        let became_near_full = mark.becomes_near_full();
        self.unsynced.raise_to(if changed { Unsynced::Ceilings } else { Unsynced::Marks });

        let update = if found.slot.is_some() && found.mark.is_none() { Update::Replace } else { Update::Raise };
        let news = changed.then_some((update, *mark));
        if changed {
            self.table.note_end(slot);
        }
        Advanced { news, became_near_full }
    }

    /// Starts a counter again. A dated one keeps an empty mark, which opens its period even if that has ended.
    pub fn reset(&mut self, found: &Found, period: Option<&Period>, now: Time) -> Mark {
        let mut mark = Mark::unused(found.id);
        let usage =
            Usage { last: mark.last, numbers: 0, step: 0, limit: None, period, expiry: Some(now.millisecond()) };
        mark.advance(&usage, 0, 0, self.clocks(now));
        self.put(found.slot, &mark);
        self.unsynced.raise_to(Unsynced::Ceilings);
        mark
    }

    #[inline(always)]
    fn put(&mut self, slot: Option<u32>, mark: &Mark) -> u32 {
        match slot {
            Some(slot) => {
                self.table.replace(slot, mark);
                slot
            }
            None => self.table.insert(mark),
        }
    }

    pub fn clear(&mut self) {
        self.table.clear();
        let header = self.table.records.header_mut();
        (header.takeover, header.forgotten) = (0, bytemuck::Zeroable::zeroed());
        self.unsynced.raise_to(Unsynced::Ceilings);
    }

    /// The marks of one segment for a replica, or `None` past the last.
    pub fn export(&mut self, segment: usize) -> Option<Vec<Mark>> {
        (segment < self.table.segments()).then(|| {
            self.table.slots_in(segment).map(|slot| *self.resumed(slot)).filter(|mark| mark.kind != FREE).collect()
        })
    }

    /// Takes in a primary's marks: as many as there is room for.
    pub fn import(&mut self, update: Update, marks: &[u8], now: Time) -> Result<()> {
        let marks = marks.chunks(size_of::<Mark>()).map(|bytes| bytemuck::try_pod_read_unaligned::<Mark>(bytes).ok());
        let mut outcome = Ok(());
        for mark in marks {
            let mark = mark.filter(|mark| mark.is_sound() && mark.kind != FREE);
            let mark =
                mark.ok_or_else(|| invalid!("the primary's marks are unreadable: upgrade seqno on this replica"))?;
            let slot = self.table.slot_of(mark.id);
            if slot.is_none() {
                outcome = outcome.and_then(|()| self.make_room_for_new(now));
                if outcome.is_err() {
                    continue;
                }
            }
            let own = slot.filter(|_| update == Update::Raise).map(|slot| self.table.records.get(slot));
            self.put(slot, &mark.inherit(own, self.clocks(now)));
            self.unsynced.raise_to(Unsynced::Ceilings);
        }
        outcome
    }

    pub fn figures(&self) -> Figures {
        let table = &self.table;
        Figures {
            counters: table.len(),
            near_full: table.near_full(),
            bytes: table.records.bytes(),
            synced_at: self.synced_at,
        }
    }
}

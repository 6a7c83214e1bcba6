//! A ledger's start, its upkeep and its end.

use std::io;
use std::path::Path;
use std::time::Instant;

use super::file::{Fault, Records, SEGMENT_MARKS};
use super::mark::FREE;
use super::sync::Syncer;
use super::table::Table;
use super::{Ledger, Limits, Unsynced};
use crate::serial::calendar::Time;

/// Segments searched for overdue marks on each tick.
const SWEPT_PER_TICK: usize = 2;

/// The state in which the last server left the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// It stopped cleanly, or it died and the kernel kept its writes.
    Exact,
    /// The machine went down with it, so the file may be up to a sync old.
    PowerCut,
}

impl Ledger {
    /// Opens the file at an absolute `path`, or without one keeps the marks in memory.
    pub fn open(path: Option<&Path>, limits: Limits, now: Time) -> Result<(Self, Start), Fault> {
        let mut records = path.map_or_else(|| Ok(Records::in_memory()?), Records::open)?;
        let (header, boot_id) = (*records.header(), boot_id());
        let is_exact = path.is_none() || header.clean == 1 || Some(header.boot_id) == boot_id;
        let start = if is_exact { Start::Exact } else { Start::PowerCut };

        // A power cut can lose the file's last growth, and with it only records that were never synced.
        let used = header.used.min(records.segments().saturating_mul(SEGMENT_MARKS));
        if used < header.used && is_exact {
            return Err(Fault::Truncated);
        }
        if !(0..used).all(|slot| records.get(slot).is_sound()) {
            return Err(Fault::Damaged);
        }

        records.header_mut().used = used;
        let mut takes_over = !is_exact;
        for slot in 0..used {
            let mark = records.get_mut(slot);
            takes_over |= mark.kind != FREE && mark.is_inherited();
            if !is_exact && mark.kind != FREE {
                // This server may have been promoted, and have gone on from the ceiling, after the last sync.
                if mark.is_inherited() {
                    mark.resume(limits.window);
                }
                mark.resume(limits.window);
            }
        }
        let mut ledger = Self {
            table: Table::new(records),
            limits,
            syncer: None,
            unsynced: Unsynced::Nothing,
            synced_at: None,
            steady: header.steady_clock.saturating_add(1),
            opened: (Instant::now(), header.steady_clock.saturating_add(1)),
            next_sweep: 0,
        };
        if takes_over {
            ledger.take_over(now);
        }
        ledger.stamp(boot_id.unwrap_or([0; 36]), 0)?;
        if path.is_some() {
            (ledger.syncer, ledger.synced_at) = (Some(Syncer::start()?), Some(now));
        }
        Ok((ledger, start))
    }

    /// Puts the records on disk, and only then the header that vouches for them.
    fn stamp(&mut self, boot_id: [u8; 36], clean: u32) -> io::Result<()> {
        let records = &mut self.table.records;
        let Some(file) = records.file.clone() else { return Ok(()) };
        file.sync_data()?;
        let segments = records.segments();
        let header = records.header_mut();
        (header.boot_id, header.clean, header.segments) = (boot_id, clean, segments);
        file.sync_data()
    }

    pub fn close(mut self) -> io::Result<()> {
        if let Some(syncer) = self.syncer.take() {
            syncer.stop();
        }
        self.stamp(self.table.records.header().boot_id, 1)
    }

    /// To be called several times a second: moves the ledger's clock, drops overdue marks and starts syncs.
    /// Returns the failure of a sync, which is then tried again.
    pub fn tick(&mut self, now: Time) -> io::Result<()> {
        self.steady = self.read_steady_clock();
        let new_second = self.table.records.header().steady_clock != self.steady;
        if new_second {
            self.table.records.header_mut().steady_clock = self.steady;
        }

        let clocks = self.clocks(now);
        for _ in 0..self.table.segments().min(SWEPT_PER_TICK) {
            self.next_sweep = (self.next_sweep + 1) % self.table.segments();
            self.table.sweep(self.next_sweep, now.millisecond(), |mark| mark.is_overdue(clocks));
        }

        let Some(syncer) = &mut self.syncer else { return Ok(()) };
        if let Some(outcome) = syncer.finished() {
            self.table.records.header_mut().segments = outcome.inspect_err(|_| self.unsynced = Unsynced::Ceilings)?;
            self.synced_at = Some(now);
        }
        self.unsynced = match self.unsynced {
            Unsynced::Marks | Unsynced::Ceilings if new_second => Unsynced::Overdue,
            unsynced => unsynced,
        };
        let is_due = self.unsynced == Unsynced::Overdue || self.unsynced == Unsynced::Ceilings && syncer.is_rested();
        if is_due && syncer.is_idle() {
            syncer.begin(self.table.records.sync());
            self.unsynced = Unsynced::Nothing;
        }
        Ok(())
    }

    pub(super) fn read_steady_clock(&self) -> u32 {
        self.opened.1.saturating_add(self.opened.0.elapsed().as_secs() as u32)
    }
}

fn boot_id() -> Option<[u8; 36]> {
    std::fs::read("/proc/sys/kernel/random/boot_id").ok()?.first_chunk().copied()
}

//! What time alone brings about: reserves shrink, the blanket comes off, marks end, silent replicas are given up.

use super::clock::{Now, SECOND};
use super::entry::Entry;
use super::life::Life;
use super::pace::{self, Pace};
use super::state::{Busy, Rule, WINDOW_ALONE};
use super::table::CHUNK;
use crate::serial::error::{Result, invalid};

/// The most that is done in one go, which keeps it to about a millisecond.
const REVIEWS: usize = 4000;
const SWEPT_CHUNKS: u32 = 8;
/// How long a review may wait behind one that is due later.
const LATE: i64 = SECOND / 4;

impl Rule {
    /// To be called every `period` microseconds, about ten times a second, after `observe`.
    pub fn tick(&mut self, period: i64, now: Now) {
        self.notice_freeze(now);
        self.clock.tick(now, period);
        self.may_find_room = true;
        self.sweep(now);
        if self.is_replica() {
            return;
        }
        let (tenure, roll, running) = (&mut self.tenure, &self.kept.roll, self.clock.read(now));
        tenure.roster.give_up_silent(running, |silence| tenure.witnesses.vouch(roll, silence, running));
        if self.limits.window == 0 {
            tenure.roster.give_up_overdue();
        }
        if !self.wants_hellos(now) {
            self.tenure.witnesses.stop_listening();
        }
        self.settle(now);
        self.review_blanket(now);
        self.review_reserves(now);
    }

    pub(super) fn notice_freeze(&mut self, now: Now) {
        if self.clock.was_frozen(now) {
            self.clock.resume(now);
            if self.has_roster() {
                let batch = self.publish_age(now);
                self.journal.await_batch(batch);
                self.tenure.roster.wake(batch, self.clock.read(now));
                self.tenure.witnesses.forget_what_was_heard();
            }
        }
    }

    pub(super) fn review_blanket(&mut self, now: Now) {
        let running = self.running(now);
        if let Some(record) = self.tenure.blanket.next_record(now.wall.second(), running, self.journal.open) {
            let batch = self.publish(Entry::Blanket(record));
            self.journal.await_batch(batch);
        }
    }

    /// Reserves that were earned over a longer window are too large for a shorter one.
    pub(super) fn review_window(&mut self) {
        let window = if self.waits_for_replicas() { i64::from(self.limits.window) * SECOND } else { WINDOW_ALONE };
        if window < std::mem::replace(&mut self.tenure.window, window) {
            self.give_back_reserves();
        }
    }

    pub fn is_review_due(&self, now: Now) -> bool {
        self.tenure.busy.front().is_some_and(|busy| busy.history.due <= now.steady)
    }

    /// Shrinks the reserves that traffic no longer earns. To be called again while `is_review_due`.
    pub fn review_reserves(&mut self, now: Now) {
        let mut is_in_order = true;
        for _ in 0..REVIEWS {
            let Some(mut busy) = self.is_review_due(now).then(|| self.tenure.busy.pop_front()).flatten() else {
                break;
            };
            if !self.is_still_busy(&busy) {
                continue;
            }
            let (index, mark) = (busy.index, &mut self.kept.marks[busy.index]);
            busy.history.review(&mut mark.pace, now.steady, self.tenure.window);
            let ahead =
                |hundredths: i64| mark.shape.after(mark.floor(), i64::from(mark.pace.issued) * hundredths / 100);
            // A quiet counter's keepers must have its last value, even if it has just used its reserve up.
            let ceiling = (!mark.pace.is_busy || mark.ceiling > ahead(pace::MOST)).then(|| ahead(pace::RENEWED));
            if mark.pace.is_busy {
                is_in_order &= self.tenure.busy.back().is_none_or(|last| last.history.due <= busy.history.due + LATE);
                self.tenure.busy.push_back(busy);
            }
            if let Some(ceiling) = ceiling {
                self.publish_mark(index, ceiling);
            }
        }
        // Counters catch up on a freeze by different numbers of reviews.
        if !is_in_order {
            self.tenure.busy.make_contiguous().sort_by_key(|busy| busy.history.due);
        }
    }

    pub(super) fn give_back_reserves(&mut self) {
        for busy in std::mem::take(&mut self.tenure.busy) {
            if self.is_still_busy(&busy) {
                self.kept.marks[busy.index].pace = Pace::default();
                self.publish_mark(busy.index, self.kept.marks[busy.index].floor());
            }
        }
    }

    fn is_still_busy(&self, busy: &Busy) -> bool {
        self.kept.marks.holds(busy.index, busy.id) && self.kept.marks[busy.index].pace.is_busy
    }

    fn is_full(&self) -> bool {
        let marks = &self.kept.marks;
        marks.len() >= self.limits.max_counters || self.limits.max_bytes.is_some_and(|most| marks.bytes() >= most)
    }

    pub(super) fn make_room(&mut self, now: Now) -> Result<()> {
        if self.is_full() && self.may_find_room {
            self.sweep(now);
            self.may_find_room = !self.is_full();
        }
        match self.kept.marks.len() {
            _ if !self.is_full() => Ok(()),
            held if held >= self.limits.max_counters => {
                Err(invalid!("no room for a new counter, as the ledger holds {held}: raise seqno.max-counters"))
            }
            held => Err(invalid!(
                "no room for a new counter, as the marks of {held}, which cannot be evicted, have their share of \
                 maxmemory: raise maxmemory"
            )),
        }
    }

    /// Goes through the next few chunks. A primary drops the marks that are over, and when full those that are spent.
    fn sweep(&mut self, now: Now) {
        let (chunks, date, is_full) = (self.kept.marks.end().div_ceil(CHUNK), self.date(now), self.is_full());
        self.near_full.resize(chunks as usize, 0);
        let (mut dropped, mut forgotten) = (Vec::new(), None);
        for _ in 0..chunks.min(SWEPT_CHUNKS) {
            self.next_sweep = (self.next_sweep + 1) % chunks;
            let (marks, mut near_full) = (&self.kept.marks, 0);
            for index in marks.indexes(self.next_sweep * CHUNK..(self.next_sweep + 1) * CHUNK) {
                let mark = &marks[index];
                let ends = mark.life.is_over(date) || is_full && mark.life.spent_at() <= now.wall.second();
                if ends && !self.is_replica() {
                    dropped.push(marks.name(index).id);
                    if let Life::Dated { unit, end, .. } = mark.life {
                        let forgotten = forgotten.get_or_insert_with(|| Box::new(self.kept.forgotten.clone()));
                        forgotten.insert(unit, end, mark.shape.zone_offset);
                    }
                } else {
                    near_full += u32::from(mark.is_near_full(date));
                }
            }
            self.near_full[self.next_sweep as usize] = near_full;
        }
        if let Some(forgotten) = forgotten.filter(|forgotten| **forgotten != self.kept.forgotten) {
            self.publish(Entry::Forgotten(forgotten));
        }
        dropped.into_iter().for_each(|id| _ = self.publish(Entry::Drop(id)));
    }
}

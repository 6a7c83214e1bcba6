//! The commands that change counters without taking numbers. Each answers the batch that its reply has to wait for.

use super::calls::{Call, Found};
use super::clock::Now;
use super::entry::{Entry, Standing};
use super::life::{Life, margin};
use super::mark::{Batch, Shape, UNCONFIRMED};
use super::state::Rule;
use super::table::Name;
use crate::serial::calendar::Unit;
use crate::serial::counter::UNUSED;
use crate::serial::error::Result;

impl Rule {
    /// Raises the counter to `last`, which is at least `found.last`. `expiry` is the one left on its key.
    pub fn seed(&mut self, call: &Call, found: &Found, last: i64, expiry: Option<i64>) -> Result<Option<Batch>> {
        let life = self.life_after(call, found, expiry);
        if let Some(mark) = found.live().map(|index| &self.kept.marks[index])
            && (mark.last, mark.life) == (last, life)
            && mark.confirmed_by(self.journal.confirmed) >= last
        {
            return Ok(None);
        }
        self.check_keepers(call.now)?;
        let batch = self.raise(call, found, last, expiry)?;
        Ok(self.await_change(batch))
    }

    fn life_after(&self, call: &Call, found: &Found, expiry: Option<i64>) -> Life {
        let before = found.live().map(|index| &self.kept.marks[index].life);
        Life::after_call(before, call.period, expiry, self.date(call.now))
    }

    pub(super) fn raise(&mut self, call: &Call, found: &Found, last: i64, expiry: Option<i64>) -> Result<Batch> {
        let shape = found.live().map_or(Shape { style: None, ..*call.shape }, |index| *self.kept.marks[index].shape);
        let (index, _) = self.open_mark(call, found, shape, self.life_after(call, found, expiry))?;
        let mark = &mut self.kept.marks[index];
        (mark.last, mark.skip, mark.confirmed, mark.batch) = (last, found.skip, UNCONFIRMED, self.journal.open);
        let ceiling = mark.floor();
        Ok(self.publish_mark(index, ceiling))
    }

    /// For a `ONCE` token that is answered again. `first_wait` is what the call that made it had to wait for, if
    /// that was in this tenure. An earlier one may have reached the key and not the mark.
    pub fn replay(
        &mut self,
        call: &Call,
        found: &Found,
        expiry: Option<i64>,
        first_wait: Option<Batch>,
    ) -> Result<Option<Batch>> {
        if let Some(why) = self.kept.standing.stale {
            return Err(why.refusal());
        }
        let mark = found.live().map(|index| &self.kept.marks[index]);
        let ends_early =
            mark.is_some_and(|mark| matches!(mark.life, Life::Idle { ends_at, .. } if Some(ends_at) < expiry));
        if found.last > mark.map_or(UNUSED, |mark| mark.floor()) || ends_early {
            return self.seed(call, found, found.last, expiry);
        }
        let of_mark = mark.filter(|mark| mark.confirmed == UNCONFIRMED).map(|mark| mark.batch);
        let batch = first_wait.max(of_mark).unwrap_or(0).max(self.tenure.first_batch);
        if batch > self.journal.confirmed {
            self.check_keepers(call.now)?;
        }
        Ok(self.journal.await_batch(batch))
    }

    /// Starts a counter again. It keeps an empty mark, which opens its period and stands against any skip that is
    /// due to counters without one.
    pub fn reset(&mut self, call: &Call, found: &Found) -> Result<Option<Batch>> {
        let mark = found.live().map(|index| &self.kept.marks[index]);
        let is_empty = match mark {
            Some(mark) => mark.is_blank() && mark.batch <= self.journal.confirmed,
            None => found.index.is_none() && call.period.is_none() && self.kept.unseen.is_empty(),
        };
        if is_empty && call.stored.is_none() {
            return Ok(None);
        }
        self.check_keepers(call.now)?;
        let kept_for = if call.period.is_some() { 0 } else { margin(Unit::Day) * 1000 };
        let fresh = Found::key_alone(found.index, None);
        let batch = self.raise(call, &fresh, UNUSED, Some(call.now.wall.millisecond() + kept_for))?;
        Ok(self.await_change(batch))
    }

    /// Forgets every mark.
    pub fn flush(&mut self, now: Now) -> Result<Option<Batch>> {
        self.check_keepers(now)?;
        self.publish(Entry::Flush);
        self.near_full.clear();
        Ok(self.end_staleness())
    }

    /// Makes every counter skip `numbers`. `key_of` reads a counter's key, which can be ahead of a stale mark.
    pub fn skip(&mut self, numbers: u64, key_of: impl Fn(Name) -> Option<i64>, now: Now) -> Result<Option<Batch>> {
        if numbers == 0 && self.kept.standing.stale.is_none() {
            return Ok(None);
        }
        self.check_keepers(now)?;
        if numbers > 0 {
            let marks = &self.kept.marks;
            let ahead = |index| Some((index, key_of(marks.name(index)).filter(|&key| key > marks[index].last)?));
            for (index, key) in marks.indexes(0..u32::MAX).filter_map(ahead).collect::<Vec<_>>() {
                let mark = &mut self.kept.marks[index];
                (mark.skip, mark.last) = (mark.skip_beside(key), key);
                let ceiling = mark.floor();
                self.publish_mark(index, ceiling);
            }
            // Keepers skip from the last value that they were sent.
            self.give_back_reserves();
            let id = self.new_id();
            self.publish(Entry::Skip(numbers, now.wall.second(), self.date(now).age, id));
            self.skip_in_awaited_slots(numbers, now);
        }
        Ok(self.end_staleness())
    }

    fn end_staleness(&mut self) -> Option<Batch> {
        let batch = self.publish(Entry::Standing(Standing { stale: None, ..self.kept.standing }));
        self.await_change(batch)
    }

    fn await_change(&mut self, batch: Batch) -> Option<Batch> {
        self.tenure.operator_batch = batch;
        self.journal.await_batch(batch)
    }
}

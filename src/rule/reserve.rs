//! The short way through the rule, for most calls of a busy counter: there is nothing to heal, skip, refuse or tell
//! the keepers. `Rule::take` would come to the same, at three times the cost.

use super::clock::Now;
use super::life::Life;
use super::mark::{Id, Shape};
use super::pace;
use super::state::Rule;
use crate::serial::calendar::Period;

/// What a call takes.
#[derive(Clone, Copy)]
pub struct Usage {
    pub last: i64,
    pub numbers: u32,
    /// The expiry that it leaves on the key, in milliseconds.
    pub expiry: Option<i64>,
}

/// A mark whose reserve covers a call.
pub struct Reserved(pub(super) u32);

impl Rule {
    /// These two answer memory that a call for this counter will read, in that order, for the caller to prefetch.
    #[inline(always)]
    pub fn bucket_memory(&self, id: Id) -> Option<&impl Sized> {
        self.kept.marks.distant_bucket(id)
    }

    #[inline(always)]
    pub fn mark_memory(&self, id: Id) -> Option<&impl Sized> {
        self.kept.marks.guess(id)
    }

    /// `stored` is the value of the counter's key, which `usage` follows.
    #[inline(always)]
    pub fn reserve_for(
        &self,
        id: Id,
        shape: &Shape,
        period: Option<&Period>,
        stored: i64,
        usage: &Usage,
        now: Now,
    ) -> Option<Reserved> {
        let index = self.kept.marks.find(id)?;
        let mark = &self.kept.marks[index];
        let least = (i64::from(mark.pace.issued) * self.least_reserve() / 100).checked_mul(shape.step)?;
        let is_covered = mark.pace.is_busy
            && stored == mark.last
            && usage.last <= mark.confirmed_by(self.journal.confirmed)
            && mark.ceiling - usage.last > least
            && *mark.shape == *shape
            && mark.life.allows(period, usage.expiry, now.wall)
            && !shape.is_near_full(usage.last)
            && (!self.is_cluster || self.kept.marks.slot(index).is_some_and(|slot| self.has_slot(slot)));
        is_covered.then_some(Reserved(index))
    }

    #[inline(always)]
    pub fn spend(&mut self, Reserved(index): Reserved, usage: &Usage, now: Now) {
        if let life @ Life::Idle { .. } = self.kept.marks[index].life {
            self.kept.marks[index].life = Life::after_call(Some(&life), None, usage.expiry, self.date(now));
        }
        let mark = &mut self.kept.marks[index];
        mark.last = usage.last;
        mark.pace.count(usage.numbers, now.steady);
    }

    /// In hundredths of the numbers issued in the window.
    #[inline]
    pub(super) fn least_reserve(&self) -> i64 {
        if self.waits_for_replicas() { pace::LEAST_WITH_REPLICAS } else { pace::LEAST_ALONE }
    }
}

//! What the rule tells an operator. Nothing here changes anything.

use super::calls::Found;
use super::clock::Now;
use super::entry::{Role, Staleness};
use super::mark::{Mark, Skip};
use super::state::{Progress, Rule};
use super::table::Name;
use crate::serial::counter::UNUSED;

/// One counter, as `SEQNO.INFO` and `SEQNO.SCAN` show it.
pub struct Reading {
    pub last: Option<i64>,
    pub ceiling: Option<i64>,
    pub limit: Option<i64>,
    pub period_end: Option<i64>,
    pub skip: Option<Skip>,
}

pub struct Figures {
    pub counters: u32,
    pub near_full: u32,
    pub replicas: usize,
    pub replicas_overdue: usize,
    pub is_disk_overdue: bool,
    pub is_caught_up: bool,
    pub is_stale: bool,
    pub has_blanket: bool,
}

impl Reading {
    fn new(mark: Option<&Mark>, last: i64, skip: Option<Skip>) -> Self {
        let used = |value: i64| (value != UNUSED).then_some(value);
        Self {
            last: used(last),
            ceiling: used(mark.map_or(UNUSED, |mark| mark.ceiling).max(skip.map_or(UNUSED, |skip| skip.to))),
            limit: mark.and_then(|mark| mark.shape.limit),
            period_end: mark.and_then(|mark| mark.life.period_end()),
            skip: skip.filter(|skip| skip.to != UNUSED),
        }
    }
}

impl Rule {
    /// A replica goes by the key for the last value, and shows the rest of its mark.
    pub fn reading(&self, name: Name, found: &Found) -> Reading {
        let index = if self.is_replica() { self.kept.marks.find(name.id) } else { found.live() };
        let mark = index.map(|index| &self.kept.marks[index]);
        Reading::new(mark, found.last, mark.map_or(found.skip, |mark| mark.skip_beside(found.last)))
    }

    /// Every mark has an index below this, which it keeps for as long as it exists.
    pub fn end_of_marks(&self) -> u32 {
        self.kept.marks.end()
    }

    /// The name of the counter at an index, if there is one. `near_full` keeps those past 80% of their range.
    pub fn counter_at(&self, index: u32, near_full: bool, now: Now) -> Option<Name<'_>> {
        let (marks, date) = (&self.kept.marks, self.date(now));
        let mark = &marks[marks.indexes(index..index + 1).next()?];
        let is_shown = mark.floor() != UNUSED && !mark.life.has_lapsed(None, date);
        Some(marks.name(index))
            .filter(|name| is_shown && !name.key.is_empty() && (!near_full || mark.is_near_full(date)))
    }

    /// `stored` is the value of the counter's key.
    pub fn reading_at(&self, index: u32, stored: Option<i64>) -> Reading {
        let (mark, stored) = (&self.kept.marks[index], stored.unwrap_or(UNUSED));
        Reading::new(Some(mark), mark.last.max(stored), mark.skip_beside(stored))
    }

    /// Whether this is a replica that has had no message of this release from its primary.
    pub fn follows_plain_primary(&self) -> bool {
        self.is_replica() && self.kept.role == Role::PlainReplica
    }

    pub fn staleness(&self) -> Option<Staleness> {
        self.kept.standing.stale
    }

    pub fn figures(&self, now: Now) -> Figures {
        let is_stale = self.kept.standing.stale.is_some();
        Figures {
            counters: self.kept.marks.len(),
            near_full: self.near_full.iter().sum(),
            replicas: self.tenure.roster.addresses().len(),
            replicas_overdue: self.tenure.roster.count_late(self.journal.given_up),
            is_disk_overdue: self.journal.is_disk_overdue(self.running(now)),
            is_caught_up: !is_stale && self.progress.is_none_or(|progress| progress == Progress::CaughtUp),
            is_stale,
            has_blanket: self.kept.blanket.is_some(),
        }
    }
}

//! Skips that are due to counters which have no mark yet.

use serde::{Deserialize, Serialize};

use super::clock::{Date, clamp};
use super::mark::Shape;
use super::slot::Slots;
use crate::serial::calendar::{Period, Time};

/// How many records are kept apart. Beyond that the oldest are joined, which can only skip more.
const MOST_RECORDS: usize = 32;

/// Seconds on the wall clock of the primary that named them, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    pub from: i64,
    pub until: i64,
}

impl Span {
    pub fn meets(&self, period: &Period) -> bool {
        period.start <= self.until && period.end > self.from
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// A primary was lost with its blanket on, and may have issued the first numbers of any new counter.
    Blanket,
    /// `SEQNO.SKIP`. The id tells it from others when its record comes back with a slot.
    Operator { numbers: u64, id: u64 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unseen {
    pub cause: Cause,
    /// It applies to the periods that were running then.
    pub span: Span,
    /// When it was decided, in Unix seconds and by the ledger's age.
    pub at: i64,
    pub age: u32,
    /// In a cluster, the slots that it applies to.
    pub slots: Option<Slots>,
}

/// What is known of a counter without a mark.
pub struct Stranger<'a> {
    pub period: Option<&'a Period>,
    pub ttl: Option<i64>,
    pub shape: &'a Shape,
    pub stored: Option<i64>,
    pub slot: Option<u32>,
}

impl Unseen {
    /// The same record by the age of another ledger, which is `older` by so many seconds.
    pub fn moved(self, older: i64) -> Self {
        Self { age: clamp(i64::from(self.age) + older), ..self }
    }

    fn has(&self, slot: u32) -> bool {
        self.slots.as_ref().is_none_or(|slots| slots.contains(slot))
    }

    fn applies_to(&self, counter: &Stranger, date: Date) -> bool {
        let may_be_running = |ttl: i64| {
            date.wall.second() <= self.span.until.max(self.at).saturating_add(ttl)
                || i64::from(date.age) <= i64::from(self.age) + ttl
        };
        counter.slot.is_none_or(|slot| self.has(slot))
            && match (self.cause, counter.period) {
                // A key from before the skip has expired once its ttl has passed.
                (Cause::Operator { .. }, None) if counter.ttl.is_some_and(|ttl| !may_be_running(ttl)) => false,
                (Cause::Operator { .. }, _) if counter.stored.is_some() => true,
                (Cause::Blanket, _) if counter.shape.style != Some(0) => false,
                (_, Some(period)) => self.span.meets(period),
                (Cause::Blanket, None) => counter.ttl.is_some_and(may_be_running),
                (Cause::Operator { .. }, None) => false,
            }
    }
}

/// The value up to which a counter has to skip, and when that was decided.
pub fn skip_due<'a>(records: impl Iterator<Item = &'a Unseen>, counter: &Stranger, date: Date) -> Option<(i64, Time)> {
    let shape = counter.shape;
    let reached = counter.stored.unwrap_or(i64::MIN).max(shape.before_start());
    let (mut value, mut at) = (reached, 0);
    for record in records.filter(|record| record.applies_to(counter, date)) {
        at = record.at;
        value = match record.cause {
            Cause::Blanket => value.max(shape.under_blanket(shape.before_start())),
            Cause::Operator { numbers, .. } => shape.after(value, numbers.try_into().unwrap_or(i64::MAX)),
        };
    }
    (value > reached).then(|| (value, Time(at.saturating_mul(1_000_000))))
}

/// The numbers of each `SEQNO.SKIP` that applied to a slot.
pub fn skipped_in(records: &[Unseen], slot: u32) -> i64 {
    records.iter().filter(|record| record.has(slot)).fold(0, |sum: i64, record| match record.cause {
        Cause::Operator { numbers, .. } => sum.saturating_add_unsigned(numbers),
        Cause::Blanket => sum,
    })
}

/// Takes in a record that came with some slots, and that may have come before with others.
pub fn merge(records: &mut Vec<Unseen>, new: Unseen) {
    match records.iter_mut().find(|record| (record.cause, record.span, record.at) == (new.cause, new.span, new.at)) {
        Some(record) => record.slots = record.slots.take().zip(new.slots).map(|(own, new)| own | new),
        None => add(records, new),
    }
}

pub fn add(records: &mut Vec<Unseen>, new: Unseen) {
    records.push(new);
    if records.len() > MOST_RECORDS {
        let is_blanket = |at: usize| records[at].cause == Cause::Blanket;
        let mut pairs = (0..2).flat_map(|older| (older + 1..3).map(move |newer| (older, newer)));
        let (older, newer) =
            pairs.find(|&(older, newer)| is_blanket(older) == is_blanket(newer)).expect("two of three are alike");
        let newer = records.remove(newer);
        let older = &mut records[older];
        if let (Cause::Operator { numbers: sum, .. }, Cause::Operator { numbers: more, .. }) =
            (&mut older.cause, newer.cause)
        {
            *sum = sum.saturating_add(more);
        }
        older.span = Span { from: older.span.from.min(newer.span.from), until: older.span.until.max(newer.span.until) };
        (older.at, older.age) = (older.at.max(newer.at), older.age.max(newer.age));
        older.slots = older.slots.take().zip(newer.slots).map(|(older, newer)| older | newer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::serial::calendar::Unit;

    fn record(cause: Cause, at: i64) -> Unseen {
        Unseen { cause, span: Span { from: at, until: at + 5 }, at, age: 0, slots: None }
    }

    fn due(records: &[Unseen], day: Option<i64>, ttl: Option<i64>, stored: Option<i64>, now: i64) -> Option<i64> {
        let period =
            day.map(|day| Period { unit: Unit::Day, start: day * 100, end: day * 100 + 100, occurrence: None });
        let shape = &Shape { style: Some(0), ..Shape::UNKNOWN };
        let counter = Stranger { period: period.as_ref(), ttl, shape, stored, slot: None };
        skip_due(records.iter(), &counter, Date { wall: Time::at_second(now), age: now as u32 }).map(|skip| skip.0)
    }

    #[test]
    fn a_lost_blanket_ends_with_its_periods_and_each_ttl() {
        let records = [record(Cause::Blanket, 197)];
        assert_eq!([0, 1, 2, 3].map(|day| due(&records, Some(day), None, None, 900)), [None, Some(10), Some(10), None]);
        assert_eq!([250, 270].map(|now| due(&records, None, Some(60), None, now)), [Some(10), None]);
        assert_eq!(due(&records, None, None, None, 200), None);
    }

    #[test]
    fn an_operators_skips_add_up_on_a_key_also_once_they_are_joined() {
        let mut records = Vec::new();
        (0..100).for_each(|at| add(&mut records, record(Cause::Operator { numbers: 2, id: 0 }, at)));
        assert_eq!((records.len(), due(&records, None, None, Some(7), 0)), (MOST_RECORDS, Some(207)));
        assert_eq!(due(&records, None, None, None, 0), None);
    }
}

//! When the blanket goes on and comes off, and what it covers meanwhile.

use super::clock::{MILLISECOND, SECOND};
use super::mark::{Batch, Id};
use super::unseen::Span;

/// It goes on when, within a `STRETCH`, waits for more than `FEW_COUNTERS` have filled `TOO_LONG`.
const STRETCH: i64 = SECOND;
const FEW_COUNTERS: usize = 10;
const TOO_LONG: i64 = 100 * MILLISECOND;
/// How long it stays on after the last stretch that needed it, and after the last script that did.
const LINGER: i64 = 3 * SECOND;
const LINGER_FOR_SCRIPTS: i64 = 15 * SECOND;
/// The seconds ahead that each record names. It is renewed every stretch.
const LEASE: i64 = 5;

/// The calls of one stretch that no reserve covered.
#[derive(Default)]
struct Demand {
    ends_at: i64,
    counters: Vec<Id>,
    calls: i64,
    /// The time during which one of them was waiting.
    waited: i64,
}

/// The record that is on its way to the keepers.
struct Pending {
    span: Span,
    batch: Batch,
    since: i64,
}

#[derive(Default)]
pub struct Blanket {
    /// What every keeper's record covers, whichever of those sent it holds.
    pub covering: Option<Span>,
    pending: Option<Pending>,
    renew_at: i64,
    needed_until: Option<i64>,
    /// How long the last record took to confirm, which is what a call would have waited.
    delay: i64,
    demand: Demand,
    /// The last batch that a call is waiting for, and since when the wait has not been added to the demand.
    waiting: Option<(Batch, i64)>,
}

impl Blanket {
    /// Counts a call that no reserve covered, and that `waits` for a batch unless the blanket covered it.
    pub fn count(&mut self, id: Id, waits: Option<Batch>, running: i64) {
        if running >= self.demand.ends_at {
            self.demand = Demand { ends_at: running + STRETCH, ..Demand::default() };
        }
        let demand = &mut self.demand;
        demand.calls += 1;
        if demand.counters.len() <= FEW_COUNTERS && !demand.counters.contains(&id) {
            demand.counters.push(id);
        }
        if let Some(batch) = waits {
            demand.waited += self.waiting.map_or(0, |(_, since)| running - since);
            self.waiting = Some((batch.max(self.waiting.map_or(0, |(batch, _)| batch)), running));
        }
        // Half of the threshold keeps it on, so that it does not flap.
        let would_wait = if self.covering.is_some() { 2 * demand.calls * self.delay } else { 0 };
        if demand.counters.len() > FEW_COUNTERS && demand.waited.max(would_wait) >= TOO_LONG {
            self.need_until(running + LINGER);
        }
    }

    /// A script cannot wait for a replica, so only the blanket can cover it.
    pub fn count_script(&mut self, running: i64) {
        self.need_until(running + LINGER_FOR_SCRIPTS);
    }

    fn need_until(&mut self, until: i64) {
        self.needed_until = self.needed_until.max(Some(until));
    }

    pub fn note_confirmed(&mut self, confirmed: Batch, running: i64) {
        if let Some((_, since)) = self.waiting.take_if(|(batch, _)| *batch <= confirmed) {
            self.demand.waited += running - since;
        }
        if let Some(pending) = self.pending.take_if(|pending| pending.batch <= confirmed) {
            (self.covering, self.delay) = (Some(pending.span), running - pending.since);
        }
    }

    pub fn is_on(&self) -> bool {
        self.covering.is_some() || self.pending.is_some()
    }

    /// The record to send in the batch `open`, if one is due: a span, or none to take the blanket off.
    pub fn next_record(&mut self, second: i64, running: i64, open: Batch) -> Option<Option<Span>> {
        if self.needed_until.is_none_or(|until| until < running) {
            let was_on = self.is_on();
            (self.covering, self.pending) = (None, None);
            return was_on.then_some(None);
        }
        if self.pending.is_some() || self.covering.is_some() && running < self.renew_at {
            return None;
        }
        let span = Span { from: second, until: second + LEASE };
        self.covering =
            self.covering.map(|old| Span { from: old.from.max(span.from), until: old.until.min(span.until) });
        (self.pending, self.renew_at) = (Some(Pending { span, batch: open, since: running }), running + STRETCH);
        Some(Some(span))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Calls in turn on so many counters, each of which waits 2 ms, for 200 ms.
    fn after_waits(counters: u64) -> Blanket {
        let mut blanket = Blanket::default();
        for call in 1..=100 {
            blanket.count(Id::new(0, &(call % counters).to_le_bytes()), Some(call), call as i64 * 2000);
            blanket.note_confirmed(call, (call as i64 + 1) * 2000);
        }
        blanket
    }

    #[test]
    fn it_goes_on_for_many_counters_covers_once_confirmed_and_comes_off() {
        assert_eq!(after_waits(10).next_record(50, SECOND, 101), None);
        let (mut blanket, span) = (after_waits(11), Span { from: 50, until: 55 });
        assert_eq!((blanket.next_record(50, SECOND, 101), blanket.covering), (Some(Some(span)), None));
        blanket.note_confirmed(101, SECOND);
        assert_eq!(blanket.covering, Some(span));
        assert_eq!((blanket.next_record(54, 5 * SECOND, 102), blanket.covering), (Some(None), None));
    }
}

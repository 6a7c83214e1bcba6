//! A call for numbers: where its counter stands, what covers the numbers, and what the reply has to wait for.

use super::clock::Now;
use super::life::{Life, margin};
use super::mark::{Batch, Mark, Shape, Skip, UNCONFIRMED};
use super::pace::{self, History, Pace};
use super::reserve::Usage;
use super::slot;
use super::state::{Busy, Rule};
use super::table::Name;
use super::unseen::{self, Cause, Stranger};
use crate::serial::calendar::Period;
use crate::serial::counter::UNUSED;
use crate::serial::error::{Code, Quoted, Result, invalid};

/// What a command says of its counter.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub name: Name<'a>,
    pub period: Option<&'a Period>,
    /// In seconds; `None` for ever.
    pub ttl: Option<i64>,
    pub shape: &'a Shape,
    /// The value of its key.
    pub stored: Option<i64>,
    pub now: Now,
}

/// Where a counter stands.
#[derive(Clone, Copy)]
pub struct Found {
    pub(super) index: Option<u32>,
    /// False also where the mark is from an earlier life of the counter.
    pub(super) has_mark: bool,
    /// The highest value known to have been issued or seeded.
    pub last: i64,
    /// The next number has to be above this. It is above `last` when a skip is due.
    pub current: i64,
    pub skip: Option<Skip>,
}

#[derive(Clone, Copy)]
pub struct Taken {
    index: u32,
    /// The batch that the reply has to wait for.
    pub wait: Option<Batch>,
    /// Whether a reserve covered it. If not, replicas learn of it only from the next message.
    pub is_reserved: bool,
    pub became_near_full: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Cover {
    Reserve,
    Blanket,
    Nothing,
}

impl Found {
    #[inline]
    pub(super) fn live(&self) -> Option<u32> {
        self.index.filter(|_| self.has_mark)
    }

    pub(super) fn key_alone(index: Option<u32>, stored: Option<i64>) -> Self {
        let last = stored.unwrap_or(UNUSED);
        Self { index, has_mark: false, last, current: last, skip: None }
    }
}

impl Rule {
    #[inline]
    pub fn find(&self, call: &Call) -> Found {
        // A replica's marks stand for what its primary may have issued, not for what it has.
        if self.is_replica() {
            return Found::key_alone(None, call.stored);
        }
        let found = self.find_mark(call).unwrap_or_else(|index| Found::key_alone(index, call.stored));
        if self.kept.unseen.is_empty() { found } else { self.skip_unseen(call, found) }
    }

    /// Without a live mark, answers the index of a lapsed one.
    #[inline]
    pub(super) fn find_mark(&self, call: &Call) -> std::result::Result<Found, Option<u32>> {
        let index = self.kept.marks.find(call.name.id).ok_or(None)?;
        let (mark, stored) = (&self.kept.marks[index], call.stored.unwrap_or(UNUSED));
        if mark.life.has_lapsed(call.period, self.date(call.now)) {
            return Err(Some(index));
        }
        let (last, current) = (mark.last.max(stored), mark.floor().max(stored));
        Ok(Found { index: Some(index), has_mark: true, last, current, skip: mark.skip_beside(stored) })
    }

    fn skip_unseen(&self, call: &Call, found: Found) -> Found {
        // A seed does not tell a counter's start and step, so what a lost blanket covered is known only from a call.
        if found.live().is_some_and(|index| !self.kept.marks[index].is_only_seeded()) {
            return found;
        }
        let found = self.skip_by_step(call, found);
        let slot = self.is_cluster.then(|| slot::of(call.name.key).into());
        let counter = Stranger { period: call.period, ttl: call.ttl, shape: call.shape, stored: call.stored, slot };
        let records = self.kept.unseen.iter().filter(|record| !found.has_mark || record.cause == Cause::Blanket);
        match unseen::skip_due(records, &counter, self.date(call.now)).filter(|&(to, _)| to > found.current) {
            Some((to, at)) => Found { current: to, skip: Some(Skip::new(call.shape, found.last, to, at)), ..found },
            None => found,
        }
    }

    /// `SEQNO.SKIP` has moved a counter that was only seeded by the step that its mark had, which may not be its own.
    fn skip_by_step(&self, call: &Call, found: Found) -> Found {
        let was_skipped = self.kept.unseen.iter().any(|record| record.cause != Cause::Blanket);
        let from = found.last.max(0);
        let step = found.live().map_or(1, |index| self.kept.marks[index].shape.step);
        let to = call.shape.after(from, found.current.saturating_sub(from) / step);
        match found.skip.filter(|_| was_skipped && found.current > found.last && to > found.current) {
            Some(skip) => Found { current: to, skip: Some(Skip { to, ..skip }), ..found },
            None => found,
        }
    }

    /// Refuses a call that could print an earlier number, whatever value it took.
    #[inline]
    pub fn admit(&self, call: &Call, found: &Found) -> Result<()> {
        if let Some(why) = self.kept.standing.stale.filter(|_| !self.is_replica()) {
            return Err(why.refusal());
        }
        let name = Quoted(call.name.key);
        if let Some(index) = found.live() {
            let style = self.kept.marks[index].shape.style;
            if style.is_some() && style != call.shape.style {
                return Err(invalid!(
                    "counter {name} has run with another ALPHABET, SCRAMBLE secret or letter field, or under one of \
                     those with another width, START, STEP or MAX, so it could print an earlier number: \
                     call it as before, use a new template, or start it again with SEQNO.RESET"
                ));
            }
        } else if call.period.is_some_and(|period| call.ttl.is_some() && self.is_closed(period, call)) {
            return Err(Code::Closed.because(format!(
                "the period of {name} has ended, or the clock or the time zone has stepped back into it, and its \
                 counter is forgotten: open it with SEQNO.SEED and the last number it issued"
            )));
        }
        Ok(())
    }

    /// For a counter without a mark.
    fn is_closed(&self, period: &Period, call: &Call) -> bool {
        let second = call.now.wall.second();
        let is_forgotten = || self.kept.forgotten.contains(period.unit, period.end, call.shape.zone_offset);
        match call.stored {
            None => period.end <= second || is_forgotten(),
            // If it is forgotten this early, the clock has stepped back, and may have revived a key from a snapshot.
            Some(_) => second < period.end.saturating_add(margin(period.unit)) && is_forgotten(),
        }
    }

    /// Moves the counter to `usage.last`, or refuses and changes nothing. `can_wait` is false in `MULTI` and scripts.
    #[inline]
    pub fn take(
        &mut self,
        call: &Call,
        found: &Found,
        usage: &Usage,
        can_wait: impl FnOnce() -> bool,
    ) -> Result<Taken> {
        let Call { name, shape, period, stored, now, .. } = *call;
        if let Some(reserved) = stored.and_then(|stored| self.reserve_for(name.id, shape, period, stored, usage, now)) {
            let index = reserved.0;
            self.spend(reserved, usage, now);
            return Ok(Taken { index, wait: None, is_reserved: true, became_near_full: false });
        }
        let before = found.live().map(|index| &self.kept.marks[index]);
        let life = Life::after_call(before.map(|mark| &mark.life), call.period, usage.expiry, self.date(call.now));
        let became_near_full =
            call.shape.is_near_full(usage.last) && !before.is_some_and(|mark| mark.shape.is_near_full(mark.last));
        let confirmed = self.confirmed_for(call, found, &life);
        let cover = match () {
            () if usage.last <= confirmed => Cover::Reserve,
            () if self.is_under_blanket(call, found, confirmed, usage.last) => Cover::Blanket,
            () => self.check_keepers(call.now).map(|()| Cover::Nothing)?,
        };

        let (index, is_changed) = self.open_mark(call, found, *call.shape, life)?;
        let mark = &mut self.kept.marks[index];
        if is_changed {
            (mark.confirmed, mark.batch) = (confirmed, self.journal.open);
        }
        (mark.last, mark.skip) = (usage.last, found.skip);
        match self.renewed_ceiling(index, call, usage) {
            Some(ceiling) => self.publish_named_mark(name, index, ceiling),
            None if is_changed => self.publish_named_mark(name, index, self.kept.marks[index].ceiling),
            None => {}
        }

        let wait = (cover == Cover::Nothing).then(|| self.kept.marks[index].batch);
        if cover != Cover::Reserve && !call.shape.is_exact {
            self.count_towards_blanket(call, wait, can_wait);
        }
        let wait = wait.and_then(|batch| self.journal.await_batch(batch));
        Ok(Taken { index, wait, is_reserved: cover == Cover::Reserve, became_near_full })
    }

    /// Undoes `take`, if nothing has happened since, for a call that was refused after all.
    pub fn take_back(&mut self, found: &Found, taken: &Taken) {
        let mark = &mut self.kept.marks[taken.index];
        (mark.last, mark.pace) = (found.last, Pace::default());
        self.publish_mark(taken.index, found.current);
    }

    /// The value that every keeper would go on above, for a call like this one, leaving the blanket aside. For a new
    /// counter that the blanket covers it is the value before its first.
    #[inline]
    fn confirmed_for(&self, call: &Call, found: &Found, life: &Life) -> i64 {
        let kept = found.index.map(|index| &self.kept.marks[index]).map(|mark| {
            let is_alike = mark.shape.stands_for(call.shape) && (!found.has_mark || mark.life.stands_for(life));
            if is_alike { mark.confirmed_by(self.journal.confirmed) } else { UNCONFIRMED }
        });
        match kept {
            Some(confirmed) if found.has_mark => confirmed,
            // A keeper may not take the earlier life to be over, and would then go on from that.
            Some(earlier) if earlier < call.shape.before_start() => UNCONFIRMED,
            _ if self.covers_new_counter(call) => call.shape.before_start(),
            _ => UNCONFIRMED,
        }
    }

    fn covers_new_counter(&self, call: &Call) -> bool {
        let is_in_span = self.tenure.blanket.covering.is_some_and(|span| match call.period {
            Some(period) => span.meets(period),
            // A successor may have kept the counter from lapsing.
            None if !self.tenure.roster.overdue.is_empty() => false,
            None => call.ttl.is_some() && (span.from..=span.until).contains(&call.now.wall.second()),
        });
        // Only its mark can tell a keeper how a counter prints, and only the slots which counters it has to skip.
        is_in_span && call.shape.style == Some(0) && self.transfers.slots_batch <= self.journal.confirmed
    }

    fn is_under_blanket(&self, call: &Call, found: &Found, confirmed: i64, last: i64) -> bool {
        // A replica that is being sent all marks may hold an older ceiling for the rest.
        let is_exported = |index| self.tenure.export.as_ref().is_none_or(|export| index < export.confirmed_to);
        self.tenure.blanket.covering.is_some()
            && confirmed != UNCONFIRMED
            && last <= call.shape.under_blanket(confirmed)
            && !self.tenure.roster.is_owed_an_export()
            && found.index.is_none_or(is_exported)
    }

    fn count_towards_blanket(&mut self, call: &Call, wait: Option<Batch>, can_wait: impl FnOnce() -> bool) {
        let running = self.running(call.now);
        self.tenure.blanket.count(call.name.id, wait, running);
        if self.waits_for_replicas() && !can_wait() {
            self.tenure.blanket.count_script(running);
        }
        self.review_blanket(call.now);
    }

    /// Finds or makes the mark, with this shape and life. True if keepers have to be told even if its ceiling stays.
    #[inline]
    pub(super) fn open_mark(&mut self, call: &Call, found: &Found, shape: Shape, life: Life) -> Result<(u32, bool)> {
        let Some(index) = found.live() else {
            if found.index.is_none() {
                self.make_room(call.now)?;
            }
            let mark = Mark::unused(self.kept.marks.share(&shape), life);
            return Ok((self.kept.marks.put(found.index, call.name, mark), true));
        };
        let marks = &mut self.kept.marks;
        // Each call moves the end of a ttl, which a keeper makes up for when it takes over.
        let is_renewal = matches!(life, Life::Idle { .. }) && marks[index].life.stands_for(&life);
        let mut is_changed = std::mem::replace(&mut marks[index].life, life) != life && !is_renewal;
        if *marks[index].shape != shape {
            (marks[index].shape, is_changed) = (marks.share(&shape), true);
        }
        if marks.nameless > 0 && marks.name(index).key.is_empty() {
            marks.put(Some(index), call.name, marks[index].clone());
            is_changed = true;
        }
        Ok((index, is_changed))
    }

    /// Counts the call towards the counter's pace, and answers a new ceiling if the present one will not do.
    #[inline]
    fn renewed_ceiling(&mut self, index: u32, call: &Call, usage: &Usage) -> Option<i64> {
        let least = self.least_reserve();
        let (mark, shape, steady) = (&mut self.kept.marks[index], call.shape, call.now.steady);
        let was_busy = mark.pace.is_busy;
        if shape.is_exact {
            mark.pace = Pace::default();
        } else {
            mark.pace.count(usage.numbers, steady);
        }
        if !mark.pace.is_busy {
            return Some(usage.last);
        }
        if !was_busy {
            let history = History::begin(&mut mark.pace, steady, self.tenure.window);
            self.tenure.busy.push_back(Busy { id: call.name.id, index, history });
        }
        let reserve = |hundredths: i64| i64::from(mark.pace.issued) * hundredths / 100;
        let is_ahead_by = |numbers| mark.ceiling >= shape.after(usage.last, numbers);
        let spare = || shape.spare(usage.last);
        (!is_ahead_by(reserve(least)) && !is_ahead_by(spare() - spare() / 6))
            .then(|| shape.after(usage.last, reserve(pace::RENEWED).min(spare())))
    }
}

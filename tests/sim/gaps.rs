//! The check that each gap is within the promise, which is worked out from the calls and the faults alone.
//!
//! Each counter has a *reach*: the value that it may have come to. Its next number must not lie more than a step
//! beyond. A call raises the reach even if its reply is lost, and a takeover raises it by what the promise allows.

use crate::counters::Counter;
use crate::env::{Env, Setup, TICK, TICKS_A_SECOND};
use crate::history::Take;
use crate::reached::Sight;
use crate::rule::Handover;
use crate::rule::clock::SECOND;
use crate::serial::calendar::Time;
use crate::server::{Server, WINDOW};

/// The seconds for which the mark of a dated counter outlives its last call.
pub const LEAST_KEPT: i64 = 3600;
const WINDOW_ALONE: i64 = 2 * SECOND;
/// More calls than this within about 15 s make a counter busy, and about half a minute of quiet ends that.
const QUIET_CALLS: usize = 16;
const STRETCH: i64 = 17 * SECOND;
const STAYS_BUSY: i64 = 35 * SECOND;
const BLANKET_NUMBERS: i64 = 10;
/// Calls on more counters than this within a second can put the blanket on.
const FEW_COUNTERS: usize = 10;
/// The seconds for which the blanket may outlast such calls, or a script, and how far ahead it may cover periods.
const BLANKET_LINGERS: i64 = 4;
const BLANKET_LINGERS_FOR_SCRIPTS: i64 = 16;
const BLANKET_LEASE: i64 = 6;

pub struct Course {
    reach: i64,
    pub highest: i64,
    /// The first and last calls of its mark, but for those on a replaced primary, of which no successor hears.
    first_used_at: Option<i64>,
    used_at: i64,
    seeded_at: i64,
    /// A key without a mark is taken for one that has yet to make each skip, until a call has made it one. A primary
    /// that was replaced before that call still lacks it.
    lacked_mark_at: Option<i64>,
    marked_at: i64,
    /// For each call: when, how many numbers, and the last value.
    calls: Vec<(i64, i64, i64)>,
}

/// Seconds on a wall clock, both ends included.
type Span = (i64, i64);

#[derive(Default)]
pub struct Allowances {
    /// The stretches in which the blanket may have been on: when each ended, and the seconds that it may have named.
    blankets: Vec<(i64, Span)>,
    /// For counters yet to be used: the numbers, the periods, and whether undated counters with a ttl count too.
    for_unseen: Vec<(i64, Span, bool)>,
    /// When each `SEQNO.SKIP` ran, and its numbers.
    skips: Vec<(i64, i64)>,
}

/// Up to which true time a server's memory, its disk and its stream have all that its primary decided.
#[derive(Default)]
pub struct Recency {
    pub memory: i64,
    disk: i64,
    pub told: i64,
    memory_at_last_tick: i64,
    pub is_stopped_cleanly: bool,
    /// The counters that were called in the last second, each with the tick of its last call.
    demand: Vec<(usize, i64)>,
    blanket_until_tick: i64,
    blanket: Option<usize>,
    /// The skips that it has run, and not sent to its replicas.
    pub skips_to_send: u32,
}

impl Recency {
    /// A replica that is sent a skip twice makes it twice, which shows only if it is promoted before an export.
    pub fn check_skip_sent(&mut self) {
        self.skips_to_send = self.skips_to_send.checked_sub(1).expect("a skip is sent again");
    }

    pub fn note_told(&mut self) {
        self.told = self.memory;
    }
}

impl Course {
    pub fn note_answer(&mut self, take: &Take) {
        if self.lacked_mark_at.take_if(|at| *at < take.at).is_some() {
            self.marked_at = take.at;
        }
    }

    /// The highest value that a reserve may have had at any time from `since` on.
    fn highest_reserve(&self, since: i64, window: i64, step: i64) -> i64 {
        let calls = &self.calls;
        let up_to = |time: i64| calls.partition_point(|call| call.0 <= time);
        let is_busy = |time: i64| {
            (up_to(time - STAYS_BUSY).max(QUIET_CALLS)..up_to(time))
                .any(|call| calls[call].0 - calls[call - QUIET_CALLS].0 <= STRETCH)
        };
        let reserve = |time: i64| {
            let recent = &calls[up_to(time - window - TICK)..up_to(time)];
            Some(recent.iter().map(|call| call.2).max()? + 2 * step * recent.iter().map(|call| call.1).sum::<i64>())
        };
        let times = calls[up_to(since)..].iter().map(|call| call.0).chain([since]);
        times.filter(|&time| is_busy(time)).filter_map(reserve).max().unwrap_or(i64::MIN)
    }
}

impl Env {
    fn course(&mut self, index: usize) -> &mut Course {
        if self.history.story(index).course.is_none() {
            let counter = &self.counters.all[index];
            let applies = |&&(_, (from, until), is_blanket): &&(i64, Span, bool)| {
                !(is_blanket && counter.series.shape.is_exact)
                    && counter.period.map_or(is_blanket && counter.idle_limit().is_some(), |period| {
                        period.start <= until && period.end > from
                    })
            };
            let numbers: i64 = self.history.allowances.for_unseen.iter().filter(applies).map(|it| it.0).sum();
            let shape = counter.series.shape;
            let highest = shape.start - shape.step;
            let reach = if numbers > 0 { highest.max(0) + numbers * shape.step } else { highest };
            self.history.story(index).course = Some(Course {
                reach,
                highest,
                first_used_at: None,
                used_at: self.time,
                seeded_at: i64::MIN,
                lacked_mark_at: None,
                marked_at: i64::MIN,
                calls: Vec::new(),
            });
        }
        self.history.story(index).course.as_mut().expect("it was just made")
    }

    pub fn note_reach(&mut self, counter: usize, value: i64) {
        let course = self.course(counter);
        (course.reach, course.highest) = (course.reach.max(value), course.highest.max(value));
    }

    pub fn note_seed(&mut self, counter: usize, value: i64) {
        self.note_reach(counter, value);
        self.course(counter).seeded_at = self.time;
    }

    pub fn check_gap(&mut self, take: &Take) {
        let counter = &self.counters.all[take.counter];
        let (series, idle_limit) = (counter.series, counter.idle_limit());
        let for_unseen: i64 =
            self.history.allowances.for_unseen.iter().filter(|it| !it.2 || idle_limit.is_some()).map(|it| it.0).sum();
        let has_lost_marks = self.history.has_lost_marks;
        let (course, step) = (self.course(take.counter), series.shape.step);
        // A key can outlive its mark, through a false clock or an old snapshot.
        let kept_for = idle_limit.or(series.unit.and(Some(LEAST_KEPT)));
        if kept_for.is_some_and(|seconds| take.at - course.used_at >= (seconds - 3) * SECOND) {
            (course.lacked_mark_at, course.first_used_at) = (Some(take.at - 1), None);
        }
        if take.replaced_at.is_none() {
            course.used_at = take.at;
            course.first_used_at.get_or_insert(take.at);
        }
        let may_lack_mark =
            course.lacked_mark_at.is_some() || take.replaced_at.is_some_and(|at| at <= course.marked_at);
        let reach = course.reach + if may_lack_mark || has_lost_marks { for_unseen * step } else { 0 };
        assert!(take.first - step <= reach, "a gap past {}: {take:?}, of {series:?}", course.reach);
        course.calls.push((take.at, (take.last - take.first) / step + 1, take.last));
        if take.first - step > course.highest {
            self.saw(Sight::Gap);
        }
        self.note_reach(take.counter, take.last);
        // A replaced primary's marks can still be handed to a slot's new owner, which makes them skip.
        let skips = self.history.allowances.skips.iter().filter(|skip| take.replaced_at.is_some_and(|at| at <= skip.0));
        let skipped: i64 = skips.map(|skip| skip.1).sum();
        let course = self.course(take.counter);
        course.reach = course.reach.max(take.last + skipped * step);
    }

    fn raise_reaches(&mut self, reach: impl Fn(usize, &Counter, &Course) -> i64) {
        for (index, (story, counter)) in self.history.stories.iter_mut().zip(&self.counters.all).enumerate() {
            story.course.iter_mut().for_each(|course| course.reach = course.reach.max(reach(index, counter, course)));
        }
    }

    pub fn allow_skip(&mut self, numbers: i64, wall: Time) {
        self.raise_reaches(|_, counter, course| course.reach.max(0) + numbers * counter.series.shape.step);
        self.history.allowances.for_unseen.push((numbers, (wall.second(), wall.second()), false));
        self.history.allowances.skips.push((self.time, numbers));
    }

    /// Lets the counters that `skip` pass over any reserve that they have had from `since` on.
    fn allow_reserves(&mut self, since: i64, skips: impl Fn(usize, &Course) -> bool) {
        let window = if self.setup == Setup::Alone { WINDOW_ALONE } else { i64::from(WINDOW) * SECOND };
        self.raise_reaches(|index, counter, course| match counter.series.shape {
            shape if shape.is_exact || !skips(index, course) => course.reach,
            shape => course.highest_reserve(since, window, shape.step),
        });
    }

    fn allow_takeover(&mut self, since: i64) {
        self.history.last_takeover = self.time;
        self.allow_reserves(since, |_, _| true);
        for story in &mut self.history.stories {
            let has_no_answer = story.highest.is_none();
            if let Some(course) = &mut story.course
                && (has_no_answer || course.first_used_at.is_none_or(|at| at >= since))
            {
                course.lacked_mark_at = Some(self.time);
            }
        }
        let spans = self.history.allowances.blankets.iter().filter(|blanket| blanket.0 >= since).map(|it| it.1);
        if let Some(span) = spans.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1))) {
            self.raise_reaches(|_, counter, course| match counter.series.shape {
                shape if shape.is_exact => course.reach,
                shape => course.reach.max(0) + BLANKET_NUMBERS * shape.step,
            });
            self.history.allowances.for_unseen.push((BLANKET_NUMBERS, span, true));
        }
    }
}

impl Server {
    pub fn note_demand(&mut self, counter: usize, is_script: bool, env: &mut Env) {
        let (recency, ticks) = (&mut self.recency, self.ticks);
        recency.demand.retain(|&(other, tick)| other != counter && ticks - tick <= TICKS_A_SECOND + 1);
        recency.demand.push((counter, ticks));
        let lingers = match () {
            () if is_script && env.setup != Setup::Alone => BLANKET_LINGERS_FOR_SCRIPTS,
            () if recency.demand.len() > FEW_COUNTERS => BLANKET_LINGERS,
            () => 0,
        };
        if lingers > 0 {
            recency.blanket_until_tick = recency.blanket_until_tick.max(ticks + lingers * TICKS_A_SECOND);
        }
        self.note_blanket(env);
    }

    fn note_blanket(&mut self, env: &mut Env) {
        if self.ticks >= self.recency.blanket_until_tick || !self.is_primary() {
            self.recency.blanket = None;
            return;
        }
        let (second, blankets) = (self.now(env).wall.second(), &mut env.history.allowances.blankets);
        let index = *self.recency.blanket.get_or_insert_with(|| {
            blankets.push((0, (second, second)));
            blankets.len() - 1
        });
        let (from, until) = blankets[index].1;
        blankets[index] = (env.time, (from.min(second), until.max(second + BLANKET_LEASE)));
    }

    /// To be called at the start of each tick.
    pub fn note_recency(&mut self, env: &mut Env) {
        self.note_blanket(env);
        let (is_primary, recency, writer) = (self.is_primary(), &mut self.recency, &self.process.writer);
        if writer.confirmed() == writer.appended {
            recency.disk = recency.memory_at_last_tick;
            self.standing.has_lost_ledger &= writer.appended == 0;
        }
        if is_primary {
            recency.memory = env.time;
        }
        recency.memory_at_last_tick = recency.memory;
    }

    /// A stale server may hold marks of any age.
    fn holds_marks_from(&self) -> i64 {
        if self.process.rule.staleness().is_some() { 0 } else { self.recency.memory }
    }

    pub fn note_takeover_by_start(&mut self, env: &mut Env) {
        let disk = if self.recency.is_stopped_cleanly { env.time } else { self.recency.disk };
        let was_stopped_cleanly = self.recency.is_stopped_cleanly;
        // Its replicas have yet to hear that it gave its reserves back.
        self.recency = Recency { memory: disk, disk, memory_at_last_tick: disk, ..Recency::default() };
        if self.is_primary() && !was_stopped_cleanly {
            env.allow_takeover(self.holds_marks_from());
        } else if self.is_primary() && self.process.rule.staleness().is_some() {
            // Its marks went with the ledger, so a skip is no longer sure to reach their counters.
            env.history.last_takeover = env.time;
        }
    }

    pub fn note_takeover_by_promotion(&self, handover: Handover, env: &mut Env) {
        let (since, wall) = (self.holds_marks_from(), self.now(env).wall);
        let has_lost_key =
            |counter, course: &Course| self.data.get(counter, wall).is_none_or(|key| key.value < course.highest);
        // Of a seed that was in flight, only the key may have come.
        let courses = env.history.stories.iter_mut().flat_map(|story| &mut story.course);
        courses.filter(|course| course.seeded_at >= since).for_each(|course| course.lacked_mark_at = Some(env.time));
        match handover {
            Handover::Planned if self.process.rule.staleness().is_none() && self.standing.has_heard_primary => {
                env.allow_reserves(since, has_lost_key)
            }
            _ => env.allow_takeover(since),
        }
    }
}

//! What callers were told, and the check that no number came twice. Nothing here asks the product.

use std::collections::HashMap;

use crate::counters::Counter;
use crate::env::{Env, Setup};
use crate::gaps::{Allowances, Course};
use crate::reached::Sight;
use crate::rule::Claim;
use crate::rule::clock::{MILLISECOND, SECOND};

/// Values that a server took from a counter, whether or not the caller came to hear of them.
#[derive(Clone, Copy, Debug)]
pub struct Take {
    pub counter: usize,
    pub first: i64,
    pub last: i64,
    pub at: i64,
    /// When its server was replaced as the primary, if it had been.
    pub replaced_at: Option<i64>,
    /// In a script, before the replicas had confirmed it. See `limits`.
    pub is_unwaited: bool,
    pub has_token: bool,
}

/// What a reply tells its caller.
#[derive(Clone, Copy)]
pub enum Deed {
    Took(usize),
    /// A seed is recorded as a take of all values up to its own.
    Seeded(usize),
    /// So is a skip, for each counter that it is sure to reach: these takes.
    Skipped(usize, usize),
    Other,
}

#[derive(Default)]
pub struct Story {
    /// The takes that were answered, and the highest value among them.
    answered: Vec<usize>,
    pub highest: Option<i64>,
    pub last_answered_at: i64,
    /// In a slot's move, until a call has made it a new one.
    pub mark_lost_at: Option<i64>,
    is_just_seeded: bool,
    /// The times after which it may repeat what came before.
    new_beginnings: Vec<i64>,
    pub course: Option<Course>,
}

#[derive(Default)]
pub struct History {
    pub takes: Vec<Take>,
    /// By counter.
    pub stories: Vec<Story>,
    /// The takes with a token whose callers have had no answer.
    pub unanswered: Vec<usize>,
    /// By take, what its token claims.
    pub claims: HashMap<usize, Vec<u8>>,
    pub last_takeover: i64,
    pub last_stale_at: i64,
    pub flushes: Vec<i64>,
    /// By `SEQNO.FLUSH`, on a stale server, with a slot, or for want of room.
    pub has_lost_marks: bool,
    pub allowances: Allowances,
    pub has_false_clock: bool,
}

impl Take {
    /// What a replaced primary does belongs before all that its successor does.
    fn in_order(&self) -> i64 {
        self.replaced_at.unwrap_or(self.at)
    }

    fn renews(&self) -> bool {
        !self.is_seed() && self.replaced_at.is_none()
    }

    fn is_seed(&self) -> bool {
        self.first == i64::MIN
    }
}

impl History {
    pub fn story(&mut self, counter: usize) -> &mut Story {
        self.stories.resize_with(self.stories.len().max(counter + 1), Story::default);
        &mut self.stories[counter]
    }

    pub fn claim(&self, take: usize) -> Option<Claim> {
        Claim::from_bytes(self.claims.get(&take)?)
    }

    /// Whether the counter was free to begin again between two takes, each placed in time by `at`.
    fn began_again(&self, counter: &Counter, pair: [&Take; 2], at: fn(&Take) -> i64) -> bool {
        let story = &self.stories[pair[0].counter];
        let between = at(pair[0]).min(at(pair[1]))..=at(pair[0]).max(at(pair[1]));
        if story.new_beginnings.iter().chain(&self.flushes).any(|time| between.contains(time)) {
            return true;
        }
        // Without a true wall clock, idle time is known only from a ledger's age, in whole seconds.
        let slack = if self.has_false_clock { 3 * SECOND } else { MILLISECOND };
        // A replaced primary knows nothing of its successor's calls.
        let heard_until = pair[1].replaced_at.filter(|&at| pair[0].at < at).unwrap_or(i64::MAX);
        counter.idle_limit().is_some_and(|ttl| {
            let calls = story
                .answered
                .iter()
                .map(|&take| &self.takes[take])
                .filter(|take| take.renews() && take.at <= heard_until);
            let mut times: Vec<_> = calls.chain(pair).map(at).filter(|time| between.contains(time)).collect();
            times.sort_unstable();
            times.windows(2).any(|next| next[1] - next[0] >= ttl * SECOND - slack)
        })
    }
}

impl Env {
    pub fn taken(&mut self, take: Take) -> usize {
        self.check_gap(&take);
        if std::mem::take(&mut self.history.story(take.counter).is_just_seeded) {
            self.saw(Sight::CallAfterSeed);
        }
        if take.replaced_at.is_some() {
            self.saw(Sight::CallOnOldPrimary);
        }
        self.history.unanswered.extend(take.has_token.then_some(self.history.takes.len()));
        self.history.takes.push(take);
        self.history.takes.len() - 1
    }

    pub fn seeded(&mut self, counter: usize, last: i64, replaced_at: Option<i64>) -> Deed {
        self.note_seed(counter, last);
        self.history.story(counter).is_just_seeded = true;
        Deed::Seeded(self.raised(counter, last, replaced_at))
    }

    pub fn skipped(&mut self, numbers: i64) -> Deed {
        let first = self.history.takes.len();
        for index in 0..self.history.stories.len() {
            let (history, counter) = (&self.history, &self.counters.all[index]);
            let story = &history.stories[index];
            let is_unbroken =
                story.new_beginnings.is_empty() && history.flushes.is_empty() && counter.idle_limit().is_none();
            let latest = story.answered.iter().map(|&take| history.takes[take]).rfind(Take::renews);
            if let Some(latest) = latest.filter(|take| take.at > history.last_takeover && is_unbroken)
                && self.setup != Setup::Cluster
            {
                self.raised(index, latest.last + numbers * counter.series.shape.step, None);
            }
        }
        Deed::Skipped(first, self.history.takes.len())
    }

    fn raised(&mut self, counter: usize, last: i64, replaced_at: Option<i64>) -> usize {
        let (first, at) = (i64::MIN, self.time);
        self.history.takes.push(Take { counter, first, last, at, replaced_at, is_unwaited: false, has_token: false });
        self.history.takes.len() - 1
    }

    pub fn let_begin_again(&mut self, applies: impl Fn(usize, &Counter) -> bool) {
        for (index, _) in self.counters.all.iter().enumerate().filter(|(index, counter)| applies(*index, counter)) {
            self.history.story(index).new_beginnings.push(self.time);
        }
    }

    pub fn answered(&mut self, deed: Deed) {
        match deed {
            Deed::Took(take) | Deed::Seeded(take) => self.answered_take(take),
            Deed::Skipped(first, end) => (first..end).for_each(|take| self.answered_take(take)),
            Deed::Other => {}
        }
    }

    fn answered_take(&mut self, index: usize) {
        let take = self.history.takes[index];
        self.history.unanswered.retain(|&other| other != index);
        let story = self.history.story(take.counter);
        story.last_answered_at = self.time;
        if take.is_unwaited {
            return;
        }
        if !take.is_seed() && Some(take.first) <= story.highest {
            self.check_repeat(index);
        }
        let story = self.history.story(take.counter);
        story.highest = story.highest.max(Some(take.last));
        story.answered.push(index);
        if take.renews() {
            story.mark_lost_at.take_if(|at| *at < take.at);
            story.course.iter_mut().for_each(|course| course.note_answer(&take));
        }
    }

    fn check_repeat(&mut self, index: usize) {
        let (history, take) = (&self.history, &self.history.takes[index]);
        let (counter, mut repeats) = (&self.counters.all[take.counter], false);
        for other in history.stories[take.counter].answered.iter().filter(|&&other| other != index) {
            let other = &history.takes[*other];
            if other.first <= take.last && take.first <= other.last && !(other.is_seed() && take.in_order() < other.at)
            {
                assert!(
                    history.began_again(counter, [other, take], Take::in_order)
                        || history.began_again(counter, [other, take], |take| take.at),
                    "a number came twice: {other:?} and {take:?}, of {:?}",
                    counter.series
                );
                repeats = true;
            }
        }
        if repeats {
            self.saw(Sight::CounterBeganAgain);
        }
    }
}

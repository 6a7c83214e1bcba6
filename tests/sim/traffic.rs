//! Callers and operators.

use crate::commands::Command;
use crate::counters::{SHORTEST_TTL, TAGS};
use crate::data::{Key, Write};
use crate::dice::Dice;
use crate::env::{Event, Input, Setup};
use crate::faults::Fault;
use crate::reached::Sight;
use crate::rule::clock::{MILLISECOND, SECOND};
use crate::serial::calendar::Time;
use crate::world::World;

/// What a schedule's callers do, each as a share in a hundred.
pub struct Habits {
    scripts: u32,
    tokens: u32,
    seeds: u32,
    skips: u32,
    /// Callers can take seconds to find a new primary.
    lost_until: i64,
}

/// A run of calls.
#[derive(Default)]
pub struct Caller {
    series: usize,
    /// Whether it goes through all series in turn.
    is_crowd: bool,
    calls_left: i64,
    pause: i64,
    /// Whether each pause is longer than the last.
    tires: bool,
    is_script: bool,
    /// Whether it seeds counters, as in a migration, in place of some calls.
    seeds: bool,
}

impl Habits {
    pub fn new(dice: &mut Dice) -> Self {
        let mut rarely = |share| dice.pick(&[0, 0, share]);
        Self { scripts: rarely(35), tokens: 10 + rarely(60), seeds: rarely(40), skips: rarely(30), lost_until: 0 }
    }
}

impl World {
    pub fn add_caller(&mut self) {
        let (dice, all) = (&mut self.env.dice, self.env.counters.series.len());
        let (is_crowd, tires) = (dice.percent(30), dice.percent(25));
        let (calls_left, pause) = match dice.below(4) {
            _ if is_crowd => (all as i64 * dice.between(1, 3), dice.spread(2 * MILLISECOND, 80 * MILLISECOND)),
            _ if tires => (dice.between(50, 90), dice.spread(100, 2 * MILLISECOND)),
            0 => (dice.between(1, 12), dice.spread(SECOND, 4 * SECOND)),
            1 => (dice.between(1, 14), dice.spread(100, 100 * MILLISECOND)),
            2 => (dice.between(15, 70), dice.spread(50, 20 * MILLISECOND)),
            _ => (dice.between(20, 80), dice.spread(20 * MILLISECOND, 600 * MILLISECOND)),
        };
        let (series, is_script, seeds) =
            (dice.below(all), dice.percent(self.habits.scripts), dice.percent(self.habits.seeds));
        self.env.after(0, Event::Call(Caller { series, is_crowd, calls_left, pause, tires, is_script, seeds }));
        let delay = self.env.dice.spread(200 * MILLISECOND, 8 * SECOND);
        self.env.after(delay, Event::NewCaller);
        if self.env.dice.percent(self.habits.skips) {
            self.skip_some();
        }
    }

    /// Whatever a takeover has got wrong shows at each counter's next call.
    pub fn call_after_takeover(&mut self) {
        let dice = &mut self.env.dice;
        let (calls_left, pause) = (self.env.counters.series.len() as i64, dice.spread(50, 100 * MILLISECOND));
        let caller =
            Caller { is_crowd: true, calls_left, pause, seeds: dice.percent(self.habits.seeds), ..Caller::default() };
        let just_within_ttl = SHORTEST_TTL * SECOND - dice.between(0, SECOND);
        if dice.percent(15) {
            // Then only its mark keeps a counter from beginning again.
            self.habits.lost_until = self.env.time + just_within_ttl;
            self.env.after(SECOND, Event::Strike(Fault::FlushAll, self.env.last_server));
        }
        if self.env.dice.percent(75) {
            let delay = self.env.dice.spread(50, 2 * SECOND);
            self.env.after(delay, Event::Call(caller));
        }
    }

    pub fn call(&mut self, caller: Caller) {
        if self.env.time < self.habits.lost_until {
            return self.env.after(self.habits.lost_until - self.env.time, Event::Call(caller));
        }
        let series = self.env.counters.series[caller.series];
        let id = self.route(series.tag);
        let (wall, dice) = (self.servers[id].now(&self.env).wall, &mut self.env.dice);
        // As with `AT`.
        let periods_ago = if dice.percent(4) { dice.pick(&[1, 1, 2, -1]) } else { 0 };
        let at = Time::at_second(wall.second() - periods_ago * series.unit.map_or(0, |(_, length)| length));
        let counter = self.env.counters.at(caller.series, at);
        let count = if dice.percent(8) { dice.spread(2, 200) as u32 } else { 1 };
        let (has_token, is_script) = (dice.percent(self.habits.tokens), caller.is_script && !series.shape.is_exact);
        let next = Command::Next { counter, count, has_token, is_script };
        if caller.seeds && caller.is_crowd && dice.percent(70) {
            let value = dice.pick(&[0, series.shape.start, series.shape.start + 5]);
            self.send(id, Command::Seed(counter, value));
        } else if dice.percent(1) {
            self.call_on_lowered_key(id, counter, next);
        } else {
            self.send(id, next);
        }

        if caller.calls_left > 1 {
            let series = (caller.series + usize::from(caller.is_crowd)) % self.env.counters.series.len();
            let pause = if caller.tires { (caller.pause * 9 / 8).min(SECOND) } else { caller.pause };
            let delay = self.env.dice.between(pause / 2, pause * 3 / 2);
            self.env.after(delay, Event::Call(Caller { series, pause, calls_left: caller.calls_left - 1, ..caller }));
        }
    }

    /// A server must heal a key that is below what it has itself issued. No fault can come in between: see `limits`.
    fn call_on_lowered_key(&mut self, id: usize, counter: usize, next: Command) {
        let (server, history) = (&mut self.servers[id], &self.env.history);
        let is_own =
            history.takes.last().is_some_and(|take| take.counter == counter && take.at > history.last_takeover);
        let key = server.data.get(counter, server.now(&self.env).wall);
        let Some(key) = key.filter(|key| is_own && key.value > 0 && self.env.setup == Setup::Alone) else { return };
        let set = |key| Write::Set { counter, key, is_ahead_of_mark: false, token: None };
        server.data.apply(&set(Key { value: key.value - 1, ..key }));
        self.env.saw(Sight::LoweredKey);
        if !self.run_now(id, next) {
            self.servers[id].data.apply(&set(key));
        }
    }

    /// A caller that got no answer tries again with its token.
    pub fn retry_a_call(&mut self) {
        let unanswered = &mut self.env.history.unanswered;
        if !unanswered.is_empty() && self.env.dice.percent(30) {
            let take = unanswered.swap_remove(self.env.dice.below(unanswered.len()));
            let id = self.route(self.env.counters.all[self.env.history.takes[take].counter].series.tag);
            self.send(id, Command::Retry(take));
            if self.env.dice.percent(20) {
                self.strike(Fault::LoseKey, id);
            }
        }
    }

    pub fn operate(&mut self) {
        let Some(counter) = self.env.dice.any(0..self.env.counters.all.len()) else { return };
        let id = self.route(self.env.counters.all[counter].series.tag);
        let (dice, highest) = (&mut self.env.dice, self.env.history.story(counter).highest.unwrap_or(0));
        // Both of the last two end SEQSTALE, which is left to `mend_stale`.
        let command = match dice.below(10) {
            0..5 => Command::Seed(counter, (highest + dice.between(-20, 40)).max(0)),
            5..7 => Command::Reset(counter),
            _ if self.servers[id].process.rule.staleness().is_some() => return,
            7..9 => return self.skip_some(),
            _ => Command::Flush,
        };
        self.run_now(id, command);
    }

    fn skip_some(&mut self) {
        let (tag, numbers) = (self.env.dice.below(TAGS.len()), self.env.dice.spread(1, 300));
        let id = self.route(tag);
        if self.servers[id].process.rule.staleness().is_none() {
            self.run_now(id, Command::Skip(numbers as u64));
        }
    }

    /// Ends SEQSTALE as the manual says: seeds the counters that a skip may not reach, and skips the others.
    pub fn mend_stale(&mut self, shard: usize) {
        let id = self.shards[shard].primary;
        if !self.slot_shards.contains(&shard)
            || !self.servers[id].is_running(&self.env)
            || self.servers[id].process.rule.staleness().is_none()
        {
            return;
        }
        self.fence_old_primaries(shard);
        self.env.history.has_lost_marks = true;
        self.servers[id].process.rule.limits.max_counters = u32::MAX;
        self.env.history.last_stale_at = self.env.time;
        let (second, mut most) = (self.servers[id].now(&self.env).wall.second(), 0);
        for index in 0..self.env.counters.all.len() {
            let (counter, highest) = (&self.env.counters.all[index], self.env.history.story(index).highest);
            let Some(highest) = highest else { continue };
            let is_running = counter.period.is_some_and(|period| (period.start..period.end).contains(&second));
            most = most.max(highest + 1);
            if self.slot_shards[counter.series.tag] != shard {
                self.note_marks_elsewhere(index, id);
            } else if !is_running && !self.run_now(id, Command::Seed(index, highest)) {
                if self.servers[id].has_slot(self.env.counters.all[index].series.tag, &self.env) {
                    return;
                }
                // Its marks may be on their way from a node that is stale too.
                self.env.let_begin_again(|other, _| other == index);
            }
        }
        if self.run_now(id, Command::Skip(most as u64)) {
            self.call_after_takeover();
        }
    }

    /// The server that a caller takes for the primary.
    fn route(&mut self, tag: usize) -> usize {
        let shard = self.slot_shards[tag];
        let old = self.old_primaries(shard).last().map(|server| server.id);
        old.filter(|_| self.env.dice.percent(50)).unwrap_or(self.shards[shard].primary)
    }

    fn send(&mut self, id: usize, command: Command) {
        if self.servers[id].is_running(&self.env) {
            self.run_now(id, command);
        } else {
            self.servers[id].expect(0, Input::Command(command), &mut self.env);
        }
    }

    /// False if it was refused.
    pub fn run_now(&mut self, id: usize, command: Command) -> bool {
        let (env, server) = (&mut self.env, &mut self.servers[id]);
        server.is_running(env) && server.command(command, env).is_ok()
    }
}

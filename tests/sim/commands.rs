//! The module's commands and held replies, as in `module::{issuing, counters, keepers, replies}`.

use crate::counters::{Counter, TAGS};
use crate::data::{Key, Write};
use crate::env::Env;
use crate::history::{Deed, Take};
use crate::reached::Sight;
use crate::rule::clock::MILLISECOND;
use crate::rule::{Batch, Call, Found, Name, PATIENCE, Shape, Usage};
use crate::serial::counter::UNUSED;
use crate::serial::error::{Code, Result};
use crate::server::Server;

#[derive(Clone, Copy, Debug)]
pub enum Command {
    Next {
        counter: usize,
        count: u32,
        has_token: bool,
        is_script: bool,
    },
    /// The same call again, with the token of this take.
    Retry(usize),
    Seed(usize, i64),
    Reset(usize),
    Skip(u64),
    Flush,
}

pub struct Held {
    deed: Deed,
    batch: Batch,
    since: i64,
}

impl Server {
    pub fn command(&mut self, command: Command, env: &mut Env) -> Result<()> {
        env.last_server = self.id;
        let outcome = self.execute(command, env);
        if self.process.rule.is_in_a_hurry() {
            self.call_soon(env);
        }
        outcome.inspect_err(|error| {
            trace!(env, "s{} refuses {command:?}: {:.70}", self.id, error.to_string());
            env.saw(match error.code {
                Code::TryAgain => Sight::TryAgain,
                Code::Full => Sight::Full,
                Code::Closed => Sight::Closed,
                Code::Stale => Sight::Stale,
                _ if error.to_string().contains("no room") => Sight::NoRoom,
                _ => panic!("{command:?} was refused: {error}"),
            });
        })
    }

    fn execute(&mut self, command: Command, env: &mut Env) -> Result<()> {
        if !self.may_write(env) {
            return Err(Code::TryAgain.because("the server takes no writes"));
        }
        let now = self.now(env);
        let (deed, wait) = match command {
            Command::Next { counter, count, has_token, is_script } => {
                return self.next(counter, count, has_token, is_script, env);
            }
            Command::Retry(take) => return self.retry(take, env),
            Command::Seed(index, value) => {
                let value = self.true_seed(index, value, env);
                let counter = env.counters.all[index].clone();
                let (call, found, expiry) = self.open(index, &counter, &Shape::UNKNOWN, env)?;
                let key = Key {
                    value: value.max(found.last),
                    expiry: counter.series.ttl.expiry(now.wall, call.period, expiry),
                };
                let wait = self.process.rule.seed(&call, &found, key.value, key.expiry)?;
                let is_ahead_of_mark =
                    wait.is_some() && found.current <= key.value && self.process.rule.may_be_followed();
                self.write(Write::Set { counter: index, key, is_ahead_of_mark, token: None });
                env.saw(Sight::Seed);
                let deed = env.seeded(index, value, self.standing.replaced_at);
                // Beside a stale server, the old primary may rightly go on.
                (if self.process.rule.staleness().is_none() { deed } else { Deed::Other }, wait)
            }
            Command::Reset(index) => {
                let counter = env.counters.all[index].clone();
                let (call, found, _) = self.open(index, &counter, &Shape::UNKNOWN, env)?;
                let wait = self.process.rule.reset(&Call { ttl: None, ..call }, &found)?;
                self.write(Write::Delete(index));
                env.saw(Sight::Reset);
                env.note_reach(index, UNUSED);
                env.let_begin_again(|other, _| other == index);
                (Deed::Other, wait)
            }
            Command::Skip(numbers) => {
                self.survey_cluster(env);
                let key_of = |name: Name| self.data.get(env.counters.named(name), now.wall).map(|key| key.value);
                let has_all_marks = self.process.rule.staleness().is_none() && self.standing.replaced_at.is_none();
                let wait = self.process.rule.skip(numbers, key_of, now)?;
                env.saw(Sight::Skip);
                self.recency.skips_to_send += 1;
                // Marks on their way from one of its own replicas skip there, and again when they arrive.
                let awaits_marks = (0..TAGS.len()).any(|tag| self.owns(tag, env) && !self.has_slot(tag, env));
                env.allow_skip(numbers as i64 * (1 + i64::from(awaits_marks)), now.wall);
                (if has_all_marks { env.skipped(numbers as i64) } else { Deed::Other }, wait)
            }
            Command::Flush => {
                let wait = self.process.rule.flush(now)?;
                env.saw(Sight::Flush);
                env.history.flushes.push(env.time);
                env.history.has_lost_marks = true;
                (Deed::Other, wait)
            }
        };
        trace!(env, "s{} runs {command:?}, waits for {wait:?}", self.id);
        self.reply_after(wait, deed, env);
        Ok(())
    }

    /// Also answers the key's expiry.
    fn open<'a>(
        &mut self,
        index: usize,
        counter: &'a Counter,
        shape: &'a Shape,
        env: &mut Env,
    ) -> Result<(Call<'a>, Found, Option<i64>)> {
        if !self.serves(counter.series.tag, env) {
            return Err(Code::TryAgain.because("the cluster is down, or the slot is elsewhere"));
        }
        let now = self.now(env);
        let key = self.data.get(index, now.wall);
        env.last_counter = Some(index);
        env.note_key(index, key);
        if key.is_none() && self.data.stored(index).is_some() {
            self.write(Write::Delete(index));
            env.saw(Sight::ExpiredKey);
        }
        let (period, ttl, stored) = (counter.period.as_ref(), counter.series.ttl.0, key.map(|key| key.value));
        let call = Call { name: counter.name(), period, ttl, shape, stored, now };
        let found = self.process.rule.find(&call);
        if !self.process.rule.has_slot_of(call.name, &found) {
            self.see_cluster(env);
            if !self.process.rule.has_slot_of(call.name, &found) {
                env.saw(Sight::SlotAwaited);
                return Err(Code::TryAgain.because("the slot's marks have yet to come"));
            }
        }
        Ok((call, found, key.and_then(|key| key.expiry)))
    }

    fn next(&mut self, index: usize, numbers: u32, has_token: bool, is_script: bool, env: &mut Env) -> Result<()> {
        let counter = env.counters.all[index].clone();
        let series = &counter.series;
        if self.serves(series.tag, env)
            && let Some((first, usage)) = self.take_from_reserve(index, &counter, numbers, env)
        {
            env.saw(Sight::CallByShortWay);
            let take = Take { has_token, ..self.take(index, first, usage.last, env) };
            self.finish_take(take, usage.expiry, false, None, env);
            return Ok(());
        }
        let (call, found, expiry) = self.open(index, &counter, &series.shape, env)?;
        self.process.rule.admit(&call, &found)?;
        let (first, last) = series.sequence.after(found.current, numbers).ok_or_else(|| Code::Full.because("full"))?;
        let expiry = series.ttl.expiry(call.now.wall, call.period, expiry);
        let usage = Usage { last, numbers, expiry };
        let taken = self.process.rule.take(&call, &found, &usage, || !is_script)?;
        self.note_demand(index, is_script, env);

        let (mut wait, mut is_unwaited) = (taken.wait, false);
        if let Some(batch) = wait.take_if(|_| is_script) {
            self.block_for_disk(batch, env).inspect_err(|_| {
                self.process.rule.take_back(&found, &taken);
                env.saw(Sight::TakenBack);
                // The ledger may yet get the number, and not its return.
                env.check_gap(&self.take(index, first, last, env));
            })?;
            is_unwaited = batch > self.process.rule.confirmed();
            if is_unwaited {
                self.note_unwaited(batch, env);
            }
        }
        let sight = match taken.wait {
            Some(_) if is_script => Sight::ScriptCall,
            Some(_) if series.shape.is_exact => Sight::ExactCall,
            Some(_) => Sight::HeldCall,
            None if taken.is_reserved => Sight::CallUnderReserve,
            None if first == series.shape.start => Sight::NewCounterUnderBlanket,
            None => Sight::CallUnderBlanket,
        };
        env.saw(sight);
        if let Some(batch) = taken.wait.filter(|_| has_token) {
            env.history
                .claims
                .insert(env.history.takes.len(), self.process.rule.claim(call.name, &usage, batch, call.now));
        }
        let take = Take { has_token, is_unwaited, ..self.take(index, first, last, env) };
        self.finish_take(take, expiry, !taken.is_reserved && self.process.rule.may_be_followed(), wait, env);
        Ok(())
    }

    /// Answers the first value.
    fn take_from_reserve(&mut self, index: usize, counter: &Counter, numbers: u32, env: &Env) -> Option<(i64, Usage)> {
        let (now, series, period) = (self.now(env), &counter.series, counter.period.as_ref());
        let key = self.data.get(index, now.wall)?;
        let (first, last) = series.sequence.after(key.value, numbers)?;
        let usage = Usage { last, numbers, expiry: series.ttl.expiry(now.wall, period, key.expiry) };
        let reserved =
            self.process.rule.reserve_for(counter.name().id, &series.shape, period, key.value, &usage, now)?;
        self.process.rule.spend(reserved, &usage, now);
        Some((first, usage))
    }

    fn take(&self, counter: usize, first: i64, last: i64, env: &Env) -> Take {
        let replaced_at = self.standing.replaced_at;
        Take { counter, first, last, at: env.time, replaced_at, is_unwaited: false, has_token: false }
    }

    fn finish_take(
        &mut self,
        take: Take,
        expiry: Option<i64>,
        is_ahead_of_mark: bool,
        wait: Option<Batch>,
        env: &mut Env,
    ) {
        let Take { counter, first, last, .. } = take;
        trace!(
            env,
            "s{} takes c{counter} {first}..{last}, waits for {wait:?}, had {:?}",
            self.id,
            self.data.stored(counter)
        );
        let index = env.taken(take);
        let (key, token) = (Key { value: last, expiry }, take.has_token.then_some(index));
        self.write(Write::Set { counter, key, is_ahead_of_mark, token });
        self.reply_after(wait, Deed::Took(index), env);
    }

    fn retry(&mut self, take: usize, env: &mut Env) -> Result<()> {
        let index = env.history.takes[take].counter;
        if !self.data.tokens.contains(&take) {
            return self.next(index, 1, true, false, env);
        }
        let counter = env.counters.all[index].clone();
        let (call, found, expiry) = self.open(index, &counter, &counter.series.shape, env)?;
        if env.has_outlived_its_keepers(take) {
            return Ok(());
        }
        let first_wait = self.process.upkeep.token_waits.iter().rfind(|wait| wait.0 == take).map(|wait| wait.1);
        let wait = self.process.rule.replay(&call, &found, expiry, first_wait)?;
        env.saw(Sight::TokenReplay);
        trace!(env, "s{} replays {:?}, waits for {wait:?}", self.id, env.history.takes[take]);
        self.reply_after(wait, Deed::Took(take), env);
        Ok(())
    }

    fn block_for_disk(&mut self, batch: Batch, env: &mut Env) -> Result<()> {
        let (now, process) = (self.now(env), &mut self.process);
        let is_written = process.writer.wait_for(batch, &mut process.rule, now);
        process.rule.note_on_disk(process.writer.confirmed(), now);
        self.call_soon(env);
        if !is_written {
            self.until.frozen = env.time + 100 * MILLISECOND;
            return Err(self.process.rule.give_up_on(batch, now));
        }
        Ok(())
    }

    fn reply_after(&mut self, wait: Option<Batch>, deed: Deed, env: &mut Env) {
        let Some(batch) = wait else { return env.answered(deed) };
        if let Deed::Took(take) = deed
            && env.history.takes[take].has_token
        {
            self.process.upkeep.token_waits.push((take, batch));
        }
        let since = self.process.rule.running(self.now(env));
        self.process.held.push(Held { deed, batch, since });
    }

    pub fn release(&mut self, env: &mut Env) {
        let (now, process) = (self.now(env), &mut self.process);
        process.rule.note_on_disk(process.writer.confirmed(), now);
        let (confirmed, running) = (process.rule.confirmed(), process.rule.running(now));
        process.upkeep.token_waits.retain(|&(_, batch)| batch > confirmed);
        for held in process.held.extract_if(.., |held| held.batch <= confirmed || running - held.since > PATIENCE) {
            if held.batch <= confirmed {
                trace!(env, "s{} answers for batch {}", self.id, held.batch);
                env.answered(held.deed);
            } else {
                process.rule.give_up_on(held.batch, now);
                env.saw(Sight::HeldTooLong);
            }
        }
    }
}

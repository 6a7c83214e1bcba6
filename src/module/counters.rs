//! A counter is a key and a mark. This is the one place that reads both, and the one that writes both.

use std::ffi::CStr;

use super::keepers::Keepers;
use super::keyspace;
use super::nodes::{self, Nodes};
use super::plan::Plan;
use crate::host::key::{Access, Key, Value};
use crate::host::{Context, Level, Text, Write, prefetch};
use crate::rule::clock::{MILLISECOND, Now};
use crate::rule::{Batch, Call, Found, Reading, Usage};
use crate::serial::counter::UNUSED;
use crate::serial::error::{Code, Quoted, Result, invalid};

/// What every step of one command needs to know.
#[derive(Clone, Copy)]
pub struct Command<'a> {
    pub context: &'a Context,
    /// The declared key.
    pub template: &'a Text,
    pub now: Now,
    pub access: Access,
    pub plan: &'a Plan,
}

/// A counter's key, open.
pub struct CounterKey<'a> {
    key: Key<'a>,
    stored: Option<i64>,
    pub expiry: Option<i64>,
}

/// A counter as a command found it.
pub struct Counter<'a> {
    pub key: CounterKey<'a>,
    pub call: Call<'a>,
    pub found: Found,
}

/// What a command has to do before it replies.
pub struct Issued {
    /// The batch that covers its numbers, if that is not confirmed.
    pub wait: Option<Batch>,
    /// The same, unless it cannot be held.
    pub hold: Option<Batch>,
    /// What it took, unless that was from a reserve.
    pub usage: Option<Usage>,
}

pub struct Counters {
    pub keepers: Keepers,
    /// When a call last made the node look at its slots, on the steady clock.
    looked_at: i64,
}

impl Counters {
    pub(super) fn new(keepers: Keepers) -> Self {
        Self { keepers, looked_at: i64::MIN }
    }

    pub fn now(&mut self, context: &Context) -> Now {
        self.keepers.clock.read_for_call(context)
    }

    /// The server itself refuses writes only on a replica that is read-only.
    #[inline]
    fn check_primary(&self) -> Result<()> {
        if self.keepers.rule.is_replica() {
            return Err(invalid!("a replica would repeat its primary's numbers: call the primary"));
        }
        Ok(())
    }

    /// Opens one of a command's keys.
    #[inline(always)]
    pub(super) fn open_key<'a>(&self, command: &Command<'a>, name: &Text) -> Result<Key<'a>> {
        if command.access == Access::Write {
            self.check_primary()?;
        }
        let key = Key::open(command.context, name, command.access);
        // The cluster routed the call by the template alone. A key that is missing here may be on the other node,
        // and then the cluster refuses a command that names both.
        if command.plan.is_cluster
            && matches!(key.value(), Value::Missing)
            && command.context.ask(c"EXISTS", &[command.template.bytes(), name.bytes()]).is_none()
        {
            return Err(Code::TryAgain.because("the template's slot is moving: retry shortly"));
        }
        Ok(key)
    }

    #[inline(always)]
    pub(super) fn open_counter_key<'a>(&self, command: &Command<'a>) -> Result<CounterKey<'a>> {
        // The waits for memory that is not in the processor's cache overlap the server's waits for the key.
        let (rule, id) = (&self.keepers.rule, command.plan.id);
        let prefetch_mark = || rule.mark_memory(id).into_iter().for_each(prefetch);
        let bucket = rule.bucket_memory(id);
        bucket.map_or_else(prefetch_mark, prefetch);
        let key = self.open_key(command, &command.plan.key)?;
        if bucket.is_some() {
            prefetch_mark();
        }
        let stored = keyspace::read(&key, &command.plan.key)?;
        Ok(CounterKey { expiry: stored.and_then(|_| key.expiry()), key, stored })
    }

    pub(super) fn open<'a>(&mut self, command: &Command<'a>) -> Result<Counter<'a>> {
        self.find_mark(command, self.open_counter_key(command)?)
    }

    #[inline(always)]
    pub(super) fn find_mark<'a>(&mut self, command: &Command<'a>, key: CounterKey<'a>) -> Result<Counter<'a>> {
        let (plan, now, stored) = (command.plan, command.now, key.stored);
        let (period, ttl) = (plan.series.period(), plan.terms.ttl.0);
        let call = Call { name: plan.name(), period, ttl, shape: &plan.shape, stored, now };
        let found = self.keepers.rule.find(&call);
        if !self.keepers.rule.has_slot_of(call.name, &found) {
            self.look_for_slot(command.context, &call, &found)?;
        }
        Ok(Counter { key, call, found })
    }

    #[cold]
    fn look_for_slot(&mut self, context: &Context, call: &Call, found: &Found) -> Result<()> {
        if call.now.steady > self.looked_at.saturating_add(MILLISECOND) {
            self.looked_at = call.now.steady;
            self.keepers.rule.see_cluster(Nodes::read(context).view(), call.now);
        }
        let why = "the template's slot is moving, and its old owner has yet to hand over its marks: retry shortly";
        self.keepers.rule.has_slot_of(call.name, found).ok_or_else(|| Code::TryAgain.because(why))
    }

    /// Takes the next numbers if a reserve covers them, and otherwise does nothing and answers false. `print` is
    /// given the first value.
    #[inline(always)]
    pub(super) fn issue_from_reserve(
        &mut self,
        command: &Command,
        key: &mut CounterKey,
        print: impl FnOnce(i64) -> Result<()>,
    ) -> Result<bool> {
        let (Command { plan, now, .. }, rule) = (*command, &mut self.keepers.rule);
        let (period, numbers) = (plan.series.period(), plan.terms.count.unwrap_or(1));
        let Some(stored) = key.stored else { return Ok(false) };
        let Some((first, last)) = plan.terms.sequence.after(stored, numbers) else { return Ok(false) };
        let usage = Usage { last, numbers, expiry: plan.terms.ttl.expiry(now.wall, period, key.expiry) };
        let Some(reserved) = rule.reserve_for(plan.id, &plan.shape, period, stored, &usage, now) else {
            return Ok(false);
        };
        print(first)?;
        key.write(command, last, usage.expiry, false)?;
        rule.spend(reserved, &usage, now);
        self.keepers.stats.issued += i64::from(numbers);
        Ok(true)
    }

    /// Moves the mark and then the key to `usage.last`. A refusal leaves both where they were.
    #[inline(always)]
    pub(super) fn issue(&mut self, command: &Command, mut counter: Counter, usage: &Usage) -> Result<Issued> {
        let (context, keepers) = (command.context, &mut self.keepers);
        let taken = keepers.rule.take(&counter.call, &counter.found, usage, || context.can_wait())?;
        let hold = keepers
            .wait_or_hold(context, taken.wait)
            .and_then(|hold| {
                let is_ahead_of_mark = !taken.is_reserved && keepers.rule.may_be_followed();
                counter.key.write(command, usage.last, usage.expiry, is_ahead_of_mark).map(|()| hold)
            })
            .inspect_err(|_| keepers.rule.take_back(&counter.found, &taken))?;

        keepers.stats.issued += i64::from(usage.numbers);
        if taken.became_near_full {
            let (name, last) = (Quoted(counter.call.name.key), usage.last);
            let warning = || format!("counter {name} is at {last}, past 80% of its width or range: give it more room");
            keepers.stats.width_warnings.note(context, warning);
        }
        if counter.found.current > counter.call.stored.unwrap_or(UNUSED) {
            self.note_raise(context, &counter);
        }
        counter.key.announce(command, c"incrby");
        Ok(Issued { wait: taken.wait, hold, usage: Some(*usage) })
    }

    /// Answers where the counter then stands, and the batch to wait for.
    pub fn seed(&mut self, command: &Command, value: i64) -> Result<(i64, Option<Batch>)> {
        let mut counter = self.open(command)?;
        let Counter { call, found, .. } = counter;
        let (last, expiry) =
            (value.max(found.last), command.plan.terms.ttl.expiry(call.now.wall, call.period, counter.key.expiry));
        let wait = self.keepers.rule.seed(&call, &found, last, expiry)?;
        // A successor that made a mark from this key would not know of a skip that is due.
        let is_ahead_of_mark = wait.is_some() && found.current <= last && self.keepers.rule.may_be_followed();
        counter.key.write(command, last, expiry, is_ahead_of_mark)?;
        counter.key.announce(command, c"set");
        Ok((last.max(found.current), wait))
    }

    pub fn reset(&mut self, command: &Command) -> Result<Option<Batch>> {
        let mut counter = self.open(command)?;
        let wait = self.keepers.rule.reset(&counter.call, &counter.found)?;
        command.context.replicate(&command.plan.key, Write::Delete)?;
        counter.key.key.delete();
        counter.key.announce(command, c"del");
        Ok(wait)
    }

    /// Answers the counter's figures and its key's expiry.
    pub fn read(&mut self, command: &Command) -> Result<(Reading, Option<i64>)> {
        let counter = self.open(command)?;
        Ok((self.keepers.rule.reading(counter.call.name, &counter.found), counter.key.expiry))
    }

    pub fn flush(&mut self, context: &Context) -> Result<Option<Batch>> {
        self.check_primary()?;
        let now = self.now(context);
        let wait = self.keepers.rule.flush(now)?;
        context.log(Level::Notice, "SEQNO.FLUSH has forgotten every mark");
        Ok(wait)
    }

    pub fn skip(&mut self, context: &Context, numbers: u64) -> Result<Option<Batch>> {
        self.check_primary()?;
        let now = self.now(context);
        nodes::survey(context, &mut self.keepers.rule, now);
        let wait = self.keepers.rule.skip(numbers, |name| keyspace::value_of(context, name), now)?;
        context.log(Level::Notice, &format!("SEQNO.SKIP has moved every counter on by {numbers} numbers"));
        Ok(wait)
    }

    #[cold]
    fn note_raise(&mut self, context: &Context, Counter { call, found, .. }: &Counter) {
        // The marker key may have been lost too.
        self.keepers.has_urgent_work = true;
        let stats = &mut self.keepers.stats;
        let (log, what) = match found.skip.filter(|_| found.current > found.last) {
            Some(skip) => {
                (&mut stats.skips, format!("skipped {} to {}, which may have been issued", skip.from, skip.to))
            }
            None => (&mut stats.heals, "healed from its mark".into()),
        };
        log.note(context, || {
            let key = call.stored.map_or("was missing".into(), |stored| format!("held {stored}"));
            format!("counter {} {what}: its key {key}, and it goes on above {}", Quoted(call.name.key), found.current)
        });
    }
}

impl CounterKey<'_> {
    #[inline(always)]
    fn write(&mut self, command: &Command, value: i64, expiry: Option<i64>, is_ahead_of_mark: bool) -> Result<()> {
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(value as u64).as_bytes();
        let write = match self.stored {
            _ if is_ahead_of_mark => Write::SetAheadOfMark(digits, expiry),
            Some(stored) if expiry == self.expiry => Write::Add(value - stored),
            _ => Write::Set(digits, expiry),
        };
        command.context.replicate(&command.plan.key, write)?;
        self.key.write(digits);
        if expiry != self.expiry {
            self.key.set_expiry(expiry);
        }
        Ok(())
    }

    /// Last, and with the key closed, since other modules may act on the event.
    #[inline(always)]
    pub(super) fn announce(self, command: &Command, event: &CStr) {
        drop(self.key);
        // `WATCH` and client-side caches know a command by its declared key.
        if !command.plan.is_key_the_template {
            command.context.signal_modified(command.template);
        }
        command.context.notify(event, &command.plan.key);
    }
}

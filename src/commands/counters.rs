//! A counter is a key and a mark. This is the one place that reads both, and the one that writes both.

use std::ffi::CStr;

use super::marks;
use super::plan::Call;
use super::stats::Stats;
use crate::host::key::{Access, Key, Value};
use crate::host::{Context, Text, Write};
use crate::ledger::{Found, Id, Ledger, Update, Usage, Width, most_headroom};
use crate::serial::counter::{UNUSED, parse_stored};
use crate::serial::error::{Code, Quoted, Result, invalid};
use crate::serial::keys;

/// A counter as a call found it.
pub struct Counter<'a> {
    key: Key<'a>,
    pub stored: Option<i64>,
    pub expiry: Option<i64>,
    pub found: Found,
    /// No number above this has been issued.
    pub current: i64,
}

pub struct Counters {
    pub ledger: Ledger,
    pub stats: Stats,
    pub is_replica: bool,
    /// Until a replica comes there is nobody to send ceilings to, and the first one is sent them all.
    pub has_had_replica: bool,
    /// `WATCH` and client-side caches know a `PEEK` by its template. Until the first one, that needs no signal.
    has_had_reader: bool,
}

impl Counters {
    pub fn new(context: &Context, ledger: Ledger) -> Self {
        Self {
            ledger,
            stats: Stats::default(),
            is_replica: context.is_replica(),
            has_had_replica: context.replication_figure(c"connected_slaves") != Some(0),
            has_had_reader: false,
        }
    }

    /// The server itself refuses writes only on a replica that is read-only.
    #[inline(always)]
    pub fn check_primary(&self) -> Result<()> {
        if self.is_replica {
            Err(invalid!("a replica would repeat its primary's numbers: call the primary"))
        } else {
            Ok(())
        }
    }

    /// Opens one of a call's keys.
    #[inline(always)]
    pub fn open_key<'a>(&self, call: &Call<'a>, name: &Text) -> Result<Key<'a>> {
        if call.access == Access::Write {
            self.check_primary()?;
        }
        let key = Key::open(call.context, name, call.access);
        // The cluster routed the call by the template alone. A key that is missing here may be on the other node.
        if call.plan.is_cluster
            && matches!(key.value(), Value::Missing)
            && !call.context.serves_both(call.template, name)
        {
            return Err(Code::TryAgain.because("the template's slot is moving: retry shortly"));
        }
        Ok(key)
    }

    /// `limit` is the width at which the call would refuse, which bounds a skip.
    #[inline(always)]
    pub fn open<'a>(&mut self, call: &Call<'a>, limit: Width) -> Result<Counter<'a>> {
        self.has_had_reader |= call.access == Access::Read;
        self.ledger.expect(call.plan.id);
        let key = self.open_key(call, &call.plan.key)?;
        let stored = read(&key, &call.plan.key)?;
        let expiry = stored.and_then(|_| key.expiry());

        let id = call.plan.id;
        // A replica's marks stand for what its primary may have issued, not for what it has.
        let found = if self.is_replica {
            Found::nothing(id)
        } else {
            self.ledger.find(id, call.plan.series.period(), call.now)
        };
        let mut current = stored.unwrap_or(UNUSED).max(found.mark.map_or(UNUSED, |mark| mark.last));
        if !self.is_replica && found.mark.is_none_or(|mark| mark.is_resumed) {
            current = current.max(self.carried_over(call, limit)?);
        }
        Ok(Counter { key, stored, expiry, found, current })
    }

    /// The most that calls lost in a failover or a power cut can have issued if they opened this period, as
    /// they do across midnight. They went at the pace of the periods before, whose headroom is that figure.
    #[cold]
    fn carried_over(&mut self, call: &Call, limit: Width) -> Result<i64> {
        let Some(period) = call.plan.series.period().filter(|period| self.ledger.began_before_takeover(period)) else {
            return Ok(UNUSED);
        };
        let (mut room, mut second, mut headroom) = (Vec::new(), period.start - 1, 0);
        while second >= period.start - i64::from(self.ledger.limits.window) {
            let (prefix, earlier) = call.plan.series.prefix_at(second);
            let key = keys::counter(&mut room, &prefix, call.template.bytes(), call.plan.is_cluster)?;
            let found = self.ledger.find(Id::new(call.context.database(), key), earlier.as_ref(), call.now);
            headroom = headroom.max(found.mark.map_or(0, |mark| mark.ceiling.saturating_sub(mark.last)));
            second = earlier.map_or(second, |earlier| earlier.start.min(second)) - 1;
        }
        Ok(if headroom > 0 { headroom.min(most_headroom(0, limit)) } else { UNUSED })
    }

    /// Moves the key and the mark to `usage.last`. What can fail comes before anything is written.
    #[inline(always)]
    pub fn commit(&mut self, call: &Call, mut counter: Counter, usage: &Usage, event: &CStr) -> Result<()> {
        let mut digits = itoa::Buffer::new();
        let digits = digits.format(usage.last as u64).as_bytes();
        let write = match counter.stored {
            Some(stored) if stored == counter.current && usage.expiry == counter.expiry => {
                Write::Add(usage.last - stored)
            }
            _ => Write::Set(digits, usage.expiry),
        };
        self.ledger.make_room(&counter.found, call.now)?;
        call.context.replicate(&call.plan.key, write)?;

        let advanced = self.ledger.advance(&counter.found, usage, call.now);
        counter.key.write(digits);
        if usage.expiry != counter.expiry {
            counter.key.set_expiry(usage.expiry);
        }
        if let Some((update, mark)) = advanced.news.filter(|_| self.has_had_replica) {
            marks::send(call.context, update, &[mark]);
        }
        self.note_raise(call.context, &call.plan.key, counter.stored, counter.current, &counter.found);
        if advanced.became_near_full {
            let (name, last) = (Quoted(call.plan.key.bytes()), usage.last);
            self.stats
                .width_warnings
                .note(call.context, || format!("counter {name} is at {last}, past 80% of its width: raise the width"));
        }
        drop(counter);
        self.announce(call, event);
        Ok(())
    }

    pub fn reset(&mut self, call: &Call, mut counter: Counter) -> Result<()> {
        self.ledger.make_room(&counter.found, call.now)?;
        call.context.replicate(&call.plan.key, Write::Delete)?;
        marks::send(
            call.context,
            Update::Replace,
            &[self.ledger.reset(&counter.found, call.plan.series.period(), call.now)],
        );
        counter.key.delete();
        drop(counter);
        self.announce(call, c"del");
        Ok(())
    }

    /// Raises a key of the selected database to its mark, if it is a counter that is below it.
    pub fn heal(&mut self, context: &Context, name: &Text, found: &Found) -> Result<()> {
        let mut key = Key::open(context, name, Access::Write);
        let (Ok(Some(stored)), Some(mark)) = (read(&key, name), found.mark) else { return Ok(()) };
        if stored < mark.last {
            let digits = mark.last.to_string();
            context.replicate(name, Write::Set(digits.as_bytes(), key.expiry()))?;
            key.write(digits.as_bytes());
            self.note_raise(context, name, Some(stored), mark.last, found);
        }
        Ok(())
    }

    #[inline(always)]
    fn note_raise(&mut self, context: &Context, name: &Text, stored: Option<i64>, current: i64, found: &Found) {
        if current <= stored.unwrap_or(UNUSED) {
            return;
        }
        let (log, what) = match found.mark {
            Some(mark) if !mark.is_resumed => (&mut self.stats.heals, "healed from its mark"),
            _ => (&mut self.stats.skips, "skipped after a failover or a power cut"),
        };
        log.note(context, || {
            let key = stored.map_or("was missing".into(), |stored| format!("held {stored}"));
            format!("counter {} {what}: its key {key}, and it goes on above {current}", Quoted(name.bytes()))
        });
    }

    /// Last, and with the key closed, since other modules may act on the event.
    #[inline(always)]
    fn announce(&self, call: &Call, event: &CStr) {
        if self.has_had_reader && call.template.bytes() != call.plan.key.bytes() {
            call.context.signal_modified(call.template);
        }
        call.context.notify(event, &call.plan.key);
    }
}

#[inline(always)]
fn read(key: &Key, name: &Text) -> Result<Option<i64>> {
    match key.value() {
        Value::Missing => Ok(None),
        Value::Bytes(bytes) => parse_stored(bytes).map(Some).ok_or_else(|| {
            invalid!("the template's key {} does not hold a whole number of 0 or more: choose another template, or delete the key", Quoted(name.bytes()))
        }),
        Value::OtherType => Err(Code::WrongType.because(format!(
            "the template's key {} is not a string: choose another template, or delete the key",
            Quoted(name.bytes())
        ))),
    }
}

//! `SEQNO.NEXT`, and the one routine that decides what the next numbers are.

use super::Module;
use super::counters::Counters;
use super::once::{self, Token};
use super::plan::Call;
use crate::host::command::{Handler, KeyUse, Spec};
use crate::host::key::Access;
use crate::host::{Argv, Context};
use crate::ledger::{Usage, Width};
use crate::serial::batch;
use crate::serial::error::{Code, Quoted, Result};
use crate::serial::request::{OPTIONS, Terms};

pub struct Next;

impl Handler for Next {
    const SPEC: Spec = Spec {
        name: c"seqno.next",
        summary: c"Issues the next serial number: the rendered template, then the padded counter.",
        complexity: c"O(1) for each number",
        flags: c"write deny-oom fast",
        acl_categories: c"write string fast",
        tips: Some(c"nondeterministic_output"),
        key: KeyUse::Update,
        required: &["template", "width", "ttl"],
        options: &OPTIONS,
    };

    fn handle(context: &Context, argv: Argv) -> Result<()> {
        Module::run(context, |module| answer(module, context, argv, Access::Write))
    }
}

/// With `Access::Read` this is `SEQNO.PEEK`: every step but the writing.
pub(super) fn answer(module: &mut Module, context: &Context, argv: Argv, access: Access) -> Result<()> {
    let (Module { plan, counters, printed, .. }, now) = (module, context.now());
    plan.make_to_print(context, argv, now)?;
    let call = plan.call(context, argv, now, access);

    printed.clear();
    let mut token = plan.terms.once.map(|once| Token::look_up(counters, &call, argv, once, printed)).transpose()?;
    if token.as_ref().is_none_or(|token| !token.is_replay) {
        issue(counters, &call, printed)?;
    }
    if let Some(token) = token.as_mut().filter(|_| access == Access::Write) {
        token.save(&call, printed)?;
        counters.stats.replays += i64::from(token.is_replay);
    }

    if let Some(count) = plan.terms.count {
        context.reply_array(count);
    }
    let numbers = &printed[if token.is_some() { once::NUMBERS_AT } else { 0 }..];
    batch::texts(numbers).for_each(|number| context.reply_bytes(number));
    Ok(())
}

fn issue(counters: &mut Counters, call: &Call, printed: &mut Vec<u8>) -> Result<()> {
    let (series, Terms { ttl, sequence, count, .. }) = (&call.plan.series, &call.plan.terms);
    let (period, count) = (series.period(), count.unwrap_or(1));
    let counter = counters.open(call, Width::of(sequence.limit()))?;

    let is_unknown = counter.stored.is_none() && counter.found.mark.is_none();
    if is_unknown
        && ttl.0.is_some()
        && period.is_some_and(|period| counters.ledger.may_have_forgotten(period, call.now))
    {
        return Err(Code::Closed.because(format!(
            "the period of {} has ended, or the clock has stepped back into it, and its counter is forgotten: \
             open it with SEQNO.SEED and the last number it issued",
            Quoted(call.plan.key.bytes())
        )));
    }
    let (first, last) = sequence
        .after(counter.current, count)
        .ok_or_else(|| series.no_room(&call.plan.terms, call.plan.key.bytes(), counter.current))?;
    batch::print(series, &call.plan.terms, first, count, printed)?;

    if call.access == Access::Write {
        let expiry = ttl.expiry(call.now, period, counter.expiry);
        let usage = Usage {
            last,
            numbers: count,
            step: sequence.step,
            limit: Some(Width::of(sequence.limit())),
            period,
            expiry,
        };
        counters.commit(call, counter, &usage, c"incrby")?;
        counters.stats.issued += i64::from(count);
    }
    Ok(())
}

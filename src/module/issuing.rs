//! The one routine that decides what the next numbers are, for `SEQNO.NEXT` and `SEQNO.PEEK`.

use super::counters::{Command, CounterKey, Counters, Issued};
use super::tokens::{self, Token};
use crate::host::key::Access;
use crate::host::{Argv, Context};
use crate::rule::Usage;
use crate::serial::batch;
use crate::serial::error::{Result, invalid};

const NOTHING: Issued = Issued { wait: None, hold: None, usage: None };

/// With `Access::Read` it takes every step but the writing. `printed` is room for the text.
#[inline(always)]
pub fn answer(counters: &mut Counters, command: &Command, argv: Argv, printed: &mut Vec<u8>) -> Result<()> {
    let (context, terms) = (command.context, &command.plan.terms);
    if terms.exact && !context.can_wait() {
        return Err(invalid!("EXACT has to wait for confirmation, which MULTI and scripts cannot: call it directly"));
    }
    printed.clear();
    let (issued, numbers) = match terms.once {
        None => (take_numbers(counters, command, printed)?, &printed[..]),
        Some(once) => {
            let token = Token::look_up(counters, command, argv, once, printed)?;
            (take_numbers_once(counters, command, token, printed)?, &printed[tokens::NUMBERS_AT..])
        }
    };
    if issued.hold.is_none() {
        reply(context, terms.count, numbers);
        return Ok(());
    }
    let (count, numbers) = (terms.count, numbers.to_vec());
    counters.keepers.reply_after(context, issued.hold, move |context| reply(context, count, &numbers))
}

#[inline]
fn reply(context: &Context, count: Option<u32>, numbers: &[u8]) {
    if let Some(count) = count {
        context.reply_array(count);
    }
    batch::texts(numbers).for_each(|number| context.reply_bytes(number));
}

#[inline(always)]
fn take_numbers(counters: &mut Counters, command: &Command, printed: &mut Vec<u8>) -> Result<Issued> {
    let (plan, mut key) = (command.plan, counters.open_counter_key(command)?);
    let print = |first| batch::print(&plan.series, &plan.terms, first, plan.terms.count.unwrap_or(1), printed);
    if command.access == Access::Write && counters.issue_from_reserve(command, &mut key, print)? {
        key.announce(command, c"incrby");
        return Ok(NOTHING);
    }
    take_numbers_by_the_rule(counters, command, key, printed)
}

#[inline(never)]
fn take_numbers_by_the_rule<'a>(
    counters: &mut Counters,
    command: &Command<'a>,
    key: CounterKey<'a>,
    printed: &mut Vec<u8>,
) -> Result<Issued> {
    let (series, terms) = (&command.plan.series, &command.plan.terms);
    let counter = counters.find_mark(command, key)?;
    counters.keepers.rule.admit(&counter.call, &counter.found)?;

    let (current, numbers) = (counter.found.current, terms.count.unwrap_or(1));
    let (first, last) =
        terms.sequence.after(current, numbers).ok_or_else(|| series.no_room(terms, counter.call.name.key, current))?;
    batch::print(series, terms, first, numbers, printed)?;
    if command.access == Access::Read {
        return Ok(NOTHING);
    }
    let expiry = terms.ttl.expiry(command.now.wall, series.period(), counter.key.expiry);
    counters.issue(command, counter, &Usage { last, numbers, expiry })
}

fn take_numbers_once(
    counters: &mut Counters,
    command: &Command,
    mut token: Token,
    printed: &mut Vec<u8>,
) -> Result<Issued> {
    let issued = match (token.is_replay, command.access) {
        (false, _) => take_numbers(counters, command, printed)?,
        (true, Access::Read) => NOTHING,
        (true, Access::Write) => {
            let (counter, keepers) = (counters.open(command)?, &mut counters.keepers);
            let unconfirmed = &keepers.replies.tokens;
            let first_wait = if unconfirmed.is_empty() { None } else { unconfirmed.get(&token.id(command)).copied() };
            let wait = keepers.rule.replay(&counter.call, &counter.found, counter.key.expiry, first_wait)?;
            let hold = keepers.wait_or_hold(command.context, wait)?;
            keepers.stats.replays += 1;
            Issued { wait, hold, usage: None }
        }
    };
    if command.access == Access::Write {
        if let Some((batch, usage)) = issued.wait.zip(issued.usage) {
            token.claim = counters.keepers.rule.claim(command.plan.name(), &usage, batch, command.now);
        }
        token.save(command, printed)?;
        counters.keepers.replies.tokens.extend(issued.wait.map(|batch| (token.id(command), batch)));
    }
    Ok(issued)
}

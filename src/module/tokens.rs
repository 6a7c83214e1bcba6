//! `ONCE` tokens. Each is a key that holds a call's fingerprint, its numbers, and its claim if the call had to wait.

use super::counters::{Command, Counters};
use crate::host::key::{Access, Key, Value};
use crate::host::{Argv, Context, Level, Text, Write};
use crate::rule::{Claim, Id, Rule, UnsentKey};
use crate::serial::error::{Code, Quoted, Result, invalid};
use crate::serial::request::Once;
use crate::serial::{batch, keys};

/// Where the numbers start in a token's value.
pub const NUMBERS_AT: usize = 8;
/// An empty text, which no number is.
const BEFORE_CLAIM: [u8; 2] = [0; 2];

pub struct Token<'a> {
    name: Text,
    key: Key<'a>,
    expiry: i64,
    pub is_replay: bool,
    /// Empty if it has none.
    pub claim: Vec<u8>,
}

impl<'a> Token<'a> {
    /// Leaves in `value` the fingerprint, and the numbers if the token has them.
    pub fn look_up(
        counters: &Counters,
        call: &Command<'a>,
        argv: Argv,
        once: Once,
        value: &mut Vec<u8>,
    ) -> Result<Self> {
        let (token, fingerprint) = (argv.0[argv.0.len() - 1 - once.args_after_token].bytes(), call.plan.fingerprint);
        keys::token(value, call.template.bytes(), token, call.plan.is_cluster)?;
        let name = Text::new(value);
        let key = counters.open_key(call, &name)?;
        let is_whole = |held| numbers(held).count() == call.plan.terms.count.unwrap_or(1) as usize;
        let ((held, claim), is_replay) = match key.value() {
            Value::Missing => ((&fingerprint[..], &[][..]), false),
            Value::Bytes(held) if held.starts_with(&fingerprint) && is_whole(held) => (split(held), true),
            Value::Bytes(_) => {
                return Err(invalid!(
                    "ONCE token {} was used with other arguments: repeat the same call, or use a new token",
                    Quoted(token)
                ));
            }
            Value::OtherType => {
                return Err(Code::WrongType
                    .because(format!("the ONCE token's key {} is not a string: delete it", Quoted(name.bytes()))));
            }
        };
        value.clear();
        value.extend_from_slice(held);
        let expiry =
            is_replay.then(|| key.expiry()).flatten().unwrap_or(call.now.wall.millisecond() + once.seconds * 1000);
        Ok(Self { claim: claim.into(), name, key, expiry, is_replay })
    }

    pub fn id(&self, call: &Command) -> Id {
        Id::new(call.context.database(), self.name.bytes())
    }

    /// The server wraps this and the counter's write in one transaction.
    ///
    /// A replay is replicated too: the `WAIT` after a retry, perhaps on a new connection, needs
    /// something in the stream to wait for.
    pub fn save(&mut self, call: &Command, value: &[u8]) -> Result<()> {
        let with_claim = (!self.claim.is_empty()).then(|| [value, &BEFORE_CLAIM, &self.claim].concat());
        let (value, expiry) = (with_claim.as_deref().unwrap_or(value), Some(self.expiry));
        let is_ahead_of_mark = with_claim.is_some() && !self.is_replay;
        let write = if is_ahead_of_mark { Write::SetAheadOfMark(value, expiry) } else { Write::Set(value, expiry) };
        call.context.replicate(&self.name, write)?;
        if !self.is_replay {
            self.key.write(value);
            self.key.set_expiry(expiry);
        }
        Ok(())
    }
}

fn numbers(value: &[u8]) -> impl Iterator<Item = &[u8]> {
    batch::texts(value.get(NUMBERS_AT..).unwrap_or_default()).take_while(|text| !text.is_empty())
}

/// A token's value up to the end of its numbers, and its claim.
fn split(value: &[u8]) -> (&[u8], &[u8]) {
    let end = NUMBERS_AT + numbers(value).map(|text| 2 + text.len()).sum::<usize>();
    (&value[..end.min(value.len())], value.get(end + BEFORE_CLAIM.len()..).unwrap_or_default())
}

/// The claim of a token in the selected database.
pub fn claim_of(context: &Context, name: &Text) -> Option<Claim> {
    let key = name.bytes().starts_with(keys::TOKENS).then(|| Key::open(context, name, Access::Read))?;
    let Value::Bytes(value) = key.value() else { return None };
    Claim::from_bytes(split(value).1)
}

/// Searches all keys for the claims that the ledger has missed.
pub fn missed_claims(context: &Context, rule: &Rule) -> Vec<UnsentKey> {
    let (selected, mut missed) = (context.database(), Vec::new());
    for _ in (0..).take_while(|&database| context.select(database)) {
        let Some(tokens) = context.keys(&[keys::TOKENS, b"*"].concat()) else {
            context
                .log(Level::Warning, "ONCE tokens cannot be checked after a crash: remove any rename-command for KEYS");
            break;
        };
        let claims = tokens.iter().filter_map(|name| claim_of(context, name));
        missed.extend(claims.filter(|claim| rule.has_missed(claim)).map(|claim| claim.counter));
    }
    context.select(selected);
    missed
}

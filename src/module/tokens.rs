//! `ONCE` tokens. Each is a key that holds a call's fingerprint and then its numbers.

use super::counters::{Command, Counters};
use crate::host::key::{Key, Value};
use crate::host::{Argv, Text, Write};
use crate::rule::Id;
use crate::serial::error::{Code, Quoted, Result, invalid};
use crate::serial::request::Once;
use crate::serial::{batch, keys};

/// Where the numbers start in a token's value.
pub const NUMBERS_AT: usize = 8;

pub struct Token<'a> {
    name: Text,
    key: Key<'a>,
    expiry: i64,
    pub is_replay: bool,
}

impl<'a> Token<'a> {
    /// Leaves in `value` what the token holds, or else the fingerprint for the numbers to follow.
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
        let is_whole = |numbers| batch::texts(numbers).count() == call.plan.terms.count.unwrap_or(1) as usize;
        let (held, is_replay) = match key.value() {
            Value::Missing => (&fingerprint[..], false),
            Value::Bytes(held) if held.strip_prefix(&fingerprint).is_some_and(is_whole) => (held, true),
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
        Ok(Self { name, key, expiry, is_replay })
    }

    pub fn id(&self, call: &Command) -> Id {
        Id::new(call.context.database(), self.name.bytes())
    }

    /// The server wraps this and the counter's write in one transaction.
    ///
    /// A replay is replicated too: the `WAIT` after a retry, perhaps on a new connection, needs
    /// something in the stream to wait for.
    pub fn save(&mut self, call: &Command, value: &[u8]) -> Result<()> {
        call.context.replicate(&self.name, Write::Set(value, Some(self.expiry)))?;
        if !self.is_replay {
            self.key.write(value);
            self.key.set_expiry(Some(self.expiry));
        }
        Ok(())
    }
}

//! The stream of writes that feeds replicas and the AOF.
//!
//! Building a command for the stream is a fifth of a call's cost, and the server pays it even when it has no
//! stream and drops the command. So the module tracks whether there can be one. That is safe because every
//! reader starts from a snapshot, which holds all earlier writes, and the server announces its fork before it
//! runs another command. A backlog counts as a stream, since a replica may come back to it.

use std::ffi::CStr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use redis_module::raw;

use super::{Context, Level, OK, Text};
use crate::serial::error::{Result, invalid};

static MAY_EXIST: AtomicBool = AtomicBool::new(true);
static WRITTEN_SINCE_REVIEW: AtomicBool = AtomicBool::new(false);

/// A change to a key, as replicas and the AOF are to repeat it.
#[derive(Clone, Copy)]
pub enum Write<'a> {
    Add(i64),
    /// A value and its expiry in milliseconds.
    Set(&'a [u8], Option<i64>),
    /// The same, for a counter or a token whose mark has yet to follow. A replica knows it by `SET_AHEAD_OF_MARK`.
    SetAheadOfMark(&'a [u8], Option<i64>),
    Delete,
}

/// To the server this is `SET`. No client library spells it so.
pub const SET_AHEAD_OF_MARK: &CStr = c"SeT";

/// To be called at a load, a fork and a change of role.
pub(super) fn expect_one() {
    MAY_EXIST.store(true, Relaxed);
}

/// Asks the server, between commands, whether it has a stream or is about to start one. True if writes are now left
/// out, which needs a subscription to `Topic::Fork`. An idle module leaves none out, to be spared that.
pub fn review(context: &Context) -> bool {
    // A cluster node can start to stream a slot, which the replication figures do not show.
    const SIGNS: u32 = raw::REDISMODULE_CTX_FLAGS_AOF
        | raw::REDISMODULE_CTX_FLAGS_SLAVE
        | raw::REDISMODULE_CTX_FLAGS_CLUSTER
        | raw::REDISMODULE_CTX_FLAGS_ACTIVE_CHILD;
    let leaves_out = WRITTEN_SINCE_REVIEW.swap(false, Relaxed)
        && !context.has_flag(SIGNS)
        && context.info(c"replication").number("repl_backlog_active") == Some(0);
    MAY_EXIST.store(!leaves_out, Relaxed);
    leaves_out
}

impl Context {
    #[inline(always)]
    pub fn replicate(&self, key: &Text, write: Write) -> Result<()> {
        WRITTEN_SINCE_REVIEW.store(true, Relaxed);
        if MAY_EXIST.load(Relaxed) {
            return self.append(key, write);
        }
        // Without a stream, all that this does is count the change towards the next save point.
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_ReplicateVerbatim(self.0)) };
        Ok(())
    }

    /// Unlike `replicate`, this may be called outside a command.
    pub fn append(&self, key: &Text, write: Write) -> Result<()> {
        macro_rules! append {
            ($command:expr, $format:literal $(, $argument:expr)*) => {
                // SAFETY: each format below matches the key and the arguments after it.
                unsafe { api!(RedisModule_Replicate(self.0, $command.as_ptr(), $format.as_ptr(), key.0 $(, $argument)*)) }
            };
        }
        let set = if matches!(write, Write::SetAheadOfMark(..)) { SET_AHEAD_OF_MARK } else { c"SET" };
        let status = match write {
            Write::Add(1) => append!(c"INCR", c"s"),
            Write::Add(amount) => append!(c"INCRBY", c"sl", amount),
            Write::Set(value, at) | Write::SetAheadOfMark(value, at) => match at {
                None => append!(set, c"sb", value.as_ptr(), value.len()),
                Some(at) => append!(set, c"sbcl", value.as_ptr(), value.len(), c"PXAT".as_ptr(), at),
            },
            Write::Delete => append!(c"DEL", c"s"),
        };
        if status == OK {
            return Ok(());
        }
        Err(invalid!("the write cannot be replicated: remove any rename-command for SET, INCR, INCRBY and DEL"))
    }

    /// Makes every replica say how much of the stream it has. It must be all that its callback replicates.
    pub fn ask_replicas(&self) {
        self.tell_replicas(c"REPLCONF", c"GETACK", b"*");
    }

    /// Sends `command word payload` to replicas but not to the AOF, which has to load without the module.
    pub fn tell_replicas(&self, command: &CStr, word: &CStr, payload: &[u8]) {
        if !MAY_EXIST.load(Relaxed) {
            return;
        }
        let (format, start, len) = (c"Acb".as_ptr(), payload.as_ptr(), payload.len());
        // SAFETY: the format matches the arguments after it.
        if unsafe { api!(RedisModule_Replicate(self.0, command.as_ptr(), format, word.as_ptr(), start, len)) } != OK {
            self.log(Level::Warning, &format!("{command:?} could not be sent to replicas"));
        }
    }
}

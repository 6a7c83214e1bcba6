//! What a command or an event can ask of the server: replies, notifications, the log and its state.

use std::ffi::{CStr, c_int, c_long};
use std::fmt::Display;

use redis_module::raw::{self, RedisModuleCtx};

use super::{OK, Text, c_string};
use crate::serial::calendar::Time;

/// Only ever lent to a callback, so the server's lock is held and the pointer is valid for as long as it exists.
pub struct Context(pub(super) *mut RedisModuleCtx);

/// For callbacks that hold the server's lock but get no context. It serves for the log, the clock and `Global`.
pub(super) const NO_CONTEXT: Context = Context(std::ptr::null_mut());

#[derive(Clone, Copy)]
pub enum Level {
    Notice,
    Warning,
}

impl Context {
    /// From Redis 7.2 on, the server lends the reading that it took for the command, and by which keys expire.
    #[inline(always)]
    pub fn now(&self) -> Time {
        // SAFETY: the pointer is set once, at load, and the function takes no arguments.
        if let Some(now) = unsafe { raw::RedisModule_CachedMicroseconds.map(|read| read()) } {
            return Time(now);
        }
        let since_1970 = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
        Time(since_1970.as_secs() as i64 * 1_000_000 + i64::from(since_1970.subsec_micros()))
    }

    /// Declares what the module always handles, and `more`.
    pub(super) fn set_options(&self, more: u32) {
        // Without its word that it keeps nothing in a slot but keys, Valkey refuses atomic slot migration.
        const HANDLE_ATOMIC_SLOT_MIGRATION: u32 = 1 << 5;
        const ALWAYS: u32 = raw::REDISMODULE_OPTIONS_HANDLE_IO_ERRORS
            | raw::REDISMODULE_OPTIONS_HANDLE_REPL_ASYNC_LOAD
            | HANDLE_ATOMIC_SLOT_MIGRATION;
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_SetModuleOptions(self.0, (ALWAYS | more) as c_int)) };
    }

    pub fn log(&self, level: Level, message: &str) {
        let level = match level {
            Level::Notice => c"notice",
            Level::Warning => c"warning",
        };
        // SAFETY: the format is a literal that takes one C string.
        unsafe { api!(RedisModule_Log(self.0, level.as_ptr(), c"%s".as_ptr(), c_string(message).as_ptr())) }
    }

    pub(super) fn has_flag(&self, flag: u32) -> bool {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_GetContextFlags(self.0)) as u32 & flag != 0 }
    }

    pub fn is_cluster(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_CLUSTER)
    }

    pub fn is_replica(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_SLAVE)
    }

    pub fn is_call_from_primary(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_REPLICATED)
    }

    pub fn is_loading(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_LOADING | raw::REDISMODULE_CTX_FLAGS_ASYNC_LOADING)
    }

    /// Whether an event may write. Replicating while clients are paused fails an assertion in the server.
    pub fn may_write(&self) -> bool {
        // SAFETY: takes no arguments.
        !self.is_loading() && !self.is_replica() && unsafe { api!(RedisModule_AvoidReplicaTraffic()) == 0 }
    }

    /// False in `MULTI` and scripts, where a reply cannot be held.
    pub fn can_wait(&self) -> bool {
        !self.has_flag(
            raw::REDISMODULE_CTX_FLAGS_DENY_BLOCKING
                | raw::REDISMODULE_CTX_FLAGS_MULTI
                | raw::REDISMODULE_CTX_FLAGS_LUA,
        )
    }

    pub fn is_linked_to_primary(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_REPLICA_IS_ONLINE)
    }

    pub fn is_receiving_snapshot(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_REPLICA_IS_TRANSFERRING)
    }

    pub fn evicts_keys(&self) -> bool {
        self.has_flag(raw::REDISMODULE_CTX_FLAGS_EVICT)
    }

    /// Keeps an argument, counted from 0 after the command's name, out of `SLOWLOG` and `MONITOR`.
    pub fn redact(&self, argument: usize) {
        // SAFETY: the server checks the position, and the command keeps its own reference to the argument.
        unsafe { api!(RedisModule_RedactClientCommandArgument(self.0, argument as c_int + 1)) };
    }

    #[inline(always)]
    pub fn database(&self) -> u32 {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_GetSelectedDb(self.0)) as u32 }
    }

    /// False if there is no such database.
    pub fn select(&self, database: u32) -> bool {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_SelectDb(self.0, database as c_int)) == OK }
    }

    /// Tells `WATCH` and client-side caches, as closing a key that was written does.
    #[inline(always)]
    pub fn signal_modified(&self, key: &Text) {
        // SAFETY: the context and the string are valid.
        unsafe { api!(RedisModule_SignalModifiedKey(self.0, key.0)) };
    }

    #[inline(always)]
    pub fn notify(&self, event: &CStr, key: &Text) {
        let class = if event == c"del" { raw::REDISMODULE_NOTIFY_GENERIC } else { raw::REDISMODULE_NOTIFY_STRING };
        // SAFETY: the context and the strings are valid.
        unsafe { api!(RedisModule_NotifyKeyspaceEvent(self.0, class, event.as_ptr(), key.0)) };
    }

    #[inline(always)]
    pub fn reply_bytes(&self, bytes: &[u8]) {
        // SAFETY: the server copies the bytes.
        unsafe { api!(RedisModule_ReplyWithStringBuffer(self.0, bytes.as_ptr().cast(), bytes.len())) };
    }

    pub fn reply_ok(&self) {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_ReplyWithSimpleString(self.0, c"OK".as_ptr())) };
    }

    /// To be followed by `len` replies.
    pub fn reply_array(&self, len: u32) {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_ReplyWithArray(self.0, len.into())) };
    }

    pub fn reply_map(&self, entries: &[(&str, Option<Vec<u8>>)]) {
        // SAFETY: the context is valid.
        unsafe { api!(RedisModule_ReplyWithMap(self.0, entries.len() as c_long)) };
        for (name, value) in entries {
            self.reply_bytes(name.as_bytes());
            match value {
                Some(value) => self.reply_bytes(value),
                // SAFETY: the context is valid.
                None => _ = unsafe { api!(RedisModule_ReplyWithNull(self.0)) },
            }
        }
    }

    pub fn reply_error(&self, error: impl Display) {
        // SAFETY: the server copies the string, and does not take it for a format.
        unsafe { api!(RedisModule_ReplyWithError(self.0, c_string(&error.to_string()).as_ptr())) };
    }
}

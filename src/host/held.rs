//! A client whose reply is held back. Its later commands wait behind it, and other clients go on.

use std::ffi::{c_int, c_void};

use redis_module::raw::{RedisModuleBlockedClient, RedisModuleCtx, RedisModuleString};

use super::{Context, OK, entry};

type Reply = Box<dyn Fn(&Context)>;

/// Has to be answered, even if its client has gone, or the server keeps it for ever.
#[must_use]
pub struct Held(*mut RedisModuleBlockedClient);

impl Held {
    /// For a command that has not replied, and whose context `can_wait`.
    pub fn new(context: &Context) -> Self {
        // SAFETY: the context is valid, and both callbacks expect what `answer` passes.
        Self(unsafe { api!(RedisModule_BlockClient(context.0, Some(reply), None, Some(free), 0)) })
    }

    /// The server calls `reply` later in this turn of its event loop or the next, if the client is still there.
    pub fn answer(self, reply: Reply) {
        // SAFETY: unblocked once. The server passes the pointer to `free`, once.
        unsafe { api!(RedisModule_UnblockClient(self.0, Box::into_raw(Box::new(reply)).cast())) };
    }
}

unsafe extern "C" fn reply(context: *mut RedisModuleCtx, _: *mut *mut RedisModuleString, _: c_int) -> c_int {
    // SAFETY: this is the pointer from `answer`, which has not been freed yet.
    let reply = unsafe { api!(RedisModule_GetBlockedClientPrivateData(context)).cast::<Reply>().as_ref() };
    let context = Context(context);
    _ = entry::guard(&context, || reply.map(|reply| reply(&context)));
    OK
}

unsafe extern "C" fn free(_: *mut RedisModuleCtx, reply: *mut c_void) {
    if !reply.is_null() {
        // SAFETY: this is the pointer from `answer`.
        drop(unsafe { Box::from_raw(reply.cast::<Reply>()) });
    }
}

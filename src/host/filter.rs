//! A look at each command before it runs. It changes none.

use std::ptr::null_mut;

use redis_module::raw::{self, RedisModuleCommandFilter, RedisModuleCommandFilterCtx};

use super::context::NO_CONTEXT;
use super::events::{Event, Listener, deliver};
use super::{Argv, Context};

/// No command that matters to the module has more words. Of a longer one, only these are shown.
const WORDS: usize = 4;

pub struct Filter(*mut RedisModuleCommandFilter);

impl Filter {
    pub fn new<L: Listener>(context: &Context) -> Self {
        let flags = raw::REDISMODULE_CMDFILTER_NOSELF as _;
        // SAFETY: the context is valid.
        Self(unsafe { api!(RedisModule_RegisterCommandFilter(context.0, Some(look::<L>), flags)) })
    }

    /// Must not be called from within the filter.
    pub fn remove(self, context: &Context) {
        // SAFETY: registered by this module, and removed once.
        unsafe { api!(RedisModule_UnregisterCommandFilter(context.0, self.0)) };
    }
}

unsafe extern "C" fn look<L: Listener>(command: *mut RedisModuleCommandFilterCtx) {
    let mut words = [null_mut(); WORDS];
    // SAFETY: the words are the client's own, and outlive this call.
    let argv = unsafe {
        let count = api!(RedisModule_CommandFilterArgsCount(command)).min(WORDS as _);
        (0..count).for_each(|at| words[at as usize] = api!(RedisModule_CommandFilterArgGet(command, at)));
        Argv::new(words.as_mut_ptr(), count)
    };
    deliver::<L>(&NO_CONTEXT, Event::Command(argv));
}

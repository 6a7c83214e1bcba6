//! What the server tells the module, and asks it for `INFO`.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleEvent, RedisModuleInfoCtx};

use super::{Context, OK, c_string, entry, stream};

#[derive(Clone, Copy)]
pub enum Event {
    /// Comes `hz` times a second, and right after `ReplicaOnline`.
    Tick,
    Promoted,
    Demoted,
    /// May come from within the replica's `PSYNC`. A write there would make the server replicate the `PSYNC` too.
    ReplicaOnline,
    /// Comes after the last save.
    Shutdown,
}

pub trait Listener {
    fn on(context: &Context, event: Event);

    /// The fields of the module's `INFO` section. The context serves only to reach the module's state.
    fn figures(context: &Context) -> Vec<(String, i64)>;
}

/// Must be the last step of a load: Redis 7.0 does not unsubscribe a module that then fails.
pub fn subscribe<L: Listener>(context: &Context) {
    let ids = [
        raw::REDISMODULE_EVENT_CRON_LOOP,
        raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED,
        raw::REDISMODULE_EVENT_REPLICA_CHANGE,
        raw::REDISMODULE_EVENT_FORK_CHILD,
        raw::REDISMODULE_EVENT_PERSISTENCE,
        raw::REDISMODULE_EVENT_SHUTDOWN,
    ];
    stream::expect_one();
    for id in ids {
        // SAFETY: the context is valid.
        let status = unsafe {
            api!(RedisModule_SubscribeToServerEvent(context.0, RedisModuleEvent { id, dataver: 1 }, Some(on::<L>)))
        };
        assert_eq!(status, OK, "every supported server has event {id}");
    }
    // SAFETY: the context is valid.
    unsafe { api!(RedisModule_RegisterInfoFunc(context.0, Some(info::<L>))) };
}

unsafe extern "C" fn on<L: Listener>(
    context: *mut RedisModuleCtx,
    event: RedisModuleEvent,
    subevent: u64,
    _: *mut c_void,
) {
    let context = Context(context);
    if event.id == raw::REDISMODULE_EVENT_CRON_LOOP {
        _ = entry::guard(&context, || stream::review(&context));
    } else {
        stream::expect_one();
    }
    let event = match (event.id, subevent) {
        (raw::REDISMODULE_EVENT_CRON_LOOP, _) => Event::Tick,
        (raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED, raw::REDISMODULE_EVENT_REPLROLECHANGED_NOW_MASTER) => {
            Event::Promoted
        }
        (raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED, _) => Event::Demoted,
        (raw::REDISMODULE_EVENT_REPLICA_CHANGE, raw::REDISMODULE_SUBEVENT_REPLICA_CHANGE_ONLINE) => {
            Event::ReplicaOnline
        }
        (raw::REDISMODULE_EVENT_SHUTDOWN, _) => Event::Shutdown,
        _ => return,
    };
    _ = entry::guard(&context, || L::on(&context, event));
    if matches!(event, Event::ReplicaOnline) {
        // SAFETY: the context is valid, and the server does not unload a module that has a timer pending.
        unsafe { api!(RedisModule_CreateTimer(context.0, 0, Some(tick::<L>), null_mut())) };
    }
}

unsafe extern "C" fn tick<L: Listener>(context: *mut RedisModuleCtx, _: *mut c_void) {
    let context = Context(context);
    _ = entry::guard(&context, || L::on(&context, Event::Tick));
}

unsafe extern "C" fn info<L: Listener>(section: *mut RedisModuleInfoCtx, for_crash_report: c_int) {
    // A crash report can come from any thread, with the heap in any state.
    // SAFETY: the section is valid; an empty name makes it the module's own.
    if for_crash_report != 0 || unsafe { api!(RedisModule_InfoAddSection(section, c"".as_ptr())) } != OK {
        return;
    }
    let context = Context(null_mut());
    for (name, figure) in entry::guard(&context, || L::figures(&context)).unwrap_or_default() {
        // SAFETY: the server copies the name.
        unsafe { api!(RedisModule_InfoAddFieldLongLong(section, c_string(&name).as_ptr(), figure)) };
    }
}

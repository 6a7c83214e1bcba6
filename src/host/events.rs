//! What the server tells the module, and asks it for `INFO`.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleEvent, RedisModuleInfoCtx};

use super::context::NO_CONTEXT;
use super::{Argv, Context, OK, c_string, entry, stream};

#[derive(Clone, Copy)]
pub enum Event<'a> {
    /// Comes about every so many microseconds.
    Tick(i64),
    /// Asked for with `call_soon`. This is where the module may replicate and change what it listens to: other events
    /// can come from within a command, with which their writes would be sent.
    Soon,
    /// Another thread has called `wake`.
    Woken,
    /// The event loop has handled all that was ready. Only for `Topic::EventLoop`.
    BeforeSleep,
    Promoted,
    Demoted,
    ReplicaOnline,
    ReplicaOffline,
    /// These two only for `Topic::Loading`.
    SyncLoadBegins,
    LoadEnded,
    /// A command, with its name, that is about to be run or refused. Only while there is a `Filter`.
    Command(Argv<'a>),
    /// A message from the node with this id.
    Note(&'a str, &'a [u8]),
    /// Comes after the last save.
    Shutdown,
}

pub trait Listener {
    fn on(context: &Context, event: Event);

    /// The fields of the module's `INFO` section. The context serves only to reach the module's state.
    fn figures(context: &Context) -> Vec<(String, i64)>;
}

/// Events that are only listened to while they are needed, since each subscription slows the server's other commands.
#[derive(Clone, Copy)]
pub enum Topic {
    EventLoop,
    Loading,
    /// It only tells `stream` that one may begin.
    Fork,
}

/// A context that outlives every callback.
static DETACHED: AtomicPtr<RedisModuleCtx> = AtomicPtr::new(null_mut());

/// Must be the last step of a load: Redis 7.0 does not unsubscribe a module that then fails.
pub fn subscribe<L: Listener>(context: &Context) {
    let ids = [
        raw::REDISMODULE_EVENT_CRON_LOOP,
        raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED,
        raw::REDISMODULE_EVENT_REPLICA_CHANGE,
        raw::REDISMODULE_EVENT_SHUTDOWN,
    ];
    ids.into_iter().for_each(|id| set_subscription::<L>(context, id, true));
    // SAFETY: the context is valid.
    unsafe {
        DETACHED.store(api!(RedisModule_GetDetachedThreadSafeContext(context.0)), Relaxed);
        api!(RedisModule_RegisterInfoFunc(context.0, Some(info::<L>)));
    }
}

/// Only `Event::Soon` may stop listening: within any other event the server is walking the list of subscriptions.
pub fn listen<L: Listener>(context: &Context, topic: Topic, listens: bool) {
    let id = match topic {
        Topic::EventLoop => raw::REDISMODULE_EVENT_EVENTLOOP,
        Topic::Loading => raw::REDISMODULE_EVENT_LOADING,
        Topic::Fork => raw::REDISMODULE_EVENT_FORK_CHILD,
    };
    set_subscription::<L>(context, id, listens);
}

fn set_subscription<L: Listener>(context: &Context, id: u64, listens: bool) {
    let (event, callback) = (RedisModuleEvent { id, dataver: 1 }, listens.then_some(on::<L> as _));
    // SAFETY: the context is valid.
    let status = unsafe { api!(RedisModule_SubscribeToServerEvent(context.0, event, callback)) };
    assert_eq!(status, OK, "every supported server has event {id}");
}

pub(super) fn deliver<L: Listener>(context: &Context, event: Event) {
    _ = entry::guard(context, || L::on(context, event));
}

pub struct Timer(raw::RedisModuleTimerID);

impl Timer {
    /// Does nothing if it has gone off.
    pub fn stop(self, context: &Context) {
        // SAFETY: the context is valid, and the server looks the id up.
        unsafe { api!(RedisModule_StopTimer(context.0, self.0, null_mut())) };
    }
}

/// Has `Event::Soon` come once the commands that are ready have run.
pub fn call_soon<L: Listener>(context: &Context) -> Timer {
    unsafe extern "C" fn soon<L: Listener>(context: *mut RedisModuleCtx, _: *mut c_void) {
        deliver::<L>(&Context(context), Event::Soon);
    }
    // SAFETY: the context is valid.
    Timer(unsafe { api!(RedisModule_CreateTimer(context.0, 0, Some(soon::<L>), null_mut())) })
}

/// For any thread.
pub fn wake<L: Listener>() {
    unsafe extern "C" fn woken<L: Listener>(_: *mut c_void) {
        deliver::<L>(&Context(DETACHED.load(Relaxed)), Event::Woken);
    }
    if !DETACHED.load(Relaxed).is_null() {
        // SAFETY: the function may be called without the server's lock, and the module is never unloaded.
        unsafe { api!(RedisModule_EventLoopAddOneShot(Some(woken::<L>), null_mut())) };
    }
}

unsafe extern "C" fn on<L: Listener>(
    context: *mut RedisModuleCtx,
    event: RedisModuleEvent,
    subevent: u64,
    data: *mut c_void,
) {
    if !matches!(event.id, raw::REDISMODULE_EVENT_CRON_LOOP | raw::REDISMODULE_EVENT_EVENTLOOP) {
        stream::expect_one();
    }
    let event = match (event.id, subevent) {
        (raw::REDISMODULE_EVENT_CRON_LOOP, _) => {
            // SAFETY: this is the data of that event.
            let hz = unsafe { (*data.cast::<raw::RedisModuleCronLoopInfo>()).hz };
            Event::Tick(1_000_000 / i64::from(hz.max(1)))
        }
        (raw::REDISMODULE_EVENT_EVENTLOOP, raw::REDISMODULE_SUBEVENT_EVENTLOOP_BEFORE_SLEEP) => Event::BeforeSleep,
        (raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED, raw::REDISMODULE_EVENT_REPLROLECHANGED_NOW_MASTER) => {
            Event::Promoted
        }
        (raw::REDISMODULE_EVENT_REPLICATION_ROLE_CHANGED, _) => Event::Demoted,
        (raw::REDISMODULE_EVENT_REPLICA_CHANGE, raw::REDISMODULE_SUBEVENT_REPLICA_CHANGE_ONLINE) => {
            Event::ReplicaOnline
        }
        (raw::REDISMODULE_EVENT_REPLICA_CHANGE, _) => Event::ReplicaOffline,
        (raw::REDISMODULE_EVENT_LOADING, raw::REDISMODULE_SUBEVENT_LOADING_REPL_START) => Event::SyncLoadBegins,
        (raw::REDISMODULE_EVENT_LOADING, raw::REDISMODULE_SUBEVENT_LOADING_ENDED) => Event::LoadEnded,
        (raw::REDISMODULE_EVENT_SHUTDOWN, _) => Event::Shutdown,
        _ => return,
    };
    deliver::<L>(&Context(context), event);
}

unsafe extern "C" fn info<L: Listener>(section: *mut RedisModuleInfoCtx, for_crash_report: c_int) {
    // A crash report can come from any thread, with the heap in any state.
    // SAFETY: the section is valid; an empty name makes it the module's own.
    if for_crash_report != 0 || unsafe { api!(RedisModule_InfoAddSection(section, c"".as_ptr())) } != OK {
        return;
    }
    for (name, figure) in entry::guard(&NO_CONTEXT, || L::figures(&NO_CONTEXT)).unwrap_or_default() {
        // SAFETY: the server copies the name.
        unsafe { api!(RedisModule_InfoAddFieldLongLong(section, c_string(&name).as_ptr(), figure)) };
    }
}

//! Where the server enters the module. No panic gets past here, as it would abort the server.

use std::cell::{RefCell, RefMut};
use std::ffi::{CStr, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};

use redis_module::raw::{self, RedisModuleCtx, RedisModuleString};

use super::{Argv, Context, ERR, Level, OK};
use crate::serial::error::{Result, invalid};

#[inline(always)]
pub(super) fn guard<T>(context: &Context, work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        let error = invalid!("internal error in seqno, please report it: {}", text.unwrap_or("panic"));
        context.log(Level::Warning, &error.message);
        error
    })
}

/// State that is only reached from the server's callbacks.
pub struct Global<T>(RefCell<T>);

// SAFETY: `borrow` needs a context, and so the server's lock, which one thread holds at a time.
unsafe impl<T> Sync for Global<T> {}

impl<T> Global<T> {
    pub const fn new(value: T) -> Self {
        Self(RefCell::new(value))
    }

    /// `None` if the server has called back from within a call, as another module's keyspace handler can make it.
    #[inline(always)]
    pub fn borrow<'a>(&'a self, _: &'a Context) -> Option<RefMut<'a, T>> {
        self.0.try_borrow_mut().ok()
    }
}

/// Defines the two functions that the server looks for in a library.
macro_rules! export {
    ($name:expr, $load:expr) => {
        #[unsafe(no_mangle)]
        unsafe extern "C" fn RedisModule_OnLoad(
            context: *mut redis_module::raw::RedisModuleCtx,
            argv: *mut *mut redis_module::raw::RedisModuleString,
            argc: std::ffi::c_int,
        ) -> std::ffi::c_int {
            // SAFETY: these are the server's own arguments.
            unsafe { $crate::host::entry::load(context, argv, argc, $name, $load) }
        }

        /// Refuses. ACL rules that name a command crash some servers once it is gone, and the C library would keep
        /// this code mapped and run it again at the next load, whatever the file then held.
        #[unsafe(no_mangle)]
        extern "C" fn RedisModule_OnUnload(_: *mut redis_module::raw::RedisModuleCtx) -> std::ffi::c_int {
            redis_module::raw::REDISMODULE_ERR as _
        }
    };
}
pub(crate) use export;

/// # Safety
/// The first three arguments must be those of `RedisModule_OnLoad`.
pub unsafe fn load(
    context: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
    name: &CStr,
    load: fn(&Context, Argv) -> Result<()>,
) -> c_int {
    let version = [env!("CARGO_PKG_VERSION_MAJOR"), env!("CARGO_PKG_VERSION_MINOR"), env!("CARGO_PKG_VERSION_PATCH")];
    let version = version.iter().fold(0, |version, part| version * 100 + part.parse().unwrap_or(0));

    // SAFETY: the server's own arguments. Nothing is allocated before the API, which has the allocator, is set up.
    let (argv, has_settings) = unsafe {
        if raw::Export_RedisModule_Init(context, name.as_ptr(), version, raw::REDISMODULE_APIVER_1 as c_int) != OK {
            return ERR;
        }
        (Argv::new(argv, argc), { raw::RedisModule_RegisterStringConfig }.is_some())
    };
    let context = Context(context);
    let loaded = guard(&context, || {
        if !has_settings {
            return Err(invalid!("seqno needs Redis 7.0 or later, or Valkey: upgrade the server"));
        }
        context.set_options(0);
        load(&context, argv)
    });
    loaded.and_then(|loaded| loaded).map_or_else(
        |error| {
            context.log(Level::Warning, &error.message);
            ERR
        },
        |()| OK,
    )
}

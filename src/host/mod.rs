//! The Redis module API, made safe.
//!
//! This goes through `redis_module::raw`. The crate's higher layer aborts the server on a panic, panics on NUL
//! and on unknown key types, takes log text for a printf format, and copies every argument.

/// Calls a function of the module API that every supported server has.
macro_rules! api {
    ($function:ident($($argument:expr),* $(,)?)) => {
        redis_module::raw::$function.expect("the server has this function")($($argument),*)
    };
}

mod acl;
#[cfg(not(test))]
mod allocator;
pub mod cluster;
pub mod command;
pub mod config;
mod context;
pub mod entry;
pub mod events;
pub mod filter;
mod held;
pub mod key;
mod server;
pub mod stream;
mod text;

pub use context::{Context, Level};
pub use held::Held;
pub use stream::Write;
pub use text::{Argv, Text};

const OK: std::ffi::c_int = redis_module::raw::REDISMODULE_OK as _;
const ERR: std::ffi::c_int = redis_module::raw::REDISMODULE_ERR as _;

/// Text for a C parameter. NUL cannot be passed and CRLF would end a reply, so they become spaces.
fn c_string(text: &str) -> std::ffi::CString {
    std::ffi::CString::new(text.replace(['\0', '\r', '\n'], " ")).expect("NUL was replaced")
}

/// Starts to bring a value into the processor's cache.
#[inline(always)]
pub fn prefetch<T>(_value: &T) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0..size_of::<T>()).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: only a hint, and one that every x86-64 has.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(_value).cast::<i8>().wrapping_add(offset)) };
    }
}

//! String keys, read and written in place.

use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::slice;

use redis_module::raw::{self, RedisModuleCtx, RedisModuleKey, RedisModuleScanCursor, RedisModuleString};

use super::{Context, OK, Text, entry};

const READ: c_int = raw::REDISMODULE_READ as c_int;
const WRITE: c_int = raw::REDISMODULE_WRITE as c_int;
const NO_EXPIRY: i64 = raw::REDISMODULE_NO_EXPIRE as i64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

pub enum Value<'a> {
    Missing,
    Bytes(&'a [u8]),
    OtherType,
}

/// Closing a key that has changed tells `WATCH` and client-side caches.
pub struct Key<'a> {
    /// Null for a missing key that was opened to read; the calls made on such a key allow that.
    raw: *mut RedisModuleKey,
    context: &'a Context,
    has_changed: bool,
}

impl<'a> Key<'a> {
    #[inline(always)]
    pub fn open(context: &'a Context, name: &Text, access: Access) -> Self {
        let mode = if access == Access::Write { READ | WRITE } else { READ };
        // SAFETY: the context and the name are valid; the server keeps its own reference to the name.
        Self { raw: unsafe { api!(RedisModule_OpenKey(context.0, name.0, mode)) }, context, has_changed: false }
    }

    #[inline(always)]
    pub fn value(&self) -> Value<'_> {
        let mut len = 0;
        // SAFETY: a string's bytes stay in place until the key is written or closed, which the borrow prevents.
        unsafe {
            match api!(RedisModule_KeyType(self.raw)) as isize {
                raw::REDISMODULE_KEYTYPE_STRING => {
                    let start = api!(RedisModule_StringDMA(self.raw, &mut len, READ));
                    Value::Bytes(slice::from_raw_parts(start.cast(), len))
                }
                // The server also answers "empty" for a type that the module API has no number for.
                raw::REDISMODULE_KEYTYPE_EMPTY
                    if self.raw.is_null() || !api!(RedisModule_StringDMA(self.raw, &mut len, READ)).is_null() =>
                {
                    Value::Missing
                }
                _ => Value::OtherType,
            }
        }
    }

    /// In milliseconds since 1970.
    #[inline(always)]
    pub fn expiry(&self) -> Option<i64> {
        // SAFETY: the key is open.
        (!self.raw.is_null())
            .then(|| unsafe { api!(RedisModule_GetAbsExpire(self.raw)) })
            .filter(|&expiry| expiry != NO_EXPIRY)
    }

    /// Keeps the expiry. The key must be open to write, and a string or missing; `bytes` must not be empty.
    #[inline(always)]
    pub fn write(&mut self, bytes: &[u8]) {
        assert!(!self.raw.is_null() && !bytes.is_empty());
        self.has_changed = true;
        let mut len = 0;
        // SAFETY: the copy is made only into a string of the right length that the server has made writable.
        unsafe {
            let mut start = api!(RedisModule_StringDMA(self.raw, &mut len, WRITE));
            if len != bytes.len() {
                assert_eq!(api!(RedisModule_StringTruncate(self.raw, bytes.len())), OK);
                start = api!(RedisModule_StringDMA(self.raw, &mut len, WRITE));
            }
            slice::from_raw_parts_mut(start.cast(), len).copy_from_slice(bytes);
        }
    }

    pub fn set_expiry(&mut self, expiry: Option<i64>) {
        assert!(!self.raw.is_null());
        // SAFETY: the key is open.
        assert_eq!(unsafe { api!(RedisModule_SetAbsExpire(self.raw, expiry.unwrap_or(NO_EXPIRY))) }, OK);
    }

    pub fn delete(&mut self) {
        assert!(!self.raw.is_null());
        self.has_changed = true;
        // SAFETY: the key is open.
        assert_eq!(unsafe { api!(RedisModule_DeleteKey(self.raw)) }, OK);
    }
}

impl Drop for Key<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // The server would take any key that was open to write for changed.
        if !self.has_changed {
            self.context.set_options(raw::REDISMODULE_OPTION_NO_IMPLICIT_SIGNAL_MODIFIED);
        }
        // SAFETY: closed once, while its context lives.
        unsafe { api!(RedisModule_CloseKey(self.raw)) };
        if !self.has_changed {
            self.context.set_options(0);
        }
    }
}

/// A walk over the names in one database, which may change between steps.
pub struct Scan(*mut RedisModuleScanCursor);

impl Scan {
    pub fn new() -> Self {
        // SAFETY: takes no arguments.
        Self(unsafe { api!(RedisModule_ScanCursorCreate()) })
    }

    /// Shows `visit` a few more names. False when there are none left.
    pub fn step<F: FnMut(&[u8])>(&mut self, context: &Context, mut visit: F) -> bool {
        unsafe extern "C" fn each<F: FnMut(&[u8])>(
            context: *mut RedisModuleCtx,
            name: *mut RedisModuleString,
            _: *mut RedisModuleKey,
            visit: *mut c_void,
        ) {
            // SAFETY: `visit` is the closure that `step` passed, which is still running.
            let visit = unsafe { &mut *visit.cast::<F>() };
            _ = entry::guard(&Context(context), || visit(ManuallyDrop::new(Text(name)).bytes()));
        }
        // SAFETY: the cursor is valid, and `each` is given the type of closure that it expects.
        unsafe { api!(RedisModule_Scan(context.0, self.0, Some(each::<F>), (&raw mut visit).cast())) != 0 }
    }
}

impl Drop for Scan {
    fn drop(&mut self) {
        // SAFETY: destroyed once.
        unsafe { api!(RedisModule_ScanCursorDestroy(self.0)) }
    }
}

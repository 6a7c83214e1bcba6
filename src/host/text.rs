//! The server's strings, as bytes.

use std::ptr::null_mut;
use std::slice;

use redis_module::raw::RedisModuleString;

/// A string that the server can share, such as a key's name. Transparent, so that argv is a slice of these.
#[repr(transparent)]
pub struct Text(pub(super) *mut RedisModuleString);

impl Text {
    #[inline(always)]
    pub fn new(bytes: &[u8]) -> Self {
        // SAFETY: the server copies the bytes. Without a context the string lives until it is freed.
        Self(unsafe { api!(RedisModule_CreateString(null_mut(), bytes.as_ptr().cast(), bytes.len())) })
    }

    #[inline(always)]
    pub fn bytes(&self) -> &[u8] {
        let mut len = 0;
        // SAFETY: the string is alive, and nothing changes it while it is borrowed.
        unsafe {
            let start = api!(RedisModule_StringPtrLen(self.0, &mut len));
            slice::from_raw_parts(start.cast(), len)
        }
    }
}

impl Drop for Text {
    fn drop(&mut self) {
        // SAFETY: only strings from `new` are owned, and so dropped.
        unsafe { api!(RedisModule_FreeString(null_mut(), self.0)) }
    }
}

/// The arguments of a command, after its name, or of `loadmodule`.
#[derive(Clone, Copy)]
pub struct Argv<'a>(pub &'a [Text]);

impl<'a> Argv<'a> {
    /// # Safety
    /// `argv` must hold `argc` strings that outlive `'a`.
    pub(super) unsafe fn new(argv: *mut *mut RedisModuleString, argc: i32) -> Self {
        // SAFETY: as promised; with no arguments the pointer can be null and is not used.
        Self(if argc > 0 { unsafe { slice::from_raw_parts(argv.cast(), argc as usize) } } else { &[] })
    }

    #[inline(always)]
    pub fn bytes(self) -> impl ExactSizeIterator<Item = &'a [u8]> {
        self.0.iter().map(Text::bytes)
    }
}

//! Asking the server about itself: `INFO`, and commands that only read.

use std::ffi::CStr;
use std::ptr::null_mut;
use std::slice;

use redis_module::raw::{self, RedisModuleCallReply, RedisModuleServerInfoData};

use super::{Context, Text, c_string};

/// One section of `INFO`.
pub struct Info(*mut RedisModuleServerInfoData);

impl Info {
    pub fn text(&self, field: &str) -> Option<&str> {
        // SAFETY: the text belongs to the data, which it borrows.
        unsafe {
            let text = api!(RedisModule_ServerInfoGetFieldC(self.0, c_string(field).as_ptr()));
            (!text.is_null()).then(|| CStr::from_ptr(text).to_str().ok())?
        }
    }

    pub fn number(&self, field: &str) -> Option<i64> {
        self.text(field)?.parse().ok()
    }
}

impl Drop for Info {
    fn drop(&mut self) {
        // SAFETY: freed once.
        unsafe { api!(RedisModule_FreeServerInfo(null_mut(), self.0)) }
    }
}

impl Context {
    pub fn info(&self, section: &CStr) -> Info {
        // SAFETY: without a context the data lives until it is freed.
        Info(unsafe { api!(RedisModule_GetServerInfo(null_mut(), section.as_ptr())) })
    }

    /// Runs a command, and answers its reply, or the last item of an array, as text. `None` if it fails.
    pub fn ask(&self, command: &CStr, args: &[&[u8]]) -> Option<String> {
        // SAFETY: the reply is alive.
        self.call(command, args, |reply| unsafe { text_of(reply) })
    }

    /// The names in the selected database that match a pattern. `KEYS` is 30 times as fast at that as a scan.
    pub fn keys(&self, pattern: &[u8]) -> Option<Vec<Text>> {
        // SAFETY: the reply is alive, and if it is an array, its items are strings.
        self.call(c"KEYS", &[pattern], |reply| unsafe {
            let name = |at| Text::new(bytes_of(api!(RedisModule_CallReplyArrayElement(reply, at))));
            let is_array = api!(RedisModule_CallReplyType(reply)) as isize == raw::REDISMODULE_REPLY_ARRAY;
            is_array.then(|| (0..api!(RedisModule_CallReplyLength(reply))).map(name).collect())
        })
    }

    fn call<T>(
        &self,
        command: &CStr,
        args: &[&[u8]],
        read: impl FnOnce(*mut RedisModuleCallReply) -> Option<T>,
    ) -> Option<T> {
        let args: Vec<_> = args.iter().map(|arg| Text::new(arg)).collect();
        // SAFETY: the format takes a vector of strings and its length; the reply is freed once, after its last use.
        unsafe {
            let reply = api!(RedisModule_Call(self.0, command.as_ptr(), c"v".as_ptr(), args.as_ptr(), args.len()));
            if reply.is_null() {
                return None;
            }
            let answer = read(reply);
            api!(RedisModule_FreeCallReply(reply));
            answer
        }
    }
}

/// # Safety
/// The reply must be a string, and outlive the bytes.
unsafe fn bytes_of<'a>(reply: *mut RedisModuleCallReply) -> &'a [u8] {
    let mut len = 0;
    // SAFETY: as promised.
    unsafe {
        let start = api!(RedisModule_CallReplyStringPtr(reply, &mut len));
        slice::from_raw_parts(start.cast(), len)
    }
}

/// # Safety
/// The reply must be alive, or null.
unsafe fn text_of(reply: *mut RedisModuleCallReply) -> Option<String> {
    // SAFETY: as promised. Each function is called for the type that it reads.
    unsafe {
        match api!(RedisModule_CallReplyType(reply)) as isize {
            raw::REDISMODULE_REPLY_INTEGER => Some(api!(RedisModule_CallReplyInteger(reply)).to_string()),
            raw::REDISMODULE_REPLY_STRING => Some(String::from_utf8_lossy(bytes_of(reply)).into()),
            raw::REDISMODULE_REPLY_ARRAY => {
                let last = api!(RedisModule_CallReplyLength(reply)).checked_sub(1)?;
                text_of(api!(RedisModule_CallReplyArrayElement(reply, last)))
            }
            _ => None,
        }
    }
}

//! Settings that `redis.conf` and `CONFIG` reach. All are strings to the server; the module checks them.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::mem::ManuallyDrop;
use std::ptr::null_mut;

use redis_module::raw::{self, RedisModuleString};

use super::context::NO_CONTEXT;
use super::entry::{Global, guard};
use super::{Context, ERR, OK, Text, c_string};
use crate::serial::error::{Result, invalid};

pub struct Setting {
    pub name: &'static CStr,
    pub default: &'static str,
    pub fixed_at_start: bool,
    /// Checks a value and puts it into effect.
    pub apply: fn(&Context, &[u8]) -> Result<()>,
}

/// Each setting with its value as it was typed, which the server borrows from us.
static VALUES: Global<Vec<(&Setting, Text)>> = Global::new(Vec::new());

/// Registers settings, each with its default, and applies what the configuration says.
pub fn register(context: &Context, settings: &[(&'static Setting, &str)]) -> Result<()> {
    // A load that failed may have left some.
    VALUES.borrow(context).expect("nothing else runs during a load").clear();
    for (index, &(setting, default)) in settings.iter().enumerate() {
        // The server skips the setter for a value that equals the present one.
        (setting.apply)(context, default.as_bytes())?;
        VALUES.borrow(context).expect("nothing else runs during a load").push((setting, Text::new(default.as_bytes())));
        let flags =
            if setting.fixed_at_start { raw::REDISMODULE_CONFIG_IMMUTABLE } else { raw::REDISMODULE_CONFIG_DEFAULT };
        let (name, default) = (setting.name.as_ptr(), c_string(default));
        // SAFETY: the server copies the strings. The private data is a number, not a pointer.
        let status = unsafe {
            api!(RedisModule_RegisterStringConfig(
                context.0,
                name,
                default.as_ptr(),
                flags,
                Some(get),
                Some(set),
                None,
                index as *mut c_void
            ))
        };
        if status != OK {
            return Err(invalid!("the server refused the setting {:?}", setting.name));
        }
    }
    // SAFETY: the context is valid.
    let status = unsafe { api!(RedisModule_LoadConfigs(context.0)) };
    (status == OK).ok_or_else(|| invalid!("a setting is not valid: mend the one named above"))
}

unsafe extern "C" fn get(_: *const c_char, index: *mut c_void) -> *mut RedisModuleString {
    VALUES.borrow(&NO_CONTEXT).and_then(|values| Some(values.get(index as usize)?.1.0)).unwrap_or(null_mut())
}

unsafe extern "C" fn set(
    _: *const c_char,
    value: *mut RedisModuleString,
    index: *mut c_void,
    error: *mut *mut RedisModuleString,
) -> c_int {
    let value = ManuallyDrop::new(Text(value));
    let outcome = guard(&NO_CONTEXT, || {
        let mut values = VALUES.borrow(&NO_CONTEXT).expect("applying a setting does not reach another");
        let (setting, text) = &mut values[index as usize];
        (setting.apply)(&NO_CONTEXT, value.bytes()).map(|()| *text = Text::new(value.bytes()))
    });
    let (Ok(Err(refusal)) | Err(refusal)) = outcome else { return OK };
    // SAFETY: the server gives a place for the message, and frees it.
    unsafe { *error = ManuallyDrop::new(Text::new(refusal.message.as_bytes())).0 };
    ERR
}

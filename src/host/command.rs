//! Registers commands with all that the server, redis-cli and cluster clients read about them.

use std::ffi::{CStr, CString, c_char, c_int};
use std::mem::zeroed;
use std::ptr::{null, null_mut};

use redis_module::raw::{self, RedisModuleCommandArg, RedisModuleCtx, RedisModuleString};

use super::{Argv, Context, OK, c_string, entry};
use crate::serial::error::{Result, invalid};

/// What a command does to the key that is its first argument.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KeyUse {
    None,
    /// It has no key, and changes counters in every database.
    AllDatabases,
    Read,
    Update,
    Delete,
}

pub struct Spec {
    pub name: &'static CStr,
    pub summary: &'static CStr,
    pub since: &'static CStr,
    pub complexity: &'static CStr,
    pub flags: &'static CStr,
    pub acl_categories: &'static CStr,
    pub tips: Option<&'static CStr>,
    pub key: KeyUse,
    /// The arguments that every call has.
    pub required: &'static [&'static str],
    /// Each keyword with the names of its values. A name with `|` is a choice of words; a flag has none.
    pub options: &'static [(&'static str, &'static [&'static str])],
}

pub trait Handler {
    const SPEC: Spec;

    /// Replies, or returns the error to reply with.
    fn handle(context: &Context, argv: Argv) -> Result<()>;
}

unsafe extern "C" fn call<H: Handler>(
    context: *mut RedisModuleCtx,
    argv: *mut *mut RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the server's own arguments, of which the first is the command's name.
    let (context, argv) = (Context(context), unsafe { Argv::new(argv.add(1), argc - 1) });
    if let Ok(Err(error)) | Err(error) = entry::guard(&context, || H::handle(&context, argv)) {
        context.reply_error(&error);
    }
    OK
}

pub fn register<H: Handler>(context: &Context) -> Result<()> {
    let spec = H::SPEC;
    let has_key = !matches!(spec.key, KeyUse::None | KeyUse::AllDatabases);
    let mut arena = Arena::default();
    let required = spec.required.iter().enumerate().map(|(at, name)| match at {
        0 if has_key => arena.arg(name, raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY),
        _ => arena.value(name),
    });
    let mut args: Vec<_> = required.collect();
    args.extend(spec.options.iter().map(|(keyword, values)| arena.option(keyword, values)));

    let version = raw::RedisModuleCommandInfoVersion {
        version: 1,
        sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
        sizeof_keyspec: size_of::<raw::RedisModuleCommandKeySpec>(),
        sizeof_arg: size_of::<RedisModuleCommandArg>(),
    };
    let mut key_specs = key_specs(spec.key);
    let words = 1 + spec.required.len() as c_int;
    let info = raw::RedisModuleCommandInfo {
        version: &version,
        summary: spec.summary.as_ptr(),
        complexity: spec.complexity.as_ptr(),
        since: spec.since.as_ptr(),
        history: null_mut(),
        tips: spec.tips.map_or(null(), CStr::as_ptr),
        arity: if spec.options.is_empty() { words } else { -words },
        key_specs: if has_key { key_specs.as_mut_ptr() } else { null_mut() },
        args: if args.is_empty() { null_mut() } else { arena.list(args) },
    };

    let (name, key) = (spec.name.as_ptr(), c_int::from(has_key));
    // SAFETY: every pointer in `info` lives until the end of this function, and the server copies what it keeps.
    let registered = unsafe {
        let create = |flags: &CStr| {
            api!(RedisModule_CreateCommand(context.0, name, Some(call::<H>), flags.as_ptr(), key, key, key)) == OK
        };
        // Valkey 9.1 can limit a user to some databases. Other servers refuse the flag that tells it of such a command.
        let in_all_databases = c_string(&format!("{} all-dbs", spec.flags.to_string_lossy()));
        (spec.key == KeyUse::AllDatabases && create(&in_all_databases) || create(spec.flags)) && {
            let command = api!(RedisModule_GetCommand(context.0, name));
            // Redis 7.0 has no ACL categories for module commands.
            let set_categories = { raw::RedisModule_SetCommandACLCategories };
            api!(RedisModule_SetCommandInfo(command, &info)) == OK
                && set_categories.is_none_or(|set| set(command, spec.acl_categories.as_ptr()) == OK)
        }
    };
    registered.ok_or_else(|| invalid!("the server refused the command {:?}: unload any module that has it", spec.name))
}

/// The first argument, and the zeros that end the list.
fn key_specs(key: KeyUse) -> [raw::RedisModuleCommandKeySpec; 2] {
    // SAFETY: a C struct of numbers and nullable pointers.
    let mut specs: [raw::RedisModuleCommandKeySpec; 2] = unsafe { zeroed() };
    specs[0].flags = u64::from(match key {
        KeyUse::None | KeyUse::AllDatabases | KeyUse::Read => {
            raw::REDISMODULE_CMD_KEY_RO | raw::REDISMODULE_CMD_KEY_ACCESS
        }
        KeyUse::Update => {
            raw::REDISMODULE_CMD_KEY_RW | raw::REDISMODULE_CMD_KEY_ACCESS | raw::REDISMODULE_CMD_KEY_UPDATE
        }
        KeyUse::Delete => raw::REDISMODULE_CMD_KEY_RM | raw::REDISMODULE_CMD_KEY_DELETE,
    });
    specs[0].begin_search_type = raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
    specs[0].bs.index.pos = 1;
    specs
}

/// Owns what the C descriptions of arguments point to.
#[derive(Default)]
struct Arena {
    strings: Vec<CString>,
    lists: Vec<Vec<RedisModuleCommandArg>>,
}

impl Arena {
    fn string(&mut self, text: &str) -> *const c_char {
        self.strings.push(c_string(text));
        self.strings[self.strings.len() - 1].as_ptr()
    }

    fn list(&mut self, mut args: Vec<RedisModuleCommandArg>) -> *mut RedisModuleCommandArg {
        // SAFETY: a C struct of numbers and nullable pointers. Zeros end the list.
        args.push(unsafe { zeroed() });
        let start = args.as_mut_ptr();
        self.lists.push(args);
        start
    }

    fn arg(&mut self, name: &str, type_: raw::RedisModuleCommandArgType) -> RedisModuleCommandArg {
        let key_spec_index = if type_ == raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY { 0 } else { -1 };
        // SAFETY: a C struct of numbers and nullable pointers.
        RedisModuleCommandArg { name: self.string(&name.to_lowercase()), type_, key_spec_index, ..unsafe { zeroed() } }
    }

    fn value(&mut self, name: &str) -> RedisModuleCommandArg {
        match name {
            "width" | "ttl" | "value" | "n" | "seconds" | "cursor" => {
                self.arg(name, raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_INTEGER)
            }
            _ => self.arg(name, raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING),
        }
    }

    fn word(&mut self, word: &str) -> RedisModuleCommandArg {
        RedisModuleCommandArg {
            token: self.string(word),
            ..self.arg(word, raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN)
        }
    }

    fn option(&mut self, keyword: &str, values: &[&str]) -> RedisModuleCommandArg {
        let (arg, parts) = match values {
            [] => (self.word(keyword), Vec::new()),
            [words] if words.contains('|') => (
                self.arg(keyword, raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF),
                words.split('|').map(|word| self.word(word)).collect(),
            ),
            [value] => (self.value(value), Vec::new()),
            _ => (
                self.arg(keyword, raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_BLOCK),
                values.iter().map(|value| self.value(value)).collect(),
            ),
        };
        let subargs = if parts.is_empty() { null_mut() } else { self.list(parts) };
        RedisModuleCommandArg {
            token: self.string(keyword),
            flags: raw::REDISMODULE_CMD_ARG_OPTIONAL as c_int,
            subargs,
            ..arg
        }
    }
}

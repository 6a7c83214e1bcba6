//! What the calling user may read.

use std::ffi::c_int;

use redis_module::raw;

use super::{Context, OK, Text};

impl Context {
    /// Keeps the items whose keys the user's ACL rules let it read. Not for scripts, whose client has no id to look up.
    pub fn keep_readable<T>(&self, items: &mut Vec<T>, key_of: impl Fn(&T) -> &Text) {
        // SAFETY: the user's name and handle are each freed once, after their last use.
        unsafe {
            // Only the server itself, and other modules, call without a user.
            let name = api!(RedisModule_GetClientUserNameById(self.0, api!(RedisModule_GetClientId(self.0))));
            if name.is_null() {
                return;
            }
            let user = api!(RedisModule_GetModuleUserFromUserName(name));
            api!(RedisModule_FreeString(self.0, name));
            if user.is_null() {
                return items.clear();
            }
            let access = raw::REDISMODULE_CMD_KEY_ACCESS as c_int;
            items.retain(|item| api!(RedisModule_ACLCheckKeyPermissions(user, key_of(item).0, access)) == OK);
            api!(RedisModule_FreeModuleUser(user));
        }
    }
}

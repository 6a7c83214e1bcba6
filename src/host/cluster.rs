//! Messages between the modules of a cluster's nodes.

use std::ffi::c_char;
use std::slice;

use redis_module::raw::{self, RedisModuleCtx};

use super::events::{Event, Listener, deliver};
use super::{Context, c_string};

/// The server tells modules apart only by names of nine letters, so others may see messages of this type too.
const TYPE: u8 = 0x53;
/// Starts each message, and gives the version of what follows.
const PREFIX: &[u8] = b"seqno2";
const ID_BYTES: usize = raw::REDISMODULE_NODE_ID_LEN as usize;

pub fn listen<L: Listener>(context: &Context) {
    // SAFETY: the context is valid.
    unsafe { api!(RedisModule_RegisterClusterMessageReceiver(context.0, TYPE, Some(receive::<L>))) }
}

/// The message is lost if there is no link to the node.
pub fn send(context: &Context, node: &str, note: &[u8]) {
    assert_eq!(node.len(), ID_BYTES);
    let (node, message) = (c_string(node), [PREFIX, note].concat());
    let (start, len) = (message.as_ptr().cast(), message.len() as u32);
    // SAFETY: the id has its full length, and the server copies the message.
    unsafe { api!(RedisModule_SendClusterMessage(context.0, node.as_ptr(), TYPE, start, len)) };
}

unsafe extern "C" fn receive<L: Listener>(
    context: *mut RedisModuleCtx,
    node: *const c_char,
    _: u8,
    message: *const u8,
    len: u32,
) {
    // SAFETY: the server passes a whole id, and a message of that length.
    let (node, message) =
        unsafe { (slice::from_raw_parts(node.cast(), ID_BYTES), slice::from_raw_parts(message, len as usize)) };
    if let Some((node, note)) = str::from_utf8(node).ok().zip(message.strip_prefix(PREFIX)) {
        deliver::<L>(&Context(context), Event::Note(node, note));
    }
}

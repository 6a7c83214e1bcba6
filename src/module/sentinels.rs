//! What a primary can find out about its Sentinels, from the channel on which they announce themselves.

use crate::host::{Argv, Context};
use crate::rule::entry::Address;

const CHANNEL: &[u8] = b"__sentinel__:hello";

/// Asks for the subscribers only if some channel has any, since the question shows in `MONITOR`.
pub fn count(context: &Context) -> u32 {
    // Older servers have only the figure in the longer section.
    let listeners = context.info(c"clients").number("pubsub_clients");
    let has_listeners = listeners.or_else(|| context.info(c"stats").number("pubsub_channels")) != Some(0);
    let count = has_listeners.then(|| context.ask(c"PUBSUB", &[b"NUMSUB", CHANNEL])).flatten();
    count.and_then(|count| count.parse().ok()).unwrap_or(0)
}

/// If a command is a Sentinel's hello: its id, and the primary that it names.
pub fn hello(Argv(words): Argv<'_>) -> Option<(&[u8], Address)> {
    let [name, channel, hello] = words else { return None };
    if channel.bytes() != CHANNEL || !name.bytes().eq_ignore_ascii_case(b"PUBLISH") {
        return None;
    }
    match str::from_utf8(hello.bytes()).ok()?.split(',').collect::<Vec<_>>()[..] {
        [_, _, id, _, _, host, port, _] if id.len() == 40 && host.len() < 256 => {
            Some((id.as_bytes(), (host.into(), port.parse().ok()?)))
        }
        _ => None,
    }
}

//! Real servers on loopback, and the means to move their clocks and break them.

mod client;
mod clock;
mod cluster;
mod disk;
mod proxy;
mod server;

use std::time::{Duration, Instant};

pub use client::{Client, text, words};
pub use clock::Clock;
pub use cluster::Cluster;
pub use disk::Trouble;
pub use proxy::Proxy;
pub use server::{Server, debug_library, library, program};

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(60), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Asserts that a reply is an error with this code that mentions each of `words`.
#[track_caller]
pub fn assert_refused(reply: &str, code: &str, words: &[&str]) {
    assert!(reply.starts_with(&format!("-{code} ")), "expected {code}, got {reply:?}");
    for word in words {
        assert!(reply.contains(word), "{reply:?} does not mention {word:?}");
    }
}

/// The value of an environment variable that lengthens or varies a test.
pub fn knob(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

//! Real servers on loopback, and the means to move their clocks and break them.

mod client;
mod clock;
mod cluster;
mod disk;
mod network;
mod proxy;
mod server;
mod shard;

use std::io::Write;
use std::time::{Duration, Instant};

pub use client::{Client, batches, text, words};
pub use clock::Clock;
pub use cluster::{Cluster, node as cluster_node};
pub use disk::Trouble;
pub use network::Network;
pub use proxy::Proxy;
pub use server::{Server, debug_library, first_release, library, program};
pub use shard::{By, Shard, TAG};

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Polls until there is an answer, for a minute at most.
#[track_caller]
pub fn wait_for<T>(what: &str, answer: impl FnMut() -> Option<T>) -> T {
    wait_up_to(Duration::from_secs(60), what, answer)
}

/// Polls until there is an answer, and less often as time passes.
#[track_caller]
fn wait_up_to<T>(limit: Duration, what: &str, mut answer: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(answer) = answer() {
            return answer;
        }
        assert!(started.elapsed() < limit, "gave up waiting until {what}");
        std::thread::sleep((started.elapsed() / 20).clamp(Duration::from_millis(5), Duration::from_millis(100)));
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

/// Says that a test, or a part of one, cannot run here. Unlike `eprintln!`, this shows even if the test passes.
pub fn report_skipped(why: &str) {
    let test = std::thread::current();
    let line = format!("SKIPPED in {}: {why}\n", test.name().unwrap_or_default());
    std::io::stderr().write_all(line.as_bytes()).unwrap();
}

/// The value of an environment variable that lengthens or varies a test.
pub fn knob(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

//! A million counters, on the machine's own clock and disk.

use std::collections::HashSet;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::time::{Duration, Instant};

use crate::harness::{Client, Server, text, wait_until, words};
use crate::looking::{Fields, scan};

const COUNTERS: i64 = 1_000_000;
/// As in `shop0000000:2027`.
const NAME_BYTES: i64 = 16;

fn call(at: i64) -> Vec<String> {
    words(&format!("SEQNO.NEXT shop{at:07}:%Y 6 86400"))
}

#[track_caller]
fn take(client: &mut Client, counters: Range<i64>) {
    assert_eq!(client.pipeline(counters.map(call)).iter().find(|reply| reply.starts_with('-')), None);
}

/// The server, and the memory that it used before it had any counter.
fn filled() -> (Server, i64) {
    let mut server = Server::new("--save \"\" --slowlog-log-slower-than 500 --slowlog-max-len 100000");
    server.clock = None;
    server.run();
    let empty = server.figure("used_memory");
    take(&mut server.client(), 0..COUNTERS);
    (server, empty)
}

/// The longest run of `command` since the last look, or zero if all took under half a millisecond.
fn slowest(server: &Server, command: &str) -> Duration {
    let log = server.client().raw(&["SLOWLOG", "GET", "-1"]);
    server.expect("SLOWLOG RESET => OK");
    let entries = log.as_sequence().unwrap().iter().map(|entry| words(&text(entry)));
    let micros = entries.filter(|entry| entry[3] == command).map(|entry| entry[2].parse().unwrap());
    Duration::from_micros(micros.max().unwrap_or(0))
}

/// A virtual machine returns freed memory to its host every two seconds, which can hold up every program's syncs for
/// 100 ms. That goes on for a while after a build or another test has freed gigabytes.
fn wait_for_a_steady_disk() {
    let file = tempfile::tempfile().unwrap();
    wait_until("the disk has no stalls of its own", || {
        let (began, span) = (Instant::now(), Duration::from_secs(5));
        while began.elapsed() < span {
            let asked = Instant::now();
            file.write_all_at(b"x", 0).and_then(|()| file.sync_data()).unwrap();
            if asked.elapsed() > Duration::from_millis(20) {
                return false;
            }
        }
        true
    });
}

#[test]
#[ignore = "run by make test-long"]
fn they_are_small_are_rewritten_without_a_stall_and_load_quickly() {
    let (mut server, empty) = filled();
    let slowest_new = slowest(&server, "SEQNO.NEXT");
    let (mut client, draft) = (server.client(), server.path("seqno.ledger.draft"));
    let inode = || server.ledger().metadata().unwrap().ino();
    wait_until("no rewrite is under way", || !draft.exists());
    wait_for_a_steady_disk();
    let old = inode();
    let mut chunks = (0..10 * COUNTERS).step_by(500).map(|at| at % COUNTERS);
    while !draft.exists() {
        let at = chunks.next().expect("the growing file is rewritten");
        take(&mut client, at..at + 500);
    }

    // The old file is freed after the rename, so the calls go on for three seconds more.
    let (exact, mut waits, mut last_old) = ([call(0), words("EXACT")].concat(), Vec::new(), Instant::now());
    let started = Instant::now();
    while last_old.elapsed() < Duration::from_secs(3) {
        let asked = Instant::now();
        assert!(text(&client.raw(&exact)).starts_with("shop"));
        waits.push(asked.elapsed());
        last_old = if draft.exists() { Instant::now() } else { last_old };
    }
    assert_ne!(inode(), old);
    assert!(!server.has_open("seqno.ledger (deleted)"));
    let (rewrite, longest) = (last_old - started, *waits.iter().max().unwrap());
    let disk = server.ledger().metadata().unwrap().len() as i64 / COUNTERS;
    server.expect("FLUSHALL SYNC => OK \n SLOWLOG RESET => OK");
    let memory = (server.figure("used_memory") - empty) / COUNTERS;

    server.kill();
    let started = Instant::now();
    server.run();
    let load = started.elapsed();
    println!(
        "a counter with a name of {NAME_BYTES} bytes: {memory} bytes of memory, {disk} of disk; slowest new counter \
         {slowest_new:?}; rewrite {rewrite:?}, the longest of {} EXACT calls {longest:?}; load {load:?}",
        waits.len()
    );
    assert_eq!(server.figure("seqno_counters"), COUNTERS);
    assert!(memory <= 150 + NAME_BYTES && disk <= 150 + NAME_BYTES);
    assert!(longest < Duration::from_millis(50) && load < Duration::from_secs(2));
}

/// A whole scan, with its longest step in processor time of the server's main thread. A step never sleeps, so that is
/// how long it takes, less the time for which other programs had the processor.
fn timed_scan(server: &Server, options: &str, mut between: impl FnMut()) -> (Vec<Fields>, Duration) {
    let running = || {
        let figures = std::fs::read_to_string(format!("/proc/{}/schedstat", server.pid())).unwrap();
        Duration::from_nanos(words(&figures)[0].parse().unwrap())
    };
    let (mut before, mut longest) = (running(), Duration::ZERO);
    let found = scan(&mut server.client(), options, || {
        longest = longest.max(running() - before);
        between();
        before = running();
    });
    longest = longest.max(running() - before);
    println!("{options}: the longest step ran for {longest:?}; by SLOWLOG {:?}", slowest(server, "SEQNO.SCAN"));
    (found, longest)
}

#[test]
#[ignore = "run by make test-long"]
fn a_scan_misses_none_while_they_change_and_no_step_takes_5_ms() {
    let server = filled().0;
    let (mut other, mut steps) = (server.client(), 0);
    let (found, mut longest) = timed_scan(&server, "COUNT 1000", || {
        take(&mut other, COUNTERS + 100 * steps..COUNTERS + 100 * (steps + 1));
        take(&mut other, steps * 997 % COUNTERS..steps * 997 % COUNTERS + 10);
        other.call(&format!("SEQNO.RESET shop{:07}:%Y", COUNTERS + 50 * steps));
        steps += 1;
    });
    let numbers = found.iter().map(|counter| counter["key"][4..11].parse::<i64>().unwrap());
    assert_eq!(numbers.filter(|&at| at < COUNTERS).collect::<HashSet<_>>().len() as i64, COUNTERS);

    for options in ["MATCH nothing COUNT 1000", "NEARFULL COUNT 1000000", "MATCH *0*0*0*0*x COUNT 1000000"] {
        let (found, step) = timed_scan(&server, options, || ());
        assert!(found.is_empty());
        longest = longest.max(step);
    }
    assert!(!longest.is_zero() && longest < Duration::from_millis(5));
}

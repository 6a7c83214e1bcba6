//! What `kill -9` and a power cut cost one server's counters, however they are called.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use crate::harness::{Client, Server, Trouble, assert_refused, text, wait_until, words};

/// A counter that prints as a bare number, and has no width to run out of.
pub const PLAIN: &str = "C 0 -1 FORMAT %(n)";
const FAULTS: [fn(&mut Server); 2] = [Server::kill, Server::cut_power];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Direct,
    Multi,
    Script,
}

impl Way {
    pub const ALL: [Self; 3] = [Self::Direct, Self::Multi, Self::Script];

    /// The reply to `SEQNO.NEXT`, or `None` if the server is gone.
    pub fn next(self, client: &mut Client, args: &str) -> Option<String> {
        let mut call = |line: &str| client.try_raw(&words(line)).ok().map(|reply| text(&reply));
        match self {
            Self::Direct => call(&format!("SEQNO.NEXT {args}")),
            Self::Multi => call("MULTI").and(call(&format!("SEQNO.NEXT {args}"))).and(call("EXEC")),
            Self::Script => call(&format!("EVAL \"return redis.call('SEQNO.NEXT',KEYS[1],unpack(ARGV))\" 1 {args}")),
        }
    }

    #[track_caller]
    pub fn number(self, client: &mut Client, args: &str) -> u64 {
        let reply = self.next(client, args).expect("the server answers");
        reply.parse().unwrap_or_else(|_| panic!("{self:?} answered {reply:?}"))
    }
}

/// A server that keeps nothing but its ledger.
pub fn bare_server() -> Server {
    Server::new("--save \"\"").keeping_synced_copies()
}

fn slow_server() -> Server {
    let server = bare_server();
    server.begin_trouble(Trouble::Slow);
    server.started()
}

#[track_caller]
pub fn next(server: &Server) -> u64 {
    Way::Direct.number(&mut server.client(), PLAIN)
}

/// Takes `count` numbers in a pipeline, and returns the last.
#[track_caller]
pub fn burst(server: &Server, count: usize) -> u64 {
    let replies = server.client().pipeline(vec![words(&format!("SEQNO.NEXT {PLAIN}")); count]);
    let numbers: Vec<u64> = replies.iter().map(|reply| reply.parse().expect(reply)).collect();
    assert!(numbers.windows(2).all(|pair| pair[1] == pair[0] + 1), "{numbers:?}");
    numbers[count - 1]
}

/// Four connections call until the server is killed, after `count` replies. Returns the numbers that they got.
fn killed_in_a_burst(server: &mut Server, way: Way, args: &str, count: usize) -> Vec<u64> {
    let numbers = Mutex::new(Vec::new());
    thread::scope(|scope| {
        for mut client in [(); 4].map(|()| server.client()) {
            let numbers = &numbers;
            scope.spawn(move || {
                while let Some(reply) = way.next(&mut client, args) {
                    numbers.lock().unwrap().push(reply.parse::<u64>().expect(&reply));
                }
            });
        }
        wait_until("numbers flow", || numbers.lock().unwrap().len() >= count);
        server.kill();
    });
    numbers.into_inner().unwrap()
}

#[test]
fn a_quiet_counter_has_no_gap_even_just_after_its_first_number() {
    for way in Way::ALL {
        let mut server = slow_server();
        let mut expected = 1..;
        for (fault, calls) in [(FAULTS[1], 1), (FAULTS[0], 1), (FAULTS[1], 2), (FAULTS[0], 2)] {
            for number in expected.by_ref().take(calls) {
                assert_eq!(way.number(&mut server.client(), PLAIN), number, "{way:?}");
            }
            fault(&mut server);
            server.run();
        }
        assert_eq!(next(&server), 7, "{way:?}");
    }
}

#[test]
fn an_exact_counter_loses_only_the_calls_in_flight() {
    let (mut server, exact, mut first) = (bare_server().started(), format!("{PLAIN} EXACT"), 1);
    for fault in FAULTS {
        let numbers = killed_in_a_burst(&mut server, Way::Direct, &exact, 300);
        fault(&mut server);
        server.run();
        let after = Way::Direct.number(&mut server.client(), &exact);
        let distinct = BTreeSet::from_iter(&numbers);
        assert!(distinct.len() == numbers.len() && numbers.iter().all(|number| (first..after).contains(number)));
        assert!(after - first - numbers.len() as u64 <= 4, "{} numbers from {first}, then {after}", numbers.len());
        first = after + 1;
    }
}

#[test]
fn exact_is_refused_where_a_call_cannot_wait() {
    let server = Server::start("");
    for way in [Way::Multi, Way::Script] {
        assert_refused(&way.next(&mut server.client(), "A 1 -1 EXACT").unwrap(), "ERR", &["EXACT", "MULTI"]);
    }
    server.expect("SEQNO.PEEK A 1 -1 EXACT => A1 \n SEQNO.NEXT A 1 -1 EXACT => A1");
}

#[test]
fn a_burst_repeats_nothing_and_skips_at_most_twice_what_it_issued() {
    for way in Way::ALL {
        let (mut server, mut first) = (slow_server(), 1);
        for (fault, count) in [(FAULTS[1], 20), (FAULTS[0], 20), (FAULTS[1], 400), (FAULTS[0], 400)] {
            let numbers = killed_in_a_burst(&mut server, way, PLAIN, count);
            fault(&mut server);
            server.run();
            let (after, taken) = (next(&server), numbers.len() as u64 + 4);
            let distinct = BTreeSet::from_iter(&numbers);
            assert!(distinct.len() == numbers.len() && numbers.iter().all(|number| (first..after).contains(number)));
            assert!(after - first <= taken + 2 * (taken + 1), "{way:?}: {taken} numbers from {first}, then {after}");
            first = after + 1;
        }
    }
}

#[test]
fn a_steady_counter_skips_at_most_twice_its_last_2_seconds() {
    for fault in FAULTS {
        let (mut server, mut last) = (bare_server().started(), 0);
        for _ in 0..80 {
            last = burst(&server, 50);
            server.clock().pass(1);
        }
        fault(&mut server);
        server.run();
        let after = next(&server);
        assert!(after > last && after - last - 1 <= 2 * 100, "{after} came after {last}");
    }
}

#[test]
fn a_busy_counter_has_no_gap_after_a_clean_stop_and_a_reboot() {
    let mut server = bare_server().started();
    burst(&server, 1000);
    server.stop();
    server.cut_power();
    assert_eq!(next(&server.started()), 1001);
}

#[test]
fn a_busy_counter_has_no_gap_after_half_a_minute_of_quiet() {
    let mut server = bare_server().started();
    burst(&server, 1000);
    server.clock().pass(30);
    let quiet_since = Instant::now();
    wait_until("the reserve is given back", || server.call("SEQNO.INFO C").contains("ceiling 1000 "));
    assert!(quiet_since.elapsed() < Duration::from_secs(3));
    // Batches reach the disk in order, so this reply shows that the lower ceiling is there.
    server.expect("SEQNO.NEXT other 1 -1 => other1");
    server.cut_power();
    assert_eq!(next(&server.started()), 1001);
}

#[test]
fn one_large_batch_earns_no_reserve() {
    let mut server = bare_server().started();
    server.expect("SEQNO.NEXT A 4 -1 COUNT 200 => A0001 *");
    server.cut_power();
    server.started().expect("SEQNO.NEXT A 4 -1 => A0201");
}

#[test]
fn many_quiet_counters_in_a_pipeline_repeat_nothing_and_skip_at_most_10() {
    let mut server = slow_server();
    let round = |server: &Server| {
        let calls = (0..300).map(|at| words(&format!("SEQNO.NEXT t{at}:%F 6 86400 FORMAT %(n)")));
        Vec::from_iter(server.client().pipeline(calls).iter().map(|reply| reply.parse::<u64>().expect(reply)))
    };
    assert_eq!(round(&server), [1; 300]);
    assert_eq!(server.figure("seqno_blanket"), 1);
    assert_eq!(round(&server), [2; 300]);
    server.cut_power();
    server.run();
    let after = round(&server);
    assert!(after.iter().all(|number| (3..=13).contains(number)), "{after:?}");
    server.clock().pass(86_400);
    assert_eq!(round(&server), [1; 300]);
}

#[test]
fn what_seed_reset_flush_and_skip_have_answered_survives_a_power_cut() {
    let mut server = slow_server();
    for (commands, expected) in [
        ("SEQNO.SEED C 500 -1 => 500", 501),
        ("SEQNO.SKIP 100 => OK", 602),
        ("SEQNO.RESET C => OK", 1),
        ("FLUSHALL => OK \n SEQNO.FLUSH => OK", 1),
    ] {
        server.expect(commands);
        server.cut_power();
        server.run();
        assert_eq!(next(&server), expected, "after {commands}");
    }
}

/// Each run gets one step further through the ledger's creation, its first batches and a rewrite.
#[test]
fn a_power_cut_before_any_write_sync_or_rename_repeats_nothing() {
    let exact = format!("{PLAIN} EXACT");
    for step in 1.. {
        let (mut server, mut numbers) = (bare_server(), Vec::new());
        server.env.push(("SEQNO_TEST_KILL_AT", step.to_string()));
        if let Some(mut client) = server.try_run().then(|| Client::connect(server.port).ok()).flatten() {
            while let Some(reply) = Way::Direct.next(&mut client, &exact).filter(|_| numbers.len() < 4) {
                numbers.extend(reply.parse::<u64>());
                if reply == "2" {
                    std::fs::remove_file(server.ledger()).unwrap();
                }
            }
        }
        server.env.pop();
        server.cut_power();
        server.run();
        let (last, after) = (numbers.last().map_or(0, |&last| last), next(&server));
        assert!((last + 1..=last + 2).contains(&after), "{after} came after {numbers:?}, at step {step}");
        if numbers.len() == 4 {
            return assert!(step > 15, "the server was killed at only {step} steps");
        }
    }
}

//! `INFO seqno` and the log.

use std::thread;

use crate::crashes::{bare_server, burst, next};
use crate::harness::{Server, Trouble, wait_until, words};

#[test]
fn info_counts_what_happened() {
    let server = Server::start("");
    server.client().pipeline(
        [
            "SEQNO.NEXT A 1 -1 COUNT 3 ONCE t 60",
            "SEQNO.NEXT A 1 -1 COUNT 3 ONCE t 60",
            "SEQNO.PEEK A 1 -1",
            "DEL A",
            "SEQNO.NEXT A 1 -1",
            "SEQNO.NEXT A 1 -1 COUNT 9",
            "SEQNO.NEXT A 99 -1",
            "SEQNO.NEXT A 98 -1",
            "SEQNO.NEXT A%Y 1 60 AT 2020-01-01",
            "RPUSH L 1",
            "SEQNO.NEXT L 1 -1",
        ]
        .map(words),
    );
    let info = server.call("INFO seqno");
    let expected = "issued:4 token_replays:1 heals:1 skips:0 counters:1 ledger_errors:0 \
        refused_err:2 refused_wrongtype:1 refused_seqfull:1 refused_seqclosed:1 refused_tryagain:0 refused_seqstale:0 \
        calls_waiting:0 calls_unwaited:0 replicas:0 replicas_overdue:0 ledger_overdue:0 caught_up:1 stale:0 blanket:0";
    for line in expected.split(' ') {
        assert!(info.contains(&format!("seqno_{line}\r\n")), "{line} is not in {info}");
    }
    wait_until("the file's length is shown", || {
        server.figure("seqno_ledger_bytes") as u64 == server.ledger().metadata().unwrap().len()
    });
    server.clock().pass(100);
    server.call("SEQNO.NEXT A 1 -1");
    wait_until("the ledger is synced", || {
        server.figure("seqno_ledger_last_sync") > server.clock().now().timestamp() - 50
    });
}

#[test]
fn a_counter_warns_once_at_80_percent_of_its_width() {
    let server = Server::start("");
    let warnings = || server.log().matches("past 80% of its width").count();
    server.call("SEQNO.NEXT A%F 2 -1 COUNT 79");
    server.call("SEQNO.NEXT B 2 -1 COUNT 99 ONFULL WRAP");
    assert_eq!(warnings(), 0);
    (0..5).for_each(|_| _ = server.call("SEQNO.NEXT A%F 2 -1"));
    assert_eq!(warnings(), 1);
    wait_until("it is counted", || server.figure("seqno_counters_near_full") == 1);
    server.clock().pass(86_400);
    wait_until("its period has ended", || server.figure("seqno_counters_near_full") == 0);
}

#[test]
fn heals_and_skips_are_all_counted_and_logged_at_a_bounded_rate() {
    let mut server = Server::new("").keeping_synced_copies().started();
    server.client().pipeline((0..2002).map(|at| words(["DEL A", "SEQNO.NEXT A 0 -1"][at % 2])));
    assert_eq!((server.figure("seqno_heals"), server.log().matches("'A' healed").count()), (1000, 10));
    server.cut_power();
    server.run();
    server.client().pipeline(["SEQNO.NEXT A 0 -1"; 2].map(words));
    assert_eq!((server.figure("seqno_skips"), server.log().matches("'A' skipped").count()), (1, 1));
}

#[test]
fn info_counts_the_calls_that_wait_and_for_how_long() {
    let server = bare_server().started();
    server.begin_trouble(Trouble::Slow);
    (0..3).for_each(|_| _ = next(&server));
    assert_eq!(server.figure("seqno_calls_waited"), 3);
    assert!((30_000..3_000_000).contains(&server.figure("seqno_wait_microseconds")));

    server.begin_trouble(Trouble::Frozen);
    thread::scope(|scope| {
        scope.spawn(|| server.call("SEQNO.NEXT A 1 -1"));
        wait_until("the call is held", || server.figure("seqno_calls_waiting") == 1);
    });
    assert_eq!(["calls_waiting", "refused_tryagain"].map(|field| server.figure(&format!("seqno_{field}"))), [0, 1]);
}

#[test]
fn a_busy_counter_seldom_waits() {
    let server = Server::start("");
    burst(&server, 20_000);
    assert!(server.figure("seqno_calls_waited") < 100, "{}", server.call("INFO seqno"));
}

//! A disk that is full, failing or frozen.

use std::thread;
use std::time::{Duration, Instant};

use crate::crashes::{PLAIN, Way, bare_server, burst, next};
use crate::harness::{Server, Trouble, assert_refused, wait_until};

const TROUBLES: [Trouble; 3] = [Trouble::Full, Trouble::Failing, Trouble::Frozen];
/// The promised second, and time for a loaded machine.
const ABOUT_A_SECOND: Duration = Duration::from_millis(2500);

/// With the disk in trouble and `C` a quiet counter: calls that need the disk are refused, and other work goes on.
pub fn refuses_in_time(server: &Server) {
    let (mut other, started) = (server.client(), Instant::now());
    thread::scope(|scope| {
        let held = scope.spawn(|| server.call(&format!("SEQNO.NEXT {PLAIN}")));
        while !held.is_finished() {
            let asked = Instant::now();
            assert_eq!([other.call("PING"), other.call("SET other 1")], ["PONG", "OK"]);
            assert!(asked.elapsed() < Duration::from_millis(700), "the server stood still for {:?}", asked.elapsed());
            thread::sleep(Duration::from_millis(10));
        }
        assert_refused(&held.join().unwrap(), "TRYAGAIN", &["disk"]);
    });
    assert!(started.elapsed() < ABOUT_A_SECOND, "the refusal took {:?}", started.elapsed());
    assert_eq!([server.figure("seqno_ledger_overdue"), server.figure("seqno_calls_waiting")], [1, 0]);

    let (key, started) = (other.call("GET C"), Instant::now());
    for way in Way::ALL.repeat(3) {
        assert_refused(&way.next(&mut other, PLAIN).unwrap(), "TRYAGAIN", &["disk"]);
        assert_refused(&way.next(&mut other, "new 1 -1").unwrap(), "TRYAGAIN", &["disk"]);
    }
    assert!(started.elapsed() < Duration::from_secs(1), "refusals after the first must not wait");
    assert_eq!([other.call("GET C"), other.call("GET new")], [key, "(nil)".into()]);
}

/// The first number of `C` once the disk works again.
pub fn recovers(server: &Server) -> u64 {
    let started = Instant::now();
    wait_until("the ledger has caught up", || server.figure("seqno_ledger_overdue") == 0);
    assert!(started.elapsed() < 2 * ABOUT_A_SECOND, "service returned after {:?}", started.elapsed());
    next(server)
}

#[test]
fn calls_that_need_the_disk_are_refused_in_time_and_service_returns() {
    for trouble in TROUBLES {
        let mut server = bare_server().started();
        assert_eq!(next(&server), 1);
        server.begin_trouble(trouble);
        refuses_in_time(&server);
        if trouble != Trouble::Frozen {
            assert!(server.figure("seqno_ledger_errors") > 0);
            let cause = if trouble == Trouble::Full { "No space left" } else { "Input/output error" };
            wait_until("the log names the cause", || server.log().contains(cause));
        }
        server.end_trouble(trouble);

        // The call that was waiting when the trouble began may leave a gap.
        let number = recovers(&server);
        assert!((2..=3).contains(&number), "{trouble:?}: {number}");
        server.cut_power();
        assert_eq!(next(&server.started()), number + 1, "{trouble:?}");
    }
}

#[test]
fn a_transaction_or_a_script_that_meets_the_trouble_first_is_refused_and_takes_no_number() {
    for (trouble, way) in TROUBLES.into_iter().flat_map(|trouble| [(trouble, Way::Multi), (trouble, Way::Script)]) {
        let server = bare_server().started();
        next(&server);
        server.begin_trouble(trouble);
        let started = Instant::now();
        assert_refused(&way.next(&mut server.client(), PLAIN).unwrap(), "TRYAGAIN", &["disk"]);
        assert!(
            started.elapsed() < Duration::from_millis(800),
            "{trouble:?} held the server for {:?}",
            started.elapsed()
        );
        server.expect("GET C => 1");
        server.end_trouble(trouble);
        assert_eq!(recovers(&server), 2, "{trouble:?}, {way:?}");
    }
}

#[test]
fn once_closes_the_gap_of_a_call_that_was_waiting_and_its_replay_waits_too() {
    let (server, call) = (bare_server().started(), "SEQNO.NEXT A 1 -1 ONCE t 600");
    server.begin_trouble(Trouble::Frozen);
    for _ in 0..2 {
        assert_refused(&server.call(call), "TRYAGAIN", &["disk"]);
    }
    server.end_trouble(Trouble::Frozen);
    recovers(&server);
    server.expect(&format!("{call} => A1 \n SEQNO.NEXT A 1 -1 => A2"));
}

#[test]
fn a_busy_counter_goes_on_under_its_reserve_and_no_further() {
    for trouble in TROUBLES {
        let mut server = bare_server().started();
        let mut last = burst(&server, 500);
        // Batches reach the disk in order, so this reply shows that the reserve is there.
        server.expect("SEQNO.NEXT other 1 -1 => other1");
        server.begin_trouble(trouble);
        let mut client = server.client();
        let refusal = loop {
            let reply = Way::Direct.next(&mut client, PLAIN).unwrap();
            let Ok(number) = reply.parse() else { break reply };
            last = number;
            assert!(last <= 500 + 2 * 500, "{trouble:?}: {last} is past any reserve");
        };
        assert_refused(&refusal, "TRYAGAIN", &["disk"]);
        assert!(last > 500, "{trouble:?}: there was no reserve");
        server.cut_power();
        server.end_trouble(trouble);
        assert!(next(&server.started()) > last, "{trouble:?}");
    }
}

#[test]
fn after_a_failed_sync_no_later_one_on_that_file_is_trusted() {
    for stops_cleanly in [true, false] {
        let mut server = bare_server().started();
        next(&server);
        server.begin_trouble(Trouble::Failing);
        assert_refused(&server.call(&format!("SEQNO.NEXT {PLAIN}")), "TRYAGAIN", &["disk"]);
        server.end_trouble(Trouble::Failing);
        recovers(&server);
        let last = burst(&server, 1000);
        if stops_cleanly {
            server.stop();
        }
        server.cut_power();
        let after = next(&server.started());
        assert!(if stops_cleanly { after == last + 1 } else { after > last }, "{after} came after {last}");
    }
}

#[test]
fn a_server_stops_in_spite_of_its_disk_and_repeats_nothing() {
    for trouble in TROUBLES {
        let mut server = bare_server().started();
        let last = burst(&server, 100);
        server.begin_trouble(trouble);
        let started = Instant::now();
        server.stop();
        assert!(started.elapsed() < Duration::from_secs(10), "{trouble:?}: {:?}", started.elapsed());
        server.cut_power();
        server.end_trouble(trouble);
        assert!(next(&server.started()) > last, "{trouble:?}");
    }
}

#[test]
fn a_client_that_leaves_while_its_reply_is_held_harms_nobody() {
    let server = bare_server().started();
    server.begin_trouble(Trouble::Frozen);
    let mut leaver = server.client();
    std::io::Write::write_all(&mut leaver.stream, b"SEQNO.NEXT A 1 -1\r\n").unwrap();
    wait_until("it has taken its number", || server.call("GET A") == "1");
    drop(leaver);
    wait_until("it has left", || server.figure("connected_clients") == 1);
    server.end_trouble(Trouble::Frozen);
    recovers(&server);
    server.expect("SEQNO.NEXT A 1 -1 => A2");
    assert_eq!([server.figure("seqno_calls_waiting"), server.figure("blocked_clients")], [0, 0]);
}

//! Data without its ledger, and `SEQNO.SKIP`.

use std::fs;

use crate::harness::{Server, assert_refused};

/// A new machine, not yet started, with a snapshot from when `A` was at 10. It has since reached 60.
fn restored(options: &str) -> Server {
    let old = Server::start(options);
    old.expect("SEQNO.NEXT A 3 -1 COUNT 10 => A001 *");
    old.save();
    old.expect("SEQNO.NEXT A 3 -1 COUNT 50 => A011 *");
    let new = Server::new(options);
    fs::copy(old.path("dump.rdb"), new.path("dump.rdb")).unwrap();
    new
}

#[track_caller]
fn assert_stale(server: &Server) {
    for call in ["SEQNO.NEXT A 3 -1", "SEQNO.NEXT new%F 3 60"] {
        assert_refused(&server.call(call), "SEQSTALE", &["ledger", "SEQNO.SKIP"]);
    }
    server.expect("GET A => 10");
    let figures = ["stale", "caught_up", "refused_seqstale"].map(|field| server.figure(&format!("seqno_{field}")));
    assert_eq!(figures, [1, 0, 2]);
}

#[test]
fn data_without_its_ledger_is_stale_through_restarts_until_skip() {
    let mut server = restored("").started();
    for restart in [Server::crash_and_restart, Server::restart] {
        assert_stale(&server);
        restart(&mut server);
    }
    assert_stale(&server);
    server.expect("SEQNO.SKIP 100 => OK \n SEQNO.NEXT A 3 -1 => A111");
    for (restart, number) in [(Server::crash_and_restart as fn(&mut Server), 112), (Server::restart, 113)] {
        restart(&mut server);
        server.expect(&format!("SEQNO.NEXT A 3 -1 => A{number}"));
        assert_eq!([server.figure("seqno_stale"), server.figure("seqno_caught_up")], [0, 1]);
    }
}

#[test]
fn the_empty_ledger_of_a_machine_that_was_started_once_does_not_hide_it() {
    let (server, mut earlier) = (restored(""), Server::start(""));
    earlier.stop();
    fs::copy(earlier.ledger(), server.ledger()).unwrap();
    assert_stale(&server.started());
}

#[test]
fn an_append_only_file_without_its_ledger_is_stale_too() {
    let mut server = Server::start("--appendonly yes");
    server.expect("SEQNO.NEXT A 3 -1 COUNT 10 => A001 *");
    server.stop();
    fs::rename(server.ledger(), server.path("moved away")).unwrap();
    assert_stale(&server.started());
}

#[test]
fn a_skip_of_0_or_a_flush_only_ends_it() {
    for command in ["SEQNO.SKIP 0", "SEQNO.FLUSH"] {
        let mut server = restored("").started();
        server.expect(&format!("{command} => OK"));
        server.crash_and_restart();
        server.expect("SEQNO.NEXT A 3 -1 => A011");
    }
}

#[test]
fn data_that_seqno_never_served_or_served_without_a_file_is_not_stale() {
    let mut server = Server::new("");
    let library = server.library.take();
    server.run();
    server.expect("SET A 10 => OK");
    server.stop();
    server.library = library;
    server.started().expect("SEQNO.NEXT A 3 -1 => A011");

    restored("--seqno.ledger-file \"\"").started().expect("DBSIZE => 1 \n SEQNO.NEXT A 3 -1 => A011");
}

#[test]
fn skip_moves_every_running_counter_once_and_no_later_period() {
    for restart in [|_: &mut Server| (), Server::crash_and_restart] {
        let mut server = Server::start("--appendonly yes --appendfsync always");
        server.expect(
            "SEQNO.NEXT marked 4 -1 => marked0001
             SEQNO.NEXT lost 4 -1 => lost0001
             DEL lost => 1
             SEQNO.NEXT tens 4 -1 START 10 STEP 10 => tens0010
             SET keyed 5 => OK
             SELECT 1 => OK
             SEQNO.NEXT marked 4 -1 => marked0001
             SEQNO.SKIP 100 => OK",
        );
        restart(&mut server);
        server.expect(
            "SEQNO.PEEK marked 4 -1 => marked0102
             SEQNO.NEXT marked 4 -1 => marked0102
             SEQNO.NEXT marked 4 -1 => marked0103
             SEQNO.NEXT lost 4 -1 => lost0102
             SEQNO.NEXT tens 4 -1 START 10 STEP 10 => tens1020
             SEQNO.NEXT keyed 4 -1 => keyed0106
             SEQNO.NEXT keyed 4 -1 => keyed0107
             SEQNO.NEXT D%F- 4 86400 => D2027-01-02-0101
             SEQNO.NEXT D%F- 4 86400 => D2027-01-02-0102
             SELECT 1 => OK
             SEQNO.NEXT marked 4 -1 => marked0102",
        );
        server.clock().pass(86_400);
        server.expect("SEQNO.NEXT D%F- 4 86400 => D2027-01-03-0001 \n SEQNO.NEXT Y%Y- 4 86400 => Y2027-0101");
    }
}

#[test]
fn two_skips_add_up_and_a_reset_starts_at_1_all_the_same() {
    Server::start("").expect(
        "SEQNO.NEXT A%Y- 3 -1 => A2027-001
         SET keyed 5 => OK
         SEQNO.SKIP 10 => OK
         SEQNO.SKIP 20 => OK
         SEQNO.NEXT A%Y- 3 -1 => A2027-032
         SEQNO.NEXT keyed 3 -1 => keyed036
         SEQNO.RESET A%Y- => OK
         SEQNO.NEXT A%Y- 3 -1 => A2027-001",
    );
}

#[test]
fn a_skip_past_the_end_of_a_range_fills_it() {
    Server::start("").expect(
        "SEQNO.NEXT A 2 -1 => A01
         SEQNO.SKIP 1000 => OK
         SEQNO.NEXT A 2 -1 => -SEQFULL *",
    );
}

#[test]
fn a_bad_skip_changes_nothing() {
    let server = restored("").started();
    for count in ["", "-1", "ten", "1.5", "1 2", "99999999999999999999"] {
        assert_refused(&server.call(&format!("SEQNO.SKIP {count}")), "ERR", &[]);
    }
    assert_stale(&server);
}

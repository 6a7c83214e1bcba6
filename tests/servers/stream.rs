//! The module builds no command for a stream that is not there, so it must notice each way that one begins.

use std::time::Instant;

use crate::harness::{Server, wait_until, words};

/// Calls without a break until `condition` holds.
fn issue_until(server: &Server, what: &str, condition: impl Fn() -> bool) {
    let (mut client, started) = (server.client(), Instant::now());
    while !condition() {
        assert!(started.elapsed().as_secs() < 60, "gave up waiting until {what}");
        client.pipeline(vec![words("SEQNO.NEXT A%Y 0 -1"); 20]);
    }
}

/// Long enough for the module to have asked the server whether it has a stream.
fn issue_for_a_while(server: &Server) {
    let started = Instant::now();
    issue_until(server, "some ticks have passed", || started.elapsed().as_millis() > 500);
}

fn assert_in_step(replica: &Server, primary: &Server) {
    replica.catch_up(primary);
    assert_eq!(replica.call("GET A2027"), primary.call("GET A2027"));
    assert_eq!(replica.figure("unexpected_error_replies"), 0);
}

#[test]
fn a_replica_that_joins_under_load_misses_no_number() {
    for options in ["--repl-diskless-sync no", "--repl-diskless-sync yes", "--repl-diskless-sync-delay 1"] {
        let primary = Server::start(options);
        let replica = primary.sibling("").started();
        issue_for_a_while(&primary);
        replica.expect(&format!("REPLICAOF 127.0.0.1 {} => OK", primary.port));
        issue_until(&primary, "the replica is up", || replica.info("master_link_status") == "up");
        assert_in_step(&replica, &primary);
    }
}

#[test]
fn a_replica_that_comes_back_to_the_backlog_misses_no_number() {
    let primary = Server::start("--repl-backlog-size 100mb");
    let mut replica = primary.sibling(&format!("--replicaof 127.0.0.1 {}", primary.port)).started();
    replica.catch_up(&primary);
    issue_for_a_while(&primary);
    replica.stop();
    issue_for_a_while(&primary);
    replica.run();
    assert_in_step(&replica, &primary);
    assert_eq!(primary.figure("sync_partial_ok"), 1);
}

#[test]
fn an_aof_that_is_turned_on_under_load_misses_no_number() {
    let mut server = Server::start("--save \"\"");
    issue_for_a_while(&server);
    // The call comes after the snapshot, and before any tick.
    server.client().pipeline(["CONFIG SET appendonly yes", "SEQNO.NEXT A%Y 0 -1"].map(words));
    wait_until("the AOF is on", || server.figure("aof_rewrite_in_progress") == 0);
    issue_for_a_while(&server);
    let last = server.call("GET A2027");
    (server.options, server.library) = (words("--appendonly yes"), None);
    server.restart();
    assert_eq!(server.call("GET A2027"), last);
}

#[test]
fn without_a_stream_each_number_still_counts_towards_a_save_point() {
    let server = Server::start("");
    issue_for_a_while(&server);
    let (changes, issued) = (server.figure("rdb_changes_since_last_save"), server.figure("seqno_issued"));
    // The marker key is a change too.
    assert!((issued..issued * 2).contains(&changes), "{changes} changes for {issued} numbers");
}

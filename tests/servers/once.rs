//! Retry tokens.

use crate::harness::{Server, Trouble, assert_refused, cluster_node, wait_until};

#[test]
fn a_token_repeats_its_reply_across_midnight_and_then_expires() {
    let server = Server::start("");
    let call = "SEQNO.NEXT O%F- 1 86400 ONCE order-7 600";
    server.clock().set("2027-01-02T23:59:00Z");
    (0..4).for_each(|_| assert_eq!(server.call(call), "O2027-01-02-1"));
    server.expect("SEQNO.NEXT O%F- 1 86400 ONCE order-8 600 => O2027-01-02-2");
    server.clock().pass(590);
    assert_eq!(server.call(call), "O2027-01-02-1");
    assert_eq!(server.call(&call.replace("NEXT", "PEEK")), "O2027-01-02-1");
    server.clock().pass(11);
    assert_eq!(server.call(call), "O2027-01-03-1");
}

#[test]
fn a_token_with_other_arguments_is_refused() {
    let server = Server::start("");
    server.expect(
        "SEQNO.NEXT A 2 -1 COUNT 2 TZ Asia/Tokyo ONCE t 60 => A01 A02
         SEQNO.NEXT A 2 0 once t 60 tz asia/tokyo count 2 STEP 1 => A01 A02",
    );
    for other in [
        "3 -1 COUNT 2 TZ Asia/Tokyo",
        "2 9 COUNT 2 TZ Asia/Tokyo",
        "2 -1 TZ Asia/Tokyo",
        "2 -1 COUNT 2",
        "2 -1 COUNT 2 TZ Asia/Tokyo FORMAT %(n)",
    ] {
        assert_refused(
            &server.call(&format!("SEQNO.NEXT A {other} ONCE t 60")),
            "ERR",
            &["ONCE token 't'", "other arguments"],
        );
    }
    server.expect("GET A => 2");
}

#[test]
fn tokens_of_different_templates_never_meet() {
    let server = Server::start("");
    let pairs =
        [("A", "t"), ("B", "t"), ("{A}", "t"), ("A:", "t"), ("A", ":t"), ("{A", "}:t"), ("A}:", "t"), ("{A}", "}:t")];
    for (template, token) in pairs {
        assert!(server.call(&format!("SEQNO.NEXT {template} 1 -1 ONCE {token} 60")).starts_with(template));
    }
    assert_eq!((server.figure("seqno_issued"), server.figure("seqno_token_replays")), (pairs.len() as i64, 0));
}

#[test]
fn a_lost_token_gets_a_new_number_and_a_refused_call_keeps_none() {
    Server::start("").expect(
        "SEQNO.NEXT A 1 -1 ONCE t 60 => A1
         TTL seqno:once:1{A}:t => 60
         FLUSHALL => OK
         SEQNO.NEXT A 1 -1 ONCE t 60 => A2
         SEQNO.NEXT A 1 -1 ONCE u 60 COUNT 9 => -SEQFULL *
         EXISTS seqno:once:1{A}:u => 0
         RPUSH seqno:once:1{A}:u x => 1
         SEQNO.NEXT A 1 -1 ONCE u 60 => -WRONGTYPE *
         GET A => 2",
    );
}

#[test]
fn a_token_keeps_its_number_through_a_crash_that_loses_the_mark_and_the_key() {
    for (before, claimed, next) in [("SEQNO.SEED A 4 -1 => 4", "A5", "A6"), ("", "A1", "A2")] {
        let mut server = Server::new("--appendonly yes --appendfsync always").keeping_synced_copies().started();
        server.expect(&format!("SELECT 2 => OK \n {before}"));
        server.begin_trouble(Trouble::Frozen);
        server.expect("SELECT 2 => OK \n SEQNO.NEXT A 1 -1 ONCE t 600 => -TRYAGAIN * \n DEL A => 1");
        server.cut_power();
        server.end_trouble(Trouble::Frozen);
        server.started().expect(&format!(
            "SELECT 2 => OK
             SEQNO.NEXT A 1 -1 => {next}
             SEQNO.PEEK A 1 -1 ONCE t 600 => {claimed}
             SEQNO.NEXT A 1 -1 ONCE t 600 => {claimed}"
        ));
    }
}

#[test]
fn a_token_keeps_its_number_through_the_same_crash_of_a_cluster_node() {
    let mut node = cluster_node(Server::new("--appendonly yes --appendfsync always").keeping_synced_copies());
    let wait_until_up = |node: &Server| wait_until("it serves", || node.call("SEQNO.NEXT B 9 -1").starts_with('B'));
    node.expect("CLUSTER ADDSLOTSRANGE 0 16383 => OK");
    wait_until_up(&node);
    node.begin_trouble(Trouble::Frozen);
    node.expect("SEQNO.NEXT A 1 -1 ONCE t 600 => -TRYAGAIN * \n DEL A => 1");
    node.cut_power();
    node.end_trouble(Trouble::Frozen);
    node.run();
    wait_until_up(&node);
    node.expect("SEQNO.NEXT A 1 -1 => A2 \n SEQNO.NEXT A 1 -1 ONCE t 600 => A1");
}

#[test]
fn a_token_keeps_its_number_on_a_replica_that_is_promoted_without_the_mark_and_the_key() {
    let primary = Server::start("");
    let (replica, _proxy) = primary.replica();
    // The pause holds the mark back.
    primary.expect(
        "SEQNO.NEXT A 1 -1 => A1
         MULTI => OK
         SEQNO.NEXT A 1 -1 ONCE t 600 => QUEUED
         DEL A => QUEUED
         CLIENT PAUSE 60000 WRITE => QUEUED
         EXEC => A2 1 OK",
    );
    replica.catch_up(&primary);
    replica.expect("REPLICAOF NO ONE => OK \n SEQNO.NEXT A 1 -1 => A3 \n SEQNO.NEXT A 1 -1 ONCE t 600 => A2");
}

#[test]
fn a_token_from_before_a_reset_does_not_undo_it_after_a_crash() {
    let mut server = Server::start("--appendonly yes --appendfsync always");
    server.expect(
        "SEQNO.NEXT A 1 -1 COUNT 2 ONCE t 600 => A1 A2
         SEQNO.NEXT A 1 -1 ONCE expiring 5 => A3
         SEQNO.RESET A => OK
         SET seqno:once:short x => OK
         RPUSH seqno:once:list x => 1",
    );
    server.kill();
    server.clock().pass(10);
    server.run();
    server.expect("SEQNO.NEXT A 1 -1 => A1 \n SEQNO.NEXT A 1 -1 COUNT 2 ONCE t 600 => A1 A2");
}

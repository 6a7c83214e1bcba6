//! A server that may have missed numbers says so, and issues none.

use std::fs;

use super::pair;
use crate::harness::{Server, assert_refused, wait_until};

#[track_caller]
fn assert_stale(server: &Server, call: &str) {
    assert_refused(&server.call(call), "SEQSTALE", &["SEQNO.SKIP"]);
    assert_eq!(server.figure("seqno_stale"), 1);
}

#[test]
fn an_old_snapshot_on_a_new_machine_is_stale_until_skip() {
    let old = Server::start("");
    old.expect("SEQNO.NEXT A 3 -1 => A001");
    old.save();
    assert!(old.call("SEQNO.NEXT A 3 -1 COUNT 50").ends_with("A051"));
    let mut new = old.sibling("");
    fs::copy(old.path("dump.rdb"), new.path("dump.rdb")).unwrap();
    new.run();
    assert_stale(&new, "SEQNO.NEXT A 3 -1");
    new.restart();
    assert_stale(&new, "SEQNO.NEXT A 3 -1");
    new.expect("SEQNO.SKIP 100 => OK \n SEQNO.NEXT A 3 -1 => A102");
}

#[test]
fn a_replica_promoted_before_the_mark_of_a_lost_key_reaches_it_is_stale() {
    let primary = Server::start("");
    primary.expect("SEQNO.NEXT A 3 -1 => A001 \n DEL A => 1 \n CLIENT PAUSE 60000 WRITE => OK");
    let replica = primary.sibling("").replicating(&primary);
    replica.catch_up(&primary);
    assert_eq!(replica.figure("seqno_caught_up"), 0);
    replica.expect("REPLICAOF NO ONE => OK");
    assert_stale(&replica, "SEQNO.NEXT A 3 -1");

    primary.expect("CLIENT UNPAUSE => OK");
    replica.point_at(&primary);
    replica.become_keeper(&primary);
    replica.expect("REPLICAOF NO ONE => OK \n SEQNO.NEXT A 3 -1 => A002");
}

#[test]
fn a_replica_that_is_restarted_and_promoted_without_a_sync_is_stale() {
    let mut shard = pair("");
    shard.primary.expect("SEQNO.NEXT A 3 -1 => A001");
    shard.replicas[0].kill();
    shard.primary.expect("SEQNO.NEXT A 3 -1 => A002");
    shard.primary.kill();
    shard.run_replica(0);
    shard.promote();
    assert_stale(&shard.primary, "SEQNO.NEXT A 3 -1");
}

#[test]
fn a_replica_that_is_restarted_as_a_primary_is_stale() {
    let mut shard = pair("");
    shard.primary.expect("SEQNO.NEXT A 3 -1 => A001");
    shard.replicas[0].stop();
    shard.primary.expect("SEQNO.NEXT A 3 -1 => A002");
    shard.replicas[0].run();
    assert_stale(&shard.replicas[0], "SEQNO.NEXT A 3 -1");
}

#[test]
fn a_replica_promoted_while_it_waits_for_a_snapshot_is_stale() {
    let mut shard = pair("");
    shard.primary.expect(
        "SEQNO.NEXT A 3 -1 => A001
         CONFIG SET rdb-key-save-delay 1000000 => OK
         DEBUG CHANGE-REPL-ID => OK
         CLIENT KILL TYPE replica => 1",
    );
    wait_until("the replica waits for a snapshot", || shard.replicas[0].figure("master_sync_in_progress") == 1);
    shard.primary.expect("SEQNO.NEXT A 3 -1 => A002");
    shard.primary.kill();
    shard.promote();
    assert_stale(&shard.primary, "SEQNO.NEXT A 3 -1");
}

#[test]
fn a_replica_that_reads_an_old_export_again_after_a_restart_is_not_caught_up_by_it() {
    let mut shard = pair("");
    shard.primary.expect("SEQNO.NEXT A 3 -1 => A001");
    shard.replicas[0].save();
    // The replica that joins is sent all marks, in the stream that both read.
    shard.primary.sibling("").replicating(&shard.primary).become_keeper(&shard.primary);
    shard.replicas[0].catch_up(&shard.primary);
    shard.replicas[0].kill();

    shard.primary.expect("CLIENT PAUSE 60000 WRITE => OK");
    let resumed = shard.primary.figure("sync_partial_ok");
    shard.run_replica(0);
    shard.replicas[0].catch_up(&shard.primary);
    assert_eq!(
        [shard.primary.figure("sync_partial_ok"), shard.replicas[0].figure("seqno_caught_up")],
        [resumed + 1, 0]
    );
    shard.primary.expect("CLIENT UNPAUSE => OK");
    shard.replicas[0].become_keeper(&shard.primary);
}

//! Marks go only to a replica that lacks them.

use std::thread::sleep;
use std::time::Duration;

use crate::harness::{By, Clock, Server, Shard, wait_until, words};

/// Far less than the marks of either test, and far more than a few records and pings.
const A_FEW_RECORDS: i64 = 20_000;

fn shard_with(marks: i64, replicas: usize) -> Shard {
    let clock = Clock::at(Clock::USUAL);
    let mut shard = Shard::start(By::Hand, 0, |_| Server::new("--save \"\"").on(&clock));
    // Connections side by side share the syncs of the ledger.
    std::thread::scope(|scope| {
        for part in 0..8 {
            let (mut client, tenants) = (shard.primary.client(), (part..marks).step_by(8));
            scope.spawn(move || client.pipeline(tenants.map(|at| words(&format!("SEQNO.NEXT t{at}:%F 6 86400")))));
        }
    });
    assert_eq!(shard.primary.figure("seqno_counters"), marks);
    for _ in 0..replicas {
        shard.replicas.push(shard.primary.sibling("--save \"\"").replicating(&shard.primary));
    }
    wait_until("the replicas have every mark", || {
        shard.servers().all(|server| server.figure("seqno_counters") == marks)
    });
    shard.settle();
    // A replica that joined during another's marks may be sent them once more.
    wait_until("the stream is idle", || {
        let offset = shard.primary.figure("master_repl_offset");
        sleep(Duration::from_secs(1));
        shard.primary.figure("master_repl_offset") - offset < A_FEW_RECORDS
    });
    assert_eq!(shard.primary.figure("sync_full"), replicas as i64);
    shard
}

fn assert_little_is_sent(shard: &Shard, offset: i64) {
    shard.settle();
    sleep(Duration::from_secs(3));
    let sent = shard.primary.figure("master_repl_offset") - offset;
    assert!(sent < A_FEW_RECORDS, "{sent} bytes were sent");
}

#[test]
#[ignore = "run by make test-failovers"]
fn a_link_that_drops_and_resumes_is_not_sent_the_marks_again() {
    let shard = shard_with(700_000, 1);
    let offset = shard.primary.figure("master_repl_offset");
    shard.primary.expect("CLIENT KILL TYPE replica => 1");
    assert_little_is_sent(&shard, offset);
    assert_eq!((shard.primary.figure("sync_full"), shard.primary.figure("sync_partial_ok")), (1, 1));
}

#[test]
#[ignore = "run by make test-failovers"]
fn a_promotion_does_not_cost_the_sibling_a_full_sync() {
    let mut shard = shard_with(25_000, 2);
    let offset = shard.primary.figure("master_repl_offset");
    shard.primary.kill();
    shard.replicas[0].expect("REPLICAOF NO ONE => OK");
    // Sentinel takes about this long to tell the sibling.
    sleep(Duration::from_secs(2));
    shard.promote();
    shard.replicas.pop();
    assert_little_is_sent(&shard, offset);
    assert_eq!((shard.primary.figure("sync_full"), shard.primary.figure("sync_partial_ok")), (0, 1));
}

//! Where a promoted replica goes on.

use super::{crash_and_swap, pair};
use crate::harness::{By, Server, Shard, assert_refused, wait_until, words};

fn calls(server: &Server, call: &str, count: usize) -> Vec<String> {
    server.client().pipeline(vec![words(call); count])
}

#[test]
fn tickets_run_on_through_four_planned_failovers() {
    let (mut shard, mut tickets) = (pair(""), Vec::new());
    for round in 0..5 {
        if round > 0 {
            shard.settle();
            shard.switch_over();
        }
        tickets.extend(calls(&shard.primary, "SEQNO.NEXT T%F 3 86400 FORMAT %(n)", 20));
    }
    assert_eq!(tickets, (1..=100).map(|ticket| format!("{ticket:03}")).collect::<Vec<_>>());
}

#[test]
fn one_batch_earns_no_reserve() {
    let mut shard = pair("--repl-timeout 99999999");
    assert!(shard.primary.call("SEQNO.NEXT B 4 -1 COUNT 200").ends_with("B0200"));
    for expected in 201..=203 {
        shard.primary.clock().pass(60 * 86_400);
        crash_and_swap(&mut shard);
        shard.primary.expect(&format!("SEQNO.NEXT B 4 -1 => B0{expected}"));
    }
    shard.primary.expect("SEQNO.NEXT B 4 -1 => B0204");
}

#[test]
fn an_exact_counter_skips_nothing_however_busy() {
    let mut shard = pair("");
    assert_eq!(calls(&shard.primary, "SEQNO.NEXT E 3 -1 EXACT", 100)[99], "E100");
    shard.primary.kill();
    shard.promote();
    shard.primary.expect("SEQNO.NEXT E 3 -1 EXACT => E101");
}

#[test]
fn a_counter_that_is_quiet_again_has_given_its_reserve_back() {
    let mut shard = pair("--repl-timeout 99999999");
    let ceiling = |server: &Server| words(&server.call("SEQNO.INFO Q"))[5].clone();
    assert_eq!(calls(&shard.primary, "SEQNO.NEXT Q 9 -1", 200)[199], "Q000000200");
    assert_ne!(ceiling(&shard.primary), "200");
    shard.primary.clock().pass(60);
    wait_until("the ceiling is back at the last number", || ceiling(&shard.replicas[0]) == "200");
    shard.primary.kill();
    shard.promote();
    shard.primary.expect("SEQNO.NEXT Q 9 -1 => Q000000201");
}

#[test]
fn a_lost_key_does_not_restart_its_counter_on_the_replica() {
    let mut shard = pair("");
    shard.primary.expect("SEQNO.NEXT L 3 -1 COUNT 2 => L001 L002 \n DEL L => 1 \n WAIT 1 30000 => 1");
    shard.switch_over();
    shard.primary.expect("SEQNO.NEXT L 3 -1 => L003");
}

#[test]
fn a_replica_with_a_lower_max_counters_goes_on_with_every_running_counter() {
    let primary = Server::start("");
    let replica = primary.sibling("--seqno.max-counters 5").replicating(&primary);
    let mut shard = Shard { by: By::Hand, primary, replicas: vec![replica], voters: Vec::new() };
    shard.settle();
    let round = |server: &Server| -> Vec<u64> {
        let calls = (0..9).map(|at| words(&format!("SEQNO.NEXT c{at}:%F 9 86400 FORMAT %(n)")));
        server.client().pipeline(calls).iter().map(|number| number.parse().expect(number)).collect()
    };
    assert_eq!(round(&shard.primary), [1; 9]);
    shard.primary.expect("FLUSHALL => OK \n WAIT 1 30000 => 1");
    shard.primary.kill();
    shard.promote();
    assert_eq!(round(&shard.primary), [2; 9]);
}

#[test]
fn an_old_primary_that_restarts_as_a_primary_refuses_until_it_is_demoted() {
    let mut shard = pair("");
    shard.primary.expect("SEQNO.NEXT A 3 -1 => A001");
    shard.primary.kill();
    shard.promote();
    shard.primary.expect("SEQNO.NEXT A 3 -1 => A002 \n SEQNO.NEXT N%F 3 60 FORMAT %(n) => 001");
    shard.old_primary().run();
    for call in ["SEQNO.NEXT A 3 -1", "SEQNO.NEXT N%F 3 60 FORMAT %(n)"] {
        assert_refused(&shard.old_primary().call(call), "TRYAGAIN", &["replica"]);
    }
    shard.replicas[0].point_at(&shard.primary);
    shard.replicas[0].expect("SEQNO.NEXT A 3 -1 => -READONLY *");
    shard.primary.expect("SEQNO.NEXT A 3 -1 => A003");
}

#[test]
#[ignore = "run by make test-failovers"]
fn a_single_sentinel_promotes_without_a_gap() {
    let mut shard = pair("");
    let sentinel = Server::sentinel(shard.primary.port);
    wait_until("Sentinel knows the replica", || sentinel.call("SENTINEL REPLICAS main").contains("link-status ok"));
    shard.primary.expect("SEQNO.NEXT INV 3 -1 COUNT 3 => INV001 INV002 INV003");
    (shard.by, shard.voters) = (By::Sentinel, vec![sentinel]);
    shard.switch_over();
    shard.primary.expect("SEQNO.NEXT INV 3 -1 => INV004");
    let old_primary = shard.old_primary();
    while old_primary.is_primary() {
        // Sentinel closes the connections of the server that it demotes.
        let reply = old_primary.client().try_raw(&words("SEQNO.NEXT INV 3 -1"));
        assert!(!matches!(reply, Ok(redis::Value::BulkString(_))), "the old primary issued {reply:?}");
        std::thread::sleep(std::time::Duration::from_millis(200));
    }
}

//! The mark of an idle counter follows its slot. Each test tries every method of moving it.

use std::fs;

use crate::harness::{Clock, Cluster, TAG};

fn next(cluster: &Cluster, arguments: &str) -> String {
    cluster.call(TAG, &format!("SEQNO.NEXT {TAG}{arguments} FORMAT %(n)"))
}

fn crash(cluster: &mut Cluster) {
    let at = cluster.owner(TAG);
    cluster.nodes[at].kill();
    _ = fs::remove_file(cluster.nodes[at].path("dump.rdb"));
    cluster.nodes[at].run();
    cluster.wait_until_up();
}

fn delete(cluster: &mut Cluster) {
    cluster.nodes[cluster.owner(TAG)].expect(&format!("DEL {TAG}2027 => 1"));
}

fn goes_on(before: fn(&mut Cluster), after: fn(&mut Cluster)) {
    let mut cluster = Cluster::start(&Clock::at(Clock::USUAL));
    assert_eq!(next(&cluster, "%Y 1 86400"), "1");
    for (expected, method) in (2..).zip(cluster.ways_to_move()) {
        before(&mut cluster);
        method(&cluster, TAG);
        after(&mut cluster);
        assert_eq!(next(&cluster, "%Y 1 86400"), expected.to_string());
    }
}

#[test]
fn a_counter_goes_on_if_its_key_was_deleted_before_the_move() {
    goes_on(delete, |_| {});
}

#[test]
#[ignore = "run by make test-failovers"]
fn a_counter_goes_on_if_its_key_is_deleted_after_the_move() {
    goes_on(|_| {}, delete);
}

#[test]
#[ignore = "run by make test-failovers"]
fn a_counter_goes_on_if_its_old_owner_was_killed_before_the_move() {
    goes_on(crash, |_| {});
}

#[test]
#[ignore = "run by make test-failovers"]
fn a_counter_goes_on_if_its_new_owner_is_killed_before_its_first_call() {
    goes_on(|_| {}, crash);
}

#[test]
#[ignore = "run by make test-failovers"]
fn a_slot_that_returns_does_not_bring_an_old_mark_back_to_life() {
    let clock = Clock::at(Clock::USUAL);
    let cluster = Cluster::start(&clock);
    for method in cluster.ways_to_move() {
        let day = clock.now().format("%F").to_string();
        assert_eq!(next(&cluster, "%F 1 60"), "1");
        method(&cluster, TAG);
        assert_eq!(next(&cluster, "%F 1 60"), "2");
        clock.pass(86_400);
        cluster.wait_until_up();
        cluster.nodes[cluster.owner(TAG)].expect(&format!("GET {TAG}{day} => (nil)"));
        method(&cluster, TAG);
        method(&cluster, TAG);
        let reply = next(&cluster, &format!("%F 1 60 AT {day}"));
        assert!(reply == "3" || reply.starts_with("-SEQCLOSED"), "{reply}");
    }
}

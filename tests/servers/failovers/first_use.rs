//! Nothing that is new, or was stopped in good order, needs an operator or a retry.

use super::pair;
use crate::harness::{Clock, Cluster, Server, library, wait_until};

#[test]
fn a_new_server_serves_at_once_also_while_its_first_replica_joins() {
    let primary = Server::start("");
    primary.expect("SEQNO.NEXT A 3 -1 => A001");
    let replica = primary.sibling("").replicating(&primary);
    primary.expect("SEQNO.NEXT A 3 -1 => A002");
    replica.catch_up(&primary);
    primary.expect("SEQNO.NEXT A 3 -1 => A003");
}

#[test]
fn a_new_cluster_serves_at_once_and_again_after_an_orderly_restart() {
    let mut cluster = Cluster::start(&Clock::at(Clock::USUAL));
    for expected in 1..=2 {
        if expected > 1 {
            cluster.nodes.iter_mut().for_each(Server::stop);
            cluster.nodes.iter_mut().for_each(Server::run);
            cluster.wait_until_up();
        }
        // One in the slots of each node.
        for (node, template) in cluster.nodes.iter().zip(["b", "c", "a"]) {
            node.expect(&format!("SEQNO.NEXT {template} 1 -1 => {template}{expected}"));
        }
    }
}

fn with_an_incr_counter() -> Server {
    let mut server = Server::new("");
    server.library = None;
    server.run();
    server.expect("INCRBY A 41 => 41");
    server
}

#[test]
fn a_server_that_had_incr_counters_goes_on_from_them() {
    let mut restarted = with_an_incr_counter();
    restarted.library = Some(library());
    restarted.restart();
    restarted.expect("SEQNO.NEXT A 3 -1 => A042");

    with_an_incr_counter().expect(&format!("MODULE LOAD {} => OK \n SEQNO.NEXT A 3 -1 => A042", library().display()));
}

#[test]
fn the_replica_of_a_primary_without_the_module_goes_on_from_its_keys() {
    let primary = with_an_incr_counter();
    let replica = primary.sibling("").replicating(&primary);
    replica.catch_up(&primary);
    replica.expect("REPLICAOF NO ONE => OK \n SEQNO.NEXT A 3 -1 => A042");
}

fn restart_in_good_order(options: &str, primary_first: bool) {
    let mut shard = pair(options);
    shard.primary.expect("SEQNO.NEXT A 3 -1 => A001");
    // A replica refuses to stop while it writes its first AOF.
    wait_until("the AOF is written", || {
        ["aof_rewrite_scheduled", "aof_rewrite_in_progress"].iter().all(|field| shard.replicas[0].figure(field) == 0)
    });
    let (primary, replica) = (&mut shard.primary, &mut shard.replicas[0]);
    if primary_first { [primary, replica] } else { [replica, primary] }.into_iter().for_each(Server::stop);
    shard.primary.run();
    shard.run_replica(0);
    shard.replicas[0].catch_up(&shard.primary);
    shard.primary.expect("SEQNO.NEXT A 3 -1 => A002 \n SEQNO.NEXT B 3 -1 => B001");
    shard.settle();
    shard.switch_over();
    shard.primary.expect("SEQNO.NEXT A 3 -1 => A003");
}

#[test]
fn a_replica_set_serves_after_an_orderly_restart_that_stops_the_primary_first() {
    restart_in_good_order("", true);
}

#[test]
fn a_replica_set_serves_after_an_orderly_restart_that_stops_the_replica_first() {
    restart_in_good_order("--appendonly yes", false);
}

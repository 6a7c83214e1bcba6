//! Marks that follow a slot away from a node in doubt.

use crate::harness::{Clock, Cluster, wait_until};

#[test]
fn a_node_that_is_back_but_still_flagged_as_failed_hands_over_its_marks() {
    let mut cluster = Cluster::start(&Clock::at(Clock::USUAL));
    let at = cluster.owner("A%Y");
    cluster.nodes[at].expect("SEQNO.NEXT A%Y 1 -1 => A20271 \n SAVE => OK \n SEQNO.NEXT A%Y 1 -1 => A20272");
    cluster.nodes[at].kill();
    wait_until("it is flagged", || cluster.nodes[(at + 1) % 3].call("CLUSTER NODES").contains(",fail "));
    cluster.nodes[at].run();
    cluster.move_classically("A%Y");
    assert_eq!(cluster.call("A%Y", "SEQNO.NEXT A%Y 1 -1"), "A20273");
}

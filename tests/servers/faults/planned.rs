//! A planned failover skips nothing, and the module refuses nothing.

use super::{crowd, seconds, wait_for_the_blanket};
use crate::harness::{By, Shard};
use crate::load::Load;
use crate::trial::Trial;

rows! {
    slow ten_failovers: "`FAILOVER`, ten in a row" => |trial| failovers(trial, 1),
    slow ten_failovers_with_a_sibling: "the same with two replicas" => |trial| failovers(trial, 2),
    slow ten_failovers_under_the_blanket: "the same under the blanket" => |trial| {
        crowd(trial);
        failovers(trial, 1);
    },
    slow ten_cluster_failovers: "`CLUSTER FAILOVER`, ten in a row" => cluster_failovers,
}

fn failovers(trial: &mut Trial, replicas: usize) {
    ten_in_a_row(trial, trial.shard(By::Hand, replicas), 1);
}

fn cluster_failovers(trial: &mut Trial) {
    let shard = trial.shard(By::Cluster, 1);
    shard.servers().chain(&shard.voters).for_each(|node| node.expect("CONFIG SET cluster-node-timeout 3000 => OK"));
    // A node stands for election only once in four node timeouts, and here each stands every other time.
    ten_in_a_row(trial, shard, 6);
}

fn ten_in_a_row(trial: &Trial, mut shard: Shard, seconds_between: u64) {
    let load = Load::on(trial, &shard.primary);
    for _ in 0..10 {
        seconds(seconds_between);
        if trial.crowd > 0 {
            wait_for_the_blanket(&shard.primary);
        }
        shard.switch_over();
        load.move_to(&shard.primary);
        load.flow(100);
        shard.settle();
    }
    load.finish(trial);
}

//! A replica is promoted while the old primary lives, and callers use both.

use std::time::{Duration, Instant};

use super::seconds;
use crate::harness::{By, Shard, wait_until};
use crate::load::Load;
use crate::trial::{Trial, WINDOW};

rows! {
    slow cut_off_under_sentinel: "primary cut off with its callers for two minutes, Sentinel" => |trial| cut_off(trial, By::Sentinel, 0),
    slow cut_off_with_a_minority: "the same with a replica and a Sentinel on its side" => |trial| cut_off(trial, By::Sentinel, 1),
    slow cut_off_in_a_cluster: "the same alone in a cluster" => |trial| cut_off(trial, By::Cluster, 0),
    slow frozen_under_sentinel: "primary frozen and woken, Sentinel" => |trial| frozen(trial, By::Sentinel),
    slow frozen_in_a_cluster: "the same in a cluster" => |trial| frozen(trial, By::Cluster),
    slow sentinel_failover_with_one_replica: "`SENTINEL FAILOVER`, callers on both primaries, one replica" => |trial| ordered(trial, 1),
    slow sentinel_failover_with_two_replicas: "the same with two replicas" => |trial| ordered(trial, 2),
    slow sentinel_failover_with_three_replicas: "the same with three replicas" => |trial| ordered(trial, 3),
    slow sentinel_failover_with_many_tenants: "the same with two replicas and 80 new tenants a second" => |trial| {
        (trial.new_every, trial.blanket) = (Duration::from_micros(12_500), 10);
        ordered(trial, 2);
    },
    slow restarted_under_sentinel: "old primary restarts as a primary after a promotion by Sentinel" => restarted,
}

/// The callers that will stay with the old primary.
fn old_callers(trial: &Trial, shard: &Shard) -> Load {
    let load = Load::on(trial, &shard.primary);
    seconds(5);
    trial.allow_tryagain(&shard.primary);
    load
}

fn finish_when_demoted(trial: &Trial, shard: &mut Shard, old: Load, new: Load) {
    wait_until("the old primary is demoted", || !shard.old_primary().is_primary());
    drop(old);
    new.finish(trial);
}

fn cut_off(trial: &mut Trial, by: By, companions: usize) {
    let mut shard = trial.networked_shard(by, 1 + companions);
    let (old, cut) = (old_callers(trial, &shard), Instant::now());
    let side = shard.servers().take(1 + companions).chain(&shard.voters[..companions]);
    trial.network.cut_off(&side.map(|server| server.ip).collect::<Vec<_>>());
    trial.allow_skip(WINDOW);
    shard.promote();
    let new = Load::on(trial, &shard.primary);
    seconds(120 - cut.elapsed().as_secs());
    trial.network.mend();
    finish_when_demoted(trial, &mut shard, old, new);
}

fn frozen(trial: &mut Trial, by: By) {
    let mut shard = trial.shard(by, 1);
    let old = old_callers(trial, &shard);
    shard.primary.signal("STOP");
    trial.allow_skip(WINDOW);
    shard.promote();
    let new = Load::on(trial, &shard.primary);
    // A primary that took this for a wait of its own would give up on its replica as it wakes.
    seconds(WINDOW.as_secs() + 5);
    shard.old_primary().signal("CONT");
    finish_when_demoted(trial, &mut shard, old, new);
}

fn ordered(trial: &mut Trial, replicas: usize) {
    let mut shard = trial.shard(By::Sentinel, replicas);
    let old = old_callers(trial, &shard);
    shard.switch_over();
    trial.allow_skip(WINDOW);
    let new = Load::on(trial, &shard.primary);
    finish_when_demoted(trial, &mut shard, old, new);
}

fn restarted(trial: &mut Trial) {
    let mut shard = trial.shard(By::Sentinel, 1);
    let old = old_callers(trial, &shard);
    shard.primary.kill();
    trial.allow_skip(WINDOW);
    shard.promote();
    let new = Load::on(trial, &shard.primary);
    shard.old_primary().run();
    finish_when_demoted(trial, &mut shard, old, new);
}

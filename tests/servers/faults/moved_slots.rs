//! A slot moves under load, by each method in turn, before or after its counters lose their keys.

use std::fs;

use super::seconds;
use crate::harness::{Cluster, TAG};
use crate::load::Load;
use crate::trial::{LONE_WINDOW, Trial, WINDOW};

rows! {
    slow moved: "a slot moves, by each method" => |trial| moves(trial, nothing, nothing),
    slow moved_after_a_crash: "the same after `kill -9`" => |trial| moves(trial, crash, nothing),
    slow moved_before_a_crash: "the same before `kill -9`" => |trial| moves(trial, nothing, crash),
    slow moved_after_a_loss: "the same after `FLUSHALL`" => |trial| moves(trial, lose_keys, nothing),
    slow moved_before_a_loss: "the same before `FLUSHALL`" => |trial| moves(trial, nothing, lose_keys),
    slow moved_after_a_failover: "5 s stall, promotion by a cluster, then a move before any call" => after_a_failover,
}

type Mishap = fn(&Trial, &mut Cluster);

fn nothing(_: &Trial, _: &mut Cluster) {}

fn crash(trial: &Trial, cluster: &mut Cluster) {
    let at = cluster.owner(TAG);
    let owner = &mut cluster.nodes[at];
    owner.kill();
    trial.allow_skip(LONE_WINDOW);
    _ = fs::remove_file(owner.path("dump.rdb"));
    owner.run();
    cluster.wait_until_up();
}

fn lose_keys(_: &Trial, cluster: &mut Cluster) {
    cluster.nodes[cluster.owner(TAG)].expect("FLUSHALL => OK");
}

fn start(trial: &Trial) -> Cluster {
    Cluster::start_with(&trial.clock, trial.server("").library)
}

fn moves(trial: &mut Trial, before: Mishap, after: Mishap) {
    let mut cluster = start(trial);
    let load = Load::on(trial, &cluster.nodes[0]);
    for method in cluster.ways_to_move() {
        seconds(2);
        before(trial, &mut cluster);
        cluster.nodes.iter().for_each(|node| trial.allow_tryagain(node));
        method(&cluster, TAG);
        after(trial, &mut cluster);
        seconds(2);
        cluster.nodes.iter().for_each(|node| trial.forbid_tryagain(node));
    }
    load.finish(trial);
}

fn after_a_failover(trial: &mut Trial) {
    let mut cluster = start(trial);
    let (replica, proxy) = cluster.replica_of(0);
    let load = Load::on(trial, &cluster.nodes[0]);
    seconds(3);
    trial.allow_tryagain(&cluster.nodes[0]);
    proxy.stall();
    trial.allow_skip(WINDOW);
    seconds(5);
    cluster.nodes[0].kill();
    drop((load, proxy));
    cluster.fail_over(0, replica);
    cluster.move_classically(TAG);
    trial.allow_tryagain(&cluster.nodes[1]);
    Load::on(trial, &cluster.nodes[1]).finish(trial);
}

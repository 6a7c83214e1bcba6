//! The primary is killed and a replica takes over, also one that the stream has not reached for a while.

use std::fs;

use super::{crowd, seconds, wait_for_the_blanket};
use crate::harness::{By, Shard};
use crate::load::{Caller, Load};
use crate::trial::{BUSY, Trial, WINDOW};

rows! {
    quick killed_by_hand: "primary killed, promotion by hand" => |trial| killed(trial, By::Hand, 0),
    slow killed_by_sentinel: "primary killed, promotion by Sentinel" => |trial| killed(trial, By::Sentinel, 3),
    slow killed_by_a_cluster: "primary killed, promotion by a cluster" => |trial| killed(trial, By::Cluster, 3),
    slow killed_after_a_long_run: "primary killed after 40 s of load" => |trial| killed(trial, By::Hand, 40),
    slow killed_under_the_blanket: "primary killed under the blanket" => |trial| blanketed(trial, 0),
    slow stalled_by_hand: "5 s stall with a burst, kill, promotion by hand" => |trial| stalled(trial, By::Hand, 5),
    slow stalled_by_sentinel: "the same by Sentinel" => |trial| stalled(trial, By::Sentinel, 5),
    slow stalled_by_a_cluster: "the same by a cluster" => |trial| stalled(trial, By::Cluster, 5),
    slow a_long_stall_by_hand: "60 s stall with a burst, kill, promotion by hand" => |trial| stalled(trial, By::Hand, 60),
    slow a_long_stall_by_sentinel: "the same by Sentinel" => |trial| stalled(trial, By::Sentinel, 60),
    slow a_long_stall_by_a_cluster: "the same by a cluster" => |trial| stalled(trial, By::Cluster, 60),
    slow stalled_under_the_blanket: "5 s stall under the blanket" => |trial| blanketed(trial, 5),
    slow stalled_across_midnight: "5 s stall across midnight" => |trial| across_midnight(trial, 5),
    slow a_long_stall_across_midnight: "60 s stall across midnight" => |trial| across_midnight(trial, 60),
    slow stalled_across_midnight_under_the_blanket: "5 s stall across midnight under the blanket" => |trial| {
        crowd(trial);
        trial.blanket = 10;
        across_midnight(trial, 5);
    },
    slow stalled_with_a_per_second_template: "5 s stall, per-second template" => per_second,
    slow stalled_after_joining: "5 s stall of a replica that has just joined" => just_joined,
    slow stalled_beside_a_sibling: "5 s stall of one of two replicas, which is promoted" => beside_a_sibling,
    slow stalled_and_failed_back: "5 s stall, promotion, and the same back" => failback,
    quick restarted_empty: "followed primary restarts empty" => restarts_empty,
}

fn killed(trial: &mut Trial, by: By, seconds_of_load: u64) {
    let mut shard = trial.shard(by, 2);
    let load = Load::on(trial, &shard.primary);
    seconds(seconds_of_load);
    trial.allow_skip(WINDOW);
    replace_primary(trial, &mut shard, &load);
    load.finish(trial);
}

fn replace_primary(trial: &Trial, shard: &mut Shard, load: &Load) {
    shard.primary.kill();
    shard.promote();
    trial.forbid_tryagain(&shard.primary);
    load.move_to(&shard.primary);
}

/// Load on a shard with one replica, for long enough that every kind of series has been called.
fn running(trial: &Trial, by: By) -> (Shard, Load) {
    let shard = trial.networked_shard(by, 1);
    let load = Load::on(trial, &shard.primary);
    seconds(3);
    if trial.crowd > 0 {
        wait_for_the_blanket(&shard.primary);
    }
    (shard, load)
}

/// Holds back the stream to the first replica. In the last second a burst outruns any reserve and any blanket.
fn stall(trial: &Trial, shard: &Shard, length: u64) {
    trial.allow_tryagain(&shard.primary);
    trial.network.stall(shard.replicas[0].ip);
    trial.allow_skip(WINDOW);
    seconds(length - 1);
    for (series, calls) in [("quiet0", 50), ("burst", 50), (BUSY, 4000)] {
        Caller::new(trial, &shard.primary).call(&vec![series.into(); calls]);
    }
    seconds(1);
}

fn stalled(trial: &mut Trial, by: By, length: u64) {
    let (mut shard, load) = running(trial, by);
    stall(trial, &shard, length);
    replace_primary(trial, &mut shard, &load);
    load.finish(trial);
}

fn blanketed(trial: &mut Trial, length: u64) {
    crowd(trial);
    trial.blanket = 10;
    let (mut shard, load) = running(trial, By::Hand);
    match length {
        0 => trial.allow_skip(WINDOW),
        _ => stall(trial, &shard, length),
    }
    replace_primary(trial, &mut shard, &load);
    load.finish(trial);
}

fn across_midnight(trial: &mut Trial, length: u64) {
    trial.clock.set("2027-01-02T23:59:40Z");
    let (mut shard, load) = running(trial, By::Hand);
    trial.clock.set("2027-01-02T23:59:58Z");
    stall(trial, &shard, length);
    replace_primary(trial, &mut shard, &load);
    load.finish(trial);
}

fn per_second(trial: &mut Trial) {
    trial.period = "%Y%m%d%H%M%S-";
    let (mut shard, load) = running(trial, By::Hand);
    let stalled_at = trial.clock.now().to_rfc3339();
    stall(trial, &shard, 5);
    shard.primary.kill();
    // The replica has to go on within the seconds that the primary has used.
    trial.clock.set(&stalled_at);
    replace_primary(trial, &mut shard, &load);
    seconds(5);
    load.finish(trial);
}

fn just_joined(trial: &mut Trial) {
    let mut shard = trial.networked_shard(By::Hand, 0);
    let load = Load::on(trial, &shard.primary);
    seconds(3);
    shard.replicas.push(trial.network.host(trial.server("")).replicating(&shard.primary));
    shard.settle();
    stall(trial, &shard, 5);
    replace_primary(trial, &mut shard, &load);
    load.finish(trial);
}

fn beside_a_sibling(trial: &mut Trial) {
    let mut shard = trial.networked_shard(By::Hand, 2);
    let load = Load::on(trial, &shard.primary);
    seconds(3);
    stall(trial, &shard, 5);
    replace_primary(trial, &mut shard, &load);
    load.finish(trial);
}

fn failback(trial: &mut Trial) {
    let (mut shard, load) = running(trial, By::Hand);
    stall(trial, &shard, 5);
    replace_primary(trial, &mut shard, &load);
    shard.run_replica(0);
    shard.settle();
    stall(trial, &shard, 5);
    replace_primary(trial, &mut shard, &load);
    load.finish(trial);
}

fn restarts_empty(trial: &mut Trial) {
    let mut shard = trial.shard(By::Hand, 1);
    let load = Load::on(trial, &shard.primary);
    shard.primary.kill();
    drop(load);
    trial.allow_skip(WINDOW);
    // A full sync can leave a snapshot behind.
    _ = fs::remove_file(shard.primary.path("dump.rdb"));
    shard.primary.run();
    shard.settle();
    shard.replicas[0].expect(&format!("EXISTS {} => 0", trial.key(BUSY)));
    Load::on(trial, &shard.primary).finish(trial);
}

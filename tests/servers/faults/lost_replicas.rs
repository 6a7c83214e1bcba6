//! Replicas come and go under a primary that stays. No counter skips.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::seconds;
use crate::harness::{By, program, wait_until, words};
use crate::load::{Caller, Load};
use crate::trial::{BUSY, Issuer, Trial, WINDOW};

rows! {
    slow killed: "a replica is killed and started again, three times" => |trial| killed_replica(trial, By::Hand),
    slow killed_under_sentinel: "the same under Sentinel" => |trial| killed_replica(trial, By::Sentinel),
    slow killed_in_a_cluster: "the same in a cluster" => |trial| killed_replica(trial, By::Cluster),
    slow restarted: "a replica is restarted" => restarted_replica,
    slow joining: "a replica joins and loads for five seconds, twice" => slow_to_load,
    slow tapped: "`redis-cli --rdb` and `--replica`" => tapped_by_the_cli,
    slow silent: "a replica goes silent for good" => |trial| silent_replica(trial, By::Hand),
    slow silent_under_sentinel: "the same under Sentinel" => |trial| silent_replica(trial, By::Sentinel),
    slow silent_in_a_cluster: "the same in a cluster" => |trial| silent_replica(trial, By::Cluster),
}

fn killed_replica(trial: &mut Trial, by: By) {
    let mut shard = trial.shard(by, 2);
    let load = Load::on(trial, &shard.primary);
    for _ in 0..3 {
        shard.replicas[0].kill();
        seconds(3);
        shard.run_replica(0);
        shard.replicas[0].become_keeper(&shard.primary);
        load.flow(100);
    }
    load.finish(trial);
}

fn restarted_replica(trial: &mut Trial) {
    let mut shard = trial.shard(By::Hand, 1);
    let load = Load::on(trial, &shard.primary);
    for seconds_away in [0, 3] {
        trial.allow_tryagain(&shard.primary);
        shard.replicas[0].stop();
        load.flow(20);
        trial.forbid_tryagain(&shard.primary);
        seconds(seconds_away);
        shard.run_replica(0);
        shard.settle();
        seconds(2);
    }
    load.finish(trial);
}

fn slow_to_load(trial: &mut Trial) {
    let primary = trial.server("--repl-backlog-size 16kb").started();
    primary.expect("DEBUG POPULATE 100 filler 200000 => OK");
    let load = Load::on(trial, &primary);
    let mut replica = trial.server("--key-load-delay 45000");
    // The second time its primary knows it, but the backlog no longer reaches back to it.
    for full_syncs in 1..=2 {
        replica.run_as_replica_of(&primary);
        replica.become_keeper(&primary);
        assert_eq!(primary.figure("sync_full"), full_syncs);
        replica.kill();
        _ = std::fs::remove_file(replica.path("dump.rdb"));
    }
    load.finish(trial);
}

fn tapped_by_the_cli(trial: &mut Trial) {
    let shard = trial.shard(By::Hand, 1);
    let (primary, load) = (&shard.primary, Load::on(trial, &shard.primary));
    let cli = |arguments: &str| {
        let mut cli = Command::new(program("cli"));
        cli.args(words(&format!("-p {} {arguments}", primary.port))).current_dir(&primary.dir);
        cli.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    };
    assert!(cli("--rdb copy.rdb").wait().unwrap().success());
    seconds(3);
    let mut tap = cli("--replica");
    wait_until("the tap is online", || primary.call("INFO replication").contains("port=0,state=online"));
    seconds(3);
    tap.kill().unwrap();
    tap.wait().unwrap();
    seconds(3);
    load.finish(trial);
}

fn silent_replica(trial: &mut Trial, by: By) {
    let shard = trial.networked_shard(by, 2);
    let load = Load::on(trial, &shard.primary);
    seconds(WINDOW.as_secs() + 5);
    trial.allow_tryagain(&shard.primary);
    trial.network.cut_off(&[shard.replicas[0].ip]);
    let (cut, mut caller) = (Instant::now(), Caller::new(trial, &shard.primary));
    wait_until("a quiet series is served again", || caller.call(&["patient".into()]).is_empty());
    let waited = cut.elapsed();
    seconds(1);
    trial.forbid_tryagain(&shard.primary);
    seconds(5);
    load.finish(trial);
    if trial.issuer == Issuer::Module {
        let about_the_window = WINDOW - Duration::from_secs(2)..WINDOW + Duration::from_secs(10);
        assert!(about_the_window.contains(&waited), "service came back after {waited:?}");
        assert_eq!(trial.tryagains(BUSY), 0, "the busy series was refused in a wait of {waited:?}");
    }
}

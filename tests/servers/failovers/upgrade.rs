//! The rolling upgrade of docs/operations.md, from release 0.1.0 and under load.

use std::thread::sleep;
use std::time::Duration;

use crate::harness::{By, Shard, first_release, library};
use crate::load::Load;
use crate::trial::{Issuer, Trial};

fn upgrade_replica(shard: &mut Shard, at: usize) {
    shard.replicas[at].library = Some(library());
    shard.run_replica(at);
    shard.settle();
}

fn upgrade(by: By) {
    let mut trial = Trial::unhurried(Issuer::Module);
    // The ceilings of 0.1 are guesses, and its successor skips to them. So any gap is allowed.
    trial.blanket = u64::from(u32::MAX);
    trial.survive(|trial| {
        let mut shard = Shard::start(by, 2, |options| {
            let mut server = trial.server(options);
            server.library = Some(first_release());
            server
        });
        let load = Load::on(trial, &shard.primary);
        for at in 0..2 {
            sleep(Duration::from_secs(2));
            shard.replicas[at].stop();
            upgrade_replica(&mut shard, at);
        }
        // Sentinel's own failover would leave the old primary serving, and 0.1 does not wait for its replicas.
        if by == By::Sentinel {
            shard.primary.stop();
            shard.promote();
            load.move_to(&shard.primary);
        } else {
            shard.switch_over();
            load.move_to(&shard.primary);
            load.flow(200);
            trial.allow_tryagain(&shard.primary);
            shard.old_primary().stop();
            load.flow(20);
            trial.forbid_tryagain(&shard.primary);
        }
        upgrade_replica(&mut shard, 1);

        // What was the last server of 0.1 can take over again.
        shard.replicas.reverse();
        if by != By::Sentinel {
            shard.switch_over();
            load.move_to(&shard.primary);
        }
        load.finish(trial);
        shard.servers().for_each(|server| assert_eq!(server.figure("seqno_stale"), 0));
    });
}

#[test]
#[ignore = "run by make test-failovers"]
fn by_hand() {
    upgrade(By::Hand);
}

#[test]
#[ignore = "run by make test-failovers"]
fn under_sentinel() {
    upgrade(By::Sentinel);
}

#[test]
#[ignore = "run by make test-failovers"]
fn in_a_cluster() {
    upgrade(By::Cluster);
}

//! A seeded random schedule of calls and faults. `SEED` and `STEPS` vary it.

use crate::harness::{Server, knob, wait_until};
use crate::trial::{Issuer, Trial};

pub fn run(seed: u64, steps: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let daily = Trial::new(Issuer::Module);
    let series = [("D%F-", 60), ("M%F%H%M-", 1), ("endless-", -1)].map(|(template, ttl)| {
        let mut trial = daily.clone();
        (trial.template, trial.ttl) = (template, ttl);
        trial
    });
    let start = || daily.server("--repl-timeout 9999999").keeping_synced_copies().started();
    let (mut primary, mut replica) = (start(), start());
    let mut proxy = replica.follow(&primary);

    let call = |server: &Server, trial: &Trial, count| {
        let mut client = server.client();
        for _ in 0..count {
            let reply = trial.call(&mut client).unwrap();
            assert!(!reply.starts_with('-'), "seed {seed}: {reply}");
        }
    };
    // The promise is for counters that the replica or the disk has heard of, so each is used before a loss.
    let use_all = |server: &Server, count| series.iter().for_each(|trial| call(server, trial, count));

    for _ in 0..steps {
        call(&primary, &series[random.usize(..series.len())], random.usize(..60));
        match random.u32(..12) {
            0 => primary.crash_and_restart(),
            1 => primary.restart(),
            2 => primary.expect("FLUSHALL => OK"),
            3 => primary.save(),
            4 => daily.clock.step(random.i64(-600..600)),
            5 => daily.clock.step([-86_400, 86_400][random.usize(..2)]),
            6 => {
                replica.kill();
                replica.run();
                proxy = replica.follow(&primary);
            }
            7 => {
                use_all(&primary, 1);
                let on_disk = || std::fs::read(primary.path("synced/seqno.ledger")).unwrap()[4096..].to_vec();
                wait_until("the ledger is synced", || on_disk() == std::fs::read(primary.ledger()).unwrap()[4096..]);
                use_all(&primary, random.usize(..90));
                primary.cut_power();
                primary.run();
            }
            8 | 9 => {
                use_all(&primary, 1);
                replica.catch_up(&primary);
                proxy.stall();
                use_all(&primary, random.usize(..90));
                primary.kill();
                replica.expect("REPLICAOF NO ONE => OK");
                std::mem::swap(&mut primary, &mut replica);
                replica.run();
                proxy = replica.follow(&primary);
            }
            _ => {}
        }
    }
    assert!(daily.issued() as u64 > steps);
    assert_eq!(daily.duplicates_and_gap().0, 0, "duplicates with seed {seed}");
}

#[test]
fn random_faults_repeat_no_number() {
    run(knob("SEED", 1), knob("STEPS", 60));
}

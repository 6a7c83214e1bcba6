//! A seeded random schedule of calls and faults on a primary and its replica. `SEED` and `STEPS` vary it.
//!
//! It keeps clear of the four limits in docs/guarantees.md, and of nothing else.

use std::io::Write;
use std::time::Duration;

use fastrand::Rng;

use crate::harness::{By, Server, Shard, batches, knob, text, wait_until};
use crate::load::Caller;
use crate::trial::{Issuer, Trial};

struct Chaos {
    random: Rng,
    /// Daily, per minute and endless. They share one record.
    kinds: [Trial; 3],
    shard: Shard,
    series: usize,
}

impl Chaos {
    /// Bursts on old series and new. It waits only briefly for replies, so a fault may find calls held.
    fn calls(&mut self, server: fn(&Shard) -> &Server) {
        let server = server(&self.shard);
        for _ in 0..self.random.usize(..5) {
            self.series += usize::from(self.random.u8(..4) == 0);
            let (kind, series) = (self.random.usize(..3), self.random.usize(..=self.series));
            let (trial, series) = (&self.kinds[kind], format!("s{kind}.{series}"));
            let count = [1, 1, 3, 30, 300, 1000][self.random.usize(..6)];
            let mut client = server.client();
            client.stream.set_read_timeout(Some(Duration::from_millis(40))).unwrap();
            'burst: for (requests, count) in batches(std::iter::repeat_n(trial.request(&series), count)) {
                client.stream.write_all(&requests).unwrap();
                for _ in 0..count {
                    let Ok(reply) = client.read() else { break 'burst };
                    trial.note_reply(&series, server.port, &text(&reply));
                }
            }
        }
    }

    fn call_primary(&mut self) {
        self.calls(|shard| &shard.primary);
    }

    fn end_primary(&mut self) {
        match self.random.u8(..3) {
            0 => self.shard.primary.kill(),
            1 => self.shard.primary.cut_power(),
            _ => self.shard.primary.stop(),
        }
    }

    /// The old primary may serve on beside the new for a moment, or come back as a primary.
    fn fail_over(&mut self) {
        // A replica that is not on the roster is the first limit.
        self.shard.settle();
        let (network, replica) = (self.kinds[0].network.clone(), self.shard.replicas[0].ip);
        match self.random.u8(..3) {
            0 => network.stall(replica),
            1 => network.cut_off(&[replica]),
            _ => {}
        }
        self.call_primary();
        let survives = self.random.bool();
        if !survives {
            self.end_primary();
        }
        self.shard.promote();
        network.mend();
        self.call_primary();
        if !survives {
            self.shard.old_primary().run();
        }
        self.calls(|shard| &shard.replicas[0]);
        self.shard.replicas[0].point_at(&self.shard.primary);
    }

    fn step(&mut self) {
        self.call_primary();
        let clock = self.kinds[0].clock.clone();
        match self.random.u32(..12) {
            0 | 1 => {
                self.end_primary();
                self.shard.primary.run();
            }
            2 => self.shard.primary.expect("FLUSHALL => OK"),
            3 => self.shard.primary.save(),
            4 => clock.step(self.random.i64(-600..600)),
            5 => clock.step([-86_400, 86_400][self.random.usize(..2)]),
            6 => {
                self.shard.replicas[0].cut_power();
                self.call_primary();
                self.shard.run_replica(0);
            }
            7 => {
                self.shard.settle();
                self.shard.switch_over();
            }
            8..=10 => self.fail_over(),
            _ => clock.pass(self.random.i64(1..5)),
        }
    }
}

pub fn run(seed: u64, steps: u64) {
    let daily = Trial::new(Issuer::Module);
    let kinds = [("%F-", 60), ("%F%H%M-", 1), ("", -1)].map(|(period, ttl)| {
        let mut trial = daily.clone();
        (trial.period, trial.ttl) = (period, ttl);
        trial
    });
    // A stopping primary would otherwise wait ten seconds for a stalled replica.
    let options = "--repl-timeout 9999999 --shutdown-timeout 0";
    let shard = Shard::start(By::Hand, 1, |_| daily.network.host(daily.server(options).keeping_synced_copies()));
    let mut chaos = Chaos { random: Rng::with_seed(seed), kinds, shard, series: 0 };
    chaos.shard.servers().for_each(|server| daily.allow_tryagain(server));
    (0..steps).for_each(|_| chaos.step());

    chaos.shard.settle();
    for series in daily.series() {
        let (trial, primary) = (&chaos.kinds[usize::from(series.as_bytes()[1] - b'0')], &chaos.shard.primary);
        wait_until("the series is served", || {
            Caller::new(trial, primary).call(std::slice::from_ref(&series)).is_empty()
        });
    }
    let outcome = daily.outcome();
    assert!(outcome.issued as u64 > steps);
    assert_eq!((outcome.duplicates, outcome.wrong_errors), (vec![], vec![]), "with seed {seed}");
}

#[test]
fn random_faults_repeat_no_number() {
    run(knob("SEED", 1), knob("STEPS", 12));
}

#[test]
#[ignore = "run by make test-failovers"]
fn many_random_faults_repeat_no_number() {
    run(knob("SEED", 100), knob("STEPS", 150));
}

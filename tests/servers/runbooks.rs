//! The runbooks of the operations guide, read from the guide and run while callers take numbers.

use std::fs;
use std::path::Path;
use std::process::{Command, Output};

use tempfile::TempDir;

use crate::harness::{By, Server, Shard, TAG, assert_refused, program, wait_until, words};
use crate::load::{Caller, Load};
use crate::loading::on_the_example;
use crate::trial::{BUSY, Issuer, LONE_WINDOW, Trial, WINDOW};

/// Each runbook's heading, and its text.
fn runbooks() -> impl Iterator<Item = (&'static str, &'static str)> {
    let (_, all) = include_str!("../../docs/operations.md").split_once("\n## Runbooks\n").unwrap();
    all.split("\n### ").skip(1).map(|runbook| runbook.split_once('\n').unwrap())
}

/// All the shell blocks of a runbook, so that one added to the page must be added to its test.
fn steps<const N: usize>(heading: &str) -> [Step; N] {
    let (_, text) = runbooks().find(|runbook| runbook.0 == heading).expect(heading);
    let blocks = text.split("```sh\n").skip(1).map(|rest| Step(rest.split("```").next().unwrap().into()));
    blocks.collect::<Vec<_>>().try_into().expect("as many blocks as the test runs")
}

#[derive(Clone, Debug)]
struct Step(String);

impl Step {
    /// Puts the test's own value in the place of the page's example.
    fn with(&self, example: &str, value: &str) -> Self {
        assert!(self.0.contains(example), "{example} is not in {}", self.0);
        Self(self.0.replace(example, value))
    }

    fn with_backups(&self, folder: &Path) -> Self {
        self.with("/var/backups/redis", folder.to_str().unwrap())
    }

    /// Runs it as if on the server's machine, and returns what it printed.
    #[track_caller]
    fn on(&self, server: &mut Server) -> String {
        let lines: Vec<_> = self.0.lines().map(str::trim).collect();
        let is_shell = |line: &str| !line.starts_with("systemctl ");
        let mut printed = String::new();
        for part in lines.chunk_by(|one, next| is_shell(one) && is_shell(next)) {
            match part {
                ["systemctl start redis-server"] => server.run(),
                ["systemctl stop redis-server"] => server.stop(),
                ["systemctl restart redis-server"] => server.restart(),
                _ => {
                    let output = shell(&part.join("\n"), server);
                    assert!(output.status.success(), "{part:#?} failed: {output:?}");
                    printed += &String::from_utf8_lossy(&output.stdout);
                }
            }
        }
        printed
    }
}

/// `redis-cli` reaches only this server, and fails on an error reply.
fn shell(script: &str, server: &Server) -> Output {
    for example in ["systemctl", "/var/backups/", "192.0.2.", "-p 26379"] {
        assert!(!script.contains(example), "{example} would reach outside the test: {script}");
    }
    let script = script
        .replace("/var/lib/redis", server.dir.path().to_str().unwrap())
        .replace("/var/log/redis/redis-server.log", server.path("log").to_str().unwrap())
        .replace("redis-cli", &format!("\"$CLI\" -e -p {}", server.port));
    let mut command = Command::new("timeout");
    command.args(["60", "sh", "-euc", &script]).env("CLI", program("cli")).current_dir(&server.dir).output().unwrap()
}

fn lone_server(trial: &Trial) -> Server {
    on_the_example(trial.server("")).started()
}

/// A primary and a replica, each with its role in its configuration.
fn pair(trial: &Trial, by: By) -> Shard {
    let shard = Shard::start(by, 1, |options| on_the_example(trial.server(options)));
    shard.servers().for_each(|server| server.expect("CONFIG REWRITE => OK"));
    shard
}

fn under_load(runbook: impl FnOnce(&mut Trial)) {
    Trial::new(Issuer::Module).survive(runbook);
}

#[test]
fn every_runbook_has_a_test() {
    let untested =
        runbooks().filter(|(heading, _)| !include_str!("runbooks.rs").contains(&format!("steps({heading:?})")));
    assert_eq!(untested.map(|runbook| runbook.0).collect::<Vec<_>>(), [""; 0]);
}

/// Upgrades a pair, with `fail_over` as the second step.
fn upgrade(by: By, fail_over: impl FnOnce(&Trial, &mut Shard)) {
    let [restart] = steps("Upgrade");
    Trial::unhurried(Issuer::Module).survive(|trial| {
        let mut shard = pair(trial, by);
        shard.servers().for_each(|server| trial.allow_tryagain(server));
        let before = Load::on(trial, &shard.primary);
        restart.on(&mut shard.replicas[0]);
        // Callers on both servers at once, as when some have yet to learn of the failover.
        let after = Load::on(trial, &shard.primary);
        after.move_to(&shard.replicas[0]);
        fail_over(trial, &mut shard);
        drop(before);
        assert!(shard.replicas[0].is_primary());
        after.flow(50);
        restart.on(&mut shard.primary);
        assert!(!shard.primary.is_primary());
        after.finish(trial);
    });
}

#[test]
fn an_upgrade_with_a_failover_by_hand_skips_nothing() {
    let [hand_over, record_role] = steps("Fail over by hand");
    upgrade(By::Hand, |_, shard| {
        hand_over.with("192.0.2.2 6379", &shard.replicas[0].address()).on(&mut shard.primary);
        record_role.on(&mut shard.primary);
        record_role.on(&mut shard.replicas[0]);
    });
}

#[test]
fn an_upgrade_with_sentinel_skips_only_reserves() {
    let [fail_over, await_demotion] = steps("Fail over with Sentinel");
    upgrade(By::Sentinel, |trial, shard| {
        fail_over.with("-p 26379 ", "").with("mymaster", "main").on(&mut shard.voters[0]);
        await_demotion.on(&mut shard.primary);
        trial.allow_skip(WINDOW);
    });
}

#[test]
fn an_upgrade_in_a_cluster_skips_nothing() {
    let [take_over] = steps("Fail over in a cluster");
    upgrade(By::Cluster, |_, shard| _ = take_over.on(&mut shard.replicas[0]));
}

#[test]
fn an_upgrade_of_a_lone_server_skips_nothing() {
    let [restart] = steps("Upgrade");
    under_load(|trial| {
        let mut server = lone_server(trial);
        let load = Load::on(trial, &server);
        restart.on(&mut server);
        load.finish(trial);
    });
}

/// A server whose callers have gone on since its backup, and the folder that holds that.
fn backed_up(trial: &Trial) -> (Server, Load, TempDir) {
    let [back_up] = steps("Back up");
    let (mut server, backups) = (lone_server(trial), TempDir::new().unwrap());
    let load = Load::on(trial, &server);
    server.expect("SET written before => OK");
    back_up.with_backups(backups.path()).on(&mut server);
    server.expect("SET written after => OK");
    let series = trial.series().len();
    wait_until("a counter has begun since the backup", || trial.series().len() > series + 1);
    (server, load, backups)
}

#[test]
fn a_restore_beside_the_ledger_skips_nothing() {
    let [stop, _, put_back, _] = steps("Restore");
    under_load(|trial| {
        let (mut server, load, backups) = backed_up(trial);
        stop.on(&mut server);
        put_back.with_backups(backups.path()).on(&mut server);
        server.expect("GET written => before");
        load.finish(trial);
    });
}

#[test]
fn a_restore_on_a_new_machine_is_stale_until_the_skip() {
    let [stop, set_ledger_aside, put_back, skip] = steps("Restore");
    let trial = Trial::new(Issuer::Module);
    let (mut lost, load, backups) = backed_up(&trial);
    lost.kill();

    let mut server = lone_server(&trial);
    stop.on(&mut server);
    load.move_to(&server);
    set_ledger_aside.with_backups(backups.path()).on(&mut server);
    put_back.with_backups(backups.path()).on(&mut server);
    server.expect("GET written => before");
    wait_until("the callers are refused", || server.figure("seqno_refused_seqstale") > 0);
    skip.on(&mut server);
    load.flow(100);
    drop(load);
    assert_eq!(Caller::new(&trial, &server).call(&trial.series()), [""; 0]);

    // Unlike a fault, this is meant to refuse callers and to leave a gap.
    let outcome = trial.outcome();
    assert_eq!(outcome.duplicates, [""; 0]);
    assert_eq!(outcome.wrong_errors.iter().find(|error| !error.contains("-SEQSTALE")), None);
}

#[test]
fn a_replica_is_replaced_unnoticed_and_its_successor_can_take_over() {
    let [attach, stop, check] = steps("Replace a replica");
    under_load(|trial| {
        let (mut shard, mut new) = (pair(trial, By::Hand), lone_server(trial));
        let load = Load::on(trial, &shard.primary);
        attach.with("192.0.2.1 6379", &shard.primary.address()).on(&mut new);
        stop.on(&mut shard.replicas[0]);
        wait_until("the roster is the new replica", || {
            words(&check.on(&mut shard.primary)) == ["seqno_replicas:1", "seqno_replicas_overdue:0"]
        });
        load.flow(100);

        shard.primary.kill();
        trial.allow_skip(WINDOW);
        new.expect("REPLICAOF NO ONE => OK");
        load.move_to(&new);
        load.finish(trial);
    });
}

#[test]
fn a_jump_is_explained() {
    let [explain] = steps("Explain a jump");
    let mut printed = String::new();
    let outcome = Trial::new(Issuer::Module).survive(|trial| {
        let mut server = lone_server(trial);
        let load = Load::on(trial, &server);
        load.flow(300);
        server.kill();
        trial.allow_skip(LONE_WINDOW);
        server.run();
        load.flow(10);
        printed = explain.with("ORD%Y%m%d", &format!("{TAG}{BUSY}:{}", trial.period)).on(&mut server);
        assert!(printed.lines().any(|line| line.contains(&trial.key(BUSY)) && line.contains("skipped")), "{printed}");
        load.finish(trial);
    });
    let field = |name| printed.lines().find_map(|line| line.strip_prefix(name)).expect(name).trim();
    let skipped = field("skipped-to").parse::<u64>().unwrap() + 1 - field("skipped-from").parse::<u64>().unwrap();
    // Each of the three busy connections may also have lost a reply.
    assert!((1..=skipped + 3).contains(&outcome.busy_gap), "a gap of {}, and {printed}", outcome.busy_gap);
    assert!(field("skipped-at").starts_with("2027-01-02T"), "{printed}");
}

#[test]
fn every_counter_near_its_end_is_listed_and_can_be_widened() {
    let [list, preview] = steps("A counter near its end");
    under_load(|trial| {
        let mut server = lone_server(trial);
        let load = Load::on(trial, &server);
        let is_near_full = |shop: &u32| shop % 100 == 7;
        let count = |shop| if is_near_full(&shop) { 900 } else { 1 };
        let calls: Vec<_> =
            (0..2500).map(|shop| words(&format!("SEQNO.NEXT shop{shop}:%Y- 3 -1 COUNT {}", count(shop)))).collect();
        // Pipelines of under 16 kB, as the guide asks for Valkey 9.1.0.
        calls.chunks(100).for_each(|calls| _ = server.client().pipeline(calls.to_vec()));

        let printed = list.on(&mut server);
        let mut listed: Vec<_> = printed.lines().map(words).collect();
        let mut expected: Vec<_> = (0..2500).filter(is_near_full).map(|shop| format!("shop{shop}:2027-")).collect();
        listed.sort();
        expected.sort();
        assert_eq!(listed.iter().map(|line| line[1].clone()).collect::<Vec<_>>(), expected);
        assert!(
            listed.iter().all(|line| line[2..4] == ["last", "900"] && line[6..9] == ["limit", "999", "period-end"])
        );

        assert_eq!(preview.on(&mut server), "shop7:2027-0901\n");
        server.expect("SEQNO.NEXT shop7:%Y- 4 -1 => shop7:2027-0901");
        load.finish(trial);
    });
}

#[test]
fn a_container_is_ready_only_when_it_could_serve() {
    let [Step(readiness)] = steps("Containers");
    let is_ready = |server: &Server| shell(&readiness, server).status.success();
    under_load(|trial| {
        let mut primary = lone_server(trial);
        let load = Load::on(trial, &primary);
        assert!(is_ready(&primary));

        // A new container on the same volume, and one that was given the data alone.
        primary.restart();
        assert!(is_ready(&primary));
        primary.save();
        let mut copy = trial.server("");
        fs::copy(primary.path("dump.rdb"), copy.path("dump.rdb")).unwrap();
        copy.run();
        assert_refused(&copy.call("SEQNO.NEXT A 1 -1"), "SEQSTALE", &[]);
        assert!(!is_ready(&copy));

        primary.expect("CONFIG SET repl-diskless-sync-delay 60 => OK");
        let replica = trial.server("").replicating(&primary);
        assert!(!is_ready(&replica));
        primary.expect("CONFIG SET repl-diskless-sync-delay 0 => OK");
        wait_until("the replica is ready", || is_ready(&replica));

        let mut bare = Server::new("");
        bare.library = None;
        assert!(!is_ready(&bare.started()));
        load.finish(trial);
    });
}

//! Each fault is a test of the module, and `make faults` puts a Lua script through the same.

use std::fs;
use std::thread::sleep;
use std::time::Duration;

use crate::harness::{Cluster, Proxy, Server, wait_until, words};
use crate::trial::{Issuer, Load, Trial};

const AOF: &str = "--appendonly yes";
const NO_PERSISTENCE: &str = "--save \"\"";

macro_rules! faults {
    ($($test:ident: $label:literal => $fault:expr,)*) => {
        const FAULTS: &[(&str, fn(&mut Trial))] = &[$(($label, $fault)),*];
        $(#[test]
        fn $test() {
            survive($fault);
        })*
    };
}

faults! {
    restart_with_rdb: "clean restart, RDB" => |trial| restart(trial, ""),
    restart_with_aof: "clean restart, AOF" => |trial| restart(trial, AOF),
    restart_without_persistence: "clean restart, no persistence" => |trial| restart(trial, NO_PERSISTENCE),
    kill_with_stock_settings: "`kill -9` three times, stock settings" => |trial| kill(trial, "", "PING"),
    kill_with_a_stale_rdb: "`kill -9` three times, stale RDB" => |trial| kill(trial, "", "SAVE"),
    kill_with_aof: "`kill -9` three times, AOF" => |trial| kill(trial, AOF, "PING"),
    kill_without_persistence: "`kill -9` three times, no persistence" => |trial| kill(trial, NO_PERSISTENCE, "PING"),
    kill_during_bgsave: "`kill -9` three times during `BGSAVE`" => |trial| kill(trial, "--rdb-key-save-delay 1500000", "BGSAVE"),
    an_old_rdb_put_back: "an old RDB put back" => old_rdb,
    del: "`DEL`" => |trial| meddle(trial, "DEL ?"),
    flushall: "`FLUSHALL`" => |trial| meddle(trial, "FLUSHALL"),
    a_lower_set: "a lower `SET`" => |trial| meddle(trial, "SET ? 10"),
    a_short_expire: "a short `EXPIRE`" => |trial| meddle(trial, "PEXPIRE ? 1"),
    eviction_under_volatile_lru: "eviction, `volatile-lru`" => |trial| evict(trial, "volatile-lru"),
    eviction_under_allkeys_lru: "eviction, `allkeys-lru`" => |trial| evict(trial, "allkeys-lru"),
    two_power_cuts: "power cut twice, AOF" => power_cuts,
    promotion_by_hand: "5 s stall, promotion by hand" => by_hand,
    promotion_by_sentinel: "5 s stall, promotion by Sentinel" => by_sentinel,
    promotion_by_a_cluster: "5 s stall, promotion by a cluster" => |trial| _ = by_cluster(trial, true),
    promotion_of_a_new_replica: "5 s stall, replica just joined" => just_joined,
    a_stall_across_midnight: "5 s stall across midnight" => across_midnight,
    a_stall_of_a_per_second_template: "5 s stall, per-second template" => per_second_stall,
    an_idle_counter_in_a_stall: "idle counter issues 50 in the stall" => idle,
    a_failback: "5 s stall, promotion, and the same back" => failback,
    a_followed_primary_that_restarts_empty: "followed primary restarts empty" => restarts_empty,
    a_slot_move_after_a_failover: "cluster failover, then the idle counter's slot moves" => then_slot_move,
    a_step_back_across_midnight: "clock back across midnight" => back_across_midnight,
    a_step_back_of_ten_minutes: "clock back 10 minutes, per-second template" => back_ten_minutes,
    a_step_ahead_of_ten_days: "clock 10 days ahead, then corrected" => |trial| ten_days_ahead(trial, "{o}%Y%m%d-"),
    a_step_ahead_of_an_undated_counter: "the same, undated counter with a ttl" => |trial| ten_days_ahead(trial, "{o}-"),
}

fn survive(fault: fn(&mut Trial)) -> Trial {
    let mut trial = Trial::new(Issuer::Module);
    fault(&mut trial);
    let (duplicates, gap) = trial.duplicates_and_gap();
    assert_eq!(duplicates, 0, "duplicates among {} numbers", trial.issued());
    assert!(gap <= trial.allowed_gap, "a gap of {gap}, where {} is allowed", trial.allowed_gap);
    trial
}

#[test]
#[ignore = "run by make faults"]
fn table() {
    println!(
        "\n| Fault | seqno duplicates | seqno gap | Lua duplicates | Lua gap |\n| --- | ---: | ---: | ---: | ---: |"
    );
    for (label, fault) in FAULTS {
        let script = std::thread::spawn(|| {
            let mut trial = Trial::new(Issuer::Script);
            fault(&mut trial);
            trial.duplicates_and_gap()
        });
        let (module, script) = (survive(*fault).duplicates_and_gap(), script.join().unwrap());
        println!("| {label} | {} | {} | {} | {} |", module.0, module.1, script.0, script.1);
    }
}

fn restart(trial: &mut Trial, options: &str) {
    let mut server = trial.server(options).started();
    trial.load(&server).stop();
    server.restart();
    trial.load(&server).stop();
}

fn kill(trial: &mut Trial, options: &str, before: &str) {
    let mut server = trial.server(options).started();
    for _ in 0..3 {
        let load = trial.load(&server);
        assert!(!server.call(before).starts_with('-'));
        trial.flow(100);
        trial.kill(&mut server, load);
        server.run();
    }
    trial.load(&server).stop();
}

fn old_rdb(trial: &mut Trial) {
    let mut server = trial.server("").started();
    let load = trial.load(&server);
    server.save();
    let old = fs::read(server.path("dump.rdb")).unwrap();
    trial.flow(200);
    load.stop();
    server.stop();
    fs::write(server.path("dump.rdb"), old).unwrap();
    server.run();
    trial.load(&server).stop();
}

fn meddle(trial: &mut Trial, command: &str) {
    let server = trial.server("").started();
    let load = trial.load(&server);
    assert!(["1", "OK"].contains(&&*server.call(&command.replace('?', &trial.key()))));
    trial.flow(200);
    load.stop();
    // Under load, the next call renews an expiry before it falls due.
    server.call(&command.replace('?', &trial.key()));
    wait_until("the key is lost", || ["(nil)", "10"].contains(&&*server.call(&format!("GET {}", trial.key()))));
    trial.load(&server).stop();
}

fn evict(trial: &mut Trial, policy: &str) {
    let server = trial.server(&format!("--maxmemory 4mb --maxmemory-policy {policy}")).started();
    trial.load(&server).stop();
    trial.clock.pass(10);
    let (filler, mut keys) = ("x".repeat(1000), 0..);
    wait_until("the counter is evicted", || {
        server.client().pipeline(keys.by_ref().take(200).map(|key| words(&format!("SET {key} {filler} EX 600"))));
        server.call(&format!("EXISTS {}", trial.key())) == "0"
    });
    server.expect("CONFIG SET maxmemory 0 => OK");
    trial.load(&server).stop();
}

fn power_cuts(trial: &mut Trial) {
    let mut server = trial.server(AOF).keeping_synced_copies().started();
    // The first cut comes once the counter is no longer brand-new, and the second as soon as numbers flow again.
    for seconds in [2.5, 0.0] {
        let load = trial.load(&server);
        sleep(Duration::from_secs_f64(seconds));
        trial.allow_ceiling(&server);
        trial.kill(&mut server, load);
        server.cut_power();
        server.run();
    }
    trial.load(&server).stop();
}

/// Two seconds of load, which is what the ceiling's pace is taken from.
fn steady_load(trial: &Trial, server: &Server) -> Load {
    let load = trial.load(server);
    sleep(Duration::from_secs(2));
    load
}

fn stall_and_kill(trial: &mut Trial, primary: &mut Server, proxy: &Proxy, load: Load) {
    trial.allow_ceiling(primary);
    proxy.stall();
    sleep(Duration::from_secs(5));
    trial.kill(primary, load);
}

fn promote(trial: &Trial, replica: &Server) {
    replica.expect("REPLICAOF NO ONE => OK");
    trial.load(replica).stop();
}

fn by_hand(trial: &mut Trial) {
    let mut primary = trial.server("").started();
    let (replica, proxy) = primary.replica();
    let load = steady_load(trial, &primary);
    stall_and_kill(trial, &mut primary, &proxy, load);
    promote(trial, &replica);
}

fn by_sentinel(trial: &mut Trial) {
    let mut primary = trial.server("").started();
    let (replica, proxy) = primary.replica();
    let sentinel = Server::sentinel(proxy.port);
    wait_until("Sentinel knows the replica", || {
        sentinel.call("SENTINEL REPLICAS main").contains("master-link-status ok")
    });
    let load = steady_load(trial, &primary);
    stall_and_kill(trial, &mut primary, &proxy, load);
    drop(proxy);
    wait_until("Sentinel promotes it", || {
        sentinel.call("SENTINEL GET-MASTER-ADDR-BY-NAME main") == format!("127.0.0.1 {}", replica.port)
    });
    trial.load(&replica).stop();
}

fn by_cluster(trial: &mut Trial, issues_afterwards: bool) -> Cluster {
    let mut cluster = Cluster::start(&trial.clock);
    let at = cluster.owner(trial.template);
    let (replica, proxy) = cluster.replica_of(at);
    let load = steady_load(trial, &cluster.nodes[at]);
    stall_and_kill(trial, &mut cluster.nodes[at], &proxy, load);
    cluster.fail_over(at, replica);
    if issues_afterwards {
        trial.load(&cluster.nodes[at]).stop();
    }
    cluster
}

fn then_slot_move(trial: &mut Trial) {
    let cluster = by_cluster(trial, false);
    let promoted = &cluster.nodes[cluster.owner(trial.template)];
    wait_until("the keys are scanned", || trial.issuer == Issuer::Script || promoted.figure("seqno_skips") == 1);
    cluster.move_classically(trial.template);
    trial.load(&cluster.nodes[cluster.owner(trial.template)]).stop();
}

fn just_joined(trial: &mut Trial) {
    let mut primary = trial.server("").started();
    let load = steady_load(trial, &primary);
    let (replica, proxy) = primary.replica();
    stall_and_kill(trial, &mut primary, &proxy, load);
    promote(trial, &replica);
}

fn across_midnight(trial: &mut Trial) {
    trial.clock.set("2027-01-02T23:59:00Z");
    let mut primary = trial.server("--repl-timeout 600").started();
    let (replica, proxy) = primary.replica();
    replica.expect("CONFIG SET repl-timeout 600 => OK");
    let load = steady_load(trial, &primary);
    trial.clock.set("2027-01-02T23:59:58Z");
    stall_and_kill(trial, &mut primary, &proxy, load);
    promote(trial, &replica);
}

fn per_second_stall(trial: &mut Trial) {
    trial.template = "{o}%Y%m%d%H%M%S-";
    let mut primary = trial.server("").started();
    let (replica, proxy) = primary.replica();
    let load = steady_load(trial, &primary);
    proxy.stall();
    sleep(Duration::from_secs(5));
    // The replica has to go on within a second that the primary has used.
    trial.clock.set("2027-01-02T15:31:00.000Z");
    trial.flow(100);
    trial.kill(&mut primary, load);
    trial.clock.set("2027-01-02T15:31:00.000Z");
    // Three seconds may skip, each by no more than 37.5 seconds of all that was issued.
    trial.allowed_gap += 3 * 38 * trial.issued() as u64;
    promote(trial, &replica);
}

fn idle(trial: &mut Trial) {
    let mut primary = trial.server("").started();
    let (replica, proxy) = primary.replica();
    trial.take(&primary, 1);
    replica.catch_up(&primary);
    trial.allow_ceiling(&primary);
    proxy.stall();
    trial.take(&primary, 50);
    primary.kill();
    promote(trial, &replica);
}

fn failback(trial: &mut Trial) {
    let mut first = trial.server("").started();
    let (mut second, proxy) = first.replica();
    let load = steady_load(trial, &first);
    stall_and_kill(trial, &mut first, &proxy, load);
    second.expect("REPLICAOF NO ONE => OK");
    // The counter has not been used on the second server when the stall begins.
    first.run();
    let proxy = first.follow(&second);
    proxy.stall();
    let load = trial.load(&second);
    stall_and_kill(trial, &mut second, &proxy, load);
    promote(trial, &first);
}

fn restarts_empty(trial: &mut Trial) {
    let mut primary = trial.server(NO_PERSISTENCE).started();
    let (replica, _proxy) = primary.replica();
    let load = trial.load(&primary);
    trial.kill(&mut primary, load);
    // A full sync leaves a snapshot behind even where `save` is off.
    _ = fs::remove_file(primary.path("dump.rdb"));
    primary.run();
    replica.catch_up(&primary);
    replica.expect("DBSIZE => 0");
    trial.load(&primary).stop();
}

/// Load at each of the instants in turn. The old keys expire on the way.
fn visit(trial: &Trial, instants: &[&str]) {
    trial.clock.set(instants[0]);
    let server = trial.server("").started();
    let mut keys = Vec::new();
    for instant in instants {
        trial.clock.set(instant);
        // Reading a key that is due removes it, as the server's own expiry soon would.
        server.client().pipeline(keys.iter().map(|key| words(&format!("GET {key}"))));
        trial.load(&server).stop();
        keys.extend(words(&server.call("KEYS *")));
    }
}

fn back_across_midnight(trial: &mut Trial) {
    trial.ttl = 60;
    visit(trial, &["2027-01-02T23:59:00Z", "2027-01-03T00:05:00Z", "2027-01-02T23:59:00Z", "2027-01-03T00:00:00Z"]);
}

fn back_ten_minutes(trial: &mut Trial) {
    (trial.template, trial.ttl) = ("{o}%Y%m%d%H%M%S-", 1);
    visit(trial, &["2027-01-02T12:00:00Z", "2027-01-02T12:10:00Z", "2027-01-02T12:00:00Z"]);
}

fn ten_days_ahead(trial: &mut Trial, template: &'static str) {
    trial.template = template;
    visit(trial, &["2027-01-02T12:00:00Z", "2027-01-12T12:00:00Z", "2027-01-02T12:01:00Z", "2027-01-03T12:00:00Z"]);
}

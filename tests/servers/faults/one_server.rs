//! Faults of a server that has no replica: of its process, its keys, its disk and its clock.

use std::fs;

use crate::harness::{wait_until, words};
use crate::load::Load;
use crate::trial::{BUSY, LONE_WINDOW, Trial};

const AOF: &str = "--appendonly yes";
const NO_PERSISTENCE: &str = "--save \"\"";

rows! {
    quick restart_with_rdb: "clean restart, RDB" => |trial| restart(trial, ""),
    quick restart_with_aof: "clean restart, AOF" => |trial| restart(trial, AOF),
    quick restart_without_persistence: "clean restart, no persistence" => |trial| restart(trial, NO_PERSISTENCE),
    quick kill_with_stock_settings: "`kill -9` three times, stock settings" => |trial| kill(trial, "", "PING"),
    quick kill_with_a_stale_rdb: "`kill -9` three times, stale RDB" => |trial| kill(trial, "", "SAVE"),
    quick kill_with_aof: "`kill -9` three times, AOF" => |trial| kill(trial, AOF, "PING"),
    quick kill_without_persistence: "`kill -9` three times, no persistence" => |trial| kill(trial, NO_PERSISTENCE, "PING"),
    quick kill_during_bgsave: "`kill -9` three times during `BGSAVE`" => |trial| kill(trial, "--rdb-key-save-delay 500000", "BGSAVE"),
    quick two_power_cuts: "power cut twice, AOF" => power_cuts,
    quick an_old_rdb_put_back: "an old RDB put back" => old_rdb,
    quick del: "`DEL`" => |trial| meddle(trial, "DEL ?"),
    quick flushall: "`FLUSHALL`" => |trial| meddle(trial, "FLUSHALL"),
    quick a_lower_set: "a lower `SET`" => |trial| meddle(trial, "SET ? 10"),
    quick a_short_expire: "a short `EXPIRE`" => |trial| meddle(trial, "PEXPIRE ? 1"),
    quick eviction_under_volatile_lru: "eviction, `volatile-lru`" => |trial| evict(trial, "volatile-lru"),
    quick eviction_under_allkeys_lru: "eviction, `allkeys-lru`" => |trial| evict(trial, "allkeys-lru"),
    quick a_step_back_across_midnight: "clock back across midnight" => back_across_midnight,
    quick a_step_back_of_ten_minutes: "clock back 10 minutes, per-second template" => back_ten_minutes,
    quick a_step_ahead_of_ten_days: "clock 10 days ahead, then corrected" => |trial| ten_days_ahead(trial, "%Y%m%d-"),
    quick a_step_ahead_of_an_undated_counter: "the same, undated counters with a `ttl`" => |trial| ten_days_ahead(trial, ""),
}

fn restart(trial: &mut Trial, options: &str) {
    let mut server = trial.server(options).started();
    Load::on(trial, &server);
    server.restart();
    Load::on(trial, &server).finish(trial);
}

fn kill(trial: &mut Trial, options: &str, before: &str) {
    let mut server = trial.server(options).started();
    for _ in 0..3 {
        let load = Load::on(trial, &server);
        assert!(!server.call(before).starts_with('-'));
        load.flow(50);
        server.kill();
        drop(load);
        trial.allow_skip(LONE_WINDOW);
        server.run();
    }
    Load::on(trial, &server).finish(trial);
}

fn power_cuts(trial: &mut Trial) {
    let mut server = trial.server(AOF).keeping_synced_copies().started();
    for _ in 0..2 {
        let load = Load::on(trial, &server);
        server.cut_power();
        drop(load);
        trial.allow_skip(LONE_WINDOW);
        server.run();
    }
    Load::on(trial, &server).finish(trial);
}

fn old_rdb(trial: &mut Trial) {
    let mut server = trial.server("").started();
    let load = Load::on(trial, &server);
    server.save();
    let old = fs::read(server.path("dump.rdb")).unwrap();
    load.finish(trial);
    server.stop();
    fs::write(server.path("dump.rdb"), old).unwrap();
    server.run();
    Load::on(trial, &server).finish(trial);
}

fn meddle(trial: &mut Trial, command: &str) {
    let (server, key) = (trial.server("").started(), trial.key(BUSY));
    let load = Load::on(trial, &server);
    assert!(["1", "OK"].contains(&&*server.call(&command.replace('?', &key))));
    load.finish(trial);
    // Under load, the next call renews an expiry before it falls due.
    server.call(&command.replace('?', &key));
    wait_until("the key is lost", || ["(nil)", "10"].contains(&&*server.call(&format!("GET {key}"))));
    Load::on(trial, &server).finish(trial);
}

fn evict(trial: &mut Trial, policy: &str) {
    let server = trial.server(&format!("--maxmemory 4mb --maxmemory-policy {policy}")).started();
    Load::on(trial, &server);
    trial.clock.pass(10);
    let (filler, mut keys) = ("x".repeat(1000), 0..);
    wait_until("the counter is evicted", || {
        server.client().pipeline(keys.by_ref().take(200).map(|key| words(&format!("SET {key} {filler} EX 600"))));
        server.call(&format!("EXISTS {}", trial.key(BUSY))) == "0"
    });
    server.expect("CONFIG SET maxmemory 0 => OK");
    Load::on(trial, &server).finish(trial);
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
        Load::on(trial, &server).finish(trial);
        keys.extend(words(&server.call("KEYS *")));
    }
}

fn back_across_midnight(trial: &mut Trial) {
    trial.ttl = 60;
    visit(trial, &["2027-01-02T23:59:00Z", "2027-01-03T00:05:00Z", "2027-01-02T23:59:00Z", "2027-01-03T00:00:00Z"]);
}

fn back_ten_minutes(trial: &mut Trial) {
    (trial.period, trial.ttl) = ("%Y%m%d%H%M%S-", 1);
    visit(trial, &["2027-01-02T12:00:00Z", "2027-01-02T12:10:00Z", "2027-01-02T12:00:00Z"]);
}

fn ten_days_ahead(trial: &mut Trial, period: &'static str) {
    trial.period = period;
    visit(trial, &["2027-01-02T12:00:00Z", "2027-01-12T12:00:00Z", "2027-01-02T12:01:00Z", "2027-01-03T12:00:00Z"]);
}

//! Loading and settings.

use std::fs;

use crate::harness::{Server, assert_refused, library, wait_until};

/// The server, not yet started, with redis.conf.example as its configuration.
pub fn on_the_example(mut server: Server) -> Server {
    let config = include_str!("../../redis.conf.example")
        .replace("/var/lib/redis", server.dir.path().to_str().unwrap())
        .replace("/usr/local/lib/seqno/libseqno.so", library().to_str().unwrap());
    fs::write(server.path("redis.conf"), config).unwrap();
    (server.library, server.config_file) = (None, Some(server.path("redis.conf")));
    server
}

fn from_the_example() -> Server {
    on_the_example(Server::new("")).started()
}

#[test]
fn the_example_configuration_runs_and_states_the_defaults() {
    let (example, stock) = (from_the_example(), Server::start(""));
    example.expect("SEQNO.NEXT ORD%Y%m%d 6 86400 => ORD20270102000001 \n CONFIG GET appendonly => appendonly yes");
    for (setting, default) in [
        ("timezone", "local"),
        ("ledger-file", "seqno.ledger"),
        ("failover-window", "15"),
        ("max-counters", "10000000"),
    ] {
        for server in [&example, &stock] {
            server.expect(&format!("CONFIG GET seqno.{setting} => seqno.{setting} {default}"));
        }
    }
}

#[test]
fn settings_take_effect_and_survive_a_rewrite() {
    let mut server = from_the_example();
    server.expect(
        "SEQNO.PEEK %F- 1 -1 => 2027-01-02-1
         CONFIG SET seqno.timezone Asia/Tokyo seqno.failover-window 60 => OK
         SEQNO.PEEK %F- 1 -1 => 2027-01-03-1
         CONFIG REWRITE => OK",
    );
    server.restart();
    server
        .expect("SEQNO.PEEK %F- 1 -1 => 2027-01-03-1 \n CONFIG GET seqno.failover-window => seqno.failover-window 60");
    assert!(server.log().contains("time zone 'Asia/Tokyo'"));
}

#[test]
fn the_default_zone_is_the_servers_own() {
    let mut server = Server::new("");
    server.env.push(("TZ", "Pacific/Auckland".into()));
    let server = server.started();
    server.expect("SEQNO.NEXT %FT%H- 1 -1 => 2027-01-03T04-1");
    assert!(server.log().contains("time zone 'Pacific/Auckland'"));
}

#[test]
fn a_bad_setting_is_refused_by_name() {
    let server = Server::start("");
    for (setting, value) in [
        ("timezone", "Mars/Olympus"),
        ("failover-window", "-1"),
        ("failover-window", "3601"),
        ("max-counters", "0"),
        ("max-counters", "%s%n"),
    ] {
        assert_refused(&server.call(&format!("CONFIG SET seqno.{setting} {value}")), "ERR", &[setting, value]);
        for options in [format!("--seqno.{setting} {value}"), format!("{setting} {value}")] {
            let mut refused = Server::new(&options);
            assert!(
                !refused.try_run() && refused.log().contains(&format!("seqno.{setting}")),
                "{options}: {}",
                refused.log()
            );
        }
    }
    assert_refused(&server.call("CONFIG SET seqno.ledger-file other"), "ERR", &["immutable"]);
    server.expect("CONFIG GET seqno.timezone => seqno.timezone local");
}

#[test]
fn the_module_loads_in_a_running_server() {
    let mut server = Server::new("");
    server.library = None;
    let (server, load) = (server.started(), format!("MODULE LOAD {}", library().display()));
    for (arguments, mention) in [
        ("timzone UTC", "'timzone' is not a load argument"),
        ("timezone", "lacks a value"),
        ("ledger-file /proc/x", "/proc/x"),
    ] {
        assert_refused(&server.call(&format!("{load} {arguments}")), "ERR", &[]);
        assert!(server.log().contains(mention), "{}", server.log());
    }
    let (replica, _proxy) = server.replica();
    server.expect(&format!(
        "{load} TIMEZONE +14:00 => OK
         {load} => -ERR *
         SEQNO.NEXT %F- 1 -1 => 2027-01-03-1"
    ));
    replica.catch_up(&server);
    wait_until("the replica has the mark", || replica.figure("seqno_counters") == 1);
}

/// Servers crash on ACL rules that name the commands of an unloaded module.
#[test]
fn the_module_refuses_to_unload() {
    Server::start("").expect(
        "ACL SETUSER shop on nopass ~* +seqno.next => OK
         SEQNO.NEXT A 1 -1 => A1
         MODULE UNLOAD seqno => -ERR Error unloading module*
         ACL LIST => user *
         SEQNO.NEXT A 1 -1 => A2",
    );
}

#[test]
fn the_directive_for_no_ledger_survives_a_rewrite() {
    let mut server = on_the_example(Server::new(""));
    let config = fs::read_to_string(server.path("redis.conf")).unwrap();
    fs::write(server.path("redis.conf"), config.replace("ledger-file seqno.ledger", "ledger-file \"\"")).unwrap();
    server.run();
    server.expect("SEQNO.NEXT A 1 -1 => A1 \n CONFIG REWRITE => OK");
    server.restart();
    server.expect("SEQNO.NEXT A 1 -1 => A2");
    assert!(!server.ledger().exists());
}

#[test]
#[ignore = "needs REDIS_SERVER to be 6.2; run by make test-matrix"]
fn a_server_before_7_refuses_the_module() {
    let mut server = std::process::Command::new(crate::harness::program("server"));
    let dir = tempfile::tempdir().unwrap();
    let output = server
        .args(["--port", "0", "--unixsocket", "socket", "--loadmodule"])
        .arg(library())
        .current_dir(&dir)
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stdout).contains("seqno needs Redis 7.0 or later"));
}

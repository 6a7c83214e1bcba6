//! What reaches replicas and the AOF.

use std::fs;

use crate::harness::{Server, assert_refused, text, wait_until, words};

const CALLS: &str = "SEQNO.NEXT D%F- 3 86400 => D2027-01-02-001
    SEQNO.NEXT D%F- 3 86400 COUNT 2 => D2027-01-02-002 D2027-01-02-003
    DEL D2027-01-02- => 1
    SEQNO.NEXT D%F- 3 2592000 STEP 5 ONCE t 2592000 => D2027-01-02-006
    SEQNO.NEXT gone%F- 3 1 => gone2027-01-02-001
    SEQNO.NEXT gone%F- 3 1 => gone2027-01-02-002
    SEQNO.NEXT U 1 60 START 0 => U0
    SEQNO.NEXT U 1 -1 => U1
    SEQNO.SEED S%Y 41 1 => 41
    SEQNO.NEXT R 1 -1 => R1
    SEQNO.RESET R => OK
    SELECT 5 => OK
    SEQNO.NEXT U 1 -1 => U1";

/// Every live key with its value and expiry.
fn contents(server: &Server) -> Vec<String> {
    let script = "local all = {} for _, key in ipairs(redis.call('KEYS', '*')) do \
        all[#all + 1] = key .. ' ' .. redis.sha1hex(redis.call('GET', key)) .. ' ' .. string.format('%d', redis.call('PEXPIRETIME', key)) \
        end table.sort(all) return all";
    let dump = |database| {
        server
            .client()
            .pipeline([words(&format!("SELECT {database}")), vec!["EVAL_RO".into(), script.into(), "0".into()]])
    };
    [dump(0), dump(5)].concat()
}

#[test]
fn a_replica_holds_the_same_keys_values_and_expiry() {
    let primary = Server::start("");
    let (replica, _proxy) = primary.replica();
    primary.expect(CALLS);
    replica.catch_up(&primary);
    assert!(contents(&primary)[1].contains("seqno:once:"));
    assert_eq!(contents(&replica), contents(&primary));
    assert_eq!(replica.figure("unexpected_error_replies"), 0);
}

#[test]
fn a_replica_without_the_module_holds_the_same_keys() {
    let primary = Server::start("");
    let mut replica = primary.sibling("");
    replica.library = None;
    replica.run_as_replica_of(&primary);
    replica.become_keeper(&primary);
    primary.expect(CALLS);
    assert_eq!(primary.client().pipeline(vec![words("SEQNO.NEXT busy 9 -1"); 500])[499], "busy000000500");
    replica.catch_up(&primary);
    assert_eq!(contents(&replica), contents(&primary));
}

#[test]
fn the_aof_and_the_rdb_load_on_another_day_without_the_module() {
    let mut primary = Server::start("--appendonly yes");
    let _replica = primary.replica();
    primary.expect(CALLS);
    primary.save();
    primary.clock().pass(3 * 86_400);
    let held = contents(&primary);
    assert!(held[1].contains("D2027-01-02-") && !held[1].contains("gone"));
    primary.kill();
    primary.library = None;
    for options in ["--appendonly yes", "--appendonly no"] {
        primary.options = words(options);
        primary.run();
        assert_eq!(contents(&primary), held, "{options}");
        primary.kill();
    }
}

#[test]
fn the_stream_holds_results_and_nothing_for_a_refusal() {
    let mut server = Server::start("--appendonly yes --appendfsync always");
    server.expect(
        "SEQNO.NEXT A%Y 1 1 => A20271
         SEQNO.NEXT A%Y 1 1 => A20272
         SEQNO.NEXT A%Y 1 1 COUNT 9 ONCE t 60 => -SEQFULL *
         SEQNO.NEXT A%Y 1 1 AT 2020-01-01 => -SEQCLOSED *
         SEQNO.NEXT A%Y 1 1 FORMAT %(n)%(s10) => -ERR *
         SEQNO.PEEK A%Y 1 1 => A20273
         SEQNO.NEXT A%Y 1 1 COUNT 2 => A20273 A20274
         SEQNO.NEXT A%Y 1 -1 => A20275",
    );
    server.stop();
    let aof = fs::read(server.path("appendonlydir/appendonly.aof.1.incr.aof")).unwrap();
    let (mut parser, mut rest) = (redis::Parser::new(), &aof[..]);
    let stream: Vec<_> =
        std::iter::from_fn(|| parser.parse_value(&mut rest).ok()).map(|command| text(&command)).collect();
    let is_marker = |command: &String| command.starts_with("SET seqno:served ");
    let (markers, stream): (Vec<_>, Vec<_>) = stream.into_iter().partition(is_marker);
    assert_eq!(markers.len(), 1);
    assert_eq!(stream, ["SELECT 0", "SET A2027 1 PXAT 1830297660000", "INCR A2027", "INCRBY A2027 2", "SET A2027 5"]);
}

#[test]
fn a_refusal_sends_nothing_to_replicas() {
    let primary = Server::start("--repl-ping-replica-period 3600");
    let _replica = primary.replica();
    let offset = primary.figure("master_repl_offset");
    primary.expect("SEQNO.NEXT A%Y 1 1 COUNT 10 => -SEQFULL * \n SEQNO.NEXT %Y%d 1 1 => -ERR *");
    assert_eq!(primary.figure("master_repl_offset"), offset);
}

#[test]
fn a_replica_peeks_from_the_key_and_never_issues() {
    let primary = Server::start("");
    let (replica, _proxy) = primary.replica();
    primary.expect("SEQNO.NEXT A 3 -1 => A001");
    replica.catch_up(&primary);
    replica.expect("SEQNO.PEEK A 3 -1 => A002 \n SEQNO.INFO A => key A last 1 * \n SEQNO.NEXT A 3 -1 => -READONLY *");
    replica.expect("CONFIG SET replica-read-only no => OK");
    assert_refused(&replica.call("SEQNO.NEXT A 3 -1"), "ERR", &["replica", "primary"]);
}

#[test]
fn wait_tells_whether_a_number_has_reached_the_replica_also_after_a_retry() {
    let primary = Server::start("--seqno.failover-window 0");
    let (replica, proxy) = primary.replica();
    primary.expect("SEQNO.NEXT A 3 -1 ONCE one 600 => A001 \n WAIT 1 30000 => 1");
    proxy.stall();
    for _ in 0..2 {
        primary.expect("SEQNO.NEXT A 3 -1 ONCE two 600 => A002 \n WAIT 1 200 => 0");
    }
    replica.expect("REPLICAOF NO ONE => OK \n SEQNO.NEXT A 3 -1 ONCE one 600 => A001 \n SEQNO.NEXT A 3 -1 => A002");
}

#[test]
fn waitaof_covers_a_number() {
    let mut server = Server::new("--appendonly yes --seqno.failover-window 0").keeping_synced_copies().started();
    // Under `everysec`, Valkey 9.1 answers WAITAOF at once, also after a plain INCR and without the module.
    if server.is_valkey() {
        server.expect("CONFIG SET appendfsync always => OK");
    }
    if server.version() >= (7, 2) {
        server.expect("SEQNO.NEXT A 3 -1 COUNT 2 => A001 A002 \n WAITAOF 1 0 30000 => 1 0");
        server.cut_power();
        server.run();
        server.expect("GET A => 2");
    }
}

#[test]
fn a_planned_failover_and_a_paused_primary_do_not_trip_the_server() {
    let primary = Server::start("");
    let replica = primary.sibling(&format!("--replicaof 127.0.0.1 {}", primary.port));
    primary.expect("SEQNO.NEXT A 3 -1 => A001 \n CLIENT PAUSE 60000 WRITE => OK");
    let replica = replica.started();
    replica.catch_up(&primary);
    assert_eq!(replica.figure("seqno_counters"), 0);
    primary.expect("CLIENT UNPAUSE => OK");
    replica.become_keeper(&primary);
    primary.expect("FAILOVER => OK");
    wait_until("the roles have changed", || replica.info("role") == "master");
    replica.expect("SEQNO.NEXT A 3 -1 => A002");
}

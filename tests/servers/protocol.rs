//! The commands as first-class citizens of the server.

use redis::Value;

use crate::harness::{Server, text, words};

#[test]
fn the_commands_describe_themselves() {
    let server = Server::start("");
    let info = server.call("COMMAND INFO SEQNO.NEXT");
    assert!(info.starts_with("seqno.next -4 write denyoom module fast 1 1 1"), "{info}");
    assert!(info.contains("RW access update"), "{info}");
    assert_eq!(info.contains("@write @string @fast"), server.version() >= (7, 2), "{info}");
    server.expect(
        "COMMAND GETKEYS SEQNO.NEXT ORD%Y 6 -1 TZ UTC => ORD%Y
         COMMAND GETKEYSANDFLAGS SEQNO.PEEK ORD%Y 6 -1 => ORD%Y RO access
         COMMAND GETKEYS SEQNO.SCAN 0 MATCH A* => -ERR *
         COMMAND INFO SEQNO.INFO => seqno.info -2 readonly module fast 1 1 1 *",
    );
    let docs = server.call("COMMAND DOCS SEQNO.NEXT");
    for part in [
        "summary Issues the next",
        "name template type key",
        "name width type integer",
        "token TZ",
        "token WRAP",
        "token EXACT",
        "name seconds",
    ] {
        assert!(docs.contains(part), "{part} is not in {docs}");
    }
}

#[test]
fn replies_have_the_same_types_in_resp2_and_resp3() {
    let server = Server::start("");
    for (protocol, number) in [(2, "1"), (3, "2")] {
        let mut client = server.client();
        client.call(&format!("HELLO {protocol}"));
        assert_eq!(client.raw(&words("SEQNO.NEXT A 0 -1 FORMAT %(n)")), Value::BulkString(number.into()));
        assert_eq!(client.raw(&words("SEQNO.SEED A 0 -1")), Value::BulkString(number.into()));
        let info = client.raw(&words("SEQNO.INFO A"));
        assert!(if protocol == 2 { matches!(info, Value::Array(_)) } else { matches!(info, Value::Map(_)) });
        let scan = client.raw(&words("SEQNO.SCAN 0 COUNT 1000"));
        let Some([Value::BulkString(_), Value::Array(counters)]) = scan.as_sequence() else { panic!("{scan:?}") };
        assert!(if protocol == 2 {
            matches!(counters[..], [Value::Array(_)])
        } else {
            matches!(counters[..], [Value::Map(_)])
        });
    }
}

#[test]
fn it_runs_in_transactions_scripts_and_functions() {
    let server = Server::start("");
    let function = "#!lua name=orders\nredis.register_function('order', function(keys) return redis.call('SEQNO.NEXT', keys[1], 2, -1) end)";
    assert_eq!(text(&server.client().raw(&["FUNCTION", "LOAD", function])), "orders");
    server.expect(
        "MULTI => OK
         SEQNO.NEXT A%Y 2 -1 => QUEUED
         SEQNO.NEXT A%Y 2 -1 COUNT 2 => QUEUED
         EXEC => A202701 A202702 A202703
         EVAL \"return redis.call('SEQNO.NEXT',KEYS[1],ARGV[1],ARGV[2])\" 1 A%Y 2 -1 => A202704
         FCALL order 1 A%Y => A202705
         EVAL_RO \"return redis.call('SEQNO.PEEK',KEYS[1],2,-1)\" 1 A%Y => A202706
         EVAL_RO \"return redis.call('SEQNO.NEXT',KEYS[1],2,-1)\" 1 A%Y => -ERR *
         EVAL \"return redis.call('SEQNO.NEXT',KEYS[1],1,-1,'COUNT',9)\" 1 A%Y => -SEQFULL *",
    );
}

#[test]
fn watch_sees_a_number_but_not_a_refusal_or_a_peek() {
    let server = Server::start("");
    server.call("SEQNO.NEXT A%Y 1 -1");
    for (watched, call, outcome) in [
        ("A2027", "NEXT A%Y 1 -1", "(nil)"),
        ("A%Y", "NEXT A%Y 1 -1", "(nil)"),
        ("A2027", "NEXT A%Y 1 -1 COUNT 9", "PONG"),
        ("A2027", "PEEK A%Y 1 -1", "PONG"),
        ("A2027", "RESET A%Y", "(nil)"),
    ] {
        let mut watcher = server.client();
        watcher.call(&format!("WATCH {watched}"));
        server.call(&format!("SEQNO.{call}"));
        assert_eq!(watcher.pipeline(["MULTI", "PING", "EXEC"].map(words))[2], outcome, "{watched} and {call}");
    }
}

#[test]
fn client_side_caches_are_invalidated() {
    let server = Server::start("");
    let mut cache = server.client();
    cache.pipeline(["HELLO 3", "CLIENT TRACKING ON", "GET A2027", "SEQNO.PEEK A%Y 1 -1"].map(words));
    server.call("SEQNO.NEXT A%Y 1 -1");
    assert_eq!([text(&cache.read().unwrap()), text(&cache.read().unwrap())], ["A2027", "A%Y"]);
}

#[test]
fn keyspace_events_name_the_counters_key() {
    let server = Server::start("--notify-keyspace-events K$g");
    let mut listener = server.client();
    listener.call("PSUBSCRIBE __keyspace@3__:*");
    server.client().pipeline(
        ["SELECT 3", "SEQNO.NEXT A%Y 1 60", "SEQNO.NEXT A%Y 1 60 COUNT 9", "SEQNO.SEED A%Y 5 60", "SEQNO.RESET A%Y"]
            .map(words),
    );
    for event in ["incrby", "set", "del"] {
        assert_eq!(text(&listener.read().unwrap()), format!("pmessage __keyspace@3__:* __keyspace@3__:A2027 {event}"));
    }
}

#[test]
fn each_database_has_its_own_counters() {
    Server::start("").expect(
        "SEQNO.NEXT A 1 -1 COUNT 2 => A1 A2
         SELECT 9 => OK
         SEQNO.NEXT A 1 -1 => A1
         FLUSHALL => OK
         SEQNO.NEXT A 1 -1 => A2
         SELECT 0 => OK
         SEQNO.NEXT A 1 -1 => A3",
    );
}

#[test]
fn a_server_out_of_memory_refuses_numbers_but_still_peeks() {
    Server::start("--maxmemory 1").expect("SEQNO.NEXT A 1 -1 => -OOM * \n SEQNO.PEEK A 1 -1 => A1");
}

#[test]
fn held_replies_keep_their_place_in_a_pipeline() {
    let commands =
        ["SEQNO.NEXT A 1 -1", "GET A", "SEQNO.NEXT A 1 -1 COUNT 2", "SEQNO.SEED A 7 -1", "PING", "SEQNO.RESET A"];
    let server = Server::start("");
    assert_eq!(server.client().pipeline(commands.map(words)), ["A1", "1", "A2 A3", "7", "PONG", "OK"]);
    assert_eq!(server.figure("seqno_calls_waited"), 4);
}

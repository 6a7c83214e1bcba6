//! `SEQNO.SCAN` and `SEQNO.INFO`.

use std::collections::{BTreeMap, BTreeSet};

use redis::Value;

use crate::crashes::{bare_server, burst, next};
use crate::harness::{Client, Server, assert_refused, text, words};

pub type Fields = BTreeMap<String, String>;

fn fields(reply: &Value) -> Fields {
    reply.as_map_iter().expect("a map").map(|(name, value)| (text(name), text(value))).collect()
}

/// Walks to the end, and calls `between` after each step.
pub fn scan(client: &mut Client, options: &str, mut between: impl FnMut()) -> Vec<Fields> {
    let (mut cursor, mut found) = (String::from("0"), Vec::new());
    loop {
        let reply = client.raw(&words(&format!("SEQNO.SCAN {cursor} {options}")));
        let Some([next, Value::Array(counters)]) = reply.as_sequence() else { panic!("{reply:?}") };
        found.extend(counters.iter().map(fields));
        cursor = text(next);
        if cursor == "0" {
            return found;
        }
        between();
    }
}

fn keys(client: &mut Client, options: &str) -> String {
    let keys = BTreeSet::from_iter(scan(client, options, || ()).into_iter().map(|counter| counter["key"].clone()));
    Vec::from_iter(keys).join(" ")
}

#[test]
fn info_and_scan_give_their_fields_in_order() {
    Server::start("").expect(
        "SEQNO.SCAN 0 => 0 *
         SEQNO.NEXT K%Y%m- 5 -1 => K202701-00001
         SEQNO.INFO K%Y%m- => key K202701- last 1 ceiling 1 period-start 2027-01-01T00:00:00+00:00 \
            period-end 2027-02-01T00:00:00+00:00 expires-at (nil) timezone UTC \
            limit 99999 skipped-from (nil) skipped-to (nil) skipped-at (nil)
         SEQNO.SCAN 0 COUNT 1000 => 0 key K202701- last 1 ceiling 1 limit 99999 period-end 2027-02-01T00:00:00+00:00 \
            skipped-from (nil) skipped-to (nil) skipped-at (nil)
         SEQNO.INFO unused => key unused last (nil) ceiling (nil) period-start (nil) period-end (nil) \
            expires-at (nil) timezone UTC limit (nil) skipped-from (nil) skipped-to (nil) skipped-at (nil)",
    );
}

#[test]
fn a_gap_is_on_record_and_last_is_never_the_end_of_a_skip() {
    let mut server = bare_server().started();
    let looks = |server: &Server| {
        let mut client = server.client();
        [fields(&client.raw(&words("SEQNO.INFO C"))), scan(&mut client, "", || ()).remove(0)]
    };
    next(&server);
    server.expect("SEQNO.SKIP 100 => OK");
    assert!(looks(&server).iter().all(|look| look["last"] == "1"));
    assert_eq!(next(&server), 102);
    server.restart();
    for look in looks(&server) {
        assert_eq!([&look["last"], &look["skipped-from"], &look["skipped-to"]], ["102", "2", "101"]);
        assert!(look["skipped-at"].starts_with("2027-01-02T15:3"), "{look:?}");
    }

    let issued = burst(&server, 500);
    server.cut_power();
    server.run();
    let number = |look: &Fields, name: &str| look[name].parse::<u64>().unwrap();
    assert!(looks(&server).iter().all(|look| number(look, "last") <= issued), "{:?}", looks(&server));
    let after = next(&server);
    for look in looks(&server) {
        assert!(number(&look, "skipped-from") <= issued + 1 && number(&look, "skipped-to") == after - 1, "{look:?}");
    }
}

#[test]
fn scan_picks_by_database_pattern_and_fullness_and_finds_counters_without_keys() {
    let server = Server::start("");
    server.expect(
        "SEQNO.NEXT a:1 2 -1 COUNT 79 => a:101 *
         SEQNO.NEXT a:2 2 -1 COUNT 81 => a:201 *
         SEQNO.NEXT b:1 9 -1 START 1001 MAX 1010 COUNT 9 => b:1000001001 *
         SEQNO.NEXT b:2 9 -1 START 1001 MAX 1010 => b:2000001001
         SEQNO.NEXT 单*号 2 -1 COUNT 99 ONFULL WRAP => 单*号01 *
         SEQNO.NEXT reset 1 -1 => reset1
         SEQNO.RESET reset => OK
         FLUSHALL => OK
         SET plain 5 => OK
         SELECT 1 => OK
         SEQNO.NEXT elsewhere 1 -1 => elsewhere1",
    );
    let mut client = server.client();
    for (options, expected) in [
        ("", "a:1 a:2 b:1 b:2 单*号"),
        ("COUNT 1", "a:1 a:2 b:1 b:2 单*号"),
        ("MATCH a*", "a:1 a:2"),
        ("match ?:[^1] count 2", "a:2 b:2"),
        ("MATCH [a-b]:1", "a:1 b:1"),
        ("MATCH *\\**", "单*号"),
        ("MATCH nothing", ""),
        ("NEARFULL", "a:2 b:1"),
        ("NEARFULL MATCH b*", "b:1"),
    ] {
        assert_eq!(keys(&mut client, options), expected, "{options}");
    }
    assert_eq!(scan(&mut client, "MATCH b:1", || ())[0]["limit"], "1010");
    client.call("SELECT 1");
    assert_eq!(keys(&mut client, ""), "elsewhere");
}

#[test]
fn scan_misses_no_counter_while_others_come_and_go() {
    let server = Server::start("");
    let mut other = server.client();
    let take = |name: &str, at: usize| words(&format!("SEQNO.NEXT {name}{at}:%Y 4 86400"));
    other.pipeline((0..300).flat_map(|at| [take("goes", at), take("stays", at)]));
    let mut steps = 0;
    let found = scan(&mut server.client(), "MATCH stays* COUNT 40", || {
        if steps < 10 {
            other.pipeline((30 * steps..30 * (steps + 1)).map(|at| words(&format!("SEQNO.RESET goes{at}:%Y"))));
            other.pipeline((200 * steps..200 * (steps + 1)).map(|at| take("comes", at)));
        }
        steps += 1;
    });
    assert!(steps >= 10, "the scan took only {steps} steps");
    assert_eq!(BTreeSet::from_iter(found.iter().map(|counter| &counter["key"])).len(), 300);
}

#[test]
fn scan_works_on_a_replica() {
    let primary = Server::start("");
    let (replica, _proxy) = primary.replica();
    primary.expect("SEQNO.NEXT A 1 -1 => A1");
    replica.catch_up(&primary);
    replica.expect("SEQNO.SCAN 0 COUNT 1000 => 0 key A last 1 ceiling 1 *");
}

#[test]
fn a_bad_scan_is_refused_by_name_and_any_cursor_is_safe() {
    let server = Server::start("");
    server.call("SEQNO.NEXT A 1 -1");
    for (args, word) in
        [("x", "cursor"), ("-1", "cursor"), ("0 COUNT 0", "COUNT"), ("0 MATCH", "MATCH"), ("0 FULL", "FULL")]
    {
        assert_refused(&server.call(&format!("SEQNO.SCAN {args}")), "ERR", &[word]);
    }
    server.expect("SEQNO.SCAN 4000000000 => 0 *");
}

//! A running counter refuses a change that could print an earlier number, and nothing that lasts holds its secret.

use std::fs;

use crate::harness::{Clock, Cluster, Server, assert_refused, report_skipped, text, wait_until};

const SECRET: &str = "correct-horse-battery";

/// A template, the arguments that its counter runs with, and changes that it must refuse. `?` is the secret.
const COUNTERS: [(&str, &str, &[&str]); 4] = [
    (
        "{t}scrambled%Y",
        "6 -1 SCRAMBLE ?",
        &[
            "6 -1",
            "6 -1 SCRAMBLE ?2",
            "7 -1 SCRAMBLE ?",
            "6 -1 SCRAMBLE ? START 0",
            "6 -1 SCRAMBLE ? STEP 2",
            "6 -1 SCRAMBLE ? MAX 900000",
        ],
    ),
    ("{t}hex", "6 -1 ALPHABET 0123456789ABCDEF", &["6 -1", "6 -1 ALPHABET 0123456789ABCDE"]),
    (
        "{t}letters",
        "3 -1 FORMAT %(letter)%(n)",
        &["3 -1", "4 -1 FORMAT %(letter)%(n)", "3 -1 FORMAT %(letter)%(n) MAX 500"],
    ),
    ("{t}plain", "6 -1", &["6 -1 SCRAMBLE ?", "6 -1 ALPHABET 9876543210", "6 -1 FORMAT %(letter)%(n)"]),
];

/// Waits out `TRYAGAIN`, as a client does after a failover or a move.
fn call(server: &Server, command: &str, template: &str, arguments: &str) -> String {
    let mut reply = String::new();
    wait_until("the server takes calls", || {
        reply = server.call(&format!("SEQNO.{command} {template} {}", arguments.replace('?', SECRET)));
        !reply.starts_with("-TRYAGAIN")
    });
    reply
}

#[derive(Default)]
struct Issued(Vec<String>);

impl Issued {
    #[track_caller]
    fn take_one_of_each(&mut self, server: &Server) {
        for (template, arguments, _) in COUNTERS {
            let number = call(server, "NEXT", template, arguments);
            assert!(!number.starts_with('-') && !self.0.contains(&number), "{template}: {number}");
            self.0.push(number);
        }
    }

    /// The changes come first, before a sound call could remind the server of the style.
    #[track_caller]
    fn changes_are_refused_and_counters_go_on(&mut self, server: &Server) {
        for (template, _, changes) in COUNTERS {
            for (change, command) in changes.iter().flat_map(|change| [(change, "PEEK"), (change, "NEXT")]) {
                let reply = call(server, command, template, change);
                assert!(reply.starts_with("-ERR ") && reply.contains("SEQNO.RESET"), "{template} {change}: {reply}");
                assert!(!reply.contains(SECRET), "{reply}");
            }
        }
        self.take_one_of_each(server);
    }
}

#[test]
fn a_change_is_refused_through_lost_keys_seeding_and_restarts() {
    let (mut server, mut issued) = (Server::start(""), Issued::default());
    issued.take_one_of_each(&server);
    issued.changes_are_refused_and_counters_go_on(&server);
    server.expect("FLUSHALL => OK");
    issued.changes_are_refused_and_counters_go_on(&server);
    COUNTERS.iter().for_each(|(template, ..)| assert_eq!(call(&server, "SEED", template, "100 -1"), "100"));
    issued.changes_are_refused_and_counters_go_on(&server);
    server.restart();
    issued.changes_are_refused_and_counters_go_on(&server);
    server.crash_and_restart();
    issued.changes_are_refused_and_counters_go_on(&server);
}

#[test]
fn a_change_is_refused_after_a_failover() {
    for replica_joins_late in [false, true] {
        let (mut primary, mut issued) = (Server::start(""), Issued::default());
        if replica_joins_late {
            issued.take_one_of_each(&primary);
        }
        let (replica, _proxy) = primary.replica();
        if !replica_joins_late {
            issued.take_one_of_each(&primary);
        }
        primary.kill();
        replica.expect("REPLICAOF NO ONE => OK");
        issued.changes_are_refused_and_counters_go_on(&replica);
    }
}

#[test]
fn a_change_is_refused_after_a_slot_move() {
    let (cluster, mut issued) = (Cluster::start(&Clock::at(Clock::USUAL)), Issued::default());
    issued.take_one_of_each(&cluster.nodes[cluster.owner("t")]);
    cluster.move_classically("t");
    issued.changes_are_refused_and_counters_go_on(&cluster.nodes[cluster.owner("t")]);
    if cluster.can_move_atomically() {
        cluster.move_atomically("t");
        issued.changes_are_refused_and_counters_go_on(&cluster.nodes[cluster.owner("t")]);
    } else {
        report_skipped("this server moves no slot atomically");
    }
}

#[test]
fn a_new_period_or_a_reset_is_free_to_change() {
    let server = Server::start("");
    server.expect(
        "SEQNO.NEXT A%Y 2 -1 ALPHABET xyz => A2027xy
         SEQNO.NEXT A%Y 3 -1 ALPHABET xyz STEP 2 => A2027xyx
         SEQNO.NEXT A%Y 2 -1 AT 2028-01-01 => A202801
         SEQNO.RESET A%Y => OK
         SEQNO.NEXT A%Y 2 -1 ALPHABET abc => A2027ab
         SEQNO.NEXT D%d- 2 1 ALPHABET xyz => D02-xy
         SEQNO.NEXT U 2 60 ALPHABET xyz => Uxy",
    );
    assert_refused(&server.call("SEQNO.NEXT A%Y 2 -1 ALPHABET xyz"), "ERR", &["SEQNO.RESET"]);
    // These two start again under the same key.
    server.clock().pass(31 * 86_400);
    server.expect("SEQNO.NEXT D%d- 2 1 => D02-01 \n SEQNO.NEXT U 2 60 => U01");
}

#[test]
fn the_secret_is_in_no_log_slowlog_monitor_or_file() {
    let mut server = Server::start("--appendonly yes --slowlog-log-slower-than 0 --loglevel debug --rdbcompression no");
    let (mut replica, _proxy) = server.replica();
    let mut monitor = server.client();
    assert_eq!(monitor.call("MONITOR"), "OK");

    let calls = [
        "SEQNO.NEXT A 6 -1 SCRAMBLE ?",
        "SEQNO.NEXT A 6 -1 SCRAMBLE ?",
        "SEQNO.NEXT A 6 -1 ONCE t 60 scramble ? EXACT",
        "SEQNO.NEXT A 6 -1 ONCE t 60 scramble ? EXACT",
        "SEQNO.PEEK A 6 -1 SCRAMBLE ?",
        "SEQNO.NEXT A 7 -1 SCRAMBLE ?",
        "SEQNO.NEXT A 6 -1 COUNT x SCRAMBLE ?",
        "SEQNO.NEXT A 6 -1 FORMAT SCRAMBLE ?",
        "SEQNO.SEED A 6 -1 SCRAMBLE ?",
        "SEQNO.INFO A TZ UTC SCRAMBLE ?",
        "SEQNO.RESET A TZ UTC SCRAMBLE ?",
        "MULTI",
        "SEQNO.NEXT A 6 -1 SCRAMBLE ?",
        "EXEC",
    ];
    let mut client = server.client();
    let replies = calls.map(|call| client.call(&call.replace('?', SECRET)));
    assert!(replies[13].starts_with('A'), "{replies:?}");
    client.call("ECHO the-end");

    let watched: Vec<_> = std::iter::repeat_with(|| text(&monitor.read().unwrap()))
        .take_while(|line| !line.contains("the-end"))
        .collect();
    let mut shown =
        vec![("MONITOR".to_string(), watched.join("\n")), ("SLOWLOG".into(), server.call("SLOWLOG GET -1"))];
    assert!(shown.iter().all(|(_, text)| text.contains("SCRAMBLE")), "{shown:?}");
    shown.extend([("replies".into(), replies.join("\n")), ("log".into(), server.log() + &replica.log())]);

    replica.catch_up(&server);
    server.save();
    let mut paths = vec![server.path(""), replica.path("")];
    replica.stop();
    server.stop();
    while let Some(path) = paths.pop() {
        match fs::read_dir(&path) {
            Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => {
                shown.push((path.display().to_string(), String::from_utf8_lossy(&fs::read(&path).unwrap()).into()))
            }
        }
    }
    for file in ["seqno.ledger", "dump.rdb", ".incr.aof"] {
        assert!(shown.iter().any(|(place, _)| place.ends_with(file)), "no {file} was read");
    }
    for (place, text) in shown {
        assert_eq!(text.lines().find(|line| line.contains(SECRET)), None, "in {place}");
    }
}

#[test]
fn the_secret_is_hidden_in_a_call_of_three_arguments() {
    let server = Server::start("--slowlog-log-slower-than 0");
    for command in ["NEXT", "PEEK", "SEED", "INFO", "RESET"] {
        assert_refused(&server.call(&format!("SEQNO.{command} A SCRAMBLE {SECRET}")), "ERR", &["SCRAMBLE"]);
    }
    let slowlog = server.call("SLOWLOG GET -1");
    assert!(slowlog.contains("SCRAMBLE") && !slowlog.contains(SECRET), "{slowlog}");
}

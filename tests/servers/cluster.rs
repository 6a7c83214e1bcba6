//! Redis Cluster: key names, and slots that move.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::scope;

use crate::harness::{Clock, Cluster, assert_refused, program, report_skipped, wait_until};

#[test]
fn every_key_lives_in_its_templates_slot() {
    let cluster = Cluster::start(&Clock::at(Clock::USUAL));
    for (template, key) in [
        ("ORD%Y", "ORD2027{ORD%Y}"),
        ("plain", "plain"),
        ("{s7}%Y", "{s7}2027"),
        ("%Y{s7}", "2027{s7}"),
        ("5%%", "5%{5%%}"),
    ] {
        cluster.nodes[cluster.owner(template)].expect(&format!(
            "SEQNO.NEXT {template} 1 -1 FORMAT %(n) ONCE }}t{{ 60 => 1
             EVAL \"return redis.call('SEQNO.NEXT',KEYS[1],1,-1,'FORMAT','%(n)')\" 1 {template} => 2
             GET {key} => 2
             SEQNO.INFO {template} => key {key} last 2 *"
        ));
        assert_eq!(cluster.slot(key), cluster.slot(template));
    }
    for (call, cause) in [
        ("{%Y}A 1 -1", "inside"),
        ("A{%Y 1 -1", "stray"),
        ("A}%Y 1 -1", "stray"),
        ("{}A%Y 1 -1", "empty"),
        ("A} 1 -1 ONCE t 9", "stray"),
    ] {
        let node = &cluster.nodes[cluster.owner(call.split(' ').next().unwrap())];
        assert_refused(&node.call(&format!("SEQNO.NEXT {call}")), "ERR", &["template", cause]);
    }
}

#[test]
fn a_counter_and_its_token_wait_out_a_move_and_follow_it() {
    let cluster = Cluster::start(&Clock::at(Clock::USUAL));
    for template in ["ORD%Y", "plain"] {
        let (slot, from) = (cluster.slot(template), cluster.owner(template));
        let to = (from + 1) % 3;
        let call = |options: &str| format!("SEQNO.NEXT {template} 1 -1 FORMAT %(n) {options}");
        cluster.nodes[from].expect(&format!("{} => 1", call("ONCE t 600")));
        cluster.begin_move(&slot, from, to);
        for options in ["ONCE t 600", "ONCE u 600"] {
            cluster.nodes[to].expect(&format!("ASKING => OK \n {} => -TRYAGAIN *", call(options)));
        }
        if template == "plain" {
            cluster.nodes[from].expect(&format!("{} => -TRYAGAIN *", call("ONCE u 600")));
        } else {
            cluster.nodes[to].expect(&format!("ASKING => OK \n {} => -TRYAGAIN *", call("")));
            cluster.nodes[to].expect(&format!(
                "ASKING => OK \n EVAL \"return redis.call('SEQNO.NEXT',KEYS[1],1,-1)\" 1 {template} => -TRYAGAIN *"
            ));
        }
        cluster.finish_move(&slot, from, to);
        assert_eq!(["t", "u"].map(|token| cluster.call(template, &call(&format!("ONCE {token} 600")))), ["1", "2"]);
    }
}

/// The numbers that one `redis-cli -c` gets from a hundred calls.
fn through_cli(port: u16, call: &str) -> Vec<u64> {
    let mut cli = Command::new(program("cli"));
    let mut cli =
        cli.args(["-c", "-p", &port.to_string()]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    cli.stdin.take().unwrap().write_all(format!("{call}\n").repeat(100).as_bytes()).unwrap();
    let output = String::from_utf8(cli.wait_with_output().unwrap().stdout).unwrap();
    let is_noise = |line: &&str| line.is_empty() || line.starts_with("->") || line.starts_with("TRYAGAIN");
    output.lines().filter(|line| !is_noise(line)).map(|line| line.parse().expect(line)).collect()
}

fn issues_without_duplicate_or_gap(cluster: &Cluster, move_slot: fn(&Cluster, &str)) {
    // With a replica, ceilings travel in the stream that an atomic move also reads.
    let _replica = cluster.replica_of(cluster.owner("ORD%Y%m%d"));
    for (template, options, step) in [("ORD%Y%m%d", "", 1), ("plain", "COUNT 3 STEP 2 ONFULL GROW", 2)] {
        let (call, stop) = (format!("SEQNO.NEXT {template} 9 86400 FORMAT %(n) {options}"), AtomicBool::new(false));
        let mut numbers: Vec<_> = scope(|scope| {
            let load =
                || std::iter::from_fn(|| (!stop.load(SeqCst)).then(|| through_cli(cluster.nodes[0].port, &call)));
            let clients = [(); 3].map(|()| scope.spawn(move || load().flatten().collect::<Vec<_>>()));
            let moves = scope.spawn(|| {
                for _ in 0..4 {
                    let owner = &cluster.nodes[cluster.owner(template)];
                    let issued = owner.figure("seqno_issued");
                    wait_until("the owner issues", || owner.figure("seqno_issued") > issued + 300);
                    move_slot(cluster, template);
                }
            });
            let moved = moves.join();
            stop.store(true, SeqCst);
            moved.unwrap();
            clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
        });
        numbers.sort_unstable();
        assert!(numbers.len() > 1000 && numbers.iter().enumerate().all(|(at, &number)| number == 1 + at as u64 * step));
    }
}

#[test]
fn a_classic_slot_move_under_load_leaves_no_duplicate_and_no_gap() {
    issues_without_duplicate_or_gap(&Cluster::start(&Clock::at(Clock::USUAL)), Cluster::move_classically);
}

#[test]
fn an_atomic_slot_move_under_load_leaves_no_duplicate_and_no_gap() {
    let cluster = Cluster::start(&Clock::at(Clock::USUAL));
    if cluster.can_move_atomically() {
        let call = "SEQNO.NEXT T%Y 1 -1 ONCE t 600";
        assert_eq!(cluster.call("T%Y", call), "T20271");
        cluster.move_atomically("T%Y");
        assert_eq!([call, "SEQNO.NEXT T%Y 1 -1"].map(|call| cluster.call("T%Y", call)), ["T20271", "T20272"]);
        issues_without_duplicate_or_gap(&cluster, Cluster::move_atomically);
    } else {
        report_skipped("this server moves no slot atomically");
    }
}

#[test]
fn a_restarted_node_hands_over_the_mark_of_a_key_that_is_behind() {
    let mut cluster = Cluster::start(&Clock::at(Clock::USUAL));
    let at = cluster.owner("A%Y");
    let node = &mut cluster.nodes[at];
    node.expect("SEQNO.NEXT A%Y 1 -1 => A20271 \n SAVE => OK \n SEQNO.NEXT A%Y 1 -1 => A20272");
    node.crash_and_restart();
    cluster.move_classically("A%Y");
    assert_eq!(cluster.call("A%Y", "SEQNO.NEXT A%Y 1 -1"), "A20273");
}

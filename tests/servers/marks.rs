//! What raises, restarts, skips and forgets a counter.

use std::time::{Duration, Instant};

use crate::harness::{Server, assert_refused, wait_until, words};

#[test]
fn a_lost_key_is_healed_and_seed_only_raises() {
    Server::start("").expect(
        "SEQNO.SEED A 41 -1 => 41
         DEL A => 1
         SEQNO.NEXT A 3 -1 => A042
         SEQNO.SEED A 500 -1 => 500
         SEQNO.SEED A 0 -1 => 500
         FLUSHALL => OK
         SEQNO.SEED A 0 60 => 500
         TTL A => 60
         SEQNO.NEXT A 3 -1 => A501",
    );
}

#[test]
fn a_call_that_spells_out_the_date_does_not_shorten_the_mark() {
    let server = Server::start("");
    server.expect("SEQNO.NEXT A%Y 1 60 => A20271 \n SEQNO.NEXT A2027 1 1 => A20272");
    server.clock().pass(3600);
    server.expect("GET A2027 => (nil) \n SEQNO.NEXT A%Y 1 60 => A20273");
}

#[test]
fn reset_and_flush_reach_the_replica_and_survive_a_restart() {
    let ways = ["SEQNO.RESET A%Y => OK \n SEQNO.RESET B => OK", "FLUSHALL => OK \n SEQNO.FLUSH => OK"];
    for (restarts, promotes) in ways.into_iter().flat_map(|way| [(way, false), (way, true)]) {
        let mut primary = Server::start("--appendonly yes");
        let (mut replica, _proxy) = primary.replica();
        primary.expect("SEQNO.NEXT A%Y 3 60 => A2027001 \n SEQNO.NEXT B 3 -1 => B001");
        primary.expect(restarts);
        if promotes {
            // The reply shows that the promotion is on the disk. A server that is killed before then is stale.
            replica.expect("REPLICAOF NO ONE => OK \n SEQNO.NEXT other 1 -1 => other1");
            replica.save();
            replica.crash_and_restart();
        } else {
            primary.crash_and_restart();
            replica.become_keeper(&primary);
        }
        let server = if promotes { replica } else { primary };
        server.expect("SEQNO.NEXT A%Y 3 60 => A2027001 \n SEQNO.NEXT B 3 -1 => B001");
    }
}

#[test]
fn flush_alone_restarts_nothing_and_reset_reopens_an_ended_period() {
    Server::start("").expect(
        "SEQNO.NEXT A 1 -1 => A1
         SEQNO.FLUSH => OK
         SEQNO.NEXT A 1 -1 => A2
         SEQNO.SEED B%Y 5 60 AT 2020-01-01 => 5
         SEQNO.RESET B%Y AT 2020-01-01 => OK
         SEQNO.NEXT B%Y 1 60 AT 2020-01-01 => B20201",
    );
}

#[test]
fn the_internal_command_is_refused_from_clients_and_scripts() {
    let primary = Server::start("");
    let (replica, _proxy) = primary.replica();
    primary.expect("SEQNO.NEXT A 1 -1 => A1");
    replica.catch_up(&primary);
    for server in [&primary, &replica] {
        assert_refused(&server.call("SEQNO.MARKS FLUSH x"), "ERR", &["internal"]);
        assert_refused(&server.call("EVAL \"return redis.call('SEQNO.MARKS','FLUSH','')\" 0"), "ERR", &["not allowed"]);
        assert_eq!(server.figure("seqno_counters"), 1);
    }
}

/// A replica that is promoted after it has seen `seen` but not `lost`.
fn after_failover(options: &str, seen: impl Fn(&Server), lost: impl Fn(&Server)) -> Server {
    let options = format!("--repl-timeout 9999999 {options}");
    let mut primary = Server::start(&options);
    let replica = primary.sibling(&options).started();
    let proxy = replica.follow(&primary);
    seen(&primary);
    replica.catch_up(&primary);
    proxy.stall();
    lost(&primary);
    primary.kill();
    replica.expect("REPLICAOF NO ONE => OK");
    replica
}

#[test]
fn a_quiet_counter_skips_nothing_in_a_failover_and_new_ones_start_at_1() {
    let one_a_minute = |primary: &Server| {
        for _ in 0..5 {
            primary.clock().pass(60);
            primary.expect("SEQNO.NEXT D%F- 4 86400 => D2027-01-02-*");
        }
    };
    let promoted = after_failover("", one_a_minute, |_| {});
    promoted.expect("SEQNO.NEXT D%F- 4 86400 => D2027-01-02-0006 \n SEQNO.NEXT new%F- 4 86400 => new2027-01-02-0001");
    promoted.clock().set("2027-01-03T00:00:00Z");
    promoted.expect("SEQNO.NEXT D%F- 4 86400 => D2027-01-03-0001");
}

#[test]
fn a_period_that_begins_seconds_after_the_promotion_starts_at_1() {
    let before_midnight = |primary: &Server| {
        primary.clock().set("2027-01-02T23:59:45Z");
        primary.client().pipeline(vec![words("SEQNO.NEXT D%F- 4 86400"); 100]);
    };
    let promoted = after_failover("", before_midnight, |_| {});
    promoted.clock().set("2027-01-03T00:00:00Z");
    promoted.expect("SEQNO.NEXT D%F- 4 86400 => D2027-01-03-0001");
}

#[test]
fn a_window_of_0_skips_nothing() {
    let busy = |primary: &Server| _ = primary.client().pipeline(vec![words("SEQNO.NEXT A 6 -1"); 90]);
    after_failover("--seqno.failover-window 0", busy, |_| {}).expect("SEQNO.NEXT A 6 -1 => A000091");
}

#[test]
fn a_skip_takes_at_most_a_tenth_of_what_is_left_of_the_range() {
    let calls = ["SEQNO.NEXT A 3 -1 FORMAT %(n)", "SEQNO.NEXT B 9 -1 MAX 999 FORMAT %(n)"];
    let busy = |primary: &Server| _ = primary.client().pipeline(calls.repeat(499).into_iter().map(words));
    let promoted = after_failover("", busy, |_| {});
    for call in calls {
        let number: u32 = promoted.call(call).parse().unwrap();
        assert!((500..=550).contains(&number), "{call} answered {number}");
    }
}

#[test]
fn every_option_keeps_its_numbers_apart_through_a_kill_and_a_failover() {
    let calls = [
        "A%F 6 60 FORMAT %(n)%(luhn)/%F",
        "B%(fystart) 6 60 FISCAL 04-01 TZ Asia/Kolkata",
        "C%F 6 -1 AT 2026-05-05 DAYSTART 04:00",
        "D 6 3600 COUNT 3",
        "E 9 -1 START 1000 STEP 1000",
        "F 1 -1 ONFULL GROW",
        "G 6 -1 ONFULL WRAP",
        "H%F 6 60 ONCE ? 600",
    ];
    let (numbers, tokens) = (std::cell::RefCell::new(Vec::new()), std::cell::Cell::new(0));
    let issue = |server: &Server, may_be_refused: bool| {
        for call in calls.repeat(30) {
            let reply = server
                .call(&format!("SEQNO.NEXT {}", call.replace('?', &tokens.replace(tokens.get() + 1).to_string())));
            if may_be_refused && reply.starts_with("-TRYAGAIN") {
                continue;
            }
            assert!(!reply.starts_with('-'), "{reply}");
            numbers.borrow_mut().extend(words(&reply));
        }
    };
    let mut promoted = after_failover("", |primary| issue(primary, false), |primary| issue(primary, true));
    promoted.expect("SEQNO.NEXT H%F 6 60 ONCE 7 600 => H2027-01-02000001");
    issue(&promoted, false);
    promoted.crash_and_restart();
    issue(&promoted, false);
    let mut numbers = numbers.into_inner();
    numbers.sort();
    assert!(numbers.len() > 900 && numbers.windows(2).all(|pair| pair[0] != pair[1]), "{numbers:?}");
}

#[test]
fn a_per_second_template_keeps_a_bounded_number_of_marks() {
    let server = Server::start("--hz 100");
    let mut client = server.client();
    for _ in 0..5 {
        for _ in 0..60 {
            server.clock().pass(60);
            let replies = client.pipeline((0..10).map(|tenant| words(&format!("SEQNO.NEXT S{tenant}:%s- 1 1"))));
            assert!(replies.iter().all(|reply| reply.ends_with("-1")), "{replies:?}");
        }
        // A mark outlives its second by an hour, in which 600 are made.
        wait_until("old marks are dropped", || server.figure("seqno_counters") < 800);
    }
}

#[test]
fn a_clock_inside_a_forgotten_period_is_refused_until_it_leaves() {
    let server = Server::start("");
    let (clock, call) = (server.clock(), "SEQNO.NEXT M%FT%R- 1 1");
    let use_and_forget = |instant: &str| {
        clock.set(instant);
        assert!(server.call(call).ends_with("-1"));
        clock.pass(2 * 3600);
        wait_until("the mark is dropped", || server.figure("seqno_counters") == 0 && server.call("KEYS M*").is_empty());
    };
    use_and_forget("2027-01-02T12:00:00Z");
    use_and_forget("2027-01-12T12:00:00Z");
    for forgotten in ["2027-01-02T12:00:00Z", "2027-01-12T12:00:00Z"] {
        clock.set(forgotten);
        server.call("FLUSHALL");
        assert_refused(&server.call(call), "SEQCLOSED", &["clock", "SEQNO.SEED"]);
    }
    clock.set("2027-01-02T16:00:00Z");
    assert_eq!(server.call(call), "M2027-01-02T16:00-1");
}

#[test]
fn at_max_counters_ended_periods_give_way_and_running_ones_go_on() {
    let server = Server::start("--seqno.max-counters 3");
    server.expect("SEQNO.NEXT A 1 -1 => A1 \n SEQNO.NEXT B%Y 1 60 => B20271 \n SEQNO.NEXT C%F 1 60 => C2027-01-021");
    assert_refused(&server.call("SEQNO.NEXT D 1 -1"), "ERR", &["seqno.max-counters"]);
    server.expect("EXISTS D => 0 \n SEQNO.NEXT A 1 -1 => A2");
    server.clock().pass(86_400);
    wait_until("the day's mark has given way", || server.figure("seqno_counters") == 2);
    server.expect(
        "SEQNO.NEXT D 1 -1 => D1
         SEQNO.NEXT E 1 -1 => -ERR no room*
         FLUSHALL => OK
         SEQNO.NEXT B%Y 1 60 => B20272
         CONFIG SET seqno.max-counters 4 => OK
         SEQNO.NEXT E 1 -1 => E1",
    );
}

#[test]
fn a_replica_that_joins_while_the_clock_is_ahead_keeps_the_marks() {
    let primary = Server::start("");
    primary.expect("SEQNO.NEXT D%F- 4 60 => D2027-01-02-0001");
    primary.clock().step(10 * 86_400);
    let (replica, _proxy) = primary.replica();
    wait_until("the replica has the mark", || replica.figure("seqno_counters") == 1);
    primary.clock().pass(60);
    // Long enough for a few sweeps.
    std::thread::sleep(std::time::Duration::from_millis(500));
    primary.clock().set("2027-01-02T16:00:00Z");
    replica.expect("REPLICAOF NO ONE => OK \n SEQNO.NEXT D%F- 4 60 => D2027-01-02-0002");
}

#[test]
fn an_undated_counter_outlives_a_jump_of_the_clock_after_a_restart_but_not_its_ttl() {
    for (end, jumps_while_down) in
        [(Server::stop as fn(&mut Server), false), (Server::kill, false), (Server::stop, true)]
    {
        let mut server = Server::start("");
        server.expect("SEQNO.NEXT U 4 3600 => U0001");
        end(&mut server);
        server.clock().step(if jumps_while_down { 10 * 86_400 } else { 0 });
        server.run();
        server.clock().step(10 * 86_400);
        server.expect("GET U => (nil) \n SEQNO.NEXT U 4 3600 => U0002");
        server.clock().pass(3700);
        server.expect("SEQNO.NEXT U 4 3600 => U0001");
    }
}

#[test]
fn a_zone_that_moves_west_does_not_repeat_the_minutes_that_it_meets_again() {
    let call = "SEQNO.NEXT M%FT%R- 1 60";
    // The second minute is met again while its mark is kept, and the first when it need not be.
    for (hours, zone) in [(8, "UTC"), (1, "+07:00")] {
        let mut server = Server::new("--hz 100 --seqno.timezone Asia/Shanghai");
        server.clock().set("2027-01-02T15:30:00Z");
        server.run();
        assert_eq!(server.call(call), "M2027-01-02T23:30-1");
        server.clock().pass(hours * 3600);
        let passed = Instant::now();
        wait_until("the mark has had time to go", || {
            server.figure("seqno_counters") == 0 || passed.elapsed() > Duration::from_millis(500)
        });
        server.options = words(&format!("--seqno.timezone {zone}"));
        server.expect(&format!("CONFIG SET seqno.timezone {zone} => OK"));
        let mut expected = 2..;
        for _ in 0..2 {
            let reply = server.call(call);
            let goes_on = format!("M2027-01-02T23:30-{}", expected.next().unwrap());
            assert!(reply == goes_on || reply.starts_with("-SEQCLOSED "), "{reply} in {zone}");
            server.restart();
        }
    }
}

#[test]
fn under_maxmemory_new_counters_are_refused_before_marks_crowd_out_the_keys() {
    let server = Server::start("--save \"\" --maxmemory 4mb --maxmemory-policy allkeys-lru");
    // A script spares the test 300,000 replies.
    let script = "local refused, last = 0 for at = ARGV[1], ARGV[1] + 999 do \
        local reply = redis.pcall('SEQNO.NEXT', 'shop' .. at .. ':%Y', 6, 86400) \
        if reply.err then refused, last = refused + 1, reply.err end end return {refused, last}";
    let mut client = server.client();
    let replies = Vec::from_iter((0..300).map(|at| client.call(&format!("EVAL \"{script}\" 0 {}", at * 1000))));
    assert_eq!(replies[0], "0");
    assert!(replies[299].starts_with("1000 ERR") && replies[299].contains("maxmemory"), "{}", replies[299]);

    let writes = client.pipeline((0..1000).map(|at| words(&format!("SET key{at} value"))));
    assert!(writes.iter().all(|reply| reply == "OK") && client.call("DBSIZE").parse::<u32>().unwrap() >= 1000);
    server.expect("SEQNO.NEXT shop0:%Y 6 86400 => shop0:2027000002");
}

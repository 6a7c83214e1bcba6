//! What raises, restarts, skips and forgets a counter.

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
    for restarts in ["SEQNO.RESET A%Y => OK \n SEQNO.RESET B => OK", "FLUSHALL => OK \n SEQNO.FLUSH => OK"] {
        let mut primary = Server::start("--appendonly yes");
        let (mut replica, _proxy) = primary.replica();
        primary.expect("SEQNO.NEXT A%Y 3 60 => A2027001 \n SEQNO.NEXT B 3 -1 => B001");
        primary.expect(restarts);
        replica.catch_up(&primary);
        replica.expect("REPLICAOF NO ONE => OK");
        for server in [&mut primary, &mut replica] {
            server.save();
            server.crash_and_restart();
            server.expect("SEQNO.NEXT A%Y 3 60 => A2027001 \n SEQNO.NEXT B 3 -1 => B001");
        }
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
fn a_slow_counter_skips_about_100_and_later_periods_start_at_1() {
    let one_a_minute = |primary: &Server| {
        for _ in 0..5 {
            primary.call("SEQNO.NEXT D%F- 4 86400");
            primary.clock().pass(60);
            // The module reads its own clock on the server's tick, and syncs on the same one.
            primary.call("SEQNO.NEXT other 0 -1");
            let minute = primary.clock().now().timestamp() - 30;
            wait_until("the module has seen the minute pass", || primary.figure("seqno_ledger_last_sync") > minute);
        }
    };
    let promoted = after_failover("", one_a_minute, |_| {});
    promoted.expect("SEQNO.NEXT D%F- 4 86400 => D2027-01-02-0127 \n SEQNO.NEXT new%F- 4 86400 => new2027-01-02-0001");
    promoted.clock().set("2027-01-03T00:00:00Z");
    promoted.expect("SEQNO.NEXT D%F- 4 86400 => D2027-01-03-0001");
}

#[test]
fn a_period_that_begins_seconds_after_the_promotion_starts_at_1() {
    let before_midnight = |primary: &Server| {
        primary.clock().set("2027-01-02T23:59:45Z");
        primary.call("SEQNO.NEXT D%F- 4 86400");
    };
    let promoted = after_failover("", before_midnight, |_| {});
    promoted.clock().set("2027-01-03T00:00:00Z");
    promoted.expect("SEQNO.NEXT D%F- 4 86400 => D2027-01-03-0001");
}

#[test]
fn a_window_of_0_skips_nothing() {
    let promoted =
        after_failover("--seqno.failover-window 0", |primary| _ = primary.call("SEQNO.NEXT A 3 -1 COUNT 90"), |_| {});
    promoted.expect("SEQNO.NEXT A 3 -1 => A091");
}

#[test]
fn a_skip_takes_at_most_half_of_what_is_left_of_the_width() {
    let promoted = after_failover(
        "",
        |primary| {
            primary.expect(
                "SEQNO.SEED A 978 -1 => 978 \n SEQNO.NEXT A 3 -1 => A979 \n SEQNO.NEXT B 4 -1 COUNT 999 => B0001 *",
            )
        },
        |_| {},
    );
    promoted.expect("SEQNO.NEXT A 3 -1 => A990 \n SEQNO.NEXT B 4 -1 => B5500");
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
    let issue = |server: &Server| {
        for call in calls.repeat(15) {
            let reply = server
                .call(&format!("SEQNO.NEXT {}", call.replace('?', &tokens.replace(tokens.get() + 1).to_string())));
            assert!(!reply.starts_with('-'), "{reply}");
            numbers.borrow_mut().extend(words(&reply));
        }
    };
    let mut promoted = after_failover("", issue, issue);
    promoted.expect("SEQNO.NEXT H%F 6 60 ONCE 7 600 => H2027-01-02000001");
    issue(&promoted);
    promoted.crash_and_restart();
    issue(&promoted);
    let mut numbers = numbers.into_inner();
    numbers.sort();
    assert!(numbers.len() == 600 && numbers.windows(2).all(|pair| pair[0] != pair[1]), "{numbers:?}");
}

#[test]
fn a_per_second_template_keeps_a_bounded_ledger() {
    let server = Server::start("--hz 100");
    let mut client = server.client();
    for _ in 0..20 {
        for _ in 0..1000 {
            server.clock().pass(1);
            assert!(client.call("SEQNO.NEXT S%s- 1 1").starts_with('S'));
        }
        wait_until("old marks are dropped", || server.figure("seqno_counters") < 5200);
    }
    assert!(server.figure("seqno_ledger_bytes") < 600_000);
}

#[test]
fn a_clock_inside_a_forgotten_period_is_refused_until_it_leaves() {
    let server = Server::start("");
    let (clock, call) = (server.clock(), "SEQNO.NEXT M%FT%R- 1 1");
    let use_and_forget = |instant: &str| {
        clock.set(instant);
        assert!(server.call(call).ends_with("-1"));
        clock.pass(2 * 3600);
        wait_until("the mark is dropped", || server.figure("seqno_counters") == 0 && server.call("KEYS *").is_empty());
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
    replica.expect("REPLICAOF NO ONE => OK \n SEQNO.NEXT D%F- 4 60 => D2027-01-02-0127");
}

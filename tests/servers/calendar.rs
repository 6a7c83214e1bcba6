//! Prefixes, periods and expiry as the server's clock moves.

use crate::harness::{Server, assert_refused};

/// Each line is an instant, a call and its reply.
#[track_caller]
fn at_times(server: &Server, script: &str) {
    for line in script.lines() {
        let (instant, call) = line.trim().split_once(' ').unwrap();
        server.clock().set(instant);
        server.expect(call);
    }
}

#[test]
fn the_prefix_turns_with_the_day_the_month_the_year_and_the_leap_day() {
    at_times(
        &Server::start(""),
        "2027-01-31T23:59:57Z SEQNO.NEXT D%Y%m%d- 1 1 => D20270131-1
         2027-01-31T23:59:58Z SEQNO.NEXT D%Y%m%d- 1 1 => D20270131-2
         2027-01-31T23:59:58Z SEQNO.NEXT M%Y%m- 1 1 => M202701-1
         2027-02-01T00:00:00Z SEQNO.NEXT D%Y%m%d- 1 1 => D20270201-1
         2027-02-01T00:00:00Z SEQNO.NEXT M%Y%m- 1 1 => M202702-1
         2027-03-31T23:59:58Z SEQNO.NEXT Q%Y%q- 1 1 => Q20271-1
         2027-04-01T00:00:00Z SEQNO.NEXT Q%Y%q- 1 1 => Q20272-1
         2027-12-31T23:59:58Z SEQNO.NEXT Y%y- 1 1 => Y27-1
         2028-01-01T00:00:00Z SEQNO.NEXT Y%y- 1 1 => Y28-1
         2028-02-28T23:59:58Z SEQNO.NEXT D%Y%m%d- 1 1 => D20280228-1
         2028-02-29T00:00:00Z SEQNO.NEXT D%Y%m%d- 1 1 => D20280229-1
         2028-02-29T23:59:58Z SEQNO.NEXT D%Y%m%d- 1 1 => D20280229-2
         2028-03-01T00:00:00Z SEQNO.NEXT D%Y%m%d- 1 1 => D20280301-1
         2028-12-31T12:00:00Z SEQNO.NEXT J%Y%j- 1 1 => J2028366-1",
    );
}

#[test]
fn iso_week_53_runs_over_new_year() {
    at_times(
        &Server::start(""),
        "2026-12-28T00:00:00Z SEQNO.NEXT %G-W%V- 1 1 => 2026-W53-1
         2027-01-03T23:59:58Z GET 2026-W53- => 1
         2027-01-03T23:59:58Z SEQNO.NEXT %G-W%V- 1 1 => 2026-W53-2
         2027-01-04T00:00:00Z SEQNO.NEXT %G-W%V- 1 1 => 2027-W01-1",
    );
}

#[test]
fn daylight_saving_changes_restart_nothing() {
    at_times(
        &Server::start("--seqno.timezone America/New_York"),
        "2026-11-01T00:10:00-04:00 SEQNO.NEXT D%Y%m%d 4 86400 => D202611010001
         2026-11-01T01:30:00-04:00 SEQNO.NEXT M%Y%m%d%H%M 4 60 => M2026110101300001
         2026-11-01T01:30:00-05:00 GET M202611010130 => 1
         2026-11-01T01:30:00-05:00 SEQNO.NEXT M%Y%m%d%H%M 4 60 => M2026110101300002
         2026-11-01T23:30:00-05:00 GET D20261101 => 1
         2026-11-01T23:30:00-05:00 SEQNO.NEXT D%Y%m%d 4 86400 => D202611010002
         2027-03-14T01:59:58-05:00 SEQNO.NEXT H%d%H- 1 1 => H1401-1
         2027-03-14T03:00:00-04:00 SEQNO.NEXT H%d%H- 1 1 => H1403-1
         2027-03-14T23:59:58-04:00 SEQNO.NEXT D%Y%m%d 4 1 => D202703140001
         2027-03-15T00:00:00-04:00 SEQNO.NEXT D%Y%m%d 4 1 => D202703150001",
    );
}

#[test]
fn a_half_hour_zone_turns_on_its_own_hour() {
    at_times(
        &Server::start(""),
        "2027-01-02T18:29:58Z SEQNO.NEXT %FT%H- 1 1 TZ Asia/Kolkata => 2027-01-02T23-1
         2027-01-02T18:30:00Z SEQNO.NEXT %FT%H- 1 1 TZ Asia/Kolkata => 2027-01-03T00-1
         2027-01-02T19:29:58Z GET 2027-01-03T00- => 1
         2027-01-02T19:29:58Z SEQNO.NEXT %FT%H- 1 1 TZ +05:30 => 2027-01-03T00-2",
    );
}

#[test]
fn a_key_outlives_its_period_by_a_minute_whatever_the_ttl() {
    let server = Server::start("");
    for (call, start, end) in [
        ("%Y", "2027-01-01T00:00:00+00:00", "2028-01-01T00:00:00+00:00"),
        ("G%G", "2025-12-29T00:00:00+00:00", "2027-01-04T00:00:00+00:00"),
        ("Q%Y%q", "2027-01-01T00:00:00+00:00", "2027-04-01T00:00:00+00:00"),
        ("%Y%b", "2027-01-01T00:00:00+00:00", "2027-02-01T00:00:00+00:00"),
        ("W%W", "2027-01-01T00:00:00+00:00", "2027-01-04T00:00:00+00:00"),
        ("U%Y%U", "2027-01-01T00:00:00+00:00", "2027-01-03T00:00:00+00:00"),
        ("%a", "2027-01-02T00:00:00+00:00", "2027-01-03T00:00:00+00:00"),
        ("%F%I%p", "2027-01-02T15:00:00+00:00", "2027-01-02T16:00:00+00:00"),
        ("%(fyend) FISCAL 04-06", "2026-04-06T00:00:00+00:00", "2027-04-06T00:00:00+00:00"),
        ("B%F DAYSTART 16:30", "2027-01-01T16:30:00+00:00", "2027-01-02T16:30:00+00:00"),
        ("N%F TZ America/New_York", "2024-11-03T00:00:00-04:00", "2024-11-04T00:00:00-05:00"),
        ("C%F TZ America/Havana", "2024-03-10T01:00:00-04:00", "2024-03-11T00:00:00-04:00"),
        ("K%F TZ America/Nuuk", "2024-03-30T00:00:00-02:00", "2024-03-31T00:00:00-01:00"),
    ] {
        let (template, options) = call.split_once(' ').unwrap_or((call, ""));
        server.clock().set(start);
        server.call(&format!("SEQNO.NEXT {template} 4 1 {options}"));
        let info = server.call(&format!("SEQNO.INFO {call}"));
        let expiry = (chrono::DateTime::parse_from_rfc3339(end).unwrap() + chrono::TimeDelta::seconds(60)).to_rfc3339();
        assert!(info.contains(&format!("period-start {start} period-end {end} expires-at {expiry}")), "{call}: {info}");
    }
}

#[test]
fn a_short_ttl_does_not_restart_the_day() {
    let server = Server::start("");
    server.expect("SEQNO.NEXT A%Y%m%d 4 1 => A202701020001");
    server.clock().pass(2);
    server.expect("GET A20270102 => 1 \n SEQNO.NEXT A%Y%m%d 4 1 => A202701020002");
}

#[test]
fn a_server_that_was_down_over_the_months_end_starts_the_new_month() {
    let mut server = Server::start("");
    server.expect("SEQNO.NEXT K%Y%m 5 -1 => K20270100001 \n SEQNO.NEXT Y%Y 5 -1 => Y202700001");
    server.stop();
    server.clock().set("2027-02-02T08:00:00Z");
    server.run();
    server.expect("SEQNO.NEXT K%Y%m 5 -1 => K20270200001 \n SEQNO.NEXT Y%Y 5 -1 => Y202700002");
}

#[test]
fn a_template_without_a_year_repeats_unless_its_key_is_still_there() {
    let server = Server::start("");
    server.expect("SEQNO.NEXT T%d- 1 1 => T02-1 \n DEL T02- => 1 \n SEQNO.NEXT T%d- 1 1 => T02-2 \n SEQNO.NEXT U%d- 1 -1 => U02-1");
    server.clock().set("2027-02-02T08:00:00Z");
    server.expect("SEQNO.NEXT T%d- 1 1 => T02-1 \n SEQNO.NEXT U%d- 1 -1 => U02-2");
}

#[test]
fn zones_are_read_as_people_type_them() {
    let server = Server::start("");
    for (zones, offset) in [
        ("Asia/Shanghai,asia/shanghai,PRC,+08:00,+0800,+8,+08,GMT+8,utc+8,UTC+08:00,Etc/GMT-8", "+0800"),
        ("UTC,utc,GMT,Z,+00:00,local,Etc/UTC", "+0000"),
        ("America/New_York,america/new york,GMT-5,-05:00, US/Eastern ", "-0500"),
        ("Asia/Calcutta,UTC+5:30,+530", "+0530"),
    ] {
        for zone in zones.split(',') {
            server.expect(&format!("SEQNO.PEEK A 1 -1 FORMAT %z/%(n) TZ \"{zone}\" => {offset}/1"));
        }
    }
    for zone in [
        "Mars/Olympus",
        "",
        "+19:00",
        "+08:60",
        "+8:0",
        "GMT+",
        "8",
        "/etc/localtime",
        "../zoneinfo/UTC",
        "Etc/Unknown",
    ] {
        assert_refused(&server.call(&format!("SEQNO.NEXT A 1 -1 TZ \"{zone}\"")), "ERR", &["TZ", "Asia/Shanghai"]);
    }
    assert_refused(&server.call("SEQNO.NEXT A 1 -1 TZ CST"), "ERR", &["'CST'", "ambiguous"]);
}

#[test]
fn dates_are_read_as_people_type_them() {
    let server = Server::start("--seqno.timezone Europe/Berlin");
    let call = |when: &str| server.call(&format!("SEQNO.PEEK A 1 -1 FORMAT %FT%T/%(n) AT \"{when}\""));
    for (spellings, shown) in [
        ("2027-03-01,2027-3-1,2027/03/01,2027.03.01,20270301, 2027-03-01 ", "2027-03-01T00:00:00/1"),
        (
            "2026年12月31日,2026年12月31号,２０２６年１２月３１日,2026년 12월 31일,2026-12-31[Asia/Tokyo]",
            "2026-12-31T00:00:00/1",
        ),
        (
            "2026-12-31T10:00+08:00[Asia/Shanghai],2026-12-31T10:00[Asia/Shanghai],2026-12-31T02:00Z[UTC],\
             2026年12月31日 03:00,2026年12月31日3时00分,2026年12月31日 3時0分0秒,2026-12-31 10:00:00 +0800",
            "2026-12-31T03:00:00/1",
        ),
        ("2027-03-31T23:00:00,2027-03-31 23:00:00,2027-03-31t23:00,2027-03-31T23:00:00.250", "2027-03-31T23:00:00/1"),
        (
            "2027-03-31T23:00:00Z,2027-03-31T23:00:00.5z,2027-04-01T07:00:00+08:00,2027-03-31 18:00-0500",
            "2027-04-01T01:00:00/1",
        ),
    ] {
        spellings.split(',').for_each(|when| assert_eq!(call(when), shown, "{when}"));
    }
    for when in [
        "01/02/2027",
        "27-03-31",
        "2027-02-29",
        "2027311",
        "2027-03",
        "1798903845",
        "today",
        "2027-03-31T25:00",
        "0027-03-31",
        "2026年12月",
        "12月31日",
        "2026年12月31日 下午3:00",
    ] {
        assert_refused(&call(when), "ERR", &["AT", "year first"]);
    }
    assert_refused(&call("2026-12-31T10:00[Asia/Atlantis]"), "ERR", &["AT", "'Asia/Atlantis'"]);
    assert_refused(&call("2027-03-28T02:30:00"), "ERR", &["AT", "does not exist"]);
}

#[test]
fn the_business_day_turns_at_daystart() {
    at_times(
        &Server::start(""),
        "2027-01-02T22:00:00Z SEQNO.NEXT R%F- 1 1 DAYSTART 04:00 => R2027-01-02-1
         2027-01-03T01:30:00Z SEQNO.NEXT R%F- 1 1 DAYSTART 4:00 => R2027-01-02-2
         2027-01-03T01:30:00Z SEQNO.NEXT R%F- 1 1 DAYSTART 04:00 FORMAT %F/%R/%(n) => 2027-01-02/01:30/3
         2027-01-03T01:30:00Z SEQNO.NEXT R%F- 1 1 DAYSTART 04:00 AT 2027-01-02 => R2027-01-02-4
         2027-01-03T01:30:00Z SEQNO.NEXT R%F- 1 1 DAYSTART 04:00 AT 2027-01-03T03:59 => R2027-01-02-5
         2027-01-03T04:00:00Z SEQNO.NEXT R%F- 1 1 DAYSTART 04:00 => R2027-01-03-1",
    );
}

#[test]
fn back_dating_goes_on_in_the_old_fiscal_year() {
    at_times(
        &Server::start(""),
        "2027-03-31T12:00:00Z SEQNO.SEED I/%(fystart)-%(fyend2)/ 812 -1 FISCAL 04-01 => 812
         2027-04-05T12:00:00Z SEQNO.NEXT I/%(fystart)-%(fyend2)/ 4 -1 FISCAL 04-01 AT 2027-03-31 => I/2026-27/0813
         2027-04-05T12:00:00Z SEQNO.NEXT I/%(fystart)-%(fyend2)/ 4 -1 FISCAL 04-01 => I/2027-28/0001
         2027-04-05T12:00:00Z SEQNO.NEXT J%(fystart2)-%(fyend)/ 1 -1 FISCAL 01-01 => J27-2027/1",
    );
}

#[test]
fn a_forgotten_period_is_closed_until_it_is_seeded() {
    let server = Server::start("");
    assert_refused(
        &server.call("SEQNO.NEXT I%(fystart)/ 4 86400 FISCAL 04-01 AT 2026-03-31"),
        "SEQCLOSED",
        &["SEQNO.SEED"],
    );
    server.expect(
        "DBSIZE => 0
         SEQNO.SEED I%(fystart)/ 812 86400 FISCAL 04-01 AT 2026-03-31 => 812
         SEQNO.NEXT I%(fystart)/ 4 86400 FISCAL 04-01 AT 2026-03-31 => I2025/0813
         SEQNO.SEED T%F/ 0 60 AT 2020-01-01 => 0
         SEQNO.NEXT T%F/ 4 60 AT 2020-01-01 => T2020-01-01/0001
         SEQNO.NEXT B%Y%m/ 4 -1 AT 2026-12-31 => B202612/0001",
    );
}

/// The server's timers go by the wall clock, and a held reply depends on one.
#[test]
fn held_replies_come_however_the_clock_swings() {
    let server = Server::start("--hz 500");
    let mut client = server.client();
    client.stream.set_read_timeout(Some(std::time::Duration::from_secs(20))).unwrap();
    let has_ended = std::sync::atomic::AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            (0..100).for_each(|_| [-86_400, 86_400].into_iter().for_each(|step| server.clock().step(step)));
            has_ended.store(true, std::sync::atomic::Ordering::SeqCst);
        });
        for number in (1..).take_while(|_| !has_ended.load(std::sync::atomic::Ordering::SeqCst)) {
            assert_eq!(client.call("SEQNO.NEXT A 0 -1 EXACT"), format!("A{number}"));
        }
    });
}

//! `FORMAT`, `COUNT`, `START`, `STEP` and `ONFULL`, and the commands that only look.

use redis::Value;

use crate::harness::{Clock, Server, assert_refused};

#[test]
fn format_prints_in_place_of_the_prefix() {
    let server = Server::start("");
    server.clock().set(Clock::USUAL);
    server.expect(
        "SEQNO.NEXT pay:%F 6 86400 FORMAT %Y%m%d%H%M%S%(n) => 20270102153045000001
         SEQNO.NEXT INV/%(fystart)-%(fyend2)/ 4 -1 FISCAL 04-01 TZ Asia/Kolkata => INV/2026-27/0001
         SEQNO.NEXT seq:shop7:%Y 0 -1 FORMAT %(n)/%Y => 1/2027
         GET seq:shop7:2027 => 1
         SEQNO.NEXT parcel 8 -1 START 47312482 FORMAT AA%(n)%(s10)GB => AA473124829GB
         SEQNO.NEXT queue:%F 3 60 format A%(N) => A001
         SEQNO.NEXT twice 2 -1 FORMAT %(n)-%(n)%% => 01-01%
         SEQNO.NEXT zone 1 -1 TZ Europe/Paris FORMAT %Z%:z/%(n) => CET+01:00/1
         SEQNO.NEXT I%(fystart) 1 -1 FISCAL 04-01 FORMAT %Y%m/%(n) => 202701/1
         SEQNO.NEXT fine 1 -1 AT 2027-01-02T03:04:05.678901 FORMAT %S%3f/%6f/%(n) => 05678/678901/1
         SEQNO.NEXT fine 1 -1 AT 2027-01-02T03:04:05.679 FORMAT %S%.3f/%(n) => 05.679/2
         SEQNO.NEXT fine 1 -1 AT 2027-01-02T03:04:05.680 FORMAT %S%.3f/%(n) => 05.680/3",
    );
}

#[test]
fn a_batch_is_all_or_none() {
    let server = Server::start("");
    server.expect(
        "SEQNO.SEED B 5 -1 => 5
         SEQNO.NEXT B 2 -1 COUNT 10 => B06 B07 B08 B09 B10 B11 B12 B13 B14 B15
         SEQNO.SEED B 96 -1 => 96
         SEQNO.NEXT B 2 -1 COUNT 10 => -SEQFULL *
         SEQNO.NEXT B 2 -1 COUNT 3 => B97 B98 B99",
    );
    let mut client = server.client();
    assert_eq!(
        client.raw(&["SEQNO.NEXT", "C", "0", "-1", "COUNT", "1"]),
        Value::Array(vec![Value::BulkString(b"C1".into())])
    );
    let longest = client.call(&format!("SEQNO.NEXT {} 32 -1 COUNT 10000", "x".repeat(256)));
    assert_eq!((longest.split(' ').count(), &longest[longest.len() - 6..]), (10_000, "010000"));
}

#[test]
fn start_and_step_pick_the_least_value_above_the_counter() {
    Server::start("").expect(
        "SEQNO.NEXT Z 2 -1 START 0 => Z00
         SEQNO.NEXT Z 2 -1 START 0 => Z01
         SEQNO.NEXT S 3 -1 START 100 STEP 10 COUNT 2 => S100 S110
         INCR S => 111
         SEQNO.NEXT S 3 -1 step 10 start 100 => S120
         SEQNO.NEXT S 3 -1 START 1 STEP 2 => S121
         SEQNO.NEXT S 3 -1 STEP 999 => -SEQFULL *
         SEQNO.NEXT S 0 -1 STEP 9223372036854775807 => -SEQFULL *",
    );
}

#[test]
fn a_full_width_can_grow_or_wrap() {
    Server::start("").expect(
        "SEQNO.SEED stan 999998 -1 => 999998
         SEQNO.NEXT stan 6 -1 ONFULL WRAP => stan999999
         SEQNO.NEXT stan 6 -1 ONFULL wrap => stan000001
         GET stan => 1000000
         SEQNO.NEXT stan 6 -1 ONFULL GROW => stan1000001
         SEQNO.NEXT stan 6 -1 ONFULL ERROR => -SEQFULL *
         SEQNO.NEXT W 1 -1 START 2 STEP 3 ONFULL WRAP COUNT 7 => W2 W5 W8 W2 W5 W8 W2",
    );
}

#[test]
fn peek_shows_the_next_number_and_makes_nothing() {
    let server = Server::start("");
    server.expect("SEQNO.PEEK P%Y 2 60 => P202701 \n SEQNO.PEEK P%Y 2 60 ONCE t 60 => P202701 \n DBSIZE => 0");
    assert_eq!(server.figure("seqno_counters"), 0);
    server.expect(
        "SEQNO.NEXT P%Y 2 60 => P202701 \n DEL P2027 => 1 \n SEQNO.PEEK P%Y 2 60 => P202702 \n EXISTS P2027 P%Y => 0",
    );
    assert_refused(&server.call("SEQNO.PEEK P%Y 1 60 COUNT 9"), "SEQFULL", &["COUNT 9"]);
}

#[test]
fn info_describes_a_counter() {
    Server::start("").expect(
        "SEQNO.INFO A => key A last (nil) ceiling (nil) period-start (nil) period-end (nil) expires-at (nil) timezone UTC \
         limit (nil) skipped-from (nil) skipped-to (nil) skipped-at (nil)
         SEQNO.NEXT A%Y%m 4 1 TZ Asia/Tokyo => A2027010001
         SEQNO.INFO A%Y%m tz asia/tokyo => key A202701 last 1 ceiling 1 period-start 2027-01-01T00:00:00+09:00 \
         period-end 2027-02-01T00:00:00+09:00 expires-at 2027-02-01T00:01:00+09:00 timezone Asia/Tokyo \
         limit 9999 skipped-from (nil) skipped-to (nil) skipped-at (nil)
         SET B 5 PXAT 9000000000000000000 => OK
         SEQNO.INFO B => key B last 5 *",
    );
}

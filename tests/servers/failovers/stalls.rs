//! What a caller sees while a replica does not confirm.

use crate::harness::{Server, assert_refused, wait_until};

#[test]
fn tryagain_names_the_replica_and_only_a_call_that_was_waiting_takes_a_number() {
    let primary = Server::start("");
    let (replica, proxy) = primary.replica();
    primary.expect("SEQNO.NEXT A 3 -1 => A001 \n SEQNO.NEXT B 3 -1 => B001");
    proxy.stall();
    for call in ["SEQNO.NEXT A 3 -1 ONCE t 600", "SEQNO.NEXT A 3 -1 ONCE t 600", "SEQNO.NEXT B 3 -1"] {
        assert_refused(&primary.call(call), "TRYAGAIN", &["replica", &replica.port.to_string()]);
    }
    assert_eq!(primary.figure("seqno_replicas_overdue"), 1);
    primary.expect("SET other 1 => OK");
    proxy.resume();
    wait_until("the replica has confirmed", || primary.figure("seqno_replicas_overdue") == 0);
    primary.expect(
        "SEQNO.NEXT A 3 -1 ONCE t 600 => A002
         SEQNO.NEXT A 3 -1 => A003
         SEQNO.NEXT B 3 -1 => B002",
    );
}

#[test]
fn a_reply_is_held_until_the_replica_has_the_number() {
    let primary = Server::start("");
    let (replica, proxy) = primary.replica();
    primary.expect("SEQNO.NEXT A 3 -1 => A001");
    proxy.stall();
    std::thread::scope(|scope| {
        let call = scope.spawn(|| primary.call("SEQNO.NEXT A 3 -1"));
        wait_until("the number is taken", || primary.call("GET A") == "2");
        assert_eq!((primary.figure("seqno_calls_waiting"), call.is_finished()), (1, false));
        proxy.resume();
        assert_eq!(call.join().unwrap(), "A002");
    });
    replica.expect("GET A => 2");
}

#[test]
fn a_script_is_answered_unconfirmed_and_counted() {
    let primary = Server::start("");
    let (_replica, proxy) = primary.replica();
    proxy.stall();
    primary.expect("EVAL \"return redis.call('SEQNO.NEXT',KEYS[1],3,-1)\" 1 A => A001 \n WAIT 1 50 => 0");
    assert_eq!(primary.figure("seqno_calls_unwaited"), 1);
}

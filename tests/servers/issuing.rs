//! The three-argument call.

use std::collections::HashSet;
use std::sync::Barrier;
use std::thread::scope;
use std::time::Duration;

use crate::harness::{Server, assert_refused, wait_until, words};

#[test]
fn a_number_is_the_prefix_and_the_padded_key() {
    Server::start("").expect(
        "SEQNO.NEXT ORD%Y%m%d 6 86400 => ORD20270102000001
         GET ORD20270102 => 1
         TTL ORD20270102 => 86400
         seqno.next ORD%Y%m%d 0 86400 => ORD202701022
         SEQNO.NEXT ORD%Y%m%d 32 86400 => ORD2027010200000000000000000000000000000003
         SEQNO.NEXT 100%%- 2 0 => 100%-01
         TTL 100%- => -1",
    );
}

#[test]
fn incr_clients_and_other_spellings_share_the_counter() {
    Server::start("").expect(
        "SEQNO.NEXT S%F- 3 -1 => S2027-01-02-001
         SEQNO.NEXT S%Y-%m-%d- 3 -1 => S2027-01-02-002
         INCR S2027-01-02- => 3
         SEQNO.NEXT S2027-01-02- 3 -1 => S2027-01-02-004
         SET S2027-01-02- 99 => OK
         SEQNO.NEXT S%F- 3 -1 => S2027-01-02-100
         INCR S2027-01-02- => 101",
    );
}

#[test]
fn a_full_counter_refuses_and_says_when_the_next_period_starts() {
    let server = Server::start("");
    server.expect("SET A20270102 9998 => OK \n SEQNO.NEXT A%Y%m%d 4 -1 TZ +08:00 => A202701029999");
    assert_refused(
        &server.call("SEQNO.NEXT A%Y%m%d 4 -1 TZ +08:00"),
        "SEQFULL",
        &["width 4", "2027-01-03T00:00:00+08:00"],
    );
    server.expect(
        "GET A20270102 => 9999
         SEQNO.NEXT A%Y%m%d 5 -1 => A2027010210000
         SET B 9223372036854775806 => OK
         SEQNO.NEXT B 0 -1 => B9223372036854775807
         SEQNO.NEXT B 0 -1 => -SEQFULL *
         SEQNO.NEXT B 32 -1 ONFULL WRAP => -SEQFULL *",
    );
}

#[test]
fn each_call_renews_or_removes_the_expiry() {
    let server = Server::start("");
    server.expect("SEQNO.NEXT A%Y%m%d 4 86400 => A202701020001 \n SEQNO.NEXT B 4 100 => B0001");
    server.clock().pass(50);
    server.expect(
        "SEQNO.NEXT A%Y%m%d 4 86400 => A202701020002
         TTL A20270102 => 86400
         SEQNO.NEXT B 4 100 => B0002
         TTL B => 100
         SEQNO.NEXT B 4 -1 => B0003
         TTL B => -1",
    );
}

#[test]
fn an_undated_counter_restarts_after_its_idle_ttl() {
    let server = Server::start("");
    server.expect("SEQNO.NEXT Q 3 1 => Q001 \n SEQNO.NEXT Q 3 1 => Q002");
    wait_until("the key expires", || server.call("EXISTS Q") == "0");
    server.expect("SEQNO.NEXT Q 3 3600 => Q001");
    server.clock().pass(3590);
    server.expect("SEQNO.NEXT Q 3 3600 => Q002");
    server.clock().pass(3601);
    server.expect("SEQNO.NEXT Q 3 3600 => Q001");
}

/// What `clients` connections get when they all start at once.
fn race<T: Send>(
    server: &Server,
    clients: usize,
    work: impl Fn(usize, &mut crate::harness::Client) -> Vec<T> + Sync,
) -> Vec<T> {
    let start = Barrier::new(clients);
    scope(|scope| {
        let (start, work) = (&start, &work);
        let spawn = |index| {
            let mut client = server.client();
            scope.spawn(move || {
                start.wait();
                work(index, &mut client)
            })
        };
        (0..clients).map(spawn).collect::<Vec<_>>().into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn fifty_clients_racing_for_a_new_counter_get_1_to_50() {
    let mut numbers = race(&Server::start(""), 50, |_, client| vec![client.call("SEQNO.NEXT N%Y- 2 60")]);
    numbers.sort();
    assert_eq!(numbers, (1..=50).map(|n| format!("N2027-{n:02}")).collect::<Vec<_>>());
}

#[test]
fn fifty_connections_beside_incr_clients_leave_no_duplicate_and_no_gap() {
    let mut values = race(&Server::start(""), 55, |index, client| {
        let command = words(if index < 50 { "SEQNO.NEXT ORD%Y%m%d 6 86400" } else { "INCR ORD20270102" });
        let replies = (0..400).flat_map(|_| client.pipeline(vec![command.clone(); 10]));
        replies.map(|reply| reply.trim_start_matches("ORD20270102").parse::<u32>().unwrap()).collect()
    });
    values.sort_unstable();
    assert!(values.into_iter().eq(1..=220_000));
}

#[test]
fn numbers_stay_distinct_across_second_boundaries() {
    let mut numbers = race(&Server::start(""), 8, |_, client| {
        let (mut numbers, mut seconds) = (Vec::new(), HashSet::new());
        while seconds.len() < 3 {
            std::thread::sleep(Duration::from_micros(200));
            let number = client.call("SEQNO.NEXT P%Y%m%d%H%M%S 0 60");
            assert!(number.starts_with("P2027010215"), "{number}");
            seconds.insert(number[..15].to_string());
            numbers.push(number);
        }
        numbers
    });
    let issued = numbers.len();
    numbers.sort();
    numbers.dedup();
    assert_eq!(numbers.len(), issued);
}

#[test]
fn a_call_like_the_last_still_follows_its_own_arguments_and_the_settings() {
    let server = Server::start("");
    server.expect(
        r#"SEQNO.NEXT A%H- 2 -1 => A15-01
           SELECT 1 => OK
           SEQNO.NEXT A%H- 2 -1 => A15-01
           CONFIG SET seqno.timezone +01:00 => OK
           SEQNO.NEXT A%H- 2 -1 => A16-01
           SEQNO.NEXT A%H- 2 -1 COUNT 2 => A16-02 A16-03
           SEQNO.NEXT A%H- 2 -1 => A16-04
           SEQNO.INFO B => key B*
           SEQNO.NEXT A%H- 2 -1 => A16-05
           SEQNO.NEXT A%H- 2 -1 ONCE a 60 COUNT 1 => A16-06
           SEQNO.NEXT A%H- 2 -1 ONCE b 60 COUNT 1 => A16-07
           SEQNO.NEXT A%H- 2 -1 ONCE "" 60 COUNT 1 => -ERR ONCE token is empty*
           SEQNO.NEXT A%H- 2 -1 ONCE a 60 COUNT 1 => A16-06
           SEQNO.NEXT A%H- 2 -1 ONCE a 61 COUNT 1 => -ERR ONCE token 'a' was used with other arguments*"#,
    );
    assert_eq!(
        server.client().pipeline(["SEQNO.NEXT A%H- 2 -1 FISCAL 04-01"; 2].map(words)).concat().matches("-ERR").count(),
        2
    );
}

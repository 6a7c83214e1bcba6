//! `SCRAMBLE`: its order, and its secret.

use std::collections::HashSet;

use crate::harness::{Server, assert_refused};

const SECRET: &str = "correct-horse-battery";

fn numbers(server: &Server, call: &str) -> Vec<i64> {
    let reply = server.call(&format!("SEQNO.NEXT {call} FORMAT %(n) SCRAMBLE {SECRET}"));
    reply.split(' ').map(|number| number.parse().unwrap_or_else(|_| panic!("{reply}"))).collect()
}

#[test]
fn a_six_digit_range_prints_each_value_once_and_neighbours_show_no_order() {
    let server = Server::start("");
    let mut printed: Vec<_> = (0..100).flat_map(|_| numbers(&server, "A 6 -1 START 0 COUNT 10000")).collect();
    assert_refused(
        &server.call(&format!("SEQNO.NEXT A 6 -1 START 0 SCRAMBLE {SECRET}")),
        "SEQFULL",
        &["another prefix"],
    );

    // In a random order every pair of a number's digit and the next number's is as likely. That statistic has 81
    // degrees of freedom, and passes 160 less than once in a million.
    for place in [1, 100, 100_000] {
        let mut pairs = [0.0; 100];
        printed.windows(2).for_each(|two| pairs[(two[0] / place % 10 * 10 + two[1] / place % 10) as usize] += 1.0);
        let chi_square: f64 = pairs.iter().map(|count: &f64| (count - 10_000.0).powi(2) / 10_000.0).sum();
        assert!(chi_square < 160.0, "{chi_square} at place {place}");
    }
    // A linear order would have one distance between neighbours, and a random one has 1 - 1/e of them all.
    let mut distances = vec![false; 1_000_000];
    printed.windows(2).for_each(|two| distances[(two[1] - two[0]).rem_euclid(1_000_000) as usize] = true);
    assert!((630_000..634_000).contains(&distances.iter().filter(|&&met| met).count()));

    printed.sort_unstable();
    assert!(printed.into_iter().eq(0..1_000_000));
}

#[test]
fn the_order_keeps_to_start_step_and_max_and_wraps_round_to_itself() {
    let server = Server::start("");
    let call = "A 7 -1 START 1000005 STEP 10 MAX 1500000 ONFULL WRAP COUNT 1000";
    let mut printed: Vec<_> = (0..50).flat_map(|_| numbers(&server, call)).collect();
    assert_eq!(numbers(&server, call), printed[..1000]);
    printed.sort_unstable();
    assert!(printed.into_iter().eq((1_000_005..1_500_000).step_by(10)));
}

/// Counters that are running depend on it.
#[test]
fn the_order_is_the_same_in_every_release() {
    Server::start("").expect(&format!(
        "SEQNO.NEXT A 6 -1 SCRAMBLE {SECRET} COUNT 3 => A390424 A299185 A360145
         SEQNO.NEXT ORD%Y%m%d- 10 -1 SCRAMBLE {SECRET} COUNT 2 => ORD20270102-0542412945 ORD20270102-2040588858
         SEQNO.NEXT B 19 -1 SCRAMBLE {SECRET} START 0 => B4963639890879110148
         SEQNO.NEXT C 5 -1 SCRAMBLE {SECRET} ALPHABET 0123456789ABCDEFGHJKMNPQRSTVWXYZ COUNT 2 => CYFDDM CBYBWY
         SEQNO.NEXT D 4 -1 SCRAMBLE {SECRET} FORMAT %(letter2)%(n) START 100 STEP 3 MAX 5000 COUNT 2 => BK1729 LE1162"
    ));
}

#[test]
fn each_period_and_tenant_has_its_own_order_which_other_spellings_share() {
    let server = Server::start("");
    let calls = ["a%F 9 -1 AT 2027-01-03", "a%F 9 -1 AT 2027-01-04", "b%F 9 -1 AT 2027-01-03"];
    let printed: HashSet<_> = calls.iter().flat_map(|call| numbers(&server, &format!("{call} COUNT 5"))).collect();
    assert_eq!(printed.len(), 15);

    let peeked = server.call(&format!("SEQNO.PEEK c%F 9 -1 SCRAMBLE {SECRET} COUNT 2"));
    let once = format!("SEQNO.NEXT c%Y-%m-%d 9 -1 SCRAMBLE {SECRET} ONCE t 60");
    let (first, again) = (server.call(&once), server.call(&once));
    let second = server.call(&format!("SEQNO.NEXT c2027-01-02 9 -1 SCRAMBLE {SECRET}"));
    assert_eq!((format!("{first} {second}"), first), (peeked, again));
    assert_refused(&server.call(&once.replace("horse", "mouse")), "ERR", &["other arguments"]);
}

#[test]
fn no_error_shows_a_secret_that_has_slipped() {
    let server = Server::start("");
    for call in [
        "NEXT A 3 -1 SCRAMBLE ?",
        "NEXT A 6 -1 SCRAMBLE ? SCRAMBLE ?",
        "NEXT A 6 -1 SCRAMBLE horse",
        "NEXT A 6 -1 SCRAMBLE ????????????????",
        "NEXT A 6 -1 SCRAMBLE ? horse",
        "NEXT A 6 -1 SCRAMBLE=?",
        "NEXT A 6 -1 \"SCRAMBLE ?\"",
        "NEXT A 6 -1 SCRAMBEL ?",
        "NEXT A 6 -1 ?",
        "NEXT A 6 -1 FORMAT SCRAMBLE ?",
        "NEXT A 6 -1 START SCRAMBLE ?",
        "NEXT A 6 -1 ONCE SCRAMBLE ? 60",
        "NEXT A 6 SCRAMBLE ?",
        "NEXT A SCRAMBLE ?",
        "SEED A 6 -1 SCRAMBLE ?",
        "INFO A SCRAMBLE ?",
    ] {
        let reply = server.call(&format!("SEQNO.{}", call.replace('?', SECRET)));
        assert!(reply.starts_with("-ERR ") && !reply.contains("horse"), "{call}: {reply}");
    }
}

//! Cases that take so many faults in so narrow an order that the simulator seldom comes upon them.

use std::rc::Rc;

use super::clock::Now;
use super::entry::{Entry, Record, Role, Staleness, Standing};
use super::life::Life;
use super::mark::Mark;
use super::slot::{self, Slots};
use super::transfer::Note;
use super::unseen::Span;
use super::{Call, Limits, Name, Rule, Shape, Usage, View};
use crate::serial::calendar::Time;
use crate::serial::error::Code;

const NOW: Now = Now { wall: Time(1_000_000_000), steady: 0 };
const PLAIN: Shape = Shape { style: Some(0), ..Shape::UNKNOWN };

fn primary(is_cluster: bool, ledger: &[u8], markers: &[u64]) -> Rule {
    let mut rule = Rule::new(Limits { window: 15, max_counters: 10, max_bytes: None }, is_cluster, NOW);
    rule.load(ledger, NOW).unwrap();
    rule.start(false, markers, &[], 1, NOW);
    rule
}

fn call(ttl: Option<i64>) -> Call<'static> {
    Call { name: Name::new(0, b"A"), period: None, ttl, shape: &PLAIN, stored: None, now: NOW }
}

fn slot_of_the_counter() -> Slots {
    Slots::from([slot::of(b"A").into()])
}

fn see_owner(rule: &mut Rule, is_own: bool) {
    let (own, other) =
        if is_own { (slot_of_the_counter(), Slots::new()) } else { (Slots::new(), slot_of_the_counter()) };
    rule.see_cluster(View { own: Some(own), others: vec![("old".into(), other.clone())], elsewhere: other }, NOW);
}

/// Answers where the counter stands once its old owner has sent a mark at 5.
fn hand_over(rule: &mut Rule) -> i64 {
    let (mark, mut entries) = (Mark { last: 5, ceiling: 5, ..Mark::unused(Rc::new(PLAIN), Life::Endless) }, Vec::new());
    Entry::Mark(Record::new(call(None).name, &mark)).append_to(&mut entries);
    rule.hear_node("old", &Note::Marks(1, slot_of_the_counter(), &entries).to_bytes(), NOW).unwrap();
    rule.find(&call(None)).current
}

#[test]
fn the_marker_key_makes_a_restarted_replica_stale_even_if_its_ledger_knew_of_no_numbers() {
    let mut ledger = Vec::new();
    Entry::Standing(Standing { lineage: 7, stale: None }).append_to(&mut ledger);
    Entry::Role(Role::PlainReplica).append_to(&mut ledger);
    assert_eq!(primary(false, &ledger, &[]).staleness(), None);
    assert_eq!(primary(false, &ledger, &[7]).staleness(), Some(Staleness::RestartedReplica));
}

#[test]
fn the_blanket_starts_no_counter_with_a_ttl_while_a_replica_is_overdue() {
    let take = |overdue| {
        let (mut rule, call) = (primary(false, &[], &[]), call(Some(60)));
        rule.tenure.blanket.covering = Some(Span { from: 1000, until: 1005 });
        rule.tenure.roster.overdue = overdue;
        let (found, usage) = (rule.find(&call), Usage { last: 1, numbers: 1, expiry: Some(1_060_000) });
        rule.take(&call, &found, &usage, || true).map(|taken| taken.wait).map_err(|error| error.code)
    };
    assert_eq!([take(vec![]), take(vec![("replica".into(), 1)])], [Ok(None), Err(Code::TryAgain)]);
}

#[test]
fn calls_are_refused_at_once_from_when_one_has_waited_in_vain_until_its_batch_is_confirmed() {
    let take = |rule: &mut Rule| {
        let found = rule.find(&call(None));
        let usage = Usage { last: found.current.max(0) + 1, numbers: 1, expiry: None };
        rule.take(&call(None), &found, &usage, || true).map(|taken| taken.wait).map_err(|error| error.code)
    };
    let mut rule = primary(false, &[], &[]);
    let batch = take(&mut rule).unwrap().unwrap();
    // The batch was sealed after the call, so by its own time it is not overdue yet.
    rule.seal(NOW);
    rule.give_up_on(batch, NOW);
    assert_eq!(take(&mut rule), Err(Code::TryAgain));
    rule.note_on_disk(batch, NOW);
    assert_eq!((take(&mut rule), rule.find(&call(None)).last), (Ok(Some(batch + 1)), 2));
}

#[test]
fn a_token_without_a_claim_is_replayed_only_once_the_mark_has_caught_up_with_its_key() {
    let mut rule = primary(false, &[], &[]);
    let (first, _) = rule.seal(NOW).unwrap();
    rule.note_on_disk(first, NOW);
    let replayed = Call { stored: Some(5), ..call(None) };
    let wait = rule.replay(&replayed, &rule.find(&replayed), None, None).unwrap();
    assert_eq!((wait, rule.find(&call(None)).current), (Some(first + 1), 5));
}

#[test]
fn a_mark_that_was_on_its_way_at_a_skip_makes_it_once_also_after_a_restart() {
    let mut rule = primary(true, &[], &[]);
    see_owner(&mut rule, false);
    see_owner(&mut rule, true);
    rule.skip(100, |_| None, NOW).unwrap();

    let mut restarted = primary(true, &rule.seal(NOW).unwrap().1, &[]);
    see_owner(&mut restarted, true);
    assert_eq!([hand_over(&mut restarted), hand_over(&mut restarted)], [105, 105]);
}

#[test]
fn a_mark_that_comes_after_its_slot_is_served_makes_the_skips_since() {
    let mut rule = primary(true, &[], &[]);
    see_owner(&mut rule, true);
    rule.skip(100, |_| None, NOW).unwrap();
    assert_eq!([hand_over(&mut rule), hand_over(&mut rule)], [105, 105]);
}

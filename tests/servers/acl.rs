//! The ACL rules of the operations guide, read from the guide.

use crate::harness::{Server, assert_refused, report_skipped};

/// The user's rule, after `ACL SETUSER`.
fn documented(user: &str) -> &'static str {
    let mut rules =
        include_str!("../../docs/operations.md").lines().filter_map(|line| line.strip_prefix("ACL SETUSER "));
    rules.find(|rule| rule.split(' ').next() == Some(user)).expect("the guide has this user")
}

fn with_user(user: &str) -> Server {
    let server = Server::start("");
    server.expect(&format!("ACL SETUSER {} => OK", documented(user)));
    server
}

#[test]
fn the_application_issues_and_peeks_under_its_own_prefix_only() {
    with_user("shop").expect(
        "AUTH shop shop-password => OK
         SEQNO.NEXT shop:%Y- 1 -1 ONCE t 60 => shop:2027-1
         SEQNO.PEEK shop:%Y- 1 -1 => shop:2027-2
         SEQNO.INFO shop:%Y- => key shop:2027- *
         SEQNO.NEXT bank:%Y- 1 -1 => -NOPERM *
         SEQNO.PEEK bank:%Y- 1 -1 => -NOPERM *
         SEQNO.SEED shop:%Y- 5 -1 => -NOPERM *
         SEQNO.RESET shop:%Y- => -NOPERM *
         SEQNO.SCAN 0 => -NOPERM *
         SEQNO.SKIP 1 => -NOPERM *
         SEQNO.FLUSH => -NOPERM *
         SET shop:2027- 5 => -NOPERM *",
    );
}

#[test]
fn a_scan_lists_only_what_the_user_may_read() {
    let server = with_user("shop");
    server.expect(
        "ACL SETUSER shop +seqno.scan => OK
         SEQNO.NEXT bank: 1 -1 => bank:1
         SEQNO.NEXT shop: 1 -1 => shop:1",
    );
    let mut shop = server.client();
    assert_eq!(shop.call("AUTH shop shop-password"), "OK");
    let listed = shop.call("SEQNO.SCAN 0 COUNT 1000");
    assert!(listed.starts_with("0 key shop: ") && !listed.contains("bank"), "{listed}");
}

#[test]
fn the_operator_looks_and_mends() {
    with_user("operator").expect(
        "AUTH operator operator-password => OK
         SEQNO.SEED bank:%Y- 5 -1 => 5
         SEQNO.SCAN 0 COUNT 1000 => 0 key bank:2027- last 5 *
         SEQNO.SKIP 1 => OK
         SEQNO.RESET bank:%Y- => OK
         SEQNO.FLUSH => OK
         INFO seqno => # seqno*",
    );
}

const HARMLESS_ONLY: &str = "SEQNO.NEXT A 1 -1 => A1
    SEQNO.PEEK A 1 -1 => A2
    SEQNO.SCAN 0 COUNT 1000 => 0 key A *
    SEQNO.RESET A => -NOPERM *
    SEQNO.SKIP 1 => -NOPERM *
    SEQNO.FLUSH => -NOPERM *";

#[test]
fn the_developer_runs_nothing_dangerous() {
    with_user("developer").expect(&format!("AUTH developer developer-password => OK \n {HARMLESS_ONLY}"));
}

#[test]
fn categories_reach_the_commands() {
    let server = Server::start("");
    if server.version() < (7, 2) {
        return report_skipped("before 7.2 a module's commands have no category");
    }
    server.expect("ACL SETUSER app on nopass ~* +@read +@write -@dangerous => OK");
    server.expect(&format!("AUTH app x => OK \n {HARMLESS_ONLY}"));
}

#[test]
fn a_user_of_one_database_cannot_flush_or_skip_the_others() {
    let server = Server::start("");
    if !server.call("ACL SETUSER everywhere on nopass ~* +@all alldbs").starts_with("OK") {
        return report_skipped("this server's ACL cannot limit a user to a database");
    }
    server.expect(
        "ACL SETUSER tenant on nopass ~* +@all db=0 => OK
         SELECT 1 => OK
         SEQNO.NEXT A 1 -1 => A1
         DEL A => 1
         SELECT 0 => OK
         AUTH tenant x => OK
         SEQNO.NEXT B 1 -1 => B1
         SEQNO.FLUSH => -NOPERM *
         SEQNO.SKIP 5 => -NOPERM *
         AUTH everywhere x => OK
         SELECT 1 => OK
         SEQNO.NEXT A 1 -1 => A2
         SEQNO.SKIP 0 => OK
         SEQNO.FLUSH => OK",
    );
}

#[test]
fn with_the_default_user_off_the_aof_still_loads_tokens() {
    let server = Server::start("--appendonly yes");
    server.expect(&format!(
        "ACL SETUSER admin on nopass ~* +@all => OK
         AUTH admin x => OK
         ACL SETUSER default reset => OK
         ACL SETUSER {} => OK
         SEQNO.NEXT A 1 -1 ONCE t 600 => A1
         DEBUG LOADAOF => OK
         SEQNO.NEXT A 1 -1 ONCE t 600 => A1",
        documented("default")
    ));
    assert_refused(&server.call("PING"), "NOAUTH", &[]);
}

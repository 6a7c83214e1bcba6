//! The ACL rules of the operations guide, read from the guide.

use crate::harness::Server;

fn with_documented_users() -> Server {
    let server = Server::start("");
    let rules = include_str!("../../docs/operations.md").lines().filter(|line| line.starts_with("ACL SETUSER"));
    assert_eq!(rules.map(|rule| server.call(rule)).collect::<Vec<_>>(), ["OK", "OK"]);
    server
}

#[test]
fn the_application_issues_and_peeks_under_its_own_prefix_only() {
    with_documented_users().expect(
        "AUTH shop shop-password => OK
         SEQNO.NEXT shop:%Y- 1 -1 ONCE t 60 => shop:2027-1
         SEQNO.PEEK shop:%Y- 1 -1 => shop:2027-2
         SEQNO.INFO shop:%Y- => key shop:2027- *
         SEQNO.NEXT bank:%Y- 1 -1 => -NOPERM *
         SEQNO.PEEK bank:%Y- 1 -1 => -NOPERM *
         SEQNO.SEED shop:%Y- 5 -1 => -NOPERM *
         SEQNO.RESET shop:%Y- => -NOPERM *
         SEQNO.FLUSH => -NOPERM *
         SET shop:2027- 5 => -NOPERM *",
    );
}

#[test]
fn the_operator_seeds_and_resets() {
    with_documented_users().expect(
        "AUTH operator operator-password => OK
         SEQNO.SEED bank:%Y- 5 -1 => 5
         SEQNO.RESET bank:%Y- => OK
         SEQNO.FLUSH => OK
         INFO seqno => # seqno*",
    );
}

#[test]
fn categories_reach_the_commands_where_the_server_has_them() {
    let server = Server::start("");
    if server.version() >= (7, 2) {
        server.expect(
            "ACL SETUSER app on nopass ~* +@read +@write -@dangerous => OK
             AUTH app x => OK
             SEQNO.NEXT A 1 -1 => A1
             SEQNO.PEEK A 1 -1 => A2
             SEQNO.RESET A => -NOPERM *
             SEQNO.FLUSH => -NOPERM *",
        );
    }
}

//! What release 0.1.0 stored opens whole.

use std::fs;

use crate::crashes::bare_server;
use crate::harness::{Server, first_release, library, wait_until, words};
use crate::ledger_file::refuses_to_load;

fn stored_file() -> Vec<u8> {
    // The zeros that fill its one segment are left out of the stored copy.
    let mut stored = include_bytes!("ledger-v1.bin").to_vec();
    stored.resize(4096 + (256 << 10), 0);
    stored
}

const AFTER_STORED_FILE: &str = "SEQNO.NEXT ORD%Y%m%d 6 86400 => ORD20270102000042
    SEQNO.NEXT endless 0 -1 => endless9000000001
    SEQNO.NEXT T%m%d- 2 60 => T0102-08
    SELECT 3 => OK
    SEQNO.NEXT ORD%Y%m%d 6 86400 => ORD20270102000006";

fn is_migrated(server: &Server) -> bool {
    fs::read(server.ledger()).unwrap()[8] == 2
}

fn old_server(options: &str) -> Server {
    // Building it takes time, so this comes before the server's clock is set.
    let library = Some(first_release());
    let mut server = Server::new(options).keeping_synced_copies();
    server.library = library;
    server.started()
}

fn upgraded(mut server: Server) -> Server {
    server.library = Some(library());
    server.started()
}

#[test]
fn a_stored_file_is_migrated_and_its_marks_wait_for_their_names_through_restarts() {
    let mut server = bare_server();
    fs::write(server.ledger(), stored_file()).unwrap();
    server.run();
    wait_until("the file is migrated", || is_migrated(&server));
    server.crash_and_restart();
    server.restart();
    server.expect(AFTER_STORED_FILE);
    server.crash_and_restart();
    assert_eq!(server.figure("seqno_counters"), 5);
    server.expect("SEQNO.SCAN 0 MATCH endless COUNT 1000 => 0 key endless last 9000000001 *");
}

#[test]
fn a_stored_token_still_replays() {
    let server = Server::start("");
    server.client().raw(&[&b"SET"[..], b"seqno:once:3{A%Y}:t", b"\x36\xad\x3c\x99\x82\xcd\x0a\x8f\x06\x00A20277"]);
    server.expect("SEQNO.NEXT A%Y 1 60 TZ UTC ONCE t 600 => A20277");
}

#[test]
fn keys_tokens_and_marks_go_on_without_a_gap_after_a_clean_stop() {
    let mut server = old_server("--appendonly yes --appendfsync always");
    server.client().pipeline(vec![words("SEQNO.NEXT busy%F- 6 86400"); 500]);
    server.expect(
        "SEQNO.NEXT lost 3 -1 COUNT 2 => lost001 lost002
             DEL lost => 1
             SEQNO.NEXT S 3 3600 START 10 STEP 10 ONCE t 600 => S010
             SEQNO.SEED seeded 77 -1 => 77
             INCRBY plain 5 => 5
             SELECT 2 => OK
             SEQNO.NEXT lost 3 -1 => lost001",
    );
    server.stop();
    upgraded(server).expect(
        "MULTI => OK
             SEQNO.NEXT busy%F- 6 86400 => QUEUED
             EXEC => busy2027-01-02-000501
             SEQNO.NEXT lost 3 -1 => lost003
             SEQNO.NEXT S 3 3600 START 10 STEP 10 ONCE t 600 => S010
             SEQNO.NEXT S 3 3600 START 10 STEP 10 => S020
             SEQNO.NEXT seeded 3 -1 => seeded078
             SEQNO.NEXT plain 3 -1 => plain006
             SELECT 2 => OK
             SEQNO.NEXT lost 3 -1 => lost002",
    );
}

#[test]
fn after_a_kill_or_a_power_cut_a_counter_goes_on_from_its_old_ceiling_once() {
    for fault in [Server::kill, Server::cut_power] {
        let mut server = old_server("--save \"\"");
        server.call("SEQNO.NEXT A 4 -1");
        server.clock().pass(100);
        server.call("SEQNO.NEXT A 4 -1");
        let synced = server.clock().now().timestamp() - 50;
        wait_until("the ceiling is on the disk", || server.figure("seqno_ledger_last_sync") > synced);
        server.expect("SEQNO.NEXT A 4 -1 => A0003 \n SEQNO.INFO A => key A last 3 ceiling 126 *");
        fault(&mut server);
        let mut server = upgraded(server);
        server.expect("SEQNO.NEXT A 4 -1 => A0127");
        fault(&mut server);
        server.started().expect("SEQNO.NEXT A 4 -1 => A0128");
    }
}

#[test]
fn a_period_that_was_forgotten_stays_closed() {
    let mut server = old_server("--save \"\" --hz 100");
    server.clock().set("2027-01-02T15:30:00Z");
    server.expect("SEQNO.NEXT M%FT%R- 1 1 => M2027-01-02T15:30-1");
    server.clock().pass(2 * 3600);
    wait_until("the mark is dropped", || server.figure("seqno_counters") == 0);
    server.stop();
    let mut server = upgraded(server);
    server.restart();
    server.clock().set("2027-01-02T15:30:00Z");
    server.expect("SEQNO.NEXT M%FT%R- 1 1 => -SEQCLOSED *");
}

#[test]
fn a_kill_or_a_power_cut_at_any_step_of_the_migration_loses_nothing() {
    for fault in [Server::kill, Server::cut_power] {
        for step in 1.. {
            let mut server = bare_server();
            fs::write(server.ledger(), stored_file()).unwrap();
            fs::write(server.path("synced/seqno.ledger"), stored_file()).unwrap();
            server.env.push(("SEQNO_TEST_KILL_AT", step.to_string()));
            // The reply needs the new file.
            let survived = server.try_run()
                && crate::harness::Client::connect(server.port)
                    .is_ok_and(|mut client| client.try_raw(&words("SEQNO.NEXT new 1 -1")).is_ok());
            server.env.pop();
            fault(&mut server);
            server.run();
            server.expect(AFTER_STORED_FILE);
            assert!(is_migrated(&server) && !server.path("seqno.ledger.draft").exists());
            if survived {
                assert!(step > 5, "the server was killed at only {step} steps");
                break;
            }
        }
    }
}

#[test]
fn a_damaged_file_stops_the_load_and_is_left_as_it_was() {
    let (mut server, whole) = (Server::new(""), stored_file());
    let damaged = [&whole[..4096], &[0xa5; 56], &whole[4096 + 56..]].concat();
    for contents in [&whole[..100], &whole[..5000], &damaged] {
        fs::write(server.ledger(), contents).unwrap();
        refuses_to_load(&mut server, &["damaged", "SEQNO.SKIP"]);
    }
}

#[test]
fn the_old_release_refuses_the_new_file_and_asks_for_an_upgrade() {
    let mut server = Server::start("");
    server.stop();
    server.library = Some(first_release());
    refuses_to_load(&mut server, &["version 2", "upgrade"]);
}

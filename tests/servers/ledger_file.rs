//! The ledger as a file: stored, damaged, locked, full and large.

use std::fs;

use crate::harness::{Server, assert_refused, words};

#[track_caller]
fn refuses_to_load(server: &mut Server, mentions: &[&str]) {
    let before = fs::read(server.ledger()).ok();
    assert!(!server.try_run());
    let log = server.log();
    let line = log.lines().rfind(|line| line.contains("<seqno>")).unwrap();
    assert!(mentions.iter().chain(&["seqno.ledger"]).all(|word| line.contains(word)), "{line}");
    assert!(!log.contains("REDIS BUG REPORT") && !log.contains("panicked"), "{log}");
    assert!(fs::read(server.ledger()).ok() == before, "the file was changed");
}

#[test]
fn a_damaged_ledger_stops_the_load_and_is_left_as_it_was() {
    let mut server = Server::start("");
    server.call("SEQNO.NEXT A 1 -1");
    server.stop();
    let whole = fs::read(server.ledger()).unwrap();
    let patched = |at: usize, bytes: &[u8]| [&whole[..at], bytes, &whole[at + bytes.len()..]].concat();
    for (contents, mentions) in [
        (Vec::new(), ["truncated", "SEQNO.SEED"]),
        (whole[..100].to_vec(), ["truncated", "SEQNO.SEED"]),
        (whole[..4096].to_vec(), ["truncated", "SEQNO.SEED"]),
        (whole[..whole.len() - 1].to_vec(), ["truncated", "SEQNO.SEED"]),
        (b"some other file".repeat(1000), ["not a seqno ledger", "seqno.ledger-file"]),
        (patched(4096, &[0xa5; 56]), ["damaged", "SEQNO.SEED"]),
        (patched(8, &[2]), ["version 2", "upgrade"]),
    ] {
        fs::write(server.ledger(), contents).unwrap();
        refuses_to_load(&mut server, &mentions);
    }
    fs::write(server.ledger(), whole).unwrap();
    server.started().expect("SEQNO.NEXT A 1 -1 => A2");
}

#[test]
fn a_ledger_that_another_server_holds_stops_the_load() {
    let holder = Server::start("");
    let mut server = Server::new("");
    std::os::unix::fs::symlink(holder.ledger(), server.ledger()).unwrap();
    assert!(!server.try_run());
    assert!(
        server.log().contains("seqno.ledger\" is locked by another server: give each server its own"),
        "{}",
        server.log()
    );
    holder.expect("SEQNO.NEXT A 1 -1 => A1");
}

#[test]
fn a_folder_that_cannot_be_written_stops_the_load() {
    // Not even root can create a file in /proc.
    for path in ["/proc/seqno.ledger", "missing/seqno.ledger"] {
        refuses_to_load(&mut Server::new(&format!("--seqno.ledger-file {path}")), &[path, "writable folder"]);
    }
}

#[test]
fn a_full_disk_refuses_new_counters_while_running_ones_go_on() {
    let mut server = Server::new("--save \"\"");
    // Room for one segment and a half, in blocks of 512 bytes.
    server.wrapper.splice(0..0, ["sh", "-c", "trap '' XFSZ; ulimit -f 800; exec \"$0\" \"$@\""].map(String::from));
    let mut server = server.started();
    let replies = server.client().pipeline((0..5000).map(|at| words(&format!("SEQNO.NEXT c{at}: 1 -1"))));
    assert_eq!(replies[4607], "c4607:1");
    assert_refused(&replies[4608], "ERR", &["ledger cannot grow", "disk space"]);
    server.expect("EXISTS c4608: => 0 \n SEQNO.NEXT c0: 1 -1 => c0:2");
    server.wrapper.drain(..3);
    server.crash_and_restart();
    server.expect("SEQNO.NEXT c0: 1 -1 => c0:3 \n SEQNO.NEXT c4608: 1 -1 => c4608:1");
}

#[test]
fn a_stored_version_1_file_opens() {
    let server = Server::new("");
    // The zeros that fill its one segment are left out of the stored copy.
    let mut stored = include_bytes!("ledger-v1.bin").to_vec();
    stored.resize(4096 + (256 << 10), 0);
    fs::write(server.ledger(), stored).unwrap();
    server.started().expect(
        "SEQNO.NEXT ORD%Y%m%d 6 86400 => ORD20270102000042
         SEQNO.NEXT endless 0 -1 => endless9000000001
         SEQNO.NEXT T%m%d- 2 60 => T0102-08
         SELECT 3 => OK
         SEQNO.NEXT ORD%Y%m%d 6 86400 => ORD20270102000006",
    );
}

#[test]
fn a_stored_token_still_replays() {
    let server = Server::start("");
    server.client().raw(&[&b"SET"[..], b"seqno:once:3{A%Y}:t", b"\x36\xad\x3c\x99\x82\xcd\x0a\x8f\x06\x00A20277"]);
    server.expect("SEQNO.NEXT A%Y 1 60 TZ UTC ONCE t 600 => A20277");
}

#[test]
fn without_a_file_marks_last_until_the_restart() {
    let mut server = Server::start("--seqno.ledger-file \"\" --save \"\"");
    server.expect("SEQNO.NEXT A 1 -1 => A1 \n DEL A => 1 \n SEQNO.NEXT A 1 -1 => A2");
    server.restart();
    server.expect("SEQNO.NEXT A 1 -1 => A1");
    assert!(!server.ledger().exists());
}

#[test]
fn a_reboot_after_a_clean_stop_skips_nothing() {
    let mut server = Server::new("").keeping_synced_copies().started();
    server.call("SEQNO.NEXT A 3 -1");
    server.stop();
    server.cut_power();
    server.started().expect("SEQNO.NEXT A 3 -1 => A002");
}

#[test]
fn a_ledger_of_many_segments_reloads_and_reaches_a_new_replica() {
    let (mut primary, counters) = (Server::start("--save \"\""), 30_000);
    let next = |server: &Server| {
        server.client().pipeline((0..counters).map(|at| words(&format!("SEQNO.NEXT c{at}: 3 -1 FORMAT %(n)"))))
    };
    next(&primary);
    primary.crash_and_restart();
    assert!(next(&primary).iter().all(|number| number == "002"));
    let (replica, _proxy) = primary.replica();
    crate::harness::wait_until("the replica has every mark", || replica.figure("seqno_counters") == counters);
    replica.expect("REPLICAOF NO ONE => OK");
    assert!(next(&replica).iter().all(|number| number == "127"));
}

//! The ledger as a file: damaged, locked, copied, deleted and large.

use std::fs::{self, File};
use std::os::unix::fs::{MetadataExt, symlink};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use crate::crashes::{PLAIN, Way, bare_server, burst, next};
use crate::harness::{Server, wait_until, words};

#[track_caller]
pub fn refuses_to_load(server: &mut Server, mentions: &[&str]) {
    let before = fs::read(server.ledger()).ok();
    assert!(!server.try_run());
    let log = server.log();
    let line = log.lines().rfind(|line| line.contains("<seqno>")).unwrap();
    assert!(mentions.iter().chain(&["seqno.ledger"]).all(|word| line.contains(word)), "{line}");
    assert!(!log.contains("REDIS BUG REPORT") && !log.contains("panicked"), "{log}");
    assert!(fs::read(server.ledger()).ok() == before, "the file was changed");
}

/// The length of a ledger without the zeros at its end.
fn used(ledger: &[u8]) -> usize {
    ledger.iter().rposition(|&byte| byte != 0).unwrap() + 1
}

/// Takes the file from under the server, and waits for the one that the server then writes.
fn have_rewritten(server: &Server) {
    let real = fs::canonicalize(server.ledger()).unwrap();
    fs::remove_file(&real).unwrap();
    wait_until("the file is written again", || real.exists() && server.figure("seqno_ledger_overdue") == 0);
}

#[test]
fn damage_to_anything_confirmed_stops_the_load_and_the_file_is_left_as_it_was() {
    for end in [Server::stop, Server::kill] {
        let mut server = bare_server().started();
        server.client().pipeline(vec![words(&format!("SEQNO.NEXT {PLAIN} EXACT")); 600]);
        end(&mut server);
        let whole = fs::read(server.ledger()).unwrap();
        let used = used(&whole);
        let flipped = |at: usize| [&whole[..at], &[whole[at] ^ 4], &whole[at + 1..]].concat();
        let zeroed = |from: usize, to: usize| [&whole[..from], &vec![0; to - from], &whole[to..]].concat();
        // After a kill, the last frame may be one that no reply waited for.
        let late = used - 300;
        for (contents, cause) in [
            (Vec::new(), "truncated"),
            (whole[..100].to_vec(), "truncated"),
            (whole[..512].to_vec(), "truncated"),
            (whole[..late].to_vec(), "truncated"),
            (flipped(17), "damaged"),
            (flipped(used / 2), "damaged"),
            (flipped(late), "damaged"),
            (zeroed(1024, 1536), "damaged"),
            (zeroed(late / 512 * 512, whole.len()), "damaged"),
            (zeroed(0, 512), "not a seqno ledger"),
            (flipped(8), "upgrade"),
        ] {
            fs::write(server.ledger(), contents).unwrap();
            refuses_to_load(&mut server, &[cause, "promote a replica", "SEQNO.SKIP"]);
        }
        fs::write(server.ledger(), whole).unwrap();
        assert_eq!(next(&server.started()), 601);
    }
}

#[test]
fn another_file_is_not_taken_for_a_ledger() {
    let mut server = Server::new("");
    fs::write(server.ledger(), b"some other file".repeat(1000)).unwrap();
    refuses_to_load(&mut server, &["not a seqno ledger", "seqno.ledger-file"]);
}

#[test]
fn a_torn_last_frame_is_dropped() {
    let mut server = bare_server().started();
    next(&server);
    let before = fs::read(server.ledger()).unwrap();
    next(&server);
    server.kill();
    let after = fs::read(server.ledger()).unwrap();
    fs::write(server.ledger(), [&before[..512], &after[512..used(&before) + 20]].concat()).unwrap();
    for expected in [2, 3] {
        server.crash_and_restart();
        assert_eq!(next(&server), expected);
    }
}

#[test]
fn a_ledger_that_another_server_holds_stops_the_load_also_after_a_rewrite() {
    let holder = Server::start("");
    for _ in 0..2 {
        let mut server = Server::new("");
        symlink(holder.ledger(), server.ledger()).unwrap();
        assert!(!server.try_run());
        let log = server.log();
        assert!(log.contains("is locked by another server: give each server its own"), "{log}");
        have_rewritten(&holder);
    }
    holder.expect("SEQNO.NEXT A 1 -1 => A1");
}

#[test]
fn a_server_does_not_write_over_the_ledger_that_another_has_put_in_its_place() {
    let (first, mut second) = (Server::start(""), Server::start(""));
    next(&first);
    fs::hard_link(second.ledger(), first.path("other")).unwrap();
    fs::rename(first.path("other"), first.ledger()).unwrap();
    wait_until("it has found the lock", || first.log().contains("another server has locked"));
    assert_eq!(first.ledger().metadata().unwrap().ino(), second.ledger().metadata().unwrap().ino());
    second.kill();
    assert_eq!(crate::disk_trouble::recovers(&first), 2);
}

#[test]
fn a_folder_that_cannot_be_written_stops_the_load() {
    // Not even root can create a file in /proc.
    for path in ["/proc/seqno.ledger", "missing/seqno.ledger"] {
        refuses_to_load(&mut Server::new(&format!("--seqno.ledger-file {path}")), &[path, "writable folder"]);
    }
}

#[test]
fn a_ledger_that_is_deleted_cut_or_replaced_under_the_server_is_written_again() {
    let harms: [fn(&Server) -> std::io::Result<()>; 4] = [
        |server| fs::remove_file(server.ledger()),
        |server| File::create(server.ledger()).map(drop),
        |server| fs::rename(server.path("older"), server.ledger()),
        |server| fs::copy(server.path("older"), server.ledger()).map(drop),
    ];
    let mut server = bare_server().started();
    for (index, harm) in harms.into_iter().enumerate() {
        server.expect(&format!("SEQNO.NEXT idle 1 -1 => idle{}", 2 * index + 1));
        fs::copy(server.ledger(), server.path("older")).unwrap();
        let mut last = next(&server);
        harm(&server).unwrap();
        for _ in 0..3 {
            last += 1;
            assert_eq!(next(&server), last, "harm {index}");
        }
        server.crash_and_restart();
        assert_eq!(next(&server), last + 1, "harm {index}");
        server.expect(&format!("SEQNO.NEXT idle 1 -1 => idle{}", 2 * index + 2));
    }
}

#[test]
fn a_ledger_that_is_deleted_just_before_a_clean_stop_is_written_again() {
    let mut server = bare_server().started();
    burst(&server, 100);
    fs::remove_file(server.ledger()).unwrap();
    server.restart();
    assert_eq!(next(&server), 101);
}

#[test]
fn a_symbolic_link_stays_one_and_no_draft_stays_behind() {
    let mut server = Server::new("--save \"\"");
    fs::create_dir(server.path("volume")).unwrap();
    symlink("volume/real", server.ledger()).unwrap();
    server.run();
    next(&server);
    have_rewritten(&server);
    server.kill();
    fs::write(server.path("volume/real.draft"), "what a kill left").unwrap();
    server.run();
    assert_eq!(next(&server), 2);
    assert!(server.ledger().is_symlink() && fs::read_dir(server.path("volume")).unwrap().count() == 1);
}

#[test]
fn the_ledger_has_the_snapshots_mode() {
    for umask in ["022", "027"] {
        let mut server = Server::new("");
        server.wrapper.splice(0..0, words(&format!("sh -c \"umask {umask}; exec $0 $@\"")));
        server.run();
        server.save();
        let mode = |name| server.path(name).metadata().unwrap().mode();
        assert_eq!(mode("seqno.ledger"), mode("dump.rdb"));
        have_rewritten(&server);
        assert_eq!(mode("seqno.ledger"), mode("dump.rdb"));
    }
}

#[test]
fn a_copy_of_a_ledger_in_use_opens_and_holds_what_was_issued_before_it() {
    let (server, is_done) = (Server::start(""), AtomicBool::new(false));
    let (exact, copies) = (format!("{PLAIN} EXACT"), [(); 8].map(|()| Server::new("")));
    let issued = thread::scope(|scope| {
        scope.spawn(|| {
            let mut client = server.client();
            while !is_done.load(Ordering::Relaxed) {
                Way::Direct.number(&mut client, &exact);
            }
        });
        let issued = copies.each_ref().map(|copy| {
            let issued = server.call(&format!("SEQNO.NEXT {exact}"));
            (issued, std::process::Command::new("cp").args([server.ledger(), copy.ledger()]).status())
        });
        is_done.store(true, Ordering::Relaxed);
        issued
    });
    for (copy, (issued, copied)) in copies.into_iter().zip(issued) {
        assert!(copied.unwrap().success() && next(&copy.started()) > issued.parse().unwrap());
    }
}

#[test]
fn a_day_of_steady_calls_keeps_the_file_small() {
    let mut server = Server::start("--save \"\"");
    let calls = || (0..20).map(|at| words(&format!("SEQNO.NEXT {at:-<200} 0 -1 FORMAT %(n) EXACT")));
    let (mut client, mut lengths) = (server.client(), Vec::new());
    for _ in 0..288 {
        client.pipeline(calls());
        server.clock().pass(300);
        lengths.push(server.ledger().metadata().unwrap().len());
    }
    assert!(lengths.windows(2).any(|pair| pair[1] < pair[0]), "the file was never rewritten");
    assert!(lengths.iter().all(|&length| length < 512 << 10), "{lengths:?}");
    server.crash_and_restart();
    assert_eq!(server.client().pipeline(calls()), ["289"; 20]);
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
fn a_large_ledger_is_rewritten_among_calls_reloads_and_reaches_a_new_replica() {
    let (mut primary, counters) = (bare_server().started(), 20_000);
    let next = |server: &Server| {
        let calls = (0..counters).map(|at| words(&format!("SEQNO.NEXT c{at}:%Y 6 86400 FORMAT %(n)")));
        Vec::from_iter(server.client().pipeline(calls).iter().map(|reply| reply.parse::<u64>().expect(reply)))
    };
    next(&primary);
    fs::remove_file(primary.ledger()).unwrap();
    assert!(next(&primary).iter().all(|&number| number == 2));
    primary.restart();
    assert_eq!(primary.figure("seqno_counters"), counters);

    let (replica, _proxy) = primary.replica();
    wait_until("the replica has every mark", || replica.figure("seqno_counters") == counters);
    primary.kill();
    replica.expect("REPLICAOF NO ONE => OK");
    assert!(next(&replica).iter().all(|&number| number == 3));
}

#[test]
fn a_large_ledger_that_is_moved_away_is_left_whole() {
    let server = Server::start("");
    server.client().pipeline((0..25_000).map(|at| words(&format!("SEQNO.NEXT {at:0200}:%Y 6 86400"))));
    // Batches reach the disk in order, so this reply shows that all are there.
    server.expect("SEQNO.NEXT A 1 -1 EXACT => A1");
    fs::rename(server.ledger(), server.path("moved")).unwrap();
    wait_until("it is replaced and closed", || server.ledger().exists() && !server.has_open("moved"));
    assert!(server.path("moved").metadata().unwrap().len() > 25_000 * 200);
}

//! The long runs of `make test-long`.

mod million;
mod volume;

use std::time::{Duration, Instant};

use crate::harness::{Server, knob, words};
use crate::{chaos, garbage};

#[test]
#[ignore = "run by make test-long"]
fn random_faults() {
    let first = knob("SEED", 2);
    (first..first + 4).for_each(|seed| chaos::run(seed, knob("STEPS", 250)));
}

#[test]
#[ignore = "run by make test-long"]
fn a_million_random_commands() {
    garbage::send(knob("SEED", 7), 1_000_000);
}

/// Ever-new templates, zones and tokens, on a clock that runs fast enough for marks to be dropped.
#[test]
#[ignore = "run by make test-long"]
fn memory_is_flat_over_a_soak() {
    let server = Server::start("--appendonly yes --hz 50");
    let (mut client, mut fresh, mut peaks) = (server.client(), 0_u64.., Vec::new());
    for part in 0..10 {
        let (started, mut peak) = (Instant::now(), 0);
        while started.elapsed() < Duration::from_secs(knob("SECONDS", 600) / 10) {
            let call = |n: u64| {
                words(&format!(
                    "SEQNO.NEXT %F:{n}:%R- 4 60 TZ +{:02}:{:02} FORMAT {n}%(n) ONCE {n} 60",
                    n / 60 % 18,
                    n % 60
                ))
            };
            assert!(client.pipeline(fresh.by_ref().take(1000).map(call)).iter().all(|number| number.ends_with("0001")));
            server.clock().pass(100);
            if fresh.start % 100_000 == 0 {
                client.call(["BGSAVE SCHEDULE", "BGREWRITEAOF"][(fresh.start / 100_000 % 2) as usize]);
            }
            peak = peak.max(server.figure("used_memory") + server.figure("seqno_ledger_bytes"));
            std::thread::sleep(Duration::from_millis(50));
        }
        println!("part {part}: {} counters so far, at most {} kB of memory and ledger", fresh.start, peak >> 10);
        peaks.push(peak);
    }
    assert!(server.figure("rdb_saves") > 0 && server.figure("aof_rewrites") > 0);
    assert!(*peaks[5..].iter().max().unwrap() < peaks[..5].iter().max().unwrap() * 11 / 10);
}

/// Runs the main tests again with each server under valgrind, and reads its reports for frames of ours.
#[test]
#[ignore = "run by make test-long"]
fn valgrind_finds_nothing() {
    let reports = tempfile::tempdir().unwrap();
    let wrapper = format!(
        "valgrind --soname-synonyms=somalloc=*jemalloc* --leak-check=full --show-leak-kinds=definite,indirect \
         --keep-debuginfo=yes --child-silent-after-fork=yes --num-callers=30 --log-file={}/%p",
        reports.path().display()
    );
    let mut tests = std::process::Command::new(std::env::current_exe().unwrap());
    tests.env("SEQNO_TEST_WRAPPER", wrapper).args(words(
        "--test-threads 2 options:: once:: protocol:: refusals:: loading:: monitoring::info garbage:: replication::a_replica_holds \
         marks::reset marks::at_max cluster::a_counter cluster::a_restarted ledger_file::a_symbolic looking::scan_picks \
         stale::skip_moves version_1::a_stored disk_trouble::a_client --skip text_past --skip a_panic --skip format_prints",
    ));
    assert!(tests.status().unwrap().success());

    let reports: Vec<_> = reports
        .path()
        .read_dir()
        .unwrap()
        .map(|entry| std::fs::read_to_string(entry.unwrap().path()).unwrap())
        .collect();
    assert!(
        reports.iter().filter(|report| report.contains("total heap usage") && !report.contains(" 0 allocs")).count()
            > 30
    );
    let findings =
        reports.iter().flat_map(|report| report.split("== \n")).filter(|finding| finding.contains("   at 0x"));
    // A load that is refused unmaps the library, which strands what its statics held.
    let is_stranded = |finding: &str| finding.contains(" lost in ") && finding.contains("RedisModule_OnLoad");
    // The compiler tests this value's length before its tag, and frees it only if both say so.
    let is_reordered = |finding: &str| {
        finding.contains("Conditional jump")
            && finding.contains("drop_glue<core::option::Option<jiff_core::tz::posix::Dst>>")
    };
    let ours: Vec<_> = findings.filter(|it| it.contains("seqno") && !is_stranded(it) && !is_reordered(it)).collect();
    assert!(ours.is_empty(), "{}", ours.join("\n"));
}

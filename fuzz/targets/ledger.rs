#![no_main]

use std::os::unix::fs::FileExt;

use seqno_fuzz::NOW;
use seqno_fuzz::ledger::Width;
use seqno_fuzz::ledger::{Id, Ledger, Limits, Update, Usage};
use seqno_fuzz::serial::calendar::{Period, Time, Unit};

// The input is the start of the header and then the start of the records, in a file of one segment.
// A file that is refused must be left as it was, and one that opens must work and open again.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (header, records) = bytes.split_at(bytes.len().min(96));
    let file = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    file.as_file().write_all_at(header, 0).unwrap();
    if !records.is_empty() {
        file.as_file().set_len(4096 + (256 << 10)).unwrap();
        file.as_file().write_all_at(records, 4096).unwrap();
    }
    let (before, limits) = (std::fs::read(file.path()).unwrap(), Limits { window: 30, max_counters: 4 });
    let Ok((mut ledger, _)) = Ledger::open(Some(file.path()), limits, NOW) else {
        assert!(std::fs::read(file.path()).unwrap() == before);
        return;
    };

    ledger.tick(NOW).unwrap();
    _ = ledger.import(Update::Raise, records, NOW);
    let period = Period { unit: Unit::Day, start: NOW.second(), end: NOW.second() + 1, occurrence: Some(1) };
    for (id, period) in records.chunks_exact(56).take(9).zip([None, Some(&period)].into_iter().cycle()) {
        let found = ledger.find(bytemuck::pod_read_unaligned::<Id>(&id[..16]), period, NOW);
        let last = found.mark.map_or(0, |mark| mark.last).saturating_add(1);
        if ledger.make_room(&found, NOW).is_ok() {
            let usage =
                Usage { last, numbers: 1, step: 1, limit: Some(Width(6)), period, expiry: Some(NOW.millisecond()) };
            ledger.advance(&found, &usage, NOW);
        }
    }
    ledger.export(0);
    ledger.tick(Time(NOW.0 * 2)).unwrap();
    ledger.close().unwrap();
    Ledger::open(Some(file.path()), limits, NOW).unwrap().0.close().unwrap();
});

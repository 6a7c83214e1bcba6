#![no_main]

use seqno_fuzz::NOW;
use seqno_fuzz::ledger::Contents;
use seqno_fuzz::ledger::format::{self, HEADER_BYTES, Header};
use seqno_fuzz::rule::clock::{Now, SECOND};
use seqno_fuzz::rule::{Claim, Limits, Rule};

const START: Now = Now { wall: NOW, steady: 0 };

// The first byte picks the reader, since random bytes would never get past a checksum or fill a file of version 1.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((reader, bytes)) = input.split_first() else { return };
    let (mut rule, claim) = (new_rule(), Claim::from_bytes(bytes).filter(|_| reader % 6 == 4));
    let is_read = match reader % 6 {
        0 => {
            return [bytes.into(), [&Header::EMPTY.encode(), bytes].concat()]
                .into_iter()
                .for_each(|file| _ = format::parse(file));
        }
        1 => return damage_frames(bytes),
        2 => rule.load(bytes, START).is_ok(),
        3 => rule.load_version_1(&version_1_file(bytes), START).is_ok(),
        4 => claim.is_some(),
        _ => rule.receive_version_1(b"RAISE", bytes, START).is_ok(),
    };
    if is_read {
        run_and_reload(rule, claim);
    }
});

fn new_rule() -> Rule {
    Rule::new(Limits { window: 15, max_counters: 4, max_bytes: None }, false, START)
}

/// Damage is refused, or costs only whole frames at the end that the header does not vouch for.
fn damage_frames(bytes: &[u8]) {
    let Some((&[vouched, at_high, at_low, length, fill, cut], entries)) = bytes.split_first_chunk() else { return };
    let (mut file, mut header, mut kept) = (vec![0; HEADER_BYTES], Header::EMPTY, 0);
    let frames = Vec::from_iter(entries.split_inclusive(|&byte| byte == 0));
    for (index, frame) in frames.iter().enumerate() {
        file.extend(format::frame(file.len() as u64, frame));
        if index < vouched.into() {
            (header.vouched, kept) = (file.len() as u64, index + 1);
        }
    }
    file[..HEADER_BYTES].copy_from_slice(&header.encode());
    let whole = file.clone();
    file.iter_mut()
        .skip(u16::from_be_bytes([at_high, at_low]).into())
        .take(length.into())
        .for_each(|byte| *byte = fill);
    file.truncate(file.len() - usize::from(cut));

    let is_harmless = file.starts_with(&whole[..header.vouched as usize]);
    match format::parse(file) {
        Ok((Contents::Log(read), _)) => assert!((kept..=frames.len()).any(|count| frames[..count].concat() == read)),
        _ => assert!(!is_harmless),
    }
}

/// The input is the start of the header and then the start of the records, in a file of one segment.
fn version_1_file(bytes: &[u8]) -> Vec<u8> {
    let (header, records) = bytes.split_at(bytes.len().min(96));
    let mut file = header.to_vec();
    file.resize(4096, 0);
    file.extend(records);
    file.resize(4096 + (256 << 10), 0);
    file
}

/// Whatever was read must run, and what is then written must be readable, or the next start would be refused.
fn run_and_reload(mut rule: Rule, claim: Option<Claim>) {
    let later = Now { steady: SECOND, ..START };
    rule.start(false, &[], claim.map(|claim| claim.counter).as_slice(), 1, START);
    rule.tick(SECOND / 10, later);
    _ = rule.skip(5, |_| None, later);
    rule.stop(later);
    let batch = rule.seal(later).expect("a stop is recorded").1;
    for entries in [batch, rule.snapshot(None).0] {
        new_rule().load(&entries, START).expect("the rule reads what it writes");
    }
}

//! Seeded random commands, sound and unsound, on a build with overflow checks.

use crate::harness::{Server, debug_library, knob};

const PIECES: &str = "%Y %m %d %H %M %S %F %T %G %V %j %W %s %n %-d %e %z %Z %+ %c %3f %% % %( %(n) %(luhn) %(rf) %(s10) %(mod97) \
    %(be97) %(fi731) %(damm) %(verhoeff) %(mod36) %(letter) %(letter3) %(roman) %(monthletter) %^b %^ %(year1) %(year-2027) \
    %(year+2147483647) %(fq) %(fystart) %(fyend2) A b: { } {t} 销 \0 \r\n yyyy MM 7";
const NUMBERS: &str =
    "-1 0 1 1 2 4 8 32 33 60 10000 3155760000 9223372036854775806 9223372036854775807 9223372036854775808 x";
const OPTIONS: [(&str, &str); 14] = [
    ("TZ", "UTC Asia/Kolkata America/Nuuk Pacific/Apia +18:00 -18:00 nowhere"),
    (
        "AT",
        "1900-01-01 2999-12-31T23:59:60 2011-12-30 2027-01-02T15:30:45Z 2027-03-27T23:30 1969-12-31T23:59:59.5-23:59 x",
    ),
    ("DAYSTART", "00:00 04:00 23:59 25:00"),
    ("FISCAL", "01-01 04-06 12-31 02-29"),
    ("FORMAT", ""),
    ("COUNT", "1 2 50 0"),
    ("START", NUMBERS),
    ("STEP", NUMBERS),
    ("ONFULL", "ERROR GROW WRAP x"),
    ("ONCE", "a b c"),
    ("MAX", NUMBERS),
    ("ALPHABET", "01 0123456789ABCDEF IVX-% AA x"),
    ("SCRAMBLE", "0123456789abcdef fedcba9876543210 x"),
    ("EXACT", "-"),
];

fn command(random: &mut fastrand::Rng) -> Vec<Vec<u8>> {
    let pick = |random: &mut fastrand::Rng, choices: &str| {
        random.choice(choices.split(' ').collect::<Vec<_>>()).unwrap().as_bytes().to_vec()
    };
    let pattern =
        |random: &mut fastrand::Rng| (0..random.u32(1..4)).flat_map(|_| pick(random, PIECES)).collect::<Vec<_>>();
    let verbs = "SEQNO.NEXT SEQNO.NEXT SEQNO.NEXT SEQNO.NEXT SEQNO.PEEK SEQNO.SEED SEQNO.INFO SEQNO.RESET SET RPUSH PEXPIRE DEL";
    let mut args = vec![pick(random, verbs), pattern(random)];
    let (numbers, options) = match &args[0][..] {
        b"SEQNO.NEXT" | b"SEQNO.PEEK" => (2, &OPTIONS[..]),
        b"SEQNO.SEED" => (2, &OPTIONS[..4]),
        b"SEQNO.INFO" | b"SEQNO.RESET" => (0, &OPTIONS[..4]),
        _ => (1, &OPTIONS[..0]),
    };
    args.extend((0..numbers).map(|_| pick(random, NUMBERS)));
    for (option, values) in options {
        if random.u32(..9) == 0 {
            let value = if values.is_empty() {
                [pattern(random), b"%(n)".to_vec(), pattern(random)].concat()
            } else {
                pick(random, values)
            };
            args.push(option.as_bytes().to_vec());
            args.extend((*option != "EXACT").then_some(value));
            args.extend((*option == "ONCE").then(|| pick(random, NUMBERS)));
        }
    }
    if random.u32(..10) == 0 {
        let at = random.usize(1..args.len());
        args[at] = (0..random.u32(..300)).map(|_| random.u8(..)).collect();
    }
    args
}

pub fn send(seed: u64, commands: u64) {
    let mut primary = Server::new("--repl-timeout 9999999");
    primary.library = Some(debug_library());
    let (primary, mut random) = (primary.started(), fastrand::Rng::with_seed(seed));
    let (replica, _proxy) = primary.replica();
    let mut client = primary.client();
    for _ in 0..commands / 1000 {
        let batch: Vec<_> = (0..1000).map(|_| command(&mut random)).collect();
        for (reply, args) in client.pipeline(batch.clone()).iter().zip(batch) {
            assert!(
                !reply.contains("internal error"),
                "{reply} from {:?}",
                args.join(&b' ').escape_ascii().to_string()
            );
        }
        primary.clock().pass(random.i64(0..100));
    }
    assert!(primary.figure("seqno_issued") as u64 > commands / 50);
    crate::harness::wait_until("both hold the same", || primary.call("DEBUG DIGEST") == replica.call("DEBUG DIGEST"));
    assert_eq!(replica.figure("unexpected_error_replies") + replica.figure("seqno_ledger_errors"), 0);
    assert!(!primary.log().contains("internal error"));
}

#[test]
fn random_commands_get_answers_and_replicate_faithfully() {
    send(knob("SEED", 6), 20_000);
}

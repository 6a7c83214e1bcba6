//! Seeded random combinations of templates and options.

use std::collections::HashSet;

use crate::harness::{Server, debug_library, knob, words};

const TEMPLATES: [&str; 17] = [
    "",
    "%Y",
    "%y%q",
    "%Y%m",
    "%F",
    "%Y%j",
    "%G%V",
    "%Y%W",
    "%F%H",
    "%F%R",
    "%(fystart)",
    "%(fyend2)%m",
    "%Y%m%-d",
    "%Y%d",
    "%(year+543)%(roman)",
    "%(year1)%^b",
    "%(fystart)%(fq)",
];
const FORMATS: [&str; 15] = [
    "%F%R%(n)",
    "%(n)/%F",
    "%Y%m%(n)",
    "%Y%(n)%(luhn)",
    "%(fystart2)%(n)",
    "%G%V%u%(n)%(mod97)",
    "RF%(rf)%Y%j%(n)",
    "%Y%m%-d%(n)",
    "%(n)%-d%m%Y",
    "%(fyend)%m%d%H%(n)%(gs1)",
    "%Y%(n)%(s10)",
    "%y%W%(n)",
    "%F%R%(letter)%(n)%(mod36)",
    "%(n)%(roman)%(letter3)%d%(year-1911)",
    "%F%H%(n)%(verhoeff)",
];

fn pick<'a>(random: &mut fastrand::Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// The arguments after the template. Every `FORMAT` prints a date, and none wraps unless it says so.
fn random_arguments(random: &mut fastrand::Rng, template: &str) -> String {
    let format = random.bool().then(|| pick(random, &FORMATS));
    let mut options: Vec<_> = format.iter().map(|format| format!("FORMAT {format}")).collect();
    if [template, format.unwrap_or("")].concat().contains("%(fy") != (random.u32(..20) == 0) {
        options.push(format!("FISCAL {}", pick(random, &["04-01", "04-06", "01-01", "07-01"])));
    }
    for (option, values) in [
        ("TZ", &["America/New_York", "Australia/Lord_Howe", "+05:45"][..]),
        ("DAYSTART", &["04:00", "23:30"]),
        ("START", &["0", "7", "95"]),
        ("STEP", &["2", "13"]),
        ("ONFULL", &["ERROR", "GROW", "WRAP"]),
    ] {
        options.extend((random.u32(..3) == 0).then(|| format!("{option} {}", pick(random, values))));
    }
    for (option, values) in [
        ("MAX", &["9", "99", "900000"][..]),
        ("ALPHABET", &["01", "9876543210", "0123456789ABCDEFGHJKMNPQRSTVWXYZ"]),
        ("SCRAMBLE", &["correct-horse-battery"]),
    ] {
        options.extend((random.u32(..6) == 0).then(|| format!("{option} {}", pick(random, values))));
    }
    random.shuffle(&mut options);
    format!("{} {} {}", pick(random, &["0", "1", "2", "4", "6", "8"]), pick(random, &["-1", "60"]), options.join(" "))
}

#[test]
fn options_work_together_or_are_refused() {
    let mut server = Server::new("");
    server.library = Some(debug_library());
    let (server, mut random) = (server.started(), fastrand::Rng::with_seed(knob("SEED", 4)));
    let (mut client, mut served, mut refused) = (server.client(), 0, 0);
    let mut twin = server.client();
    twin.call("SELECT 1");
    for case in 0..knob("CASES", 400) {
        let template = pick(&mut random, &TEMPLATES);
        let (arguments, mut seen) = (random_arguments(&mut random, template), HashSet::new());
        for round in 0..12 {
            // Few dates, so that periods are met again; all ahead, so that none is closed.
            let (month, day) =
                (pick(&mut random, &["01", "04", "11", "12"]), pick(&mut random, &["01", "05", "11", "30"]));
            let at =
                format!("AT {}-{month}-{day}T{}:30:00", random.u32(2028..2030), pick(&mut random, &["00", "04", "23"]));
            let call =
                |verb: &str, more: &str| words(&format!("SEQNO.{verb} a{case}:{template} {arguments} {at} {more}"));
            let count = random.usize(1..=12);
            let options =
                format!("COUNT {count} {}", if random.bool() { format!("ONCE {round} 600") } else { String::new() });

            let state = || words("INFO persistence");
            let replies = client.pipeline([state(), call("PEEK", &options), state(), call("NEXT", &options), state()]);
            let changes = |at: usize| replies[at].lines().find(|line| line.starts_with("rdb_changes")).unwrap();
            let (peeked, batch, context) = (&replies[1], &replies[3], call("NEXT", &options).join(" "));
            assert_eq!((peeked, changes(0)), (batch, changes(2)), "{context}");
            assert!(!batch.contains("internal"), "{context}: {batch}");
            if batch.starts_with('-') {
                assert_eq!(changes(2), changes(4), "{context}");
                refused += 1;
                continue;
            }
            // A twin counter, in another database, that meets only single calls, and none that fail.
            assert_eq!(twin.pipeline(vec![call("NEXT", ""); count]).join(" "), *batch, "{context}");
            for number in words(batch) {
                assert!(seen.insert(number.clone()) || arguments.contains("WRAP"), "{context} repeated {number}");
            }
            served += 1;
        }
    }
    assert!(served > 1000 && refused > 500, "{served} served, {refused} refused");
}

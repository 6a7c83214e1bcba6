//! The module's three folders that need no server, and the checks that the fuzz targets share.
#![allow(dead_code, unused_imports, reason = "the module's commands use the rest")]

#[path = "../src/ledger/mod.rs"]
pub mod ledger;
#[path = "../src/rule/mod.rs"]
pub mod rule;
#[path = "../src/serial/mod.rs"]
pub mod serial;

use serial::calendar::Time;
use serial::compiled::TemplateCache;
use serial::counter::UNUSED;
use serial::request::{Name, Request};
use serial::series::Series;
use serial::zone::Zone;
use serial::{batch, error, keys};

pub const NOW: Time = Time(1_798_903_845_123_456);

/// Takes a call as far as it goes without a server. A refusal must fit in an error reply.
pub fn call(args: &[&[u8]]) {
    if let Err(error) = answer(args) {
        assert!(!error.message.contains(['\0', '\r', '\n']), "{error}");
    }
}

fn answer(args: &[&[u8]]) -> error::Result<()> {
    let mut request = Request::parse(&mut args.iter().copied())?;
    let mut templates = TemplateCache::new(Zone::parse(b"America/New_York", "TZ")?);
    let mut series = Series::default();
    series.render(&mut templates, &request.name, request.format, NOW)?;
    series.prepare(&mut request)?;
    request.fingerprint();

    if let Some(period) = series.period() {
        assert!(period.start < period.end);
        assert!(request.name.at.is_some() || (period.start..period.end).contains(&NOW.second()));
        // A zone's name or offset can change within a period.
        if !request.name.template.iter().any(|byte| byte.eq_ignore_ascii_case(&b'z')) {
            for second in [period.start, period.end - 1] {
                let mut other = Series::default();
                other.render(&mut templates, &Name { at: None, ..request.name }, None, Time::at_second(second))?;
                assert_eq!(series.prefix(), other.prefix(), "the prefix at {second}");
            }
        }
    }

    let count = request.terms.count.unwrap_or(1).min(20);
    if let Some((first, _)) = request.terms.sequence.after(UNUSED, count) {
        let mut printed = Vec::new();
        batch::print(&series, &request.terms, first, count, &mut printed)?;
        let numbers: Vec<_> = batch::texts(&printed).collect();
        assert_eq!(numbers.len(), count as usize);
        let wraps = args.iter().any(|arg| arg.eq_ignore_ascii_case(b"WRAP"));
        assert!(wraps || (1..numbers.len()).all(|at| !numbers[..at].contains(&numbers[at])), "a number repeats");
    }
    keys::counter(&mut Vec::new(), series.prefix(), request.name.template, true).map(drop)
}

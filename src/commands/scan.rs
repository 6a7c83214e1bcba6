//! `SEQNO.SCAN`.

use std::time::{Duration, Instant};

use super::info::{self, number};
use crate::host::command::{Handler, KeyUse, Spec};
use crate::host::{Argv, Context, Text};
use crate::module::{Module, counter_value};
use crate::serial::error::{Quoted, Result, invalid};
use crate::serial::glob;
use crate::serial::request::Args;

/// Whatever the `COUNT`, a step ends when it has searched for this long or found this many.
const LONGEST_SEARCH: Duration = Duration::from_millis(1);
const MOST_FOUND: usize = 250;

pub struct Scan;

#[derive(Default)]
struct Search<'a> {
    pattern: Option<&'a [u8]>,
    count: Option<u32>,
    near_full: bool,
}

impl<'a> Search<'a> {
    fn parse(args: &mut impl Args<'a>) -> Result<Self> {
        let mut search = Self::default();
        while let Some(word) = args.next() {
            match word {
                _ if word.eq_ignore_ascii_case(b"MATCH") => search.pattern = Some(args.take_text("MATCH")?),
                _ if word.eq_ignore_ascii_case(b"COUNT") => {
                    search.count = Some(args.take_number("COUNT", 1, i64::MAX)?.try_into().unwrap_or(u32::MAX));
                }
                _ if word.eq_ignore_ascii_case(b"NEARFULL") => search.near_full = true,
                _ => {
                    return Err(invalid!(
                        "{} is not an option of this command: use MATCH, COUNT, NEARFULL",
                        Quoted(word)
                    ));
                }
            }
        }
        Ok(search)
    }
}

impl Handler for Scan {
    const SPEC: Spec = Spec {
        name: c"seqno.scan",
        summary: c"Walks the counters of the selected database.",
        since: c"0.2.0",
        complexity: c"O(1) for each call, O(N) for a whole walk, where N is the number of marks",
        flags: c"readonly deny-script",
        acl_categories: c"read keyspace slow",
        tips: Some(c"nondeterministic_output"),
        key: KeyUse::None,
        required: &["cursor"],
        options: &[("MATCH", &["pattern"]), ("COUNT", &["n"]), ("NEARFULL", &[])],
    };

    fn handle(context: &Context, argv: Argv) -> Result<()> {
        Module::run(context, argv, |module| {
            let mut args = argv.bytes();
            let mut cursor = args.take_number("cursor", 0, u32::MAX.into())? as u32;
            let (search, calendar) = (Search::parse(&mut args)?, module.default_calendar()?);
            let (now, rule) = (module.counters.now(context), &module.counters.keepers.rule);

            let end = cursor.saturating_add(search.count.unwrap_or(10)).min(rule.end_of_marks());
            let (started, database, mut found) = (Instant::now(), context.database(), Vec::new());
            while cursor < end {
                let name = rule.counter_at(cursor, search.near_full, now).filter(|name| {
                    name.database == database && search.pattern.is_none_or(|pattern| glob::matches(pattern, name.key))
                });
                found.extend(name.map(|name| (cursor, Text::new(name.key))));
                cursor += 1;
                if found.len() == MOST_FOUND || cursor.is_multiple_of(8) && started.elapsed() > LONGEST_SEARCH {
                    break;
                }
            }
            context.keep_readable(&mut found, |(_, key)| key);

            context.reply_array(2);
            context.reply_bytes(if cursor < rule.end_of_marks() { cursor } else { 0 }.to_string().as_bytes());
            context.reply_array(found.len() as u32);
            for (index, key) in found {
                let reading = rule.reading_at(index, counter_value(context, &key).map(|(value, _)| value));
                let fields = [
                    ("key", Some(key.bytes().into())),
                    ("last", reading.last.map(number)),
                    ("ceiling", reading.ceiling.map(number)),
                    ("limit", reading.limit.map(number)),
                    ("period-end", reading.period_end.map(|end| calendar.rfc3339(end).into_bytes())),
                ];
                context.reply_map(&[&fields[..], &info::skip_fields(reading.skip, &calendar)].concat());
            }
            Ok(())
        })
    }
}

//! `SEQNO.INFO`.

use crate::host::command::{Handler, KeyUse, Spec};
use crate::host::key::Access;
use crate::host::{Argv, Context};
use crate::module::Module;
use crate::rule::Skip;
use crate::serial::calendar::Calendar;
use crate::serial::counter::Ttl;
use crate::serial::error::Result;
use crate::serial::request::{Args, CALENDAR_OPTIONS, Name};

pub struct Info;

impl Handler for Info {
    const SPEC: Spec = Spec {
        name: c"seqno.info",
        summary: c"Returns a counter's key, last value, period, expiry and last skip.",
        since: c"0.1.0",
        complexity: c"O(1)",
        flags: c"readonly fast",
        acl_categories: c"read string fast",
        tips: Some(c"nondeterministic_output"),
        key: KeyUse::Read,
        required: &["template"],
        options: CALENDAR_OPTIONS,
    };

    fn handle(context: &Context, argv: Argv) -> Result<()> {
        Module::run(context, argv, |module| {
            let mut args = argv.bytes();
            let name = Name::parse(args.take_template()?, &mut args)?;
            let (counters, command) = module.command_on(context, argv, (name, Ttl(None)), Access::Read)?;
            let (reading, expiry) = counters.read(&command)?;

            let (calendar, period) = (command.plan.series.calendar(), command.plan.series.period());
            let time = |second: i64| calendar.rfc3339(second).into_bytes();
            let [from, to, at] = skip_fields(reading.skip, calendar);
            context.reply_map(&[
                ("key", Some(command.plan.key.bytes().into())),
                ("last", reading.last.map(number)),
                ("ceiling", reading.ceiling.map(number)),
                ("period-start", period.map(|period| time(period.start))),
                ("period-end", period.map(|period| time(period.end))),
                ("expires-at", expiry.map(|expiry| time(expiry / 1000))),
                ("timezone", Some(calendar.zone.name(command.now.wall.second()).into_bytes())),
                ("limit", reading.limit.map(number)),
                from,
                to,
                at,
            ]);
            Ok(())
        })
    }
}

pub(super) fn number(value: i64) -> Vec<u8> {
    value.to_string().into_bytes()
}

pub(super) fn skip_fields(skip: Option<Skip>, calendar: &Calendar) -> [(&'static str, Option<Vec<u8>>); 3] {
    [
        ("skipped-from", skip.map(|skip| number(skip.from))),
        ("skipped-to", skip.map(|skip| number(skip.to))),
        ("skipped-at", skip.map(|skip| calendar.rfc3339(skip.at.get().into()).into_bytes())),
    ]
}

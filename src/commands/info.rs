//! `SEQNO.INFO`.

use super::Module;
use crate::host::command::{Handler, KeyUse, Spec};
use crate::host::key::Access;
use crate::host::{Argv, Context};
use crate::ledger::Width;
use crate::serial::counter::UNUSED;
use crate::serial::error::Result;
use crate::serial::request::{Args, CALENDAR_OPTIONS, Name};

pub struct Info;

impl Handler for Info {
    const SPEC: Spec = Spec {
        name: c"seqno.info",
        summary: c"Returns a counter's key, last value, period and expiry.",
        complexity: c"O(1)",
        flags: c"readonly fast",
        acl_categories: c"read string fast",
        tips: Some(c"nondeterministic_output"),
        key: KeyUse::Read,
        required: &["template"],
        options: CALENDAR_OPTIONS,
    };

    fn handle(context: &Context, argv: Argv) -> Result<()> {
        Module::run(context, |Module { plan, counters, .. }| {
            let mut args = argv.bytes();
            let call = plan.call_on(context, argv, &Name::parse(args.take_template()?, &mut args)?, Access::Read)?;

            let counter = counters.open(&call, Width(0))?;
            let (calendar, period) = (call.plan.series.calendar(), call.plan.series.period());
            let value = |value: i64| (value != UNUSED).then(|| value.to_string().into_bytes());
            let time = |second: i64| calendar.rfc3339(second).into_bytes();
            context.reply_map(&[
                ("key", Some(call.plan.key.bytes().into())),
                ("last", value(counter.current)),
                ("ceiling", counter.found.mark.and_then(|mark| value(mark.ceiling))),
                ("period-start", period.map(|period| time(period.start))),
                ("period-end", period.map(|period| time(period.end))),
                ("expires-at", counter.expiry.map(|expiry| time(expiry / 1000))),
                ("timezone", Some(calendar.zone.name(call.now.second()).into_bytes())),
            ]);
            Ok(())
        })
    }
}

//! `SEQNO.SEED`.

use super::Module;
use crate::host::command::{Handler, KeyUse, Spec};
use crate::host::key::Access;
use crate::host::{Argv, Context};
use crate::ledger::{Usage, Width};
use crate::serial::error::Result;
use crate::serial::request::{Args, CALENDAR_OPTIONS, Name};

pub struct Seed;

impl Handler for Seed {
    const SPEC: Spec = Spec {
        name: c"seqno.seed",
        summary: c"Raises a counter to at least the given value.",
        complexity: c"O(1)",
        flags: c"write deny-oom fast",
        acl_categories: c"write string fast",
        tips: None,
        key: KeyUse::Update,
        required: &["template", "value", "ttl"],
        options: CALENDAR_OPTIONS,
    };

    fn handle(context: &Context, argv: Argv) -> Result<()> {
        Module::run(context, |Module { plan, counters, .. }| {
            let mut args = argv.bytes();
            let (template, value, ttl) =
                (args.take_template()?, args.take_number("value", 0, i64::MAX)?, args.take_ttl()?);
            let call = plan.call_on(context, argv, &Name::parse(template, &mut args)?, Access::Write)?;

            let counter = counters.open(&call, Width(0))?;
            let (last, period) = (value.max(counter.current), call.plan.series.period());
            let expiry = ttl.expiry(call.now, period, counter.expiry);
            counters.commit(
                &call,
                counter,
                &Usage { last, numbers: 0, step: 1, limit: None, period, expiry },
                c"set",
            )?;
            context.reply_bytes(last.to_string().as_bytes());
            Ok(())
        })
    }
}

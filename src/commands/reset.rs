//! `SEQNO.RESET`.

use super::Module;
use crate::host::command::{Handler, KeyUse, Spec};
use crate::host::key::Access;
use crate::host::{Argv, Context};
use crate::ledger::Width;
use crate::serial::error::Result;
use crate::serial::request::{Args, CALENDAR_OPTIONS, Name};

pub struct Reset;

impl Handler for Reset {
    const SPEC: Spec = Spec {
        name: c"seqno.reset",
        summary: c"Restarts a counter, so that it issues its numbers again.",
        complexity: c"O(1)",
        flags: c"write fast",
        acl_categories: c"write string fast dangerous",
        tips: None,
        key: KeyUse::Delete,
        required: &["template"],
        options: CALENDAR_OPTIONS,
    };

    fn handle(context: &Context, argv: Argv) -> Result<()> {
        Module::run(context, |Module { plan, counters, .. }| {
            let mut args = argv.bytes();
            let call = plan.call_on(context, argv, &Name::parse(args.take_template()?, &mut args)?, Access::Write)?;

            let counter = counters.open(&call, Width(0))?;
            counters.reset(&call, counter)?;
            context.reply_ok();
            Ok(())
        })
    }
}

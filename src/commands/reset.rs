//! `SEQNO.RESET`.

use crate::host::command::{Handler, KeyUse, Spec};
use crate::host::key::Access;
use crate::host::{Argv, Context};
use crate::module::Module;
use crate::serial::counter::Ttl;
use crate::serial::error::Result;
use crate::serial::request::{Args, CALENDAR_OPTIONS, Name};

pub struct Reset;

impl Handler for Reset {
    const SPEC: Spec = Spec {
        name: c"seqno.reset",
        summary: c"Restarts a counter, so that it issues its numbers again.",
        since: c"0.1.0",
        complexity: c"O(1)",
        flags: c"write fast",
        acl_categories: c"write string fast dangerous",
        tips: None,
        key: KeyUse::Delete,
        required: &["template"],
        options: CALENDAR_OPTIONS,
    };

    fn handle(context: &Context, argv: Argv) -> Result<()> {
        Module::run(context, argv, |module| {
            let mut args = argv.bytes();
            let name = Name::parse(args.take_template()?, &mut args)?;
            let (counters, command) = module.command_on(context, argv, (name, Ttl(None)), Access::Write)?;
            let wait = counters.reset(&command)?;
            counters.keepers.reply_after(context, wait, Context::reply_ok)
        })
    }
}

//! `SEQNO.SEED`.

use crate::host::command::{Handler, KeyUse, Spec};
use crate::host::key::Access;
use crate::host::{Argv, Context};
use crate::module::Module;
use crate::serial::error::Result;
use crate::serial::request::{Args, CALENDAR_OPTIONS, Name};

pub struct Seed;

impl Handler for Seed {
    const SPEC: Spec = Spec {
        name: c"seqno.seed",
        summary: c"Raises a counter to at least the given value.",
        since: c"0.1.0",
        complexity: c"O(1)",
        flags: c"write deny-oom fast",
        acl_categories: c"write string fast",
        tips: None,
        key: KeyUse::Update,
        required: &["template", "value", "ttl"],
        options: CALENDAR_OPTIONS,
    };

    fn handle(context: &Context, argv: Argv) -> Result<()> {
        Module::run(context, argv, |module| {
            let mut args = argv.bytes();
            let (template, value, ttl) =
                (args.take_template()?, args.take_number("value", 0, i64::MAX)?, args.take_ttl()?);
            let name = Name::parse(template, &mut args)?;
            let (counters, command) = module.command_on(context, argv, (name, ttl), Access::Write)?;
            let (value, wait) = counters.seed(&command, value)?;
            counters
                .keepers
                .reply_after(context, wait, move |context| context.reply_bytes(value.to_string().as_bytes()))
        })
    }
}

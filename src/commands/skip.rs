//! `SEQNO.SKIP`.

use super::flush::Flush;
use crate::host::command::{Handler, Spec};
use crate::host::{Argv, Context};
use crate::module::Module;
use crate::serial::error::{Result, invalid};
use crate::serial::request::Args;

pub struct Skip;

impl Handler for Skip {
    const SPEC: Spec = Spec {
        name: c"seqno.skip",
        summary: c"Makes every counter skip some numbers, and ends SEQSTALE.",
        since: c"0.2.0",
        required: &["n"],
        ..Flush::SPEC
    };

    fn handle(context: &Context, argv: Argv) -> Result<()> {
        Module::run(context, argv, |Module { counters, .. }| {
            let numbers = argv.bytes().take_number("n", 0, i64::MAX)?;
            if context.is_cluster() && !context.can_wait() {
                return Err(invalid!(
                    "SEQNO.SKIP reads keys of every slot, which MULTI and scripts cannot: call it directly"
                ));
            }
            let wait = counters.skip(context, numbers as u64)?;
            counters.keepers.reply_after(context, wait, Context::reply_ok)
        })
    }
}

//! `SEQNO.MARKS`, the internal command that carries a primary's marks to its replicas.

use crate::host::command::{Handler, KeyUse, Spec};
use crate::host::{Argv, Context};
use crate::module::{MARKS_COMMAND, Module};
use crate::serial::error::{Result, invalid};

pub struct Marks;

impl Handler for Marks {
    const SPEC: Spec = Spec {
        name: MARKS_COMMAND,
        summary: c"An internal command that carries marks from a primary to its replicas.",
        since: c"0.1.0",
        complexity: c"O(N) where N is the number of marks",
        flags: c"admin deny-script",
        acl_categories: c"admin slow dangerous",
        tips: None,
        key: KeyUse::None,
        required: &["version", "marks"],
        options: &[],
    };

    fn handle(context: &Context, argv: Argv) -> Result<()> {
        Module::run(context, argv, |module| {
            if !context.is_call_from_primary() {
                return Err(invalid!("SEQNO.MARKS is internal to replication: use SEQNO.SEED or SEQNO.RESET"));
            }
            // An error reply to its primary can make a replica shut down, so a fault is only logged.
            module.receive(context, argv.0[0].bytes(), argv.0[1].bytes());
            context.reply_ok();
            Ok(())
        })
    }
}

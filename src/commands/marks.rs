//! `SEQNO.MARKS`, the internal command that carries a primary's marks to its replicas.

use std::ffi::CStr;

use super::Module;
use crate::host::command::{Handler, KeyUse, Spec};
use crate::host::{Argv, Context};
use crate::ledger::{Mark, Update};
use crate::serial::error::{Result, invalid};

const RAISE: &CStr = c"RAISE";
const REPLACE: &CStr = c"REPLACE";
const FLUSH: &CStr = c"FLUSH";

pub struct Marks;

impl Handler for Marks {
    const SPEC: Spec = Spec {
        name: c"seqno.marks",
        summary: c"An internal command that carries marks from a primary to its replicas.",
        complexity: c"O(N) where N is the number of marks",
        flags: c"admin deny-script",
        acl_categories: c"admin slow dangerous",
        tips: None,
        key: KeyUse::None,
        required: &["action", "marks"],
        options: &[],
    };

    fn handle(context: &Context, argv: Argv) -> Result<()> {
        Module::run(context, |Module { counters, .. }| {
            if !context.is_call_from_primary() {
                return Err(invalid!("SEQNO.MARKS is internal to replication: use SEQNO.SEED or SEQNO.RESET"));
            }
            let (action, marks) = (argv.0[0].bytes(), argv.0[1].bytes());
            let outcome = match action {
                // A primary that imports a slot obeys the source's stream too, but must keep its own marks.
                _ if !counters.is_replica => Ok(()),
                _ if action == RAISE.to_bytes() => counters.ledger.import(Update::Raise, marks, context.now()),
                _ if action == REPLACE.to_bytes() => counters.ledger.import(Update::Replace, marks, context.now()),
                _ if action == FLUSH.to_bytes() => {
                    counters.ledger.clear();
                    Ok(())
                }
                _ => Err(invalid!("the primary sent an unknown action: upgrade seqno on this replica")),
            };
            // An error reply to its primary can make a replica shut down.
            if let Err(error) = outcome {
                counters
                    .stats
                    .ledger_errors
                    .note(context, || format!("marks from the primary were dropped: {}", error.message));
            }
            context.reply_ok();
            Ok(())
        })
    }
}

pub fn send(context: &Context, update: Update, marks: &[Mark]) {
    let action = if update == Update::Raise { RAISE } else { REPLACE };
    context.tell_replicas(Marks::SPEC.name, action, bytemuck::cast_slice(marks));
}

pub fn send_flush(context: &Context) {
    context.tell_replicas(Marks::SPEC.name, FLUSH, b"");
}

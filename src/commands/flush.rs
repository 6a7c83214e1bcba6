//! `SEQNO.FLUSH`.

use super::{Module, marks};
use crate::host::command::{Handler, KeyUse, Spec};
use crate::host::{Argv, Context, Level};
use crate::serial::error::Result;

pub struct Flush;

impl Handler for Flush {
    const SPEC: Spec = Spec {
        name: c"seqno.flush",
        summary: c"Forgets every mark, so that counters without a key start again.",
        complexity: c"O(N) where N is the number of marks",
        flags: c"write",
        acl_categories: c"write keyspace slow dangerous",
        tips: Some(c"request_policy:all_shards response_policy:all_succeeded"),
        key: KeyUse::None,
        required: &[],
        options: &[],
    };

    fn handle(context: &Context, _: Argv) -> Result<()> {
        Module::run(context, |Module { counters, .. }| {
            counters.check_primary()?;
            counters.ledger.clear();
            marks::send_flush(context);
            context.log(Level::Notice, "SEQNO.FLUSH has forgotten every mark");
            context.reply_ok();
            Ok(())
        })
    }
}

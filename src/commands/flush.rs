//! `SEQNO.FLUSH`.

use crate::host::command::{Handler, KeyUse, Spec};
use crate::host::{Argv, Context};
use crate::module::Module;
use crate::serial::error::Result;

pub struct Flush;

impl Handler for Flush {
    const SPEC: Spec = Spec {
        name: c"seqno.flush",
        summary: c"Forgets every mark, so that counters without a key start again.",
        since: c"0.1.0",
        complexity: c"O(N) where N is the number of marks",
        flags: c"write",
        acl_categories: c"write keyspace slow dangerous",
        tips: Some(c"request_policy:all_shards response_policy:all_succeeded"),
        key: KeyUse::AllDatabases,
        required: &[],
        options: &[],
    };

    fn handle(context: &Context, argv: Argv) -> Result<()> {
        Module::run(context, argv, |Module { counters, .. }| {
            let wait = counters.flush(context)?;
            counters.keepers.reply_after(context, wait, Context::reply_ok)
        })
    }
}

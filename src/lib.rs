//! seqno: business serial numbers for Redis and Valkey. `docs/architecture.md` is the map.

mod commands;
mod host;
mod ledger;
mod module;
mod rule;
mod serial;

use commands::{flush, info, marks, next, peek, reset, scan, seed, skip};
use host::command::register;
use host::{Argv, Context};
use serial::error::Result;

host::entry::export!(c"seqno", load);

fn load(context: &Context, argv: Argv) -> Result<()> {
    register::<next::Next>(context)?;
    register::<peek::Peek>(context)?;
    register::<seed::Seed>(context)?;
    register::<info::Info>(context)?;
    register::<scan::Scan>(context)?;
    register::<reset::Reset>(context)?;
    register::<skip::Skip>(context)?;
    register::<flush::Flush>(context)?;
    register::<marks::Marks>(context)?;
    #[cfg(debug_assertions)]
    register::<commands::panic::Panic>(context)?;
    module::Module::load(context, argv)
}

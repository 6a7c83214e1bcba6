//! seqno: business serial numbers for Redis and Valkey. `docs/architecture.md` is the map.

mod commands;
mod host;
mod ledger;
mod serial;

use commands::{Module, flush, info, marks, next, peek, reset, seed, settings};
use host::command::register;
use host::{Argv, Context};
use serial::error::Result;

host::entry::export!(c"seqno", load, Module::stop);

fn load(context: &Context, argv: Argv) -> Result<()> {
    register::<next::Next>(context)?;
    register::<peek::Peek>(context)?;
    register::<seed::Seed>(context)?;
    register::<info::Info>(context)?;
    register::<reset::Reset>(context)?;
    register::<flush::Flush>(context)?;
    register::<marks::Marks>(context)?;
    #[cfg(debug_assertions)]
    register::<commands::panic::Panic>(context)?;

    settings::load(context, argv)
        .and_then(|settings| Module::start(context, &settings))
        .inspect_err(|_| Module::stop(context))?;
    host::events::subscribe::<Module>(context);
    Ok(())
}

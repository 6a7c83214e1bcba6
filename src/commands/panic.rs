//! `SEQNO.PANIC`, which only debug builds have, so that a test can see a panic become an error reply.

use super::flush::Flush;
use crate::host::command::{Handler, Spec};
use crate::host::{Argv, Context};
use crate::module::Module;
use crate::serial::error::Result;

pub struct Panic;

impl Handler for Panic {
    const SPEC: Spec = Spec { name: c"seqno.panic", summary: c"Panics.", ..Flush::SPEC };

    fn handle(context: &Context, argv: Argv) -> Result<()> {
        Module::run(context, argv, |_| panic!("asked to panic: %s%n\0\r\n"))
    }
}

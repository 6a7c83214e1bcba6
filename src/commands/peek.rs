//! `SEQNO.PEEK`.

use super::next::Next;
use crate::host::command::{Handler, KeyUse, Spec};
use crate::host::key::Access;
use crate::host::{Argv, Context};
use crate::module::Module;
use crate::serial::error::Result;

pub struct Peek;

impl Handler for Peek {
    const SPEC: Spec = Spec {
        name: c"seqno.peek",
        summary: c"Returns what SEQNO.NEXT would, and changes nothing.",
        flags: c"readonly fast",
        acl_categories: c"read string fast",
        key: KeyUse::Read,
        ..Next::SPEC
    };

    fn handle(context: &Context, argv: Argv) -> Result<()> {
        Module::run(context, argv, |module| module.answer(context, argv, Access::Read))
    }
}

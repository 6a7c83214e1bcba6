//! `SEQNO.NEXT`.

use crate::host::command::{Handler, KeyUse, Spec};
use crate::host::key::Access;
use crate::host::{Argv, Context};
use crate::module::Module;
use crate::serial::error::Result;
use crate::serial::request::OPTIONS;

pub struct Next;

impl Handler for Next {
    const SPEC: Spec = Spec {
        name: c"seqno.next",
        summary: c"Issues the next serial number: the rendered template, then the padded counter.",
        since: c"0.1.0",
        complexity: c"O(1) for each number",
        flags: c"write deny-oom fast",
        acl_categories: c"write string fast",
        tips: Some(c"nondeterministic_output"),
        key: KeyUse::Update,
        required: &["template", "width", "ttl"],
        options: &OPTIONS,
    };

    fn handle(context: &Context, argv: Argv) -> Result<()> {
        Module::run(context, argv, |module| module.answer(context, argv, Access::Write))
    }
}

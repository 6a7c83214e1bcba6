//! What follows from a call's arguments and the clock alone, and so can serve the next call too.

use crate::host::key::Access;
use crate::host::{Argv, Context, Text};
use crate::ledger::Id;
use crate::serial::calendar::Time;
use crate::serial::compiled::TemplateCache;
use crate::serial::error::Result;
use crate::serial::request::{Name, Request, Terms, is_token};
use crate::serial::series::Series;
use crate::serial::zone::Zone;
use crate::serial::{batch, keys};

/// What every step of one call needs to know.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub context: &'a Context,
    /// The declared key.
    pub template: &'a Text,
    pub now: Time,
    pub access: Access,
    pub plan: &'a Plan,
}

pub struct Plan {
    templates: TemplateCache,
    pub is_cluster: bool,
    pub series: Series,
    /// The counter's key, and its mark's id in `database`.
    pub key: Text,
    pub id: Id,
    database: u32,
    pub terms: Terms,
    /// Only for a call with a token.
    pub fingerprint: [u8; 8],
    /// The arguments that all this is for, laid out as a batch is. Empty if it is not to be used again.
    args: Vec<u8>,
    room: Vec<u8>,
}

impl Plan {
    pub fn new(context: &Context, default_zone: Zone) -> Self {
        Self {
            templates: TemplateCache::new(default_zone),
            is_cluster: context.is_cluster(),
            series: Series::default(),
            key: Text::new(b""),
            id: Id::new(0, b""),
            database: 0,
            terms: Terms::default(),
            fingerprint: [0; 8],
            args: Vec::new(),
            room: Vec::new(),
        }
    }

    /// Works out the series and the counter's key.
    #[inline(always)]
    fn make(&mut self, context: &Context, name: &Name, format: Option<&[u8]>, now: Time) -> Result<()> {
        self.args.clear();
        self.series.render(&mut self.templates, name, format, now)?;
        let key = keys::counter(&mut self.room, self.series.prefix(), name.template, self.is_cluster)?;
        self.database = context.database();
        self.id = Id::new(self.database, key);
        if self.key.bytes() != key {
            self.key = Text::new(key);
        }
        Ok(())
    }

    /// For a command that prints numbers. Does nothing if the last one had the same arguments, but for the token.
    #[inline(always)]
    pub fn make_to_print(&mut self, context: &Context, argv: Argv, now: Time) -> Result<()> {
        if self.holds_for(argv) && self.series.during.contains(&now.0) && self.database == context.database() {
            return Ok(());
        }
        let mut request = Request::parse(&mut argv.bytes())?;
        self.make(context, &request.name, request.format, now)?;
        self.series.prepare(&mut request)?;
        self.terms = request.terms;
        if self.terms.once.is_some() {
            self.fingerprint = request.fingerprint();
        }
        argv.bytes().for_each(|arg| batch::push(&mut self.args, arg));
        Ok(())
    }

    #[inline(always)]
    fn holds_for(&self, argv: Argv) -> bool {
        let (mut args, token_at) = (argv.bytes(), self.terms.once.map(|once| once.args_after_token));
        let is_alike =
            |kept| args.next().is_some_and(|arg| arg == kept || Some(args.len()) == token_at && is_token(arg));
        batch::texts(&self.args).all(is_alike) && args.len() == 0
    }

    #[inline(always)]
    pub fn call<'a>(&'a self, context: &'a Context, argv: Argv<'a>, now: Time, access: Access) -> Call<'a> {
        Call { context, template: &argv.0[0], now, access, plan: self }
    }

    /// For a command that names a counter and prints no number.
    pub fn call_on<'a>(
        &'a mut self,
        context: &'a Context,
        argv: Argv<'a>,
        name: &Name,
        access: Access,
    ) -> Result<Call<'a>> {
        let now = context.now();
        self.make(context, name, None, now)?;
        Ok(self.call(context, argv, now, access))
    }
}

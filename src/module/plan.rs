//! What follows from a call's arguments and the clock alone, and so can serve the next call too.

use crate::host::{Argv, Context, Text};
use crate::rule::{Id, Name as MarkName, Shape};
use crate::serial::calendar::{Time, Unit};
use crate::serial::compiled::TemplateCache;
use crate::serial::counter::Ttl;
use crate::serial::error::Result;
use crate::serial::request::{Name, Request, Terms, is_token};
use crate::serial::series::Series;
use crate::serial::zone::Zone;
use crate::serial::{batch, keys};

pub struct Plan {
    templates: TemplateCache,
    pub is_cluster: bool,
    pub series: Series,
    /// The counter's key, and its mark's id in `database`.
    pub key: Text,
    pub is_key_the_template: bool,
    pub id: Id,
    database: u32,
    pub terms: Terms,
    pub shape: Shape,
    /// Only for a call with a token.
    pub fingerprint: [u8; 8],
    /// The arguments that all this is for, laid out as a batch is. Empty if it is not to be used again.
    args: Vec<u8>,
    room: Vec<u8>,
}

impl Plan {
    pub fn new(is_cluster: bool, default_zone: Zone) -> Self {
        Self {
            templates: TemplateCache::new(default_zone),
            is_cluster,
            series: Series::default(),
            key: Text::new(b""),
            is_key_the_template: false,
            id: Id::new(0, b""),
            database: 0,
            terms: Terms::default(),
            shape: Shape::UNKNOWN,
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
        let before = std::mem::replace(&mut self.id, Id::new(self.database, key));
        self.is_key_the_template = key == name.template;
        if self.id != before {
            self.key = Text::new(key);
        }
        let is_soon_dropped = self.series.period().filter(|period| period.unit <= Unit::Minute && name.zone.is_none());
        let zone_offset = is_soon_dropped.map(|period| self.series.calendar().zone.offset(period.end - 1));
        self.shape = Shape { zone_offset, ..Shape::UNKNOWN };
        Ok(())
    }

    /// For a command that prints numbers. Does nothing if the last one had the same arguments, but for the token.
    #[inline(always)]
    pub fn make_to_print(&mut self, context: &Context, argv: Argv, now: Time) -> Result<()> {
        if !self.args.is_empty()
            && self.was_made_for(argv)
            && self.series.during.contains(&now.0)
            && self.database == context.database()
        {
            return Ok(());
        }
        let mut request = Request::parse(&mut argv.bytes())?;
        let before = self.id;
        self.make(context, &request.name, request.format, now)?;
        self.series.prepare(&mut request)?;
        self.terms = request.terms;
        let Terms { sequence, exact, .. } = &self.terms;
        let (start, step, limit, style) = (sequence.start, sequence.step, sequence.limit(), self.series.style());
        self.shape = Shape { start, step, limit, style: Some(style), is_exact: *exact, ..self.shape };
        if self.terms.once.is_some() {
            self.fingerprint = request.fingerprint();
        }
        // Where calls go from counter to counter, the next one will not have the same arguments.
        if self.id == before {
            argv.bytes().for_each(|arg| batch::push(&mut self.args, arg));
        }
        Ok(())
    }

    #[inline(always)]
    fn was_made_for(&self, argv: Argv) -> bool {
        let (mut args, token_at) = (argv.bytes(), self.terms.once.map(|once| once.args_after_token));
        let is_alike =
            |kept| args.next().is_some_and(|arg| arg == kept || Some(args.len()) == token_at && is_token(arg));
        batch::texts(&self.args).all(is_alike) && args.len() == 0
    }

    /// For a command that names a counter and prints no number.
    pub fn make_to_name(&mut self, context: &Context, name: &Name, ttl: Ttl, now: Time) -> Result<()> {
        self.terms = Terms { ttl, ..Terms::default() };
        self.make(context, name, None, now)
    }

    #[inline]
    pub fn name(&self) -> MarkName<'_> {
        MarkName { id: self.id, database: self.database, key: self.key.bytes() }
    }
}

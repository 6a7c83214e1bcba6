//! A template with its calendar and `FORMAT`: checked once, cached, and rendered once a second.

use std::cell::{Ref, RefCell};
use std::ops::Range;
use std::rc::Rc;

use hashbrown::HashMap;

use super::calendar::{Calendar, Period, Time, Unit};
use super::check::Check;
use super::error::{Result, invalid};
use super::fields::Fields;
use super::pattern::{Pattern, Placeholder, Rendered};
use super::request::Name;
use super::zone::Zone;

/// Roughly the most bytes that the cache holds.
const CACHE_BYTES: usize = 16 << 20;
/// A full cache takes nothing new for this many misses, and then starts again.
const MISSES_WHEN_FULL: u32 = 1_000_000;

/// What calls have in common when they differ only in the heads and tails of their patterns.
pub(super) struct CompiledTemplate {
    pub calendar: Calendar,
    pub template: Pattern,
    format: Option<Pattern>,
    pub fiscal_unused: bool,
    pub needs_padded_counter: bool,
    /// The microseconds that its finest field lasts, a second at most.
    precision: i64,
    rendering: RefCell<Rendering>,
}

/// A compiled template at one time.
#[derive(Default)]
pub(super) struct Rendering {
    /// The microseconds that render alike.
    pub during: Range<i64>,
    pub period: Option<Period>,
    pub prefix: Rendered,
    pub printed: Rendered,
}

impl CompiledTemplate {
    #[cold]
    fn new(name: &Name, template: &[u8], format: Option<&[u8]>, default_zone: &Zone) -> Result<Self> {
        let calendar = Calendar::new(name, default_zone)?;
        let template = Pattern::parse(template, "template")?;
        let format = format.map(|format| Pattern::parse(format, "FORMAT")).transpose()?;
        let fields = template.fields | format.as_ref().map_or(Fields::empty(), |format| format.fields);

        if template.placeholders().next().is_some() {
            return Err(invalid!("template has %(n) or a check digit: move it to FORMAT"));
        }
        if fields.contains(Fields::FISCAL_YEAR) && name.fiscal.is_none() {
            return Err(invalid!("fiscal year fields need the year's first day: add FISCAL mm-dd"));
        }
        template.fields.check_template(calendar.fiscal)?;
        if template.fields.unit() == Some(Unit::Hour) && calendar.day_start % 3600 != 0 {
            return Err(invalid!("DAYSTART would cut an hourly template's period in two: give a whole hour"));
        }
        let mut needs_padded_counter = template.check_padding("template")?;
        if let Some(format) = &format {
            check_placeholders(format)?;
            format.fields.check_format(template.fields, calendar.fiscal)?;
            needs_padded_counter = format.check_padding("FORMAT")?;
        }
        let precision = match () {
            () if fields.contains(Fields::MICROSECOND) => 1,
            () if fields.contains(Fields::MILLISECOND) => 1000,
            () => 1_000_000,
        };
        Ok(Self {
            calendar,
            template,
            format,
            fiscal_unused: name.fiscal.is_some() && !fields.contains(Fields::FISCAL_YEAR),
            needs_padded_counter,
            precision,
            rendering: RefCell::default(),
        })
    }

    fn weight(&self) -> usize {
        size_of::<Self>() + self.template.weight() + self.format.as_ref().map_or(0, Pattern::weight)
    }

    #[inline(always)]
    pub fn at(&self, time: Time) -> Ref<'_, Rendering> {
        if !self.rendering.borrow().during.contains(&time.0) {
            self.render(Time(time.0 - time.0.rem_euclid(self.precision)), &mut self.rendering.borrow_mut());
        }
        self.rendering.borrow()
    }

    fn render(&self, time: Time, rendering: &mut Rendering) {
        let (moment, before) = (self.calendar.moment(time), std::mem::take(&mut rendering.during));
        if before.is_empty() || Time(before.start).second() != time.second() {
            rendering.period = self.calendar.period(self.template.fields, &moment);
            self.template.render(&self.calendar, &moment, &mut rendering.prefix);
        }
        if let Some(format) = &self.format {
            format.render(&self.calendar, &moment, &mut rendering.printed);
        }
        rendering.during = time.0..time.0 + self.precision;
    }
}

fn check_placeholders(format: &Pattern) -> Result<()> {
    if !format.placeholders().any(|placeholder| placeholder == Placeholder::Counter) {
        return Err(invalid!("FORMAT does not print the counter: add %(n)"));
    }
    if format
        .placeholders()
        .skip_while(|&placeholder| placeholder != Placeholder::Check(Check::Rf))
        .skip(1)
        .any(|placeholder| placeholder != Placeholder::Counter)
    {
        return Err(invalid!("FORMAT has a check digit after %(rf), and each would depend on the other: remove one"));
    }
    Ok(())
}

#[derive(Default)]
pub struct TemplateCache {
    default_zone: Zone,
    cache: HashMap<Vec<u8>, Rc<CompiledTemplate>>,
    weight: usize,
    misses_when_full: u32,
    cache_key: Vec<u8>,
}

impl TemplateCache {
    pub fn new(default_zone: Zone) -> Self {
        Self { default_zone, ..Self::default() }
    }

    /// Takes the middles of the template and the `FORMAT`.
    #[inline(always)]
    pub(super) fn get(&mut self, name: &Name, template: &[u8], format: Option<&[u8]>) -> Result<Rc<CompiledTemplate>> {
        self.cache_key.clear();
        for (tag, text) in (0..).zip([format, name.zone, name.day_start, name.fiscal]) {
            if let Some(text) = text {
                self.cache_key.extend_from_slice(&[tag, text.len() as u8, (text.len() >> 8) as u8]);
                self.cache_key.extend_from_slice(text);
            }
        }
        // A middle is empty or starts with `%`, which is no tag.
        self.cache_key.extend_from_slice(template);
        match self.cache.get(self.cache_key.as_slice()) {
            Some(compiled) => Ok(compiled.clone()),
            None => {
                CompiledTemplate::new(name, template, format, &self.default_zone).map(|compiled| self.keep(compiled))
            }
        }
    }

    fn keep(&mut self, compiled: CompiledTemplate) -> Rc<CompiledTemplate> {
        let compiled = Rc::new(compiled);
        if self.weight < CACHE_BYTES {
            self.weight += compiled.weight() + 2 * self.cache_key.len();
            self.cache.insert(self.cache_key.clone(), compiled.clone());
        } else if self.misses_when_full < MISSES_WHEN_FULL {
            self.misses_when_full += 1;
        } else {
            *self = Self::new(self.default_zone.clone());
        }
        compiled
    }
}

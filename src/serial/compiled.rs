//! The outline of a template with its calendar and `FORMAT`: checked once, cached, and rendered once a second.

use std::cell::{Ref, RefCell};
use std::ops::Range;
use std::rc::Rc;

use hashbrown::HashMap;

use super::calendar::{Calendar, Period, Time, Unit};
use super::check::Check;
use super::error::{Result, invalid};
use super::fields::Fields;
use super::pattern::{Dates, Literals, Pattern, Placeholder};
use super::period;
use super::request::Name;
use super::zone::Zone;

/// Roughly the most bytes that the cache holds. Past that it starts again.
const CACHE_BYTES: usize = 16 << 20;

/// What calls have in common when their patterns differ only in literal text.
pub(super) struct CompiledTemplate {
    pub calendar: Calendar,
    pub template: Pattern,
    pub format: Option<Pattern>,
    /// How many letters `%(letter)` prints; 0 without it.
    pub letters: u8,
    pub checks: Vec<Check>,
    pub fiscal_unused: bool,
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
    pub template: Dates,
    pub format: Dates,
}

impl CompiledTemplate {
    #[cold]
    fn new(name: &Name, template: &[u8], format: Option<&[u8]>, default_zone: &Zone) -> Result<Self> {
        let calendar = Calendar::new(name.zone, name.day_start, name.fiscal, default_zone)?;
        let template = Pattern::parse(template, "template")?;
        let format = format.map(|format| Pattern::parse(format, "FORMAT")).transpose()?;
        let fields = template.fields | format.as_ref().map_or(Fields::empty(), |format| format.fields);

        if template.placeholders().next().is_some() {
            return Err(invalid!("template has %(n), %(letter) or a check digit: move it to FORMAT"));
        }
        if fields.intersects(Fields::FISCAL) && name.fiscal.is_none() {
            return Err(invalid!("fiscal fields need the year's first day: add FISCAL mm-dd"));
        }
        template.fields.check_template(calendar.fiscal)?;
        if template.fields.unit() == Some(Unit::Hour) && calendar.day_start % 3600 != 0 {
            return Err(invalid!("DAYSTART would cut an hourly template's period in two: give a whole hour"));
        }
        let (letters, checks) = format.as_ref().map(read_placeholders).transpose()?.unwrap_or_default();
        if let Some(format) = &format {
            format.fields.check_format(template.fields, calendar.fiscal)?;
        }
        let precision = match () {
            () if fields.contains(Fields::MICROSECOND) => 1,
            () if fields.contains(Fields::MILLISECOND) => 1000,
            () => 1_000_000,
        };
        let fiscal_unused = name.fiscal.is_some() && !fields.intersects(Fields::FISCAL);
        Ok(Self {
            calendar,
            template,
            format,
            letters,
            checks,
            fiscal_unused,
            precision,
            rendering: RefCell::default(),
        })
    }

    /// Roughly the bytes that it holds.
    fn weight(&self) -> usize {
        let pieces = self.template.pieces.len() + self.format.as_ref().map_or(0, |format| format.pieces.len());
        size_of::<Self>() + pieces * 100
    }

    pub fn at(&self, time: Time) -> Ref<'_, Rendering> {
        if !self.rendering.borrow().during.contains(&time.0) {
            self.render(Time(time.0 - time.0.rem_euclid(self.precision)), &mut self.rendering.borrow_mut());
        }
        self.rendering.borrow()
    }

    fn render(&self, time: Time, rendering: &mut Rendering) {
        let (moment, before) = (self.calendar.moment(time), std::mem::take(&mut rendering.during));
        if before.is_empty() || Time(before.start).second() != time.second() {
            rendering.period = period::around(&moment, self.template.fields, &self.calendar);
            self.template.render(&self.calendar, &moment, &mut rendering.template);
        }
        if let Some(format) = &self.format {
            format.render(&self.calendar, &moment, &mut rendering.format);
        }
        rendering.during = time.0..time.0 + self.precision;
    }
}

/// The number of letters in a `FORMAT`, and its checks.
fn read_placeholders(format: &Pattern) -> Result<(u8, Vec<Check>)> {
    if !format.placeholders().any(|placeholder| placeholder == Placeholder::Counter) {
        return Err(invalid!("FORMAT does not print the counter: add %(n)"));
    }
    let (mut letters, mut checks) = (0, Vec::new());
    for placeholder in format.placeholders() {
        match placeholder {
            Placeholder::Counter => {}
            Placeholder::Letters(_) if letters > 0 => {
                return Err(invalid!("FORMAT has two %(letter) fields: use one %(letter2) or %(letter3)"));
            }
            Placeholder::Letters(count) => letters = count,
            Placeholder::Check(_) if checks.contains(&Check::Rf) => {
                return Err(invalid!(
                    "FORMAT has a check digit after %(rf), and each would depend on the other: remove one"
                ));
            }
            Placeholder::Check(check) if checks.contains(&Check::Mod36) && !check.reads_letters() => {
                return Err(invalid!(
                    "FORMAT has {check}, which reads only digits, after %(mod36), which can be a letter: remove one"
                ));
            }
            Placeholder::Check(check) => checks.push(check),
        }
    }
    Ok((letters, checks))
}

#[derive(Default)]
pub struct TemplateCache {
    default_zone: Zone,
    compiled: HashMap<Vec<u8>, Rc<CompiledTemplate>>,
    weight: usize,
    key: Vec<u8>,
}

impl TemplateCache {
    pub fn new(default_zone: Zone) -> Self {
        Self { default_zone, ..Self::default() }
    }

    /// Also finds the literals of the template and of the `FORMAT`.
    pub(super) fn get(
        &mut self,
        name: &Name,
        format: Option<&[u8]>,
        [in_template, in_format]: &mut [Literals; 2],
    ) -> Result<Rc<CompiledTemplate>> {
        // The key is its parts, each followed by its length and its tag, so no two calls' parts run together.
        let key = &mut self.key;
        let close = |key: &mut Vec<u8>, start: usize, tag: u8| {
            let part = start..key.len();
            key.extend_from_slice(&[part.len() as u8, (part.len() >> 8) as u8, tag]);
            part
        };
        key.clear();
        in_template.cut(name.template, "template", key)?;
        let template = close(key, 0, 0);
        let format = format.map(|format| {
            let start = key.len();
            in_format.cut(format, "FORMAT", key).map(|()| close(key, start, 1))
        });
        let format = format.transpose()?;
        for (tag, option) in [(2, name.zone), (3, name.day_start), (4, name.fiscal)] {
            if let Some(option) = option {
                key.extend_from_slice(option);
                close(key, key.len() - option.len(), tag);
            }
        }

        if let Some(compiled) = self.compiled.get(key.as_slice()) {
            return Ok(compiled.clone());
        }
        let format = format.map(|format| &key[format]);
        let compiled = Rc::new(CompiledTemplate::new(name, &key[template], format, &self.default_zone)?);
        if self.weight > CACHE_BYTES {
            (self.compiled, self.weight) = (HashMap::new(), 0);
        }
        self.weight += compiled.weight() + key.len();
        self.compiled.insert(key.clone(), compiled.clone());
        Ok(compiled)
    }
}

//! A template with its calendar and `FORMAT`: checked once, cached, and rendered once a second.

use hashbrown::HashMap;
use hashbrown::hash_map::EntryRef;

use super::calendar::{Calendar, Period, Time, Unit};
use super::check::Check;
use super::counter::Sequence;
use super::error::{Result, invalid};
use super::fields::Fields;
use super::pattern::{Parts, Pattern, Rendered, Slot};
use super::request::Name;
use super::when;
use super::zone::Zone;

/// Roughly the most bytes that the cache holds. When full it starts again.
const CACHE_BYTES: usize = 16 << 20;

/// What calls have in common when they differ only in the heads and tails of their patterns.
#[derive(Debug)]
struct Scheme {
    calendar: Calendar,
    template: Pattern,
    format: Option<Pattern>,
    fiscal_unused: bool,
    needs_padded_counter: bool,
    /// The instant that the three fields below are for, cut to `precision` microseconds.
    time: Option<Time>,
    precision: i64,
    period: Option<Period>,
    prefix: Rendered,
    printed: Rendered,
}

impl Scheme {
    #[cold]
    fn new(name: &Name, template: &[u8], format: Option<&[u8]>, default_zone: &Zone) -> Result<Box<Self>> {
        let calendar = Calendar::new(name, default_zone)?;
        let template = Pattern::parse(template, "template")?;
        let format = format.map(|format| Pattern::parse(format, "FORMAT")).transpose()?;
        let fields = template.fields | format.as_ref().map_or(Fields::empty(), |format| format.fields);

        if template.slots().next().is_some() {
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
            check_slots(format)?;
            format.fields.check_format(template.fields, calendar.fiscal)?;
            needs_padded_counter = format.check_padding("FORMAT")?;
        }
        let precision = match () {
            () if fields.contains(Fields::MICROSECOND) => 1,
            () if fields.contains(Fields::MILLISECOND) => 1000,
            () => 1_000_000,
        };
        Ok(Box::new(Self {
            calendar,
            template,
            format,
            fiscal_unused: name.fiscal.is_some() && !fields.contains(Fields::FISCAL_YEAR),
            needs_padded_counter,
            time: None,
            precision,
            period: None,
            prefix: Rendered::default(),
            printed: Rendered::default(),
        }))
    }

    fn weight(&self) -> usize {
        size_of::<Self>() + self.template.weight() + self.format.as_ref().map_or(0, Pattern::weight)
    }

    #[inline(always)]
    fn move_to(&mut self, time: Time) {
        if !self.time.is_some_and(|shown| (0..self.precision).contains(&(time.0 - shown.0))) {
            self.render(Time(time.0 - time.0.rem_euclid(self.precision)));
        }
    }

    fn render(&mut self, time: Time) {
        let moment = self.calendar.moment(time);
        if self.time.take().map(Time::second) != Some(time.second()) {
            self.period = self.calendar.period(self.template.fields, &moment);
            self.template.render(&self.calendar, &moment, &mut self.prefix);
        }
        if let Some(format) = &self.format {
            format.render(&self.calendar, &moment, &mut self.printed);
        }
        self.time = Some(time);
    }
}

fn check_slots(format: &Pattern) -> Result<()> {
    if !format.slots().any(|slot| slot == Slot::Counter) {
        return Err(invalid!("FORMAT does not print the counter: add %(n)"));
    }
    if format.slots().skip_while(|&slot| slot != Slot::Check(Check::Rf)).skip(1).any(|slot| slot != Slot::Counter) {
        return Err(invalid!("FORMAT has a check digit after %(rf), and each would depend on the other: remove one"));
    }
    Ok(())
}

/// One call's template and `FORMAT`, at the call's time.
pub struct Series<'a> {
    scheme: &'a Scheme,
    template: Parts<'a>,
    format: Option<Parts<'a>>,
}

impl Series<'_> {
    pub fn calendar(&self) -> &Calendar {
        &self.scheme.calendar
    }

    pub fn period(&self) -> Option<&Period> {
        self.scheme.period.as_ref()
    }

    /// Replaces the contents of `into` with the prefix.
    #[inline(always)]
    pub fn prefix(&self, into: &mut Vec<u8>) {
        self.join(&self.scheme.prefix, into);
    }

    /// The same for the period that `second` lies in, which is returned.
    pub fn prefix_at(&self, second: i64, into: &mut Vec<u8>) -> Option<Period> {
        let Scheme { calendar, template, .. } = self.scheme;
        let (moment, mut middle) = (calendar.moment(Time::at_second(second)), Rendered::default());
        template.render(calendar, &moment, &mut middle);
        self.join(&middle, into);
        calendar.period(template.fields, &moment)
    }

    #[inline(always)]
    fn join(&self, middle: &Rendered, into: &mut Vec<u8>) {
        into.clear();
        into.extend_from_slice(self.template.head);
        into.extend_from_slice(&middle.text);
        into.extend_from_slice(self.template.tail);
    }

    /// The head, the rendered middle and the tail of what a number prints. Without slots the counter follows them.
    pub(super) fn layout(&self) -> (&[u8], &Rendered, &[u8]) {
        match self.format {
            Some(format) => (format.head, &self.scheme.printed, format.tail),
            None => (self.template.head, &self.scheme.prefix, self.template.tail),
        }
    }

    /// The checks that matter only to a call that prints numbers.
    #[inline(always)]
    pub fn check_printing(&self, sequence: &Sequence) -> Result<()> {
        if self.scheme.fiscal_unused {
            return Err(invalid!(
                "FISCAL has no effect without a fiscal year field: use %(fystart) or %(fyend) in place of %Y"
            ));
        }
        let separated = || self.format.is_none() && !self.template.tail.iter().all(u8::is_ascii_digit);
        if self.scheme.needs_padded_counter && !sequence.is_padded() && !separated() {
            return Err(invalid!(
                "an unpadded field runs into a counter with width 0 or ONFULL GROW, so two numbers could print alike: \
                 pad the field, or put a separator between them"
            ));
        }
        Ok(())
    }
}

pub struct Schemes {
    default_zone: Zone,
    cache: HashMap<Vec<u8>, Box<Scheme>>,
    weight: usize,
    cache_key: Vec<u8>,
}

impl Schemes {
    pub fn new(default_zone: Zone) -> Self {
        Self { default_zone, cache: HashMap::new(), weight: 0, cache_key: Vec::new() }
    }

    #[inline(always)]
    pub fn series<'a>(&'a mut self, name: &Name<'a>, format: Option<&'a [u8]>, now: Time) -> Result<Series<'a>> {
        let template = Parts::split(name.template, "template")?;
        let format = format.map(|format| Parts::split(format, "FORMAT")).transpose()?;
        let format_middle = format.map(|format| format.middle);

        self.cache_key.clear();
        for (tag, text) in (0..).zip([Some(template.middle), format_middle, name.zone, name.day_start, name.fiscal]) {
            if let Some(text) = text {
                self.cache_key.extend_from_slice(&[tag, text.len() as u8, (text.len() >> 8) as u8]);
                self.cache_key.extend_from_slice(text);
            }
        }
        if self.weight > CACHE_BYTES {
            (self.cache, self.weight) = (HashMap::new(), 0);
        }
        let scheme = match self.cache.entry_ref(self.cache_key.as_slice()) {
            EntryRef::Occupied(entry) => entry.into_mut(),
            EntryRef::Vacant(entry) => {
                let scheme = Scheme::new(name, template.middle, format_middle, &self.default_zone)?;
                self.weight += scheme.weight() + 2 * self.cache_key.len();
                entry.insert(scheme)
            }
        };
        let time = name.at.map_or(Ok(now), |at| when::parse(at, &scheme.calendar))?;
        scheme.move_to(time);
        Ok(Series { scheme, template, format })
    }
}

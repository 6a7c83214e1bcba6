//! One call's template and `FORMAT`, rendered for the call's time.

use std::ops::Range;
use std::rc::Rc;

use super::calendar::{Calendar, Period, Time};
use super::counter::Sequence;
use super::error::{Result, invalid};
use super::pattern::{Parts, Rendered};
use super::request::Name;
use super::scheme::{Scheme, Schemes};
use super::when;

/// Empty until `render` has succeeded. One value serves call after call, to keep its buffers.
#[derive(Default)]
pub struct Series {
    scheme: Option<Rc<Scheme>>,
    /// The microseconds during which the same arguments render alike.
    pub during: Range<i64>,
    period: Option<Period>,
    prefix: Rendered,
    /// The lengths of the prefix's head and tail.
    ends: (usize, usize),
    /// Has no slots if there is no `FORMAT`.
    printed: Rendered,
}

impl Series {
    #[inline(always)]
    pub fn render(&mut self, schemes: &mut Schemes, name: &Name, format: Option<&[u8]>, now: Time) -> Result<()> {
        let template = Parts::split(name.template, "template")?;
        let format = format.map(|format| Parts::split(format, "FORMAT")).transpose()?;
        let scheme = self.scheme.insert(schemes.get(name, template.middle, format.map(|format| format.middle))?);

        let shown = scheme.at(name.at.map_or(Ok(now), |at| when::parse(at, &scheme.calendar))?);
        self.during = if name.at.is_some() { i64::MIN..i64::MAX } else { shown.during.clone() };
        (self.period, self.ends) = (shown.period, (template.head.len(), template.tail.len()));
        self.prefix.join(template.head, &shown.prefix, template.tail);
        match format {
            Some(format) => self.printed.join(format.head, &shown.printed, format.tail),
            None => self.printed.slots.clear(),
        }
        Ok(())
    }

    fn scheme(&self) -> &Scheme {
        self.scheme.as_ref().expect("the series is rendered before it is used")
    }

    pub fn calendar(&self) -> &Calendar {
        &self.scheme().calendar
    }

    pub fn period(&self) -> Option<&Period> {
        self.period.as_ref()
    }

    pub fn prefix(&self) -> &[u8] {
        &self.prefix.text
    }

    fn tail(&self) -> &[u8] {
        &self.prefix()[self.prefix().len() - self.ends.1..]
    }

    /// The prefix and the period that another second has.
    pub fn prefix_at(&self, second: i64) -> (Vec<u8>, Option<Period>) {
        let Scheme { calendar, template, .. } = self.scheme();
        let (moment, mut middle) = (calendar.moment(Time::at_second(second)), Rendered::default());
        template.render(calendar, &moment, &mut middle);
        ([&self.prefix()[..self.ends.0], &middle.text, self.tail()].concat(), calendar.period(template.fields, &moment))
    }

    /// What a number prints. Without slots the counter follows it.
    pub(super) fn layout(&self) -> &Rendered {
        if self.printed.slots.is_empty() { &self.prefix } else { &self.printed }
    }

    /// The checks that matter only to a call that prints numbers.
    #[inline(always)]
    pub fn check_printing(&self, sequence: &Sequence) -> Result<()> {
        if self.scheme().fiscal_unused {
            return Err(invalid!(
                "FISCAL has no effect without a fiscal year field: use %(fystart) or %(fyend) in place of %Y"
            ));
        }
        let separated = || self.printed.slots.is_empty() && !self.tail().iter().all(u8::is_ascii_digit);
        if self.scheme().needs_padded_counter && !sequence.is_padded() && !separated() {
            return Err(invalid!(
                "an unpadded field runs into a counter with width 0 or ONFULL GROW, so two numbers could print alike: \
                 pad the field, or put a separator between them"
            ));
        }
        Ok(())
    }
}

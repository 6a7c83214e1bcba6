//! One call's template and `FORMAT`, rendered for the call's time.

use std::ops::Range;
use std::rc::Rc;

use super::calendar::{Calendar, Period, Time};
use super::compiled::{CompiledTemplate, TemplateCache};
use super::counter::{OnFull, Sequence};
use super::error::{Code, Error, Quoted, Result, invalid};
use super::pattern::{Parts, Rendered};
use super::request::{Name, Request, Terms};
use super::when;

/// Empty until `render` has succeeded. One value serves call after call, to keep its buffers.
#[derive(Default)]
pub struct Series {
    compiled: Option<Rc<CompiledTemplate>>,
    /// The microseconds during which the same arguments render alike.
    pub during: Range<i64>,
    period: Option<Period>,
    prefix: Rendered,
    /// The lengths of the prefix's head and tail.
    ends: (usize, usize),
    /// Has no placeholders if there is no `FORMAT`.
    printed: Rendered,
}

impl Series {
    #[inline(always)]
    pub fn render(
        &mut self,
        templates: &mut TemplateCache,
        name: &Name,
        format: Option<&[u8]>,
        now: Time,
    ) -> Result<()> {
        let template = Parts::split(name.template, "template")?;
        let format = format.map(|format| Parts::split(format, "FORMAT")).transpose()?;
        let compiled =
            self.compiled.insert(templates.get(name, template.middle, format.map(|format| format.middle))?);

        let rendering = compiled.at(name.at.map_or(Ok(now), |at| when::parse(at, &compiled.calendar))?);
        self.during = if name.at.is_some() { i64::MIN..i64::MAX } else { rendering.during.clone() };
        (self.period, self.ends) = (rendering.period, (template.head.len(), template.tail.len()));
        self.prefix.join(template.head, &rendering.prefix, template.tail);
        match format {
            Some(format) => self.printed.join(format.head, &rendering.printed, format.tail),
            None => self.printed.placeholders.clear(),
        }
        Ok(())
    }

    fn compiled(&self) -> &CompiledTemplate {
        self.compiled.as_ref().expect("the series is rendered before it is used")
    }

    pub fn calendar(&self) -> &Calendar {
        &self.compiled().calendar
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
        let CompiledTemplate { calendar, template, .. } = self.compiled();
        let (moment, mut middle) = (calendar.moment(Time::at_second(second)), Rendered::default());
        template.render(calendar, &moment, &mut middle);
        ([&self.prefix()[..self.ends.0], &middle.text, self.tail()].concat(), calendar.period(template.fields, &moment))
    }

    /// What a number prints. Without placeholders the counter follows it.
    pub(super) fn layout(&self) -> &Rendered {
        if self.printed.placeholders.is_empty() { &self.prefix } else { &self.printed }
    }

    /// Gets ready to print, after `render`. Completes `request.terms`, whose limit can depend on the `FORMAT`,
    /// so copy those only afterwards.
    pub fn prepare(&mut self, request: &mut Request) -> Result<()> {
        let sequence = &mut request.terms.sequence;
        let Sequence { width, start, on_full, .. } = *sequence;
        sequence.end = 10_i64.checked_pow(width.into()).filter(|_| width > 0).map_or(i64::MAX, |values| values - 1);
        if start > sequence.end && on_full != OnFull::Grow {
            return Err(invalid!("START {start} does not fit in width {width}: lower it, or raise the width"));
        }
        if self.compiled().fiscal_unused {
            return Err(invalid!(
                "FISCAL has no effect without a fiscal year field: use %(fystart) or %(fyend) in place of %Y"
            ));
        }
        let separated = || self.printed.placeholders.is_empty() && !self.tail().iter().all(u8::is_ascii_digit);
        if self.compiled().needs_padded_counter && !sequence.is_padded() && !separated() {
            return Err(invalid!(
                "an unpadded field runs into a counter with width 0 or ONFULL GROW, so two numbers could print alike: \
                 pad the field, or put a separator between them"
            ));
        }
        Ok(())
    }

    /// A digest of how the counter prints; 0 for plain decimal. A running counter whose style changed could print an
    /// earlier number again. A counter that was only seeded has printed nothing, and may take any style.
    #[allow(dead_code, reason = "marks do not hold it yet")]
    pub fn style(&self, _terms: &Terms) -> u64 {
        0
    }

    /// The `SEQFULL` for a counter at `current` that has no room for the call.
    #[cold]
    pub fn no_room(&self, terms: &Terms, key: &[u8], current: i64) -> Error {
        let wanted = terms.count.map_or("another number".into(), |count| format!("COUNT {count}"));
        let mend = match terms.sequence.limit() {
            None => "below 2^63: use a new template".into(),
            Some(_) => format!("in width {}: raise the width, or add ONFULL GROW", terms.sequence.width),
        };
        let next =
            self.period().map(|period| format!("; the next period starts at {}", self.calendar().rfc3339(period.end)));
        Code::Full.because(format!(
            "counter {} is at {}, with no room for {wanted} {mend}{}",
            Quoted(key),
            current.max(0),
            next.unwrap_or_default()
        ))
    }
}

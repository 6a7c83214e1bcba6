//! One call's template and `FORMAT`, rendered for the call's time.

use std::ops::Range;
use std::rc::Rc;

use super::alphabet::Kinds;
use super::calendar::{Calendar, Period, Time};
use super::compiled::{CompiledTemplate, TemplateCache};
use super::error::{Code, Error, Quoted, Result, invalid};
use super::pattern::{Layout, Literals};
use super::request::{Name, Request, Terms};
use super::style::Style;
use super::{padding, when};

/// Empty until `render` has succeeded. One value serves call after call, to keep its buffers.
#[derive(Default)]
pub struct Series {
    compiled: Option<Rc<CompiledTemplate>>,
    /// Those of the template and of the `FORMAT`.
    literals: [Literals; 2],
    /// The microseconds during which the same arguments render alike.
    pub during: Range<i64>,
    period: Option<Period>,
    prefix: Layout,
    /// Has no placeholders if there is no `FORMAT`.
    format: Layout,
    pub(super) style: Style,
}

impl Series {
    pub fn render(
        &mut self,
        templates: &mut TemplateCache,
        name: &Name,
        format: Option<&[u8]>,
        now: Time,
    ) -> Result<()> {
        let compiled = self.compiled.insert(templates.get(name, format, &mut self.literals)?);
        let [in_template, in_format] = &self.literals;
        if compiled.template.has_unpadded_field {
            padding::check(&compiled.template, in_template.of(name.template), None, "template")?;
        }

        let rendering = compiled.at(name.at.map_or(Ok(now), |at| when::parse(at, &compiled.calendar))?);
        self.during = if name.at.is_some() { i64::MIN..i64::MAX } else { rendering.during.clone() };
        self.period = rendering.period;
        self.prefix.fill(&rendering.template, in_template.of(name.template));
        match format {
            Some(format) => self.format.fill(&rendering.format, in_format.of(format)),
            None => self.format.placeholders.clear(),
        }
        Ok(())
    }

    /// Gets ready to print, after `render`. Completes `request.terms`, whose limit can depend on the `FORMAT`,
    /// so copy those only afterwards.
    pub fn prepare(&mut self, request: &mut Request) -> Result<()> {
        let compiled = self.compiled.as_deref().expect("the series is rendered first");
        if compiled.fiscal_unused {
            return Err(invalid!(
                "FISCAL has no effect without a fiscal field: use %(fystart) or %(fyend) in place of %Y, or %(fq) for %q"
            ));
        }
        self.style.set(request, compiled.letters, &self.prefix.text)?;

        if !compiled.checks.is_empty() {
            let letters = if compiled.letters > 0 { Kinds::LETTER } else { Kinds::empty() };
            let kinds = self.style.kinds() | letters;
            compiled.checks.iter().try_for_each(|check| check.can_read(kinds))?;
        }
        let (pattern, literals, argument) = match compiled.format.as_ref().zip(request.format) {
            Some((pattern, text)) => (pattern, self.literals[1].of(text), "FORMAT"),
            None => (&compiled.template, self.literals[0].of(request.name.template), "template"),
        };
        if pattern.has_unpadded_field {
            let counter = padding::Counter { kinds: self.style.kinds(), is_padded: request.terms.sequence.is_padded() };
            padding::check(pattern, literals, Some(counter), argument)?;
        }
        Ok(())
    }

    pub(super) fn compiled(&self) -> &CompiledTemplate {
        self.compiled.as_ref().expect("the series is rendered first")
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

    /// What a number prints. Without placeholders the counter follows it.
    pub(super) fn layout(&self) -> &Layout {
        if self.format.placeholders.is_empty() { &self.prefix } else { &self.format }
    }

    /// A digest of how the counter prints; 0 for plain decimal. A running counter whose style changed could print an
    /// earlier number again. A counter that was only seeded has printed nothing, and may take any style.
    pub fn style(&self) -> u64 {
        self.style.digest
    }

    /// The `SEQFULL` for a counter at `current` that has no room for the call. It advises only changes that a
    /// running counter accepts, and that keep a code valid.
    #[cold]
    pub fn no_room(&self, terms: &Terms, key: &[u8], current: i64) -> Error {
        let (style, width) = (&self.style, terms.sequence.width);
        let wanted = terms.count.map_or("another number".into(), |count| format!("COUNT {count}"));
        let end = match (terms.sequence.limit(), style.max) {
            (None, _) => "below 2^63".into(),
            _ if style.letters > 0 => "in its letters".into(),
            (_, Some(max)) => format!("up to MAX {max}"),
            (_, None) => format!("in width {width}"),
        };
        let mend = match () {
            () if terms.sequence.limit().is_none() => "use a new template",
            () if style.is_scrambled() => {
                "a scrambled range cannot change, so use a new template that prints another prefix"
            }
            () if style.letters == 0 && style.max.is_some() => "give the START and MAX of a new range",
            () if !self.compiled().checks.is_empty() => {
                "a longer code may not be valid, so use a new template that prints another prefix"
            }
            () if style.letters == 0 => "raise the width, or add ONFULL GROW",
            () if style.letters < 3 => "print one more, with %(letter2) or %(letter3)",
            () => "use a new template that prints another prefix",
        };
        let next =
            self.period().map(|period| format!("; the next period starts at {}", self.calendar().rfc3339(period.end)));
        Code::Full.because(format!(
            "counter {} is at {}, with no room for {wanted} {end}: {mend}{}",
            Quoted(key),
            current.max(0),
            next.unwrap_or_default()
        ))
    }
}

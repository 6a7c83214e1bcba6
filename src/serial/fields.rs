//! Which units of time a pattern prints, and what can be told from them.

use chrono::format::{Fixed, Item, Numeric};

use super::calendar::{FiscalStart, Unit};
use super::error::{Result, invalid};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Fields: u32 {
        const CENTURY = 1;
        const YEAR = 1 << 1;
        const FISCAL_YEAR = 1 << 2;
        const ISO_YEAR = 1 << 3;
        const QUARTER = 1 << 4;
        const MONTH = 1 << 5;
        const ISO_WEEK = 1 << 6;
        const SUNDAY_WEEK = 1 << 7;
        const MONDAY_WEEK = 1 << 8;
        const DAY = 1 << 9;
        const DAY_OF_YEAR = 1 << 10;
        const WEEKDAY = 1 << 11;
        const AM_PM = 1 << 12;
        const HOUR_12 = 1 << 13;
        const HOUR = 1 << 14;
        const MINUTE = 1 << 15;
        const SECOND = 1 << 16;
        const TIMESTAMP = 1 << 17;
        const MILLISECOND = 1 << 18;
        const MICROSECOND = 1 << 19;
        const ZONE = 1 << 20;
        const FISCAL_QUARTER = 1 << 21;
        /// Comes with every year that is printed in more than its last digit.
        const DECADE = 1 << 22;
    }
}

use Fields as F;

impl Fields {
    pub const FISCAL: Self = F::FISCAL_YEAR.union(F::FISCAL_QUARTER);
    const YEARS: Self = F::YEAR.union(F::FISCAL_YEAR).union(F::ISO_YEAR);
    pub const CALENDAR_WEEKS: Self = F::SUNDAY_WEEK.union(F::MONDAY_WEEK);
    const QUARTERS: Self = F::QUARTER.union(F::FISCAL_QUARTER);
    const WEEKS: Self = F::CALENDAR_WEEKS.union(F::ISO_WEEK);
    const DAYS: Self = F::DAY.union(F::DAY_OF_YEAR).union(F::WEEKDAY);
    const DATE: Self = F::YEARS.union(F::CENTURY).union(F::QUARTERS).union(F::MONTH).union(F::WEEKS).union(F::DAYS);
    const FRACTIONS: Self = F::MILLISECOND.union(F::MICROSECOND);

    pub fn of(item: &Item) -> Self {
        match item {
            Item::Numeric(numeric, _) => match numeric {
                Numeric::YearDiv100 => F::CENTURY,
                Numeric::Year | Numeric::YearMod100 => F::YEAR | F::DECADE,
                Numeric::IsoYear | Numeric::IsoYearMod100 => F::ISO_YEAR | F::DECADE,
                Numeric::Quarter => F::QUARTER,
                Numeric::Month => F::MONTH,
                Numeric::IsoWeek => F::ISO_WEEK,
                Numeric::WeekFromSun => F::SUNDAY_WEEK,
                Numeric::WeekFromMon => F::MONDAY_WEEK,
                Numeric::Day => F::DAY,
                Numeric::Ordinal => F::DAY_OF_YEAR,
                Numeric::NumDaysFromSun | Numeric::WeekdayFromMon => F::WEEKDAY,
                Numeric::Hour12 => F::HOUR_12,
                Numeric::Hour => F::HOUR,
                Numeric::Minute => F::MINUTE,
                Numeric::Second => F::SECOND,
                Numeric::Timestamp => F::TIMESTAMP,
                _ => F::MICROSECOND,
            },
            Item::Fixed(fixed) => match fixed {
                Fixed::ShortMonthName | Fixed::LongMonthName => F::MONTH,
                Fixed::ShortWeekdayName | Fixed::LongWeekdayName => F::WEEKDAY,
                Fixed::LowerAmPm | Fixed::UpperAmPm => F::AM_PM,
                Fixed::TimezoneName
                | Fixed::TimezoneOffset
                | Fixed::TimezoneOffsetColon
                | Fixed::TimezoneOffsetDoubleColon
                | Fixed::TimezoneOffsetTripleColon => F::ZONE,
                Fixed::RFC3339 => F::TIMESTAMP | F::MICROSECOND,
                Fixed::Nanosecond3 => F::MILLISECOND,
                // chrono keeps the variant for `%3f` private.
                _ if chrono::format::StrftimeItems::new("%3f").any(|millis| millis == *item) => F::MILLISECOND,
                _ => F::MICROSECOND,
            },
            _ => F::empty(),
        }
    }

    /// The finest unit printed, which is a template's period.
    pub fn unit(self) -> Option<Unit> {
        let finest_first = [
            (F::SECOND.union(F::TIMESTAMP), Unit::Second),
            (F::MINUTE, Unit::Minute),
            (F::HOUR.union(F::HOUR_12), Unit::Hour),
            (F::DAYS, Unit::Day),
            (F::WEEKS, Unit::Week),
            (F::MONTH, Unit::Month),
            (F::QUARTERS, Unit::Quarter),
            (F::YEARS, Unit::Year),
        ];
        finest_first.into_iter().find(|(fields, _)| self.intersects(*fields)).map(|(_, unit)| unit)
    }

    /// These fields, and every other whose value follows from theirs.
    fn implied(self, fiscal: FiscalStart) -> Self {
        let mut known = self;
        if self.contains(F::TIMESTAMP) {
            return F::all();
        }
        if self.contains(F::HOUR) || self.contains(F::HOUR_12 | F::AM_PM) {
            known |= F::HOUR | F::HOUR_12 | F::AM_PM;
        }
        if self.contains(F::MONTH) {
            known |= F::QUARTER;
        }
        let places_the_fiscal_quarter = self.contains(F::MONTH) && (fiscal.day == 1 || self.contains(F::DAY))
            || self.intersects(F::QUARTERS) && fiscal.starts_a_quarter();
        if places_the_fiscal_quarter {
            known |= F::QUARTERS;
        }
        let places_the_fiscal_turn = places_the_fiscal_quarter || (fiscal.month, fiscal.day) == (1, 1);
        if places_the_fiscal_turn && self.intersects(F::YEAR | F::FISCAL_YEAR) {
            known |= F::YEAR | F::FISCAL_YEAR | F::CENTURY;
        }
        let whole_dates = [
            F::YEAR | F::MONTH | F::DAY,
            F::YEAR | F::DAY_OF_YEAR,
            F::YEAR | F::SUNDAY_WEEK | F::WEEKDAY,
            F::YEAR | F::MONDAY_WEEK | F::WEEKDAY,
            F::ISO_YEAR | F::ISO_WEEK | F::WEEKDAY,
        ];
        if whole_dates.iter().any(|date| known.contains(*date)) {
            known |= F::DATE;
        }
        if self.contains(F::YEAR) {
            known |= F::CENTURY;
        }
        known
    }

    /// Refuses a template whose prefix would come round again sooner than its coarsest field suggests.
    pub fn check_template(self, fiscal: FiscalStart) -> Result<()> {
        let known = self.implied(fiscal);
        let iso = F::ISO_YEAR | F::ISO_WEEK;
        let lacks = |fields: Self| !known.intersects(fields);
        let fault = if self.intersects(F::FRACTIONS) {
            "has a field finer than a second, which would make a key per instant: move it to FORMAT"
        } else if self.contains(F::ISO_YEAR) && self.intersects(F::DATE - iso - F::WEEKDAY) {
            "mixes the week-year %G with calendar fields, which is wrong around New Year: use %Y"
        } else if self.contains(F::ISO_WEEK) && self.intersects(F::DATE - iso - F::WEEKDAY) {
            "mixes the ISO week %V with calendar fields, which is wrong around New Year: use %G%V"
        } else if self.intersects(F::HOUR_12 | F::AM_PM) && lacks(F::HOUR) {
            "has half of a 12-hour clock, which repeats within a day: use %H"
        } else if let Some(missing) = self.hole(known) {
            return Err(invalid!(
                "template has a hole between its units, so its prefix would come round again: add {missing}"
            ));
        } else if self.contains(F::FISCAL_YEAR) && self.unit() != Some(Unit::Year) && lacks(F::YEAR | F::FISCAL_QUARTER)
        {
            "has a period that can occur twice in one fiscal year: add %Y"
        } else if self.intersection(F::DATE - F::CENTURY) == F::YEAR | F::FISCAL_QUARTER && !fiscal.starts_a_quarter() {
            "has a fiscal quarter that can occur twice in one calendar year: use %(fystart) or %(fyend) for the year"
        } else {
            return Ok(());
        };
        Err(invalid!("template {fault}"))
    }

    /// The unit that is missing between a coarser and a finer one.
    fn hole(self, known: Self) -> Option<&'static str> {
        let (has, lacks) = (|fields| self.intersects(fields), |fields| !known.intersects(fields));
        let day_is_placed = if has(F::YEARS) {
            known.contains(F::DATE) || has(F::DAY_OF_YEAR)
        } else {
            has(F::DAY_OF_YEAR)
                || !has(F::DATE - F::DAYS)
                || self.contains(F::MONTH | F::DAY)
                || has(F::WEEKS) && has(F::WEEKDAY)
        };
        if has(F::CENTURY) && !known.contains(F::YEAR | F::DECADE) {
            Some("the year, %y")
        } else if has(F::DAYS) && !day_is_placed {
            Some(match () {
                () if has(F::ISO_YEAR) => "the week, %V",
                () if has(F::DAY) => "the month, as in %m%d (%M is minutes)",
                () => "the month and day, %m%d",
            })
        } else if has(F::MINUTE) && has(F::DATE) && lacks(F::HOUR) {
            Some("the hour, %H (%M is minutes and %D is a whole date; the month and day are %m%d)")
        } else if has(F::SECOND) && has(F::DATE | F::HOUR | F::HOUR_12) && lacks(F::MINUTE) {
            Some("the minute, %M")
        } else if has(F::HOUR | F::HOUR_12) && has(F::DATE) && lacks(F::DAYS) {
            Some("the day, %d")
        } else {
            None
        }
    }

    /// Refuses a `FORMAT` that prints a date and yet prints two of the template's periods alike.
    pub fn check_format(self, template: Self, fiscal: FiscalStart) -> Result<()> {
        if self.unit().is_none() || self.implied(fiscal).contains(template) {
            return Ok(());
        }
        Err(invalid!(
            "FORMAT prints a date that does not tell the template's periods apart, so numbers would repeat: \
             print every date field of the template, or make the template's period the printed one"
        ))
    }
}

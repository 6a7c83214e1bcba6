//! Which period an instant lies in, given the fields of a template.

use chrono::{Datelike, Days, Months, NaiveDate, Weekday};

use super::calendar::{Calendar, Moment, Period, Unit};
use super::fields::Fields;

/// `None` for a template without a date.
pub fn around(moment: &Moment, fields: Fields, calendar: &Calendar) -> Option<Period> {
    let unit = fields.unit()?;
    if fields.contains(Fields::TIMESTAMP) {
        return Some(Period { unit, start: moment.second, end: moment.second + 1, occurrence: None });
    }
    let local = moment.second + i64::from(moment.offset.local_minus_utc());
    let aligned = |length: i64| (local - local.rem_euclid(length), local - local.rem_euclid(length) + length);
    let (start, end) = match unit {
        Unit::Second => aligned(1),
        Unit::Minute => aligned(60),
        Unit::Hour => aligned(3600),
        // The prefix lasts as long as every one of its fields does. `%U` and `%W` also turn at New Year.
        _ => fields
            .iter()
            .chain(fields.intersects(Fields::CALENDAR_WEEKS).then_some(Fields::YEAR))
            .filter_map(|field| dates_sharing(field, moment.shown.date(), calendar))
            .map(|(first, next)| (calendar.opening(first), calendar.opening(next)))
            .reduce(|a, b| (a.0.max(b.0), a.1.min(b.1)))?,
    };
    Some(Period {
        unit,
        start: calendar.zone.first_at(start),
        end: calendar.zone.finally_at(end),
        occurrence: (!fields.contains(Fields::DECADE)).then_some(start as u32),
    })
}

/// The first date on which `field` has the value it has on `date`, and the first on which it has the next.
fn dates_sharing(field: Fields, date: NaiveDate, calendar: &Calendar) -> Option<(NaiveDate, NaiveDate)> {
    let months = |first_month: u32, length: u32| {
        let first = NaiveDate::from_ymd_opt(date.year(), first_month, 1)?;
        Some((first, first + Months::new(length)))
    };
    let week = |weekday| Some((date.week(weekday).first_day(), date.week(weekday).first_day() + Days::new(7)));
    let fiscal = |quarter| calendar.fiscal_quarter_start(calendar.fiscal_year(date), quarter);
    let iso_start = |year| NaiveDate::from_isoywd_opt(year, 1, Weekday::Mon);
    match field {
        Fields::YEAR => months(1, 12),
        Fields::QUARTER => months(date.month0() / 3 * 3 + 1, 3),
        Fields::MONTH => months(date.month(), 1),
        Fields::FISCAL_YEAR => Some((fiscal(0), fiscal(4))),
        Fields::FISCAL_QUARTER => {
            Some((fiscal(calendar.fiscal_quarter(date)), fiscal(calendar.fiscal_quarter(date) + 1)))
        }
        Fields::ISO_YEAR => iso_start(date.iso_week().year()).zip(iso_start(date.iso_week().year() + 1)),
        Fields::ISO_WEEK | Fields::MONDAY_WEEK => week(Weekday::Mon),
        Fields::SUNDAY_WEEK => week(Weekday::Sun),
        Fields::DAY | Fields::DAY_OF_YEAR | Fields::WEEKDAY => Some((date, date + Days::new(1))),
        _ => None,
    }
}

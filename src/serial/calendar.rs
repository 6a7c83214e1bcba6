//! The business calendar: what date an instant has, and which period it lies in.

use chrono::{
    DateTime, Datelike, Days, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, TimeDelta, Weekday,
};

use super::error::{Quoted, Result, invalid};
use super::fields::Fields;
use super::request::Name;
use super::zone::Zone;

/// An instant, in microseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Time(pub i64);

impl Time {
    pub fn at_second(second: i64) -> Self {
        Self(second * 1_000_000)
    }

    pub fn second(self) -> i64 {
        self.0.div_euclid(1_000_000)
    }

    pub fn millisecond(self) -> i64 {
        self.0.div_euclid(1000)
    }
}

/// The ledger stores these numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unit {
    Second = 2,
    Minute,
    Hour,
    Day,
    Week,
    Month,
    Quarter,
    Year,
}

/// The stretch of time that renders one prefix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Period {
    pub unit: Unit,
    /// The first second that renders the prefix.
    pub start: i64,
    /// The second after the last one that does, the repeated hour of autumn included.
    pub end: i64,
    /// For a template without a year, which occurrence of the prefix this is. The same in every zone.
    pub occurrence: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct FiscalStart {
    pub month: u32,
    pub day: u32,
}

/// An instant as a pattern prints it.
pub struct Moment {
    /// The business date with the clock's time.
    pub shown: NaiveDateTime,
    pub offset: FixedOffset,
    pub second: i64,
}

#[derive(Clone, Debug)]
pub struct Calendar {
    pub zone: Zone,
    /// Seconds after midnight.
    pub day_start: i64,
    pub fiscal: FiscalStart,
}

impl Calendar {
    pub fn new(name: &Name, default_zone: &Zone) -> Result<Self> {
        Ok(Self {
            zone: name.zone.map_or_else(|| Ok(default_zone.clone()), |zone| Zone::parse(zone, "TZ"))?,
            day_start: name.day_start.map_or(Ok(0), parse_day_start)?,
            fiscal: name.fiscal.map_or(Ok(FiscalStart { month: 1, day: 1 }), parse_fiscal)?,
        })
    }

    pub fn moment(&self, time: Time) -> Moment {
        let clock = self.clock(time);
        let local = clock.naive_local();
        let date = (local - TimeDelta::seconds(self.day_start)).date();
        Moment { shown: date.and_time(local.time()), offset: *clock.offset(), second: time.second() }
    }

    fn clock(&self, time: Time) -> DateTime<FixedOffset> {
        let offset =
            FixedOffset::east_opt(self.zone.offset(time.second())).expect("zones are less than a day from UTC");
        DateTime::from_timestamp_micros(time.0).expect("times are within chrono's years").with_timezone(&offset)
    }

    pub fn rfc3339(&self, second: i64) -> String {
        // Anyone can give a key an expiry millions of years away.
        const END_OF_9999: i64 = 253_402_200_000;
        self.clock(Time::at_second(second.min(END_OF_9999))).to_rfc3339_opts(SecondsFormat::Secs, false)
    }

    /// The calendar year in which the fiscal year of `date` starts.
    pub fn fiscal_year(&self, date: NaiveDate) -> i32 {
        date.year() - i32::from((date.month(), date.day()) < (self.fiscal.month, self.fiscal.day))
    }

    /// The calendar year in which the fiscal year of `date` ends.
    pub fn fiscal_year_end(&self, date: NaiveDate) -> i32 {
        self.fiscal_year(date) + i32::from((self.fiscal.month, self.fiscal.day) != (1, 1))
    }

    /// The local time at which a business date begins.
    pub fn opening(&self, date: NaiveDate) -> i64 {
        date.and_time(NaiveTime::MIN).and_utc().timestamp() + self.day_start
    }

    pub fn period(&self, fields: Fields, moment: &Moment) -> Option<Period> {
        let unit = fields.unit()?;
        if fields.contains(Fields::TIMESTAMP) {
            return Some(Period { unit, start: moment.second, end: moment.second + 1, occurrence: None });
        }
        let local = moment.second + i64::from(moment.offset.local_minus_utc());
        let around = |length: i64| (local - local.rem_euclid(length), local - local.rem_euclid(length) + length);
        let (start, end) = match unit {
            Unit::Second => around(1),
            Unit::Minute => around(60),
            Unit::Hour => around(3600),
            // The prefix lasts as long as every one of its fields does. `%U` and `%W` also turn at New Year.
            _ => fields
                .iter()
                .chain(fields.intersects(Fields::CALENDAR_WEEKS).then_some(Fields::YEAR))
                .filter_map(|field| self.dates_sharing(field, moment.shown.date()))
                .map(|(first, next)| (self.opening(first), self.opening(next)))
                .reduce(|a, b| (a.0.max(b.0), a.1.min(b.1)))?,
        };
        Some(Period {
            unit,
            start: self.zone.first_at(start),
            end: self.zone.finally_at(end),
            occurrence: (!fields.intersects(Fields::YEARS)).then_some(start as u32),
        })
    }

    /// The first date on which `field` has the value it has on `date`, and the first on which it has the next.
    fn dates_sharing(&self, field: Fields, date: NaiveDate) -> Option<(NaiveDate, NaiveDate)> {
        let months = |first_month: u32, length: u32| {
            let first = NaiveDate::from_ymd_opt(date.year(), first_month, 1)?;
            Some((first, first + chrono::Months::new(length)))
        };
        let week = |weekday| Some((date.week(weekday).first_day(), date.week(weekday).first_day() + Days::new(7)));
        let years = |year: i32, first_day: &dyn Fn(i32) -> Option<NaiveDate>| first_day(year).zip(first_day(year + 1));
        match field {
            Fields::YEAR => months(1, 12),
            Fields::QUARTER => months(date.month0() / 3 * 3 + 1, 3),
            Fields::MONTH => months(date.month(), 1),
            Fields::FISCAL_YEAR => {
                years(self.fiscal_year(date), &|year| NaiveDate::from_ymd_opt(year, self.fiscal.month, self.fiscal.day))
            }
            Fields::ISO_YEAR => {
                years(date.iso_week().year(), &|year| NaiveDate::from_isoywd_opt(year, 1, Weekday::Mon))
            }
            Fields::ISO_WEEK | Fields::MONDAY_WEEK => week(Weekday::Mon),
            Fields::SUNDAY_WEEK => week(Weekday::Sun),
            Fields::DAY | Fields::DAY_OF_YEAR | Fields::WEEKDAY => Some((date, date + Days::new(1))),
            _ => None,
        }
    }
}

fn parse_day_start(text: &[u8]) -> Result<i64> {
    let spelled = String::from_utf8_lossy(text);
    let time = ["%H:%M", "%H:%M:00"].iter().find_map(|form| NaiveTime::parse_from_str(spelled.trim(), form).ok());
    time.map(|time| (time - NaiveTime::MIN).num_seconds())
        .ok_or_else(|| invalid!("DAYSTART {} is not a time of day: write hh:mm, like 04:00", Quoted(text)))
}

fn parse_fiscal(text: &[u8]) -> Result<FiscalStart> {
    // Not a leap year, since a fiscal year cannot start on a day that most years lack.
    let in_2001 = format!("2001-{}", String::from_utf8_lossy(text).trim());
    NaiveDate::parse_from_str(&in_2001, "%Y-%m-%d")
        .map(|date| FiscalStart { month: date.month(), day: date.day() })
        .map_err(|_| invalid!("FISCAL {} is not a day that every year has: write mm-dd, like 04-01", Quoted(text)))
}

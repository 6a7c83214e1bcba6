//! The business calendar: what date an instant has.

use std::ops::RangeInclusive;

use chrono::{DateTime, Datelike, FixedOffset, Months, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, TimeDelta};

use super::error::{Quoted, Result, invalid};
use super::zone::Zone;

/// The years that `AT` can name.
pub const YEARS: RangeInclusive<i32> = 1900..=2999;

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

/// The ledger stores these by their position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub enum Unit {
    Second,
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
    /// For a template without a year, or with only its last digit, which occurrence of the prefix this is. The same in every zone.
    pub occurrence: Option<u32>,
}

#[derive(Clone, Copy, Debug)]
pub struct FiscalStart {
    pub month: u32,
    pub day: u32,
}

impl FiscalStart {
    /// Whether each fiscal quarter is a calendar quarter.
    pub fn starts_a_quarter(self) -> bool {
        self.day == 1 && self.month % 3 == 1
    }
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
    pub fn new(
        zone: Option<&[u8]>,
        day_start: Option<&[u8]>,
        fiscal: Option<&[u8]>,
        default_zone: &Zone,
    ) -> Result<Self> {
        Ok(Self {
            zone: zone.map_or_else(|| Ok(default_zone.clone()), |zone| Zone::parse(zone, "TZ"))?,
            day_start: day_start.map_or(Ok(0), parse_day_start)?,
            fiscal: fiscal.map_or(Ok(FiscalStart { month: 1, day: 1 }), parse_fiscal)?,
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

    /// The first day of a fiscal year's quarter, counted from 0. Quarter 4 is the first of the next year.
    pub fn fiscal_quarter_start(&self, year: i32, quarter: u32) -> NaiveDate {
        let first_day = NaiveDate::from_ymd_opt(year, self.fiscal.month, self.fiscal.day);
        first_day.expect("every year has the day") + Months::new(3 * quarter)
    }

    /// Counted from 0.
    pub fn fiscal_quarter(&self, date: NaiveDate) -> u32 {
        (1..4).filter(|&quarter| self.fiscal_quarter_start(self.fiscal_year(date), quarter) <= date).count() as u32
    }

    /// The local time at which a business date begins.
    pub fn opening(&self, date: NaiveDate) -> i64 {
        date.and_time(NaiveTime::MIN).and_utc().timestamp() + self.day_start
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

//! The fields that print a date or a time: chrono's, and those that it lacks.

use chrono::Datelike;
use chrono::format::{DelayedFormat, Fixed, Item, Numeric, Pad};

use super::alphabet::{Kinds, LETTERS};
use super::calendar::{Calendar, Moment, YEARS};
use super::fields::Fields;

const ROMAN: [&str; 12] = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"];

#[derive(Debug)]
pub enum DateField {
    Chrono(Item<'static>),
    /// The name of a month or a day, in capitals.
    Capitals(Fixed),
    FiscalYear {
        end: bool,
        digits: usize,
    },
    FiscalQuarter,
    RomanMonth,
    MonthLetter,
    YearDigit,
    YearPlus(i32),
}

impl DateField {
    /// Takes a name from between `%(` and `)`, in lower case.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "fystart" => Self::FiscalYear { end: false, digits: 4 },
            "fystart2" => Self::FiscalYear { end: false, digits: 2 },
            "fyend" => Self::FiscalYear { end: true, digits: 4 },
            "fyend2" => Self::FiscalYear { end: true, digits: 2 },
            "fq" => Self::FiscalQuarter,
            "roman" => Self::RomanMonth,
            "monthletter" => Self::MonthLetter,
            "year1" => Self::YearDigit,
            _ => {
                Self::YearPlus(name.strip_prefix("year").filter(|offset| offset.starts_with(['+', '-']))?.parse().ok()?)
            }
        })
    }

    /// Takes what follows `%^`.
    pub fn in_capitals(letter: &str) -> Option<Self> {
        Some(Self::Capitals(match letter {
            "b" | "h" => Fixed::ShortMonthName,
            "B" => Fixed::LongMonthName,
            "a" => Fixed::ShortWeekdayName,
            "A" => Fixed::LongWeekdayName,
            _ => return None,
        }))
    }

    pub fn fields(&self) -> Fields {
        match self {
            Self::Chrono(item) => Fields::of(item),
            Self::Capitals(name) => Fields::of(&Item::Fixed(name.clone())),
            Self::FiscalYear { .. } => Fields::FISCAL_YEAR | Fields::DECADE,
            Self::FiscalQuarter => Fields::FISCAL_QUARTER,
            Self::RomanMonth | Self::MonthLetter => Fields::MONTH,
            Self::YearDigit => Fields::YEAR,
            Self::YearPlus(_) => Fields::YEAR | Fields::DECADE,
        }
    }

    /// What the field can start with and go on in.
    pub fn kinds(&self) -> Kinds {
        let names = Fields::MONTH | Fields::WEEKDAY | Fields::AM_PM;
        match self {
            Self::Chrono(Item::Fixed(_)) if self.fields() == Fields::ZONE => Kinds::LETTER | Kinds::OTHER,
            Self::Chrono(Item::Fixed(_)) if self.fields().intersects(names) => Kinds::LETTER,
            Self::Capitals(_) | Self::RomanMonth | Self::MonthLetter => Kinds::LETTER,
            _ => Kinds::DIGIT,
        }
    }

    /// Whether one value can be the start or the end of another, as 1 is of 11. No name of a month or a day is.
    pub fn is_unpadded(&self) -> bool {
        use Numeric::{IsoYear, NumDaysFromSun, Quarter, Timestamp, WeekdayFromMon, Year};
        match self {
            Self::Chrono(Item::Numeric(Year | IsoYear | Quarter | NumDaysFromSun | WeekdayFromMon | Timestamp, _)) => {
                false
            }
            Self::Chrono(Item::Numeric(_, Pad::None) | Item::Fixed(Fixed::Nanosecond)) | Self::RomanMonth => true,
            Self::YearPlus(offset) => {
                let [first, last] =
                    [YEARS.start(), YEARS.end()].map(|year| year.saturating_add(*offset).checked_ilog10());
                first.is_none() || first != last
            }
            _ => false,
        }
    }

    pub fn print(&self, calendar: &Calendar, moment: &Moment, text: &mut Vec<u8>) {
        let date = moment.shown.date();
        let mut number = |number: i64| text.extend(itoa::Buffer::new().format(number).bytes());
        match self {
            Self::FiscalYear { end, digits } => {
                let year = if *end { calendar.fiscal_year_end(date) } else { calendar.fiscal_year(date) };
                text.extend(&format!("{year:04}").as_bytes()[4 - digits..]);
            }
            Self::FiscalQuarter => number(i64::from(calendar.fiscal_quarter(date)) + 1),
            Self::RomanMonth => text.extend(ROMAN[date.month0() as usize].bytes()),
            Self::MonthLetter => text.push(LETTERS[date.month0() as usize]),
            Self::YearDigit => number(i64::from(date.year()) % 10),
            Self::YearPlus(offset) => number(i64::from(date.year()) + i64::from(*offset)),
            Self::Capitals(name) => {
                let start = text.len();
                print_item(&Item::Fixed(name.clone()), moment, text);
                text[start..].make_ascii_uppercase();
            }
            // chrono would work these out from the business date, and has no name for the zone.
            Self::Chrono(Item::Numeric(Numeric::Timestamp, _)) => number(moment.second),
            Self::Chrono(Item::Fixed(Fixed::TimezoneName)) => {
                text.extend(calendar.zone.abbreviation(moment.second).bytes())
            }
            Self::Chrono(item) => print_item(item, moment, text),
        }
    }
}

fn print_item(item: &Item, moment: &Moment, text: &mut Vec<u8>) {
    let (date, time, items) = (Some(moment.shown.date()), Some(moment.shown.time()), [item].into_iter());
    // Given an offset, chrono spells it out whether or not the field needs it.
    let field = match item {
        Item::Fixed(_) if Fields::of(item).intersects(Fields::ZONE | Fields::TIMESTAMP) => {
            DelayedFormat::new_with_offset(date, time, &moment.offset, items)
        }
        _ => DelayedFormat::new(date, time, items),
    };
    field.write_to(&mut Bytes(text)).expect("the parser admits only fields that print");
}

/// Lets chrono print into a buffer of bytes.
struct Bytes<'a>(&'a mut Vec<u8>);

impl std::fmt::Write for Bytes<'_> {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

//! The date or instant given with `AT`.

use std::borrow::Cow;

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime};

use super::calendar::{Calendar, Time, YEARS};
use super::error::{Quoted, Result, invalid};
use super::zone::Zone;

pub fn parse(text: &[u8], calendar: &Calendar) -> Result<Time> {
    let refused = |why: &str| invalid!("AT {} {why}", Quoted(text));
    let unreadable = || {
        refused("is not a date: write the year first, as 2027-03-31, 2027-03-31T23:00:00 or 2027-03-31T23:00:00+08:00")
    };

    let spelled = in_ascii(str::from_utf8(text).map_err(|_| unreadable())?.trim());
    // Java and JavaScript put the zone's name after the offset, in brackets.
    let (spelled, named) = match spelled.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
        Some((spelled, zone)) => (spelled, Some(Zone::parse(zone.as_bytes(), "AT's zone")?)),
        None => (&*spelled, None),
    };
    let (date, rest) = read_date(spelled).ok_or_else(unreadable)?;
    if !YEARS.contains(&date.year()) {
        return Err(refused("is outside the years 1900 to 2999: write the year first, in four digits"));
    }
    if rest.is_empty() {
        return Ok(Time::at_second(calendar.zone.first_at(calendar.opening(date))));
    }

    let rest = rest.strip_prefix(['T', 't', ' ']).ok_or_else(unreadable)?;
    let (time, offset) = ["%H:%M:%S%.f", "%H:%M"]
        .iter()
        .find_map(|form| NaiveTime::parse_and_remainder(rest, form).ok())
        .ok_or_else(unreadable)?;
    let local = date.and_time(time).and_utc();
    let second = if offset.is_empty() {
        let zone = named.as_ref().unwrap_or(&calendar.zone);
        let second = zone.first_at(local.timestamp());
        if second + i64::from(zone.offset(second)) != local.timestamp() {
            return Err(refused(
                "does not exist in the time zone, whose clocks skip it: give an offset, or another time",
            ));
        }
        second
    } else {
        let epoch =
            DateTime::parse_from_str(&format!("1970-01-01 0:0{offset}"), "%F %R%#z").map_err(|_| unreadable())?;
        local.timestamp() + epoch.timestamp()
    };
    // The remainder keeps a leap second inside its own day.
    Ok(Time(Time::at_second(second).0 + i64::from(local.timestamp_subsec_micros() % 1_000_000)))
}

/// Respells a Chinese, Japanese or Korean date, and the wide characters that their keyboards type.
fn in_ascii(text: &str) -> Cow<'_, str> {
    if text.is_ascii() {
        return text.into();
    }
    let respell = |symbol: char| match symbol {
        '年' | '月' | '년' | '월' => '-',
        '时' | '時' | '点' | '시' | '分' | '분' => ':',
        '日' | '号' | '號' | '일' | '秒' | '초' | '\u{3000}' => ' ',
        '！'..='～' => char::from((u32::from(symbol) - u32::from('！')) as u8 + b'!'),
        _ => symbol,
    };
    text.chars().map(respell).collect::<String>().trim_end_matches([' ', ':']).to_owned().into()
}

/// Only spellings with the year first: 01/02/2027 is a different day on each side of the Atlantic.
fn read_date(text: &str) -> Option<(NaiveDate, &str)> {
    use chrono::format::{Item, Numeric, Pad, Parsed, parse_and_remainder};

    let separator = text.get(4..5).filter(|mark| ["-", "/", "."].contains(mark)).unwrap_or("");
    // Without separators only all eight digits tell the month from the day.
    if separator.is_empty() && text.bytes().take_while(u8::is_ascii_digit).count() != 8 {
        return None;
    }
    let [year, month, day] = [Numeric::Year, Numeric::Month, Numeric::Day].map(|field| Item::Numeric(field, Pad::Zero));
    let mut parsed = Parsed::new();
    let rest = parse_and_remainder(
        &mut parsed,
        text,
        [year, Item::Literal(separator), month, Item::Literal(separator), day].iter(),
    );
    rest.ok().and_then(|rest| Some((parsed.to_naive_date().ok()?, rest)))
}

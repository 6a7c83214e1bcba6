//! Time zones: their spellings, and the way between instants and local times.
//!
//! Instants and local times are both seconds since 1970, the latter as the wall clock shows them.

use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::error::{Quoted, Result, invalid};

#[derive(Clone, Debug)]
pub struct Zone(TimeZone);

impl Default for Zone {
    fn default() -> Self {
        Self(TimeZone::UTC)
    }
}

impl Zone {
    /// Reads an IANA name, an offset or `local`, in any letter case.
    pub fn parse(text: &[u8], argument: &str) -> Result<Self> {
        let name = String::from_utf8_lossy(text.trim_ascii()).to_ascii_uppercase().replace(' ', "_");
        let offset = ["UTC", "GMT"].iter().find_map(|base| name.strip_prefix(base)).unwrap_or(&name);
        let zone = match name.as_str() {
            "LOCAL" => Some(TimeZone::system()),
            "UTC" | "GMT" | "Z" => Some(TimeZone::UTC),
            // Never looked up by name: the zone files would take GMT+8 to be eight hours behind.
            _ if offset.starts_with(['+', '-']) => parse_offset(offset).map(TimeZone::fixed),
            _ => TimeZone::get(&name).ok().filter(|zone| !zone.is_unknown()),
        };
        zone.map(Self).ok_or_else(|| {
            let advice = if (3..=4).contains(&name.len()) && name.ends_with('T') {
                "abbreviations are ambiguous, so use"
            } else if jiff::tz::db().is_definitively_empty() {
                "install tzdata on the server to use"
            } else {
                "use"
            };
            invalid!(
                "{argument} {} is not a time zone: {advice} a name like Asia/Shanghai, \
                 or an offset from -18:00 to +18:00",
                Quoted(text)
            )
        })
    }

    /// The IANA name, or else the offset at `instant`.
    pub fn name(&self, instant: i64) -> String {
        self.0.iana_name().map_or_else(|| self.abbreviation(instant), String::from)
    }

    pub fn abbreviation(&self, instant: i64) -> String {
        self.0.to_offset_info(timestamp(instant)).abbreviation().into()
    }

    /// Seconds ahead of UTC.
    pub fn offset(&self, instant: i64) -> i32 {
        self.0.to_offset(timestamp(instant)).seconds()
    }

    /// The first instant at which the clock shows `local` or later.
    pub fn first_at(&self, local: i64) -> i64 {
        match self.offsets(local) {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => {
                local - i64::from(offset.seconds())
            }
            AmbiguousOffset::Gap { after, .. } => {
                let before_the_gap = local - i64::from(after.seconds());
                let change = self.0.following(timestamp(before_the_gap)).next();
                change.map_or(before_the_gap, |change| change.timestamp().as_second())
            }
        }
    }

    /// The instant from which the clock never again shows a time before `local`.
    pub fn finally_at(&self, local: i64) -> i64 {
        match self.offsets(local - 1) {
            AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { after: offset, .. } => {
                local - i64::from(offset.seconds())
            }
            AmbiguousOffset::Gap { .. } => self.first_at(local - 1),
        }
    }

    fn offsets(&self, local: i64) -> AmbiguousOffset {
        self.0.to_ambiguous_timestamp(Offset::UTC.to_datetime(timestamp(local))).offset()
    }
}

fn timestamp(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or(Timestamp::MAX)
}

/// `+8`, `+08`, `+800`, `+0800`, `+8:00` or `+08:00`, and the same with a minus.
fn parse_offset(text: &str) -> Option<Offset> {
    let (sign, digits) = text.split_at(1);
    if !digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b':') {
        return None;
    }
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() <= 2 => (digits, "00"),
        None => digits.split_at(digits.len() - 2),
    };
    let (whole, part) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    let seconds = i32::from(whole) * 3600 + i32::from(part) * 60;
    if hours.len() > 2 || minutes.len() != 2 || part > 59 || seconds > 18 * 3600 {
        return None;
    }
    Offset::from_seconds(if sign == "-" { -seconds } else { seconds }).ok()
}

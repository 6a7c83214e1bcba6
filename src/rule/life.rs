//! How long a mark is kept, and when its counter may start again.

use serde::{Deserialize, Serialize};

use super::clock::{Date, clamp};
use crate::serial::calendar::{Period, Time, Unit};

const FOR_EVER: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Life {
    Endless,
    /// An undated counter, which starts again after `ttl` seconds without a call.
    Idle {
        ttl: u32,
        /// In milliseconds, as the key's expiry is.
        ends_at: i64,
        ends_at_age: u32,
    },
    Dated {
        unit: Unit,
        /// The second at which the period ends.
        end: i64,
        /// For a template without a year, which occurrence of its prefix this is; else 0.
        occurrence: u32,
        keep_until: u32,
        keep_until_age: u32,
    },
}

/// The seconds by which a dated mark outlives its period and its key.
pub fn margin(unit: Unit) -> i64 {
    // Fifty hours are enough for a period to have ended in every zone and under every DAYSTART.
    if unit <= Unit::Minute { 3600 } else { 50 * 3600 }
}

#[inline]
fn needed_until(unit: Unit, end: i64, expiry: Option<i64>) -> u32 {
    expiry.map_or(FOR_EVER, |expiry| clamp((expiry / 1000).max(end) + 1 + margin(unit)))
}

impl Life {
    /// The life after a call that left the key with `expiry`, in milliseconds.
    #[inline]
    pub fn after_call(before: Option<&Self>, period: Option<&Period>, expiry: Option<i64>, date: Date) -> Self {
        let (kept, unit, end, occurrence) = match (before, period) {
            (Some(&Self::Dated { unit, end, keep_until, .. }), Some(period)) => {
                (keep_until, unit.max(period.unit), end.max(period.end), period.occurrence.unwrap_or(0))
            }
            // A caller that spells out a dated prefix must not shorten the life of its mark.
            (Some(&Self::Dated { unit, end, occurrence, keep_until, .. }), None) => (keep_until, unit, end, occurrence),
            (_, Some(period)) => (0, period.unit, period.end, period.occurrence.unwrap_or(0)),
            (_, None) => return expiry.map_or(Self::Endless, |expiry| Self::idle(before, expiry, date)),
        };
        let needed = needed_until(unit, end, expiry);
        let (keep_until, keep_until_age) = match before {
            Some(&Self::Dated { keep_until_age, .. }) if kept >= needed => (kept, keep_until_age),
            // Beyond need, so that most calls leave it alone.
            _ => {
                let until = needed.saturating_add(clamp(margin(unit) / 8));
                (until, date.age.saturating_add(clamp((i64::from(until) - date.wall.second()).max(margin(unit)))))
            }
        };
        Self::Dated { unit, end, occurrence, keep_until, keep_until_age }
    }

    fn idle(before: Option<&Self>, ends_at: i64, date: Date) -> Self {
        let ttl = clamp((ends_at - date.wall.millisecond() + 999) / 1000);
        let longest = if let Some(&Self::Idle { ttl: before, .. }) = before { ttl.max(before) } else { ttl };
        Self::Idle { ttl: longest, ends_at, ends_at_age: date.age.saturating_add(ttl) }
    }

    /// Whether a keeper that holds this life, and takes over, would keep the mark for as long as `newer` needs.
    #[inline]
    pub fn stands_for(&self, newer: &Self) -> bool {
        match (self, newer) {
            (Self::Endless, _) => true,
            (Self::Idle { ttl, .. }, Self::Idle { ttl: needed, .. }) => ttl >= needed,
            (Self::Dated { keep_until, occurrence, .. }, Self::Dated { keep_until: needed, occurrence: new, .. }) => {
                occurrence == new && (*keep_until == FOR_EVER || *needed != FOR_EVER)
            }
            _ => false,
        }
    }

    /// Whether a call leaves this life as it is, but for moving the end of a ttl.
    #[inline(always)]
    pub fn allows(&self, period: Option<&Period>, expiry: Option<i64>, now: Time) -> bool {
        match (*self, period, expiry) {
            (Self::Dated { unit, end, occurrence, keep_until, .. }, Some(period), _) => {
                (unit, end, occurrence) == (period.unit, period.end, period.occurrence.unwrap_or(0))
                    && keep_until >= needed_until(unit, end, expiry)
            }
            (Self::Idle { ttl, ends_at, .. }, None, Some(expiry)) => {
                now.millisecond() <= ends_at && expiry - now.millisecond() <= i64::from(ttl) * 1000
            }
            (life, period, expiry) => life == Self::Endless && period.is_none() && expiry.is_none(),
        }
    }

    /// Allows for calls that were lost, the last of which may have come just now.
    pub fn renew(&mut self, date: Date) {
        if let Self::Idle { ttl, ends_at, ends_at_age } = self {
            // A takeover is dated in whole seconds.
            *ends_at = (*ends_at).max((date.wall.second() + 1 + i64::from(*ttl)) * 1000);
            *ends_at_age = (*ends_at_age).max(date.age.saturating_add(*ttl));
        }
    }

    /// `other`, but ending no sooner than this if both have a ttl.
    pub fn longer(self, other: Self) -> Self {
        match (self, other) {
            (Self::Idle { ttl: a, ends_at: b, ends_at_age: c }, Self::Idle { ttl, ends_at, ends_at_age }) => {
                Self::Idle { ttl: ttl.max(a), ends_at: ends_at.max(b), ends_at_age: ends_at_age.max(c) }
            }
            _ => other,
        }
    }

    /// The same life by the age of another ledger, which is `older` by so many seconds.
    pub fn moved(mut self, older: i64) -> Self {
        if let Self::Idle { ends_at_age: age, .. } | Self::Dated { keep_until_age: age, .. } = &mut self {
            *age = clamp(i64::from(*age) + older);
        }
        self
    }

    /// Whether the counter is free to start again, for a call in `period`.
    #[inline]
    pub fn has_lapsed(&self, period: Option<&Period>, date: Date) -> bool {
        match *self {
            Self::Endless => false,
            // The age is counted in whole seconds, at both ends.
            Self::Idle { ends_at, ends_at_age, .. } => {
                date.wall.millisecond() > ends_at && date.age.saturating_add(2) >= ends_at_age
            }
            Self::Dated { end, occurrence, .. } => {
                occurrence != 0
                    && date.wall.second() >= end
                    && period.is_some_and(|period| {
                        period.occurrence.is_some_and(|other| other != occurrence) && end <= period.start
                    })
            }
        }
    }

    pub fn is_running(&self, date: Date) -> bool {
        self.period_end().map_or_else(|| !self.has_lapsed(None, date), |end| date.wall.second() < end)
    }

    pub fn period_end(&self) -> Option<i64> {
        if let Self::Dated { end, .. } = self { Some(*end) } else { None }
    }

    /// The second from which the mark may give way to a new one: its period is over and its key has expired.
    pub fn spent_at(&self) -> i64 {
        match *self {
            Self::Dated { unit, keep_until, .. } if keep_until != FOR_EVER => i64::from(keep_until) - margin(unit),
            _ => i64::MAX,
        }
    }

    pub fn is_over(&self, date: Date) -> bool {
        match *self {
            Self::Dated { keep_until, keep_until_age, .. } => {
                keep_until != FOR_EVER && date.wall.second() > keep_until.into() && date.age > keep_until_age
            }
            _ => self.has_lapsed(None, date),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn date(second: i64, age: u32) -> Date {
        Date { wall: Time::at_second(second), age }
    }

    #[test]
    fn a_ttl_runs_out_only_on_both_clocks() {
        let life = Life::after_call(None, None, Some(1_060_000), date(1000, 5));
        assert!(!life.has_lapsed(None, date(900_000, 6)));
        assert!(!life.has_lapsed(None, date(1060, 900)));
        assert!(life.has_lapsed(None, date(1061, 66)));
    }

    #[test]
    fn a_dated_mark_outlives_its_key_and_is_seldom_extended() {
        let day = Period { unit: Unit::Day, start: 0, end: 86_400, occurrence: None };
        let life = Life::after_call(None, Some(&day), Some(100_000_000), date(13_600, 0));
        assert_eq!(Life::after_call(Some(&life), Some(&day), Some(103_600_000), date(17_200, 3600)), life);
        assert_eq!(Life::after_call(Some(&life), None, Some(18_000_000), date(17_200, 3600)), life);
        assert!(!life.is_over(date(100_000 + 50 * 3600, u32::MAX)) && !life.is_over(date(900_000, 9)));
        assert!(life.is_over(date(900_000, 900_000)));
    }
}

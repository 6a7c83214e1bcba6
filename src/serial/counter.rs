//! Which values a counter issues, and how long its key lives.

use super::calendar::{Period, Time};

/// The value of a counter that has issued nothing. It is below 0 because `START 0` is allowed.
pub const UNUSED: i64 = -1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFull {
    Error,
    Grow,
    Wrap,
}

/// The values `start + k * step`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sequence {
    pub start: i64,
    pub step: i64,
    /// Digits to pad the counter to, 0 to 32.
    pub(super) width: u8,
    pub(super) on_full: OnFull,
    /// The last value that the width, `MAX` and the letters allow. `Series::prepare` sets it.
    pub(super) end: i64,
}

impl Sequence {
    /// The last value, past which the counter refuses. `None` if only the end of `i64` stops it.
    pub fn limit(&self) -> Option<i64> {
        (self.on_full == OnFull::Error && self.end < i64::MAX).then_some(self.end)
    }

    /// Whether every value prints in the same number of digits.
    pub(super) fn is_padded(&self) -> bool {
        self.width > 0 && self.on_full != OnFull::Grow
    }

    /// How many values there are up to `end`. The start always counts.
    pub(super) fn values_to(&self, end: i64) -> u64 {
        ((end - self.start).max(0) / self.step) as u64 + 1
    }

    /// The first and the last of the next `count` values above `current`, if all of them fit.
    pub fn after(&self, current: i64, count: u32) -> Option<(i64, i64)> {
        let first = if current < self.start {
            self.start
        } else if self.step == 1 {
            current.checked_add(1)?
        } else {
            (current - (current - self.start) % self.step).checked_add(self.step)?
        };
        let last = first.checked_add(self.step.checked_mul(i64::from(count) - 1)?)?;
        self.limit().is_none_or(|limit| last <= limit).then_some((first, last))
    }
}

/// Reads a counter's key as strictly as `INCR` does, since replicas apply `INCR` to it.
pub fn parse_stored(text: &[u8]) -> Option<i64> {
    match text {
        [b'0'] => Some(0),
        [b'1'..=b'9', ..] => parse_digits(text),
        _ => None,
    }
}

pub fn parse_digits(text: &[u8]) -> Option<i64> {
    if text.is_empty() || text.len() > 19 {
        return None;
    }
    let digit = |byte: &u8| Some(byte.wrapping_sub(b'0')).filter(|&digit| digit < 10);
    text.iter().try_fold(0_u64, |value, byte| Some(value * 10 + u64::from(digit(byte)?)))?.try_into().ok()
}

/// Seconds for a key to live after a call; `None` for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ttl(pub Option<i64>);

impl Ttl {
    /// The key's expiry after a call, in milliseconds since 1970, given the one it has.
    pub fn expiry(self, now: Time, period: Option<&Period>, present: Option<i64>) -> Option<i64> {
        let asked = now.millisecond() + self.0? * 1000;
        let Some(period) = period else { return Some(asked) };
        let earliest = (period.end + 60) * 1000;
        let exact = asked.max(earliest);
        // An expiry left alone lets the call replicate as a plain INCR.
        present.filter(|&present| present >= earliest.max(exact - 999) && present <= exact).or(Some(exact))
    }
}

//! Which values a counter issues, and how long its key lives.

use super::calendar::{Period, Time};

/// The value of a counter that has issued nothing. It is below 0 because `START 0` is allowed.
pub const UNUSED: i64 = -1;

/// Digits to pad the counter to, 0 to 32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Width(pub u8);

impl Width {
    /// The greatest value that fits.
    pub fn max(self) -> i64 {
        const NINES: [i64; 19] = {
            let (mut nines, mut digits) = ([i64::MAX; 19], 1);
            while digits < nines.len() {
                nines[digits] = 10_i64.pow(digits as u32) - 1;
                digits += 1;
            }
            nines
        };
        NINES.get(usize::from(self.0)).copied().unwrap_or(i64::MAX)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnFull {
    Error,
    Grow,
    Wrap,
}

/// The values `start + k * step`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sequence {
    pub width: Width,
    pub start: i64,
    pub step: i64,
    pub on_full: OnFull,
}

impl Sequence {
    /// The width past which the counter refuses; 0 where it never does.
    pub fn limit(&self) -> Width {
        if self.on_full == OnFull::Error { self.width } else { Width(0) }
    }

    /// Whether every value prints in the same number of digits.
    pub fn is_padded(&self) -> bool {
        self.width.0 > 0 && self.on_full != OnFull::Grow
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
        (last <= self.limit().max()).then_some((first, last))
    }

    pub fn printed(&self, value: i64) -> i64 {
        if self.on_full != OnFull::Wrap || value <= self.width.max() {
            return value;
        }
        let per_round = (self.width.max() - self.start) / self.step + 1;
        self.start + (value - self.start) / self.step % per_round * self.step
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

#[inline(always)]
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

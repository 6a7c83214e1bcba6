//! How a counter's values are written: the range of its digits, its alphabet, its letters and its secret order.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::alphabet::{self, Kinds, LETTERS};
use super::counter::{OnFull, Sequence};
use super::error::{Result, invalid};
use super::pattern::append;
use super::request::Request;
use super::scramble::{Key, LEAST_DOMAIN, Order};

/// A range below the cipher's least domain costs a run of the cipher for each time that it fits in there.
/// These two keep a call to some milliseconds.
const LEAST_SCRAMBLED: u64 = 1000;
const MOST_CIPHER_RUNS: u64 = 30_000;

/// A value as a number shows it.
#[derive(Clone, Copy)]
pub struct Written {
    /// How often the digits have run out, which `%(letter)` prints.
    pub round: u64,
    pub digits: u64,
}

/// One value serves call after call, to keep its buffers.
#[derive(Default)]
pub struct Style {
    /// Empty for decimal.
    alphabet: Vec<u8>,
    /// How many letters the `FORMAT` counts rounds in.
    pub letters: u8,
    pub max: Option<i64>,
    /// The greatest value of the digits.
    top: i64,
    order: Option<Order>,
    /// The last secret, since tenants tend to share one and its key takes two hashes.
    known_secret: Option<(Vec<u8>, Key)>,
    /// Stands for all that a running counter may not change; 0 for plain decimal. Marks store it.
    pub digest: u64,
}

impl Style {
    /// Takes on the style that a call asks for, and gives its sequence the end that follows from it.
    pub fn set(&mut self, request: &mut Request, letters: u8, prefix: &[u8]) -> Result<()> {
        let Sequence { start, step, width, on_full, .. } = request.terms.sequence;
        let radix = request.alphabet.map_or(10, |alphabet| alphabet.len() as i64);
        let widest = radix.checked_pow(width.into()).filter(|_| width > 0).map_or(i64::MAX, |values| values - 1);
        check_range(request, letters, widest)?;

        self.alphabet.clear();
        append(&mut self.alphabet, request.alphabet.unwrap_or_default());
        (self.letters, self.max, self.top) = (letters, request.max, request.max.unwrap_or(widest));
        let sequence = &mut request.terms.sequence;
        sequence.end = if letters == 0 { self.top } else { start + (self.values(sequence) - 1) as i64 * step };

        let key = request.secret.map(|secret| self.key(secret));
        self.order = None;
        if let Some(key) = &key {
            if on_full == OnFull::Grow {
                return Err(invalid!("SCRAMBLE needs a range that ends, and ONFULL GROW has no end: remove one"));
            }
            if width == 0 || (widest as u64 + 1).saturating_mul(self.rounds()) < LEAST_DOMAIN {
                return Err(invalid!(
                    "SCRAMBLE needs a width that holds a million values, as 6 decimal digits do: raise width {width}"
                ));
            }
            self.order = Some(order(key, prefix, self.values(sequence), request.terms.count.unwrap_or(1))?);
        }
        self.digest = self.digest_of(sequence, key);
        Ok(())
    }

    fn key(&mut self, secret: &[u8]) -> Key {
        self.known_secret.take_if(|(known, _)| known != secret);
        self.known_secret.get_or_insert_with(|| (secret.into(), Key::new(secret))).1
    }

    fn rounds(&self) -> u64 {
        (LETTERS.len() as u64).pow(self.letters.into())
    }

    /// How many values all the rounds have.
    fn values(&self, sequence: &Sequence) -> u64 {
        sequence.values_to(self.top).saturating_mul(self.rounds()).min(sequence.values_to(i64::MAX))
    }

    /// This is a stored format. An alphabet alone writes each value in its own way, whatever the range.
    /// More letters only put an `A` in front, unless they lengthen a secret order.
    fn digest_of(&self, sequence: &Sequence, key: Option<Key>) -> u64 {
        let range = match key {
            None if self.letters == 0 && self.alphabet.is_empty() => return 0,
            None if self.letters == 0 => [0; 4],
            _ => [sequence.width.into(), sequence.start, sequence.step, self.top],
        };
        let order = key.map_or([0; 2], |key| [key.digest, self.letters.into()]);
        let of_range = xxh3_64_with_seed(range.map(i64::to_le_bytes).as_flattened(), xxh3_64(&self.alphabet));
        xxh3_64_with_seed(order.map(u64::to_le_bytes).as_flattened(), of_range).max(1)
    }

    pub fn is_scrambled(&self) -> bool {
        self.order.is_some()
    }

    /// What the digits can print.
    pub fn kinds(&self) -> Kinds {
        if self.alphabet.is_empty() { Kinds::DIGIT } else { Kinds::of(&self.alphabet) }
    }

    /// Takes a value that the sequence issues. Only `WRAP` gives two of them the same result.
    #[inline(always)]
    pub fn write(&self, sequence: &Sequence, value: i64) -> Written {
        if value <= self.top && self.order.is_none() {
            return Written { round: 0, digits: value as u64 };
        }
        self.write_in_rounds(sequence, value)
    }

    fn write_in_rounds(&self, sequence: &Sequence, value: i64) -> Written {
        let mut index = ((value - sequence.start) / sequence.step) as u64;
        if sequence.on_full == OnFull::Wrap {
            index %= self.values(sequence);
        }
        if let Some(order) = &self.order {
            index = order.at(index);
        }
        let per_round = sequence.values_to(self.top);
        // Under GROW the last round goes on, in more digits.
        let round = (index / per_round).min(self.rounds() - 1);
        Written { round, digits: sequence.start as u64 + (index - round * per_round) * sequence.step as u64 }
    }

    #[inline(always)]
    pub fn print_digits(&self, digits: u64, width: u8, out: &mut Vec<u8>) {
        if !self.alphabet.is_empty() {
            return alphabet::print(&self.alphabet, digits, width, out);
        }
        let mut decimal = itoa::Buffer::new();
        let decimal = decimal.format(digits).as_bytes();
        // A copy of fixed length is a few instructions, and one of any other a call.
        let padded = out.len() + usize::from(width).saturating_sub(decimal.len());
        out.extend_from_slice(&[b'0'; 32]);
        out.truncate(padded);
        out.extend_from_slice(decimal);
    }
}

/// `widest` is the greatest value that the width holds.
fn check_range(request: &Request, letters: u8, widest: i64) -> Result<()> {
    let Sequence { start, width, on_full, .. } = request.terms.sequence;
    match request.max {
        _ if start > widest && (on_full != OnFull::Grow || letters > 0) => {
            Err(invalid!("START {start} does not fit in width {width}: lower it, or raise the width"))
        }
        Some(_) if on_full == OnFull::Grow => {
            Err(invalid!("MAX ends the counter, and ONFULL GROW has no end: remove one"))
        }
        Some(max) if max > widest => {
            Err(invalid!("MAX {max} does not fit in width {width}: lower it, or raise the width"))
        }
        Some(max) if max < start => Err(invalid!("MAX {max} is below START {start}: give the last value of the range")),
        None if letters > 0 && widest == i64::MAX => Err(invalid!(
            "%(letter) advances when the digits run out, which at width {width} they never do: change the width, or add MAX"
        )),
        _ => Ok(()),
    }
}

fn order(key: &Key, prefix: &[u8], values: u64, count: u32) -> Result<Order> {
    if values < LEAST_SCRAMBLED {
        return Err(invalid!(
            "SCRAMBLE needs at least {LEAST_SCRAMBLED} values, and START, STEP and MAX leave {values}: widen the range"
        ));
    }
    let order = Order::new(key, prefix, values);
    match MOST_CIPHER_RUNS / order.cost() {
        most if u64::from(count) > most => {
            Err(invalid!("COUNT {count} is too many for SCRAMBLE over only {values} values: ask for at most {most}"))
        }
        _ => Ok(order),
    }
}

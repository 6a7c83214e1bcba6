//! The characters that a counter is written in.

use super::error::{Quoted, Result, invalid};

bitflags::bitflags! {
    /// The kinds of character in a text.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Kinds: u8 {
        const DIGIT = 1;
        const LETTER = 1 << 1;
        const OTHER = 1 << 2;
    }
}

impl Kinds {
    pub fn of(text: &[u8]) -> Self {
        let kind = |byte: &u8| match byte {
            b'0'..=b'9' => Self::DIGIT,
            b'A'..=b'Z' | b'a'..=b'z' => Self::LETTER,
            _ => Self::OTHER,
        };
        text.iter().map(kind).collect()
    }
}

pub const LETTERS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ";

pub fn check(alphabet: &[u8]) -> Result<()> {
    let refused = |why: &str| Err(invalid!("ALPHABET {} {why}", Quoted(alphabet)));
    if !(2..=64).contains(&alphabet.len()) || !alphabet.iter().all(u8::is_ascii_graphic) {
        return refused("must be 2 to 64 printable ASCII characters, with no space");
    }
    if alphabet.contains(&b'-') && alphabet.windows(3).any(|three| matches!(three, b"0-9" | b"A-Z" | b"a-z")) {
        return refused("has a range, which would be taken as three characters: write every character out");
    }
    let mut seen = [false; 256];
    match alphabet.iter().find(|&&byte| std::mem::replace(&mut seen[usize::from(byte)], true)) {
        Some(&twice) => {
            refused(&format!("has {} twice, so two values would print alike: remove one", Quoted(&[twice])))
        }
        None => Ok(()),
    }
}

/// Appends `value`, padded to `width` with the alphabet's first character.
pub fn print(alphabet: &[u8], mut value: u64, width: u8, out: &mut Vec<u8>) {
    let (radix, mut text) = (alphabet.len() as u64, [alphabet[0]; 64]);
    let mut start = text.len();
    while value > 0 {
        start -= 1;
        text[start] = alphabet[(value % radix) as usize];
        value /= radix;
    }
    out.extend_from_slice(&text[start.min(text.len() - usize::from(width.max(1)))..]);
}

/// The value of a text that is written in the alphabet.
pub fn read(alphabet: &[u8], text: &[u8]) -> Option<i64> {
    text.first()?;
    text.iter().try_fold(0_i64, |value, byte| {
        let digit = alphabet.iter().position(|digit| digit == byte)?;
        value.checked_mul(alphabet.len() as i64)?.checked_add(digit as i64)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_radix_prints_what_the_standard_library_reads() {
        let mut random = fastrand::Rng::with_seed(36);
        for radix in 2..=36 {
            let alphabet = &b"0123456789abcdefghijklmnopqrstuvwxyz"[..radix];
            for value in [0, 1, i64::MAX].into_iter().chain((0..63).map(|bits| random.i64(0..=1 << bits))) {
                let (mut text, width) = (Vec::new(), (value % 33) as u8);
                print(alphabet, value as u64, width, &mut text);
                assert_eq!(i64::from_str_radix(str::from_utf8(&text).unwrap(), radix as u32), Ok(value));
                assert_eq!(read(alphabet, &text), Some(value));
                let digits = value.checked_ilog(radix as i64).unwrap_or(0) as usize + 1;
                assert_eq!(text.len(), digits.max(width.into()));
            }
        }
    }
}

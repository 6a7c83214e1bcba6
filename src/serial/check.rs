//! Check digits.

use std::fmt::{self, Display};

use super::alphabet::Kinds;
use super::error::{Result, invalid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    Luhn,
    Gs1,
    S10,
    Mod97,
    Be97,
    Fi731,
    Damm,
    Verhoeff,
    Mod36,
    Rf,
}

const NAMES: [(&str, Check); 10] = [
    ("luhn", Check::Luhn),
    ("gs1", Check::Gs1),
    ("s10", Check::S10),
    ("mod97", Check::Mod97),
    ("be97", Check::Be97),
    ("fi731", Check::Fi731),
    ("damm", Check::Damm),
    ("verhoeff", Check::Verhoeff),
    ("mod36", Check::Mod36),
    ("rf", Check::Rf),
];

impl Display for Check {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        NAMES.iter().filter(|(_, check)| check == self).try_for_each(|(name, _)| write!(f, "%({name})"))
    }
}

impl Check {
    pub fn named(name: &str) -> Option<Self> {
        NAMES.iter().find(|(known, _)| *known == name).map(|&(_, check)| check)
    }

    pub fn reads_letters(self) -> bool {
        matches!(self, Self::Mod36 | Self::Rf)
    }

    /// Refuses a counter that prints characters which the check would pass over, and so not protect.
    pub fn can_read(self, counter: Kinds) -> Result<()> {
        if counter.contains(Kinds::OTHER) {
            Err(invalid!("{self} cannot read the punctuation in ALPHABET: remove it, or the check"))
        } else if counter.contains(Kinds::LETTER) && !self.reads_letters() {
            Err(invalid!("{self} reads only digits, and the counter can print a letter: use %(mod36)"))
        } else {
            Ok(())
        }
    }

    /// How many characters the check prints.
    pub fn width(self) -> usize {
        if matches!(self, Self::Mod97 | Self::Be97 | Self::Rf) { 2 } else { 1 }
    }

    /// The check of `body`, in the last `width` bytes. The body is the text before the field, or for `Rf` after it.
    pub fn of(self, body: &[u8]) -> Result<[u8; 2]> {
        let digits = || body.iter().filter(|byte| byte.is_ascii_digit()).map(|digit| u32::from(digit - b'0'));
        let symbols = || body.iter().filter_map(|&byte| char::from(byte).to_digit(36));
        let to_ten = |sum: u32| (10 - sum % 10) % 10;
        let from_the_right = |weights: &[u32]| weighted(digits().rev(), weights);
        let exactly = |wanted: usize| match digits().count() {
            count if count == wanted => Ok(digits()),
            count => Err(invalid!(
                "FORMAT prints {count} digits before {self}, which checks exactly {wanted}: change the width"
            )),
        };
        let check = match self {
            Self::Rf if symbols().next().is_none() => {
                return Err(invalid!("FORMAT prints no letter or digit after %(rf): put the reference after it"));
            }
            Self::Rf => mod97(symbols().chain("RF".chars().filter_map(|letter| letter.to_digit(36)))),
            Self::Mod36 if symbols().next().is_some() => return Ok([b'0', mod36(symbols())]),
            Self::Mod36 => return Err(invalid!("FORMAT prints no letter or digit before %(mod36): put %(n) first")),
            _ if digits().next().is_none() => {
                return Err(invalid!("FORMAT prints no digit before its check digit: put %(n) first"));
            }
            Self::Luhn => {
                let doubled = |digit| digit * 2 % 10 + digit / 5;
                to_ten(
                    digits().rev().enumerate().map(|(i, digit)| if i % 2 == 0 { doubled(digit) } else { digit }).sum(),
                )
            }
            Self::Gs1 => to_ten(from_the_right(&[3, 1])),
            Self::Fi731 => to_ten(from_the_right(&[7, 3, 1])),
            Self::S10 => match weighted(exactly(8)?, &[8, 6, 4, 2, 3, 5, 9, 7]) % 11 {
                0 => 5,
                1 => 0,
                remainder => 11 - remainder,
            },
            Self::Mod97 => mod97(digits()),
            Self::Be97 => match remainder97(exactly(10)?) {
                0 => 97,
                remainder => remainder,
            },
            Self::Damm => digits().fold(0, |row, digit| u32::from(DAMM[row as usize][digit as usize] - b'0')),
            Self::Verhoeff => verhoeff(digits().rev()),
        } as u8;
        Ok([b'0' + check / 10, b'0' + check % 10])
    }
}

fn weighted(digits: impl Iterator<Item = u32>, weights: &[u32]) -> u32 {
    digits.zip(weights.iter().cycle()).map(|(digit, weight)| digit * weight).sum()
}

/// A value above 9, as letters have, counts as two digits.
fn remainder97(values: impl Iterator<Item = u32>) -> u32 {
    values.fold(0, |sum, value| (sum * if value > 9 { 100 } else { 10 } + value) % 97)
}

/// ISO 7064 MOD 97-10.
fn mod97(values: impl Iterator<Item = u32>) -> u32 {
    98 - remainder97(values) * 100 % 97
}

/// ISO 7064 MOD 37,36.
fn mod36(values: impl Iterator<Item = u32>) -> u8 {
    let product = values.fold(36, |product, value| ((product + value + 35) % 36 + 1) * 2 % 37);
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[(37 - product as usize) % 36]
}

/// Damm's quasigroup. The row is the result so far, and the column is the next digit.
const DAMM: [&[u8; 10]; 10] = [
    b"0317598642",
    b"7092154863",
    b"4206871359",
    b"1750983426",
    b"6123045978",
    b"3674209581",
    b"5869720134",
    b"8945362017",
    b"9438617205",
    b"2581436790",
];

/// A product among the symmetries of a pentagon, where 0 to 4 are the turns and 5 to 9 the reflections.
fn verhoeff(from_the_right: impl Iterator<Item = u32>) -> u32 {
    /// A digit goes through one permutation as many times as it stands from the check.
    const PERMUTED: [[u8; 10]; 8] = {
        let once = [1, 5, 7, 6, 2, 8, 3, 0, 9, 4];
        let (mut rows, mut at) = ([once; 8], 10);
        while at < 80 {
            rows[at / 10][at % 10] = once[rows[at / 10 - 1][at % 10] as usize];
            at += 1;
        }
        rows
    };
    let times = |a: u32, b: u32| if a < 5 { (a + b) % 5 + b / 5 * 5 } else { (a + 10 - b) % 5 + (1 - b / 5) * 5 };
    let permuted = from_the_right.zip(PERMUTED.iter().cycle()).map(|(digit, row)| row[digit as usize].into());
    let product = permuted.fold(0, times);
    if product < 5 { (5 - product) % 5 } else { product }
}

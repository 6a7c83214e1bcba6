//! Check digits.

use super::error::{Result, invalid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    Luhn,
    Gs1,
    S10,
    Mod97,
    Rf,
}

impl Check {
    pub const NAMES: [(&str, Self); 5] =
        [("luhn", Self::Luhn), ("gs1", Self::Gs1), ("s10", Self::S10), ("mod97", Self::Mod97), ("rf", Self::Rf)];

    /// How many digits the check prints.
    pub fn width(self) -> usize {
        match self {
            Self::Luhn | Self::Gs1 | Self::S10 => 1,
            Self::Mod97 | Self::Rf => 2,
        }
    }

    /// The check of `body`: the text before the field, or for `Rf` the text after it.
    pub fn of(self, body: &[u8]) -> Result<u8> {
        let digits = || body.iter().filter(|byte| byte.is_ascii_digit()).map(|digit| u32::from(digit - b'0'));
        let to_ten = |sum: u32| (10 - sum % 10) % 10;
        let check = match self {
            Self::Rf if !body.iter().any(u8::is_ascii_alphanumeric) => {
                return Err(invalid!("FORMAT prints no letter or digit after %(rf): put the reference after it"));
            }
            Self::Rf => mod97(body.iter().chain(b"RF").filter_map(|&byte| char::from(byte).to_digit(36))),
            _ if digits().next().is_none() => {
                return Err(invalid!("FORMAT prints no digit before its check digit: put %(n) first"));
            }
            Self::Luhn => {
                let doubled = |digit| digit * 2 % 10 + digit / 5;
                to_ten(
                    digits().rev().enumerate().map(|(i, digit)| if i % 2 == 0 { doubled(digit) } else { digit }).sum(),
                )
            }
            Self::Gs1 => {
                to_ten(digits().rev().enumerate().map(|(i, digit)| if i % 2 == 0 { digit * 3 } else { digit }).sum())
            }
            Self::S10 if digits().count() != 8 => {
                return Err(invalid!(
                    "FORMAT prints {} digits before %(s10), which checks exactly 8: change the width",
                    digits().count()
                ));
            }
            Self::S10 => {
                match digits().zip([8, 6, 4, 2, 3, 5, 9, 7]).map(|(digit, weight)| digit * weight).sum::<u32>() % 11 {
                    0 => 5,
                    1 => 0,
                    remainder => 11 - remainder,
                }
            }
            Self::Mod97 => mod97(digits()),
        };
        Ok(check as u8)
    }
}

/// ISO 7064 MOD 97-10. A value above 9, as letters have, counts as two digits.
fn mod97(values: impl Iterator<Item = u32>) -> u32 {
    let remainder = values.fold(0, |sum, value| (sum * if value > 9 { 100 } else { 10 } + value) % 97);
    98 - remainder * 100 % 97
}

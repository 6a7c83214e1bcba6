//! `SCRAMBLE`: a secret order of the numbers below a bound, by the FF1 cipher of NIST SP 800-38G.
//!
//! Running counters depend on this order. Any change to the key, the tweak or the radix would repeat their numbers.

use aes::Aes256Enc;
use fpe::ff1::{FF1, NumeralString, Operations};
use sha2::{Digest, Sha256};

/// FF1 is not safe on fewer values.
pub const LEAST_DOMAIN: u64 = 1_000_000;
/// A value is enciphered as this many numerals. Their radix is chosen to fit the bound closely.
const NUMERALS: u32 = 4;
/// The least radix in which those numerals hold `LEAST_DOMAIN`.
const LEAST_RADIX: u64 = 32;

/// What is derived from a secret.
#[derive(Clone, Copy)]
pub struct Key {
    cipher: [u8; 32],
    /// Tells one secret from another, and reveals neither it nor the cipher's key. Only this is ever stored.
    pub digest: u64,
}

impl Key {
    pub fn new(secret: &[u8]) -> Self {
        let cipher: [u8; 32] = Sha256::new_with_prefix(b"seqno scramble ").chain_update(secret).finalize().into();
        let digest = Sha256::digest(cipher);
        Self { cipher, digest: u64::from_le_bytes(std::array::from_fn(|at| digest[at])) }
    }
}

pub struct Order {
    cipher: FF1<Aes256Enc>,
    tweak: [u8; 8],
    radix: u64,
    bound: u64,
}

impl Order {
    /// Each prefix has an order of its own. A counter never changes its prefix, however its template is spelled.
    pub fn new(key: &Key, prefix: &[u8], bound: u64) -> Self {
        let radix = ((bound - 1).isqrt().isqrt() + 1).max(LEAST_RADIX);
        let cipher = FF1::new(&key.cipher, radix as u32).expect("the fourth root of a u64 is a valid radix");
        Self { cipher, tweak: xxhash_rust::xxh3::xxh3_64(prefix).to_le_bytes(), radix, bound }
    }

    /// About how often `at` runs the cipher.
    pub fn cost(&self) -> u64 {
        self.radix.pow(NUMERALS) / self.bound
    }

    /// The number in place `index`, which is below the bound. A result past the bound is enciphered again:
    /// the cipher is a permutation, so that walk comes back, and no two walks end alike.
    pub fn at(&self, index: u64) -> u64 {
        let mut number = Numerals { value: index.into(), radix: self.radix, len: NUMERALS };
        loop {
            number = self.cipher.encrypt(&self.tweak, &number).expect("the radix is large enough");
            if number.value < self.bound.into() {
                return number.value as u64;
            }
        }
    }
}

/// A string of numerals as one integer. The crate's own type allocates in every round of the cipher.
#[derive(Clone, Copy)]
struct Numerals {
    value: u128,
    radix: u64,
    len: u32,
}

impl Numerals {
    fn modulus(&self) -> u128 {
        u128::from(self.radix).pow(self.len)
    }
}

impl NumeralString for Numerals {
    type Ops = Self;

    fn is_valid(&self, radix: u32) -> bool {
        self.radix == radix.into() && self.value < self.modulus()
    }

    fn numeral_count(&self) -> usize {
        self.len as usize
    }

    fn split(&self) -> (Self, Self) {
        let right = Self { len: self.len.div_ceil(2), ..*self };
        let left = Self { value: self.value / right.modulus(), len: self.len / 2, ..*self };
        (left, Self { value: self.value % right.modulus(), ..right })
    }

    fn concat(left: Self, right: Self) -> Self {
        Self { value: left.value * right.modulus() + right.value, len: left.len + right.len, ..left }
    }
}

/// The last bytes of a big-endian integer.
struct Tail([u8; 16], usize);

impl AsRef<[u8]> for Tail {
    fn as_ref(&self) -> &[u8] {
        &self.0[self.0.len() - self.1..]
    }
}

impl Operations for Numerals {
    type Bytes = Tail;

    fn numeral_count(&self) -> usize {
        self.len as usize
    }

    fn to_be_bytes(&self, _radix: u32, len: usize) -> Tail {
        Tail(self.value.to_be_bytes(), len)
    }

    fn add_mod_exp(self, other: impl Iterator<Item = u8>, _radix: u32, _len: usize) -> Self {
        let other = other.fold(0, |sum, byte| sum << 8 | u128::from(byte));
        Self { value: (self.value + other) % self.modulus(), ..self }
    }

    fn sub_mod_exp(self, _other: impl Iterator<Item = u8>, _radix: u32, _len: usize) -> Self {
        unreachable!("only deciphering subtracts")
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// Samples 7 to 9 of NIST's examples for FF1, which are those with AES-256.
    #[test]
    fn the_cipher_gives_nists_sample_values() {
        let key = [0x2B7E151628AED2A6ABF7158809CF4F3C_u128, 0xEF4359D8D580AA4F7F036D6F04FC6A94].map(u128::to_be_bytes);
        for (radix, tweak, plain, enciphered) in [
            (10, "", "0123456789", "6657667009"),
            (10, "9876543210", "0123456789", "1001623463"),
            (36, "7777pqrs777", "0123456789abcdefghi", "xs8a0azh2avyalyzuwd"),
        ] {
            let value = |text| u128::from_str_radix(text, radix).unwrap();
            let plain = Numerals { value: value(plain), radix: radix.into(), len: plain.len() as u32 };
            let cipher = FF1::<Aes256Enc>::new(key.as_flattened(), radix).unwrap();
            assert_eq!(cipher.encrypt(tweak.as_bytes(), &plain).unwrap().value, value(enciphered));
        }
    }

    #[test]
    fn an_order_stays_below_its_bound_at_the_edges_of_each_radix() {
        let key = Key::new(b"0123456789abcdef");
        for bound in [100_000, 999_999, 1 << 20, (1 << 20) + 1, 1 << 32, (1 << 32) + 1, 10_u64.pow(18), 1 << 63] {
            let order = Order::new(&key, b"A", bound);
            let numbers: HashSet<_> = (0..10).chain(bound - 10..bound).map(|index| order.at(index)).collect();
            assert!(numbers.len() == 20 && numbers.iter().all(|&number| number < bound), "{bound}");
        }
    }
}

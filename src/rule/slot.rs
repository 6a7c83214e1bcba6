//! The cluster's hash slots.

use crc::{CRC_16_XMODEM, Crc};

pub const SLOTS: u32 = 16_384;

pub type Slots = roaring::RoaringBitmap;

pub fn of(key: &[u8]) -> u16 {
    static CRC: Crc<u16> = Crc::<u16>::new(&CRC_16_XMODEM);
    let after_brace = memchr::memchr(b'{', key).map(|open| &key[open + 1..]);
    let tag = after_brace.and_then(|rest| Some(&rest[..memchr::memchr(b'}', rest)?]));
    CRC.checksum(tag.filter(|tag| !tag.is_empty()).unwrap_or(key)) % SLOTS as u16
}

#[cfg(test)]
mod tests {
    #[test]
    fn keys_hash_as_the_cluster_specifies() {
        assert_eq!([b"123456789".as_slice(), b"a{123456789}{b}"].map(super::of), [0x31c3; 2]);
        assert_ne!(super::of(b"a{}{123456789}"), 0x31c3);
    }
}

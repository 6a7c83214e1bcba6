//! The bytes of the file: a header, frames, then zeros. `docs/ledger.md` gives the layout.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::fault::Fault;

const MAGIC: &[u8; 8] = b"SEQNOLDG";
const VERSION: u32 = 2;
/// The magic and the version, which every version has.
pub const SIGNATURE_BYTES: usize = 12;
/// One sector, which a disk writes whole or not at all.
pub const HEADER_BYTES: usize = 512;
const CHECKSUM_AT: usize = 32;
const FRAME_HEAD_BYTES: usize = 16;

#[derive(Debug, PartialEq, Eq)]
pub enum Contents {
    /// The bytes of all entries, in order.
    Log(Vec<u8>),
    /// The whole file.
    Version1(Vec<u8>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The file was synced up to here, so a bad frame before this offset is damage and not a torn write.
    pub vouched: u64,
    /// The file's length when it was made from a snapshot.
    pub snapshot_end: u64,
}

impl Header {
    /// Alone, it is the file of a new ledger.
    pub const EMPTY: Self = Self { vouched: HEADER_BYTES as u64, snapshot_end: HEADER_BYTES as u64 };

    pub fn encode(self) -> [u8; HEADER_BYTES] {
        let mut bytes = [0; HEADER_BYTES];
        bytes[..8].copy_from_slice(MAGIC);
        bytes[8..12].copy_from_slice(&VERSION.to_le_bytes());
        bytes[16..24].copy_from_slice(&self.vouched.to_le_bytes());
        bytes[24..32].copy_from_slice(&self.snapshot_end.to_le_bytes());
        let checksum = xxh3_64(&bytes[..CHECKSUM_AT]);
        bytes[CHECKSUM_AT..][..8].copy_from_slice(&checksum.to_le_bytes());
        bytes
    }

    fn decode(file: &[u8]) -> Result<Self, Fault> {
        let bytes = file.first_chunk::<HEADER_BYTES>().ok_or(Fault::Truncated)?;
        let field = |at| number(bytes, at).ok_or(Fault::Truncated);
        let header = Self { vouched: field(16)?, snapshot_end: field(24)? };
        let is_sound = header.encode() == *bytes && header.snapshot_end <= header.vouched;
        is_sound.then_some(header).ok_or(Fault::Damaged)
    }
}

/// Where a log that was read goes on.
pub struct Tail {
    pub header: Header,
    /// The sound frames that follow `header.vouched`, as they lie in the file.
    pub unvouched: Vec<u8>,
}

/// The frame that holds `entries` at `offset`. Its checksum holds there alone, so a misplaced write shows.
pub fn frame(offset: u64, entries: &[u8]) -> Vec<u8> {
    [&(entries.len() as u64).to_le_bytes(), &xxh3_64_with_seed(entries, offset).to_le_bytes(), entries].concat()
}

/// The version that a file's first bytes name, if this release reads it.
pub fn version(start: &[u8]) -> Result<u32, Fault> {
    if !MAGIC.starts_with(&start[..start.len().min(MAGIC.len())]) {
        return Err(Fault::Foreign);
    }
    let [.., a, b, c, d] = *start.first_chunk::<SIGNATURE_BYTES>().ok_or(Fault::Truncated)?;
    match u32::from_le_bytes([a, b, c, d]) {
        0 => Err(Fault::Damaged),
        known @ ..=VERSION => Ok(known),
        newer => Err(Fault::Newer(newer)),
    }
}

/// Checks a whole file, and gathers its entries in the same buffer. Version 1 has no tail.
pub fn parse(mut file: Vec<u8>) -> Result<(Contents, Option<Tail>), Fault> {
    if version(&file)? == 1 {
        return Ok((Contents::Version1(file), None));
    }
    let header = Header::decode(&file)?;
    if header.vouched > file.len() as u64 {
        return Err(Fault::Truncated);
    }

    let (mut at, mut gathered, mut unvouched) = (HEADER_BYTES, 0, Vec::new());
    while let Some(length) = entries_at(&file, at).map(<[u8]>::len) {
        let end = at + FRAME_HEAD_BYTES + length;
        unvouched.extend_from_slice(&file[(header.vouched as usize).clamp(at, end)..end]);
        file.copy_within(end - length..end, gathered);
        (at, gathered) = (end, gathered + length);
    }
    if (at - unvouched.len()) as u64 != header.vouched {
        return Err(Fault::Damaged);
    }
    file.truncate(gathered);
    Ok((Contents::Log(file), Some(Tail { header, unvouched })))
}

fn entries_at(file: &[u8], at: usize) -> Option<&[u8]> {
    let (length, checksum) = (usize::try_from(number(file, at)?).ok()?, number(file, at + 8)?);
    let entries = file[at + FRAME_HEAD_BYTES..].get(..length)?;
    (length > 0 && xxh3_64_with_seed(entries, at as u64) == checksum).then_some(entries)
}

fn number(bytes: &[u8], at: usize) -> Option<u64> {
    bytes.get(at..)?.first_chunk().copied().map(u64::from_le_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A file of three frames, of which the header vouches for the first `vouched`.
    fn file(vouched: usize) -> Vec<u8> {
        let (mut file, mut header) = (vec![0; HEADER_BYTES], Header::EMPTY);
        for (index, entries) in ["one ", "two ", "three"].iter().enumerate() {
            file.extend(frame(file.len() as u64, entries.as_bytes()));
            if index < vouched {
                header.vouched = file.len() as u64;
            }
        }
        file[..HEADER_BYTES].copy_from_slice(&header.encode());
        file
    }

    fn entries(file: Vec<u8>) -> Result<String, Fault> {
        let Contents::Log(entries) = parse(file)?.0 else { panic!("read as version 1") };
        Ok(String::from_utf8(entries).unwrap())
    }

    #[test]
    fn sound_frames_are_read_whether_vouched_for_or_not() {
        for vouched in 0..=3 {
            assert_eq!(entries(file(vouched)).unwrap(), "one two three");
            assert_eq!(entries([file(vouched), vec![0; 100]].concat()).unwrap(), "one two three");
        }
        assert_eq!(entries(Header::EMPTY.encode().into()).unwrap(), "");
    }

    #[test]
    fn every_flipped_bit_and_every_cut_in_what_is_vouched_for_is_refused() {
        let whole = file(3);
        for at in 0..whole.len() {
            assert!(matches!(parse(whole[..at].into()), Err(Fault::Truncated)), "cut at {at}");
            for bit in 0..8 {
                let mut flipped = whole.clone();
                flipped[at] ^= 1 << bit;
                assert!(parse(flipped).is_err(), "bit {bit} of byte {at}");
            }
        }
    }

    #[test]
    fn a_torn_last_frame_is_dropped() {
        let whole = file(2);
        for at in whole.len() - FRAME_HEAD_BYTES - "three".len()..whole.len() {
            assert_eq!(entries(whole[..at].into()).unwrap(), "one two ");
            assert_eq!(entries([&whole[..at], &[0; 100]].concat()).unwrap(), "one two ");
        }
    }

    #[test]
    fn frames_that_changed_places_are_refused() {
        let mut swapped = file(3);
        swapped[HEADER_BYTES..][..40].rotate_left(20);
        assert!(matches!(parse(swapped), Err(Fault::Damaged)));
    }

    #[test]
    fn other_files_are_told_apart() {
        let old = b"SEQNOLDG\x01\0\0\0rest".to_vec();
        assert_eq!(parse(old.clone()).unwrap().0, Contents::Version1(old));
        assert!(matches!(version(b"SEQNOLDG\x03\0\0\0"), Err(Fault::Newer(3))));
        assert!(matches!(version(b"REDIS0011"), Err(Fault::Foreign)));
    }
}

//! Reads what release 0.1 stored and sends: the ledger and the records of format 1, which `docs/ledger.md` describes.

use std::rc::Rc;

use super::clock::{Date, clamp};
use super::entry::{Entry, Record, Unreadable};
use super::kept::Kept;
use super::life::{Life, margin};
use super::mark::{Id, Mark, Shape};
use super::table::Name;
use crate::serial::calendar::Unit;
use crate::serial::counter::UNUSED;

const HEADER_BYTES: usize = 4096;
const SEGMENT_BYTES: usize = 256 << 10;
const SECTOR_BYTES: usize = 512;
pub const RECORD_BYTES: usize = 56;
const UNITS: [Unit; 8] =
    [Unit::Second, Unit::Minute, Unit::Hour, Unit::Day, Unit::Week, Unit::Month, Unit::Quarter, Unit::Year];

/// The state of a record that came from a primary, which may since have issued up to the ceiling.
const INHERITED: u8 = 1;

fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    *bytes[at..].first_chunk().expect("the length was checked")
}

fn u32_at(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(field(bytes, at))
}

fn i64_at(bytes: &[u8], at: usize) -> i64 {
    i64::from_le_bytes(field(bytes, at))
}

/// `None` for a free record. `age_at` gives the ledger's age for the second and the age until which it is kept.
fn read_record(bytes: &[u8], age_at: impl Fn(u32, u32) -> u32) -> Result<Option<(Id, Mark)>, Unreadable> {
    let (last, ceiling, ends_at) = (i64_at(bytes, 16), i64_at(bytes, 24), i64_at(bytes, 32));
    let (keep_until, [kind, state, width, warned]) = (u32_at(bytes, 40), field(bytes, 52));
    if kind > 9 || state > 2 || width > 32 || warned > 1 || last < UNUSED || ceiling < UNUSED {
        return Err(Unreadable);
    }
    let keep_until_age = age_at(keep_until, u32_at(bytes, 44));
    let life = match kind {
        0 => return Ok(None),
        1 if keep_until == u32::MAX => Life::Endless,
        1 => {
            // The mark was kept a little beyond its ttl, for the calls that might be lost.
            let beyond = clamp(i64::from(keep_until) - ends_at / 1000);
            Life::Idle { ttl: beyond, ends_at, ends_at_age: keep_until_age.saturating_sub(beyond) }
        }
        _ => {
            let (unit, occurrence) = (UNITS[usize::from(kind) - 2], u32_at(bytes, 48));
            Life::Dated { unit, end: ends_at / 1000, occurrence, keep_until, keep_until_age }
        }
    };
    let limit = 10_i64.checked_pow(width.into()).filter(|_| width > 0).map(|values| values - 1);
    let shape = Shape { limit, style: (last != UNUSED).then_some(0), ..Shape::UNKNOWN };
    Ok(Some((Id(field(bytes, 0)), Mark { last, ceiling: ceiling.max(last), ..Mark::unused(Rc::new(shape), life) })))
}

fn entry(id: Id, mark: &Mark) -> Entry<'static> {
    Entry::Mark(Record::new(Name { id, database: 0, key: b"" }, mark))
}

fn raise(mark: &mut Mark, to: &Mark) {
    (mark.last, mark.ceiling) = (mark.last.max(to.last), mark.ceiling.max(to.ceiling));
}

pub fn read_file(file: &[u8], kept: &mut Kept) -> Result<(), Unreadable> {
    let (header, segments) = file.split_at_checked(HEADER_BYTES).ok_or(Unreadable)?;
    let (is_clean, used) = (u32_at(header, 12) == 1, u32_at(header, 56) as usize);
    let sectors =
        segments.as_chunks::<SEGMENT_BYTES>().0.iter().flat_map(|segment| segment.as_chunks::<SECTOR_BYTES>().0);
    let records = sectors.flat_map(|sector| sector.as_chunks::<RECORD_BYTES>().0).take(used);
    // A power cut could lose the file's last growth, and with it only records that were never synced.
    let is_whole = segments.len() / SEGMENT_BYTES >= u32_at(header, 52) as usize;
    if !is_whole || u32_at(header, 12) > 1 || is_clean && records.clone().count() < used {
        return Err(Unreadable);
    }

    kept.age = u32_at(header, 60).saturating_add(1);
    for (at, second) in kept.forgotten.in_utc.as_flattened_mut().as_flattened_mut().iter_mut().enumerate() {
        *second = u32_at(header, 72 + 4 * at);
    }
    for record in records {
        let Some((id, mut mark)) = read_record(record, |_, age| age)? else { continue };
        match (is_clean, record[53] == INHERITED) {
            (true, false) => mark.ceiling = mark.last,
            // The server may have been promoted, and have gone on from the ceiling, after its last sync.
            (false, true) => mark.ceiling = mark.shape.after(mark.ceiling, mark.ceiling.saturating_sub(mark.last)),
            _ => {}
        }
        // A power cut could keep a record's new place and lose the freeing of its old one.
        kept.marks.find(id).into_iter().for_each(|twin| raise(&mut mark, &kept.marks[twin]));
        kept.apply(entry(id, &mark), 1);
    }
    Ok(())
}

pub fn read_message(action: &[u8], records: &[u8], kept: &Kept, date: Date) -> Result<Vec<Entry<'static>>, Unreadable> {
    if action == b"FLUSH" {
        return Ok(vec![Entry::Flush]);
    } else if action != b"RAISE" && action != b"REPLACE" || !records.len().is_multiple_of(RECORD_BYTES) {
        return Err(Unreadable);
    }
    let mut entries = Vec::new();
    for record in records.as_chunks::<RECORD_BYTES>().0 {
        // The wall clock may wrongly be past a dated mark's end.
        let least = UNITS.get(usize::from(record[52]).wrapping_sub(2)).map_or(0, |&unit| margin(unit));
        let age_at = |until: u32, _| date.age.saturating_add(clamp((i64::from(until) - date.wall.second()).max(least)));
        let (id, mut mark) = read_record(record, age_at)?.ok_or(Unreadable)?;
        let own = kept.marks.find(id).map(|index| &kept.marks[index]);
        if let Some(own) = own.filter(|own| action == b"RAISE" && !own.life.is_over(date)) {
            raise(&mut mark, own);
        }
        entries.push(entry(id, &mark));
    }
    Ok(entries)
}

//! The text of the numbers that one call issues.

use super::alphabet::{self, LETTERS};
use super::check::Check;
use super::counter::Sequence;
use super::error::{Result, invalid};
use super::pattern::{Placeholder, append};
use super::request::Terms;
use super::series::Series;
use super::style::Written;

/// The most bytes that one call prints and checks, which keeps it to a few milliseconds.
const MAX_WORK: usize = 4 << 20;

/// Appends `count` numbers from `first` on, each after its length in two little-endian bytes.
/// `ONCE` tokens store this layout.
#[inline(always)]
pub fn print(series: &Series, terms: &Terms, first: i64, count: u32, out: &mut Vec<u8>) -> Result<()> {
    let sequence = &terms.sequence;
    let passes = 1 + series.compiled().checks.len();
    for index in 0..count {
        out.extend_from_slice(&[0; 2]);
        let start = out.len();
        print_one(series, sequence, first + i64::from(index) * sequence.step, out)?;
        let len = out.len() - start;
        out[start - 2..start].copy_from_slice(&(len as u16).to_le_bytes());
        if len * passes * count as usize > MAX_WORK {
            return Err(invalid!(
                "COUNT {count} is too many for numbers this long: ask for at most {}",
                MAX_WORK / (len * passes)
            ));
        }
    }
    Ok(())
}

#[inline(always)]
fn print_one(series: &Series, sequence: &Sequence, value: i64, out: &mut Vec<u8>) -> Result<()> {
    let layout = series.layout();
    let written = series.style.write(sequence, value);
    if layout.placeholders.is_empty() {
        out.extend_from_slice(&layout.text);
        series.style.print_digits(written.digits, sequence.width, out);
        return Ok(());
    }
    print_format(series, sequence, &written, out)
}

fn print_format(series: &Series, sequence: &Sequence, written: &Written, out: &mut Vec<u8>) -> Result<()> {
    let layout = series.layout();
    let (start, mut printed, mut rf_at) = (out.len(), 0, None);
    for &(at, placeholder) in &layout.placeholders {
        append(out, &layout.text[printed..at]);
        printed = at;
        match placeholder {
            Placeholder::Counter => series.style.print_digits(written.digits, sequence.width, out),
            Placeholder::Letters(width) => alphabet::print(LETTERS, written.round, width, out),
            Placeholder::Check(Check::Rf) => {
                rf_at = Some(out.len());
                out.extend_from_slice(b"00");
            }
            Placeholder::Check(check) => {
                let value = check.of(&out[start..])?;
                out.extend_from_slice(&value[2 - check.width()..]);
            }
        }
    }
    append(out, &layout.text[printed..]);
    if let Some(at) = rf_at {
        let value = Check::Rf.of(&out[at + 2..])?;
        out[at..at + 2].copy_from_slice(&value);
    }
    Ok(())
}

/// Appends a text of less than 64 KiB in the layout of `print`.
pub fn push(batch: &mut Vec<u8>, text: &[u8]) {
    batch.extend_from_slice(&(text.len() as u16).to_le_bytes());
    batch.extend_from_slice(text);
}

/// The texts in a batch. Stops at the first that is cut short.
pub fn texts(mut batch: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (len, rest) = batch.split_first_chunk()?;
        let (text, rest) = rest.split_at_checked(u16::from_le_bytes(*len).into())?;
        batch = rest;
        Some(text)
    })
}

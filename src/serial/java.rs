//! Spots a Java date pattern such as `yyyyMMdd`, which would print as letters and never turn.

use super::error::{Quoted, Result, invalid};

/// Longest first. Lower-case `mm` is told from the month by what comes before it.
const TOKENS: [(&str, &str); 11] = [
    ("yyyy", "%Y"),
    ("YYYY", "%Y"),
    ("yy", "%y"),
    ("YY", "%y"),
    ("MMM", "%b"),
    ("MM", "%m"),
    ("mm", "%m"),
    ("dd", "%d"),
    ("DD", "%d"),
    ("HH", "%H"),
    ("ss", "%S"),
];

#[inline(always)]
pub fn check(literal: &[u8], argument: &str) -> Result<()> {
    // Every pattern has a doubled y or m. This test is all that most calls run, and it has no branch.
    let doubled = literal
        .iter()
        .zip(literal.iter().skip(1))
        .fold(false, |found, (&a, &b)| found | ((a == b) & ((a | 0x20 == b'y') | (a | 0x20 == b'm'))));
    if doubled { search(literal, argument) } else { Ok(()) }
}

#[cold]
fn search(literal: &[u8], argument: &str) -> Result<()> {
    match (0..literal.len()).find_map(|start| pattern_at(literal, start)) {
        Some((found, spelling)) => Err(invalid!(
            "{argument} has the Java date pattern {}, which would print as letters: write {spelling}",
            Quoted(found)
        )),
        None => Ok(()),
    }
}

/// The pattern that starts here, with its `%` spelling. Words and random ids have doubled letters too,
/// so the shorter the run of tokens, the more it has to stand apart.
fn pattern_at(text: &[u8], start: usize) -> Option<(&[u8], String)> {
    let (mut end, mut spelling, mut fields) = (start, String::new(), Vec::new());
    loop {
        let separated = end > start && text.get(end).is_some_and(|byte| b"-/.:_ ".contains(byte));
        let at = end + usize::from(separated);
        let Some(&(token, field)) = TOKENS.iter().find(|(token, _)| text[at..].starts_with(token.as_bytes())) else {
            break;
        };
        let field = if field == "%m" && fields.last() == Some(&"%H") { "%M" } else { field };
        if fields.iter().any(|seen: &&str| seen.eq_ignore_ascii_case(field) && (field != "%M" || *seen == "%M")) {
            break;
        }
        spelling.extend(text[end..at].iter().map(|&separator| char::from(separator)));
        spelling.push_str(field);
        fields.push(field);
        end = at + token.len();
    }
    let ends_a_word = !text.get(end).is_some_and(u8::is_ascii_alphanumeric);
    let braced = start > 0 && text[start - 1] == b'{' && text.get(end) == Some(&b'}');
    let is_pattern = match fields[..] {
        [] => false,
        ["%Y"] => ends_a_word,
        [only] => braced && only == "%y",
        [a, b] => {
            [a, b].iter().any(|field| ["%m", "%M", "%b"].contains(field)) && (ends_a_word || a == "%Y" || b == "%Y")
        }
        _ => true,
    };
    is_pattern.then(|| (&text[start..end], spelling))
}

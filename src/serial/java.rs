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

/// `is_whole` tells that the literal is all of its template.
pub fn check(literal: &[u8], is_whole: bool, argument: &str) -> Result<()> {
    // Every pattern has a doubled y or m. This test is all that most calls run. Without a branch it compares many
    // bytes at once, which saves a 200-byte template a tenth of a call.
    let pairs = literal.iter().zip(literal.iter().skip(1));
    let doubled = pairs.fold(false, |found, (&a, &b)| found | ((a == b) & ((a | 0x20 == b'y') | (a | 0x20 == b'm'))));
    if doubled { search(literal, is_whole, argument) } else { Ok(()) }
}

#[cold]
fn search(literal: &[u8], is_whole: bool, argument: &str) -> Result<()> {
    match (0..literal.len()).find_map(|start| pattern_at(literal, start, is_whole)) {
        Some((found, spelling)) => Err(invalid!(
            "{argument} has the Java date pattern {}, which would print as letters: write {spelling}",
            Quoted(found)
        )),
        None => Ok(()),
    }
}

/// The pattern that starts here, with its `%` spelling.
fn pattern_at(text: &[u8], start: usize, is_whole: bool) -> Option<(&[u8], String)> {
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
    let braced = start > 0 && text[start - 1] == b'{' && text.get(end) == Some(&b'}');
    let is_date = match fields[..] {
        [] => false,
        [only] => only == "%Y" || only == "%y" && braced,
        [a, b] => [a, b].iter().any(|field| ["%m", "%M", "%b"].contains(field)),
        _ => true,
    };
    (is_date && stands_out(text, start, end, is_whole)).then(|| (&text[start..end], spelling))
}

/// Names and random ids have doubled letters too, so the shorter a run of tokens, the more it has to stand apart.
/// In doubt it passes: a pattern shows in the very first number, while a refused name stops one tenant much later.
fn stands_out(text: &[u8], start: usize, end: usize, is_whole: bool) -> bool {
    let run = &text[start..end];
    let before = text[..start].rsplit(|byte| !byte.is_ascii_alphanumeric()).next().unwrap_or_default();
    let ends_a_word = !text.get(end).is_some_and(u8::is_ascii_alphanumeric);

    let is_mixed = run.iter().any(u8::is_ascii_lowercase) && run.iter().any(u8::is_ascii_uppercase);
    let after_capitals = before.iter().all(u8::is_ascii_uppercase);
    let after_a_word = before.iter().all(u8::is_ascii_alphabetic) && before.iter().skip(1).all(u8::is_ascii_lowercase);
    // As in ORDyyyy, ORDMMdd and OrderyyMM.
    let case_changes = after_capitals && run.iter().any(u8::is_ascii_lowercase) || after_a_word && is_mixed;
    // As in Emmyy and Ayyyy.
    let starts_a_name = matches!(before, [b'A' | b'E' | b'I' | b'U']) && !is_mixed;
    let starts_apart = before.is_empty() || before.len() <= 8 && case_changes && !starts_a_name;
    // As in INVYYMM.
    let follows_a_code = is_whole && start <= 3 && after_capitals && run.starts_with(b"YY");

    match run.iter().filter(|byte| byte.is_ascii_alphabetic()).count() {
        8.. => true,
        6.. => starts_apart || ends_a_word && !run.starts_with(b"mmyy"),
        _ => ends_a_word && (starts_apart || follows_a_code),
    }
}

//! The one parser of templates and `FORMAT`.
//!
//! Tenants' patterns tend to differ only in their literal text. So a pattern is cut into its *outline*, which is
//! parsed and rendered once for all of them, and its literals, which each call puts back.

use std::ops::Range;

use chrono::format::{Item, StrftimeItems};

use super::calendar::{Calendar, Moment};
use super::check::Check;
use super::dates::DateField;
use super::error::{Error, Quoted, Result, invalid};
use super::fields::Fields;
use super::java;

/// Stands for a literal in an outline.
const LITERAL: u8 = b'_';

/// Where the literals are in a pattern's text.
#[derive(Default)]
pub struct Literals(Vec<Range<usize>>);

impl Literals {
    /// Finds the literals of `text`, and appends its outline.
    pub fn cut(&mut self, text: &[u8], argument: &str, outline: &mut Vec<u8>) -> Result<()> {
        self.0.clear();
        let mut at = 0;
        while at < text.len() {
            let start = at;
            if text[at] == b'%' {
                while text.get(at) == Some(&b'%') {
                    at += field_len(&text[at..]);
                }
                outline.extend_from_slice(&text[start..at]);
            } else {
                at = memchr::memchr(b'%', &text[at..]).map_or(text.len(), |len| at + len);
                java::check(&text[start..at], at - start == text.len(), argument)?;
                outline.push(LITERAL);
                self.0.push(start..at);
            }
        }
        Ok(())
    }

    pub fn of<'a>(&self, text: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        self.0.iter().map(|range| &text[range.clone()])
    }
}

/// The length of the field that `text` starts with, whether or not it is a valid one.
fn field_len(text: &[u8]) -> usize {
    let last = match text.get(1) {
        Some(b'A'..=b'Z' | b'a'..=b'z') => Some(1),
        Some(b'(') => text.iter().position(|&byte| byte == b')'),
        _ => (1..text.len()).find(|&at| !matches!(text[at], b'-' | b'_' | b'#' | b'^' | b'.' | b':' | b'0'..=b'9')),
    };
    last.map_or(text.len(), |last| last + 1)
}

/// A place in a `FORMAT` that is filled anew for each number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placeholder {
    Counter,
    Letters(u8),
    Check(Check),
}

impl Placeholder {
    fn named(name: &str) -> Option<Self> {
        match name {
            "n" => Some(Self::Counter),
            "letter" => Some(Self::Letters(1)),
            "letter2" => Some(Self::Letters(2)),
            "letter3" => Some(Self::Letters(3)),
            _ => Check::named(name).map(Self::Check),
        }
    }
}

/// What the rendering of an outline leaves open.
#[derive(Clone, Copy, Debug)]
pub enum Gap {
    Literal,
    Placeholder(Placeholder),
}

#[derive(Debug)]
pub enum Piece {
    /// What a field always prints, such as the dashes of `%F`.
    Constant(Vec<u8>),
    Date(DateField),
    Gap(Gap),
}

/// A parsed outline.
#[derive(Debug, Default)]
pub struct Pattern {
    pub pieces: Vec<Piece>,
    pub fields: Fields,
    pub has_unpadded_field: bool,
}

impl Pattern {
    pub fn parse(mut outline: &[u8], argument: &str) -> Result<Self> {
        let mut pattern = Self::default();
        while let Some(&first) = outline.first() {
            let token;
            (token, outline) = outline.split_at(if first == LITERAL { 1 } else { field_len(outline) });
            if first == LITERAL {
                pattern.pieces.push(Piece::Gap(Gap::Literal));
            } else {
                pattern.push_field(token).ok_or_else(|| unknown_field(token, argument))?;
            }
        }
        Ok(pattern)
    }

    fn push_field(&mut self, field: &[u8]) -> Option<()> {
        let field = str::from_utf8(field).ok()?;
        if let Some(name) = field.strip_prefix("%(") {
            let name = name.strip_suffix(')')?.to_ascii_lowercase();
            match Placeholder::named(&name) {
                Some(placeholder) => self.pieces.push(Piece::Gap(Gap::Placeholder(placeholder))),
                None => self.push_date(DateField::named(&name)?),
            }
        } else if let Some(letter) = field.strip_prefix("%^") {
            self.push_date(DateField::in_capitals(letter)?);
        } else if field.contains('#') {
            // chrono accepts `%#z` for reading dates, but cannot print it.
            return None;
        } else {
            for item in StrftimeItems::new(field) {
                match item {
                    Item::Error => return None,
                    Item::Literal(text) | Item::Space(text) => self.pieces.push(Piece::Constant(text.into())),
                    item => self.push_date(DateField::Chrono(item.to_owned())),
                }
            }
        }
        Some(())
    }

    fn push_date(&mut self, field: DateField) {
        self.fields |= field.fields();
        self.has_unpadded_field |= field.is_unpadded();
        self.pieces.push(Piece::Date(field));
    }

    pub fn placeholders(&self) -> impl Iterator<Item = Placeholder> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Gap(Gap::Placeholder(placeholder)) => Some(*placeholder),
            _ => None,
        })
    }

    pub fn render(&self, calendar: &Calendar, moment: &Moment, into: &mut Dates) {
        into.text.clear();
        into.gaps.clear();
        for piece in &self.pieces {
            match piece {
                Piece::Constant(text) => into.text.extend(text),
                Piece::Date(field) => field.print(calendar, moment, &mut into.text),
                Piece::Gap(gap) => into.gaps.push((into.text.len(), *gap)),
            }
        }
    }
}

fn unknown_field(field: &[u8], argument: &str) -> Error {
    let advice = match field {
        // As in printf's `%06d`, or `%(n:6)`.
        [b'%', b'0'..=b'9' | b'.', .., b'd' | b'i' | b'l' | b'n' | b's' | b'u']
        | [b'%', b'(', b'n', .., b'0'..=b'9' | b'd', b')'] => {
            "the width argument pads the counter, which follows the prefix or stands at %(n) in FORMAT"
        }
        _ => "write %% for a percent sign",
    };
    invalid!("{argument} has {}, which is not a field: {advice}", Quoted(field))
}

/// An outline with its dates printed.
#[derive(Default)]
pub struct Dates {
    text: Vec<u8>,
    /// Each gap, with its place in `text`.
    gaps: Vec<(usize, Gap)>,
}

/// A pattern with its dates and its literals printed.
#[derive(Default)]
pub struct Layout {
    pub text: Vec<u8>,
    /// Each placeholder, with its place in `text`.
    pub placeholders: Vec<(usize, Placeholder)>,
}

impl Layout {
    pub fn fill<'a>(&mut self, dates: &Dates, mut literals: impl Iterator<Item = &'a [u8]>) {
        self.text.clear();
        self.placeholders.clear();
        let mut copied = 0;
        for &(at, gap) in &dates.gaps {
            append(&mut self.text, &dates.text[copied..at]);
            copied = at;
            match gap {
                Gap::Literal => self.text.extend_from_slice(literals.next().expect("the outline is this pattern's")),
                Gap::Placeholder(placeholder) => self.placeholders.push((self.text.len(), placeholder)),
            }
        }
        append(&mut self.text, &dates.text[copied..]);
    }
}

/// Most parts of most numbers are empty, and even an empty copy is a call.
pub fn append(text: &mut Vec<u8>, part: &[u8]) {
    if !part.is_empty() {
        text.extend_from_slice(part);
    }
}

//! The one parser of templates and `FORMAT`, and the rendering of their date fields.

use chrono::format::{DelayedFormat, Fixed, Item, Numeric, Pad, StrftimeItems};

use super::calendar::{Calendar, Moment};
use super::check::Check;
use super::error::{Quoted, Result, invalid};
use super::fields::Fields;
use super::java;

/// A pattern cut before its first field and after its last. Tenants' templates tend to differ only in the
/// head or the tail, so those are copied on each call and only the middle is parsed and cached.
#[derive(Clone, Copy, Debug, Default)]
pub struct Parts<'a> {
    pub head: &'a [u8],
    pub middle: &'a [u8],
    pub tail: &'a [u8],
}

impl<'a> Parts<'a> {
    #[inline(always)]
    pub fn split(text: &'a [u8], argument: &str) -> Result<Self> {
        let (start, end) = match memchr::memchr(b'%', text).zip(memchr::memrchr(b'%', text)) {
            Some((first, last)) => (first, last + field_len(&text[last..])),
            None => (text.len(), text.len()),
        };
        let parts = Self { head: &text[..start], middle: &text[start..end], tail: &text[end..] };
        java::check(parts.head, argument)?;
        java::check(parts.tail, argument)?;
        Ok(parts)
    }
}

/// The length of the field that `text` starts with, whether or not it is a valid one.
fn field_len(text: &[u8]) -> usize {
    let last = match text.get(1) {
        Some(b'(') => text.iter().position(|&byte| byte == b')'),
        _ => (1..text.len()).find(|&at| !matches!(text[at], b'-' | b'_' | b'#' | b'.' | b':' | b'0'..=b'9')),
    };
    last.map_or(text.len(), |last| last + 1)
}

/// A place in a `FORMAT` that is filled anew for each number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placeholder {
    Counter,
    Check(Check),
}

#[derive(Debug)]
enum Piece {
    Literal(Vec<u8>),
    Date(Item<'static>),
    Fiscal { end: bool, digits: usize },
    Placeholder(Placeholder),
}

/// A pattern with its dates printed.
#[derive(Debug, Default)]
pub struct Rendered {
    pub text: Vec<u8>,
    /// Each placeholder, with the place in `text` where it goes.
    pub placeholders: Vec<(usize, Placeholder)>,
}

impl Rendered {
    /// Becomes a pattern's rendered middle between its head and its tail.
    #[inline(always)]
    pub fn join(&mut self, head: &[u8], middle: &Self, tail: &[u8]) {
        self.text.clear();
        for part in [head, &middle.text, tail] {
            append(&mut self.text, part);
        }
        self.placeholders.clear();
        self.placeholders.extend(middle.placeholders.iter().map(|&(at, placeholder)| (head.len() + at, placeholder)));
    }
}

/// Most parts of most numbers are empty, and even an empty copy is a call.
#[inline(always)]
pub fn append(text: &mut Vec<u8>, part: &[u8]) {
    if !part.is_empty() {
        text.extend_from_slice(part);
    }
}

#[derive(Debug, Default)]
pub struct Pattern {
    pieces: Vec<Piece>,
    pub fields: Fields,
}

impl Pattern {
    pub fn parse(mut text: &[u8], argument: &str) -> Result<Self> {
        let mut pattern = Self::default();
        while !text.is_empty() {
            let len = if text[0] == b'%' { field_len(text) } else { memchr::memchr(b'%', text).unwrap_or(text.len()) };
            let (token, rest) = text.split_at(len);
            text = rest;
            if token[0] != b'%' {
                java::check(token, argument)?;
                pattern.pieces.push(Piece::Literal(token.into()));
            } else if pattern.push_field(token).is_none() {
                return Err(invalid!(
                    "{argument} has {}, which is not a field: write %% for a percent sign",
                    Quoted(token)
                ));
            }
        }
        Ok(pattern)
    }

    fn push_field(&mut self, field: &[u8]) -> Option<()> {
        let field = str::from_utf8(field).ok()?;
        if let Some(name) = field.strip_prefix("%(") {
            let piece = match name.strip_suffix(')')?.to_ascii_lowercase().as_str() {
                "n" => Piece::Placeholder(Placeholder::Counter),
                "fystart" => Piece::Fiscal { end: false, digits: 4 },
                "fystart2" => Piece::Fiscal { end: false, digits: 2 },
                "fyend" => Piece::Fiscal { end: true, digits: 4 },
                "fyend2" => Piece::Fiscal { end: true, digits: 2 },
                name => Piece::Placeholder(Placeholder::Check(Check::NAMES.iter().find(|check| check.0 == name)?.1)),
            };
            if matches!(piece, Piece::Fiscal { .. }) {
                self.fields |= Fields::FISCAL_YEAR;
            }
            self.pieces.push(piece);
            return Some(());
        }
        // chrono accepts `%#z` for reading dates, but cannot print it.
        if field.contains('#') {
            return None;
        }
        for item in StrftimeItems::new(field) {
            self.fields |= Fields::of(&item);
            self.pieces.push(match item {
                Item::Error => return None,
                Item::Literal(text) | Item::Space(text) => Piece::Literal(text.into()),
                item => Piece::Date(item.to_owned()),
            });
        }
        Some(())
    }

    pub fn placeholders(&self) -> impl Iterator<Item = Placeholder> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Placeholder(placeholder) => Some(*placeholder),
            _ => None,
        })
    }

    /// Roughly the bytes that the pattern and its rendering hold.
    pub fn weight(&self) -> usize {
        self.pieces.len() * 100
    }

    /// Refuses two unpadded fields with only digits between them, as they can print different dates alike.
    /// Otherwise tells whether an unpadded counter would do the same: one in a placeholder, or else one at the end.
    pub fn check_padding(&self, argument: &str) -> Result<bool> {
        let (mut unpadded, mut counter, mut beside_counter) = (false, false, false);
        for piece in &self.pieces {
            match piece {
                Piece::Literal(text) if !text.iter().all(u8::is_ascii_digit) => (unpadded, counter) = (false, false),
                Piece::Date(Item::Fixed(_)) if piece.prints_letters() => (unpadded, counter) = (false, false),
                Piece::Date(item) if varies_in_length(item) && unpadded => {
                    return Err(invalid!(
                        "{argument} runs unpadded fields together, so 11 January and 1 November would print alike: \
                         pad them, as in %m%d, or put a separator between them"
                    ));
                }
                Piece::Date(item) => unpadded |= varies_in_length(item),
                Piece::Placeholder(Placeholder::Counter) => counter = true,
                _ => {}
            }
            beside_counter |= unpadded && counter;
        }
        Ok(if self.placeholders().next().is_some() { beside_counter } else { unpadded })
    }

    pub fn render(&self, calendar: &Calendar, moment: &Moment, into: &mut Rendered) {
        let Rendered { text, placeholders } = into;
        text.clear();
        placeholders.clear();
        let date = moment.shown.date();
        for piece in &self.pieces {
            match piece {
                Piece::Literal(literal) => text.extend(literal),
                Piece::Placeholder(placeholder) => placeholders.push((text.len(), *placeholder)),
                Piece::Fiscal { end, digits } => {
                    let year = if *end { calendar.fiscal_year_end(date) } else { calendar.fiscal_year(date) };
                    text.extend(&format!("{year:04}").as_bytes()[4 - digits..]);
                }
                // chrono would work these out from the business date, and has no name for the zone.
                Piece::Date(Item::Numeric(Numeric::Timestamp, _)) => {
                    text.extend(itoa::Buffer::new().format(moment.second).bytes())
                }
                Piece::Date(Item::Fixed(Fixed::TimezoneName)) => {
                    text.extend(calendar.zone.abbreviation(moment.second).bytes())
                }
                Piece::Date(item) => {
                    let (date, time, items) = (Some(date), Some(moment.shown.time()), [item].into_iter());
                    // Given an offset, chrono spells it out whether or not the field needs it.
                    let field = if self.fields.intersects(Fields::ZONE | Fields::TIMESTAMP) {
                        DelayedFormat::new_with_offset(date, time, &moment.offset, items)
                    } else {
                        DelayedFormat::new(date, time, items)
                    };
                    field.write_to(&mut Bytes(text)).expect("the parser admits only fields that print");
                }
            }
        }
    }
}

impl Piece {
    fn prints_letters(&self) -> bool {
        matches!(self, Self::Date(item) if Fields::of(item).intersects(Fields::MONTH | Fields::WEEKDAY | Fields::AM_PM | Fields::ZONE))
    }
}

fn varies_in_length(item: &Item) -> bool {
    use Numeric::{IsoYear, NumDaysFromSun, Quarter, Timestamp, WeekdayFromMon, Year};
    match item {
        Item::Numeric(Year | IsoYear | Quarter | NumDaysFromSun | WeekdayFromMon | Timestamp, _) => false,
        Item::Numeric(_, Pad::None) | Item::Fixed(Fixed::Nanosecond) => true,
        _ => false,
    }
}

/// Lets chrono print into a buffer whose literals need not be UTF-8.
struct Bytes<'a>(&'a mut Vec<u8>);

impl std::fmt::Write for Bytes<'_> {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }
}

//! A command's arguments, read into checked values. Nothing is copied.

use super::alphabet;
use super::counter::{OnFull, Sequence, Ttl, parse_digits};
use super::error::{Quoted, Result, invalid};
use super::scramble::Key;

const MAX_TEXT: usize = 256;
const LEAST_SECRET: usize = 16;
const MAX_COUNT: i64 = 10_000;
/// A hundred years.
const MAX_SECONDS: i64 = 36_525 * 86_400;

/// Every option, with the names of its values. The calendar options come first.
pub const OPTIONS: [(&str, &[&str]); 14] = [
    ("TZ", &["zone"]),
    ("AT", &["when"]),
    ("DAYSTART", &["hh:mm"]),
    ("FISCAL", &["mm-dd"]),
    ("FORMAT", &["text"]),
    ("COUNT", &["n"]),
    ("START", &["n"]),
    ("STEP", &["n"]),
    ("MAX", &["n"]),
    ("ONFULL", &["ERROR|GROW|WRAP"]),
    ("ALPHABET", &["text"]),
    ("SCRAMBLE", &["secret"]),
    ("ONCE", &["token", "seconds"]),
    ("EXACT", &[]),
];
pub const CALENDAR_OPTIONS: &[(&str, &[&str])] = OPTIONS.split_at(4).0;

/// What names a counter: a template and the calendar options.
#[derive(Clone, Copy, Debug, Default)]
pub struct Name<'a> {
    pub template: &'a [u8],
    pub zone: Option<&'a [u8]>,
    pub at: Option<&'a [u8]>,
    pub day_start: Option<&'a [u8]>,
    pub fiscal: Option<&'a [u8]>,
}

#[derive(Clone, Copy, Debug)]
pub struct Once {
    /// Where the token is among the arguments, counted from the end. The token alone differs from call to call.
    pub args_after_token: usize,
    pub seconds: i64,
}

pub fn is_token(text: &[u8]) -> bool {
    (1..=MAX_TEXT).contains(&text.len())
}

/// What a call asks of its counter.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    pub ttl: Ttl,
    pub sequence: Sequence,
    pub count: Option<u32>,
    pub once: Option<Once>,
    /// The counter must never skip, so it may reserve nothing.
    pub exact: bool,
}

impl Default for Terms {
    fn default() -> Self {
        let sequence = Sequence { start: 1, step: 1, width: 0, on_full: OnFull::Error, end: i64::MAX };
        Self { ttl: Ttl(None), sequence, count: None, once: None, exact: false }
    }
}

/// The arguments of `SEQNO.NEXT` and `SEQNO.PEEK`.
#[derive(Default)]
pub struct Request<'a> {
    pub name: Name<'a>,
    pub terms: Terms,
    pub format: Option<&'a [u8]>,
    pub(super) max: Option<i64>,
    pub(super) alphabet: Option<&'a [u8]>,
    pub(super) secret: Option<&'a [u8]>,
    /// `START` and `MAX` as given. They are read last, when the alphabet is known.
    range: [Option<&'a [u8]>; 2],
}

/// For an argument that is not what belongs in its place. One that is long enough may be a secret that has slipped.
fn misplaced(text: &[u8]) -> String {
    if text.len() < LEAST_SECRET { Quoted(text).to_string() } else { format!("a text of {} bytes", text.len()) }
}

fn parse_number(text: &[u8], argument: &str, least: i64, most: i64) -> Result<i64> {
    let number = match text {
        [b'-', digits @ ..] => parse_digits(digits).map(|number| -number),
        _ => parse_digits(text),
    };
    number
        .filter(|number| (least..=most).contains(number))
        .ok_or_else(|| invalid!("{argument} must be a whole number from {least} to {most}, not {}", misplaced(text)))
}

pub trait Args<'a>: ExactSizeIterator<Item = &'a [u8]> {
    fn take_text(&mut self, argument: &str) -> Result<&'a [u8]> {
        match self.next() {
            Some(text) if text.len() <= MAX_TEXT => Ok(text),
            Some(text) => Err(invalid!("{argument} is {} bytes long: the limit is {MAX_TEXT}", text.len())),
            None => Err(invalid!("{argument} lacks a value: give one")),
        }
    }

    fn take_number(&mut self, argument: &str, least: i64, most: i64) -> Result<i64> {
        parse_number(self.take_text(argument)?, argument, least, most)
    }

    fn take_template(&mut self) -> Result<&'a [u8]> {
        let template = self.take_text("template")?;
        let blank = |text: &str| text.chars().all(char::is_whitespace);
        if !template.first().is_some_and(u8::is_ascii_graphic) && str::from_utf8(template).is_ok_and(blank) {
            return Err(invalid!("template is blank: give a prefix, like ORD%Y%m%d; FORMAT %(n) prints a bare number"));
        }
        Ok(template)
    }

    fn take_ttl(&mut self) -> Result<Ttl> {
        Ok(Ttl(Some(self.take_number("ttl", -1, MAX_SECONDS)?).filter(|&seconds| seconds > 0)))
    }
}

impl<'a, I: ExactSizeIterator<Item = &'a [u8]>> Args<'a> for I {}

impl<'a> Name<'a> {
    /// Reads the calendar options that end a command.
    pub fn parse(template: &'a [u8], args: &mut impl Args<'a>) -> Result<Self> {
        let mut request = Request::default();
        request.name.template = template;
        request.read_options(args, CALENDAR_OPTIONS)?;
        Ok(request.name)
    }
}

impl<'a> Request<'a> {
    pub fn parse(args: &mut impl Args<'a>) -> Result<Self> {
        let mut request = Self::default();
        request.name.template = args.take_template()?;
        request.terms.sequence.width = args.take_number("width", 0, 32)? as u8;
        request.terms.ttl = args.take_ttl()?;
        request.read_options(args, &OPTIONS)?;
        if let Some(start) = request.range[0] {
            request.terms.sequence.start = request.parse_value(start, "START")?;
        }
        request.max = request.range[1].map(|max| request.parse_value(max, "MAX")).transpose()?;
        Ok(request)
    }

    /// A value of the counter is decimal. Leading zeros suggest that it was copied from a printed number.
    fn parse_value(&self, text: &[u8], argument: &str) -> Result<i64> {
        let decimal = parse_number(text, argument, 0, i64::MAX);
        match self.alphabet.and_then(|alphabet| alphabet::read(alphabet, text)) {
            Some(value) if decimal.is_err() || text.len() > 1 && text[0] == b'0' && decimal != Ok(value) => {
                Err(invalid!(
                    "{argument} {} is written in the ALPHABET, and must be decimal: give {argument} {value}",
                    Quoted(text)
                ))
            }
            _ => decimal,
        }
    }

    fn read_options(&mut self, args: &mut impl Args<'a>, allowed: &[(&str, &[&str])]) -> Result<()> {
        let mut seen = 0_u16;
        while let Some(word) = args.next() {
            let Some(index) = allowed.iter().position(|(option, _)| option.as_bytes().eq_ignore_ascii_case(word))
            else {
                let names: Vec<_> = allowed.iter().map(|(option, _)| *option).collect();
                // It may be the rest of a secret with a space in it.
                let word = if self.secret.is_some() { "a word after the secret".into() } else { misplaced(word) };
                return Err(invalid!("{word} is not an option of this command: use {}", names.join(", ")));
            };
            if seen & 1 << index != 0 {
                return Err(invalid!("{} is given twice: give it once", allowed[index].0));
            }
            seen |= 1 << index;
            self.read_option(allowed[index].0, args)?;
        }
        Ok(())
    }

    fn read_option(&mut self, option: &str, args: &mut impl Args<'a>) -> Result<()> {
        match option {
            "TZ" => self.name.zone = Some(args.take_text(option)?),
            "AT" => self.name.at = Some(args.take_text(option)?),
            "DAYSTART" => self.name.day_start = Some(args.take_text(option)?),
            "FISCAL" => self.name.fiscal = Some(args.take_text(option)?),
            "FORMAT" => self.format = Some(args.take_text(option)?),
            "COUNT" => self.terms.count = Some(args.take_number(option, 1, MAX_COUNT)? as u32),
            "START" => self.range[0] = Some(args.take_text(option)?),
            "MAX" => self.range[1] = Some(args.take_text(option)?),
            "STEP" => self.terms.sequence.step = args.take_number(option, 1, i64::MAX)?,
            "ONFULL" => {
                let word = args.take_text(option)?;
                let choices = [("ERROR", OnFull::Error), ("GROW", OnFull::Grow), ("WRAP", OnFull::Wrap)];
                let choice = choices.iter().find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(word));
                self.terms.sequence.on_full =
                    choice.ok_or_else(|| invalid!("ONFULL must be ERROR, GROW or WRAP, not {}", Quoted(word)))?.1;
            }
            "ALPHABET" => alphabet::check(self.alphabet.insert(args.take_text(option)?))?,
            "SCRAMBLE" => {
                if self.secret.insert(args.take_text("SCRAMBLE secret")?).len() < LEAST_SECRET {
                    return Err(invalid!(
                        "SCRAMBLE secret is too short: give {LEAST_SECRET} to {MAX_TEXT} random bytes"
                    ));
                }
            }
            "ONCE" => {
                if !is_token(args.take_text("ONCE token")?) {
                    return Err(invalid!("ONCE token is empty: give the id of the request"));
                }
                let args_after_token = args.len();
                self.terms.once =
                    Some(Once { args_after_token, seconds: args.take_number("ONCE seconds", 1, MAX_SECONDS)? });
            }
            "EXACT" => self.terms.exact = true,
            _ => unreachable!("{option} is in OPTIONS but is not read"),
        }
        Ok(())
    }

    /// A digest of the arguments that ignores `EXACT`, their order and the case of keywords and zones.
    /// Tokens store it, so it must stay the same in every release.
    pub fn fingerprint(&self) -> [u8; 8] {
        use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

        let Sequence { width, start, step, on_full, .. } = self.terms.sequence;
        let (ttl, seconds) = (self.terms.ttl.0.unwrap_or(0), self.terms.once.map_or(0, |once| once.seconds));
        let numbers = [width.into(), ttl, start, step, on_full as i64, self.terms.count.unwrap_or(0).into(), seconds];
        let zone = self.name.zone.map(<[u8]>::to_ascii_uppercase);
        let texts = [zone.as_deref(), self.name.at, self.name.day_start, self.name.fiscal, self.format];
        let of_numbers = xxh3_64(numbers.map(i64::to_le_bytes).as_flattened());
        let chain = |digest: u64, text: Option<&[u8]>| {
            text.map_or(digest.rotate_left(1), |text| xxh3_64_with_seed(text, digest))
        };
        let digest = texts.into_iter().fold(of_numbers, chain);

        // These count only where one is given, so that the tokens of a release without them still match.
        let (max, secret) =
            (self.max.map(i64::to_le_bytes), self.secret.map(|secret| Key::new(secret).digest.to_le_bytes()));
        match [max.as_ref().map(|max| &max[..]), self.alphabet, secret.as_ref().map(|secret| &secret[..])] {
            [None, None, None] => digest.to_le_bytes(),
            texts => texts.into_iter().fold(digest, chain).to_le_bytes(),
        }
    }
}

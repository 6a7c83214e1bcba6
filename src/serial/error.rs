//! Refusals, and the one way a caller's bytes get into a message.

use std::fmt::{self, Display, Write};

pub type Result<T> = std::result::Result<T, Error>;

/// The first word of an error reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Err,
    WrongType,
    Full,
    Closed,
    TryAgain,
    Stale,
}

impl Code {
    pub const ALL: [Self; 6] = [Self::Err, Self::WrongType, Self::Full, Self::Closed, Self::TryAgain, Self::Stale];

    pub fn word(self) -> &'static str {
        match self {
            Self::Err => "ERR",
            Self::WrongType => "WRONGTYPE",
            Self::Full => "SEQFULL",
            Self::Closed => "SEQCLOSED",
            Self::TryAgain => "TRYAGAIN",
            Self::Stale => "SEQSTALE",
        }
    }

    #[cold]
    pub fn because(self, message: impl Into<Box<str>>) -> Error {
        Error { code: self, message: message.into() }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Error {
    pub code: Code,
    /// Names the argument at fault and what to do about it.
    pub message: Box<str>,
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.code.word(), self.message)
    }
}

/// An `ERR` with a formatted message.
macro_rules! invalid {
    ($($message:tt)*) => {
        $crate::serial::error::Code::Err.because(format!($($message)*))
    };
}
pub(crate) use invalid;

/// A caller's bytes as one short line of valid UTF-8, in quotes.
pub struct Quoted<'a>(pub &'a [u8]);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const SHOWN: usize = 80;
        f.write_char('\'')?;
        for chunk in self.0[..self.0.len().min(SHOWN)].utf8_chunks() {
            write!(f, "{}{}", chunk.valid().escape_debug(), chunk.invalid().escape_ascii())?;
        }
        f.write_str(if self.0.len() > SHOWN { "...'" } else { "'" })
    }
}

//! Why a ledger cannot be opened.

use std::{fmt, io};

/// Prints as the rest of a sentence that begins "the ledger PATH".
#[derive(Debug)]
pub enum Fault {
    Io(io::Error),
    Locked,
    Foreign,
    Newer(u32),
    Truncated,
    Damaged,
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        const MEND: &str = "promote a replica, or move the file away and run SEQNO.SKIP";
        match self {
            Self::Io(error) => write!(
                f,
                "cannot be written ({error}): give the server a writable folder with free space, or set seqno.ledger-file"
            ),
            Self::Locked => write!(f, "is locked by another server: give each server its own dir or seqno.ledger-file"),
            Self::Foreign => {
                write!(f, "is not a seqno ledger: set seqno.ledger-file to another path; if it once was one, {MEND}")
            }
            Self::Newer(version) => write!(
                f,
                "has format version {version}, which this release cannot read: upgrade seqno; if no later release wrote it, {MEND}"
            ),
            Self::Truncated => write!(f, "is truncated: {MEND}"),
            Self::Damaged => write!(f, "is damaged: {MEND}"),
        }
    }
}

//! The entries that the ledger stores and that replicas are sent: format 2, which `docs/ledger.md` describes.
//! Variants and fields are stored by position, so they may only be appended to.

use serde::{Deserialize, Serialize};

use super::forgotten::Forgotten;
use super::life::Life;
use super::mark::{Id, Mark, Shape, Skip};
use super::slot::Slots;
use super::table::Name;
use super::unseen::{Span, Unseen};
use crate::serial::counter::UNUSED;
use crate::serial::error::{Code, Error};

#[derive(Debug, Serialize, Deserialize)]
pub enum Entry<'a> {
    /// Replaces what is known of a counter.
    Mark(#[serde(borrow)] Record<'a>),
    Drop(Id),
    /// The ledger's age in seconds.
    Age(u32),
    Blanket(Option<Span>),
    /// A server has taken over, at this Unix second and age, and every mark skips to its ceiling.
    TakeOver(i64, u32),
    /// `SEQNO.SKIP`: so many numbers, at this Unix second and age, and an id.
    Skip(u64, i64, u32, u64),
    Flush,
    Unseen(Vec<Unseen>),
    Forgotten(Box<Forgotten>),
    /// The cluster slots whose marks are here.
    Slots(Option<Slots>),
    Standing(Standing),
    Roll(Roll),
    /// Only in the ledger.
    Role(Role),
    /// Only in the ledger: this server has begun to send, or to receive, the export with this id.
    Exported(u64),
    Owed(Option<Owed>),
    /// Only to replicas, as are the next three. All that the primary holds lies between this and `ExportEnds`.
    ExportBegins(u64),
    ExportEnds,
    /// The replicas that have all marks are now waited for.
    Welcome,
    /// The primary has started again, perhaps from a snapshot, so its stream may lack some of what it issued.
    Restarted,
    /// Only in the ledger: ends a batch with its stamp, or with `None` at a clean stop.
    Stamp(Option<u64>),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
enum StoredName<'a> {
    Key(u32, #[serde(with = "serde_bytes")] &'a [u8]),
    Id(Id),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Record<'a> {
    #[serde(borrow)]
    name: StoredName<'a>,
    pub last: i64,
    pub ceiling: i64,
    pub shape: Shape,
    pub life: Life,
    pub skip: Option<Skip>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Standing {
    /// A random number that a ledger shares with its replicas' ledgers, and with the data through the marker key.
    pub lineage: u64,
    pub stale: Option<Staleness>,
}

/// Why a server may have missed numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Staleness {
    DataWithoutLedger,
    PromotedEarly,
    RestartedReplica,
    SlotOfStaleNode,
}

impl Staleness {
    #[cold]
    pub fn refusal(self) -> Error {
        let why = match self {
            Self::DataWithoutLedger => "it loaded data that seqno has served, without the ledger that belongs to it",
            Self::PromotedEarly => "it was promoted before it had caught up with its primary",
            Self::RestartedReplica => "it stopped as a replica and started as a primary",
            Self::SlotOfStaleNode => "it has taken the last slots of a node that was stale",
        };
        Code::Stale.because(format!(
            "this server may have missed numbers, as {why}: make it a replica of one that has them, \
             or run SEQNO.SKIP with more than any counter can have missed"
        ))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    #[default]
    Primary,
    /// Of a primary that confirms first, so that whether this server has missed a number can be told.
    Replica,
    /// Of a primary that has sent nothing, or only the marks of version 1.
    PlainReplica,
}

/// A `SEQNO.SKIP` that ran while slots had come and their marks had not.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Owed {
    pub slots: Slots,
    pub numbers: u64,
    /// In Unix seconds.
    pub at: i64,
}

/// A host and a port, as `INFO replication` shows them.
pub type Address = (String, u16);

/// Whom a restarted primary has to wait for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roll {
    pub replicas: Vec<Address>,
    pub sentinels: u32,
    /// The address by which the Sentinels know this server.
    pub known_as: Option<Address>,
}

impl<'a> Record<'a> {
    #[inline]
    pub fn new(name: Name<'a>, mark: &Mark) -> Self {
        let name = if name.key.is_empty() { StoredName::Id(name.id) } else { StoredName::Key(name.database, name.key) };
        Self { name, last: mark.last, ceiling: mark.ceiling, shape: *mark.shape, life: mark.life, skip: mark.skip }
    }

    pub fn name(&self) -> Name<'a> {
        match self.name {
            StoredName::Key(database, key) => Name::new(database, key),
            StoredName::Id(id) => Name { id, database: 0, key: b"" },
        }
    }

    fn is_sound(&self) -> bool {
        let Shape { start, step, limit, .. } = self.shape;
        (start >= 0 && step > 0 && limit.is_none_or(|limit| limit >= 0))
            && (UNUSED..=self.ceiling).contains(&self.last)
            && self.skip.is_none_or(|skip| skip.to <= self.ceiling)
            && !matches!(self.name, StoredName::Key(_, key) if key.is_empty() || key.len() > u16::MAX.into())
    }
}

/// Bytes that are not entries of this format.
#[derive(Debug)]
pub struct Unreadable;

impl<'a> Entry<'a> {
    #[inline]
    pub fn append_to(&self, bytes: &mut Vec<u8>) {
        postcard::to_extend(self, bytes).expect("entries can be written to memory");
    }

    /// Ends after the first entry that is unreadable.
    pub fn read_all(mut bytes: &'a [u8]) -> impl Iterator<Item = Result<Self, Unreadable>> {
        std::iter::from_fn(move || {
            let taken = (!bytes.is_empty()).then(|| postcard::take_from_bytes(std::mem::take(&mut bytes)))?;
            Some(match taken {
                Ok((Self::Mark(record), _)) if !record.is_sound() => Err(Unreadable),
                Ok((entry, rest)) => {
                    bytes = rest;
                    Ok(entry)
                }
                Err(_) => Err(Unreadable),
            })
        })
    }
}

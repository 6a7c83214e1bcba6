//! A `ONCE` token is stored before its numbers are confirmed, and so can outlive a mark that never reached a keeper.
//! If the counter's key were lost too, another call would get those numbers, and the token would replay them. So such a
//! token *claims* them, and whoever takes over goes on above the claims that it has no mark for.

use serde::{Deserialize, Serialize};

use super::calls::{Call, Found};
use super::clock::Now;
use super::life::Life;
use super::mark::{Batch, Shape};
use super::reserve::Usage;
use super::state::{Limits, Rule};
use super::table::Name;

/// A counter that was moved, with no reserve, after the last batch that this server holds.
#[derive(Serialize, Deserialize)]
pub struct UnsentKey {
    pub database: u32,
    pub key: Vec<u8>,
    pub value: i64,
    /// In milliseconds.
    pub expiry: Option<i64>,
    /// The milliseconds for which to keep the mark at least, since the expiry may be by another clock.
    pub ttl: i64,
}

#[derive(Serialize, Deserialize)]
pub struct Claim {
    /// Of the batch that the call waited for.
    stamp: u64,
    pub counter: UnsentKey,
}

impl Claim {
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let is_sound = |it: &UnsentKey| it.value >= 0 && it.ttl >= 0 && (1..=u16::MAX.into()).contains(&it.key.len());
        postcard::from_bytes(bytes).ok().filter(|claim: &Self| is_sound(&claim.counter))
    }
}

impl Rule {
    /// What to store in the token of a call that waits for `batch`.
    pub fn claim(&self, name: Name, usage: &Usage, batch: Batch, now: Now) -> Vec<u8> {
        let (expiry, ttl) = (usage.expiry, usage.expiry.map_or(0, |expiry| expiry - now.wall.millisecond()));
        let counter = UnsentKey { database: name.database, key: name.key.into(), value: usage.last, expiry, ttl };
        let claim = Claim { stamp: self.journal.stamp(batch).unwrap_or(0), counter };
        postcard::to_vec(&claim).expect("a claim can be written to memory")
    }

    /// Before `start`: whether the data has to be searched for claims.
    pub fn has_crashed(&self) -> bool {
        self.kept.stamp.is_some()
    }

    /// Before `start`: whether a claim was made after the ledger's last batch. An older one must not undo a reset.
    pub fn has_missed(&self, claim: &Claim) -> bool {
        self.kept.stamp.is_some_and(|last| (1..1 << 32).contains(&claim.stamp.wrapping_sub(last)))
    }

    /// Raises a mark, as the batch that never came would have.
    pub(super) fn adopt(&mut self, unsent: &UnsentKey, now: Now) {
        let (name, stored) = (Name::new(unsent.database, &unsent.key), Some(unsent.value));
        let call = Call { name, period: None, ttl: None, shape: &Shape::UNKNOWN, stored, now };
        let found = self.find_mark(&call).unwrap_or_else(|index| Found::key_alone(index, stored));
        let ttl = match found.live().map(|index| self.kept.marks[index].life) {
            Some(Life::Idle { ttl, .. }) => unsent.ttl.max(i64::from(ttl) * 1000),
            _ => unsent.ttl,
        };
        let least = now.wall.millisecond().saturating_add(ttl);
        // It is running already, so no limit applies.
        let limits = std::mem::replace(&mut self.limits, Limits { max_counters: u32::MAX, ..Limits::default() });
        self.raise(&call, &found, found.last, unsent.expiry.map(|expiry| expiry.max(least))).expect("there is room");
        self.limits = limits;
    }
}

//! The notes that cluster nodes exchange when a slot moves, and what a node remembers of the moves under way.
//!
//! The new owner asks every node whether it has marks for the slot, and serves once each has answered `Clear`. The
//! old owner first sends its marks, a piece at a time, and drops them when the new owner's keepers hold them all.

use serde::{Deserialize, Serialize};

use super::mark::{Batch, Id};
use super::slot::Slots;

/// A node's id.
pub type Node = String;

/// A node's picture of its cluster.
#[derive(Clone, Debug, Default)]
pub struct View {
    /// `None` on a replica.
    pub own: Option<Slots>,
    /// The other nodes, replicas too, but for those that have failed and have no slots. Each with its slots.
    pub others: Vec<(Node, Slots)>,
    /// The slots of all other nodes, failed or not.
    pub elsewhere: Slots,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Note<'a> {
    Ask(u64, Slots),
    /// Answers to an `Ask` with that number.
    Clear(u64),
    NotYet(u64),
    /// Entries for these slots.
    Marks(u64, Slots, #[serde(with = "serde_bytes")] &'a [u8]),
    Got(u64),
}

/// Slots that have come, and are not served yet.
pub struct Intake {
    pub number: u64,
    pub slots: Slots,
    pub unanswered: Vec<Node>,
    /// The running time at which nodes that say nothing are taken to have nothing.
    pub gives_up_at: i64,
}

/// Slots whose marks are being sent.
pub struct Outflow {
    pub to: Node,
    pub slots: Slots,
    /// The index at which the next piece starts, if one is left.
    pub next: Option<u32>,
    pub piece: Option<Piece>,
    /// The marks that the new owner's keepers hold.
    pub sent: Vec<Id>,
}

/// A `Marks` note that has not been answered.
pub struct Piece {
    pub number: u64,
    pub note: Vec<u8>,
    pub ids: Vec<Id>,
    pub resend_at: i64,
}

#[derive(Default)]
pub struct Transfers {
    pub view: View,
    /// Slots that have gone, and whose marks may still be here.
    pub leaving: Slots,
    /// On a replica, which cannot run `SEQNO.SKIP`: whether it left those as a stale primary.
    pub was_stale: bool,
    pub intakes: Vec<Intake>,
    pub outflow: Option<Outflow>,
    /// Each `Got` to send once its batch is confirmed.
    pub receipts: Vec<(Batch, Node, u64)>,
    /// The batch that carries the last change of the slots that are kept.
    pub slots_batch: Batch,
    pub last_number: u64,
    pub outbox: Vec<(Node, Vec<u8>)>,
}

impl Note<'_> {
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_vec(self).expect("notes can be written to memory")
    }
}

impl Transfers {
    /// A primary that loses its last slot becomes a replica at once, and still has to hand the marks over.
    pub fn leave_all(&mut self, kept: Option<&Slots>, was_stale: bool) {
        let mut leaving = std::mem::take(&mut self.leaving);
        kept.into_iter().chain(self.intakes.iter().map(|intake| &intake.slots)).for_each(|slots| leaving |= slots);
        *self = Self { leaving, was_stale, last_number: self.last_number, ..Self::default() };
    }

    /// Starts from the wall clock, so that an answer from before a restart is not taken for a new one.
    pub fn new_number(&mut self, wall: i64) -> u64 {
        self.last_number = (self.last_number + 1).max(wall as u64);
        self.last_number
    }

    pub fn send(&mut self, to: &str, note: &Note) {
        self.outbox.push((to.into(), note.to_bytes()));
    }
}

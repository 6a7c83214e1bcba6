//! A node's picture of its cluster, and the notes that it hears and sends. `transfer` describes the exchange.

use super::calls::Found;
use super::clock::{Now, SECOND};
use super::entry::{Entry, Owed, Unreadable};
use super::slot::{self, Slots};
use super::state::Rule;
use super::table::Name;
use super::transfer::{Intake, Node, Note, View};

/// How long a node that says nothing is waited for. It may be dead, or lack this release.
const LONGEST_SILENCE: i64 = 5 * SECOND;

impl Rule {
    /// Whether this server has all that is known of the counters in a key's slot.
    #[inline]
    pub fn has_slot_of(&self, name: Name, found: &Found) -> bool {
        if !self.is_cluster || self.is_replica() {
            return true;
        }
        let known = found.index.and_then(|index| self.kept.marks.slot(index));
        self.has_slot(known.unwrap_or_else(|| slot::of(name.key).into()))
    }

    /// Most primaries have answered within the last `unheard_for`. Both that and `node_timeout` are in microseconds.
    pub fn hear_cluster(&mut self, node_timeout: i64, unheard_for: i64, now: Now) {
        self.notice_freeze(now);
        self.tenure.witnesses.hear_cluster(node_timeout, unheard_for, self.clock.read(now));
    }

    /// To be called at the start, on each tick, before each note and `skip`, and when a call finds its slot missing.
    pub fn see_cluster(&mut self, view: View, now: Now) {
        let before = std::mem::replace(&mut self.transfers.view, view);
        let Some(own) = self.transfers.view.own.clone().filter(|_| !self.is_replica()) else { return };
        let Some(kept) = self.kept.slots.clone() else { return self.keep_slots(own) };
        let owed = self.kept.owed.as_ref().map(|owed| Owed { slots: (&owed.slots & &own) - &kept, ..*owed });
        if owed != self.kept.owed {
            self.publish(Entry::Owed(owed.filter(|owed| !owed.slots.is_empty())));
        }

        let transfers = &mut self.transfers;
        transfers.leaving |= &kept & &transfers.view.elsewhere;
        let mut arrived = &own - (&kept - &transfers.leaving);
        for intake in &mut transfers.intakes {
            transfers.leaving |= &intake.slots - &own;
            intake.slots &= &own;
            arrived -= &intake.slots;
        }
        transfers.intakes.retain(|intake| !intake.slots.is_empty());
        if arrived.is_empty() {
            return;
        }

        // A slot that nobody had a moment ago, as in a new cluster, has no marks to wait for.
        let mut unanswered: Vec<_> = transfers.view.others.iter().map(|(node, _)| node.clone()).collect();
        let knew_all = before.own.is_some() && before.others.iter().map(|(node, _)| node).eq(&unanswered);
        let moved = if knew_all { &arrived & (before.elsewhere | &transfers.leaving) } else { arrived.clone() };
        // The old owner is waited for even if it has failed since.
        unanswered.extend(before.others.into_iter().filter(|(_, slots)| !slots.is_disjoint(&moved)).map(|it| it.0));
        unanswered.sort_unstable();
        unanswered.dedup();
        transfers.leaving -= &arrived;
        self.keep_slots((kept | arrived) - &moved);
        if !moved.is_empty() {
            let (number, gives_up_at) = (self.transfers.new_number(now.wall.0), self.running(now) + LONGEST_SILENCE);
            self.transfers.intakes.push(Intake { number, slots: moved, unanswered, gives_up_at });
            self.ask_for_marks(now);
        }
    }

    /// Whether the view should be fresh on each tick, as slots are moving or may be about to come.
    pub fn expects_slots(&self) -> bool {
        let transfers = &self.transfers;
        transfers.outflow.is_some()
            || !self.is_replica()
                && (self.kept.slots.as_ref().is_none_or(Slots::is_empty)
                    || !transfers.intakes.is_empty()
                    || !transfers.leaving.is_empty())
    }

    pub fn hear_node(&mut self, from: &str, note: &[u8], now: Now) -> Result<(), Unreadable> {
        let (transfers, running) = (&mut self.transfers, self.clock.read(now));
        match postcard::from_bytes(note).map_err(|_| Unreadable)? {
            Note::Ask(number, slots) => {
                if !self.is_clear_of(&slots) {
                    self.transfers.send(from, &Note::NotYet(number));
                } else if self.knows_of_no_marks(from, &slots) {
                    self.transfers.send(from, &Note::Clear(number));
                }
                self.begin_outflow(from, &slots);
            }
            Note::Clear(number) => {
                for intake in transfers.intakes.iter_mut().filter(|intake| intake.number == number) {
                    intake.unanswered.retain(|node| node != from);
                }
                self.finish_intakes(now);
            }
            Note::NotYet(number) => {
                for intake in transfers.intakes.iter_mut().filter(|intake| intake.number == number) {
                    intake.gives_up_at = running + LONGEST_SILENCE;
                }
            }
            Note::Marks(number, slots, entries) => {
                if transfers.view.own.as_ref().is_some_and(|own| slots.is_subset(own)) && !self.is_replica() {
                    let batch = self.merge(entries, now)?;
                    self.journal.await_batch(batch);
                    self.transfers.receipts.push((batch, from.into(), number));
                }
            }
            Note::Got(number) => {
                if let Some(outflow) = &mut transfers.outflow
                    && let Some(piece) = outflow.piece.take_if(|piece| piece.number == number)
                {
                    outflow.sent.extend(piece.ids);
                }
            }
        }
        Ok(())
    }

    fn is_clear_of(&self, slots: &Slots) -> bool {
        let transfers = &self.transfers;
        let kept = self.kept.slots.iter().filter(|_| !self.is_replica());
        let mut held = kept.chain([&transfers.leaving]).chain(transfers.intakes.iter().map(|intake| &intake.slots));
        held.all(|held| held.is_disjoint(slots)) && transfers.slots_batch <= self.journal.confirmed
    }

    /// If not, the node says nothing, so that the wait for it is bounded. A replica that has the marks may be promoted,
    /// or be cut off for good. A node that asks for another's slots may have been replaced, and the marks sent there.
    fn knows_of_no_marks(&self, asker: &str, slots: &Slots) -> bool {
        let owned = self.transfers.view.others.iter().filter(|(node, _)| node != asker).map(|(_, owned)| owned);
        self.kept.slots.iter().chain(owned).all(|held| held.is_disjoint(slots))
    }

    /// Whether `take_notes` has more to do at once.
    pub fn has_notes(&self) -> bool {
        self.transfers.outflow.as_ref().is_some_and(|outflow| outflow.piece.is_none())
            || self.transfers.receipts.iter().any(|&(batch, ..)| batch <= self.journal.confirmed)
    }

    /// Moves the outflow on, and answers the notes to send.
    pub fn take_notes(&mut self, now: Now) -> Vec<(Node, Vec<u8>)> {
        let (transfers, confirmed) = (&mut self.transfers, self.journal.confirmed);
        for (_, to, number) in transfers.receipts.extract_if(.., |receipt| receipt.0 <= confirmed).collect::<Vec<_>>() {
            transfers.send(&to, &Note::Got(number));
        }
        // A replica waits to be asked: the node that has its slots may be its own successor, which has the marks.
        if !self.is_replica() && !self.transfers.leaving.is_empty() {
            self.transfers.view.others.clone().iter().for_each(|(node, slots)| self.begin_outflow(node, slots));
        }
        if let Some(outflow) = self.transfers.outflow.take() {
            self.transfers.outflow = self.flow_out(outflow, now);
        }
        std::mem::take(&mut self.transfers.outbox)
    }
}

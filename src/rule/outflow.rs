//! The old owner's half of a slot's move: it sends the marks, and drops them once they have arrived.

use super::clock::{MILLISECOND, Now};
use super::entry::{Entry, Record, Staleness, Standing};
use super::kept::PIECE_BYTES;
use super::mark::Mark;
use super::slot::Slots;
use super::state::Rule;
use super::transfer::{Node, Note, Outflow, Piece};
use super::unseen::Unseen;

const RESEND_AFTER: i64 = 500 * MILLISECOND;
/// The most marks that are looked at for one piece.
const SEARCHED: u32 = 50_000;

impl Rule {
    pub(super) fn is_leaving(&self, index: u32) -> bool {
        self.kept.marks.slot(index).is_some_and(|slot| self.transfers.leaving.contains(slot))
    }

    /// A replica takes its primary's age, by which the marks that it has yet to hand over must not end early.
    pub(super) fn move_leaving_marks(&mut self, older: i64) {
        if older > 1 && !self.transfers.leaving.is_empty() {
            for index in self.kept.marks.indexes(0..u32::MAX).filter(|&it| self.is_leaving(it)).collect::<Vec<_>>() {
                self.kept.marks[index].life = self.kept.marks[index].life.moved(older);
            }
            self.kept.unseen = self.kept.unseen.drain(..).map(|record| record.moved(older)).collect();
        }
    }

    /// Marks that came for a slot which was not served yet have to be passed on if it has moved again.
    pub(super) fn note_marks_in_transit(&mut self) {
        let (Some(kept), marks) = (&self.kept.slots, &self.kept.marks) else { return };
        let slots = marks.indexes(0..u32::MAX).filter_map(|index| marks.slot(index));
        self.transfers.leaving = slots.filter(|&slot| !kept.contains(slot)).collect();
    }

    pub(super) fn begin_outflow(&mut self, to: &str, slots: &Slots) {
        let transfers = &mut self.transfers;
        let owned = transfers.view.others.iter().find(|(node, _)| node == to).map(|(_, owned)| owned);
        let slots = owned.map_or_else(Slots::new, |owned| owned & slots & &transfers.leaving);
        // A stale primary waits for its `SEQNO.SKIP`, since its marks would make the new owner stale.
        if transfers.outflow.is_none()
            && !slots.is_empty()
            && (transfers.was_stale || self.kept.standing.stale.is_none())
        {
            transfers.outflow = Some(Outflow { to: to.into(), slots, next: Some(0), piece: None, sent: Vec::new() });
        }
    }

    pub(super) fn flow_out(&mut self, mut outflow: Outflow, now: Now) -> Option<Outflow> {
        let is_owner = |(node, slots): &(Node, Slots)| *node == outflow.to && outflow.slots.is_subset(slots);
        if !self.transfers.view.others.iter().any(is_owner) || !outflow.slots.is_subset(&self.transfers.leaving) {
            return None;
        }
        if outflow.piece.is_none() {
            let Some(from) = outflow.next else {
                self.transfers.leaving -= &outflow.slots;
                if !self.is_replica() {
                    // In one batch, since a slot that comes back while it is still kept is served at once.
                    outflow.sent.into_iter().for_each(|id| _ = self.publish(Entry::Drop(id)));
                    self.keep_slots(self.kept.slots.clone().unwrap_or_default() - outflow.slots);
                }
                return None;
            };
            (outflow.piece, outflow.next) = self.piece_for(&outflow.slots, from, now);
        }
        let running = self.running(now);
        if let Some(piece) = outflow.piece.as_mut().filter(|piece| piece.resend_at <= running) {
            piece.resend_at = running + RESEND_AFTER;
            self.transfers.outbox.push((outflow.to.clone(), piece.note.clone()));
        }
        Some(outflow)
    }

    /// The marks of `slots` among those from the index `from` on, if any, and where to go on. The last piece has the
    /// skips and closed periods of counters that have no mark.
    fn piece_for(&mut self, slots: &Slots, from: u32, now: Now) -> (Option<Piece>, Option<u32>) {
        let (marks, mut entries, mut ids) = (&self.kept.marks, Vec::new(), Vec::new());
        Entry::Age(self.date(now).age).append_to(&mut entries);
        let mut end = from.saturating_add(SEARCHED);
        for index in marks.indexes(from..end).filter(|&index| marks.slot(index).is_some_and(|it| slots.contains(it))) {
            if entries.len() > PIECE_BYTES {
                end = index;
                break;
            }
            let record =
                Record::new(marks.name(index), &Mark { ceiling: marks[index].floor(), ..marks[index].clone() });
            Entry::Mark(record).append_to(&mut entries);
            ids.push(marks.name(index).id);
        }
        let next = (end < marks.end()).then_some(end);
        if next.is_none() {
            Entry::Unseen(self.unseen_of(slots).collect()).append_to(&mut entries);
            Entry::Forgotten(Box::new(self.kept.forgotten.clone())).append_to(&mut entries);
            if self.transfers.was_stale {
                Entry::Standing(Standing { lineage: 0, stale: Some(Staleness::SlotOfStaleNode) })
                    .append_to(&mut entries);
            }
        } else if ids.is_empty() {
            return (None, next);
        }
        let number = self.transfers.new_number(now.wall.0);
        (Some(Piece { number, note: Note::Marks(number, slots.clone(), &entries).to_bytes(), ids, resend_at: 0 }), next)
    }

    /// The skips that are due to counters without a mark in these slots.
    pub(super) fn unseen_of(&self, slots: &Slots) -> impl Iterator<Item = Unseen> {
        self.kept.unseen.iter().filter_map(move |record| {
            let slots = record.slots.as_ref().map_or_else(|| slots.clone(), |own| own & slots);
            (!slots.is_empty()).then(|| Unseen { slots: Some(slots), ..record.clone() })
        })
    }
}

//! Marks follow their slot. `transfer` describes the exchange.

use super::calls::Found;
use super::clock::{MILLISECOND, Now, SECOND};
use super::entry::{Entry, Owed, Record, Staleness, Standing, Unreadable};
use super::kept::PIECE_BYTES;
use super::mark::{Batch, Mark};
use super::slot::{self, Slots};
use super::state::Rule;
use super::table::Name;
use super::transfer::{Intake, Node, Note, Outflow, Piece, View};
use super::unseen::{self, Unseen};
use crate::serial::calendar::Time;

/// How long a node that says nothing is waited for. It may be dead, or lack this release.
const LONGEST_SILENCE: i64 = 5 * SECOND;
const RESEND_AFTER: i64 = 500 * MILLISECOND;
/// The most marks that are looked at for one piece.
const SEARCHED: u32 = 50_000;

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

    pub(super) fn has_slot(&self, slot: u32) -> bool {
        self.kept.slots.as_ref().is_some_and(|slots| slots.contains(slot)) && !self.transfers.leaving.contains(slot)
    }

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

    /// Makes the skip that was just noted apply also to the slots that have come, and are not served yet.
    pub(super) fn skip_in_awaited_slots(&mut self, numbers: u64, now: Now) {
        let awaited = self.transfers.intakes.iter().fold(Slots::new(), |all, intake| all | &intake.slots);
        if awaited.is_empty() {
            return;
        }
        let mut unseen = self.kept.unseen.clone();
        unseen.last_mut().into_iter().flat_map(|record| &mut record.slots).for_each(|slots| *slots |= &awaited);
        self.publish(Entry::Unseen(unseen));
        let (slots, before) = self.kept.owed.clone().map_or_else(Default::default, |it| (it.slots, it.numbers));
        let (slots, numbers) = (slots | awaited, numbers.saturating_add(before));
        self.publish(Entry::Owed(Some(Owed { slots, numbers, at: now.wall.second() })));
    }

    /// Marks that came for a slot which was not served yet have to be passed on if it has moved again.
    pub(super) fn note_marks_in_transit(&mut self) {
        let (Some(kept), marks) = (&self.kept.slots, &self.kept.marks) else { return };
        let slots = marks.indexes(0..u32::MAX).filter_map(|index| marks.slot(index));
        self.transfers.leaving = slots.filter(|&slot| !kept.contains(slot)).collect();
    }

    fn keep_slots(&mut self, slots: Slots) {
        if self.kept.slots.as_ref() != Some(&slots) {
            self.transfers.slots_batch = self.publish(Entry::Slots(Some(slots)));
            self.journal.await_batch(self.transfers.slots_batch);
        }
    }

    /// To be called on each tick.
    pub fn ask_for_marks(&mut self, now: Now) {
        self.finish_intakes(now);
        let transfers = &mut self.transfers;
        for intake in &transfers.intakes {
            let note = Note::Ask(intake.number, intake.slots.clone()).to_bytes();
            transfers.outbox.extend(intake.unanswered.iter().map(|node| (node.clone(), note.clone())));
        }
    }

    fn finish_intakes(&mut self, now: Now) {
        let running = self.running(now);
        let is_over = |intake: &mut Intake| intake.unanswered.is_empty() || intake.gives_up_at < running;
        for intake in self.transfers.intakes.extract_if(.., is_over).collect::<Vec<_>>() {
            self.keep_slots(self.kept.slots.clone().unwrap_or_default() | intake.slots);
        }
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

    fn begin_outflow(&mut self, to: &str, slots: &Slots) {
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

    fn flow_out(&mut self, mut outflow: Outflow, now: Now) -> Option<Outflow> {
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

    /// Takes in a piece, which may come twice, or after this server has given up waiting for it.
    fn merge(&mut self, entries: &[u8], now: Now) -> Result<Batch, Unreadable> {
        let (date, mut older) = (self.date(now), 0);
        for entry in Entry::read_all(entries) {
            match entry? {
                // Both ages are in whole seconds, and their rounding must not shorten a life.
                Entry::Age(age) => older = i64::from(date.age) - i64::from(age) + 1,
                Entry::Mark(record) => {
                    let mut mark = Mark { life: record.life.moved(older), ..self.kept.mark_from(&record) };
                    let slot = slot::of(record.name().key).into();
                    self.kept.owed.iter().filter(|it| it.slots.contains(slot)).for_each(|it| make_skip(it, &mut mark));
                    let own = self.kept.marks.find(record.name().id).map(|index| &self.kept.marks[index]);
                    // A mark that comes after its slot is served must not hide the skips that its counter was due.
                    if own.is_none() && self.has_slot(slot) {
                        mark.skip_to(
                            mark.shape.after(mark.floor(), unseen::skipped_in(&self.kept.unseen, slot)),
                            now.wall,
                        );
                    }
                    if let Some(own) = own.filter(|own| !own.life.has_lapsed(None, date)) {
                        let life = own.life.longer(mark.life);
                        if own.floor() >= mark.floor() && own.life.is_running(date) {
                            mark = Mark { ceiling: own.floor(), life: mark.life.longer(own.life), ..own.clone() };
                        } else {
                            mark.life = life;
                        }
                        mark.last = mark.last.max(own.last);
                        mark.ceiling = mark.floor();
                        mark.skip_to(own.floor(), now.wall);
                    }
                    self.publish(Entry::Mark(Record::new(record.name(), &mark)));
                }
                Entry::Unseen(records) if !records.is_empty() => {
                    let mut all = self.kept.unseen.clone();
                    records.into_iter().for_each(|record| unseen::merge(&mut all, record.moved(older)));
                    self.publish(Entry::Unseen(all));
                }
                Entry::Forgotten(mut forgotten) => {
                    forgotten.merge(&self.kept.forgotten);
                    self.publish(Entry::Forgotten(forgotten));
                }
                Entry::Standing(Standing { stale: Some(why), .. }) => {
                    self.publish(Entry::Standing(Standing { stale: Some(why), ..self.kept.standing }));
                }
                _ => {}
            }
        }
        Ok(self.publish_age(now))
    }
}

/// A mark that comes from another server of the same shard has made the skip already.
fn make_skip(owed: &Owed, mark: &mut Mark) {
    let after = |value| mark.shape.after(value, owed.numbers.try_into().unwrap_or(i64::MAX));
    if !mark.skip.is_some_and(|skip| i64::from(skip.at.get()) == owed.at && skip.to >= after(mark.last)) {
        mark.skip_to(after(mark.floor()), Time::at_second(owed.at));
    }
}

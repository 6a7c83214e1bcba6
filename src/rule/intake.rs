//! The new owner's half of a slot's move: it asks for the marks, and takes them in.

use super::clock::Now;
use super::entry::{Entry, Owed, Record, Standing, Unreadable};
use super::mark::{Batch, Mark};
use super::slot::{self, Slots};
use super::state::Rule;
use super::transfer::{Intake, Note};
use super::unseen;
use crate::serial::calendar::Time;

impl Rule {
    /// To be called on each tick.
    pub fn ask_for_marks(&mut self, now: Now) {
        self.finish_intakes(now);
        let transfers = &mut self.transfers;
        for intake in &transfers.intakes {
            let note = Note::Ask(intake.number, intake.slots.clone()).to_bytes();
            transfers.outbox.extend(intake.unanswered.iter().map(|node| (node.clone(), note.clone())));
        }
    }

    pub(super) fn finish_intakes(&mut self, now: Now) {
        let running = self.running(now);
        let is_over = |intake: &mut Intake| intake.unanswered.is_empty() || intake.gives_up_at < running;
        for intake in self.transfers.intakes.extract_if(.., is_over).collect::<Vec<_>>() {
            self.keep_slots(self.kept.slots.clone().unwrap_or_default() | intake.slots);
        }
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

    /// Takes in a piece, which may come twice, or after this server has given up waiting for it.
    pub(super) fn merge(&mut self, entries: &[u8], now: Now) -> Result<Batch, Unreadable> {
        let (date, mut older) = (self.date(now), 0);
        for entry in Entry::read_all(entries) {
            match entry? {
                // Both ages are in whole seconds, and their rounding must not shorten a life.
                Entry::Age(age) => older = i64::from(date.age) - i64::from(age) + 1,
                Entry::Mark(mut record) => {
                    record.life = record.life.moved(older);
                    self.merge_mark(&record, now);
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

    /// Keeps the higher value and the longer life of the mark that has come and of this server's own.
    fn merge_mark(&mut self, record: &Record, now: Now) {
        let (mut mark, date, slot) = (self.kept.mark_from(record), self.date(now), slot::of(record.name().key).into());
        if let Some(owed) = self.kept.owed.as_ref().filter(|owed| owed.slots.contains(slot)) {
            make_skip(owed, &mut mark);
        }
        let own = self.kept.marks.find(record.name().id).map(|index| &self.kept.marks[index]);
        // A mark that comes after its slot is served must not hide the skips that its counter was due.
        if own.is_none() && self.has_slot(slot) {
            let numbers = unseen::skipped_in(&self.kept.unseen, slot);
            mark.skip_to(mark.shape.after(mark.floor(), numbers), now.wall);
        }
        if let Some(own) = own.filter(|own| !own.life.has_lapsed(None, date)) {
            if own.floor() >= mark.floor() && own.life.is_running(date) {
                mark = Mark { life: mark.life.longer(own.life), ..own.clone() };
            } else {
                mark.life = own.life.longer(mark.life);
            }
            mark.last = mark.last.max(own.last);
            mark.ceiling = mark.floor();
            mark.skip_to(own.floor(), now.wall);
        }
        self.publish(Entry::Mark(Record::new(record.name(), &mark)));
    }
}

/// A mark that comes from another server of the same shard has made the skip already.
fn make_skip(owed: &Owed, mark: &mut Mark) {
    let after = |value| mark.shape.after(value, owed.numbers.try_into().unwrap_or(i64::MAX));
    if !mark.skip.is_some_and(|skip| i64::from(skip.at.get()) == owed.at && skip.to >= after(mark.last)) {
        mark.skip_to(after(mark.floor()), Time::at_second(owed.at));
    }
}

//! The replicas that a primary waits for: how each joins, confirms and is given up.
//! Times here are on the running clock.

use std::collections::VecDeque;

use super::clock::{MILLISECOND, SECOND};
use super::entry::Address;
use super::journal::PATIENCE;
use super::mark::Batch;

/// How long a silent replica is waited for. Sentinel demotes a primary that it has replaced within about that time.
const LONGEST_SILENCE: i64 = 15 * SECOND;
/// A replica acknowledges every second, so one that has not for this long is silent.
const SILENT: i64 = 3 * SECOND;
/// A replica joins once it is no further behind than this, so that no call waits for it to catch up.
const NEARLY_IN_STEP: i64 = 500 * MILLISECOND;
/// For this long after a promotion, the old primary's other replicas are taken to have all marks.
const SIBLINGS_RETURN: i64 = 60 * SECOND;

/// A line of `INFO replication`.
#[derive(Clone, Debug)]
pub struct Link {
    pub address: Address,
    /// False during a full sync.
    pub is_online: bool,
    /// The last offset that it acknowledged, and how many seconds ago.
    pub offset: i64,
    pub lag: i64,
}

/// The outcome of connecting to a replica's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    Accepted,
    Refused,
    NoAnswer,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Contact {
    Linked,
    /// Its link closed. If it was `answering` until then, a refused connection shows that it has stopped.
    Closed {
        answering: bool,
    },
    /// It is on the roll of a primary that has restarted.
    Expected,
}

struct Member {
    address: Address,
    contact: Contact,
    /// When `contact` last changed.
    since: i64,
    heard_at: i64,
    confirmed: Batch,
    /// Whether its address took a connection when it joined.
    listens: bool,
    /// How many links it had at the last look.
    links: usize,
    /// The primary's count of full syncs when it was last in step.
    full_syncs: i64,
    /// What it needs once it confirms again.
    needs: Option<Need>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Welcome,
    Export,
}

/// A request for acknowledgements: the stream up to `offset` holds every batch up to `batch`.
struct Question {
    batch: Batch,
    offset: i64,
    at: i64,
}

#[derive(Default)]
pub struct Roster {
    members: Vec<Member>,
    questions: VecDeque<Question>,
    /// Addresses that had all marks under the last primary, with the count of full syncs, and until when that holds.
    siblings: Option<(Vec<Address>, Option<i64>, i64)>,
    /// A replica has to confirm this batch before what it did while the server was frozen is known.
    pub first_after_freeze: Batch,
    pub has_links: bool,
    pub has_had_links: bool,
    pub has_candidates: bool,
    /// The members that were overdue at the last look.
    pub overdue: Vec<Address>,
    pub to_probe: Vec<Address>,
}

impl Roster {
    pub fn after_restart(roll: &[Address], running: i64) -> Self {
        let member = |address: &Address| Member::new(address, Contact::Expected, 0, running);
        Self { members: roll.iter().map(member).collect(), overdue: roll.into(), ..Self::default() }
    }

    pub fn after_promotion(siblings: Vec<Address>, running: i64) -> Self {
        Self { siblings: Some((siblings, None, running + SIBLINGS_RETURN)), has_had_links: true, ..Self::default() }
    }

    pub fn addresses(&self) -> impl ExactSizeIterator<Item = &Address> {
        self.members.iter().map(|member| &member.address)
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn is_well(&self) -> bool {
        self.overdue.is_empty() && self.members.iter().all(|member| member.contact == Contact::Linked)
    }

    /// Whether a member may lack marks that no export has begun to send.
    pub fn is_owed_an_export(&self) -> bool {
        self.members.iter().any(|member| member.needs == Some(Need::Export))
    }

    /// The last batch that every member holds.
    pub fn confirmed(&self) -> Batch {
        self.members.iter().map(|member| member.confirmed).min().unwrap_or(Batch::MAX)
    }

    /// The member that has confirmed the least, if it lacks `batch`.
    pub fn furthest_behind(&self, batch: Batch) -> Option<&Address> {
        let member = self.members.iter().min_by_key(|member| member.confirmed)?;
        (member.confirmed < batch).then_some(&member.address)
    }

    /// How many members are overdue, or lack a batch that a call has `given_up` on.
    pub fn count_late(&self, given_up: Batch) -> usize {
        self.members.iter().filter(|it| it.confirmed < given_up || self.overdue.contains(&it.address)).count()
    }

    pub fn last_asked(&self) -> Batch {
        self.questions.back().map_or(0, |question| question.batch)
    }

    pub fn note_question(&mut self, batch: Batch, offset: i64, running: i64) {
        let confirmed = self.confirmed();
        let is_settled = |question: &Question| question.batch <= confirmed && running - question.at > NEARLY_IN_STEP;
        while self.questions.front().is_some_and(is_settled) {
            self.questions.pop_front();
        }
        self.questions.push_back(Question { batch, offset, at: running });
    }

    /// The last question that an acknowledgement answers.
    fn answered_by(&self, offset: i64) -> Option<&Question> {
        let answered = self.questions.partition_point(|question| question.offset <= offset);
        self.questions.get(answered.checked_sub(1)?).filter(|_| offset > 0)
    }

    /// Takes in the primary's links. Answers the most that a replica which has joined or returned needs.
    pub fn observe(&mut self, links: &[Link], full_syncs: i64, running: i64) -> Option<Need> {
        // A port of 0 is a tool that reads the stream, and that nothing can promote.
        let links: Vec<_> = links.iter().filter(|link| link.address.1 != 0).collect();
        let mut members = std::mem::take(&mut self.members);
        members.retain_mut(|member| self.follow(member, &links, full_syncs, running));
        self.members = members;

        self.siblings.take_if(|(_, syncs, until)| running > *until || *syncs.get_or_insert(full_syncs) != full_syncs);
        let mut need = None;
        for member in &mut self.members {
            if member.contact == Contact::Linked && member.confirmed > 0 {
                need = need.max(member.needs.take());
            }
        }
        self.has_had_links |= !links.is_empty();
        (self.has_links, self.has_candidates) = (!links.is_empty(), false);
        // Beside a link that is syncing, one that is online has died unnoticed.
        let is_syncing = |address: &Address| links.iter().any(|link| !link.is_online && link.address == *address);
        for link in links.iter().filter(|link| !is_syncing(&link.address)) {
            if !self.addresses().any(|address| *address == link.address) {
                need = need.max(self.admit(link, full_syncs, running));
            }
        }

        let is_overdue = |member: &&Member| {
            let oldest = self.questions.partition_point(|question| question.batch <= member.confirmed);
            self.questions.get(oldest).is_some_and(|open| running - open.at > PATIENCE)
                || running - member.heard_at > SILENT
                || match member.contact {
                    Contact::Expected => true,
                    Contact::Closed { .. } => running - member.since > PATIENCE,
                    Contact::Linked => false,
                }
        };
        self.overdue = self.members.iter().filter(is_overdue).map(|member| member.address.clone()).collect();
        need
    }

    /// False if the member is to leave the roster.
    fn follow(&mut self, member: &mut Member, links: &[&Link], full_syncs: i64, running: i64) -> bool {
        let own: Vec<_> = links.iter().filter(|link| link.address == member.address).collect();
        if own.is_empty() {
            if member.contact == Contact::Linked {
                let answering = running - member.heard_at <= SILENT && member.confirmed >= self.first_after_freeze;
                (member.contact, member.since) = (Contact::Closed { answering }, running);
                self.to_probe.push(member.address.clone());
            }
            return true;
        }
        // A second link is a new one beside one that has died unnoticed.
        if member.contact != Contact::Linked || own.len() > 1 {
            // It has not been promoted, as it is back. It joins again once it has loaded the snapshot.
            if own.iter().any(|link| !link.is_online) {
                return false;
            }
            // The sync that was counted may be another replica's, and then this one can still be promoted.
            if full_syncs != member.full_syncs {
                member.needs = Some(Need::Export);
            }
            if member.contact != Contact::Linked {
                // Only a prompt probe would have told a restart, which loses what makes it caught up, from a broken link.
                let has_run_on = member.listens && member.contact == Contact::Closed { answering: true };
                member.needs = member.needs.max(Some(if has_run_on { Need::Welcome } else { Need::Export }));
                (member.contact, member.since, member.heard_at) = (Contact::Linked, running, running);
                self.to_probe.extend((!member.listens).then(|| member.address.clone()));
            }
        } else if !own[0].is_online {
            return false;
        }
        member.full_syncs = full_syncs;
        // A machine that loses power closes no link, so this may be all that shows of a restart.
        if own.len() > std::mem::replace(&mut member.links, own.len()).max(1) {
            member.needs = Some(Need::Export);
        }

        let is_live = |link: &&&&Link| (0..SILENT / SECOND).contains(&link.lag);
        let slowest = own.iter().filter(is_live).min_by_key(|link| link.offset);
        if let Some(link) = slowest {
            member.heard_at = member.heard_at.max(running - link.lag * SECOND);
        }
        let answered = self.answered_by(slowest.unwrap_or(&own[own.len() - 1]).offset);
        if let Some(question) = answered.filter(|question| question.batch > member.confirmed) {
            (member.confirmed, member.heard_at) = (question.batch, running);
        }
        true
    }

    fn admit(&mut self, link: &Link, full_syncs: i64, running: i64) -> Option<Need> {
        let Some(question) = self.answered_by(link.offset).filter(|question| running - question.at <= NEARLY_IN_STEP)
        else {
            self.has_candidates = true;
            return None;
        };
        let joined = Member::new(&link.address, Contact::Linked, full_syncs, running);
        self.members.push(Member { confirmed: question.batch, needs: None, ..joined });
        self.to_probe.push(link.address.clone());
        let siblings = self.siblings.as_mut().map(|(siblings, ..)| siblings);
        let is_sibling = siblings.is_some_and(|siblings| siblings.extract_if(.., |it| *it == link.address).count() > 0);
        Some(if is_sibling { Need::Welcome } else { Need::Export })
    }

    pub fn note_probe(&mut self, address: &Address, outcome: Probe, running: i64) {
        self.members.retain_mut(|member| {
            if member.address != *address {
                return true;
            }
            if outcome == Probe::Accepted {
                member.listens = true;
            } else if member.listens {
                member.needs = Some(Need::Export);
            }
            let has_just_closed = running - member.since <= PATIENCE && member.confirmed >= self.first_after_freeze;
            !(outcome == Probe::Refused
                && member.listens
                && has_just_closed
                && member.contact == Contact::Closed { answering: true })
        });
        self.overdue.retain(|address| self.members.iter().any(|member| member.address == *address));
    }

    /// Gives up the members that have been silent for long enough, if `is_vouched` for that silence.
    pub fn give_up_silent(&mut self, running: i64, is_vouched: impl Fn(i64) -> bool) {
        self.members.retain(|member| {
            let closed_at = if member.contact == Contact::Linked { 0 } else { member.since };
            let silence = running - member.heard_at.max(closed_at);
            silence <= LONGEST_SILENCE || !is_vouched(silence)
        });
        self.overdue.retain(|address| self.members.iter().any(|member| member.address == *address));
    }

    /// For a primary that does not wait for replicas.
    pub fn give_up_overdue(&mut self) {
        self.members.retain(|member| !self.overdue.contains(&member.address));
        self.overdue.clear();
    }

    /// Starts every silence again: a replica may have been promoted just before the server woke.
    pub fn wake(&mut self, open: Batch, running: i64) {
        self.first_after_freeze = open;
        self.members.iter_mut().for_each(|member| member.heard_at = running);
    }
}

impl Member {
    fn new(address: &Address, contact: Contact, full_syncs: i64, running: i64) -> Self {
        let (address, needs) = (address.clone(), Some(Need::Export));
        Self {
            address,
            contact,
            since: running,
            heard_at: running,
            confirmed: 0,
            listens: false,
            links: 1,
            full_syncs,
            needs,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn link(offset: i64, lag: i64) -> Link {
        Link { address: ("replica".into(), 6379), is_online: true, offset, lag }
    }

    /// One member that has confirmed batch 1, and has been asked for batch 2.
    fn joined() -> Roster {
        let mut roster = Roster::default();
        roster.note_question(1, 100, 0);
        assert_eq!(roster.observe(&[link(0, 0)], 1, 0), None);
        assert_eq!(roster.observe(&[link(100, 0)], 1, 0), Some(Need::Export));
        roster.note_probe(&link(0, 0).address, Probe::Accepted, 0);
        roster.note_question(2, 200, 0);
        roster
    }

    #[test]
    fn a_replica_that_answers_but_lags_is_never_given_up() {
        let mut roster = joined();
        roster.observe(&[link(100, 0)], 1, 90 * SECOND);
        roster.give_up_silent(90 * SECOND, |_| true);
        assert_eq!((roster.confirmed(), roster.overdue.len()), (1, 1));
    }

    #[test]
    fn a_closed_link_is_given_up_at_once_only_if_the_replica_has_stopped() {
        for (outcome, stays) in [(Probe::Refused, false), (Probe::Accepted, true), (Probe::NoAnswer, true)] {
            let mut roster = joined();
            roster.observe(&[], 1, SECOND);
            roster.note_probe(&link(0, 0).address, outcome, SECOND);
            roster.give_up_silent(16 * SECOND, |_| true);
            roster.give_up_silent(17 * SECOND, |_| false);
            assert_eq!(!roster.is_empty(), stays);
            roster.give_up_silent(17 * SECOND, |_| true);
            assert!(roster.is_empty());
        }
    }

    #[test]
    fn a_link_that_resumes_needs_no_export() {
        let mut roster = joined();
        roster.observe(&[], 1, SECOND);
        roster.note_probe(&link(0, 0).address, Probe::Accepted, SECOND);
        assert_eq!((roster.observe(&[link(200, 0)], 1, SECOND), roster.confirmed()), (Some(Need::Welcome), 2));
    }
}

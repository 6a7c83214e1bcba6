//! Whether Sentinels or a cluster bear out that this server has not been replaced.

use hashbrown::HashMap;

use super::clock::SECOND;
use super::entry::{Address, Roll};

/// A Sentinel says hello every two seconds.
const HELLO_LASTS: i64 = 5 * SECOND;
/// When a network heals, hellos from the time of the cut arrive all at once. A Sentinel counts once it has been heard
/// for this long without a break.
const STEADILY: i64 = 6 * SECOND;
/// A hello or a pong from earlier in a replica's silence says too little, as the replica may have been promoted since.
const LATE_IN_SILENCE: i64 = 13 * SECOND;
/// More would be no Sentinels but a client that publishes on their channel.
const MOST_SENTINELS: usize = 256;
/// Sentinels that have gone may only be cut off, and about to promote a replica. They count for this long.
const SENTINELS_LINGER: i64 = 300 * SECOND;
/// After a promotion, Sentinels go on naming the old primary for a few seconds.
const SETTLING: i64 = 10 * SECOND;
/// A node that rejoins its cluster hears that it was replaced just after it hears from the others.
const CLUSTER_SETTLING: i64 = 2 * SECOND;

#[derive(Default)]
pub struct Witnesses {
    /// The last of each Sentinel.
    hellos: HashMap<Vec<u8>, Hello>,
    /// Since when every replica has been confirming.
    well_since: Option<i64>,
    fewer_sentinels_since: Option<i64>,
    /// When this server was promoted, and when a Sentinel last named one of its replicas after that had settled.
    promoted_at: Option<i64>,
    replaced_at: Option<i64>,
    cluster: Option<Cluster>,
}

struct Hello {
    primary: Address,
    at: i64,
    heard_since: i64,
}

struct Cluster {
    node_timeout: i64,
    /// Most primaries have answered since this time.
    answered_since: i64,
    in_touch_since: Option<i64>,
}

impl Witnesses {
    pub fn note_promotion(&mut self, running: i64) {
        self.promoted_at = Some(running);
    }

    /// A Sentinel has named a replica. If it goes on to name a third server, that is not to be taken for this one.
    pub fn note_replica_named(&mut self, running: i64) {
        if self.promoted_at.is_none_or(|at| running - at > SETTLING) {
            self.replaced_at = Some(running);
        }
    }

    pub fn hear_sentinel(&mut self, sentinel: &[u8], primary: Address, running: i64) {
        self.hellos.retain(|_, hello| running - hello.at < SENTINELS_LINGER);
        if self.hellos.len() < MOST_SENTINELS || self.hellos.contains_key(sentinel) {
            let last = self.hellos.get(sentinel).filter(|last| running - last.at < HELLO_LASTS);
            let heard_since = last.map_or(running, |last| last.heard_since);
            self.hellos.insert(sentinel.into(), Hello { primary, at: running, heard_since });
        }
    }

    /// Most primaries have answered this node within the last `unheard_for`.
    pub fn hear_cluster(&mut self, node_timeout: i64, unheard_for: i64, running: i64) {
        // A node pings each other one at least twice within the timeout.
        let is_in_touch = unheard_for <= node_timeout / 4 * 3 + SECOND;
        let since = self.cluster.as_ref().and_then(|cluster| cluster.in_touch_since).unwrap_or(running);
        let (answered_since, in_touch_since) = (running.saturating_sub(unheard_for), is_in_touch.then_some(since));
        self.cluster = Some(Cluster { node_timeout, answered_since, in_touch_since });
    }

    /// After a freeze, what was heard before it says nothing.
    pub fn forget_what_was_heard(&mut self) {
        self.hellos.clear();
        self.cluster.iter_mut().for_each(|cluster| cluster.in_touch_since = None);
    }

    /// Brings the roll up to date with the subscribers of the Sentinels' channel.
    pub fn count_sentinels(&mut self, roll: &mut Roll, subscribers: u32, is_well: bool, running: i64) {
        let since = |since: Option<i64>, holds: bool| holds.then(|| since.unwrap_or(running));
        self.well_since = since(self.well_since, is_well);
        self.fewer_sentinels_since = since(self.fewer_sentinels_since, is_well && subscribers < roll.sentinels);
        if subscribers > roll.sentinels || self.fewer_sentinels_since.is_some_and(|at| running - at > SENTINELS_LINGER)
        {
            roll.sentinels = subscribers;
        }
        if roll.known_as.is_none() && self.is_settled(running) {
            let named = self.named_by_most(roll, i64::MIN, running);
            roll.known_as = named.filter(|name| !roll.replicas.contains(name)).cloned();
        }
    }

    fn is_settled(&self, running: i64) -> bool {
        self.well_since.is_some_and(|since| running - since > SETTLING)
    }

    pub fn wants_hellos(&self, roll: &Roll, is_well: bool, running: i64) -> bool {
        !roll.replicas.is_empty()
            && (!is_well || roll.sentinels > 0 && roll.known_as.is_none() && self.is_settled(running))
    }

    /// The primary that most Sentinels have named from `since` on.
    fn named_by_most(&self, roll: &Roll, since: i64, running: i64) -> Option<&Address> {
        let since = since.max(running - HELLO_LASTS);
        let counts = |hello: &&Hello| hello.at > since && hello.at - hello.heard_since >= STEADILY;
        let names = || self.hellos.values().filter(counts).map(|hello| &hello.primary);
        names().find(|&name| names().filter(|&other| other == name).count() > roll.sentinels as usize / 2)
    }

    /// Whether a replica that has been silent for so long may be given up.
    pub fn vouch(&self, roll: &Roll, silence: i64, running: i64) -> bool {
        if let Some(cluster) = &self.cluster {
            let is_settled = cluster.in_touch_since.is_some_and(|since| running - since > CLUSTER_SETTLING);
            let is_recent = cluster.answered_since > running - silence + LATE_IN_SILENCE;
            return silence > cluster.node_timeout + SECOND && is_settled && is_recent;
        }
        let is_another =
            |name: &Address| roll.replicas.contains(name) || roll.known_as.as_ref().is_some_and(|own| own != name);
        let may_be_replaced =
            roll.known_as.is_none() && self.replaced_at.is_some_and(|at| running - at < SENTINELS_LINGER);
        !(may_be_replaced || self.hellos.values().any(|hello| is_another(&hello.primary)))
            && (roll.sentinels == 0 || self.named_by_most(roll, running - silence + LATE_IN_SILENCE, running).is_some())
    }

    /// Hellos are only listened to while something is amiss, so those from an earlier time are out of date.
    pub fn stop_listening(&mut self) {
        self.replaced_at = None;
        self.hellos.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn most_sentinels_must_be_heard_and_none_may_name_another() {
        let (own, replica) = (("a".to_string(), 1), ("b".to_string(), 1));
        let roll = Roll { replicas: vec![replica.clone()], sentinels: 3, known_as: None };
        let mut witnesses = Witnesses::default();
        let hear = |witnesses: &mut Witnesses, sentinel: &[u8], seconds: [i64; 3]| {
            seconds.iter().for_each(|second| witnesses.hear_sentinel(sentinel, own.clone(), second * SECOND));
        };
        hear(&mut witnesses, b"1", [0, 3, 6]);
        hear(&mut witnesses, b"2", [6, 6, 6]);
        assert!(!witnesses.vouch(&roll, 20 * SECOND, 7 * SECOND));
        hear(&mut witnesses, b"3", [0, 3, 6]);
        assert!(witnesses.vouch(&roll, 20 * SECOND, 7 * SECOND) && !witnesses.vouch(&roll, 20 * SECOND, 12 * SECOND));
        witnesses.hear_sentinel(b"2", replica, 7 * SECOND);
        assert!(!witnesses.vouch(&roll, 20 * SECOND, 7 * SECOND));
    }
}

//! A cluster, as `CLUSTER NODES` describes it.

use crate::host::Context;
use crate::rule::clock::{MILLISECOND, Now};
use crate::rule::slot::{SLOTS, Slots};
use crate::rule::{Rule, View};

struct Node {
    id: String,
    flags: Vec<String>,
    /// When it last answered, in milliseconds; 0 if it never has.
    pong: i64,
    /// Whether a ping to it has gone unanswered for over a second.
    is_silent: bool,
    slots: Slots,
    migrating: Slots,
}

impl Node {
    fn parse(line: &str, millisecond: i64) -> Option<Self> {
        let words: Vec<_> = line.split(' ').collect();
        let (mut slots, mut migrating) = (Slots::new(), Slots::new());
        for word in words.get(8..)? {
            if let Some(moving) = word.strip_prefix('[') {
                migrating.extend(moving.split_once("->-").and_then(|(slot, _)| slot.parse::<u32>().ok()));
            } else {
                let (first, last) = word.split_once('-').unwrap_or((word, word));
                slots.insert_range(first.parse::<u32>().ok()?..=last.parse().ok()?);
            }
        }
        let flags = words[2].split(',').map(String::from).collect();
        let ping: i64 = words[4].parse().ok()?;
        let is_silent = ping != 0 && millisecond - ping > 1000;
        Some(Self { is_silent, id: words[0].into(), flags, pong: words[5].parse().ok()?, slots, migrating })
    }

    /// A primary stays flagged for a while after it is back, and may give a slot away meanwhile.
    fn has_failed(&self) -> bool {
        self.is("fail") && self.is_silent && self.slots.is_empty()
    }

    fn is(&self, flag: &str) -> bool {
        self.flags.iter().any(|own| own == flag)
    }
}

pub struct Nodes(Vec<Node>);

impl Nodes {
    pub fn read(context: &Context) -> Self {
        let (text, now) = (context.ask(c"CLUSTER", &[b"NODES"]).unwrap_or_default(), context.now());
        Self(text.lines().filter_map(|line| Node::parse(line, now.millisecond())).collect())
    }

    fn myself(&self) -> Option<&Node> {
        self.0.iter().find(|node| node.is("myself") && node.is("master"))
    }

    fn others(&self) -> impl Iterator<Item = &Node> {
        self.0.iter().filter(|node| !node.is("myself"))
    }

    pub fn view(&self) -> View {
        let can_answer = |node: &&Node| !node.is("handshake") && !node.is("noaddr") && !node.has_failed();
        let others = self.others().filter(can_answer).map(|node| (node.id.clone(), node.slots.clone())).collect();
        let own = self.myself().map(|node| node.slots.clone());
        let mut elsewhere = self.others().fold(Slots::new(), |all, node| all | &node.slots);
        // A node that has yet to answer may have any slot that is not this one's.
        if self.others().filter(can_answer).any(|node| node.pong == 0) {
            elsewhere.insert_range(0..SLOTS);
            elsewhere -= own.clone().unwrap_or_default();
        }
        View { own, others, elsewhere }
    }

    /// This node's slots that are not on their way out.
    pub fn settled_slots(&self) -> Slots {
        self.myself().map_or_else(Slots::new, |node| &node.slots - &node.migrating)
    }

    /// Whether most primaries have answered since this millisecond.
    fn are_in_touch(&self, since: i64) -> bool {
        let primaries = || self.0.iter().filter(|node| !node.slots.is_empty());
        let has_answered =
            |node: &&Node| node.is("myself") || node.pong >= since && !node.is("fail?") && !node.is("fail");
        primaries().filter(has_answered).count() > primaries().count() / 2
    }

    pub fn has_failing_primary(&self) -> bool {
        self.others().any(|node| !node.slots.is_empty() && (node.is("fail") || node.is("fail?")))
    }
}

/// Tells the rule how the cluster stands.
pub fn survey(context: &Context, rule: &mut Rule, now: Now) {
    const DEFAULT_TIMEOUT: i64 = 15_000;
    let nodes = Nodes::read(context);
    if rule.has_roster() {
        let timeout = context.ask(c"CONFIG", &[b"GET", b"cluster-node-timeout"]).and_then(|text| text.parse().ok());
        let timeout: i64 = timeout.unwrap_or(DEFAULT_TIMEOUT);
        // A node pings each other one at least twice within the timeout.
        let is_in_touch = nodes.are_in_touch(now.wall.millisecond() - timeout / 4 * 3 - 1000);
        rule.hear_cluster(timeout.saturating_mul(MILLISECOND), is_in_touch, now);
    }
    rule.see_cluster(nodes.view(), now);
}

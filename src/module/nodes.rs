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

    fn is_suspected(&self) -> bool {
        self.is("fail") || self.is("fail?")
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

    /// The milliseconds within which most primaries have answered.
    fn unheard_for(&self, millisecond: i64) -> i64 {
        let age = |node: &Node| match () {
            () if node.is("myself") => 0,
            () if node.is_suspected() => i64::MAX,
            () => millisecond - node.pong,
        };
        let mut ages: Vec<_> = self.0.iter().filter(|node| !node.slots.is_empty()).map(age).collect();
        ages.sort_unstable();
        ages.get(ages.len() / 2).copied().unwrap_or(i64::MAX)
    }

    pub fn has_failing_primary(&self) -> bool {
        self.others().any(|node| !node.slots.is_empty() && node.is_suspected())
    }
}

/// Tells the rule how the cluster stands, if there is one.
pub fn survey(context: &Context, rule: &mut Rule, now: Now) {
    const DEFAULT_TIMEOUT: i64 = 15_000;
    if !context.is_cluster() {
        return;
    }
    let nodes = Nodes::read(context);
    if rule.has_roster() {
        let timeout = context.ask(c"CONFIG", &[b"GET", b"cluster-node-timeout"]).and_then(|text| text.parse().ok());
        let timeout: i64 = timeout.unwrap_or(DEFAULT_TIMEOUT);
        let unheard_for = nodes.unheard_for(now.wall.millisecond());
        rule.hear_cluster(timeout.saturating_mul(MILLISECOND), unheard_for.saturating_mul(MILLISECOND), now);
    }
    rule.see_cluster(nodes.view(), now);
}

//! Slots that move between shards, what each node has heard of that, and the notes that nodes send each other.

use std::rc::Rc;

use crate::counters::TAGS;
use crate::data::Write;
use crate::env::{Env, Event, Input, Setup, TICK};
use crate::reached::Sight;
use crate::rule::clock::{MILLISECOND, SECOND};
use crate::rule::slot::{self, Slots};
use crate::rule::{Call, Name, Shape, View};
use crate::server::Server;
use crate::world::World;

const NODE_TIMEOUT: i64 = 15 * SECOND;
/// A node that hears nothing pings after half of the timeout, and stops serving once the ping has timed out.
const SERVES_CUT_OFF: i64 = NODE_TIMEOUT * 3 / 2;
/// A primary that has just started serves after this long, even if it has heard from nobody.
const WRITABLE_AFTER: i64 = 2 * SECOND;

/// One node's picture of the cluster.
#[derive(Clone, Default)]
pub struct Gossip {
    /// By tag, the node that has its slot.
    owners: [usize; TAGS.len()],
    /// By tag, whether this node has sent the keys away, and redirects calls.
    is_migrated: [bool; TAGS.len()],
    /// By node: its life, or `None` if it has failed.
    nodes: Vec<Option<u32>>,
    pub heard_at: i64,
    pub heard_at_tick: i64,
    /// When it last answered the others.
    pub answered_at: i64,
}

impl Server {
    /// Whether the server lets a call on a tag through to the module.
    pub fn serves(&self, tag: usize, env: &Env) -> bool {
        let gossip = &self.gossip;
        env.setup != Setup::Cluster
            || gossip.owners[tag] == self.id
                && !gossip.is_migrated[tag]
                && (gossip.heard_at > self.process.started_at || env.time - self.process.started_at > WRITABLE_AFTER)
                && (self.ticks - gossip.heard_at_tick) * TICK < SERVES_CUT_OFF
    }

    pub fn owns(&self, tag: usize, env: &Env) -> bool {
        env.setup != Setup::Cluster || self.gossip.owners[tag] == self.id
    }

    /// Whether the module would serve the slot of a tag.
    pub fn has_slot(&self, tag: usize, env: &Env) -> bool {
        let (name, rule) = (Name::new(0, TAGS[tag].as_bytes()), &self.process.rule);
        let call = Call { name, period: None, ttl: None, shape: &Shape::UNKNOWN, stored: None, now: self.now(env) };
        rule.has_slot_of(name, &rule.find(&call))
    }

    pub fn see_cluster(&mut self, env: &Env) {
        let slots = |is_of: &dyn Fn(usize) -> bool| -> Slots {
            let tags = TAGS.iter().zip(self.gossip.owners).filter(|&(_, owner)| is_of(owner));
            tags.map(|(tag, _)| u32::from(slot::of(tag.as_bytes()))).collect()
        };
        let others = (0..self.gossip.nodes.len()).filter(|&node| {
            node != self.id && (self.gossip.nodes[node].is_some() || self.gossip.owners.contains(&node))
        });
        let view = View {
            own: self.is_primary().then(|| slots(&|owner| owner == self.id)),
            others: others.map(|node| (char::from(b'0' + node as u8).into(), slots(&|owner| owner == node))).collect(),
            elsewhere: slots(&|owner| owner != self.id),
        };
        self.process.rule.see_cluster(view, self.now(env));
    }

    pub fn survey_cluster(&mut self, env: &Env) {
        // Outside a cluster, or before it has been formed.
        if self.gossip.nodes.is_empty() {
            return;
        }
        if self.process.rule.has_roster() {
            let has_heard = self.gossip.heard_at > self.process.started_at;
            let unheard_for = if has_heard { env.time - self.gossip.heard_at } else { i64::MAX };
            self.process.rule.hear_cluster(NODE_TIMEOUT, unheard_for, self.now(env));
        }
        self.see_cluster(env);
    }

    pub fn send_notes(&mut self, env: &mut Env) {
        for (node, note) in self.process.rule.take_notes(self.now(env)) {
            let (to, note): (usize, Rc<[u8]>) = (node.parse().expect("a node's id is its index"), note.into());
            let Some(life) = self.gossip.nodes[to].filter(|_| self.until.cut_off <= env.time) else { continue };
            let copies = env.dice.pick(&[0, 1, 1, 1, 1, 1, 1, 2]);
            if copies != 1 {
                env.saw(if copies == 0 { Sight::LostNote } else { Sight::DoubledNote });
            }
            for _ in 0..copies {
                let delay = if env.dice.percent(10) { env.dice.spread(MILLISECOND, 8 * SECOND) } else { env.latency() };
                env.after(delay, Event::At(to, life, Input::Note(self.id, note.clone())));
            }
        }
    }

    pub fn on_note(&mut self, from: usize, note: &[u8], env: &mut Env) {
        if self.until.cut_off <= env.time {
            let kind = ["Ask", "Clear", "NotYet", "Marks", "Got"][usize::from(note[0])];
            trace!(env, "s{} hears note {kind} from s{from}", self.id);
            if kind == "Marks" {
                env.saw(Sight::MarksReceived);
            }
            self.see_cluster(env);
            self.process.rule.hear_node(&from.to_string(), note, self.now(env)).expect("a note can be read");
            self.end_event(false, env);
        }
    }
}

impl World {
    /// Brings a node's picture up to date.
    pub fn tell_of_cluster(&mut self, id: usize) {
        let (time, server) = (self.env.time, &self.servers[id]);
        // A primary that hears of its successor becomes a replica in the same step.
        if self.env.setup != Setup::Cluster || server.is_primary() && self.shards[server.shard].primary != id {
            return;
        }
        let mut nodes = std::mem::take(&mut self.servers[id].gossip.nodes);
        nodes.clear();
        nodes.extend(
            self.servers.iter().map(|node| (time - node.gossip.answered_at < NODE_TIMEOUT).then_some(node.life)),
        );
        let owners = self.slot_shards.map(|shard| self.shards[shard].primary);
        let heard_at_tick = self.servers[id].ticks;
        self.servers[id].gossip =
            Gossip { owners, nodes, heard_at: time, heard_at_tick, answered_at: time, ..Gossip::default() };
    }

    /// Moves a slot with its keys, if both primaries can take part.
    pub fn move_slot(&mut self, tag: usize) {
        let from = self.slot_shards[tag];
        let Some(to) = self.env.dice.any(self.slot_shards.into_iter().filter(|&shard| shard != from)) else { return };
        let is_last = self.slot_shards.iter().filter(|&&shard| shard == from).count() == 1;
        if is_last && self.servers.iter().filter(|server| server.shard == from).count() > 1 {
            return;
        }
        let ids = [from, to].map(|shard| self.shards[shard].primary);
        let (env, [old, new]) = (&mut self.env, self.servers.get_disjoint_mut(ids).expect("two servers"));
        if ![&old, &new].iter().all(|node| node.is_reachable(env) && node.may_write(env)) || !old.serves(tag, env) {
            return;
        }
        trace!(env, "slot {tag} moves from s{} to s{}", old.id, new.id);
        env.saw(Sight::SlotMove);
        for counter in (0..env.counters.all.len()).filter(|&counter| env.counters.all[counter].series.tag == tag) {
            let tokens = old.data.tokens.iter().filter(|&&take| env.history.takes[take].counter == counter);
            if let Some(key) = old.data.get(counter, old.now(env).wall) {
                let token = tokens.copied().next_back();
                new.write(Write::Set { counter, key, is_ahead_of_mark: false, token });
            }
            old.write(Write::Delete(counter));
        }
        old.gossip.is_migrated[tag] = true;
        self.slot_shards[tag] = to;
        self.tell_of_cluster(ids[1]);
        self.note_slot_move(tag, ids);
        self.env.last_server = self.env.dice.pick(&ids);
        // A primary that has lost its last slot follows the one that took it.
        if is_last {
            self.env.saw(Sight::LastSlotMoved);
            (self.servers[ids[0]].shard, self.servers[ids[0]].standing.has_lost_last_slot) = (to, true);
            self.follow(ids[0], ids[1]);
            self.tell_of_cluster(ids[0]);
        }
        self.call_after_takeover();
    }
}

//! Connections between replicas and primaries: syncs, the stream, acknowledgements and hang-ups.

use crate::data::{Backlog, Data, Position, Write};
use crate::env::{Env, Event, Input, TICK, TICKS_A_SECOND};
use crate::reached::Sight;
use crate::rule::clock::{MILLISECOND, SECOND};
use crate::rule::entry::Address;
use crate::rule::{Link, Probe};
use crate::server::Server;
use crate::world::World;

/// After this long without a word, a primary closes a connection.
const REPL_TIMEOUT: i64 = 60 * SECOND;

/// A connection as its primary sees it.
pub struct Peer {
    pub connection: u64,
    pub replica: usize,
    replica_life: u32,
    is_online: bool,
    sent: i64,
    pub acked: i64,
    heard_at: i64,
    /// The primary does not notice before this time that the other end is gone.
    pub lingers_until: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    AwaitingSnapshot,
    Receiving,
    Loading,
    Streaming,
}

/// A connection as its replica sees it.
pub struct Uplink {
    pub connection: u64,
    pub primary: usize,
    pub phase: Phase,
    snapshot: (Data, Position),
}

pub fn address(server: usize) -> Address {
    ("host".into(), server as u16 + 1)
}

pub fn server_at(address: &Address) -> usize {
    usize::from(address.1) - 1
}

impl Peer {
    pub fn link(&self, env: &Env) -> Link {
        let lag = (env.time - self.heard_at) / SECOND;
        Link { address: address(self.replica), is_online: self.is_online, offset: self.acked, lag }
    }
}

impl Server {
    pub fn feed_replicas(&mut self, env: &mut Env) {
        let end = self.backlog.end.offset;
        for peer in self.process.peers.iter_mut().filter(|peer| peer.is_online && peer.sent < end) {
            peer.sent = end;
            let latency = env.latency();
            env.after(latency, Event::At(peer.replica, peer.replica_life, Input::Stream(peer.connection, end)));
        }
    }

    pub fn is_streaming(&self) -> bool {
        self.process.uplink.as_ref().is_some_and(|uplink| uplink.phase == Phase::Streaming)
    }

    pub fn peer(&mut self, connection: u64) -> Option<&mut Peer> {
        self.process.peers.iter_mut().find(|peer| peer.connection == connection && self.is_up)
    }
}

impl World {
    /// Whether packets pass between a replica and its primary.
    pub fn has_path(&self, replica: usize, primary: usize) -> bool {
        let (replica, primary) = (&self.servers[replica].until, &self.servers[primary].until);
        replica.silent.max(replica.cut_off).max(primary.cut_off) <= self.env.time
    }

    pub fn has_flow(&self, replica: usize, primary: usize) -> bool {
        self.has_path(replica, primary) && self.servers[replica].until.stalled <= self.env.time
    }

    /// The replica's connection and its primary, if both ends have it open.
    pub fn connection_of(&mut self, replica: usize) -> Option<(u64, usize)> {
        let &Uplink { connection, primary, .. } = self.servers[replica].process.uplink.as_ref()?;
        self.servers[primary].peer(connection).map(|_| (connection, primary))
    }

    /// Closes the replica's end.
    pub fn hang_up(&mut self, replica: usize) {
        if let Some(uplink) = self.servers[replica].process.uplink.take() {
            self.servers[uplink.primary].expect(self.env.latency(), Input::Hangup, &mut self.env);
        }
    }

    pub fn notice_hangups(&mut self, primary: usize) {
        let time = self.env.time;
        let is_closed = |peer: &Peer| {
            let uplink = self.servers[peer.replica].process.uplink.as_ref();
            let is_gone = uplink.is_none_or(|uplink| uplink.connection != peer.connection);
            is_gone && peer.lingers_until <= time && self.has_path(peer.replica, primary)
                || time - peer.heard_at > REPL_TIMEOUT
        };
        if let Some(at) = self.servers[primary].process.peers.iter().position(is_closed) {
            let server = &mut self.servers[primary];
            let peer = server.process.peers.remove(at);
            trace!(self.env, "s{primary} sees the link of s{} close", peer.replica);
            if peer.is_online {
                server.observe(&self.env);
                server.end_event(false, &mut self.env);
            }
        }
    }

    /// What a replica does on each tick.
    pub fn keep_link(&mut self, replica: usize) {
        let Some(primary) = self.servers[replica].follows else { return };
        let is_second = self.servers[replica].ticks % TICKS_A_SECOND == 0;
        if !self.has_path(replica, primary) {
            return;
        }
        match self.connection_of(replica) {
            Some((connection, _)) if self.servers[replica].is_streaming() => {
                // What a stall has held back.
                let sent = self.servers[primary].peer(connection).map_or(0, |peer| peer.sent);
                if sent > self.servers[replica].backlog.end.offset && self.has_flow(replica, primary) {
                    self.servers[replica].expect(self.env.latency(), Input::Stream(connection, sent), &mut self.env);
                }
                if is_second {
                    self.acknowledge(replica, primary, connection, self.servers[replica].backlog.end.offset);
                }
            }
            // A replica that is syncing sends empty lines.
            Some((connection, _)) if is_second => self.acknowledge(replica, primary, connection, 0),
            Some(_) => {}
            None if is_second || self.env.dice.percent(20) => self.connect(replica, primary),
            None => self.servers[replica].process.uplink = None,
        }
    }

    fn acknowledge(&mut self, replica: usize, primary: usize, connection: u64, offset: i64) {
        if self.has_path(replica, primary) {
            self.servers[primary].expect(self.env.latency(), Input::Ack(connection, offset), &mut self.env);
        }
    }

    pub fn on_ack(&mut self, primary: usize, connection: u64, offset: i64) {
        let server = &mut self.servers[primary];
        if let Some(peer) = server.peer(connection) {
            (peer.acked, peer.heard_at) = (peer.acked.max(offset), self.env.time);
            let replica = peer.replica;
            server.standing.heard_at_tick[replica] = server.ticks;
        }
    }

    pub fn connect(&mut self, id: usize, to: usize) {
        self.servers[id].process.uplink = None;
        if !self.has_flow(id, to) || !self.servers[to].is_primary() || !self.servers[to].is_running(&self.env) {
            return;
        }
        let (env, [replica, primary]) = (&mut self.env, self.servers.get_disjoint_mut([id, to]).expect("two servers"));
        let (connection, at) = (env.dice.id(), replica.backlog.end);
        // A backlog can be overrun.
        let is_online =
            primary.backlog.continues(at) && (at.offset == primary.backlog.end.offset || env.dice.percent(85));
        trace!(env, "s{id} connects to s{to}, {}", if is_online { "resuming" } else { "for a full sync" });
        let (replica_life, sent, heard_at) = (replica.life, if is_online { at.offset } else { 0 }, env.time);
        let peer =
            Peer { connection, replica: id, replica_life, is_online, sent, acked: 0, heard_at, lingers_until: 0 };
        primary.process.peers.push(peer);
        primary.standing.note_replica_back();
        let phase = if is_online { Phase::Streaming } else { Phase::AwaitingSnapshot };
        replica.process.uplink = Some(Uplink { connection, primary: to, phase, snapshot: Default::default() });
        if is_online {
            env.saw(Sight::PartialSync);
            if at.stream != primary.backlog.end.stream {
                replica.backlog.branch_off(primary.backlog.end.stream);
            }
            primary.on_replica_online(env);
        } else {
            primary.process.full_syncs += 1;
            replica.standing.note_full_sync_asked();
            replica.expect(env.dice.spread(MILLISECOND, SECOND), Input::Sync(connection), env);
        }
    }

    pub fn on_sync(&mut self, id: usize, connection: u64) {
        let Some((_, to)) = self.connection_of(id).filter(|&(open, _)| open == connection) else { return };
        let can_go_on = self.has_flow(id, to) && self.servers[to].is_running(&self.env);
        let (env, [replica, primary]) = (&mut self.env, self.servers.get_disjoint_mut([id, to]).expect("two servers"));
        let uplink = replica.process.uplink.as_mut().expect("it is connected");
        match uplink.phase {
            _ if !can_go_on => return replica.expect(TICK, Input::Sync(connection), env),
            Phase::AwaitingSnapshot => {
                (uplink.phase, uplink.snapshot) = (Phase::Receiving, (primary.data.clone(), primary.backlog.end));
            }
            Phase::Receiving => {
                uplink.phase = Phase::Loading;
                primary.peer(connection).expect("it is connected").is_online = true;
                primary.on_replica_online(env);
                replica.process.rule.begin_full_sync();
                replica.standing.note_lacking();
            }
            Phase::Loading | Phase::Streaming => {
                let (data, position) = std::mem::take(&mut uplink.snapshot);
                (uplink.phase, replica.data, replica.backlog) = (Phase::Streaming, data, Backlog::at(position));
                replica.process.rule.end_full_sync(replica.data.marker.is_some());
                replica.process.upkeep.unsent.clear();
                replica.standing.note_full_sync(replica.data.marker, replica.process.writer.appended + 1);
                replica.save();
                replica.end_event(false, env);
                env.saw(Sight::FullSync);
                trace!(env, "s{id} has loaded a snapshot");
                return self.acknowledge(id, to, connection, position.offset);
            }
        }
        replica.expect(env.dice.spread(MILLISECOND, SECOND), Input::Sync(connection), env);
    }

    pub fn on_stream(&mut self, id: usize, connection: u64, end: i64) {
        let Some((_, from)) = self.connection_of(id).filter(|&(open, _)| open == connection) else { return };
        if !self.servers[id].is_streaming() || !self.has_flow(id, from) {
            return;
        }
        // What was sent together may arrive apart.
        let start = self.servers[id].backlog.end.offset;
        let arrived =
            if start < end && self.env.dice.percent(15) { self.env.dice.between(start + 1, end) } else { end };
        if arrived < end {
            self.servers[id].expect(self.env.latency(), Input::Stream(connection, end), &mut self.env);
        }
        for offset in start..arrived {
            let write = self.servers[from].backlog.after(offset).clone();
            let now = self.servers[id].now(&self.env);
            match &write {
                &Write::Set { counter, is_ahead_of_mark: true, token, .. } => {
                    self.servers[id].process.upkeep.unsent.push((counter, token))
                }
                Write::Marks(message) => {
                    let process = &mut self.servers[id].process;
                    process.upkeep.unsent.clear();
                    let wait = process.rule.receive(message, now).expect("a message can be read");
                    self.note_message_received(id, from, message, wait);
                    let process = &mut self.servers[id].process;
                    wait.into_iter().for_each(|batch| _ = process.writer.wait_for(batch, &mut process.rule, now));
                    if process.rule.is_in_a_hurry() {
                        self.servers[id].call_soon(&mut self.env);
                    }
                }
                Write::GetAck => self.acknowledge(id, from, connection, offset),
                _ => {}
            }
            self.servers[id].write(write);
        }
        let has_all = self.servers[id].backlog.end.offset == self.servers[from].backlog.end.offset;
        if has_all && self.servers[id].standing.has_had_export() {
            self.servers[id].recency.memory = self.servers[id].recency.memory.max(self.servers[from].recency.told);
        }
    }

    pub fn on_probe(&mut self, primary: usize, replica: usize) {
        let outcome = match self.servers[replica].is_up {
            _ if !self.has_path(replica, primary) => Probe::NoAnswer,
            true => Probe::Accepted,
            false => Probe::Refused,
        };
        if outcome == Probe::Refused {
            self.env.saw(Sight::RefusedProbe);
        }
        trace!(self.env, "s{primary} probes s{replica}: {outcome:?}");
        self.servers[primary].on_probe(replica, outcome, &mut self.env);
    }
}

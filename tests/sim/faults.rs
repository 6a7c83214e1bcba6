//! What goes wrong.

use crate::counters::TAGS;
use crate::data::Write;
use crate::dice::Dice;
use crate::disk::Ailment;
use crate::env::{Event, Setup};
use crate::reached::Sight;
use crate::rule::clock::{MILLISECOND, SECOND};
use crate::server::Death;
use crate::world::World;

const HOUR: i64 = 3600 * SECOND;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Death(Death),
    Disk(Ailment),
    DeleteLedger,
    LoseKey,
    FlushAll,
    Freeze,
    /// All machines are frozen for hours, so that marks grow old.
    Sleep,
    StepClock,
    StopClock,
    PauseWrites,
    Operate,
    BreakLink,
    StallLink,
    SilenceLink,
    CutOff,
    Promote,
    /// The primary fails in some way, and a replica is promoted.
    Failover,
    /// A replica is promoted while the primary is cut off, and is killed just before that ends.
    ShortReign,
    PlannedFailover,
    MoveSlot,
}

/// Each schedule has only some kinds, so that those meet each other often.
pub fn choose_kinds(setup: Setup, dice: &mut Dice) -> Vec<Fault> {
    use Fault as F;
    let mut all = vec![F::Death(Death::CleanStop), F::Disk(Ailment::Full), F::Disk(Ailment::Frozen), F::DeleteLedger];
    all.extend([F::Disk(Ailment::Failing(100)), F::Disk(Ailment::Failing(25)), F::Freeze, F::Sleep, F::PauseWrites]);
    all.extend([F::StepClock, F::StopClock]);
    all.extend([F::Death(Death::Kill), F::Death(Death::PowerCut), F::LoseKey, F::FlushAll, F::Operate].repeat(2));
    if setup != Setup::Alone {
        all.extend([F::BreakLink, F::StallLink, F::SilenceLink, F::CutOff, F::Promote, F::ShortReign].repeat(2));
        all.extend([F::Failover, F::PlannedFailover].repeat(4));
    }
    if setup == Setup::Cluster {
        all.extend([F::MoveSlot; 12]);
    }
    let share = dice.pick(&[15, 30, 60]);
    all.retain(|_| dice.percent(share));
    all.push(if setup == Setup::Alone { F::Death(Death::PowerCut) } else { F::Failover });
    all
}

pub fn choose_ambushes(dice: &mut Dice) -> Vec<Sight> {
    use Sight as S;
    let of_calls = [S::Seed, S::Reset, S::Skip, S::TokenReplay, S::NewCounterUnderBlanket, S::CallAfterSeed];
    let of_servers = [S::Start, S::ReplicaOnline, S::FullSync, S::Promotion, S::SlotMove, S::MarksReceived];
    of_calls.into_iter().chain(of_servers).filter(|_| dice.percent(20)).collect()
}

/// Faults, and the events that they lie in wait for, that have to meet in a certain order to do harm.
pub fn choose_focus(setup: Setup, dice: &mut Dice) -> (Vec<Fault>, Vec<Sight>) {
    use {Fault as F, Sight as S};
    let (kill, cut) = (F::Death(Death::Kill), F::Death(Death::PowerCut));
    let of_replicas: [(&[F], &[S]); 4] = [
        (&[cut, F::Promote, F::BreakLink], &[S::PartialSync]),
        (&[F::PlannedFailover], &[S::Promotion, S::FullSync, S::Skip, S::Seed]),
        (&[F::Disk(Ailment::Failing(100)), F::PlannedFailover, F::Failover, cut], &[S::Start, S::Promotion]),
        (&[F::ShortReign, F::Promote], &[S::NewCounterUnderBlanket]),
    ];
    let of_slots: [(&[F], &[S]); 3] = [
        (&[F::MoveSlot, F::MoveSlot, kill, F::DeleteLedger, F::FlushAll], &[S::Start, S::Skip, S::SlotMove]),
        (&[F::MoveSlot, F::MoveSlot, cut, F::StepClock, F::FlushAll], &[S::Start, S::FullSync]),
        (&[F::MoveSlot, F::MoveSlot, F::Failover, F::Freeze, F::FlushAll], &[S::SlotMove, S::FullSync]),
    ];
    let (faults, ambushes) = dice.pick(if setup == Setup::Cluster { &of_slots } else { &of_replicas });
    (faults.into(), ambushes.into())
}

impl World {
    /// Faults come in clusters.
    pub fn plan_fault(&mut self) {
        let dice = &mut self.env.dice;
        let delay = if dice.percent(45) { dice.spread(200, SECOND) } else { dice.between(SECOND, 7 * SECOND) };
        self.env.after(delay, Event::Fault);
    }

    /// Most faults hit the machine that was last struck or ambushed, or its primary.
    pub fn strike_any(&mut self) {
        let dice = &mut self.env.dice;
        let id = if dice.percent(65) { self.last_struck } else { dice.below(self.servers.len()) };
        self.last_struck = if dice.percent(30) { self.shards[self.servers[id].shard].primary } else { id };
        let fault = dice.pick(&self.faults);
        self.strike(fault, self.last_struck);
    }

    pub fn strike(&mut self, fault: Fault, id: usize) {
        let (env, server) = (&mut self.env, &mut self.servers[id]);
        let is_long = env.setup != Setup::Alone && env.dice.percent(20);
        let lasts = if is_long {
            env.dice.between(5 * SECOND, 30 * SECOND)
        } else {
            env.dice.spread(100 * MILLISECOND, 6 * SECOND)
        };
        let shard = server.shard;
        let (until, may_write) = (env.time + lasts, server.is_running(env) && server.may_write(env));
        trace!(env, "FAULT {fault:?} at s{id}, for {} ms", lasts / MILLISECOND);
        match fault {
            Fault::Death(death) => {
                if self.servers[id].is_up && self.may_die(id) {
                    self.end(id, death);
                }
            }
            Fault::Disk(ailment) => {
                (server.mount.0.borrow_mut().ailment, server.until.disk_ails) = (Some(ailment), until)
            }
            Fault::DeleteLedger => server.mount.0.borrow_mut().is_deleted |= server.standing.last_marker.is_some(),
            Fault::LoseKey if may_write => {
                let latest = env.last_counter.filter(|_| env.dice.percent(70));
                if let Some(counter) = latest.or_else(|| env.dice.any(0..env.counters.all.len())) {
                    trace!(env, "s{id} loses c{counter}");
                    server.write(Write::Delete(counter));
                    env.saw(Sight::LostKey);
                }
            }
            Fault::FlushAll if may_write => server.write(Write::FlushAll),
            Fault::LoseKey | Fault::FlushAll => {}
            Fault::Freeze => {
                server.until.frozen = server.until.frozen.max(until);
                env.saw(Sight::Freeze);
            }
            Fault::Sleep => {
                let slept = env.dice.spread(HOUR / 8, 100 * HOUR);
                env.time += slept;
                // No node was awake to find that another had failed.
                self.servers.iter_mut().for_each(|server| server.gossip.answered_at += slept);
            }
            Fault::StepClock => {
                let step = env.dice.spread(SECOND, 240 * HOUR) * env.dice.pick(&[-1, 1]);
                let to_the_start = env.dice.between(0, 30 * SECOND) - env.time;
                server.clock_offset =
                    env.dice.pick(&[0, to_the_start, server.clock_offset + step, server.clock_offset + step]);
                trace!(env, "s{id} is {} s ahead", server.clock_offset / SECOND);
                env.history.has_false_clock = true;
                // A full ledger drops the marks of ended periods by the wall clock alone.
                env.history.has_lost_marks |= server.config.has_little_room;
                env.saw(Sight::ClockStep);
            }
            Fault::StopClock if server.until.clock_stands <= env.time => {
                (server.until.clock_stands, server.clock_offset) = (until, server.clock_offset - lasts);
                env.history.has_false_clock = true;
            }
            Fault::StopClock => {}
            Fault::PauseWrites => server.until.paused = server.until.paused.max(until.min(env.time + 3 * SECOND)),
            Fault::Operate => self.operate(),
            Fault::BreakLink => {
                // The primary may not be told.
                if let Some((connection, primary)) = self.connection_of(id).filter(|_| self.env.dice.percent(30)) {
                    self.servers[primary].peer(connection).expect("it is connected").lingers_until = until;
                }
                self.hang_up(id);
            }
            Fault::StallLink => server.until.stalled = until,
            Fault::SilenceLink => server.until.silent = until,
            Fault::CutOff => server.until.cut_off = until,
            Fault::Promote => self.promote_any(shard),
            Fault::ShortReign => {
                let old = self.shards[shard].primary;
                let mends_at = env.time + env.dice.between(6 * SECOND, 9 * SECOND);
                self.servers[old].until.cut_off = mends_at;
                self.promote_any(shard);
                let delay = mends_at - self.env.time - self.env.dice.between(0, SECOND);
                self.env.after(delay, Event::Strike(Fault::Death(Death::Kill), self.shards[shard].primary));
            }
            Fault::Failover => {
                let causes = [Fault::Death(Death::Kill), Fault::Death(Death::PowerCut), Fault::CutOff, Fault::Freeze];
                let cause = env.dice.pick(&causes);
                self.strike(cause, self.shards[shard].primary);
                self.promote_any(shard);
            }
            Fault::PlannedFailover => self.plan_failover(shard),
            Fault::MoveSlot => {
                let latest = env.last_counter.filter(|_| env.dice.percent(50));
                let tag = latest.map_or_else(|| env.dice.below(TAGS.len()), |it| env.counters.all[it].series.tag);
                self.move_slot(tag);
            }
        }
    }

    pub fn end(&mut self, id: usize, death: Death) {
        self.hang_up(id);
        self.servers[id].die(death, &mut self.env);
        (0..TAGS.len()).for_each(|tag| self.watch_move(tag));
        if death == Death::PowerCut && self.servers[id].follows.is_some() {
            // A machine without power closes no connection, and refuses none.
            self.servers[id].until.silent = self.servers[id].until.down;
        }
    }

    /// Ends the faults of a machine whose time is up.
    pub fn heal(&mut self, id: usize) {
        let (env, server) = (&mut self.env, &mut self.servers[id]);
        if server.until.disk_ails <= env.time {
            server.mount.0.borrow_mut().ailment = None;
        }
        if !server.is_up && server.until.down <= env.time {
            let primary = self.shards[server.shard].primary;
            if primary != id && server.follows.is_none() {
                if env.dice.percent(70) {
                    env.saw(Sight::OldPrimaryRestarted);
                } else {
                    self.follow(id, primary);
                }
            }
            self.servers[id].start(&mut self.env);
            if self.servers[id].standing.has_lost_ledger {
                self.note_empty_roster(id);
            }
            if self.servers[id].is_primary() {
                self.call_after_takeover();
            }
        }
    }
}

//! Changes of primary, planned or not, and how the other servers come to hear of them.

use crate::env::{Env, Setup, TICKS_A_SECOND};
use crate::reached::Sight;
use crate::replication::address;
use crate::rule::Handover;
use crate::rule::clock::{MILLISECOND, SECOND};
use crate::server::Server;
use crate::world::World;

const SENTINELS: usize = 3;
/// How often each says hello, in rounds.
const HELLO_EVERY: usize = 2 * TICKS_A_SECOND as usize;

/// A primary and its replicas, as whoever supervises them sees it.
pub struct Shard {
    pub primary: usize,
    /// Whom the Sentinels name, until they have all heard of the promotion.
    former: usize,
    promoted_at: i64,
    /// When each server is told to follow the primary.
    tells_at: [i64; World::MOST_SERVERS],
    /// The replica for which a planned failover is waiting.
    heir: Option<usize>,
}

impl Shard {
    pub fn new(primary: usize) -> Self {
        Self { primary, former: primary, promoted_at: 0, tells_at: [0; World::MOST_SERVERS], heir: None }
    }
}

impl Server {
    pub fn subscribed_sentinels(&self, env: &Env) -> u32 {
        if env.setup == Setup::Sentinel && self.until.cut_off <= env.time { SENTINELS as u32 } else { 0 }
    }
}

impl World {
    /// The primaries of a shard that have been replaced, and do not know.
    pub fn old_primaries(&self, shard: usize) -> impl Iterator<Item = &Server> {
        let primary = self.shards[shard].primary;
        self.servers.iter().filter(move |server| server.shard == shard && server.id != primary && server.is_primary())
    }

    fn pick_heir(&mut self, shard: usize) -> Option<usize> {
        let primary = Some(self.shards[shard].primary);
        let fits = |server: &&Server| server.follows == primary && server.is_reachable(&self.env);
        let heirs: Vec<_> =
            self.servers.iter().filter(fits).filter(|it| it.may_be_promoted()).map(|it| it.id).collect();
        self.env.dice.any(heirs.into_iter())
    }

    pub fn promote_any(&mut self, shard: usize) {
        if let Some(heir) = self.pick_heir(shard) {
            let is_beside = self.servers[self.shards[shard].primary].is_up;
            self.env.saw(if is_beside { Sight::PromotionBesidePrimary } else { Sight::PromotionAfterDeath });
            self.promote(heir, Handover::Unplanned);
        }
    }

    /// The primary pauses its writes until the heir has its whole stream, or it gives up.
    pub fn plan_failover(&mut self, shard: usize) {
        let primary = self.shards[shard].primary;
        if let Some(heir) = self.pick_heir(shard).filter(|_| self.servers[primary].is_reachable(&self.env)) {
            trace!(self.env, "s{primary} pauses, to fail over to s{heir}");
            self.servers[primary].until.paused = self.env.time + 3 * SECOND;
            self.shards[shard].heir = Some(heir);
        }
    }

    pub fn finish_failover(&mut self, shard: usize) {
        let Shard { primary, heir: Some(heir), .. } = self.shards[shard] else { return };
        let [old, new] = [primary, heir].map(|id| &self.servers[id]);
        if old.until.paused <= self.env.time {
            self.shards[shard].heir = None;
        } else if [old, new].iter().all(|server| server.is_running(&self.env))
            && new.is_streaming()
            && new.may_be_promoted()
            && new.backlog.end.offset == old.backlog.end.offset
            && self.has_flow(heir, primary)
            && self.connection_of(heir).is_some_and(|(_, to)| to == primary)
        {
            self.env.saw(Sight::PlannedFailover);
            self.promote(heir, Handover::Planned);
            self.follow(primary, heir);
        }
    }

    fn promote(&mut self, heir: usize, handover: Handover) {
        self.hang_up(heir);
        let (env, server) = (&mut self.env, &mut self.servers[heir]);
        let (index, was_settled) =
            (server.shard, server.standing.is_settled() && !server.may_have_been_spared_export(env));
        let former = self.shards[index].primary;
        server.follows = None;
        server.backlog.branch_off(env.dice.id());
        // Sentinel takes its time over the old primary.
        let slowest = if env.setup == Setup::Sentinel { 30 * SECOND } else { 8 * SECOND };
        let tells_at = std::array::from_fn(|id| {
            env.time + env.dice.spread(20 * MILLISECOND, if id == former { slowest } else { 3 * SECOND })
        });
        self.shards[index] = Shard { primary: heir, former, promoted_at: env.time, tells_at, heir: None };
        self.tell_of_cluster(heir);

        let (env, server) = (&mut self.env, &mut self.servers[heir]);
        let handover = server.on_promoted(handover, env);
        server.note_takeover_by_promotion(handover, env);
        let staleness = server.process.rule.staleness();
        trace!(env, "s{heir} is promoted, planned: {}, {staleness:?}", handover == Handover::Planned);
        if staleness.is_some() {
            env.saw(Sight::StalePromotion);
            assert!(!was_settled, "s{heir} is stale, though it had long been in step with its primary");
        }
        env.saw(Sight::Promotion);
        env.last_server = heir;
        self.note_promotion(heir, former);
        self.call_after_takeover();
    }

    pub fn follow(&mut self, id: usize, primary: usize) {
        trace!(self.env, "s{id} follows s{primary}");
        self.hang_up(id);
        let server = &mut self.servers[id];
        let was_primary = server.follows.replace(primary).is_none();
        server.standing.note_new_primary(was_primary);
        if was_primary {
            server.standing.role_batch = Some(if server.is_up { server.process.writer.appended + 1 } else { 1 });
        }
        if server.is_up {
            server.process.peers.clear();
            server.until.paused = 0;
            server.on_demoted(&mut self.env);
            self.connect(id, primary);
        }
    }

    /// What an operator, Sentinel or the cluster does in each round.
    pub fn supervise(&mut self, id: usize) {
        let (server, time) = (&self.servers[id], self.env.time);
        let shard = &self.shards[server.shard];
        let (primary, tells_at) = (shard.primary, shard.tells_at[id]);
        if id != primary && server.follows != Some(primary) && server.is_reachable(&self.env) {
            // A cluster's nodes tell each other at once.
            if tells_at <= time || self.env.setup == Setup::Cluster && self.env.dice.percent(40) {
                return self.follow(id, primary);
            }
        }
        let sentinel = self.rounds % HELLO_EVERY;
        if self.env.setup == Setup::Sentinel
            && sentinel < SENTINELS
            && server.process.upkeep.hears_hellos
            && server.is_reachable(&self.env)
        {
            let has_heard = time >= shard.promoted_at + (sentinel as i64 + 1) * 600 * MILLISECOND;
            let (named, now) = (address(if has_heard { primary } else { shard.former }), server.now(&self.env));
            self.servers[id].process.rule.hear_sentinel(&[sentinel as u8], named, now);
            self.env.saw(Sight::SentinelHello);
        }
    }

    pub fn hurry_supervisors(&mut self) {
        self.shards.iter_mut().for_each(|shard| shard.tells_at.fill(0));
    }
}

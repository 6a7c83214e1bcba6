//! A primary, its replicas, and whoever decides on a failover.

use std::time::Duration;

use super::cluster::{self, Cluster};
use super::{Server, wait_until, wait_up_to};

/// A hash tag of slot 0, which is the shard's in a cluster.
pub const TAG: &str = "{06S}";

/// Two replicas that stand at the same moment can split a cluster's vote, and stand again only after four node
/// timeouts, a minute by default. This leaves time to notice the failure and to hold three elections.
const ELECTIONS: Duration = Duration::from_secs(160);

#[derive(Clone, Copy, PartialEq)]
pub enum By {
    Hand,
    Sentinel,
    Cluster,
}

pub struct Shard {
    pub by: By,
    pub primary: Server,
    pub replicas: Vec<Server>,
    /// Three Sentinels, or the cluster's two other primaries.
    pub voters: Vec<Server>,
}

impl Shard {
    /// `server` makes a server with the given options, and does not start it.
    pub fn start(by: By, replicas: usize, server: impl Fn(&str) -> Server) -> Self {
        let node = || cluster::node(server(""));
        let mut voters = match by {
            By::Cluster => Cluster::of([node(), node(), node()]).nodes,
            _ => vec![server("").started()],
        };
        let mut shard = Self { by, primary: voters.remove(0), replicas: Vec::new(), voters };
        for _ in 0..replicas {
            let replica = if by == By::Cluster { node() } else { server("").replicating(&shard.primary) };
            if by == By::Cluster {
                cluster::attach(&replica, &shard.primary, &shard.servers().chain(&shard.voters).collect::<Vec<_>>());
            }
            shard.replicas.push(replica);
        }
        // A replica shows as online up to a second before its stream begins, so give it something to catch up with.
        shard.primary.expect(&format!("SET {TAG} 1 => OK \n DEL {TAG} => 1"));
        shard.settle();
        if by == By::Sentinel {
            shard.voters = (0..3).map(|_| server("").watching(&shard.primary.address(), 2)).collect();
            shard.settle();
        }
        shard
    }

    pub fn servers(&self) -> impl Iterator<Item = &Server> {
        [&self.primary].into_iter().chain(&self.replicas)
    }

    /// Waits until any replica can take over.
    pub fn settle(&self) {
        // After `CLUSTER FAILOVER`, Redis 8.8 now and then leaves a sibling following the old primary.
        for replica in self.replicas.iter().filter(|_| self.by == By::Cluster) {
            wait_until("the replica follows the primary", || {
                replica.info("master_port") == self.primary.port.to_string()
                    || replica.call(&format!("CLUSTER REPLICATE {}", cluster::id(&self.primary))) == "OK"
            });
        }
        self.replicas.iter().for_each(|replica| replica.become_keeper(&self.primary));
        let replicas = self.replicas.len();
        for voter in &self.voters {
            wait_until("the voters know the shard", || match self.by {
                By::Cluster => {
                    let follows = format!("slave {}", cluster::id(&self.primary));
                    voter.call("CLUSTER NODES").matches(&follows).count() == replicas
                }
                _ => {
                    let linked = format!("master-link-status ok master-host {} ", self.primary.ip);
                    voter.call("SENTINEL REPLICAS main").matches(&linked).count() == replicas
                        && voter.call("SENTINEL MASTER main").contains("num-other-sentinels 2")
                }
            });
        }
        // A node gives its vote over a link of its own.
        for node in self.servers().chain(&self.voters).filter(|_| self.by == By::Cluster) {
            wait_until("all nodes are linked", || !node.call("CLUSTER NODES").contains("disconnected"));
        }
    }

    /// Waits until a replica has taken over, and by hand promotes the first. The old primary becomes the last replica.
    pub fn promote(&mut self) {
        if self.by == By::Hand {
            self.replicas[0].expect("REPLICAOF NO ONE => OK");
        }
        self.follow_promotion();
    }

    /// Starts a failover as an operator would, and returns as `promote` does.
    pub fn switch_over(&mut self) {
        match self.by {
            By::Hand => self.primary.expect(&format!("FAILOVER TO {} => OK", self.replicas[0].address())),
            By::Cluster => self.replicas[0].expect("CLUSTER FAILOVER => OK"),
            By::Sentinel => {
                wait_until("Sentinel finds a replica", || self.voters[0].call("SENTINEL FAILOVER main") == "OK");
            }
        }
        self.follow_promotion();
    }

    fn follow_promotion(&mut self) {
        let at = wait_up_to(ELECTIONS, "a replica is promoted", || self.replicas.iter().position(Server::is_primary));
        let promoted = self.replicas.remove(at);
        if self.by == By::Hand {
            self.replicas.iter().for_each(|sibling| sibling.point_at(&promoted));
        }
        self.replicas.push(std::mem::replace(&mut self.primary, promoted));
    }

    /// After a promotion.
    pub fn old_primary(&mut self) -> &mut Server {
        self.replicas.last_mut().unwrap()
    }

    /// Starts a replica that has been stopped. A cluster's node knows its primary by itself.
    pub fn run_replica(&mut self, at: usize) {
        match self.by {
            By::Cluster => self.replicas[at].run(),
            _ => self.replicas[at].run_as_replica_of(&self.primary),
        }
    }
}

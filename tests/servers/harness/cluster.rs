//! A cluster of three primaries.

use std::path::Path;
use std::process::Command;

use super::server::free_port;
use super::{Clock, Proxy, Server, library, program, text, wait_for, wait_until, words};

pub struct Cluster {
    pub nodes: Vec<Server>,
}

/// Starts the server as a node that knows no other.
pub fn node(mut server: Server) -> Server {
    let bus_port = *server.bus_port.insert(free_port());
    // A second replica would otherwise leave for a primary that has none.
    let options = format!("--cluster-enabled yes --cluster-port {bus_port} --cluster-allow-replica-migration no");
    server.options.extend(words(&options));
    server.started()
}

fn impatient_node(clock: &Clock, library: Option<&'static Path>) -> Server {
    let mut server = Server::new(
        "--cluster-node-timeout 3000 --cluster-replica-validity-factor 0 --cluster-require-full-coverage no",
    );
    (server.clock, server.library) = (Some(clock.clone()), library);
    node(server)
}

fn meet(node: &Server, other: &Server) {
    node.expect(&format!("CLUSTER MEET {} {} => OK", other.address(), other.bus_port.unwrap()));
}

pub(super) fn id(node: &Server) -> String {
    node.call("CLUSTER MYID")
}

/// Makes a new node a replica of `primary`, which is one of `nodes`.
pub(super) fn attach(replica: &Server, primary: &Server, nodes: &[&Server]) {
    nodes.iter().for_each(|node| meet(replica, node));
    wait_until("the replica sees a whole cluster", || replica.call("CLUSTER INFO").contains("cluster_slots_ok:16384"));
    replica.expect(&format!("CLUSTER REPLICATE {} => OK", id(primary)));
    replica.become_keeper(primary);
    let follows = format!("slave {}", id(primary));
    wait_until("all know the replica", || nodes.iter().all(|node| node.call("CLUSTER NODES").contains(&follows)));
}

impl Cluster {
    pub fn start(clock: &Clock) -> Self {
        Self::start_with(clock, Some(library()))
    }

    pub fn start_with(clock: &Clock, library: Option<&'static Path>) -> Self {
        Self::of([(); 3].map(|()| impatient_node(clock, library)))
    }

    pub(super) fn of(nodes: [Server; 3]) -> Self {
        let cluster = Self { nodes: nodes.into() };
        for (at, node) in cluster.nodes.iter().enumerate() {
            node.expect(&format!("CLUSTER ADDSLOTSRANGE {} {} => OK", at * 16384 / 3, (at + 1) * 16384 / 3 - 1));
            node.expect(&format!("CLUSTER SET-CONFIG-EPOCH {} => OK", at + 1));
        }
        for (one, other) in [(0, 1), (0, 2), (1, 2)] {
            meet(&cluster.nodes[one], &cluster.nodes[other]);
        }
        cluster.wait_until_up();
        cluster
    }

    pub fn wait_until_up(&self) {
        self.wait_for_all("the cluster is up", |node| {
            let info = node.call("CLUSTER INFO");
            info.contains("cluster_state:ok") && info.contains("cluster_slots_ok:16384")
        });
    }

    fn wait_for_all(&self, what: &str, condition: impl Fn(&Server) -> bool) {
        wait_until(what, || self.nodes.iter().all(&condition));
    }

    pub fn slot(&self, key: &str) -> String {
        text(&self.nodes[0].client().raw(&["CLUSTER", "KEYSLOT", key]))
    }

    /// The index of the node that serves `key`.
    pub fn owner(&self, key: &str) -> usize {
        let mut owner = None;
        wait_until("a node serves the key", || {
            owner = self.nodes.iter().position(|node| !text(&node.client().raw(&["EXISTS", key])).starts_with('-'));
            owner.is_some()
        });
        owner.unwrap()
    }

    /// On the node that serves `key`. It retries `TRYAGAIN`, as a cluster's client does.
    pub fn call(&self, key: &str, line: &str) -> String {
        let owner = &self.nodes[self.owner(key)];
        wait_for("the slot is served", || Some(owner.call(line)).filter(|reply| !reply.starts_with("-TRYAGAIN")))
    }

    /// A replica of a node, outside `nodes`, that replicates through the proxy.
    pub fn replica_of(&self, at: usize) -> (Server, Proxy) {
        let primary = &self.nodes[at];
        let (replica, proxy) = (impatient_node(primary.clock(), primary.library), Proxy::to(primary.port));
        primary.expect(&format!("CONFIG SET cluster-announce-port {} => OK", proxy.port));
        let announced = format!(":{}@", proxy.port);
        self.wait_for_all("all know the proxy", |node| node.call("CLUSTER NODES").contains(&announced));
        attach(&replica, primary, &self.nodes.iter().collect::<Vec<_>>());
        (replica, proxy)
    }

    /// Kills a node and waits until the cluster has put `replica` in its place.
    pub fn fail_over(&mut self, at: usize, replica: Server) {
        let promoted = id(&replica);
        self.nodes[at] = replica;
        self.wait_for_all("the replica is promoted", |node| {
            let nodes = node.call("CLUSTER NODES");
            nodes.lines().any(|line| line.starts_with(&promoted) && line.contains("master"))
                && node.call("CLUSTER INFO").contains("cluster_state:ok")
        });
    }

    /// The first half of a classic move: the slot is now unsettled.
    pub fn begin_move(&self, slot: &str, from: usize, to: usize) {
        self.nodes[to].expect(&format!("CLUSTER SETSLOT {slot} IMPORTING {} => OK", id(&self.nodes[from])));
        self.nodes[from].expect(&format!("CLUSTER SETSLOT {slot} MIGRATING {} => OK", id(&self.nodes[to])));
    }

    pub fn finish_move(&self, slot: &str, from: usize, to: usize) {
        let mut source = self.nodes[from].client();
        while let keys @ [_, ..] =
            &source.call(&format!("CLUSTER GETKEYSINSLOT {slot} 100")).split_whitespace().collect::<Vec<_>>()[..]
        {
            assert_eq!(
                source.call(&format!("MIGRATE 127.0.0.1 {} \"\" 0 5000 KEYS {}", self.nodes[to].port, keys.join(" "))),
                "OK"
            );
        }
        for at in [to, from, 3 - from - to] {
            self.nodes[at].expect(&format!("CLUSTER SETSLOT {slot} NODE {} => OK", id(&self.nodes[to])));
        }
    }

    pub fn move_classically(&self, key: &str) {
        let (slot, from) = (self.slot(key), self.owner(key));
        self.begin_move(&slot, from, (from + 1) % 3);
        self.finish_move(&slot, from, (from + 1) % 3);
    }

    /// With `redis-cli --cluster reshard`, which takes a node's lowest slot. So `key` must be in that.
    fn move_by_reshard(&self, key: &str) {
        let from = self.owner(key);
        let (source, target) = (&self.nodes[from], &self.nodes[(from + 1) % 3]);
        let arguments = format!(
            "--cluster reshard 127.0.0.1:{} --cluster-from {} --cluster-to {} --cluster-slots 1 --cluster-yes",
            source.port,
            id(source),
            id(target)
        );
        let output = Command::new(program("cli")).args(words(&arguments)).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
        self.wait_until_moved(key, target);
    }

    /// Each method that this server has.
    pub fn ways_to_move(&self) -> Vec<fn(&Self, &str)> {
        let atomically = self.can_move_atomically().then_some(Self::move_atomically as fn(&Self, &str));
        [Self::move_classically, Self::move_by_reshard].into_iter().chain(atomically).collect()
    }

    pub fn can_move_atomically(&self) -> bool {
        self.nodes[0].is_valkey() || self.nodes[0].version() >= (8, 4)
    }

    pub fn move_atomically(&self, key: &str) {
        let (slot, from) = (self.slot(key), self.owner(key));
        let (source, target) = (&self.nodes[from], &self.nodes[(from + 1) % 3]);
        let reply = match source.is_valkey() {
            true => source.call(&format!("CLUSTER MIGRATESLOTS SLOTSRANGE {slot} {slot} NODE {}", id(target))),
            false => target.call(&format!("CLUSTER MIGRATION IMPORT {slot} {slot}")),
        };
        assert!(!reply.starts_with('-'), "{reply}");
        self.wait_until_moved(key, target);
    }

    fn wait_until_moved(&self, key: &str, target: &Server) {
        let announced = words(&target.call("CONFIG GET cluster-announce-port")).pop().filter(|port| port != "0");
        let port = announced.unwrap_or(target.port.to_string());
        self.wait_for_all("all know of the move", |node| {
            let reply = text(&node.client().raw(&["EXISTS", key]));
            if node.port == target.port { !reply.starts_with('-') } else { reply.ends_with(&format!(":{port}")) }
        });
    }
}

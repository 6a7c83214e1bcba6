//! A server to measure, and the meter on it.

use std::cell::Cell;

use crate::delay::{SlowLink, slow_syncs};
use crate::harness::{Client, Server, library, text, wait_until, words};

#[derive(Clone, Copy, PartialEq)]
pub enum Setup {
    Plain,
    Aof,
    Cluster,
    Replica {
        delayed: bool,
    },
    /// For the safe script: a replica, an AOF that is synced before each reply, and no module.
    Synced {
        delayed: bool,
    },
}

pub const REPLICA: Setup = Setup::Replica { delayed: false };

#[derive(Clone, Copy, PartialEq)]
pub enum Meter {
    /// Nanoseconds of user and system time, in all the server's threads.
    Cpu,
    Instructions,
}

pub struct Rig {
    /// The one that is measured, then its replica.
    servers: Vec<Server>,
    link: Option<SlowLink>,
    meter: Meter,
    dumps: Cell<u32>,
    own_waits: Cell<i64>,
}

impl Rig {
    pub fn start(setup: Setup, meter: Meter) -> Self {
        Self::new(setup, meter, !matches!(setup, Setup::Synced { .. }))
    }

    pub fn without_module(setup: Setup, meter: Meter) -> Self {
        Self::new(setup, meter, false)
    }

    fn new(setup: Setup, meter: Meter, module: bool) -> Self {
        let delayed = matches!(setup, Setup::Replica { delayed: true } | Setup::Synced { delayed: true });
        let new = |options: &str| {
            let mut server =
                Server::new(&format!("--save \"\" --auto-aof-rewrite-percentage 0 --maxclients 11000 {options}"));
            server.clock = None;
            server.library.take_if(|_| !module);
            server.env.extend(delayed.then(|| ("LD_PRELOAD", slow_syncs(server.dir.path()))));
            server
        };
        let mut server = new(match setup {
            Setup::Aof => "--appendonly yes",
            Setup::Synced { .. } => "--appendonly yes --appendfsync always",
            Setup::Cluster => "--cluster-enabled yes",
            Setup::Plain | Setup::Replica { .. } => "",
        });
        if meter == Meter::Instructions {
            server.wrapper =
                words("valgrind --tool=callgrind --dump-before=lastsaveCommand --callgrind-out-file=counts.%p");
        }
        let link = delayed.then(|| SlowLink::to(server.port));
        let source = link.as_ref().map_or(server.port, |link| link.port);
        let mut servers = vec![server.started()];
        if let Setup::Replica { .. } | Setup::Synced { .. } = setup {
            servers.push(new(&format!("--replicaof 127.0.0.1 {source}")).started());
            servers[1].catch_up(&servers[0]);
        } else if setup == Setup::Cluster {
            servers[0].expect("CLUSTER ADDSLOTSRANGE 0 16383 => OK");
            wait_until("the cluster is up", || servers[0].call("CLUSTER INFO").contains("cluster_state:ok"));
        }
        let rig = Self { servers, link, meter, dumps: Cell::new(0), own_waits: Cell::new(0) };
        rig.wait_for_roster();
        rig
    }

    pub fn load_module(&mut self) {
        for server in self.servers.iter_mut().rev() {
            assert_eq!(text(&server.client().raw(&["MODULE", "LOAD", library().to_str().unwrap()])), "OK");
            server.library = Some(library());
        }
        self.wait_for_roster();
    }

    fn has_module(&self) -> bool {
        self.server().library.is_some()
    }

    /// Until then the module would not wait for the replica.
    fn wait_for_roster(&self) {
        let replicas = self.servers.len() as i64 - 1;
        wait_until("the replica counts", || !self.has_module() || self.server().figure("seqno_replicas") == replicas);
    }

    /// The link of a delayed replica.
    pub fn link(&self) -> &SlowLink {
        self.link.as_ref().unwrap()
    }

    /// A connection that the server has accepted.
    pub fn client(&self) -> Client {
        let mut client = self.server().client();
        assert_eq!(client.call("PING"), "PONG");
        client
    }

    /// How many calls the module has held, besides the rig's own.
    pub fn waited(&self) -> i64 {
        if self.has_module() { self.server().figure("seqno_calls_waited") - self.own_waits.get() } else { 0 }
    }

    pub fn server(&self) -> &Server {
        &self.servers[0]
    }

    /// The start of a command that calls the script.
    pub fn evalsha(&self, script: &str) -> String {
        format!("EVALSHA {}", text(&self.server().client().raw(&["SCRIPT", "LOAD", script])))
    }

    /// What the server spends during `work`.
    pub fn cost(&self, work: impl FnOnce()) -> f64 {
        self.servers[1..].iter().for_each(|replica| replica.catch_up(self.server()));
        let before = self.read();
        work();
        if self.has_module() && self.meter == Meter::Cpu {
            // This call waits for the ledger, so that writes still under way are not charged to the next job.
            let held = self.server().call("SEQNO.NEXT settle 0 -1 EXACT").starts_with("settle");
            self.own_waits.set(self.own_waits.get() + i64::from(held));
        }
        // callgrind counts from one dump to the next.
        self.read() - if self.meter == Meter::Cpu { before } else { 0.0 }
    }

    fn read(&self) -> f64 {
        let figure = |text: &str, name: &str| -> f64 {
            text.lines().find_map(|line| line.strip_prefix(name)).expect(name).trim().parse().unwrap()
        };
        if self.meter == Meter::Cpu {
            let info = self.server().call("INFO cpu");
            return (figure(&info, "used_cpu_user:") + figure(&info, "used_cpu_sys:")) * 1e9;
        }
        self.server().call("LASTSAVE");
        self.dumps.set(self.dumps.get() + 1);
        let dump = self.server().path(&format!("counts.{}.{}", self.server().pid(), self.dumps.get()));
        if let Ok(keep) = std::env::var("PROFILE") {
            std::fs::copy(&dump, format!("{keep}.{}", self.dumps.get())).unwrap();
        }
        figure(&std::fs::read_to_string(dump).unwrap(), "summary:")
    }
}

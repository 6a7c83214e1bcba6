//! A server to measure, and the meter on it.

use std::cell::Cell;

use crate::harness::{Server, text, wait_until, words};

#[derive(Clone, Copy, PartialEq)]
pub enum Setup {
    Plain,
    Aof,
    Replica,
    Cluster,
}

impl Setup {
    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "no persistence",
            Self::Aof => "AOF",
            Self::Replica => "one replica",
            Self::Cluster => "cluster mode",
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Meter {
    /// Nanoseconds of user and system time, in all the server's threads.
    Cpu,
    Instructions,
}

pub struct Rig {
    /// The one that is measured, then its replica.
    servers: Vec<Server>,
    meter: Meter,
    dumps: Cell<u32>,
}

impl Rig {
    pub fn start(setup: Setup, meter: Meter) -> Self {
        let new = |options: &str| {
            let mut server = Server::new(&format!("--save \"\" {options}"));
            server.clock = None;
            server
        };
        let mut server = new(match setup {
            Setup::Aof => "--appendonly yes --auto-aof-rewrite-percentage 0",
            Setup::Cluster => "--cluster-enabled yes",
            _ => "",
        });
        if meter == Meter::Instructions {
            server.wrapper =
                words("valgrind --tool=callgrind --dump-before=lastsaveCommand --callgrind-out-file=counts");
        }
        let mut servers = vec![server.started()];
        if setup == Setup::Replica {
            servers.push(new(&format!("--replicaof 127.0.0.1 {}", servers[0].port)).started());
            servers[1].catch_up(&servers[0]);
        } else if setup == Setup::Cluster {
            servers[0].expect("CLUSTER ADDSLOTSRANGE 0 16383 => OK");
            wait_until("the cluster is up", || servers[0].call("CLUSTER INFO").contains("cluster_state:ok"));
        }
        Self { servers, meter, dumps: Cell::new(0) }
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
        let dump = self.server().path(&format!("counts.{}", self.dumps.get()));
        if let Ok(keep) = std::env::var("PROFILE") {
            std::fs::copy(&dump, format!("{keep}.{}", self.dumps.get())).unwrap();
        }
        figure(&std::fs::read_to_string(dump).unwrap(), "summary:")
    }
}

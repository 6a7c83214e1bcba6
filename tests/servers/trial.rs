//! Load from several connections, through the module or through a Lua script, and the numbers it was given.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{JoinHandle, sleep, spawn};
use std::time::Duration;

use crate::harness::{Client, Clock, Server, text, wait_until, words};

const CONNECTIONS: usize = 4;
const WIDTH: usize = 9;
const SCRIPT: &str = include_str!("../../benches/compare/next.lua");

#[derive(Clone, Copy, PartialEq)]
pub enum Issuer {
    Module,
    Script,
}

/// One series of numbers, and all that it has been given.
#[derive(Clone)]
pub struct Trial {
    pub issuer: Issuer,
    pub clock: Clock,
    pub template: &'static str,
    pub ttl: i64,
    pub allowed_gap: u64,
    numbers: Arc<Mutex<Vec<String>>>,
}

pub struct Load {
    stop: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

impl Load {
    pub fn stop(self) {
        self.stop.store(true, SeqCst);
        self.threads.into_iter().for_each(|thread| thread.join().unwrap());
    }
}

impl Trial {
    pub fn new(issuer: Issuer) -> Self {
        Self {
            issuer,
            clock: Clock::at(Clock::USUAL),
            template: "{o}%Y%m%d-",
            ttl: 86_400,
            allowed_gap: 0,
            numbers: Arc::default(),
        }
    }

    /// Not yet started.
    pub fn server(&self, options: &str) -> Server {
        let mut server = Server::new(options);
        server.clock = Some(self.clock.clone());
        server
    }

    pub fn key(&self) -> String {
        self.clock.now().format(self.template).to_string()
    }

    /// One call. `None` if the connection is lost; a refusal is returned but not counted.
    pub fn call(&self, client: &mut Client) -> Option<String> {
        let args = match self.issuer {
            Issuer::Module => words(&format!("SEQNO.NEXT {} {WIDTH} {}", self.template, self.ttl)),
            Issuer::Script => {
                [vec!["EVAL".into(), SCRIPT.into()], words(&format!("1 {} {WIDTH} {}", self.key(), self.ttl))].concat()
            }
        };
        let reply = text(&client.try_raw(&args).ok()?);
        if !reply.starts_with('-') {
            self.numbers.lock().unwrap().push(reply.clone());
        }
        Some(reply)
    }

    pub fn issued(&self) -> usize {
        self.numbers.lock().unwrap().len()
    }

    /// Exactly so many numbers, on one connection.
    pub fn take(&self, server: &Server, count: usize) {
        let mut client = server.client();
        for _ in 0..count {
            let reply = self.call(&mut client).unwrap();
            assert!(!reply.starts_with('-'), "{reply}");
        }
    }

    /// Steady calls until the load is stopped or the server dies. Returns once numbers are flowing.
    pub fn load(&self, server: &Server) -> Load {
        let stop = Arc::new(AtomicBool::new(false));
        let thread = |_| {
            let (trial, stop, mut client) = (self.clone(), stop.clone(), server.client());
            spawn(move || {
                while !stop.load(SeqCst)
                    && let Some(reply) = trial.call(&mut client)
                {
                    assert!(!reply.starts_with('-'), "{reply}");
                    sleep(Duration::from_millis(2));
                }
            })
        };
        let load = Load { threads: (0..CONNECTIONS).map(thread).collect(), stop };
        self.flow(200);
        load
    }

    pub fn flow(&self, count: usize) {
        let target = self.issued() + count;
        wait_until("numbers flow", || self.issued() >= target);
    }

    /// `kill -9` under load, which may cost the calls in flight.
    pub fn kill(&mut self, server: &mut Server, load: Load) {
        server.kill();
        load.stop();
        self.allowed_gap += CONNECTIONS as u64;
    }

    /// Allows a skip from the counter's present value to its ceiling.
    pub fn allow_ceiling(&mut self, server: &Server) {
        if self.issuer == Issuer::Module {
            let info = words(&server.call(&format!("SEQNO.INFO {}", self.template)));
            self.allowed_gap += info[5].parse::<u64>().unwrap() - info[3].parse::<u64>().unwrap();
        }
    }

    /// How many numbers were given again, and how many below the highest of their prefix never were.
    pub fn duplicates_and_gap(&self) -> (usize, u64) {
        let (numbers, mut counters) = (self.numbers.lock().unwrap(), BTreeMap::<_, BTreeSet<u64>>::new());
        let mut is_new = |number: &str| {
            let (prefix, value) = number.split_at(number.len() - WIDTH);
            counters.entry(prefix.to_owned()).or_default().insert(value.parse().unwrap())
        };
        let duplicates = numbers.iter().filter(|number| !is_new(number)).count();
        (duplicates, counters.values().map(|values| values.last().unwrap() - values.len() as u64).sum())
    }
}

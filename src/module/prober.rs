//! Connects to a replica's address, and sends nothing, to learn whether it has stopped.

use std::io::ErrorKind;
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use crate::rule::Probe;
use crate::rule::entry::Address;

/// Each probe has a thread of its own.
pub struct Prober {
    outcomes: Receiver<(Address, Probe)>,
    sender: Sender<(Address, Probe)>,
    wake: fn(),
}

impl Prober {
    pub fn new(wake: fn()) -> Self {
        let (sender, outcomes) = channel();
        Self { outcomes, sender, wake }
    }

    pub fn probe(&self, address: Address) {
        let (sender, wake) = (self.sender.clone(), self.wake);
        // A dying process can close its link a moment before it stops listening.
        let probe = move || {
            for pause in [0, 25, 100] {
                std::thread::sleep(Duration::from_millis(pause));
                _ = sender.send((address.clone(), connect(&address)));
                wake();
            }
        };
        // Without a thread there is no outcome, and the replica is waited for like a silent one.
        _ = std::thread::Builder::new().name("seqno-probe".into()).spawn(probe);
    }

    pub fn outcomes(&self) -> impl Iterator<Item = (Address, Probe)> {
        self.outcomes.try_iter()
    }
}

fn connect((host, port): &Address) -> Probe {
    let mut outcome = None;
    for address in (host.as_str(), *port).to_socket_addrs().into_iter().flatten() {
        match TcpStream::connect_timeout(&address, Duration::from_secs(1)) {
            Ok(_) => return Probe::Accepted,
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => _ = outcome.get_or_insert(Probe::Refused),
            Err(_) => outcome = Some(Probe::NoAnswer),
        }
    }
    outcome.unwrap_or(Probe::NoAnswer)
}

//! Connects to a replica's address, and sends nothing, to learn whether it has stopped.

use std::io::{ErrorKind, Read};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use crate::rule::Probe;
use crate::rule::entry::Address;

const TIMEOUT: Duration = Duration::from_secs(1);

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
        let probe = move || {
            let report = |outcome| {
                _ = sender.send((address.clone(), outcome));
                wake();
            };
            let was_reset = match connect(&address) {
                Ok(stream) => {
                    report(Probe::Accepted);
                    is_reset(stream)
                }
                Err(ErrorKind::ConnectionReset) => true,
                Err(error) => return report(outcome_of(error)),
            };
            if was_reset && let Err(error) = connect(&address) {
                report(outcome_of(error));
            }
        };
        // Without a thread there is no outcome, and the replica is waited for like a silent one.
        _ = std::thread::Builder::new().name("seqno-probe".into()).spawn(probe);
    }

    pub fn outcomes(&self) -> impl Iterator<Item = (Address, Probe)> {
        self.outcomes.try_iter()
    }
}

fn outcome_of(error: ErrorKind) -> Probe {
    if error == ErrorKind::ConnectionRefused { Probe::Refused } else { Probe::NoAnswer }
}

/// A host name counts as refusing only if each of its addresses does.
fn connect((host, port): &Address) -> Result<TcpStream, ErrorKind> {
    let mut failure = None;
    for address in (host.as_str(), *port).to_socket_addrs().into_iter().flatten() {
        match TcpStream::connect_timeout(&address, TIMEOUT) {
            Ok(stream) => return Ok(stream),
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => _ = failure.get_or_insert(error.kind()),
            Err(error) => failure = Some(error.kind()),
        }
    }
    Err(failure.unwrap_or(ErrorKind::NotFound))
}

/// A dying process can close its link before it stops listening. The kernel then resets the connections that it
/// never accepted, while a server that ran on, and may have issued numbers, would close this one in the usual way.
fn is_reset(mut stream: TcpStream) -> bool {
    let read = stream.set_read_timeout(Some(TIMEOUT)).and_then(|()| stream.read(&mut [0]));
    read.is_err_and(|error| error.kind() == ErrorKind::ConnectionReset)
}

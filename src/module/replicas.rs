//! What a primary can find out about its replicas and its Sentinels.

use std::io::ErrorKind;
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::Duration;

use crate::host::Context;
use crate::rule::entry::Address;
use crate::rule::{Link, Probe};

pub const HELLO_CHANNEL: &[u8] = b"__sentinel__:hello";

pub fn links(context: &Context) -> Vec<Link> {
    let info = context.info(c"replication");
    (0..).map_while(|at| info.text(&format!("slave{at}"))).filter_map(parse_link).collect()
}

fn parse_link(line: &str) -> Option<Link> {
    let field = |name: &str| line.split(',').find_map(|field| field.strip_prefix(name)?.strip_prefix('='));
    Some(Link {
        address: (field("ip")?.into(), field("port")?.parse().ok()?),
        is_online: field("state")? == "online",
        offset: field("offset")?.parse().ok()?,
        lag: field("lag")?.parse().ok()?,
    })
}

/// Asks for the subscribers only if some channel has any, since the question shows in `MONITOR`.
pub fn count_sentinels(context: &Context) -> u32 {
    let has_channels = context.info(c"stats").number("pubsub_channels") != Some(0);
    let count = has_channels.then(|| context.ask(c"PUBSUB", &[b"NUMSUB", HELLO_CHANNEL])).flatten();
    count.and_then(|count| count.parse().ok()).unwrap_or(0)
}

/// A Sentinel's id, and the primary that it names.
pub fn parse_hello(hello: &[u8]) -> Option<(&[u8], Address)> {
    match str::from_utf8(hello).ok()?.split(',').collect::<Vec<_>>()[..] {
        [_, _, id, _, _, host, port, _] if id.len() == 40 && host.len() < 256 => {
            Some((id.as_bytes(), (host.into(), port.parse().ok()?)))
        }
        _ => None,
    }
}

/// Connects to replicas' addresses, each on a thread of its own, and sends nothing.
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

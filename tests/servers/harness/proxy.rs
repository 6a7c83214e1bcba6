//! A TCP proxy that holds back what its network does not let through. Stopping a replica's process would not do: the
//! kernel would still take the stream in.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{JoinHandle, sleep, spawn};
use std::time::Duration;

use super::server::free_port;
use super::{Network, wait_for};

pub struct Proxy {
    pub port: u16,
    gate: Gate,
    listening: Option<JoinHandle<()>>,
}

#[derive(Clone)]
struct Gate {
    address: SocketAddr,
    network: Network,
    closed: Arc<AtomicBool>,
}

impl Proxy {
    /// On a port and a network of its own.
    pub fn to(target: u16) -> Self {
        Self::at((Ipv4Addr::LOCALHOST, free_port()).into(), target, Network::default())
    }

    pub(super) fn at(address: SocketAddr, target: u16, network: Network) -> Self {
        // A process that another thread is starting can hold the last listener for a moment.
        let listener = wait_for("the proxy's port is free", || TcpListener::bind(address).ok());
        let gate = Gate { address, network, closed: Arc::default() };
        let own = gate.clone();
        let listening = spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !own.closed.load(SeqCst)) {
                own.admit(&client, target);
            }
        });
        Self { port: address.port(), gate, listening: Some(listening) }
    }

    /// From now on nothing reaches a replica, though its link stays up. Other clients pass as before.
    pub fn stall(&self) {
        self.gate.network.stall(Ipv4Addr::LOCALHOST.into());
    }

    /// Delivers what a stall has held back.
    pub fn resume(&self) {
        self.gate.network.mend();
    }
}

impl Gate {
    fn admit(&self, client: &TcpStream, target: u16) -> Option<()> {
        let (near, far) = (self.address.ip(), client.peer_addr().ok()?.ip());
        if self.network.parts(near, far) {
            return None;
        }
        let server = TcpStream::connect((Ipv4Addr::LOCALHOST, target)).ok()?;
        let replicates = Arc::new(AtomicBool::new(false));
        let seen = replicates.clone();
        self.pump(client, &server, move |network, bytes| {
            if !seen.load(SeqCst) && String::from_utf8_lossy(bytes).contains("PSYNC") {
                seen.store(true, SeqCst);
            }
            network.parts(near, far)
        });
        self.pump(&server, client, move |network, _| {
            network.parts(near, far) || (replicates.load(SeqCst) && network.stalls(far))
        });
        Some(())
    }

    /// The end of a stream is held back like its bytes. What is held when the proxy closes is lost.
    fn pump(&self, from: &TcpStream, to: &TcpStream, is_held: impl Fn(&Network, &[u8]) -> bool + Send + 'static) {
        let (mut from, mut to, gate) = (from.try_clone().unwrap(), to.try_clone().unwrap(), self.clone());
        _ = to.set_nodelay(true);
        spawn(move || {
            let mut buffer = vec![0; 65536];
            'stream: loop {
                let len = from.read(&mut buffer).unwrap_or(0);
                while is_held(&gate.network, &buffer[..len]) {
                    if gate.closed.load(SeqCst) {
                        break 'stream;
                    }
                    sleep(Duration::from_millis(20));
                }
                if len == 0 || to.write_all(&buffer[..len]).is_err() {
                    break;
                }
            }
            _ = to.shutdown(Shutdown::Both);
        });
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.gate.closed.store(true, SeqCst);
        _ = TcpStream::connect(self.gate.address);
        _ = self.listening.take().unwrap().join();
    }
}

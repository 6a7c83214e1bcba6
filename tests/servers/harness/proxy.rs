//! A TCP proxy that can hold back replication. Stopping a replica's process would not do: the kernel would
//! still take the stream in.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::spawn;

use super::server::free_port;

#[derive(Default)]
struct Switches {
    stalled: AtomicBool,
    closed: AtomicBool,
}

pub struct Proxy {
    pub port: u16,
    switches: Arc<Switches>,
}

impl Proxy {
    pub fn to(target: u16) -> Self {
        let proxy = Self { port: free_port(), switches: Arc::default() };
        let (listener, switches) = (TcpListener::bind(("127.0.0.1", proxy.port)).unwrap(), proxy.switches.clone());
        spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| !switches.closed.load(SeqCst)) {
                let Ok(server) = TcpStream::connect(("127.0.0.1", target)) else { continue };
                let replicates = Arc::new(AtomicBool::new(false));
                let (seen, switches) = (replicates.clone(), switches.clone());
                pump(&client, &server, move |bytes| {
                    seen.fetch_or(bytes.windows(5).any(|word| word == b"PSYNC"), SeqCst);
                    true
                });
                pump(&server, &client, move |_| !(replicates.load(SeqCst) && switches.stalled.load(SeqCst)));
            }
        });
        proxy
    }

    /// From now on nothing reaches a replica, though its link stays up. Other clients pass as before.
    pub fn stall(&self) {
        self.switches.stalled.store(true, SeqCst);
    }
}

fn pump(from: &TcpStream, to: &TcpStream, passes: impl Fn(&[u8]) -> bool + Send + 'static) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    spawn(move || {
        let mut bytes = vec![0; 65536];
        while let Ok(len @ 1..) = from.read(&mut bytes) {
            if passes(&bytes[..len]) && to.write_all(&bytes[..len]).is_err() {
                break;
            }
        }
        _ = to.shutdown(Shutdown::Both);
    });
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.switches.closed.store(true, SeqCst);
        _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

//! A network that can be partitioned.
//!
//! Each of its servers has a loopback address of its own, which it announces and connects from. A proxy there passes
//! the server's ports on to 127.0.0.1, where the server listens and where tests reach it whatever the network does.

use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::{Arc, Mutex};

use super::Server;

#[derive(Clone, Default)]
pub struct Network(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    hosts: u8,
    stalled: HashSet<IpAddr>,
    cut_off: HashSet<IpAddr>,
}

impl Network {
    /// Must come before the server's start.
    pub fn host(&self, mut server: Server) -> Server {
        let mut state = self.0.lock().unwrap();
        state.hosts += 1;
        (server.ip, server.network) = (Ipv4Addr::new(127, 0, 0, 1 + state.hosts).into(), Some(self.clone()));
        server
    }

    /// The replica gets no more of the stream. Its acknowledgements and all other traffic still pass.
    pub fn stall(&self, replica: IpAddr) {
        self.0.lock().unwrap().stalled.insert(replica);
    }

    /// These hosts reach only each other. Links to the rest stay open and carry nothing.
    pub fn cut_off(&self, hosts: &[IpAddr]) {
        self.0.lock().unwrap().cut_off.extend(hosts);
    }

    /// Ends every stall and partition, and delivers what they held back.
    pub fn mend(&self) {
        let mut state = self.0.lock().unwrap();
        state.stalled.clear();
        state.cut_off.clear();
    }

    pub(super) fn stalls(&self, replica: IpAddr) -> bool {
        self.0.lock().unwrap().stalled.contains(&replica)
    }

    pub(super) fn parts(&self, one: IpAddr, other: IpAddr) -> bool {
        let state = self.0.lock().unwrap();
        state.cut_off.contains(&one) != state.cut_off.contains(&other)
    }
}

//! What a cloud adds: a millisecond on the way to a replica, and one for each sync.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, mpsc};
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

const DELAY: Duration = Duration::from_millis(1);

/// Builds the library in `folder`, where the server's user can read it, and returns the value for `LD_PRELOAD`.
pub fn slow_syncs(folder: &Path) -> String {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/compare/slow_sync.c");
    let library = folder.join("slow_sync.so").to_str().unwrap().to_string();
    let built =
        Command::new("cc").args(["-std=c23", "-shared", "-fPIC", "-O2", "-o", &library, source, "-ldl"]).status();
    assert!(built.expect("cc can be run").success());
    library
}

/// A proxy in front of a primary. It delays each byte, and does not limit how many are on their way.
pub struct SlowLink {
    pub port: u16,
    gate: Arc<Mutex<()>>,
}

impl SlowLink {
    pub fn to(primary: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let link = Self { port: listener.local_addr().unwrap().port(), gate: Arc::default() };
        let gate = link.gate.clone();
        spawn(move || {
            for replica in listener.incoming().flatten() {
                let Ok(primary) = TcpStream::connect(("127.0.0.1", primary)) else { return };
                forward(&replica, &primary, gate.clone());
            }
        });
        link
    }

    /// Nothing reaches the replica until the guard is dropped.
    pub fn stall(&self) -> MutexGuard<'_, ()> {
        self.gate.lock().unwrap()
    }
}

fn forward(replica: &TcpStream, primary: &TcpStream, gate: Arc<Mutex<()>>) {
    let halves = |stream: &TcpStream| {
        stream.set_nodelay(true).unwrap();
        (stream.try_clone().unwrap(), stream.try_clone().unwrap())
    };
    let ((mut from_replica, mut to_replica), (mut from_primary, mut to_primary)) = (halves(replica), halves(primary));
    spawn(move || {
        _ = std::io::copy(&mut from_replica, &mut to_primary);
        _ = to_primary.shutdown(Shutdown::Both);
    });
    let (sender, on_the_way) = mpsc::channel();
    spawn(move || {
        let mut bytes = vec![0; 1 << 16];
        while let Ok(len @ 1..) = from_primary.read(&mut bytes) {
            _ = sender.send((Instant::now() + DELAY, bytes[..len].to_vec()));
        }
    });
    spawn(move || {
        for (due, bytes) in on_the_way {
            sleep(due.saturating_duration_since(Instant::now()));
            drop(gate.lock());
            _ = to_replica.write_all(&bytes);
        }
        _ = to_replica.shutdown(Shutdown::Both);
    });
}

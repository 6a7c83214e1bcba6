//! The ledger on a real ext4 volume that is frozen, filled, made to fail and pulled out. Needs root and a loop device.

use std::fs::{self, File};
use std::process::Command;

use tempfile::TempDir;

use crate::crashes::{burst, next};
use crate::disk_trouble::{recovers, refuses_in_time};
use crate::harness::Server;

/// A folder with the file `image`, mounted on `mount`.
struct Volume(TempDir);

impl Volume {
    fn new() -> Option<Self> {
        let volume = Self(TempDir::new().unwrap());
        File::create(volume.0.path().join("image")).unwrap().set_len(16 << 20).unwrap();
        let is_mounted = volume.succeeds("mkdir mount && mkfs.ext4 -q -b 4096 image && mount -o loop image mount");
        if !is_mounted {
            crate::harness::report_skipped("this needs root, mkfs.ext4 and a loop device");
        }
        is_mounted.then_some(volume)
    }

    fn succeeds(&self, script: &str) -> bool {
        Command::new("sh").args(["-c", script]).current_dir(&self.0).output().unwrap().status.success()
    }

    #[track_caller]
    fn run(&self, script: &str) {
        assert!(self.succeeds(script), "{script} failed");
    }

    fn server(&self) -> Server {
        let ledger = self.0.path().join("mount/seqno.ledger");
        let mut server = Server::new(&format!("--save \"\" --seqno.ledger-file {}", ledger.display()));
        server.clock = None;
        server.started()
    }

    /// Mounts what the device held, without what the kernel had yet to write.
    fn pull_out_and_return(&self) {
        self.run("cp image held && umount mount && mv held image && mount -o loop image mount");
    }
}

impl Drop for Volume {
    fn drop(&mut self) {
        self.succeeds("chattr -i image; umount mount");
    }
}

/// A process that waits for a frozen volume cannot be killed, so this has to be dropped before the server.
struct Frozen<'a>(&'a Volume);

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        self.0.succeeds("fsfreeze --unfreeze mount");
    }
}

#[test]
#[ignore = "run by make test-long"]
fn it_returns_with_only_what_was_synced() {
    let Some(volume) = Volume::new() else { return };
    let mut server = volume.server();
    for round in 0..3 {
        assert_eq!([(); 4].map(|()| next(&server)), [1, 2, 3, 4].map(|number| 4 * round + number));
        server.kill();
        volume.pull_out_and_return();
        server.run();
    }
}

#[test]
#[ignore = "run by make test-long"]
fn it_is_frozen() {
    let Some(volume) = Volume::new() else { return };
    let server = volume.server();
    next(&server);
    volume.run("fsfreeze --freeze mount");
    let frozen = Frozen(&volume);
    refuses_in_time(&server);
    drop(frozen);
    assert!((2..=3).contains(&recovers(&server)));
}

#[test]
#[ignore = "run by make test-long"]
fn its_writes_fail_for_a_while() {
    let Some(volume) = Volume::new() else { return };
    let mut server = volume.server();
    next(&server);
    // An error in the journal would make the volume read-only for good.
    volume.run("sync -f mount && chattr +i image");
    assert!(server.call("SEQNO.NEXT other 1 -1").starts_with("-TRYAGAIN"));
    refuses_in_time(&server);
    volume.run("chattr -i image");
    recovers(&server);
    let last = burst(&server, 1000);
    server.stop();
    volume.pull_out_and_return();
    assert_eq!(next(&server.started()), last + 1);
}

#[test]
#[ignore = "run by make test-long"]
fn it_is_full() {
    let Some(volume) = Volume::new() else { return };
    let mut server = volume.server();
    next(&server);
    volume.run("! cat /dev/zero > mount/filler && sync -f mount && ! cat /dev/zero >> mount/filler");
    // The file has some room of its own, and a few marks can be rewritten into the volume's last blocks.
    let (mut client, call) = (server.client(), |at| format!("SEQNO.NEXT {at:-<200} 0 -1 FORMAT %(n) EXACT"));
    let counters = (0..2000).take_while(|&at| client.call(&call(at)) == "1").count();
    refuses_in_time(&server);
    fs::remove_file(volume.0.path().join("mount/filler")).unwrap();
    assert!((2..=3).contains(&recovers(&server)));
    server.crash_and_restart();
    assert!(counters > 0 && (0..counters).all(|at| server.call(&call(at)) == "2"));
}

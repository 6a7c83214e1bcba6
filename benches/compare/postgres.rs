//! PostgreSQL with one synchronous replica, and the two ways that it numbers documents.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command};

use tempfile::TempDir;

use crate::delay::{SlowLink, slow_syncs};
use crate::driver::{Plan, Sample, Shape};
use crate::harness::wait_until;
use crate::wire::{Connection, Trip};

const SCHEMA: &str = "CREATE SEQUENCE orders; CREATE TABLE counters (name text PRIMARY KEY, n bigint NOT NULL); \
                      INSERT INTO counters VALUES ('ORD', 0)";
pub const QUERIES: [(&str, &str); 2] = [
    ("PostgreSQL sequence", "SELECT 'ORD' || to_char(now(), 'YYYYMMDD') || lpad(nextval('orders')::text, 10, '0')"),
    (
        "PostgreSQL counter row",
        "UPDATE counters SET n = n + 1 WHERE name = 'ORD' \
         RETURNING name || to_char(now(), 'YYYYMMDD') || lpad(n::text, 10, '0')",
    ),
];
/// `remote_write` asks of the replica what `WAIT` and the module do: that it has the write, not that it has synced it.
const SETTINGS: &str = "--listen_addresses=127.0.0.1 --unix_socket_directories= --max_connections=200 --timezone=UTC \
                        --synchronous_standby_names=* --synchronous_commit=remote_write";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    programs: PathBuf,
    dir: TempDir,
    port: u16,
    /// Children and not daemons, so that Ctrl-C stops them too.
    servers: Vec<(&'static str, Child)>,
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Postgres {
    /// `None` if it is not installed.
    pub fn start(delayed: bool) -> Option<Self> {
        let found = Command::new("pg_config").arg("--bindir").output().ok()?;
        let programs = PathBuf::from(String::from_utf8_lossy(&found.stdout).trim());
        programs.join("postgres").exists().then_some(())?;
        let mut postgres = Self { programs, dir: TempDir::new().unwrap(), port: free_port(), servers: Vec::new() };
        if fs::metadata(&postgres.dir).unwrap().uid() == 0 {
            chown(&postgres.dir, Some(NOBODY), Some(NOBODY)).unwrap();
        }

        let preload = if delayed { slow_syncs(postgres.dir.path()) } else { String::new() };
        output(&mut postgres.command("initdb -D primary -U bench --auth trust --no-locale --no-sync"));
        postgres.serve("primary", postgres.port, &preload);
        let source = if delayed { SlowLink::to(postgres.port).port } else { postgres.port };
        output(&mut postgres.command(&format!(
            "pg_basebackup -D replica -h 127.0.0.1 -p {source} -U bench --write-recovery-conf --checkpoint fast --no-sync"
        )));
        postgres.serve("replica", free_port(), &preload);
        wait_until("the replica is synchronous", || {
            postgres.sql("SELECT sync_state FROM pg_stat_replication") == "sync"
        });
        postgres.sql(SCHEMA);
        println!("\nPostgreSQL {}", postgres.sql("SHOW server_version"));
        Some(postgres)
    }

    fn serve(&mut self, name: &'static str, port: u16, preload: &str) {
        let log = self.dir.path().join(format!("{name}.log"));
        let mut command = self.command(&format!("postgres -D {name} -p {port} {SETTINGS}"));
        command.env("LD_PRELOAD", preload).stderr(File::create(&log).unwrap());
        self.servers.push((name, command.spawn().unwrap()));
        wait_until("PostgreSQL serves", || {
            let (exit, said) = (self.servers.last_mut().unwrap().1.try_wait(), fs::read_to_string(&log).unwrap());
            assert!(exit.unwrap().is_none(), "PostgreSQL did not start:\n{said}");
            said.contains("ready to accept")
        });
    }

    /// Checks that both ways print what the module does.
    pub fn expect_first(&self, number: &str) {
        QUERIES.iter().for_each(|(name, query)| assert_eq!(self.sql(query), number, "{name}"));
    }

    /// Makes calls on connections that stay open, since a new one starts a process with cold caches. The statement is
    /// prepared, and a pipeline is one transaction.
    pub fn callers(&self, query: &str, shape: Shape) -> impl FnMut(u64) -> Sample + use<> {
        const SYNC: (&str, &str) = ("S", "");
        let start_up = Trip::postgres(&[("", "\0\x03\0\0user\0bench\0database\0postgres\0\0")]);
        let parse = Trip::postgres(&[("P", &format!("next\0{query}\0\0\0")), SYNC]);
        let connect = |_| {
            let stream = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
            stream.set_nodelay(true).unwrap();
            let mut connection = Connection::new(stream);
            for trip in [&start_up, &parse] {
                connection.send(trip);
                connection.receive(trip);
            }
            connection
        };
        let mut connections: Vec<_> = (0..shape.connections).map(connect).collect();
        let bind_and_execute = [("B", "\0next\0\0\0\0\0\0\0"), ("E", "\0\0\0\0\0")];
        let pipeline = [bind_and_execute.repeat(shape.depth as usize), vec![SYNC]].concat();
        move |calls| Plan::new(shape, calls, || vec![Trip::postgres(&pipeline)]).play(&mut connections)
    }

    fn sql(&self, query: &str) -> String {
        output(self.command(&format!("psql -XqAt -h 127.0.0.1 -p {} -U bench -d postgres -c", self.port)).arg(query))
    }

    /// Runs as the owner of the folder.
    fn command(&self, line: &str) -> Command {
        let (program, args) = line.split_once(' ').unwrap();
        let (mut command, owner) = (Command::new(self.programs.join(program)), fs::metadata(&self.dir).unwrap());
        command.args(args.split(' ')).current_dir(&self.dir).env_clear().uid(owner.uid());
        command
    }
}

#[track_caller]
fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().into()
}

impl Drop for Postgres {
    fn drop(&mut self) {
        while let Some((name, mut server)) = self.servers.pop() {
            _ = self.command(&format!("pg_ctl stop -D {name} -m immediate --no-wait")).output();
            _ = server.wait();
        }
    }
}

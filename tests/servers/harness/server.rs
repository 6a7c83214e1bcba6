//! One server process, with a folder of its own.

use std::fs::{self, File};
use std::net::{IpAddr, Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;

use super::{Client, Clock, Network, Proxy, text, wait_for, wait_until, words};

/// `REDIS_SERVER`, or its sibling such as `cli`.
pub fn program(kind: &str) -> String {
    let server = std::env::var("REDIS_SERVER").unwrap_or("redis-server".into());
    server.strip_suffix("server").map_or(server.clone(), |family| format!("{family}{kind}"))
}

fn build(profile: &str, folder: &str) -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--locked", "--profile", profile]).current_dir(env!("CARGO_MANIFEST_DIR"));
    assert!(cargo.status().unwrap().success());
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name(folder).join("libseqno.so")
}

pub fn library() -> &'static Path {
    static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| build("release", "release"));
    &LIBRARY
}

/// Has overflow checks, and `SEQNO.PANIC`.
pub fn debug_library() -> &'static Path {
    static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| build("dev", "debug"));
    &LIBRARY
}

/// Release 0.1.0, built from this repository's history.
pub fn first_release() -> &'static Path {
    static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/first-release.sh");
        let built = Command::new(script).stderr(Stdio::inherit()).output().unwrap();
        assert!(built.status.success());
        String::from_utf8(built.stdout).unwrap().trim_end().into()
    });
    &LIBRARY
}

/// From below the kernel's own range, so that no outgoing connection takes it while its server restarts.
pub(super) fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || 20_000 + ((std::process::id() * 997 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 12_000) as u16;
    std::iter::repeat_with(next).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

pub struct Server {
    pub port: u16,
    pub dir: TempDir,
    /// `None` for the machine's own.
    pub clock: Option<Clock>,
    pub library: Option<&'static Path>,
    /// A program, with its arguments, that runs the server.
    pub wrapper: Vec<String>,
    pub config_file: Option<PathBuf>,
    pub options: Vec<String>,
    pub env: Vec<(&'static str, String)>,
    /// Where other servers reach it.
    pub ip: IpAddr,
    pub(super) network: Option<Network>,
    pub(super) bus_port: Option<u16>,
    /// Open while the process runs, if it is on a network.
    proxies: Vec<Proxy>,
    process: Option<Child>,
}

impl Server {
    /// Not yet started. Apart from `options` it has the stock configuration, and the module.
    pub fn new(options: &str) -> Self {
        Self {
            port: free_port(),
            dir: TempDir::new().unwrap(),
            clock: Some(Clock::at(Clock::USUAL)),
            library: Some(library()),
            wrapper: std::env::var("SEQNO_TEST_WRAPPER").map_or(Vec::new(), |wrapper| words(&wrapper)),
            config_file: None,
            options: words(options),
            env: vec![("TZ", "UTC".into())],
            ip: Ipv4Addr::LOCALHOST.into(),
            network: None,
            bus_port: None,
            proxies: Vec::new(),
            process: None,
        }
    }

    pub fn start(options: &str) -> Self {
        Self::new(options).started()
    }

    #[track_caller]
    pub fn started(mut self) -> Self {
        self.run();
        self
    }

    /// Must come before its start.
    pub fn on(mut self, clock: &Clock) -> Self {
        self.clock = Some(clock.clone());
        self
    }

    /// Another server, not yet started, on the same clock.
    pub fn sibling(&self, options: &str) -> Self {
        let mut sibling = Self::new(options);
        sibling.clock = self.clock.clone();
        sibling
    }

    /// A replica that is in sync, and the proxy that it replicates through.
    pub fn replica(&self) -> (Self, Proxy) {
        let replica = self.sibling("").started();
        let proxy = replica.follow(self);
        (replica, proxy)
    }

    pub fn follow(&self, primary: &Self) -> Proxy {
        let proxy = Proxy::to(primary.port);
        assert_eq!(self.call(&format!("REPLICAOF 127.0.0.1 {}", proxy.port)), "OK");
        self.become_keeper(primary);
        proxy
    }

    /// Started as a replica, with no proxy of its own in between. It may not be in sync yet.
    pub fn replicating(mut self, primary: &Self) -> Self {
        self.run_as_replica_of(primary);
        self
    }

    /// A later `run` starts it as a primary.
    pub fn run_as_replica_of(&mut self, primary: &Self) {
        let options = self.options.clone();
        self.options.extend(words(&format!("--replicaof {}", primary.address())));
        self.run();
        self.options = options;
    }

    pub fn point_at(&self, primary: &Self) {
        self.expect(&format!("REPLICAOF {} => OK*", primary.address()));
    }

    /// As commands take it.
    pub fn address(&self) -> String {
        format!("{} {}", self.ip, self.port)
    }

    pub fn is_primary(&self) -> bool {
        self.ask("ROLE").starts_with("master")
    }

    /// Waits until this replica may be promoted, and its primary waits for it. Other servers lack these fields.
    pub fn become_keeper(&self, primary: &Self) {
        self.catch_up(primary);
        wait_until("the replica has all marks", || self.info("seqno_caught_up") != "0");
        wait_until("the replica is on the roster", || {
            let roster = primary.info("seqno_replicas").parse::<i64>();
            roster.ok().is_none_or(|roster| roster >= primary.figure("connected_slaves"))
        });
    }

    pub fn catch_up(&self, primary: &Self) {
        wait_until("the replica is online", || {
            self.info("master_link_status") == "up"
                && primary.ask("INFO replication").contains(&format!("port={},state=online", self.port))
        });
        let offset = primary.figure("master_repl_offset");
        wait_until("the replica has caught up", || self.figure("slave_repl_offset") >= offset);
    }

    #[track_caller]
    pub fn run(&mut self) {
        assert!(self.try_run(), "the server did not start:\n{}", self.log());
    }

    /// False if the server exits instead of serving.
    pub fn try_run(&mut self) -> bool {
        let line: Vec<_> = self.wrapper.iter().cloned().chain([program("server")]).collect();
        let mut command = Command::new(&line[0]);
        command.args(&line[1..]).args(&self.config_file).envs(self.env.clone()).current_dir(&self.dir);
        // jemalloc's own thread spins when the clock is set back.
        command.args(words(&format!(
            "--port {} --bind 127.0.0.1 --repl-diskless-sync-delay 0 --jemalloc-bg-thread no \
             --enable-debug-command yes --enable-module-command yes",
            self.port
        )));
        if let Some(library) = self.library {
            command.arg("--loadmodule").arg(library);
        }
        if self.network.is_some() {
            for option in ["--bind-source-addr", "--replica-announce-ip", "--cluster-announce-ip"] {
                command.arg(option).arg(self.ip.to_string());
            }
        }
        command.args(&self.options);
        self.clock.iter().for_each(|clock| clock.drive(&mut command));
        self.spawn(command)
    }

    /// A Sentinel that watches `port` and needs no other's vote.
    pub fn sentinel(port: u16) -> Self {
        Self::new("").watching(&format!("127.0.0.1 {port}"), 1)
    }

    /// Started as a Sentinel, on the machine's own clock. It knows the primary at `address` as `main`.
    pub fn watching(mut self, address: &str, quorum: u32) -> Self {
        let Self { ip, port, .. } = self;
        let config = format!(
            "port {port}\nbind 127.0.0.1\nbind-source-addr {ip}\nsentinel announce-ip {ip}\n\
             sentinel monitor main {address} {quorum}\nsentinel down-after-milliseconds main 3000\n\
             sentinel failover-timeout main 8000\n"
        );
        fs::write(self.path("sentinel.conf"), config).unwrap();
        let mut command = Command::new(program("server"));
        command.arg(self.path("sentinel.conf")).arg("--sentinel").current_dir(&self.dir);
        assert!(self.spawn(command), "Sentinel did not start:\n{}", self.log());
        self
    }

    fn spawn(&mut self, mut command: Command) -> bool {
        self.proxies.clear();
        if let Some(network) = &self.network {
            let ports = [self.port].into_iter().chain(self.bus_port);
            self.proxies.extend(ports.map(|port| Proxy::at((self.ip, port).into(), port, network.clone())));
        }
        let log = File::options().create(true).append(true).open(self.path("log")).unwrap();
        command.stdin(Stdio::null()).stderr(log.try_clone().unwrap()).stdout(log);
        let process = self.process.insert(command.spawn().expect("REDIS_SERVER or redis-server can be run"));
        let mut serves = false;
        wait_until("the server serves or exits", || {
            let pong = Client::connect(self.port).ok().and_then(|mut client| client.try_raw(&["PING"]).ok());
            serves = pong.is_some_and(|pong| text(&pong) == "PONG");
            serves || process.try_wait().unwrap().is_some()
        });
        self.process.take_if(|_| !serves);
        serves
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().id()
    }

    pub fn has_open(&self, name: &str) -> bool {
        let files = fs::read_dir(format!("/proc/{}/fd", self.pid())).unwrap();
        files.flat_map(|file| file?.path().read_link()).any(|path| path.ends_with(name))
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.proxies.clear();
        if let Some(mut process) = self.process.take() {
            process.kill().unwrap();
            process.wait().unwrap();
        }
    }

    pub fn signal(&self, name: &str) {
        assert!(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.pid())]).status().unwrap().success());
    }

    pub fn stop(&mut self) {
        self.proxies.clear();
        self.signal("TERM");
        let status = wait_for("the server exits", || self.process.as_mut().unwrap().try_wait().unwrap());
        self.process = None;
        assert!(status.success(), "the server did not stop cleanly:\n{}", self.log());
    }

    /// A child that served a replica may not have been reaped yet.
    pub fn save(&self) {
        wait_until("the server saves", || self.call("SAVE") == "OK");
    }

    pub fn restart(&mut self) {
        self.stop();
        self.run();
    }

    pub fn crash_and_restart(&mut self) {
        self.kill();
        self.run();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn ledger(&self) -> PathBuf {
        self.path("seqno.ledger")
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path("log")).unwrap_or_default()).into()
    }

    pub fn clock(&self) -> &Clock {
        self.clock.as_ref().unwrap()
    }

    #[track_caller]
    pub fn client(&self) -> Client {
        Client::connect(self.port).expect("the server is up")
    }

    /// On a connection of its own.
    #[track_caller]
    pub fn call(&self, line: &str) -> String {
        self.client().call(line)
    }

    /// Repeats a question that is cut short, since Sentinel closes the clients of a server that it reconfigures.
    #[track_caller]
    fn ask(&self, line: &str) -> String {
        text(&self.client().try_raw(&words(line)).unwrap_or_else(|_| self.client().raw(&words(line))))
    }

    /// Runs lines of the form `command => reply` on one connection. A reply that ends in `*` is a prefix.
    #[track_caller]
    pub fn expect(&self, script: &str) {
        let mut client = self.client();
        for line in script.lines().filter(|line| !line.trim().is_empty()) {
            let (command, expected) = line.split_once("=>").unwrap();
            let (reply, expected) = (client.call(command), expected.trim());
            let matches = expected.strip_suffix('*').map_or(reply == expected, |start| reply.starts_with(start));
            assert!(matches, "{} answered {reply:?}, not {expected:?}", command.trim());
        }
    }

    /// A field of `INFO`; empty if there is none.
    pub fn info(&self, field: &str) -> String {
        let info = self.ask("INFO everything");
        info.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).unwrap_or_default().into()
    }

    #[track_caller]
    pub fn figure(&self, field: &str) -> i64 {
        self.info(field).parse().expect(field)
    }

    pub fn is_valkey(&self) -> bool {
        !self.info("valkey_version").is_empty()
    }

    /// Valkey gives the version of Redis that it is compatible with.
    pub fn version(&self) -> (u32, u32) {
        let parts: Vec<u32> = self.info("redis_version").split('.').map(|part| part.parse().unwrap()).collect();
        (parts[0], parts[1])
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // valgrind reports only on a process that exits by itself.
        if self.process.is_some() && std::env::var("SEQNO_TEST_WRAPPER").is_ok() && !std::thread::panicking() {
            self.stop();
        }
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            eprintln!(
                "--- the end of the log of {}\n{}",
                self.port,
                lines[lines.len().saturating_sub(15)..].join("\n")
            );
        }
    }
}

//! The callers of a trial: three connections on a busy series, one on four quiet ones, and one on ever new ones.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicUsize};
use std::thread::{JoinHandle, park_timeout, spawn};
use std::time::{Duration, Instant};

use crate::harness::{Client, Server, batches, text, wait_until};
use crate::trial::{BUSY, Trial};

/// One connection. It follows a cluster's redirections, and retries nothing.
pub struct Caller {
    trial: Trial,
    port: Arc<AtomicU16>,
    connection: Option<(u16, Client)>,
    was_told_to_try_again: bool,
}

impl Caller {
    pub fn new(trial: &Trial, server: &Server) -> Self {
        Self::at(trial, Arc::new(server.port.into()))
    }

    fn at(trial: &Trial, port: Arc<AtomicU16>) -> Self {
        Self { trial: trial.clone(), port, connection: None, was_told_to_try_again: false }
    }

    /// Calls each series, in pipelines, and returns those that gave no number.
    pub fn call(&mut self, series: &[String]) -> Vec<String> {
        let (trial, mut served) = (self.trial.clone(), Vec::new());
        for (requests, count) in batches(series.iter().map(|series| trial.request(series))) {
            served.extend(self.pipeline(&series[served.len()..][..count], &requests, false));
        }
        series.iter().zip(served).filter(|(_, served)| !served).map(|(series, _)| series.clone()).collect()
    }

    fn pipeline(&mut self, batch: &[String], requests: &[u8], asking: bool) -> Vec<bool> {
        let port = self.port.load(SeqCst);
        let open = self.connection.take().filter(|(connected_to, _)| *connected_to == port).map(|(_, client)| client);
        let Some(mut client) = open.or_else(|| Client::connect(port).ok()) else { return vec![false; batch.len()] };
        if asking {
            _ = client.try_raw(&["ASKING"]);
        }
        let mut is_open = client.stream.write_all(requests).is_ok();
        let mut served = Vec::new();
        for series in batch {
            let asked = Instant::now();
            let reply = is_open.then(|| client.read().ok()).flatten();
            is_open = reply.is_some();
            served.push(match reply {
                Some(reply) => self.take(series, port, &text(&reply), asked.elapsed()),
                None => {
                    self.trial.note_lost_call(series);
                    false
                }
            });
        }
        self.connection = is_open.then_some((port, client));
        served
    }

    fn take(&mut self, series: &str, port: u16, reply: &str, waited: Duration) -> bool {
        self.trial.note_reply(series, port, reply);
        let code = reply.split(' ').next().unwrap();
        // A call that comes once a stall is known is refused at once, and takes no number.
        let may_have_been_held = !self.was_told_to_try_again || waited > Duration::from_millis(100);
        if code == "-UNBLOCKED" || (code == "-TRYAGAIN" && may_have_been_held) {
            self.trial.note_lost_call(series);
        }
        self.was_told_to_try_again = code == "-TRYAGAIN";
        let named_port = || reply.rsplit(':').next().unwrap().parse::<u16>().unwrap();
        match code {
            "-MOVED" => self.port.store(named_port(), SeqCst),
            "-ASK" => {
                let mut visitor = Self::at(&self.trial, Arc::new(named_port().into()));
                return visitor.pipeline(&[series.into()], &self.trial.request(series), true)[0];
            }
            _ => {}
        }
        !code.starts_with('-')
    }
}

/// Calls until it is dropped.
pub struct Load {
    port: Arc<AtomicU16>,
    busy_numbers: Arc<AtomicUsize>,
    stopped: Arc<AtomicBool>,
    threads: Vec<JoinHandle<()>>,
}

impl Load {
    /// Returns once numbers are flowing.
    #[track_caller]
    pub fn on(trial: &Trial, server: &Server) -> Self {
        let port = Arc::new(server.port.into());
        let mut load = Self { port, busy_numbers: Arc::default(), stopped: Arc::default(), threads: Vec::new() };
        for _ in 0..3 {
            load.every(trial, trial.pace, |_| vec![BUSY.into()]);
        }
        load.every(trial, Duration::from_millis(500), |turn| vec![format!("quiet{}", turn % 4)]);
        load.every(trial, trial.new_every, |turn| vec![format!("new{turn}")]);
        if let crowd @ 1.. = trial.crowd {
            load.every(trial, Duration::from_secs(2), move |turn| {
                (turn..turn + crowd).map(|tenant| format!("tenant{tenant}")).collect()
            });
        }
        load.flow(100);
        load
    }

    /// Turns count from the start of the trial, so that loads on two primaries call the same series at the same time.
    fn every(&mut self, trial: &Trial, pause: Duration, series: impl Fn(usize) -> Vec<String> + Send + 'static) {
        let mut caller = Caller::at(trial, self.port.clone());
        let (started, stopped, busy_numbers) = (trial.started, self.stopped.clone(), self.busy_numbers.clone());
        let turn_now = move || started.elapsed().div_duration_f64(pause) as u32;
        self.threads.push(spawn(move || {
            let mut turn = turn_now();
            while !stopped.load(SeqCst) {
                let series = series(turn as usize);
                let is_busy = series == [BUSY];
                if caller.call(&series).is_empty() && is_busy {
                    busy_numbers.fetch_add(1, SeqCst);
                }
                // A busy caller makes up for a short delay, which keeps its rate steady on a loaded machine.
                turn = (turn + 1).max(turn_now().saturating_sub(if is_busy { 20 } else { 0 }));
                park_timeout((started + pause * turn).saturating_duration_since(Instant::now()));
            }
        }));
    }

    pub fn move_to(&self, server: &Server) {
        self.port.store(server.port, SeqCst);
    }

    /// Waits for so many more numbers of the busy series.
    #[track_caller]
    pub fn flow(&self, count: usize) {
        let target = self.busy_numbers.load(SeqCst) + count;
        wait_until("numbers flow", || self.busy_numbers.load(SeqCst) >= target);
    }

    /// Ends the load once numbers flow, and takes one more of every series, which shows any repeat or gap.
    #[track_caller]
    pub fn finish(self, trial: &Trial) {
        self.flow(100);
        let mut caller = Caller::at(trial, self.port.clone());
        drop(self);
        let mut left = trial.series();
        wait_until("every series is served", || {
            left = caller.call(&left);
            left.is_empty()
        });
        // While the servers are there to show their logs.
        trial.check();
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.stopped.store(true, SeqCst);
        self.threads.iter().for_each(|thread| thread.thread().unpark());
        // After a failure a caller may be waiting for a frozen server.
        if !std::thread::panicking() {
            self.threads.drain(..).for_each(|thread| thread.join().unwrap());
        }
    }
}

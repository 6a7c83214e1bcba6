//! An endless supply of calls. In a command, `#` is one of the job's templates, `?` is new on every call, `@` is one
//! of many zones, and `~` is 190 bytes of text. Commands that make up one call are joined by `;`.

use crate::wire::Trip;

const ZONES: &str = "/usr/share/zoneinfo/zone1970.tab";

/// Whether the client sends `WAIT`, and if it does not pipeline, when.
#[derive(Clone, Copy, PartialEq)]
pub enum Wait {
    Never,
    After,
    Along,
}

pub struct Job {
    pub name: &'static str,
    /// How many numbers one call issues.
    pub numbers: u64,
    commands: String,
    templates: u64,
    wait: Wait,
    zones: Vec<String>,
    calls: u64,
}

impl Job {
    pub fn new(name: &'static str, commands: &str) -> Self {
        let table = std::fs::read_to_string(ZONES).expect(ZONES);
        let zones = table.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split('\t').nth(2));
        let (commands, zones) = (commands.replace('~', &"tenant-42/".repeat(19)), zones.map(String::from).collect());
        Self { name, numbers: 1, commands, templates: 1, wait: Wait::Never, zones, calls: 0 }
    }

    pub fn over(self, templates: u64) -> Self {
        Self { templates, ..self }
    }

    pub fn issuing(self, numbers: u64) -> Self {
        Self { numbers, ..self }
    }

    pub fn waiting(self, wait: Wait) -> Self {
        // The two ways to wait share a server, and must not share their new keys.
        Self { wait, calls: if wait == Wait::Along { 100_000_000 } else { 0 }, ..self }
    }

    /// The commands of the next calls.
    pub fn take(&mut self, calls: u64) -> Vec<String> {
        self.calls += calls;
        let call = |call: u64| {
            // A stride that meets every template once in each pass, in no order that a cache would like.
            let template = call * 7_368_787 % self.templates;
            let commands = self.commands.replace('#', &template.to_string()).replace('?', &call.to_string());
            let commands = commands.replace('@', &self.zones[template as usize % self.zones.len()]);
            commands.split(';').map(String::from).collect::<Vec<_>>()
        };
        (self.calls - calls..self.calls).flat_map(call).collect()
    }

    /// The round trips of the next pipeline. Without pipelining, each command is one.
    pub fn trips(&mut self, depth: u64) -> Vec<Trip> {
        let mut commands = self.take(depth);
        commands.extend((self.wait != Wait::Never).then(|| "WAIT 1 0".into()));
        let together = if depth == 1 && self.wait != Wait::Along { 1 } else { commands.len() };
        commands.chunks(together).map(Trip::redis).collect()
    }
}

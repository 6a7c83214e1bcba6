//! What the module counts for `INFO seqno` and writes to the log.

use std::time::{Duration, Instant};

use crate::host::{Context, Level};
use crate::rule::Figures;
use crate::serial::error::Code;

/// Something that is counted each time and logged at most ten times in ten seconds.
#[derive(Default)]
pub struct Logged {
    count: i64,
    since: Option<Instant>,
    lines: u32,
}

impl Logged {
    #[cold]
    pub fn note(&mut self, context: &Context, message: impl FnOnce() -> String) {
        const MOST_LINES: u32 = 10;
        self.count += 1;
        if self.since.is_none_or(|since| since.elapsed() > Duration::from_secs(10)) {
            (self.since, self.lines) = (Some(Instant::now()), 0);
        }
        if self.lines < MOST_LINES {
            self.lines += 1;
            let pause = if self.lines == MOST_LINES {
                " (no more of these for a few seconds; INFO seqno counts them)"
            } else {
                ""
            };
            context.log(Level::Warning, &(message() + pause));
        }
    }
}

#[derive(Default)]
pub struct Stats {
    pub issued: i64,
    pub replays: i64,
    refusals: [i64; Code::ALL.len()],
    pub heals: Logged,
    pub skips: Logged,
    pub width_warnings: Logged,
    pub ledger_errors: Logged,
    pub calls_waited: i64,
    pub wait_microseconds: i64,
    pub calls_unwaited: i64,
    pub ledger_bytes: i64,
    pub ledger_last_sync: i64,
}

impl Stats {
    pub fn count_refusal(&mut self, code: Code) {
        self.refusals[code as usize] += 1;
    }

    pub fn figures(&self, rule: &Figures, calls_waiting: usize) -> Vec<(String, i64)> {
        let figures = [
            ("issued", self.issued),
            ("token_replays", self.replays),
            ("heals", self.heals.count),
            ("skips", self.skips.count),
            ("width_warnings", self.width_warnings.count),
            ("counters", rule.counters.into()),
            ("counters_near_full", rule.near_full.into()),
            ("calls_waiting", calls_waiting as i64),
            ("calls_waited", self.calls_waited),
            ("wait_microseconds", self.wait_microseconds),
            ("calls_unwaited", self.calls_unwaited),
            ("replicas", rule.replicas as i64),
            ("replicas_overdue", rule.replicas_overdue as i64),
            ("caught_up", rule.is_caught_up.into()),
            ("stale", rule.is_stale.into()),
            ("blanket", rule.has_blanket.into()),
            ("ledger_bytes", self.ledger_bytes),
            ("ledger_last_sync", self.ledger_last_sync),
            ("ledger_overdue", rule.is_disk_overdue.into()),
            ("ledger_errors", self.ledger_errors.count),
        ];
        let refusals =
            Code::ALL.map(|code| (format!("refused_{}", code.word().to_lowercase()), self.refusals[code as usize]));
        figures.map(|(name, figure)| (name.into(), figure)).into_iter().chain(refusals).collect()
    }
}

//! What a replica can tell, from the commands that it sees, about the promotion that may follow them.

use std::time::{Duration, Instant};

use super::keyspace::counter_value;
use super::nodes::Nodes;
use super::tokens::claim_of;
use crate::host::stream::SET_AHEAD_OF_MARK;
use crate::host::{Argv, Context, Text};
use crate::rule::{Handover, UnsentKey};

/// A cluster gives a manual failover up after this long.
const CLUSTER_FAILOVER_LASTS: Duration = Duration::from_secs(5);
/// A primary sends a message long before it has written this many keys.
const MOST_UNSENT: usize = 100_000;

/// A command that announces a planned failover. It may yet be refused.
enum Notice {
    /// `PSYNC id offset FAILOVER`, from a primary that has stopped serving.
    Psync(i64),
    Cluster(Instant),
}

#[derive(Default)]
pub struct Succession {
    notice: Option<Notice>,
    /// The counters and tokens that the primary has written since its last message. A pause may keep it from sending another.
    unsent: Vec<Vec<u8>>,
    /// Whether the data that was last loaded has a marker key.
    pub has_marker: bool,
    /// Since when the link has been up, with no marks arriving in bulk.
    calm_since: Option<Instant>,
}

impl Succession {
    /// True if the command may promote this server.
    pub fn see(&mut self, Argv(words): Argv) -> bool {
        let is = |at: usize, word: &str| words[at].bytes().eq_ignore_ascii_case(word.as_bytes());
        self.forget_psync();
        match words {
            [name, key, _, ..]
                if name.bytes() == SET_AHEAD_OF_MARK.to_bytes()
                    && self.unsent.len() < MOST_UNSENT
                    && key.bytes().len() <= u16::MAX.into() =>
            {
                self.unsent.push(key.bytes().into());
            }
            [_, _, offset, _] if is(0, "PSYNC") && is(3, "FAILOVER") => {
                self.notice = String::from_utf8_lossy(offset.bytes()).parse().ok().map(Notice::Psync);
            }
            [_, _, rest @ ..] if is(0, "CLUSTER") && is(1, "FAILOVER") => {
                self.notice = rest.is_empty().then(|| Notice::Cluster(Instant::now()));
            }
            _ => {}
        }
        words.len() > 1 && ["REPLICAOF", "SLAVEOF", "CLUSTER"].iter().any(|name| is(0, name))
    }

    /// A `PSYNC` promotes at once or not at all.
    pub fn forget_psync(&mut self) {
        self.notice.take_if(|notice| matches!(notice, Notice::Psync(_)));
    }

    pub fn forget_unsent(&mut self) {
        self.unsent.clear();
    }

    pub fn note_link(&mut self, is_calm: bool) {
        self.calm_since = is_calm.then(|| self.calm_since.unwrap_or_else(Instant::now));
    }

    /// A primary without the module, or on release 0.1, never says that a replica has all there is to have.
    pub fn has_all_of_plain_primary(&self) -> bool {
        !self.has_marker && self.calm_since.is_some_and(|since| since.elapsed() > Duration::from_secs(1))
    }

    /// For a server that has just been promoted.
    pub fn conclude(mut self, context: &Context) -> (Handover, Vec<UnsentKey>) {
        let mut is_planned = self.unsent.len() < MOST_UNSENT
            && match self.notice {
                Some(Notice::Psync(offset)) => {
                    context.info(c"replication").number("second_repl_offset") == Some(offset)
                }
                Some(Notice::Cluster(at)) => {
                    context.is_cluster()
                        && at.elapsed() < CLUSTER_FAILOVER_LASTS
                        && !Nodes::read(context).has_failing_primary()
                }
                None => false,
            };
        self.unsent.sort_unstable();
        self.unsent.dedup();
        let mut keys = Vec::new();
        for key in self.unsent {
            // The filter is not told a command's database.
            let (name, before) = (Text::new(&key), keys.len());
            for database in (0..).take_while(|&database| context.select(database)) {
                let unsent = |(value, expiry)| UnsentKey { database, key: key.clone(), value, expiry, ttl: 0 };
                keys.extend(counter_value(context, &name).map(unsent));
                keys.extend(claim_of(context, &name).map(|claim| claim.counter));
            }
            is_planned &= keys.len() > before;
        }
        (if is_planned { Handover::Planned } else { Handover::Unplanned }, keys)
    }
}

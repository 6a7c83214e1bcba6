//! The replicas as keepers: sends them the rule's messages, asks for acknowledgements and reads those from `INFO`.

use std::ffi::CStr;

use crate::host::Context;
use crate::rule::clock::{Now, SECOND};
use crate::rule::{Link, Rule};

/// How a primary's messages reach its replicas: the command, and the version of the entries that follow it.
pub const MARKS_COMMAND: &CStr = c"seqno.marks";
pub const MARKS_VERSION: &CStr = c"2";

#[derive(Default)]
pub struct Replicas {
    full_syncs: i64,
    /// Until the server has a backlog, no replica can miss a message.
    has_backlog: bool,
    /// Until when, on the steady clock, a replica that may be joining is watched more closely than on each tick.
    greets_until: i64,
    has_question: bool,
}

impl Replicas {
    /// For when a replica has come online, or may be about to.
    pub fn expect_one(&mut self, context: &Context, now: Now) {
        self.full_syncs = context.info(c"stats").number("sync_full").unwrap_or(0);
        self.has_backlog = context.info(c"replication").number("repl_backlog_active") != Some(0);
        self.greets_until = now.steady + SECOND;
    }

    pub fn is_greeting(&self, now: Now) -> bool {
        now.steady < self.greets_until
    }

    pub fn observe(&self, context: &Context, rule: &mut Rule, now: Now) {
        let info = context.info(c"replication");
        let links: Vec<_> = (0..).map_while(|at| info.text(&format!("slave{at}"))).filter_map(parse_link).collect();
        rule.observe(&links, self.full_syncs, now);
    }

    /// For a callback that may write, and that has replicated nothing else.
    pub fn send(&self, context: &Context, rule: &mut Rule) {
        if let Some(message) = rule.message().filter(|_| self.has_backlog) {
            context.tell_replicas(MARKS_COMMAND, MARKS_VERSION, &message);
        }
    }

    /// Answers whether `before_sleep` has anything to do.
    pub fn prepare_question(&mut self, rule: &Rule, is_tick: bool, now: Now) -> bool {
        self.has_question |= rule.has_question(is_tick);
        self.has_question || self.awaits_answer(rule, now)
    }

    fn awaits_answer(&self, rule: &Rule, now: Now) -> bool {
        rule.awaits_replicas() || rule.has_joining_replica() && self.is_greeting(now)
    }

    /// Comes after the callback that sent the last message, so the offset includes it.
    pub fn before_sleep(&mut self, context: &Context, rule: &mut Rule, now: Now) {
        if std::mem::take(&mut self.has_question) && !rule.is_replica() {
            rule.note_question(context.info(c"replication").number("master_repl_offset").unwrap_or(i64::MAX), now);
            if context.may_write() {
                context.ask_replicas();
            }
        } else if self.awaits_answer(rule, now) {
            self.observe(context, rule, now);
        }
    }
}

fn parse_link(line: &str) -> Option<Link> {
    let field = |name: &str| line.split(',').find_map(|field| field.strip_prefix(name)?.strip_prefix('='));
    Some(Link {
        address: (field("ip")?.into(), field("port")?.parse().ok()?),
        is_online: field("state")? == "online",
        offset: field("offset")?.parse().ok()?,
        lag: field("lag")?.parse().ok()?,
    })
}

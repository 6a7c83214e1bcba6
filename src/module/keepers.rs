//! The rule together with what waits on it: the disk, the held replies and the clock.

use std::time::Duration;

use super::clock::Clock;
use super::disk::Disk;
use super::replies::Replies;
use super::stats::Stats;
use crate::host::Context;
use crate::rule::clock::Now;
use crate::rule::{Batch, Rule};
use crate::serial::error::Result;

/// How long a command that cannot be held may stop the whole server for the disk.
pub const LONGEST_BLOCK: Duration = Duration::from_millis(100);

pub struct Keepers {
    pub rule: Rule,
    pub(super) disk: Disk,
    pub(super) replies: Replies,
    pub(super) clock: Clock,
    pub(super) stats: Stats,
    /// Whether a command has left work that should not wait for the next tick.
    pub(super) has_urgent_work: bool,
}

impl Keepers {
    /// Answers the batch that a reply has to be held for. A call that cannot be held waits for the disk here.
    #[inline]
    pub(super) fn wait_or_hold(&mut self, context: &Context, wait: Option<Batch>) -> Result<Option<Batch>> {
        match wait {
            Some(batch) if !context.can_wait() => self.block_for_disk(context, batch).map(|()| None),
            wait => Ok(wait),
        }
    }

    fn block_for_disk(&mut self, context: &Context, batch: Batch) -> Result<()> {
        let before = self.clock.read(context);
        let is_written = self.disk.wait_for(batch, LONGEST_BLOCK, &mut self.rule, before);
        let now = self.clock.read(context);
        self.has_urgent_work = true;
        self.rule.note_on_disk(self.disk.confirmed(), now);
        if !is_written {
            return Err(self.rule.give_up_on(batch, now));
        }
        self.stats.calls_unwaited += i64::from(batch > self.rule.confirmed());
        Ok(())
    }

    /// Replies once the keepers have confirmed `wait`.
    pub fn reply_after(
        &mut self,
        context: &Context,
        wait: Option<Batch>,
        reply: impl Fn(&Context) + 'static,
    ) -> Result<()> {
        match self.wait_or_hold(context, wait)? {
            Some(batch) => {
                let running = self.rule.running(self.clock.read_for_call(context));
                self.replies.hold(context, batch, running, Box::new(reply));
            }
            None => reply(context),
        }
        Ok(())
    }

    /// Takes in what the disk has confirmed, and sends the replies that are due.
    pub(super) fn release(&mut self, now: Now) {
        self.rule.note_on_disk(self.disk.confirmed(), now);
        self.replies.release(&mut self.rule, &mut self.stats, now);
    }
}

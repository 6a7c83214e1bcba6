//! Replies that are held until the keepers have confirmed them.

use hashbrown::HashMap;

use super::stats::Stats;
use crate::host::{Context, Held};
use crate::rule::clock::Now;
use crate::rule::{Batch, Id, PATIENCE, Rule};

struct Waiting {
    client: Held,
    reply: Box<dyn Fn(&Context)>,
    batch: Batch,
    /// On the running clock.
    since: i64,
}

#[derive(Default)]
pub struct Replies {
    /// Oldest first.
    waiting: Vec<Waiting>,
    /// The `ONCE` tokens whose numbers are not confirmed yet.
    pub tokens: HashMap<Id, Batch>,
    released_to: Batch,
}

impl Replies {
    pub fn len(&self) -> usize {
        self.waiting.len()
    }

    pub fn hold(&mut self, context: &Context, batch: Batch, running: i64, reply: Box<dyn Fn(&Context)>) {
        self.waiting.push(Waiting { client: Held::new(context), reply, batch, since: running });
    }

    /// Answers the calls that are confirmed, and refuses those that have waited too long.
    pub fn release(&mut self, rule: &mut Rule, stats: &mut Stats, now: Now) {
        let (confirmed, running) = (rule.confirmed(), rule.running(now));
        let is_late = |call: &Waiting| running - call.since > PATIENCE;
        if std::mem::replace(&mut self.released_to, confirmed) == confirmed
            && !self.waiting.first().is_some_and(is_late)
        {
            return;
        }
        self.tokens.retain(|_, batch| *batch > confirmed);
        for call in self.waiting.extract_if(.., |call| call.batch <= confirmed || is_late(call)) {
            stats.calls_waited += 1;
            stats.wait_microseconds += running - call.since;
            if call.batch <= confirmed {
                call.client.answer(call.reply);
            } else {
                let error = rule.give_up_on(call.batch, now);
                stats.count_refusal(error.code);
                call.client.answer(Box::new(move |context| context.reply_error(&error)));
            }
        }
    }

    /// For a server that has become a replica. Redis has by then answered its blocked clients with the same code.
    pub fn refuse_all(&mut self) {
        self.tokens.clear();
        for call in self.waiting.drain(..) {
            let refusal = "UNBLOCKED this server has become a replica: call the primary";
            call.client.answer(Box::new(move |context| context.reply_error(refusal)));
        }
    }
}

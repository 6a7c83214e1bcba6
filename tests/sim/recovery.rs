//! The end of a schedule: the faults stop, and service has to return by itself.

use crate::commands::Command;
use crate::env::TICKS_A_SECOND;
use crate::rule::clock::SECOND;
use crate::serial::error::Code;
use crate::server::{Server, Until};
use crate::world::World;

/// Enough for a full sync, a slot's move and the wait for a silent replica, one after the other.
const LONGEST_RECOVERY: usize = 30 * TICKS_A_SECOND as usize;

impl World {
    pub fn recover(&mut self) {
        trace!(self.env, "the faults end");
        let ended_at = self.env.time;
        for server in &mut self.servers {
            server.until = Until { clock_stands: server.until.clock_stands, ..Until::default() };
            server.process.peers.iter_mut().for_each(|peer| peer.lingers_until = 0);
        }
        self.hurry_supervisors();
        self.run_rounds(1);

        let mut unserved: Vec<_> = (0..self.env.counters.series.len()).map(|series| (series, None)).collect();
        for _ in 0..LONGEST_RECOVERY / 2 {
            unserved.retain_mut(|(series, called)| {
                let is_served = called.is_some_and(|it| self.env.history.story(it).last_answered_at > ended_at);
                !is_served && self.call_again(*series, called)
            });
            self.run_rounds(2);
            if unserved.is_empty() && self.behind().is_none() {
                return;
            }
        }
        panic!(
            "{} s after the last fault, series {unserved:?} get no number, and server {:?} is not caught up or has no ledger",
            (self.env.time - ended_at) / SECOND,
            self.behind()
        );
    }

    /// False if the counter refuses for a reason of its own.
    fn call_again(&mut self, series: usize, called: &mut Option<usize>) -> bool {
        let id = self.shards[self.slot_shards[self.env.counters.series[series].tag]].primary;
        let (env, server) = (&mut self.env, &mut self.servers[id]);
        let counter = *called.insert(env.counters.at(series, server.now(env).wall));
        let command = Command::Next { counter, count: 1, has_token: false, is_script: false };
        !server.is_running(env)
            || server.command(command, env).err().is_none_or(|error| matches!(error.code, Code::TryAgain | Code::Stale))
    }

    fn behind(&self) -> Option<usize> {
        let is_caught_up = |server: &Server| {
            server.process.rule.figures(server.now(&self.env)).is_caught_up
                || server.may_have_been_spared_export(&self.env)
        };
        self.servers
            .iter()
            .position(|server| !server.is_up || !is_caught_up(server) || server.mount.0.borrow().is_deleted)
    }
}

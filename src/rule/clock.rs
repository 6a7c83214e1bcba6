//! The clocks that the rule is given, and those that it derives from them.

use crate::serial::calendar::Time;

pub const MILLISECOND: i64 = 1000;
pub const SECOND: i64 = 1_000_000;

/// One reading of the server's two clocks.
#[derive(Clone, Copy, Debug)]
pub struct Now {
    pub wall: Time,
    /// Microseconds from any start, on a clock that nobody can set.
    pub steady: i64,
}

/// The wall clock beside the ledger's age: the seconds for which a server has had the ledger open. A lifetime ends
/// only when both say so, since a wall clock that jumps ahead is not idle time.
#[derive(Clone, Copy)]
pub struct Date {
    pub wall: Time,
    pub age: u32,
}

/// Counts the time during which the server ran. A frozen server could hear no answer, so it must not give up on one.
pub struct RunningClock {
    running: i64,
    ticked_at: i64,
    /// The most that counts between two ticks.
    longest_step: i64,
}

impl RunningClock {
    pub fn new(now: Now) -> Self {
        Self { running: 0, ticked_at: now.steady, longest_step: 250 * MILLISECOND }
    }

    pub fn read(&self, now: Now) -> i64 {
        self.running + (now.steady - self.ticked_at).min(self.longest_step)
    }

    /// Whether the last tick is so long ago that anything may have happened unseen.
    pub fn was_frozen(&self, now: Now) -> bool {
        now.steady - self.ticked_at > SECOND + self.longest_step
    }

    /// After a freeze.
    pub fn resume(&mut self, now: Now) {
        (self.running, self.ticked_at) = (self.read(now), now.steady);
    }

    /// `period` is the time that is meant to pass between ticks.
    pub fn tick(&mut self, now: Now, period: i64) {
        self.resume(now);
        self.longest_step = (period * 5 / 2).max(250 * MILLISECOND);
    }
}

/// Seconds as a mark stores them.
pub fn clamp(second: i64) -> u32 {
    second.clamp(0, u32::MAX.into()) as u32
}

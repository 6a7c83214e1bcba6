//! Reads the two clocks that the rule is given.

use std::time::Instant;

use crate::host::Context;
use crate::rule::clock::Now;
use crate::serial::calendar::Time;

/// A call reads the steady clock only if the wall clock has moved by this many microseconds, either way.
const PRECISION: u64 = 50;

pub struct Clock {
    started: Instant,
    last: Now,
}

impl Clock {
    pub fn new() -> Self {
        Self { started: Instant::now(), last: Now { wall: Time(0), steady: 0 } }
    }

    pub fn read(&mut self, context: &Context) -> Now {
        self.last = Now { wall: context.now(), steady: self.started.elapsed().as_micros() as i64 };
        self.last
    }

    #[inline]
    pub fn read_for_call(&mut self, context: &Context) -> Now {
        let wall = context.now();
        if wall.0.abs_diff(self.last.wall.0) > PRECISION {
            self.last = Now { wall, steady: self.started.elapsed().as_micros() as i64 };
        }
        Now { wall, ..self.last }
    }
}

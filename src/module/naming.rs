//! Marks from version 1 hold only a hash of their key. A walk over the keyspace finds their names, without which they
//! could be neither listed nor handed over with their slot.

use std::time::{Duration, Instant};

use crate::host::Context;
use crate::host::key::Scan;
use crate::rule::{Name, Rule};

const LONGEST_STEP: Duration = Duration::from_millis(5);

pub struct Naming {
    database: u32,
    scan: Scan,
}

impl Naming {
    pub fn begin(rule: &Rule) -> Option<Self> {
        rule.has_nameless_marks().then(|| Self { database: 0, scan: Scan::new() })
    }

    /// False when the walk is over.
    pub fn step(&mut self, context: &Context, rule: &mut Rule) -> bool {
        let started = Instant::now();
        while rule.has_nameless_marks() && context.select(self.database) {
            if started.elapsed() > LONGEST_STEP {
                return true;
            }
            if !self.scan.step(context, |key| rule.name_mark(Name::new(self.database, key))) {
                *self = Self { database: self.database + 1, scan: Scan::new() };
            }
        }
        false
    }
}

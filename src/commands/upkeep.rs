//! The work between calls, in steps small enough not to hold the server.

use std::time::{Duration, Instant};

use super::counters::Counters;
use super::marks;
use crate::host::events::Event;
use crate::host::key::Scan;
use crate::host::{Context, Text};
use crate::ledger::{Id, Update};

/// A megabyte of marks.
const SEGMENTS_PER_STEP: usize = 4;
const SCAN_STEP: Duration = Duration::from_millis(5);

pub struct Upkeep {
    /// The ledger's next segment to send to replicas.
    export: Option<usize>,
    /// The database whose keys are being raised to their marks. A slot that moves takes only its keys along.
    scan: Option<(u32, Scan)>,
}

impl Upkeep {
    /// The work due after a load or a promotion.
    pub fn new(context: &Context, counters: &Counters) -> Self {
        let needs_scan = context.is_cluster() && counters.ledger.figures().counters > 0;
        Self { export: counters.has_had_replica.then_some(0), scan: needs_scan.then(|| (0, Scan::new())) }
    }

    pub fn on(&mut self, context: &Context, event: Event, counters: &mut Counters) {
        match event {
            Event::Promoted => {
                (counters.is_replica, counters.has_had_replica) = (false, true);
                counters.ledger.take_over(context.now());
                *self = Self::new(context, counters);
            }
            Event::Demoted => counters.is_replica = true,
            Event::ReplicaOnline => (counters.has_had_replica, self.export) = (true, Some(0)),
            Event::Tick => {
                if let Err(error) = counters.ledger.tick(context.now()) {
                    counters
                        .stats
                        .ledger_errors
                        .note(context, || format!("the ledger could not be synced ({error}): check its disk"));
                }
                self.export_step(context, counters);
                self.scan_step(context, counters);
            }
            Event::Shutdown => {}
        }
    }

    fn export_step(&mut self, context: &Context, counters: &mut Counters) {
        let Some(first) = self.export.filter(|_| context.may_write()) else { return };
        for segment in first..first + SEGMENTS_PER_STEP {
            self.export = counters.ledger.export(segment).map(|marks| {
                marks::send(context, Update::Raise, &marks);
                segment + 1
            });
        }
    }

    fn scan_step(&mut self, context: &Context, counters: &mut Counters) {
        if self.scan.is_none() || !context.may_write() {
            return;
        }
        let (started, now) = (Instant::now(), context.now());
        while let Some((database, scan)) = self.scan.as_mut().filter(|_| started.elapsed() < SCAN_STEP) {
            if !context.select(*database) {
                self.scan = None;
                break;
            }
            // Keys may not be written from within a scan.
            let mut marked = Vec::new();
            let more = scan.step(context, |name| {
                let found = counters.ledger.find(Id::new(*database, name), None, now);
                marked.extend(found.mark.map(|_| (Text::new(name), found)));
            });
            for (name, found) in marked {
                if let Err(error) = counters.heal(context, &name, &found) {
                    counters
                        .stats
                        .ledger_errors
                        .note(context, || format!("a key was not raised to its mark: {}", error.message));
                }
            }
            if !more {
                self.scan = Some((*database + 1, Scan::new()));
            }
        }
    }
}

//! The module's state, from load to unload.

use super::counters::Counters;
use super::plan::Plan;
use super::settings::{self, Settings};
use super::upkeep::Upkeep;
use crate::host::entry::Global;
use crate::host::events::{Event, Listener};
use crate::host::{Context, Level};
use crate::ledger::{Ledger, Start};
use crate::serial::error::{Quoted, Result, invalid};

static MODULE: Global<Option<Module>> = Global::new(None);

pub struct Module {
    pub(super) plan: Plan,
    pub(super) counters: Counters,
    /// The text of the present call's numbers. It is kept to spare an allocation on each call.
    pub(super) printed: Vec<u8>,
    upkeep: Upkeep,
}

impl Module {
    pub fn start(context: &Context, settings: &Settings) -> Result<()> {
        let now = context.now();
        let path = settings.ledger_file.as_deref();
        let place = path.map_or("in memory only".into(), |path| format!("{path:?}"));
        let (ledger, start) =
            Ledger::open(path, settings.limits, now).map_err(|fault| invalid!("the ledger {place} {fault}"))?;

        let (zone, counters) =
            (Quoted(settings.zone.name(now.second()).as_bytes()).to_string(), ledger.figures().counters);
        context.log(Level::Notice, &format!("time zone {zone}; ledger {place}, with {counters} counters"));
        if start == Start::PowerCut {
            context.log(Level::Warning, "the machine went down with the ledger open: counters skip to their ceilings");
        }
        let counters = Counters::new(context, ledger);
        let module = Self {
            plan: Plan::new(context, settings.zone.clone()),
            upkeep: Upkeep::new(context, &counters),
            counters,
            printed: Vec::new(),
        };
        *MODULE.borrow(context).expect("nothing else runs during a load") = Some(module);
        Ok(())
    }

    pub fn stop(context: &Context) {
        let module = MODULE.borrow(context).and_then(|mut module| module.take());
        settings::release(context);
        if let Some(Err(error)) = module.map(|module| module.counters.ledger.close()) {
            context.log(
                Level::Warning,
                &format!("the ledger could not be synced ({error}): after a reboot, counters will skip"),
            );
        }
    }

    /// `None` before the start, after the stop, and within another call.
    #[inline(always)]
    pub(super) fn with<T>(context: &Context, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        MODULE.borrow(context)?.as_mut().map(work)
    }

    /// Runs a command, and counts its refusal.
    #[inline(always)]
    pub(super) fn run(context: &Context, command: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        Self::with(context, |module| {
            command(module).inspect_err(|error| module.counters.stats.count_refusal(error.code))
        })
        .unwrap_or_else(|| {
            Err(invalid!("seqno was called from within one of its own calls: call it once that has ended"))
        })
    }
}

impl Listener for Module {
    fn on(context: &Context, event: Event) {
        match event {
            Event::Shutdown => Self::stop(context),
            _ => _ = Self::with(context, |module| module.upkeep.on(context, event, &mut module.counters)),
        }
    }

    fn figures(context: &Context) -> Vec<(String, i64)> {
        Self::with(context, |module| module.counters.stats.figures(&module.counters.ledger.figures()))
            .unwrap_or_default()
    }
}

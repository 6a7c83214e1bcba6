//! The module's state, and the ways into it: commands and events.

use super::clock::Clock;
use super::counters::{Command, Counters};
use super::disk::Disk;
use super::issuing;
use super::keepers::{Keepers, LONGEST_BLOCK};
use super::plan::Plan;
use super::replicas::MARKS_VERSION;
use super::settings::{self, Settings};
use super::upkeep::Upkeep;
use crate::host::entry::Global;
use crate::host::events::{self, Event, Listener};
use crate::host::key::Access;
use crate::host::{Argv, Context, Level, cluster};
use crate::rule::{Limits, RECORD_BYTES, Rule};
use crate::serial::calendar::Calendar;
use crate::serial::counter::Ttl;
use crate::serial::error::{Quoted, Result, invalid};
use crate::serial::request::Name;
use crate::serial::zone::Zone;

static MODULE: Global<Option<Module>> = Global::new(None);

pub struct Module {
    pub counters: Counters,
    plan: Plan,
    /// The text of the present call's numbers. It is kept to spare an allocation on each call.
    printed: Vec<u8>,
    upkeep: Upkeep,
    zone: Zone,
}

impl Module {
    /// Must be the last step of a load, since nothing can undo it.
    pub fn load(context: &Context, argv: Argv) -> Result<()> {
        let Settings { zone, ledger_file, limits } = settings::load(context, argv, Self::apply)?;
        let mut clock = Clock::new();
        let now = clock.read(context);
        let mut rule = Rule::new(limits, context.is_cluster(), now);
        let place = ledger_file.as_ref().map_or("in memory only".into(), |path| format!("{path:?}"));
        let disk = ledger_file.map(|path| Disk::open(&path, events::wake::<Self>, &mut rule, now));
        let disk = disk.transpose().map_err(|fault| invalid!("the ledger {place} {fault}"))?.unwrap_or_default();

        let (name, counters) = (zone.name(now.wall.second()), rule.figures(now).counters);
        let name = Quoted(name.as_bytes());
        context.log(Level::Notice, &format!("time zone {name}; ledger {place}, with {counters} counters"));
        let keepers = Keepers {
            rule,
            disk,
            clock,
            replies: Default::default(),
            stats: Default::default(),
            has_urgent_work: false,
        };
        let (plan, upkeep) = (Plan::new(context.is_cluster(), zone.clone()), Upkeep::new::<Self>(context));
        let module = Self { counters: Counters::new(keepers), plan, printed: Vec::new(), upkeep, zone };
        *MODULE.borrow(context).expect("nothing else runs during a load") = Some(module);
        events::subscribe::<Self>(context);
        cluster::listen::<Self>(context);
        Ok(())
    }

    fn apply(context: &Context, settings: &Settings) {
        Self::with(context, |module| {
            module.zone = settings.zone.clone();
            module.plan = Plan::new(module.plan.is_cluster, settings.zone.clone());
            let limits = &mut module.counters.keepers.rule.limits;
            *limits = Limits { max_bytes: limits.max_bytes, ..settings.limits };
        });
    }

    /// `None` before the load has ended, and within another call.
    #[inline(always)]
    fn with<T>(context: &Context, work: impl FnOnce(&mut Self) -> T) -> Option<T> {
        MODULE.borrow(context)?.as_mut().map(work)
    }

    /// Runs a command, counts its refusal, and sees that what it is waiting for goes out.
    #[inline(always)]
    pub fn run(context: &Context, argv: Argv, command: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let outcome = Self::with(context, |module| {
            module.upkeep.start_once::<Self>(context, &mut module.counters.keepers);
            let outcome = command(module);
            // Without an option that has a value, only a call that is refused can hold a secret.
            if outcome.is_err() || argv.0.len() > 4 {
                hide_secret(context, argv);
            }
            let keepers = &mut module.counters.keepers;
            if std::mem::take(&mut keepers.has_urgent_work) || keepers.rule.is_in_a_hurry() {
                module.upkeep.call_soon::<Self>(context);
            }
            outcome.inspect_err(|error| keepers.stats.count_refusal(error.code))
        });
        outcome.unwrap_or_else(|| {
            Err(invalid!("seqno was called from within one of its own calls: call it once that has ended"))
        })
    }

    /// Replies with the next numbers, and with `Access::Write` takes them.
    pub fn answer(&mut self, context: &Context, argv: Argv, access: Access) -> Result<()> {
        let now = self.counters.now(context);
        self.plan.make_to_print(context, argv, now.wall)?;
        let command = Command { context, template: &argv.0[0], now, access, plan: &self.plan };
        issuing::answer(&mut self.counters, &command, argv, &mut self.printed)
    }

    /// For a command that names a counter and prints no number.
    pub fn command_on<'a>(
        &'a mut self,
        context: &'a Context,
        argv: Argv<'a>,
        (name, ttl): (Name, Ttl),
        access: Access,
    ) -> Result<(&'a mut Counters, Command<'a>)> {
        let now = self.counters.now(context);
        self.plan.make_to_name(context, &name, ttl, now.wall)?;
        Ok((&mut self.counters, Command { context, template: &argv.0[0], now, access, plan: &self.plan }))
    }

    pub fn default_calendar(&self) -> Result<Calendar> {
        Calendar::new(None, None, None, &self.zone)
    }

    /// Takes in a primary's message. `version` is an action if the primary is on release 0.1.
    pub fn receive(&mut self, context: &Context, version: &[u8], message: &[u8]) {
        let (now, keepers) = (self.counters.now(context), &mut self.counters.keepers);
        self.upkeep.succession.forget_unsent();
        let outcome = match version {
            _ if version == MARKS_VERSION.to_bytes() => keepers.rule.receive(message, now),
            action => {
                // A call sends one mark. More are part of all marks, which the replica then has yet to get.
                if message.len() > RECORD_BYTES {
                    self.upkeep.succession.note_link(false);
                }
                keepers.rule.receive_version_1(action, message, now).map(|()| None)
            }
        };
        match outcome {
            Ok(Some(batch)) => _ = keepers.disk.wait_for(batch, LONGEST_BLOCK, &mut keepers.rule, now),
            Ok(None) => {}
            Err(_) => {
                let warning = || "marks from the primary cannot be read: upgrade seqno on this replica".into();
                keepers.stats.ledger_errors.note(context, warning);
            }
        }
    }
}

/// Goes by the word alone, so that it also hides the secret of a call that is refused.
fn hide_secret(context: &Context, Argv(args): Argv) {
    for at in 1..args.len() {
        if args[at - 1].bytes().eq_ignore_ascii_case(b"SCRAMBLE") {
            context.redact(at);
        }
    }
}

impl Listener for Module {
    fn on(context: &Context, event: Event) {
        Self::with(context, |module| module.upkeep.on::<Self>(context, event, &mut module.counters.keepers));
    }

    fn figures(context: &Context) -> Vec<(String, i64)> {
        let figures = |module: &mut Self| {
            let Keepers { rule, clock, stats, replies, .. } = &mut module.counters.keepers;
            let mut figures = rule.figures(clock.read(context));
            figures.is_caught_up |= !figures.is_stale
                && rule.follows_plain_primary()
                && module.upkeep.succession.has_all_of_plain_primary();
            stats.figures(&figures, replies.len())
        };
        Self::with(context, figures).unwrap_or_default()
    }
}

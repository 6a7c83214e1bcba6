//! The four settings.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use crate::host::config::{self, Setting};
use crate::host::entry::Global;
use crate::host::{Argv, Context};
use crate::rule::Limits;
use crate::serial::error::{Quoted, Result, invalid};
use crate::serial::request::Args;
use crate::serial::zone::Zone;

#[derive(Clone, Default)]
pub struct Settings {
    pub zone: Zone,
    pub ledger_file: Option<PathBuf>,
    pub limits: Limits,
}

static SETTINGS: Global<Option<Settings>> = Global::new(None);
/// Whom to tell of a change.
static LISTENER: Global<fn(&Context, &Settings)> = Global::new(|_, _| {});

static TABLE: [Setting; 4] = [
    Setting {
        name: c"timezone",
        default: "local",
        fixed_at_start: false,
        apply: |context, value| {
            let zone = Zone::parse([value].into_iter().take_text("seqno.timezone")?, "seqno.timezone")?;
            change(context, |settings| settings.zone = zone)
        },
    },
    Setting {
        name: c"ledger-file",
        default: "seqno.ledger",
        fixed_at_start: true,
        apply: |context, value| {
            // The server has already changed into its `dir`.
            let path = (!value.is_empty()).then(|| std::path::absolute(OsStr::from_bytes(value))).transpose();
            let path =
                path.map_err(|error| invalid!("seqno.ledger-file {} cannot be found: {error}", Quoted(value)))?;
            change(context, |settings| settings.ledger_file = path)
        },
    },
    Setting {
        name: c"failover-window",
        default: "15",
        fixed_at_start: false,
        apply: |context, value| {
            let seconds = [value].into_iter().take_number("seqno.failover-window", 0, 3600)?;
            change(context, |settings| settings.limits.window = seconds as u32)
        },
    },
    Setting {
        name: c"max-counters",
        default: "10000000",
        fixed_at_start: false,
        apply: |context, value| {
            let counters = [value].into_iter().take_number("seqno.max-counters", 1, 1_000_000_000)?;
            change(context, |settings| settings.limits.max_counters = counters as u32)
        },
    },
];

fn change(context: &Context, edit: impl FnOnce(&mut Settings)) -> Result<()> {
    let mut settings = SETTINGS.borrow(context).expect("applying a setting does not reach another");
    let settings = settings.get_or_insert_default();
    edit(settings);
    LISTENER.borrow(context).expect("applying a setting does not reach another")(context, settings);
    Ok(())
}

/// Pairs of name and value after `loadmodule` stand in for the defaults, so `redis.conf` and `CONFIG REWRITE` win.
pub fn load(context: &Context, argv: Argv, on_change: fn(&Context, &Settings)) -> Result<Settings> {
    *LISTENER.borrow(context).expect("nothing else runs during a load") = on_change;
    let mut defaults = TABLE.each_ref().map(|setting| (setting, setting.default));
    let mut args = argv.bytes();
    while let Some(word) = args.next() {
        let name = word.to_ascii_lowercase();
        let name = name.strip_prefix(b"seqno.").unwrap_or(&name);
        let Some((_, default)) = defaults.iter_mut().find(|(setting, _)| setting.name.to_bytes() == name) else {
            return Err(invalid!(
                "{} is not a load argument: use timezone, ledger-file, failover-window or max-counters",
                Quoted(word)
            ));
        };
        let value = args.next().and_then(|value| str::from_utf8(value).ok());
        *default =
            value.ok_or_else(|| invalid!("the load argument {} lacks a value in UTF-8: give one", Quoted(word)))?;
    }
    config::register(context, &defaults)?;
    Ok(SETTINGS.borrow(context).and_then(|settings| settings.clone()).expect("registering applies every setting"))
}

//! The table of docs/guarantees.md. Each row is a test of the module, and `make faults` puts a Lua script through the
//! same. The slow rows mostly wait, so `make test-failovers` runs them side by side.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::{scope, sleep, spawn};
use std::time::Duration;

use crate::harness::{Server, wait_until};
use crate::trial::{Issuer, Trial};

struct Row {
    label: &'static str,
    trial: fn(Issuer) -> Trial,
    fault: fn(&mut Trial),
}

macro_rules! rows {
    ($($speed:ident $test:ident: $label:literal => $fault:expr,)*) => {
        pub(super) const ROWS: &[super::Row] = &[$(super::Row { label: $label, trial: rows!($speed), fault: $fault }),*];
        $(rows!($speed $test $fault);)*
    };
    (quick) => { Trial::new };
    (slow) => { Trial::unhurried };
    (quick $test:ident $fault:expr) => {
        #[test]
        fn $test() {
            Trial::new(crate::trial::Issuer::Module).survive($fault);
        }
    };
    (slow $test:ident $fault:expr) => {
        #[test]
        #[ignore = "run by make test-failovers"]
        fn $test() {
            Trial::unhurried(crate::trial::Issuer::Module).survive($fault);
        }
    };
}

mod both_primaries;
mod lost_replicas;
mod moved_slots;
mod one_server;
mod planned;
mod promotions;

fn seconds(seconds: u64) {
    sleep(Duration::from_secs(seconds));
}

/// Adds so many tenants that the blanket goes on.
fn crowd(trial: &mut Trial) {
    trial.crowd = 500;
}

fn wait_for_the_blanket(primary: &Server) {
    wait_until("the blanket is on", || primary.info("seqno_blanket") != "0");
}

/// `None` if the module broke a promise or the fault could not be staged.
fn figures(row: &Row) -> Option<String> {
    let run = |issuer| {
        spawn({
            let Row { trial, fault, .. } = *row;
            move || trial(issuer).survive(fault)
        })
    };
    let [ours, lua] = [Issuer::Module, Issuer::Script].map(run).map(|trial| trial.join().ok());
    let (ours, lua) = (ours?, lua?);
    let ours = format!("{} | {} | {} | {}", ours.duplicates.len(), ours.quiet_gap, ours.busy_gap, ours.tryagains);
    Some(format!("{ours} | {} | {}", lua.duplicates.len(), lua.busy_gap.max(lua.quiet_gap)))
}

#[test]
#[ignore = "run by make faults"]
fn table() {
    let rows = [
        planned::ROWS,
        promotions::ROWS,
        both_primaries::ROWS,
        lost_replicas::ROWS,
        moved_slots::ROWS,
        one_server::ROWS,
    ];
    let (rows, next): (Vec<_>, _) = (rows.into_iter().flatten().enumerate().collect(), AtomicUsize::new(0));
    let work =
        || std::iter::from_fn(|| rows.get(next.fetch_add(1, SeqCst))).map(|&(at, row)| (at, row.label, figures(row)));
    let mut lines: Vec<_> = scope(|scope| {
        let workers = [(); 7].map(|()| scope.spawn(|| work().collect::<Vec<_>>()));
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });
    lines.sort();
    println!("\n| Fault | Duplicates | Quiet gap | Busy gap | `TRYAGAIN` | Lua duplicates | Lua gap |");
    println!("| --- | ---: | ---: | ---: | ---: | ---: | ---: |");
    for (_, label, figures) in &lines {
        println!("| {label} | {} |", figures.as_deref().unwrap_or("failed"));
    }
    assert!(lines.iter().all(|(.., figures)| figures.is_some()));
}

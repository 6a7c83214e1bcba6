//! Counts what the schedules came to, so that the simulator cannot pass by doing nothing.

use std::fmt;

macro_rules! sights {
    ($($sight:ident),* $(,)?) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Sight { $($sight),* }
        const SIGHTS: &[Sight] = &[$(Sight::$sight),*];
    };
}

sights! {
    HeldCall, CallUnderReserve, CallByShortWay, CallUnderBlanket, NewCounterUnderBlanket, ExactCall, ScriptCall, UnwaitedScriptCall,
    CallOnOldPrimary, TokenReplay, MissedClaim, CallAfterSeed, LoweredKey, Seed, Reset, Skip, Flush,
    TryAgain, HeldTooLong, TakenBack, Full, Closed, Stale, NoRoom,
    Gap, CounterBeganAgain, LostKey, ExpiredKey,
    Start, CleanStop, Kill, PowerCut, TornWrite, FailedWrite, FailedSync, Rewrite, SnapshotInPieces, LostLedger,
    Freeze, ClockStep,
    ReplicaOnline, Promotion, FullSync, PartialSync, PlannedFailover, PromotionAfterDeath, PromotionBesidePrimary, StalePromotion,
    OldPrimaryRestarted, SentinelHello, RefusedProbe,
    SlotMove, LastSlotMoved, MarksReceived, SlotAwaited, SlotServed, LostNote, DoubledNote,
}

pub struct Reached([u64; SIGHTS.len()]);

impl Default for Reached {
    fn default() -> Self {
        Self([0; SIGHTS.len()])
    }
}

impl Reached {
    pub fn note(&mut self, sight: Sight) {
        self.0[sight as usize] += 1;
    }

    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, more)| *sum += more);
    }

    pub fn missed(&self) -> Vec<Sight> {
        SIGHTS.iter().copied().filter(|&sight| self.0[sight as usize] == 0).collect()
    }
}

impl fmt::Display for Reached {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        SIGHTS.iter().zip(self.0).try_for_each(|(sight, count)| writeln!(f, "{count:>12} {sight:?}"))
    }
}

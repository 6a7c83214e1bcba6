//! Taking turns, so that a busy moment on the machine hits every job, and the figures that come of it.

use crate::driver::{Sample, percentile};

type Figure = fn(&Sample) -> f64;

pub const COST: Figure = |sample| sample.cost;
pub const RATE: Figure = |sample| sample.rate;
pub const MEDIAN: Figure = |sample| percentile(&sample.times, 0.5);
pub const P99: Figure = |sample| percentile(&sample.times, 0.99);
pub const WAITED: Figure = |sample| sample.waited;

/// One job's sample from each round.
#[derive(Default)]
pub struct Rounds(Vec<Sample>);

impl Rounds {
    pub fn median(&self, figure: Figure) -> f64 {
        median(self.0.iter().map(figure))
    }

    /// Taken round by round, since the machine's speed drifts more from one to the next than within one.
    pub fn over(&self, other: &Self, figure: Figure) -> f64 {
        median(self.0.iter().zip(&other.0).map(|(own, other)| figure(own) / figure(other)))
    }
}

/// A first round does not count: it creates the counters, and lets the busy ones earn their reserves.
pub fn interleave<J>(jobs: &mut [J], rounds: usize, mut measure: impl FnMut(&mut J) -> Sample) -> Vec<Rounds> {
    jobs.iter_mut().for_each(|job| _ = measure(job));
    let mut all: Vec<_> = jobs.iter().map(|_| Rounds::default()).collect();
    for _ in 0..rounds {
        jobs.iter_mut().zip(&mut all).for_each(|(job, rounds)| rounds.0.push(measure(job)));
    }
    all
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

//! The one source of chance.

pub struct Dice(fastrand::Rng);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn percent(&mut self, percent: u32) -> bool {
        self.0.u32(..100) < percent
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.0.usize(..end)
    }

    pub fn between(&mut self, least: i64, most: i64) -> i64 {
        self.0.i64(least..=most)
    }

    /// Like `between`, but each order of magnitude is about as likely as the next.
    pub fn spread(&mut self, least: i64, most: i64) -> i64 {
        let low = least << self.0.u32(..=(most / least).ilog2());
        self.between(low, most.min(2 * low))
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn any<T>(&mut self, choices: impl Iterator<Item = T>) -> Option<T> {
        self.0.choice(choices.collect::<Vec<_>>())
    }

    /// Not 0.
    pub fn id(&mut self) -> u64 {
        self.0.u64(1..)
    }
}

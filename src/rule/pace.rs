//! Whether a counter is busy, and how large a reserve it has earned.

use super::clock::SECOND;

/// A counter is busy once it has had more calls than this within `STRETCH`, and until a stretch has no more.
const QUIET_CALLS: u8 = 16;
const STRETCH: i64 = 15 * SECOND;
/// The window is counted in this many parts, of which the oldest is forgotten at each review.
const PARTS: usize = 8;

/// Reserves, in hundredths of the numbers issued in the window. The promise is 200; the rest allows for late reviews.
pub const MOST: i64 = 190;
/// Low enough to stay under `MOST` when a steady counter's oldest part is forgotten.
pub const RENEWED: i64 = 165;
/// With replicas, what is left of a reserve has to outlast the wait for a silent one.
pub const LEAST_WITH_REPLICAS: i64 = 150;
pub const LEAST_ALONE: i64 = 80;

/// The part of a counter's pace that each call touches.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    /// Of a busy counter, at most the numbers that it issued within the window.
    pub issued: u32,
    /// The second at which a quiet counter's stretch began. It wraps, which at worst makes a counter busy early.
    since: u16,
    calls: u8,
    pub is_busy: bool,
}

impl Pace {
    #[inline(always)]
    pub fn count(&mut self, numbers: u32, steady: i64) {
        if !self.is_busy {
            let second = (steady / SECOND) as u16;
            if self.calls == 0 || i64::from(second.wrapping_sub(self.since)) * SECOND >= STRETCH {
                (self.since, self.calls) = (second, 0);
            }
        }
        self.calls = self.calls.saturating_add(1);
        self.is_busy |= self.calls > QUIET_CALLS;
        if self.is_busy {
            // No call more than doubles the figure, so that one large batch earns no large reserve.
            self.issued = self.issued.saturating_add(numbers.min(self.issued.saturating_add(1)));
        }
    }
}

/// The part of a busy counter's pace that only reviews touch.
pub struct History {
    pub due: i64,
    stretch_ends: i64,
    /// The numbers of each finished part, oldest first.
    parts: [u32; PARTS - 1],
}

impl History {
    /// For a counter that has just become busy.
    pub fn begin(pace: &mut Pace, steady: i64, window: i64) -> Self {
        pace.calls = 0;
        Self { due: steady + window / PARTS as i64, stretch_ends: steady + STRETCH, parts: [0; PARTS - 1] }
    }

    /// Forgets the numbers that are about to leave the window, and makes the counter quiet if it has slowed down.
    pub fn review(&mut self, pace: &mut Pace, steady: i64, window: i64) {
        let mut newest = self.parts.iter().fold(pace.issued, |rest, &part| rest.saturating_sub(part));
        while self.due <= steady && pace.issued > 0 {
            pace.issued = pace.issued.saturating_sub(self.parts[0]);
            self.parts.rotate_left(1);
            self.parts[PARTS - 2] = std::mem::take(&mut newest);
            self.due += window / PARTS as i64;
        }
        let has_slowed = steady >= self.stretch_ends && pace.calls <= QUIET_CALLS;
        if has_slowed || pace.issued == 0 {
            *pace = Pace::default();
        } else if steady >= self.stretch_ends {
            (self.stretch_ends, pace.calls) = (steady + STRETCH, 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_a_second_is_quiet_and_a_burst_is_busy() {
        let mut pace = Pace::default();
        (0..600).for_each(|second| pace.count(1, second * SECOND));
        assert!(!pace.is_busy);
        (0..17).for_each(|_| pace.count(1, 700 * SECOND));
        assert!(pace.is_busy);
        pace.count(10_000, 700 * SECOND);
        assert_eq!(pace.issued, 3);
    }

    #[test]
    fn the_figure_never_exceeds_the_window_and_ends_with_the_traffic() {
        let (mut pace, window) = (Pace { is_busy: true, ..Pace::default() }, 2 * SECOND);
        let mut history = History::begin(&mut pace, 0, window);
        for millisecond in 1..=5000 {
            pace.count(1, millisecond * 1000);
            history.review(&mut pace, millisecond * 1000, window);
            assert!(pace.issued <= 2000 && (millisecond < 2000 || pace.issued >= 1750));
        }
        history.review(&mut pace, 7 * SECOND, window);
        assert!(!pace.is_busy);
    }
}

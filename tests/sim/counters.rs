//! The series that a schedule calls, and the counters that their periods have given so far.

use std::rc::Rc;

use hashbrown::HashMap;

use crate::dice::Dice;
use crate::rule::{Id, Name, Shape};
use crate::serial::calendar::{Period, Time, Unit};
use crate::serial::counter::{Sequence, Ttl};
use crate::serial::sequence;

/// The hash tags of the keys. In a cluster, each stands for one slot.
pub const TAGS: [&str; 4] = ["a", "b", "c", "d"];

pub const SHORTEST_TTL: i64 = 5;

/// The arguments of one call site.
#[derive(Clone, Copy, Debug)]
pub struct Series {
    /// The unit of its period, with that period's seconds.
    pub unit: Option<(Unit, i64)>,
    pub ttl: Ttl,
    pub sequence: Sequence,
    pub shape: Shape,
    pub tag: usize,
}

#[derive(Clone)]
pub struct Counter {
    pub series: Series,
    pub period: Option<Period>,
    id: Id,
    key: Rc<[u8]>,
}

pub struct Counters {
    pub series: Vec<Series>,
    pub all: Vec<Counter>,
    by_period: HashMap<(usize, i64), usize>,
    by_id: HashMap<Id, usize>,
    /// Long keys make a few marks fill a log, and need several pieces to be sent.
    padding: usize,
}

impl Series {
    fn new(dice: &mut Dice) -> Self {
        let units = [(Unit::Minute, 60), (Unit::Minute, 60), (Unit::Hour, 3600), (Unit::Day, 86_400)];
        let unit = dice.percent(45).then(|| dice.pick(&units));
        let ttl =
            Ttl(dice.percent(if unit.is_some() { 85 } else { 55 }).then(|| dice.pick(&[SHORTEST_TTL, 12, 30, 3600])));
        let (start, step) = (dice.pick(&[1, 1, 1, 1, 0, 1000]), dice.pick(&[1, 1, 1, 1, 2, 7]));
        let limit = dice.percent(25).then(|| start + step * dice.spread(8, 10_000));
        let style = Some(u64::from(dice.percent(10)));
        let shape = Shape { start, step, limit, style, is_exact: dice.percent(10), zone_offset: None };
        Self { unit, ttl, sequence: sequence(start, step, limit), shape, tag: dice.below(TAGS.len()) }
    }
}

impl Counter {
    pub fn name(&self) -> Name<'_> {
        Name { id: self.id, database: 0, key: &self.key }
    }

    /// The seconds without a call after which it may begin again.
    pub fn idle_limit(&self) -> Option<i64> {
        self.series.ttl.0.filter(|_| self.period.is_none())
    }
}

impl Counters {
    pub fn new(dice: &mut Dice) -> Self {
        let count = if dice.percent(50) { dice.between(1, 6) } else { dice.between(14, 22) };
        let series = (0..count).map(|_| Series::new(dice)).collect();
        let padding = if dice.percent(5) { 14_000 } else { 0 };
        Self { series, all: Vec::new(), by_period: HashMap::new(), by_id: HashMap::new(), padding }
    }

    /// The counter that a series uses at an instant.
    pub fn at(&mut self, index: usize, time: Time) -> usize {
        let series = self.series[index];
        let period = series.unit.map(|(unit, length)| {
            let start = time.second() / length * length;
            Period { unit, start, end: start + length, occurrence: None }
        });
        let start = period.map_or(0, |period| period.start);
        *self.by_period.entry((index, start)).or_insert_with(|| {
            let key = format!("{{{}}}{index}:{start}{}", TAGS[series.tag], "-".repeat(self.padding));
            let id = Id::new(0, key.as_bytes());
            self.by_id.insert(id, self.all.len());
            self.all.push(Counter { series, period, id, key: key.as_bytes().into() });
            self.all.len() - 1
        })
    }

    pub fn are_large(&self) -> bool {
        self.padding > 0
    }

    pub fn named(&self, name: Name) -> usize {
        self.by_id[&name.id]
    }
}

//! The marker key, which shows that seqno has served the data that it is in, and names the ledger that belongs to it.
//! It is a plain string in database 0. In a cluster, a hash tag puts it into one of the node's slots.

use super::nodes::Nodes;
use crate::host::key::{Access, Key, Value};
use crate::host::{Context, Text, Write};
use crate::rule::slot::{self, SLOTS};

const NAME: &str = "seqno:served";

pub struct Marker {
    /// In a cluster, for each slot, a number that hashes to it.
    tags: Vec<u32>,
    /// The key that was last seen or written.
    present: Option<Text>,
}

impl Marker {
    pub fn new(is_cluster: bool) -> Self {
        let (mut tags, mut missing) = if is_cluster { (vec![0; SLOTS as usize], SLOTS) } else { (Vec::new(), 0) };
        for tag in 1.. {
            if missing == 0 {
                break;
            }
            let known = &mut tags[usize::from(slot::of(itoa::Buffer::new().format(tag).as_bytes()))];
            if *known == 0 {
                (*known, missing) = (tag, missing - 1);
            }
        }
        Self { tags, present: None }
    }

    fn name(&self, slot: u32) -> Text {
        let name = self.tags.get(slot as usize).map_or(NAME.into(), |tag| format!("{NAME}{{{tag}}}"));
        Text::new(name.as_bytes())
    }

    /// The value of each marker key that there is.
    pub fn read_all(&mut self, context: &Context) -> Vec<u64> {
        let (selected, mut values) = (context.database(), Vec::new());
        context.select(0);
        for slot in 0..self.tags.len().max(1) as u32 {
            let name = self.name(slot);
            if let Some(value) = read(context, &name) {
                values.push(value);
                self.present = Some(name);
            }
        }
        context.select(selected);
        values
    }

    /// Makes the data hold `wanted`, or no marker. True if that took a write.
    pub fn keep(&mut self, context: &Context, wanted: Option<u64>) -> bool {
        context.select(0);
        let held = self.present.as_ref().and_then(|name| read(context, name));
        // A marker that came with its slot serves as well as the node's own.
        let is_cluster = !self.tags.is_empty();
        if held == wanted || is_cluster && held.is_some() && wanted.is_some() {
            return false;
        }
        let Some(wanted) = wanted else { return self.present.take().is_some_and(|name| write(context, &name, None)) };
        // A reshard takes the lowest slots first.
        let slot = if is_cluster { Nodes::read(context).settled_slots().max() } else { Some(0) };
        self.present = slot.map(|slot| self.name(slot));
        self.present.as_ref().is_some_and(|name| write(context, name, Some(wanted)))
    }
}

fn read(context: &Context, name: &Text) -> Option<u64> {
    // Opened to write, so that it does not count as a hit or a miss.
    match Key::open(context, name, Access::Write).value() {
        Value::Bytes(bytes) => u64::from_str_radix(str::from_utf8(bytes).ok()?.strip_prefix('x')?, 16).ok(),
        _ => None,
    }
}

fn write(context: &Context, name: &Text, value: Option<u64>) -> bool {
    let text = value.map(|value| format!("x{value:016x}"));
    if context.append(name, text.as_ref().map_or(Write::Delete, |text| Write::Set(text.as_bytes(), None))).is_err() {
        return false;
    }
    let mut key = Key::open(context, name, Access::Write);
    key.delete();
    text.into_iter().for_each(|text| key.write(text.as_bytes()));
    true
}

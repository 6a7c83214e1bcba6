//! A server's keys, and the stream of writes that its replicas follow.

use std::rc::Rc;

use crate::serial::calendar::Time;

#[derive(Clone, Copy, Debug)]
pub struct Key {
    pub value: i64,
    /// In milliseconds.
    pub expiry: Option<i64>,
}

#[derive(Clone, Default)]
pub struct Data {
    /// By counter.
    keys: Vec<Option<Key>>,
    /// The takes whose `ONCE` tokens are stored.
    pub tokens: Vec<usize>,
    pub marker: Option<u64>,
}

#[derive(Clone)]
pub enum Write {
    Set { counter: usize, key: Key, is_ahead_of_mark: bool, token: Option<usize> },
    Delete(usize),
    FlushAll,
    Marker(Option<u64>),
    Marks(Rc<[u8]>),
    GetAck,
}

/// A place in a stream. An offset counts writes, not bytes.
#[derive(Clone, Copy, Default)]
pub struct Position {
    pub stream: u64,
    pub offset: i64,
}

#[derive(Default)]
pub struct Backlog {
    pub end: Position,
    /// Where this stream branched off another.
    pub branch: Position,
    writes: Vec<Write>,
}

impl Data {
    /// The key, even if it has expired.
    pub fn stored(&self, counter: usize) -> Option<Key> {
        self.keys.get(counter).copied().flatten()
    }

    pub fn get(&self, counter: usize, wall: Time) -> Option<Key> {
        self.stored(counter).filter(|key| key.expiry.is_none_or(|expiry| wall.millisecond() <= expiry))
    }

    pub fn apply(&mut self, write: &Write) {
        match *write {
            Write::Set { counter, key, token, .. } => {
                self.keys.resize(self.keys.len().max(counter + 1), None);
                self.keys[counter] = Some(key);
                self.tokens.extend(token);
            }
            Write::Delete(counter) => self.keys.get_mut(counter).into_iter().for_each(|key| *key = None),
            Write::FlushAll => *self = Self::default(),
            Write::Marker(marker) => self.marker = marker,
            Write::Marks(_) | Write::GetAck => {}
        }
    }
}

impl Backlog {
    pub fn at(end: Position) -> Self {
        Self { end, ..Self::default() }
    }

    pub fn push(&mut self, write: Write) {
        self.writes.push(write);
        self.end.offset += 1;
    }

    /// The write that follows an offset.
    pub fn after(&self, offset: i64) -> &Write {
        &self.writes[self.writes.len() - (self.end.offset - offset) as usize]
    }

    pub fn branch_off(&mut self, stream: u64) {
        self.branch = self.end;
        self.end.stream = stream;
    }

    /// Whether a replica at this position can go on without a full sync.
    pub fn continues(&self, at: Position) -> bool {
        let reaches = |end: Position| at.stream != 0 && at.stream == end.stream && at.offset <= end.offset;
        (reaches(self.end) || reaches(self.branch)) && at.offset >= self.end.offset - self.writes.len() as i64
    }
}

//! Stores the marks with their names, and finds them by id. A mark keeps its index for as long as it exists.

use std::ops::{Index, IndexMut, Range};
use std::rc::Rc;

use hashbrown::{HashSet, HashTable};

use super::mark::{Id, Mark, Shape};
use super::slot;

/// Marks are allocated in chunks, and found through many small hash tables, so that no growth stalls the server.
/// With the allocator's padding for alignment, a chunk just fits in 128 KiB.
pub const CHUNK: u32 = 1023;
const SHARDS: usize = 256;
const CHUNKS_IN_CACHE: usize = 32;

/// Which counter a mark belongs to.
#[derive(Clone, Copy)]
pub struct Name<'a> {
    pub id: Id,
    pub database: u32,
    /// Empty for a mark from version 1 whose key has not been seen.
    pub key: &'a [u8],
}

impl<'a> Name<'a> {
    pub fn new(database: u32, key: &'a [u8]) -> Self {
        Self { id: Id::new(database, key), database, key }
    }
}

/// Two cache lines.
#[repr(align(64))]
pub struct Row {
    id: Id,
    database: u32,
    key_at: u32,
    key_len: u16,
    slot: u16,
    mark: Mark,
}

impl Row {
    fn key(&self) -> Range<usize> {
        self.key_at as usize..self.key_at as usize + usize::from(self.key_len)
    }
}

#[derive(Default)]
struct Chunk {
    rows: Vec<Option<Row>>,
    /// The rows' keys end to end, among those of rows that were removed.
    keys: Vec<u8>,
    removed_key_bytes: usize,
}

pub struct Table {
    chunks: Vec<Chunk>,
    index: Vec<HashTable<u32>>,
    free: Vec<u32>,
    shapes: HashSet<Rc<Shape>>,
    /// How many shapes were in use when the unused ones were last dropped.
    shapes_in_use: usize,
    key_bytes: usize,
    is_cluster: bool,
    pub nameless: u32,
}

impl Table {
    pub fn new(is_cluster: bool) -> Self {
        let (chunks, index, free, shapes) = (Vec::new(), vec![HashTable::new(); SHARDS], Vec::new(), HashSet::new());
        Self { chunks, index, free, shapes, shapes_in_use: 0, key_bytes: 0, is_cluster, nameless: 0 }
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.is_cluster);
    }

    /// Every index in use is below this.
    pub fn end(&self) -> u32 {
        self.chunks.last().map_or(0, |last| (self.chunks.len() as u32 - 1) * CHUNK + last.rows.len() as u32)
    }

    pub fn len(&self) -> u32 {
        self.end() - self.free.len() as u32
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Roughly the memory that the marks take.
    pub fn bytes(&self) -> u64 {
        u64::from(self.len()) * (size_of::<Row>() as u64 + 12) + self.key_bytes as u64
    }

    #[inline(always)]
    pub fn find(&self, id: Id) -> Option<u32> {
        let (shard, hash) = place(id);
        self.index[shard].find(hash, |&index| row(&self.chunks, index).id == id).copied()
    }

    /// Where a search for this id starts, if the index is too large for the processor's cache.
    #[inline(always)]
    pub fn distant_bucket(&self, id: Id) -> Option<&u32> {
        let (shard, hash) = place(id);
        let index = (self.chunks.len() > CHUNKS_IN_CACHE).then(|| &self.index[shard])?;
        index.get_bucket(hash as usize & (index.num_buckets() - 1))
    }

    /// Where the mark with this id most likely is, without reading it. A small table stays in the cache anyway.
    #[inline(always)]
    pub fn guess(&self, id: Id) -> Option<&Option<Row>> {
        let (shard, hash) = place(id);
        let &index = (self.chunks.len() > 1).then(|| self.index[shard].find(hash, |_| true))??;
        Some(&self.chunks[(index / CHUNK) as usize].rows[(index % CHUNK) as usize])
    }

    pub fn holds(&self, index: u32, id: Id) -> bool {
        self.indexes(index..index + 1).any(|index| row(&self.chunks, index).id == id)
    }

    /// The indexes in use within a range.
    pub fn indexes(&self, range: Range<u32>) -> impl Iterator<Item = u32> {
        let is_used = |index: &u32| self.chunks[(index / CHUNK) as usize].rows[(index % CHUNK) as usize].is_some();
        (range.start..range.end.min(self.end())).filter(is_used)
    }

    pub fn name(&self, index: u32) -> Name<'_> {
        let row = row(&self.chunks, index);
        Name { id: row.id, database: row.database, key: &self.chunks[(index / CHUNK) as usize].keys[row.key()] }
    }

    /// In a cluster, the slot of a mark that has a name.
    #[inline]
    pub fn slot(&self, index: u32) -> Option<u32> {
        let row = row(&self.chunks, index);
        (self.is_cluster && row.key_len > 0).then_some(row.slot.into())
    }

    pub fn for_each(&mut self, mut change: impl FnMut(&mut Mark)) {
        self.chunks.iter_mut().flat_map(|chunk| &mut chunk.rows).flatten().for_each(|row| change(&mut row.mark));
    }

    pub fn share(&mut self, shape: &Shape) -> Rc<Shape> {
        if let Some(shared) = self.shapes.get(shape) {
            return shared.clone();
        }
        if self.shapes.len() > 2 * self.shapes_in_use + 64 {
            self.shapes.retain(|shape| Rc::strong_count(shape) > 1);
            self.shapes_in_use = self.shapes.len();
        }
        self.shapes.get_or_insert(Rc::new(*shape)).clone()
    }

    /// Stores a mark at `index`, which is what `find` answered for the name. A nameless mark gets its name here.
    pub fn put(&mut self, index: Option<u32>, name: Name, mark: Mark) -> u32 {
        let index = match index {
            Some(index) => {
                self[index] = mark;
                index
            }
            None => self.insert(name.id, mark),
        };
        let chunk = &mut self.chunks[(index / CHUNK) as usize];
        let row = chunk.rows[(index % CHUNK) as usize].as_mut().expect("the mark was just stored");
        if row.key_len == 0 && !name.key.is_empty() {
            (row.database, row.key_at, row.key_len) = (name.database, chunk.keys.len() as u32, name.key.len() as u16);
            row.slot = if self.is_cluster { slot::of(name.key) } else { 0 };
            if chunk.rows.len() == CHUNK as usize && chunk.keys.capacity() - chunk.keys.len() < name.key.len() {
                chunk.keys.reserve_exact(name.key.len() + chunk.keys.len() / 8);
            }
            chunk.keys.extend_from_slice(name.key);
            self.key_bytes += name.key.len();
            self.nameless -= 1;
        }
        index
    }

    fn insert(&mut self, id: Id, mark: Mark) -> u32 {
        let index = self.free.pop().unwrap_or_else(|| {
            let end = self.end();
            if end.is_multiple_of(CHUNK) {
                self.chunks.last_mut().into_iter().for_each(|full| full.keys.shrink_to_fit());
                self.chunks.push(Chunk { rows: Vec::with_capacity(CHUNK as usize), ..Chunk::default() });
            }
            self.chunks[(end / CHUNK) as usize].rows.push(None);
            end
        });
        self.chunks[(index / CHUNK) as usize].rows[(index % CHUNK) as usize] =
            Some(Row { id, database: 0, key_at: 0, key_len: 0, slot: 0, mark });
        let (shard, hash) = place(id);
        self.index[shard].insert_unique(hash, index, |&index| place(row(&self.chunks, index).id).1);
        self.nameless += 1;
        index
    }

    pub fn remove(&mut self, id: Id) {
        let (shard, hash) = place(id);
        let Ok(entry) = self.index[shard].find_entry(hash, |&index| row(&self.chunks, index).id == id) else { return };
        let index = entry.remove().0;
        self.free.push(index);

        let chunk = &mut self.chunks[(index / CHUNK) as usize];
        let key_len = chunk.rows[(index % CHUNK) as usize].take().map_or(0, |row| row.key().len());
        self.nameless -= u32::from(key_len == 0);
        self.key_bytes -= key_len;
        chunk.removed_key_bytes += key_len;
        if chunk.removed_key_bytes > chunk.keys.len() / 2 {
            let mut keys = Vec::with_capacity(chunk.keys.len() - chunk.removed_key_bytes);
            for row in chunk.rows.iter_mut().flatten() {
                let key = &chunk.keys[row.key()];
                row.key_at = keys.len() as u32;
                keys.extend_from_slice(key);
            }
            (chunk.keys, chunk.removed_key_bytes) = (keys, 0);
        }
    }
}

#[inline]
fn place(id: Id) -> (usize, u64) {
    let id = u128::from_le_bytes(id.0);
    ((id >> 64) as usize % SHARDS, id as u64)
}

#[inline(always)]
fn row(chunks: &[Chunk], index: u32) -> &Row {
    chunks[(index / CHUNK) as usize].rows[(index % CHUNK) as usize].as_ref().expect("the index is in use")
}

impl Index<u32> for Table {
    type Output = Mark;

    #[inline(always)]
    fn index(&self, index: u32) -> &Mark {
        &row(&self.chunks, index).mark
    }
}

impl IndexMut<u32> for Table {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut Mark {
        let row = &mut self.chunks[(index / CHUNK) as usize].rows[(index % CHUNK) as usize];
        &mut row.as_mut().expect("the index is in use").mark
    }
}

#[cfg(test)]
mod tests {
    use super::super::life::Life;
    use super::*;

    #[test]
    fn marks_keep_their_indexes_and_names_while_others_come_and_go() {
        let mut table = Table::new(false);
        let keys: Vec<_> = (0..5000).map(|at| format!("counter{at}")).collect();
        let put = |table: &mut Table, key: &str| {
            let mark = Mark::unused(table.share(&Shape::UNKNOWN), Life::Endless);
            table.put(None, Name::new(3, key.as_bytes()), mark)
        };
        let indexes: Vec<_> = keys.iter().map(|key| put(&mut table, key)).collect();
        keys.iter().filter(|key| !key.ends_with('7')).for_each(|key| table.remove(Id::new(3, key.as_bytes())));
        (0..4500).for_each(|at| _ = put(&mut table, &format!("new{at}")));
        assert_eq!((table.len(), table.end(), table.nameless), (5000, 5000, 0));
        for (key, index) in keys.iter().zip(indexes).filter(|(key, _)| key.ends_with('7')) {
            assert_eq!((table.find(Id::new(3, key.as_bytes())), table.name(index).key), (Some(index), key.as_bytes()));
        }
    }
}

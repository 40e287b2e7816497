//! Numbers the local names that are spelt out.

use std::hash::Hasher;

use hashbrown::HashTable;
use rustc_hash::FxHasher;

/// The table tells the entries of a group apart by the bits of a hash from here on.
const TAG_SHIFT: u32 = 57;

/// The spelt names of one function.
#[derive(Default)]
pub struct Names {
    numbers: HashTable<u32>,
    /// The text of each name in turn, and where each ends.
    text: Vec<u8>,
    ends: Vec<usize>,
}

impl Names {
    pub fn clear(&mut self) {
        self.numbers.clear();
        self.text.clear();
        self.ends.clear();
        self.ends.push(0);
    }

    /// The number of a name. They count from 0, in the order in which they are first seen.
    #[inline]
    pub fn number(&mut self, name: &[u8]) -> u32 {
        let Self { numbers, text, ends } = self;
        let (own, spelling) = (hash(name), |number: u32| ends[number as usize]..ends[number as usize + 1]);
        if let Some(&number) = numbers.find(own, |&number| text[spelling(number)].iter().eq(name)) {
            return number;
        }
        let number = numbers.len() as u32;
        numbers.insert_unique(own, number, |&number| hash(&text[spelling(number)]));
        text.extend_from_slice(name);
        ends.push(text.len());
        number
    }
}

/// Names mostly count up. Those that differ only in their last byte lie side by side, which spares a large table many
/// misses of the cache.
#[inline]
fn hash(name: &[u8]) -> u64 {
    let (mut hasher, (last, stem)) = (FxHasher::default(), name.split_last().unwrap_or((&0, &[])));
    hasher.write(stem);
    hasher.finish().wrapping_add(u64::from(*last).wrapping_mul(1 << TAG_SHIFT | 1))
}

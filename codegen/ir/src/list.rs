//! Lists of values in one arena.
//!
//! Nearly every list is written once and then only read, so a list carries its length and nothing is ever freed.
//! `cranelift_entity::EntityList` takes several times as long for both.

use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::Value;

/// The storage of some [`ValueList`]s.
#[derive(Clone, Debug, Default)]
pub struct Lists(Vec<Value>);

/// Values in [`Function::lists`](crate::Function::lists). A copy shares them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ValueList {
    start: u32,
    len: u32,
}

/// The number of what fills the room that a list has to grow in.
const ROOM: usize = u32::MAX as usize - 1;

impl Lists {
    /// Forgets every list.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Makes room for so many more values.
    pub fn reserve(&mut self, values: usize) {
        self.0.reserve(values);
    }

    /// The list of what has been added since `start`.
    #[inline]
    fn since(&self, start: usize) -> ValueList {
        let len = (self.0.len() - start) as u32;
        ValueList { start: if len == 0 { 0 } else { start as u32 }, len }
    }
}

impl ValueList {
    /// An empty list.
    pub const fn new() -> Self {
        Self { start: 0, len: 0 }
    }

    /// A new list of these values.
    #[inline(always)]
    pub fn from_slice(values: &[Value], lists: &mut Lists) -> Self {
        let start = lists.0.len();
        // A copy of known length needs no call.
        match *values {
            [] => {}
            [only] => lists.0.push(only),
            [first, second] => lists.0.extend_from_slice(&[first, second]),
            [first, second, third] => lists.0.extend_from_slice(&[first, second, third]),
            _ => lists.0.extend_from_slice(values),
        }
        lists.since(start)
    }

    /// The same from an iterator.
    #[inline]
    pub fn from_iter(values: impl IntoIterator<Item = Value>, lists: &mut Lists) -> Self {
        let start = lists.0.len();
        lists.0.extend(values);
        lists.since(start)
    }

    /// A copy that shares nothing.
    pub fn deep_clone(self, lists: &mut Lists) -> Self {
        let start = lists.0.len();
        lists.0.extend_from_within(self.range());
        lists.since(start)
    }

    /// How many values it has.
    #[inline]
    pub fn len(self) -> usize {
        self.len as usize
    }

    /// Whether it has none.
    #[inline]
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// Its values.
    #[inline]
    pub fn as_slice(self, lists: &Lists) -> &[Value] {
        &lists.0[self.range()]
    }

    /// Its values, to be changed.
    #[inline]
    pub fn as_mut_slice(self, lists: &mut Lists) -> &mut [Value] {
        &mut lists.0[self.range()]
    }

    /// Adds a value at the end. A list that has no room moves to the end of the arena, with as much room again.
    #[inline]
    pub fn push(&mut self, value: Value, lists: &mut Lists) {
        if self.is_empty() || lists.0.get(self.range().end) != Some(&Value::new(ROOM)) {
            let start = lists.0.len();
            lists.0.extend_from_within(self.range());
            lists.0.resize(start + 2 * self.len() + 2, Value::new(ROOM));
            self.start = start as u32;
        }
        lists.0[self.range().end] = value;
        self.len += 1;
    }

    /// Adds values at the end.
    pub fn extend(&mut self, values: impl IntoIterator<Item = Value>, lists: &mut Lists) {
        values.into_iter().for_each(|value| self.push(value, lists));
    }

    /// Adds a value before the one at `index`.
    pub fn insert(&mut self, index: usize, value: Value, lists: &mut Lists) {
        self.push(value, lists);
        self.as_mut_slice(lists)[index..].rotate_right(1);
    }

    /// Keeps only the first `len` values.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        *self = if len == 0 { Self::new() } else { Self { len: self.len.min(len as u32), ..*self } };
    }

    #[inline]
    fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_that_grow_in_turn_keep_their_own_values_in_linear_space() {
        let (mut lists, mut both) = (Lists::default(), [ValueList::new(); 2]);
        (0..2000).for_each(|index| both[index % 2].push(Value::new(index), &mut lists));
        for (first, list) in both.into_iter().enumerate() {
            assert!(list.as_slice(&lists).iter().map(|value| value.index()).eq((first..2000).step_by(2)));
        }
        assert!(lists.0.len() < 5 * 2000);
    }

    #[test]
    fn a_copy_grows_apart() {
        let ([a, b, c], mut lists, mut list) = ([0, 1, 2].map(Value::new), Lists::default(), ValueList::new());
        list.push(a, &mut lists);
        let mut copy = list;
        list.push(b, &mut lists);
        copy.insert(0, c, &mut lists);
        assert_eq!((list.as_slice(&lists), copy.as_slice(&lists)), (&[a, b][..], &[c, a][..]));
    }
}

//! Registers, and sets of them.

use std::ops::{BitAnd, BitOr, Index, IndexMut, Range, Sub};

/// A one-dword register. The first file is numbered from 0 and the second from [`FILE_SIZE`].
pub type Register = u16;

/// The most registers in a file. No tuple spans two files.
pub const FILE_SIZE: Register = 256;

/// The registers of both files.
pub(crate) const REGISTERS: usize = 2 * FILE_SIZE as usize;

pub(crate) const FIRST_FILE: Range<Register> = 0..FILE_SIZE;
pub(crate) const SECOND_FILE: Range<Register> = FILE_SIZE..REGISTERS as Register;

const WORDS: usize = REGISTERS / 64;

/// Where an operand may lie. A file, a fixed register and a highest register are all ranges.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Class {
    pub(crate) start: Register,
    pub(crate) end: Register,
    pub(crate) align: u8,
}

impl Class {
    /// Any register of either file.
    pub const ANY: Self = Self::within(0..REGISTERS as Register);

    /// Anywhere that leaves the whole operand inside `range`.
    pub const fn within(range: Range<Register>) -> Self {
        Self { start: range.start, end: range.end, align: 1 }
    }

    /// The same, with a first register that is a multiple of `align`, a power of two.
    pub const fn aligned(self, align: u8) -> Self {
        Self { align, ..self }
    }

    /// Whether an operand of `width` dwords may start at `first`.
    #[inline]
    pub(crate) fn admits(self, first: Register, width: u16) -> bool {
        first >= self.start
            && first + width <= self.end
            && first & (u16::from(self.align) - 1) == 0
            && first % FILE_SIZE + width <= FILE_SIZE
    }

    /// Whether it leaves an operand of `width` dwords no choice.
    #[inline]
    pub(crate) fn is_fixed(self, width: u16) -> bool {
        self.end - self.start == width
    }

    /// The part of it that lies in the same file as `register`.
    pub(crate) fn in_file_of(self, register: Register) -> Self {
        let file = register - register % FILE_SIZE;
        Self { start: self.start.max(file), end: self.end.min(file + FILE_SIZE), ..self }
    }
}

/// Something for each register.
pub(crate) struct PerRegister<T>(pub [T; REGISTERS]);

impl<T: Copy + Default> Default for PerRegister<T> {
    fn default() -> Self {
        Self([T::default(); _])
    }
}

impl<T: Copy + Default> PerRegister<T> {
    pub fn clear(&mut self) {
        self.0.fill(T::default());
    }
}

impl<T> Index<Register> for PerRegister<T> {
    type Output = T;

    #[inline]
    fn index(&self, register: Register) -> &T {
        &self.0[place(register)]
    }
}

impl<T> IndexMut<Register> for PerRegister<T> {
    #[inline]
    fn index_mut(&mut self, register: Register) -> &mut T {
        &mut self.0[place(register)]
    }
}

/// The remainder spares a check of the bounds.
#[inline(always)]
fn place(register: Register) -> usize {
    debug_assert!(usize::from(register) < REGISTERS);
    usize::from(register) % REGISTERS
}

/// A set of registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegisterSet([u64; WORDS]);

impl RegisterSet {
    /// The registers in `range`.
    pub fn of(range: Range<Register>) -> Self {
        let below = |bound: Register, word: usize| match usize::from(bound).saturating_sub(64 * word) {
            bits @ 0..64 => (1 << bits) - 1,
            _ => u64::MAX,
        };
        Self(std::array::from_fn(|word| below(range.end, word) & !below(range.start, word)))
    }

    /// Whether it holds `register`.
    #[inline]
    pub fn contains(&self, register: Register) -> bool {
        self.0.get(usize::from(register / 64)).is_some_and(|word| word >> (register % 64) & 1 != 0)
    }

    /// One past its highest register in `range`, or the start of `range` if it has none there.
    pub fn end_within(&self, range: Range<Register>) -> Register {
        let inside = *self & Self::of(range.clone());
        let word = inside.0.iter().rposition(|word| *word != 0);
        word.map_or(range.start, |word| 64 * (word as Register + 1) - inside.0[word].leading_zeros() as Register)
    }

    /// Its registers, in ascending order.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = Register> {
        let (mut word, mut bits) = (0, self.0[0]);
        std::iter::from_fn(move || {
            while bits == 0 {
                word += 1;
                bits = *self.0.get(word)?;
            }
            let bit = bits.trailing_zeros();
            bits &= bits - 1;
            Some(64 * word as Register + bit as Register)
        })
    }

    /// Visits its registers in ascending order, in less time than [`iter`](Self::iter) takes.
    #[inline]
    pub(crate) fn for_each(mut self, mut visit: impl FnMut(Register)) {
        self.retain(|register| {
            visit(register);
            true
        });
    }

    /// Removes the registers that `keep` refuses, which it sees in ascending order.
    #[inline]
    pub(crate) fn retain(&mut self, mut keep: impl FnMut(Register) -> bool) {
        for (index, word) in self.0.iter_mut().enumerate() {
            let mut left = *word;
            while left != 0 {
                let rest = left & (left - 1);
                if !keep((64 * index) as Register + left.trailing_zeros() as Register) {
                    *word ^= left ^ rest;
                }
                left = rest;
            }
        }
    }

    #[inline]
    pub(crate) fn insert(&mut self, register: Register) {
        self.0[usize::from(register / 64) % WORDS] |= 1 << (register % 64);
    }

    #[inline]
    pub(crate) fn remove(&mut self, register: Register) {
        self.0[usize::from(register / 64) % WORDS] &= !(1 << (register % 64));
    }

    #[inline]
    pub(crate) fn insert_run(&mut self, first: Register, width: u16) {
        self.insert_bits(first, ones(width));
    }

    /// Inserts the registers from `first` on whose bits are set.
    #[inline]
    pub(crate) fn insert_bits(&mut self, first: Register, bits: u32) {
        let (word, [low, high]) = spread(first, bits);
        self.0[word % WORDS] |= low;
        self.0[(word + 1) % WORDS] |= high;
    }

    #[inline]
    pub(crate) fn remove_run(&mut self, first: Register, width: u16) {
        let (word, [low, high]) = spread(first, ones(width));
        self.0[word % WORDS] &= !low;
        self.0[(word + 1) % WORDS] &= !high;
    }

    #[inline]
    pub(crate) fn contains_run(&self, first: Register, width: u16) -> bool {
        let (word, [low, high]) = spread(first, ones(width));
        usize::from(first + width) <= REGISTERS
            && low & !self.0[word % WORDS] == 0
            && high & !self.0[(word + 1) % WORDS] == 0
    }

    #[inline]
    pub(crate) fn meets_run(&self, first: Register, width: u16) -> bool {
        let (word, [low, high]) = spread(first, ones(width));
        low & self.0[word % WORDS] != 0 || high & self.0[(word + 1) % WORDS] != 0
    }

    /// Its lowest register that is not below `from`.
    #[inline]
    pub(crate) fn first_from(&self, from: Register) -> Option<Register> {
        let mut word = usize::from(from / 64);
        let mut bits = self.0.get(word)? & u64::MAX << (from % 64);
        while bits == 0 {
            word += 1;
            bits = *self.0.get(word)?;
        }
        Some(64 * word as Register + bits.trailing_zeros() as Register)
    }

    /// The registers of the second file.
    #[inline]
    pub(crate) fn in_second_file(self) -> Self {
        Self(std::array::from_fn(|word| if word < WORDS / 2 { 0 } else { self.0[word] }))
    }

    /// The lowest start of `width` of its registers that `class` admits, from `from` on.
    #[inline]
    pub(crate) fn run_from(&self, mut from: Register, class: Class, width: u16) -> Option<Register> {
        loop {
            let first = self.first_from(from.max(class.start)).filter(|first| first + width <= class.end)?;
            if class.admits(first, width) && self.contains_run(first, width) {
                return Some(first);
            }
            from = first + 1;
        }
    }

    /// The lowest start of `width` of its registers that `class` admits and `taken` lacks.
    #[inline]
    pub(crate) fn run_outside(&self, taken: &Self, class: Class, width: u16) -> Option<Register> {
        for word in usize::from(class.start / 64)..WORDS {
            let mut left = self.0[word] & !taken.0[word];
            while left != 0 {
                let first = 64 * word as Register + left.trailing_zeros() as Register;
                let has_rest = || width == 1 || self.contains_run(first, width) && !taken.meets_run(first, width);
                if class.admits(first, width) && has_rest() {
                    return Some(first);
                }
                left &= left - 1;
            }
        }
        None
    }

    pub(crate) fn len(&self) -> u32 {
        self.0.iter().filter(|word| **word != 0).map(|word| word.count_ones()).sum()
    }
}

#[inline]
fn ones(width: u16) -> u32 {
    ((1_u64 << width) - 1) as u32
}

/// The word that holds `first`, and the parts in that word and the next of `bits`, which start at `first`.
#[inline]
fn spread(first: Register, bits: u32) -> (usize, [u64; 2]) {
    let (bits, shift) = (u64::from(bits), first % 64);
    (usize::from(first / 64), [bits << shift, bits >> 1 >> (63 - shift)])
}

impl FromIterator<Register> for RegisterSet {
    fn from_iter<I: IntoIterator<Item = Register>>(registers: I) -> Self {
        let mut set = Self::default();
        registers.into_iter().for_each(|register| set.insert(register));
        set
    }
}

impl BitAnd for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }
}

impl BitOr for RegisterSet {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

impl Sub for RegisterSet {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }
}

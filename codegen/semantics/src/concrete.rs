//! The domain of actual bits.
//!
//! A word holds one value or a whole wave's. A meaning then runs once per wave, and only its primitives loop over lanes.

mod float;

use std::array;
use std::cell::Cell;
use std::marker::PhantomData;

use crate::domain::word_operators;
use crate::{Binary, Choice, Domain, FloatOp, Format, Sign, Unary, Word};

/// One value of at most 128 bits.
pub type Scalar = Bits<u128, 1>;

/// A value in each of `N` lanes, no wider than `T`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits<T, const N: usize> {
    /// Zero-extended from `width`.
    lanes: [T; N],
    width: u32,
}

/// An integer that holds one lane of [`Bits`].
pub trait Storage: Copy + Into<u128> {
    /// The low bits of `value`.
    fn wrap(value: u128) -> Self;
}

impl Storage for u64 {
    #[inline(always)]
    fn wrap(value: u128) -> Self {
        value as u64
    }
}

impl Storage for u128 {
    #[inline(always)]
    fn wrap(value: u128) -> Self {
        value
    }
}

/// The domain of [`Bits`]. The default makes the usual choices, and its first lane is lane 0.
#[derive(Debug)]
pub struct Concrete<T = u128, const N: usize = 1> {
    first_lane: u32,
    noise: Option<Cell<u64>>,
    word: PhantomData<Bits<T, N>>,
}

impl<T, const N: usize> Default for Concrete<T, N> {
    fn default() -> Self {
        Self { first_lane: 0, noise: None, word: PhantomData }
    }
}

impl<T, const N: usize> Concrete<T, N> {
    /// This domain with garbage for [`Choice::Unspecified`], the same in every lane so that uniform values stay so.
    pub fn with_garbage(self, seed: u64) -> Self {
        Self { noise: Some(Cell::new(seed)), ..self }
    }

    /// This domain with its lanes numbered from `first_lane`.
    pub fn with_first_lane(self, first_lane: u32) -> Self {
        Self { first_lane, ..self }
    }
}

impl<T: Storage, const N: usize> Domain for Concrete<T, N> {
    type Word = Bits<T, N>;

    #[inline]
    fn constant(&self, width: u32, value: u128) -> Self::Word {
        Bits::splat(width, value)
    }

    fn lane(&self) -> Self::Word {
        Bits::from_fn(32, |lane| u128::from(self.first_lane) + lane as u128)
    }

    fn choose(&self, choice: Choice, usual: Self::Word) -> Self::Word {
        /// The fraction of the golden ratio: odd, with no pattern in its bits.
        const SCRAMBLE: u128 = 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835;
        let (Choice::Unspecified, Some(noise)) = (choice, &self.noise) else { return usual };
        noise.set(noise.get().wrapping_add(1));
        Bits::splat(usual.width, SCRAMBLE.wrapping_mul(noise.get().into()).rotate_left(64))
    }
}

impl<T: Storage, const N: usize> Bits<T, N> {
    /// The word whose lanes are the low `width` bits of what `value` gives for each.
    #[inline(always)]
    pub fn from_fn(width: u32, value: impl Fn(usize) -> u128) -> Self {
        debug_assert!((1..=8 * size_of::<T>() as u32).contains(&width), "no room for {width} bits");
        let mask = ones(width);
        Self { lanes: array::from_fn(|lane| T::wrap(value(lane) & mask)), width }
    }

    /// The word with `value` in every lane.
    #[inline]
    pub fn splat(width: u32, value: u128) -> Self {
        Self { lanes: [T::wrap(value & ones(width)); N], width }
    }

    /// The value of one lane.
    #[inline(always)]
    pub fn get(&self, lane: usize) -> u128 {
        self.lanes[lane].into()
    }

    /// The value of every lane.
    pub fn lanes(&self) -> &[T; N] {
        &self.lanes
    }

    /// The lowest bit of each of at most 64 lanes, with lane 0 lowest.
    pub fn to_mask(&self) -> u64 {
        self.lanes.iter().rev().fold(0, |mask, &lane| mask << 1 | lane.into() as u64 & 1)
    }

    /// The one-bit word whose lanes are the bits of `mask`.
    pub fn from_mask(mask: u64) -> Self {
        if mask == 0 { Self::splat(1, 0) } else { Self::from_fn(1, |lane| (mask >> lane).into()) }
    }

    #[inline(always)]
    fn map(&self, width: u32, op: impl Fn(u128) -> u128) -> Self {
        Self::from_fn(width, |lane| op(self.get(lane)))
    }

    #[inline(always)]
    fn zip(&self, other: &Self, width: u32, op: impl Fn(u128, u128) -> u128) -> Self {
        Self::from_fn(width, |lane| op(self.get(lane), other.get(lane)))
    }
}

impl Scalar {
    /// Its value.
    pub fn value(&self) -> u128 {
        self.get(0)
    }
}

impl<T: Storage, const N: usize> Word for Bits<T, N> {
    #[inline]
    fn width(&self) -> u32 {
        self.width
    }

    #[inline]
    fn constant(&self, width: u32, value: u128) -> Self {
        Self::splat(width, value)
    }

    fn is_known_zero(&self) -> bool {
        self.lanes.iter().fold(0, |any, &lane| any | lane.into()) == 0
    }

    fn unary(&self, op: Unary) -> Self {
        let (width, unused) = (self.width, 128 - self.width);
        match op {
            Unary::Not => self.map(width, |a| !a),
            Unary::CountOnes => self.map(width, |a| a.count_ones().into()),
            Unary::LeadingZeros => self.map(width, |a| (a.leading_zeros() - unused).into()),
            Unary::Reverse => self.map(width, |a| a.reverse_bits() >> unused),
        }
    }

    fn binary(&self, op: Binary, other: &Self) -> Self {
        debug_assert_eq!(self.width, other.width, "the operands of {op:?} differ in width");
        let width = self.width;
        let (signed, sign_bit, limit) = (|a| sign_extend(a, width), 1 << (width - 1), u128::from(width));
        match op {
            Binary::Add => self.zip(other, width, u128::wrapping_add),
            Binary::Sub => self.zip(other, width, u128::wrapping_sub),
            Binary::Mul => self.zip(other, width, u128::wrapping_mul),
            Binary::Div(Sign::Unsigned) => self.zip(other, width, |a, b| a.checked_div(b).unwrap_or(u128::MAX)),
            Binary::Rem(Sign::Unsigned) => self.zip(other, width, |a, b| a.checked_rem(b).unwrap_or(a)),
            Binary::Div(Sign::Signed) => self.zip(other, width, |a, b| match (signed(a), signed(b)) {
                (..0, 0) => 1,
                (0.., 0) => u128::MAX,
                (a, b) => a.wrapping_div(b) as u128,
            }),
            Binary::Rem(Sign::Signed) => {
                self.zip(other, width, |a, b| if b == 0 { a } else { signed(a).wrapping_rem(signed(b)) as u128 })
            }
            Binary::And => self.zip(other, width, |a, b| a & b),
            Binary::Or => self.zip(other, width, |a, b| a | b),
            Binary::Xor => self.zip(other, width, |a, b| a ^ b),
            Binary::ShiftLeft => self.zip(other, width, |a, b| if b < limit { a << b } else { 0 }),
            Binary::ShiftRight(Sign::Unsigned) => self.zip(other, width, |a, b| if b < limit { a >> b } else { 0 }),
            Binary::ShiftRight(Sign::Signed) => self.zip(other, width, |a, b| (signed(a) >> b.min(127)) as u128),
            Binary::Equal => self.zip(other, 1, |a, b| (a == b).into()),
            Binary::Less(Sign::Unsigned) => self.zip(other, 1, |a, b| (a < b).into()),
            Binary::Less(Sign::Signed) => self.zip(other, 1, |a, b| (a ^ sign_bit < b ^ sign_bit).into()),
        }
    }

    fn float(op: FloatOp, format: Format, operands: &[&Self]) -> Self {
        float::apply(op, format, operands)
    }

    fn bits(&self, at: u32, width: u32) -> Self {
        debug_assert!(at + width <= self.width, "{width} bits at {at} of {}", self.width);
        if at == 0 { self.map(width, |a| a) } else { self.map(width, |a| a >> at) }
    }

    fn extend(&self, sign: Sign, width: u32) -> Self {
        debug_assert!(width >= self.width, "{} bits do not extend to {width}", self.width);
        match sign {
            Sign::Unsigned => Self { width, ..*self },
            Sign::Signed => self.map(width, |a| sign_extend(a, self.width) as u128),
        }
    }

    fn below(&self, high: Self) -> Self {
        self.zip(&high, self.width + high.width, |low, high| low | high << self.width)
    }

    fn select(&self, then: Self, otherwise: Self) -> Self {
        debug_assert_eq!((self.width, then.width), (1, otherwise.width), "the widths of a select");
        let lanes = array::from_fn(|lane| if self.get(lane) != 0 { then.lanes[lane] } else { otherwise.lanes[lane] });
        Self { lanes, width: then.width }
    }
}

word_operators!([T: Storage, const N: usize] Bits<T, N>);

/// As `array::from_fn`, but sure to be inlined, so that it is built for the same kind of host as its caller.
#[inline(always)]
pub fn each<const N: usize, T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; N] {
    let mut values = [T::default(); N];
    for (lane, own) in values.iter_mut().enumerate() {
        *own = value(lane);
    }
    values
}

/// The number whose low `width` bits are set, for a width of 1 to 128.
#[inline(always)]
pub(crate) const fn ones(width: u32) -> u128 {
    u128::MAX >> (128 - width)
}

#[inline(always)]
fn sign_extend(value: u128, width: u32) -> i128 {
    let sign_bit = 1 << (width - 1);
    (value ^ sign_bit).wrapping_sub(sign_bit) as i128
}

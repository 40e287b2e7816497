//! What a meaning is written over: words of bits, and the domain that makes them.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Not, Shl, Shr, Sub};

use crate::Format;

/// Where words come from, and who settles what a meaning leaves open.
pub trait Domain {
    /// Its values.
    type Word: Word;

    /// The low `width` bits of `value`.
    fn constant(&self, width: u32, value: u128) -> Self::Word;

    /// The number of the lane that computes, in 32 bits.
    fn lane(&self) -> Self::Word;

    /// Any word as wide as `usual`, which is always one of the right answers.
    fn choose(&self, choice: Choice, usual: Self::Word) -> Self::Word;
}

/// What a meaning leaves open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// The bits of `undef`, of frozen poison, or that `anyext` adds.
    Unspecified,
    /// The sign and payload of a NaN result.
    NanPayload,
    /// The sign of a zero under `nsz`.
    ZeroSign,
    /// Whether `fmin`, `fmax` and `hw_fmed3` pass over a signalling NaN as they do a quiet one.
    SignallingNan,
}

/// Whether bits read as a two's complement number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Sign {
    Unsigned,
    Signed,
}

/// An operation on two words of one width. Each is total, and means what it does in SMT-LIB.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    Div(Sign),
    Rem(Sign),
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight(Sign),
    /// Gives one bit.
    Equal,
    /// Gives one bit.
    Less(Sign),
}

/// An operation on one word that keeps its width.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Unary {
    Not,
    CountOnes,
    LeadingZeros,
    Reverse,
}

/// An IEEE 754 operation on the bits of floats. It keeps denormals and rounds to nearest, ties to even. Its only NaN is
/// [`Format::default_nan`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum FloatOp {
    Add,
    Mul,
    Div,
    Fma,
    Sqrt,
    /// To an integral value.
    Round(Rounding),
    /// To this format.
    Convert(Format),
    /// From an integer of any width.
    FromInt(Sign),
    /// To an integer of this width, rounding toward zero. The result is meaningless unless it fits.
    ToInt(Sign, u32),
    /// Gives one bit.
    Equal,
    /// Gives one bit.
    Less,
    /// A function whose exact bits no document gives. A solver knows nothing about it.
    Approximate(Function),
}

/// A direction in which to round to an integral value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Rounding {
    Down,
    Up,
    TowardZero,
    NearestEven,
}

/// A function that is only approximated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Function {
    Reciprocal,
    ReciprocalSqrt,
    Sqrt,
    Exp,
    Exp2,
    Log,
    Log2,
    /// The sine of an angle in whole turns.
    SinTurns,
    /// The cosine of an angle in whole turns.
    CosTurns,
}

/// A row of bits that knows its width. A truth value is one bit. The operators wrap, and `>>` shifts zeros in.
pub trait Word:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<Output = Self>
    + Shr<Output = Self>
    + Not<Output = Self>
    + Neg<Output = Self>
{
    /// How many bits it has.
    fn width(&self) -> u32;

    /// A constant of the same domain: the low `width` bits of `value`.
    fn constant(&self, width: u32, value: u128) -> Self;

    /// Whether it is certain to be 0. This only saves work.
    fn is_known_zero(&self) -> bool;

    /// Applies an operation to it.
    fn unary(&self, op: Unary) -> Self;

    /// Applies an operation to it and `other`.
    fn binary(&self, op: Binary, other: &Self) -> Self;

    /// Applies an operation on floats of this format.
    fn float(op: FloatOp, format: Format, operands: &[&Self]) -> Self;

    /// `width` of its bits, from `at` upward.
    fn bits(&self, at: u32, width: u32) -> Self;

    /// The same number in at least as many bits.
    fn extend(&self, sign: Sign, width: u32) -> Self;

    /// Its bits, with those of `high` above them.
    fn below(&self, high: Self) -> Self;

    /// `then` if this bit is set, else `otherwise`.
    fn select(&self, then: Self, otherwise: Self) -> Self;

    /// This word, or where `condition` holds the replacement, which is not computed if that is known to be nowhere.
    fn except(self, condition: Self, replacement: impl FnOnce() -> Self) -> Self {
        if condition.is_known_zero() { self } else { condition.select(replacement(), self) }
    }

    /// A constant of its width.
    fn like(&self, value: impl Into<i128>) -> Self {
        self.constant(self.width(), value.into() as u128)
    }

    /// One of its bits.
    fn bit(&self, at: u32) -> Self {
        self.bits(at, 1)
    }

    /// Its highest bit.
    fn sign_bit(&self) -> Self {
        self.bit(self.width() - 1)
    }

    /// Its low bits.
    fn low(&self, width: u32) -> Self {
        self.bits(0, width)
    }

    /// It, extended or cut to `width`.
    fn resize(&self, sign: Sign, width: u32) -> Self {
        if width > self.width() { self.extend(sign, width) } else { self.low(width) }
    }

    /// It, extended with zeros or cut to `width`.
    fn to_width(&self, width: u32) -> Self {
        self.resize(Sign::Unsigned, width)
    }

    /// It, with `part` written over its bits from `at` upward.
    fn with_bits(&self, at: u32, part: Self) -> Self {
        let end = at + part.width();
        let low = if at == 0 { part } else { self.low(at).below(part) };
        if end == self.width() { low } else { low.below(self.bits(end, self.width() - end)) }
    }

    /// Whether it has the bits of `other`.
    fn equals(&self, other: Self) -> Self {
        self.binary(Binary::Equal, &other)
    }

    /// Whether it is this constant.
    fn is(&self, value: impl Into<i128>) -> Self {
        self.equals(self.like(value))
    }

    /// Whether it is less than `other`.
    fn less(&self, sign: Sign, other: Self) -> Self {
        self.binary(Binary::Less(sign), &other)
    }

    /// It, shifted right with zeros or copies of its sign.
    fn shift_right(&self, sign: Sign, amount: Self) -> Self {
        self.binary(Binary::ShiftRight(sign), &amount)
    }
}

/// Implements the operators that [`Word`] asks for by its own methods.
macro_rules! word_operators {
    ([$($generics:tt)*] $word:ty) => {
        $crate::domain::word_operators!([$($generics)*] $word, Add add Binary::Add);
        $crate::domain::word_operators!([$($generics)*] $word, Sub sub Binary::Sub);
        $crate::domain::word_operators!([$($generics)*] $word, Mul mul Binary::Mul);
        $crate::domain::word_operators!([$($generics)*] $word, BitAnd bitand Binary::And);
        $crate::domain::word_operators!([$($generics)*] $word, BitOr bitor Binary::Or);
        $crate::domain::word_operators!([$($generics)*] $word, BitXor bitxor Binary::Xor);
        $crate::domain::word_operators!([$($generics)*] $word, Shl shl Binary::ShiftLeft);
        $crate::domain::word_operators!([$($generics)*] $word, Shr shr Binary::ShiftRight(Sign::Unsigned));

        impl<$($generics)*> std::ops::Not for $word {
            type Output = Self;
            #[inline]
            fn not(self) -> Self {
                self.unary(Unary::Not)
            }
        }

        impl<$($generics)*> std::ops::Neg for $word {
            type Output = Self;
            #[inline]
            fn neg(self) -> Self {
                self.like(0).binary(Binary::Sub, &self)
            }
        }
    };
    ([$($generics:tt)*] $word:ty, $operator:ident $method:ident $op:expr) => {
        impl<$($generics)*> std::ops::$operator for $word {
            type Output = Self;
            #[inline]
            fn $method(self, other: Self) -> Self {
                self.binary($op, &other)
            }
        }
    };
}
pub(crate) use word_operators;

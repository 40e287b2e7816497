//! The layouts of floats, and what can be read from their bits alone.

use wavelift_ir::{Kind, Type};

use crate::Sign::Unsigned;
use crate::Word;

/// A binary floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Format {
    F16,
    BF16,
    F32,
    F64,
}

impl Format {
    /// The format of a type's elements, if they are floats.
    pub fn of(ty: Type) -> Option<Self> {
        match (ty.kind(), ty.element_bits()) {
            (Kind::BrainFloat, _) => Some(Self::BF16),
            (Kind::Float, 16) => Some(Self::F16),
            (Kind::Float, 32) => Some(Self::F32),
            (Kind::Float, 64) => Some(Self::F64),
            _ => None,
        }
    }

    /// Its width in bits.
    pub const fn width(self) -> u32 {
        1 + self.exponent_width() + self.fraction_width()
    }

    /// The bits of its exponent.
    pub const fn exponent_width(self) -> u32 {
        match self {
            Self::F16 => 5,
            Self::BF16 | Self::F32 => 8,
            Self::F64 => 11,
        }
    }

    /// The bits of its significand that are stored.
    pub const fn fraction_width(self) -> u32 {
        match self {
            Self::F16 => 10,
            Self::BF16 => 7,
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    /// The exponent field of 1.0.
    pub const fn bias(self) -> i32 {
        (1 << (self.exponent_width() - 1)) - 1
    }

    /// The bits of -0.
    pub const fn sign_mask(self) -> u64 {
        1 << (self.width() - 1)
    }

    /// The bits of positive infinity.
    pub const fn infinity(self) -> u64 {
        self.sign_mask() - (1 << self.fraction_width())
    }

    /// The bit that makes a NaN quiet.
    pub const fn quiet_mask(self) -> u64 {
        1 << (self.fraction_width() - 1)
    }

    /// The NaN that the hardware makes of an invalid operation.
    pub const fn default_nan(self) -> u64 {
        self.sign_mask() | self.infinity() | self.quiet_mask()
    }

    /// The bits of 2 to the power `exponent`, which is infinity if it is too large and must not be denormal.
    pub const fn power_of_two(self, exponent: i32) -> u64 {
        if exponent > self.bias() {
            self.infinity()
        } else {
            ((exponent + self.bias()) as u64) << self.fraction_width()
        }
    }

    /// Whether `a` is a NaN.
    pub fn is_nan<W: Word>(self, a: W) -> W {
        a.like(self.infinity()).less(Unsigned, self.abs(a))
    }

    pub(crate) fn is_signalling<W: Word>(self, a: W) -> W {
        self.is_nan(a) & !a.bit(self.fraction_width() - 1)
    }

    pub(crate) fn is_infinite<W: Word>(self, a: W) -> W {
        self.abs(a).is(self.infinity())
    }

    pub(crate) fn is_zero<W: Word>(self, a: W) -> W {
        self.abs(a).is(0)
    }

    /// Whether `a` is a zero or a denormal.
    pub(crate) fn is_tiny<W: Word>(self, a: W) -> W {
        self.exponent(a).is(0)
    }

    /// The exponent field of `a`, in 32 bits.
    pub(crate) fn exponent<W: Word>(self, a: W) -> W {
        a.bits(self.fraction_width(), self.exponent_width()).to_width(32)
    }

    pub(crate) fn abs<W: Word>(self, a: W) -> W {
        a & a.like(!self.sign_mask())
    }

    pub(crate) fn negate<W: Word>(self, a: W) -> W {
        a ^ a.like(self.sign_mask())
    }

    /// `a` with this sign bit.
    pub(crate) fn with_sign<W: Word>(self, a: W, sign: W) -> W {
        a.with_bits(self.width() - 1, sign)
    }

    /// `a`, which is a NaN, made quiet.
    pub(crate) fn quiet<W: Word>(self, a: W) -> W {
        a | a.like(self.quiet_mask())
    }
}

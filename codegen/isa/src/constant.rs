//! The constants that an operand can hold: inline ones, which its own bits name, and literals, which follow it.

use crate::{OperandInfo, ValueKind};

/// The operand code of the integer 0. Those of 1 to 64 follow, and then those of -1 to -16.
const ZERO: u16 = 128;
pub(crate) const LARGEST: i64 = 64;
const SMALLEST: i64 = -16;
/// The operand code of the first of [`FLOATS`].
pub(crate) const FIRST_FLOAT: u16 = 240;

/// The inline floats: their spelling, and their bits as f16, f32 and f64. The last is 1/2π.
pub(crate) const FLOATS: [(&str, [u64; 3]); 9] = [
    ("0.5", [0x3800, 0x3f00_0000, 0x3fe0 << 48]),
    ("-0.5", [0xb800, 0xbf00_0000, 0xbfe0 << 48]),
    ("1.0", [0x3c00, 0x3f80_0000, 0x3ff0 << 48]),
    ("-1.0", [0xbc00, 0xbf80_0000, 0xbff0 << 48]),
    ("2.0", [0x4000, 0x4000_0000, 0x4000 << 48]),
    ("-2.0", [0xc000, 0xc000_0000, 0xc000 << 48]),
    ("4.0", [0x4400, 0x4080_0000, 0x4010 << 48]),
    ("-4.0", [0xc400, 0xc080_0000, 0xc010 << 48]),
    ("0.15915494", [0x3118, 0x3e22_f983, 0x3fc4_5f30_6dc9_c882]),
];

impl OperandInfo {
    /// The width of a constant here. A pair of f32 has one in its low half only, and a matrix repeats one.
    #[inline]
    pub fn constant_width(&self) -> u32 {
        match self.kind {
            ValueKind::Int16 | ValueKind::Float16 => 16,
            ValueKind::Float64 => 64,
            ValueKind::Bits if self.dwords != 1 => 64,
            _ => 32,
        }
    }

    /// Whether these bits, zero-extended from the operand's width, are an inline constant here.
    #[inline]
    pub fn is_inline(&self, bits: u64) -> bool {
        self.inline_code(bits).is_some()
    }

    /// The literal that reads as these bits here, if one does.
    #[inline]
    pub fn literal(&self, bits: u64) -> Option<u32> {
        let literal = if self.kind == ValueKind::Float64 { bits >> 32 } else { bits } as u32;
        (self.literal_bits(literal) == bits).then_some(literal)
    }

    /// What a literal reads as here.
    #[inline]
    pub(crate) fn literal_bits(&self, literal: u32) -> u64 {
        match self.kind {
            ValueKind::Float64 => u64::from(literal) << 32,
            _ if self.signed => literal as i32 as u64,
            _ => self.truncate(literal.into()),
        }
    }

    #[inline]
    pub(crate) fn inline_code(&self, bits: u64) -> Option<u16> {
        if bits <= LARGEST as u64 { Some(ZERO + bits as u16) } else { self.negative_or_float_code(bits) }
    }

    fn negative_or_float_code(&self, bits: u64) -> Option<u16> {
        let unused = 64 - self.constant_width();
        match (bits << unused) as i64 >> unused {
            _ if self.truncate(bits) != bits => None,
            value @ SMALLEST..0 => Some(ZERO + (LARGEST - value) as u16),
            _ => {
                let column = self.float_column()?;
                FLOATS.iter().position(|float| float.1[column] == bits).map(|index| FIRST_FLOAT + index as u16)
            }
        }
    }

    /// What an operand code reads as here, if it is an inline constant.
    pub(crate) fn inline_bits(&self, code: u16) -> Option<u64> {
        match i64::from(code.checked_sub(ZERO)?) {
            value @ 0..=LARGEST => Some(value as u64),
            value if LARGEST - value >= SMALLEST => Some(self.truncate((LARGEST - value) as u64)),
            _ => Some(FLOATS.get(usize::from(code.checked_sub(FIRST_FLOAT)?))?.1[self.float_column()?]),
        }
    }

    #[inline]
    pub(crate) fn truncate(&self, bits: u64) -> u64 {
        bits & u64::MAX >> (64 - self.constant_width())
    }

    /// A 16-bit integer would get the low half of an f32, which is of no use.
    #[inline]
    fn float_column(&self) -> Option<usize> {
        match self.kind {
            ValueKind::Int16 => None,
            ValueKind::Float16 | ValueKind::PackedFloat16 => Some(0),
            _ => Some(self.constant_width() as usize / 32),
        }
    }
}

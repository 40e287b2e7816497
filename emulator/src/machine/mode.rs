//! The float settings of a wave's MODE register.

use wavelift_isa::{Family, FloatMode};

use super::site::unmodelled;
use crate::error::Fault;

const HW_REG_MODE: u64 = 1;

/// Some bits of MODE, as the lowest and their count.
#[derive(Clone, Copy, Debug)]
pub(super) struct ModeField(u32, u32);

impl ModeField {
    pub(super) const ROUNDING: Self = Self(0, 4);
    pub(super) const DENORMALS: Self = Self(4, 4);
    pub(super) const DX10_CLAMP: Self = Self(8, 1);
    pub(super) const IEEE: Self = Self(9, 1);

    /// The bits that the immediate of `s_getreg` or `s_setreg` names.
    pub(super) fn of_register(immediate: u64, family: Family) -> Result<Self, Fault> {
        let field = Self((immediate >> 6 & 31) as u32, (immediate >> 11 & 31) as u32 + 1);
        let last = if family == Family::Gfx12 { Self::DENORMALS } else { Self::IEEE };
        if immediate & 63 != HW_REG_MODE || field.0 + field.1 > last.0 + last.1 {
            return Err(unmodelled("hardware registers but for the float settings of MODE"));
        }
        Ok(field)
    }

    fn mask(self) -> u32 {
        ((1 << self.1) - 1) << self.0
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Mode(u32);

impl Mode {
    pub(super) fn get(self, field: ModeField) -> u32 {
        (self.0 & field.mask()) >> field.0
    }

    pub(super) fn with(self, field: ModeField, value: u32) -> Self {
        Self(self.0 & !field.mask() | value << field.0 & field.mask())
    }

    /// How floats are computed, or what the emulator lacks to say so.
    pub(super) fn floats(self) -> Result<FloatMode, &'static str> {
        if self.get(ModeField::ROUNDING) != 0 {
            return Err("a rounding mode other than to nearest");
        }
        let keeps = |shift: u32| match self.get(ModeField::DENORMALS) >> shift & 3 {
            0 => Ok(false),
            3 => Ok(true),
            _ => Err("flushing of only operands or only results"),
        };
        Ok(FloatMode {
            ieee: self.get(ModeField::IEEE) != 0,
            dx10_clamp: self.get(ModeField::DX10_CLAMP) != 0,
            denormals32: keeps(0)?,
            denormals16_64: keeps(2)?,
        })
    }
}

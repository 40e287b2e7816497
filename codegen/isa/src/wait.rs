//! The immediate of `s_waitcnt`.

use crate::Family;

/// The most operations of each kind that may still be in flight after an `s_waitcnt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    /// Vector memory accesses.
    pub vm: u8,
    /// Exports.
    pub exp: u8,
    /// LDS accesses, scalar loads and messages.
    pub lgkm: u8,
}

impl Wait {
    /// Waits for nothing on GFX9.
    pub const NONE: Self = Self { vm: 63, exp: 7, lgkm: 15 };

    /// Waits for nothing: each count is the most that its counter holds.
    #[inline]
    pub fn none(family: Family) -> Self {
        Self::unpack_on(u64::MAX, family)
    }

    /// Reads an immediate of GFX9.
    #[inline]
    pub fn unpack(simm: u64) -> Self {
        Self::unpack_on(simm, Family::Gfx9)
    }

    /// Reads an immediate. On GFX9 the two high bits of `vm` lie apart from the rest.
    #[inline]
    pub fn unpack_on(simm: u64, family: Family) -> Self {
        let [vm, exp, lgkm] = match family {
            Family::Gfx9 => [simm & 15 | (simm >> 14 & 3) << 4, simm >> 4 & 7, simm >> 8 & 15],
            _ => [simm >> 10 & 63, simm & 7, simm >> 4 & 63],
        };
        Self { vm: vm as u8, exp: exp as u8, lgkm: lgkm as u8 }
    }

    /// Its immediate.
    #[inline]
    pub fn pack_on(self, family: Family) -> u64 {
        let Self { vm, exp, lgkm } = self.and(Self::none(family));
        let [vm, exp, lgkm] = [vm, exp, lgkm].map(u64::from);
        match family {
            Family::Gfx9 => vm & 15 | exp << 4 | lgkm << 8 | vm >> 4 << 14,
            _ => vm << 10 | exp | lgkm << 4,
        }
    }

    /// Its immediate on GFX9.
    #[inline]
    pub fn pack(self) -> u64 {
        self.pack_on(Family::Gfx9)
    }

    /// Waits for both.
    #[inline]
    pub fn and(self, other: Self) -> Self {
        Self { vm: self.vm.min(other.vm), exp: self.exp.min(other.exp), lgkm: self.lgkm.min(other.lgkm) }
    }
}

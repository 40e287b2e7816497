//! The immediate of `s_waitcnt`.

use std::fmt;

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
    /// Waits for nothing: each count is the most that its counter holds.
    pub const NONE: Self = Self { vm: 63, exp: 7, lgkm: 15 };

    /// Reads an immediate. The two high bits of `vm` lie apart from the rest.
    #[inline]
    pub fn unpack(simm: u64) -> Self {
        Self { vm: (simm & 15 | (simm >> 14 & 3) << 4) as u8, exp: (simm >> 4 & 7) as u8, lgkm: (simm >> 8 & 15) as u8 }
    }

    /// Its immediate.
    #[inline]
    pub fn pack(self) -> u64 {
        let Self { vm, exp, lgkm } = self.and(Self::NONE);
        u64::from(vm & 15) | u64::from(exp) << 4 | u64::from(lgkm) << 8 | u64::from(vm >> 4) << 14
    }

    /// Waits for both.
    #[inline]
    pub fn and(self, other: Self) -> Self {
        Self { vm: self.vm.min(other.vm), exp: self.exp.min(other.exp), lgkm: self.lgkm.min(other.lgkm) }
    }

    /// Each count with its name in assembly.
    pub(crate) fn counts(&mut self) -> [(&'static str, &mut u8); 3] {
        [("vmcnt", &mut self.vm), ("expcnt", &mut self.exp), ("lgkmcnt", &mut self.lgkm)]
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (mut own, mut none, mut separator) = (*self, Self::NONE, "");
        for ((name, count), (_, most)) in own.counts().into_iter().zip(none.counts()) {
            if count < most || *self == Self::NONE {
                write!(f, "{separator}{name}({count})")?;
                separator = " ";
            }
        }
        Ok(())
    }
}

//! Buffer resources: the 128 bits through which buffer instructions find and bound their memory.

use crate::error::{Check, Fault};

const BASE_BITS: u32 = 48;
const STRIDE_BITS: u32 = 14;
const SWIZZLE_ENABLE: u128 = 1 << 63;
const ADD_TID_ENABLE: u128 = 1 << 119;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Resource {
    base: u64,
    stride: u64,
    /// Bytes, or with a stride and an index, records.
    records: u64,
}

impl Resource {
    pub(crate) fn new(bits: u128) -> Result<Self, Fault> {
        if bits & (SWIZZLE_ENABLE | ADD_TID_ENABLE) != 0 {
            return Err(Check::Unsupported.fault("swizzled and per-lane buffer resources are not modelled"));
        }
        let field = |shift: u32, width: u32| (bits >> shift) as u64 % (1 << width);
        Ok(Self { base: field(0, BASE_BITS), stride: field(BASE_BITS, STRIDE_BITS), records: field(64, 32) })
    }

    /// The address of `size` bytes, at most a dword, or nothing if they are out of range. Such a load gives 0 and such a
    /// store is dropped. `scalar_offset` takes no part in the range check.
    pub(crate) fn address(&self, index: Option<u32>, offset: u64, scalar_offset: u32, size: usize) -> Option<u64> {
        let index = index.filter(|_| self.stride != 0).map(u64::from);
        let in_range = index.map_or(offset + size as u64 <= self.records, |index| index < self.records);
        in_range.then(|| self.base + index.unwrap_or(0) * self.stride + offset + u64::from(scalar_offset))
    }
}

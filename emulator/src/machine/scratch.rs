//! A wave's scratch, and the two ways to it that a kernel has to set up where the hardware does not.
//!
//! Hardware interleaves the lanes' dwords in a piece of global memory. The kernel gets the address of all waves' pieces,
//! in the private segment buffer and for FLAT_SCRATCH, and adds its wave's offset. Here only that sum leads anywhere.

use std::ops::Range;

use crate::error::{Check, Fault};
use crate::memory::{garbage_bytes, within};
use crate::resource::Resource;

/// Just below a multiple of 4 GiB, so that adding any wave's offset carries.
pub(super) const BACKING: u64 = 0x2fff_ffff_f000;
/// More than the most scratch that a wave has.
const WAVE_STRIDE: u32 = 1 << 24;
const DWORD: u64 = 4;

#[derive(Clone, Debug)]
pub(super) struct Scratch {
    /// Each lane's bytes, one lane after the other.
    bytes: Vec<u8>,
    lanes: usize,
    base: u64,
}

pub(super) fn wave_offset(wave: u32) -> u32 {
    (wave + 1) * WAVE_STRIDE
}

impl Scratch {
    pub(super) fn new(bytes_per_lane: u32, lanes: usize) -> Self {
        Self {
            bytes: garbage_bytes(bytes_per_lane.next_multiple_of(DWORD as u32) as usize * lanes),
            lanes,
            base: BACKING,
        }
    }

    /// A copy for wave number `wave`.
    pub(super) fn for_wave(&self, wave: u32) -> Self {
        Self { base: BACKING + u64::from(wave_offset(wave)), ..self.clone() }
    }

    pub(super) fn check_flat_scratch(&self, value: u64) -> Result<(), Fault> {
        if value == self.base {
            return Ok(());
        }
        Err(Check::Access.fault("accesses scratch, but FLAT_SCRATCH is not set to the wave's"))
    }

    /// The offset in each lane's scratch at which a swizzled resource starts, with `scalar_offset` added.
    pub(super) fn origin(&self, resource: &Resource, scalar_offset: u32) -> Result<u32, Fault> {
        let (offset, lanes) = ((resource.base + u64::from(scalar_offset)).wrapping_sub(self.base), self.lanes as u64);
        if offset >= WAVE_STRIDE.into() || !offset.is_multiple_of(lanes * DWORD) {
            let cause = "accesses scratch, but the resource and scalar offset name no whole dword of the wave's";
            return Err(Check::Access.fault(cause));
        }
        Ok((offset / lanes) as u32)
    }

    pub(super) fn read(&self, lane: usize, offset: u64, size: usize) -> Result<&[u8], Fault> {
        Ok(&self.bytes[self.range(lane, offset, size)?])
    }

    pub(super) fn write(&mut self, lane: usize, offset: u64, size: usize) -> Result<&mut [u8], Fault> {
        let range = self.range(lane, offset, size)?;
        Ok(&mut self.bytes[range])
    }

    /// Every lane's bytes, and how many each has.
    pub(super) fn whole(&mut self) -> (&mut [u8], usize) {
        let per_lane = self.bytes.len() / self.lanes;
        (&mut self.bytes, per_lane)
    }

    fn range(&self, lane: usize, offset: u64, size: usize) -> Result<Range<usize>, Fault> {
        let per_lane = self.bytes.len() / self.lanes;
        within("scratch", per_lane, offset, size)
            .map(|range| lane * per_lane + range.start..lane * per_lane + range.end)
    }
}

//! A workgroup's LDS, and the writes to it that a barrier did not publish.

use std::collections::HashMap;
use std::ops::Range;

use wavelift_isa::Family;

use super::counters::Counter;
use crate::error::{Check, Fault};
use crate::memory::within;

/// Who wrote some bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Writer {
    pub wave: u32,
    /// The address of the instruction.
    pub address: usize,
}

#[derive(Debug)]
pub(super) struct Lds {
    bytes: Vec<u8>,
    family: Family,
    /// The bytes whose writers came to the last barrier without waiting for them. A barrier waits for no counter.
    unsettled: HashMap<usize, Writer>,
}

impl Lds {
    pub(super) fn new(bytes: Vec<u8>, family: Family) -> Self {
        Self { bytes, family, unsettled: HashMap::new() }
    }

    #[inline]
    pub(super) fn read(&self, wave: u32, offset: u64, size: usize) -> Result<&[u8], Fault> {
        let range = within("LDS", self.bytes.len(), offset, size)?;
        let foreign = |byte| self.unsettled.get(&byte).filter(|writer| writer.wave != wave);
        if !self.unsettled.is_empty()
            && let Some(Writer { wave, address }) = range.clone().find_map(foreign)
        {
            return Err(Check::MissingWait.fault(format!(
                "reads LDS offset {offset} while the instruction at {address:#x} in wave {wave} may still write it: \
                 `{}` is missing before the barrier",
                Counter::Lds.wait_text(0, self.family)
            )));
        }
        Ok(&self.bytes[range])
    }

    #[inline]
    pub(super) fn write(&mut self, offset: u64, size: usize) -> Result<&mut [u8], Fault> {
        let range = within("LDS", self.bytes.len(), offset, size)?;
        Ok(&mut self.bytes[range])
    }

    /// Notes the writes that are still under way as a barrier opens.
    pub(super) fn pass_barrier(&mut self, writes: impl Iterator<Item = (Range<usize>, Writer)>) {
        self.unsettled.clear();
        self.unsettled.extend(writes.flat_map(|(range, writer)| range.map(move |byte| (byte, writer))));
    }
}

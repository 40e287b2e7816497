//! A workgroup's LDS, and the writes to it that a barrier did not publish.

use std::collections::HashMap;
use std::ops::Range;

use wavelift_isa::Family;

use super::counters::Counter;
use super::race::{Accessor, Watch};
use crate::error::{Check, Fault};
use crate::memory::within;

#[derive(Debug)]
pub(super) struct Lds {
    bytes: Vec<u8>,
    family: Family,
    /// The bytes whose writers came to the last barrier without waiting for them. A barrier waits for no counter.
    unsettled: HashMap<usize, Accessor>,
    pub watch: Watch,
}

impl Lds {
    pub(super) fn new(bytes: Vec<u8>, family: Family, watch: Watch) -> Self {
        Self { bytes, family, unsettled: HashMap::new(), watch }
    }

    #[inline]
    pub(super) fn read(&mut self, by: Accessor, offset: u64, size: usize) -> Result<&[u8], Fault> {
        let range = within("LDS", self.bytes.len(), offset, size)?;
        let foreign = |byte| self.unsettled.get(&byte).filter(|writer| writer.wave != by.wave);
        if !self.unsettled.is_empty()
            && let Some(Accessor { wave, address, .. }) = range.clone().find_map(foreign)
        {
            return Err(Check::MissingWait.fault(format!(
                "reads LDS offset {offset} while the instruction at {address:#x} in wave {wave} may still write it: \
                 `{}` is missing before the barrier",
                Counter::Lds.wait_text(0, self.family)
            )));
        }
        self.watch.note(by, range.clone(), false);
        Ok(&self.bytes[range])
    }

    #[inline]
    pub(super) fn write(&mut self, by: Accessor, offset: u64, size: usize) -> Result<&mut [u8], Fault> {
        let range = within("LDS", self.bytes.len(), offset, size)?;
        self.watch.note(by, range.clone(), true);
        Ok(&mut self.bytes[range])
    }

    /// Its bytes and their watch, unless a read has to be checked against writes that are under way.
    pub(super) fn settled(&mut self) -> Option<(&mut [u8], &mut Watch)> {
        self.unsettled.is_empty().then_some((&mut self.bytes, &mut self.watch))
    }

    /// Starts the next workgroup with these bytes.
    pub(super) fn reset(&mut self, bytes: &[u8]) {
        self.bytes.copy_from_slice(bytes);
        self.unsettled.clear();
    }

    /// Notes the writes that are still under way as a barrier opens.
    pub(super) fn pass_barrier(&mut self, writes: impl Iterator<Item = (Range<usize>, Accessor)>) {
        self.watch.pass_barrier();
        self.unsettled.clear();
        self.unsettled.extend(writes.flat_map(|(range, writer)| range.map(move |byte| (byte, writer))));
    }
}

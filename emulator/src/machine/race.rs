//! Races between the waves of a workgroup on its LDS.
//!
//! Two waves *conflict* if they reach one byte with no barrier in between, one writes it, and not both do so by an atomic
//! update. Right code has conflicts too: an atomic load or store is a plain instruction, and waves often store one value
//! or load what they never use. So a conflict counts as a race only if the results depend on the order of the waves,
//! which a second run shows.

use std::ops::Range;

use crate::error::{Check, Fault};

/// An instruction in one wave.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Accessor {
    pub wave: u32,
    /// The address of the instruction.
    pub address: usize,
    pub is_atomic: bool,
}

/// Two accesses that no barrier orders.
#[derive(Clone, Copy, Debug)]
pub(super) struct Conflict {
    pub later: Accessor,
    earlier: Accessor,
    offset: usize,
    /// Whether the earlier and the later one write.
    writes: [bool; 2],
}

/// What has happened to each byte since the last barrier.
#[derive(Debug, Default)]
pub(super) struct Watch {
    /// The first read, the first write and the last write of each byte, as indices into `accessors`.
    bytes: Vec<[Option<u32>; 3]>,
    accessors: Vec<Accessor>,
    /// The first conflict that has a read, or else the first of all.
    pub conflict: Option<Conflict>,
}

impl Watch {
    /// Watches the first `bytes` of LDS.
    pub(super) fn new(bytes: usize) -> Self {
        Self { bytes: vec![[None; 3]; bytes], ..Self::default() }
    }

    #[inline]
    pub(super) fn note(&mut self, later: Accessor, range: Range<usize>, writes: bool) {
        let Some(bytes) = self.bytes.get_mut(range.clone()) else { return };
        if self.accessors.last().is_none_or(|last| (last.wave, last.address) != (later.wave, later.address)) {
            self.accessors.push(later);
        }
        let own = Some(self.accessors.len() as u32 - 1);
        for (offset, [read, first_write, last_write]) in range.zip(bytes) {
            for (index, wrote) in [(read.filter(|_| writes), false), (*first_write, true), (*last_write, true)] {
                let Some(earlier) = index.map(|index| self.accessors[index as usize]) else { continue };
                let is_ordered = earlier.wave == later.wave || earlier.is_atomic && later.is_atomic;
                let says_more = |known: Conflict| known.writes == [true; 2] && !(wrote && writes);
                if !is_ordered && self.conflict.is_none_or(says_more) {
                    self.conflict = Some(Conflict { later, earlier, offset, writes: [wrote, writes] });
                }
            }
            if writes {
                (*first_write, *last_write) = (first_write.or(own), own);
            } else {
                *read = read.or(own);
            }
        }
    }

    pub(super) fn pass_barrier(&mut self) {
        if !self.accessors.is_empty() {
            self.bytes.fill([None; 3]);
            self.accessors.clear();
        }
    }
}

impl Conflict {
    /// The fault of the later instruction.
    pub(super) fn fault(&self) -> Fault {
        let Self { earlier: Accessor { wave, address, .. }, offset, .. } = self;
        let [earlier, later] = self.writes.map(|writes| if writes { "writes" } else { "reads" });
        Check::Race.fault(format!(
            "a race: it {later} LDS offset {offset}, which the instruction at {address:#x} in wave {wave} {earlier} with \
             no barrier in between, and the results depend on the order of the waves"
        ))
    }
}

//! Races between the waves of a workgroup on its LDS.
//!
//! Two waves *conflict* if they reach one byte with no barrier in between, one writes it, and not both do so by an atomic
//! update. Right code has conflicts too: an atomic load or store is a plain instruction, and waves often store one value
//! or load what they never use. So a conflict counts as a race only if the results depend on the order of the waves,
//! which a second run shows. The first only looks roughly for conflicts, and a third names the instructions of a race.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::error::{Check, Fault};
use crate::memory::Place;

const DWORD: usize = 4;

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

/// What the waves have done since the last barrier. The default looks at nothing.
#[derive(Debug, Default)]
pub(super) struct Watch {
    /// For each dword, a bit for each wave that has read it, written it and updated it.
    dwords: [Vec<u32>; 3],
    /// Whether any of those bits may be set.
    is_touched: bool,
    may_conflict: bool,
    /// For each dword that atomic instructions update, a bit for each wave that does, and whether their order matters.
    updates: FxHashMap<Place, (u32, bool)>,
    /// Whether such updates have let the results depend on the order of the waves, as they may.
    shows_order: bool,
    exact: Option<ExactWatch>,
}

impl Watch {
    /// Watches `bytes` of LDS dword by dword, which misses no conflict.
    pub(super) fn roughly(bytes: usize) -> Self {
        Self { dwords: std::array::from_fn(|_| vec![0; bytes.div_ceil(DWORD)]), ..Self::default() }
    }

    /// Watches them byte by byte, for [`Self::conflict`].
    pub(super) fn exactly(bytes: usize) -> Self {
        Self { exact: Some(ExactWatch { bytes: vec![[None; 3]; bytes], ..Default::default() }), ..Self::default() }
    }

    /// Whether two waves may have been in conflict, and no atomic update lets their order show.
    pub(super) fn may_race(&self) -> bool {
        self.may_conflict && !self.shows_order
    }

    pub(super) fn is_exact(&self) -> bool {
        self.exact.is_some()
    }

    pub(super) fn conflict(&self) -> Option<Conflict> {
        self.exact.as_ref()?.conflict
    }

    #[inline]
    pub(super) fn note(&mut self, by: Accessor, range: Range<usize>, writes: bool) {
        match &mut self.exact {
            Some(exact) => exact.note(by, range, writes),
            None => self.note_roughly(by, &[range.start], 0..range.len(), writes),
        }
    }

    /// Notes accesses to the bytes that lie this far from each of `starts`, for a watch that is not exact.
    #[inline(always)]
    pub(super) fn note_roughly(&mut self, by: Accessor, starts: &[usize], bytes: Range<usize>, writes: bool) {
        let waves = &mut self.dwords[usize::from(writes) + usize::from(by.is_atomic)][..];
        if waves.is_empty() {
            return;
        }
        self.is_touched = true;
        let is_aligned = starts.iter().fold(bytes.start, |bits, start| bits | start)
            % bytes.len().next_power_of_two().min(DWORD)
            == 0;
        let last = (!is_aligned).then_some(bytes.end - 1);
        for byte in bytes.step_by(DWORD).chain(last) {
            starts.iter().for_each(|start| waves[(start + byte) / DWORD] |= 1 << by.wave);
        }
    }

    /// Notes an atomic update of any memory, which `shows_order` unless it commutes with its like and returns nothing.
    pub(super) fn note_update(&mut self, by: Accessor, place: Place, size: usize, shows_order: bool) {
        if self.dwords[0].is_empty() || self.shows_order {
            return;
        }
        for offset in (0..size as u64).step_by(DWORD) {
            let dword = match place {
                Place::Global(address) => Place::Global(address + offset),
                Place::Lds(address) | Place::Scratch(address) => Place::Lds(address + offset),
            };
            let (waves, is_ordered) = self.updates.entry(dword).or_default();
            (*waves, *is_ordered) = (*waves | 1 << by.wave, *is_ordered || shows_order);
        }
    }

    pub(super) fn pass_barrier(&mut self) {
        self.exact.iter_mut().for_each(ExactWatch::pass_barrier);
        let is_shared = |waves: u32| waves & waves.wrapping_sub(1) != 0;
        let [readers, writers, updaters] = &self.dwords;
        for (place, (waves, is_ordered)) in self.updates.drain() {
            // An atomic load or store is a plain instruction.
            let others = |offset| [readers, writers].map(|waves| waves.get(offset as usize / DWORD).unwrap_or(&0));
            let [readers, writers] = if let Place::Lds(offset) = place { others(offset) } else { [&0; 2] };
            self.shows_order |= is_ordered && is_shared(waves | readers | writers);
        }
        if std::mem::take(&mut self.is_touched) {
            let dwords = readers.iter().zip(writers).zip(updaters);
            self.may_conflict |= dwords.fold(false, |found, ((&read, &wrote), &updated)| {
                found | (wrote | updated != 0) & (read | wrote != 0) & is_shared(read | wrote | updated)
            });
            self.dwords.iter_mut().for_each(|waves| waves.fill(0));
        }
    }
}

/// What has happened to each byte since the last barrier.
#[derive(Debug, Default)]
struct ExactWatch {
    /// The first read, the first write and the last write of each byte, as indices into `accessors`.
    bytes: Vec<[Option<u32>; 3]>,
    accessors: Vec<Accessor>,
    /// The first conflict that has a read, or else the first of all.
    conflict: Option<Conflict>,
}

impl ExactWatch {
    fn note(&mut self, later: Accessor, range: Range<usize>, writes: bool) {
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

    fn pass_barrier(&mut self) {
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

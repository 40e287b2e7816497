//! What to spill, and where it goes.
//!
//! The value to give up its register is the one whose next use is farthest (Braun and Hack, CC 2009). It is stored
//! once, straight after its definition, so that the store covers every path and every lane that has the value, and
//! losing a register costs no move. Nothing here runs for a function that fits.

use cranelift_entity::EntityRef;

use crate::bundles::Bundles;
use crate::function::{NOWHERE, Value};
use crate::intervals::Numbering;
use crate::liveness::{Liveness, Loop, for_each_read, refill};
use crate::moves::FIRST_TEMPORARY;
use crate::{Allocation, Function, Inst, Location, Move, Register};

/// The distance that leaving a loop adds, so that what a loop does not use is spilled before what it does.
const BEYOND_LOOP: u64 = 1 << 32;

/// How much farther a constant's next use counts, since it needs no store and no wait.
const CONSTANT_FACTOR: u64 = 4;

#[derive(Default)]
pub(crate) struct Spills {
    /// Every read, ordered by value and then by place. It is filled when first needed.
    reads: Vec<Inst>,
    /// Where each value's part of `reads` starts, and where the last ends.
    read_starts: Vec<u32>,
    /// The provisional slot of each value. This and the following are filled at the first spill.
    slot_of: Vec<u32>,
    is_spilled: Vec<bool>,
    /// The first and last place at which each provisional slot is in use.
    spans: Vec<(Inst, Inst)>,
}

impl Spills {
    pub fn reset(&mut self) {
        self.read_starts.clear();
        self.slot_of.clear();
        self.is_spilled.clear();
        self.spans.clear();
    }

    /// How far from `now`, which lies in the loop `around`, the next read of `value` is.
    pub fn distance(&mut self, f: &Function, value: Value, now: Inst, around: Option<Loop>) -> u64 {
        if self.read_starts.is_empty() {
            self.index_reads(f);
        }
        let reads = &self.reads[self.read_starts[value.index()] as usize..self.read_starts[value.index() + 1] as usize];
        let first_from = |place: Inst| reads.get(reads.partition_point(|read| *read < place)).map(|read| read.0);
        let next = first_from(now);
        let straight = next.map_or(BEYOND_LOOP, |next| u64::from(next - now.0));
        let distance = match around.filter(|around| next.is_none_or(|next| next > around.last.0)) {
            None => straight,
            Some(around) => match first_from(around.head).filter(|read| *read < now.0) {
                Some(read) if f.values[value].def < around.head => {
                    u64::from(around.last.0 - now.0 + read - around.head.0)
                }
                _ => BEYOND_LOOP + straight,
            },
        };
        if f.values[value].constant.is_some() { distance * CONSTANT_FACTOR } else { distance }
    }

    fn index_reads(&mut self, f: &Function) {
        let starts = &mut self.read_starts;
        starts.resize(f.values.len() + 2, 0);
        f.blocks.keys().for_each(|block| for_each_read(f, block, |_, value| starts[value.index() + 2] += 1));
        for index in 1..starts.len() {
            starts[index] += starts[index - 1];
        }
        refill(&mut self.reads, starts[starts.len() - 1] as usize, Inst(0));
        for block in f.blocks.keys() {
            for_each_read(f, block, |inst, value| {
                self.reads[starts[value.index() + 1] as usize] = inst;
                starts[value.index() + 1] += 1;
            });
        }
    }

    /// Makes sure that `value` can be had without a register.
    pub fn spill(&mut self, f: &Function, liveness: &Liveness, bundles: &Bundles, value: Value) {
        if self.location(f, value).is_some() {
            return;
        }
        if self.slot_of.is_empty() {
            self.share_slots(f, liveness, bundles);
        }
        self.is_spilled[value.index()] = true;
        self.touch(value, f.values[value].def);
        self.touch(value, liveness.end(value));
    }

    /// Values that follow each other in one register of a bundle also share a slot, so that edges need not copy slots.
    fn share_slots(&mut self, f: &Function, liveness: &Liveness, bundles: &Bundles) {
        let mut latest: Vec<Option<Value>> = vec![None; bundles.columns()];
        self.slot_of.resize(f.values.len(), 0);
        self.is_spilled.resize(f.values.len(), false);
        for (value, data) in f.values.iter().filter(|(_, data)| data.def != NOWHERE) {
            let ended = latest[bundles.column(value)].replace(value).filter(|before| liveness.end(*before) <= data.def);
            self.slot_of[value.index()] = ended.map_or(self.spans.len() as u32, |before| self.slot_of[before.index()]);
            self.spans.extend(ended.is_none().then_some((NOWHERE, Inst(0))));
        }
    }

    /// Notes that the slot of `value` is in use at `place`, and gives the slot's provisional number.
    pub fn touch(&mut self, value: Value, place: Inst) -> u32 {
        let slot = self.slot_of[value.index()];
        let (start, end) = &mut self.spans[slot as usize];
        (*start, *end) = (place.min(*start), place.max(*end));
        slot
    }

    /// Where `value` is when it has no register.
    pub fn location(&self, f: &Function, value: Value) -> Option<Location> {
        let slot =
            (self.is_spilled.get(value.index()) == Some(&true)).then(|| Location::Slot(self.slot_of[value.index()]));
        f.values[value].constant.map(Location::Constant).or(slot)
    }

    /// Adds the stores and numbers the slots. `birthplaces` has the register that each value's definition writes, if
    /// any.
    pub fn finish(&self, f: &Function, birthplaces: &[Option<Register>], out: &mut Allocation) {
        let mut used: Vec<_> =
            self.spans.iter().copied().zip(0..).filter(|((start, _), _)| *start != NOWHERE).collect();
        used.sort_unstable();
        let (mut numbering, mut numbers) = (Numbering::default(), vec![0; self.spans.len()]);
        used.into_iter().for_each(|((start, end), slot)| numbers[slot] = numbering.take(start.0, end.0));
        out.slots = numbering.count();

        for (value, _) in f.values.keys().zip(&self.is_spilled).filter(|(_, is_spilled)| **is_spilled) {
            out.spilled += 1;
            if let Some(from) = birthplaces[value.index()] {
                out.spills.push(Move::Spill { slot: numbers[self.slot_of[value.index()] as usize], from });
                out.spill_places.push(f.values[value].def);
            }
        }
        for step in &mut out.moves {
            if let Move::Spill { slot, .. } | Move::Set { from: Location::Slot(slot), .. } = step {
                let temporary = slot.checked_sub(FIRST_TEMPORARY);
                *slot = temporary.map_or_else(|| numbers[*slot as usize], |index| numbering.count() + index);
                out.slots = out.slots.max(*slot + 1);
            }
        }
    }
}

//! What to spill, and where it goes.
//!
//! The value to give up its register is the one whose next use is farthest (Braun and Hack, CC 2009). It is stored once,
//! straight after its definition, so that the store covers every path and every lane that has the value, and losing a
//! register costs no move. Nothing here runs for a function that fits.

use cranelift_entity::EntityRef;

use crate::function::Value;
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
    /// For each value: [`RESIDENT`], or once it is spilled its place in `intervals`, and in the end its slot.
    slots: Vec<u32>,
    /// The spilled values, each with the first and last place that touches its slot.
    intervals: Vec<(Inst, Inst, Value)>,
    numbering: Numbering,
}

const RESIDENT: u32 = u32::MAX;

impl Spills {
    pub fn reset(&mut self, f: &Function) {
        self.read_starts.clear();
        self.intervals.clear();
        refill(&mut self.slots, f.values.len(), RESIDENT);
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
    pub fn spill(&mut self, f: &Function, liveness: &Liveness, value: Value) {
        if self.location(f, value).is_none() {
            self.slots[value.index()] = self.intervals.len() as u32;
            self.intervals.push((f.values[value].def, liveness.end(value), value));
        }
    }

    /// Notes that `edge` writes the slot of a spilled parameter, and gives the slot's provisional number.
    pub fn written_at(&mut self, param: Value, edge: Inst) -> u32 {
        let (start, end, _) = &mut self.intervals[self.slots[param.index()] as usize];
        (*start, *end) = (edge.min(*start), edge.max(*end));
        param.as_u32()
    }

    /// Where `value` is when it has no register. A slot has the value's own number for now.
    pub fn location(&self, f: &Function, value: Value) -> Option<Location> {
        let slot = (self.slots[value.index()] != RESIDENT).then_some(Location::Slot(value.as_u32()));
        f.values[value].constant.map(Location::Constant).or(slot)
    }

    /// Adds the stores and numbers the slots. `birthplace` is the register that a value's definition writes, if any.
    pub fn finish(&mut self, f: &Function, birthplace: impl Fn(Value) -> Option<Register>, out: &mut Allocation) {
        self.numbering.clear();
        self.intervals.sort_unstable();
        for &(start, end, value) in &self.intervals {
            self.slots[value.index()] = self.numbering.take(start.0, end.0);
        }
        self.intervals.sort_unstable_by_key(|(_, _, value)| *value);
        for &(_, _, value) in &self.intervals {
            if let Some(from) = birthplace(value) {
                out.spills.push(Move::Spill { slot: self.slots[value.index()], from });
                out.spill_places.push(f.values[value].def);
            }
        }
        (out.spilled, out.slots) = (self.intervals.len() as u32, self.numbering.count());
        for step in &mut out.moves {
            if let Move::Spill { slot, .. } | Move::Set { from: Location::Slot(slot), .. } = step {
                let temporary = slot.checked_sub(FIRST_TEMPORARY);
                *slot = temporary.map_or_else(|| self.slots[*slot as usize], |index| self.numbering.count() + index);
                out.slots = out.slots.max(*slot + 1);
            }
        }
    }
}

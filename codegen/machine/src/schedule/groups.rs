//! Follows the `sched_group` hints of a region: for each in turn, so many instructions of the kinds that it names.
//!
//! A group takes the earliest such instructions that stand before its hint, and each pulls in what it needs. What no group
//! takes follows in the source's order. The groups of all pipelines form one row, which keeps the order of each.

use std::ops::Range;

use wavelift_ir::{Function, field};
use wavelift_isa::Unit;

use super::role::{Memory, Role};
use super::units::Units;

/// For each kind of instruction, the bits of a mask that take it, as LLVM's `sched.barrier` numbers them.
const VECTOR: u64 = 0x003;
const SCALAR: u64 = 0x005;
const MATRIX: u64 = 0x009;
const TRANSCENDENTAL: u64 = 0x401;
const MEMORY_READ: u64 = 0x030;
const MEMORY_WRITE: u64 = 0x050;
const LDS_READ: u64 = 0x180;
const LDS_WRITE: u64 = 0x280;
const KINDS: [u64; 8] = [VECTOR, SCALAR, MATRIX, TRANSCENDENTAL, MEMORY_READ, MEMORY_WRITE, LDS_READ, LDS_WRITE];

#[derive(Default)]
pub struct Groups {
    /// The units of each of the [`KINDS`], the earliest last.
    waiting: [Vec<u32>; KINDS.len()],
    /// For each unit of the region: the part of `earlier` that it must follow, and whether it has been placed.
    states: Vec<(Range<usize>, bool)>,
    earlier: Vec<u32>,
    /// The loads that no store follows yet, for each kind of memory.
    loads: [Vec<u32>; Memory::STORED.len()],
    stack: Vec<u32>,
    order: Vec<u32>,
}

impl Groups {
    pub fn run(&mut self, f: &Function, units: &mut Units, region: Range<usize>) {
        let own = region.start as u32..region.end as u32;
        self.find_dependences(units, own.clone());
        self.waiting.iter_mut().for_each(Vec::clear);
        for unit in own.clone().rev() {
            let index = kind(f, units, unit).and_then(|own| KINDS.iter().position(|&kind| kind == own));
            index.inspect(|&index| self.waiting[index].push(unit));
        }
        self.order.clear();
        for hint in own.clone().filter(|&unit| units[unit].role == Role::Hint) {
            let imm = f.nodes[units.first_inst(hint)].imm;
            for _ in 0..field::MEMBERS.get(imm) {
                let Some(member) = self.next(own.start, field::KINDS.get(imm)).filter(|&unit| unit < hint) else {
                    break;
                };
                self.pull(own.start, member);
            }
        }
        own.clone().for_each(|unit| self.pull(own.start, unit));
        units.order[region].copy_from_slice(&self.order);
    }

    /// Stores keep their order. A load stays between those that it meets.
    fn find_dependences(&mut self, units: &Units, region: Range<u32>) {
        self.states.clear();
        self.earlier.clear();
        self.loads.iter_mut().for_each(Vec::clear);
        let mut stores = [None; Memory::STORED.len()];
        for unit in region.clone() {
            let start = self.earlier.len();
            self.earlier.extend(units.operands(unit).iter().filter(|&&operand| operand >= region.start));
            let met = |own: Memory| Memory::STORED.into_iter().filter(move |&other| own.meets(other));
            match units[unit].role {
                // No earlier store has written what it reads, but a later one may.
                Role::Load(Memory::Invariant) => self.loads[Memory::Any as usize].push(unit),
                Role::Load(memory) => {
                    self.earlier.extend(met(memory).filter_map(|stored| stores[stored as usize]));
                    self.loads[memory as usize].push(unit);
                }
                Role::Store(memory) => {
                    self.earlier.extend(stores.into_iter().max().flatten());
                    met(memory).for_each(|loaded| self.earlier.append(&mut self.loads[loaded as usize]));
                    stores[memory as usize] = Some(unit);
                }
                _ => {}
            }
            self.states.push((start..self.earlier.len(), false));
        }
    }

    /// The earliest unit that `mask` takes and that has not been placed.
    fn next(&mut self, first: u32, mask: u64) -> Option<u32> {
        let taken = KINDS.iter().zip(&mut self.waiting).filter(|(kind, _)| *kind & mask != 0);
        let earliest = |(_, waiting): (_, &mut Vec<u32>)| {
            while waiting.pop_if(|unit| self.states[(*unit - first) as usize].1).is_some() {}
            waiting.last().copied()
        };
        taken.filter_map(earliest).min()
    }

    /// Places a unit after whatever it must follow.
    fn pull(&mut self, first: u32, root: u32) {
        self.stack.push(root);
        while let Some(&unit) = self.stack.last() {
            let (earlier, is_placed) = &mut self.states[(unit - first) as usize];
            if let Some(index) = earlier.next() {
                self.stack.push(self.earlier[index]);
            } else {
                self.stack.pop();
                self.order.extend((!std::mem::replace(is_placed, true)).then_some(unit));
            }
        }
    }
}

fn kind(f: &Function, units: &Units, unit: u32) -> Option<u64> {
    let writes = matches!(units[unit].role, Role::Store(_));
    Some(match f.nodes[units.first_inst(unit)].op.info()?.unit {
        Unit::Valu => VECTOR,
        Unit::Salu => SCALAR,
        Unit::Matrix => MATRIX,
        Unit::Transcendental => TRANSCENDENTAL,
        Unit::Vmem => [MEMORY_READ, MEMORY_WRITE][usize::from(writes)],
        Unit::Lds => [LDS_READ, LDS_WRITE][usize::from(writes)],
        _ => return None,
    })
}

//! The counters of memory operations, and the instructions with which each family waits for them.

use std::ops::{Index, IndexMut};

use wavelift_isa::field::{NATIVE, SIMM, WAIT_EXP};
use wavelift_isa::{Family, Feature, Format, Inst, Opcode, Operand, Reg, Target, Wait};

use super::with_immediate;

/// The counters of GFX12. Earlier families count some of these together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Counter {
    /// Vector memory accesses that return something.
    Load,
    Store,
    Lds,
    /// Scalar loads and messages.
    Scalar,
    /// Exports and parameter loads.
    Export,
    /// Accesses that go through a sampler.
    Sample,
}

use Counter::*;

impl Counter {
    pub const ALL: [Self; 6] = [Load, Store, Lds, Scalar, Export, Sample];

    /// The counter that does its work on this processor.
    #[inline]
    pub fn on(self, target: &Target) -> Self {
        match self {
            Store if !target.has(Feature::HasStoreCounter) => Load,
            Scalar if !target.has(Feature::HasSplitCounters) => Lds,
            Sample if !target.has(Feature::HasSplitCounters) => Load,
            _ => self,
        }
    }

    /// The count that waits for nothing.
    #[inline]
    pub fn limit(self, target: &Target) -> u8 {
        match self {
            Lds => Wait::none(target.family()).lgkm,
            Load | Store | Sample => 63,
            Export => Wait::NONE.exp,
            Scalar => 31,
        }
    }
}

/// The most operations that each counter may still have in flight.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Counts([u8; Counter::ALL.len().next_power_of_two()]);

/// Where `s_wait_loadcnt_dscnt` and `s_wait_storecnt_dscnt` keep their first count.
const FIRST_OF_TWO: u32 = 8;

impl Counts {
    pub const NONE: Self = Self([ANY; _]);

    /// Waits for both.
    #[inline]
    pub fn and(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index].min(other.0[index])))
    }

    /// Whether `inst` asks for a wait in GFX9's terms, and leaves it to this stage how to have one.
    #[inline]
    pub fn is_request(inst: &Inst) -> bool {
        inst.opcode == Opcode::SWaitcnt && !NATIVE.is_set(inst.mods)
    }

    /// What `inst` waits for. A partial count says nothing of a counter that the processor has split, so it becomes 0.
    pub fn of(inst: &Inst, target: &Target) -> Self {
        let (simm, mut counts) = (SIMM.get(inst.mods), Self::NONE);
        let mut set = |counter: Counter, count: u64| {
            counts[counter] = if count < counter.limit(target).into() { count as u8 } else { ANY };
        };
        match inst.opcode {
            Opcode::SWaitcnt if Self::is_request(inst) && target.has(Feature::HasStoreCounter) => {
                let Wait { vm, exp, lgkm } = Wait::unpack(simm);
                let (vector, other) = (vm < Wait::NONE.vm, lgkm < Wait::NONE.lgkm);
                let asked = Counter::ALL
                    .into_iter()
                    .zip([vector, vector, other, other, exp < Wait::NONE.exp, vector])
                    .filter(|asked| asked.1);
                asked.for_each(|(counter, _)| set(counter.on(target), 0));
            }
            Opcode::SWaitcnt if !target.has(Feature::HasSplitCounters) => {
                let Wait { vm, exp, lgkm } = Wait::unpack_on(simm, target.family());
                set(Export, exp.into());
                set(Load, vm.into());
                set(Lds, lgkm.into());
            }
            Opcode::SWaitLoadcnt => set(Load, simm),
            Opcode::SWaitStorecnt => set(Store, simm),
            Opcode::SWaitDscnt => set(Lds, simm),
            Opcode::SWaitKmcnt => set(Scalar, simm),
            Opcode::SWaitExpcnt => set(Export, simm),
            Opcode::SWaitSamplecnt => set(Sample, simm),
            _ => {}
        }
        counts
    }

    /// `inst` with the part of this wait that it can do by itself, which is taken out, if it can do any.
    #[inline]
    pub fn lend_to(&mut self, inst: &Inst) -> Option<Inst> {
        if inst.opcode.info().format != Format::Vinterp {
            return None;
        }
        let count = std::mem::replace(&mut self[Export], ANY).min(Wait::NONE.exp);
        Some(Inst { mods: WAIT_EXP.set(inst.mods, count.into()), ..*inst })
    }

    /// Appends the instructions that wait for it.
    pub fn write(mut self, target: &Target, code: &mut Vec<Inst>) {
        if target.has(Feature::HasSplitCounters) {
            for (counter, opcode) in [(Load, Opcode::SWaitLoadcntDscnt), (Store, Opcode::SWaitStorecntDscnt)] {
                if self[counter] != ANY && self[Lds] != ANY {
                    code.push(with_immediate(opcode, u64::from(self[counter]) << FIRST_OF_TWO | u64::from(self[Lds])));
                    (self[counter], self[Lds]) = (ANY, ANY);
                }
            }
            let opcodes = [
                Opcode::SWaitLoadcnt,
                Opcode::SWaitStorecnt,
                Opcode::SWaitDscnt,
                Opcode::SWaitKmcnt,
                Opcode::SWaitExpcnt,
                Opcode::SWaitSamplecnt,
            ];
            let waits = opcodes.into_iter().zip(self.0).filter(|wait| wait.1 != ANY);
            return code.extend(waits.map(|(opcode, count)| with_immediate(opcode, count.into())));
        }
        if self[Load] != ANY || self[Lds] != ANY || self[Export] != ANY {
            let simm = Wait { vm: self[Load], exp: self[Export], lgkm: self[Lds] }.pack_on(target.family());
            let mods = simm | NATIVE.of((target.family() != Family::Gfx9).into());
            code.push(Inst { mods, ..Inst::new(Opcode::SWaitcnt, &[], &[]) });
        }
        if self[Store] != ANY {
            let mods = SIMM.of(self[Store].into());
            code.push(Inst { mods, ..Inst::new(Opcode::SWaitcntVscnt, &[], &[Operand::Reg(Reg::NULL)]) });
        }
    }
}

/// The count that asks nothing of a counter.
pub const ANY: u8 = u8::MAX;

impl Index<Counter> for Counts {
    type Output = u8;

    #[inline]
    fn index(&self, counter: Counter) -> &u8 {
        &self.0[counter as usize]
    }
}

impl IndexMut<Counter> for Counts {
    #[inline]
    fn index_mut(&mut self, counter: Counter) -> &mut u8 {
        &mut self.0[counter as usize]
    }
}

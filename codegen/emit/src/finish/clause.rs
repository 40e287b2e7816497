//! Replay safety. After a page fault the hardware may issue a whole run of adjacent scalar, or vector, memory
//! instructions again. So nothing in such a soft clause may write what any of it reads, be that registers or memory.

use wavelift_isa::{Inst, Operand, Unit};

use super::{counters::writes_memory, waits::Counts};

/// The clause that the instructions so far end in.
#[derive(Default)]
pub struct Clause {
    unit: Option<Unit>,
    written: Registers,
    read: Registers,
}

/// A bit for each register of each file.
type Registers = [u64; 12];

impl Clause {
    /// Moves past `inst`, and tells whether another instruction must go before it. `is_broken` if one already does.
    #[inline]
    pub fn must_break(&mut self, inst: &Inst, is_broken: bool) -> bool {
        // A request that is dropped leaves its neighbours adjacent.
        if Counts::is_request(inst) && !is_broken {
            return false;
        }
        let unit = Some(inst.opcode.info().unit).filter(|unit| matches!(unit, Unit::Smem | Unit::Vmem));
        if unit.is_none() {
            self.unit = None;
            return false;
        }
        let mut must_break = false;
        if unit == self.unit && !is_broken {
            let has_load = self.written != Registers::default();
            self.add(inst);
            let clashes = self.written.iter().zip(&self.read).any(|(written, read)| written & read != 0);
            must_break = has_load && (clashes || writes_memory(inst));
            if !must_break {
                return false;
            }
        }
        *self = Self { unit, ..Self::default() };
        self.add(inst);
        must_break
    }

    fn add(&mut self, inst: &Inst) {
        for (set, operands) in [(&mut self.written, &inst.defs[..]), (&mut self.read, &inst.uses[..])] {
            for operand in operands {
                let Operand::Reg(reg) = operand else { continue };
                for offset in 0..reg.dwords {
                    let bit = reg.file as usize * 256 + usize::from(reg.index.wrapping_add(offset));
                    set[bit / 64] |= 1 << (bit % 64);
                }
            }
        }
    }
}

//! Exports, and the interpolation of the attributes of one primitive.

use wavelift_isa::graphics::export_target_name;
use wavelift_isa::{Inst, Opcode, Operand, field};

use super::registers::{Registers, lanes};
use super::site::unmodelled;
use crate::error::{Check, Fault};
use crate::shader::{Export, Row};

pub(super) const QUAD: usize = 4;

/// What a shader has around it. A kernel has none of it.
#[derive(Default)]
pub(super) struct Graphics<'a> {
    pub attributes: &'a [[[f32; 3]; 4]],
    pub primitive: u32,
    /// The shader's code, which its epilogue follows.
    pub code: std::ops::Range<usize>,
    pub exports: Vec<Export>,
}

/// An operand in the active lanes of a wave of `size`, and 0 in the others.
pub(super) fn active(registers: &Registers, operand: Operand, size: u32) -> Row {
    let own =
        |lane: u32| if registers.exec() >> lane & 1 != 0 { registers.dword(operand, 0, lane as usize) } else { 0 };
    (0..size).map(own).collect()
}

impl Graphics<'_> {
    pub(super) fn export(&mut self, inst: &Inst, registers: &Registers, size: u32) {
        self.exports.push(Export {
            target: export_target_name(field::EXPORT_TARGET.get(inst.mods)),
            done: field::DONE.is_set(inst.mods),
            lanes: registers.exec(),
            components: std::array::from_fn(|index| {
                inst.uses[index].reg().map(|_| active(registers, inst.uses[index], size))
            }),
        });
    }

    pub(super) fn interpolate(&self, inst: &Inst, registers: &mut Registers) -> Result<(), Fault> {
        let (info, exec) = (inst.opcode.info(), registers.exec());
        let values = if info.takes(field::ATTR) { self.attribute(inst, registers.m0())? } else { [0.0; 3] };
        let source = |index: usize, lane| {
            let sign = if info.takes(field::NEG) { (field::NEG.get(inst.mods) >> index) as u32 } else { 0 } << 31;
            f32::from_bits(registers.dword(inst.uses[index], 0, lane) ^ sign)
        };
        // A parameter load writes all of a quad, and what reads its result reads inactive lanes too.
        let quads = lanes(exec).fold(0, |quads, lane| quads | 0xf << (lane - lane % QUAD));
        let written = if inst.opcode == Opcode::LdsParamLoad { quads } else { exec };
        let mut results = [0; 64];
        for lane in lanes(written) {
            let first = lane - lane % QUAD;
            let result = match inst.opcode {
                Opcode::VInterpP1F32 => values[1].mul_add(source(0, lane), values[0]),
                Opcode::VInterpP2F32 => values[2].mul_add(source(0, lane), source(1, lane)),
                Opcode::VInterpMovF32 => values[(field::INTERP_SLOT.get(inst.mods) as usize + 1) % 3],
                Opcode::LdsParamLoad => values.get(lane % QUAD).copied().unwrap_or(0.0),
                Opcode::VInterpP10F32 => source(0, first + 1).mul_add(source(1, lane), source(2, first)),
                Opcode::VInterpP20F32 => source(0, first + 2).mul_add(source(1, lane), source(2, lane)),
                _ => return Err(unmodelled("this instruction")),
            };
            let clamps = info.takes(field::CLAMP) && field::CLAMP.is_set(inst.mods);
            results[lane] = if clamps { if result > 0.0 { result.min(1.0) } else { 0.0 } } else { result }.to_bits();
        }
        registers.set_lanes(inst.defs[0].reg().ok_or_else(|| unmodelled("this result"))?, written, &[&results]);
        Ok(())
    }

    fn attribute(&self, inst: &Inst, m0: u32) -> Result<[f32; 3], Fault> {
        let (number, count) = (field::ATTR.get(inst.mods) as usize, self.attributes.len());
        if m0 != self.primitive {
            return Err(Check::Access.fault(format!("M0 is {m0:#x}, and the primitive lies at {:#x}", self.primitive)));
        }
        let missing = || Check::Access.fault(format!("reads attribute {number}, and the primitive has {count}"));
        Ok(self.attributes.get(number).ok_or_else(missing)?[field::ATTR_CHAN.get(inst.mods) as usize])
    }
}

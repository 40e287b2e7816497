//! What makes an instruction legal, whether it is about to be encoded or has just been decoded.

use super::InstError;
use crate::field::*;
use crate::{Accepts, Feature, File, Form, Format, Info, Inst, Opcode, Operand, OperandInfo, Reg, Slot, Target};

/// Checks each operand against its row, and all of them against the constant bus.
#[inline]
pub fn operands(inst: &Inst, target: &Target) -> Result<(), InstError> {
    let info = inst.opcode.info();
    for (operand, row) in inst.operands() {
        use Accepts::*;
        let is_allowed = match operand {
            Operand::None if row.slot == Slot::Address && info.format == Format::Mubuf => inst.dwords(row) == 0,
            Operand::None => row.optional || row.slot == Slot::Implicit,
            Operand::Reg(reg) => {
                register(reg, inst.dwords(row), target)?;
                match reg.file {
                    File::Scalar if row.accepts == Vcc => reg == Reg::VCC,
                    File::Scalar => matches!(row.accepts, Sgpr | SgprOrConstant | SgprOrInline | Source | Mask),
                    File::Vector => matches!(row.accepts, Vgpr | VgprOrAgpr | VgprOrAgprOrInline | Source),
                    File::Accumulator => matches!(row.accepts, Agpr | VgprOrAgpr | VgprOrAgprOrInline),
                }
            }
            Operand::Const(bits) => match row.accepts {
                SgprOrInline | VgprOrAgprOrInline => row.is_inline(bits),
                accepts => matches!(accepts, SgprOrConstant | Source | Literal),
            },
            Operand::Label(_) | Operand::Relative(_) => row.accepts == Label,
        };
        if !is_allowed {
            return Err(InstError::Operand);
        }
    }
    if info.unit.is_vector_alu() { constant_bus(inst, info) } else { Ok(()) }
}

#[inline]
fn register(reg: Reg, dwords: u8, target: &Target) -> Result<(), InstError> {
    let end = u16::from(reg.index) + u16::from(reg.dwords);
    let is_legal = match reg.file {
        File::Scalar if end > crate::abi::MAX_SGPRS => reg.special_name().is_some(),
        File::Scalar => reg.index & (dwords.min(4).wrapping_sub(1)) == 0,
        _ => end <= 256 && (dwords == 1 || reg.index & 1 == 0 || !target.has(Feature::HasAlignedVgprTuples)),
    };
    if is_legal && reg.dwords == dwords { Ok(()) } else { Err(InstError::Register) }
}

/// The bus carries one value, however often it is read. M0 reaches a lane select by another way.
#[inline]
fn constant_bus(inst: &Inst, info: &Info) -> Result<(), InstError> {
    let mut carried = None;
    for (&operand, row) in inst.uses.iter().zip(info.uses) {
        let value = match operand {
            _ if row.accepts == Accepts::Vcc => Operand::Reg(Reg::VCC),
            Operand::Reg(Reg::M0) if inst.opcode == Opcode::VWritelaneB32 && row.slot == Slot::Src1 => continue,
            Operand::Reg(Reg { file: File::Scalar, .. }) => operand,
            Operand::Const(bits) if row.slot == Slot::Literal || !row.is_inline(bits) => operand,
            _ => continue,
        };
        if *carried.get_or_insert(value) != value {
            return Err(InstError::ConstantBus);
        }
    }
    Ok(())
}

impl Info {
    /// How many of its operands are among the three sources.
    pub(crate) fn sources(&self) -> u32 {
        self.uses.iter().filter(|row| row.source().is_some()).count() as u32
    }

    /// The bits of the modifier word that mean something in this form.
    pub(crate) fn allowed_mods(&self, form: Form) -> u64 {
        if !self.unit.is_vector_alu() {
            return self.field_mask;
        }
        let those = |test: fn(&OperandInfo) -> bool| {
            self.uses
                .iter()
                .filter(|row| test(row))
                .filter_map(OperandInfo::source)
                .fold(0, |set, index| set | 1 << index)
        };
        let all: u64 = those(|row| row.accepts != Accepts::Mask);
        // A select has no float operand, and still takes the float modifiers.
        let floats = match those(|row| row.kind.is_float()) {
            0 if self.field_mask & NEG.mask() != 0 => all,
            floats => floats,
        };
        let absent = NEG.of(!floats) | ABS.of(!floats) | NEG_HI.of(!floats) | OP_SEL.of(!all & 7) | OP_SEL_HI.of(!all);
        let of_form = match form {
            Form::Full | Form::Short => 0,
            Form::Dpp => Field::union(&[DPP_CTRL, ROW_MASK, BANK_MASK, BOUND_CTRL]),
            Form::Sdwa => {
                let result = if self.format == Format::Vopc { 0 } else { Field::union(&[DST_SEL, DST_UNUSED, CLAMP]) };
                result | SRC0_SEL.mask() | if all > 1 { SRC1_SEL.mask() } else { 0 } | SEXT.of(all & !floats)
            }
        };
        self.field_mask & !absent | of_form
    }

    /// Modifier bits that the encoding always has set, and that an [`Inst`] leaves out.
    #[inline]
    pub(crate) fn implied_mods(&self) -> u64 {
        match self.format {
            Format::Vop3p => OP_SEL_HI.mask() & !self.allowed_mods(Form::Full),
            Format::Flat | Format::Global | Format::Mubuf if !self.defs.is_empty() => SC0.mask() & !self.field_mask,
            _ => 0,
        }
    }
}

impl OperandInfo {
    /// Which bit of `:neg` and its like concerns it.
    #[inline]
    pub fn source(&self) -> Option<u32> {
        matches!(self.slot, Slot::Src0 | Slot::Src1 | Slot::Src2).then_some(self.slot as u32)
    }
}

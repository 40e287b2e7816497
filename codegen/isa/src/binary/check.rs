//! What makes an instruction legal, whether it is about to be encoded or has just been decoded.

use super::InstError;
use crate::field::DPP_CTRL;
use crate::{
    Accepts, Feature, File, Form, Format, Info, Inst, MOST_USES, Opcode, Operand, OperandInfo, Reg, Slot, Target,
};

/// Checks each operand against its row, and all of them against the constant bus.
pub fn operands(inst: &Inst, target: &Target) -> Result<(), InstError> {
    inst.operands().try_for_each(|(own, row)| operand(inst, own, row, target))?;
    whole(inst, target)
}

/// Checks one operand against its row.
#[inline(always)]
pub fn operand(inst: &Inst, operand: Operand, row: &OperandInfo, target: &Target) -> Result<(), InstError> {
    use Accepts::*;
    let format = inst.opcode.info().format;
    let is_allowed = match operand {
        Operand::None if row.slot == Slot::Address => {
            let is_free = format == Format::Scratch && target.has(Feature::HasArchitectedFlatScratch);
            is_free || inst.dwords(row, target) == 0
        }
        Operand::None if matches!(format, Format::Mimg | Format::Exp) => inst.dwords(row, target) == 0,
        Operand::None => row.optional || row.slot == Slot::Implicit,
        Operand::Reg(reg) if row.accepts == Vcc => reg == Reg::VCC || reg == target.vcc(),
        Operand::Reg(reg) => {
            register(reg, inst.dwords(row, target), inst.opcode, target)?;
            match reg.file {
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
    if is_allowed { Ok(()) } else { Err(InstError::Operand) }
}

/// Checks what concerns no single operand.
#[inline(always)]
pub fn whole(inst: &Inst, target: &Target) -> Result<(), InstError> {
    let info = inst.opcode.info();
    if target.graphics_fault(inst.opcode, inst.mods).is_some() {
        return Err(InstError::Modifier);
    }
    let is_dpp = inst.form == Form::Dpp || info.format == Format::Dpp;
    if is_dpp && !target.has_dpp_pattern(DPP_CTRL.get(inst.mods)) {
        return Err(InstError::Modifier);
    }
    if info.unit.is_vector_alu() { constant_bus(inst, info, target) } else { Ok(()) }
}

#[inline(always)]
fn register(reg: Reg, dwords: u8, opcode: Opcode, target: &Target) -> Result<(), InstError> {
    let end = u16::from(reg.index) + u16::from(reg.dwords);
    let is_legal = match reg.file {
        File::Vector if dwords == 1 => true,
        File::Scalar if reg.is_null() => target.has(Feature::HasNullRegister),
        File::Scalar if end > target.max_sgprs() => reg.is_special(Some(target)),
        File::Scalar => reg.index & (dwords.next_power_of_two().min(4) - 1) == 0,
        File::Accumulator if !target.has(Feature::HasMatrixCores) => false,
        _ if opcode == Opcode::DsReadB96TrB6 => end <= 256,
        _ => end <= 256 && (dwords == 1 || reg.index & 1 == 0 || !target.has(Feature::HasAlignedVgprTuples)),
    };
    if is_legal && reg.dwords == dwords && dwords != 0 { Ok(()) } else { Err(InstError::Register) }
}

/// The bus carries a value once, however often it is read. M0 reaches a lane select by another way.
#[inline(always)]
fn constant_bus(inst: &Inst, info: &Info, target: &Target) -> Result<(), InstError> {
    let is_vgpr = |operand: &&Operand| matches!(operand, Operand::Reg(Reg { file: File::Vector, .. }));
    let others = inst.uses.iter().take(info.uses.len()).filter(|operand| !is_vgpr(operand)).count();
    if others <= 1 { Ok(()) } else { crowded_bus(inst, info, target) }
}

fn crowded_bus(inst: &Inst, info: &Info, target: &Target) -> Result<(), InstError> {
    let (mut carried, mut count) = ([Operand::None; MOST_USES], 0);
    for (&operand, row) in inst.uses.iter().zip(info.uses) {
        let value = match operand {
            _ if row.accepts == Accepts::Vcc => Operand::Reg(target.vcc()),
            Operand::Reg(Reg::M0) if inst.opcode == Opcode::VWritelaneB32 && row.slot == Slot::Src1 => continue,
            Operand::Reg(reg) if reg.file == File::Scalar && !reg.is_null() => operand,
            Operand::Const(bits) if row.slot == Slot::Literal || !row.is_inline(bits) => operand,
            _ => continue,
        };
        if !carried[..count].contains(&value) {
            carried[count] = value;
            count += 1;
        }
    }
    if count as u32 <= target.constant_bus(inst.opcode) { Ok(()) } else { Err(InstError::ConstantBus) }
}

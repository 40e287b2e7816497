//! The roles that an instruction gives to the registers that it touches.

use wavelift_isa::field::{DST_SEL, DST_UNUSED, OP_SEL, OP_SEL_HI};
use wavelift_isa::{
    Accepts, File, Form, Format, Inst, MOST_USES, Opcode, Operand, OperandInfo, Reg, Slot, Target, Unit,
};

use crate::finish::matrix::Pipe;

pub type Roles = u32;

pub const VALU_WRITES_SGPR: Roles = 1;
pub const VALU_WRITES_VGPR: Roles = 1 << 1;
pub const SALU_WRITES_M0: Roles = 1 << 2;
pub const WRITES_VGPR: Roles = 1 << 3;
pub const TRANSCENDENTAL_WRITES: Roles = 1 << 4;
/// The result passes through the logic that places half a register.
pub const WRITES_PART: Roles = 1 << 5;
pub const DOT_WRITES: Roles = 1 << 6;
/// The data of a store of more than two dwords.
pub const WIDE_STORE_READS: Roles = 1 << 7;
pub const VALU_READS: Roles = 1 << 8;
/// A read by the vector ALU outside the transcendental pipe.
pub const PLAIN_VALU_READS: Roles = 1 << 9;
pub const VMEM_READS: Roles = 1 << 10;
pub const DPP_READS: Roles = 1 << 11;
/// The VGPR that a lane is read from.
pub const LANE_READS: Roles = 1 << 12;
/// The lane select of `v_readlane_b32` or `v_writelane_b32`.
pub const SELECTS_LANE: Roles = 1 << 13;
pub const DIV_FMAS_READS_VCC: Roles = 1 << 14;
/// A message or an indexed move reads M0 without naming it.
pub const MESSAGE_READS: Roles = 1 << 15;
/// Any access, but for the accumulator or result of an instruction with the same opcode as the earlier one.
pub const UNCHAINED_ACCESS: Roles = 1 << 16;
/// The accumulator or the result.
pub const CHAINS: Roles = 1 << 17;
/// EXEC at an access to one lane, or at a swap of lanes.
pub const LANE_READS_EXEC: Roles = 1 << 18;
pub const LANE_SWAP_READS: Roles = 1 << 19;
pub const MEMORY_READS: Roles = 1 << 20;
pub const MATRIX_WRITES: Roles = 1 << 21;
/// A, B, the indices, a scale, or EXEC.
pub const MATRIX_READS_FACTOR: Roles = 1 << 22;
pub const MATRIX_READS_ACCUMULATOR: Roles = 1 << 23;
/// A write by anything but a matrix instruction.
pub const OUTSIDE_MATRIX_WRITES: Roles = 1 << 24;
/// The same, by the vector ALU.
pub const PLAIN_VALU_WRITES: Roles = 1 << 25;
/// A read by the vector ALU outside the matrix pipe.
pub const OUTSIDE_MATRIX_READS: Roles = 1 << 26;
/// These are roles of [`WAVE`] in the instructions that they name.
pub const SETREG: Roles = 1 << 27;
pub const DGEMM: Roles = 1 << 28;
pub const SETREG_OR_GETREG: Roles = 1 << 29;
pub const FMA_F64: Roles = 1 << 30;
pub const MEMORY: Roles = 1 << 31;

/// Stands for the whole wave, in a hazard that concerns no register.
const WAVE: Reg = Reg { file: File::Scalar, index: u8::MAX, dwords: 1 };

/// The roles that all instructions of one opcode and form give.
pub struct Cast {
    wave: Roles,
    exec: Roles,
    uses: [Roles; MOST_USES],
    /// Those of a result in vector registers, and the further ones if it keeps some of their bits.
    result: Roles,
    kept: Roles,
    /// Whether the registers that it names take no part in any hazard.
    is_scalar: bool,
}

impl Cast {
    pub fn of(opcode: Opcode, form: Form, target: &Target) -> Self {
        use Opcode::*;
        let info = opcode.info();
        let wave = match opcode {
            SSetregB32 | SSetregImm32B32 => SETREG | SETREG_OR_GETREG,
            SGetregB32 => SETREG_OR_GETREG,
            VFmaF64 | VFmacF64 => FMA_F64,
            _ if matches!(info.unit, Unit::Vmem | Unit::Lds) => MEMORY,
            _ => when(Pipe::of(opcode, target) == Some(Pipe::Dgemm), DGEMM),
        };
        let (is_valu, is_transcendental) = (info.unit.is_vector_alu(), info.unit == Unit::Transcendental);
        let is_lane = matches!(opcode, VReadlaneB32 | VReadfirstlaneB32 | VWritelaneB32);
        let (is_matrix, swaps_lanes) =
            (info.unit == Unit::Matrix, matches!(opcode, VPermlane16SwapB32 | VPermlane32SwapB32));
        let dpp = when(form == Form::Dpp || info.format == Format::Dpp, DPP_READS);
        let vmem = when(info.unit == Unit::Vmem, VMEM_READS);
        let reads = vmem
            | when(is_valu, VALU_READS)
            | when(is_valu && !is_transcendental, PLAIN_VALU_READS)
            | when(!is_matrix, if is_valu { OUTSIDE_MATRIX_READS } else { MEMORY_READS });
        let operand = |row: &OperandInfo| {
            let is_accumulator = row.tied || row.accepts == Accepts::VgprOrAgprOrInline;
            let named = dpp
                | when(is_matrix, if is_accumulator { MATRIX_READS_ACCUMULATOR } else { MATRIX_READS_FACTOR })
                | when(swaps_lanes, LANE_SWAP_READS)
                | when(is_lane && row.slot == Slot::Src0, LANE_READS)
                | when(is_lane && row.slot == Slot::Src1, SELECTS_LANE)
                | when(vmem != 0 && matches!(row.slot, Slot::Data | Slot::Dst), WIDE_STORE_READS)
                | when(matches!(row.slot, Slot::Src2 | Slot::Dst), CHAINS);
            reads | if row.accepts == Accepts::Vcc { DIV_FMAS_READS_VCC } else { named }
        };
        // DPP keeps some lanes of its destination, and so reads it.
        let computed = VALU_WRITES_VGPR
            | CHAINS
            | when(is_transcendental, TRANSCENDENTAL_WRITES)
            | if is_matrix { MATRIX_WRITES } else { OUTSIDE_MATRIX_WRITES | PLAIN_VALU_WRITES }
            | when(info.name.starts_with("v_dot"), DOT_WRITES)
            | when(dpp != 0, reads | dpp);
        Self {
            wave,
            exec: dpp | vmem | when(is_lane || swaps_lanes, LANE_READS_EXEC) | when(is_matrix, MATRIX_READS_FACTOR),
            uses: std::array::from_fn(|index| info.uses.get(index).map_or(0, operand)),
            result: WRITES_VGPR | if is_valu { computed } else { OUTSIDE_MATRIX_WRITES },
            kept: reads,
            is_scalar: matches!(info.unit, Unit::Salu | Unit::Control | Unit::Smem),
        }
    }

    /// Visits each register of `inst`, named or not, with its roles. It may leave out one that has none of `wanted`.
    #[inline(always)]
    pub fn touches(&self, inst: &Inst, wanted: Roles, mut visit: impl FnMut(Reg, Roles)) {
        const PRESERVE: u64 = 2;
        let info = inst.opcode.info();
        if self.wave & wanted != 0 {
            visit(WAVE, self.wave);
        }
        if info.reads_m0 || inst.defs[0] == Operand::Reg(Reg::M0) {
            visit(Reg::M0, if info.reads_m0 { MESSAGE_READS } else { SALU_WRITES_M0 });
        }
        if self.is_scalar {
            return;
        }
        if self.uses.iter().fold(0, |all, roles| all | roles) & wanted != 0 {
            for (&operand, roles) in inst.uses.iter().zip(self.uses).take(info.uses.len()) {
                let reg = if roles & DIV_FMAS_READS_VCC != 0 { Some(Reg::VCC) } else { operand.reg() };
                if let Some(reg) = reg {
                    let lacked = when(reg.file == File::Scalar, DPP_READS | LANE_READS)
                        | when(reg.dwords <= 2, WIDE_STORE_READS);
                    visit(reg, roles & !lacked);
                }
            }
        }
        if self.exec & wanted != 0 {
            visit(Reg::EXEC, self.exec);
        }
        if info.writes_exec {
            visit(Reg::EXEC, VALU_WRITES_SGPR);
        }
        let mut result = self.result;
        if result & VALU_WRITES_VGPR != 0 {
            let preserves = inst.form == Form::Sdwa && DST_UNUSED.get(inst.mods) == PRESERVE;
            result |= when(writes_part(inst), WRITES_PART) | when(preserves, self.kept);
        }
        for reg in inst.defs.iter().filter_map(|def| def.reg()) {
            visit(reg, if reg.file == File::Scalar { VALU_WRITES_SGPR } else { result });
        }
    }
}

/// LLVM also counts a packed instruction whose first source has `op_sel_hi`, and no hardware document says otherwise.
#[inline]
fn writes_part(inst: &Inst) -> bool {
    const DWORD: u64 = 6;
    const RESULT: u64 = 8;
    match inst.form {
        Form::Sdwa => DST_SEL.get(inst.mods) != DWORD && !inst.opcode.info().widens_bytes(),
        _ if matches!(inst.opcode, Opcode::VFmaMixloF16 | Opcode::VFmaMixhiF16) => true,
        _ if OP_SEL.is_set(inst.mods) && inst.opcode.info().writes_byte() => true,
        _ => inst.mods & (OP_SEL.of(RESULT) | OP_SEL_HI.of(1)) != 0,
    }
}

#[inline]
pub fn when(condition: bool, roles: Roles) -> Roles {
    if condition { roles } else { 0 }
}

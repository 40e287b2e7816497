//! Pairs of instructions that the hardware does not interlock, and that need wait states between them.
//!
//! Each register that an instruction touches gets a set of roles. A row of [`HAZARDS`] names a role in an earlier
//! instruction, a role of the same register in a later one, and how far apart they must be.

use wavelift_isa::field::{DST_SEL, DST_UNUSED, OP_SEL, OP_SEL_HI, SIMM};
use wavelift_isa::{Accepts, File, Form, Format, Inst, Opcode, Operand, OperandInfo, Reg, Slot, Unit};

type Roles = u32;

const VALU_WRITES_SGPR: Roles = 1;
const VALU_WRITES_VGPR: Roles = 1 << 1;
const SALU_WRITES_M0: Roles = 1 << 2;
const WRITES_VGPR: Roles = 1 << 3;
const TRANSCENDENTAL_WRITES: Roles = 1 << 4;
/// The result passes through the logic that places half a register.
const WRITES_PART: Roles = 1 << 5;
const DOT_WRITES: Roles = 1 << 6;
/// The data of a store of more than two dwords.
const WIDE_STORE_READS: Roles = 1 << 7;
const VALU_READS: Roles = 1 << 8;
/// A read by the vector ALU outside the transcendental pipe.
const PLAIN_VALU_READS: Roles = 1 << 9;
const VMEM_READS: Roles = 1 << 10;
const DPP_READS: Roles = 1 << 11;
/// The VGPR that a lane is read from.
const LANE_READS: Roles = 1 << 12;
/// The lane select of `v_readlane_b32` or `v_writelane_b32`, or EXEC at any access to one lane.
const SELECTS_LANE: Roles = 1 << 13;
const DIV_FMAS_READS_VCC: Roles = 1 << 14;
const MESSAGE_READS: Roles = 1 << 15;
/// Any access, but for the accumulator or result of an instruction with the same opcode as the earlier one.
const UNCHAINED_ACCESS: Roles = 1 << 16;
/// The accumulator or the result.
const CHAINS: Roles = 1 << 17;

struct Hazard {
    earlier: Roles,
    later: Roles,
    wait_states: u8,
}

const fn hazard(earlier: Roles, later: Roles, wait_states: u8) -> Hazard {
    Hazard { earlier, later, wait_states }
}

const VALU_SGPR_TO_VMEM: Hazard = hazard(VALU_WRITES_SGPR, VMEM_READS, 5);
const VALU_EXEC_TO_DPP: Hazard = hazard(VALU_WRITES_SGPR, DPP_READS, 5);
const VALU_SGPR_TO_LANE_SELECT: Hazard = hazard(VALU_WRITES_SGPR, SELECTS_LANE, 4);
const VALU_VCC_TO_DIV_FMAS: Hazard = hazard(VALU_WRITES_SGPR, DIV_FMAS_READS_VCC, 4);
const VALU_SGPR_TO_VALU: Hazard = hazard(VALU_WRITES_SGPR, VALU_READS, 2);
const DOT_FORWARDING: Hazard = hazard(DOT_WRITES, UNCHAINED_ACCESS, 3);
const VGPR_TO_DPP: Hazard = hazard(WRITES_VGPR, DPP_READS, 2);
const WIDE_STORE_OVERWRITE: Hazard = hazard(WIDE_STORE_READS, VALU_WRITES_VGPR, 2);
const VALU_VGPR_TO_READLANE: Hazard = hazard(VALU_WRITES_VGPR, LANE_READS, 1);
const TRANSCENDENTAL_FORWARDING: Hazard = hazard(TRANSCENDENTAL_WRITES, PLAIN_VALU_READS, 1);
const DST_SEL_FORWARDING: Hazard = hazard(WRITES_PART, VALU_READS | VALU_WRITES_VGPR, 1);
const SALU_M0_TO_MESSAGE: Hazard = hazard(SALU_WRITES_M0, MESSAGE_READS, 1);

const HAZARDS: [Hazard; 12] = [
    VALU_SGPR_TO_VMEM,
    VALU_EXEC_TO_DPP,
    VALU_SGPR_TO_LANE_SELECT,
    VALU_VCC_TO_DIV_FMAS,
    VALU_SGPR_TO_VALU,
    DOT_FORWARDING,
    VGPR_TO_DPP,
    WIDE_STORE_OVERWRITE,
    VALU_VGPR_TO_READLANE,
    TRANSCENDENTAL_FORWARDING,
    DST_SEL_FORWARDING,
    SALU_M0_TO_MESSAGE,
];

/// The distance that these roles need; with all roles for `later`, how long the earlier one matters.
#[inline]
fn distance(earlier: Roles, later: Roles) -> u8 {
    let applies = |hazard: &&Hazard| hazard.earlier & earlier != 0 && hazard.later & later != 0;
    HAZARDS.iter().filter(applies).map(|hazard| hazard.wait_states).max().unwrap_or(0)
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Touch {
    reg: Reg,
    roles: Roles,
    opcode: Opcode,
}

#[derive(Clone, Copy)]
struct Recent {
    touch: Touch,
    /// The fewest wait states that have passed since.
    age: u8,
    lifetime: u8,
}

#[derive(Default)]
pub struct Hazards {
    recent: Vec<Recent>,
    /// What the current instruction adds, once its own wait states are known.
    new: Vec<Recent>,
}

impl Hazards {
    pub fn clear(&mut self) {
        self.recent.clear();
    }

    pub fn join(&mut self, other: &Self) -> bool {
        let mut grew = false;
        for &entry in &other.recent {
            match self.recent.iter_mut().find(|known| known.touch == entry.touch) {
                Some(known) if known.age <= entry.age => continue,
                Some(known) => *known = entry,
                None => self.recent.push(entry),
            }
            grew = true;
        }
        grew
    }

    #[inline]
    pub fn advance(&mut self, wait_states: u8) {
        self.recent.retain_mut(|entry| {
            entry.age += wait_states;
            entry.age < entry.lifetime
        });
    }

    /// Gives the wait states that must go before `inst`, and moves past both.
    #[inline]
    pub fn step(&mut self, inst: &Inst) -> u8 {
        let mut needed = 0;
        touches(inst, |reg, roles| {
            for earlier in self.recent.iter().filter(|earlier| earlier.touch.reg.overlaps(reg)) {
                let is_chained = roles & CHAINS != 0 && earlier.touch.opcode == inst.opcode;
                let later = if is_chained { roles } else { roles | UNCHAINED_ACCESS };
                needed = needed.max(distance(earlier.touch.roles, later).saturating_sub(earlier.age));
            }
            if let lifetime @ 1.. = distance(roles, Roles::MAX) {
                self.new.push(Recent { touch: Touch { reg, roles, opcode: inst.opcode }, age: 0, lifetime });
            }
        });
        let own = if inst.opcode == Opcode::SNop { 1 + (SIMM.get(inst.mods) & 7) as u8 } else { 1 };
        self.advance(needed + own);
        self.recent.append(&mut self.new);
        needed
    }
}

/// Visits each register of `inst`, named or not, with its roles.
#[inline]
fn touches(inst: &Inst, mut visit: impl FnMut(Reg, Roles)) {
    use Opcode::*;
    const PRESERVE: u64 = 2;
    let info = inst.opcode.info();
    if matches!(info.unit, Unit::Salu | Unit::Control | Unit::Smem) {
        if info.reads_m0 || inst.defs[0] == Operand::Reg(Reg::M0) {
            visit(Reg::M0, if info.reads_m0 { MESSAGE_READS } else { SALU_WRITES_M0 });
        }
        return;
    }
    let (is_valu, is_transcendental) = (info.unit.is_vector_alu(), info.unit == Unit::Transcendental);
    let is_lane = matches!(inst.opcode, VReadlaneB32 | VReadfirstlaneB32 | VWritelaneB32);
    // SDWA may keep some bits of its destination, and DPP some lanes, and so they read it.
    let preserves = inst.form == Form::Sdwa && DST_UNUSED.get(inst.mods) == PRESERVE;
    let dpp = when(inst.form == Form::Dpp || info.format == Format::Dpp, DPP_READS);
    let vmem = when(info.unit == Unit::Vmem, VMEM_READS);
    let reads = vmem | when(is_valu, VALU_READS) | when(is_valu && !is_transcendental, PLAIN_VALU_READS);
    let operand_roles = |reg: Reg, row: &OperandInfo| {
        reads
            | when(reg.file != File::Scalar, dpp | when(is_lane && row.slot == Slot::Src0, LANE_READS))
            | when(is_lane && row.slot == Slot::Src1, SELECTS_LANE)
            | when(vmem != 0 && reg.dwords > 2 && matches!(row.slot, Slot::Data | Slot::Dst), WIDE_STORE_READS)
            | when(matches!(row.slot, Slot::Src2 | Slot::Dst), CHAINS)
    };
    for (&operand, row) in inst.uses.iter().zip(info.uses) {
        match operand {
            _ if row.accepts == Accepts::Vcc => visit(Reg::VCC, reads | DIV_FMAS_READS_VCC),
            Operand::Reg(reg) => visit(reg, operand_roles(reg, row)),
            _ => {}
        }
    }
    if let roles @ 1.. = dpp | vmem | when(is_lane, SELECTS_LANE) {
        visit(Reg::EXEC, roles);
    }
    for def in inst.defs {
        match def {
            Operand::Reg(reg) if reg.file == File::Scalar => visit(reg, VALU_WRITES_SGPR),
            Operand::Reg(reg) if is_valu => {
                let special = when(is_transcendental, TRANSCENDENTAL_WRITES)
                    | when(writes_part(inst), WRITES_PART)
                    | when(info.name.starts_with("v_dot"), DOT_WRITES)
                    | when(preserves || dpp != 0, reads | dpp);
                visit(reg, WRITES_VGPR | VALU_WRITES_VGPR | CHAINS | special);
            }
            Operand::Reg(reg) => visit(reg, WRITES_VGPR),
            _ => {}
        }
    }
}

/// LLVM also counts a packed instruction whose first source has `op_sel_hi`, and no hardware document says otherwise.
#[inline]
fn writes_part(inst: &Inst) -> bool {
    const DWORD: u64 = 6;
    const RESULT: u64 = 8;
    match inst.form {
        Form::Sdwa => DST_SEL.get(inst.mods) != DWORD,
        _ if matches!(inst.opcode, Opcode::VFmaMixloF16 | Opcode::VFmaMixhiF16) => true,
        _ => inst.mods & (OP_SEL.of(RESULT) | OP_SEL_HI.of(1)) != 0,
    }
}

#[inline]
fn when(condition: bool, roles: Roles) -> Roles {
    if condition { roles } else { 0 }
}

//! An instruction in the code, with all that running and checking it needs worked out once.

use std::fmt;

use wavelift_isa::{AccessKind, File, Form, Format, Inst, Opcode, Operand, Reg, Slot, Unit, Wait, field};
use wavelift_semantics::wave;

use super::access::Access;
use super::counters::Queue;
use super::matrix::Shape;
use super::registers::Span;
use crate::error::{Check, Fault};
use crate::shuffle::{self, Dpp, Sources};

/// The SGPRs that a kernel may ask for. Higher operand codes name special registers.
pub(super) const SGPR_LIMIT: u16 = 102;
const SDWA_DWORD: u64 = 6;
/// The bit of `op_sel` that sends a 16-bit result to the high half.
const OP_SEL_RESULT: u64 = 1 << 3;
/// `s_nop` reads only the low four bits of its immediate.
const NOP_COUNTS: u64 = 16;

#[derive(Debug)]
pub(super) struct Site {
    /// Its address in the code object.
    pub address: usize,
    /// The address of the instruction behind it.
    pub next: usize,
    pub inst: Inst,
    pub action: Action,
    pub unit: Unit,
    pub kind: Kind,
    /// The registers of `inst.uses`.
    pub reads: [Span; 4],
    /// The registers of `inst.defs`, and EXEC if it writes that without naming it.
    pub writes: [Span; 3],
    /// Whether it shifts its result into a part of its VGPR.
    pub writes_part: bool,
    /// The registers that a store goes on reading after it has issued.
    pub wide_store_data: Span,
    /// By [`File`], one more than the highest register that it names.
    pub extent: [u16; 3],
}

/// How the emulator carries out an instruction.
#[derive(Debug)]
pub(super) enum Action {
    ScalarAlu,
    VectorAlu(Option<Box<Dpp>>),
    Matrix {
        shape: &'static Shape,
        index_byte: u8,
    },
    ReadFirstLane,
    ReadLane,
    WriteLane,
    Swap,
    Swizzle(Box<Sources>),
    /// Each lane sends to the lane that it names.
    Permute,
    /// Each lane fetches from the lane that it names.
    BackwardPermute,
    ScalarLoad,
    Memory(Access),
    /// Nothing for this many wait states.
    Idle(u8),
    Wait(Wait),
    Branch {
        condition: Condition,
        dwords: i16,
    },
    /// Saves the next address if it has a result, and goes to its operand if it has one.
    Link,
    Barrier,
    Trap,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Condition {
    Always,
    Scc(bool),
    AnyVcc(bool),
    AnyExec(bool),
}

/// Instructions with hazards of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Plain,
    SingleLane,
    DivFmas,
    Dot,
}

impl Site {
    pub(super) fn new(address: usize, next: usize, inst: Inst) -> Result<Self, Fault> {
        let info = inst.opcode.info();
        let action = action(&inst)?;
        let kind = match action {
            Action::ReadFirstLane | Action::ReadLane | Action::WriteLane => Kind::SingleLane,
            _ if info.name.starts_with("v_div_fmas") => Kind::DivFmas,
            _ if info.name.starts_with("v_dot") => Kind::Dot,
            _ => Kind::Plain,
        };
        let [first, second] = inst.defs.map(Span::of_operand);
        let writes_part = match inst.form {
            Form::Sdwa => info.format != Format::Vopc && field::DST_SEL.get(inst.mods) != SDWA_DWORD,
            _ => info.format == Format::Vop3 && field::OP_SEL.get(inst.mods) & OP_SEL_RESULT != 0,
        };
        let data = operand(&inst, Slot::Data);
        let wide = matches!(data, Operand::Reg(reg) if reg.dwords > 2) && info.unit == Unit::Vmem;
        let lingers = wide && !matches!(operand(&inst, Slot::Offset), Operand::Reg(_));
        Ok(Self {
            address,
            next,
            inst,
            action,
            unit: info.unit,
            kind,
            reads: inst.uses.map(Span::of_operand),
            writes: [first, second, if info.writes_exec { Span::EXEC } else { Span::default() }],
            writes_part,
            wide_store_data: if lingers { Span::of_operand(data) } else { Span::default() },
            extent: extent(&inst)?,
        })
    }

    #[inline]
    pub(super) fn reads_any(&self, span: Span) -> bool {
        self.reads.iter().any(|own| own.overlaps(span))
    }

    #[inline]
    pub(super) fn writes_any(&self, span: Span) -> bool {
        self.writes.iter().any(|own| own.overlaps(span))
    }

    pub(super) fn is_dpp(&self) -> bool {
        self.inst.form == Form::Dpp
    }

    pub(super) fn stores(&self) -> bool {
        self.inst.opcode.info().access.is_some_and(|access| access.kind != AccessKind::Load)
    }

    pub(super) fn shape(&self) -> Option<&'static Shape> {
        if let Action::Matrix { shape, .. } = self.action { Some(shape) } else { None }
    }

    /// Which of a matrix instruction's operands is C.
    pub(super) fn accumulator_index(&self) -> usize {
        self.inst.opcode.info().uses.len() - 1
    }

    pub(super) fn wait_states(&self) -> u8 {
        if let Action::Idle(states) = self.action { states } else { 1 }
    }

    /// The queues that it joins.
    pub(super) fn queues(&self) -> &'static [Queue] {
        match (self.unit, &self.action) {
            (Unit::Smem, _) => &[Queue::Scalar],
            (Unit::Lds, _) => &[Queue::Lds],
            (_, Action::Memory(access)) if access.is_flat() => &[Queue::FlatVector, Queue::FlatLds],
            (_, Action::Memory(_)) => &[Queue::Vector],
            _ => &[],
        }
    }

    /// Whether a load touches entry `index` of `reads` and `writes` together only when its data returns.
    pub(super) fn writes_on_return(&self, index: usize) -> bool {
        let info = self.inst.opcode.info();
        let merges = info.uses.get(index).is_some_and(|operand| operand.tied) && !self.stores();
        index >= self.reads.len() || merges
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` at {:#x}", self.inst, self.address)
    }
}

/// The operand that has this role, if any.
pub(super) fn operand(inst: &Inst, slot: Slot) -> Operand {
    inst.opcode.info().uses.iter().position(|info| info.slot == slot).map_or(Operand::None, |index| inst.uses[index])
}

pub(super) fn unmodelled(what: &str) -> Fault {
    Check::Unsupported.fault(format!("the emulator does not model {what}"))
}

fn action(inst: &Inst) -> Result<Action, Fault> {
    let (info, mods) = (inst.opcode.info(), inst.mods);
    let immediate = field::SIMM.get(mods);
    let branch = |condition| match operand(inst, Slot::Label) {
        Operand::Relative(dwords) => Ok(Action::Branch { condition, dwords }),
        _ => Err(unmodelled("this branch target")),
    };
    Ok(match inst.opcode {
        Opcode::SNop => Action::Idle((immediate % NOP_COUNTS) as u8 + 1),
        // Waves take turns, and every vector access is coherent.
        Opcode::VNop | Opcode::SSleep | Opcode::SSetprio | Opcode::SIcacheInv => Action::Idle(1),
        Opcode::BufferInv | Opcode::BufferWbl2 => Action::Idle(1),
        Opcode::SWaitcnt => Action::Wait(Wait::unpack(immediate)),
        Opcode::SBranch => branch(Condition::Always)?,
        Opcode::SCbranchScc0 => branch(Condition::Scc(false))?,
        Opcode::SCbranchScc1 => branch(Condition::Scc(true))?,
        Opcode::SCbranchVccz => branch(Condition::AnyVcc(false))?,
        Opcode::SCbranchVccnz => branch(Condition::AnyVcc(true))?,
        Opcode::SCbranchExecz => branch(Condition::AnyExec(false))?,
        Opcode::SCbranchExecnz => branch(Condition::AnyExec(true))?,
        Opcode::SGetpcB64 | Opcode::SSetpcB64 | Opcode::SSwappcB64 => Action::Link,
        Opcode::SBarrier => Action::Barrier,
        Opcode::STrap => Action::Trap,
        Opcode::SEndpgm => Action::End,
        Opcode::VReadfirstlaneB32 => Action::ReadFirstLane,
        Opcode::VReadlaneB32 => Action::ReadLane,
        Opcode::VWritelaneB32 => Action::WriteLane,
        Opcode::VSwapB32 => Action::Swap,
        Opcode::DsPermuteB32 => Action::Permute,
        Opcode::DsBpermuteB32 => Action::BackwardPermute,
        Opcode::DsSwizzleB32 => {
            let sources = shuffle::swizzle(field::OFFSET.get(mods) as usize);
            Action::Swizzle(Box::new(sources.ok_or_else(|| unmodelled("this swizzle mode"))?))
        }
        _ if info.unit == Unit::Matrix => matrix(inst)?,
        _ if info.access.is_some() && info.unit == Unit::Smem => Action::ScalarLoad,
        _ if let Some(access) = info.access => Action::Memory(Access::new(inst, access)?),
        opcode if wave::is_scalar(opcode) => Action::ScalarAlu,
        opcode if wave::is_vector(opcode) && inst.form == Form::Dpp => {
            let [control, rows, banks] =
                [field::DPP_CTRL, field::ROW_MASK, field::BANK_MASK].map(|field| field.get(mods));
            let dpp = Dpp::new(control as usize, rows, banks, field::BOUND_CTRL.is_set(mods));
            Action::VectorAlu(Some(Box::new(dpp.ok_or_else(|| unmodelled("this DPP pattern"))?)))
        }
        opcode if wave::is_vector(opcode) => Action::VectorAlu(None),
        _ => return Err(unmodelled("this instruction")),
    })
}

fn matrix(inst: &Inst) -> Result<Action, Fault> {
    let shape = Shape::named(inst.opcode.info().name).ok_or_else(|| unmodelled("this matrix shape"))?;
    let index_byte = if shape.is_sparse() { field::ABID.get(inst.mods) % 4 } else { 0 };
    if inst.mods != field::ABID.of(index_byte) {
        return Err(unmodelled("broadcasts between the blocks or lanes of a matrix"));
    }
    Ok(Action::Matrix { shape, index_byte: index_byte as u8 })
}

/// Checks the special registers that `inst` names, and returns one more than the highest of each file.
fn extent(inst: &Inst) -> Result<[u16; 3], Fault> {
    const FIXED: [Reg; 3] = [Reg::VCC, Reg::EXEC, Reg::M0];
    let mut extent = [0; 3];
    for (index, operand) in inst.defs.iter().chain(&inst.uses).enumerate() {
        let &Operand::Reg(reg) = operand else { continue };
        let (first, end) = (u16::from(reg.index), u16::from(reg.index) + u16::from(reg.dwords));
        if reg.file == File::Scalar && first >= SGPR_LIMIT {
            let inside = |whole: &Reg| *whole == reg || reg.dwords == 1 && whole.overlaps(reg);
            let aperture = index >= inst.defs.len() && [Reg::SHARED_BASE, Reg::PRIVATE_BASE].contains(&reg);
            if !FIXED.iter().any(inside) && !aperture {
                return Err(unmodelled(&format!("the special register with operand code {first}")));
            }
        } else {
            extent[reg.file as usize] = end.max(extent[reg.file as usize]);
        }
    }
    Ok(extent)
}

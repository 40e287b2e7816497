//! What the instruction tables ask of each operand's registers, and what would shorten the code.

use wavelift_ir::{Function, Kind, Node, Op, Type, Value};
use wavelift_isa::{Accepts, Feature, Form, Info, Opcode, OperandInfo, Setting, Slot, Target, Unit};
use wavelift_regalloc::{Class, FILE_SIZE, Hint};

use super::Bank;
use super::budget::VCC;
use super::describe::Placed;

/// The part of the constraints that depends on the target.
#[derive(Default)]
pub struct Constraints {
    aligns_vectors: bool,
    replays: bool,
    mask_dwords: u16,
    /// The target, if only its short forms have room for a literal.
    short_literals: Option<Target>,
    has_mad_erratum: bool,
}

impl Constraints {
    pub fn new(target: &Target) -> Self {
        Self {
            aligns_vectors: target.has(Feature::HasAlignedVgprTuples),
            replays: target.xnack != Setting::Off,
            mask_dwords: target.mask_dwords().into(),
            short_literals: (!target.has(Feature::HasVop3Literals)).then_some(*target),
            has_mad_erratum: target.has(Feature::HasMadIntraForwardBug),
        }
    }

    #[inline]
    pub fn class(&self, bank: Bank, accepts: Accepts, width: u16) -> Class {
        let (range, align) = match (bank, accepts) {
            (Bank::Scalar, Accepts::Vcc) => (VCC..VCC + self.mask_dwords, 2),
            (Bank::Scalar, _) => (0..2 * FILE_SIZE, if width > 2 { 4 } else { width.max(1) as u8 }),
            (Bank::Vector, _) => {
                let range = match accepts {
                    Accepts::Agpr => FILE_SIZE..2 * FILE_SIZE,
                    Accepts::VgprOrAgpr | Accepts::VgprOrAgprOrInline => 0..2 * FILE_SIZE,
                    _ => 0..FILE_SIZE,
                };
                (range, if width > 1 && self.aligns_vectors { 2 } else { 1 })
            }
        };
        Class::within(range).aligned(align)
    }

    /// The hint for a result of `insts[index]`, whose third operand is `addend`.
    #[inline]
    pub fn hint(
        &self,
        f: &Function,
        insts: &[Value],
        index: usize,
        info: &Info,
        result: &OperandInfo,
        addend: &Option<Placed>,
    ) -> Hint {
        let node = &f.nodes[insts[index]];
        let same_unit = |other: &Value| f.nodes[*other].op.info().is_some_and(|other| other.unit == info.unit);
        match info.unit {
            // The short encodings write and read their masks in VCC.
            Unit::Valu if result.accepts == Accepts::Mask && info.has_form(Form::Short) => Hint::Briefly(VCC),
            Unit::Salu
                if node.ty.kind() == Kind::Mask
                    && !info.writes_exec
                    && !matches!(node.op, Op::S_MOV_B64 | Op::S_MOV_B32) =>
            {
                Hint::Briefly(VCC)
            }
            // With the addend's registers it shrinks to `v_fmac`.
            Unit::Valu if matches!(node.op, Op::V_FMA_F32 | Op::V_FMA_F64) => addend
                .filter(|addend| addend.bank == Bank::Vector)
                .map_or(Hint::None, |addend| Hint::Over(addend.operand)),
            // After a page fault a whole clause is replayed, so a load that overwrote an address would have to end it.
            Unit::Vmem | Unit::Smem
                if self.replays && insts[..index].last().into_iter().chain(insts.get(index + 1)).any(same_unit) =>
            {
                Hint::Apart
            }
            _ => Hint::None,
        }
    }

    /// The short form if the instruction has no other, or needs it for a literal.
    #[inline]
    pub fn form(&self, f: &Function, opcode: Opcode, args: &[Value]) -> Form {
        let is_literal = |(&arg, operand): (&Value, &OperandInfo)| {
            operand.slot == Slot::Src0 && f.as_constant(arg).is_some_and(|bits| !operand.is_inline(bits))
        };
        let info = opcode.info();
        let needs_short =
            |target: &Target| args.iter().zip(info.uses).any(is_literal) && target.has_form(opcode, Form::Short);
        if info.short_only || self.short_literals.as_ref().is_some_and(needs_short) { Form::Short } else { Form::Full }
    }

    /// Whether the hardware goes wrong if a result overlaps a source.
    #[inline]
    pub fn overlap_is_faulty(&self, opcode: Opcode) -> bool {
        self.has_mad_erratum && matches!(opcode, Opcode::VMadU64U32 | Opcode::VMadI64I32)
    }

    /// The bank and width of the registers that `arg` takes as `operand`.
    pub fn registers_read(&self, arg: &Node, operand: &OperandInfo) -> (Bank, u16) {
        let (home, dwords) = (home_bank(operand.accepts), arg.ty.dwords() as u16);
        match arg.op {
            // The width of an address depends on the rest, so only the value knows it.
            Op::CONST | Op::UNDEF => {
                (home, if operand.slot == Slot::Address { dwords } else { self.own_width(operand) })
            }
            _ => (bank_of(arg.ty).unwrap_or(home), dwords),
        }
    }

    #[inline]
    pub fn own_width(&self, operand: &OperandInfo) -> u16 {
        if operand.dwords == 0 { self.mask_dwords } else { operand.dwords.into() }
    }
}

/// Whether a node of `op` lies in registers that the allocator chooses, if an operand `accepts` that.
#[inline]
pub fn needs_registers(op: Op, accepts: Accepts) -> bool {
    use Accepts::*;
    match op {
        Op::CONST | Op::UNDEF => matches!(accepts, Sgpr | Vgpr | VgprOrAgpr | Agpr | Mask | Vcc),
        Op::EXEC | Op::OFF | Op::SHARED_BASE | Op::PRIVATE_BASE => false,
        _ => accepts != Scc,
    }
}

#[inline]
pub fn accepts(operand: &OperandInfo, form: Form) -> Accepts {
    if operand.accepts == Accepts::Mask && form == Form::Short { Accepts::Vcc } else { operand.accepts }
}

#[inline]
pub fn home_bank(accepts: Accepts) -> Bank {
    use Accepts::*;
    if matches!(accepts, Vgpr | VgprOrAgpr | VgprOrAgprOrInline | Agpr | Source) { Bank::Vector } else { Bank::Scalar }
}

#[inline]
pub fn bank_of(ty: Type) -> Option<Bank> {
    match ty.kind() {
        Kind::Sgpr | Kind::Mask => Some(Bank::Scalar),
        Kind::Vgpr => Some(Bank::Vector),
        _ => None,
    }
}

/// Whether an instruction is quick, and gives a lane the same result from the same operands wherever it runs.
#[inline]
pub fn is_repeatable(opcode: Opcode, modifiers: u64) -> bool {
    use Opcode::*;
    let is_arithmetic = matches!(opcode, VAddU32 | VSubU32 | VMulU32U24 | VLshlrevB32 | VLshrrevB32 | VBfeU32);
    modifiers == 0 && (is_arithmetic || matches!(opcode, VAndB32 | VOrB32 | VXorB32))
}

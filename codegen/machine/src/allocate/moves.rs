//! The instructions for the allocator's moves. None of them touches SCC, and those of SGPRs ignore EXEC.

use cranelift_entity::SecondaryMap;
use wavelift_ir::Block;
use wavelift_isa::{Feature, File, Form, Inst, Opcode, Operand, Reg, Target, field};
use wavelift_regalloc::{FILE_SIZE, Location, Move, Register};

use super::Bank;
use super::budget::{SpillSpace, VectorSlot};

/// Gathers the moves of one bank, so that neighbours can become one instruction.
#[derive(Default)]
pub struct MoveWriter {
    pub pending: Vec<Move>,
    /// The lane edge whose moves open each block.
    pub arrivals: SecondaryMap<Block, Option<wavelift_regalloc::Inst>>,
    space: SpillSpace,
    has_vector_pairs: bool,
}

impl MoveWriter {
    pub fn start(&mut self, target: &Target, space: SpillSpace) {
        self.pending.clear();
        (self.space, self.has_vector_pairs) = (space, target.has(Feature::HasMovB64));
    }

    /// Appends the pending moves, which are all of `bank`.
    #[inline]
    pub fn flush(&mut self, bank: Bank, code: &mut Vec<Inst>) {
        let mut rest = self.pending.as_slice();
        while let [first, after @ ..] = rest {
            rest = after;
            match after.first().and_then(|second| self.pair(bank, *first, *second)) {
                Some(both) => {
                    code.push(both);
                    rest = &after[1..];
                }
                None => self.single(bank, *first, code),
            }
        }
        self.pending.clear();
    }

    /// One instruction for two moves that fill an aligned pair, from another or with an inline constant.
    fn pair(&self, bank: Bank, first: Move, second: Move) -> Option<Inst> {
        let (Move::Set { to, from }, Move::Set { to: other, from: other_from }) = (first, second) else { return None };
        let opcode = match bank {
            Bank::Scalar => Opcode::SMovB64,
            Bank::Vector => (self.has_vector_pairs && to < FILE_SIZE).then_some(Opcode::VMovB64)?,
        };
        let source = match if to < other { (from, other_from) } else { (other_from, from) } {
            (Location::Register(low), Location::Register(high))
                if low % 2 == 0 && high == low + 1 && low < FILE_SIZE =>
            {
                registers(bank, low, 2)
            }
            (Location::Constant(low), Location::Constant(high)) => {
                let bits = u64::from(high) << 32 | u64::from(low);
                opcode.info().uses[0].is_inline(bits).then_some(Operand::Const(bits))?
            }
            _ => return None,
        };
        (to ^ other == 1).then(|| Inst::new(opcode, &[registers(bank, to.min(other), 2)], &[source]))
    }

    fn single(&self, bank: Bank, step: Move, code: &mut Vec<Inst>) {
        let own = |register| registers(bank, register, 1);
        let inst = match (bank, step) {
            (_, Move::Set { to, from: Location::Register(from) }) => copy(own(to), own(from)),
            (_, Move::Set { to, from: Location::Constant(bits) }) => {
                let bits = Operand::Const(bits.into());
                match self.space.staging_vgpr().filter(|_| to >= FILE_SIZE && is_literal(Opcode::VMovB32, bits)) {
                    Some(staging) => {
                        code.push(copy(own(staging), bits));
                        copy(own(to), own(staging))
                    }
                    None => copy(own(to), bits),
                }
            }
            (_, Move::Swap(first, second)) => {
                let swap = Inst::new(Opcode::VSwapB32, &[own(first), own(second)], &[own(second), own(first)]);
                Inst { form: Form::Short, ..swap }
            }
            (Bank::Scalar, Move::Set { to, from: Location::Slot(slot) }) => {
                Inst::new(Opcode::VReadlaneB32, &[own(to)], &self.space.lane(slot))
            }
            (Bank::Scalar, Move::Spill { slot, from }) => {
                let [carrier, lane] = self.space.lane(slot);
                Inst::new(Opcode::VWritelaneB32, &[carrier], &[own(from), lane, carrier])
            }
            (Bank::Vector, Move::Set { to, from: Location::Slot(slot) }) => match self.space.vector_slot(slot) {
                VectorSlot::Agpr(agpr) => copy(own(to), own(agpr)),
                VectorSlot::Scratch(offset, pointer) => {
                    let (base, mods) = scratch_address(offset, pointer, self.space.role.base(), code);
                    Inst { mods, ..Inst::new(Opcode::ScratchLoadDword, &[own(to)], &[Operand::None, base]) }
                }
            },
            (Bank::Vector, Move::Spill { slot, from }) => match self.space.vector_slot(slot) {
                VectorSlot::Agpr(agpr) => copy(own(agpr), own(from)),
                VectorSlot::Scratch(offset, pointer) => {
                    let (base, mods) = scratch_address(offset, pointer, self.space.role.base(), code);
                    Inst { mods, ..Inst::new(Opcode::ScratchStoreDword, &[], &[Operand::None, own(from), base]) }
                }
            },
        };
        code.push(inst);
    }
}

/// `dwords` registers of `bank`, from the one that the allocator numbers `first`.
#[inline]
pub fn registers(bank: Bank, first: Register, dwords: u8) -> Operand {
    let file = match bank {
        Bank::Scalar => File::Scalar,
        Bank::Vector if first < FILE_SIZE => File::Vector,
        Bank::Vector => File::Accumulator,
    };
    Operand::Reg(Reg { file, index: (first % FILE_SIZE) as u8, dwords })
}

/// Copies a dword.
fn copy(to: Operand, from: Operand) -> Inst {
    let file = |operand| if let Operand::Reg(reg) = operand { Some(reg.file) } else { None };
    let opcode = match (file(to), file(from)) {
        (Some(File::Scalar), _) => Opcode::SMovB32,
        (Some(File::Accumulator), Some(File::Accumulator)) => Opcode::VAccvgprMovB32,
        (Some(File::Accumulator), _) => Opcode::VAccvgprWriteB32,
        (_, Some(File::Accumulator)) => Opcode::VAccvgprReadB32,
        _ => Opcode::VMovB32,
    };
    let info = opcode.info();
    let form = if info.has_form(Form::Short) && (info.short_only || is_literal(opcode, from)) {
        Form::Short
    } else {
        Form::Full
    };
    Inst { form, ..Inst::new(opcode, &[to], &[from]) }
}

fn is_literal(opcode: Opcode, source: Operand) -> bool {
    matches!(source, Operand::Const(bits) if !opcode.info().uses[0].is_inline(bits))
}

/// The base and the modifiers of an access to scratch. If there is a `pointer`, it is set to the offset first.
fn scratch_address(offset: u32, pointer: Option<Register>, frame: Option<Reg>, code: &mut Vec<Inst>) -> (Operand, u64) {
    let Some(pointer) = pointer.map(|pointer| registers(Bank::Scalar, pointer, 1)) else {
        return (frame.map_or(Operand::None, Operand::Reg), field::OFFSET.of(offset.into()));
    };
    code.push(copy(pointer, Operand::Const(offset.into())));
    (pointer, 0)
}

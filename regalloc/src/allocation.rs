//! The allocator's output.

use cranelift_entity::EntityRef;

use crate::{Inst, Operand, Register, RegisterSet};

/// Where a dword is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Location {
    /// In a register.
    Register(Register),
    /// In a spill slot. Slots are numbered from 0, and the client decides what they are.
    Slot(u32),
    /// Nowhere: it is these bits.
    Constant(u32),
}

/// An instruction that the client adds. Moves run one after another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Move {
    /// Sets a register: a copy, a reload or a constant.
    Set { to: Register, from: Location },
    /// Stores a register in a spill slot.
    Spill { slot: u32, from: Register },
    /// Exchanges two of [`Machine::swappable`](crate::Machine::swappable).
    Swap(Register, Register),
}

/// Why a function has no allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The operands of one instruction do not fit, even with every other value spilled.
    #[error("the operands of {0} do not fit in the usable registers")]
    TooFewRegisters(Inst),
    /// The function is not in SSA form.
    #[error("{0} reads a value that is not defined on every path to it")]
    Undefined(Inst),
}

/// The registers of every operand, and the moves around every instruction.
#[derive(Clone, Debug, Default)]
pub struct Allocation {
    pub(crate) registers: Vec<Register>,
    pub(crate) unused: Vec<bool>,
    pub(crate) moves: Vec<Move>,
    /// Where each instruction's part of `moves` starts, and where the last ends.
    pub(crate) move_starts: Vec<u32>,
    /// The stores of spilled values, each after its instruction in `spill_places`.
    pub(crate) spills: Vec<Move>,
    pub(crate) spill_places: Vec<Inst>,
    pub(crate) used: RegisterSet,
    pub(crate) slots: u32,
    pub(crate) spilled: u32,
}

impl Allocation {
    /// The first register of an operand. Parameters and arguments have none: the moves of an edge pass them.
    #[inline]
    pub fn register(&self, operand: Operand) -> Register {
        self.registers[operand.index()]
    }

    /// Whether nothing reads a result from its registers, so that an instruction with no other effect may go.
    #[inline]
    pub fn is_unused(&self, result: Operand) -> bool {
        self.unused[result.index()]
    }

    /// The moves that run before an instruction, or on an edge.
    #[inline]
    pub fn before(&self, inst: Inst) -> &[Move] {
        &self.moves[self.move_starts[inst.index()] as usize..self.move_starts[inst.index() + 1] as usize]
    }

    /// The moves that run after an instruction, or after a block's head.
    #[inline]
    pub fn after(&self, inst: Inst) -> &[Move] {
        let start = self.spill_places.partition_point(|place| *place < inst);
        &self.spills[start..start + self.spill_places[start..].partition_point(|place| *place == inst)]
    }

    /// The registers that operands and moves name.
    pub fn used(&self) -> RegisterSet {
        self.used
    }

    /// How many spill slots the moves use.
    pub fn slots(&self) -> u32 {
        self.slots
    }

    /// How many dwords of the function are spilled.
    pub fn spilled(&self) -> u32 {
        self.spilled
    }

    pub(crate) fn reset(&mut self, operands: usize) {
        self.registers.clear();
        self.registers.resize(operands, 0);
        self.unused.clear();
        self.unused.resize(operands, false);
        self.moves.clear();
        self.move_starts.clear();
        self.spills.clear();
        self.spill_places.clear();
        (self.used, self.slots, self.spilled) = Default::default();
    }
}

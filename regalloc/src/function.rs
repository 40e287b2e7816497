//! The allocator's input, and the builder by which a client describes one bank of its function.
//!
//! Every value is one dword, and a tuple is only a list of values. So a split makes nothing, a collect mostly makes
//! nothing, and liveness is per dword. A block's head and each of its edges count as instructions, so that one number
//! names any place in the function.

mod queries;
mod tuples;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use crate::{Class, FILE_SIZE, Register};

pub(crate) use tuples::Group;
pub use tuples::Tuple;

/// A block. Blocks are numbered in the order in which they are begun.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "block");

/// An instruction, a block's head or an edge. They are numbered in the order in which they are begun.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Inst(pub(crate) u32);
entity_impl!(Inst, "inst");

/// A tuple as one instruction reads or writes it. Operands are numbered in the order in which they are added.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Operand(u32);
entity_impl!(Operand, "operand");

/// One dword. Values are numbered in the order of their definitions.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Value(u32);
entity_impl!(Value, "value");

impl Value {
    /// A dword whose bits do not matter.
    pub const UNDEFINED: Self = Self(0);
}

/// Where a result would best lie, if that costs no move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hint {
    /// Anywhere.
    #[default]
    None,
    /// Here, if it is short-lived.
    Briefly(Register),
    /// Over this operand of the same instruction.
    Over(Operand),
    /// Apart from what is read by the unbroken run of instructions with this hint, so that they can all be replayed.
    Apart,
}

/// Whether the result of [`Function::accumulate`] has to take the registers of its operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tie {
    /// It has to.
    Needed,
    /// It may instead lie apart from every read, in the operand's file. That saves a copy if the operand lives on.
    Wished,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Read,
    /// A read whose registers the next operand overwrites.
    TiedRead,
    TiedWrite,
    Write,
    /// A write that may overlap no read.
    EarlyWrite,
}

impl Role {
    #[inline]
    pub fn reads(self) -> bool {
        matches!(self, Self::Read | Self::TiedRead)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct OperandData {
    pub inst: Inst,
    pub tuple: Tuple,
    /// The first dword of the tuple, which mostly has no other.
    pub first: Value,
    pub class: Class,
    pub role: Role,
    pub shares_file: bool,
    /// Whether its instruction is a copy that [`Function::collect`] has made.
    pub is_copy: bool,
    /// If it is the read of an accumulator: how the result is tied to it.
    pub tie: Option<Tie>,
    pub hint: Hint,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ValueData {
    /// What defines it; [`NOWHERE`] for an undefined dword or a bare constant.
    pub def: Inst,
    /// Its bits, if a move can make it anew.
    pub constant: Option<u32>,
    /// The widest tuple that it was made or collected into, among [`Function::groups`].
    pub group: u32,
    /// Its place in that tuple.
    pub offset: u8,
}

/// After every instruction.
pub(crate) const NOWHERE: Inst = Inst(u32::MAX);

#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockData {
    /// The instruction that writes its parameters.
    pub head: Inst,
    /// The instruction after which its own lanes are active. It is the head, unless the client names another.
    pub opening: Inst,
    /// The instruction from which they are not, or [`NOWHERE`].
    pub closing: Inst,
    /// Its first edge among [`Function::edges`].
    first_edge: u32,
}

/// The part of a block that the latest instruction is in. Before the first block, as after edges, only a head may come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Part {
    Head,
    Body,
    #[default]
    Edges,
}

/// One bank of an SSA function, on the graph that the bank's values live on.
///
/// Blocks are begun in layout order: topological but for back edges, with every loop contiguous. A block is its
/// parameters, then its instructions, then its edges. The builder's methods panic if they are called out of that order,
/// with an empty tuple, or with an operand wider than [`Tuple::MAX_WIDTH`].
#[derive(Clone, Debug, Default)]
pub struct Function {
    pub(crate) blocks: PrimaryMap<Block, BlockData>,
    /// Each instruction's first operand.
    pub(crate) insts: PrimaryMap<Inst, Operand>,
    pub(crate) operands: PrimaryMap<Operand, OperandData>,
    pub(crate) values: PrimaryMap<Value, ValueData>,
    pub(crate) edges: Vec<(Inst, Block)>,
    pub(crate) groups: Vec<Group>,
    /// Whether some operand has to lie in the second file.
    pub(crate) needs_second_file: bool,
    /// The results of the instructions that can be run again, each with the value that it is made from.
    pub(crate) recipes: Vec<(Value, Value)>,
    /// The instructions that clobber, in order.
    pub(crate) calls: Vec<Inst>,
    part: Part,
    /// The storage of every [`Tuple`].
    lists: Vec<Value>,
}

impl Function {
    /// Forgets the function and keeps its storage.
    pub fn clear(&mut self) {
        self.blocks.clear();
        self.insts.clear();
        self.operands.clear();
        self.values.clear();
        self.edges.clear();
        self.groups.clear();
        self.recipes.clear();
        self.calls.clear();
        self.lists.clear();
        (self.needs_second_file, self.part) = Default::default();
    }

    /// Begins the next block, and gives its head. Each [`write`](Self::write) that follows adds a parameter.
    pub fn begin_block(&mut self) -> Inst {
        if self.blocks.is_empty() {
            self.lists.resize(Tuple::MAX_WIDTH.into(), Value::UNDEFINED);
            self.groups.push(Group::default());
            self.values.push(ValueData { def: NOWHERE, constant: None, group: 0, offset: 0 });
        }
        let head = self.insts.push(self.operands.next_key());
        self.blocks.push(BlockData { head, opening: head, closing: NOWHERE, first_edge: self.edges.len() as u32 });
        self.part = Part::Head;
        head
    }

    /// Begins an instruction.
    #[inline]
    pub fn begin_inst(&mut self) -> Inst {
        assert!(self.part != Part::Edges, "instructions come between a block's head and its edges");
        self.part = Part::Body;
        self.insts.push(self.operands.next_key())
    }

    /// Begins an edge out of the block. Each [`read`](Self::read) that follows adds an argument; its class is ignored.
    pub fn begin_edge(&mut self, target: Block) -> Inst {
        let edge = self.insts.push(self.operands.next_key());
        self.edges.push((edge, target));
        self.part = Part::Edges;
        edge
    }

    /// Says that the block's own lanes become the active ones only at `inst`, an instruction of the latest block such
    /// as a restore of the execution mask. No move is placed above it, and nothing up to it may have operands.
    pub fn activate_at(&mut self, inst: Inst) {
        self.latest_block(inst).opening = inst;
    }

    /// Says that `inst`, an instruction of the latest block, changes the active lanes for its successors. No move is
    /// placed below it, and nothing from it to the edges may have operands.
    pub fn deactivate_at(&mut self, inst: Inst) {
        self.latest_block(inst).closing = inst;
    }

    fn latest_block(&mut self, inst: Inst) -> &mut BlockData {
        let block = self.blocks.values_mut().next_back().filter(|block| block.head < inst);
        block.expect("the instruction is in the latest block")
    }

    /// The number that the next instruction gets.
    pub fn next_inst(&self) -> Inst {
        self.insts.next_key()
    }

    /// Whether some operand has to lie in the second file.
    pub fn needs_second_file(&self) -> bool {
        self.needs_second_file
    }

    /// Adds an operand that is read.
    #[inline(always)]
    pub fn read(&mut self, tuple: Tuple, class: Class) -> Operand {
        self.add_operand(tuple, class, Role::Read, Hint::None)
    }

    /// Adds a result.
    #[inline(always)]
    pub fn write(&mut self, width: u16, class: Class, hint: Hint) -> (Operand, Tuple) {
        let tuple = self.define(width, class);
        (self.add_operand(tuple, class, Role::Write, hint), tuple)
    }

    /// Adds a result that overlaps nothing that the instruction reads.
    pub fn write_early(&mut self, width: u16, class: Class, hint: Hint) -> (Operand, Tuple) {
        let tuple = self.define(width, class);
        (self.add_operand(tuple, class, Role::EarlyWrite, hint), tuple)
    }

    /// Adds an operand that is read and then overwritten with a result.
    pub fn modify(&mut self, tuple: Tuple, class: Class) -> (Operand, Tuple) {
        let tuple = self.made_anew(tuple).unwrap_or(tuple);
        let (operand, result) =
            (self.add_operand(tuple, class, Role::TiedRead, Hint::None), self.define(tuple.width, class));
        self.add_operand(result, class, Role::TiedWrite, Hint::None);
        (operand, result)
    }

    /// Adds an accumulator: as [`modify`](Self::modify), but the result overlaps no other read, even of the same value.
    /// Gives the read, the write and the result.
    pub fn accumulate(&mut self, tuple: Tuple, class: Class, tie: Tie) -> (Operand, Operand, Tuple) {
        let (read, result) = self.modify(tuple, class);
        self.operands[read].tie = Some(tie);
        (read, read.tied_write(), result)
    }

    /// Keeps `operand` in the same file as the other operands of its instruction that are marked so.
    pub fn share_file(&mut self, operand: Operand) {
        self.operands[operand].shares_file = true;
    }

    /// Says that the instruction overwrites [`Machine::clobbered`](crate::Machine::clobbered) after its reads, as a call does.
    pub fn clobber(&mut self) {
        self.calls.push(Inst::new(self.insts.len() - 1));
    }

    /// Says that the instruction only computes `result` from `base`, a dword each, and that the client can run it again
    /// anywhere and on any registers of the first file: see [`Move::Redo`](crate::Move::Redo).
    pub fn set_recipe(&mut self, result: Tuple, base: Tuple) {
        assert!(result.width == 1 && base.width == 1, "a recipe makes one dword of one");
        let (result, base) = (self.dwords(result)[0], self.dwords(base)[0]);
        self.recipes.extend((self.values[base].def != NOWHERE).then_some((result, base)));
    }

    /// Says that a result always holds these dwords, so that it is made anew rather than spilled or copied.
    pub fn set_constant(&mut self, result: Tuple, dwords: &[u32]) {
        for (&value, &bits) in self.lists[result.range()].iter().zip(dwords) {
            self.values[value].constant = Some(bits);
        }
    }

    #[inline(always)]
    fn define(&mut self, width: u16, class: Class) -> Tuple {
        let tuple = Tuple { start: self.lists.len() as u32, width };
        let (def, group) = (Inst::new(self.insts.len() - 1), self.groups.len() as u32);
        self.groups.push(Group { tuple, class, is_tight: false });
        for offset in 0..width as u8 {
            self.lists.push(self.values.push(ValueData { def, constant: None, group, offset }));
        }
        tuple
    }

    #[inline(always)]
    fn add_operand(&mut self, tuple: Tuple, class: Class, role: Role, hint: Hint) -> Operand {
        assert!((1..=Tuple::MAX_WIDTH).contains(&tuple.width), "an operand has 1 to 32 dwords");
        let first = self.lists[tuple.start as usize];
        if tuple.width > 1 && self.part == Part::Body {
            self.groups[self.values[first].group as usize].is_tight = true;
        }
        self.needs_second_file |= class.start >= FILE_SIZE;
        self.operands.push(OperandData {
            inst: Inst::new(self.insts.len() - 1),
            tuple,
            first,
            class,
            role,
            shares_file: false,
            is_copy: false,
            tie: None,
            hint,
        })
    }
}

impl Inst {
    /// The instruction begun after it.
    #[inline]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    #[inline]
    pub(crate) fn previous(self) -> Self {
        Self(self.0 - 1)
    }
}

impl OperandData {
    /// Its class, given a register of the operands that share a file, if one of them has been placed.
    #[inline]
    pub fn class_beside(&self, shared_file: Option<Register>) -> Class {
        shared_file.filter(|_| self.shares_file).map_or(self.class, |file| self.class.in_file_of(file))
    }
}

impl Operand {
    /// The read that goes with a tied write.
    #[inline]
    pub(crate) fn tied_read(self) -> Self {
        Self(self.0 - 1)
    }

    /// The write that goes with a tied read.
    #[inline]
    pub(crate) fn tied_write(self) -> Self {
        Self(self.0 + 1)
    }
}

//! The allocator's input, and the builder by which a client describes one bank of its function.
//!
//! Every value is one dword, and a tuple is only a list of values. So a split makes nothing, a collect mostly makes
//! nothing, and liveness is per dword. A block's head and each of its edges count as instructions, so that one number
//! names any place in the function.

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};

use crate::{Class, Register};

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

/// Dwords that an operand wants in consecutive registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tuple {
    start: u32,
    width: u16,
}

impl Tuple {
    /// The most dwords in an operand. A wider tuple can be collected and split.
    pub const MAX_WIDTH: u16 = 32;

    /// Up to [`MAX_WIDTH`](Self::MAX_WIDTH) dwords whose bits do not matter. They take no registers.
    pub const fn undefined(width: u16) -> Self {
        Self { start: 0, width }
    }

    /// `width` of its dwords, from `first` on.
    pub fn split(self, first: u16, width: u16) -> Self {
        assert!(first + width <= self.width, "a split lies inside its tuple");
        Self { start: self.start + u32::from(first), width }
    }

    /// How many dwords it has.
    pub const fn width(self) -> u16 {
        self.width
    }

    #[inline]
    fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + usize::from(self.width)
    }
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
    pub tuple: Tuple,
    pub class: Class,
    pub role: Role,
    pub shares_file: bool,
    /// Whether its instruction is a copy that [`Function::collect`] has made.
    pub is_copy: bool,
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
    /// Its first edge among [`Function::edges`].
    first_edge: u32,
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
    pub(crate) groups: Vec<Tuple>,
    /// The instructions that clobber, in order.
    calls: Vec<Inst>,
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
        self.calls.clear();
        self.lists.clear();
    }

    /// Begins the next block, and gives its head. Each [`write`](Self::write) that follows adds a parameter.
    pub fn begin_block(&mut self) -> Inst {
        if self.blocks.is_empty() {
            self.lists.resize(Tuple::MAX_WIDTH.into(), Value::UNDEFINED);
            self.groups.push(Tuple::default());
            self.values.push(ValueData { def: NOWHERE, constant: None, group: 0, offset: 0 });
        }
        let head = self.insts.push(self.operands.next_key());
        self.blocks.push(BlockData { head, first_edge: self.edges.len() as u32 });
        head
    }

    /// Begins an instruction.
    #[inline]
    pub fn begin_inst(&mut self) -> Inst {
        let in_body = self.blocks.last().is_some_and(|(_, block)| block.first_edge as usize == self.edges.len());
        assert!(in_body, "instructions come between a block's head and its edges");
        self.insts.push(self.operands.next_key())
    }

    /// Begins an edge out of the block. Each [`read`](Self::read) that follows adds an argument; its class is ignored.
    pub fn begin_edge(&mut self, target: Block) -> Inst {
        let edge = self.insts.push(self.operands.next_key());
        self.edges.push((edge, target));
        edge
    }

    /// The number that the next instruction gets.
    pub fn next_inst(&self) -> Inst {
        self.insts.next_key()
    }

    /// Adds an operand that is read.
    #[inline]
    pub fn read(&mut self, tuple: Tuple, class: Class) -> Operand {
        self.add_operand(tuple, class, Role::Read, Hint::None)
    }

    /// Adds a result.
    #[inline]
    pub fn write(&mut self, width: u16, class: Class, hint: Hint) -> (Operand, Tuple) {
        let tuple = self.define(width);
        (self.add_operand(tuple, class, Role::Write, hint), tuple)
    }

    /// Adds a result that overlaps nothing that the instruction reads.
    pub fn write_early(&mut self, width: u16, class: Class, hint: Hint) -> (Operand, Tuple) {
        let tuple = self.define(width);
        (self.add_operand(tuple, class, Role::EarlyWrite, hint), tuple)
    }

    /// Adds an operand that is read and then overwritten with a result.
    pub fn modify(&mut self, tuple: Tuple, class: Class) -> (Operand, Tuple) {
        let (operand, result) = (self.add_operand(tuple, class, Role::TiedRead, Hint::None), self.define(tuple.width));
        self.add_operand(result, class, Role::TiedWrite, Hint::None);
        (operand, result)
    }

    /// Keeps `operand` in the same file as the other operands of its instruction that are marked so.
    pub fn share_file(&mut self, operand: Operand) {
        self.operands[operand].shares_file = true;
    }

    /// Says that the instruction overwrites [`Machine::clobbered`](crate::Machine::clobbered) after its reads, as a call does.
    pub fn clobber(&mut self) {
        self.calls.push(Inst::new(self.insts.len() - 1));
    }

    /// Says that a result always holds these dwords, so that it is made anew rather than spilled or copied.
    pub fn set_constant(&mut self, result: Tuple, dwords: &[u32]) {
        for (&value, &bits) in self.lists[result.range()].iter().zip(dwords) {
            self.values[value].constant = Some(bits);
        }
    }

    /// Dwords that no instruction makes. They are moved into registers wherever they are read.
    pub fn constant(&mut self, dwords: &[u32]) -> Tuple {
        let tuple = Tuple { start: self.lists.len() as u32, width: dwords.len() as u16 };
        for &bits in dwords {
            self.lists.push(self.values.push(ValueData { def: NOWHERE, constant: Some(bits), group: 0, offset: 0 }));
        }
        tuple
    }

    /// Joins tuples. A part that already belongs in another tuple is copied, by an instruction that has only moves.
    pub fn collect(&mut self, parts: &[Tuple]) -> Tuple {
        let start = self.lists.len();
        parts.iter().for_each(|part| self.lists.extend_from_within(part.range()));
        let whole = Tuple { start: start as u32, width: (self.lists.len() - start) as u16 };
        if whole.width > Tuple::MAX_WIDTH {
            return whole;
        }
        let first = self.values[self.lists[start]];
        let beside_first = &self.dwords(self.groups[first.group as usize])[first.offset.into()..];
        if beside_first.starts_with(self.dwords(whole)) {
            return whole;
        }

        let group = self.groups.len() as u32;
        self.groups.push(whole);
        let mut offset = 0;
        while offset < whole.width {
            let rest = whole.split(offset, whole.width - offset);
            let value = self.dwords(rest)[0];
            let own = self.groups[self.values[value].group as usize];
            // A narrower tuple joins whole or not at all, and only where it stays aligned.
            let joins = own.width > 0
                && own != whole
                && offset % own.width.next_power_of_two().min(4) == 0
                && self.dwords(rest).starts_with(self.dwords(own));
            if !joins && value != Value::UNDEFINED {
                self.lists[rest.start as usize] = self.copy(rest.split(0, 1));
            }
            for _ in 0..if joins { own.width } else { 1 } {
                let member = self.lists[start + usize::from(offset)];
                if member != Value::UNDEFINED {
                    (self.values[member].group, self.values[member].offset) = (group, offset as u8);
                }
                offset += 1;
            }
        }
        whole
    }

    fn copy(&mut self, dword: Tuple) -> Value {
        let constant = self.values[self.dwords(dword)[0]].constant;
        let source = constant.map_or(dword, |bits| self.constant(&[bits]));
        // The source gets a list of its own, since the caller replaces it in this one.
        let start = self.lists.len() as u32;
        self.lists.extend_from_within(source.range());
        self.begin_inst();
        let (operand, copy) = self.modify(Tuple { start, width: 1 }, Class::ANY);
        self.operands[operand].is_copy = true;
        self.set_constant(copy, constant.as_slice());
        self.dwords(copy)[0]
    }

    #[inline]
    fn define(&mut self, width: u16) -> Tuple {
        let tuple = Tuple { start: self.lists.len() as u32, width };
        let (def, group) = (Inst::new(self.insts.len() - 1), self.groups.len() as u32);
        self.groups.push(tuple);
        for offset in 0..width as u8 {
            self.lists.push(self.values.push(ValueData { def, constant: None, group, offset }));
        }
        tuple
    }

    #[inline]
    fn add_operand(&mut self, tuple: Tuple, class: Class, role: Role, hint: Hint) -> Operand {
        assert!((1..=Tuple::MAX_WIDTH).contains(&tuple.width), "an operand has 1 to 32 dwords");
        self.operands.push(OperandData { tuple, class, role, shares_file: false, is_copy: false, hint })
    }
}

/// What the passes read.
impl Function {
    #[inline]
    pub(crate) fn dwords(&self, tuple: Tuple) -> &[Value] {
        &self.lists[tuple.range()]
    }

    #[inline]
    pub(crate) fn operands_of(
        &self,
        inst: Inst,
    ) -> impl DoubleEndedIterator<Item = (Operand, &OperandData)> + Clone + use<'_> {
        let (start, end) =
            (self.insts[inst].0, self.insts.get(inst.next()).map_or(self.operands.len() as u32, |end| end.0));
        (start..end).map(Operand).zip(&self.operands.as_values_slice()[start as usize..end as usize])
    }

    #[inline]
    pub(crate) fn clobbers(&self, inst: Inst) -> bool {
        !self.calls.is_empty() && self.calls.binary_search(&inst).is_ok()
    }

    /// The result of `inst`, if it is a copy. It has no other effect.
    #[inline]
    pub(crate) fn copy_result(&self, inst: Inst) -> Option<Operand> {
        self.operands_of(inst).next().filter(|(_, data)| data.is_copy).map(|(operand, _)| operand.tied_write())
    }

    /// The values of all the operands of `inst`: the parameters of a head, or the arguments of an edge.
    pub(crate) fn values_of(&self, inst: Inst) -> impl Iterator<Item = Value> + use<'_> {
        self.operands_of(inst).flat_map(|(_, operand)| self.dwords(operand.tuple)).copied()
    }

    /// The parameters of an edge's target, each with its argument.
    pub(crate) fn bindings(&self, edge: Inst, target: Block) -> impl Iterator<Item = (Value, Value)> + use<'_> {
        self.values_of(self.blocks[target].head).zip(self.values_of(edge))
    }

    #[inline]
    pub(crate) fn edges_of(&self, block: Block) -> &[(Inst, Block)] {
        let end = self.blocks.get(Block(block.0 + 1)).map_or(self.edges.len(), |next| next.first_edge as usize);
        &self.edges[self.blocks[block].first_edge as usize..end]
    }

    /// The edge of `block`, if it has just one.
    #[inline]
    pub(crate) fn jump_of(&self, block: Block) -> Option<Inst> {
        if let [(edge, _)] = self.edges_of(block) { Some(*edge) } else { None }
    }

    /// One past the last edge of `block`.
    #[inline]
    pub(crate) fn end_of(&self, block: Block) -> Inst {
        self.blocks.get(Block(block.0 + 1)).map_or(self.insts.next_key(), |next| next.head)
    }

    /// The instructions between the head of `block` and its edges.
    #[inline]
    pub(crate) fn body_of(&self, block: Block) -> impl DoubleEndedIterator<Item = Inst> + use<> {
        (self.blocks[block].head.0 + 1..self.end_of(block).0 - self.edges_of(block).len() as u32).map(Inst)
    }
}

impl Inst {
    /// The instruction begun after it.
    #[inline]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

impl Operand {
    /// The write that goes with a tied read.
    #[inline]
    pub(crate) fn tied_write(self) -> Self {
        Self(self.0 + 1)
    }
}

//! A function's blocks and values.

use std::ops::Range;

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;
use wavelift_isa::Inst;
use wavelift_isa::shader::{BARE_ARGUMENTS_OFFSET, Runtime};

use crate::{Argument, Assembly, Attributes, Interface, Lists, Loc, Op, Resources, Stage, Type, ValueList};

/// An instruction, a block parameter or a constant, and the value that it gives.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "%");

/// A basic block. Blocks are laid out in the order of their numbers, and the first is the entry.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Block(u32);
entity_impl!(Block, "block");

/// What a [`Value`] is.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    /// What it does.
    pub op: Op,
    /// The type of its result.
    pub ty: Type,
    /// Its operands.
    pub args: ValueList,
    /// Where it comes from.
    pub loc: Loc,
    /// A constant's bits, zero-extended, or the operation's fields.
    pub imm: u64,
}

/// A way out of a block.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    /// Where it leads.
    pub target: Block,
    /// The values of the target's parameters.
    pub args: ValueList,
}

/// What a [`Block`] holds.
#[derive(Clone, Debug, Default)]
pub struct BlockData {
    /// Its parameters. From the linearize stage on, only those in SGPRs.
    pub params: ValueList,
    /// Its instructions, the last of them a terminator.
    pub insts: ValueList,
    /// The terminator's edges. From the linearize stage on, those that the wave takes.
    pub edges: SmallVec<[Edge; 2]>,
    /// From the prepare stage on: whether it heads a loop that lanes may leave in different iterations.
    pub heads_divergent_loop: bool,
    /// From the linearize stage on: its parameters in VGPRs.
    pub lane_params: ValueList,
    /// From the linearize stage on: the edges that single lanes take, which feed `lane_params`.
    pub lane_edges: SmallVec<[Edge; 2]>,
    /// From the allocate stage on: its part of [`Function::code`], which replaces everything above.
    pub code: Range<u32>,
}

/// A kernel, a shader, or a function that they call.
#[derive(Clone, Debug, Default)]
pub struct Function {
    /// Its symbol.
    pub name: String,
    /// Where it is declared.
    pub loc: Loc,
    /// How far it has come.
    pub stage: Stage,
    /// Its explicit arguments. Until the prepare stage these are the entry block's parameters.
    pub arguments: Vec<Argument>,
    /// Its promises and settings.
    pub attributes: Attributes,
    /// If it is a shader, where its arguments and results lie.
    pub interface: Interface,
    /// What it needs from the hardware.
    pub resources: Resources,
    /// Until the allocate stage: the statements that its `asm` nodes name.
    pub assembly: Vec<Assembly>,
    /// Its blocks.
    pub blocks: PrimaryMap<Block, BlockData>,
    /// Its values. Those that no block holds are floating, or dead.
    pub nodes: PrimaryMap<Value, Node>,
    /// The storage of every [`ValueList`].
    pub lists: Lists,
    /// From the allocate stage on: its instructions. A block falls through to the next unless it branches.
    pub code: Vec<Inst>,
}

impl Block {
    /// The block at which a function starts. No edge leads to it.
    pub const ENTRY: Self = Self(0);
}

impl Function {
    /// The most bytes of explicit arguments.
    pub const ARGUMENT_BYTES_LIMIT: u32 = 1 << 20;

    /// Adds an empty block at the end.
    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    /// Makes a node that no block holds yet.
    #[inline(always)]
    pub fn make(&mut self, op: Op, ty: Type, args: &[Value], imm: u64, loc: Loc) -> Value {
        let args = ValueList::from_slice(args, &mut self.lists);
        self.nodes.push(Node { op, ty, args, loc, imm })
    }

    /// Makes a node at the end of `block`.
    #[inline]
    pub fn append(&mut self, block: Block, op: Op, ty: Type, args: &[Value], imm: u64, loc: Loc) -> Value {
        let value = self.make(op, ty, args, imm, loc);
        self.blocks[block].insts.push(value, &mut self.lists);
        value
    }

    /// Makes a constant of a scalar type of at most 64 bits.
    #[inline]
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.make(Op::CONST, ty, &[], bits & ty.ones(), Loc::NONE)
    }

    /// Adds a parameter to `block`.
    pub fn add_param(&mut self, block: Block, ty: Type, loc: Loc) -> Value {
        let value = self.make(Op::PARAM, ty, &[], 0, loc);
        self.blocks[block].params.push(value, &mut self.lists);
        value
    }

    /// Adds an edge out of `block`.
    pub fn add_edge(&mut self, block: Block, target: Block, args: &[Value]) {
        let args = ValueList::from_slice(args, &mut self.lists);
        self.blocks[block].edges.push(Edge { target, args });
    }

    /// The values in a list.
    #[inline]
    pub fn list(&self, list: ValueList) -> &[Value] {
        list.as_slice(&self.lists)
    }

    /// A node's operands.
    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        self.list(self.nodes[value].args)
    }

    /// A block's parameters.
    #[inline]
    pub fn params(&self, block: Block) -> &[Value] {
        self.list(self.blocks[block].params)
    }

    /// A block's instructions.
    #[inline]
    pub fn insts(&self, block: Block) -> &[Value] {
        self.list(self.blocks[block].insts)
    }

    /// A block's last instruction. The block must have one.
    #[inline]
    pub fn terminator(&self, block: Block) -> Value {
        *self.insts(block).last().expect("a block ends in a terminator")
    }

    /// Whether a block ends in a branch that lanes may disagree on.
    pub fn branch_diverges(&self, block: Block) -> bool {
        let node = &self.nodes[self.terminator(block)];
        node.op == Op::BRIF && crate::field::DIVERGENT.is_set(node.imm)
    }

    /// A value's bits, if it is a constant.
    #[inline]
    pub fn as_constant(&self, value: Value) -> Option<u64> {
        let node = &self.nodes[value];
        (node.op == Op::CONST).then_some(node.imm)
    }

    /// Drops from `list` the values that `keep` refuses, and gives the list that takes its place.
    #[must_use]
    pub fn retain(&mut self, mut list: ValueList, mut keep: impl FnMut(Value) -> bool) -> ValueList {
        let values = list.as_mut_slice(&mut self.lists);
        let mut kept = 0;
        for index in 0..values.len() {
            values[kept] = values[index];
            kept += usize::from(keep(values[index]));
        }
        list.truncate(kept);
        list
    }

    /// The size of the explicit arguments.
    pub fn argument_bytes(&self) -> u32 {
        self.arguments.iter().map(|arg| arg.offset + arg.size()).max().unwrap_or(0)
    }

    /// Where the hidden arguments start in the kernel argument segment.
    pub fn hidden_arguments_offset(&self) -> u32 {
        match self.attributes.runtime {
            Runtime::Hsa => self.argument_bytes().next_multiple_of(8),
            _ => self.argument_bytes().next_multiple_of(4).max(BARE_ARGUMENTS_OFFSET),
        }
    }

    /// How many of the operands of its `ret`, from the first on, go in SGPRs once it is prepared.
    pub fn scalar_results(&self) -> usize {
        usize::from(self.attributes.is_callable) + usize::from(self.interface.scalar_results)
    }

    /// Removes all blocks and values, and keeps their storage.
    pub fn clear_body(&mut self) {
        self.blocks.clear();
        self.nodes.clear();
        self.lists.clear();
        self.code.clear();
    }
}

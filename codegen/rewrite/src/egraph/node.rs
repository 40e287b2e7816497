//! A node of the e-graph, and its operands.

use cranelift_entity::{EntityRef, packed_option::PackedOption};
use wavelift_ir::{Block, Loc, Op, Type, Value};

use crate::known::Known;

/// The most operands that a node holds itself.
pub const INLINE: usize = 4;

/// A node's operands. Past [`INLINE`] of them, the first entry is their place in `EGraph::long_args`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Args {
    pub inline: [Value; INLINE],
    count: u32,
}

impl Args {
    /// As many of `args` as fit.
    #[inline(always)]
    pub fn head(args: &[Value]) -> Self {
        let inline = std::array::from_fn(|index| args.get(index).copied().unwrap_or(Value::from_u32(0)));
        Self { inline, count: args.len() as u32 }
    }

    #[inline(always)]
    pub fn get<'a>(&'a self, long_args: &'a [Value]) -> &'a [Value] {
        let count = self.count as usize;
        self.inline.get(..count).unwrap_or_else(|| &long_args[self.inline[0].index()..][..count])
    }
}

/// Room on the stack for a copy of some operands. Moving a `SmallVec` that has just been filled stalls the processor.
#[derive(Default)]
pub struct Operands {
    inline: Option<[Value; INLINE]>,
    long: Vec<Value>,
}

impl Operands {
    #[inline(always)]
    pub fn copy(&mut self, args: &[Value]) -> &mut [Value] {
        if args.len() <= INLINE {
            return &mut self.inline.insert(Args::head(args).inline)[..args.len()];
        }
        self.long.clear();
        self.long.extend_from_slice(args);
        &mut self.long
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    pub imm: u64,
    pub args: Args,
    pub loc: Loc,
    /// The block of the instruction that it was first made for.
    pub home: Block,
    /// The deepest block that holds a pinned node or parameter which it depends on.
    pub anchor: Block,
    pub pinned: bool,
    pub known: Known,
    /// What the rules made of it.
    pub class: Value,
    /// How many live nodes use it.
    pub uses: u32,
    /// Whether one of those is a `sext`.
    pub is_sign_extended: bool,
    /// What stands for it in the output, once that is settled.
    pub chosen: PackedOption<Value>,
    /// Its cost with that of the operands that only it uses.
    pub cost: u16,
    /// The first hash-consed node whose latest operand it is. Most values have one user, which thus needs no hashing.
    pub first_user: PackedOption<Value>,
}

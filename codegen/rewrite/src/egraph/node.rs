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

/// A copy of any number of operands.
pub type Many = smallvec::SmallVec<[Value; 16]>;

/// A copy of some operands, as [`with_operands`] makes it.
pub trait Operands: AsRef<[Value]> + AsMut<[Value]> {}

impl<T: AsRef<[Value]> + AsMut<[Value]>> Operands for T {}

/// Evaluates `$body` with a copy of a slice of operands. Nearly all have one to three, and are copied to an array, for
/// which whatever is generic over [`Operands`] is compiled with no loop and no test of the length.
macro_rules! with_operands {
    ($slice:expr, |$args:pat_param| $body:expr) => {
        match *$slice {
            [a] => with_operands!(let $args = [a], $body),
            [a, b] => with_operands!(let $args = [a, b], $body),
            [a, b, c] => with_operands!(let $args = [a, b, c], $body),
            ref others => with_operands!(let $args = $crate::egraph::Many::from_slice(others), $body),
        }
    };
    (let $args:pat_param = $copy:expr, $body:expr) => {{
        let $args = $copy;
        $body
    }};
}

pub(crate) use with_operands;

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
    /// The first hash-consed nodes whose latest operand it is. Most values have no more users, which thus need no hashing.
    pub first_users: [PackedOption<Value>; 3],
}

//! Replaces the operations that need control flow of their own, which no rule can make.

pub mod atomic;
pub mod bypass;
pub mod combine;
mod copy;
pub mod denormals;
mod divide;
mod guarded;
pub mod helpers;
pub mod linkage;
mod reduce;
pub mod stack;
pub mod waterfall;

use smallvec::SmallVec;
use wavelift_ir::{Block, Function, Loc, Node, Op, Type, Value, ValueList};

use crate::edit::{append_jump, edge_to};

/// The code that takes the place of one instruction. It grows at the end of `block`.
pub struct Expansion<'a> {
    f: &'a mut Function,
    block: Block,
    loc: Loc,
    /// The latest divisions in the block that is being expanded.
    divisions: SmallVec<[bypass::Division; 4]>,
}

/// Expands each instruction that is `wanted`, and tells whether there was any. `expand` gives its result, if it has one.
#[inline]
pub fn run(
    f: &mut Function,
    wanted: impl Fn(&Node) -> bool,
    expand: impl Fn(&mut Expansion, Node) -> Option<Value>,
) -> bool {
    if !f.nodes.values().any(&wanted) {
        return false;
    }
    for block in f.blocks.keys() {
        let (insts, edges) = (std::mem::take(&mut f.blocks[block].insts), std::mem::take(&mut f.blocks[block].edges));
        let mut code = Expansion { f, block, loc: Loc::NONE, divisions: SmallVec::new() };
        for index in 0..code.f.list(insts).len() {
            let inst = code.f.list(insts)[index];
            let node = code.f.nodes[inst];
            if wanted(&node) {
                code.loc = node.loc;
                let Some(result) = expand(&mut code, node) else { continue };
                // The instruction becomes a copy, so that its uses need no change.
                let args = ValueList::from_slice(&[result], &mut code.f.lists);
                code.f.nodes[inst] = Node { op: Op::SLICE, args, imm: 0, ..node };
            }
            code.f.blocks[code.block].insts.push(inst, &mut code.f.lists);
        }
        code.f.blocks[code.block].edges = edges;
    }
    true
}

/// Whether an operation is a loop or a branch on every processor.
pub fn is_loop(node: &Node) -> bool {
    copy::is_wanted(node) || divide::is_wanted(node) || guarded::is_wanted(node) || node.op == Op::WAVE_REDUCE
}

pub fn as_loop(code: &mut Expansion, node: Node) -> Option<Value> {
    if copy::is_wanted(&node) {
        copy::expand(code, node);
        return None;
    }
    if guarded::is_wanted(&node) {
        return guarded::expand(code, node);
    }
    Some(if node.op == Op::WAVE_REDUCE { reduce::expand(code, node) } else { divide::expand(code, node) })
}

impl Expansion<'_> {
    fn operand(&self, node: Node, index: usize) -> Value {
        self.f.list(node.args)[index]
    }

    fn type_of(&self, value: Value) -> Type {
        self.f.nodes[value].ty
    }

    fn node(&mut self, op: Op, ty: Type, args: &[Value], imm: u64) -> Value {
        self.f.append(self.block, op, ty, args, imm, self.loc)
    }

    /// An operation whose result has the type of its last operand.
    fn apply<const N: usize>(&mut self, op: Op, args: [Value; N]) -> Value {
        self.node(op, self.type_of(args[N - 1]), &args, 0)
    }

    fn test(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.node(op, Type::I1, &[a, b], 0)
    }

    fn with_constant(&mut self, op: Op, a: Value, constant: i64) -> Value {
        let b = self.like(a, constant);
        self.apply(op, [a, b])
    }

    /// A constant with the type of `value`.
    fn like(&mut self, value: Value, constant: i64) -> Value {
        let ty = self.type_of(value);
        let word = self.f.constant(if ty.bits() > 64 { Type::I64 } else { ty }, constant as u64);
        if ty.bits() > 64 { self.node(Op::SEXT, ty, &[word], 0) } else { word }
    }

    fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        if self.type_of(value) == ty { value } else { self.node(Op::SLICE, ty, &[value], 0) }
    }

    /// An unsigned integer, cut or extended.
    fn resize(&mut self, value: Value, bits: u32) -> Value {
        let ty = Type::int(bits);
        if bits > self.type_of(value).bits() { self.node(Op::ZEXT, ty, &[value], 0) } else { self.bitcast(value, ty) }
    }

    /// A loop. `body` gives the next state and whether to go round again; the result is the last state.
    fn repeat<const N: usize>(
        &mut self,
        first: [Value; N],
        body: impl FnOnce(&mut Self, [Value; N]) -> ([Value; N], Value),
    ) -> [Value; N] {
        let header = self.f.add_block();
        self.jump(header, &first);
        self.block = header;
        let state = first.map(|value| self.f.add_param(header, self.f.nodes[value].ty, self.loc));
        let (next, again) = body(self, state);
        let exit = self.f.add_block();
        self.node(Op::BRIF, Type::VOID, &[again], 0);
        self.f.add_edge(self.block, header, &next);
        self.f.add_edge(self.block, exit, &[]);
        self.block = exit;
        next
    }

    /// A branch. `side` makes the code for each value of the condition.
    fn branch<const N: usize>(
        &mut self,
        condition: Value,
        mut side: impl FnMut(&mut Self, bool) -> [Value; N],
    ) -> [Value; N] {
        let [then, otherwise, join] = [(); 3].map(|()| self.f.add_block());
        self.node(Op::BRIF, Type::VOID, &[condition], 0);
        self.f.blocks[self.block].edges.extend([then, otherwise].map(edge_to));
        let [results, _] = [(then, true), (otherwise, false)].map(|(block, holds)| {
            self.block = block;
            let results = side(self, holds);
            self.jump(join, &results);
            results
        });
        self.block = join;
        results.map(|value| self.f.add_param(join, self.f.nodes[value].ty, self.loc))
    }

    fn only_if<T>(&mut self, condition: Value, body: impl Fn(&mut Self) -> T) {
        self.branch(condition, |code, holds| {
            if holds {
                body(code);
            }
            []
        });
    }

    /// Does what `node` does, with these operands, in the lanes of `condition`. The others get an undefined result.
    fn guarded(&mut self, condition: Value, node: Node, args: &[Value]) -> Option<Value> {
        let act = |code: &mut Self| code.node(node.op, node.ty, args, node.imm);
        if node.ty == Type::VOID {
            self.only_if(condition, act);
            return None;
        }
        let unset = self.f.make(Op::UNDEF, node.ty, &[], 0, node.loc);
        Some(self.branch(condition, |code, holds| [if holds { act(code) } else { unset }])[0])
    }

    fn jump(&mut self, target: Block, args: &[Value]) {
        let args = ValueList::from_slice(args, &mut self.f.lists);
        append_jump(self.f, self.block, wavelift_ir::Edge { target, args });
    }
}

//! Gives some arguments of a kernel constant values, and follows them through its branches and loops.
//!
//! It takes and leaves verified IR of the translate stage. Rewriting folds arithmetic but never changes the graph, and
//! it comes after loops are unrolled, so this runs first: sparse conditional constant propagation (Wegman and Zadeck,
//! 1991). Whatever it finds constant is replaced, and a branch that can go only one way becomes a jump.

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;
use wavelift_ir::{Block, Function, Kind, Op, Substitution, Traits, Value};

use crate::edit::replace_with_jump;

/// What is known of a value. It only ever moves down this list.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Fact {
    #[default]
    Unreached,
    Constant(u64),
    Varying,
}

#[derive(Default)]
struct Propagation {
    facts: SecondaryMap<Value, Fact>,
    reached: EntitySet<Block>,
    /// The edges that can be taken, each as its block and its index there.
    open: SecondaryMap<Block, SmallVec<[bool; 2]>>,
    /// Each use of a value in a block that has been reached.
    uses: SecondaryMap<Value, SmallVec<[Use; 2]>>,
    new_blocks: Vec<Block>,
    changed: Vec<Value>,
}

#[derive(Clone, Copy)]
enum Use {
    Operand(Block, Value),
    /// It is passed to this parameter, along an edge that can be taken.
    Argument(Value),
}

/// Replaces each numbered argument of `f`, a scalar of at most 64 bits, by its bits. It keeps its place in the segment.
pub fn specialize(f: &mut Function, constants: &[(usize, u64)]) {
    for &(index, bits) in constants {
        let (params, old) = (f.blocks[Block::ENTRY].params, f.params(Block::ENTRY)[index]);
        params.as_mut_slice(&mut f.lists)[index] = f.nodes.push(f.nodes[old]);
        (f.nodes[old].op, f.nodes[old].imm) = (Op::CONST, bits);
    }
    f.attributes.is_specialized |= !constants.is_empty();
    let mut propagation = Propagation::default();
    propagation.solve(f);
    propagation.rewrite(f);
}

impl Propagation {
    fn solve(&mut self, f: &Function) {
        f.params(Block::ENTRY).iter().for_each(|&param| self.facts[param] = Fact::Varying);
        self.reach(Block::ENTRY);
        loop {
            if let Some(value) = self.changed.pop() {
                for index in 0..self.uses[value].len() {
                    match self.uses[value][index] {
                        Use::Operand(block, inst) => self.visit(f, block, inst),
                        Use::Argument(param) => self.learn(param, self.fact(f, value)),
                    }
                }
            } else if let Some(block) = self.new_blocks.pop() {
                self.open[block].resize(f.blocks[block].edges.len(), false);
                for &inst in f.insts(block) {
                    f.args(inst).iter().for_each(|&arg| self.uses[arg].push(Use::Operand(block, inst)));
                    self.visit(f, block, inst);
                }
            } else {
                return;
            }
        }
    }

    fn visit(&mut self, f: &Function, block: Block, inst: Value) {
        if !f.nodes[inst].op.is(Traits::TERMINATOR) {
            return self.learn(inst, self.evaluate(f, inst).map_or(Fact::Varying, Fact::Constant));
        }
        for index in self.only_edge(f, inst).map_or(0..f.blocks[block].edges.len(), |only| only..only + 1) {
            if !std::mem::replace(&mut self.open[block][index], true) {
                let edge = f.blocks[block].edges[index];
                for (&param, &arg) in f.params(edge.target).iter().zip(f.list(edge.args)) {
                    self.uses[arg].push(Use::Argument(param));
                    self.learn(param, self.fact(f, arg));
                }
                self.reach(edge.target);
            }
        }
    }

    /// The bits of `inst`, if what is known so far decides them.
    fn evaluate(&self, f: &Function, inst: Value) -> Option<u64> {
        let (node, args) = (&f.nodes[inst], f.args(inst));
        let is_small = node.ty.lanes() == 1 && node.ty.bits() <= u64::BITS && node.ty.kind() != Kind::Pointer;
        if self.facts[inst] == Fact::Varying || !is_small || args.is_empty() || node.op.is(Traits::EFFECT) {
            return None;
        }
        let absorbed = |bits| args.iter().any(|&arg| self.bits(f, arg) == Some(bits)).then_some(bits);
        let decided_by_one = match (node.op, args) {
            (Op::AND | Op::IMUL, _) => absorbed(0),
            (Op::OR, _) => absorbed(node.ty.ones()),
            (Op::SELECT, &[condition, then, otherwise]) => match self.bits(f, condition) {
                Some(condition) => self.bits(f, if condition != 0 { then } else { otherwise }),
                None => self.bits(f, then).filter(|&bits| self.bits(f, otherwise) == Some(bits)),
            },
            _ => None,
        };
        decided_by_one.or_else(|| {
            // With these modes it is not known whether a denormal is flushed.
            let is_sure = |arg: Value| f.attributes.denormal_modes.is_none() || !f.nodes[arg].ty.is_float();
            let operand = |&arg: &Value| Some((f.nodes[arg].ty, self.bits(f, arg).filter(|_| is_sure(arg))?));
            let operands: SmallVec<[_; 4]> = args.iter().map(operand).collect::<Option<_>>()?;
            wavelift_semantics::fold(node.op, node.ty, node.imm, &operands, f.attributes.float_mode)
        })
    }

    /// The one edge that a branch or a switch takes, if its selector is constant.
    fn only_edge(&self, f: &Function, terminator: Value) -> Option<usize> {
        let (&selector, cases) = f.args(terminator).split_first()?;
        let bits = self.bits(f, selector)?;
        match f.nodes[terminator].op {
            Op::BRIF => Some(usize::from(bits == 0)),
            Op::SWITCH => Some(cases.iter().position(|&case| f.as_constant(case) == Some(bits)).map_or(0, |n| n + 1)),
            _ => None,
        }
    }

    fn reach(&mut self, block: Block) {
        if self.reached.insert(block) {
            self.new_blocks.push(block);
        }
    }

    fn learn(&mut self, value: Value, fact: Fact) {
        let old = self.facts[value];
        if old != fact && old != Fact::Varying {
            self.facts[value] = if old == Fact::Unreached { fact } else { Fact::Varying };
            self.changed.push(value);
        }
    }

    /// A definition dominates its uses and so is visited before them. Only what floats is never reached.
    fn fact(&self, f: &Function, value: Value) -> Fact {
        match self.facts[value] {
            Fact::Unreached => f.as_constant(value).map_or(Fact::Varying, Fact::Constant),
            fact => fact,
        }
    }

    fn bits(&self, f: &Function, value: Value) -> Option<u64> {
        if let Fact::Constant(bits) = self.fact(f, value) { Some(bits) } else { None }
    }

    fn rewrite(&self, f: &mut Function) {
        for block in self.reached.iter() {
            if let Some(only) = self.only_edge(f, f.terminator(block)) {
                replace_with_jump(f, block, f.blocks[block].edges[only]);
            }
        }
        let mut substitution = Substitution::default();
        for (value, &fact) in self.facts.iter() {
            if let Fact::Constant(bits) = fact {
                substitution.replace(value, f.constant(f.nodes[value].ty, bits));
            }
        }
        substitution.apply(f);
    }
}

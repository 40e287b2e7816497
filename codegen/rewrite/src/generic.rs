//! What happens as a generic node enters the e-graph: constant folding, then `legalize`, then `simplify`.
//!
//! A rule builds its result through the same door, so the class that comes back is legal and simplified throughout.

use smallvec::SmallVec;
use wavelift_ir::{Kind, Op, Traits, Type, Value};

use crate::egraph::{EGraph, Node, Operands, with_operands};
use crate::graph::Graph;
use crate::known::Known;
use crate::rules;
use crate::select::{is_plain, may_go};

/// Past this many rules within one another, nodes are no longer simplified.
const SIMPLIFY_DEPTH: u32 = 10;
/// The most forms that a class holds.
const MEMBERS: usize = 4;

impl EGraph {
    /// The class of a generic node.
    #[inline(always)]
    pub fn add_generic(&mut self, op: Op, ty: Type, args: &[Value], imm: u64) -> Value {
        if op == Op::CONST {
            self.constant(ty, imm)
        } else {
            with_operands!(args, |args| self.enter(op, ty, args, imm))
        }
    }

    #[inline(never)]
    fn enter(&mut self, op: Op, ty: Type, mut args: impl Operands, imm: u64) -> Value {
        if ty.is_past_limit() {
            return self.refuse_width(op);
        }
        let is_effect = op.is(Traits::EFFECT);
        if let [a, b] | [a, b, _] = args.as_mut()
            && op.is(Traits::COMMUTATIVE)
            && op.generic().is_some()
            && !is_effect
        {
            (*a, *b) = (Value::min(*a, *b), Value::max(*a, *b));
        }
        let args = args.as_ref();
        // Selection may ask for a load that was made, and left for dead, earlier.
        let is_shared = !is_effect || op == Op::LOAD && is_plain(imm) && self.sets.simplify && !self.sets.selecting;
        if is_shared && let Some(node) = self.find_or_claim(op, ty, args, imm) {
            return self.nodes[node].class;
        }
        let node = Node { known: self.facts(op, ty, args, imm), pinned: is_effect, ..self.unlinked(op, ty, args, imm) };
        if is_effect && !may_go(&node) {
            self.last_effect = self.nodes.len();
        }
        let may_be_constant = node.known.maybe == 0 || args.iter().all(|&arg| self.nodes[arg].known.constant);
        let node = self.nodes.push(node);
        let constant = if may_be_constant && !is_effect { self.evaluate(node) } else { None };
        let class = constant.unwrap_or_else(|| self.rewrite(op, node));
        if class != node {
            (self.nodes[node].class, self.nodes[node].pinned) = (class, false);
        }
        class
    }

    /// Nothing has a type of no bits, which would otherwise be folded to 0.
    #[cold]
    fn refuse_width(&mut self, op: Op) -> Value {
        let what = format!("the limit of {} bits in an integer, or lanes in a vector", Type::LIMIT);
        self.refuse(format!("rewriting this needs a `{}` that passes {what}", op.name()), Type::I32)
    }

    /// A constant, which is the same in generic and machine IR.
    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        match self.recent_constants.slot(ty, bits).expand() {
            Some(recent) if (self.ty(recent), self.imm(recent)) == (ty, bits) => recent,
            _ => self.any_constant(ty, bits & ty.ones()),
        }
    }

    #[inline(never)]
    fn any_constant(&mut self, ty: Type, bits: u64) -> Value {
        if ty.is_past_limit() {
            return self.refuse_width(Op::CONST);
        }
        let value = self.find_or_claim(Op::CONST, ty, &[], bits).unwrap_or_else(|| {
            let (known, chosen) =
                (Known { maybe: bits, constant: true, divergent: false }, self.nodes.next_key().into());
            let node = Node { known, chosen, ..self.unlinked(Op::CONST, ty, &[], bits) };
            self.nodes.push(node)
        });
        *self.recent_constants.slot(ty, bits) = value.into();
        value
    }

    /// What is known of a node, from its operands.
    #[inline(always)]
    pub fn facts(&self, op: Op, ty: Type, args: &[Value], imm: u64) -> Known {
        Known::of(
            op,
            ty,
            imm,
            args.len(),
            #[inline(always)]
            |index| (self.ty(args[index]), self.nodes[args[index]].known),
            &self.attributes,
        )
    }

    /// The constant that a pure node is, by the one semantics or because no bit of it can be set.
    fn evaluate(&mut self, value: Value) -> Option<Value> {
        let (node, args) = (&self.nodes[value], self.args(value));
        if node.known.maybe == 0 && node.ty.kind() == Kind::Int && node.ty.lanes() == 1 {
            return Some(self.constant(node.ty, 0));
        }
        if args.is_empty() || !args.iter().all(|&arg| self.nodes[arg].known.constant) || node.ty.lanes() > 1 {
            return None;
        }
        if self.attributes.denormal_modes.is_some() && self.ty(args[0]).is_float() && node.op != Op::SLICE {
            return None;
        }
        let args: SmallVec<[_; 4]> =
            args.iter().map(|&arg| (self.nodes[arg].ty, self.nodes[arg].known.maybe)).collect();
        let bits = wavelift_semantics::fold(node.op, node.ty, node.imm, &args, self.attributes.float_mode)?;
        Some(self.constant(node.ty, bits))
    }

    #[inline(always)]
    fn rewrite(&mut self, op: Op, node: Value) -> Value {
        if self.sets.saturating {
            return node;
        }
        self.nested(
            op,
            #[inline(always)]
            |graph| match if graph.sets.legalize { rules::legalize(graph, node) } else { None } {
                None if graph.sets.simplify && graph.depth <= SIMPLIFY_DEPTH => graph.simplify(node),
                legal => legal.unwrap_or(node),
            },
        )
    }

    #[inline(always)]
    fn simplify(&mut self, node: Value) -> Value {
        let first = self.alternatives.len();
        let better = rules::simplify(self, node);
        if self.alternatives.len() == first {
            return better.unwrap_or(node);
        }
        let class = better.unwrap_or_else(|| self.unite(node, first));
        self.alternatives.truncate(first);
        class
    }

    /// The class of `node` and the alternatives found for it.
    #[inline(never)]
    fn unite(&mut self, node: Value, first: usize) -> Value {
        if self.nodes[node].pinned {
            return node;
        }
        let mut members: SmallVec<[Value; MEMBERS]> = SmallVec::from_slice(&[node]);
        for &class in &self.alternatives[first..] {
            for member in (0..).map_while(|nth| self.member(class, nth)) {
                if members.len() < MEMBERS && !members.contains(&member) {
                    members.push(member);
                }
            }
        }
        let class = self.push(Op::EITHER, self.ty(node), &members, 0, false);
        self.nodes[class].known =
            members.iter().fold(Known::NOTHING, |known, &member| known.and(self.nodes[member].known));
        class
    }
}

//! The one trait that the generated matchers see an e-graph through.

use wavelift_ir::{Op, Type, Value};
use wavelift_isa::Feature;

/// How the result of a `simplify` rule stands to its pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// It refines it.
    Refines,
    /// `(equal)`.
    Equal,
    /// `(alternative)`.
    Alternative,
    /// `(saturate)`.
    Saturate,
}

/// An e-graph. Classes and nodes are both [`Value`]s, and a node is also the class that holds only itself.
pub trait Graph {
    /// The `nth` node of a class.
    fn member(&self, class: Value, nth: usize) -> Option<Value>;
    /// The operation of a class that is just a node.
    fn only(&self, class: Value) -> Option<Op>;
    /// A node's operation.
    fn op(&self, node: Value) -> Op;
    /// A node's type.
    fn ty(&self, node: Value) -> Type;
    /// A node's immediate word.
    fn imm(&self, node: Value) -> u64;
    /// A node's operands.
    fn args(&self, node: Value) -> &[Value];
    /// Whether the processor has a feature.
    fn has(&self, feature: Feature) -> bool;
    /// The class of a new generic node. A constant's bits are cut to its type.
    fn make(&mut self, op: Op, ty: Type, args: &[Value], imm: u64) -> Value;
    /// The class of a new instruction or pseudo operation, whose type follows from the rest.
    fn make_machine(&mut self, op: Op, args: &[Value], imm: u64) -> Value;
    /// Whether to try `simplify` rules of this sort.
    fn wants(&self, relation: Relation) -> bool;
    /// Takes the result of a `simplify` rule, and says whether it ends the search.
    fn accept(&mut self, relation: Relation, result: Value) -> bool;
    /// Notes that a rule has matched, just before its result is built. The number indexes the generated `RULES`.
    fn fired(&mut self, rule: u32);
}

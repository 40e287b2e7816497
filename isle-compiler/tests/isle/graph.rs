//! A graph that only records, seen through the generated code's traits and through the interpreter's.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use smallvec::SmallVec;
use wavelift_ir::{Op, Type, Value};
use wavelift_isa::Feature;
use wavelift_isle::interpret::{Datum, Host};
use wavelift_isle::{FeatureId, FunctionId, IrType, OperationId, Relation, RuleId};

/// The Rust for `data/sample.isle`.
pub mod generated {
    use super::*;

    include!("data/sample.rs.txt");
}

pub trait Graph {
    fn member(&self, class: Value, nth: usize) -> Option<Value>;
    fn only(&self, class: Value) -> Option<Op>;
    fn op(&self, node: Value) -> Op;
    fn ty(&self, node: Value) -> Type;
    fn imm(&self, node: Value) -> u64;
    fn args(&self, node: Value) -> &[Value];
    fn has(&self, feature: Feature) -> bool;
    fn make(&mut self, op: Op, ty: Type, args: &[Value], imm: u64) -> Value;
    fn make_machine(&mut self, op: Op, args: &[Value], imm: u64) -> Value;
    fn wants(&self, relation: Relation) -> bool;
    fn accept(&mut self, relation: Relation, result: Value) -> bool;
    fn fired(&mut self, rule: u32);
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    pub args: Vec<Value>,
    pub imm: u64,
    pub uniform: bool,
    /// Another node of its class, which has another operation.
    pub twin: Option<Value>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recorder {
    pub nodes: Vec<Node>,
    pub fired: Vec<usize>,
    pub lacks_features: bool,
}

impl Recorder {
    pub fn node(&self, value: Value) -> &Node {
        &self.nodes[value.as_u32() as usize]
    }

    pub fn values(&self) -> impl Iterator<Item = Value> + use<> {
        (0..self.nodes.len() as u32).map(Value::from_u32)
    }

    pub fn show(&self, value: Value) -> String {
        let Node { op, ty, args, imm, .. } = self.node(value);
        let args: String = args.iter().map(|&arg| format!(" {}", self.show(arg))).collect();
        if *imm == 0 { format!("({op:?} {ty}{args})") } else { format!("({op:?} {ty}{args} {imm:#x})") }
    }
}

pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

/// Graphs whose nodes are drawn from `kinds`, each an operation, its number of operands and its immediate word.
pub fn graphs(kinds: Vec<(Op, usize, u64)>, types: Vec<Type>) -> impl Strategy<Value = Recorder> {
    let node = (prop::sample::select(kinds), prop::sample::select(types), [0..4_u32, 0..4, 0..12], any::<bool>());
    (prop::collection::vec(node, 60), any::<bool>()).prop_map(|(nodes, lacks_features)| {
        let mut graph = Recorder { lacks_features, ..Recorder::default() };
        Graph::make(&mut graph, Op::PARAM, Type::I32, &[], 0);
        for ((op, operands, imm), ty, back, uniform) in nodes {
            let [a, b, twin] = back.map(|back| Value::from_u32((graph.nodes.len() as u32 - 1).saturating_sub(back)));
            let twin = Some(twin).filter(|&twin| back[2] < 4 && graph.node(twin).op != op);
            let imm = if op == Op::CONST { imm & ty.ones() } else { imm };
            graph.nodes.push(Node { op, ty, args: [a, b][..operands].to_vec(), imm, uniform, twin });
        }
        graph
    })
}

impl Graph for Recorder {
    fn member(&self, class: Value, nth: usize) -> Option<Value> {
        [class].into_iter().chain(self.node(class).twin).nth(nth)
    }

    fn only(&self, class: Value) -> Option<Op> {
        self.node(class).twin.is_none().then_some(self.node(class).op)
    }

    fn op(&self, node: Value) -> Op {
        self.node(node).op
    }

    fn ty(&self, node: Value) -> Type {
        self.node(node).ty
    }

    fn imm(&self, node: Value) -> u64 {
        self.node(node).imm
    }

    fn args(&self, node: Value) -> &[Value] {
        &self.node(node).args
    }

    fn has(&self, _: Feature) -> bool {
        !self.lacks_features
    }

    fn make(&mut self, op: Op, ty: Type, args: &[Value], imm: u64) -> Value {
        self.nodes.push(Node { op, ty, args: args.to_vec(), imm, uniform: false, twin: None });
        Value::from_u32(self.nodes.len() as u32 - 1)
    }

    fn make_machine(&mut self, op: Op, args: &[Value], imm: u64) -> Value {
        Graph::make(self, op, Type::vgprs(1), args, imm)
    }

    fn wants(&self, _: Relation) -> bool {
        true
    }

    fn accept(&mut self, relation: Relation, _: Value) -> bool {
        relation == Relation::Refines
    }

    fn fired(&mut self, rule: u32) {
        self.fired.push(rule as usize);
    }
}

impl generated::Facts for Recorder {
    fn type_of(&self, value: Value) -> Type {
        self.node(value).ty
    }

    fn bits(&self, ty: Type) -> u64 {
        ty.bits().into()
    }

    fn length(&self, list: Value) -> u64 {
        self.node(list).args.len() as u64
    }

    fn nth(&self, list: Value, nth: u64) -> Value {
        self.node(list).args[nth as usize]
    }

    fn is_uniform(&self, value: Value) -> bool {
        self.node(value).uniform
    }
}

/// A graph as the interpreter sees it.
pub struct Hosted<'a>(pub &'a mut Recorder);

impl Host for Hosted<'_> {
    type Value = Value;
    type Type = Type;

    fn member(&self, class: Value, nth: usize) -> Option<Value> {
        self.0.member(class, nth)
    }

    fn operation(&self, node: Value) -> OperationId {
        OperationId(self.0.op(node).index())
    }

    fn ty(&self, node: Value) -> Type {
        self.0.ty(node)
    }

    fn imm(&self, node: Value) -> u64 {
        self.0.imm(node)
    }

    fn args(&self, node: Value) -> &[Value] {
        self.0.args(node)
    }

    fn named_type(&self, ty: IrType) -> Type {
        Type::named(&ty.to_string()).unwrap()
    }

    fn ones(&self, ty: Type) -> u64 {
        ty.ones()
    }

    fn has(&self, _: FeatureId) -> bool {
        !self.0.lacks_features
    }

    fn make(&mut self, operation: OperationId, ty: Option<Type>, args: &[Value], imm: u64) -> Value {
        self.0.make(Op::all().nth(operation.0).unwrap(), ty.unwrap_or(Type::vgprs(1)), args, imm)
    }

    fn wants(&self, relation: Relation) -> bool {
        self.0.wants(relation)
    }

    fn accept(&mut self, relation: Relation, result: Value) -> bool {
        self.0.accept(relation, result)
    }

    fn fired(&mut self, rule: RuleId) {
        self.0.fired.push(rule.0);
    }

    fn call(&mut self, function: FunctionId, arguments: &[Datum<Value, Type>]) -> Option<Datum<Value, Type>> {
        generated::call(self.0, function.0, arguments)
    }
}

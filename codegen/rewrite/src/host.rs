//! The e-graph as the rule interpreter sees it.
//!
//! A call of a term is interpreted if loaded rules change it, or if a trace is being taken. Whatever is interpreted is
//! also vetted. After an objection no partial term gives anything, so the engine unwinds with every type intact.

use wavelift_ir::{Op, Type, Value};
use wavelift_isa::Feature;
use wavelift_isle::interpret::{Host, Objection};
use wavelift_isle::{self as isle, FeatureId, FunctionId, IrType, OperationId, RuleId};

use crate::egraph::EGraph;
use crate::graph::{Graph, Relation};
use crate::rules::{self, Datum, Divert};
use crate::trace::Recorder;
use crate::{Rules, vet};

/// The most rules within one another. It lies below the engine's own limit, so that the refusal can name a rule.
const NESTING_LIMIT: u32 = 64;
/// The most nodes that rules may build for one instruction.
const NODE_LIMIT: usize = 1 << 18;

/// What outlives one interpreted call.
#[derive(Default)]
pub struct Interpreting {
    pub rules: Option<Rules>,
    pub recorder: Option<Recorder>,
    /// How deep the interpreted calls under way are.
    depth: usize,
    /// How many nodes they have built.
    nodes: usize,
    /// The last loaded rule that fired among them.
    suspect: Option<RuleId>,
}

/// One interpreted call.
pub struct Hosted<'a> {
    pub graph: &'a mut EGraph,
    pub rules: &'a Rules,
    /// The node that `simplify` or `legalize` is called on, if it is one of those.
    generic: Option<Value>,
}

impl Divert for EGraph {
    #[inline]
    fn may_divert(&self) -> bool {
        self.interpreting.rules.is_some()
    }

    #[cold]
    fn divert(&mut self, term: usize, arguments: &[Datum]) -> Option<Option<Datum>> {
        let (term, rules) = (FunctionId(term), self.interpreting.rules.as_ref()?);
        let node = root(rules, term, arguments);
        let operation = node.map(|node| OperationId(self.op(node).index()));
        if self.interpreting.recorder.is_none() && !rules.interpreter().changes(term, operation) {
            return None;
        }
        if self.error.is_some() {
            return Some(None);
        }
        let (rules, depth) = (&rules.clone(), self.interpreting.depth);
        if depth == 0 {
            (self.interpreting.nodes, self.interpreting.suspect) = (0, None);
        }
        let generic = node.filter(|_| vet::is_generic_term(&rules.program()[term].name));
        let answer =
            rules.interpreter().call_within(depth, &mut Hosted { graph: self, rules, generic }, term, arguments);
        Some(answer.unwrap_or_else(|error| {
            self.refuse_rule(rules, &error);
            None
        }))
    }
}

/// The node that a term is called on, if it is one of those that the engine calls on nodes.
pub fn root(rules: &Rules, term: FunctionId, arguments: &[Datum]) -> Option<Value> {
    match arguments[rules.program()[term].root()?] {
        Datum::Value(node) => Some(node),
        _ => None,
    }
}

impl EGraph {
    fn refuse_rule(&mut self, rules: &Rules, error: &isle::Error) {
        let (file, line) = rules.sources().place(error.span);
        let mut message = format!("{} ({file}:{line})", error.message);
        if let Some(rule) = self.interpreting.suspect.filter(|&rule| rules.program()[rule].span != error.span) {
            message += &format!(", after rule `{}` ({})", rules.program()[rule].name, rules.place(rule));
        }
        self.refuse(message, Type::VOID);
    }
}

impl Hosted<'_> {
    fn within_limits(&self) -> Objection<()> {
        if self.graph.error.is_some() {
            Err("runs after a refusal".into())
        } else if self.graph.depth > NESTING_LIMIT {
            Err(format!("is part of a cycle, which passes the limit of {NESTING_LIMIT} nested rules"))
        } else if self.graph.interpreting.nodes > NODE_LIMIT {
            Err(format!("passes the limit of {NODE_LIMIT} nodes for one instruction"))
        } else {
            Ok(())
        }
    }
}

impl Host for Hosted<'_> {
    type Value = Value;
    type Type = Type;

    fn member(&self, class: Value, nth: usize) -> Option<Value> {
        self.graph.member(class, nth)
    }

    fn operation(&self, node: Value) -> OperationId {
        OperationId(self.graph.op(node).index())
    }

    fn ty(&self, node: Value) -> Type {
        self.graph.ty(node)
    }

    fn imm(&self, node: Value) -> u64 {
        self.graph.imm(node)
    }

    fn args(&self, node: Value) -> &[Value] {
        self.graph.args(node)
    }

    fn named_type(&self, ty: IrType) -> Type {
        Type::named(&ty.to_string()).expect("rules and the IR name types alike")
    }

    fn ones(&self, ty: Type) -> u64 {
        ty.ones()
    }

    fn has(&self, feature: FeatureId) -> bool {
        self.graph.has(Feature::ALL[feature.0])
    }

    fn make(&mut self, operation: OperationId, ty: Option<Type>, args: &[Value], imm: u64) -> Value {
        match ty {
            Some(ty) => self.graph.make(op(operation), ty, args, imm),
            None => self.graph.make_machine(op(operation), args, imm),
        }
    }

    fn try_make(
        &mut self,
        depth: usize,
        operation: OperationId,
        ty: Option<Type>,
        args: &[Value],
        imm: u64,
    ) -> Objection<Value> {
        self.within_limits()?;
        match ty {
            Some(ty) => vet::generic_node(self.graph, self.generic, op(operation), ty, args, imm)?,
            None => vet::machine_node(self.graph, self.generic, op(operation), args, imm)?,
        }
        self.graph.interpreting.nodes += 1;
        let outer = std::mem::replace(&mut self.graph.interpreting.depth, depth);
        let value = self.make(operation, ty, args, imm);
        self.graph.interpreting.depth = outer;
        self.within_limits().map(|()| value)
    }

    fn wants(&self, relation: isle::Relation) -> bool {
        self.graph.wants(relation.into())
    }

    fn accept(&mut self, relation: isle::Relation, result: Value) -> bool {
        self.graph.accept(relation.into(), result)
    }

    fn call(&mut self, function: FunctionId, arguments: &[Datum]) -> Option<Datum> {
        // `nth` is the one fact that does not have an answer for all arguments.
        if let [Datum::Value(list), Datum::Int(index)] = *arguments
            && self.rules.program()[function].name == "nth"
            && index >= self.graph.args(list).len() as u64
        {
            return None;
        }
        rules::call(self.graph, function.0, arguments)
    }

    fn entered(&mut self, term: FunctionId, arguments: &[Datum]) {
        self.record_call(term, arguments);
    }

    fn left(&mut self) {
        self.record_return();
    }

    fn fired(&mut self, rule: RuleId) {
        if self.rules.is_loaded(rule) {
            self.graph.interpreting.suspect = Some(rule);
        }
        self.record_firing(rule);
    }

    fn built(&mut self, rule: RuleId, arguments: &[Datum], result: Datum) -> Objection<()> {
        self.record_result(rule, result);
        self.within_limits()?;
        if self.rules.is_loaded(rule) { vet::result(self.graph, self.rules, rule, arguments, result) } else { Ok(()) }
    }
}

fn op(operation: OperationId) -> Op {
    Op::from_index(operation.0)
}

impl From<isle::Relation> for Relation {
    fn from(relation: isle::Relation) -> Self {
        match relation {
            isle::Relation::Refines => Self::Refines,
            isle::Relation::Equal => Self::Equal,
            isle::Relation::Alternative => Self::Alternative,
            isle::Relation::Saturate => Self::Saturate,
        }
    }
}

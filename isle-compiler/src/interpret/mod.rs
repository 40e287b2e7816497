//! Runs decision trees without generating Rust, so that rules can be loaded while the compiler runs.
//!
//! The interpreter sees a graph through [`Host`], and behaves as the generated matchers do, call for call. So an engine
//! that has both may interpret only the calls that loaded rules [change](Interpreter::changes).

mod run;
mod why_not;

use std::{collections::BTreeSet, fmt::Display, sync::OnceLock};

pub use why_not::Miss;

use crate::ast::Item;
use crate::tree::Matcher;
use crate::*;
use run::Run;

/// The forms that a loaded file may hold. The others need Rust to go with them.
const LOADABLE: [&str; 4] = ["term", "define", "extractor", "set"];

/// An e-graph, and the engine behind it. Operations, features and functions are numbered in the order of their
/// declarations, generic operations before instructions.
pub trait Host {
    /// A class or a node.
    type Value: Copy + Eq;
    /// An IR type.
    type Type: Copy + Eq + Display;

    /// The `nth` node of a class.
    fn member(&self, class: Self::Value, nth: usize) -> Option<Self::Value>;
    /// A node's operation.
    fn operation(&self, node: Self::Value) -> OperationId;
    /// A node's type.
    fn ty(&self, node: Self::Value) -> Self::Type;
    /// A node's immediate word.
    fn imm(&self, node: Self::Value) -> u64;
    /// A node's operands.
    fn args(&self, node: Self::Value) -> &[Self::Value];
    /// The type that a rule names.
    fn named_type(&self, ty: IrType) -> Self::Type;
    /// A word with as many low bits set as the type has, at most 64.
    fn ones(&self, ty: Self::Type) -> u64;
    /// Whether the processor has a feature.
    fn has(&self, feature: FeatureId) -> bool;
    /// The class of a new node. A machine node is given no type.
    fn make(&mut self, operation: OperationId, ty: Option<Self::Type>, args: &[Self::Value], imm: u64) -> Self::Value;
    /// Whether to try `simplify` rules of this relation.
    fn wants(&self, relation: Relation) -> bool;
    /// Takes the result of a `simplify` rule, and says whether it ends the search.
    fn accept(&mut self, relation: Relation, result: Self::Value) -> bool;
    /// Notes that a rule has matched, just before its result is built.
    fn fired(&mut self, rule: RuleId);
    /// Answers a fact, if it has an answer. [`rust::generate_bridge`] writes a function that does so.
    fn call(&mut self, function: FunctionId, arguments: &[DatumOf<Self>]) -> Option<DatumOf<Self>>;

    /// As [`make`](Self::make), for a host that may object to the node. If it runs rules on the node in turn, it passes
    /// `depth` to [`Interpreter::call_within`].
    fn try_make(
        &mut self,
        _depth: usize,
        operation: OperationId,
        ty: Option<Self::Type>,
        args: &[Self::Value],
        imm: u64,
    ) -> Objection<Self::Value> {
        Ok(self.make(operation, ty, args, imm))
    }

    /// Notes the start of a call of a term.
    fn entered(&mut self, _term: FunctionId, _arguments: &[DatumOf<Self>]) {}

    /// Notes the end of the innermost call of a term.
    fn left(&mut self) {}

    /// Sees the result of the innermost rule that has fired, and may object to it.
    fn built(&mut self, _rule: RuleId, _arguments: &[DatumOf<Self>], _result: DatumOf<Self>) -> Objection<()> {
        Ok(())
    }
}

/// What a [`Host`] gives, or what it holds against a rule, in words that follow the rule's name.
pub type Objection<T> = std::result::Result<T, String>;

/// An argument or a result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Datum<V, T> {
    /// A `Value`, or the node whose operands are a `List`.
    Value(V),
    /// A `Type`.
    Type(T),
    /// An `Int`.
    Int(u64),
    /// A `Bool`.
    Bool(bool),
}

/// The [`Datum`] of a [`Host`].
pub type DatumOf<H> = Datum<<H as Host>::Value, <H as Host>::Type>;

/// A program that is ready to run.
#[derive(Clone, Debug)]
pub struct Interpreter {
    program: Program,
    /// The trees of each term, merged at its first call.
    matchers: Vec<OnceLock<Matcher>>,
    /// For each function, the root operations at which loaded rules matter. `None` stands for every call.
    changed: Vec<BTreeSet<Option<OperationId>>>,
}

impl Interpreter {
    /// Runs a program of which no part is compiled.
    pub fn new(program: Program) -> Self {
        Self::with_compiled(program, 0)
    }

    /// Loads more rules beside those of the first `compiled_files` sources, which the host has as generated Rust.
    /// Compiled rules and functions keep their numbers, and a loaded rule takes its place among them by rank.
    pub fn load(sources: &Sources, compiled_files: usize) -> Result<Self> {
        let items = sources.parse()?;
        for item in &items {
            if let Item::Row(row) = item
                && row.table.span.file >= compiled_files
                && check::is_form(&row.table.text)
                && !LOADABLE.contains(&row.table.text.as_str())
            {
                return Err(row.table.span.error(format!("a loaded file cannot hold `{}`", row.table.text)));
            }
        }
        let program = check::program(&items, compiled_files)?;
        match program.rules.iter().find(|rule| rule.span.file >= compiled_files && rule.reason.is_some()) {
            Some(rule) => Err(rule.span.error("a loaded file cannot hold a rule of `unsupported`")),
            None => Ok(Self::with_compiled(program, compiled_files)),
        }
    }

    fn with_compiled(program: Program, files: usize) -> Self {
        let mut functions: Vec<_> = program.functions.iter().map(|function| function.span.file >= files).collect();
        let mut rules: Vec<_> = program.rules.iter().map(|rule| rule.span.file >= files).collect();
        // Generated Rust calls generated Rust, so whatever can reach a changed term has to be interpreted too.
        loop {
            let before = functions.clone();
            let reaches = |expr: &Expr| expr.callees().iter().any(|callee| before[callee.0]);
            for (rule, changed) in program.rules.iter().zip(&mut rules) {
                *changed = *changed || rule.expressions().any(reaches);
                functions[rule.term.0] |= *changed;
            }
            for (function, changed) in program.functions.iter().zip(&mut functions) {
                *changed |= matches!(&function.body, Body::Expression(body) if reaches(body));
            }
            if functions == before {
                break;
            }
        }
        let mut changed = vec![BTreeSet::new(); functions.len()];
        for (rule, _) in program.rules.iter().zip(rules).filter(|&(_, changed)| changed) {
            changed[rule.term.0].insert(rule.root_operation(&program));
        }
        Self { program, matchers: vec![OnceLock::new(); functions.len()], changed }
    }

    /// Whether the generated Rust of a term may answer otherwise than the interpreter, on a node of this operation.
    pub fn changes(&self, term: FunctionId, root: Option<OperationId>) -> bool {
        self.changed[term.0].contains(&root) || self.changed[term.0].contains(&None)
    }

    /// The rules that it runs.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Calls a term, a definition or a fact. Only a partial term gives `None`.
    ///
    /// # Errors
    ///
    /// If the arguments do not fit the function, the host objects or fails to answer, or the rules recur past a limit.
    pub fn call<H: Host>(
        &self,
        host: &mut H,
        function: FunctionId,
        arguments: &[DatumOf<H>],
    ) -> Result<Option<DatumOf<H>>> {
        self.call_within(0, host, function, arguments)
    }

    /// As [`call`](Self::call), from within another that is `depth` levels deep. The two share the stack and its limit.
    pub fn call_within<H: Host>(
        &self,
        depth: usize,
        host: &mut H,
        function: FunctionId,
        arguments: &[DatumOf<H>],
    ) -> Result<Option<DatumOf<H>>> {
        Ok(Run::new(self, host, function, arguments, depth)?.call(function, arguments)?)
    }
}

//! Decision trees: the rules of one term, merged so that they share their tests.
//!
//! A tree is a block of [`Step`]s, run in order until a rule gives a result. Steps read *slots*, each of which says
//! where its content comes from. Two rules that look at the same thing use the same slot, and so can share a step.
//!
//! Tests of one slot against different constants exclude each other and become one switch. Tests of an operand's
//! operation do not, since a class may hold nodes of several. So the operations of a class are gathered once into one
//! word, and a [`Step::Search`] that finds nothing costs a test of one bit.

mod flatten;
mod merge;
mod place;

use std::collections::BTreeMap;

pub(crate) use flatten::{Case, Condition, Flattener, Test};

use crate::*;

/// A position in [`Matcher::slots`].
pub type Slot = usize;

/// Where the content of a slot comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// An argument of the term.
    Parameter(usize),
    /// Which operations the nodes of a class have.
    Operations(Slot),
    /// A node with this operation, of the class whose [`Operations`](Self::Operations) are in this slot. The number
    /// tells apart several that one rule looks for.
    Member(Slot, OperationId, usize),
    /// An operand of a node that is not variadic.
    Operand(Slot, usize),
    /// How many operands a variadic node has.
    Length(Slot),
    /// An operand of a variadic node, once the [`Length`](Self::Length) in the second slot is known.
    Element(Slot, Slot, usize),
    /// A node's type.
    Type(Slot),
    /// A field of a node's immediate word.
    Field(Slot, Bits),
    /// A node's immediate word under a mask.
    Masked(Slot, u64),
    /// Whether a `const` node has these bits, cut to its width.
    HasBits(Slot, u64),
    /// Whether the processor has a feature.
    Feature(FeatureId),
    /// Whether the engine wants results of this relation.
    Wants(Relation),
    /// An expression over slots, of this sort. The number tells apart several that one rule builds.
    Computed(Expr, Sort, usize),
}

impl Source {
    /// The slots that it reads.
    pub fn inputs(&self) -> Vec<Slot> {
        match *self {
            Self::Parameter(_) | Self::Feature(_) | Self::Wants(_) => Vec::new(),
            Self::Operations(slot) | Self::Length(slot) | Self::Type(slot) => vec![slot],
            Self::Member(slot, ..) | Self::Operand(slot, _) | Self::Field(slot, _) => vec![slot],
            Self::Masked(slot, _) | Self::HasBits(slot, _) => vec![slot],
            Self::Element(node, length, _) => vec![node, length],
            Self::Computed(ref expr, ..) => expr.variables(),
        }
    }
}

/// One step of a decision tree. A slot that it fills stays filled to the end of the enclosing block.
#[derive(Clone, Debug)]
pub enum Step {
    /// Fills a slot.
    Let(Slot),
    /// Runs the block whose constant the slot holds, if there is one. A slot that is not filled is evaluated on the spot.
    Switch(Slot, Vec<(Constant, Vec<Step>)>),
    /// Runs the block with each node that fits a [`Source::Member`] in its slot.
    Search(Slot, Vec<Step>),
    /// Calls the partial term of a [`Source::Computed`], and runs the block if it gives something for the slot.
    Try(Slot, Vec<Step>),
    /// A rule has matched.
    Fire {
        /// The rule.
        rule: RuleId,
        /// The slots to fill before its result.
        lets: Vec<Slot>,
        /// Its result, over slots.
        result: Expr,
    },
}

/// A decision tree.
#[derive(Clone, Debug, Default)]
pub struct Tree {
    /// Its steps.
    pub steps: Vec<Step>,
    /// Whether they always give a result.
    pub total: bool,
    /// Whether [`Matcher::general`] is to be run if they give none.
    pub falls_back: bool,
}

impl Tree {
    /// The rules that it can fire, with repeats.
    pub fn rules(&self) -> Vec<RuleId> {
        let (mut rules, mut pending) = (Vec::new(), vec![&self.steps]);
        while let Some(steps) = pending.pop() {
            for step in steps {
                match step {
                    Step::Let(_) => {}
                    Step::Switch(_, arms) => pending.extend(arms.iter().map(|(_, arm)| arm)),
                    Step::Search(_, body) | Step::Try(_, body) => pending.push(body),
                    Step::Fire { rule, .. } => rules.push(*rule),
                }
            }
        }
        rules
    }
}

/// The decision trees of one term.
#[derive(Clone, Debug)]
pub struct Matcher {
    /// The term.
    pub term: FunctionId,
    /// Where each slot's content comes from. The parameters come first, and every slot after those that it reads.
    pub slots: Vec<Source>,
    /// For a term on nodes, a tree for each operation that rules name at the root.
    pub by_operation: BTreeMap<OperationId, Tree>,
    /// The tree of the other rules.
    pub general: Tree,
}

impl Matcher {
    /// Merges all the rules of a term.
    pub fn new(program: &Program, term: FunctionId) -> Self {
        let mut flattener = Flattener::new(program, term);
        let cases: Vec<Case> = program.rules_of(term).into_iter().flat_map(|rule| flattener.cases(rule)).collect();
        let tree = |cases: Vec<&Case>, falls_back| {
            let (steps, total) = merge::merge(&flattener, &cases, program[term].offers_results());
            Tree { steps: place::place(&flattener, steps), total, falls_back: falls_back && !total }
        };
        let first_general = cases.iter().position(|case| case.root.is_none());
        let mut by_operation = BTreeMap::new();
        for (position, case) in cases.iter().enumerate().rev() {
            let Some(operation) = case.root else { continue };
            by_operation.entry(operation).or_insert_with(|| {
                // The general rules are copied in only if one of them outranks a rule of this operation.
                let mixed = first_general.is_some_and(|first| first < position);
                let own = cases.iter().filter(|case| case.root.map_or(mixed, |root| root == operation));
                tree(own.collect(), first_general.is_some() && !mixed)
            });
        }
        let general = tree(cases.iter().filter(|case| case.root.is_none()).collect(), false);
        Self { term, slots: flattener.into_sources(), by_operation, general }
    }
}

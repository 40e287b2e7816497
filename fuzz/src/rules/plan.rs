//! Where a rule can be seen at work. The engine's terms have contracts; a helper term has none of its own, so its rules
//! are checked within the rules that call it.

use std::collections::BTreeSet;

use wavelift_ir::{Kind, Type};
use wavelift_isa::Target;
use wavelift_isle::{Body, ClauseKind, Constant, Expr, FunctionId, Pattern, PatternKind, Program, Rule, RuleId};

/// How many times likelier a helper rule's own patterns are than those of the other helpers.
const OWN_PATTERN_WEIGHT: usize = 3;

/// A term that the engine calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// `simplify` or `legalize`.
    Rewrite,
    /// `bank` or `parameter-bank`.
    Bank,
    Lower,
    Fold,
    /// A copy to this bank.
    Copy(Kind),
}

/// How to test one rule instance.
pub struct Plan<'a> {
    pub target: RuleId,
    pub processors: Vec<Target>,
    pub contexts: Vec<Context<'a>>,
    /// The numbers that these rules name, near which their guards change.
    pub dictionary: Vec<u64>,
}

/// A rule of one of the engine's terms, which is the target or may call on it.
pub struct Context<'a> {
    pub rule: RuleId,
    pub entry: Entry,
    /// The patterns with which it looks further into its operands.
    pub helpers: Vec<&'a Pattern>,
}

impl Entry {
    pub fn of(program: &Program, term: FunctionId) -> Option<Self> {
        Some(match program[term].name.as_str() {
            "simplify" | "legalize" => Self::Rewrite,
            "bank" | "parameter-bank" => Self::Bank,
            "lower" => Self::Lower,
            "fold" => Self::Fold,
            "copy-to-sgpr" => Self::Copy(Kind::Sgpr),
            "copy-to-vgpr" => Self::Copy(Kind::Vgpr),
            "copy-to-mask" => Self::Copy(Kind::Mask),
            "copy-to-scc" | "branch-condition" => Self::Copy(Kind::Scc),
            _ => return None,
        })
    }

    /// The types of what a copy is asked for. A generic one stands for a constant.
    pub fn copied_types(self) -> &'static [Type] {
        const CONSTANTS: [Type; 6] = [Type::I32, Type::I1, Type::F16, Type::int(48), Type::I64, Type::F64];
        const fn with_constants(registers: [Type; 4]) -> [Type; 10] {
            let ([a, b, c, d], [e, f, g, h, i, j]) = (registers, CONSTANTS);
            [a, b, c, d, e, f, g, h, i, j]
        }
        match self {
            Self::Copy(Kind::Sgpr) => {
                &const { with_constants([Type::vgprs(1), Type::vgprs(2), Type::vgprs(3), Type::MASK]) }
            }
            Self::Copy(Kind::Vgpr) => {
                &const { with_constants([Type::sgprs(1), Type::sgprs(2), Type::sgprs(3), Type::MASK]) }
            }
            Self::Copy(Kind::Mask) => &const { [Type::sgprs(1), Type::vgprs(1), Type::I1] },
            _ => &const { [Type::sgprs(1), Type::vgprs(1), Type::MASK, Type::I1] },
        }
    }
}

/// For each rule, the helper terms and definitions that it can come to call.
pub fn callees(program: &Program) -> Vec<BTreeSet<FunctionId>> {
    let direct = |rule: &Rule| rule.expressions().flat_map(Expr::callees).collect::<Vec<_>>();
    let mut calls = vec![Vec::new(); program.functions.len()];
    for rule in program.rules.iter().filter(|rule| Entry::of(program, rule.term).is_none()) {
        calls[rule.term.0].extend(direct(rule));
    }
    for (function, calls) in program.functions.iter().zip(&mut calls) {
        if let Body::Expression(body) = &function.body {
            *calls = body.callees();
        }
    }
    let reach = |rule| {
        let (mut reached, mut pending) = (BTreeSet::new(), direct(rule));
        while let Some(function) = pending.pop() {
            if Entry::of(program, function).is_none() && reached.insert(function) {
                pending.extend(&calls[function.0]);
            }
        }
        reached
    };
    program.rules.iter().map(reach).collect()
}

impl<'a> Plan<'a> {
    pub fn new(
        program: &'a Program,
        callees: &[BTreeSet<FunctionId>],
        target: RuleId,
        processors: Vec<Target>,
    ) -> Self {
        let (mut contexts, mut dictionary) = (Vec::new(), BTreeSet::new());
        for (index, (rule, reached)) in program.rules.iter().zip(callees).enumerate() {
            let is_context = rule.reason.is_none() && (index == target.0 || reached.contains(&program[target].term));
            let Some(entry) = is_context.then(|| Entry::of(program, rule.term)).flatten() else { continue };
            let mut helpers: Vec<_> = further_patterns(rule).collect();
            add_numbers(rule.expressions(), &mut dictionary);
            for (index, helper) in program.rules.iter().enumerate().filter(|(_, rule)| reached.contains(&rule.term)) {
                let patterns =
                    helper.patterns.iter().filter(|pattern| has_node(pattern)).chain(further_patterns(helper));
                let weight = if index == target.0 { OWN_PATTERN_WEIGHT } else { 1 };
                helpers.extend(patterns.flat_map(|pattern| [pattern].repeat(weight)));
                add_numbers(helper.expressions(), &mut dictionary);
            }
            for &function in reached {
                if let Body::Expression(body) = &program[function].body {
                    add_numbers([body].into_iter(), &mut dictionary);
                }
            }
            contexts.push(Context { rule: RuleId(index), entry, helpers });
        }
        Self { target, processors, contexts, dictionary: dictionary.into_iter().collect() }
    }
}

fn further_patterns(rule: &Rule) -> impl Iterator<Item = &Pattern> {
    rule.clauses.iter().filter_map(|clause| match &clause.kind {
        ClauseKind::IfLet(pattern, _) if has_node(pattern) => Some(pattern),
        _ => None,
    })
}

fn has_node(pattern: &Pattern) -> bool {
    pattern.descendants().iter().any(|part| matches!(part.kind, PatternKind::Node(_) | PatternKind::Number(..)))
}

fn add_numbers<'a>(expressions: impl Iterator<Item = &'a Expr>, numbers: &mut BTreeSet<u64>) {
    for expression in expressions {
        expression.walk(&mut |part| {
            if let Expr::Constant(Constant::Int(number)) = part {
                numbers.insert(*number);
            }
        });
    }
}

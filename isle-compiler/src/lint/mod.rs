//! Static checks of a program that is well formed: rules that tie, rules that never fire, and rules that undo each other.
//!
//! Facts are opaque here, so each check reports only what holds whatever they answer. A rule whose guard merely might
//! agree with another's is left alone.

mod cycle;
mod overlap;
mod shadow;
mod symbolic;

use std::collections::HashSet;

use crate::tree::{Case, Flattener};
use crate::*;

/// Something that is probably a mistake.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// What sort of mistake it is.
    pub kind: Kind,
    /// The rule to change, then the others that are involved.
    pub rules: Vec<RuleId>,
    /// What is wrong and what to do about it, with an example if there is one.
    pub message: String,
}

/// The sorts of [`Finding`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Two rules of one rank match the same nodes and give different results, so their names decide.
    Ambiguous,
    /// Whatever a rule matches, an earlier one takes.
    Shadowed,
    /// A rule can match on no processor.
    Dead,
    /// Rules rebuild the node that they start from.
    Cycle,
}

impl Finding {
    /// The message, with a snippet for each rule.
    pub fn render(&self, program: &Program, sources: &Sources) -> String {
        let related: Vec<_> = self.rules[1..].iter().map(|&rule| (program[rule].span, "with this rule")).collect();
        sources.render_at(program[self.rules[0]].span, &self.message, &related)
    }
}

/// Runs every check. Where several instances of a rule have the same fault, only the first is reported.
pub fn check(program: &Program) -> Vec<Finding> {
    let rules_of = |term| {
        let mut table = Flattener::new(program, term);
        let cases = program.rules_of(term).into_iter().flat_map(|rule| table.cases(rule)).collect();
        Rules { program, term, table, cases }
    };
    let (all, mut findings) = (program.terms().map(rules_of).collect::<Vec<_>>(), Vec::new());
    for rules in &all {
        let shadowed = shadow::check(rules);
        let is_live = |finding: &Finding| !shadowed.iter().any(|dead| finding.rules.contains(&dead.rules[0]));
        let others: Vec<_> =
            overlap::check(rules).into_iter().chain(cycle::check(rules, &all)).filter(is_live).collect();
        findings.extend(shadowed.into_iter().chain(others));
    }
    let mut seen = HashSet::new();
    findings.retain(|finding| {
        let mut written: Vec<_> = finding.rules.iter().map(|&rule| program[rule].written_name()).collect();
        written.sort_unstable();
        seen.insert((finding.kind, written))
    });
    findings
}

/// The rules of one term.
struct Rules<'a> {
    program: &'a Program,
    term: FunctionId,
    table: Flattener<'a>,
    /// In the order in which they are tried.
    cases: Vec<Case>,
}

impl Rules<'_> {
    /// Whether the engine always tries a case, and always stops if it matches.
    fn is_final(&self, case: &Case) -> bool {
        matches!(self.program[case.rule].relation, Relation::Refines | Relation::Equal)
    }

    /// Whether some processor has all that these rules ask for, the instructions in their patterns included.
    fn share_a_processor(&self, rules: &[RuleId]) -> bool {
        let program = self.program;
        let runs_on = |rule: &Rule, features: &[FeatureId]| {
            let mut needed = rule.all_patterns().into_iter().filter_map(|pattern| match &pattern.kind {
                PatternKind::Node(node) => program[node.operation].needs,
                _ => None,
            });
            needed.all(|feature| features.contains(&feature))
                && rule.features.iter().all(|test| features.contains(&test.feature) == test.present)
        };
        let mut processors = program.processors.iter();
        program.processors.is_empty()
            || processors.any(|(_, features)| rules.iter().all(|&rule| runs_on(&program[rule], features)))
    }
}

/// Whether two cases have no test that plainly keeps them apart.
fn may_meet(a: &Case, b: &Case) -> bool {
    a.root.zip(b.root).is_none_or(|(a, b)| a == b)
        && !a.conditions.iter().any(|a| b.conditions.iter().any(|&b| a.excludes(b)))
}

//! Finds rules that can never fire.

use super::symbolic::Input;
use super::{Finding, Kind, Rules, may_meet};
use crate::tree::Matcher;
use crate::*;

pub fn check(rules: &Rules) -> Vec<Finding> {
    let matcher = Matcher::new(rules.program, rules.term);
    let reached: Vec<_> =
        matcher.by_operation.values().chain([&matcher.general]).flat_map(|tree| tree.rules()).collect();
    rules
        .program
        .rules_of(rules.term)
        .into_iter()
        .filter_map(|rule| fault(rules, rule, reached.contains(&rule)))
        .collect()
}

fn fault(rules: &Rules, rule: RuleId, in_tree: bool) -> Option<Finding> {
    let name = &rules.program[rule].name;
    let finding = |kind, others: &[RuleId], why: String| {
        Some(Finding { kind, rules: [&[rule], others].concat(), message: format!("`{name}` never fires: {why}") })
    };
    if !rules.share_a_processor(&[rule]) {
        return finding(Kind::Dead, &[], "no processor has the features that it asks for".into());
    }
    let earlier = rules.cases.iter().take_while(|case| case.rule != rule);
    // At -O2 the search goes on after an equality.
    let earlier: Vec<_> = earlier.filter(|case| rules.program[case.rule].relation == Relation::Refines).collect();
    let own = rules.cases.iter().filter(|case| case.rule == rule);
    let inputs: Vec<_> = own.filter_map(|case| Some((case, Input::new(rules, case.root, &case.conditions)?))).collect();
    let takers = inputs.iter().map(|(case, input)| {
        earlier.iter().find(|other| may_meet(case, other) && input.matches(other)).map(|other| other.rule)
    });
    match takers.collect::<Option<Vec<_>>>().as_deref() {
        Some([]) => finding(Kind::Dead, &[], "its tests contradict each other".into()),
        Some(&[taker, ..]) => {
            let (other, example) = (&rules.program[taker].name, inputs[0].1.show());
            finding(Kind::Shadowed, &[taker], format!("`{other}` comes first, and also matches {example}"))
        }
        None if !in_tree => {
            finding(Kind::Shadowed, &[], "between them, the rules before it take all that it matches".into())
        }
        None => None,
    }
}

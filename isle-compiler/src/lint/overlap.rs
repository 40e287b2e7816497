//! Finds pairs of rules between which only their names decide.
//!
//! Only rules that match the same nodes are compared. Two that each absorb a different operand can both apply as well,
//! but then either choice is as good, and there is nothing for an author to do.

use std::collections::BTreeSet;

use super::symbolic::{Input, number};
use super::{Finding, Kind, Rules, may_meet};
use crate::tree::{Case, Condition, Slot, Source, Test};
use crate::*;

/// The most numbers that are searched for at once to satisfy arithmetic guards.
const UNKNOWN_LIMIT: usize = 2;

pub fn check(rules: &Rules) -> Vec<Finding> {
    let program = rules.program;
    let cases: Vec<_> = rules.cases.iter().filter(|case| rules.is_final(case)).collect();
    let mut findings = Vec::new();
    for (position, &first) in cases.iter().enumerate() {
        let ties = cases[position..].iter().take_while(|case| program[case.rule].rank == program[first.rule].rank);
        for second in
            ties.filter(|case| case.rule != first.rule && may_meet(first, case) && nodes(first) == nodes(case))
        {
            let Some(input) = common_input(rules, first, second) else { continue };
            let (winner, loser, example) = (&program[first.rule].name, &program[second.rule].name, input.show());
            let guards = if input.assumed.is_empty() { "" } else { " when the guards hold" };
            let message = format!(
                "`{winner}` and `{loser}` have the same rank and both match {example}{guards}; \
                 keep them apart with a guard, or say `(prefer)` or `(fallback)`"
            );
            findings.push(Finding { kind: Kind::Ambiguous, rules: vec![first.rule, second.rule], message });
        }
    }
    findings
}

fn nodes(case: &Case) -> BTreeSet<Slot> {
    case.conditions.iter().filter(|condition| condition.test == Test::Found).map(|condition| condition.slot).collect()
}

/// An input that both cases match, and on which they differ.
fn common_input<'a>(rules: &'a Rules, a: &Case, b: &Case) -> Option<Input<'a>> {
    let (root, mut conditions) = (a.root.or(b.root), [&a.conditions[..], &b.conditions[..]].concat());
    let both = Input::new(rules, root, &conditions).filter(|_| rules.share_a_processor(&[a.rule, b.rule]))?;
    let arithmetic =
        both.assumed.iter().map(|(guard, _)| guard).filter(|guard| guard.effect(rules.program) == Effect::Computes);
    let (mut unknowns, mut candidates) = (BTreeSet::new(), BTreeSet::from([0, 1, 2, 3, 4, 8]));
    for guard in arithmetic {
        let is_number =
            |slot: &Slot| rules.table.slots.get(*slot).is_some_and(|slot| matches!(slot.source, Source::Field(..)));
        unknowns.extend(guard.variables().into_iter().filter(is_number));
        guard.walk(&mut |part| {
            candidates.extend(number(part).into_iter().flat_map(|n| [n.wrapping_sub(1), n, n.wrapping_add(1)]))
        });
    }
    // Larger ones may not fit the constant's type, which is seldom known.
    candidates.retain(|&candidate| candidate <= u32::MAX.into());
    let alone = [a, b].map(|case| Input::new(rules, case.root, &case.conditions));
    let is_witness = |input: &Input| {
        // The guards that are left must be ones that one rule asks of this very input anyway. Of any other mix, nothing
        // says that it can hold.
        let vouches = |own: &Option<Input>| {
            own.as_ref().is_some_and(|own| input.assumed.iter().all(|guard| own.assumed.contains(guard)))
        };
        let vouched = [(&alone[0], a, b), (&alone[1], b, a)]
            .into_iter()
            .any(|(own, case, other)| vouches(own) && (input.assumed.is_empty() || !narrows_a_type(other, case)));
        vouched
            && input.matches(a)
            && input.matches(b)
            && input.result(a, &mut Vec::new()) != input.result(b, &mut Vec::new())
    };
    let unknowns: Vec<_> = unknowns.into_iter().collect();
    let search = Search { rules, root, candidates, is_witness: &is_witness };
    let solved = (unknowns.len() <= UNKNOWN_LIMIT).then(|| search.solve(&mut conditions, &unknowns)).flatten();
    solved.or(Some(both).filter(is_witness))
}

/// Whether `case` fixes a type that `other` leaves open, and that its guards may reach through a value.
fn narrows_a_type(case: &Case, other: &Case) -> bool {
    let mut types = case.conditions.iter().filter(|condition| matches!(condition.test, Test::Is(Constant::Type(_))));
    types.any(|condition| !other.conditions.contains(condition))
}

struct Search<'a, 's> {
    rules: &'a Rules<'a>,
    root: Option<OperationId>,
    candidates: BTreeSet<u64>,
    is_witness: &'s dyn Fn(&Input) -> bool,
}

impl<'a> Search<'a, '_> {
    fn solve(&self, conditions: &mut Vec<Condition>, unknowns: &[Slot]) -> Option<Input<'a>> {
        let input = Input::new(self.rules, self.root, conditions)?;
        let Some((&slot, rest)) = unknowns.split_first() else { return (self.is_witness)(&input).then_some(input) };
        self.candidates.iter().find_map(|&candidate| {
            conditions.push(Condition { slot, test: Test::Is(Constant::Int(candidate)) });
            let found = self.solve(conditions, rest);
            conditions.pop();
            found
        })
    }
}

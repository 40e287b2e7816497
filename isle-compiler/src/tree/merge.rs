//! Merges a list of cases into steps, keeping their order wherever two can both match.
//!
//! The first case chooses, of the conditions that it could test next, the one that most others can share. A later case
//! may join it ahead of its turn if it cannot match together with any case that it overtakes.

use super::{Case, Condition, Flattener, Slot, Step, Test};
use crate::Constant;

/// A case, and those of its conditions that the enclosing steps have not tested.
struct Pending<'a> {
    case: &'a Case,
    conditions: Vec<Condition>,
}

struct Merger<'a> {
    table: &'a Flattener<'a>,
    /// Whether the search may go on after a rule has fired.
    goes_on: bool,
}

/// Gives the steps, without `Let`s, and whether they always give a result.
pub fn merge(table: &Flattener, cases: &[&Case], goes_on: bool) -> (Vec<Step>, bool) {
    let pending = cases.iter().map(|case| Pending { case, conditions: case.conditions.clone() });
    Merger { table, goes_on }.block(pending.collect())
}

impl Merger<'_> {
    fn block(&self, mut pending: Vec<Pending>) -> (Vec<Step>, bool) {
        let mut steps = Vec::new();
        while let Some(first) = pending.first() {
            let choices = first.conditions.iter().filter(|condition| self.is_ready(first, condition.slot));
            let groups = choices.map(|condition| (condition.slot, self.sharers(&pending, condition.slot)));
            let (step, total) = match groups.rev().max_by_key(|(_, sharers)| sharers.len()) {
                Some((slot, sharers)) => {
                    let mut positions = 0..;
                    let shares = |_: &mut Pending| positions.next().is_some_and(|position| sharers.contains(&position));
                    self.test(slot, pending.extract_if(.., shares).collect())
                }
                None => {
                    let Case { rule, lets, result, .. } = pending.remove(0).case.clone();
                    (Step::Fire { rule, lets, result }, !self.goes_on)
                }
            };
            steps.push(step);
            if total {
                return (steps, true);
            }
        }
        (steps, false)
    }

    /// Whether a case has a condition on `slot` that nothing else must come before. Calls keep the order in which they
    /// are written, since one guard may be what makes the next safe to ask.
    fn is_ready(&self, pending: &Pending, slot: Slot) -> bool {
        let Some(position) = pending.conditions.iter().position(|condition| condition.slot == slot) else {
            return false;
        };
        let info = &self.table.slots[slot];
        pending.conditions[..position].iter().all(|earlier| info.cheap && !info.needs.contains(&earlier.slot))
    }

    /// The positions of the cases that can test `slot` together with the first.
    fn sharers(&self, pending: &[Pending], slot: Slot) -> Vec<usize> {
        let (mut sharers, mut overtaken) = (Vec::new(), Vec::<&Pending>::new());
        for (position, case) in pending.iter().enumerate() {
            if self.is_ready(case, slot) && overtaken.iter().all(|other| are_disjoint(case, other)) {
                sharers.push(position);
            } else {
                overtaken.push(case);
            }
        }
        sharers
    }

    fn test(&self, slot: Slot, cases: Vec<Pending>) -> (Step, bool) {
        let mut groups: Vec<(Test, Vec<Pending>)> = Vec::new();
        for mut case in cases {
            let position = case.conditions.iter().position(|condition| condition.slot == slot);
            let test = case.conditions.remove(position.expect("each sharer tests the slot")).test;
            match groups.iter_mut().find(|(known, _)| *known == test) {
                Some((_, group)) => group.push(case),
                None => groups.push((test, vec![case])),
            }
        }
        let (mut arms, mut total_truths) = (Vec::new(), 0);
        for (test, group) in groups {
            let (steps, total) = self.block(group);
            match test {
                // Every case searches or calls before it can test what that gives, so these groups are alone.
                Test::Found => return (Step::Search(slot, steps), false),
                Test::Gives => return (Step::Try(slot, steps), false),
                Test::Is(constant) => {
                    total_truths += usize::from(total && matches!(constant, Constant::Bool(_)));
                    arms.push((constant, steps));
                }
            }
        }
        arms.sort_by_key(|&(constant, _)| constant);
        (Step::Switch(slot, arms), total_truths == 2)
    }
}

fn are_disjoint(a: &Pending, b: &Pending) -> bool {
    a.conditions.iter().any(|a| b.conditions.iter().any(|&b| a.excludes(b)))
}

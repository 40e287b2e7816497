//! The shape of decision trees.

use wavelift_isle::Program;
use wavelift_isle::tree::{Matcher, Source, Step};

use crate::program;

/// The trees of a term, with rules by name and slots by what they hold.
fn outline(term: &str, rules: &str) -> String {
    let program = program(rules);
    let matcher = Matcher::new(&program, program.function(term).unwrap());
    let trees = matcher.by_operation.iter().map(|(&operation, tree)| {
        let tail = if tree.falls_back { " ..." } else { "" };
        format!("{}: {}{tail}", program[operation].name, block(&program, &matcher, &tree.steps))
    });
    trees.collect::<Vec<_>>().join("; ")
}

fn block(program: &Program, matcher: &Matcher, steps: &[Step]) -> String {
    let name = |slot: usize| match &matcher.slots[slot] {
        Source::Member(_, operation, _) => program[*operation].name.clone(),
        Source::Computed(expr, ..) => expr.callees().first().map_or("test".into(), |&id| program[id].name.clone()),
        other => format!("{other:?}").split('(').next().unwrap().to_lowercase(),
    };
    let steps = steps.iter().filter_map(|step| match step {
        Step::Let(_) => None,
        Step::Switch(slot, arms) => {
            let arms = arms.iter().map(|(constant, arm)| format!("{constant} {}", block(program, matcher, arm)));
            Some(format!("{}[{}]", name(*slot), arms.collect::<Vec<_>>().join(" | ")))
        }
        Step::Search(slot, body) | Step::Try(slot, body) => {
            Some(format!("{}({})", name(*slot), block(program, matcher, body)))
        }
        Step::Fire { rule, .. } => Some(program[*rule].name.clone()),
    });
    steps.collect::<Vec<_>>().join(" ")
}

#[test]
fn rules_that_exclude_each_other_share_switches_whatever_their_rank() {
    let rules = "(rule a (lower vgpr (isub i32 x (const _ _))) x) (rule b (lower sgpr (isub i32 x _)) x)
                 (rule c (lower vgpr (isub i16 x _)) x) (rule d (lower vgpr (isub i32 x _)) x)";
    assert_eq!(outline("lower", rules), "isub: parameter[0 type[i32 b] | 1 type[i16 c | i32 const(a) d]]");
}

#[test]
fn a_search_is_shared_and_its_constants_are_switched_on() {
    let rules =
        "(rule zero (bank (shl _ _ 0)) 0) (rule one (bank (shl _ _ 1)) 1) (rule any (bank (shl _ _ (const _ _))) 2)";
    assert_eq!(outline("bank", rules), "shl: const(field[0 zero | 1 one] any) ...");
}

#[test]
fn cheap_tests_come_before_facts_and_a_fact_is_asked_once() {
    let rules = "(rule a (bank (shl _ x (const _ c))) (if (is-uniform x)) (if (< c 8)) 0)
                 (rule yes (bank (lshr _ x _)) (if (is-uniform x)) 0) (rule no (bank (lshr _ x _)) (if (! (is-uniform x))) 1)";
    let expected = "shl: const(test[true is-uniform[true a]]) ...; lshr: is-uniform[false no | true yes]";
    assert_eq!(outline("bank", rules), expected);
}

#[test]
fn only_orders_that_differ_are_tried() {
    let rules = "(rule a (bank (iadd _ (zext _ x) (zext _ y))) 0) (rule m (bank (imul _ x (zext _ y))) 0)
                 (rule n (bank (and _ x x)) 0)";
    assert_eq!(outline("bank", rules), "iadd: zext(zext(a)) ...; imul: zext(m) zext(m) ...; and: test[true n] ...");
}

#[test]
fn an_instruction_commutes_only_if_its_modifiers_do() {
    for (fields, orders) in
        [("", 2), (":op_sel_hi 3 :clamp c", 2), (":op_sel_hi 1", 1), (":neg n", 1), (":all word", 1)]
    {
        let rule = format!("(rule r (fold (v_pk_add_f16 x (const _ _) {fields})) x)");
        assert_eq!(outline("fold", &rule).matches("(r)").count(), orders, "{fields}");
    }
}

#[test]
fn a_preferred_general_rule_goes_before_those_of_an_operation() {
    let rules = "(rule first (bank x) (prefer) (if (is-uniform x)) 0) (rule shift (bank (shl _ _ _)) 1)";
    assert_eq!(outline("bank", rules), "shl: is-uniform[true first] shift");
}

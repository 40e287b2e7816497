//! Finds rules that rebuild the node that they start from, and so would rewrite it for ever.
//!
//! From the most general node that a rule matches, it follows every node that is built to the first rule that surely
//! matches that one. `(alternative)` and `(saturate)` rules are left out, since going back and forth is their purpose.

use std::collections::VecDeque;

use super::symbolic::{Input, as_node};
use super::{Finding, Kind, Rules};
use crate::tree::Case;
use crate::*;

/// The most nodes that are followed from one rule.
const NODE_LIMIT: usize = 32;

/// The terms that each new generic node is offered to, in order.
const GENERIC_TERMS: [&str; 2] = ["legalize", "simplify"];

pub fn check(rules: &Rules, all: &[Rules]) -> Vec<Finding> {
    let term = &rules.program[rules.term];
    let named = |name: &&str| all.iter().find(|other| rules.program[other.term].name == *name);
    let terms: Vec<_> = match GENERIC_TERMS.contains(&term.name.as_str()) {
        true => GENERIC_TERMS.iter().filter_map(named).collect(),
        false => vec![rules],
    };
    let rewrites_nodes = term.root().is_some() && term.parameters.len() == 1 && term.result == Sort::Value;
    let starts = rules.cases.iter().filter(|case| rewrites_nodes && rules.is_final(case));
    starts.filter_map(|start| cycle_from(rules, start, &terms)).collect()
}

fn cycle_from(rules: &Rules, start: &Case, terms: &[&Rules]) -> Option<Finding> {
    let program = rules.program;
    let origin = Input::new(rules, start.root, &start.conditions).filter(|input| input.matches(start))?;
    let goal = essence(program, &origin.arguments[0]);
    let mut queue = VecDeque::from([(origin.clone(), start, vec![start.rule])]);
    for _ in 0..NODE_LIMIT {
        let ((input, case, path), mut built) = (queue.pop_front()?, Vec::new());
        input.result(case, &mut built);
        for node in built {
            let (operation, is_goal) = (as_node(&node)?.operation, essence(program, &node) == goal);
            let mut input = origin.clone();
            input.arguments[0] = node;
            if is_goal && input.matches(start) {
                let names: Vec<_> = path.iter().map(|&rule| format!("`{}`", program[rule].name)).collect();
                let message = format!("{} never ends: {} rebuilds the node", origin.show(), names.join(", then "));
                return Some(Finding { kind: Kind::Cycle, rules: path, message });
            }
            let next = terms.iter().find_map(|term| {
                let input = input.for_term(term);
                let mut cases = term.cases.iter().filter(|case| case.root.is_none_or(|root| root == operation));
                cases.find(|case| term.is_final(case) && input.matches(case)).map(|case| (input, case))
            });
            if let Some((input, next)) = next {
                queue.push_back((input, next, [&path[..], &[next.rule]].concat()));
            }
        }
    }
    None
}

/// A node without its promises, and without the types of operands that must have their user's, which patterns leave open.
fn essence(program: &Program, expr: &Expr) -> Expr {
    let mut expr = expr.clone();
    expr.rewrite(&mut |expr| {
        if let Expr::Node(node) = expr {
            let promises = program[node.operation].fields.iter().filter(|field| field.promise);
            node.fields.retain(|(bits, _)| promises.clone().all(|promise| Bits::from(promise) != *bits));
            for (operand, role) in node.operands.iter_mut().zip(&program[node.operation].operands) {
                if let (Operand::One(Expr::Node(inner)), NumberType::Node) = (operand, role) {
                    inner.ty = None;
                }
            }
        }
    });
    expr
}

//! What a rule must not do if it claims that both its sides are equal.
//!
//! Merging two classes lets either side replace the other. A result that drops a value is not poison when that value
//! is, and a promise is taken away when nodes merge, so a rule that does either holds in one direction only.

use std::collections::HashSet;

use crate::*;

pub fn check(program: &Program, rule: &Rule, result_span: Span) -> Result<()> {
    for pattern in rule.all_patterns() {
        if let PatternKind::Node(node) = &pattern.kind {
            no_promise(&program[node.operation], node.fields.iter().map(|&(bits, _)| bits), pattern.span)?;
        }
    }
    let mut kept = HashSet::new();
    keep(program, &rule.result, result_span, &mut kept)?;
    for clause in rule.clauses.iter().rev() {
        match &clause.kind {
            ClauseKind::Let(variable, expr) if kept.contains(variable) => keep(program, expr, clause.span, &mut kept)?,
            ClauseKind::IfLet(pattern, expr) if dropped(program, pattern, &kept).is_none() => {
                keep(program, expr, clause.span, &mut kept)?;
            }
            _ => {}
        }
    }
    // A variable that names a node is kept wherever it stands, if all of that node is.
    for pattern in rule.all_patterns().into_iter().rev() {
        if let PatternKind::All(parts) = &pattern.kind
            && dropped(program, pattern, &kept).is_none()
        {
            kept.extend(parts.iter().flat_map(Pattern::descendants).filter_map(|part| match part.kind {
                PatternKind::Variable(variable) => Some(variable),
                _ => None,
            }));
        }
    }
    match rule.patterns.iter().find_map(|pattern| dropped(program, pattern, &kept)) {
        Some(span) => {
            Err(span.error("the result drops this value, which may be poison, so the two sides are not equal"))
        }
        None => Ok(()),
    }
}

fn no_promise(operation: &Operation, named: impl Iterator<Item = Bits>, span: Span) -> Result<()> {
    let named = named.fold(0, |mask, bits| mask | bits.mask());
    match operation.fields.iter().find(|field| field.promise && field.mask() & named != 0) {
        Some(field) => {
            Err(span.error(format!("an equality cannot name the promise `:{}`, which merging may clear", field.name)))
        }
        None => Ok(()),
    }
}

/// Notes the variables that become part of what `expr` builds, and checks the nodes in it.
fn keep(program: &Program, expr: &Expr, span: Span, kept: &mut HashSet<usize>) -> Result<()> {
    match expr {
        Expr::Variable(variable) => drop(kept.insert(*variable)),
        Expr::Call(function, _) if !matches!(program[*function].result, Sort::Value | Sort::List) => return Ok(()),
        Expr::Equal(_) => return Ok(()),
        Expr::Node(node) => no_promise(&program[node.operation], node.fields.iter().map(|&(bits, _)| bits), span)?,
        _ => {}
    }
    expr.parts().into_iter().try_for_each(|part| keep(program, part, span, kept))
}

/// The place of a value that `pattern` matches and the result lacks.
fn dropped(program: &Program, pattern: &Pattern, kept: &HashSet<usize>) -> Option<Span> {
    match &pattern.kind {
        PatternKind::Constant(_) | PatternKind::Number(..) => None,
        PatternKind::Variable(variable) => (!kept.contains(variable)).then_some(pattern.span),
        PatternKind::All(parts) => {
            let spans: Option<Vec<_>> = parts.iter().map(|part| dropped(program, part, kept)).collect();
            spans.map(|spans| spans.last().copied().unwrap_or(pattern.span))
        }
        PatternKind::Node(node) if program[node.operation].name == "poison" => Some(pattern.span),
        PatternKind::Node(node) => node.operands.iter().chain(&node.list).find_map(|part| dropped(program, part, kept)),
    }
}

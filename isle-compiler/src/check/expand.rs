//! Expands `for` clauses.

use super::unknown;
use crate::ast::{Name, Term, TermKind};
use crate::{Error, Result};

/// The most instances of one rule.
const INSTANCE_LIMIT: usize = 4096;

/// A rule's text without its `for` clauses, and with one item of each in place of its names.
pub struct Instance {
    pub bindings: Vec<(String, String)>,
    pub body: Vec<Term>,
}

impl Instance {
    /// Adds to an error which instance it arose in.
    pub fn explain(&self, mut error: Error) -> Error {
        let bindings: Vec<_> = self.bindings.iter().map(|(name, item)| format!("{name} = {item}")).collect();
        if !bindings.is_empty() {
            error.message += &format!(" (with {})", bindings.join(", "));
        }
        error
    }
}

pub fn instances(sets: &[&str], name: &Name, body: &[Term]) -> Result<Vec<Instance>> {
    let (mut done, mut pending) = (Vec::new(), vec![Instance { bindings: Vec::new(), body: body.to_vec() }]);
    while let Some(mut instance) = pending.pop() {
        let Some(position) = instance.body.iter().position(|term| matches!(term.call(), Ok(("for", [_, ..])))) else {
            done.push(instance);
            continue;
        };
        let clause = instance.body.remove(position);
        let (_, [names, items]) = clause.call()? else {
            return Err(clause.span.error("expected `(for name (item...))` or `(for (name...) ((item...)...))`"));
        };
        for item in items.list()?.iter().rev() {
            if let Some(set) = item.spread() {
                return Err(unknown(item.span, format!("unknown set `{set}`"), set, sets.iter().copied()));
            }
            let mut row = bind(names, item)?;
            row.retain(|(name, _)| instance.body.iter().any(|term| mentions(term, name)));
            let texts = row.iter().map(|(name, item)| (name.to_string(), item.to_string()));
            let bindings = instance.bindings.iter().cloned().chain(texts).collect();
            pending.push(Instance { bindings, body: substitute_all(&instance.body, &row) });
        }
        if done.len() + pending.len() > INSTANCE_LIMIT {
            return Err(name.span.error(format!("this rule is past the limit of {INSTANCE_LIMIT} instances")));
        }
    }
    Ok(done)
}

/// Pairs the names of a `for` with the parts of one item. A name `_` leaves its part unused.
fn bind<'a>(names: &'a Term, item: &'a Term) -> Result<Vec<(&'a str, &'a Term)>> {
    let TermKind::List(names) = &names.kind else { return Ok(vec![(names.symbol()?, item)]) };
    let parts = item.list().ok().filter(|parts| parts.len() == names.len());
    let parts = parts.ok_or_else(|| item.span.error(format!("expected a list of {} items", names.len())))?;
    let named = names.iter().zip(parts).filter(|(name, _)| name.symbol() != Ok("_"));
    named.map(|(name, part)| Ok((name.symbol()?, part))).collect()
}

fn mentions(term: &Term, name: &str) -> bool {
    match &term.kind {
        TermKind::Symbol(own) => own == name || term.spread() == Some(name),
        TermKind::Bind(own, inner) => own.text == name || mentions(inner, name),
        TermKind::List(terms) => terms.iter().any(|term| mentions(term, name)),
        _ => false,
    }
}

fn substitute_all(terms: &[Term], row: &[(&str, &Term)]) -> Vec<Term> {
    let mut out = Vec::with_capacity(terms.len());
    for term in terms {
        match term.spread().and_then(|name| item_for(name, row)?.list().ok()) {
            Some(items) => out.extend_from_slice(items),
            None => out.push(substitute(term, row)),
        }
    }
    out
}

/// An item takes the place of the name that it replaces, so that errors point into the rule.
fn substitute(term: &Term, row: &[(&str, &Term)]) -> Term {
    let kind = match &term.kind {
        TermKind::Symbol(name) => item_for(name, row).unwrap_or(term).kind.clone(),
        TermKind::List(terms) => TermKind::List(substitute_all(terms, row)),
        TermKind::Bind(name, inner) => {
            let text = item_for(&name.text, row).and_then(|item| item.symbol().ok()).unwrap_or(&name.text).into();
            TermKind::Bind(Name { text, span: name.span }, Box::new(substitute(inner, row)))
        }
        other => other.clone(),
    };
    Term { kind, span: term.span }
}

fn item_for<'a>(name: &str, row: &[(&str, &'a Term)]) -> Option<&'a Term> {
    row.iter().find(|(known, _)| *known == name).map(|&(_, item)| item)
}

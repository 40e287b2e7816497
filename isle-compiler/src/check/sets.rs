//! Puts the items of each set in place of `set...`, before anything else is read.

use std::collections::HashMap;

use crate::ast::{Item, Row, Term, TermKind, rows};
use crate::lexer::NESTING_LIMIT;
use crate::{Result, Span};

/// The most terms in one form once its sets are spliced.
const TERM_LIMIT: usize = 4096;

/// The items, with every set spliced into the rules, definitions and extractors that name it.
pub fn splice(items: &[Item], compiled_files: usize) -> Result<Vec<Item>> {
    let mut splicer = Splicer { sets: HashMap::new(), compiled_files, open: Vec::new(), terms: 0 };
    for row in rows(items, "set") {
        if splicer.sets.insert(&row.name.text, row).is_some() {
            return Err(row.name.span.error(format!("there is already a set named `{}`", row.name.text)));
        }
    }
    let mut items = items.to_vec();
    for item in &mut items {
        let terms = match item {
            Item::Rule(_, terms) => terms,
            Item::Row(row) if matches!(row.table.text.as_str(), "define" | "extractor") => &mut row.properties,
            Item::Row(_) => continue,
        };
        splicer.terms = 0;
        *terms = splicer.list(terms, 0)?;
    }
    Ok(items)
}

struct Splicer<'a> {
    sets: HashMap<&'a str, &'a Row>,
    compiled_files: usize,
    /// The sets that are being spliced.
    open: Vec<Span>,
    terms: usize,
}

impl Splicer<'_> {
    fn list(&mut self, terms: &[Term], depth: usize) -> Result<Vec<Term>> {
        let mut spliced = Vec::new();
        for term in terms {
            let set = term.spread().and_then(|name| self.sets.get(name).copied());
            let Some(set) = set.filter(|set| super::is_in_reach(set.name.span, term.span, self.compiled_files)) else {
                spliced.push(self.term(term, depth)?);
                continue;
            };
            if self.open.contains(&set.name.span) {
                return Err(term.span.error(format!("the set `{}` holds itself", set.name.text)));
            }
            self.count(term, depth)?;
            self.open.push(set.name.span);
            let items = match set.properties.split_last() {
                Some((Term { kind: TermKind::Text(_), .. }, items)) => items,
                _ => &set.properties,
            };
            spliced.extend(self.list(items, depth + 1)?);
            self.open.pop();
        }
        Ok(spliced)
    }

    fn term(&mut self, term: &Term, depth: usize) -> Result<Term> {
        self.count(term, depth)?;
        let kind = match &term.kind {
            TermKind::List(terms) => TermKind::List(self.list(terms, depth + 1)?),
            TermKind::Bind(name, inner) => TermKind::Bind(name.clone(), Box::new(self.term(inner, depth)?)),
            other => other.clone(),
        };
        Ok(Term { kind, span: term.span })
    }

    fn count(&mut self, term: &Term, depth: usize) -> Result<()> {
        self.terms += 1;
        if self.terms > TERM_LIMIT || depth > NESTING_LIMIT {
            return Err(term
                .span
                .error(format!("sets take a form past the limit of {TERM_LIMIT} terms or {NESTING_LIMIT} levels")));
        }
        Ok(())
    }
}

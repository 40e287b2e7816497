//! The names in reach while one rule or definition is checked.
//!
//! Each use of an extractor opens a scope of its own, and its arguments are read in the scope that wrote them. So
//! neither side can capture a variable of the other.

use super::{Checker, Meaning};
use crate::ast::{Term, TermKind};
use crate::{Clause, Expr, FeatureTest, Result, Sort, Variable};

/// A position in [`Context::scopes`].
pub type ScopeId = usize;

/// The scope of the rule or definition itself.
pub const ROOT: ScopeId = 0;

#[derive(Default)]
pub struct Scope<'a> {
    /// The extractor that opened it, and the scope whose text named that.
    pub opened_by: Option<(&'a str, ScopeId)>,
    /// The extractor's parameters, and the text that each stands for.
    pub arguments: Vec<(&'a str, &'a Term)>,
    /// Later names shadow earlier ones.
    pub names: Vec<(&'a str, Expr, Sort)>,
}

/// What has been gathered from one rule or definition.
pub struct Context<'a> {
    pub checker: &'a Checker<'a>,
    pub scopes: Vec<Scope<'a>>,
    pub variables: Vec<Variable>,
    pub clauses: Vec<Clause>,
    pub features: Vec<FeatureTest>,
    locals: usize,
}

impl<'a> Context<'a> {
    pub fn new(checker: &'a Checker<'a>) -> Self {
        let scopes = vec![Scope::default()];
        Self { checker, scopes, variables: Vec::new(), clauses: Vec::new(), features: Vec::new(), locals: 0 }
    }

    pub fn variable(&self, scope: ScopeId, name: &str) -> Option<(Expr, Sort)> {
        let found = self.scopes[scope].names.iter().rfind(|(known, ..)| *known == name);
        found.map(|(_, expr, sort)| (expr.clone(), *sort))
    }

    pub fn bind(&mut self, scope: ScopeId, name: &'a str, sort: Sort) -> usize {
        let variable = self.fresh_variable(name, sort);
        self.scopes[scope].names.push((name, Expr::Variable(variable), sort));
        variable
    }

    pub fn fresh_variable(&mut self, name: &str, sort: Sort) -> usize {
        self.variables.push(Variable { name: name.into(), sort });
        self.variables.len() - 1
    }

    pub fn fresh_local(&mut self) -> usize {
        self.locals += 1;
        self.locals - 1
    }

    /// The text that an extractor's parameter stands for, and the scope to read it in.
    pub fn argument(&self, scope: ScopeId, name: &str) -> Option<(ScopeId, &'a Term)> {
        let Scope { opened_by, arguments, .. } = &self.scopes[scope];
        Some(((*opened_by)?.1, arguments.iter().find(|(parameter, _)| *parameter == name)?.1))
    }

    /// `term`, or if it is an extractor's parameter, what was written for it.
    pub fn resolve(&self, scope: ScopeId, term: &'a Term) -> &'a Term {
        match term.symbol().ok().and_then(|name| self.argument(scope, name)) {
            Some((outer, argument)) => self.resolve(outer, argument),
            None => term,
        }
    }

    /// Reads `(head argument...)`. A parameter stands for the head only if nothing is declared under its name.
    pub fn call(&self, scope: ScopeId, term: &'a Term) -> Result<(&'a str, &'a [Term])> {
        let TermKind::List(terms) = &term.kind else { return Err(term.span.error("expected a list")) };
        let (head, arguments) = terms.split_first().ok_or_else(|| term.span.error("an empty list means nothing"))?;
        let name = head.symbol()?;
        let declared = self.meaning(name).is_some() || super::expression::built_in_names().any(|known| known == name);
        Ok((if declared { name } else { self.resolve(scope, head).symbol()? }, arguments))
    }

    pub fn meaning(&self, name: &str) -> Option<Meaning<'a>> {
        self.checker.names.get(name).copied()
    }
}

//! Checks patterns, and expands the extractors in them.

use super::node::FieldValue;
use super::scope::{Context, Scope, ScopeId};
use super::{Extractor, Meaning, arity, exactly, unknown};
use crate::ast::{Term, TermKind};
use crate::*;

/// The most uses of extractors in one rule.
const EXPANSION_LIMIT: usize = 256;

impl<'a> Context<'a> {
    pub(super) fn pattern(&mut self, scope: ScopeId, term: &'a Term, sort: Sort) -> Result<Pattern> {
        let span = term.span;
        let kind = match &term.kind {
            TermKind::Int(number) => self.constant_pattern(span, Constant::Int(*number), sort)?,
            TermKind::Symbol(name) => self.name_pattern(scope, span, name, sort)?,
            TermKind::Bind(name, inner) => {
                let whole = Pattern { kind: self.variable_pattern(scope, name.span, &name.text, sort)?, span };
                PatternKind::All(vec![whole, self.pattern(scope, inner, sort)?])
            }
            TermKind::List(_) => self.list_pattern(scope, term, sort)?,
            TermKind::Key(_) | TermKind::Text(_) => return Err(span.error("expected a pattern")),
        };
        Ok(Pattern { kind, span })
    }

    fn constant_pattern(&self, span: Span, constant: Constant, sort: Sort) -> Result<PatternKind> {
        match (constant, sort) {
            (Constant::Int(bits), Sort::Value) => Ok(PatternKind::Number(self.constant_operation(span)?, bits)),
            _ if constant.sort() == sort => Ok(PatternKind::Constant(constant)),
            _ => Err(span.error(format!("expected {sort}, found {}", constant.sort()))),
        }
    }

    fn name_pattern(&mut self, scope: ScopeId, span: Span, name: &'a str, sort: Sort) -> Result<PatternKind> {
        if name.ends_with("...") {
            return Err(span.error("a list stands for all the operands of a variadic node"));
        }
        if self.variable(scope, name).is_some() || self.argument(scope, name).is_some() {
            return self.variable_pattern(scope, span, name, sort);
        }
        // A name such as `v1` or `mask` is free for a variable wherever no type can stand.
        let literal = name.parse().ok().map(Constant::Bool).or(IrType::named(name).map(Constant::Type));
        if let Some(constant) = literal.filter(|constant| sort == Sort::Type || constant.sort() == Sort::Bool) {
            return self.constant_pattern(span, constant, sort);
        }
        if let Some((expr, found)) = self.defined_constant(span, name)
            && (found == sort || (found, sort) == (Sort::Int, Sort::Value))
        {
            return self.equal_pattern(span, expr, found, sort);
        }
        if let Some([(field, _), ..]) = self.checker.field_values.get(name).map(Vec::as_slice)
            && sort == Sort::Int
            && name.len() > 1
        {
            let advice = format!("write `(= {name})` to match it, or give the variable another name");
            return Err(span.error(format!("`{name}` is a value of `:{field}`: {advice}")));
        }
        self.variable_pattern(scope, span, name, sort)
    }

    /// Where an extractor's parameter first stands, it also matches the pattern that was given for it.
    pub(super) fn variable_pattern(
        &mut self,
        scope: ScopeId,
        span: Span,
        name: &'a str,
        sort: Sort,
    ) -> Result<PatternKind> {
        if name == "_" {
            return Ok(PatternKind::All(Vec::new()));
        }
        if let Some((expr, found)) = self.variable(scope, name) {
            return match expr {
                _ if found != sort => Err(span.error(format!("expected {sort}, but `{name}` is already {found}"))),
                Expr::Variable(variable) => Ok(PatternKind::Variable(variable)),
                _ => self.equal_pattern(span, expr, found, sort),
            };
        }
        let kind = PatternKind::Variable(self.bind(scope, name, sort));
        Ok(match self.argument(scope, name) {
            Some((outer, given)) => PatternKind::All(vec![Pattern { kind, span }, self.pattern(outer, given, sort)?]),
            None => kind,
        })
    }

    /// What `(= expr)` matches. Unless that is a constant, it is a variable and a guard.
    fn equal_pattern(&mut self, span: Span, expr: Expr, found: Sort, sort: Sort) -> Result<PatternKind> {
        if let Expr::Constant(constant) = expr {
            return self.constant_pattern(span, constant, sort);
        }
        if found != sort {
            let advice = if (found, sort) == (Sort::Int, Sort::Value) { "; write `(const _ (= ...))`" } else { "" };
            return Err(span.error(format!("expected {sort}, found {found}{advice}")));
        }
        if let Expr::Variable(variable) = expr {
            return Ok(PatternKind::Variable(variable));
        }
        let variable = self.fresh_variable("matched", sort);
        let kind = ClauseKind::If(Expr::Equal(Box::new([Expr::Variable(variable), expr])));
        self.clauses.push(Clause { kind, span });
        Ok(PatternKind::Variable(variable))
    }

    fn list_pattern(&mut self, scope: ScopeId, term: &'a Term, sort: Sort) -> Result<PatternKind> {
        let (span, (head, arguments)) = (term.span, self.call(scope, term)?);
        match (head, self.meaning(head)) {
            ("all", _) => arguments
                .iter()
                .map(|part| self.pattern(scope, part, sort))
                .collect::<Result<_>>()
                .map(PatternKind::All),
            ("=", _) => {
                let [expected] = exactly(span, head, arguments)?;
                let (expr, found) = self.expression(scope, expected, None)?;
                self.equal_pattern(span, expr, found, sort)
            }
            (_, Some(Meaning::Operation(operation))) if sort == Sort::Value => {
                Ok(PatternKind::Node(Box::new(self.node_pattern(scope, span, operation, arguments)?)))
            }
            (_, Some(Meaning::Operation(_))) => Err(span.error(format!("expected {sort}, found a node"))),
            (_, Some(Meaning::Extractor(extractor))) => {
                let inner = self.open(scope, span, head, extractor, arguments)?;
                self.extract(inner, span, extractor, sort)
            }
            (_, Some(Meaning::Function(_))) => {
                Err(span
                    .error(format!("`{head}` cannot be matched; to compare with its result, write `(= ({head} ...))`")))
            }
            (_, None) => {
                let known = self.checker.names.iter().filter(|(_, meaning)| !matches!(meaning, Meaning::Function(_)));
                let known = known.map(|(name, _)| name.as_str());
                Err(unknown(span, format!("unknown operation or extractor `{head}`"), head, known))
            }
        }
    }

    fn node_pattern(
        &mut self,
        scope: ScopeId,
        span: Span,
        id: OperationId,
        arguments: &'a [Term],
    ) -> Result<NodePattern> {
        let operation = &self.checker.program[id];
        let syntax = self.node_syntax(scope, span, operation, arguments)?;
        let ty = syntax.ty.map(|ty| self.pattern(scope, ty, Sort::Type)).transpose()?;
        let (mut operands, mut list, mut fields) = (Vec::new(), None, Vec::new());
        for operand in syntax.operands {
            match operand.spread().filter(|_| syntax.operands.len() == 1) {
                Some(name) => {
                    let kind = self.variable_pattern(scope, operand.span, name, Sort::List)?;
                    list = Some(Pattern { kind, span: operand.span });
                }
                None => operands.push(self.pattern(scope, operand, Sort::Value)?),
            }
        }
        for (bits, value) in syntax.fields {
            let pattern = match value {
                FieldValue::Known(number, span) => Pattern { kind: PatternKind::Constant(Constant::Int(number)), span },
                FieldValue::Written(term) => self.pattern(scope, term, Sort::Int)?,
            };
            fields.push((bits, pattern));
        }
        let named = fields.iter().fold(0, |mask, (bits, _)| mask | bits.mask());
        let zeros = operation.fields.iter().filter(|field| !field.promise).fold(0, |mask, field| mask | field.mask());
        let zeros = zeros & !named;
        let commutes = operation.commutative
            && operands.len() >= 2
            && operation.fields.iter().all(|field| treats_sources_alike(field, &fields));
        Ok(NodePattern { operation: id, ty, operands, list, fields, zeros, commutes })
    }

    /// Opens the scope of one use of an extractor.
    fn open(
        &mut self,
        scope: ScopeId,
        span: Span,
        name: &'a str,
        extractor: Extractor<'a>,
        arguments: &'a [Term],
    ) -> Result<ScopeId> {
        arity(span, name, extractor.parameters.len(), arguments.len())?;
        let mut openers =
            std::iter::successors(self.scopes[scope].opened_by, |&(_, outer)| self.scopes[outer].opened_by);
        if openers.any(|(opener, _)| opener == name) {
            return Err(span.error(format!("the extractor `{name}` uses itself; only a term may recur")));
        }
        if self.scopes.len() > EXPANSION_LIMIT {
            return Err(span.error(format!("this rule is past the limit of {EXPANSION_LIMIT} uses of extractors")));
        }
        let pairs = extractor.parameters.iter().zip(arguments);
        let arguments =
            pairs.map(|(parameter, argument)| Ok((parameter.symbol()?, argument))).collect::<Result<_>>()?;
        self.scopes.push(Scope { opened_by: Some((name, scope)), arguments, names: Vec::new() });
        Ok(self.scopes.len() - 1)
    }

    fn extract(&mut self, scope: ScopeId, span: Span, extractor: Extractor<'a>, sort: Sort) -> Result<PatternKind> {
        let pattern = self.pattern(scope, extractor.pattern, sort).and_then(|pattern| {
            extractor.clauses.iter().try_for_each(|clause| self.clause(scope, clause))?;
            Ok(pattern)
        });
        pattern.map(|pattern| PatternKind::All(vec![pattern])).map_err(|error| error.reached_from(span))
    }
}

/// Whether, in every node that matches these field patterns, `field` does the same to the first two operands.
fn treats_sources_alike(field: &ops::Field, patterns: &[(Bits, Pattern)]) -> bool {
    let own = patterns.iter().rfind(|(bits, _)| *bits == Bits::from(field) || *bits == Bits::WORD);
    match own.map(|(bits, pattern)| (*bits, &pattern.kind)) {
        None => true,
        Some((bits, PatternKind::Constant(Constant::Int(value)))) if field.per_source => {
            matches!(Bits::from(field).get(bits.set(0, *value)) & 0b11, 0b00 | 0b11)
        }
        Some(_) => !field.per_source && !field.one_source,
    }
}

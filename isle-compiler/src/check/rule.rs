//! Checks one instance of a rule, and ranks it.

use std::collections::HashSet;

use super::expand::Instance;
use super::scope::{Context, ROOT, ScopeId};
use super::{Checker, Meaning, arity, equality, exactly, unknown};
use crate::ast::{Name, Term, TermKind};
use crate::*;

const CLAUSES: [&str; 5] = ["if", "if-let", "let", "if-feature", "unless-feature"];
const MARKS: [&str; 7] = ["for", "prefer", "fallback", "equal", "alternative", "saturate", "ulps"];

/// The most commutative nodes in one rule. Each doubles the orders in which it is tried.
const COMMUTATIVE_LIMIT: usize = 8;

/// Gives nothing if a guard is always false, which lets a rule leave out some combinations of its `for` items.
pub fn check(checker: &Checker, name: &Name, instance: &Instance) -> Result<Option<Rule>> {
    let [head, clauses @ .., result] = &instance.body[..] else {
        return Err(name.span.error("expected `(rule name (term pattern...) clause... result)`"));
    };
    let mut context = Context::new(checker);
    let (term, patterns) = context.head(head)?;
    let function = &checker.program[term];
    let (mut tier, mut relation, mut ulps) = (None, None, None);
    for clause in clauses {
        let span = clause.span;
        match context.call(ROOT, clause)? {
            ("prefer", []) => set_once(&mut tier, Tier::Prefer, span)?,
            ("fallback", []) => set_once(&mut tier, Tier::Fallback, span)?,
            ("equal" | "alternative" | "saturate", []) if !function.offers_results() => {
                return Err(span.error("only a rule of `simplify` can say this"));
            }
            ("equal", []) => set_once(&mut relation, Relation::Equal, span)?,
            ("alternative", []) => set_once(&mut relation, Relation::Alternative, span)?,
            ("saturate", []) => set_once(&mut relation, Relation::Saturate, span)?,
            ("ulps", arguments) => set_once(&mut ulps, exactly::<1>(span, "ulps", arguments)?[0].int()?, span)?,
            _ => context.clause(ROOT, clause)?,
        }
    }
    if context.clauses.iter().any(|clause| matches!(&clause.kind, ClauseKind::If(guard) if *guard == Expr::FALSE)) {
        return Ok(None);
    }
    let result_span = result.span;
    let (result, reason) = match &result.kind {
        _ if function.name != "unsupported" => (context.expect(ROOT, result, function.result)?, None),
        TermKind::Text(reason) => {
            let number = Constant::Int(checker.program.rules.len() as u64);
            (Expr::Constant(number), Some(reason.split_whitespace().collect::<Vec<_>>().join(" ")))
        }
        _ => return Err(result_span.error("expected the reason, in double quotes")),
    };
    let items: Vec<_> = instance.bindings.iter().map(|(_, item)| item.as_str()).collect();
    let mut rule = Rule {
        name: if items.is_empty() { name.text.clone() } else { format!("{}[{}]", name.text, items.join(",")) },
        bindings: instance.bindings.clone(),
        span: name.span,
        term,
        patterns,
        clauses: context.clauses,
        features: context.features,
        result,
        variables: context.variables,
        relation: relation.unwrap_or_default(),
        ulps,
        reason,
        rank: Rank::default(),
    };
    rule.rank = rank(&checker.program, &rule, tier.unwrap_or_default());
    if rule.commuting_nodes() > COMMUTATIVE_LIMIT {
        return Err(head.span.error(format!("this rule is past the limit of {COMMUTATIVE_LIMIT} commutative nodes")));
    }
    if rule.relation != Relation::Refines {
        equality::check(&checker.program, &rule, result_span)?;
    }
    Ok(Some(rule))
}

fn set_once<T>(mark: &mut Option<T>, value: T, span: Span) -> Result<()> {
    mark.replace(value).map_or(Ok(()), |_| Err(span.error("an earlier clause has settled this")))
}

impl<'a> Context<'a> {
    fn head(&mut self, head: &'a Term) -> Result<(FunctionId, Vec<Pattern>)> {
        let (program, (name, arguments)) = (&self.checker.program, self.call(ROOT, head)?);
        let term = match self.meaning(name) {
            Some(Meaning::Function(id)) if matches!(program[id].body, Body::Rules { .. }) => id,
            _ => {
                let known = program.terms().map(|term| program[term].name.as_str());
                return Err(unknown(head.span, format!("`{name}` is not a term"), name, known));
            }
        };
        arity(head.span, name, program[term].parameters.len(), arguments.len())?;
        let pairs = arguments.iter().zip(&program[term].parameters);
        let patterns = pairs.map(|(argument, parameter)| self.pattern(ROOT, argument, parameter.sort));
        Ok((term, patterns.collect::<Result<_>>()?))
    }

    /// Checks a clause of the kinds that an extractor may have too.
    pub(super) fn clause(&mut self, scope: ScopeId, term: &'a Term) -> Result<()> {
        let (span, (head, arguments)) = (term.span, self.call(scope, term)?);
        match head {
            "if" => self.guard(scope, exactly::<1>(span, head, arguments)?[0]),
            "if-let" => {
                let [pattern, expression] = exactly(span, head, arguments)?;
                self.if_let(scope, span, pattern, expression)
            }
            "let" => {
                let [name, expression] = exactly(span, head, arguments)?;
                self.let_clause(scope, span, name, expression)
            }
            "if-feature" | "unless-feature" => {
                let name = self.resolve(scope, exactly::<1>(span, head, arguments)?[0]).symbol()?;
                let feature = self.checker.feature(span, name)?;
                self.features.push(FeatureTest { feature, present: head == "if-feature", span });
                Ok(())
            }
            _ if MARKS.contains(&head) && scope != ROOT => Err(span.error(format!("only a rule can say `{head}`"))),
            _ if MARKS.contains(&head) => Err(span.error(format!("`{head}` does not take these arguments"))),
            _ => Err(unknown(span, format!("unknown clause `{head}`"), head, CLAUSES.into_iter().chain(MARKS))),
        }
    }

    fn guard(&mut self, scope: ScopeId, term: &'a Term) -> Result<()> {
        if let Ok(("&&", parts)) = self.call(scope, term) {
            return parts.iter().try_for_each(|part| self.guard(scope, part));
        }
        let guard = self.expect(scope, term, Sort::Bool)?;
        if guard != Expr::TRUE {
            self.clauses.push(Clause { kind: ClauseKind::If(guard), span: term.span });
        }
        Ok(())
    }

    fn if_let(&mut self, scope: ScopeId, span: Span, pattern: &'a Term, expression: &'a Term) -> Result<()> {
        let (expr, sort) = match self.call(scope, expression).map(|(head, arguments)| (self.meaning(head), arguments)) {
            Ok((Some(Meaning::Function(id)), arguments)) => {
                self.function_call(scope, expression.span, id, arguments)?
            }
            _ => self.expression(scope, expression, None)?,
        };
        // The pattern may bring clauses of its own, which belong after this one.
        let position = self.clauses.len();
        let pattern = self.pattern(scope, pattern, sort)?;
        self.clauses.insert(position, Clause { kind: ClauseKind::IfLet(pattern, expr), span });
        Ok(())
    }

    fn let_clause(&mut self, scope: ScopeId, span: Span, target: &'a Term, expression: &'a Term) -> Result<()> {
        let name = target.symbol()?;
        if self.variable(scope, name).is_none() && self.argument(scope, name).is_some() {
            return self.if_let(scope, span, target, expression);
        }
        match self.expression(scope, expression, None)? {
            (known @ (Expr::Constant(_) | Expr::Variable(_)), sort) => {
                self.scopes[scope].names.push((name, known, sort))
            }
            (expr, sort) => {
                let kind = ClauseKind::Let(self.bind(scope, name, sort), expr);
                self.clauses.push(Clause { kind, span });
            }
        }
        Ok(())
    }
}

fn rank(program: &Program, rule: &Rule, tier: Tier) -> Rank {
    let (mut nodes, mut tests, mut bound) = (0, rule.features.len(), HashSet::new());
    for clause in &rule.clauses {
        match &clause.kind {
            ClauseKind::If(_) => tests += 1,
            ClauseKind::IfLet(_, Expr::Call(function, _)) => tests += usize::from(program[*function].is_partial()),
            ClauseKind::IfLet(..) => {}
            ClauseKind::Let(variable, _) => drop(bound.insert(*variable)),
        }
    }
    for pattern in rule.all_patterns() {
        match &pattern.kind {
            PatternKind::All(_) => {}
            PatternKind::Variable(variable) => tests += usize::from(!bound.insert(*variable)),
            PatternKind::Constant(_) => tests += 1,
            PatternKind::Number(..) => (nodes, tests) = (nodes + 1, tests + 1),
            PatternKind::Node(node) => {
                nodes += 1;
                tests += usize::from(node.zeros != 0);
                tests += usize::from(program[node.operation].variadic && node.list.is_none());
            }
        }
    }
    Rank { tier, nodes, tests }
}

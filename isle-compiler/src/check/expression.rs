//! Checks expressions, folds what is constant, and turns numbers that stand for operands into `const` nodes.

use super::node::FieldValue;
use super::scope::{Context, ScopeId};
use super::{Meaning, arity, exactly, unknown};
use crate::ast::{Term, TermKind};
use crate::*;

const FORMS: [&str; 11] = ["==", "!=", "&&", "||", "!", "if", "let", "do", "each", "all", "="];

const I32: Expr = Expr::Constant(Constant::Type(IrType::int(32)));

/// The heads that no declaration may take.
pub fn built_in_names<'a>() -> impl Iterator<Item = &'a str> {
    FORMS.into_iter().chain(Operator::ALL.map(|(name, _)| name))
}

type Typed = (Expr, Sort);

impl<'a> Context<'a> {
    pub(super) fn expect(&mut self, scope: ScopeId, term: &'a Term, sort: Sort) -> Result<Expr> {
        let typed = self.expression(scope, term, None)?;
        of_sort(term.span, typed, sort)
    }

    /// A `Value`, or a number, which becomes a constant of type `ty`.
    fn operand(&mut self, scope: ScopeId, term: &'a Term, ty: &Expr) -> Result<Expr> {
        let typed = self.expression(scope, term, Some(ty))?;
        of_sort(term.span, typed, Sort::Value)
    }

    /// With a `number_type`, an `Int` becomes a constant of that type.
    pub(super) fn expression(&mut self, scope: ScopeId, term: &'a Term, number_type: Option<&Expr>) -> Result<Typed> {
        let typed = match &term.kind {
            TermKind::Int(number) => (Expr::int(*number), Sort::Int),
            TermKind::Symbol(name) => self.name(scope, term.span, name)?,
            TermKind::List(_) => self.form(scope, term, number_type)?,
            _ => return Err(term.span.error("expected an expression")),
        };
        match (typed, number_type) {
            ((bits, Sort::Int), Some(ty)) => Ok((self.constant_node(term.span, ty.clone(), bits)?, Sort::Value)),
            (typed, _) => Ok(typed),
        }
    }

    fn name(&mut self, scope: ScopeId, span: Span, name: &str) -> Result<Typed> {
        if let Some(variable) = self.variable(scope, name) {
            return Ok(variable);
        }
        if let Some((outer, argument)) = self.argument(scope, name) {
            return self.expression(outer, argument, None);
        }
        if let Some(constant) = self.defined_constant(span, name) {
            return Ok(constant);
        }
        if let Some(constant) = name.parse().ok().map(Constant::Bool).or(IrType::named(name).map(Constant::Type)) {
            return Ok((Expr::Constant(constant), constant.sort()));
        }
        // Single letters such as the axis `x` are far more often variables that nothing binds.
        if let Some([(_, number), others @ ..]) = self.checker.field_values.get(name).map(Vec::as_slice)
            && others.iter().all(|(_, other)| other == number)
            && name.len() > 1
        {
            return Ok((Expr::int(*number), Sort::Int));
        }
        let constants = self.checker.program.functions.iter().filter(|function| function.parameters.is_empty());
        let variables = self.scopes[scope].names.iter().map(|&(name, ..)| name);
        let known = variables.chain(constants.map(|function| function.name.as_str()));
        Err(unknown(span, format!("nothing binds `{name}`"), name, known))
    }

    pub(super) fn defined_constant(&self, span: Span, name: &str) -> Option<Typed> {
        let Meaning::Function(id) = self.meaning(name)? else { return None };
        let function = &self.checker.program[id];
        match &function.body {
            _ if !function.parameters.is_empty() => None,
            _ if !super::is_in_reach(function.span, span, self.checker.compiled_files) => None,
            Body::Expression(constant @ Expr::Constant(_)) => Some((constant.clone(), function.result)),
            Body::Expression(_) => Some((Expr::Call(id, Vec::new()), function.result)),
            _ => None,
        }
    }

    fn form(&mut self, scope: ScopeId, term: &'a Term, number_type: Option<&Expr>) -> Result<Typed> {
        let (span, (head, arguments)) = (term.span, self.call(scope, term)?);
        match head {
            "==" | "!=" => {
                let [left, right] = exactly(span, head, arguments)?;
                let (left, sort) = self.expression(scope, left, None)?;
                let same = Expr::equal(left, self.expect(scope, right, sort)?);
                Ok((if head == "==" { same } else { Expr::negation(same) }, Sort::Bool))
            }
            "!" => Ok((
                Expr::negation(self.expect(scope, exactly::<1>(span, head, arguments)?[0], Sort::Bool)?),
                Sort::Bool,
            )),
            "&&" | "||" => {
                let parts = self.expect_all(scope, arguments, Sort::Bool)?.into_iter().rev();
                let joined = match head {
                    "&&" => parts.reduce(|rest, first| Expr::choice(Sort::Bool, first, rest, Expr::FALSE)),
                    _ => parts.reduce(|rest, first| Expr::choice(Sort::Bool, first, Expr::TRUE, rest)),
                };
                Ok((joined.unwrap_or(Expr::Constant(Constant::Bool(head == "&&"))), Sort::Bool))
            }
            "if" => {
                let [condition, then, otherwise] = exactly(span, head, arguments)?;
                let condition = self.expect(scope, condition, Sort::Bool)?;
                let (then, sort) = self.expression(scope, then, number_type)?;
                let otherwise = of_sort(otherwise.span, self.expression(scope, otherwise, number_type)?, sort)?;
                Ok((Expr::choice(sort, condition, then, otherwise), sort))
            }
            "let" => {
                let [bindings, body] = exactly(span, head, arguments)?;
                self.let_form(scope, bindings.list()?, body, number_type)
            }
            "do" => self.do_form(scope, span, arguments, number_type),
            "each" => Err(span.error("`each` stands only among the operands of a variadic node")),
            _ => {
                match (Operator::named(head), self.meaning(head)) {
                    (Some(operator), _) => self.operator(scope, span, head, operator, arguments),
                    (_, Some(Meaning::Function(id))) if self.checker.program[id].is_partial() => Err(span
                        .error(format!("`{head}` is partial, so it can only be the whole expression of an `if-let`"))),
                    (_, Some(Meaning::Function(id))) => self.function_call(scope, span, id, arguments),
                    (_, Some(Meaning::Operation(id))) => Ok((self.node(scope, span, id, arguments)?, Sort::Value)),
                    (_, Some(Meaning::Extractor(_))) => {
                        Err(span.error(format!("`{head}` is an extractor, so only a pattern")))
                    }
                    (_, None) if FORMS.contains(&head) => Err(span.error(format!("`{head}` is only a pattern"))),
                    (_, None) => {
                        let known = self.checker.names.keys().map(String::as_str).chain(built_in_names());
                        Err(unknown(span, format!("unknown operation or function `{head}`"), head, known))
                    }
                }
            }
        }
    }

    fn expect_all(&mut self, scope: ScopeId, terms: &'a [Term], sort: Sort) -> Result<Vec<Expr>> {
        terms.iter().map(|term| self.expect(scope, term, sort)).collect()
    }

    fn let_form(
        &mut self,
        scope: ScopeId,
        bindings: &'a [Term],
        body: &'a Term,
        number_type: Option<&Expr>,
    ) -> Result<Typed> {
        let (outer_names, mut values) = (self.scopes[scope].names.len(), Vec::new());
        for binding in bindings {
            let Ok([name, value]) = binding.list() else {
                return Err(binding.span.error("expected `(name expression)`"));
            };
            let (mut value, sort) = self.expression(scope, value, None)?;
            if !matches!(value, Expr::Constant(_)) {
                let local = self.fresh_local();
                values.push((local, sort, std::mem::replace(&mut value, Expr::Local(local))));
            }
            self.scopes[scope].names.push((name.symbol()?, value, sort));
        }
        let (body, sort) = self.expression(scope, body, number_type)?;
        self.scopes[scope].names.truncate(outer_names);
        Ok((with_locals(values, body), sort))
    }

    fn do_form(
        &mut self,
        scope: ScopeId,
        span: Span,
        arguments: &'a [Term],
        number_type: Option<&Expr>,
    ) -> Result<Typed> {
        let (last, effects) = arguments.split_last().ok_or_else(|| span.error("`do` needs an expression"))?;
        let effects = self.expect_all(scope, effects, Sort::Value)?;
        let values = effects.into_iter().map(|effect| (self.fresh_local(), Sort::Value, effect)).collect();
        let (last, sort) = self.expression(scope, last, number_type)?;
        Ok((with_locals(values, last), sort))
    }

    fn operator(
        &mut self,
        scope: ScopeId,
        span: Span,
        name: &str,
        operator: Operator,
        arguments: &'a [Term],
    ) -> Result<Typed> {
        if !(operator.is_associative() && arguments.len() > 2) {
            arity(span, name, if operator.is_unary() { 1 } else { 2 }, arguments.len())?;
        }
        let operands = self.expect_all(scope, arguments, Sort::Int)?;
        let operands = operands.into_iter().chain(operator.is_unary().then(|| Expr::int(0)));
        let result = operands.reduce(|left, right| Expr::operator(operator, left, right));
        Ok((result.expect("the arity is checked"), operator.sort()))
    }

    pub(super) fn function_call(
        &mut self,
        scope: ScopeId,
        span: Span,
        id: FunctionId,
        arguments: &'a [Term],
    ) -> Result<Typed> {
        let function = &self.checker.program[id];
        arity(span, &function.name, function.parameters.len(), arguments.len())?;
        if let Some(constant) = self.defined_constant(span, &function.name) {
            return Ok(constant);
        }
        let arguments = arguments.iter().zip(&function.parameters).map(|(argument, parameter)| match parameter.sort {
            Sort::Value if !matches!(function.body, Body::Engine) => self.operand(scope, argument, &I32),
            sort => self.expect(scope, argument, sort),
        });
        Ok((Expr::Call(id, arguments.collect::<Result<_>>()?), function.result))
    }

    fn node(&mut self, scope: ScopeId, span: Span, id: OperationId, arguments: &'a [Term]) -> Result<Expr> {
        let operation = &self.checker.program[id];
        let syntax = self.node_syntax(scope, span, operation, arguments)?;
        let ty = syntax.ty.map(|ty| self.expect(scope, ty, Sort::Type)).transpose()?;
        let (mut locals, mut operands, mut fields) = (Vec::new(), Vec::new(), Vec::new());
        if let ([NumberType::Other, _], [left, right]) = (&operation.operands[..], syntax.operands) {
            operands.extend(self.compared(scope, [left, right], &mut locals)?.map(Operand::One));
        } else {
            for (index, term) in syntax.operands.iter().enumerate() {
                let last = operation.operands.len() - 1;
                let number_type = match operation.operands[index.min(last)] {
                    NumberType::Fixed(ty) => Expr::Constant(Constant::Type(ty)),
                    _ => ty.clone().unwrap_or(I32),
                };
                operands.push(match operation.variadic && index >= last {
                    true => self.variadic_operand(scope, term, &number_type)?,
                    false => Operand::One(self.operand(scope, term, &number_type)?),
                });
            }
        }
        for (bits, value) in syntax.fields {
            let value = match value {
                FieldValue::Known(number, _) => Expr::int(number),
                FieldValue::Written(term) => match self.expression(scope, term, None)? {
                    (truth, Sort::Bool) if bits.width == 1 => {
                        Expr::choice(Sort::Int, truth, Expr::int(1), Expr::int(0))
                    }
                    typed => of_sort(term.span, typed, Sort::Int)?,
                },
            };
            fields.push((bits, value));
        }
        Ok(with_locals(locals, Expr::Node(Box::new(NodeExpr { operation: id, ty, operands, fields }))))
    }

    /// The operands of a comparison. If one is a number, the other goes in a local so that it is built only once.
    fn compared(
        &mut self,
        scope: ScopeId,
        terms: [&'a Term; 2],
        locals: &mut Vec<(usize, Sort, Expr)>,
    ) -> Result<[Expr; 2]> {
        let (left, right) = (self.expression(scope, terms[0], None)?, self.expression(scope, terms[1], None)?);
        let (number, other, number_first) = match (left, right) {
            ((_, Sort::Int), (_, Sort::Int)) => {
                return Err(terms[0].span.error("two numbers have no type to compare at; write `(const type bits)`"));
            }
            ((number, Sort::Int), other) => (number, of_sort(terms[1].span, other, Sort::Value)?, true),
            (other, (number, Sort::Int)) => (number, of_sort(terms[0].span, other, Sort::Value)?, false),
            (left, right) => {
                return Ok([of_sort(terms[0].span, left, Sort::Value)?, of_sort(terms[1].span, right, Sort::Value)?]);
            }
        };
        let span = terms[usize::from(!number_first)].span;
        let type_of = self.checker.program.function("type-of");
        let type_of = type_of.ok_or_else(|| span.error("a number in a comparison needs the fact `type-of`"))?;
        let other = match other {
            Expr::Variable(_) | Expr::Local(_) => other,
            built => {
                let local = self.fresh_local();
                locals.push((local, Sort::Value, built));
                Expr::Local(local)
            }
        };
        let constant = self.constant_node(span, Expr::Call(type_of, vec![other.clone()]), number)?;
        Ok(if number_first { [constant, other] } else { [other, constant] })
    }

    fn variadic_operand(&mut self, scope: ScopeId, term: &'a Term, number_type: &Expr) -> Result<Operand> {
        if let Some(name) = term.spread() {
            return Ok(Operand::List(of_sort(term.span, self.name(scope, term.span, name)?, Sort::List)?));
        }
        if let Ok(("each", arguments)) = self.call(scope, term) {
            let [index, count, body] = exactly(term.span, "each", arguments)?;
            let (count, local) = (self.expect(scope, count, Sort::Int)?, self.fresh_local());
            self.scopes[scope].names.push((index.symbol()?, Expr::Local(local), Sort::Int));
            let body = self.operand(scope, body, number_type)?;
            self.scopes[scope].names.pop();
            return Ok(Operand::Each(local, count, body));
        }
        match self.expression(scope, term, Some(number_type))? {
            (list, Sort::List) => Ok(Operand::List(list)),
            typed => of_sort(term.span, typed, Sort::Value).map(Operand::One),
        }
    }

    fn constant_node(&self, span: Span, ty: Expr, bits: Expr) -> Result<Expr> {
        let (operation, fields) = (self.constant_operation(span)?, vec![(Bits::WORD, bits)]);
        Ok(Expr::Node(Box::new(NodeExpr { operation, ty: Some(ty), operands: Vec::new(), fields })))
    }

    pub(super) fn constant_operation(&self, span: Span) -> Result<OperationId> {
        match self.meaning("const") {
            Some(Meaning::Operation(id)) => Ok(id),
            _ => Err(span.error("a number as a Value needs the operation `const`")),
        }
    }
}

fn of_sort(span: Span, (expr, found): Typed, sort: Sort) -> Result<Expr> {
    let advice = if (found, sort) == (Sort::Int, Sort::Value) { "; write `(const type bits)`" } else { "" };
    if found == sort { Ok(expr) } else { Err(span.error(format!("expected {sort}, found {found}{advice}"))) }
}

fn with_locals(values: Vec<(usize, Sort, Expr)>, body: Expr) -> Expr {
    values.into_iter().rfold(body, |body, (local, sort, value)| Expr::Let(local, sort, Box::new([value, body])))
}

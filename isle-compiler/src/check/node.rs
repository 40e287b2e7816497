//! The shape that patterns and expressions share for a node: `(operation [type] operand... :field [value]...)`.

use super::scope::{Context, ScopeId};
use super::unknown;
use crate::ast::{Term, TermKind};
use crate::{Bits, Operation, Result, Span};

pub struct NodeSyntax<'a> {
    pub ty: Option<&'a Term>,
    pub operands: &'a [Term],
    pub fields: Vec<(Bits, FieldValue<'a>)>,
}

pub enum FieldValue<'a> {
    /// A number that is known from the field alone: a bare key, or the name of a value.
    Known(u64, Span),
    Written(&'a Term),
}

impl<'a> Context<'a> {
    pub(super) fn node_syntax(
        &self,
        scope: ScopeId,
        span: Span,
        operation: &Operation,
        arguments: &'a [Term],
    ) -> Result<NodeSyntax<'a>> {
        let name = &operation.name;
        if operation.is_constant() {
            let [ty, bits] = super::exactly(span, name, arguments)?;
            return Ok(NodeSyntax {
                ty: Some(ty),
                operands: &[],
                fields: vec![(Bits::WORD, FieldValue::Written(bits))],
            });
        }
        let (positional, keyed) = arguments.split_at(arguments.iter().position(is_key).unwrap_or(arguments.len()));
        let (ty, operands) = match positional {
            [ty, operands @ ..] if !operation.machine => (Some(ty), operands),
            _ => (None, positional),
        };
        let count = operation.operands.len();
        let fits = if operation.variadic { operands.len() >= count } else { operands.len() == count };
        if !fits || ty.is_some() == operation.machine {
            let typed = if operation.machine { "" } else { "a type and " };
            let least = if operation.variadic { "at least " } else { "" };
            let plural = if count == 1 { "" } else { "s" };
            return Err(span.error(format!("`{name}` takes {typed}{least}{count} operand{plural}")));
        }
        if let Some(list) = operands.iter().find(|operand| !operation.variadic && operand.spread().is_some()) {
            return Err(list.span.error(format!("`{name}` is not variadic")));
        }
        Ok(NodeSyntax { ty, operands, fields: self.fields(scope, operation, keyed)? })
    }

    fn fields(&self, scope: ScopeId, operation: &Operation, keyed: &'a [Term]) -> Result<Vec<(Bits, FieldValue<'a>)>> {
        let (mut fields, mut seen) = (Vec::new(), Vec::new());
        let mut terms = keyed.iter().peekable();
        while let Some(key) = terms.next() {
            let TermKind::Key(name) = &key.kind else {
                return Err(key.span.error("expected a `:field`; operands come before fields"));
            };
            let field = operation.fields.iter().find(|field| field.name == *name);
            if field.is_none() && name != "all" {
                let known = operation.fields.iter().map(|field| field.name.as_str());
                return Err(unknown(key.span, format!("`{}` has no field `:{name}`", operation.name), name, known));
            }
            if seen.contains(&name) {
                return Err(key.span.error(format!("`:{name}` is given twice")));
            }
            seen.push(name);
            let bits = field.map_or(Bits::WORD, Bits::from);
            let value = match terms.next_if(|term| !is_key(term)) {
                None if field.is_none() => return Err(key.span.error("`:all` needs a value")),
                None => FieldValue::Known(1, key.span),
                Some(term) => match &self.resolve(scope, term).kind {
                    TermKind::Int(number) if bits.get(bits.set(0, *number)) != *number => {
                        return Err(term.span.error(format!("this does not fit the {} bits of `:{name}`", bits.width)));
                    }
                    TermKind::Symbol(word) if word != "_" => field
                        .and_then(|field| field.values.iter().position(|value| value == word))
                        .map_or(FieldValue::Written(term), |number| FieldValue::Known(number as u64, term.span)),
                    _ => FieldValue::Written(term),
                },
            };
            fields.push((bits, value));
        }
        // The other fields override `:all`, wherever it is written.
        fields.sort_by_key(|(bits, _)| *bits != Bits::WORD);
        Ok(fields)
    }
}

fn is_key(term: &Term) -> bool {
    matches!(term.kind, TermKind::Key(_))
}

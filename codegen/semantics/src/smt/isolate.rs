//! Copies one question into an arena of its own, so that equal questions print alike.

use std::cell::RefCell;

use cranelift_entity::SecondaryMap;

use super::{Kind, Node, Smt, Term};
use crate::Sign::{Signed, Unsigned};
use crate::generic::WIDEST;
use crate::{Binary, Domain, FloatOp, Sign, Word, integer};

/// Products are built from those of two words of this width.
const LIMB: u32 = 32;

/// How much a solver is told of the operations that are costly for it: float arithmetic, products and quotients.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// All.
    Exact,
    /// Only that equal operands give equal results, and how each width and sign follows from one. A goal that cannot hold
    /// then cannot hold at all.
    Opaque,
}

/// The operations that have been replaced by variables: each with its operands and its result.
struct Unknowns<'a> {
    smt: &'a Smt,
    calls: RefCell<Vec<(Kind, Vec<Term<'a>>, Term<'a>)>>,
    /// What ties their results together.
    facts: RefCell<Vec<Term<'a>>>,
}

impl Smt {
    /// Copies a one-bit `goal` and some `others` from another arena, with numbers in the place of the `fixed` variables.
    pub fn isolate<'a>(
        &'a self,
        goal: Term,
        others: &[Term],
        fixed: &[(Term, u64)],
        detail: Detail,
    ) -> (Term<'a>, Vec<Term<'a>>) {
        let from = goal.smt.arena.borrow();
        let (mut copies, unknowns) = (
            SecondaryMap::<_, Option<Term>>::new(),
            Unknowns { smt: self, calls: RefCell::default(), facts: RefCell::default() },
        );
        for id in from.reachable(&[others, &[goal]].concat()) {
            let Node { kind, width, ref operands } = from.nodes[id];
            let operands: Vec<_> = operands.iter().filter_map(|&operand| copies[operand]).collect();
            let opaque = if detail == Detail::Opaque { unknowns.replace(kind, width, &operands) } else { None };
            let number = fixed.iter().find(|(variable, _)| variable.id == id).map(|(_, value)| u128::from(*value));
            copies[id] = Some(opaque.unwrap_or_else(|| match (kind, &operands[..]) {
                (Kind::Variable(_), _) => {
                    number.map_or_else(|| self.variable(width), |value| Domain::constant(&self, width, value))
                }
                (Kind::Unary(op), [a]) => a.unary(op),
                (Kind::Binary(op), [a, b]) => a.binary(op, b),
                (Kind::Bits(at), [a]) => a.bits(at, width),
                (Kind::Extend(sign), [a]) => a.extend(sign, width),
                (Kind::Concat, [low, high]) => low.below(*high),
                (Kind::Select, [condition, then, otherwise]) => condition.select(*then, *otherwise),
                _ => self.intern(kind, width, &operands.iter().collect::<Vec<_>>()),
            }));
        }
        let copy = |term: &Term| copies[term.id].expect("a root is reachable");
        (unknowns.consistent(copy(&goal)), others.iter().map(copy).collect())
    }
}

impl Term<'_> {
    /// The conjunction of those `conditions` that share a variable with it, directly or through one another. If they can all
    /// hold, the others have no bearing on it.
    pub fn related(&self, conditions: &[Self]) -> Self {
        let variables = |term: &Self| {
            let arena = self.smt.arena.borrow();
            let is_variable = |id: &_| matches!(arena.nodes[*id].kind, Kind::Variable(_) | Kind::Lane);
            arena.reachable(&[*term]).filter(is_variable).collect::<Vec<_>>()
        };
        let (mut known, mut rest) =
            (variables(self), conditions.iter().map(|term| (*term, variables(term))).collect::<Vec<_>>());
        let mut all = self.constant(1, 1);
        while let Some(index) = rest.iter().position(|(_, own)| own.iter().any(|id| known.contains(id))) {
            let (condition, own) = rest.remove(index);
            all = all & condition;
            known.extend(own);
        }
        all
    }
}

impl<'a> Unknowns<'a> {
    /// What stands for an operation, if it is costly.
    fn replace(&self, kind: Kind, width: u32, operands: &[Term<'a>]) -> Option<Term<'a>> {
        let multiply = |a: Term<'a>, b: Term<'a>| match a.is_known_zero() || b.is_known_zero() {
            true => a.constant(2 * LIMB, 0),
            false => self.bounded(Binary::Mul, 2 * LIMB, [a, b], limb_product),
        };
        let times =
            |a: Term<'a>, b: Term<'a>| if a.id < b.id { product(a, b, multiply) } else { product(b, a, multiply) };
        let divide = |a, b| self.bounded(Binary::Div(Unsigned), WIDEST, [a, b], bounded_quotient);
        let float =
            |format: crate::Format, any: Term<'a>| format.is_nan(any).select(any.like(format.default_nan()), any);
        Some(match (kind, operands) {
            (Kind::Binary(_), _) if width > WIDEST || operands.iter().any(|term| term.as_constant().is_some()) => {
                return None;
            }
            (Kind::Binary(Binary::Mul), &[a, b]) => times(a, b),
            (Kind::Binary(Binary::Div(sign)), &[a, b]) => quotient(sign, a, b, divide),
            (Kind::Binary(Binary::Rem(sign)), &[a, b]) => {
                let rest =
                    remainder(sign, a, b, |a, b| self.call(Kind::Binary(Binary::Rem(Unsigned)), WIDEST, &[a, b]));
                let fact = rest.equals(a - times(quotient(sign, a, b, divide), b));
                self.facts.borrow_mut().push(fact);
                rest
            }
            (Kind::Float(FloatOp::Equal | FloatOp::Less, _), _) => return None,
            // Such a result means something only if it fits, and then it fits the widest too.
            (Kind::Float(FloatOp::ToInt(..), format), _) if width < WIDEST => {
                self.call(Kind::Float(FloatOp::ToInt(Signed, WIDEST), format), WIDEST, operands).low(width)
            }
            (Kind::Float(FloatOp::ToInt(..), _), _) => self.call(kind, width, operands),
            (Kind::Float(FloatOp::FromInt(sign), format), &[a]) if a.width <= WIDEST => {
                self.call(Kind::Float(FloatOp::FromInt(Signed), format), width, &[a.extend(sign, WIDEST + 1)])
            }
            // A float operation has only one NaN.
            (Kind::Float(FloatOp::Convert(format), _) | Kind::Float(_, format), _) => {
                float(format, self.call(kind, width, operands))
            }
            _ => return None,
        })
    }

    /// An unknown result that `bound` leaves as it is.
    fn bounded(
        &self,
        op: Binary,
        width: u32,
        [a, b]: [Term<'a>; 2],
        bound: fn(Term<'a>, Term<'a>, Term<'a>) -> Term<'a>,
    ) -> Term<'a> {
        let result = self.call(Kind::Binary(op), width, &[a, b]);
        self.facts.borrow_mut().push(result.equals(bound(a, b, result)));
        result
    }

    fn call(&self, kind: Kind, width: u32, operands: &[Term<'a>]) -> Term<'a> {
        let mut calls = self.calls.borrow_mut();
        let is_same = |(own, known, _): &&(Kind, Vec<Term>, _)| {
            *own == kind && known.iter().zip(operands).all(|(a, b)| a.id == b.id)
        };
        calls.iter().find(is_same).map(|(.., result)| *result).unwrap_or_else(|| {
            let result = self.smt.variable(width);
            calls.push((kind, operands.to_vec(), result));
            result
        })
    }

    /// `goal`, the facts, and that two calls of one operation on the same operands agree.
    fn consistent(&self, mut goal: Term<'a>) -> Term<'a> {
        let calls = self.calls.borrow();
        for (index, (kind, operands, result)) in calls.iter().enumerate() {
            for (_, others, other) in
                calls[..index].iter().filter(|(own, others, _)| own == kind && others[0].width == operands[0].width)
            {
                let equal = |order: [usize; 3]| {
                    let pairs = operands.iter().zip(order).map(|(operand, index)| operand.equals(others[index]));
                    pairs.reduce(|all, pair| all & pair).expect("an operation has an operand")
                };
                let same = if kind.commutes() { equal([0, 1, 2]) | equal([1, 0, 2]) } else { equal([0, 1, 2]) };
                goal = goal & (!same | result.equals(*other));
            }
        }
        self.facts.borrow().iter().fold(goal, |goal, fact| goal & *fact)
    }
}

/// The full product of two limbs, with what carries and extensions need to know of it spelt out.
fn limb_product<W: Word>(a: W, b: W, unknown: W) -> W {
    let times_ones = |limb: W| limb.like(0).below(limb) - limb.to_width(2 * LIMB);
    let bounded = integer::min(Unsigned, unknown, times_ones(a.like(-1)));
    let product = a.is(-1).select(times_ones(b), b.is(-1).select(times_ones(a), bounded));
    (a.is(0) | b.is(0)).select(product.like(0), product)
}

/// `a * b`, given the full product of two limbs.
fn product<W: Word>(a: W, b: W, multiply: impl Fn(W, W) -> W) -> W {
    let width = a.width().next_multiple_of(LIMB);
    let limb = |word: W, at| word.to_width(width).bits(at, LIMB);
    let places =
        (0..width).step_by(LIMB as usize).flat_map(|i| (0..width - i).step_by(LIMB as usize).map(move |j| (i, j)));
    let parts =
        places.map(|(i, j)| multiply(limb(a, i), limb(b, j)).to_width(width) << a.constant(width, (i + j).into()));
    parts.reduce(|sum, part| sum + part).expect("a word has a limb").low(a.width())
}

/// The unsigned `a / b`, which is no more than `a`.
fn bounded_quotient<W: Word>(a: W, b: W, unknown: W) -> W {
    b.is(0).select(a.like(-1), integer::min(Unsigned, unknown, a))
}

/// `a / b`, given the unsigned quotient of the widest words.
fn quotient<W: Word>(sign: Sign, a: W, b: W, divide: impl Fn(W, W) -> W) -> W {
    let unsigned = |a: W, b: W| divide(a.to_width(WIDEST), b.to_width(WIDEST)).low(a.width());
    if sign == Unsigned {
        return unsigned(a, b);
    }
    let magnitude = unsigned(integer::abs(a), integer::abs(b));
    (a ^ b).sign_bit().select(-magnitude, magnitude)
}

/// `a % b`, given the unsigned remainder of the widest words.
fn remainder<W: Word>(sign: Sign, a: W, b: W, reduce: impl Fn(W, W) -> W) -> W {
    let unsigned = |a: W, b: W| reduce(a.to_width(WIDEST), b.to_width(WIDEST)).low(a.width());
    if sign == Unsigned {
        return unsigned(a, b);
    }
    let magnitude = unsigned(integer::abs(a), integer::abs(b));
    a.sign_bit().select(-magnitude, magnitude)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Scalar;

    #[test]
    fn wide_and_signed_forms_follow_from_the_primitives() {
        let multiply = |a, b| limb_product(a, b, integer::mul_wide(Unsigned, a, b));
        let divide = |a: Scalar, b| bounded_quotient(a, b, a.binary(Binary::Div(Unsigned), &b));
        for width in [1, 7, 32, 33, 64, 96, 128] {
            let edges = [0, 1, 3, u128::MAX, u128::MAX - 6, 1 << (width - 1), u128::MAX / 7, u128::MAX / 12_345];
            for (a, b) in edges.iter().flat_map(|&a| edges.map(|b| (Scalar::splat(width, a), Scalar::splat(width, b))))
            {
                assert_eq!(product(a, b, multiply), a * b);
                for sign in [Unsigned, Signed] {
                    assert_eq!(quotient(sign, a, b, divide), a.binary(Binary::Div(sign), &b));
                    assert_eq!(
                        remainder(sign, a, b, |a, b| a.binary(Binary::Rem(Unsigned), &b)),
                        a.binary(Binary::Rem(sign), &b)
                    );
                    assert_eq!(a - quotient(sign, a, b, divide) * b, a.binary(Binary::Rem(sign), &b));
                }
            }
        }
    }
}

//! Copies one question into an arena of its own, so that equal questions print alike.

use cranelift_entity::SecondaryMap;

use super::{Kind, Node, Smt, Term};
use crate::{Binary, Domain, FloatOp, Word};

/// How much a solver is told of the operations that are costly for it: float arithmetic, products and quotients.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// All.
    Exact,
    /// Only that equal operands give equal results. A goal that cannot hold then cannot hold at all.
    Opaque,
}

impl Smt {
    /// Copies a one-bit `goal` and some `others` from another arena.
    pub fn isolate<'a>(&'a self, goal: Term, others: &[Term], detail: Detail) -> (Term<'a>, Vec<Term<'a>>) {
        let from = goal.smt.arena.borrow();
        let mut copies = SecondaryMap::<_, Option<Term>>::new();
        let mut opaque: Vec<(Kind, Vec<Term>, Term)> = Vec::new();
        let mut consistent = Domain::constant(&self, 1, 1);
        for id in from.reachable(&[others, &[goal]].concat()) {
            let Node { kind, width, ref operands } = from.nodes[id];
            let operands: Vec<_> = operands.iter().filter_map(|&operand| copies[operand]).collect();
            copies[id] = Some(match kind {
                Kind::Variable(_) => self.variable(width),
                _ if detail == Detail::Opaque && is_costly(kind, &operands) => {
                    let result = self.opaque_result(kind, width);
                    for (_, known, known_result) in opaque.iter().filter(|(own, ..)| *own == kind) {
                        if known[0].width == operands[0].width {
                            consistent = consistent & (!are_same(kind, known, &operands) | known_result.equals(result));
                        }
                    }
                    opaque.push((kind, operands, result));
                    result
                }
                _ => self.intern(kind, width, &operands.iter().collect::<Vec<_>>()),
            });
        }
        let copy = |term: &Term| copies[term.id].expect("a root is reachable");
        (copy(&goal) & consistent, others.iter().map(copy).collect())
    }

    /// Any result that an operation could have. A float operation has only one NaN.
    fn opaque_result(&self, kind: Kind, width: u32) -> Term<'_> {
        let any = self.variable(width);
        match kind {
            Kind::Float(FloatOp::ToInt(..), _) => any,
            Kind::Float(FloatOp::Convert(format), _) | Kind::Float(_, format) => {
                format.is_nan(any).select(any.like(format.default_nan()), any)
            }
            _ => any,
        }
    }
}

fn is_costly(kind: Kind, operands: &[Term]) -> bool {
    match kind {
        Kind::Float(op, _) => !matches!(op, FloatOp::Equal | FloatOp::Less),
        Kind::Binary(Binary::Mul | Binary::Div(_) | Binary::Rem(_)) => {
            operands.iter().all(|operand| operand.as_constant().is_none())
        }
        _ => false,
    }
}

/// Whether two rows of operands are the same to this operation.
fn are_same<'a>(kind: Kind, one: &[Term<'a>], other: &[Term<'a>]) -> Term<'a> {
    let equal = |order: [usize; 3]| {
        let pairs = one.iter().zip(order).map(|(operand, index)| operand.equals(other[index]));
        pairs.reduce(|all, pair| all & pair).expect("an operation has an operand")
    };
    if kind.commutes() { equal([0, 1, 2]) | equal([1, 0, 2]) } else { equal([0, 1, 2]) }
}

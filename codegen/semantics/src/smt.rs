//! The domain of SMT-LIB terms.
//!
//! Every term is a bit-vector; a float exists only inside one operation. Equal terms are one node and constants are
//! folded, so two meanings that do the same float arithmetic meet in one term, which the solver need not look into.

mod isolate;
mod print;

use std::cell::RefCell;

use cranelift_entity::{PrimaryMap, entity_impl};
use hashbrown::HashMap;
use smallvec::SmallVec;

pub use self::isolate::Detail;
use crate::concrete::ones;
use crate::domain::word_operators;
use crate::generic::WIDEST;
use crate::{Binary, Choice, Domain, FloatOp, Format, Scalar, Sign, Unary, Word};

/// An arena of terms. A reference to it is a [`Domain`].
///
/// ```
/// use wavelift_semantics::{Smt, Word};
///
/// let smt = Smt::default();
/// let x = smt.variable(32);
/// let script = smt.script(!(x + x).equals(x << x.like(1)));
/// assert!(script.ends_with("(check-sat)\n"));
/// ```
#[derive(Debug, Default)]
pub struct Smt {
    arena: RefCell<Arena>,
}

/// A bit-vector term in an [`Smt`].
#[derive(Clone, Copy)]
pub struct Term<'a> {
    smt: &'a Smt,
    id: Id,
    width: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Id(u32);
entity_impl!(Id, "t");

#[derive(Debug, Default)]
struct Arena {
    /// Operands come before their users.
    nodes: PrimaryMap<Id, Node>,
    ids: HashMap<Node, Id>,
    usual_choices: Vec<Choice>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Node {
    kind: Kind,
    width: u32,
    operands: SmallVec<[Id; 3]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Kind {
    Constant(u128),
    /// Its number keeps it apart from the others.
    Variable(usize),
    Lane,
    Unary(Unary),
    Binary(Binary),
    Float(FloatOp, Format),
    Bits(u32),
    Extend(Sign),
    /// The low part, then the high one.
    Concat,
    Select,
}

impl Kind {
    /// Whether its first two operands may be swapped.
    fn commutes(self) -> bool {
        matches!(
            self,
            Self::Binary(Binary::Add | Binary::Mul | Binary::And | Binary::Or | Binary::Xor | Binary::Equal)
                | Self::Float(FloatOp::Add | FloatOp::Mul | FloatOp::Fma | FloatOp::Equal, _)
        )
    }
}

impl Smt {
    /// A new variable.
    pub fn variable(&self, width: u32) -> Term<'_> {
        let number = self.arena.borrow().nodes.len();
        self.intern(Kind::Variable(number), width, &[])
    }

    /// From now on, settles these choices in the usual way, and makes variables only for the others.
    ///
    /// A proof may pick any answer for the choices of a rule's pattern, and the usual one saves a quantifier.
    pub fn make_usual(&self, choices: &[Choice]) {
        self.arena.borrow_mut().usual_choices = choices.to_vec();
    }

    fn term(&self, id: Id) -> Term<'_> {
        Term { smt: self, id, width: self.arena.borrow().nodes[id].width }
    }

    fn intern(&self, kind: Kind, width: u32, operands: &[&Term]) -> Term<'_> {
        let mut node = Node { kind, width, operands: operands.iter().map(|operand| operand.id).collect() };
        if kind.commutes() {
            node.operands[..2].sort();
        }
        let Arena { nodes, ids, .. } = &mut *self.arena.borrow_mut();
        Term { smt: self, id: *ids.entry(node).or_insert_with_key(|node| nodes.push(node.clone())), width }
    }

    /// The node, or the constant that `fold` gives if all its operands are constants.
    fn make(&self, kind: Kind, width: u32, operands: &[&Term], fold: impl Fn(&[Scalar]) -> Scalar) -> Term<'_> {
        let constants = operands.iter().map(|term| Some(Scalar::splat(term.width, term.as_constant()?)));
        match constants.collect::<Option<SmallVec<[_; 3]>>>() {
            Some(constants) if width <= WIDEST => Domain::constant(&self, width, fold(&constants).value()),
            _ => self.intern(kind, width, operands),
        }
    }
}

impl<'a> Domain for &'a Smt {
    type Word = Term<'a>;

    fn constant(&self, width: u32, value: u128) -> Term<'a> {
        self.intern(Kind::Constant(value & ones(width.min(WIDEST))), width.min(WIDEST), &[]).to_width(width)
    }

    fn lane(&self) -> Term<'a> {
        self.intern(Kind::Lane, 6, &[]).to_width(32)
    }

    fn choose(&self, choice: Choice, usual: Term<'a>) -> Term<'a> {
        if self.arena.borrow().usual_choices.contains(&choice) { usual } else { self.variable(usual.width) }
    }
}

impl<'a> Term<'a> {
    /// Its value, if it is a constant.
    pub fn as_constant(&self) -> Option<u128> {
        if let Kind::Constant(value) = self.smt.arena.borrow().nodes[self.id].kind { Some(value) } else { None }
    }

    /// Its product with a constant of one or two set bits, as shifts.
    fn times_few_bits(&self, factor: &Self) -> Option<Self> {
        let factor = factor.as_constant().filter(|factor| factor.count_ones() <= 2)?;
        (0..WIDEST).filter(|at| factor >> at & 1 == 1).map(|at| *self << self.like(at)).reduce(|sum, part| sum + part)
    }

    fn is_all_ones(&self) -> bool {
        self.width <= WIDEST && self.as_constant() == Some(ones(self.width))
    }

    fn is_opposite(&self, other: &Self) -> bool {
        matches!(self.parts(), (Kind::Unary(Unary::Not), operands) if operands[0].id == other.id)
    }

    fn parts(&self) -> (Kind, SmallVec<[Self; 3]>) {
        let node = self.smt.arena.borrow().nodes[self.id].clone();
        (node.kind, node.operands.iter().map(|&id| self.smt.term(id)).collect())
    }
}

impl Word for Term<'_> {
    fn width(&self) -> u32 {
        self.width
    }

    fn constant(&self, width: u32, value: u128) -> Self {
        self.smt.constant(width, value)
    }

    fn is_known_zero(&self) -> bool {
        self.as_constant() == Some(0)
    }

    fn unary(&self, op: Unary) -> Self {
        self.smt.make(Kind::Unary(op), self.width, &[self], |a| a[0].unary(op))
    }

    fn binary(&self, op: Binary, other: &Self) -> Self {
        debug_assert_eq!(self.width, other.width, "the operands of {op:?} differ in width");
        match op {
            Binary::Equal if self.id == other.id => return self.constant(1, 1),
            // A solver is slow to count bits.
            Binary::Equal
                if let ((Kind::Unary(Unary::CountOnes), counted), Some(1)) = (self.parts(), other.as_constant()) =>
            {
                return !counted[0].is(0) & (counted[0] & (counted[0] - *other)).is(0);
            }
            Binary::Or if self.is_known_zero() => return *other,
            Binary::Or if other.is_known_zero() => return *self,
            Binary::And if self.is_known_zero() || other.is_known_zero() => return self.like(0),
            Binary::Add | Binary::Sub | Binary::Xor | Binary::ShiftLeft if other.is_known_zero() => return *self,
            Binary::Sub if self.id == other.id => return self.like(0),
            Binary::And if self.is_all_ones() => return *other,
            Binary::And if other.is_all_ones() => return *self,
            Binary::Or if self.is_all_ones() || other.is_all_ones() => return self.like(-1),
            Binary::Or if self.width == 1 && (self.is_opposite(other) || other.is_opposite(self)) => {
                return self.like(1);
            }
            // Products and shifts of sums meet in one form, which spares the solver two adders that it cannot match.
            Binary::Mul if let Some(sum) = self.times_few_bits(other).or_else(|| other.times_few_bits(self)) => {
                return sum;
            }
            Binary::ShiftLeft if let (Kind::Binary(Binary::Add), parts) = self.parts() => {
                return (parts[0] << *other) + (parts[1] << *other);
            }
            _ => {}
        }
        let width = if matches!(op, Binary::Equal | Binary::Less(_)) { 1 } else { self.width };
        self.smt.make(Kind::Binary(op), width, &[self, other], |a| a[0].binary(op, &a[1]))
    }

    fn float(op: FloatOp, format: Format, operands: &[&Self]) -> Self {
        let (smt, kind) = (operands[0].smt, Kind::Float(op, format));
        let width = match op {
            FloatOp::Approximate(_) => return smt.intern(kind, format.width(), operands),
            FloatOp::Convert(to) => to.width(),
            FloatOp::ToInt(_, width) => width,
            FloatOp::Equal | FloatOp::Less => 1,
            _ => format.width(),
        };
        smt.make(kind, width, operands, |a| Scalar::float(op, format, &a.iter().collect::<Vec<_>>()))
    }

    /// Looks through joins, so that a value is the same term after it has been through a wider register.
    fn bits(&self, at: u32, width: u32) -> Self {
        debug_assert!(at + width <= self.width, "{width} bits at {at} of {}", self.width);
        let (kind, operands) = self.parts();
        match (kind, &operands[..]) {
            _ if width == self.width => *self,
            (Kind::Bits(inner), [whole]) => whole.bits(inner + at, width),
            (Kind::Concat | Kind::Extend(_), [low, ..]) if at + width <= low.width => low.bits(at, width),
            (Kind::Concat, [low, high]) if at >= low.width => high.bits(at - low.width, width),
            _ => self.smt.make(Kind::Bits(at), width, &[self], |a| a[0].bits(at, width)),
        }
    }

    fn extend(&self, sign: Sign, width: u32) -> Self {
        if width == self.width {
            return *self;
        }
        self.smt.make(Kind::Extend(sign), width, &[self], |a| a[0].extend(sign, width))
    }

    fn below(&self, high: Self) -> Self {
        if let ((Kind::Bits(at), whole), (Kind::Bits(next), same)) = (self.parts(), high.parts())
            && (whole[0].id, at + self.width) == (same[0].id, next)
        {
            return whole[0].bits(at, self.width + high.width);
        }
        self.smt.make(Kind::Concat, self.width + high.width, &[self, &high], |a| a[0].below(a[1]))
    }

    fn select(&self, then: Self, otherwise: Self) -> Self {
        debug_assert_eq!((self.width, then.width), (1, otherwise.width), "the widths of a select");
        match self.as_constant() {
            Some(0) => otherwise,
            None if then.id != otherwise.id => self.smt.intern(Kind::Select, then.width, &[self, &then, &otherwise]),
            _ => then,
        }
    }
}

word_operators!(['a] Term<'a>);

//! Terms as SMT-LIB text. It is standard but for z3's `fp.to_ieee_bv`.

use std::collections::BTreeSet;
use std::fmt;

use cranelift_entity::EntitySet;

use super::{Arena, Id, Kind, Node, Smt, Term};
use crate::Sign::{Signed, Unsigned};
use crate::{Binary, FloatOp, Format, Function, Rounding, Unary};

impl Smt {
    /// A script that asks whether the one-bit `goal` can be 1.
    pub fn script(&self, goal: Term) -> String {
        format!("{}(assert (= {goal} #b1))\n(check-sat)\n", self.definitions(&[goal]))
    }

    /// Commands that give these terms, and all that they are made of, the names that they display as.
    pub fn definitions(&self, roots: &[Term]) -> String {
        let (declarations, terms) = self.declare(roots);
        let define = |(id, width, expression)| format!("(define-fun {id} () (_ BitVec {width}) {expression})\n");
        declarations + &terms.into_iter().map(define).collect::<String>()
    }

    /// Commands that assert the one-bit `goal`, and name only its variables and those `beside` it. z3 reads this in linear
    /// time, and a chain of definitions in quadratic time.
    pub fn assertion(&self, goal: Term, beside: &[Term]) -> String {
        let (declarations, terms) = self.declare(&[beside, &[goal]].concat());
        let bindings: String =
            terms.iter().map(|(id, _, expression)| format!("(let (({id} {expression}))\n")).collect();
        format!("{declarations}(assert {bindings}(= {goal} #b1){})\n", ")".repeat(terms.len()))
    }

    /// The declarations that some terms need, and the name, width and expression of each other term, operands first.
    fn declare(&self, roots: &[Term]) -> (String, Vec<(Id, u32, String)>) {
        let arena = self.arena.borrow();
        let (mut declarations, mut terms) = (BTreeSet::new(), Vec::new());
        for id in arena.reachable(roots) {
            let node = &arena.nodes[id];
            let sort = || format!("(_ BitVec {})", node.width);
            if let Kind::Float(FloatOp::Approximate(function), format) = node.kind {
                declarations.insert(format!("(declare-fun {} ({1}) {1})\n", function_name(function, format), sort()));
            }
            match arena.expression(node) {
                Some(expression) => terms.push((id, node.width, expression)),
                None => _ = declarations.insert(format!("(declare-const {id} {})\n", sort())),
            }
        }
        (declarations.into_iter().collect(), terms)
    }
}

impl Term<'_> {
    /// Whether it depends on an approximate function. If so, a solver's model need not be a real counterexample.
    pub fn is_approximate(&self) -> bool {
        let arena = self.smt.arena.borrow();
        arena.reachable(&[*self]).any(|id| matches!(arena.nodes[id].kind, Kind::Float(FloatOp::Approximate(_), _)))
    }
}

/// Its name in [`Smt::definitions`].
impl fmt::Display for Term<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.id.fmt(f)
    }
}

impl Arena {
    /// The nodes that `roots` depend on, operands first.
    pub(super) fn reachable(&self, roots: &[Term]) -> impl Iterator<Item = Id> + use<'_> {
        let mut reached = EntitySet::new();
        let mut pending: Vec<_> = roots.iter().map(|root| root.id).collect();
        while let Some(id) = pending.pop() {
            if reached.insert(id) {
                pending.extend(&self.nodes[id].operands);
            }
        }
        self.nodes.keys().filter(move |&id| reached.contains(id))
    }

    /// The definition of a node, unless it is a variable.
    fn expression(&self, &Node { kind, width, ref operands }: &Node) -> Option<String> {
        let operand = |index: usize| operands[index];
        Some(match kind {
            Kind::Variable(_) | Kind::Lane => return None,
            Kind::Constant(value) => format!("(_ bv{value} {width})"),
            Kind::Unary(op) => unary(op, operand(0), width),
            Kind::Binary(op) => binary(op, operand(0), operand(1)),
            Kind::Float(op, format) => float(op, format, operands),
            Kind::Bits(at) => format!("((_ extract {} {at}) {})", at + width - 1, operand(0)),
            Kind::Extend(sign) => {
                let (name, added) =
                    (if sign == Signed { "sign" } else { "zero" }, width - self.nodes[operand(0)].width);
                format!("((_ {name}_extend {added}) {})", operand(0))
            }
            Kind::Concat => format!("(concat {} {})", operand(1), operand(0)),
            Kind::Select => format!("(ite (= {} #b1) {} {})", operand(0), operand(1), operand(2)),
        })
    }
}

fn unary(op: Unary, a: Id, width: u32) -> String {
    let bits = (0..width).map(|at| format!("((_ extract {at} {at}) {a})"));
    let combine = |name, low, high| format!("({name} {low} {high})");
    match op {
        Unary::Not => format!("(bvnot {a})"),
        Unary::Reverse => bits.reduce(|low, high| combine("concat", low, high)).unwrap_or_default(),
        Unary::CountOnes => {
            let digits = width.ilog2() + 1;
            let terms: String = bits.map(|bit| format!(" ((_ zero_extend {}) {bit})", digits - 1)).collect();
            format!("((_ zero_extend {}) (bvadd (_ bv0 {digits}){terms}))", width - digits)
        }
        Unary::LeadingZeros => {
            bits.zip((0..width).rev()).fold(format!("(_ bv{width} {width})"), |lower, (bit, zeros)| {
                format!("(ite (= {bit} #b1) (_ bv{zeros} {width}) {lower})")
            })
        }
    }
}

fn binary(op: Binary, a: Id, b: Id) -> String {
    let name = match op {
        Binary::Add => "bvadd",
        Binary::Sub => "bvsub",
        Binary::Mul => "bvmul",
        Binary::Div(Unsigned) => "bvudiv",
        Binary::Div(Signed) => "bvsdiv",
        Binary::Rem(Unsigned) => "bvurem",
        Binary::Rem(Signed) => "bvsrem",
        Binary::And => "bvand",
        Binary::Or => "bvor",
        Binary::Xor => "bvxor",
        Binary::ShiftLeft => "bvshl",
        Binary::ShiftRight(Unsigned) => "bvlshr",
        Binary::ShiftRight(Signed) => "bvashr",
        Binary::Equal => "bvcomp",
        Binary::Less(Unsigned) => return format!("(ite (bvult {a} {b}) #b1 #b0)"),
        Binary::Less(Signed) => return format!("(ite (bvslt {a} {b}) #b1 #b0)"),
    };
    format!("({name} {a} {b})")
}

fn float(op: FloatOp, format: Format, operands: &[Id]) -> String {
    let digits = |format: Format| format!("{} {}", format.exponent_width(), format.fraction_width() + 1);
    let floats: String = operands.iter().map(|id| format!(" ((_ to_fp {}) {id})", digits(format))).collect();
    // z3 cannot round to an integer in some 16-bit formats. An f32 holds them exactly, and what they round to.
    let widened = format!("((_ to_fp {}) RNE{floats})", digits(Format::F32));
    let whole_of = if format.width() == 16 { format!(" {widened}") } else { floats.clone() };
    let (value, result) = match op {
        FloatOp::Round(rounding) if format.width() == 16 => (
            format!("((_ to_fp {}) RNE (fp.roundToIntegral {} {widened}))", digits(format), rounding_name(rounding)),
            format,
        ),
        FloatOp::Add => (format!("(fp.add RNE{floats})"), format),
        FloatOp::Mul => (format!("(fp.mul RNE{floats})"), format),
        FloatOp::Div => (format!("(fp.div RNE{floats})"), format),
        FloatOp::Fma => (format!("(fp.fma RNE{floats})"), format),
        FloatOp::Sqrt => (format!("(fp.sqrt RNE{floats})"), format),
        FloatOp::Round(rounding) => (format!("(fp.roundToIntegral {}{floats})", rounding_name(rounding)), format),
        FloatOp::Convert(to) => (format!("((_ to_fp {}) RNE{floats})", digits(to)), to),
        FloatOp::FromInt(Signed) => (format!("((_ to_fp {}) RNE {})", digits(format), operands[0]), format),
        FloatOp::FromInt(Unsigned) => (format!("((_ to_fp_unsigned {}) RNE {})", digits(format), operands[0]), format),
        FloatOp::Approximate(function) => {
            (format!("((_ to_fp {}) ({} {}))", digits(format), function_name(function, format), operands[0]), format)
        }
        FloatOp::ToInt(Signed, width) => return format!("((_ fp.to_sbv {width}) RTZ{whole_of})"),
        FloatOp::ToInt(Unsigned, width) => return format!("((_ fp.to_ubv {width}) RTZ{whole_of})"),
        FloatOp::Equal => return format!("(ite (fp.eq{floats}) #b1 #b0)"),
        FloatOp::Less => return format!("(ite (fp.lt{floats}) #b1 #b0)"),
    };
    let (nan, width) = (result.default_nan(), result.width());
    format!("(let ((x {value})) (ite (fp.isNaN x) (_ bv{nan} {width}) (fp.to_ieee_bv x)))")
}

fn rounding_name(rounding: Rounding) -> &'static str {
    match rounding {
        Rounding::Down => "RTN",
        Rounding::Up => "RTP",
        Rounding::TowardZero => "RTZ",
        Rounding::NearestEven => "RNE",
    }
}

fn function_name(function: Function, format: Format) -> String {
    format!("approximate{function:?}{format:?}")
}

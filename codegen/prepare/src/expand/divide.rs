//! Long division, a bit at a time: of integers past 64 bits, and for `frem`.

use smallvec::SmallVec;
use wavelift_ir::{Node, Op, Type, Value, field};

use super::Expansion;

pub fn is_wanted(node: &Node) -> bool {
    node.op == Op::FREM || node.ty.element_bits() > 64 && matches!(node.op, Op::UDIV | Op::UREM | Op::SDIV | Op::SREM)
}

pub fn expand(code: &mut Expansion, node: Node) -> Value {
    let ty = node.ty.element();
    let lane = |lane: u32| {
        let at = field::AT.of((lane * ty.bits()).into());
        let [x, y] = [0, 1].map(|index| code.node(Op::SLICE, ty, &[code.operand(node, index)], at));
        match node.op {
            Op::UDIV => unsigned(code, x, y)[0],
            Op::UREM => unsigned(code, x, y)[1],
            Op::FREM => float_remainder(code, x, y),
            op => signed(code, op, x, y),
        }
    };
    let lanes: SmallVec<[Value; 4]> = (0..node.ty.lanes()).map(lane).collect();
    code.node(Op::CONCAT, node.ty, &lanes, 0)
}

fn signed(code: &mut Expansion, op: Op, x: Value, y: Value) -> Value {
    let [dividend, divisor] = [x, y].map(|value| code.apply(Op::IABS, [value]));
    let [quotient, remainder] = unsigned(code, dividend, divisor);
    let (magnitude, sign) = if op == Op::SDIV { (quotient, code.apply(Op::XOR, [x, y])) } else { (remainder, x) };
    let zero = code.like(x, 0);
    let (is_negative, negated) = (code.test(Op::SLT, sign, zero), code.apply(Op::ISUB, [zero, magnitude]));
    code.apply(Op::SELECT, [is_negative, negated, magnitude])
}

/// The quotient and the remainder. The quotient's bits enter one word from below as the dividend's leave it.
fn unsigned(code: &mut Expansion, x: Value, y: Value) -> [Value; 2] {
    let bits = code.type_of(x).bits();
    let (steps, zero) = (code.f.constant(Type::I32, bits.into()), code.like(x, 0));
    let [quotient, remainder, _] = code.repeat([x, zero, steps], |code, [word, rest, steps]| {
        // The rest is at most the bits taken so far, so doubling it cannot overflow.
        let (doubled, top) =
            (code.with_constant(Op::SHL, rest, 1), code.with_constant(Op::LSHR, word, (bits - 1).into()));
        let rest = code.apply(Op::OR, [doubled, top]);
        let (fits, reduced) = (code.test(Op::ULE, y, rest), code.apply(Op::ISUB, [rest, y]));
        let (word, bit) = (code.with_constant(Op::SHL, word, 1), code.resize(fits, bits));
        let (steps, none) = (code.with_constant(Op::IADD, steps, -1), code.like(steps, 0));
        let next = [code.apply(Op::OR, [word, bit]), code.apply(Op::SELECT, [fits, reduced, rest]), steps];
        (next, code.test(Op::NE, steps, none))
    });
    [quotient, remainder]
}

/// Each step takes away the greatest `y * 2^n` that fits. That is over half of the rest, so the difference is exact.
fn float_remainder(code: &mut Expansion, x: Value, y: Value) -> Value {
    let ty = code.type_of(x);
    // The loop's branch must not be poison.
    let [dividend, divisor] = [x, y].map(|value| {
        let value = code.apply(Op::FREEZE, [value]);
        code.apply(Op::FABS, [value])
    });
    let (zero, nan) = (code.like(x, 0), code.like(x, -1));
    let difference = code.apply(Op::FSUB, [dividend, dividend]);
    let (is_finite, is_positive) = (code.test(Op::FOEQ, difference, zero), code.test(Op::FOLT, zero, divisor));
    let is_valid = code.apply(Op::AND, [is_finite, is_positive]);
    let first = code.apply(Op::SELECT, [is_valid, dividend, nan]);
    let significand = code.apply(Op::FSIGNIFICAND, [divisor]);
    let [rest] = code.repeat([first], |code, [rest]| {
        let exponent = code.node(Op::FEXPONENT, Type::I32, &[rest], 0);
        let lower = code.with_constant(Op::IADD, exponent, -1);
        let [large, small] = [exponent, lower].map(|power| code.node(Op::FLDEXP, ty, &[significand, power], 0));
        let (fits, is_due) = (code.test(Op::FOLE, large, rest), code.test(Op::FOLE, divisor, rest));
        let multiple = code.apply(Op::SELECT, [fits, large, small]);
        let taken = code.apply(Op::SELECT, [is_due, multiple, zero]);
        let rest = code.apply(Op::FSUB, [rest, taken]);
        ([rest], code.test(Op::FOLE, divisor, rest))
    });
    code.apply(Op::FCOPYSIGN, [rest, x])
}

//! Generic operations on integers and pointers.

use wavelift_ir::Op;
use wavelift_ir::field::{self, Field};

use super::{Lane, Operation, WIDEST};
use crate::Sign::{Signed, Unsigned};
use crate::integer::{self, add_overflows, join, mul_wide, sub_overflows};
use crate::{Binary, Choice, Domain, Sign, Unary, Word};

/// One lane of the result, given the operands' bits, if the operation is one of these.
pub(super) fn lane<D: Domain>(domain: &D, operation: &Operation, operands: [&D::Word; 3]) -> Option<Lane<D::Word>> {
    let &Operation { op, ty, imm, .. } = operation;
    let [&a, &b, &c] = operands;
    let width = ty.element_bits();
    let promise = |lane: Lane<D::Word>, field: Field, broken: &dyn Fn() -> D::Word| {
        if field.is_set(imm) { lane.poison_if(broken()) } else { lane }
    };
    let no_wrap = |lane, wraps: &dyn Fn(Sign) -> D::Word| {
        promise(promise(lane, field::NUW, &|| wraps(Unsigned)), field::NSW, &|| wraps(Signed))
    };
    let sign = match op {
        Op::SMULHI | Op::SDIV | Op::SREM | Op::ASHR | Op::SMIN | Op::SMAX | Op::SLT | Op::SLE => Signed,
        Op::SADD_SAT | Op::SSUB_SAT => Signed,
        _ => Unsigned,
    };
    let shifted = |bits| Lane { bits, poison: b.like(width - 1).less(Unsigned, b) };
    let divided = |bits| {
        let overflows = || a.is(integer::range(Signed, width).0) & b.is(-1);
        Lane { bits, poison: if sign == Signed { b.is(0) | overflows() } else { b.is(0) } }
    };
    let exact = Lane::defined;
    Some(match op {
        Op::ASSUME_ZEROS if ty.lanes() == 1 => Lane { bits: a, poison: !(a & a.like(imm)).is(0) },
        Op::IADD => no_wrap(exact(a + b), &|sign| add_overflows(sign, a, b, a + b)),
        // The address is unsigned even where the offset is signed.
        Op::PTRADD if b.width() == width => no_wrap(exact(a + b), &|sign| {
            let carry = add_overflows(Unsigned, a, b, a + b);
            if sign == Signed { carry ^ b.sign_bit() } else { carry }
        }),
        Op::ISUB => no_wrap(exact(a - b), &|sign| sub_overflows(sign, a, b, a - b)),
        Op::IMUL => no_wrap(exact(a * b), &|sign| mul_overflows(sign, a, b)),
        Op::UMULHI | Op::SMULHI if 2 * width <= WIDEST => exact(integer::mul_high(sign, a, b)),
        Op::UDIV | Op::SDIV => {
            let quotient = divided(a.binary(Binary::Div(sign), &b));
            promise(quotient, field::EXACT, &|| !a.binary(Binary::Rem(sign), &b).is(0))
        }
        Op::UREM | Op::SREM => divided(a.binary(Binary::Rem(sign), &b)),
        Op::AND => exact(a & b),
        Op::OR => promise(exact(a | b), field::DISJOINT, &|| !(a & b).is(0)),
        Op::XOR => exact(a ^ b),
        Op::SHL => no_wrap(shifted(a << b), &|sign| !(a << b).shift_right(sign, b).equals(a)),
        Op::LSHR | Op::ASHR => promise(shifted(a.shift_right(sign, b)), field::EXACT, &|| !((a >> b) << b).equals(a)),
        Op::FSHL | Op::FSHR => {
            let amount = c.binary(Binary::Rem(Unsigned), &c.like(width));
            let rest = c.like(width) - amount;
            exact(if op == Op::FSHL { a << amount | b >> rest } else { a << rest | b >> amount })
        }
        Op::SMIN | Op::UMIN => exact(integer::min(sign, a, b)),
        Op::SMAX | Op::UMAX => exact(integer::max(sign, a, b)),
        Op::IABS => exact(integer::abs(a)),
        Op::UADD_SAT | Op::SADD_SAT => exact(integer::add_saturating(sign, a, b)),
        Op::USUB_SAT | Op::SSUB_SAT => exact(integer::sub_saturating(sign, a, b)),
        Op::CTPOP => exact(a.unary(Unary::CountOnes)),
        Op::CTLZ => promise(exact(a.unary(Unary::LeadingZeros)), field::NONZERO, &|| a.is(0)),
        Op::CTTZ => promise(exact(integer::trailing_zeros(a)), field::NONZERO, &|| a.is(0)),
        Op::BSWAP if width.is_multiple_of(8) => exact(join(width / 8, |byte| a.bits(width - 8 * (byte + 1), 8))),
        Op::BITREVERSE => exact(a.unary(Unary::Reverse)),
        Op::TRUNC => exact(a.to_width(width)),
        Op::ZEXT => promise(exact(a.to_width(width)), field::NNEG, &|| a.sign_bit()),
        Op::SEXT => exact(a.resize(Signed, width)),
        Op::ANYEXT if width > a.width() => {
            exact(a.below(domain.choose(Choice::Unspecified, a.constant(width - a.width(), 0))))
        }
        Op::EQ => exact(a.equals(b)),
        Op::NE => exact(!a.equals(b)),
        Op::ULT | Op::SLT => exact(a.less(sign, b)),
        Op::ULE | Op::SLE => exact(!b.less(sign, a)),
        Op::HW_PERM => exact(integer::permute_bytes(a, b, c)),
        Op::HW_DOT => exact(dot(imm, a, b, c)),
        Op::MBCNT_LO => exact(integer::count_lanes_below(domain.lane(), 0, a, b)),
        Op::MBCNT_HI => exact(integer::count_lanes_below(domain.lane(), 32, a, b)),
        _ => return None,
    })
}

fn dot<W: Word>(imm: u64, a: W, b: W, c: W) -> W {
    let (part, is_signed) =
        (4 << field::PART.get(imm), [field::SIGNED_FIRST, field::SIGNED_SECOND].map(|f| f.is_set(imm)));
    let [first, second, either] =
        [is_signed[0], is_signed[1], is_signed != [false; 2]].map(|it| if it { Signed } else { Unsigned });
    let width = if field::SATURATE.is_set(imm) { 64 } else { 32 };
    let product = |at| a.bits(at, part).extend(first, width) * b.bits(at, part).extend(second, width);
    let sum = (0..32).step_by(part as usize).fold(c.resize(either, width), |sum, at| sum + product(at));
    if width == 32 { sum } else { integer::saturate(either, sum, either, 32) }
}

fn mul_overflows<W: Word>(sign: Sign, a: W, b: W) -> W {
    let width = a.width();
    if 2 * width <= WIDEST {
        return !mul_wide(sign, a, b).equals((a * b).extend(sign, 2 * width));
    }
    let differs = !a.is(0) & !(a * b).binary(Binary::Div(sign), &a).equals(b);
    // Here the division overflows too, and so hides it.
    if sign == Signed { differs | a.is(-1) & b.is(integer::range(Signed, width).0) } else { differs }
}

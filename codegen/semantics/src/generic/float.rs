//! Generic operations on floats: the hardware's arithmetic, with the freedom that the IR adds.
//!
//! `nnan`, `ninf` and `nsz` are part of the meaning. The other fast-math flags allow a rule to change the result, which
//! no single operation can show.

use wavelift_ir::{Op, Type, field};

use super::{Lane, Operation};
use crate::Sign::{Signed, Unsigned};
use crate::float::{Extreme, Floats, Relation, is_in_class, split};
use crate::machine::{fix_up, segment_of_two_over_pi};
use crate::{Choice, Domain, FloatOp, Format, Function, Rounding, Word};

/// One lane of the result, if the operation is one of these. `source` is the type of the first operand.
pub(super) fn lane<D: Domain>(
    domain: &D,
    operation: &Operation,
    source: Type,
    operands: [&D::Word; 3],
) -> Option<Lane<D::Word>> {
    let &Operation { op, ty, imm, mode } = operation;
    let [&a, &b, _] = operands;
    let floats = |ty| Some(Floats::new(Format::of(ty)?, mode));
    let sign = if matches!(op, Op::SITOFP | Op::FPTOSI) { Signed } else { Unsigned };
    let from = if matches!(op, Op::SITOFP | Op::UITOFP) { floats(ty)? } else { floats(source)? };
    match op {
        Op::FNEG => return Some(Lane::defined(from.format.negate(a))),
        Op::FABS => return Some(Lane::defined(from.format.abs(a))),
        Op::FCOPYSIGN => return Some(Lane::defined(from.format.with_sign(a, b.sign_bit()))),
        Op::SITOFP | Op::UITOFP => return Some(Lane::defined(from.of_integer(sign, a))),
        Op::FCLASS => return Some(Lane::defined(is_in_class(from.format, a, b))),
        Op::HW_TRIG_PREOP => return Some(Lane::defined(segment_of_two_over_pi(from, a, b))),
        Op::FEXPONENT => return Some(Lane::defined(split(from, a).1)),
        Op::HW_PACK_TOWARD_ZERO => {
            let halves = floats(Type::F16)?;
            let half = |single| any_nan(domain, Format::F16, from.convert_toward_zero(halves, single));
            return Some(Lane::defined(half(a).below(half(b))));
        }
        Op::FPTOSI | Op::FPTOUI => {
            let (bits, fits) = from.to_integer(sign, ty.element_bits(), a);
            return Some(Lane { bits, poison: !fits });
        }
        _ => {}
    }

    let mut poison = a.constant(1, 0);
    let mut apply_flags = |format: Format, value: &mut D::Word| {
        if field::NNAN.is_set(imm) {
            poison = poison | format.is_nan(*value);
        }
        if field::NINF.is_set(imm) {
            poison = poison | format.is_infinite(*value);
        }
        if field::NSZ.is_set(imm) {
            let any_zero = || format.with_sign(*value, domain.choose(Choice::ZeroSign, value.sign_bit()));
            *value = value.except(format.is_zero(*value), any_zero);
        }
    };
    let mut operands = operands.map(|operand| *operand);
    let float_operands = if op == Op::FLDEXP { 1 } else { op.generic()?.operands.len() };
    operands.iter_mut().take(float_operands).for_each(|operand| apply_flags(from.format, operand));
    if let Some(relation) = relation(op) {
        return Some(Lane { bits: from.compare(relation, operands[0], operands[1]), poison });
    }
    let to = floats(ty)?;
    let mut bits = arithmetic(domain, op, from, to, operands)?;
    // bf16 is computed in f32, and flushes there, before it could round up to a normal number. Only `fma` needs f64.
    if (source, ty.element()) == (Type::BF16, Type::BF16) && !to.keeps_denormals && op != Op::FMA {
        let singles = floats(Type::F32)?;
        operands.iter_mut().take(float_operands).for_each(|operand| *operand = from.convert(singles, *operand));
        let single = arithmetic(domain, op, singles, singles, operands)?;
        bits = bits.except(Format::F32.is_zero(single), || singles.convert(to, single));
    }
    bits = any_nan(domain, to.format, bits);
    apply_flags(to.format, &mut bits);
    Some(Lane { bits, poison })
}

fn relation(op: Op) -> Option<Relation> {
    let [less, equal, greater, unordered] = [Relation::LESS, Relation::EQUAL, Relation::GREATER, Relation::UNORDERED];
    Some(Relation(match op {
        Op::FOEQ => equal,
        Op::FONE => less | greater,
        Op::FOLT => less,
        Op::FOLE => less | equal,
        Op::FORD => less | equal | greater,
        Op::FUEQ => unordered | equal,
        Op::FUNE => unordered | less | greater,
        Op::FULT => unordered | less,
        Op::FULE => unordered | less | equal,
        Op::FUNO => unordered,
        _ => return None,
    }))
}

fn arithmetic<D: Domain>(domain: &D, op: Op, from: Floats, to: Floats, [a, b, c]: [D::Word; 3]) -> Option<D::Word> {
    let library = |function| from.apply(FloatOp::Approximate(function), [&a]);
    Some(match op {
        Op::FADD => from.add(a, b),
        Op::FSUB => from.sub(a, b),
        Op::FMUL => from.mul(a, b),
        Op::FDIV => from.apply(FloatOp::Div, [&a, &b]),
        Op::FREM => from.remainder(a, b),
        Op::FMA => from.fma(a, b, c),
        Op::FMIN => extreme(domain, from, Extreme::Min, a, b),
        Op::FMAX => extreme(domain, from, Extreme::Max, a, b),
        Op::FSQRT => from.apply(FloatOp::Sqrt, [&a]),
        Op::FEXP => library(Function::Exp),
        Op::FEXP2 => library(Function::Exp2),
        Op::FLOG => library(Function::Log),
        Op::FLOG2 => library(Function::Log2),
        Op::FFLOOR => from.round(Rounding::Down, a),
        Op::FCEIL => from.round(Rounding::Up, a),
        Op::FTRUNC => from.round(Rounding::TowardZero, a),
        Op::FRINT => from.round(Rounding::NearestEven, a),
        Op::FLDEXP => from.scale(a, b),
        Op::FSIGNIFICAND => split(from, a).0,
        Op::FCANONICALIZE => from.canonicalize(a),
        // These are integer code, which no mode affects.
        Op::FPEXT | Op::FPTRUNC
            if matches!((from.format, to.format), (Format::BF16, Format::F32) | (Format::F32, Format::BF16)) =>
        {
            from.keeping_denormals(true).convert(to.keeping_denormals(true), a)
        }
        Op::FPEXT | Op::FPTRUNC => from.convert(to, a),
        Op::HW_RCP => from.approximate(Function::Reciprocal, a),
        Op::HW_RSQ => from.approximate(Function::ReciprocalSqrt, a),
        Op::HW_SQRT => from.approximate(Function::Sqrt, a),
        Op::HW_EXP2 => from.approximate(Function::Exp2, a),
        Op::HW_LOG2 => from.approximate(Function::Log2, a),
        Op::HW_SIN => from.approximate(Function::SinTurns, a),
        Op::HW_COS => from.approximate(Function::CosTurns, a),
        Op::HW_MUL_LEGACY => from.mul_legacy(a, b),
        Op::HW_DIV_FIXUP => fix_up(from, a, b, c),
        Op::HW_FRACT => from.fract(a),
        Op::HW_FMED3 => median(domain, from, [a, b, c]),
        _ => return None,
    })
}

/// `minnum` and `maxnum`, where a signalling NaN may give a NaN or be passed over.
fn extreme<D: Domain>(domain: &D, floats: Floats, extreme: Extreme, a: D::Word, b: D::Word) -> D::Word {
    let with = |ieee| Floats { ieee, ..floats }.extreme(extreme, a, b);
    let signals = floats.format.is_signalling(a) | floats.format.is_signalling(b);
    with(false)
        .except(signals, || domain.choose(Choice::SignallingNan, a.constant(1, 1)).select(with(false), with(true)))
}

/// `v_med3`. GFX12 passes over a signalling NaN whatever the mode.
fn median<D: Domain>(domain: &D, floats: Floats, [a, b, c]: [D::Word; 3]) -> D::Word {
    let signals = |operand| floats.format.is_signalling(operand);
    let (usual, modeless) = (floats.median(a, b, c), || Floats { ieee: false, ..floats }.median(a, b, c));
    usual.except(signals(a) | signals(b) | signals(c), || {
        usual.except(domain.choose(Choice::SignallingNan, a.constant(1, 0)), modeless)
    })
}

/// `value`, or any quiet NaN if it is a NaN.
fn any_nan<D: Domain>(domain: &D, format: Format, value: D::Word) -> D::Word {
    let quiet_nan = format.infinity() | format.quiet_mask();
    value.except(format.is_nan(value), || domain.choose(Choice::NanPayload, value) | value.like(quiet_nan))
}

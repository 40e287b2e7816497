//! Runs the steps of a routine. The loops are inlined into functions that are built for each kind of host.

use multiversion::multiversion;

use super::{AlignedRow, Primitive, Routine, STATE, Slot, Source, Step};
use crate::Sign::{Signed, Unsigned};
use crate::concrete::each;
use crate::matrix::Row;
use crate::wave::LANES;
use crate::{Binary, Bits, FloatOp, Format, Rounding, Word};

/// Fills a row for each step, and gives the flag.
#[inline(always)]
pub(super) fn run(routine: &Routine, sources: &[Source<'_>; STATE + 1], rows: &mut [AlignedRow]) -> Option<u64> {
    match routine.lanes {
        1 => run_lanes::<1>(routine, sources, rows),
        32 => run_lanes::<32>(routine, sources, rows),
        _ => run_lanes::<LANES>(routine, sources, rows),
    }
}

/// Gives `$each` the function of a [`Binary`] on one unsigned type.
macro_rules! with_binary {
    ($op:expr, $unsigned:ty, $each:ident($($argument:expr),*)) => {{
        const BITS: $unsigned = <$unsigned>::BITS as $unsigned;
        match $op {
            Binary::Add => $each::<N>($($argument,)* |a, b, _| a.wrapping_add(b)),
            Binary::Sub => $each::<N>($($argument,)* |a, b, _| a.wrapping_sub(b)),
            Binary::Mul => $each::<N>($($argument,)* |a, b, _| a.wrapping_mul(b)),
            Binary::And => $each::<N>($($argument,)* |a, b, _| a & b),
            Binary::Or => $each::<N>($($argument,)* |a, b, _| a | b),
            Binary::Xor => $each::<N>($($argument,)* |a, b, _| a ^ b),
            Binary::ShiftLeft => $each::<N>($($argument,)* |a, b, _| if b < BITS { a << b } else { 0 }),
            Binary::ShiftRight(Unsigned) => $each::<N>($($argument,)* |a, b, _| if b < BITS { a >> b } else { 0 }),
            Binary::ShiftRight(Signed) => {
                $each::<N>($($argument,)* |a, b, _| (a.cast_signed() >> b.min(BITS - 1)).cast_unsigned())
            }
            Binary::Equal => $each::<N>($($argument,)* |a, b, _| (a == b).into()),
            Binary::Less(Unsigned) => $each::<N>($($argument,)* |a, b, _| (a < b).into()),
            Binary::Less(Signed) => $each::<N>($($argument,)* |a, b, _| (a.cast_signed() < b.cast_signed()).into()),
            Binary::Div(_) | Binary::Rem(_) => unreachable!("a division is recorded as another step"),
        }
    }};
}

/// Gives `$each` the function of a [`FloatOp`] on one of the host's types.
macro_rules! with_float {
    ($op:expr, $float:ty, $format:expr, $each:ident($($argument:expr),*)) => {{
        let of = <$float>::from_bits;
        let bits = |value: $float| if value.is_nan() { $format.default_nan() as _ } else { value.to_bits() };
        match $op {
            FloatOp::Add => $each::<N>($($argument,)* |a, b, _| bits(of(a) + of(b))),
            FloatOp::Mul => $each::<N>($($argument,)* |a, b, _| bits(of(a) * of(b))),
            FloatOp::Fma => $each::<N>($($argument,)* |a, b, c| bits(of(a).mul_add(of(b), of(c)))),
            FloatOp::Equal => $each::<N>($($argument,)* |a, b, _| (of(a) == of(b)).into()),
            FloatOp::Less => $each::<N>($($argument,)* |a, b, _| (of(a) < of(b)).into()),
            FloatOp::FromInt(Unsigned) => $each::<N>($($argument,)* |a, _, _| bits(a as $float)),
            FloatOp::FromInt(Signed) => $each::<N>($($argument,)* |a, _, _| bits(a.cast_signed() as $float)),
            FloatOp::Round(Rounding::Down) => $each::<N>($($argument,)* |a, _, _| bits(of(a).floor())),
            FloatOp::Round(Rounding::Up) => $each::<N>($($argument,)* |a, _, _| bits(of(a).ceil())),
            FloatOp::Round(Rounding::TowardZero) => $each::<N>($($argument,)* |a, _, _| bits(of(a).trunc())),
            FloatOp::Round(Rounding::NearestEven) => $each::<N>($($argument,)* |a, _, _| bits(of(a).round_ties_even())),
            op => unreachable!("{op:?} is recorded as another step"),
        }
    }};
}

#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2+fma"))]
fn run_lanes<const N: usize>(
    routine: &Routine,
    sources: &[Source<'_>; STATE + 1],
    rows: &mut [AlignedRow],
) -> Option<u64> {
    let mut index = 0;
    while let Some(step) = routine.steps.get(index) {
        let (earlier, later) = rows.split_at_mut(index);
        let row = |slot: Slot| &earlier[usize::from(slot)].0;
        let own = &mut later[0].0;
        index += 1;
        match *step {
            Step::Source(source, dword) => match sources[usize::from(source)] {
                Source::Rows(rows) if let Some(from) = rows.get(usize::from(dword)) => {
                    fill::<N>(own, |lane| from[lane])
                }
                Source::Rows(_) => fill::<N>(own, |_| 0),
                Source::Uniform(bits) => fill::<N>(own, |_| (bits >> (32 * dword)) as u32),
            },
            Step::Mask(source) => {
                let mask = match sources[usize::from(source)] {
                    Source::Rows(rows) => rows[0][0].into(),
                    Source::Uniform(mask) => mask,
                };
                fill::<N>(own, |lane| (mask >> (lane & 32)) as u32 >> (lane % 32) & 1);
            }
            Step::Lane => fill::<N>(own, |lane| lane as u32),
            Step::Constant(bits) => fill::<N>(own, |_| bits),
            Step::Field(a, right, mask, left) => narrow::<N>(own, [row(a); 3], |a, _, _| (a >> right & mask) << left),
            Step::SignExtend(a, width) => {
                narrow::<N>(own, [row(a); 3], |a, _, _| ((a << (32 - width)) as i32 >> (32 - width)) as u32);
            }
            Step::Narrow(op, [a, b]) => with_binary!(op, u32, narrow(own, [row(a), row(b), row(b)])),
            Step::Select([a, b, c]) => narrow::<N>(own, [row(a), row(b), row(c)], |a, b, c| if a != 0 { b } else { c }),
            Step::Single(op, [a, b, c]) => with_float!(op, f32, Format::F32, narrow(own, [row(a), row(b), row(c)])),
            Step::Wide(..) | Step::Double(..) | Step::Other(..) => run_wide::<N>(step, earlier, later),
            Step::High => {}
            Step::Is(a, bits) => narrow::<N>(own, [row(a); 3], |a, _, _| (a == bits).into()),
            Step::Skip { test, end } if row(test)[..N].iter().fold(0, |any, bit| any | bit) == 0 => index = end.into(),
            Step::Skip { .. } => {}
        }
    }
    let flags = &rows[usize::from(routine.flag?.dwords[0])].0[..N];
    let half = |flags: &[u32]| (0..).zip(flags).fold(0, |mask, (lane, flag): (u32, _)| mask | flag << lane);
    Some(u64::from(half(&flags[..N.min(32)])) | u64::from(half(&flags[N.min(32)..])) << 32)
}

/// Apart from the other steps, whose loop then needs little room on the stack.
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2+fma"))]
fn run_wide<const N: usize>(step: &Step, earlier: &[AlignedRow], own: &mut [AlignedRow]) {
    let pair = |[low, high]: [Slot; 2]| [&earlier[usize::from(low)].0, &earlier[usize::from(high)].0];
    match *step {
        Step::Wide(op, [a, b]) => with_binary!(op, u64, wide(own, [pair(a), pair(b), pair(b)])),
        Step::Double(op, [a, b, c]) => with_float!(op, f64, Format::F64, wide(own, [pair(a), pair(b), pair(c)])),
        Step::Other(primitive, width, [a, b, c]) => {
            other::<N>(primitive, width.into(), own, [pair(a), pair(b), pair(c)])
        }
        _ => unreachable!("{step:?} fills one row"),
    }
}

/// Computes every lane before it writes any, which spares the loop a test of whether its rows overlap.
#[inline(always)]
fn fill<const N: usize>(own: &mut Row, value: impl Fn(usize) -> u32) {
    own[..N].copy_from_slice(&each::<N, _>(value));
}

#[inline(always)]
fn narrow<const N: usize>(own: &mut Row, [a, b, c]: [&Row; 3], op: impl Fn(u32, u32, u32) -> u32) {
    fill::<N>(own, |lane| op(a[lane], b[lane], c[lane]));
}

#[inline(always)]
fn wide<const N: usize>(own: &mut [AlignedRow], [a, b, c]: [[&Row; 2]; 3], op: impl Fn(u64, u64, u64) -> u64) {
    split(own, &each::<N, _>(|lane| op(joined(a, lane), joined(b, lane), joined(c, lane))));
}

#[inline(always)]
fn joined([low, high]: [&Row; 2], lane: usize) -> u64 {
    u64::from(low[lane]) | u64::from(high[lane]) << 32
}

#[inline(always)]
fn split<const N: usize>(own: &mut [AlignedRow], values: &[u64; N]) {
    fill::<N>(&mut own[0].0, |lane| values[lane] as u32);
    fill::<N>(&mut own[1].0, |lane| (values[lane] >> 32) as u32);
}

#[inline(never)]
fn other<const N: usize>(primitive: Primitive, width: u32, own: &mut [AlignedRow], operands: [[&Row; 2]; 3]) {
    let word = |index: usize| Bits::<u64, N>::from_fn(width, |lane| joined(operands[index], lane).into());
    let result = match primitive {
        Primitive::Unary(op) => word(0).unary(op),
        Primitive::Divide(sign) => word(0).binary(Binary::Div(sign), &word(1)),
        Primitive::Remainder(sign) => word(0).binary(Binary::Rem(sign), &word(1)),
        Primitive::Float(op, format) => match op {
            FloatOp::Add | FloatOp::Mul | FloatOp::Div | FloatOp::Fma | FloatOp::Equal | FloatOp::Less => {
                Bits::float(op, format, &[&word(0), &word(1), &word(2)])
            }
            _ => Bits::float(op, format, &[&word(0)]),
        },
    };
    split(own, result.lanes());
}

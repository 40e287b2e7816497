//! Correctly rounded floats of every format, computed in the host's `f64`.
//!
//! An `f64` has more than twice the digits of the narrower formats, so rounding a sum, product, quotient or root twice
//! is harmless. Any other result is first rounded to odd, which keeps a trace of the lost digits (Boldo and Melquiond,
//! IEEE Transactions on Computers, 2008).

use std::array;
use std::f64::consts::TAU;

use half::{bf16, f16};

use super::{Bits, Storage, sign_extend};
use crate::{FloatOp, Format, Function, Rounding, Sign};

/// The hardware's f64 approximations may be off by 2^29 units in the last place. They are here too, so that code which
/// does not refine them fails.
const UNRELIABLE_F64_BITS: u32 = 29;

pub(super) fn apply<T: Storage, const N: usize>(op: FloatOp, format: Format, operands: &[&Bits<T, N>]) -> Bits<T, N> {
    let operand = |index: usize| decode(format, operands[index]);
    let wide = format == Format::F64;
    match op {
        FloatOp::Add => encode(format, &zip(&operand(0), &operand(1), |a, b| a + b)),
        FloatOp::Mul => encode(format, &zip(&operand(0), &operand(1), |a, b| a * b)),
        FloatOp::Div => encode(format, &zip(&operand(0), &operand(1), |a, b| a / b)),
        FloatOp::Fma if wide => {
            let (a, b, c) = (operand(0), operand(1), operand(2));
            encode(format, &array::from_fn(|lane| a[lane].mul_add(b[lane], c[lane])))
        }
        FloatOp::Fma => encode(format, &zip(&zip(&operand(0), &operand(1), |a, b| a * b), &operand(2), add_to_odd)),
        FloatOp::Sqrt => encode(format, &operand(0).map(f64::sqrt)),
        FloatOp::Round(rounding) => encode(format, &operand(0).map(|a| round(rounding, a))),
        FloatOp::Convert(to) => encode(to, &operand(0)),
        FloatOp::FromInt(sign) => {
            let Bits { lanes, width } = operands[0];
            encode(format, &lanes.map(|a| from_integer(sign, a.into(), *width, wide)))
        }
        FloatOp::ToInt(sign, width) => {
            let a = operand(0);
            Bits::from_fn(width, |lane| match sign {
                _ if width < 64 => a[lane] as i64 as u128,
                Sign::Signed => a[lane] as i128 as u128,
                Sign::Unsigned => a[lane] as u128,
            })
        }
        FloatOp::Equal | FloatOp::Less => {
            let (a, b) = (operand(0), operand(1));
            Bits::from_fn(1, |lane| if op == FloatOp::Less { a[lane] < b[lane] } else { a[lane] == b[lane] }.into())
        }
        FloatOp::Approximate(function) => encode(format, &operand(0).map(|a| approximate(function, a, wide))),
    }
}

fn decode<T: Storage, const N: usize>(format: Format, word: &Bits<T, N>) -> [f64; N] {
    debug_assert_eq!(word.width, format.width(), "not the width of {format:?}");
    match format {
        Format::F16 => array::from_fn(|lane| f16::from_bits(word.get(lane) as u16).to_f32().into()),
        Format::BF16 => array::from_fn(|lane| bf16::from_bits(word.get(lane) as u16).to_f32().into()),
        Format::F32 => array::from_fn(|lane| f32::from_bits(word.get(lane) as u32).into()),
        Format::F64 => array::from_fn(|lane| f64::from_bits(word.get(lane) as u64)),
    }
}

fn encode<T: Storage, const N: usize>(format: Format, values: &[f64; N]) -> Bits<T, N> {
    #[inline(always)]
    fn each<T: Storage, const N: usize>(format: Format, values: &[f64; N], bits: impl Fn(f64) -> u64) -> Bits<T, N> {
        let nan = format.default_nan();
        Bits::from_fn(format.width(), |lane| if values[lane].is_nan() { nan } else { bits(values[lane]) }.into())
    }
    match format {
        Format::F16 => each(format, values, |a| f16::from_f32(narrow_to_odd(a)).to_bits().into()),
        Format::BF16 => each(format, values, |a| bf16::from_f32(narrow_to_odd(a)).to_bits().into()),
        Format::F32 => each(format, values, |a| (a as f32).to_bits().into()),
        Format::F64 => each(format, values, f64::to_bits),
    }
}

#[inline(always)]
fn zip<const N: usize>(a: &[f64; N], b: &[f64; N], op: impl Fn(f64, f64) -> f64) -> [f64; N] {
    array::from_fn(|lane| op(a[lane], b[lane]))
}

#[inline]
fn add_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let from_b = sum - a;
    let error = (a - (sum - from_b)) + (b - from_b);
    let inexact = error.abs() > 0.0;
    let too_far = inexact && (error < 0.0) != (sum < 0.0);
    f64::from_bits((sum.to_bits() - u64::from(too_far)) | u64::from(inexact))
}

fn narrow_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    let too_far = f64::from(nearest).abs() > value.abs();
    f32::from_bits((nearest.to_bits() - u32::from(too_far)) | u32::from(f64::from(nearest) != value))
}

fn round(rounding: Rounding, value: f64) -> f64 {
    match rounding {
        Rounding::Down => value.floor(),
        Rounding::Up => value.ceil(),
        Rounding::TowardZero => value.trunc(),
        Rounding::NearestEven => value.round_ties_even(),
    }
}

/// Rounds to nearest if the `f64` is the result, and to odd if it is on its way to a narrower format.
fn from_integer(sign: Sign, bits: u128, width: u32, is_result: bool) -> f64 {
    let negative = sign == Sign::Signed && sign_extend(bits, width) < 0;
    let magnitude = if negative { sign_extend(bits, width).unsigned_abs() } else { bits };
    let value = match (128 - magnitude.leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS) {
        0 => magnitude as i64 as f64,
        _ if is_result => magnitude as f64,
        lost => ((magnitude >> lost | u128::from(magnitude.trailing_zeros() < lost)) << lost) as f64,
    };
    if negative { -value } else { value }
}

/// Uses `libm` and not the host's library, so that folded constants are the same everywhere.
fn approximate(function: Function, a: f64, wide: bool) -> f64 {
    let coarse = |exact: f64| {
        let cut = exact.to_bits() >> UNRELIABLE_F64_BITS << UNRELIABLE_F64_BITS;
        // Newton steps cannot finish the reciprocal of an all-ones significand, so just above a power of two it is exact.
        let is_power_of_two = cut.trailing_zeros() >= Format::F64.fraction_width();
        if wide && exact.is_normal() && !is_power_of_two { f64::from_bits(cut) } else { exact }
    };
    match function {
        Function::Reciprocal => coarse(a.recip()),
        Function::ReciprocalSqrt => coarse(a.sqrt().recip()),
        Function::Sqrt => coarse(a.sqrt()),
        Function::Exp => libm::exp(a),
        Function::Exp2 => libm::exp2(a),
        Function::Log => libm::log(a),
        Function::Log2 => libm::log2(a),
        Function::SinTurns => sin_turns(a),
        Function::CosTurns => sin_turns(0.25 - (a % 1.0).abs()),
    }
}

/// Takes whole half turns away first, which is exact, so that the zeros of the sine are exact too.
fn sin_turns(turns: f64) -> f64 {
    let halves = (2.0 * turns).round();
    let rest = if halves == 0.0 { turns } else { turns - halves / 2.0 };
    libm::sin(TAU * if halves % 2.0 == 0.0 { rest } else { 0.0 - rest })
}

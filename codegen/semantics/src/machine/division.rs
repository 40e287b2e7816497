//! The three instructions around the Newton steps of a correctly rounded division.
//!
//! AMD's pseudocode for them does not divide rightly as printed. Each departure from it is noted here, and the tests run
//! the whole sequence against IEEE division.

use crate::Sign::{Signed, Unsigned};
use crate::float::Floats;
use crate::{FloatOp, Format, Word};

/// The base-2 logarithm of the factor by which an operand is scaled.
fn step(format: Format) -> i32 {
    if format == Format::F64 { 128 } else { 64 }
}

/// `v_div_scale`: `value`, which is one of the other two, scaled so that the steps meet no denormal; and whether the
/// quotient is then scaled too.
pub(super) fn scale<W: Word>(floats: Floats, value: W, denominator: W, numerator: W) -> (W, W) {
    let format = floats.format;
    let [value, denominator, numerator] = [value, denominator, numerator].map(|word| floats.flush(word));
    let exact = floats.keeping_denormals(true);
    let scaled = |exponent: i32| exact.mul(value, value.like(format.power_of_two(exponent)));
    let (up, down) = (|| scaled(step(format)), || scaled(-step(format)));
    let quotient_is_tiny = |numerator: W| format.is_tiny(W::float(FloatOp::Div, format, &[&numerator, &denominator]));
    let (is_denominator, is_numerator) = (floats.equal(value, denominator), floats.equal(value, numerator));

    let exponent = format.exponent(numerator);
    let near_overflow = exponent.like(if format == Format::F64 { 768 } else { 96 });
    let tiny_numerator = exponent.like(if format == Format::F64 { 53 } else { 23 });
    // The pseudocode tests the reciprocal of an f32 in f64, where it is never denormal.
    let huge_denominator = quotient_is_tiny(value.like(format.power_of_two(0)));
    let tiny_quotient = quotient_is_tiny(numerator);
    let cases: [(W, bool, &dyn Fn() -> W); 7] = [
        (format.is_zero(numerator) | format.is_zero(denominator), true, &|| value.like(format.default_nan())),
        (!(exponent - format.exponent(denominator)).less(Signed, near_overflow), true, &|| {
            value.except(is_denominator, up)
        }),
        (format.is_tiny(denominator), false, &up),
        // The pseudocode scales this denominator up, to infinity.
        (huge_denominator & tiny_quotient, true, &|| value.except(is_denominator, down)),
        (huge_denominator, false, &down),
        (tiny_quotient, true, &|| value.except(is_numerator, up)),
        (!tiny_numerator.less(Unsigned, exponent), false, &up),
    ];
    cases.into_iter().rev().fold((value, value.constant(1, 0)), |(result, flag), (applies, sets_flag, outcome)| {
        (result.except(applies, outcome), flag.except(applies, || flag.like(sets_flag)))
    })
}

/// `v_div_fmas`: the last step, which undoes the scaling before it rounds. It never flushes its operands.
///
/// The pseudocode always scales up, by half the step. The direction comes from the size of the quotient so far, `c`, as
/// tinygrad's tests on hardware show.
pub(super) fn fma_and_unscale<W: Word>(floats: Floats, a: W, b: W, c: W, scaled: W) -> W {
    let (format, exact) = (floats.format, floats.keeping_denormals(true));
    let power = |exponent: i32| a.like(format.power_of_two(exponent));
    let sum = exact.fma(a, b, c);
    let (up, down) = (|x| exact.mul(x, power(step(format))), |x| exact.mul(x, power(-step(format))));
    let unscale = || {
        // Rounding twice errs only where `sum` is halfway between two denormals and what it lost breaks the tie.
        let excess = exact.sub(sum, up(down(sum)));
        let half_unit = power(step(format) - format.bias() - format.fraction_width() as i32);
        let lost = exact.fma(a, b, exact.sub(c, sum));
        let is_beyond = format.abs(excess).equals(half_unit) & !format.is_zero(lost) & !(lost ^ excess).sign_bit();
        let exponent = format.exponent(c);
        down(sum.except(is_beyond, || exact.add(sum, excess)))
            .except(exponent.like(format.bias()).less(Unsigned, exponent), || up(sum))
    };
    floats.flush(sum.except(scaled, unscale))
}

/// `v_div_fixup`: the quotient with its sign, or what the special cases of division give.
pub(crate) fn fix_up<W: Word>(floats: Floats, quotient: W, denominator: W, numerator: W) -> W {
    let format = floats.format;
    let [quotient, denominator, numerator] = [quotient, denominator, numerator].map(|word| floats.flush(word));
    let (zero, infinity) = (|| quotient.like(0), || quotient.like(format.infinity()));
    let (by_zero, of_zero) = (format.is_zero(denominator), format.is_zero(numerator));
    let (by_infinity, of_infinity) = (format.is_infinite(denominator), format.is_infinite(numerator));
    let gap = format.exponent(denominator) - format.exponent(numerator);
    let underflows = gap.like(format.bias() + format.fraction_width() as i32).less(Signed, gap);
    // Steps that overflow leave a NaN. The pseudocode looks for it in the denominator.
    let magnitude = quotient
        .except(format.is_nan(quotient), infinity)
        .except(underflows | by_infinity | of_zero, zero)
        .except(by_zero | of_infinity, infinity);
    format
        .with_sign(magnitude, (denominator ^ numerator).sign_bit())
        .except(by_zero & of_zero | by_infinity & of_infinity, || quotient.like(format.default_nan()))
        .except(format.is_nan(denominator), || format.quiet(denominator))
        .except(format.is_nan(numerator), || format.quiet(numerator))
}

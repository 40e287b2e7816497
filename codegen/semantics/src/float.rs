//! Float arithmetic as the hardware does it, which generic operations and instructions share.

use wavelift_isa::FloatMode;

use crate::Sign::{Signed, Unsigned};
use crate::{Binary, FloatOp, Format, Function, Rounding, Sign, Word, integer};

/// A format, and the parts of the float mode that apply to it.
#[derive(Clone, Copy, Debug)]
pub struct Floats {
    pub format: Format,
    pub keeps_denormals: bool,
    pub ieee: bool,
}

/// Which of two numbers to take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extreme {
    Min,
    Max,
}

/// A set of the ways in which two numbers may compare. The bits are those of the hardware's compare opcodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Relation(pub u8);

impl Relation {
    pub const LESS: u8 = 1;
    pub const EQUAL: u8 = 2;
    pub const GREATER: u8 = 4;
    pub const UNORDERED: u8 = 8;

    /// Whether `a` and `b` compare in one of these ways.
    pub fn holds<W: Word>(self, a: W, b: W, less: impl Fn(W, W) -> W, equal: impl Fn(W, W) -> W) -> W {
        let negated = self.0 & Self::UNORDERED != 0;
        let ways = if negated { !self.0 } else { self.0 };
        let test = |way| match way {
            Self::LESS => less(a, b),
            Self::EQUAL => equal(a, b),
            _ => less(b, a),
        };
        let tests = [Self::LESS, Self::EQUAL, Self::GREATER].into_iter().filter(|way| ways & way != 0).map(test);
        let any = tests.reduce(|a, b| a | b).unwrap_or_else(|| a.constant(1, 0));
        if negated { !any } else { any }
    }
}

impl Floats {
    /// bf16 is computed in f32, so it follows that mode.
    pub fn new(format: Format, mode: FloatMode) -> Self {
        let keeps_denormals = match format {
            Format::F32 | Format::BF16 => mode.denormals32,
            Format::F16 | Format::F64 => mode.denormals16_64,
        };
        Self { format, keeps_denormals, ieee: mode.ieee }
    }

    pub fn keeping_denormals(self, keeps_denormals: bool) -> Self {
        Self { keeps_denormals, ..self }
    }

    /// `a`, or a zero of its sign if it is a denormal that the mode does not keep.
    pub fn flush<W: Word>(self, a: W) -> W {
        if self.keeps_denormals { a } else { a.except(self.format.is_tiny(a), || a & a.like(self.format.sign_mask())) }
    }

    /// An operation from floats to a float. A NaN result is the first NaN operand made quiet, if there is one.
    pub fn apply<W: Word, const N: usize>(self, op: FloatOp, operands: [&W; N]) -> W {
        let format = self.format;
        let result = match self.keeps_denormals {
            true => W::float(op, format, &operands),
            false => self.flush(W::float(op, format, &operands.map(|a| self.flush(*a)).each_ref())),
        };
        let propagate = |nan: W, a: &&W| nan.except(format.is_nan(**a), || format.quiet(**a));
        result.except(result.is(format.default_nan()), || operands.iter().rev().fold(result, propagate))
    }

    pub fn add<W: Word>(self, a: W, b: W) -> W {
        self.apply(FloatOp::Add, [&a, &b])
    }

    pub fn sub<W: Word>(self, a: W, b: W) -> W {
        self.add(a, self.format.negate(b))
    }

    pub fn mul<W: Word>(self, a: W, b: W) -> W {
        self.apply(FloatOp::Mul, [&a, &b])
    }

    pub fn mul_legacy<W: Word>(self, a: W, b: W) -> W {
        let zero = a.like(0);
        self.mul(a, b).except(self.equal(a, zero) | self.equal(b, zero), || zero)
    }

    /// `c`, in the format of `sums`, plus the products of the 16-bit halves of `a` and `b`.
    pub fn dot<W: Word>(self, sums: Floats, a: W, b: W, c: W) -> W {
        let sums = sums.keeping_denormals(false);
        let widen = |word: W, at| self.keeping_denormals(true).convert(sums, word.bits(at, 16));
        [0, 16].into_iter().fold(c, |sum, at| sums.fma(widen(a, at), widen(b, at), sum))
    }

    /// C's `fmod`, which is exact: the significand of `a` times a power of two, modulo that of `b`.
    pub fn remainder<W: Word>(self, a: W, b: W) -> W {
        let (format, a, b) = (self.format, self.flush(a), self.flush(b));
        let parts = |x: W| {
            let (significand, exponent) =
                (x.low(format.fraction_width()).below(!format.is_tiny(x)), format.exponent(x));
            (significand.to_width(128), integer::max(Unsigned, exponent, exponent.like(1)).to_width(32))
        };
        let ((dividend, high), (divisor, low)) = (parts(a), parts(b));
        let reduce = |x: W| x.binary(Binary::Rem(Unsigned), &divisor);
        let square = |power: W, bit| reduce((power * power) << (high - low).bit(bit).to_width(128));
        let power = (0..format.exponent_width()).rev().fold(divisor.like(1), square);
        let unit = low - low.like(format.bias() + format.fraction_width() as i32);
        let rest = self.scale(self.of_integer(Unsigned, reduce(dividend * power).low(64)), unit);
        let invalid = format.is_nan(a) | format.is_nan(b) | format.is_infinite(a) | format.is_zero(b);
        let number = format.abs(a).less(Unsigned, format.abs(b)).select(a, format.with_sign(rest, a.sign_bit()));
        invalid.select(a.like(format.default_nan()), number)
    }

    pub fn fma<W: Word>(self, a: W, b: W, c: W) -> W {
        self.apply(FloatOp::Fma, [&a, &b, &c])
    }

    pub fn round<W: Word>(self, rounding: Rounding, a: W) -> W {
        self.apply(FloatOp::Round(rounding), [&a])
    }

    pub fn canonicalize<W: Word>(self, a: W) -> W {
        self.flush(a).except(self.format.is_nan(a), || self.format.quiet(a))
    }

    /// The transcendental unit's result. In f32 it has no denormals, but for the sine and cosine.
    pub fn approximate<W: Word>(self, function: Function, a: W) -> W {
        let always_flushes = self.format == Format::F32 && !matches!(function, Function::SinTurns | Function::CosTurns);
        self.keeping_denormals(self.keeps_denormals && !always_flushes).apply(FloatOp::Approximate(function), [&a])
    }

    pub fn compare<W: Word>(self, relation: Relation, a: W, b: W) -> W {
        let test = |op| move |a: W, b: W| W::float(op, self.format, &[&a, &b]);
        relation.holds(self.flush(a), self.flush(b), test(FloatOp::Less), test(FloatOp::Equal))
    }

    pub fn less<W: Word>(self, a: W, b: W) -> W {
        self.compare(Relation(Relation::LESS), a, b)
    }

    pub fn equal<W: Word>(self, a: W, b: W) -> W {
        self.compare(Relation(Relation::EQUAL), a, b)
    }

    /// `v_min` and `v_max`: -0 is below +0, and a NaN is passed over, unless it signals in IEEE mode.
    pub fn extreme<W: Word>(self, extreme: Extreme, a: W, b: W) -> W {
        let format = self.format;
        let (a, b) = (self.flush(a), self.flush(b));
        // Floats order as signed integers do, but the other way round when both are negative.
        let a_is_less = a.less(Signed, b) ^ (a & b).sign_bit();
        let ordered = if extreme == Extreme::Min { a_is_less.select(a, b) } else { a_is_less.select(b, a) };
        let (a_is_nan, b_is_nan) = (format.is_nan(a), format.is_nan(b));
        ordered.except(a_is_nan | b_is_nan, || {
            let other = a_is_nan.select(b, a);
            let signal = |result: W, nan: W| result.except(format.is_signalling(nan), || format.quiet(nan));
            if self.ieee { signal(signal(other, b), a) } else { other }
        })
    }

    /// `v_med3`, which is `v_min3` if there is a NaN.
    pub fn median<W: Word>(self, a: W, b: W, c: W) -> W {
        let (min, max) = (|a, b| self.extreme(Extreme::Min, a, b), |a, b| self.extreme(Extreme::Max, a, b));
        let greatest = max(max(a, b), c);
        let any_nan = self.format.is_nan(a) | self.format.is_nan(b) | self.format.is_nan(c);
        max(a, b)
            .except(self.equal(greatest, b), || max(a, c))
            .except(self.equal(greatest, a), || max(b, c))
            .except(any_nan, || min(min(a, b), c))
    }

    /// `a - floor(a)`, kept below 1.
    pub fn fract<W: Word>(self, a: W) -> W {
        let (fraction, one) = (self.sub(a, self.round(Rounding::Down, a)), self.format.power_of_two(0));
        fraction.except(fraction.is(one), || a.like(one - 1))
    }

    /// `a` times 2 to the power `exponent`, a signed integer of any width, rounded once.
    pub fn scale<W: Word>(self, a: W, exponent: W) -> W {
        /// Enough to take the least denormal f64 past the greatest number, and the other way.
        const EXPONENT_WIDTH: u32 = 13;
        let exponent = match exponent.width() > EXPONENT_WIDTH {
            true => integer::saturate(Signed, exponent, Signed, EXPONENT_WIDTH),
            false => exponent,
        };
        let wide = Floats { format: Format::F64, keeps_denormals: true, ieee: self.ieee };
        wide.convert(self, wide.scale_f64(self.convert(wide, a), exponent.extend(Signed, 64)))
    }

    /// Scales in up to three steps. A step down stops short of the denormals unless the result is 0 anyway.
    fn scale_f64<W: Word>(self, mut a: W, mut exponent: W) -> W {
        let (bias, fraction_width) = (self.format.bias(), self.format.fraction_width());
        let (greatest, least) = (a.like(bias), a.like(1 - bias));
        let times_power = |a: W, power: W| self.mul(a, (power + greatest) << a.like(fraction_width));
        for _ in 0..2 {
            let (above, below) = (greatest.less(Signed, exponent), exponent.less(Signed, least));
            let step = above.select(greatest, least + a.like(fraction_width + 1));
            a = a.except(above | below, || times_power(a, step));
            exponent = exponent.except(above | below, || exponent - step);
        }
        times_power(a, integer::max(Signed, integer::min(Signed, exponent, greatest), least))
    }

    /// `a` in the format of `to`. A NaN keeps its sign and the top of its payload.
    pub fn convert<W: Word>(self, to: Floats, a: W) -> W {
        let (from, format) = (self.format, to.format);
        if from == format {
            return to.canonicalize(self.flush(a));
        }
        to.flush(W::float(FloatOp::Convert(format), from, &[&self.flush(a)])).except(from.is_nan(a), || {
            let kept = from.fraction_width().min(format.fraction_width());
            let payload = a.bits(from.fraction_width() - kept, kept);
            let nan = a.constant(format.width(), format.infinity().into());
            format.with_sign(format.quiet(nan.with_bits(format.fraction_width() - kept, payload)), a.sign_bit())
        })
    }

    pub fn convert_toward_zero<W: Word>(self, to: Floats, a: W) -> W {
        let exact = to.keeping_denormals(true);
        let nearest = self.convert(exact, a);
        let too_far = self.less(self.format.abs(a), self.format.abs(exact.convert(self, nearest)));
        to.flush(nearest - too_far.to_width(nearest.width()))
    }

    pub fn of_integer<W: Word>(self, sign: Sign, a: W) -> W {
        W::float(FloatOp::FromInt(sign), self.format, &[&a])
    }

    /// `a` rounded toward zero and saturated, or 0 for a NaN; and whether it fits as it is.
    pub fn to_integer<W: Word>(self, sign: Sign, width: u32, a: W) -> (W, W) {
        let format = self.format;
        let whole = W::float(FloatOp::Round(Rounding::TowardZero), format, &[&a]);
        let limit = a.like(format.power_of_two(width as i32 - i32::from(sign == Signed)));
        let magnitude = format.abs(whole);
        let is_least = match sign {
            Signed => magnitude.equals(limit) & a.sign_bit() & !format.is_infinite(a),
            Unsigned => magnitude.is(0),
        };
        let in_range = magnitude.less(Unsigned, limit);
        let fits = is_least | if sign == Signed { in_range } else { in_range & !a.sign_bit() };
        let value = W::float(FloatOp::ToInt(sign, width), format, &[&a]);
        let (least, greatest) = integer::range(sign, width);
        let saturated =
            || a.sign_bit().select(value.like(least), value.like(greatest)).except(format.is_nan(a), || value.like(0));
        (value.except(!fits, saturated), fits)
    }
}

/// Bits 0 and 1 of `classes` are for signalling and quiet NaNs, and the next eight run from -inf to +inf.
pub fn is_in_class<W: Word>(format: Format, a: W, classes: W) -> W {
    let by_sign = |from_zero: u32| a.sign_bit().select(classes.bit(5 - from_zero), classes.bit(6 + from_zero));
    by_sign(2)
        .except(format.is_tiny(a), || format.is_zero(a).select(by_sign(0), by_sign(1)))
        .except(format.is_infinite(a), || by_sign(3))
        .except(format.is_nan(a), || format.is_signalling(a).select(classes.bit(0), classes.bit(1)))
}

/// C's `frexp`: a significand from 0.5 up to 1, and an exponent of 32 bits. A zero, infinity or NaN has exponent 0.
pub fn split<W: Word>(floats: Floats, a: W) -> (W, W) {
    let (format, a) = (floats.format, floats.flush(a));
    let (fraction_width, tiny) = (format.fraction_width(), format.is_tiny(a));
    let normal = a.except(tiny, || floats.mul(a, a.like(format.power_of_two(fraction_width as i32))));
    let (biased, half) = (format.exponent(normal), format.bias() - 1);
    let exponent = biased - tiny.select(biased.like(half + fraction_width as i32), biased.like(half));
    let significand = normal.with_bits(fraction_width, biased.like(half).low(format.exponent_width()));
    let special = format.is_zero(a) | format.is_infinite(a) | format.is_nan(a);
    (special.select(a, significand), special.select(exponent.like(0), exponent))
}

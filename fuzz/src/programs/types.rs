//! The types of generated values, and their constants.

use std::fmt;

use crate::Random;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Int,
    Float,
    BFloat,
}

/// A scalar, or a vector of several `lanes` of `bits` each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub bits: usize,
    pub lanes: usize,
}

pub const I1: Type = Type::int(1);
pub const I8: Type = Type::int(8);
pub const I16: Type = Type::int(16);
pub const I32: Type = Type::int(32);
pub const I64: Type = Type::int(64);
pub const F16: Type = Type { kind: Kind::Float, bits: 16, lanes: 1 };
pub const F32: Type = Type { bits: 32, ..F16 };
pub const F64: Type = Type { bits: 64, ..F16 };
pub const BF16: Type = Type { kind: Kind::BFloat, ..F16 };

const COMMON: [Type; 14] = [I1, I8, I16, I16, I32, I32, I32, I64, I64, F16, F16, F32, F32, F64];
const RARE: [Type; 8] =
    [BF16, BF16, Type::int(4), Type::int(7), Type::int(24), Type::int(33), Type::int(48), Type::int(128)];

impl Type {
    pub const fn int(bits: usize) -> Self {
        Self { kind: Kind::Int, bits, lanes: 1 }
    }

    /// Any type of at most 256 bits.
    pub fn random(random: &mut Random) -> Self {
        let element = if random.one_in(8) { random.pick(&RARE) } else { random.pick(&COMMON) };
        element.times(random.pick(&[1, 1, 1, 1, 1, 1, 2, 2, 2, 3, 4, 4, 8]).min(256 / element.bits))
    }

    pub const fn times(self, lanes: usize) -> Self {
        Self { lanes, ..self }
    }

    pub fn element(self) -> Self {
        self.times(1)
    }

    /// The type of a comparison's result.
    pub fn truth(self) -> Self {
        I1.times(self.lanes)
    }

    pub fn is_int(self) -> bool {
        self.kind == Kind::Int
    }

    pub fn width(self) -> usize {
        self.bits * self.lanes
    }

    pub fn bytes(self) -> usize {
        self.width() / 8
    }

    /// The type itself, or a wider one if it would leave padding in memory.
    pub fn stored(self) -> Self {
        let fits = self.bits.is_multiple_of(8) && (self.lanes == 1 || self.bits.is_power_of_two());
        if fits { self } else { Self { bits: self.bits.next_power_of_two().max(8), ..self } }
    }

    /// Whether it may be stored or passed. LLVM 22 gets that wrong for such vectors as `<4 x i24>` and `<2 x i33>`.
    pub fn is_portable(self) -> bool {
        self.lanes == 1 || self.bits.is_power_of_two()
    }

    /// As the name of an intrinsic spells it.
    pub fn suffix(self) -> String {
        let letters = ["i", "f", "bf"][self.kind as usize];
        if self.lanes == 1 {
            format!("{letters}{}", self.bits)
        } else {
            format!("v{}{letters}{}", self.lanes, self.bits)
        }
    }

    /// The type with this [`suffix`](Self::suffix).
    pub fn named(suffix: &str) -> Self {
        let number = |digits: &str| digits.parse().expect("it names a type");
        match suffix.strip_prefix('v').map(|rest| rest.split_at(rest.find(char::is_alphabetic).unwrap_or(0))) {
            Some((lanes, element)) => Self::named(element).times(number(lanes)),
            None if suffix == "bf16" => BF16,
            None if suffix.starts_with('f') => Self { bits: number(&suffix[1..]), ..F16 },
            None => Self::int(number(&suffix[1..])),
        }
    }

    /// Whether these bits of one lane are a NaN.
    pub fn is_nan(self, bits: u64) -> bool {
        let infinity = match self.element() {
            F16 => 0x7c00,
            BF16 => 0x7f80,
            F32 => 0x7f80_0000,
            F64 => 0x7ff << 52,
            _ => return false,
        };
        bits & (u64::MAX >> (65 - self.bits)) > infinity
    }

    /// A constant with this text in every lane.
    pub fn splat(self, lane: impl fmt::Display) -> String {
        if self.lanes == 1 { lane.to_string() } else { format!("splat ({} {lane})", self.element()) }
    }

    /// The low bits of `value` in every lane.
    pub fn number(self, value: i128) -> String {
        self.splat(self.wrap(value))
    }

    /// The low bits of `value`, as a signed number.
    pub fn wrap(self, value: i128) -> i128 {
        value << (128 - self.bits) >> (128 - self.bits)
    }

    /// A constant that is likely to sit at the edge of some rule.
    pub fn constant(self, random: &mut Random) -> String {
        if self.lanes > 1 && random.one_in(2) {
            let element = self.element();
            let lanes: Vec<_> = (0..self.lanes).map(|_| format!("{element} {}", element.constant(random))).collect();
            return format!("<{}>", lanes.join(", "));
        }
        if !self.is_int() {
            let plain = ["0.0", "-0.0", "1.0", "1.0", "-1.0", "2.0", "-2.0", "4.0", "0.5", "3.25", "-1000.0", "255.0"];
            let special = ["0x7FF0000000000000", "0xFFF0000000000000", "0x7FF8000000000000", "0x3EF0000000000000"];
            return self.splat(if random.one_in(12) { random.pick(&special) } else { random.pick(&plain) });
        }
        let power = 1_i128 << random.below(self.bits);
        self.number(match random.below(8) {
            0 => power,
            1 => power.wrapping_sub(1),
            2 => power.wrapping_neg(),
            3 => i128::from(random.bits()) << 64 | i128::from(random.bits()),
            4 => random.pick(&[0xff, 0xff, 0xff00, 0xffff, 0xffff, 0xff_0000, 0xff_ffff, 0xffff_0000, 0xffff_ffff]),
            _ => random.pick(&[0, 1, 1, 2, 3, 7, 8, 10, 16, 24, 32, 64, 65, -1, -1, -16, -17]),
        })
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Type { lanes: 2.., .. } => write!(f, "<{} x {}>", self.lanes, self.element()),
            F16 => f.write_str("half"),
            BF16 => f.write_str("bfloat"),
            F32 => f.write_str("float"),
            F64 => f.write_str("double"),
            _ => write!(f, "i{}", self.bits),
        }
    }
}

//! The types of a matrix's elements.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use crate::Bits;
use crate::concrete::each;
use crate::minifloat::Minifloat;
use crate::wave::{LANES, Lanes};

/// The formats, as the modifiers of an f8f6f4 product number them.
pub const FORMATS: [&str; 5] = ["fp8", "bf8", "fp6", "bf6", "fp4"];

/// The fraction bits of an f32 that xf32 drops.
const XF32_DROPPED: u32 = 13;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    F64,
    F32,
    /// An f32 whose fraction is cut to ten bits.
    Xf32,
    F16,
    Bf16,
    Small(Minifloat),
    Int {
        bits: usize,
        signed: bool,
    },
}

impl Element {
    /// The type that a word of a mnemonic names. `signed` settles an `iu8` or an `iu4`.
    pub fn named(word: &str, signed: bool, is_ocp: bool) -> Option<Self> {
        Some(match word {
            "f64" => Self::F64,
            "f32" => Self::F32,
            "xf32" => Self::Xf32,
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            _ if let Some(small) = Minifloat::named(word, is_ocp) => Self::Small(small),
            _ if let Some(bits) = word.strip_prefix("iu") => Self::Int { bits: bits.parse().ok()?, signed },
            _ => Self::Int { bits: word.strip_prefix('i')?.parse().ok()?, signed: true },
        })
    }

    pub fn bits(self) -> usize {
        match self {
            Self::F64 => 64,
            Self::F32 | Self::Xf32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::Small(small) => small.width as usize,
            Self::Int { bits, .. } => bits,
        }
    }

    /// The numbers that have these bits. An f64 holds every one exactly.
    #[inline(always)]
    pub fn values(self, codes: &Lanes) -> [f64; LANES] {
        let single = |bits: u64| f64::from(f32::from_bits(bits as u32));
        match self {
            Self::F64 => each(|lane| f64::from_bits(codes[lane])),
            Self::F32 => each(|lane| single(codes[lane])),
            Self::Xf32 => each(|lane| single(codes[lane] >> XF32_DROPPED << XF32_DROPPED)),
            Self::F16 => {
                let (halves, mut singles): ([_; LANES], _) =
                    (each(|lane| f16::from_bits(codes[lane] as u16)), [0.0; LANES]);
                halves.convert_to_f32_slice(&mut singles);
                each(|lane| singles[lane].into())
            }
            Self::Bf16 => each(|lane| single(codes[lane] << 16)),
            Self::Small(small) => {
                small.decode(Bits::<u64, LANES>::from_fn(64, |lane| codes[lane].into())).lanes().map(f64::from_bits)
            }
            Self::Int { bits, signed: true } => {
                each(|lane| ((codes[lane] as i32) << (32 - bits) >> (32 - bits)).into())
            }
            Self::Int { .. } => each(|lane| (codes[lane] as u32).into()),
        }
    }

    /// The bits of the results that are nearest to `values`.
    #[inline(always)]
    pub fn round(self, values: &[f64; LANES], saturates: bool) -> Lanes {
        match self {
            Self::F64 => each(|lane| values[lane].to_bits()),
            Self::F16 => each(|lane| f16::from_f64(values[lane]).to_bits().into()),
            Self::Bf16 => each(|lane| bf16::from_f64(values[lane]).to_bits().into()),
            Self::Int { .. } if saturates => each(|lane| values[lane] as i32 as u64),
            Self::Int { .. } => each(|lane| values[lane] as i64 as u64),
            _ => each(|lane| (values[lane] as f32).to_bits().into()),
        }
    }
}

/// The power of two that a scale's byte stands for.
pub fn scale(byte: u64) -> f64 {
    const BIAS: i32 = 127;
    if byte == u8::MAX.into() { f64::NAN } else { libm::ldexp(1.0, byte as i32 - BIAS) }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The limits that OCP's specifications and AMD's table of FNUZ formats give.
    #[test]
    fn small_floats_have_their_published_limits() {
        let ocp = FORMATS.map(|name| Element::named(name, true, true).unwrap());
        let fnuz = ["fp8", "bf8"].map(|name| Element::named(name, true, false).unwrap());
        let limits = [
            (2f64.powi(-9), 448.0, 2),
            (2f64.powi(-16), 57344.0, 8),
            (0.125, 7.5, 0),
            (0.0625, 28.0, 0),
            (0.5, 6.0, 0),
            (2f64.powi(-10), 240.0, 1),
            (2f64.powi(-17), 57344.0, 1),
        ];
        for (element, (least, greatest, specials)) in ocp.into_iter().chain(fnuz).zip(limits) {
            let value = |code| element.values(&[code; LANES])[0];
            let (finite, others): (Vec<_>, Vec<_>) =
                (0..1 << element.bits()).map(value).partition(|value| value.is_finite());
            let found = (value(1), finite.into_iter().fold(0.0, f64::max), others.len());
            assert_eq!(found, (least, greatest, specials), "{element:?}");
        }
    }
}

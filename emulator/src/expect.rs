//! Comparing a buffer with the array that it should hold.

use half::{bf16, f16};

use crate::error::{Error, Result};
use crate::launch::Outcome;

/// How the bytes of an array are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Element {
    /// An integer of this many bytes, from 1 to 8.
    Signed(usize),
    /// An integer of this many bytes, from 1 to 8.
    Unsigned(usize),
    F16,
    Bf16,
    F32,
    F64,
}

impl Element {
    /// Its size in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::Signed(size) | Self::Unsigned(size) => size,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }

    fn float(self, bits: u64) -> Option<f64> {
        match self {
            Self::Signed(_) | Self::Unsigned(_) => None,
            Self::F16 => Some(f16::from_bits(bits as u16).into()),
            Self::Bf16 => Some(bf16::from_bits(bits as u16).into()),
            Self::F32 => Some(f32::from_bits(bits as u32).into()),
            Self::F64 => Some(f64::from_bits(bits)),
        }
    }

    fn show(self, bits: u64) -> String {
        match (self, self.float(bits)) {
            (Self::F64, Some(value)) => format!("{value:?}"),
            (_, Some(value)) => format!("{:?}", value as f32),
            (Self::Signed(size), _) => ((bits << (64 - 8 * size)) as i64 >> (64 - 8 * size)).to_string(),
            _ => bits.to_string(),
        }
    }
}

impl std::fmt::Display for Element {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Signed(size) => write!(f, "i{}", 8 * size),
            Self::Unsigned(size) => write!(f, "u{}", 8 * size),
            Self::Bf16 => f.write_str("bf16"),
            Self::F16 | Self::F32 | Self::F64 => write!(f, "f{}", 8 * self.size()),
        }
    }
}

/// What a buffer argument should hold after a launch.
#[derive(Clone, Debug, PartialEq)]
pub struct Expectation {
    /// The argument's number, from 0.
    pub argument: usize,
    /// Where the expected array comes from, for messages.
    pub source: String,
    /// The array's element type.
    pub element: Element,
    /// The array.
    pub bytes: Vec<u8>,
    /// A float may be off by this much of the expected value, plus `atol`.
    pub rtol: f64,
    /// The absolute part of the tolerance.
    pub atol: f64,
}

impl Expectation {
    /// How many elements it checks.
    pub fn elements(&self) -> usize {
        self.bytes.len() / self.element.size()
    }

    /// Checks the buffer, and names the first wrong element if there is one.
    pub fn check(&self, outcome: &Outcome) -> Result<()> {
        let Self { argument, source, element, .. } = self;
        let buffer = outcome.buffers.get(*argument).and_then(Option::as_deref);
        let Some(buffer) = buffer.filter(|buffer| buffer.len() == self.bytes.len()) else {
            let size = self.bytes.len();
            return Err(Error::Mismatch(format!(
                "argument {argument} is not a buffer of {size} bytes, as {source} is"
            )));
        };
        let pairs =
            buffer.chunks(element.size()).map(little_endian).zip(self.bytes.chunks(element.size()).map(little_endian));
        let mut wrong = pairs.enumerate().filter(|&(_, (got, want))| !self.accepts(got, want));
        let Some((index, (got, want))) = wrong.next() else { return Ok(()) };
        Err(Error::Mismatch(format!(
            "argument {argument} differs from {source} in {} of {} elements; the first is [{index}]: got {}, expected {}",
            1 + wrong.count(),
            self.elements(),
            element.show(got),
            element.show(want),
        )))
    }

    fn accepts(&self, got: u64, want: u64) -> bool {
        match self.element.float(got).zip(self.element.float(want)) {
            None => got == want,
            Some((got, want)) if got.is_finite() && want.is_finite() => {
                (got - want).abs() <= self.atol + self.rtol * want.abs()
            }
            Some((got, want)) => got == want || got.is_nan() && want.is_nan(),
        }
    }
}

/// The number in up to eight bytes.
pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
}

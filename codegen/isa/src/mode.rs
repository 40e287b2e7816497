//! The floating-point settings of the MODE register.

/// How a wave computes with floats. Rounding is always to nearest, ties to even.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatMode {
    /// Signalling NaNs are quieted as IEEE 754-2008 says, and `omod` is ignored.
    pub ieee: bool,
    /// `clamp` turns a NaN into 0.
    pub dx10_clamp: bool,
    /// Denormal f32 operands and results are kept, not flushed to a zero of their sign.
    pub denormals32: bool,
    /// The same for f16 and f64.
    pub denormals16_64: bool,
}

impl Default for FloatMode {
    fn default() -> Self {
        Self { ieee: true, dx10_clamp: true, denormals32: true, denormals16_64: true }
    }
}

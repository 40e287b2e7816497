//! MFMA and SMFMAC: `D = A * B + C` on matrices spread over the lanes of a wave.
//!
//! With `size` rows and columns, lane `l` holds part of row `l % size` of A and of column `l % size` of B, and both
//! hold the same stretch of K. It holds column `l % size` of C and D, in runs of four rows.

use half::{bf16, f16};
use wavelift_isa::{Operand, Reg};

use super::registers::Registers;
use crate::shuffle::LANES;

/// The type of the elements of A and B.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Input {
    F32,
    F16,
    Bf16,
    I8,
}

/// One matrix instruction.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Shape {
    name: &'static str,
    /// The rows, and the columns, of D.
    size: usize,
    /// K.
    depth: usize,
    input: Input,
    /// How long it holds the matrix pipe, in units of four cycles.
    pub passes: u8,
}

const fn shape(name: &'static str, size: usize, depth: usize, input: Input, passes: u8) -> Shape {
    Shape { name, size, depth, input, passes }
}

const SHAPES: &[Shape] = &[
    shape("v_mfma_f32_16x16x4_f32", 16, 4, Input::F32, 8),
    shape("v_mfma_f32_32x32x2_f32", 32, 2, Input::F32, 16),
    shape("v_mfma_f32_16x16x16_f16", 16, 16, Input::F16, 4),
    shape("v_mfma_f32_32x32x8_f16", 32, 8, Input::F16, 8),
    shape("v_mfma_f32_16x16x16_bf16", 16, 16, Input::Bf16, 4),
    shape("v_mfma_f32_32x32x8_bf16", 32, 8, Input::Bf16, 8),
    shape("v_mfma_i32_16x16x32_i8", 16, 32, Input::I8, 4),
    shape("v_mfma_i32_32x32x16_i8", 32, 16, Input::I8, 8),
    shape("v_smfmac_f32_16x16x32_f16", 16, 32, Input::F16, 4),
    shape("v_smfmac_f32_32x32x16_f16", 32, 16, Input::F16, 8),
    shape("v_smfmac_f32_16x16x32_bf16", 16, 32, Input::Bf16, 4),
    shape("v_smfmac_f32_32x32x16_bf16", 32, 16, Input::Bf16, 8),
];

/// The most elements of A or B in one lane.
const MOST_PER_LANE: usize = 8;
const ROWS_PER_RUN: usize = 4;

impl Shape {
    pub(super) fn named(name: &str) -> Option<&'static Self> {
        SHAPES.iter().find(|shape| shape.name == name)
    }

    /// Whether A holds only two of every four elements, and a third operand says which.
    pub(super) fn is_sparse(&self) -> bool {
        self.name.starts_with("v_smfmac")
    }

    /// Whether it runs on the XDL unit, whose hazards differ from those of the f32 unit.
    pub(super) fn is_xdl(&self) -> bool {
        self.input != Input::F32
    }

    /// Runs on every lane, whatever EXEC holds. `index_byte` picks the byte of a sparse instruction's index operand.
    /// Each sum is formed in f64 and rounded once.
    pub(super) fn execute(&self, registers: &mut Registers, result: Reg, [a, b, third]: [Operand; 3], index_byte: u8) {
        let (groups, per_lane) = (LANES / self.size, self.depth * self.size / LANES);
        let dense = |operand, lane| self.elements(registers, operand, lane, per_lane);
        let a: [_; LANES] = std::array::from_fn(|lane| {
            if !self.is_sparse() {
                return dense(a, lane);
            }
            let indices = registers.dword(third, 0, lane) >> (8 * index_byte);
            let mut spread = [0.0; MOST_PER_LANE];
            for (n, value) in self.elements(registers, a, lane, per_lane / 2)[..per_lane / 2].iter().enumerate() {
                spread[n / 2 * 4 + (indices >> (2 * n) & 3) as usize] += value;
            }
            spread
        });
        let b: [_; LANES] = std::array::from_fn(|lane| dense(b, lane));

        let addend = if self.is_sparse() { Operand::Reg(result) } else { third };
        let element = |item: usize, lane: usize| {
            let row = (item / ROWS_PER_RUN * groups + lane / self.size) * ROWS_PER_RUN + item % ROWS_PER_RUN;
            let pairs = (0..LANES).step_by(self.size).map(|first| (&a[first + row], &b[first + lane % self.size]));
            let sum: f64 = pairs.map(|(a, b)| (0..per_lane).map(|k| a[k] * b[k]).sum::<f64>()).sum();
            let c = registers.dword(addend, if let Operand::Const(_) = addend { 0 } else { item }, lane);
            match self.input {
                Input::I8 => c.wrapping_add_signed(sum as i32),
                _ => ((sum + f64::from(f32::from_bits(c))) as f32).to_bits(),
            }
        };
        let rows: Vec<_> =
            (0..result.dwords.into()).map(|item| std::array::from_fn(|lane| element(item, lane))).collect();
        registers.rows_mut(result).copy_from_slice(&rows);
    }

    fn elements(&self, registers: &Registers, operand: Operand, lane: usize, count: usize) -> [f64; MOST_PER_LANE] {
        let bits = |n: usize, per_dword: usize| {
            registers.dword(operand, n / per_dword, lane) >> (n % per_dword * 32 / per_dword)
        };
        std::array::from_fn(|n| match self.input {
            _ if n >= count => 0.0,
            Input::F32 => f32::from_bits(bits(n, 1)).into(),
            Input::F16 => f16::from_bits(bits(n, 2) as u16).into(),
            Input::Bf16 => bf16::from_bits(bits(n, 2) as u16).into(),
            Input::I8 => (bits(n, 4) as i8).into(),
        })
    }
}

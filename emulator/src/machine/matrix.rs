//! MFMA, SMFMAC and WMMA: `D = A * B + C` on matrices spread over the lanes of a wave.
//!
//! With `size` rows and columns, lane `l` holds part of row `l % size` of A and of column `l % size` of B, and both
//! hold the same stretch of K; on GFX11 that is all of K. It holds column `l % size` of C and D, in runs of rows.

use half::{bf16, f16};
use wavelift_isa::{Family, Feature, Inst, Operand, Reg, Target, field};

use super::registers::Registers;
use super::site::unmodelled;
use crate::error::Fault;

/// The type of a matrix's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Element {
    F32,
    F16,
    Bf16,
    Int { bits: usize, signed: bool },
}

/// One matrix instruction.
#[derive(Debug)]
pub(super) struct Product {
    /// The rows, and the columns, of D.
    size: usize,
    /// K.
    depth: usize,
    /// The elements of A and of B.
    inputs: [Element; 2],
    output: Element,
    family: Family,
    /// If A holds only two of every four elements, the byte of the third operand that says which.
    index_byte: Option<u64>,
    /// The bit at which GFX11 keeps a 16-bit element of C and D.
    output_shift: usize,
    saturates: bool,
    /// How long it holds the matrix pipe, in units of four cycles.
    pub passes: u8,
}

/// The most elements of A or B in one lane.
const MOST_PER_LANE: usize = 16;
/// Longer sparse products lay their indices out in another way.
const MOST_SPARSE_PER_LANE: usize = 8;
/// The bit of `op_sel` that chooses the half for C and D.
const OP_SEL_ACCUMULATOR: u64 = 1 << 2;

impl Product {
    pub(super) fn new(inst: &Inst, target: &Target) -> Result<Self, Fault> {
        let product = Self::parse(inst, target).ok_or_else(|| unmodelled("this matrix shape"))?;
        if target.family() == Family::Gfx9 && inst.mods != field::ABID.of(product.index_byte.unwrap_or(0)) {
            return Err(unmodelled("broadcasts between the blocks or lanes of a matrix"));
        }
        Ok(product)
    }

    /// Reads a name such as `v_mfma_f32_16x16x4_f32`. One with several blocks has their count in place of the type.
    fn parse(inst: &Inst, target: &Target) -> Option<Self> {
        let ["v", kind, output, shape, input, ..] = inst.opcode.info().name.split('_').collect::<Vec<_>>()[..] else {
            return None;
        };
        let sizes: Vec<usize> = shape.split('x').map(str::parse).collect::<Result<_, _>>().ok()?;
        let (size, depth, lanes) = (sizes[0], *sizes.get(2)?, target.wave_size() as usize);
        let is_signed = |operand: u32| field::NEG.get(inst.mods) >> operand & 1 != 0;
        let inputs = [Element::parse(input, is_signed(0))?, Element::parse(input, is_signed(1))?];
        let index_byte = (kind == "smfmac").then(|| field::ABID.get(inst.mods) % 4);
        if index_byte.is_some() && depth * size / lanes > MOST_SPARSE_PER_LANE {
            return None;
        }
        let full_rate = inputs[0] != Element::F32 && target.has(Feature::HasSparseMatrices);
        Some(Self {
            size,
            depth,
            inputs,
            output: Element::parse(output, true)?,
            family: target.family(),
            index_byte,
            output_shift: if field::OP_SEL.get(inst.mods) & OP_SEL_ACCUMULATOR != 0 { 16 } else { 0 },
            saturates: field::CLAMP.is_set(inst.mods),
            passes: size as u8 / if full_rate || target.family() == Family::Gfx12 { 4 } else { 2 },
        })
    }

    /// Whether it runs on the XDL unit, whose hazards differ from those of the f32 unit from gfx942 on.
    pub(super) fn is_xdl(&self) -> bool {
        self.inputs[0] != Element::F32
    }

    /// Runs on every lane, whatever EXEC holds. Each sum is formed in f64 and rounded once.
    pub(super) fn execute(
        &self,
        registers: &mut Registers,
        result: Reg,
        [a, b, third]: [Operand; 3],
    ) -> Result<(), Fault> {
        let (size, lanes) = (self.size, registers.lanes);
        let groups = lanes / size;
        let (holders, rows_per_run) = match self.family {
            Family::Gfx9 => (groups, 4),
            Family::Gfx11 => (1, 1),
            Family::Gfx12 => (groups, 8),
        };
        let per_lane = self.depth / holders;
        let factor = |operand, element: Element, lane| -> [f64; MOST_PER_LANE] {
            let value = |n: usize| {
                element.value(registers.dword(operand, n * element.bits() / 32, lane) >> (n * element.bits() % 32))
            };
            std::array::from_fn(|n| if n < per_lane { value(n) } else { 0.0 })
        };
        let spread = |lane| {
            let given = factor(a, self.inputs[0], lane);
            let Some(index_byte) = self.index_byte else { return given };
            let (indices, mut spread) = (registers.dword(third, 0, lane) >> (8 * index_byte), [0.0; MOST_PER_LANE]);
            (0..per_lane / 2).for_each(|n| spread[n / 2 * 4 + (indices >> (2 * n) & 3) as usize] += given[n]);
            spread
        };
        let a: Vec<_> = (0..lanes).map(spread).collect();
        let b: Vec<_> = (0..lanes).map(|lane| factor(b, self.inputs[1], lane)).collect();
        let repeats = |matrix: &[[f64; MOST_PER_LANE]], lane: usize| {
            matrix[lane].map(f64::to_bits) == matrix[lane % size].map(f64::to_bits)
        };
        if holders == 1 && !(size..lanes).all(|lane| repeats(&a, lane) && repeats(&b, lane)) {
            return Err(unmodelled("a WMMA whose factors differ between the rows of the wave"));
        }

        let addend = if self.index_byte.is_some() { Operand::Reg(result) } else { third };
        let (mut rows, bits) = (registers.rows(result).to_vec(), self.output.bits());
        for (item, lane) in (0..size / groups).flat_map(|item| (0..lanes).map(move |lane| (item, lane))) {
            let row = (item / rows_per_run * groups + lane / size) * rows_per_run + item % rows_per_run;
            let pairs = (0..holders).map(|holder| (&a[holder * size + row], &b[holder * size + lane % size]));
            let sum: f64 = pairs.map(|(a, b)| (0..per_lane).map(|k| a[k] * b[k]).sum::<f64>()).sum();
            let at =
                if self.family == Family::Gfx11 && bits == 16 { 32 * item + self.output_shift } else { bits * item };
            let c =
                registers.dword(addend, if let Operand::Const(_) = addend { 0 } else { at / 32 }, lane) >> (at % 32);
            let (dword, mask) = (&mut rows[at / 32][lane], u32::MAX >> (32 - bits) << (at % 32));
            *dword = *dword & !mask | self.output.round(sum + self.output.value(c), self.saturates) << (at % 32);
        }
        registers.rows_mut(result).copy_from_slice(&rows);
        Ok(())
    }
}

impl Element {
    fn parse(word: &str, signed: bool) -> Option<Self> {
        Some(match word {
            "f32" => Self::F32,
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            _ if let Some(bits) = word.strip_prefix("iu") => Self::Int { bits: bits.parse().ok()?, signed },
            _ => Self::Int { bits: word.strip_prefix('i')?.parse().ok()?, signed: true },
        })
    }

    fn bits(self) -> usize {
        match self {
            Self::F32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::Int { bits, .. } => bits,
        }
    }

    /// The number in the low bits of `word`.
    fn value(self, word: u32) -> f64 {
        let unused = 32 - self.bits();
        match self {
            Self::F32 => f32::from_bits(word).into(),
            Self::F16 => f16::from_bits(word as u16).into(),
            Self::Bf16 => bf16::from_bits(word as u16).into(),
            Self::Int { signed: true, .. } => ((word << unused) as i32 >> unused).into(),
            Self::Int { .. } => (word << unused >> unused).into(),
        }
    }

    fn round(self, value: f64, saturates: bool) -> u32 {
        match self {
            Self::F32 => (value as f32).to_bits(),
            Self::F16 => f16::from_f64(value).to_bits().into(),
            Self::Bf16 => bf16::from_f64(value).to_bits().into(),
            Self::Int { .. } if saturates => value as i32 as u32,
            Self::Int { .. } => value as i64 as u32,
        }
    }
}

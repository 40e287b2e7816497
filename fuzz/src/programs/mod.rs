//! Random kernels whose results are defined, as LLVM IR text.
//!
//! Rules are checked one by one elsewhere. These programs reach what lies between them. A program is a list of steps,
//! each a seed for one statement or for the start or end of a branch, loop or function. Every list is a valid program,
//! and a step means much the same without the others, so a failure shrinks by dropping steps.

mod arithmetic;
mod buffers;
mod control;
mod idioms;
mod lanes;
mod memory;
mod recipes;
mod types;
mod writer;

use std::sync::LazyLock;

use wavelift::Target;

use crate::Random;

/// The size of the buffer that programs read.
const INPUT_BYTES: usize = 4096;

/// What a program must know of the processor that it is for.
#[derive(Clone, Copy, Debug)]
pub struct Machine {
    /// The name for `--mcpu`.
    pub processor: &'static str,
    /// The features for `--mattr`.
    pub features: &'static str,
    wave_size: usize,
    /// The last dword of a raw buffer's resource.
    buffer_flags: u32,
    products: &'static [lanes::Product],
}

/// Processors of every family, with each size of wave.
pub const MACHINES: [Machine; 10] = {
    const GFX9: Machine =
        Machine { processor: "gfx900", features: "-xnack", wave_size: 64, buffer_flags: 0x2_7000, products: &[] };
    const WAVE64: Machine = Machine { features: "+wavefrontsize64", buffer_flags: 0x3101_6000, ..GFX9 };
    const WAVE32: Machine = Machine { features: "+wavefrontsize32", wave_size: 32, ..WAVE64 };
    [
        GFX9,
        Machine { processor: "gfx90a", features: "+xnack", products: lanes::CDNA2, ..GFX9 },
        Machine { processor: "gfx942", products: lanes::CDNA3, ..GFX9 },
        Machine { processor: "gfx942", features: "+xnack", products: lanes::CDNA3, ..GFX9 },
        Machine { processor: "gfx950", products: lanes::CDNA3, ..GFX9 },
        Machine { processor: "gfx1100", products: lanes::RDNA3_WAVE32, ..WAVE32 },
        Machine { processor: "gfx1100", products: lanes::RDNA3_WAVE64, ..WAVE64 },
        Machine { processor: "gfx1150", products: lanes::RDNA3_WAVE32, ..WAVE32 },
        Machine { processor: "gfx1200", products: lanes::RDNA4_WAVE32, ..WAVE32 },
        Machine { processor: "gfx1201", products: lanes::RDNA4_WAVE64, ..WAVE64 },
    ]
};

impl Machine {
    /// The processor with its features.
    pub fn target(&self) -> Target {
        Target::parse(self.processor).and_then(|it| it.with_features(self.features)).expect("the machine exists")
    }
}

/// A kernel `@random(ptr %out, ptr %in, i32 %a, i64 %b)`.
pub struct Program {
    /// The module.
    pub text: String,
    /// The same code as a compute shader of one wave. If there is one, that is what should be compiled.
    pub shader: Option<String>,
    /// The workgroups in each dimension.
    pub grid: [u32; 3],
    /// The work-items of each.
    pub block: [u32; 3],
    /// The arguments `%a` and `%b`.
    pub scalars: (u32, u64),
    /// Whether it has a call or a matrix product, which no tight register budget has room for.
    pub has_many_operands: bool,
    /// `%out` has a record for each work-item, and one that they share.
    record_bytes: usize,
    /// The offset in a record, and the type, of each `%result.N`.
    results: Vec<(usize, types::Type)>,
}

impl Program {
    /// The program of these steps. `style` decides what holds for all of them, such as the favoured types.
    pub fn new(machine: Machine, style: u64, steps: &[u64]) -> Self {
        writer::write(machine, style, steps)
    }

    /// The size of `%out`, which starts as zeros.
    pub fn output_bytes(&self) -> usize {
        (self.grid.iter().chain(&self.block).product::<u32>() as usize + 1) * self.record_bytes
    }

    /// What `%in` holds for every program: small numbers, floats of ordinary size, edge cases and noise.
    pub fn input() -> Vec<u8> {
        static INPUT: LazyLock<Vec<u8>> = LazyLock::new(Program::make_input);
        INPUT.clone()
    }

    fn make_input() -> Vec<u8> {
        const EXPONENT: u16 = 0x7c00;
        /// The bits that make a NaN quiet, in the top half of an f16, a bf16 or f32, and an f64.
        const QUIET: u16 = 0x0248;
        let mut random = Random::new(0);
        let halves = (0..INPUT_BYTES / 2).map(|_| {
            let noise = random.bits() as u16;
            let edge = random.pick(&[0x8000, 0xffff, 0x7fff, 0x3c00, 0x3f80, EXPONENT]);
            let half =
                random.pick(&[0, 0, noise % 16, edge, noise, noise, noise & 0x87ff | 0x3800, noise & 0x83ff | 0x4000]);
            if half & !0x8000 > EXPONENT { half | QUIET } else { half }
        });
        halves.flat_map(u16::to_le_bytes).collect()
    }

    /// Says where two outputs first differ. Any NaN equals any other.
    pub fn difference(&self, expected: &[u8], found: &[u8]) -> Option<String> {
        (0..expected.len()).filter(|&at| expected[at] != found[at]).find_map(|at| {
            let (workitem, offset) = (at / self.record_bytes, at % self.record_bytes);
            let (place, ty, within) = match self.results.iter().rfind(|(start, _)| *start <= offset) {
                Some(&(start, ty)) => (format!("%result.{start}"), ty, offset - start),
                None => ("%own".into(), types::I8, offset),
            };
            let size = (ty.bits / 8).min(8);
            let [expected, found] = [expected, found].map(|bytes| {
                bytes[at - within % size..][..size].iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
            });
            let both_nan = ty.is_nan(expected) && ty.is_nan(found);
            (!both_nan)
                .then(|| format!("work-item {workitem} has {found:#x} for {expected:#x} at byte {within} of {place}"))
        })
    }
}

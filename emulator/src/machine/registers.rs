//! A wave's register files.

use std::fmt;

use wavelift_isa::{Family, File, Operand, Reg};

use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE, garbage};
use crate::shuffle::LANES;

const SCALAR_CODES: usize = 256;

/// `ttmp7` to `ttmp9`, in which GFX12 passes the ids of the workgroup and of the wave.
pub(super) const WAVE_IDS: Reg = Reg { file: File::Scalar, index: 115, dwords: 3 };

/// The SGPRs that a kernel may ask for. Higher operand codes name special registers.
pub(super) fn sgpr_limit(family: Family) -> u16 {
    (if family == Family::Gfx9 { Reg::FLAT_SCRATCH } else { Reg::VCC }).index.into()
}

/// The part of VCC or EXEC that a wave of `lanes` uses.
fn mask_register(whole: Reg, lanes: u32) -> Reg {
    Reg { dwords: (lanes / 32) as u8, ..whole }
}

/// Whether it is `null`, which reads as 0 and drops what is written.
#[inline]
pub(super) fn is_null(reg: Reg) -> bool {
    reg.file == File::Scalar && reg.index == Reg::NULL.index
}

/// One vector register.
pub(super) type Row = [u32; LANES];

/// The numbers of the lanes in `mask`.
#[inline]
pub(super) fn lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

#[derive(Debug)]
pub(super) struct Registers {
    /// By operand code, so VCC and EXEC are among them.
    scalar: [u32; SCALAR_CODES],
    /// The VGPRs, and behind them the AGPRs.
    vector: Vec<Row>,
    first_accumulator: usize,
    pub scc: bool,
    /// The size of the wave. The rows of a small one are half unused.
    pub lanes: usize,
}

impl Registers {
    /// Registers full of garbage, which differs with `seed`.
    pub(super) fn new(vgprs: u16, agprs: u16, lanes: usize, seed: u64) -> Self {
        let mut place = seed << 20;
        let mut next = |_| {
            place += 1;
            garbage(place)
        };
        let mut registers = Self {
            scalar: std::array::from_fn(&mut next),
            vector: (0..vgprs + agprs).map(|_| std::array::from_fn(&mut next)).collect(),
            first_accumulator: vgprs.into(),
            scc: seed.is_multiple_of(2),
            lanes,
        };
        registers.set_scalar(Reg::SHARED_BASE, SHARED_APERTURE);
        registers.set_scalar(Reg::PRIVATE_BASE, PRIVATE_APERTURE);
        registers
    }

    #[inline]
    pub(super) fn exec(&self) -> u64 {
        self.read(Operand::Reg(mask_register(Reg::EXEC, self.lanes as u32)), 0)
    }

    pub(super) fn set_exec(&mut self, mask: u64) {
        self.set_scalar(mask_register(Reg::EXEC, self.lanes as u32), mask);
    }

    #[inline]
    pub(super) fn m0(&self) -> u32 {
        self.scalar[usize::from(Reg::M0.index)]
    }

    #[inline]
    pub(super) fn vcc(&self) -> u64 {
        self.read(Operand::Reg(mask_register(Reg::VCC, self.lanes as u32)), 0)
    }

    /// Dword `n` of `operand`, as `lane` sees it. An absent operand is 0.
    #[inline]
    pub(super) fn dword(&self, operand: Operand, n: usize, lane: usize) -> u32 {
        match operand {
            Operand::Reg(reg) if n >= reg.dwords.into() || is_null(reg) => 0,
            Operand::Reg(reg) if reg.file == File::Scalar => self.scalar[usize::from(reg.index) + n],
            Operand::Reg(reg) => self.rows(reg)[n][lane],
            Operand::Const(bits) if n < 2 => (bits >> (32 * n)) as u32,
            _ => 0,
        }
    }

    /// The low 64 bits of `operand`, as `lane` sees them.
    #[inline]
    pub(super) fn read(&self, operand: Operand, lane: usize) -> u64 {
        u64::from(self.dword(operand, 0, lane)) | u64::from(self.dword(operand, 1, lane)) << 32
    }

    /// The low 64 bits of `operand` in every lane.
    #[inline]
    pub(super) fn read_lanes(&self, operand: Operand) -> [u64; LANES] {
        match operand {
            Operand::Reg(reg) if reg.file != File::Scalar => match self.rows(reg) {
                [low, high, ..] => std::array::from_fn(|lane| u64::from(low[lane]) | u64::from(high[lane]) << 32),
                rows => rows[0].map(u64::from),
            },
            _ => [self.read(operand, 0); LANES],
        }
    }

    #[inline]
    pub(super) fn rows(&self, reg: Reg) -> &[Row] {
        &self.vector[self.first_row(reg)..][..reg.dwords.into()]
    }

    #[inline]
    pub(super) fn rows_mut(&mut self, reg: Reg) -> &mut [Row] {
        let first = self.first_row(reg);
        &mut self.vector[first..][..reg.dwords.into()]
    }

    #[inline]
    pub(super) fn scalars_mut(&mut self, reg: Reg) -> &mut [u32] {
        &mut self.scalar[reg.index.into()..][..if is_null(reg) { 0 } else { reg.dwords.into() }]
    }

    /// Writes one or two scalar registers.
    #[inline]
    pub(super) fn set_scalar(&mut self, reg: Reg, bits: u64) {
        self.scalars_mut(reg).iter_mut().zip([bits, bits >> 32]).for_each(|(to, from)| *to = from as u32);
    }

    /// Writes one or two vector registers in the lanes of `mask`.
    #[inline]
    pub(super) fn set_lanes(&mut self, reg: Reg, mask: u64, values: &[u64; LANES]) {
        for (row, shift) in self.rows_mut(reg).iter_mut().zip([0, 32]) {
            lanes(mask).for_each(|lane| row[lane] = (values[lane] >> shift) as u32);
        }
    }

    #[inline]
    fn first_row(&self, reg: Reg) -> usize {
        usize::from(reg.index) + if reg.file == File::Accumulator { self.first_accumulator } else { 0 }
    }
}

/// Registers under one numbering for all files, in which the checks compare them. The default is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Span {
    start: u16,
    end: u16,
}

impl Span {
    /// How many numbers there are.
    pub(super) const NUMBERS: usize = 3 * Self::PER_FILE as usize;
    /// Room for a tuple that starts at a file's last register.
    const PER_FILE: u16 = 512;
    pub(super) const EXEC: Self = Self::of(Reg::EXEC);
    pub(super) const VCC: Self = Self::of(Reg::VCC);
    pub(super) const M0: Self = Self::of(Reg::M0);

    pub(super) const fn of(reg: Reg) -> Self {
        let start = reg.file as u16 * Self::PER_FILE + reg.index as u16;
        Self { start, end: start + reg.dwords as u16 }
    }

    pub(super) fn of_operand(operand: Operand) -> Self {
        match operand {
            Operand::Reg(reg) if !is_null(reg) => Self::of(reg),
            _ => Self::default(),
        }
    }

    /// Its lowest register.
    pub(super) fn first(self) -> Self {
        Self { end: self.end.min(self.start + 1), ..self }
    }

    #[inline]
    pub(super) fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    #[inline]
    pub(super) fn is_scalar(self) -> bool {
        self.start < Self::PER_FILE
    }

    /// A bit for each of its registers that is an SGPR, VCC or a trap temporary.
    #[inline]
    pub(super) fn sgpr_bits(self) -> u128 {
        if self.end <= Self::M0.start { (1 << self.end) - (1 << self.start) } else { 0 }
    }

    #[inline]
    pub(super) fn numbers(self) -> std::ops::Range<usize> {
        self.start.into()..self.end.into()
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = ["s", "v", "a"][usize::from(self.start / Self::PER_FILE)];
        let first = self.start % Self::PER_FILE;
        match self.end - self.start {
            _ if self.overlaps(Self::EXEC) => f.write_str("exec"),
            _ if self.overlaps(Self::VCC) => f.write_str("vcc"),
            1 => write!(f, "{file}{first}"),
            count => write!(f, "{file}[{first}:{}]", first + count - 1),
        }
    }
}

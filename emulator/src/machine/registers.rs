//! A wave's register files.

use std::fmt;
use std::ops::{BitOrAssign, Range};

use wavelift_isa::{Family, File, Operand, Reg};

use crate::memory::{PRIVATE_APERTURE, SHARED_APERTURE, fill_with_garbage};
use crate::shuffle::LANES;

const SCALAR_CODES: usize = 256;
const LINE_DWORDS: usize = 16;
const HALF: usize = LANES / 2;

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
    /// The rows of the VGPRs, and behind them those of the AGPRs, from `origin` on.
    vector: Vec<u32>,
    /// The first dword that starts a cache line of the host.
    origin: usize,
    first_accumulator: usize,
    pub scc: bool,
    /// The size of the wave. The rows of a small one are half unused.
    pub lanes: usize,
}

impl Registers {
    /// Registers full of garbage, which differs with `seed`.
    pub(super) fn new(vgprs: u16, agprs: u16, lanes: usize, seed: u64) -> Self {
        let (mut scalar, mut vector) = ([0; SCALAR_CODES], vec![0; usize::from(vgprs + agprs) * LANES + LINE_DWORDS]);
        let origin = vector.as_ptr().align_offset(size_of::<[u32; LINE_DWORDS]>()).min(LINE_DWORDS);
        fill_with_garbage(&mut scalar, (seed << 20) + 1);
        fill_with_garbage(&mut vector[origin..], (seed << 20) + 1 + SCALAR_CODES as u64);
        let mut registers =
            Self { scalar, vector, origin, first_accumulator: vgprs.into(), scc: seed.is_multiple_of(2), lanes };
        registers.set_scalar(Reg::SHARED_BASE, SHARED_APERTURE);
        registers.set_scalar(Reg::PRIVATE_BASE, PRIVATE_APERTURE);
        registers
    }

    #[inline]
    pub(super) fn exec(&self) -> u64 {
        self.mask(Reg::EXEC)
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
        self.mask(Reg::VCC)
    }

    #[inline]
    fn mask(&self, whole: Reg) -> u64 {
        self.scalar(mask_register(whole, self.lanes as u32))
    }

    /// Dword `n` of `operand`, as `lane` sees it. An absent operand is 0.
    #[inline(always)]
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
    #[inline(always)]
    pub(super) fn read(&self, operand: Operand, lane: usize) -> u64 {
        u64::from(self.dword(operand, 0, lane)) | u64::from(self.dword(operand, 1, lane)) << 32
    }

    /// The low 64 bits of scalar registers other than `null`.
    #[inline(always)]
    pub(super) fn scalar(&self, reg: Reg) -> u64 {
        let high = if reg.dwords > 1 { self.scalar[usize::from(reg.index) + 1] } else { 0 };
        u64::from(self.scalar[usize::from(reg.index)]) | u64::from(high) << 32
    }

    /// Dword `n` of `operand` in every lane.
    #[inline(always)]
    pub(super) fn row(&self, operand: Operand, n: usize) -> Row {
        match operand {
            Operand::Reg(reg) if reg.file != File::Scalar && n < reg.dwords.into() => self.rows(reg)[n],
            _ => [self.dword(operand, n, 0); LANES],
        }
    }

    #[inline]
    pub(super) fn rows(&self, reg: Reg) -> &[Row] {
        self.vector[self.place(reg)].as_chunks().0
    }

    #[inline]
    pub(super) fn rows_mut(&mut self, reg: Reg) -> &mut [Row] {
        let place = self.place(reg);
        self.vector[place].as_chunks_mut().0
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

    /// Writes vector registers in the lanes of `mask`.
    #[inline(always)]
    pub(super) fn set_lanes(&mut self, reg: Reg, mask: u64, values: &[&Row]) {
        for (row, values) in self.rows_mut(reg).iter_mut().zip(values) {
            let halves = row.as_chunks_mut::<HALF>().0.iter_mut().zip(values.as_chunks().0);
            for ((half, values), mask) in halves.zip([mask as u32, (mask >> HALF) as u32]) {
                match mask {
                    0 => {}
                    u32::MAX => *half = *values,
                    _ => blend(half, values, mask),
                }
            }
        }
    }

    #[inline]
    fn place(&self, reg: Reg) -> Range<usize> {
        let row = usize::from(reg.index) + if reg.file == File::Accumulator { self.first_accumulator } else { 0 };
        let first = self.origin + row * LANES;
        first..first + usize::from(reg.dwords) * LANES
    }
}

#[inline(always)]
fn blend(half: &mut [u32; HALF], values: &[u32; HALF], mask: u32) {
    for (lane, (own, value)) in half.iter_mut().zip(values).enumerate() {
        *own ^= (*own ^ value) & (mask >> lane & 1).wrapping_neg();
    }
}

/// Registers under one numbering for all files, in which the checks compare them. The default is empty.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Span {
    start: u16,
    end: u16,
}

impl Span {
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

    pub(super) fn numbers(self) -> Range<usize> {
        self.start.into()..self.end.into()
    }
}

/// Some registers and perhaps a few more, in a form that is quick to compare: each stands for all scalar or all vector
/// registers whose numbers differ from its own by a multiple of 64. The checks look closer only where two meet.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Sketch([u64; 2]);

impl Sketch {
    pub(super) fn of<'a>(spans: impl IntoIterator<Item = &'a Span>) -> Self {
        let mut bits = [0; 2];
        for span in spans {
            let run = !u64::MAX.unbounded_shl((span.end - span.start).into());
            bits[usize::from(!span.is_scalar())] |= run.rotate_left(span.start.into());
        }
        Self(bits)
    }

    #[inline]
    pub(super) fn meets(self, other: Self) -> bool {
        self.0[0] & other.0[0] | self.0[1] & other.0[1] != 0
    }
}

impl BitOrAssign for Sketch {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        self.0 = [self.0[0] | other.0[0], self.0[1] | other.0[1]];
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

//! An instruction on physical registers.

use crate::{Accepts, Feature, Format, Opcode, OperandInfo, Slot, Target, field};

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum File {
    /// SGPRs and the special registers, numbered as operands encode them, but that M0 is always 124 and `null` 125.
    Scalar,
    /// VGPRs.
    Vector,
    /// AGPRs.
    Accumulator,
}

/// Consecutive registers of one file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg {
    /// Their file.
    pub file: File,
    /// The first one's number.
    pub index: u8,
    /// How many there are.
    pub dwords: u8,
}

impl Reg {
    /// The 64-bit VCC.
    pub const VCC: Self = Self { file: File::Scalar, index: 106, dwords: 2 };
    /// The 64-bit EXEC.
    pub const EXEC: Self = Self { file: File::Scalar, index: 126, dwords: 2 };
    /// M0.
    pub const M0: Self = Self { file: File::Scalar, index: 124, dwords: 1 };
    /// `null`, which may also be two dwords wide.
    pub const NULL: Self = Self { file: File::Scalar, index: 125, dwords: 1 };
    /// The base of scratch for flat and scratch accesses, on GFX9.
    pub const FLAT_SCRATCH: Self = Self { file: File::Scalar, index: 102, dwords: 2 };
    /// The flat address at which LDS appears.
    pub const SHARED_BASE: Self = Self { file: File::Scalar, index: 235, dwords: 2 };
    /// The flat address at which scratch appears.
    pub const PRIVATE_BASE: Self = Self { file: File::Scalar, index: 237, dwords: 2 };

    /// One of the 16 registers of the trap handler.
    pub const fn ttmp(number: u8) -> Self {
        Self { file: File::Scalar, index: 108 + number, dwords: 1 }
    }

    /// Whether it is `null`, of either width.
    #[inline]
    pub fn is_null(self) -> bool {
        (self.file, self.index) == (File::Scalar, Self::NULL.index)
    }

    /// A bit for each register, folded into one word: registers that overlap share a bit, and few others do.
    #[inline]
    pub fn summary(self) -> u64 {
        let ones = !u64::MAX.unbounded_shl(self.dwords.into());
        ones.rotate_left(u32::from(self.index) + 32 * self.file as u32)
    }

    /// Whether the two have a register in common.
    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        let end = |reg: Self| u16::from(reg.index) + if reg.is_null() { 0 } else { reg.dwords.into() };
        self.file == other.file && u16::from(self.index) < end(other) && u16::from(other.index) < end(self)
    }
}

/// An operand or result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operand {
    /// Absent: `off`, SCC, or past the instruction's last operand.
    #[default]
    None,
    /// Registers.
    Reg(Reg),
    /// The bits that the instruction reads, zero-extended from the operand's width.
    Const(u64),
    /// A branch target, as the number of a block.
    Label(u32),
    /// A branch target, in dwords from the next instruction.
    Relative(i16),
}

impl Operand {
    /// Its registers, if it has any.
    #[inline]
    pub fn reg(self) -> Option<Reg> {
        if let Self::Reg(reg) = self { Some(reg) } else { None }
    }
}

/// The encoding of an instruction that has several.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// The only encoding, or for a VALU instruction the 64-bit one.
    #[default]
    Full,
    /// VOP1, VOP2 or VOPC.
    Short,
    /// With sub-dword selects.
    Sdwa,
    /// With a lane pattern on the first operand.
    Dpp,
}

/// The most operands that an instruction reads.
pub const MOST_USES: usize = 5;

/// One hardware instruction. `defs` and `uses` follow [`Info`](crate::Info), with implicit VCC and tied operands spelt out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst {
    /// What it does.
    pub opcode: Opcode,
    /// How it is encoded.
    pub form: Form,
    /// What it writes.
    pub defs: [Operand; 2],
    /// What it reads.
    // With `MOST_USES` for the length, rustc 1.95 crashes on `..inst` in a closure.
    pub uses: [Operand; 5],
    /// Its modifiers and immediates, by [`Field`](crate::Field).
    pub mods: u64,
}

impl Inst {
    /// An instruction in its full form, with no modifier set.
    ///
    /// # Panics
    /// If there are more than two results or [`MOST_USES`] operands.
    #[inline]
    pub fn new(opcode: Opcode, defs: &[Operand], uses: &[Operand]) -> Self {
        let mut inst = Self { opcode, form: Form::Full, defs: Default::default(), uses: Default::default(), mods: 0 };
        inst.defs[..defs.len()].copy_from_slice(defs);
        inst.uses[..uses.len()].copy_from_slice(uses);
        inst
    }

    /// Its results and then its operands, each with its constraints.
    #[inline]
    pub fn operands(&self) -> impl Iterator<Item = (Operand, &'static OperandInfo)> {
        let info = self.opcode.info();
        self.defs.iter().copied().zip(info.defs).chain(self.uses.iter().copied().zip(info.uses))
    }

    /// How many registers one of its operands takes. For an address that depends on the rest of the instruction.
    #[inline(always)]
    pub fn dwords(&self, operand: &OperandInfo, target: &Target) -> u8 {
        if self.has_fixed_width(operand) { operand.dwords } else { self.varying_dwords(operand, target) }
    }

    /// Whether its row says how many registers one of its operands takes.
    #[inline(always)]
    pub(crate) fn has_fixed_width(&self, operand: &OperandInfo) -> bool {
        let is_graphics = matches!(self.opcode.info().format, Format::Mimg | Format::Exp);
        operand.dwords != 0 && operand.slot != Slot::Address && !operand.formatted && !is_graphics
    }

    fn varying_dwords(&self, operand: &OperandInfo, target: &Target) -> u8 {
        let info = self.opcode.info();
        let has_base = || self.operands().any(|(base, row)| row.slot == Slot::Base && base != Operand::None);
        match (operand.slot, info.format) {
            _ if operand.dwords == 0 => target.mask_dwords(),
            (_, Format::Mimg | Format::Exp) => info.sized(operand, self.mods).map_or(0, |row| row.dwords),
            (Slot::Address, Format::Mubuf) => (field::OFFEN.get(self.mods) + field::IDXEN.get(self.mods)) as u8,
            (Slot::Address, Format::Global) => 2 - u8::from(has_base()),
            (Slot::Address, Format::Scratch) if !target.has(Feature::HasArchitectedFlatScratch) => {
                u8::from(!has_base())
            }
            _ => operand.width(self.mods),
        }
    }

    /// Whether it would be the same instruction in [`Form::Short`].
    #[inline]
    pub fn fits_short(&self, target: &Target) -> bool {
        let has_halves = target.has(Feature::HasRegisterHalves);
        let fits = |(operand, row): (Operand, &OperandInfo)| match operand {
            _ if row.accepts == Accepts::Mask => operand == Operand::Reg(target.vcc()),
            Operand::Reg(Reg { file: File::Vector, index, .. }) => index < HIGH_HALF || !(has_halves && row.is_half()),
            _ => row.slot != Slot::Src1,
        };
        self.mods == 0 && target.has_form(self.opcode, Form::Short) && self.operands().all(fits)
    }
}

/// The bit of a VGPR's number that names its high half in the 32-bit encodings, with `hasRegisterHalves`.
pub(crate) const HIGH_HALF: u8 = 128;

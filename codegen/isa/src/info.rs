//! What the tables in `rules/isa/` say of each instruction.

use crate::target::PROCESSOR_COUNT;
use crate::{Feature, Field, Form, field};

include!(concat!(env!("OUT_DIR"), "/opcodes.rs"));

impl Opcode {
    /// Its row of the table.
    #[inline]
    pub const fn info(self) -> &'static Info {
        &INFOS[self as usize]
    }

    /// The instruction whose [`Info::name`] this is.
    pub fn named(name: &str) -> Option<Self> {
        BY_NAME.binary_search_by_key(&name, |opcode| opcode.info().name).ok().map(|index| BY_NAME[index])
    }
}

/// One instruction's row.
#[derive(Debug)]
pub struct Info {
    /// Its name in rules and IR text: the GFX9 mnemonic without an encoding suffix.
    pub name: &'static str,
    /// Its register results, at most two. A scalar compare has none and `writes_scc`.
    pub defs: &'static [OperandInfo],
    /// Its operands in assembly order, then the tied one, then any implicit VCC or SCC.
    pub uses: &'static [OperandInfo],
    /// The fields of its modifier word.
    pub fields: &'static [Field],
    /// The bits that those fields cover.
    pub field_mask: u64,
    /// Cycles for which one wave occupies its unit: 1 for the scalar ALU, 4 for the vector ALU at full rate.
    pub cost: u8,
    /// Whether its first two operands may be swapped.
    pub commutative: bool,
    /// Whether it touches memory, other lanes or the wave's state, and so keeps its place.
    pub effect: bool,
    /// Whether it is an effect that may go if its result is unused.
    pub removable: bool,
    /// Whether generic IR may name it, on values of any type that fill its registers.
    pub intrinsic: bool,
    /// Whether it changes SCC.
    pub writes_scc: bool,
    /// Whether what it does depends on EXEC.
    pub reads_exec: bool,
    /// Whether it changes EXEC without naming it.
    pub writes_exec: bool,
    /// Whether it reads M0 without naming it.
    pub reads_m0: bool,
    /// Its bit layout in the first family that has it; for a vector ALU instruction, the shortest.
    pub format: Format,
    /// What runs it.
    pub unit: Unit,
    /// Passes through the matrix pipe, or 0.
    pub passes: u8,
    /// What it does to memory.
    pub access: Option<Access>,
    /// The instruction that gives the same with the first two operands exchanged; itself if it is commutative.
    pub swapped: Option<Opcode>,
    /// Whether it has [`Form::Sdwa`].
    pub sdwa: bool,
    /// Whether it has [`Form::Dpp`].
    pub dpp: bool,
    /// Whether it is VOP1 or VOP2 with no 64-bit form, so that [`Form::Full`] means [`Form::Short`].
    pub short_only: bool,
    /// The feature without which a processor lacks it.
    pub needs: Option<Feature>,
    /// The feature with which a processor lacks it.
    pub lacks: Option<Feature>,
    /// Its encodings. [`Target::encoding`](crate::Target::encoding) chooses among them.
    pub encodings: &'static [Encoding],
    /// Which of them each processor has.
    pub(crate) choices: [u8; PROCESSOR_COUNT],
}

impl Info {
    /// Every row, in the order of [`Opcode::ALL`].
    #[inline]
    pub fn all() -> &'static [Self] {
        &INFOS
    }

    /// Whether the first family that has it has it in this form. A pass asks [`Target::has_form`](crate::Target::has_form).
    pub fn has_form(&self, form: Form) -> bool {
        match form {
            Form::Full => true,
            Form::Short => self.format.is_short(),
            Form::Sdwa => self.sdwa,
            Form::Dpp => self.dpp,
        }
    }

    /// Which result shares its registers with this operand, if one does.
    #[inline]
    pub fn tied_result(&self, operand: &OperandInfo) -> Option<usize> {
        match self.defs {
            _ if operand.tied => Some(0),
            [_, second] if second.slot == Slot::Src0 && operand.slot == Slot::Src0 => Some(1),
            _ => None,
        }
    }

    /// Whether its modifier word has this field.
    pub fn takes(&self, field: Field) -> bool {
        self.field_mask & field.mask() == field.mask() && self.fields.iter().any(|own| own.name == field.name)
    }
}

/// An instruction's number and spelling on one processor.
#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    /// Its number within its format.
    pub opcode: u16,
    /// Its name in assembly, without an encoding suffix.
    pub mnemonic: &'static str,
    /// Its bit layout; for a vector ALU instruction, the shortest.
    pub format: Format,
    /// Whether it is VOP1 or VOP2 with no 64-bit form.
    pub short_only: bool,
    /// Passes through the matrix pipe, or 0.
    pub passes: u8,
}

/// A bit layout, by its name in the ISA document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Format {
    Sop1,
    Sop2,
    Sopc,
    Sopk,
    Sopp,
    Smem,
    Vop1,
    Vop2,
    Vopc,
    Vop3,
    Vop3p,
    /// VOP3P-MAI.
    Matrix,
    /// VOP3P-MAI, behind the `v_mfma_ld_scale_b32` that gives its scales.
    ScaledMatrix,
    /// VOP1, always with a DPP word. Its bytes decode as the plain instruction in [`Form::Dpp`].
    Dpp,
    /// GFX9's interpolation.
    Vintrp,
    /// VOP3, with an attribute in place of the first source.
    Vop3Interp,
    Vinterp,
    Ldsdir,
    Exp,
    /// Also GFX12's VIMAGE.
    Mimg,
    Vsample,
    Ds,
    Flat,
    Global,
    Scratch,
    /// Only of an [`Encoding`]. The row of a typed access has [`Format::Mubuf`], as which it acts.
    Mtbuf,
    Mubuf,
}

impl Format {
    /// Whether it is one of the 32-bit formats of the vector ALU.
    #[inline]
    pub fn is_short(self) -> bool {
        matches!(self, Self::Vop1 | Self::Vop2 | Self::Vopc)
    }
}

/// The part of the processor that runs an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// The scalar ALU.
    Salu,
    /// The sequencer: branches, waits, barriers and messages.
    Control,
    /// The scalar cache.
    Smem,
    /// The vector ALU.
    Valu,
    /// The vector ALU's transcendental pipe.
    Transcendental,
    /// The matrix pipe.
    Matrix,
    /// The local data share.
    Lds,
    /// The vector cache. The [`Format`] tells flat, global, scratch and buffer accesses apart.
    Vmem,
    /// Exports, and the parameter loads that share their counter.
    Export,
}

impl Unit {
    /// Whether it is the vector ALU or one of its pipes.
    #[inline]
    pub fn is_vector_alu(self) -> bool {
        matches!(self, Self::Valu | Self::Transcendental | Self::Matrix)
    }
}

/// What an instruction does to memory, in each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// Whether it reads, writes or both.
    pub kind: AccessKind,
    /// How many bytes; for a pair, of each one. A transposing load gives each lane this many.
    pub bytes: u8,
    /// Whether a load sign-extends.
    pub signed: bool,
    /// The part of the register that is loaded or stored.
    pub part: Part,
    /// For a pair, the bytes that one step of `:offset0` or `:offset1` stands for. Otherwise 0.
    pub stride: u16,
    /// For a load whose lanes exchange what they read, the bits in an element. Otherwise 0.
    pub transposes: u8,
    /// How many components it converts from or to a format, which then says what memory holds. `bytes` are those in
    /// registers. Otherwise 0.
    pub components: u8,
    /// Whether a load has no result, and writes each lane's bytes to its place in a row of LDS that starts at M0.
    pub to_lds: bool,
}

impl Access {
    /// The bytes that each lane takes in the row of a load to LDS. Fewer than a dword are extended to one.
    pub fn lds_stride(self) -> u8 {
        self.bytes.next_power_of_two().max(4)
    }
}

/// The direction of an [`Access`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum AccessKind {
    Load,
    Store,
    Atomic,
}

/// The part of a register that an [`Access`] moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// All of it, or its lowest bytes for a narrow store.
    Whole,
    /// Bits 0 to 15.
    Low,
    /// Bits 16 to 31.
    High,
}

/// The role of an operand, which decides the bits that encode it. Operands that share a slot are the same registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Slot {
    Src0,
    Src1,
    Src2,
    Dst,
    /// The second result, a lane mask.
    Carry,
    /// The VGPR part of an address.
    Address,
    /// The SGPR base of an address, or a buffer resource.
    Base,
    /// The SGPR offset of an address.
    Offset,
    Data,
    SecondData,
    /// The exponents that scale a matrix product's A.
    FirstScale,
    SecondScale,
    Label,
    Literal,
    /// SCC or VCC, which no bits encode.
    Implicit,
}

/// The constraints on one operand or result.
#[derive(Clone, Copy, Debug)]
pub struct OperandInfo {
    /// Where it may be.
    pub accepts: Accepts,
    /// How the instruction reads its bits, which decides what constants are inline and whether `neg` and `abs` apply.
    pub kind: ValueKind,
    /// Its width in registers; 0 for a lane mask, whose width is the wave's.
    pub dwords: u8,
    /// A use that shares its registers with the first result.
    pub tied: bool,
    /// A result that may not overlap any use.
    pub early_clobber: bool,
    /// An address operand that may be `off`.
    pub optional: bool,
    /// A 64-bit integer whose 32-bit literal is sign-extended.
    pub signed: bool,
    /// A 32-bit operand that is still written as half of a register.
    pub half: bool,
    /// A factor whose elements have the format that a modifier gives. [`width`](Self::width) tells its registers.
    pub formatted: bool,
    /// Its role.
    pub slot: Slot,
}

/// The places that an operand may be in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accepts {
    /// SGPRs.
    Sgpr,
    /// SGPRs or any constant.
    SgprOrConstant,
    /// SGPRs or an inline constant.
    SgprOrInline,
    /// VGPRs.
    Vgpr,
    /// VGPRs or AGPRs.
    VgprOrAgpr,
    /// VGPRs, AGPRs or an inline constant.
    VgprOrAgprOrInline,
    /// AGPRs.
    Agpr,
    /// A VALU source: VGPRs, or within the constant bus's limit SGPRs or a constant.
    Source,
    /// A lane mask in SGPRs, which the short encoding wants in VCC.
    Mask,
    /// A lane mask in VCC.
    Vcc,
    /// SCC.
    Scc,
    /// A 32-bit constant that follows the instruction.
    Literal,
    /// A branch target.
    Label,
}

/// How an instruction reads an operand's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum ValueKind {
    Bits,
    Int16,
    Float16,
    Float32,
    Float64,
    PackedInt16,
    PackedFloat16,
    PackedFloat32,
}

impl ValueKind {
    /// Whether it is a float or a pair of them.
    #[inline]
    pub fn is_float(self) -> bool {
        !matches!(self, Self::Bits | Self::Int16 | Self::PackedInt16)
    }
}

//! What the tables in `rules/isa/` say of each instruction.

/// An instruction, whatever its encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u16)]
pub enum Opcode {
    /// `s_nop`.
    SNop,
}

impl Opcode {
    /// Every opcode, in the order of their discriminants.
    pub const ALL: &[Opcode] = &[Opcode::SNop];

    /// Its row of the table.
    pub fn info(self) -> &'static Info {
        &Info {
            name: "s_nop",
            defs: &[],
            uses: &[],
            fields: &[],
            cost: 1,
            commutative: false,
            effect: true,
            removable: false,
            writes_scc: false,
        }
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
    pub fields: &'static [crate::Field],
    /// Cycles to issue it for one wave.
    pub cost: u8,
    /// Whether its first two operands may be swapped.
    pub commutative: bool,
    /// Whether it touches memory, other lanes or the wave's state, and so keeps its place.
    pub effect: bool,
    /// Whether it is an effect that may go if its result is unused.
    pub removable: bool,
    /// Whether it changes SCC.
    pub writes_scc: bool,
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

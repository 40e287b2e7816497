//! Operations: the generic ones of `rules/ir/ops.isle` and the instructions of `rules/isa/`, in one numbering.

use std::fmt;

use wavelift_isa::{Accepts, Field, Format, Info, Opcode};

use crate::field;

/// What a node does.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Op(u16);

/// A generic operation's row of the table.
#[derive(Debug)]
pub struct OpInfo {
    /// Its name in rules and IR text.
    pub name: &'static str,
    /// The types of its operands; the last repeats if it is variadic.
    pub operands: &'static [TypeClass],
    /// The type of its result.
    pub result: TypeClass,
    /// The fields of its immediate word.
    pub fields: &'static [Field],
    /// Its traits.
    pub traits: Traits,
    /// A bit for each operand that the hardware takes once for the whole wave.
    pub uniform_operands: u32,
}

/// A constraint on the type of an operand or result, as the head of `rules/ir/ops.isle` explains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum TypeClass {
    Void,
    Int,
    Float,
    Any,
    Same,
    Int2,
    Float2,
    Any2,
    Bool,
    Cond,
    Bits,
    Address,
    Position,
    I1,
    I32,
}

/// A set of properties of an operation, as the head of `rules/ir/ops.isle` explains.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Traits(u16);

#[allow(missing_docs)]
impl Traits {
    pub const COMMUTATIVE: Self = Self(1);
    pub const LANEWISE: Self = Self(1 << 1);
    pub const VARIADIC: Self = Self(1 << 2);
    pub const EFFECT: Self = Self(1 << 3);
    pub const REMOVABLE: Self = Self(1 << 4);
    pub const TERMINATOR: Self = Self(1 << 5);
    pub const FLOATING: Self = Self(1 << 6);
    pub const DIVERGENT: Self = Self(1 << 7);
    pub const UNIFORM: Self = Self(1 << 8);
    pub const PSEUDO: Self = Self(1 << 9);
    /// It has [`Op::uniform_operands`].
    pub const TAKES_UNIFORM: Self = Self(1 << 10);

    /// Whether it has any of `traits`.
    pub const fn has(self, traits: Self) -> bool {
        self.0 & traits.0 != 0
    }
}

const FIRST_MACHINE: u16 = GENERIC.len() as u16;

include!(concat!(env!("OUT_DIR"), "/generic_ops.rs"));
include!(concat!(env!("OUT_DIR"), "/machine_ops.rs"));

/// The traits of every operation, which passes ask for too often to go through the rows.
static TRAITS: [u16; GENERIC.len() + Opcode::ALL.len()] = {
    let (mut table, mut index) = ([0; _], 0);
    while index < table.len() {
        table[index] = match index.checked_sub(GENERIC.len()) {
            None => GENERIC[index].traits.0 | ((GENERIC[index].uniform_operands != 0) as u16 * Traits::TAKES_UNIFORM.0),
            Some(opcode) => {
                let info = Opcode::ALL[opcode].info();
                (info.commutative as u16 * Traits::COMMUTATIVE.0)
                    | ((info.intrinsic && matches!(info.format, Format::Mimg)) as u16 * Traits::TAKES_UNIFORM.0)
                    | (info.effect as u16 * Traits::EFFECT.0)
                    | (info.removable as u16 * Traits::REMOVABLE.0)
                    | ((info.intrinsic && info.effect) as u16 * Traits::DIVERGENT.0)
                    | ((info.intrinsic && matches!(info.unit, wavelift_isa::Unit::Salu)) as u16 * Traits::UNIFORM.0)
            }
        };
        index += 1;
    }
    table
};

impl Op {
    const fn machine(index: u16) -> Self {
        Self(FIRST_MACHINE + index)
    }

    /// Every operation.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..FIRST_MACHINE + Opcode::ALL.len() as u16).map(Self)
    }

    /// Its position among [`all`](Self::all).
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// The operation at a position among [`all`](Self::all).
    pub const fn from_index(index: usize) -> Self {
        Self(index as u16)
    }

    /// The hardware instruction that it is, if it is one.
    #[inline]
    pub fn opcode(self) -> Option<Opcode> {
        Opcode::ALL.get(self.index().wrapping_sub(GENERIC.len())).copied()
    }

    /// The bits of its immediate word that are promises, which may be dropped.
    #[inline]
    pub fn promises(self) -> u64 {
        static PROMISES: [u64; GENERIC.len()] = {
            let (mut table, mut index) = ([0; _], 0);
            while index < table.len() {
                let mut fields = GENERIC[index].fields;
                while let [field, rest @ ..] = fields {
                    (table[index], fields) = (table[index] | if field.promise { field.mask() } else { 0 }, rest);
                }
                index += 1;
            }
            table
        };
        PROMISES.get(self.index()).copied().unwrap_or(0)
    }

    /// Its row in `rules/isa/`, if it is a hardware instruction.
    #[inline]
    pub fn info(self) -> Option<&'static Info> {
        Info::all().get(self.index().wrapping_sub(GENERIC.len()))
    }

    /// Its row in `rules/ir/ops.isle`, unless it is a hardware instruction.
    #[inline]
    pub fn generic(self) -> Option<&'static OpInfo> {
        GENERIC.get(self.index())
    }

    /// Its name in rules and IR text.
    pub fn name(self) -> &'static str {
        self.opcode().map_or_else(|| GENERIC[self.index()].name, |opcode| opcode.info().name)
    }

    /// The fields of its immediate word.
    pub fn fields(self) -> &'static [Field] {
        self.opcode().map_or_else(|| GENERIC[self.index()].fields, |opcode| opcode.info().fields)
    }

    /// Its row, if it is a hardware instruction that generic IR may name. Its value is all its results, the first lowest,
    /// but for a lane mask. That is the value of a second node, whose type is i1.
    #[inline]
    pub fn intrinsic(self) -> Option<&'static Info> {
        self.info().filter(|info| info.intrinsic)
    }

    /// Whether it is one of the operations by which functions meet, which no rule lowers.
    #[inline]
    pub fn is_linkage(self) -> bool {
        matches!(self, Self::GLOBAL | Self::STACK_POINTER | Self::SET_STACK_POINTER | Self::CALL)
            || self.is_input() && self != Self::INPUT
    }

    /// Whether it is inline assembly or one of its outputs, which no rule lowers.
    #[inline]
    pub fn is_assembly(self) -> bool {
        matches!(self, Self::ASM | Self::SCALAR_OUTPUT | Self::LANE_OUTPUT)
    }

    /// Whether it is one of the operations on the set of active lanes, which no rule lowers.
    #[inline]
    pub fn is_lane_control(self) -> bool {
        matches!(
            self,
            Self::LAUNCHED_LIVE
                | Self::KEEP_LANES
                | Self::ANY_IN_QUAD
                | Self::WHOLE_WAVE
                | Self::SET_INACTIVE
                | Self::INTO_WAVE
                | Self::WIDEN_EXEC
                | Self::RESTORE_EXEC
        )
    }

    /// Whether it names a register as it is at the function's start.
    #[inline]
    pub fn is_input(self) -> bool {
        matches!(self, Self::INPUT | Self::LAUNCHED_LIVE | Self::VGPR_ARGUMENT | Self::SGPR_ARGUMENT | Self::PRELOADED)
    }

    /// Whether its code leaves SCC undefined.
    #[inline]
    pub fn clobbers_scc(self) -> bool {
        matches!(self, Self::ASM | Self::GLOBAL | Self::STACK_POINTER | Self::SET_STACK_POINTER | Self::CALL)
            || matches!(self, Self::KEEP_LANES | Self::ANY_IN_QUAD)
    }

    /// Whether it has any of these traits.
    #[inline]
    pub fn is(self, traits: Traits) -> bool {
        TRAITS[self.index()] & traits.0 != 0
    }

    /// The positions of the operands that the hardware takes once for the whole wave.
    #[inline]
    pub fn uniform_operands(self) -> impl Iterator<Item = usize> {
        let set = self.generic().map_or_else(|| self.descriptors(), |info| info.uniform_operands);
        (0..u32::BITS - set.leading_zeros()).filter(move |index| set >> index & 1 != 0).map(|index| index as usize)
    }

    /// A bit for the resource and the sampler of an image instruction.
    fn descriptors(self) -> u32 {
        let image = self.intrinsic().filter(|info| info.format == Format::Mimg);
        let rows = image.into_iter().flat_map(|info| info.uses).zip(0..);
        rows.map(|(row, position)| u32::from(row.accepts == Accepts::Sgpr) << position).sum()
    }

    /// Whether it is a generic access whose last three operands are a buffer resource, a position and a scalar offset.
    #[inline]
    pub fn is_buffer_access(self) -> bool {
        matches!(
            self,
            Self::BUFFER_LOAD
                | Self::BUFFER_STORE
                | Self::BUFFER_ATOMIC
                | Self::BUFFER_CMPXCHG
                | Self::BUFFER_LOAD_TO_LDS
        )
    }
}

/// The bytes that each value of `:lane-bytes` stands for.
pub const LANE_BYTES: [u8; 5] = [1, 2, 4, 12, 16];

/// The SGPRs and the VGPRs that take the operands after the first, for a `call` with this immediate word.
pub fn call_registers(imm: u64) -> (impl Iterator<Item = u8>, impl Iterator<Item = u8>) {
    let scalars = (0..field::SCALARS.width as u8).filter(move |sgpr| field::SCALARS.get(imm) >> sgpr & 1 != 0);
    let ids = field::WITH_IDS.is_set(imm).then_some(wavelift_isa::convention::WORKITEM_IDS);
    (scalars, (0..field::VECTORS.get(imm) as u8).chain(ids))
}

/// The bits in each element of a `load_transposed` with this immediate word.
pub fn transposed_bits(imm: u64) -> u8 {
    [4, 6, 8, 16][field::GRAIN.get(imm) as usize]
}

/// The operation by which a `wave_reduce` with this immediate word combines lanes, if its `:rmw` is one operation.
pub fn reduction(imm: u64) -> Option<Op> {
    match *field::RMW.values.get(field::RMW.get(imm) as usize)? {
        "add" => Some(Op::IADD),
        "sub" => Some(Op::ISUB),
        name => Op::all().find(|op| op.name() == name),
    }
}

impl From<Opcode> for Op {
    fn from(opcode: Opcode) -> Self {
        Self::machine(opcode as u16)
    }
}

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

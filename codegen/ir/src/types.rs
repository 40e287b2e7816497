//! Types of values, packed into one word.

use std::fmt;

/// What the elements of a type are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// No value.
    Void,
    /// An integer.
    Int,
    /// An IEEE float.
    Float,
    /// bfloat16.
    BrainFloat,
    /// A pointer.
    Pointer,
    /// Machine IR: SGPRs. A uniform i1 is 0 or 1 here.
    Sgpr,
    /// Machine IR: VGPRs or AGPRs.
    Vgpr,
    /// Machine IR: a bit per lane, in SGPRs. The bits of inactive lanes are undefined.
    Mask,
    /// Machine IR: the SCC bit. No other writer of SCC stands between its definition and a use.
    Scc,
    /// Machine IR: the result of an instruction that writes EXEC. Nothing uses it; readers name `exec`.
    Exec,
}

/// An address space, numbered as in LLVM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AddressSpace(pub u8);

#[allow(missing_docs)]
impl AddressSpace {
    pub const FLAT: Self = Self(0);
    pub const GLOBAL: Self = Self(1);
    /// The global data share. Its pointers are values like any other, and nothing can be reached through them.
    pub const REGION: Self = Self(2);
    pub const LOCAL: Self = Self(3);
    pub const CONSTANT: Self = Self(4);
    pub const PRIVATE: Self = Self(5);
    /// The low half of a constant address, whose high half is an attribute of the function.
    pub const CONSTANT32: Self = Self(6);
    /// An offset, with a buffer resource above it.
    pub const FAT: Self = Self(7);
    pub const BUFFER: Self = Self(8);
    /// An offset and a record's index, with a buffer resource above them.
    pub const STRIDED: Self = Self(9);

    /// Whether it is one of the spaces named here.
    pub const fn is_known(self) -> bool {
        self.0 <= Self::STRIDED.0
    }

    /// Whether its pointers hold a buffer resource and a position in that.
    pub const fn is_fat(self) -> bool {
        matches!(self, Self::FAT | Self::STRIDED)
    }

    /// The width of what is added to a pointer.
    pub const fn offset_bits(self) -> u32 {
        if self.is_fat() { 32 } else { self.bits() }
    }

    /// The width of a pointer.
    pub const fn bits(self) -> u32 {
        match self {
            Self::REGION | Self::LOCAL | Self::PRIVATE | Self::CONSTANT32 => 32,
            Self::BUFFER => 128,
            Self::FAT => 160,
            Self::STRIDED => 192,
            _ => 64,
        }
    }
}

/// A scalar or a vector of scalars; a vector of one lane is its scalar. In machine IR, a bank and a number of dwords.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type(u32);

#[allow(missing_docs)]
impl Type {
    pub const VOID: Self = Self(0);
    pub const I1: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I16: Self = Self::int(16);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const F16: Self = Self::scalar(Kind::Float, 16);
    pub const BF16: Self = Self::scalar(Kind::BrainFloat, 16);
    pub const F32: Self = Self::scalar(Kind::Float, 32);
    pub const F64: Self = Self::scalar(Kind::Float, 64);
    pub const MASK: Self = Self::scalar(Kind::Mask, 64);
    pub const SCC: Self = Self::scalar(Kind::Scc, 1);
    pub const EXEC: Self = Self::scalar(Kind::Exec, 64);
}

impl Type {
    /// The most bits in an element, and the most lanes in a vector.
    pub const LIMIT: u32 = 4095;

    /// The most bits in a value.
    pub const BITS_LIMIT: u32 = 1 << 15;

    const fn scalar(kind: Kind, bits: u32) -> Self {
        Self(kind as u32 | bits << 8 | 1 << 20)
    }

    /// A count as a type holds it. One past the limit becomes 0, which no value can have.
    const fn count(count: u32) -> u32 {
        if count <= Self::LIMIT { count } else { 0 }
    }

    /// The integer of this width.
    pub const fn int(bits: u32) -> Self {
        Self::scalar(Kind::Int, Self::count(bits))
    }

    /// The pointer into this address space.
    pub const fn pointer(space: AddressSpace) -> Self {
        Self(Self::scalar(Kind::Pointer, space.bits()).0 | (space.0 as u32) << 4)
    }

    /// A tuple of SGPRs.
    pub const fn sgprs(dwords: u32) -> Self {
        Self::scalar(Kind::Sgpr, 32).with_lanes(dwords)
    }

    /// A tuple of VGPRs or AGPRs.
    pub const fn vgprs(dwords: u32) -> Self {
        Self::scalar(Kind::Vgpr, 32).with_lanes(dwords)
    }

    /// The vector of this type's element with this many lanes.
    pub const fn with_lanes(self, lanes: u32) -> Self {
        Self(self.0 & 0xf_ffff | Self::count(lanes) << 20)
    }

    /// This type with elements of another width.
    pub const fn with_element_bits(self, bits: u32) -> Self {
        Self(self.0 & !(0xfff << 8) | bits << 8)
    }

    /// The word that it is packed into.
    pub const fn to_bits(self) -> u32 {
        self.0
    }

    /// What its elements are.
    #[inline]
    pub const fn kind(self) -> Kind {
        match self.0 & 15 {
            1 => Kind::Int,
            2 => Kind::Float,
            3 => Kind::BrainFloat,
            4 => Kind::Pointer,
            5 => Kind::Sgpr,
            6 => Kind::Vgpr,
            7 => Kind::Mask,
            8 => Kind::Scc,
            9 => Kind::Exec,
            _ => Kind::Void,
        }
    }

    /// The type of one lane.
    pub const fn element(self) -> Self {
        self.with_lanes(1)
    }

    /// The number of lanes: 1 for a scalar.
    pub const fn lanes(self) -> u32 {
        self.0 >> 20
    }

    /// The width of one lane.
    pub const fn element_bits(self) -> u32 {
        self.0 >> 8 & 0xfff
    }

    /// The width of the whole.
    pub const fn bits(self) -> u32 {
        self.element_bits() * self.lanes()
    }

    /// The bytes that a load or store of it touches.
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// Its alignment in bytes, as in LLVM's data layout for the target.
    #[inline]
    pub const fn alignment(self) -> u32 {
        const WIDEST_INTEGER_ALIGNMENT: u32 = 8;
        let (natural, is_integer) =
            (self.bytes().next_power_of_two(), matches!(self.kind(), Kind::Int) && self.lanes() == 1);
        if is_integer && natural > WIDEST_INTEGER_ALIGNMENT { WIDEST_INTEGER_ALIGNMENT } else { natural }
    }

    /// The bytes that it takes in an array, or as a kernel argument.
    #[inline]
    pub const fn stride(self) -> u32 {
        (self.bytes() + self.alignment() - 1) & !(self.alignment() - 1)
    }

    /// The registers that it takes.
    pub const fn dwords(self) -> u32 {
        self.bits().div_ceil(32)
    }

    /// A word with as many low bits set as the type has, at most 64.
    #[inline]
    pub const fn ones(self) -> u64 {
        if self.bits() >= 64 { u64::MAX } else { (1 << self.bits()) - 1 }
    }

    /// The address space of a pointer.
    pub const fn space(self) -> AddressSpace {
        AddressSpace((self.0 >> 4 & 15) as u8)
    }

    /// Whether its elements are floats of any format.
    pub const fn is_float(self) -> bool {
        matches!(self.kind(), Kind::Float | Kind::BrainFloat)
    }

    /// Whether it was made with more bits or lanes than [`Self::LIMIT`].
    pub const fn is_past_limit(self) -> bool {
        self.bits() == 0 && self.0 != Self::VOID.0
    }

    /// Whether a value of generic IR may have it.
    pub fn is_generic(self) -> bool {
        let is_element = match self.kind() {
            Kind::Int => self.element() == Self::int(self.element_bits()),
            Kind::Pointer => self.space().is_known() && self.element() == Self::pointer(self.space()),
            _ => [Self::F16, Self::BF16, Self::F32, Self::F64].contains(&self.element()),
        };
        is_element && (1..=Self::BITS_LIMIT).contains(&self.bits())
    }

    /// Whether it is a type of machine IR.
    pub const fn is_machine(self) -> bool {
        self.0 & 15 >= Kind::Sgpr as u32
    }

    /// The type that IR text and rules write as `name`: `i32`, `f16x4`, `p1`, `s2`, `v4`, `mask`.
    pub fn named(name: &str) -> Option<Self> {
        let count = |digits: &str| digits.parse().ok().filter(|count| (1..=Self::LIMIT).contains(count));
        let fixed = [Self::VOID, Self::F16, Self::BF16, Self::F32, Self::F64, Self::MASK, Self::SCC, Self::EXEC];
        let names = ["void", "f16", "bf16", "f32", "f64", "mask", "scc", "exec"];
        if let Some(index) = names.iter().position(|fixed| *fixed == name) {
            return Some(fixed[index]);
        }
        if let Some((element, lanes)) = name.rsplit_once('x') {
            let element = Self::named(element).filter(|ty| ty.lanes() == 1 && !ty.is_machine())?;
            return Some(element.with_lanes(count(lanes)?));
        }
        match name.split_at_checked(1)? {
            ("i", bits) => count(bits).map(Self::int),
            ("s", dwords) => count(dwords).map(Self::sgprs),
            ("v", dwords) => count(dwords).map(Self::vgprs),
            ("p", space) => {
                space.parse().ok().filter(|space| *space < 16).map(|space| Self::pointer(AddressSpace(space)))
            }
            _ => None,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.kind() {
            Kind::Void => return f.write_str("void"),
            Kind::Mask => return f.write_str("mask"),
            Kind::Scc => return f.write_str("scc"),
            Kind::Exec => return f.write_str("exec"),
            Kind::Sgpr => return write!(f, "s{}", self.lanes()),
            Kind::Vgpr => return write!(f, "v{}", self.lanes()),
            Kind::Int => write!(f, "i{}", self.element_bits())?,
            Kind::Float => write!(f, "f{}", self.element_bits())?,
            Kind::BrainFloat => f.write_str("bf16")?,
            Kind::Pointer => write!(f, "p{}", self.space().0)?,
        }
        if self.lanes() > 1 { write!(f, "x{}", self.lanes()) } else { Ok(()) }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

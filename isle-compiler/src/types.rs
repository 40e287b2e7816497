//! The types of the rule language, and the IR types that rules write as constants.

use std::fmt;

/// A type of the rule language. It is called a sort to keep it apart from the IR types, which are values of one sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Sort {
    /// A class of the e-graph.
    Value,
    /// The operands of a variadic node.
    List,
    /// An [`IrType`].
    Type,
    /// 64 bits, unsigned.
    Int,
    /// True or false.
    Bool,
}

impl Sort {
    /// The sort that declarations write as `name`.
    pub fn named(name: &str) -> Option<Self> {
        [Self::Value, Self::List, Self::Type, Self::Int, Self::Bool].into_iter().find(|sort| sort.to_string() == name)
    }
}

impl fmt::Display for Sort {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// An IR type. It prints as the name that the IR's own type reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct IrType {
    /// What one lane or register holds.
    pub element: Element,
    /// How many lanes or registers there are.
    pub lanes: u32,
}

/// One lane or register of an [`IrType`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Element {
    /// An integer of this width.
    Int(u32),
    /// A float with this name.
    Float(&'static str),
    /// A pointer into this address space.
    Pointer(u32),
    /// An SGPR.
    Sgpr,
    /// A VGPR or AGPR.
    Vgpr,
    /// `void`, `mask`, `scc` or `exec`.
    Special(&'static str),
}

impl IrType {
    /// The most bits in an element, and the most lanes in a vector.
    const LIMIT: u32 = 4095;
    const ADDRESS_SPACES: u32 = 16;

    /// The integer of this width.
    pub const fn int(bits: u32) -> Self {
        Self { element: Element::Int(bits), lanes: 1 }
    }

    /// The type written `name`: `i32`, `f16x4`, `p1`, `s2`, `v4`, `mask`.
    pub fn named(name: &str) -> Option<Self> {
        let count = |digits: &str| digits.parse().ok().filter(|count| (1..=Self::LIMIT).contains(count));
        let among = |names: [&'static str; 4], name| names.into_iter().find(|known| *known == name);
        if let Some(special) = among(["void", "mask", "scc", "exec"], name) {
            return Some(Self { element: Element::Special(special), lanes: 1 });
        }
        let (scalar, lanes) = name.split_once('x').unwrap_or((name, "1"));
        let (element, lanes) = match scalar.split_at_checked(1)? {
            ("s", dwords) if scalar == name => (Element::Sgpr, dwords),
            ("v", dwords) if scalar == name => (Element::Vgpr, dwords),
            ("i", bits) => (Element::Int(count(bits)?), lanes),
            ("p", space) => (Element::Pointer(space.parse().ok().filter(|n| *n < Self::ADDRESS_SPACES)?), lanes),
            _ => (Element::Float(among(["f16", "bf16", "f32", "f64"], scalar)?), lanes),
        };
        Some(Self { element, lanes: count(lanes)? })
    }
}

impl fmt::Display for IrType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.element {
            Element::Sgpr => return write!(f, "s{}", self.lanes),
            Element::Vgpr => return write!(f, "v{}", self.lanes),
            Element::Int(bits) => write!(f, "i{bits}")?,
            Element::Pointer(space) => write!(f, "p{space}")?,
            Element::Float(name) | Element::Special(name) => f.write_str(name)?,
        }
        if self.lanes > 1 { write!(f, "x{}", self.lanes) } else { Ok(()) }
    }
}

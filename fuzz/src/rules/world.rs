//! Where a check gets all that its shape leaves open: random numbers when fuzzing, variables when proving.

use wavelift_ir::{Type, Value};
use wavelift_isa::Feature;
use wavelift_semantics::Word;

/// The source of inputs, and the judge of conditions on them.
pub trait World {
    /// Its values.
    type Word: Word;

    /// The low `width` bits of `value`.
    fn constant(&self, width: u32, value: u128) -> Self::Word;

    /// Any value of a scalar type. A key always gives the same one.
    fn input(&self, key: Key, ty: Type) -> Self::Word;

    /// Either answer. A key always gives the same one.
    fn flag(&self, key: Key) -> bool;

    /// Whether a one-bit word is set. A proof follows both answers.
    fn decide(&self, condition: Self::Word) -> bool;

    /// Whether a one-bit word is easily seen to be always set. This only saves work.
    fn is_plain(&self, condition: Self::Word) -> bool;

    /// The value of a word. A proof follows each that it can have.
    fn settle(&self, word: Self::Word) -> Outcome<u64>;

    /// Demands that a one-bit word be set. If it may not be, the rule has this fault.
    fn require(&self, condition: Self::Word, fault: &'static str) -> Outcome<()>;

    /// Leaves out the inputs for which a one-bit word is clear.
    fn assume(&self, condition: Self::Word) -> Outcome<()> {
        if self.decide(condition) { Ok(()) } else { Err(Stop::Unfit) }
    }
}

/// The result of a step of a check.
pub type Outcome<T> = Result<T, Stop>;

/// Why a check ends early.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The rule does not fire, or what it matched is undefined.
    Unfit,
    /// The rule is wrong.
    Fault(String),
    /// The checker cannot tell.
    Unknown(String),
}

/// A fault unless `holds`.
pub fn ensure(holds: bool, fault: &str) -> Outcome<()> {
    if holds { Ok(()) } else { Err(Stop::Fault(fault.into())) }
}

/// A lane of the wave. Each way in which a rule reaches across lanes leads to a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place(pub usize);

impl Place {
    /// The lane whose result is checked.
    pub const HERE: Self = Self(0);
}

/// The name of something that is left open.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Key {
    /// One element or dword of an operand.
    Bits(Value, Place, usize),
    /// Whether one element of an operand is poison.
    Poison(Value, Place, u32),
    /// The bits of a constant that a pattern binds.
    Constant(Value),
    /// Those of a value's zeros that the analysis finds.
    Found(Value),
    /// Bits that no one may rely on: of this node, for this purpose, and the how-manieth.
    Garbage(Value, Place, &'static str, usize),
    /// The memory at this distance from the address that the pattern uses.
    Memory(i64),
    /// What the hardware hands to a lane, or knows of it.
    Hardware(&'static str, Place),
    /// Whether a node is uniform, or another of its properties.
    Property(Value, &'static str),
    /// A bit of the float mode, or another setting of the kernel or the engine.
    Setting(&'static str),
    /// Whether the processor has a feature.
    Feature(Feature),
    /// Whether it is of the family with this number.
    Family(usize),
}

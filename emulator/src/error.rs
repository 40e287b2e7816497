//! Why a run stops.

use std::fmt;

use wavelift_ir::Loc;

/// The result of loading or running a kernel.
pub type Result<T> = std::result::Result<T, Error>;

/// Why a kernel did not run to its end, or gave the wrong answer.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The bytes are not a code object that the emulator can load.
    #[error("{0}")]
    CodeObject(String),
    /// The launch file, or an array that it names, cannot be read. The message starts with the place.
    #[error("{0}")]
    LaunchFile(String),
    /// The launch does not fit the kernel.
    #[error("{0}")]
    Launch(String),
    /// An instruction failed a check.
    #[error("{0}")]
    Stopped(Box<Stop>),
    /// An IR instruction, from this place in the source text, failed a check.
    #[error("{1}")]
    StoppedInIr(Loc, Box<Stop>),
    /// A GPU's runtime is missing, or has failed.
    #[error("{0}")]
    Device(String),
    /// A buffer does not hold what the launch expects.
    #[error("{0}")]
    Mismatch(String),
}

impl Error {
    /// The check that stopped the run, if one did.
    pub fn check(&self) -> Option<Check> {
        match self {
            Self::Stopped(stop) | Self::StoppedInIr(_, stop) => Some(stop.fault.check),
            _ => None,
        }
    }
}

/// The checks that stop a running kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Check {
    /// A register is used or overwritten while a load may still write it.
    MissingWait,
    /// Two instructions are closer than the hardware allows.
    Hazard,
    /// A register is past the descriptor's count, or a tuple is misaligned.
    Register,
    /// An access is outside every buffer, LDS or scratch, misaligned, or a write to read-only memory.
    Access,
    /// The bytes are no known instruction, or ask for something that the emulator does not model.
    Unsupported,
    /// The IR has undefined behaviour: it branches on poison, takes it for an address, or reaches `unreachable`.
    Undefined,
    /// The kernel trapped.
    Trap,
    /// Part of a workgroup waits at a barrier that the rest cannot reach.
    Barrier,
    /// Two waves reach the same LDS with no barrier in between, and the results depend on which is first.
    Race,
    /// The kernel ran past the launch's instruction limit.
    Limit,
}

impl Check {
    /// A failure of this check.
    #[cold]
    pub(crate) fn fault(self, cause: impl Into<String>) -> Fault {
        Fault { check: self, cause: cause.into().into() }
    }
}

/// A failed check, wherever it happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Which check.
    pub check: Check,
    /// What it found.
    pub cause: Box<str>,
}

/// A failed check and the instruction that failed it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stop {
    /// What is wrong.
    pub fault: Fault,
    /// The instruction's address in the code object, as a disassembler shows it. IR has none.
    pub address: Option<u64>,
    /// The instruction's text.
    pub instruction: String,
    /// The workgroup's id.
    pub workgroup: [u32; 3],
    /// The wave's number in its workgroup.
    pub wave: u32,
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(address) = self.address {
            write!(f, "{address:#x}: ")?;
        }
        let Self { instruction, workgroup: [x, y, z], wave, .. } = self;
        write!(f, "`{instruction}`: {} (workgroup {x},{y},{z}, wave {wave})", self.fault.cause)
    }
}

impl From<Stop> for Error {
    fn from(stop: Stop) -> Self {
        Self::Stopped(Box::new(stop))
    }
}

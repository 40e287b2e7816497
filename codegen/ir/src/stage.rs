//! The stages of the pipeline.

use std::{fmt, str::FromStr};

/// The last stage of the pipeline that a function has been through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// Generic IR, as read or built.
    #[default]
    Translate,
    /// Integers for pointers, a canonical graph, and divergence marked.
    Prepare,
    /// Simplified.
    Simplify,
    /// Only operations that the processor has.
    Legalize,
    /// Machine IR, with a bank for each value.
    Select,
    /// Modifiers and fused forms folded in.
    Fold,
    /// Divergent control flow turned into masks.
    Linearize,
    /// Instructions in their final order.
    Schedule,
    /// Instructions on physical registers.
    Allocate,
    /// With waits, hazards and encodings settled.
    Finish,
}

impl Stage {
    /// Every stage in order, with its name in IR text and on the command line.
    pub const ALL: [(Self, &str); 10] = [
        (Self::Translate, "translate"),
        (Self::Prepare, "prepare"),
        (Self::Simplify, "simplify"),
        (Self::Legalize, "legalize"),
        (Self::Select, "select"),
        (Self::Fold, "fold"),
        (Self::Linearize, "linearize"),
        (Self::Schedule, "schedule"),
        (Self::Allocate, "allocate"),
        (Self::Finish, "finish"),
    ];
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(Self::ALL[*self as usize].1)
    }
}

impl FromStr for Stage {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let stage = Self::ALL.iter().find(|(_, own)| *own == name).map(|(stage, _)| *stage);
        stage.ok_or_else(|| format!("the stages are {}", Self::ALL.map(|(_, name)| name).join(", ")))
    }
}

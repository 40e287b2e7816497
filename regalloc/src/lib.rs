#![doc = include_str!("../README.md")]

mod allocation;
mod assign;
mod bundles;
mod checker;
mod fast;
mod files;
mod function;
mod graph;
mod intervals;
mod liveness;
mod machine;
mod moves;
mod registers;
mod slots;
#[cfg(test)]
mod tests;
mod thorough;
mod windows;

pub use allocation::{Allocation, Error, Location, Move};
pub use checker::{Fault, check};
pub use function::{Block, Function, Hint, Inst, Operand, Tie, Tuple};
pub use machine::{Machine, Pool, Preference};
pub use registers::{Class, FILE_SIZE, Register, RegisterSet};

/// How hard the allocator tries. Both ways take the same input, and [`check`] proves the same of both.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Effort {
    /// Few moves, few registers and well-chosen spills.
    #[default]
    Thorough,
    /// The least time. It ignores hints, recipes, tiers and [`Preference`], and may miss an [`Error::Undefined`].
    Fast,
}

/// The allocator. It keeps its buffers between calls.
#[derive(Default)]
pub struct Allocator {
    /// How hard the next call tries.
    pub effort: Effort,
    thorough: thorough::Thorough,
    fast: fast::Fast,
}

impl Allocator {
    /// An allocator that tries this hard.
    pub fn new(effort: Effort) -> Self {
        Self { effort, ..Self::default() }
    }

    /// Gives every operand of `function` its registers, and finds the moves that make them right.
    ///
    /// # Panics
    /// If the function has no block, or an edge to one that has not been begun.
    pub fn run(&mut self, function: &Function, machine: &Machine, allocation: &mut Allocation) -> Result<(), Error> {
        if let Some(stray) = function.blocks.keys().find_map(|block| function.stray_in(block)) {
            return Err(Error::Inactive(stray));
        }
        match self.effort {
            Effort::Thorough => self.thorough.run(function, machine, allocation),
            Effort::Fast => self.fast.run(function, machine, allocation),
        }
    }
}

#![doc = include_str!("../README.md")]

mod allocation;
mod assign;
mod bundles;
mod checker;
mod function;
mod intervals;
mod liveness;
mod moves;
mod registers;
mod spills;
#[cfg(test)]
mod tests;

pub use allocation::{Allocation, Error, Location, Move};
pub use checker::{Fault, check};
pub use function::{Block, Function, Hint, Inst, Operand, Tuple};
pub use registers::{Class, FILE_SIZE, Machine, Register, RegisterSet};

/// The allocator. It keeps its buffers between calls.
#[derive(Default)]
pub struct Allocator {
    liveness: liveness::Liveness,
    state: assign::State,
}

impl Allocator {
    /// Gives every operand of `function` its registers, and finds the moves that make them right.
    pub fn run(&mut self, function: &Function, machine: &Machine, allocation: &mut Allocation) -> Result<(), Error> {
        self.liveness.compute(function);
        assign::run(function, machine, &self.liveness, &mut self.state, allocation)
    }
}

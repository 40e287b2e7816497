//! Gives every value its registers, as a client of `wavelift-regalloc`.
//!
//! It needs scheduled machine IR. It leaves [`Function::code`], new blocks that divide it, and the register counts in
//! [`Function::resources`]. The two banks are separate problems: SGPRs on the graph that the wave takes, and vector
//! registers on the one that lanes take. SGPRs go first, because their spills take VGPRs.

mod assembly;
mod branches;
mod budget;
mod constraints;
mod describe;
mod frame;
mod launch;
mod moves;
mod narrow;
mod options;
mod space;
#[cfg(test)]
mod tests;
mod whole_wave;
mod write;

use std::ops::{Index, IndexMut};

use wavelift_ir::{Function, Result, Stage};
use wavelift_isa::{Feature, Target};
use wavelift_regalloc::{self as regalloc, Allocation, Effort, Machine};

use branches::Layout;
use budget::Budget;
use describe::Description;
use frame::Frame;
use moves::MoveWriter;
use space::{Outcome, SpillSpace};

pub(crate) use budget::{Wishes, occupancy};
pub use options::{AllocateOptions, PreferAgpr, SgprSpills};

/// The allocate stage.
#[derive(Default)]
pub struct Allocator {
    whole_wave: whole_wave::WholeWave,
    description: Description,
    allocator: regalloc::Allocator,
    allocations: PerBank<Allocation>,
    moves: MoveWriter,
    layout: Layout,
    frame: Frame,
    /// Whether the checker has refused an allocation, which no second try may hide.
    is_faulty: bool,
}

impl Allocator {
    /// Allocates the registers of `f`.
    pub fn run(&mut self, f: &mut Function, target: &Target, options: &AllocateOptions) -> Result<()> {
        self.whole_wave.run(f, &mut self.description.wave_registers)?;
        if target.mask_dwords() == 1 {
            narrow::narrow_masks(f)?;
        }
        let space = self.allocate_somehow(f, target, options)?;
        space.report(&self.allocations, &mut f.resources);
        f.resources.inputs = self.description.launch.inputs;
        self.frame.plan(f, target, &space, &self.allocations);

        self.moves.start(target, space);
        write::write(f, target, &self.description, &self.frame, &self.allocations, &mut self.moves, &mut self.layout)?;
        self.layout.finish(f);
        if !f.assembly.is_empty() {
            assembly::expand(f, target, &self.description, &self.allocations)?;
        }
        f.stage = Stage::Allocate;
        Ok(())
    }

    /// Allocates as asked if it can. The fast allocator gives way if its spills find no registers, and attributes that ask
    /// for few registers do if an instruction cannot do with so few.
    fn allocate_somehow(&mut self, f: &Function, target: &Target, options: &AllocateOptions) -> Result<SpillSpace> {
        self.is_faulty = false;
        self.allocator.effort = if options.is_fast { Effort::Fast } else { Effort::Thorough };
        let mut outcome = self.allocate_banks(f, target, options, Wishes::Granted);
        if outcome.is_err() && options.is_fast && !self.is_faulty {
            self.allocator.effort = Effort::Thorough;
            outcome = self.allocate_banks(f, target, options, Wishes::Granted);
        }
        if outcome.is_err() && f.attributes.has_register_wishes() && !self.is_faulty {
            outcome = self.allocate_banks(f, target, options, Wishes::Ignored);
        }
        outcome
    }

    /// Allocates both banks, again if their spill code turns out to need registers or scratch that it does not have.
    fn allocate_banks(
        &mut self,
        f: &Function,
        target: &Target,
        options: &AllocateOptions,
        wishes: Wishes,
    ) -> Result<SpillSpace> {
        let mut has_scratch = f.resources.scratch_bytes > 0 || f.resources.calls;
        self.description.build(f, target, has_scratch, self.allocator.effort)?;
        let mut budget = Budget::new(f, target, options, &self.description, wishes);
        loop {
            self.allocate(f, Bank::Scalar, &budget.scalar_machine(), options)?;
            let carriers = space::carriers(&budget, &self.allocations[Bank::Scalar]);
            if carriers > budget.vgprs {
                let others = if budget.wave_registers > 0 { " and the values of the whole wave" } else { "" };
                return Err(f
                    .loc
                    .error(format!("the spilled SGPRs{others} need more VGPRs than the register limit leaves")));
            }
            self.allocate(f, Bank::Vector, &budget.vector_machine(carriers + budget.wave_align - 1), options)?;
            let sets_up_scratch = !has_scratch && !target.has(Feature::HasArchitectedFlatScratch);
            match SpillSpace::lay_out(f, &mut budget, &self.allocations) {
                Outcome::Fits(space) if !space.has_its_carriers() => {
                    return Err(f
                        .loc
                        .error("the SGPRs that are kept over calls need more VGPRs than the register limit leaves"));
                }
                // Setting up scratch takes launch registers, which moves the others.
                Outcome::Fits(space) if space.spills_to_scratch() && sets_up_scratch => {
                    has_scratch = true;
                    self.description.build(f, target, has_scratch, self.allocator.effort)?;
                }
                Outcome::Fits(space) => return Ok(space),
                Outcome::TryAgain => {}
                Outcome::TooFewSgprs => {
                    return Err(f.loc.error("spilling to scratch needs more SGPRs than the register limit leaves"));
                }
            }
        }
    }

    fn allocate(&mut self, f: &Function, bank: Bank, machine: &Machine, options: &AllocateOptions) -> Result<()> {
        let (function, allocation) = (&self.description.banks[bank], &mut self.allocations[bank]);
        let place = |inst| self.description.place(f, bank, inst);
        self.allocator.run(function, machine, allocation).map_err(|error| match error {
            regalloc::Error::TooFewRegisters(inst) => {
                place(inst).error(format!("this instruction needs more {} than the register limit leaves", bank.name()))
            }
            regalloc::Error::Undefined(inst) => place(inst).error("an operand is not defined on every path to here"),
            regalloc::Error::Inactive(inst) => {
                place(inst).error("there is vector code on the wrong side of a write of EXEC")
            }
        })?;
        if options.verify {
            regalloc::check(function, machine, allocation).map_err(|fault| {
                self.is_faulty = true;
                place(fault.inst).error(format!("the allocation of {} is wrong: {}", bank.name(), fault.cause))
            })?;
        }
        Ok(())
    }
}

/// Registers that are allocated together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Bank {
    /// SGPRs and VCC.
    Scalar,
    /// VGPRs, then AGPRs.
    Vector,
}

impl Bank {
    const ALL: [Self; 2] = [Self::Scalar, Self::Vector];

    fn name(self) -> &'static str {
        match self {
            Self::Scalar => "SGPRs",
            Self::Vector => "VGPRs",
        }
    }
}

#[derive(Clone, Copy, Default)]
struct PerBank<T>([T; 2]);

impl<T> Index<Bank> for PerBank<T> {
    type Output = T;

    #[inline]
    fn index(&self, bank: Bank) -> &T {
        &self.0[bank as usize]
    }
}

impl<T> IndexMut<Bank> for PerBank<T> {
    #[inline]
    fn index_mut(&mut self, bank: Bank) -> &mut T {
        &mut self.0[bank as usize]
    }
}

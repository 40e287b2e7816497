//! Needs instructions on physical registers. Leaves them in their final encodings, with every wait and every wait
//! state that the hardware does not supply itself. Branches still name blocks.
//!
//! What is in flight at each instruction is found by one forward dataflow over the graph that the branches describe.
//! The state at a block's start only grows, so the search ends; and a block is redone whenever its state grows, so its
//! last fixes hold for every path into it.

mod clause;
mod counters;
mod delays;
mod errata;
mod graphics;
mod hard_clause;
mod hazards;
mod islands;
mod matrix;
mod pairs;
mod preload;
mod shift;
mod shrink;
mod waits;

use wavelift_ir::{Function, Result, Stage};
use wavelift_isa::{ByOpcode, Dual, Feature, Inst, Opcode, Operand, Setting, Target, field::SIMM};

use self::errata::{Cure, Errata};
use self::hard_clause::HardClause;
use self::{
    clause::Clause,
    counters::Counters,
    delays::Delays,
    hazards::{Cast, Hazards},
    waits::Counts,
};

/// The most wait states that one `s_nop` stands for.
const LONGEST_NOP: u8 = 8;

/// The finish stage.
#[derive(Default)]
pub struct Finisher {
    /// For each block.
    starts: Vec<Start>,
    /// For each instruction.
    fixes: Vec<Fix>,
    /// What goes after the last instruction of a shader that runs on into its epilogue.
    last_fix: Option<Fix>,
    state: State,
    casts: ByOpcode<Cast>,
    code: Vec<Inst>,
}

#[derive(Default)]
struct Start {
    state: State,
    is_reached: bool,
    is_stale: bool,
}

#[derive(Default)]
struct State {
    counters: Counters,
    hazards: Hazards,
    errata: Errata,
}

/// What goes before an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Fix {
    wait: Counts,
    wait_states: u8,
    cure: Cure,
}

impl Finisher {
    /// Takes `f` from the allocate stage to the finish stage. With `optimise` it also shortens instructions, and pairs
    /// them, forms clauses and announces stalls where the processor has those.
    pub fn run(&mut self, f: &mut Function, target: &Target, optimise: bool) -> Result<()> {
        if f.stage != Stage::Allocate {
            return Err(f.loc.error("only a kernel at the allocate stage can be finished"));
        }
        if target.has(Feature::HasShift64HighRegBug) {
            shift::avoid_last_vgpr(f, target, &mut self.code);
        }
        graphics::surround(f, target, &mut self.code);
        let shrunk = f.code.iter_mut().filter(|inst| optimise || shrink::is_needed(inst));
        shrunk.for_each(|inst| shrink::shrink(inst, target));
        if optimise && target.has(Feature::HasDualIssue) && target.has(Feature::Wavefrontsize32) {
            pairs::pair(f, target);
        }
        self.find_fixes(f, target)?;
        self.insert_fixes(f, target, optimise && target.has(Feature::HasInterlocks));
        islands::add_islands(f, target, &mut self.code);
        if f.resources.preloaded != 0 {
            preload::add_header(f, target)?;
        }
        f.stage = Stage::Finish;
        Ok(())
    }

    fn find_fixes(&mut self, f: &Function, target: &Target) -> Result<()> {
        let blocks = f.blocks.len();
        self.casts.set_target(target);
        self.fixes.clear();
        self.last_fix = None;
        self.fixes.resize(f.code.len(), Fix::NONE);
        self.starts.resize_with(blocks.max(self.starts.len()), Start::default);
        let starts = &mut self.starts[..blocks];
        for (block, start) in starts.iter_mut().enumerate() {
            start.state.clear();
            (start.is_reached, start.is_stale) = (block == 0, block == 0);
        }
        if f.attributes.is_callable {
            starts[0].state.follow_other_code(target);
        }
        while starts.iter().any(|start| start.is_stale) {
            for (block, data) in f.blocks.values().enumerate() {
                if !std::mem::take(&mut starts[block].is_stale) {
                    continue;
                }
                self.state.clear();
                self.state.join(&starts[block].state);
                let (mut follows_wait, mut falls_through) = (false, true);
                for index in data.code.start as usize..data.code.end as usize {
                    let inst = &f.code[index];
                    self.state.step(inst, follows_wait, &mut self.casts, target, &mut self.fixes[index]);
                    follows_wait = Counts::is_request(inst) && (follows_wait || self.fixes[index].wait != Counts::NONE);
                    falls_through &= !matches!(inst.opcode, Opcode::SBranch | Opcode::SEndpgm | Opcode::SSetpcB64);
                    if let Operand::Label(label) = inst.uses[0] {
                        let start = starts.get_mut(label as usize);
                        start.ok_or_else(|| f.loc.error(format!("`{inst}` leads to no block")))?.reach(&self.state);
                    }
                }
                if falls_through && block + 1 == blocks && f.interface.has_results() {
                    let mut fix = Fix { wait: self.state.counters.all_results(), ..Fix::NONE };
                    self.state.settle(&mut fix);
                    self.last_fix = Some(fix);
                } else if falls_through {
                    let next = starts.get_mut(block + 1);
                    next.ok_or_else(|| f.loc.error("the kernel runs past its last block"))?.reach(&self.state);
                }
            }
        }
        Ok(())
    }

    fn insert_fixes(&mut self, f: &mut Function, target: &Target, adds_hints: bool) {
        let (mut clause, mut delays) = (Clause::default(), Delays::default());
        let mut hard_clause = HardClause::default();
        // What a request or the first half of a pair needs goes before the next instruction, with that half.
        let (mut fix, mut half) = (Fix::NONE, None);
        rewrite(f, &mut self.code, |place, inst, code| {
            fix = if fix == Fix::NONE { self.fixes[place.index] } else { fix.and(self.fixes[place.index]) };
            let is_request = Counts::is_request(inst);
            if (is_request || Dual::opens(inst) && half.is_none()) && !place.ends_block {
                if !is_request {
                    half = Some(*inst);
                }
                return;
            }
            let mut own = std::mem::replace(&mut fix, Fix::NONE);
            if target.xnack != Setting::Off && clause.must_break(inst, own.wait != Counts::NONE || own.wait_states != 0)
            {
                own.wait_states = 1;
            }
            let lent = own.wait.lend_to(inst);
            let inst = lent.as_ref().unwrap_or(inst);
            own.write(inst, target, code);
            let issue = match half {
                Some(first) => &[first, *inst],
                None => std::slice::from_ref(inst),
            };
            if adds_hints {
                delays.before(issue, code);
            }
            if !is_request {
                issue.iter().for_each(|inst| code.push(*inst));
            }
            if !is_request && adds_hints {
                hard_clause.extend(code);
            }
            half = None;
            if place.ends_block && adds_hints {
                (delays, hard_clause) = Default::default();
            }
        });
        if let (Some(fix), Some(last)) = (self.last_fix, f.blocks.values_mut().last()) {
            fix.write(&Inst::new(Opcode::SEndpgm, &[], &[]), target, &mut f.code);
            last.code.end = f.code.len() as u32;
        }
    }
}

impl Fix {
    const NONE: Self = Self { wait: Counts::NONE, wait_states: 0, cure: Cure::NONE };

    #[inline]
    fn and(self, other: Self) -> Self {
        Self {
            wait: self.wait.and(other.wait),
            wait_states: self.wait_states.max(other.wait_states),
            cure: self.cure.and(other.cure),
        }
    }

    /// Appends what goes before `inst`.
    #[inline]
    fn write(self, inst: &Inst, target: &Target, code: &mut Vec<Inst>) {
        if self != Self::NONE {
            self.write_some(inst, target, code);
        }
    }

    fn write_some(mut self, inst: &Inst, target: &Target, code: &mut Vec<Inst>) {
        if self.wait != Counts::NONE {
            self.wait.write(target, code);
        }
        while let states @ 1.. = self.wait_states.min(LONGEST_NOP) {
            code.push(with_immediate(Opcode::SNop, u64::from(states) - 1));
            self.wait_states -= states;
        }
        if self.cure.depctr != Cure::NONE.depctr {
            code.push(with_immediate(Opcode::SWaitcntDepctr, self.cure.depctr.into()));
        }
        if self.cure.separates {
            code.push(errata::separator(inst));
        }
    }
}

/// Where an instruction was.
struct Place {
    index: usize,
    ends_block: bool,
}

/// Replaces each instruction by what `write` appends for it. `spare` is a buffer.
#[inline]
fn rewrite(f: &mut Function, spare: &mut Vec<Inst>, mut write: impl FnMut(Place, &Inst, &mut Vec<Inst>)) {
    spare.clear();
    spare.reserve(f.code.len() * 3 / 2);
    for data in f.blocks.values_mut() {
        let (start, end) = (spare.len(), data.code.end as usize);
        for index in data.code.start as usize..end {
            write(Place { index, ends_block: index + 1 == end }, &f.code[index], spare);
        }
        data.code = start as u32..spare.len() as u32;
    }
    std::mem::swap(spare, &mut f.code);
}

/// The union of the [`Reg::summary`](wavelift_isa::Reg::summary) of each register among `operands`.
#[inline(always)]
fn summary(operands: &[Operand]) -> u64 {
    operands.iter().filter_map(|operand| operand.reg()).fold(0, |all, reg| all | reg.summary())
}

fn with_immediate(opcode: Opcode, immediate: u64) -> Inst {
    Inst { mods: SIMM.of(immediate), ..Inst::new(opcode, &[], &[]) }
}

impl Start {
    fn reach(&mut self, state: &State) {
        self.is_stale |= self.state.join(state) || !self.is_reached;
        self.is_reached = true;
    }
}

impl State {
    fn clear(&mut self) {
        self.counters.clear();
        self.hazards.clear();
        self.errata.clear();
    }

    /// Adds what is in flight in `other`, and tells whether any of it is news.
    fn join(&mut self, other: &Self) -> bool {
        self.counters.join(&other.counters) | self.hazards.join(&other.hazards) | self.errata.join(&other.errata)
    }

    /// A request for a wait becomes a fix with no instruction after it. Adjacent waits merge into one wait state.
    #[inline]
    fn step(&mut self, inst: &Inst, follows_wait: bool, casts: &mut ByOpcode<Cast>, target: &Target, fix: &mut Fix) {
        *fix = Fix { wait: self.counters.step(inst, target), ..Fix::NONE };
        if fix.wait != Counts::NONE && !follows_wait {
            self.hazards.advance(1);
        }
        if target.has(Feature::HasInterlocks) {
            fix.cure = self.errata.step(inst, target);
        } else if !Counts::is_request(inst) {
            let cast = casts.get(inst.opcode, inst.form, || Cast::of(inst.opcode, inst.form, target));
            fix.wait_states = self.hazards.step(inst, cast, target);
        }
        if matches!(inst.opcode, Opcode::SSwappcB64 | Opcode::SSetpcB64) {
            self.leave(inst, fix, target);
        }
    }

    /// Code that is called or returned to knows nothing of hazards here. A callee waits for its caller's loads.
    #[cold]
    fn leave(&mut self, inst: &Inst, fix: &mut Fix, target: &Target) {
        if inst.opcode == Opcode::SSetpcB64 {
            fix.wait = fix.wait.and(self.counters.all_results());
        }
        self.settle(fix);
        self.clear();
        self.follow_other_code(target);
    }

    /// Adds to `fix` what closes every hazard.
    fn settle(&self, fix: &mut Fix) {
        fix.wait_states += self.hazards.remaining();
        fix.cure.depctr &= self.errata.settle();
    }

    /// Assumes the worst of the code that has run before.
    fn follow_other_code(&mut self, target: &Target) {
        self.counters.assume_busy(target);
        self.errata.assume_watched(target);
    }
}

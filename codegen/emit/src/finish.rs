//! Needs instructions on physical registers. Leaves them in their shortest encodings, with every wait and every wait
//! state that the hardware does not supply itself. Branches still name blocks.
//!
//! What is in flight at each instruction is found by one forward dataflow over the graph that the branches describe.
//! The state at a block's start only grows, so the search ends; and a block is redone whenever its state grows, so its
//! last fixes hold for every path into it.

mod clause;
mod counters;
mod hazards;
mod shrink;

use wavelift_ir::{Function, Result, Stage};
use wavelift_isa::{Inst, Opcode, Operand, Setting, Target, Unit, Wait, field::SIMM};

use self::{clause::Clause, counters::Counters, hazards::Hazards};

/// The finish stage.
#[derive(Default)]
pub struct Finisher {
    /// For each block.
    starts: Vec<Start>,
    /// For each instruction.
    fixes: Vec<Fix>,
    state: State,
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
}

/// What goes before an instruction.
#[derive(Clone, Copy)]
struct Fix {
    wait: Wait,
    wait_states: u8,
}

impl Finisher {
    /// Takes `f` from the allocate stage to the finish stage.
    pub fn run(&mut self, f: &mut Function, target: &Target) -> Result<()> {
        if f.stage != Stage::Allocate {
            return Err(f.loc.error("only a kernel at the allocate stage can be finished"));
        }
        for inst in &mut f.code {
            if inst.opcode.info().unit == Unit::Matrix {
                return Err(f.loc.error(format!("the hazards of `{}` are not supported", inst.opcode.info().name)));
            }
            shrink::shrink(inst, target);
        }
        self.find_fixes(f)?;
        self.insert_fixes(f, target);
        f.stage = Stage::Finish;
        Ok(())
    }

    fn find_fixes(&mut self, f: &Function) -> Result<()> {
        let blocks = f.blocks.len();
        self.fixes.clear();
        self.fixes.resize(f.code.len(), Fix { wait: Wait::NONE, wait_states: 0 });
        self.starts.resize_with(blocks.max(self.starts.len()), Start::default);
        let starts = &mut self.starts[..blocks];
        for (block, start) in starts.iter_mut().enumerate() {
            start.state.clear();
            (start.is_reached, start.is_stale) = (block == 0, block == 0);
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
                    self.fixes[index] = self.state.step(inst, follows_wait);
                    follows_wait = inst.opcode == Opcode::SWaitcnt;
                    falls_through &= !matches!(inst.opcode, Opcode::SBranch | Opcode::SEndpgm);
                    if let Operand::Label(target) = inst.uses[0] {
                        let start = starts.get_mut(target as usize);
                        start.ok_or_else(|| f.loc.error(format!("`{inst}` leads to no block")))?.reach(&self.state);
                    }
                }
                if falls_through {
                    let next = starts.get_mut(block + 1);
                    next.ok_or_else(|| f.loc.error("the kernel runs past its last block"))?.reach(&self.state);
                }
            }
        }
        Ok(())
    }

    fn insert_fixes(&mut self, f: &mut Function, target: &Target) {
        let (code, mut clause) = (&mut self.code, Clause::default());
        code.clear();
        for data in f.blocks.values_mut() {
            let start = code.len();
            for index in data.code.start as usize..data.code.end as usize {
                let (inst, Fix { wait, mut wait_states }) = (&f.code[index], self.fixes[index]);
                if wait != Wait::NONE {
                    match code[start..].last_mut().filter(|last| last.opcode == Opcode::SWaitcnt) {
                        Some(last) => last.mods = wait.and(Wait::unpack(last.mods)).pack(),
                        None => code.push(with_immediate(Opcode::SWaitcnt, wait.pack())),
                    }
                }
                if target.xnack != Setting::Off && clause.must_break(inst, wait != Wait::NONE || wait_states != 0) {
                    wait_states = 1;
                }
                if wait_states != 0 {
                    code.push(with_immediate(Opcode::SNop, u64::from(wait_states) - 1));
                }
                if inst.opcode != Opcode::SWaitcnt {
                    code.push(*inst);
                }
            }
            data.code = start as u32..code.len() as u32;
        }
        std::mem::swap(code, &mut f.code);
    }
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
    }

    /// Adds what is in flight in `other`, and tells whether any of it is news.
    fn join(&mut self, other: &Self) -> bool {
        self.counters.join(&other.counters) | self.hazards.join(&other.hazards)
    }

    /// An `s_waitcnt` becomes a fix with no instruction after it. Adjacent waits merge into one wait state.
    #[inline]
    fn step(&mut self, inst: &Inst, follows_wait: bool) -> Fix {
        let wait = self.counters.step(inst);
        if wait != Wait::NONE && !follows_wait {
            self.hazards.advance(1);
        }
        Fix { wait, wait_states: if inst.opcode == Opcode::SWaitcnt { 0 } else { self.hazards.step(inst) } }
    }
}

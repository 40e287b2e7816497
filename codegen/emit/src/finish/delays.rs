//! `s_delay_alu`, which tells the sequencer that an instruction needs a recent result, so that it issues from another
//! wave meanwhile instead of stalling the ALU. It affects only speed, so nothing is carried from one block to the next.

use wavelift_isa::{Dual, Inst, Opcode, Operand, Reg, Unit};

use super::{summary, with_immediate};

/// The results of one pipe that an `s_delay_alu` can name.
struct Pipe {
    /// The code that names its latest result. Those of earlier ones follow.
    first_code: u64,
    depth: usize,
    /// The cycles from issue to result.
    latency: usize,
}

const PIPES: [Pipe; 3] = [
    Pipe { first_code: 5, depth: 3, latency: 10 },
    Pipe { first_code: 1, depth: 4, latency: 5 },
    Pipe { first_code: 9, depth: 1, latency: 2 },
];
const TRANSCENDENTAL: usize = 0;
const VALU: usize = 1;
const SALU: usize = 2;

/// The second half of the immediate: how many instructions later it applies, and its code.
const SKIP_SHIFT: u32 = 4;
const LONGEST_SKIP: usize = 5;
const SECOND_SHIFT: u32 = 7;

#[derive(Clone, Copy, Default)]
struct Result {
    regs: [Option<Reg>; 2],
    /// That of those registers.
    summary: u64,
    ready: usize,
}

#[derive(Default)]
pub struct Delays {
    /// For each pipe, the latest first.
    results: [[Result; 4]; 3],
    cycle: usize,
    /// The place in the code of an `s_delay_alu` whose second half is free.
    open: Option<usize>,
}

impl Delays {
    /// Adds to `code` any delay that an instruction or a pair needs, and moves past both.
    #[inline]
    pub fn before(&mut self, issue: &[Inst], code: &mut Vec<Inst>) {
        self.cycle += 1;
        let own = match issue[0].opcode.info().unit {
            Unit::Transcendental => TRANSCENDENTAL,
            Unit::Valu | Unit::Matrix => VALU,
            Unit::Salu => SALU,
            // These wait for the VALU by themselves.
            Unit::Vmem | Unit::Export | Unit::Lds => return self.results = Default::default(),
            Unit::Control | Unit::Smem => return,
        };
        let operands = || issue.iter().flat_map(|inst| &inst.uses).filter_map(|operand| operand.reg());
        let read = issue.iter().fold(0, |all, inst| all | summary(&inst.uses));
        for (index, pipe) in PIPES.iter().enumerate() {
            let results = &self.results[index];
            let is_awaited = |result: &Result| {
                result.summary & read != 0
                    && result.ready > self.cycle
                    && operands().any(|own| result.regs.iter().flatten().any(|reg| own.overlaps(*reg)))
            };
            if let Some(age) = results[..pipe.depth].iter().position(is_awaited) {
                self.cycle = results[age].ready;
                self.add(pipe.first_code + age as u64, code);
                break;
            }
        }
        let defs = [issue[0].defs[0], issue.get(1).map_or(issue[0].defs[1], |second| second.defs[0])];
        let (regs, ready) = (defs.map(Operand::reg), self.cycle + PIPES[own].latency);
        self.results[own].copy_within(..3, 1);
        self.results[own][0] = Result { regs, summary: summary(&defs), ready };
    }

    fn add(&mut self, dependency: u64, code: &mut Vec<Inst>) {
        match self.open.take().map(|at| (at, Dual::issues(&code[at + 1..]).take(LONGEST_SKIP + 1).count())) {
            Some((at, skip @ ..=LONGEST_SKIP)) => {
                code[at].mods |= (skip as u64) << SKIP_SHIFT | dependency << SECOND_SHIFT
            }
            _ => {
                self.open = Some(code.len());
                code.push(with_immediate(Opcode::SDelayAlu, dependency));
            }
        }
    }
}

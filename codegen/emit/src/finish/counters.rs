//! Which memory operations may be in flight, and the weakest `s_waitcnt` that lets an instruction go ahead.
//!
//! Vector memory accesses complete in order, and so do LDS accesses, so that waiting for one may leave all later ones
//! in flight. Scalar loads and flat accesses complete in any order, and while one is in flight only 0 says anything.

use wavelift_isa::{Accepts, AccessKind, Format, Inst, Opcode, Operand, Reg, Unit, Wait};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Counter {
    Vm,
    Lgkm,
}

/// Why a later instruction would wait for an operation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    /// It fills these registers.
    Result(Reg),
    /// It writes LDS, which other waves may read after a barrier.
    LdsWrite,
    /// None would, but it disturbs the order.
    Nothing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Operation {
    counter: Counter,
    is_ordered: bool,
    outcome: Outcome,
}

#[derive(Default)]
pub struct Counters {
    /// Each operation, with how many have surely been counted after it.
    in_flight: Vec<(Operation, u8)>,
    /// The union of the [`summary`] of each awaited register, which lets most instructions skip the list.
    awaited: u64,
}

impl Counters {
    pub fn clear(&mut self) {
        self.in_flight.clear();
        self.awaited = 0;
    }

    pub fn join(&mut self, other: &Self) -> bool {
        other.in_flight.iter().fold(false, |grew, &(operation, later)| self.add(operation, later) | grew)
    }

    /// Gives the wait that `inst` needs, or is, and moves past both.
    #[inline]
    pub fn step(&mut self, inst: &Inst) -> Wait {
        let wait = match inst.opcode {
            Opcode::SWaitcnt => Wait::unpack(inst.mods),
            _ if self.in_flight.is_empty() => Wait::NONE,
            _ => self.needed(inst),
        };
        if wait != Wait::NONE {
            self.retire(Counter::Vm, wait.vm);
            self.retire(Counter::Lgkm, wait.lgkm);
            self.awaited = self.in_flight.iter().fold(0, |all, (operation, _)| all | operation.summary());
        }
        self.issue(inst);
        wait
    }

    fn needed(&self, inst: &Inst) -> Wait {
        let info = inst.opcode.info();
        let mut wait = Wait::NONE;
        // A result counts like an operand: the load must not land on top of it.
        for (operand, row) in inst.operands() {
            let reg = match operand {
                Operand::Reg(reg) => reg,
                _ if row.accepts == Accepts::Vcc => Reg::VCC,
                _ => continue,
            };
            if summary(reg) & self.awaited != 0 {
                self.wait_for(&mut wait, |other| matches!(other.outcome, Outcome::Result(own) if own.overlaps(reg)));
            }
        }
        if inst.opcode == Opcode::SBarrier {
            self.wait_for(&mut wait, |other| other.outcome == Outcome::LdsWrite);
        } else if info.unit == Unit::Vmem && info.format != Format::Scratch && writes_memory(inst) {
            // The scalar cache is not ordered with the vector one, so a store could overtake a load of its address.
            let is_scalar = |reg: Reg| reg.file == wavelift_isa::File::Scalar;
            self.wait_for(&mut wait, |other| matches!(other.outcome, Outcome::Result(reg) if is_scalar(reg)));
        }
        wait
    }

    fn wait_for(&self, wait: &mut Wait, is_awaited: impl Fn(&Operation) -> bool) {
        for &(Operation { counter, .. }, later) in self.in_flight.iter().filter(|entry| is_awaited(&entry.0)) {
            let count = counter.of(wait);
            *count = if self.is_ordered(counter) { later.min(*count) } else { 0 };
        }
    }

    fn is_ordered(&self, counter: Counter) -> bool {
        self.in_flight.iter().all(|(operation, _)| operation.counter != counter || operation.is_ordered)
    }

    fn retire(&mut self, counter: Counter, count: u8) {
        if count == 0 || self.is_ordered(counter) {
            self.in_flight.retain(|&(operation, later)| operation.counter != counter || later < count);
        }
    }

    #[inline]
    fn issue(&mut self, inst: &Inst) {
        let info = inst.opcode.info();
        let (counters, is_ordered): (&[_], _) = match info.unit {
            Unit::Vmem if info.format == Format::Flat => (&[Counter::Vm, Counter::Lgkm], false),
            // Not counting a cache operation only makes the waits for earlier accesses stricter.
            Unit::Vmem if info.access.is_some() => (&[Counter::Vm], true),
            Unit::Lds => (&[Counter::Lgkm], true),
            Unit::Smem => (&[Counter::Lgkm], false),
            Unit::Control if inst.opcode == Opcode::SSendmsg => (&[Counter::Lgkm], false),
            _ => return,
        };
        for &counter in counters {
            // The largest count means no wait at all.
            let most = *counter.of(&mut { Wait::NONE }) - 1;
            for (_, later) in self.in_flight.iter_mut().filter(|entry| entry.0.counter == counter) {
                *later = most.min(*later + 1);
            }
            let mut add = |outcome| self.add(Operation { counter, is_ordered, outcome }, 0);
            if let Operand::Reg(reg) = inst.defs[0] {
                add(Outcome::Result(reg));
            } else if !is_ordered {
                add(Outcome::Nothing);
            }
            if counter == Counter::Lgkm && writes_memory(inst) {
                add(Outcome::LdsWrite);
            }
        }
    }

    /// Tells whether this makes some wait stricter.
    fn add(&mut self, operation: Operation, later: u8) -> bool {
        self.awaited |= operation.summary();
        match self.in_flight.iter_mut().find(|entry| entry.0 == operation) {
            Some((_, known)) if *known <= later => return false,
            Some((_, known)) => *known = later,
            None => self.in_flight.push((operation, later)),
        }
        true
    }
}

impl Counter {
    fn of(self, wait: &mut Wait) -> &mut u8 {
        match self {
            Self::Vm => &mut wait.vm,
            Self::Lgkm => &mut wait.lgkm,
        }
    }
}

impl Operation {
    fn summary(&self) -> u64 {
        if let Outcome::Result(reg) = self.outcome { summary(reg) } else { 0 }
    }
}

/// A bit for each register, folded into one word: registers that overlap share a bit, and few others do.
#[inline]
fn summary(reg: Reg) -> u64 {
    let ones = !u64::MAX.unbounded_shl(reg.dwords.into());
    ones.rotate_left(u32::from(reg.index) + 32 * reg.file as u32)
}

pub fn writes_memory(inst: &Inst) -> bool {
    inst.opcode.info().access.is_some_and(|access| access.kind != AccessKind::Load)
}

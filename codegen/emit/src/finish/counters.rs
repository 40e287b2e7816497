//! Which memory operations may be in flight, and the weakest wait that lets an instruction go ahead.
//!
//! Vector memory accesses complete in order, and so do LDS accesses, so that waiting for one may leave all later ones
//! in flight. Scalar loads and flat accesses complete in any order, and while one is in flight only 0 says anything.

use wavelift_isa::field::{CACHE_SCOPE, DEFERRED, MARK, NTH_MARK};
use wavelift_isa::{
    Accepts, AccessKind, Family, Feature, File, Format, Inst, Opcode, Operand, Part, Reg, Slot, Target, Unit,
};

use super::summary;
use super::waits::{ANY, Counter, Counts};

/// The earliest mark that a wait can name.
const OLDEST_MARK: u8 = (1 << NTH_MARK.width) - 1;

/// Why a later instruction would wait for an operation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    /// It fills these registers.
    Result(Reg),
    /// It has yet to read these.
    Source(Reg),
    /// It writes LDS, which other waves may read after a barrier.
    LdsWrite,
    /// It is a load that writes LDS, out of order with the LDS accesses of its own wave too.
    LdsFill,
    /// It is such a load that only a wait for a mark waits for, and at least so many marks follow it.
    AsyncFill(u8),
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
    /// The union of the [`Reg::summary`] of each awaited register, which lets most instructions skip the list.
    awaited: u64,
    /// A bit for each counter that may be above 0, whether or not the list has a reason to wait for it.
    busy: u8,
    /// The load into the low half of a register, if that was the last instruction.
    low_half: Option<(Reg, Format)>,
}

impl Counters {
    pub fn clear(&mut self) {
        self.in_flight.clear();
        (self.awaited, self.busy, self.low_half) = (0, 0, None);
    }

    pub fn join(&mut self, other: &Self) -> bool {
        let grew = other.busy & !self.busy != 0;
        self.busy |= other.busy;
        other.in_flight.iter().fold(grew, |grew, &(operation, later)| self.add(operation, later) | grew)
    }

    /// Takes every counter to be above 0, for no reason that it knows.
    pub fn assume_busy(&mut self, target: &Target) {
        self.busy = Counter::ALL.into_iter().fold(0, |busy, counter| busy | 1 << counter.on(target) as u8);
    }

    /// The wait after which no register is still to be written, and no write to LDS is in flight.
    pub fn all_results(&self) -> Counts {
        let mut wait = Counts::NONE;
        self.wait_for(&mut wait, |operation| operation.counter != Counter::Store);
        wait
    }

    /// Gives the wait that `inst` needs or requests, and moves past both.
    #[inline(always)]
    pub fn step(&mut self, inst: &Inst, target: &Target) -> Counts {
        // Vector arithmetic counts nothing, and waits only for registers.
        let (unit, is_exporting) = (inst.opcode.info().unit, self.busy >> Counter::Export as u8 & 1 != 0);
        if unit.is_vector_alu() && !is_exporting && !self.may_meet(inst) {
            self.low_half = None;
            return Counts::NONE;
        }
        self.step_in_full(inst, target)
    }

    /// Whether `inst` may touch a register that is awaited.
    #[inline(always)]
    fn may_meet(&self, inst: &Inst) -> bool {
        self.awaited != 0 && (summary(&inst.defs) | summary(&inst.uses) | Reg::VCC.summary()) & self.awaited != 0
    }

    #[inline(never)]
    fn step_in_full(&mut self, inst: &Inst, target: &Target) -> Counts {
        let mut wait = Counts::NONE;
        if self.busy != 0 {
            let is_control = inst.opcode.info().unit == Unit::Control;
            let own = if is_control { Counts::of(inst, target) } else { Counts::NONE };
            wait = if Counts::is_request(inst) { own } else { self.needed(inst, target) };
            if self.awaited & Operation::FILLS != 0 && looks_at_lds(inst, own) {
                self.wait_for(&mut wait, |other| other.outcome == Outcome::LdsFill);
            }
            if Counts::is_request(inst) {
                self.follow_marks(inst, &mut wait);
            }
            if wait != Counts::NONE || own != Counts::NONE {
                for counter in Counter::ALL {
                    wait[counter] = if self.busy >> counter as u8 & 1 != 0 { wait[counter] } else { ANY };
                    self.retire(counter, wait[counter].min(own[counter]));
                }
                self.awaited = self.in_flight.iter().fold(0, |all, (operation, _)| all | operation.summary());
            }
        }
        self.issue(inst, target);
        self.low_half = half_loaded(inst, Part::Low, target);
        wait
    }

    #[inline]
    fn needed(&self, inst: &Inst, target: &Target) -> Counts {
        let info = inst.opcode.info();
        let mut wait = Counts::NONE;
        if self.awaited != 0 {
            self.wait_for_registers(inst, target, &mut wait);
        }
        if self.busy >> Counter::Export as u8 & 1 != 0 {
            for reg in inst.defs.into_iter().filter_map(Operand::reg).chain(info.writes_exec.then_some(Reg::EXEC)) {
                self.wait_for(&mut wait, |other| matches!(other.outcome, Outcome::Source(own) if own.overlaps(reg)));
            }
        }
        if ends_geometry(inst, target) {
            wait[Counter::Load] = 0;
        } else if inst.opcode == Opcode::SBarrier && !target.has(Feature::HasBarrierBackOff) {
            Counter::ALL.into_iter().for_each(|counter| wait[counter] = 0);
        } else if matches!(inst.opcode, Opcode::SBarrier | Opcode::SBarrierSignal) {
            self.wait_for(&mut wait, |other| other.outcome == Outcome::LdsWrite);
        } else if info.unit == Unit::Vmem && info.format != Format::Scratch && writes_memory(inst) {
            // The scalar cache is not ordered with the vector one, so a store could overtake a load of its address.
            let is_scalar = |reg: Reg| reg.file == File::Scalar;
            self.wait_for(&mut wait, |other| matches!(other.outcome, Outcome::Result(reg) if is_scalar(reg)));
            // As in LLVM, a store to the whole system follows everything earlier but LDS.
            if !CACHE_SCOPE.is_set(!inst.mods) && info.access.is_some_and(|access| access.kind == AccessKind::Store) {
                [Counter::Load, Counter::Store, Counter::Scalar, Counter::Sample]
                    .into_iter()
                    .for_each(|counter| wait[counter] = 0);
            }
        }
        wait
    }

    /// A result counts like an operand: the load must not land on top of it.
    #[inline(never)]
    fn wait_for_registers(&self, inst: &Inst, target: &Target, wait: &mut Counts) {
        for (operand, row) in inst.operands() {
            let reg = match operand {
                Operand::Reg(reg) => reg,
                _ if row.accepts == Accepts::Vcc => Reg::VCC,
                _ => continue,
            };
            // The two halves of a register may be in flight together.
            let completes = || {
                row.slot == Slot::Dst
                    && self.low_half.is_some()
                    && self.low_half == half_loaded(inst, Part::High, target)
            };
            if reg.summary() & self.awaited != 0 && !completes() {
                self.wait_for(wait, |other| matches!(other.outcome, Outcome::Result(own) if own.overlaps(reg)));
            }
        }
    }

    /// Adds to `wait` the loads before the mark that a request names, and sets any mark of its own.
    fn follow_marks(&mut self, request: &Inst, wait: &mut Counts) {
        if let nth @ 1.. = NTH_MARK.get(request.mods) as u8 {
            self.wait_for(wait, |other| matches!(other.outcome, Outcome::AsyncFill(marks) if marks >= nth));
        }
        if !MARK.is_set(request.mods) {
            return;
        }
        let fill = |marks| Operation { counter: Counter::Load, is_ordered: true, outcome: Outcome::AsyncFill(marks) };
        for marks in (0..OLDEST_MARK).rev() {
            if let Some(index) = self.in_flight.iter().position(|entry| entry.0 == fill(marks)) {
                let (_, later) = self.in_flight.swap_remove(index);
                self.add(fill(marks + 1), later);
            }
        }
    }

    fn wait_for(&self, wait: &mut Counts, is_awaited: impl Fn(&Operation) -> bool) {
        for &(Operation { counter, .. }, later) in self.in_flight.iter().filter(|entry| is_awaited(&entry.0)) {
            wait[counter] = if self.is_ordered(counter) { later.min(wait[counter]) } else { 0 };
        }
    }

    fn is_ordered(&self, counter: Counter) -> bool {
        self.in_flight.iter().all(|(operation, _)| operation.counter != counter || operation.is_ordered)
    }

    fn retire(&mut self, counter: Counter, count: u8) {
        self.busy &= !(u8::from(count == 0) << counter as u8);
        if count == 0 || count != ANY && self.is_ordered(counter) {
            self.in_flight.retain(|&(operation, later)| operation.counter != counter || later < count);
        }
    }

    #[inline]
    fn issue(&mut self, inst: &Inst, target: &Target) {
        use Opcode::{SSendmsg, SSendmsgRtnB32, SSendmsgRtnB64, SSendmsghalt};
        let info = inst.opcode.info();
        let vector = if info.defs.is_empty() { Counter::Store } else { Counter::Load };
        let (counters, is_ordered): (&[_], _) = match info.unit {
            Unit::Vmem if info.format == Format::Flat => (&[vector, Counter::Lds], false),
            Unit::Vmem if uses_sampler(inst, target) => (&[Counter::Sample], true),
            Unit::Export if info.format == Format::Exp => return self.export(inst),
            Unit::Export => (&[Counter::Export], true),
            Unit::Vmem if info.access.is_some() => (&[vector], true),
            // Not counting a cache operation only makes the waits for earlier accesses stricter.
            Unit::Vmem => return self.busy |= 1 << Counter::Load as u8 | 1 << Counter::Store.on(target) as u8,
            Unit::Lds => (&[Counter::Lds], true),
            Unit::Smem => (&[Counter::Scalar], false),
            _ if matches!(inst.opcode, SSendmsg | SSendmsghalt | SSendmsgRtnB32 | SSendmsgRtnB64) => {
                (&[Counter::Scalar], false)
            }
            _ => return,
        };
        for counter in counters.iter().map(|counter| counter.on(target)) {
            self.busy |= 1 << counter as u8;
            let most = counter.limit(target) - 1;
            for (_, later) in self.in_flight.iter_mut().filter(|entry| entry.0.counter == counter) {
                *later = most.min(*later + 1);
            }
            let mut add = |outcome| self.add(Operation { counter, is_ordered, outcome }, 0);
            if let Operand::Reg(reg) = inst.defs[0] {
                add(Outcome::Result(reg));
            } else if info.loads_to_lds() {
                add(if DEFERRED.is_set(inst.mods) { Outcome::AsyncFill(0) } else { Outcome::LdsFill });
            } else if !is_ordered {
                add(Outcome::Nothing);
            }
            if counter == Counter::Lds && writes_memory(inst) {
                add(Outcome::LdsWrite);
            }
        }
    }

    /// An export reads its operands, and EXEC, only once it is granted. Exports to different targets overtake each other.
    fn export(&mut self, inst: &Inst) {
        self.busy |= 1 << Counter::Export as u8;
        for reg in inst.uses.into_iter().filter_map(Operand::reg).chain([Reg::EXEC]) {
            self.add(Operation { counter: Counter::Export, is_ordered: false, outcome: Outcome::Source(reg) }, 0);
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

impl Operation {
    /// The bit of a summary that loads to LDS share with some registers.
    const FILLS: u64 = 1 << 63;

    fn summary(&self) -> u64 {
        match self.outcome {
            Outcome::Result(reg) => reg.summary(),
            Outcome::LdsFill => Self::FILLS,
            _ => 0,
        }
    }
}

/// Whether it is GFX9's message that a geometry shader is done, which may not overtake that shader's stores.
fn ends_geometry(inst: &Inst, target: &Target) -> bool {
    const MESSAGE: u64 = 15;
    const GS_DONE: u64 = 3;
    matches!(inst.opcode, Opcode::SSendmsg | Opcode::SSendmsghalt)
        && target.family() == Family::Gfx9
        && inst.mods & MESSAGE == GS_DONE
}

fn uses_sampler(inst: &Inst, target: &Target) -> bool {
    inst.opcode.info().format == Format::Mimg
        && target.encoding(inst.opcode).is_some_and(|own| own.format == Format::Vsample)
}

/// Whether `inst`, which waits for `own`, reaches LDS or lets other waves do so: at a barrier, or behind a fence.
fn looks_at_lds(inst: &Inst, own: Counts) -> bool {
    let info = inst.opcode.info();
    info.access.is_some() && matches!(info.format, Format::Ds | Format::Flat)
        || inst.opcode == Opcode::SBarrier
        || Counts::is_request(inst) && own[Counter::Lds] == 0
}

pub fn writes_memory(inst: &Inst) -> bool {
    inst.opcode.info().access.is_some_and(|access| access.kind != AccessKind::Load)
}

/// The register of which `inst` loads this part, and how, if such loads write their registers in order.
#[inline]
fn half_loaded(inst: &Inst, part: Part, target: &Target) -> Option<(Reg, Format)> {
    let info = inst.opcode.info();
    info.access.filter(|access| access.part == part && target.loads_halves(info.format))?;
    Some((inst.defs[0].reg()?, info.format))
}

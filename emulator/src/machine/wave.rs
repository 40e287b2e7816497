//! One wave: the checks that come before each instruction, and then its effect.

use std::ops::Range;

use wavelift_isa::{Family, Feature, File, FloatMode, Opcode, Operand, Reg, Target};

use super::access::{Access, Spaces, scalar_load};
use super::action::{Action, Condition};
use super::alu::{self, written};
use super::counters::{Counters, Ticket};
use super::cycles::Clock;
use super::descriptor::Descriptor;
use super::errata::Errata;
use super::graphics::Graphics;
use super::hazard::History;
use super::lds::Lds;
use super::mode::Mode;
use super::race::Accessor;
use super::registers::Registers;
use super::scratch::Scratch;
use super::site::{Site, unmodelled};
use super::texture;
use crate::error::{Check, Fault};
use crate::launch::Stats;
use crate::memory::Memory;

/// What the waves of a workgroup have in common.
pub(super) struct Shared<'a> {
    pub target: Target,
    /// Where the code object lies in `memory`.
    pub image_base: u64,
    pub memory: &'a mut Memory,
    pub lds: Lds,
    pub stats: &'a mut Stats,
    pub graphics: Graphics<'a>,
    /// Whether an atomic update has made the results depend on the order of the waves.
    pub shows_order: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Running,
    AtBarrier,
    Ended,
    /// A shader has run on into its epilogue.
    Returned,
}

#[derive(Debug)]
pub(super) struct Wave<'a> {
    /// Its number in its workgroup.
    pub number: u32,
    pub state: State,
    /// The address in the code object of its next instruction.
    pub next: usize,
    pub registers: Registers,
    /// By [`File`], how many registers it has.
    allocation: [u16; 3],
    sgprs_beside_flat_scratch: u16,
    mode: Mode,
    floats: FloatMode,
    /// What `floats` cannot say of `mode`. Only code that has no floats runs then.
    odd_mode: Option<&'static str>,
    /// The operands that `s_set_gpr_idx_on` has chosen.
    indexing: u8,
    /// Whether it has signalled the barrier and not yet waited for it.
    has_signalled: bool,
    scratch: Scratch,
    counters: Counters<'a>,
    history: History<'a>,
    errata: Errata<'a>,
    clock: Clock,
    /// The writes that no wait has covered yet.
    lds_writes: Vec<(Ticket<'a>, Range<usize>)>,
    /// Those of them that loads make.
    lds_fills: Vec<(Ticket<'a>, Range<usize>)>,
}

impl<'a> Wave<'a> {
    pub(super) fn new(number: u32, descriptor: &Descriptor, registers: Registers, scratch: Scratch) -> Self {
        Self {
            number,
            state: State::Running,
            next: descriptor.entry,
            registers,
            allocation: descriptor.registers,
            sgprs_beside_flat_scratch: descriptor.sgprs_beside_flat_scratch,
            mode: descriptor.mode,
            floats: descriptor.floats,
            odd_mode: None,
            indexing: 0,
            has_signalled: false,
            scratch,
            counters: Counters::new(descriptor.target.family()),
            history: History::default(),
            errata: Errata::default(),
            clock: Clock::default(),
            lds_writes: Vec::new(),
            lds_fills: Vec::new(),
        }
    }

    /// Checks and runs the instruction at `self.next`.
    pub(super) fn step(&mut self, site: &'a Site, shared: &mut Shared<'_>) -> Result<(), Fault> {
        let site = site.resolve(self.indexing, self.registers.m0())?;
        if matches!(site.inst.defs[0], Operand::Reg(reg) if reg.overlaps(Reg::FLAT_SCRATCH)) {
            self.allocation[File::Scalar as usize] = self.sgprs_beside_flat_scratch;
        }
        self.check_registers(site)?;
        if let Action::Interpolate(Some(counts)) = site.action {
            self.counters.wait(counts, 0);
        }
        self.counters.check(site)?;
        match shared.target.family() {
            Family::Gfx9 => self.history.admit(site, &shared.target)?,
            _ => self.errata.admit(site, &shared.target)?,
        }
        self.clock.issue(site, &mut self.counters, shared.stats);
        self.next = site.next;
        self.execute(site, shared)?;
        if self.next != site.next {
            self.clock.jump(site, shared.stats);
        }
        Ok(())
    }

    /// Stops a shader that has come to the end of its code. Its epilogue knows of no load that is under way.
    /// A function may start at that very address, so it matters which instruction has led there.
    pub(super) fn reach_epilogue(&mut self, last: Option<&Site>, shared: &Shared<'_>) -> Result<(), Fault> {
        let code = &shared.graphics.code;
        let is_own = |last: &Site| code.contains(&last.address) && last.inst.opcode != Opcode::SSwappcB64;
        if code.end != self.next || self.state != State::Running || !last.is_none_or(is_own) {
            return Ok(());
        }
        self.state = State::Returned;
        self.counters.check_settled()
    }

    pub(super) fn has_returned(&self) -> bool {
        self.state == State::Returned
    }

    pub(super) fn unsettled_lds(&self) -> impl Iterator<Item = (Range<usize>, Accessor)> {
        self.lds_writes.iter().map(|(ticket, bytes)| {
            (bytes.clone(), Accessor { wave: self.number, address: ticket.site.address, is_atomic: false })
        })
    }

    /// Lets it go on from the barrier at which it waits.
    pub(super) fn pass_barrier(&mut self) {
        (self.state, self.has_signalled) = (State::Running, false);
        self.settle_lds();
    }

    fn check_registers(&self, site: &Site) -> Result<(), Fault> {
        if let Some(file) = (0..3).find(|&file| site.extent[file] > self.allocation[file]) {
            let (letter, name) = [("s", "SGPRs"), ("v", "VGPRs"), ("a", "AGPRs")][file];
            let (highest, count) = (site.extent[file] - 1, self.allocation[file]);
            return Err(Check::Register.fault(match count {
                0 if file == File::Vector as usize => format!("uses v{highest} after the wave has given up its VGPRs"),
                _ => format!("uses {letter}{highest}, but the kernel descriptor gives it {count} {name}"),
            }));
        }
        let is_last = |reg: Reg| reg.file == File::Vector && [u16::from(reg.index) + 1, 0] == self.allocation[1..];
        let erratum = match site.inst.opcode {
            Opcode::VLshlrevB64 | Opcode::VLshrrevB64 | Opcode::VAshrrevI64
                if site.target.has(Feature::HasShift64HighRegBug)
                    && matches!(site.inst.uses[0], Operand::Reg(amount) if is_last(amount)) =>
            {
                "Shift64HighRegBug: the amount is in the wave's last VGPR"
            }
            // The addend's high half may be one that nothing depends on.
            Opcode::VMadU64U32 | Opcode::VMadI64I32
                if site.target.has(Feature::HasMadIntraForwardBug)
                    && site.reads.iter().any(|span| span.first().overlaps(site.writes[0])) =>
            {
                "MADIntraFwdBug: the result overlaps an operand"
            }
            _ => return Ok(()),
        };
        Err(Check::Hazard.fault(erratum))
    }

    fn execute(&mut self, site: &'a Site, shared: &mut Shared<'_>) -> Result<(), Fault> {
        let (inst, registers) = (&site.inst, &mut self.registers);
        let first = inst.uses[0];
        let result = || written(inst).next().ok_or_else(|| unmodelled("this result"));
        if let Some(lack) = self.odd_mode.filter(|_| uses_floats(inst)) {
            return Err(unmodelled(lack));
        }
        match &site.action {
            Action::ScalarAlu => alu::scalar(inst, shared.target.family(), self.floats, registers)?,
            Action::VectorAlu(dpp) => alu::vector(site, dpp.as_deref(), self.floats, registers)?,
            Action::Matrix(matrix) => matrix.execute(inst, result()?, registers)?,
            Action::ReadFirstLane
            | Action::ReadLane
            | Action::WriteLane
            | Action::Swap(_)
            | Action::PermuteRow(_)
            | Action::ExchangeHalves
            | Action::Swizzle(_)
            | Action::Permute
            | Action::BackwardPermute => alu::across_lanes(site, result()?, registers)?,
            Action::ScalarLoad => scalar_load(site, result()?, registers, shared.memory)?,
            Action::Memory(access) => self.access(site, access, shared)?,
            Action::Export => shared.graphics.export(inst, registers, shared.target.wave_size()),
            Action::Interpolate(_) => shared.graphics.interpolate(inst, registers)?,
            Action::Image => texture::execute(site, registers, shared.memory)?,
            Action::Idle(_) | Action::WaitAlu(_) => {}
            Action::Wait(_) => self.settle_lds(),
            &Action::ReadClock(first, count) => {
                registers.set_scalar(result()?, self.clock.now() >> first & u64::MAX >> (64 - count));
            }
            &Action::GetMode(field) => registers.set_scalar(result()?, self.mode.get(field).into()),
            &Action::SetMode(field, immediate) => {
                self.mode = self.mode.with(field, registers.dword(first, 0, 0) | immediate);
                if Mode::default().with(field, self.mode.get(field)).has_other_bits(shared.target.family()) {
                    return Err(unmodelled("the bits of MODE that are no float settings"));
                }
                self.floats = self.mode.floats().unwrap_or(self.floats);
                self.odd_mode = self.mode.floats().err();
            }
            &Action::IndexVgprs(operands) => {
                self.indexing = operands;
                if first != Operand::None {
                    let fields = registers.read(first, 0) & 0xff | u64::from(operands) << 12;
                    registers.set_scalar(Reg::M0, u64::from(registers.m0() & !0xf0ff) | fields);
                }
            }
            Action::Branch { condition, dwords } => {
                let taken = match *condition {
                    Condition::Always => true,
                    Condition::Scc(set) => registers.scc == set,
                    Condition::AnyVcc(any) => (registers.vcc() != 0) == any,
                    Condition::AnyExec(any) => (registers.exec() != 0) == any,
                };
                self.next = site.next.wrapping_add_signed(if taken { 4 * isize::from(*dwords) } else { 0 });
            }
            Action::Link => {
                if first != Operand::None {
                    self.next = registers.read(first, 0).wrapping_sub(shared.image_base) as usize;
                }
                written(inst).for_each(|reg| registers.set_scalar(reg, shared.image_base + site.next as u64));
            }
            &Action::Barrier { signals, waits } => {
                if signals == self.has_signalled {
                    let cause = if signals {
                        "signals the barrier twice"
                    } else {
                        "waits for a barrier that it has not signalled"
                    };
                    return Err(Check::Barrier.fault(cause));
                }
                (self.has_signalled, self.state) = (true, if waits { State::AtBarrier } else { State::Running });
            }
            Action::ReleaseVgprs => self.allocation[File::Vector as usize] = 0,
            Action::Trap => return Err(Check::Trap.fault("the kernel trapped")),
            Action::End => self.state = State::Ended,
        }
        Ok(())
    }

    fn access(&mut self, site: &'a Site, access: &Access, shared: &mut Shared<'_>) -> Result<(), Fault> {
        let (ticket, is_fill) = (self.counters.ticket(site), site.inst.opcode.info().loads_to_lds());
        // Loads to LDS end in order with each other, but not with the wave's other accesses to it.
        self.lds_fills.retain(|(fill, _)| !self.counters.is_over_in_lds(fill));
        let check_fills = |bytes: Range<usize>| {
            let overlaps = |(_, own): &&(_, Range<usize>)| !is_fill && own.start < bytes.end && bytes.start < own.end;
            let Some((fill, _)) = self.lds_fills.iter().find(overlaps) else { return Ok(()) };
            let (offset, fill) = (bytes.start, fill.site);
            Err(Check::MissingWait.fault(format!(
                "reaches LDS offset {offset} while {fill} may still write it: `vmcnt` is not waited for"
            )))
        };
        shared.shows_order |= access.shows_order();
        let earlier = self.lds_writes.len();
        let mut spaces = Spaces {
            global: shared.memory,
            lds: &mut shared.lds,
            scratch: &mut self.scratch,
            lds_writes: &mut |bytes| self.lds_writes.push((ticket, bytes)),
            check_fills: &check_fills,
            by: Accessor { wave: self.number, address: site.address, is_atomic: access.is_atomic() },
            mode: self.floats,
        };
        access.execute(&mut self.registers, &mut spaces)?;
        if is_fill {
            self.lds_fills.extend_from_slice(&self.lds_writes[earlier..]);
        }
        if self.lds_writes.first().is_some_and(|(ticket, _)| self.counters.is_over_in_lds(ticket)) {
            self.settle_lds();
        }
        Ok(())
    }

    /// Forgets the LDS writes that are sure to be over. Behind a signal that is too late: other waves may have gone on.
    fn settle_lds(&mut self) {
        if !self.has_signalled {
            self.lds_writes.retain(|(ticket, _)| !self.counters.is_over_in_lds(ticket));
        }
    }
}

fn uses_floats(inst: &wavelift_isa::Inst) -> bool {
    ["_f16", "_f32", "_f64", "_bf16"].iter().any(|ty| inst.opcode.info().name.contains(ty))
}

//! One wave: the checks that come before each instruction, and then its effect.

use std::ops::Range;

use wavelift_isa::{Family, Feature, File, FloatMode, Inst, Opcode, Operand, Reg, Target};

use super::access::{Access, LdsWrite, Spaces, scalar_load};
use super::across::across_lanes;
use super::action::{Action, Condition};
use super::alu::{Alu, written};
use super::counters::Counters;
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
    pub lds: &'a mut Lds,
    pub alu: &'a mut Alu,
    pub stats: &'a mut Stats,
    pub graphics: Graphics<'a>,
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
    lds_writes: Vec<LdsWrite<'a>>,
    /// Those of them that loads make.
    lds_fills: Vec<LdsWrite<'a>>,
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
    #[inline(always)]
    pub(super) fn step(&mut self, site: &'a Site, shared: &mut Shared<'_>) -> Result<(), Fault> {
        let site = site.resolve(self.indexing, self.registers.m0())?;
        if site.is_peculiar || (0..3).any(|file| site.extent[file] > self.allocation[file]) {
            self.prepare(site)?;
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
    #[inline(always)]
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
        self.lds_writes.iter().flat_map(|(ticket, ranges)| {
            let writer = Accessor { wave: self.number, address: ticket.site.address, is_atomic: false };
            ranges.iter().map(move |bytes| (bytes.clone(), writer))
        })
    }

    /// Lets it go on from the barrier at which it waits.
    pub(super) fn pass_barrier(&mut self) {
        (self.state, self.has_signalled) = (State::Running, false);
        self.settle_lds();
    }

    /// What has to come first for an instruction that is [peculiar](is_peculiar) or names too high a register.
    #[cold]
    fn prepare(&mut self, site: &Site) -> Result<(), Fault> {
        if sets_flat_scratch(&site.inst) {
            self.allocation[File::Scalar as usize] = self.sgprs_beside_flat_scratch;
        }
        if let Action::Interpolate(Some(counts)) = site.action {
            self.counters.wait(counts, 0);
        }
        self.check_registers(site)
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
        if shift_amount(site).is_some_and(is_last) {
            return Err(Check::Hazard.fault("Shift64HighRegBug: the amount is in the wave's last VGPR"));
        }
        if meets_forwarding_bug(site) {
            return Err(Check::Hazard.fault("MADIntraFwdBug: the result overlaps an operand"));
        }
        Ok(())
    }

    #[inline(always)]
    fn execute(&mut self, site: &'a Site, shared: &mut Shared<'_>) -> Result<(), Fault> {
        let (inst, registers) = (&site.inst, &mut self.registers);
        let first = inst.uses[0];
        let result = || written(inst).next().ok_or_else(|| unmodelled("this result"));
        if let Some(lack) = self.odd_mode.filter(|_| uses_floats(inst)) {
            return Err(unmodelled(lack));
        }
        match &site.action {
            Action::ScalarAlu => shared.alu.scalar(site, self.floats, registers)?,
            Action::VectorAlu(dpp) => shared.alu.vector(site, dpp.as_deref(), self.floats, registers)?,
            Action::Matrix(matrix) => matrix.execute(inst, result()?, registers)?,
            Action::ReadFirstLane
            | Action::ReadLane
            | Action::WriteLane
            | Action::Swap(_)
            | Action::PermuteRow(_)
            | Action::ExchangeHalves
            | Action::Swizzle(_)
            | Action::Permute
            | Action::BackwardPermute => across_lanes(site, result()?, registers)?,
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

    #[inline(never)]
    fn access(&mut self, site: &'a Site, access: &Access, shared: &mut Shared<'_>) -> Result<(), Fault> {
        let (ticket, is_fill) = (self.counters.ticket(site), site.info.loads_to_lds());
        // Loads to LDS end in order with each other, but not with the wave's other accesses to it.
        self.lds_fills.retain(|(fill, _)| !self.counters.is_over_in_lds(fill));
        let mut spaces = Spaces {
            global: shared.memory,
            lds: shared.lds,
            scratch: &mut self.scratch,
            lds_writes: Vec::new(),
            lds_fills: if is_fill { &[] } else { &self.lds_fills },
            by: Accessor { wave: self.number, address: site.address, is_atomic: access.is_atomic() },
            mode: self.floats,
        };
        access.execute(&mut self.registers, &mut spaces)?;
        let written = spaces.lds_writes;
        if !written.is_empty() {
            self.lds_fills.extend(is_fill.then(|| (ticket, written.clone())));
            self.lds_writes.push((ticket, written));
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

/// Whether a wave has more to do before it than before most instructions.
pub(super) fn is_peculiar(site: &Site) -> bool {
    sets_flat_scratch(&site.inst)
        || matches!(site.action, Action::Interpolate(Some(_)))
        || shift_amount(site).is_some()
        || meets_forwarding_bug(site)
}

fn sets_flat_scratch(inst: &Inst) -> bool {
    matches!(inst.defs[0], Operand::Reg(reg) if reg.overlaps(Reg::FLAT_SCRATCH))
}

/// The register in which a shift that is subject to Shift64HighRegBug has its amount.
fn shift_amount(site: &Site) -> Option<Reg> {
    let is_shift = matches!(site.inst.opcode, Opcode::VLshlrevB64 | Opcode::VLshrrevB64 | Opcode::VAshrrevI64);
    site.inst.uses[0].reg().filter(|_| is_shift && site.target.has(Feature::HasShift64HighRegBug))
}

/// The addend's high half may be one that nothing depends on.
fn meets_forwarding_bug(site: &Site) -> bool {
    matches!(site.inst.opcode, Opcode::VMadU64U32 | Opcode::VMadI64I32)
        && site.target.has(Feature::HasMadIntraForwardBug)
        && site.reads.iter().any(|span| span.first().overlaps(site.writes[0]))
}

fn uses_floats(inst: &Inst) -> bool {
    ["_f16", "_f32", "_f64", "_bf16"].iter().any(|ty| inst.opcode.info().name.contains(ty))
}

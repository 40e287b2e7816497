//! One wave: the checks that come before each instruction, and then its effect.

use std::ops::Range;

use wavelift_isa::{Accepts, File, FloatMode, Inst, Operand, Reg, Setting, Target, field};
use wavelift_semantics::wave as alu;

use super::access::{Spaces, scalar_load};
use super::counters::Counters;
use super::cycles::Clock;
use super::descriptor::Descriptor;
use super::hazard::History;
use super::lds::{Lds, Writer};
use super::registers::{Registers, lanes};
use super::site::{Action, Condition, Site, unmodelled};
use crate::error::{Check, Fault};
use crate::launch::Stats;
use crate::memory::Memory;
use crate::shuffle::{Dpp, LANES};

/// What the waves of a workgroup have in common.
pub(super) struct Shared<'a> {
    pub target: Target,
    pub descriptor: &'a Descriptor,
    /// Where the code object lies in `memory`.
    pub image_base: u64,
    pub memory: &'a mut Memory,
    pub lds: Lds,
    pub stats: &'a mut Stats,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Running,
    AtBarrier,
    Ended,
}

#[derive(Debug)]
pub(super) struct Wave<'a> {
    /// Its number in its workgroup.
    pub number: u32,
    pub state: State,
    /// The address in the code object of its next instruction.
    pub next: usize,
    pub registers: Registers,
    scratch: Vec<u8>,
    counters: Counters<'a>,
    history: History<'a>,
    clock: Clock,
    lds_writes: Vec<LdsWrite<'a>>,
}

/// A write that no wait has covered yet.
#[derive(Debug)]
struct LdsWrite<'a> {
    site: &'a Site,
    /// Its number in its queue.
    number: u64,
    bytes: Range<usize>,
}

impl<'a> Wave<'a> {
    pub(super) fn new(number: u32, entry: usize, registers: Registers, scratch: Vec<u8>) -> Self {
        Self {
            number,
            state: State::Running,
            next: entry,
            registers,
            scratch,
            counters: Counters::new(),
            history: History::default(),
            clock: Clock::default(),
            lds_writes: Vec::new(),
        }
    }

    /// Checks and runs the instruction at `self.next`.
    pub(super) fn step(&mut self, site: &'a Site, shared: &mut Shared<'_>) -> Result<(), Fault> {
        check_extent(site, shared.descriptor)?;
        self.counters.check(site)?;
        self.history.admit(site, shared.target.xnack != Setting::Off)?;
        self.clock.issue(site, &mut self.counters, shared.stats);
        self.next = site.next;
        self.execute(site, shared)?;
        if self.next != site.next {
            self.clock.jump(shared.stats);
        }
        Ok(())
    }

    pub(super) fn unsettled_lds(&self) -> impl Iterator<Item = (Range<usize>, Writer)> {
        self.lds_writes
            .iter()
            .map(|write| (write.bytes.clone(), Writer { wave: self.number, address: write.site.address }))
    }

    fn execute(&mut self, site: &'a Site, shared: &mut Shared<'_>) -> Result<(), Fault> {
        let (inst, registers) = (&site.inst, &mut self.registers);
        let ([first, second, third, _], exec) = (inst.uses, registers.exec());
        let result = || if let Operand::Reg(reg) = inst.defs[0] { Ok(reg) } else { Err(unmodelled("this result")) };
        let selected_lane = || registers.read(second, 0) as usize % LANES;
        let addressed_lane = |lane| (registers.read(first, lane) + field::OFFSET.get(inst.mods)) as usize / 4 % LANES;
        let if_active = |operand, lane: usize| if exec >> lane & 1 != 0 { registers.read(operand, lane) } else { 0 };
        match &site.action {
            Action::ScalarAlu => scalar_alu(inst, registers)?,
            Action::VectorAlu(dpp) => vector_alu(inst, dpp.as_deref(), registers, shared.descriptor.mode)?,
            Action::Matrix { shape, index_byte } => {
                shape.execute(registers, result()?, [first, second, third], *index_byte)
            }
            Action::ReadFirstLane => {
                registers.set_scalar(result()?, registers.read(first, lanes(exec).next().unwrap_or(0)))
            }
            Action::ReadLane => registers.set_scalar(result()?, registers.read(first, selected_lane())),
            Action::WriteLane => registers.set_lanes(result()?, 1 << selected_lane(), &registers.read_lanes(first)),
            Action::Swap => {
                let values = inst.defs.map(|operand| registers.read_lanes(operand));
                for (reg, values) in written(inst).zip(values.iter().rev()) {
                    registers.set_lanes(reg, exec, values);
                }
            }
            Action::Swizzle(sources) => {
                let values = sources.map(|source| source.map_or(0, |source| if_active(first, source.into())));
                registers.set_lanes(result()?, exec, &values);
            }
            Action::Permute => {
                let mut values = [0; LANES];
                lanes(exec).for_each(|lane| values[addressed_lane(lane)] = registers.read(second, lane));
                registers.set_lanes(result()?, exec, &values);
            }
            Action::BackwardPermute => {
                let values = std::array::from_fn(|lane| if_active(second, addressed_lane(lane)));
                registers.set_lanes(result()?, exec, &values);
            }
            Action::ScalarLoad => scalar_load(inst, result()?, registers, shared.memory)?,
            Action::Memory(access) => {
                let number = self.counters.issued(site.queues()[0]);
                let mut spaces = Spaces {
                    global: shared.memory,
                    lds: &mut shared.lds,
                    scratch: &mut self.scratch,
                    lds_writes: &mut |bytes| self.lds_writes.push(LdsWrite { site, number, bytes }),
                    wave: self.number,
                    mode: shared.descriptor.mode,
                    keeps_other_half: shared.target.sramecc == Setting::Off,
                };
                access.execute(registers, &mut spaces)?;
                if self.lds_writes.first().is_some_and(|write| self.counters.is_over_in_lgkm(write.site, write.number))
                {
                    self.settle_lds();
                }
            }
            Action::Idle(_) => {}
            Action::Wait(_) => self.settle_lds(),
            Action::Branch { condition, dwords } => {
                let taken = match *condition {
                    Condition::Always => true,
                    Condition::Scc(set) => registers.scc == set,
                    Condition::AnyVcc(any) => (registers.vcc() != 0) == any,
                    Condition::AnyExec(any) => (exec != 0) == any,
                };
                self.next = site.next.wrapping_add_signed(if taken { 4 * isize::from(*dwords) } else { 0 });
            }
            Action::Link => {
                if first != Operand::None {
                    self.next = registers.read(first, 0).wrapping_sub(shared.image_base) as usize;
                }
                written(inst).for_each(|reg| registers.set_scalar(reg, shared.image_base + site.next as u64));
            }
            Action::Barrier => self.state = State::AtBarrier,
            Action::Trap => return Err(Check::Trap.fault("the kernel trapped")),
            Action::End => self.state = State::Ended,
        }
        Ok(())
    }

    /// Forgets the LDS writes that are sure to be over.
    fn settle_lds(&mut self) {
        self.lds_writes.retain(|write| !self.counters.is_over_in_lgkm(write.site, write.number));
    }
}

fn check_extent(site: &Site, descriptor: &Descriptor) -> Result<(), Fault> {
    let Some(file) = (0..3).find(|&file| site.extent[file] > descriptor.registers[file]) else { return Ok(()) };
    let (letter, name) = [("s", "SGPRs"), ("v", "VGPRs"), ("a", "AGPRs")][file];
    let (highest, count) = (site.extent[file] - 1, descriptor.registers[file]);
    Err(Check::Register.fault(format!("uses {letter}{highest}, but the kernel descriptor gives it {count} {name}")))
}

fn written(inst: &Inst) -> impl Iterator<Item = Reg> {
    inst.defs.into_iter().filter_map(|operand| if let Operand::Reg(reg) = operand { Some(reg) } else { None })
}

fn scalar_alu(inst: &Inst, registers: &mut Registers) -> Result<(), Fault> {
    let mut uses = inst.uses.map(|operand| registers.read(operand, 0));
    if let Some(index) = inst.opcode.info().uses.iter().position(|operand| operand.accepts == Accepts::Scc) {
        uses[index] = registers.scc.into();
    }
    let results = alu::scalar(inst, uses, registers.exec()).ok_or_else(|| unmodelled("this instruction"))?;
    written(inst).for_each(|reg| registers.set_scalar(reg, results.value));
    registers.scc = results.scc.unwrap_or(registers.scc);
    if let Some(exec) = results.exec {
        registers.set_scalar(Reg::EXEC, exec);
    }
    Ok(())
}

fn vector_alu(inst: &Inst, dpp: Option<&Dpp>, registers: &mut Registers, mode: FloatMode) -> Result<(), Fault> {
    let (info, exec) = (inst.opcode.info(), registers.exec());
    let mut uses = [[0; LANES]; 4];
    let uses = &mut uses[..info.uses.len()];
    uses.iter_mut().zip(inst.uses).for_each(|(values, operand)| *values = registers.read_lanes(operand));

    let mut enabled = exec;
    if let Some(dpp) = dpp {
        let unmoved = uses[0];
        enabled &= dpp.enabled;
        for lane in lanes(enabled) {
            match dpp.sources[lane].filter(|source| exec >> source & 1 != 0) {
                Some(source) => uses[0][lane] = unmoved[usize::from(source)],
                None if dpp.bound_control => uses[0][lane] = 0,
                None => enabled &= !(1 << lane),
            }
        }
    }

    let old = written(inst).find(|reg| reg.file != File::Scalar).map_or(&[0; LANES], |reg| &registers.rows(reg)[0]);
    let results = alu::vector(inst, mode, uses, old).ok_or_else(|| unmodelled("these modifiers"))?;
    for reg in written(inst).chain(info.writes_exec.then_some(Reg::EXEC)) {
        match reg.file {
            File::Scalar => registers.set_scalar(reg, results.mask & enabled),
            _ => registers.set_lanes(reg, enabled, &results.value),
        }
    }
    Ok(())
}

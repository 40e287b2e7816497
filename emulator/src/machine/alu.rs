//! Brings operands to the routines of [`wavelift_semantics`] and takes their results back.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use wavelift_isa::{Accepts, File, FloatMode, Inst, Opcode, Operand, Reg, Target};
use wavelift_semantics::routine::{Outputs, Routine, STATE, Source, Workspace};

use super::registers::{Registers, Row, is_null, lanes};
use super::site::{Site, unmodelled};
use crate::error::Fault;
use crate::shuffle::{Dpp, LANES};

/// The routines that a launch has needed so far, and room to run them.
#[derive(Default)]
pub(super) struct Alu {
    /// By opcode, form, modifiers and the bits of the float mode.
    routines: FxHashMap<(Opcode, u8, u64, [bool; 4]), Rc<Routine>>,
    /// One for each half of a VOPD pair.
    workspaces: [Workspace; 2],
}

/// How to run an instruction and its partner in one float mode.
#[derive(Debug)]
pub(super) struct Calls {
    mode: FloatMode,
    first: Call,
    partner: Option<Box<Call>>,
}

/// A routine, with the places of its sources and results.
#[derive(Debug)]
struct Call {
    routine: Rc<Routine>,
    sources: [Origin; STATE + 1],
    /// From here on, all are 0.
    count: usize,
    value: Option<Reg>,
    mask: Option<Reg>,
}

#[derive(Clone, Copy, Debug)]
enum Origin {
    Constant(u64),
    Vector(Reg),
    Scalar(Reg),
    Scc,
}

pub(super) fn written(inst: &Inst) -> impl Iterator<Item = Reg> {
    inst.defs.into_iter().filter_map(Operand::reg)
}

impl Alu {
    #[inline(always)]
    pub(super) fn scalar(&mut self, site: &Site, mode: FloatMode, registers: &mut Registers) -> Result<(), Fault> {
        let mut spare = None;
        let call = &self.calls(site, mode, &mut spare)?.first;
        let outputs = call.routine.run(&call.fetch(registers), &mut self.workspaces[0]);
        if let Some(reg) = call.value.or(call.mask) {
            registers.set_scalar(reg, first_lane(&outputs));
        }
        registers.scc = outputs.flag.map_or(registers.scc, |scc| scc != 0);
        if let Some(exec) = outputs.exec {
            registers.set_scalar(Reg { dwords: site.info.defs[0].dwords, ..Reg::EXEC }, exec);
        }
        Ok(())
    }

    /// Both halves of a VOPD pair read before either writes.
    #[inline(always)]
    pub(super) fn vector(
        &mut self,
        site: &Site,
        dpp: Option<&Dpp>,
        mode: FloatMode,
        registers: &mut Registers,
    ) -> Result<(), Fault> {
        let (exec, mut spare) = (registers.exec(), None);
        let Calls { first, partner, .. } = self.calls(site, mode, &mut spare)?;
        let [workspace, second_workspace] = &mut self.workspaces;
        let moved;
        let (mut sources, mut enabled) = (first.fetch(registers), exec);
        if let Some(dpp) = dpp {
            (moved, enabled) = move_lanes(dpp, site.inst.uses[0], registers);
            sources[0] = Source::Rows(&moved);
        }
        let outputs = first.routine.run(&sources, workspace);
        if let Some(partner) = partner {
            partner.commit(&partner.routine.run(&partner.fetch(registers), second_workspace), exec, registers);
        }
        first.commit(&outputs, enabled, registers);
        if site.info.writes_exec {
            registers.set_exec(outputs.flag.unwrap_or(0) & enabled);
        }
        Ok(())
    }

    /// A site keeps the calls for the mode in which it first runs. Those for any other go to `spare`.
    #[inline(always)]
    fn calls<'a>(&mut self, site: &'a Site, mode: FloatMode, spare: &'a mut Option<Calls>) -> Result<&'a Calls, Fault> {
        match site.calls.get() {
            Some(calls) if calls.mode == mode => Ok(calls),
            Some(_) => Ok(spare.insert(self.new_calls(site, mode)?)),
            None => self.new_calls(site, mode).map(|calls| site.calls.get_or_init(|| calls)),
        }
    }

    #[cold]
    fn new_calls(&mut self, site: &Site, mode: FloatMode) -> Result<Calls, Fault> {
        let mut call = |inst| self.routine(inst, &site.target, mode).map(|routine| Call::new(inst, routine));
        Ok(Calls {
            mode,
            first: call(&site.inst)?,
            partner: site.partner.as_ref().map(call).transpose()?.map(Box::new),
        })
    }

    fn routine(&mut self, inst: &Inst, target: &Target, mode: FloatMode) -> Result<Rc<Routine>, Fault> {
        let FloatMode { ieee, dx10_clamp, denormals32, denormals16_64 } = mode;
        let key = (inst.opcode, inst.form as u8, inst.mods, [ieee, dx10_clamp, denormals32, denormals16_64]);
        if let Some(routine) = self.routines.get(&key) {
            return Ok(routine.clone());
        }
        let routine = Routine::new(inst, target, mode, target.wave_size() as usize);
        let routine = routine.ok_or_else(|| unmodelled("this instruction"))?;
        Ok(self.routines.entry(key).or_insert(Rc::new(routine)).clone())
    }
}

impl Call {
    fn new(inst: &Inst, routine: Rc<Routine>) -> Self {
        let info = inst.opcode.info();
        let origin = |operand| match operand {
            Operand::Reg(reg) if reg.file != File::Scalar => Origin::Vector(reg),
            Operand::Reg(reg) if !is_null(reg) => Origin::Scalar(reg),
            Operand::Const(bits) => Origin::Constant(bits),
            _ => Origin::Constant(0),
        };
        let mut sources = [Origin::Constant(0); STATE + 1];
        for ((source, row), operand) in sources.iter_mut().zip(info.uses).zip(inst.uses) {
            *source = if row.accepts == Accepts::Scc { Origin::Scc } else { origin(operand) };
        }
        if routine.reads_state() {
            let old = written(inst).find(|reg| reg.file != File::Scalar);
            sources[STATE] = if routine.is_scalar() {
                Origin::Scalar(Reg::EXEC)
            } else {
                origin(old.map_or(Operand::None, Operand::Reg))
            };
        }
        let result = |is_mask| {
            let mut results = inst.defs.iter().zip(info.defs);
            results.find(|(_, row)| matches!(row.accepts, Accepts::Mask | Accepts::Vcc) == is_mask)?.0.reg()
        };
        let count =
            sources.iter().rposition(|source| !matches!(source, Origin::Constant(0))).map_or(0, |last| last + 1);
        Self { routine, sources, count, value: result(false), mask: result(true) }
    }

    #[inline(always)]
    fn fetch<'a>(&self, registers: &'a Registers) -> [Source<'a>; STATE + 1] {
        let mut sources = [Source::Uniform(0); STATE + 1];
        for (source, origin) in sources.iter_mut().zip(&self.sources).take(self.count) {
            *source = match *origin {
                Origin::Constant(bits) => Source::Uniform(bits),
                Origin::Vector(reg) => Source::Rows(registers.rows(reg)),
                Origin::Scalar(reg) => Source::Uniform(registers.scalar(reg)),
                Origin::Scc => Source::Uniform(registers.scc.into()),
            };
        }
        sources
    }

    /// Writes the results of a vector instruction.
    #[inline(always)]
    fn commit(&self, outputs: &Outputs<'_>, enabled: u64, registers: &mut Registers) {
        match self.value {
            Some(reg) if reg.file == File::Scalar => registers.set_scalar(reg, first_lane(outputs)),
            Some(reg) => registers.set_lanes(reg, enabled, &outputs.value),
            None => {}
        }
        if let Some(reg) = self.mask {
            registers.set_scalar(reg, outputs.flag.unwrap_or(0) & enabled);
        }
    }
}

/// `operand` after a DPP move, and the lanes that take the result.
fn move_lanes(dpp: &Dpp, operand: Operand, registers: &Registers) -> ([Row; 2], u64) {
    let (exec, unmoved) = (registers.exec(), [0, 1].map(|dword| registers.row(operand, dword)));
    let (mut moved, mut enabled) = ([[0; LANES]; 2], exec & dpp.enabled);
    for lane in lanes(enabled) {
        match dpp.sources[lane].filter(|source| exec >> source & 1 != 0) {
            Some(source) => moved.iter_mut().zip(&unmoved).for_each(|(to, from)| to[lane] = from[usize::from(source)]),
            None if dpp.bound_control => {}
            None => enabled &= !(1 << lane),
        }
    }
    (moved, enabled)
}

fn first_lane(Outputs { value: [low, high], .. }: &Outputs<'_>) -> u64 {
    u64::from(low[0]) | u64::from(high[0]) << 32
}

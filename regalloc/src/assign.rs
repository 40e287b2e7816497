//! Assignment: one walk over the blocks in layout order, which is a dominance order.
//!
//! At each point a live value is in one register or in none. An instruction whose operands are in place and whose
//! results find room is settled here. Any other goes to [`shuffle`], and edges go to [`edges`].

mod edges;
mod shuffle;

use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::bundles::{Bundles, Request};
use crate::function::{OperandData, Role, Value};
use crate::liveness::{Liveness, Loop, refill};
use crate::moves::ParallelCopy;
use crate::registers::REGISTERS;
use crate::spills::Spills;
use crate::{
    Allocation, Block, Class, Error, Function, Hint, Inst, Location, Machine, Move, Operand, Register, RegisterSet,
};

/// The longest life, in instructions, for which [`Hint::Briefly`] applies.
const BRIEF: u32 = 12;

/// The buffers of a [`Walk`].
#[derive(Default)]
pub(crate) struct State {
    bundles: Bundles,
    spills: Spills,
    copy: ParallelCopy,
    /// The register of each value.
    registers: Vec<Option<Register>>,
    /// The register that each value's definition writes.
    birthplaces: Vec<Option<Register>>,
    /// The value in each register; undefined if there is none.
    holders: Vec<Value>,
    /// For each block that an edge has reached, its part of `residents`.
    entries: Vec<Option<Range<u32>>>,
    /// The values that are in registers when blocks start.
    residents: Vec<(Value, Register)>,
    /// Free registers that an instruction in flight may yet write, each with the place by which it has done so.
    in_flight: Vec<(Register, Inst)>,
    /// The operands that a shuffle has yet to place.
    unplaced: Vec<Operand>,
    /// Values that have to leave their registers.
    displaced: Vec<(Value, Register)>,
    /// Values that compete for registers at the start of a block: their distances, and their registers so far.
    candidates: Vec<(u64, Value, Option<Register>)>,
}

struct Walk<'a> {
    f: &'a Function,
    machine: &'a Machine<'a>,
    liveness: &'a Liveness,
    state: &'a mut State,
    out: &'a mut Allocation,
    free: RegisterSet,
    /// What the current run of instructions with [`Hint::Apart`] has read.
    replayed: RegisterSet,
    /// If the current state has decided the entry of the next block: the registers that carry over unchanged.
    carried: RegisterSet,
    /// The tier to stay within.
    goal: Register,
    now: Inst,
    /// The end of the current block.
    end: Inst,
    around: Option<Loop>,
}

pub(crate) fn run(
    f: &Function,
    machine: &Machine,
    liveness: &Liveness,
    state: &mut State,
    out: &mut Allocation,
) -> Result<(), Error> {
    state.bundles.compute(f, liveness);
    state.spills.reset();
    state.copy.clear();
    state.residents.clear();
    state.in_flight.clear();
    refill(&mut state.registers, f.values.len(), None);
    refill(&mut state.birthplaces, f.values.len(), None);
    refill(&mut state.holders, REGISTERS, Value::UNDEFINED);
    refill(&mut state.entries, f.blocks.len(), None);
    out.reset(f.operands.len());

    let goal = tier(machine, liveness.pressure).unwrap_or(REGISTERS as Register);
    let (free, (replayed, carried)) = (machine.usable, Default::default());
    let mut walk = Walk {
        f,
        machine,
        liveness,
        state,
        out,
        free,
        replayed,
        carried,
        goal,
        now: Inst(0),
        end: Inst(0),
        around: None,
    };
    f.blocks.keys().try_for_each(|block| walk.block(block))?;

    out.move_starts.push(out.moves.len() as u32);
    for step in &out.moves {
        if let Move::Set { to, .. } = step {
            out.used.insert(*to);
        }
    }
    state.spills.finish(f, &state.birthplaces, out);
    Ok(())
}

/// The first tier that holds `count` registers.
fn tier(machine: &Machine, count: u32) -> Option<Register> {
    machine.tiers.iter().copied().find(|tier| u32::from(*tier) >= count)
}

impl Walk<'_> {
    fn block(&mut self, block: Block) -> Result<(), Error> {
        let f = self.f;
        (self.around, self.end) = (self.liveness.innermost_loop(block), f.end_of(block));
        self.advance(f.blocks[block].head);
        self.enter(block);
        for inst in f.body_of(block) {
            self.advance(inst);
            if let Some(result) = f.copy_result(inst).filter(|result| self.liveness.dying(*result) != 0) {
                self.out.unused[result.index()] = true;
                self.vacate_dying();
                continue;
            }
            if f.clobbers(inst) || !self.settle_in_place() {
                self.shuffle()?;
            }
            self.define_results();
        }
        for &(edge, target) in f.edges_of(block) {
            self.advance(edge);
            self.leave(block, target)?;
        }
        Ok(())
    }

    #[inline]
    fn advance(&mut self, inst: Inst) {
        self.now = inst;
        self.out.move_starts.push(self.out.moves.len() as u32);
    }

    /// Places the operands and frees the dying ones, if that takes no move.
    #[inline]
    fn settle_in_place(&mut self) -> bool {
        let operands = self.f.operands_of(self.now);
        let mut available = self.free;
        for (operand, data) in operands.clone() {
            if data.shares_file {
                return false;
            }
            if data.role.reads() {
                let Some(first) = self.in_place(operand, data, data.class) else { return false };
                self.out.registers[operand.index()] = first;
                self.for_each_dying(operand, data, |register| available.insert(register));
            }
        }
        for (operand, data) in operands.clone().filter(|(_, data)| data.role == Role::TiedRead) {
            let first = self.out.register(operand);
            if !available.contains_run(first, data.tuple.width()) {
                return false;
            }
            available.remove_run(first, data.tuple.width());
            self.out.registers[operand.tied_write().index()] = first;
        }
        for (operand, data) in operands.filter(|(_, data)| matches!(data.role, Role::Write | Role::EarlyWrite)) {
            let Some(first) = self.choose_for_result(data, &available) else { return false };
            available.remove_run(first, data.tuple.width());
            self.out.registers[operand.index()] = first;
        }
        self.vacate_dying();
        true
    }

    /// The first register of a read whose dwords already lie as `class` needs them.
    #[inline]
    fn in_place(&mut self, operand: Operand, data: &OperandData, class: Class) -> Option<Register> {
        let (dwords, width) = (self.f.dwords(data.tuple), data.tuple.width());
        let mut defined = (0..).zip(dwords).filter(|(_, value)| **value != Value::UNDEFINED);
        let (offset, value) = defined.next()?;
        let first = self.register(*value)?.checked_sub(offset)?;
        if !class.admits(first, width) || defined.any(|(offset, value)| self.register(*value) != Some(first + offset)) {
            return None;
        }
        if width > 1 {
            // An undefined dword may lie in a register that nothing else names.
            self.machine.usable.contains_run(first, width).then_some(())?;
            self.out.used.insert_run(first, width);
        }
        if data.role == Role::TiedRead {
            let result = self.f.operands[operand.tied_write()].tuple;
            let all_die = self.liveness.dying(operand).count_ones() == u32::from(width);
            (all_die && self.state.bundles.settle(result, self.f, first, self.now)).then_some(())?;
        }
        Some(first)
    }

    #[inline]
    fn choose_for_result(&mut self, data: &OperandData, available: &RegisterSet) -> Option<Register> {
        let dwords = self.f.dwords(data.tuple);
        let hint = match data.hint {
            Hint::Briefly(register) if self.liveness.end(dwords[0]).0.saturating_sub(self.now.0) <= BRIEF => {
                Some(register)
            }
            Hint::Over(operand) => Some(self.out.register(operand)),
            _ => None,
        };
        let request = Request { dwords, class: data.class, hint, now: self.now };
        if data.role != Role::EarlyWrite && data.hint != Hint::Apart && self.state.in_flight.is_empty() {
            self.replayed = RegisterSet::default();
            return self.choose(&request, available);
        }

        let mut read = RegisterSet::default();
        for (operand, data) in self.f.operands_of(self.now).filter(|(_, data)| data.role.reads()) {
            read.insert_run(self.out.register(operand), data.tuple.width());
        }
        let available = if data.role == Role::EarlyWrite { *available - read } else { *available };
        self.replayed = if data.hint == Hint::Apart { self.replayed | read } else { RegisterSet::default() };
        let mut quiet = available - self.replayed - self.costly();
        self.state.in_flight.retain(|(_, until)| *until > self.now);
        self.state.in_flight.iter().for_each(|(register, _)| quiet.remove(*register));
        let home = self.state.bundles.home(&request, &available);
        home.or_else(|| self.choose(&request, &quiet)).or_else(|| self.choose(&request, &available))
    }

    #[inline]
    fn choose(&mut self, request: &Request, available: &RegisterSet) -> Option<Register> {
        let first = self.state.bundles.choose(request, available, self.goal, &self.state.holders)?;
        let end = first + request.dwords.len() as u16;
        if end > self.goal {
            self.goal = tier(self.machine, end.into()).unwrap_or(self.goal);
        }
        Some(first)
    }

    #[inline]
    fn define_results(&mut self) {
        let f = self.f;
        for (operand, data) in f.operands_of(self.now).filter(|(_, data)| !data.role.reads()) {
            let (first, dwords, dead) =
                (self.out.register(operand), f.dwords(data.tuple), self.liveness.dying(operand));
            self.out.used.insert_run(first, data.tuple.width());
            for (offset, &value) in (0..).zip(dwords) {
                self.state.bundles.define(value);
                self.state.birthplaces[value.index()] = Some(first + offset);
                if dead >> offset & 1 == 0 {
                    self.occupy(first + offset, value);
                }
            }
            if dead != 0 {
                self.note_dead(operand, dwords, dead);
            }
        }
    }

    /// Writing over the unused part of a load would wait for the load, so that part rests until another is read.
    fn note_dead(&mut self, operand: Operand, dwords: &[Value], dead: u32) {
        let ends = dwords.iter().map(|value| self.liveness.end(*value));
        let Some(until) = ends.filter(|end| *end > self.now).min() else {
            self.out.unused[operand.index()] = true;
            return;
        };
        let until = until.min(Inst(self.now.0 + 2 * BRIEF));
        let registers = (0..dwords.len() as u16).filter(|offset| dead >> offset & 1 != 0);
        self.state.in_flight.extend(registers.map(|offset| (self.out.register(operand) + offset, until)));
    }

    #[inline]
    fn for_each_dying(&self, operand: Operand, data: &OperandData, mut visit: impl FnMut(Register)) {
        let (dwords, mut dying) = (self.f.dwords(data.tuple), self.liveness.dying(operand));
        while dying != 0 {
            if let Some(register) = self.register(dwords[dying.trailing_zeros() as usize]) {
                visit(register);
            }
            dying &= dying - 1;
        }
    }

    #[inline]
    fn vacate_dying(&mut self) {
        let f = self.f;
        for (operand, data) in f.operands_of(self.now).filter(|(_, data)| data.role.reads()) {
            let mut dying = self.liveness.dying(operand);
            while dying != 0 {
                if let Some(register) = self.register(f.dwords(data.tuple)[dying.trailing_zeros() as usize]) {
                    self.vacate(register);
                }
                dying &= dying - 1;
            }
        }
    }

    #[inline]
    fn register(&self, value: Value) -> Option<Register> {
        self.state.registers[value.index()]
    }

    #[inline]
    fn holder(&self, register: Register) -> Value {
        self.state.holders[usize::from(register)]
    }

    #[inline]
    fn location(&self, value: Value) -> Result<Location, Error> {
        let register = self.register(value).map(Location::Register);
        register.or_else(|| self.state.spills.location(self.f, value)).ok_or(Error::Undefined(self.now))
    }

    #[inline]
    fn occupy(&mut self, register: Register, value: Value) {
        self.free.remove(register);
        self.state.holders[usize::from(register)] = value;
        self.state.registers[value.index()] = Some(register);
    }

    #[inline]
    fn vacate(&mut self, register: Register) {
        self.free.insert(register);
        let value = std::mem::take(&mut self.state.holders[usize::from(register)]);
        self.state.registers[value.index()] = None;
    }

    /// The registers of the tiers past the goal.
    fn costly(&self) -> RegisterSet {
        RegisterSet::of(self.goal..self.machine.tiers.last().copied().unwrap_or(0))
    }

    fn occupied(&self) -> RegisterSet {
        self.machine.usable - self.free
    }

    fn distance(&mut self, value: Value) -> u64 {
        self.state.spills.distance(self.f, value, self.now, self.around)
    }

    fn spill(&mut self, value: Value) {
        self.state.spills.spill(self.f, self.liveness, &self.state.bundles, value);
    }
}

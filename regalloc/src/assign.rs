//! Assignment: one walk over the blocks in layout order, which is a dominance order.
//!
//! At each point a live value is in one register or in none. An instruction whose operands are in place and whose
//! results find room is settled here. Any other goes to [`shuffle`], and edges go to [`edges`].

mod edges;
mod entries;
mod foresight;
mod parameters;
mod recipes;
mod results;
mod shuffle;
mod victims;

use std::ops::Range;

use cranelift_entity::EntityRef;

use crate::bundles::{Bundles, Request};
use crate::files::Plan;
use crate::function::{OperandData, Role, Value};
use crate::graph::Loop;
use crate::liveness::{Liveness, refill};
use crate::moves::ParallelCopy;
use crate::registers::PerRegister;
use crate::slots::Slots;
use crate::{
    Allocation, Block, Class, Error, FILE_SIZE, Function, Inst, Location, Machine, Move, Operand, Register,
    RegisterSet, Tie,
};
use edges::Unchanged;
use recipes::Recipes;
use victims::NextUses;

/// The buffers of a [`Walk`].
#[derive(Default)]
pub(crate) struct State {
    /// They are computed before each walk, which places them.
    pub bundles: Bundles,
    next_uses: NextUses,
    recipes: Recipes,
    slots: Slots,
    copy: ParallelCopy,
    /// The register of each value.
    registers: Vec<Option<Register>>,
    /// The register that each value's definition writes.
    birthplaces: Vec<Option<Register>>,
    /// The value in each register; undefined if there is none.
    holders: PerRegister<Value>,
    /// The registers that the instruction in hand reads for the last time.
    dying: Vec<Register>,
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
    plan: &'a Plan<'a>,
    machine: &'a Machine<'a>,
    liveness: &'a Liveness,
    state: &'a mut State,
    out: &'a mut Allocation,
    free: RegisterSet,
    /// What the current run of instructions with [`Hint::Apart`](crate::Hint::Apart) has read.
    replayed: RegisterSet,
    /// If the current state has decided the entry of the next block: what carries over unchanged.
    carried: Unchanged,
    /// How far the first file may reach without costing a tier.
    goal: Register,
    now: Inst,
    /// The end of the current block.
    end: Inst,
    around: Option<Loop>,
    /// The end of the latest loop whose accumulators do not all fit.
    crowded_until: Inst,
}

pub(crate) fn run(
    f: &Function,
    plan: &Plan,
    liveness: &Liveness,
    state: &mut State,
    out: &mut Allocation,
) -> Result<(), Error> {
    state.next_uses.reset();
    state.recipes.reset();
    state.slots.reset();
    state.copy.clear();
    state.residents.clear();
    state.in_flight.clear();
    refill(&mut state.registers, f.values.len(), None);
    refill(&mut state.birthplaces, f.values.len(), None);
    state.holders.clear();
    refill(&mut state.entries, f.blocks.len(), None);
    out.reset(f.operands.len());

    let machine = &plan.machine;
    let goal = machine.pool.first_beside(plan.second, plan.tier);
    let (free, (replayed, carried)) = (machine.usable, Default::default());
    let mut walk = Walk {
        f,
        plan,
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
        crowded_until: Inst(0),
    };
    f.blocks.keys().try_for_each(|block| walk.block(block))?;
    state.slots.finish(f, machine, liveness, &state.birthplaces, out);
    Ok(())
}

impl<'a> Walk<'a> {
    #[inline(never)]
    fn block(&mut self, block: Block) -> Result<(), Error> {
        let f = self.f;
        (self.around, self.end) = (self.liveness.graph.innermost_loop(block), f.end_of(block));
        self.advance(f.blocks[block].head);
        self.enter(block);
        let spills = self.liveness.pressure > self.plan.capacity;
        for inst in f.body_of(block) {
            self.advance(inst);
            if spills {
                self.clear_room_for_tuple();
            }
            let operands = f.operands_of(inst);
            match operands.clone().next() {
                Some((read, data)) if data.is_copy && self.settle_copy(read.tied_write()) => {}
                _ if !f.clobbers(inst) && (self.settle_in_place(operands) || self.settle_apart()) => {}
                _ => {
                    self.shuffle()?;
                    self.define_results(f.operands_of(inst));
                }
            }
        }
        for &(edge, target) in f.edges_of(block) {
            self.advance(edge);
            self.leave(block, target)?;
            self.out.land(f, &self.liveness.graph, block, target)?;
        }
        Ok(())
    }

    #[inline]
    fn advance(&mut self, inst: Inst) {
        self.now = inst;
        self.out.advance();
    }

    /// Settles a copy that nothing reads, that stays in its slot, or whose result finds a register. Says whether it has.
    #[inline(never)]
    fn settle_copy(&mut self, result: Operand) -> bool {
        let (f, read) = (self.f, result.tied_read());
        let [source, value] = [read, result].map(|operand| f.first_of(operand));
        let is_dead = self.liveness.dying(result) != 0;
        let from = if is_dead { None } else { self.location(source).ok() };
        if is_dead || from.is_some() && from == self.state.slots.slot_for(value) {
            self.out.unused[result.index()] = true;
            self.vacate_dying();
            self.state.bundles.define(value);
            from.into_iter().for_each(|_| self.spill(value));
            return true;
        }
        let hint = self.register(source).filter(|_| self.liveness.dying(read) != 0);
        let mut available = self.free;
        hint.into_iter().for_each(|register| available.insert(register));
        let request = Request { dwords: &[value], class: Class::ANY, hint, now: self.now };
        let Some((to, from)) = self.choose(&request, &available).zip(from) else { return false };
        self.out.moves.extend((from != Location::Register(to)).then_some(Move::Set { to, from }));
        (self.out.registers[read.index()], self.out.registers[result.index()]) = (to, to);
        self.vacate_dying();
        self.define_results(f.operands_of(self.now));
        true
    }

    /// Settles an instruction if that takes no move. Says whether it has.
    #[inline]
    fn settle_in_place(&mut self, operands: impl Iterator<Item = (Operand, &'a OperandData)> + Clone) -> bool {
        let (mut available, mut shared_file, mut has_ties) = (self.free, None, false);
        // Results mostly follow all the reads, so later loops start at the first.
        let (mut rest, mut from_first_result) = (operands.clone(), None);
        self.state.dying.clear();
        while let (here, Some((operand, data))) = (rest.clone(), rest.next()) {
            if !data.role.reads() {
                from_first_result.get_or_insert(here);
                continue;
            }
            let Some(first) = self.in_place(operand, data, data.class_beside(shared_file)) else { return false };
            self.out.registers[operand.index()] = first;
            let dying = self.liveness.dying(operand);
            if dying != 0 {
                self.f.each_dword(
                    data,
                    #[inline(always)]
                    |offset, value| {
                        if dying >> offset & 1 != 0 && value != Value::UNDEFINED {
                            available.insert(first + offset);
                            self.state.dying.push(first + offset);
                        }
                    },
                );
            }
            shared_file = if data.shares_file { Some(first) } else { shared_file };
            has_ties |= data.role == Role::TiedRead;
        }
        if has_ties && !self.settle_ties(&mut available) {
            return false;
        }
        let results = from_first_result.unwrap_or(rest);
        let mut latest = None;
        for (operand, data) in results.clone().filter(|(_, it)| matches!(it.role, Role::Write | Role::EarlyWrite)) {
            latest.inspect(|&(first, width)| available.remove_run(first, width));
            let Some(first) = self.choose_for_result(data, data.class_beside(shared_file), &available) else {
                return false;
            };
            (self.out.registers[operand.index()], latest) = (first, Some((first, data.tuple.width())));
            shared_file = if data.shares_file { Some(first) } else { shared_file };
        }
        while let Some(register) = self.state.dying.pop() {
            self.vacate(register);
        }
        self.define_results(results);
        true
    }

    /// Gives each tied result the registers of its read, if they are `available`. Says whether all are.
    #[inline(never)]
    fn settle_ties(&mut self, available: &mut RegisterSet) -> bool {
        self.f.operands_of(self.now).filter(|(_, data)| data.role == Role::TiedRead).all(|(operand, data)| {
            let first = self.out.register(operand);
            let fits = available.contains_run(first, data.tuple.width());
            available.remove_run(first, data.tuple.width());
            self.out.registers[operand.tied_write().index()] = first;
            fits
        })
    }

    /// Settles an instruction whose only result may part from its accumulator, which lives on, if that takes no move.
    #[inline(never)]
    fn settle_apart(&mut self) -> bool {
        let operands = self.f.operands_of(self.now);
        let mut results = operands.clone().filter(|(_, data)| !data.role.reads());
        let (Some((write, result)), None) = (results.next(), results.next()) else { return false };
        let is_wished = result.role == Role::TiedWrite && self.f.operands[write.tied_read()].tie == Some(Tie::Wished);
        if !is_wished || self.liveness.dying(write.tied_read()) != 0 || operands.clone().any(|(_, it)| it.shares_file) {
            return false;
        }
        for (operand, data) in operands.clone().filter(|(_, data)| data.role.reads()) {
            let Some(first) = self.in_place(operand, &OperandData { role: Role::Read, ..*data }, data.class) else {
                return false;
            };
            self.out.registers[operand.index()] = first;
        }
        // An accumulator that is to stay in another file is better copied there now.
        let class = result.class.in_file_of(self.out.register(write.tied_read()));
        if self.state.bundles.goes_to_second(self.f.first_of(write)) && class.start < FILE_SIZE {
            return false;
        }
        let (early, free) = (OperandData { role: Role::EarlyWrite, ..*result }, self.free);
        let Some(first) = self.choose_for_result(&early, class, &free) else { return false };
        self.out.registers[write.index()] = first;
        self.vacate_dying();
        self.define_results(operands);
        true
    }

    /// The first register of a read whose dwords already lie as `class` needs them.
    #[inline(always)]
    fn in_place(&mut self, operand: Operand, data: &OperandData, class: Class) -> Option<Register> {
        let first = match data.tuple.width() {
            1 => self.register(data.first).filter(|first| class.admits(*first, 1))?,
            width => {
                let first = self.start_of(self.f.dwords(data.tuple)).filter(|first| class.admits(*first, width))?;
                // An undefined dword may lie in a register that nothing else names.
                self.out.used.insert_run(first, width);
                first
            }
        };
        (data.role != Role::TiedRead || self.may_overwrite(operand, data, first)).then_some(first)
    }

    /// Whether the result that is tied to a read may be written where that lies.
    #[inline(never)]
    fn may_overwrite(&mut self, read: Operand, data: &OperandData, first: Register) -> bool {
        let result = self.f.dwords(self.f.operands[read.tied_write()].tuple);
        let all_die = self.liveness.dying(read).trailing_ones() == u32::from(data.tuple.width());
        let is_alone = data.tie.is_none() || !self.f.is_entangled(self.now, read);
        all_die && is_alone && self.state.bundles.settle(result, first, self.now)
    }

    /// Where a tuple starts, if its dwords lie side by side.
    fn start_of(&self, dwords: &[Value]) -> Option<Register> {
        let mut defined = (0..).zip(dwords).filter(|(_, value)| **value != Value::UNDEFINED);
        let (offset, value) = defined.next()?;
        let first = self.register(*value)?.checked_sub(offset)?;
        let is_together = defined.all(|(offset, value)| self.register(*value) == Some(first + offset));
        (is_together && self.machine.usable.contains_run(first, dwords.len() as u16)).then_some(first)
    }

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
        self.state.holders[register]
    }

    #[inline]
    fn location(&self, value: Value) -> Result<Location, Error> {
        let register = self.register(value).map(Location::Register);
        register.or_else(|| self.state.slots.location(self.f, value)).ok_or(Error::Undefined(self.now))
    }

    #[inline]
    fn occupy(&mut self, register: Register, value: Value) {
        self.free.remove(register);
        self.state.holders[register] = value;
        self.state.registers[value.index()] = Some(register);
    }

    #[inline]
    fn vacate(&mut self, register: Register) {
        self.free.insert(register);
        let value = std::mem::take(&mut self.state.holders[register]);
        self.state.registers[value.index()] = None;
    }

    /// The registers of the tiers past the goal.
    fn costly(&self) -> RegisterSet {
        RegisterSet::of(self.goal..self.machine.tiers.last().map_or(0, |last| FILE_SIZE.min(*last)))
    }

    fn occupied(&self) -> RegisterSet {
        self.machine.usable - self.free
    }
}

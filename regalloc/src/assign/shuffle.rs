//! An instruction that needs moves: a tuple to gather, a value to reload, a tie to break or room to make.
//!
//! Each operand first gets a window of registers, with regard only to the other windows. Whatever is in the way then
//! moves aside or is spilled, all in one parallel copy. Since any dword can move alone, this fails only if the operands
//! themselves do not fit.

use std::cmp::Reverse;

use cranelift_entity::EntityRef;

use super::Walk;
use crate::bundles::Request;
use crate::function::{OperandData, Role, Value};
use crate::{Class, Error, Inst, Location, Move, Operand, Register, RegisterSet};

/// The windows chosen so far.
#[derive(Default)]
struct Plan {
    /// Taken when the instruction starts.
    before: RegisterSet,
    /// Taken when it ends.
    after: RegisterSet,
    /// A register of the operands that share a file.
    shared_file: Option<Register>,
    /// Where the values that the instruction reads are now.
    sources: RegisterSet,
    /// Those of `sources` whose values die.
    dying: RegisterSet,
}

impl Plan {
    fn class(&self, operand: &OperandData) -> Class {
        self.shared_file.filter(|_| operand.shares_file).map_or(operand.class, |file| operand.class.in_file_of(file))
    }

    fn blocked(&self, role: Role) -> RegisterSet {
        match role {
            Role::Read => self.before,
            Role::Write => self.after,
            _ => self.before | self.after,
        }
    }
}

impl Walk<'_> {
    /// Places the operands, makes the moves and frees the dying values.
    #[inline(never)]
    pub(super) fn shuffle(&mut self) -> Result<(), Error> {
        // Operands that stay in place may cut the file into pieces too small for the others.
        let mut plan = self.plan(false).or_else(|| self.plan(true)).ok_or(Error::TooFewRegisters(self.now))?;
        if self.f.clobbers(self.now) {
            plan.after = plan.after | (self.machine.usable - (self.machine.usable - self.machine.clobbered));
        }
        let start = self.out.moves.len();
        self.carry_out(&plan)?;
        if self.out.moves[start..].iter().any(|step| matches!(step, Move::Set { from: Location::Slot(_), .. })) {
            self.reload_ahead(plan.before | plan.after);
        }
        Ok(())
    }

    /// Chooses the windows: for few moves, or `packed` from the bottom of the file.
    fn plan(&mut self, packed: bool) -> Option<Plan> {
        let (f, mut plan) = (self.f, Plan::default());
        self.state.unplaced.clear();
        for (operand, data) in f.operands_of(self.now).filter(|(_, data)| data.role != Role::TiedWrite) {
            let mut stays = None;
            if data.role.reads() {
                f.dwords(data.tuple)
                    .iter()
                    .filter_map(|value| self.register(*value))
                    .for_each(|r| plan.sources.insert(r));
                self.for_each_dying(operand, data, |register| plan.dying.insert(register));
                stays = self.in_place(operand, data, plan.class(data)).filter(|&first| {
                    !packed && !(first..first + data.tuple.width()).any(|register| plan.after.contains(register))
                });
            }
            match stays {
                Some(first) => self.take_window(&mut plan, operand, first),
                None => self.state.unplaced.push(operand),
            }
        }

        self.state.unplaced.sort_by_key(|&operand| {
            let OperandData { class, tuple, role, .. } = f.operands[operand];
            let is_fixed = class.end - class.start == tuple.width();
            (!is_fixed, role == Role::Write, Reverse(class.align), Reverse(tuple.width()))
        });
        for index in 0..self.state.unplaced.len() {
            let operand = self.state.unplaced[index];
            let data = &f.operands[operand];
            let first = if packed { self.windows(&plan, data).next() } else { self.find_window(&plan, operand) };
            self.take_window(&mut plan, operand, first?);
        }
        Some(plan)
    }

    fn take_window(&mut self, plan: &mut Plan, operand: Operand, first: Register) {
        let data = &self.f.operands[operand];
        self.out.registers[operand.index()] = first;
        if data.role == Role::TiedRead {
            self.out.registers[operand.tied_write().index()] = first;
        }
        if data.role != Role::Write {
            plan.before.insert_run(first, data.tuple.width());
        }
        if data.role != Role::Read {
            plan.after.insert_run(first, data.tuple.width());
        }
        if data.shares_file {
            plan.shared_file = Some(first);
        }
    }

    /// Every window that the plan leaves for an operand.
    fn windows(&self, plan: &Plan, data: &OperandData) -> impl Iterator<Item = Register> + use<> {
        let (open, class, width) =
            (self.machine.usable - plan.blocked(data.role), plan.class(data), data.tuple.width());
        open.iter().filter(move |&first| class.admits(first, width) && open.contains_run(first, width))
    }

    fn find_window(&mut self, plan: &Plan, operand: Operand) -> Option<Register> {
        let f = self.f;
        let data = &f.operands[operand];
        let (dwords, width, class) = (f.dwords(data.tuple), data.tuple.width(), plan.class(data));
        let mut available = self.free | plan.dying;
        if data.role == Role::Read {
            dwords.iter().filter_map(|value| self.register(*value)).for_each(|register| available.insert(register));
        }
        available = available - plan.blocked(data.role);

        // A tuple that is partly in place is completed there.
        let partial = (0..).zip(dwords).filter_map(|(offset, value)| self.register(*value)?.checked_sub(offset));
        let partial = partial.filter(|&first| class.admits(first, width) && available.contains_run(first, width));
        let partial = partial.min_by_key(|&first| self.moves_into(first, dwords));
        if data.role == Role::Read && partial.is_some() {
            return partial;
        }
        let made = if data.role == Role::TiedRead { f.dwords(f.operands[operand.tied_write()].tuple) } else { dwords };
        let request = Request { dwords: made, class, hint: partial, now: self.now };
        if let Some(first) = self.choose(&request, &available) {
            return Some(first);
        }

        while available.len() < u32::from(width) {
            let bystanders = self.occupied() - plan.sources - plan.blocked(data.role);
            let Some((_, register)) = self.farthest(bystanders) else { break };
            self.evict(register);
            available.insert(register);
        }
        self.windows(plan, data).min_by_key(|&first| {
            let in_the_way = (first..first + width).filter(|register| !available.contains(*register)).count();
            in_the_way + self.moves_into(first, dwords)
        })
    }

    fn moves_into(&self, first: Register, dwords: &[Value]) -> usize {
        (first..).zip(dwords).filter(|(register, value)| self.register(**value) != Some(*register)).count()
    }

    fn carry_out(&mut self, plan: &Plan) -> Result<(), Error> {
        let f = self.f;
        let reads = f.operands_of(self.now).filter(|(_, data)| data.role.reads());
        let mut overwritten = plan.after;
        for (operand, data) in reads.clone() {
            let first = self.out.register(operand);
            self.out.used.insert_run(first, data.tuple.width());
            for (register, &value) in (first..).zip(f.dwords(data.tuple)) {
                if value != Value::UNDEFINED && self.register(value) != Some(register) {
                    self.state.copy.set(register, self.location(value)?);
                    overwritten.insert(register);
                }
            }
        }

        self.vacate_dying();
        self.state.displaced.clear();
        for register in (overwritten - self.free).iter() {
            self.state.displaced.push((self.holder(register), register));
            self.vacate(register);
        }
        // A value that lives on stays where it has been gathered, since its next reader likely wants the same.
        for (operand, data) in reads {
            let (first, dying) = (self.out.register(operand), self.liveness.dying(operand));
            for (offset, &value) in (0..).zip(f.dwords(data.tuple)) {
                let (register, old) = (first + offset, self.register(value));
                if dying >> offset & 1 == 0
                    && !plan.after.contains(register)
                    && old.is_none_or(|old| !plan.before.contains(old))
                {
                    old.into_iter().for_each(|old| self.vacate(old));
                    self.occupy(register, value);
                }
            }
        }
        self.rehouse(plan.before | plan.after);

        if !self.state.copy.is_empty() {
            self.state.copy.sequence(self.machine, self.free - plan.before, &mut self.out.moves);
        }
        Ok(())
    }

    /// Finds registers outside `blocked` for the displaced values, or spills them or others.
    fn rehouse(&mut self, mut blocked: RegisterSet) {
        for index in 0..self.state.displaced.len() {
            let (value, old) = self.state.displaced[index];
            if self.register(value).is_some() {
                continue;
            }
            let distance = if self.free - blocked == RegisterSet::default() { self.distance(value) } else { 0 };
            match self.make_room(value, blocked, distance) {
                Some(new) => {
                    self.state.copy.set(new, Location::Register(old));
                    self.occupy(new, value);
                    blocked.insert(new);
                }
                None => self.spill(value),
            }
        }
    }

    /// Reloads what the next instructions read, outside `blocked`, as long as only values that they do not read make
    /// way.
    fn reload_ahead(&mut self, mut blocked: RegisterSet) {
        let (f, window) = (self.f, self.machine.reload_window);
        let ahead = (self.now.0 + 1..self.end.0).take(window as usize).map(Inst);
        for (_, data) in ahead.flat_map(|inst| f.operands_of(inst)).filter(|(_, data)| data.role.reads()) {
            for &value in f.dwords(data.tuple) {
                let (None, Some(from @ Location::Slot(_))) =
                    (self.register(value), self.state.spills.location(f, value))
                else {
                    continue;
                };
                if f.values[value].def >= self.now {
                    continue;
                }
                let Some(to) = self.make_room(value, blocked, window.into()) else { return };
                self.out.moves.push(Move::Set { to, from });
                self.occupy(to, value);
                blocked.insert(to);
            }
        }
    }

    /// A register outside `blocked`: a free one, or that of a value whose next read is more than `distance` away.
    fn make_room(&mut self, value: Value, blocked: RegisterSet, distance: u64) -> Option<Register> {
        let request = Request { dwords: &[value], class: Class::ANY, hint: None, now: self.now };
        self.choose(&request, &(self.free - blocked)).or_else(|| {
            let (_, register) =
                self.farthest(self.occupied() - blocked).filter(|(farthest, _)| *farthest > distance)?;
            self.evict(register);
            Some(register)
        })
    }

    /// Of these occupied registers, the one whose value is next read farthest from here.
    fn farthest(&mut self, registers: RegisterSet) -> Option<(u64, Register)> {
        registers.iter().map(|register| (self.distance(self.holder(register)), register)).max()
    }

    fn evict(&mut self, register: Register) {
        self.spill(self.holder(register));
        self.vacate(register);
    }
}

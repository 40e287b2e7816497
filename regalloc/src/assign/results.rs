//! Where a result goes, and what its definition leaves behind.

use cranelift_entity::EntityRef;

use super::Walk;
use crate::bundles::Request;
use crate::function::{OperandData, Role, Value};
use crate::{Class, FILE_SIZE, Hint, Inst, Location, Move, Operand, Register, RegisterSet};

/// The longest life, in instructions, for which [`Hint::Briefly`] applies.
const BRIEF: u32 = 12;

impl<'a> Walk<'a> {
    /// The best of the available registers for a result, by its bundle and then by its hint.
    #[inline(always)]
    pub(super) fn choose_for_result(
        &mut self,
        data: &OperandData,
        class: Class,
        available: &RegisterSet,
    ) -> Option<Register> {
        let dwords = self.f.dwords_of(data);
        let hint = match data.hint {
            Hint::Briefly(register) if self.liveness.end(dwords[0]).0.saturating_sub(self.now.0) <= BRIEF => {
                Some(register)
            }
            Hint::Over(operand) => Some(self.out.register(operand)),
            _ => None,
        };
        let request = Request { dwords, class, hint, now: self.now };
        if data.role != Role::EarlyWrite && data.hint != Hint::Apart && self.state.in_flight.is_empty() {
            self.replayed = RegisterSet::default();
            return self.choose_inline(&request, available);
        }
        self.choose_apart(data, request, available)
    }

    /// The same for a result that must, or had better, stay clear of what instructions read or have yet to write.
    #[inline(never)]
    fn choose_apart(&mut self, data: &OperandData, request: Request, available: &RegisterSet) -> Option<Register> {
        let mut read = RegisterSet::default();
        for (operand, data) in self.f.operands_of(self.now).filter(|(_, data)| data.role.reads()) {
            read.insert_run(self.out.register(operand), data.tuple.width());
        }
        let available = if data.role == Role::EarlyWrite { *available - read } else { *available };
        self.replayed = if data.hint == Hint::Apart { self.replayed | read } else { RegisterSet::default() };
        let mut quiet = available - self.replayed - self.costly();
        self.state.in_flight.retain(|(_, until)| *until > self.now);
        self.state.in_flight.iter().for_each(|(register, _)| quiet.remove(*register));
        let home = self.state.bundles.home(&request, &self.lasting(data.first, available));
        home.or_else(|| self.choose(&request, &quiet)).or_else(|| self.choose(&request, &available))
    }

    /// The best of the available registers for a request. It raises the goal if it has to.
    #[inline(never)]
    pub(super) fn choose(&mut self, request: &Request, available: &RegisterSet) -> Option<Register> {
        self.choose_inline(request, available)
    }

    #[inline(always)]
    fn choose_inline(&mut self, request: &Request, available: &RegisterSet) -> Option<Register> {
        let outlives_call = !self.f.calls.is_empty() && self.state.bundles.outlives_call(request.dwords[0]);
        let first = match if outlives_call { self.choose_preserved(request, available) } else { None } {
            Some(first) => first,
            None => self.state.bundles.choose(request, available, self.goal, &self.state.holders.0)?,
        };
        let end = first + request.dwords.len() as u16;
        if end > self.goal && end <= FILE_SIZE {
            let (pool, second) = (&self.machine.pool, self.plan.second);
            let count = pool.count_of(end, second);
            if self.machine.tiers.last().is_some_and(|last| count <= *last) {
                self.goal = pool.first_beside(second, self.machine.tier(count));
            }
        }
        Some(first)
    }

    #[cold]
    fn choose_preserved(&mut self, request: &Request, available: &RegisterSet) -> Option<Register> {
        self.state.bundles.choose(request, &(*available - self.machine.clobbered), self.goal, &self.state.holders.0)
    }

    /// The best of the available registers for one dword.
    pub(super) fn choose_single(&mut self, value: Value, available: RegisterSet) -> Option<Register> {
        self.choose(&Request::new(&[value], Class::ANY, self.now), &available)
    }

    /// Those of `registers` that no call would take from the bundle of `value`.
    #[inline]
    pub(super) fn lasting(&self, value: Value, registers: RegisterSet) -> RegisterSet {
        if self.state.bundles.outlives_call(value) { registers - self.machine.clobbered } else { registers }
    }

    /// Puts the results among `operands` in the registers chosen for them.
    #[inline(always)]
    pub(super) fn define_results(&mut self, operands: impl Iterator<Item = (Operand, &'a OperandData)>) {
        for (operand, data) in operands.filter(|(_, data)| !data.role.reads()) {
            let (f, first, dead) = (self.f, self.out.register(operand), self.liveness.dying(operand));
            f.each_dword(
                data,
                #[inline(always)]
                |offset, value| {
                    self.out.used.insert(first + offset);
                    self.state.bundles.define(value);
                    self.state.birthplaces[value.index()] = Some(first + offset);
                    if dead >> offset & 1 == 0 {
                        self.occupy(first + offset, value);
                    }
                },
            );
            if dead != 0 {
                self.note_dead(operand, f.dwords(data.tuple), dead);
            }
        }
        if !self.f.calls.is_empty() {
            self.shelter_results();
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

    /// Moves a fixed result out of the way of the calls in later blocks, once, rather than there and back around each.
    #[cold]
    fn shelter_results(&mut self) {
        let f = self.f;
        let results = f.operands_of(self.now).map(|(_, data)| data).filter(|data| !data.role.reads());
        for data in results.filter(|data| data.class.is_fixed(data.tuple.width())) {
            let (dwords, class) = (f.dwords(data.tuple), Class::ANY.aligned(data.tuple.width().min(2) as u8));
            let is_exposed = |value: &Value| {
                self.register(*value).is_some_and(|register| self.machine.clobbered.contains(register))
                    && self.liveness.end(*value) >= self.end.previous()
                    && self.state.bundles.outlives_call(*value)
            };
            if !dwords.iter().all(is_exposed) {
                continue;
            }
            let (old, shelters) = (data.class.start, self.free - self.machine.clobbered);
            (old..data.class.end).for_each(|register| self.vacate(register));
            let new = self.choose(&Request::new(dwords, class, self.now), &shelters).unwrap_or(old);
            for ((to, from), &value) in (new..).zip(old..).zip(dwords) {
                self.out
                    .late
                    .extend((to != from).then_some((self.now, Move::Set { to, from: Location::Register(from) })));
                self.occupy(to, value);
            }
        }
    }
}

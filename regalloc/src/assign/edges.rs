//! Edges. The first to reach a block decides where the block finds its values, and the others move theirs there.

use std::cmp::Reverse;

use cranelift_entity::EntityRef;

use super::Walk;
use crate::bundles::Request;
use crate::function::Value;

use crate::{Block, Class, Error, Inst, Location, Register, RegisterSet};

/// How many instructions of a loop are searched for spilled values to reload ahead of it. It bounds the work on a nest.
const RELOAD_HORIZON: usize = 1024;

impl Walk<'_> {
    /// Takes up the state in which `block` starts.
    pub(super) fn enter(&mut self, block: Block) {
        let carried = std::mem::take(&mut self.carried);
        (self.occupied() - carried).iter().for_each(|register| self.vacate(register));
        for index in self.state.entries[block.index()].clone().unwrap_or_default().skip(carried.len() as usize) {
            let (value, register) = self.state.residents[index as usize];
            self.occupy(register, value);
        }
        self.f.values_of(self.now).for_each(|param| self.state.bundles.define(param));
    }

    /// Makes the moves of the current edge.
    pub(super) fn leave(&mut self, source: Block, target: Block) -> Result<(), Error> {
        let (f, head) = (self.f, self.f.blocks[target].head);
        let mut unchanged = RegisterSet::default();
        let entry = match self.state.entries[target.index()].clone() {
            Some(entry) => entry,
            None => {
                let start = self.state.residents.len() as u32;
                unchanged = self.decide_entry(target);
                if head == f.end_of(source) {
                    self.carried = unchanged;
                }
                self.state.entries[target.index()].insert(start..self.state.residents.len() as u32).clone()
            }
        };
        let entry = entry.start as usize..entry.end as usize;
        for index in entry.clone().skip(unchanged.len() as usize) {
            let (value, register) = self.state.residents[index];
            if self.register(value) != Some(register) && f.values[value].def != head {
                self.state.copy.set(register, self.location(value)?);
            }
        }
        for (param, arg) in f.bindings(self.now, target) {
            if arg == Value::UNDEFINED || self.liveness.end(param) == head {
                continue;
            }
            let from = self.location(arg)?;
            match self.state.birthplaces[param.index()] {
                Some(register) => self.state.copy.set(register, from),
                None => {
                    let slot = self.state.spills.touch(param, self.now);
                    if self.state.spills.location(f, arg) != Some(Location::Slot(slot)) {
                        self.state.copy.store(slot, from);
                    }
                }
            }
        }
        if !self.state.copy.is_empty() {
            let mut spare = self.machine.usable;
            self.state.residents[entry].iter().for_each(|(_, register)| spare.remove(*register));
            self.state.copy.sequence(self.machine, spare, &mut self.out.moves);
        }
        Ok(())
    }

    /// Appends the residents of `target`: what stays in its register, then the parameters. Gives the registers of
    /// the first residents, which are known to be in place now.
    fn decide_entry(&mut self, target: Block) -> RegisterSet {
        let (f, head, start) = (self.f, self.f.blocks[target].head, self.state.residents.len());
        let mut available = self.machine.usable;
        for register in self.occupied().iter() {
            let value = self.holder(register);
            if self.liveness.is_live_in(target, value) {
                self.state.residents.push((value, register));
                available.remove(register);
            }
        }
        let mut unchanged = self.machine.usable - available;
        if self.liveness.pressure > self.machine.usable.len() {
            self.relieve(target, start, &mut available);
            unchanged = RegisterSet::default();
        }

        // Parameters that need no move choose first.
        for eager in [true, false] {
            for ((_, param), (_, arg)) in f.operands_of(head).zip(f.operands_of(self.now)) {
                let (dwords, arg) = (f.dwords(param.tuple), f.dwords(arg.tuple)[0]);
                if !dwords.iter().any(|value| self.needs_register(*value)) {
                    continue;
                }
                let hint = self.register(arg).filter(|hint| available.contains(*hint));
                if eager && hint.is_none() {
                    continue;
                }
                // What is live now but not at the target may last until another edge, or another parameter, needs its
                // register.
                let request = Request { dwords, class: param.class, hint, now: self.now };
                let home = self.state.bundles.home(&request, &available);
                let idle = if eager { available } else { available - self.occupied() - self.costly() };
                let first = home.or_else(|| self.choose(&request, &idle)).or_else(|| self.choose(&request, &available));
                for (offset, &value) in (0..).zip(dwords) {
                    if self.needs_register(value) {
                        self.place_parameter(value, first.map(|first| first + offset), &mut available);
                    }
                }
            }
        }
        unchanged
    }

    fn needs_register(&self, param: Value) -> bool {
        self.liveness.end(param) != self.f.values[param].def
            && self.state.birthplaces[param.index()].is_none()
            && self.state.spills.location(self.f, param).is_none()
    }

    /// Puts a parameter in `register`, or in any, or in a slot.
    fn place_parameter(&mut self, param: Value, register: Option<Register>, available: &mut RegisterSet) {
        let request = Request { dwords: &[param], class: Class::ANY, hint: None, now: self.now };
        let Some(register) = register.or_else(|| self.choose(&request, available)) else { return self.spill(param) };
        available.remove(register);
        self.out.used.insert(register);
        self.state.birthplaces[param.index()] = Some(register);
        self.state.residents.push((param, register));
    }

    /// Spills residents from `start` on until the parameters of `target` fit. If it heads a loop, spills now what the
    /// loop has no room for, and reloads now what it has room for, so that neither happens in every iteration.
    fn relieve(&mut self, target: Block, start: usize, available: &mut RegisterSet) {
        let (f, head) = (self.f, self.f.blocks[target].head);
        let around = self.liveness.innermost_loop(target);
        let own_loop = around.filter(|around| around.head == head);
        let params = f.values_of(head).filter(|param| self.needs_register(*param)).count() as u32;
        let inside = own_loop.map_or(0, |own| own.pressure.saturating_sub(self.liveness.live_in_count(target)));
        let room = self.machine.usable.len().saturating_sub(params.max(inside)) as usize;

        let mut candidates = std::mem::take(&mut self.state.candidates);
        candidates.clear();
        candidates.extend(self.state.residents.drain(start..).map(|(value, register)| (0, value, Some(register))));
        if let Some(own) = own_loop {
            let reads = (head.0..=own.last.0).take(RELOAD_HORIZON).flat_map(|inst| f.values_of(Inst(inst)));
            let absent = reads.filter(|&value| {
                f.values[value].def < head && self.register(value).is_none() && self.liveness.is_live_in(target, value)
            });
            candidates.extend(absent.map(|value| (0, value, None)));
        }
        if own_loop.is_some() || candidates.len() > room {
            candidates
                .iter_mut()
                .for_each(|(distance, value, _)| *distance = self.state.spills.distance(f, *value, head, around));
            candidates.sort_unstable();
            candidates.dedup();
        }
        for (_, value, register) in candidates.drain(room.min(candidates.len())..) {
            self.spill(value);
            register.into_iter().for_each(|register| available.insert(register));
        }
        candidates.sort_unstable_by_key(|&(_, value, register)| (Reverse(register.is_some()), value));
        for &(_, value, register) in &candidates {
            let request = Request { dwords: &[value], class: Class::ANY, hint: None, now: self.now };
            if let Some(register) = register.or_else(|| self.choose(&request, available)) {
                available.remove(register);
                self.state.residents.push((value, register));
            }
        }
        self.state.candidates = candidates;
    }
}

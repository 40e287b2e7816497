//! Edges. The first to reach a block decides where the block finds its values, and the others move theirs there.

use cranelift_entity::EntityRef;

use super::Walk;
use super::entries::Entry;
use crate::function::Value;
use crate::{Block, Error, Location, RegisterSet};

/// The first residents of a block, which are known to be in place at the end of the edge that has decided them.
#[derive(Clone, Copy, Default)]
pub(super) struct Unchanged {
    registers: RegisterSet,
    count: usize,
}

impl Walk<'_> {
    /// Takes up the state in which `block` starts.
    #[inline(never)]
    pub(super) fn enter(&mut self, block: Block) {
        let carried = std::mem::take(&mut self.carried);
        (self.occupied() - carried.registers).for_each(|register| self.vacate(register));
        for index in self.state.entries[block.index()].clone().unwrap_or_default().skip(carried.count) {
            let (value, register) = self.state.residents[index as usize];
            self.occupy(register, value);
        }
        self.f.values_of(self.now).for_each(|param| self.state.bundles.define(param));
    }

    /// Makes the moves of the current edge.
    #[inline(never)]
    pub(super) fn leave(&mut self, source: Block, target: Block) -> Result<(), Error> {
        let (f, head) = (self.f, self.f.blocks[target].head);
        let mut unchanged = Unchanged::default();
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
        for index in entry.clone().skip(unchanged.count) {
            let (value, register) = self.state.residents[index];
            if self.register(value) != Some(register) && f.values[value].def != head {
                self.fetch(register, value)?;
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
                    let slot = self.state.slots.touch(param, self.now);
                    if self.state.slots.location(f, arg) != Some(Location::Slot(slot)) {
                        self.state.copy.store(slot, from);
                    }
                }
            }
        }
        if !self.state.copy.is_empty() {
            let mut spare = self.machine.usable;
            self.state.residents[entry.clone()].iter().for_each(|(_, register)| spare.remove(*register));
            self.state.copy.sequence(self.machine, spare, &mut self.out.moves);
        }
        self.remake(|walk, base| Some(walk.state.residents[entry.clone()].iter().find(|(value, _)| *value == base)?.1))
    }

    /// Appends the residents of `target`: what stays in a register, then the parameters.
    fn decide_entry(&mut self, target: Block) -> Unchanged {
        let (start, available) = (self.state.residents.len(), self.machine.usable);
        let mut entry = Entry { target, start, available, is_rearranged: false };
        let (mut unchanged, is_live) = (self.occupied(), self.liveness.live_in_test(target));
        let (holders, residents) = (&self.state.holders, &mut self.state.residents);
        unchanged.retain(|register| {
            let value = holders[register];
            is_live(value) && {
                residents.push((value, register));
                true
            }
        });
        let unchanged = Unchanged { registers: unchanged, count: residents.len() - start };
        entry.available = available - unchanged.registers;
        if self.liveness.pressure > self.plan.capacity {
            self.relieve(&mut entry);
        }
        if self.liveness.graph.heads_loop(target) {
            self.reunite(&mut entry);
        }

        if self.f.operands_of(self.f.blocks[target].head).next().is_some() {
            self.place_parameters(&mut entry);
        }
        if entry.is_rearranged { Unchanged::default() } else { unchanged }
    }
}

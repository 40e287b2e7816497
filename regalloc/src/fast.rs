//! The fast allocator: one walk down the layout, with no live sets, no coalescing and no state per block.
//!
//! A value stays in the register that its definition writes, until the last place in the layout at which it is live or
//! until that register is needed. From then on it is in its slot, and each instruction that reads it gets a copy. Since
//! nothing ever changes registers, a forward edge only passes its arguments. A back edge also brings back what has been
//! evicted since the head of its loop.

use cranelift_entity::EntityRef;

use crate::files::second_size;
use crate::function::{OperandData, Role, Value};
use crate::liveness::{Liveness, refill};
use crate::moves::ParallelCopy;
use crate::registers::PerRegister;
use crate::slots::Slots;
use crate::windows::{Windows, hardest_first};
use crate::{Allocation, Block, Class, Error, Function, Inst, Location, Machine, Operand, Register, RegisterSet};

/// The buffers of a [`Walk`].
#[derive(Default)]
pub(crate) struct Fast {
    liveness: Liveness,
    slots: Slots,
    copy: ParallelCopy,
    /// The register that each value's definition writes.
    birthplaces: Vec<Option<Register>>,
    /// The value in each register; undefined if there is none.
    holders: PerRegister<Value>,
    /// Where each tuple starts that is made of several results.
    origins: Vec<Option<Register>>,
    /// Whether an edge has placed the parameters of each block.
    is_reached: Vec<bool>,
    /// Every eviction so far, in order.
    evictions: Vec<(Inst, Value)>,
    unplaced: Vec<Operand>,
}

struct Walk<'a> {
    f: &'a Function,
    machine: Machine<'a>,
    state: &'a mut Fast,
    out: &'a mut Allocation,
    free: RegisterSet,
    /// Registers kept for the rest of a tuple that has been begun in this block.
    promised: RegisterSet,
    /// Where the search for a register to take goes on, so that victims take turns.
    cursor: Register,
    /// Whether a value may have ended on an edge of the last block: as an argument, or with its loop.
    has_leftovers: bool,
    now: Inst,
}

impl Fast {
    pub fn run(&mut self, f: &Function, machine: &Machine, out: &mut Allocation) -> Result<(), Error> {
        self.liveness.compute_ends(f);
        self.slots.reset();
        self.copy.clear();
        self.evictions.clear();
        refill(&mut self.birthplaces, f.values.len(), None);
        self.holders.clear();
        refill(&mut self.origins, f.groups.len(), None);
        refill(&mut self.is_reached, f.blocks.len(), false);
        out.reset(f.operands.len());

        // Unless an operand needs the second file, all of it is left to the client, for slots.
        let wished = if f.needs_second_file { machine.pool.size / 4 } else { 0 };
        let machine = machine.cut(second_size(f, machine, wished), machine.pool.size);
        let (free, promised) = (machine.usable, RegisterSet::default());
        let mut walk =
            Walk { f, machine, state: self, out, free, promised, cursor: 0, has_leftovers: false, now: Inst(0) };
        f.blocks.keys().try_for_each(|block| walk.block(block))?;
        self.slots.finish(f, &machine, &self.liveness, &self.birthplaces, out);
        Ok(())
    }
}

impl Walk<'_> {
    fn block(&mut self, block: Block) -> Result<(), Error> {
        let f = self.f;
        self.advance(f.blocks[block].head);
        self.enter();
        for inst in f.body_of(block) {
            self.advance(inst);
            if !self.settle_simply() {
                self.instruction()?;
            }
        }
        for &(edge, target) in f.edges_of(block) {
            self.advance(edge);
            self.has_leftovers |= target <= block || f.operands_of(edge).next().is_some();
            self.leave(target)?;
            self.out.land(f, &self.state.liveness.graph, block, target)?;
        }
        Ok(())
    }

    #[inline]
    fn advance(&mut self, inst: Inst) {
        self.now = inst;
        self.out.advance();
    }

    /// Frees what has ended on an edge, and gives the parameters the registers that the edges have put them in.
    fn enter(&mut self) {
        self.promised = RegisterSet::default();
        if std::mem::take(&mut self.has_leftovers) {
            for register in (self.machine.usable - self.free).iter() {
                if self.end(self.holder(register)) < self.now {
                    self.vacate(register);
                }
            }
        }
        for param in self.f.values_of(self.now) {
            if let Some(register) = self.state.birthplaces[param.index()] {
                self.evict(register);
                self.occupy(register, param);
            }
        }
    }

    /// Settles the usual instruction, whose reads are in place and whose one result finds free registers. Says whether it
    /// has. What it does before it gives up, [`instruction`](Self::instruction) would do too.
    #[inline]
    fn settle_simply(&mut self) -> bool {
        let mut result = None;
        for (operand, data) in self.f.operands_of(self.now) {
            match data.role {
                _ if data.shares_file => return false,
                Role::Read if let Some(first) = self.read(data, data.class).0 => {
                    self.out.registers[operand.index()] = first
                }
                Role::Write if result.is_none() => result = Some((operand, data)),
                _ => return false,
            }
        }
        if self.f.clobbers(self.now) {
            return false;
        }
        let Some((operand, data)) = result else { return true };
        let Some(first) = self.vacancy(data.first, None, data.class, data.tuple.width()) else { return false };
        self.out.registers[operand.index()] = first;
        self.define(operand, data);
        true
    }

    #[inline(never)]
    fn instruction(&mut self) -> Result<(), Error> {
        let (f, mut windows) = (self.f, Windows::default());
        let operands = f.operands_of(self.now);
        // The registers of dying values are free at once, but they keep their holders until they are written.
        let mut needs_moves = false;
        self.state.unplaced.clear();
        for (operand, data) in operands.clone().filter(|(_, data)| data.role != Role::TiedWrite) {
            match data.role.reads().then(|| self.in_place(operand, data, &windows)).flatten() {
                Some(first) => windows.take(operand, data, first, self.out),
                None => {
                    needs_moves |= data.role.reads();
                    self.state.unplaced.push(operand);
                }
            }
        }
        if let Some(result) = f.copy_result(self.now).filter(|it| self.end(self.f.first_of(*it)) == self.now) {
            self.out.unused[result.index()] = true;
            return Ok(());
        }
        if self.place_the_rest(&mut windows).is_none() {
            let packed = Windows::packed(f, self.now, self.machine.usable, self.out);
            (windows, needs_moves) = (packed.ok_or(Error::TooFewRegisters(self.now))?, true);
        }

        if needs_moves {
            self.gather(&windows)?;
        }
        if f.clobbers(self.now) {
            (self.machine.clobbered & self.machine.usable).iter().for_each(|register| self.evict(register));
        }
        operands.filter(|(_, data)| !data.role.reads()).for_each(|(operand, data)| self.define(operand, data));
        self.out.used = self.out.used | windows.all();
        Ok(())
    }

    /// Puts a result in the registers chosen for it.
    #[inline(always)]
    fn define(&mut self, operand: Operand, data: &OperandData) {
        let (first, mut is_unused) = (self.out.register(operand), true);
        self.f.each_dword(
            data,
            #[inline(always)]
            |offset, value| {
                self.evict(first + offset);
                self.promised.remove(first + offset);
                self.out.used.insert(first + offset);
                self.state.birthplaces[value.index()] = Some(first + offset);
                if self.end(value) > self.now {
                    self.occupy(first + offset, value);
                    is_unused = false;
                }
            },
        );
        self.out.unused[operand.index()] = is_unused;
    }

    /// Frees the dwords of a read that die. Gives its first register if it lies as `class` needs it, and whether all die.
    #[inline(always)]
    fn read(&mut self, data: &OperandData, class: Class) -> (Option<Register>, bool) {
        let (first, mut is_together, mut all_die) = (self.register(data.first), true, true);
        self.f.each_dword(
            data,
            #[inline(always)]
            |offset, value| {
                let register = self.register(value);
                is_together &= register == first.map(|first| first + offset);
                match register.filter(|_| self.end(value) == self.now) {
                    Some(register) => self.free.insert(register),
                    None => all_die = false,
                }
            },
        );
        (first.filter(|first| is_together && class.admits(*first, data.tuple.width())), all_die)
    }

    /// Frees the dwords of a read that die, and gives its first register if it can stay where it is.
    fn in_place(&mut self, operand: Operand, data: &OperandData, windows: &Windows) -> Option<Register> {
        let ((first, all_die), width) = (self.read(data, windows.class(data)), data.tuple.width());
        let may_stay = |first| {
            let is_whole = self.f.group_of(self.f.first_of(operand.tied_write())).0.len() == width.into();
            let is_alone = data.tie.is_none() || !self.f.is_entangled(self.now, operand);
            all_die && is_whole && is_alone && !windows.after.meets_run(first, width)
        };
        first.filter(|&first| data.role != Role::TiedRead || may_stay(first))
    }

    /// Finds windows for the results and for the reads that need copies: free registers, or else whichever come next.
    #[inline]
    fn place_the_rest(&mut self, windows: &mut Windows) -> Option<()> {
        hardest_first(self.f, &mut self.state.unplaced);
        for index in 0..self.state.unplaced.len() {
            let operand = self.state.unplaced[index];
            let data = &self.f.operands[operand];
            let (free, class, width) = (windows.open(self.free, data), windows.class(data), data.tuple.width());
            let made = match data.role {
                Role::Read => Value::UNDEFINED,
                Role::TiedRead => self.f.first_of(operand.tied_write()),
                _ => self.f.first_of(operand),
            };
            let first = self.vacancy(made, Some(&free), class, width).or_else(|| free.run_from(0, class, width));
            let first = first.or_else(|| {
                let open = windows.open(self.machine.usable, data);
                let first = open.run_from(self.cursor, class, width).or_else(|| open.run_from(0, class, width))?;
                self.cursor = first + width;
                Some(first)
            })?;
            self.promised.remove_run(first, width);
            windows.take(operand, data, first, self.out);
        }
        Some(())
    }

    /// Room for a result among the `open` registers, or else the free ones: its place in the wider tuple that it is
    /// collected into, or the lowest that is promised to no other.
    #[inline(always)]
    fn vacancy(&mut self, value: Value, open: Option<&RegisterSet>, class: Class, width: u16) -> Option<Register> {
        let (open, data) = (open.unwrap_or(&self.free), &self.f.values[value]);
        let whole = self.f.groups[data.group as usize].tuple.width();
        if whole > width {
            let origin = &mut self.state.origins[data.group as usize];
            if origin.is_none() {
                *origin =
                    open.run_outside(&self.promised, class.aligned(whole.next_power_of_two().min(4) as u8), whole);
                origin.inspect(|&origin| self.promised.insert_run(origin, whole));
            }
            let first = origin.map(|origin| origin + u16::from(data.offset));
            if first.is_some_and(|first| class.admits(first, width) && open.contains_run(first, width)) {
                return first;
            }
        }
        open.run_outside(&self.promised, class, width)
    }

    /// Copies the reads into their windows, and evicts what is there.
    fn gather(&mut self, windows: &Windows) -> Result<(), Error> {
        let (f, mut overwritten) = (self.f, RegisterSet::default());
        for (operand, data) in f.operands_of(self.now).filter(|(_, data)| data.role.reads()) {
            for (register, &value) in (self.out.register(operand)..).zip(f.dwords(data.tuple)) {
                if value != Value::UNDEFINED && self.register(value) != Some(register) {
                    self.state.copy.set(register, self.location(value)?);
                    overwritten.insert(register);
                }
            }
        }
        overwritten.iter().for_each(|register| self.evict(register));
        self.state.copy.sequence(&self.machine, self.free - windows.before, &mut self.out.moves);
        Ok(())
    }

    /// Makes the moves of the current edge.
    fn leave(&mut self, target: Block) -> Result<(), Error> {
        let (f, head) = (self.f, self.f.blocks[target].head);
        if !std::mem::replace(&mut self.state.is_reached[target.index()], true) {
            self.place_parameters(head);
        }
        let mut spare = self.free;
        for (param, arg) in f.bindings(self.now, target) {
            if arg == Value::UNDEFINED || self.end(param) == head {
                continue;
            }
            let from = self.location(arg)?;
            match self.state.birthplaces[param.index()] {
                Some(register) => {
                    spare.remove(register);
                    self.state.copy.set(register, from);
                }
                None => self.state.copy.store(self.state.slots.touch(param, self.now), from),
            }
        }
        for &(_, value) in self.state.evictions.iter().rev().take_while(|(place, _)| *place > head) {
            let ways = self.state.birthplaces[value.index()].zip(self.state.slots.location(f, value));
            if let Some((register, from)) = ways.filter(|_| f.values[value].def < head) {
                self.state.copy.set(register, from);
            }
        }
        if !self.state.copy.is_empty() {
            self.state.copy.sequence(&self.machine, spare, &mut self.out.moves);
        }
        Ok(())
    }

    /// Gives each parameter of a block its argument's registers, or free ones, or else slots.
    fn place_parameters(&mut self, head: Inst) {
        let (f, mut taken) = (self.f, RegisterSet::default());
        for ((_, param), (_, arg)) in f.operands_of(head).zip(f.operands_of(self.now)) {
            let width = param.tuple.width();
            let is_done_with = |register| self.free.contains(register) || self.end(self.holder(register)) < head;
            let inherited = self.register(arg.first).filter(|&first| {
                param.class.admits(first, width)
                    && (self.machine.usable - taken).contains_run(first, width)
                    && (first..first + width).all(is_done_with)
            });
            let first = inherited.or_else(|| (self.free - taken).run_from(0, param.class, width));
            for (offset, &value) in (0..).zip(f.dwords(param.tuple)) {
                match first.map(|first| first + offset) {
                    _ if self.end(value) == head => {}
                    Some(register) => {
                        taken.insert(register);
                        self.state.birthplaces[value.index()] = Some(register);
                    }
                    None => self.spill(value),
                }
            }
        }
        self.out.used = self.out.used | taken;
    }

    #[inline]
    fn end(&self, value: Value) -> Inst {
        self.state.liveness.end(value)
    }

    #[inline]
    fn holder(&self, register: Register) -> Value {
        self.state.holders[register]
    }

    #[inline]
    fn register(&self, value: Value) -> Option<Register> {
        self.state.birthplaces[value.index()].filter(|register| self.holder(*register) == value)
    }

    fn location(&self, value: Value) -> Result<Location, Error> {
        // A constant that is passed on an edge may have ended before it.
        let register = self.register(value).filter(|_| self.end(value) >= self.now).map(Location::Register);
        register.or_else(|| self.state.slots.location(self.f, value)).ok_or(Error::Undefined(self.now))
    }

    #[inline]
    fn occupy(&mut self, register: Register, value: Value) {
        self.free.remove(register);
        self.state.holders[register] = value;
    }

    #[inline]
    fn vacate(&mut self, register: Register) {
        self.free.insert(register);
        self.state.holders[register] = Value::UNDEFINED;
    }

    /// Frees a register, and spills its value if that is still live.
    #[inline]
    fn evict(&mut self, register: Register) {
        if !self.free.contains(register) {
            self.state.evictions.push((self.now, self.holder(register)));
            self.spill(self.holder(register));
        }
        self.vacate(register);
    }

    #[cold]
    fn spill(&mut self, value: Value) {
        if self.state.slots.is_empty() {
            self.state.slots.start(self.f);
        }
        self.state.slots.spill(self.f, &self.state.liveness, value);
    }
}

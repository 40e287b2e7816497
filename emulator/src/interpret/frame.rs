//! Functions as a wave runs them: their frames, calls and returns.

use std::collections::BTreeMap;

use cranelift_entity::{EntityRef, SecondaryMap};
use wavelift_ir::{Block, Function, Global, Op, Stage, Value, call_registers, field};
use wavelift_isa::convention::STACK_ALIGN;

use super::lanes_of;
use super::layout::reserve;
use super::order::{Order, Rank};
use super::registers::{DWORD_LIMIT, Plan, Registers};
use super::wave::{State, Wave};
use crate::error::{Check, Fault, Result};
use crate::shuffle::LANES;

/// What a frame counts for beside its values, so that endless recursion meets the limit soon.
const FRAME_DWORDS: usize = 1024;

/// A kernel or a function, with what running it needs worked out once.
pub(super) struct Body<'a> {
    pub f: &'a Function,
    pub order: Order,
    pub plan: Plan,
    /// For each `alloca`, its offset in the frame.
    slots: SecondaryMap<Value, u32>,
    /// The arguments on the stack, then the slots.
    pub frame_bytes: u32,
}

/// One run of a body by some lanes of a wave.
pub(super) struct Frame<'a> {
    pub body: &'a Body<'a>,
    pub registers: Registers<'a>,
    /// The lanes that are in `block`.
    pub active: u64,
    pub block: Block,
    /// The next instruction's index in `block`.
    pub position: usize,
    /// The other lanes that have not ended, and the blocks that they go to.
    pub waiting: BTreeMap<Rank, (Block, u64)>,
    /// Its address in scratch.
    base: u32,
    /// The first free byte of each lane's stack.
    pub tops: [u32; LANES],
    /// During a call, the active lanes that still have another function to call.
    uncalled: u64,
    /// The dwords that the values of this frame and of its callers take.
    depth: usize,
}

pub(super) fn instructions(f: &Function) -> impl Iterator<Item = Value> {
    f.blocks.keys().flat_map(|block| f.insts(block)).copied()
}

pub(super) fn named_globals(f: &Function) -> impl Iterator<Item = Global> {
    let nodes = instructions(f).map(|value| &f.nodes[value]).filter(|node| node.op == Op::GLOBAL);
    nodes.map(|node| Global::new(field::INDEX.get(node.imm) as usize))
}

impl<'a> Body<'a> {
    pub fn new(f: &'a Function, variation: u8) -> Result<Self> {
        let (mut slots, mut frame_bytes) =
            (SecondaryMap::new(), f.resources.scratch_bytes.max(f.attributes.stack_argument_bytes));
        for value in instructions(f).filter(|&value| f.nodes[value].op == Op::ALLOCA) {
            frame_bytes = frame_bytes.saturating_add(u32::from(variation) * STACK_ALIGN);
            let (size, align) = (field::SIZE.get(f.nodes[value].imm) as u32, slot_align(f, value));
            // A function's frame is less aligned than a slot may be.
            let slack = if f.attributes.is_callable { align.saturating_sub(STACK_ALIGN) } else { 0 };
            slots[value] = reserve(&mut frame_bytes, size.saturating_add(slack), align);
        }
        Ok(Self { f, order: Order::new(f), plan: Plan::new(f)?, slots, frame_bytes })
    }

    /// The end of its frame, before its stack grows.
    pub fn top(&self) -> u32 {
        reserve(&mut { self.frame_bytes }, 0, STACK_ALIGN)
    }
}

fn slot_align(f: &Function, alloca: Value) -> u32 {
    1 << field::SLOT_ALIGN.get(f.nodes[alloca].imm)
}

impl<'a> Frame<'a> {
    pub fn new(body: &'a Body<'a>) -> Self {
        let (registers, waiting) = (Registers::new(&body.plan), BTreeMap::new());
        Self {
            body,
            registers,
            active: 0,
            block: Block::ENTRY,
            position: 0,
            waiting,
            base: 0,
            tops: [0; LANES],
            uncalled: 0,
            depth: 0,
        }
    }

    /// The instruction that it runs next, or that has failed.
    pub fn instruction(&self) -> Value {
        self.body.f.insts(self.block)[self.position]
    }

    /// Where the frame of a call starts, above the stack of every active lane.
    fn callee_base(&self) -> u32 {
        reserve(&mut lanes_of(self.active).map(|lane| self.tops[lane]).fold(0, u32::max), 0, STACK_ALIGN)
    }

    /// The address in scratch that an `alloca` or a `stack_pointer` gives.
    pub fn address(&self, value: Value) -> u64 {
        let (body, base) = (self.body, u64::from(self.base));
        match body.f.nodes[value] {
            node if node.op == Op::ALLOCA => {
                (base + u64::from(body.slots[value])).next_multiple_of(slot_align(body.f, value).into())
            }
            node if field::TOP.is_set(node.imm) => self.callee_base().into(),
            _ => base,
        }
    }
}

impl Wave<'_> {
    /// Enters the function that the first lane yet to call names, with all lanes that name it.
    pub fn call(&mut self, call: Value) -> std::result::Result<(), Fault> {
        let (caller, f) = (&mut self.frame, self.kernel.entry().f);
        if f.stage > Stage::Translate {
            return Err(Check::Unsupported.fault("the interpreter runs calls only before the prepare stage"));
        }
        let lanes = if caller.uncalled == 0 { caller.active } else { caller.uncalled };
        let addresses = caller.registers.read_defined(caller.body.f.args(call)[0], lanes, "the function")?;
        let address = addresses.get(lanes.trailing_zeros() as usize);
        let body = self.kernel.function_at(address as u64);
        let body =
            body.ok_or_else(|| Check::Undefined.fault(format!("address {address:#x} is no function of the module")))?;
        let depth = caller.depth + body.plan.rows + FRAME_DWORDS;
        if depth > DWORD_LIMIT {
            return Err(
                Check::Limit.fault(format!("the values of nested calls are past the limit of {DWORD_LIMIT} dwords"))
            );
        }
        let active = lanes_of(lanes).filter(|&lane| addresses.get(lane) == address).map(|lane| 1 << lane).sum::<u64>();
        caller.uncalled = lanes & !active;
        let base = caller.callee_base();
        let callee = Frame { active, base, tops: [base.saturating_add(body.top()); LANES], depth, ..Frame::new(body) };
        self.callers.push(std::mem::replace(caller, callee));
        self.compute_floating()
    }

    /// Makes the result what the caller passed for a `vgpr_argument` or an `sgpr_argument`. Anything else is poison.
    pub fn receive(&mut self, value: Value) {
        let Some(caller) = self.callers.last() else { return };
        let (node, call) = (self.frame.body.f.nodes[value], caller.instruction());
        let (scalars, vectors) = call_registers(caller.body.f.nodes[call].imm);
        let places = scalars.map(|sgpr| (Op::SGPR_ARGUMENT, sgpr)).chain(vectors.map(|vgpr| (Op::VGPR_ARGUMENT, vgpr)));
        let own = (node.op, field::REGISTER.get(node.imm) as u8);
        let argument = places.zip(&caller.body.f.args(call)[1..]).find(|(place, _)| *place == own).map(|found| found.1);
        self.result.extend(argument.into_iter().flat_map(|&argument| caller.registers.read(argument)));
    }

    /// Gives the caller the operands of a `ret`, in the lanes that are at it.
    pub fn give_back(&mut self, ret: Value) {
        let (Some(caller), frame) = (self.callers.last_mut(), &self.frame) else { return };
        let parts: Vec<_> = frame.body.f.args(ret).iter().flat_map(|&dword| frame.registers.read(dword)).collect();
        caller.registers.write(caller.instruction(), frame.active, &parts);
    }

    /// Goes back to the caller once all lanes have returned, or ends the wave.
    pub fn leave_frame(&mut self) {
        match self.callers.pop() {
            Some(caller) => {
                self.frame = Frame { position: caller.position + usize::from(caller.uncalled == 0), ..caller }
            }
            None => self.state = State::Ended,
        }
    }
}

//! One wave: its control flow, and the operations that depend on where it runs.

use std::collections::BTreeMap;

use cranelift_entity::EntityRef;
use wavelift_ir::{AddressSpace, Block, Global, Node, Op, Stage, Type, Value, field};
use wavelift_isa::Unit;
use wavelift_semantics::generic::{Lane, Operation};
use wavelift_semantics::{Bits, Concrete};

use super::access::{Memories, cast_address};
use super::frame::{Body, Frame};
use super::registers::Part;
use super::{Kernel, lanes_of};
use crate::dispatch::DISPATCH_ID;
use crate::error::{Check, Fault};
use crate::shuffle::LANES;

const WORKGROUP_BARRIER: i16 = -1;
/// A variation times this differs from the next in every byte.
const VARIATION_SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Running,
    AtBarrier,
    Ended,
}

pub(super) struct Wave<'a> {
    pub kernel: &'a Kernel<'a>,
    pub workgroup: [u32; 3],
    /// Its number in the workgroup.
    pub number: u32,
    pub state: State,
    pub frame: Frame<'a>,
    /// The frames that wait for it, the kernel's first.
    pub callers: Vec<Frame<'a>>,
    pub domain: Concrete<u128, LANES>,
    /// The parts of the operands and of the result of one instruction.
    operands: Vec<Part>,
    pub result: Vec<Part>,
}

impl<'a> Wave<'a> {
    pub fn new(kernel: &'a Kernel, number: u32) -> Self {
        Self {
            kernel,
            workgroup: [0; 3],
            number,
            state: State::Ended,
            frame: Frame::new(kernel.entry()),
            callers: Vec::new(),
            domain: match kernel.variation {
                // Garbage is never small enough to be an index, so one variation takes 0.
                1 => Concrete::default(),
                other => Concrete::default().with_garbage(u64::from(other).wrapping_mul(VARIATION_SPREAD)),
            },
            operands: Vec::new(),
            result: Vec::new(),
        }
    }

    /// Puts it at the entry block, with its constants and arguments set.
    pub fn start(&mut self, workgroup: [u32; 3], memories: &mut Memories) -> Result<(), Fault> {
        let (Kernel { launch, target, .. }, f) = (self.kernel, self.frame.body.f);
        let lanes = (launch.workgroup_size() as usize - self.item(0)).min(target.wave_size() as usize);
        (self.workgroup, self.state, self.frame.active) = (workgroup, State::Running, u64::MAX >> (LANES - lanes));
        (self.frame.block, self.frame.position, self.frame.tops) = (Block::ENTRY, 0, [self.frame.body.top(); LANES]);
        self.compute_floating()?;
        for (&param, argument) in
            f.params(Block::ENTRY).iter().zip(&f.arguments).filter(|_| f.stage == Stage::Translate)
        {
            if argument.by_reference {
                self.give(argument.ty, |_| memories.dispatch.kernarg + u64::from(argument.offset));
            } else {
                self.read_argument(memories, argument.ty, argument.offset)?;
            }
            self.finish(param);
        }
        Ok(())
    }

    /// Sets the values of the frame that belong to no block.
    pub fn compute_floating(&mut self) -> Result<(), Fault> {
        for &value in &self.frame.body.plan.floating {
            self.compute(value)?;
            self.finish(value);
        }
        Ok(())
    }

    /// Runs one instruction.
    pub fn step(&mut self, memories: &mut Memories) -> Result<(), Fault> {
        let (Kernel { launch, target, layout, .. }, f) = (self.kernel, self.frame.body.f);
        let value = self.frame.instruction();
        let node = &f.nodes[value];
        let axis = (field::AXIS.get(node.imm) as usize).min(2);
        let (first_item, workgroup) = (self.item(0) as u32, self.workgroup);
        match node.op {
            Op::JUMP | Op::BRIF | Op::SWITCH | Op::RET => return self.leave_block(value),
            Op::CALL => return self.call(value),
            Op::VGPR_ARGUMENT | Op::SGPR_ARGUMENT => self.receive(value),
            Op::UNREACHABLE => return Err(Check::Undefined.fault("it is reached")),
            Op::TRAP => return Err(Check::Trap.fault("the kernel traps")),
            Op::BARRIER => self.state = State::AtBarrier,
            Op::BARRIER_SIGNAL | Op::BARRIER_WAIT => {
                if f.as_constant(f.args(value)[0]).map(|number| number as i16) != Some(WORKGROUP_BARRIER) {
                    return Err(Check::Unsupported.fault("only the workgroup's barrier, -1, is modelled"));
                }
                // No wave goes on before all wait, which is one of the orders that a split barrier allows.
                self.state = if node.op == Op::BARRIER_WAIT { State::AtBarrier } else { State::Running };
            }
            Op::WAVE_SIZE => self.give(node.ty, |_| target.wave_size().into()),
            Op::WAVE_ID => self.give(node.ty, |_| (first_item / target.wave_size()).into()),
            // Every access is seen by all at once.
            Op::FENCE | Op::WAITCNT | Op::SETPRIO | Op::SLEEP | Op::SCHED_BARRIER | Op::SCHED_GROUP => {}
            // Loads to LDS are over at once here.
            Op::ASYNC_MARK | Op::ASYNC_WAIT => {}
            Op::WORKITEM_ID => self.give(node.ty, |lane| launch.workitem(first_item + lane as u32)[axis].into()),
            Op::WORKGROUP_ID => self.give(node.ty, |_| workgroup[axis].into()),
            Op::KERNARG_SEGMENT => self.give(node.ty, |_| memories.dispatch.kernarg),
            Op::IMPLICIT_ARGS => self.give(node.ty, |_| memories.dispatch.kernarg + u64::from(layout.hidden_offset)),
            Op::DISPATCH_PACKET => self.give(node.ty, |_| memories.dispatch.packet),
            Op::QUEUE => self.give(node.ty, |_| memories.dispatch.queue),
            Op::DISPATCH_ID => self.give(node.ty, |_| DISPATCH_ID),
            Op::LDS_KERNEL_ID => {
                let any = self.any_value();
                let id = self.kernel.entry().f.attributes.lds_kernel_id;
                self.give(node.ty, |_| id.map_or(any, u64::from));
            }
            Op::PRELOADED => self.read_argument(memories, node.ty, 4 * field::REGISTER.get(node.imm) as u32)?,
            Op::STACK_TOP => {
                let tops = self.frame.tops;
                self.give(node.ty, |lane| tops[lane].into());
            }
            Op::SET_STACK_TOP => {
                let tops = self.frame.registers.read_defined(f.args(value)[0], self.frame.active, "the address")?;
                lanes_of(self.frame.active).for_each(|lane| self.frame.tops[lane] = tops.get(lane) as u32);
            }
            Op::APERTURE => {
                let space = AddressSpace(field::SPACE.get(node.imm) as u8);
                self.give(node.ty, |_| cast_address(0, space, AddressSpace::FLAT) >> 32);
            }
            Op::ALLOCA | Op::STACK_POINTER => {
                let address = cast_address(self.frame.address(value), AddressSpace::PRIVATE, node.ty.space());
                self.give(node.ty, |_| address);
            }
            Op::GLOBAL => {
                let outside = || Check::Unsupported.fault("it is defined outside the module");
                let home = layout.globals[Global::new(field::INDEX.get(node.imm) as usize)].ok_or_else(outside)?;
                let address = if field::GOT.is_set(node.imm) { home.entry } else { home.address };
                self.give(node.ty, |_| cast_address(address, home.space, node.ty.space()));
            }
            Op::SPACE_CAST => self.move_pointer(value),
            Op::PTRADD if node.ty.space().is_fat() => self.move_pointer(value),
            Op::LOAD_TO_LDS | Op::BUFFER_LOAD_TO_LDS => self.load_to_lds(memories, value)?,
            Op::LOAD | Op::STORE | Op::BUFFER_LOAD | Op::BUFFER_STORE => self.transfer(memories, value)?,
            Op::ATOMIC | Op::CMPXCHG | Op::BUFFER_ATOMIC | Op::BUFFER_CMPXCHG => self.update(memories, value)?,
            Op::MEMMOVE | Op::MEMSET => self.fill(memories, value)?,
            Op::ASM if f.statement(value).text.is_empty() => {}
            Op::ASM => return Err(Check::Unsupported.fault("the interpreter does not run instructions of assembly")),
            Op::SCALAR_OUTPUT | Op::LANE_OUTPUT => self.pass_through(value),
            Op::LOAD_TRANSPOSED => self.load_transposed(memories, value)?,
            Op::V_PERMLANE16_SWAP_B32 | Op::V_PERMLANE32_SWAP_B32 => self.swap_rows(value),
            op if op.intrinsic().is_some_and(|info| info.unit == Unit::Matrix) => self.multiply(value)?,
            Op::BALLOT => self.ballot(value),
            Op::READFIRSTLANE | Op::READLANE | Op::BPERMUTE | Op::PERMUTE | Op::SWIZZLE | Op::DPP | Op::PERMLANEX16 => {
                self.shuffle(value)?
            }
            Op::V_PERMLANE16_B32 | Op::V_PERMLANE16_VAR_B32 | Op::V_PERMLANEX16_VAR_B32 | Op::V_PERMLANE64_B32 => {
                self.shuffle(value)?
            }
            Op::DS_BPERMUTE_FI_B32 => self.shuffle(value)?,
            Op::LOAD_IF | Op::STORE_IF => {
                let (active, condition) = (self.frame.active, f.args(value)[f.args(value).len() - 1]);
                self.frame.active &= self.frame.registers.read_defined(condition, active, "the condition")?.to_mask();
                self.transfer(memories, value)?;
                self.frame.active = active;
            }
            Op::WAVE_REDUCE => self.reduce(value),
            Op::LDS_SIZE => self.give(node.ty, |_| layout.signature.lds_bytes.into()),
            op if let Some(opcode) = op.opcode() => self.instruction(value, opcode)?,
            _ => self.compute(value)?,
        }
        self.finish(value);
        self.frame.position += 1;
        Ok(())
    }

    /// Makes the result a scalar that is not poison.
    fn give(&mut self, ty: Type, bits: impl Fn(usize) -> u64) {
        self.result.push(Lane::defined(Bits::from_fn(ty.bits(), |lane| bits(lane).into())));
    }

    /// An output of a statement with no instruction is its tied input, or else any value.
    fn pass_through(&mut self, output: Value) {
        let (f, Frame { block, position, .. }) = (self.frame.body.f, &self.frame);
        let Node { ty, imm, .. } = f.nodes[output];
        let tied = |asm| Some(f.args(asm)[f.statement(asm).tied_input(field::INDEX.get(imm) as usize)?]);
        match f.last_asm(&f.insts(*block)[..*position]).and_then(tied) {
            Some(input) => self.result.extend(self.frame.registers.read(input)),
            None => {
                let any = self.any_value();
                (0..ty.lanes()).for_each(|_| self.give(ty.element(), |_| any));
            }
        }
    }

    fn any_value(&self) -> u64 {
        u64::from(self.kernel.variation).wrapping_mul(VARIATION_SPREAD)
    }

    /// Moves the result into `value`.
    fn finish(&mut self, value: Value) {
        self.frame.registers.write(value, self.frame.active, &self.result);
        self.result.clear();
    }

    fn compute(&mut self, value: Value) -> Result<(), Fault> {
        let f = self.frame.body.f;
        let node = &f.nodes[value];
        self.operands.clear();
        let mut ranges = Vec::new();
        for &arg in f.args(value) {
            let start = self.operands.len();
            self.operands.extend(self.frame.registers.read(arg));
            ranges.push((f.nodes[arg].ty, start..self.operands.len()));
        }
        let operands: Vec<_> = ranges.into_iter().map(|(ty, range)| (ty, &self.operands[range])).collect();
        let operation = Operation { op: node.op, ty: node.ty, imm: node.imm, mode: f.attributes.float_mode };
        let done = operation.evaluate(&self.domain, &operands, |part| self.result.push(part));
        done.ok_or_else(|| Check::Unsupported.fault("the interpreter has no meaning for it at these types"))
    }

    /// Sends the active lanes along their edges, and goes to the earliest block that lanes wait at.
    fn leave_block(&mut self, terminator: Value) -> Result<(), Fault> {
        let Body { f, order, .. } = self.frame.body;
        if f.nodes[terminator].op == Op::RET {
            self.give_back(terminator);
        }
        for (edge, lanes) in self.edges_taken(terminator)? {
            let edge = &f.blocks[self.frame.block].edges[edge];
            self.operands.clear();
            let mut ends = Vec::new();
            for &arg in f.list(edge.args) {
                self.operands.extend(self.frame.registers.read(arg));
                ends.push(self.operands.len());
            }
            let mut start = 0;
            for (&param, end) in f.params(edge.target).iter().zip(ends) {
                self.frame.registers.write(param, lanes, &self.operands[start..end]);
                start = end;
            }
            self.frame.waiting.entry(order.rank(self.frame.block, edge.target)).or_insert((edge.target, 0)).1 |= lanes;
        }
        match self.frame.waiting.pop_first() {
            Some((_, (block, lanes))) => (self.frame.block, self.frame.position, self.frame.active) = (block, 0, lanes),
            None => self.leave_frame(),
        }
        Ok(())
    }

    /// The lanes that take each edge, by its index.
    fn edges_taken(&self, terminator: Value) -> Result<BTreeMap<usize, u64>, Fault> {
        let f = self.frame.body.f;
        let node = &f.nodes[terminator];
        let Some((&selector, cases)) = f.args(terminator).split_first().filter(|_| node.op != Op::RET) else {
            return Ok((node.op == Op::JUMP).then_some((0, self.frame.active)).into_iter().collect());
        };
        let selector = self.frame.registers.read_defined(selector, self.frame.active, "the condition")?;
        let mut edges = BTreeMap::new();
        for lane in lanes_of(self.frame.active) {
            let matches = |case: &Value| f.as_constant(*case).map(u128::from) == Some(selector.get(lane));
            let edge = match node.op {
                Op::BRIF => usize::from(selector.get(lane) == 0),
                _ => cases.iter().position(matches).map_or(0, |case| case + 1),
            };
            *edges.entry(edge).or_default() |= 1 << lane;
        }
        // The compiler trusts this mark, so a wrong one would be a miscompilation.
        if edges.len() > 1 && f.stage > Stage::Translate && !field::DIVERGENT.is_set(node.imm) {
            return Err(Check::Undefined.fault("lanes disagree on a branch that is not `:divergent`"));
        }
        Ok(edges)
    }
}

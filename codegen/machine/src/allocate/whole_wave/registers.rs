//! Hands out the wave registers by a linear scan over the blocks as the wave runs them.

use cranelift_entity::{EntityRef, EntitySet, SecondaryMap};
use wavelift_ir::{Block, Function, Op, Result, Value, field};

use crate::allocate::budget::PRESERVED_STRIPE;
use crate::allocate::describe::place;

/// The most wave registers.
const LIMIT: usize = 128;

/// Where the values lie that have wave registers, which are numbered from 0.
#[derive(Default)]
pub struct WaveRegisters {
    /// How many there are.
    pub count: u16,
    /// What the first must be a multiple of, so that tuples are aligned and lie in consecutive VGPRs.
    pub align: u16,
    /// Those of each result of a node.
    firsts: SecondaryMap<Value, [Option<u16>; 2]>,
    /// The position of each value's last use.
    ends: SecondaryMap<Value, u32>,
}

impl WaveRegisters {
    pub fn clear(&mut self) {
        (self.count, self.align) = (0, 1);
        self.firsts.clear();
    }

    /// The first wave register of a result, if it has any.
    #[inline]
    pub fn of(&self, value: Value, result: usize) -> Option<u16> {
        if self.count == 0 { None } else { self.firsts[value][result] }
    }

    pub(super) fn assign(&mut self, f: &Function, whole: &EntitySet<Value>) -> Result<()> {
        self.find_ends(f);
        // The position up to which each register is taken.
        let mut taken = [0; LIMIT];
        for (position, inst) in (1..).zip(f.blocks.keys().flat_map(|block| f.insts(block)).copied()) {
            let (node, args) = (&f.nodes[inst], f.args(inst));
            for &undefined in args.iter().filter(|arg| f.nodes[**arg].op == Op::UNDEF && whole.contains(**arg)) {
                self.firsts[undefined][0] = Some(self.take(f, undefined, position..=position, &mut taken)?);
            }
            if !whole.contains(inst) {
                continue;
            }
            let info = node.op.info();
            let is_last_use = |tied: &&Value| self.ends[**tied] == position && f.nodes[**tied].op != Op::SPLIT;
            let tied = info.and_then(|info| args.iter().zip(info.uses).find(|(_, row)| row.tied)).map(|(tied, _)| tied);
            let shared = match node.op {
                Op::SPLIT => self.firsts[args[0]][0].map(|first| first + field::FIRST.get(node.imm) as u16),
                Op::SECOND => self.firsts[args[0]][1],
                _ => tied.filter(is_last_use).and_then(|tied| self.firsts[*tied][0]),
            };
            let end = self.ends[inst].max(position);
            let first = shared.map_or_else(|| self.take(f, inst, position..=end, &mut taken), Ok)?;
            taken[first.into()..][..node.ty.dwords() as usize].iter_mut().for_each(|until| *until = end.max(*until));
            self.firsts[inst][0] = Some(first);
            if info.and_then(|info| info.defs.get(1)).is_some_and(|second| second.dwords != 0) {
                self.firsts[inst][1] = Some(self.take(f, inst, position..=end, &mut taken)?);
            }
        }
        Ok(())
    }

    /// A value that another block uses is kept to the end of every loop around that use, and a tuple as long as its parts.
    fn find_ends(&mut self, f: &Function) {
        let (mut ends_of_blocks, mut position) = (SecondaryMap::<Block, u32>::new(), 0);
        for block in f.blocks.keys() {
            position += f.insts(block).len() as u32;
            ends_of_blocks[block] = position;
        }
        let mut ends_of_loops = SecondaryMap::<Block, u32>::new();
        for (block, data) in &f.blocks {
            data.edges
                .iter()
                .filter(|edge| edge.target <= block)
                .for_each(|edge| ends_of_loops[edge.target] = ends_of_blocks[block]);
        }
        let (mut starts, mut loop_end) = (SecondaryMap::<Value, u32>::new(), 0);
        self.ends.clear();
        for block in f.blocks.keys() {
            let first = block.index().checked_sub(1).map_or(0, |before| ends_of_blocks[Block::new(before)]) + 1;
            loop_end = ends_of_loops[block].max(loop_end);
            for (position, &inst) in (first..).zip(f.insts(block)) {
                starts[inst] = position;
                for &arg in f.args(inst) {
                    self.ends[arg] =
                        self.ends[arg].max(if starts[arg] < first { position.max(loop_end) } else { position });
                }
            }
        }
        for &inst in f.blocks.keys().flat_map(|block| f.insts(block)).rev() {
            if let (Op::SPLIT | Op::SECOND, &[whole]) = (f.nodes[inst].op, f.args(inst)) {
                self.ends[whole] = self.ends[whole].max(self.ends[inst]);
            }
        }
    }

    /// Takes the lowest registers that are free from before `life` on, so that a result overlaps no operand.
    fn take(
        &mut self,
        f: &Function,
        value: Value,
        life: std::ops::RangeInclusive<u32>,
        taken: &mut [u32],
    ) -> Result<u16> {
        let width = f.nodes[value].ty.dwords() as u16;
        // Around calls, consecutive carriers come in stripes.
        let stripe = if f.resources.calls { PRESERVED_STRIPE } else { LIMIT as u16 };
        let is_free = |&first: &u16| {
            first % stripe + width <= stripe
                && taken[first.into()..][..width.into()].iter().all(|until| until < life.start())
        };
        let first = (0..LIMIT as u16).step_by(width.min(2).into()).find(is_free).ok_or_else(|| {
            place(f, value).error(format!("the values of the whole wave are over the limit of {LIMIT} VGPRs"))
        })?;
        taken[first.into()..][..width.into()].fill(*life.end());
        self.count = self.count.max(first + width);
        if width > 1 {
            self.align = if f.resources.calls { PRESERVED_STRIPE } else { 2 };
        }
        Ok(first)
    }
}

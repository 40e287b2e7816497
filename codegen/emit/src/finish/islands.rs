//! Branches past the 128 KiB that one reaches. They hop by way of islands of `s_branch` in the code between.
//!
//! A hop needs no register and leaves SCC alone, so nothing has to be set aside for it. It only lengthens each path, by
//! an instruction that takes part in no hazard, so it may come after everything that changes the size of the code.

use std::collections::BTreeMap;

use wavelift_ir::{Block, BlockData, Function};
use wavelift_isa::{Dual, Encoder, Inst, Opcode, Operand, Target};

use super::hard_clause;

const REACH: usize = 128 << 10;
const LONGEST_INSTRUCTION: usize = 16;
/// An island may lie before each stretch of this many bytes.
const STRETCH: usize = REACH / 4;
/// How many stretches a hop passes, which leaves a quarter of its reach for the islands on the way.
const HOP: usize = 2;

/// Where a branch leads: to a block, by way of the island before this stretch.
type Stop = (usize, u32);

/// Leaves alone a kernel whose branches all reach. The emitter refuses one whose islands grow too large.
pub fn add_islands(f: &mut Function, target: &Target, spare: &mut Vec<Inst>) {
    let is_near = |(index, inst): (usize, &Inst)| {
        let target = label(inst).map(|block| f.blocks[Block::from_u32(block)].code.start as usize);
        target.is_none_or(|target| (target.abs_diff(index) + 1) * LONGEST_INSTRUCTION < REACH)
    };
    if f.code.len() * LONGEST_INSTRUCTION < REACH || f.code.iter().enumerate().all(is_near) {
        return;
    }
    let (mut offsets, mut branches, mut encoder) = (vec![0], Vec::new(), Encoder::default());
    let mut encode = encoder.on(target);
    for inst in &f.code {
        // A branch has no encoding yet, and the halves of a pair are no shorter apart.
        let encoded = if Dual::opens(inst) { encode(&Inst { mods: 0, ..*inst }) } else { encode(inst) };
        let at = offsets[offsets.len() - 1];
        branches.extend(label(inst).map(|block| (at, block)));
        offsets.push(at + encoded.map_or(4, |encoded| encoded.bytes.into()));
    }
    let starts: Vec<_> = f.blocks.values().map(|block| offsets[block.code.start as usize]).collect();
    if branches
        .iter()
        .all(|&(at, block)| (at + 4 - REACH.min(at + 4)..at + 4 + REACH).contains(&starts[block as usize]))
    {
        return;
    }

    let first_stop = |from: usize, block: u32| {
        let to = starts[block as usize] / STRETCH;
        (from.abs_diff(to) > HOP).then(|| (if to > from { from + HOP } else { from - HOP }, block))
    };
    // The label of each stop. Until the blocks are renumbered, these follow those of the blocks.
    let mut stops = BTreeMap::<Stop, u32>::new();
    for (at, block) in branches {
        let mut stop = first_stop(at / STRETCH, block);
        while let Some(new) = stop.filter(|stop| !stops.contains_key(stop)) {
            stops.insert(new, (starts.len() + stops.len()) as u32);
            stop = first_stop(new.0, block);
        }
    }
    let via = |from, block| first_stop(from, block).map_or(block, |stop| stops[&stop]);
    let jump = &Inst::new(Opcode::SBranch, &[], &[]);

    spare.clear();
    let mut out =
        Layout { code: spare, branches: Vec::new(), starts: Vec::new(), blocks: vec![0; starts.len() + stops.len()] };
    let mut waiting = stops.iter().peekable();
    for (block, data) in f.blocks.values().enumerate() {
        out.start(block);
        let own = data.code.start as usize..data.code.end as usize;
        for (inst, stretch) in f.code[own.clone()].iter().zip(offsets[own].iter().map(|at| at / STRETCH)) {
            let is_bound = |code: &[Inst]| code.last().is_some_and(Dual::opens) || hard_clause::is_open(code);
            if waiting.peek().is_some_and(|(stop, _)| stop.0 <= stretch) && !is_bound(out.code) {
                let beyond = out.blocks.len();
                out.blocks.push(0);
                out.branch(jump, beyond as u32);
                while let Some((&(from, block), &own)) = waiting.next_if(|(stop, _)| stop.0 <= stretch) {
                    out.start(own as usize);
                    out.branch(jump, via(from, block));
                }
                out.start(beyond);
            }
            match label(inst) {
                Some(block) => out.branch(inst, via(stretch, block)),
                None => out.code.push(*inst),
            }
        }
    }
    out.replace(f);
}

fn label(inst: &Inst) -> Option<u32> {
    if let Operand::Label(block) = inst.uses[0] { Some(block) } else { None }
}

struct Layout<'a> {
    code: &'a mut Vec<Inst>,
    /// The place and label of each branch.
    branches: Vec<(usize, u32)>,
    /// Where each new block starts.
    starts: Vec<u32>,
    /// The new block of each label.
    blocks: Vec<u32>,
}

impl Layout<'_> {
    fn start(&mut self, label: usize) {
        self.blocks[label] = self.starts.len() as u32;
        self.starts.push(self.code.len() as u32);
    }

    fn branch(&mut self, inst: &Inst, label: u32) {
        self.branches.push((self.code.len(), label));
        self.code.push(*inst);
    }

    fn replace(mut self, f: &mut Function) {
        for (place, label) in self.branches {
            self.code[place].uses[0] = Operand::Label(self.blocks[label as usize]);
        }
        self.starts.push(self.code.len() as u32);
        f.blocks.clear();
        for ends in self.starts.windows(2) {
            f.blocks.push(BlockData { code: ends[0]..ends[1], ..BlockData::default() });
        }
        std::mem::swap(&mut f.code, self.code);
    }
}

//! Unrolls the innermost loops that run a constant number of times, so that the loads of several iterations overlap.
//!
//! It takes only loops that have just been rotated, or those of a kernel that has been specialised: otherwise the front
//! end has decided what to unroll. The copies go before the original body, which thus keeps its uses, and iterations left
//! over go before the loop. If an access happens in every iteration and its address moves by a constant, that becomes
//! the first copy's plus a constant. This is exact even through an extension, since an address that wrapped against its
//! promise would be poison.

mod counted;
mod motion;

use std::mem;

use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;
use wavelift_ir::cfg::Cfg;
use wavelift_ir::{Block, Edge, Function, Loc, Op, Traits, Value, ValueList};
use wavelift_isa::Target;

use self::counted::Loop;
use self::motion::Motions;
use crate::edit::{Copier, Editor, append_jump, edge_to, replace_with_jump};
use crate::tidy;

/// The most instructions in an unrolled body, apart from loads and the arithmetic of addresses.
const LONGEST_BODY: u64 = 192;
/// The most instructions, with the loads, that take the place of a whole loop: of a straight one, and of one with
/// branches, whose loads overlap only within a body and whose conditions may then fold.
const LONGEST_WHOLE: [u64; 2] = [384, 800];
/// What a branch counts as, with the masks that it may need.
const BRANCH_SIZE: u64 = 4;
/// The most nodes of any kind in an unrolled body.
const MOST_NODES: u64 = 2048;
const MOST_COPIES: u64 = 32;
/// The loads of a body should all be in flight together. They may fill the VGPRs that cost no waves, but for these.
const OTHER_VGPRS: u64 = 16;
/// They may always fill this many.
const LEAST_LOADED: u64 = 40;

/// The values of the header's parameters.
type State = SmallVec<[Value; 8]>;

#[derive(Default)]
pub struct Unroller {
    /// The blocks that are in loops, a loop at a time.
    blocks: Vec<Block>,
    motions: Motions,
    /// The instructions that a copy needs, with its addresses and without those that move steadily.
    needed: [EntitySet<Value>; 2],
    /// The first copy of each steady address.
    first_addresses: Copier,
    copier: Copier,
    block_copies: SecondaryMap<Block, Option<Block>>,
}

impl Unroller {
    /// Unrolls the loops whose counters are `wanted`. Tells whether one of them is a loop no more.
    pub fn run(
        &mut self,
        f: &mut Function,
        target: &Target,
        wanted: impl Fn(Value) -> bool,
        editor: &mut Editor,
    ) -> bool {
        self.copier.clear();
        self.needed.iter_mut().for_each(EntitySet::clear);
        let (cfg, mut blocks) = (&editor.cfg, mem::take(&mut self.blocks));
        blocks.extend(cfg.reverse_postorder().iter().filter(|&&block| cfg.loop_of(block).is_some()));
        blocks.sort_by_key(|&block| cfg.loop_of(block));
        let free_vgprs = u64::from(target.max_vgprs(target.max_waves())).saturating_sub(OTHER_VGPRS);
        let (mut changed, mut dissolved) = (false, false);
        for blocks in blocks.chunk_by(|&a, &b| cfg.loop_of(a) == cfg.loop_of(b)) {
            let Some(own) = Loop::of(f, cfg, blocks).filter(|own| wanted(own.counter)) else { continue };
            self.motions.analyse(f, &own);
            let copies = self.count_copies(f, cfg, &own, free_vgprs.max(LEAST_LOADED));
            if copies > 1 || own.iterations == 1 {
                self.unroll(f, cfg, &own, copies);
                (changed, dissolved) = (true, dissolved || copies == own.iterations);
            }
            // To a later loop, these are values from outside.
            for &value in blocks.iter().flat_map(|&block| f.params(block).iter().chain(f.insts(block))) {
                self.motions.forget(value);
                self.copier.set(value, value);
                self.needed.iter_mut().for_each(|needed| _ = needed.remove(value));
            }
        }
        blocks.clear();
        self.blocks = blocks;
        if changed {
            tidy::run(f, editor);
        }
        dissolved
    }

    /// How many iterations become one. It also finds what the copies need.
    fn count_copies(&mut self, f: &Function, cfg: &Cfg, own: &Loop, loaded_dwords: u64) -> u64 {
        self.find_needed(f, cfg, own, false);
        self.find_needed(f, cfg, own, true);
        let (mut nodes, mut size, mut loads, mut loaded) = (0, 0, 0, 0);
        let insts = own.blocks.iter().flat_map(|&block| f.insts(block));
        for node in insts.filter(|&&inst| self.needed[1].contains(inst)).map(|&inst| &f.nodes[inst]) {
            nodes += 1;
            match node.op {
                Op::LOAD => (loads, loaded) = (loads + 1, loaded + u64::from(node.ty.bytes().max(2))),
                Op::SLICE | Op::CONCAT | Op::INSERT | Op::JUMP => {}
                op => size += if op == Op::BRIF { BRANCH_SIZE } else { 1 },
            }
        }
        let whole = LONGEST_WHOLE[usize::from(own.blocks.len() > 1)];
        if own.iterations <= (whole / (size + loads).max(1)).min(MOST_NODES / nodes.max(1)).min(MOST_COPIES) {
            return own.iterations;
        }
        let limits = [(MOST_NODES, nodes), (LONGEST_BODY, size), (4 * loaded_dwords, loaded)];
        choose_copies(
            own.iterations,
            limits.into_iter().map(|(most, each)| most / each.max(1)).fold(MOST_COPIES, u64::min),
        )
    }

    fn find_needed(&mut self, f: &Function, cfg: &Cfg, own: &Loop, is_later: bool) {
        for &block in own.blocks.iter().rev() {
            let (edges, insts) = (&f.blocks[block].edges, f.insts(block));
            let (edges, insts) = if block == own.latch {
                (&edges[own.back..=own.back], &insts[..insts.len() - 1])
            } else {
                (&edges[..], insts)
            };
            let (needed, is_sure) = (&mut self.needed[usize::from(is_later)], cfg.dominates(block, own.latch));
            needed.extend(edges.iter().flat_map(|edge| f.list(edge.args)).copied());
            for &inst in insts.iter().rev() {
                if f.nodes[inst].op.is(Traits::EFFECT) || needed.contains(inst) {
                    let steady = self.motions.steady_address(f, inst).filter(|_| is_later && is_sure);
                    let operands = f.args(inst).iter().enumerate();
                    needed.insert(inst);
                    needed.extend(operands.filter(|it| steady.is_none_or(|(own, _)| own != it.0)).map(|it| *it.1));
                }
            }
        }
    }

    fn unroll(&mut self, f: &mut Function, cfg: &Cfg, own: &Loop, copies: u64) {
        let (mut block, (pred, index)) = (f.add_block(), own.entry);
        let entering = mem::replace(&mut f.blocks[pred].edges[index], edge_to(block)).args;
        let mut state = f.list(entering).into();
        for iteration in 0..own.iterations % copies {
            (block, state) = self.append_copy(f, cfg, own, block, &state, iteration);
        }
        if copies < own.iterations {
            let header = f.add_block();
            jump(f, block, header, &state);
            state.iter_mut().for_each(|value| *value = f.add_param(header, f.nodes[*value].ty, Loc::NONE));
            (block, f.blocks[own.latch].edges[own.back].target) = (header, header);
        }
        for iteration in 0..copies - 1 {
            (block, state) = self.append_copy(f, cfg, own, block, &state, iteration);
        }
        jump(f, block, own.header, &state);
        for &block in own.blocks.iter().filter(|&&block| cfg.dominates(block, own.latch)) {
            let insts = mem::take(&mut f.blocks[block].insts);
            for index in 0..f.list(insts).len() {
                let inst = f.list(insts)[index];
                self.move_address(f, block, inst, inst, copies - 1);
                f.blocks[block].insts.push(inst, &mut f.lists);
            }
        }
        if copies == own.iterations {
            replace_with_jump(f, own.latch, f.blocks[own.latch].edges[1 - own.back]);
        }
    }

    /// Appends an iteration to the open block `start`. Gives the block that is then open, and the state there.
    fn append_copy(
        &mut self,
        f: &mut Function,
        cfg: &Cfg,
        own: &Loop,
        start: Block,
        state: &State,
        iteration: u64,
    ) -> (Block, State) {
        f.params(own.header).iter().zip(state).for_each(|(&param, &value)| self.copier.set(param, value));
        for &original in &own.blocks[1..] {
            let block = f.add_block();
            self.block_copies[original] = Some(block);
            for index in 0..f.params(original).len() {
                let param = f.params(original)[index];
                self.copier.set(param, f.add_param(block, f.nodes[param].ty, f.nodes[param].loc));
            }
        }
        self.block_copies[own.header] = Some(start);
        let copy_of = |this: &Self, block| this.block_copies[block].expect("each block of the loop has a copy");
        for &original in own.blocks {
            let (block, is_sure) = (copy_of(self, original), cfg.dominates(original, own.latch));
            for index in 0..f.insts(original).len() {
                let inst = f.insts(original)[index];
                if self.needed[usize::from(iteration > 0)].contains(inst) {
                    let copy = self.copier.copy(f, inst);
                    if is_sure {
                        self.move_address(f, block, inst, copy, iteration);
                    }
                    f.blocks[block].insts.push(copy, &mut f.lists);
                }
            }
            for index in (0..f.blocks[original].edges.len()).filter(|_| original != own.latch) {
                let edge = f.blocks[original].edges[index];
                f.add_edge(block, copy_of(self, edge.target), &self.copier.all(f.list(edge.args)));
            }
        }
        (copy_of(self, own.latch), self.copier.all(f.list(f.blocks[own.latch].edges[own.back].args)))
    }

    /// Gives a `copy` of `inst`, which is about to go in `block`, its address in some iteration after the first.
    fn move_address(&mut self, f: &mut Function, block: Block, inst: Value, copy: Value, iteration: u64) {
        let Some((index, step)) = self.motions.steady_address(f, inst) else { return };
        if iteration == 0 {
            return self.first_addresses.set(inst, f.args(copy)[index]);
        }
        let first = self.first_addresses.get(inst);
        let (ty, loc) = (f.nodes[first].ty, f.nodes[inst].loc);
        let offset = f.constant(ty, iteration.wrapping_mul(step as u64));
        let address = f.append(block, Op::IADD, ty, &[first, offset], 0, loc);
        f.nodes[copy].args.as_mut_slice(&mut f.lists)[index] = address;
    }
}

/// Each pass through the body waits for its loads, so few passes count for more than little code.
fn choose_copies(iterations: u64, most: u64) -> u64 {
    let cost =
        |&copies: &u64| u128::from(iterations.div_ceil(copies).pow(2)) * u128::from(copies + iterations % copies);
    if iterations <= most { iterations } else { (1..=most.min(iterations / 2)).min_by_key(cost).unwrap_or(1) }
}

fn jump(f: &mut Function, block: Block, target: Block, args: &[Value]) {
    let args = ValueList::from_slice(args, &mut f.lists);
    append_jump(f, block, Edge { target, args });
}

//! Writes the chosen nodes back as the function's body.
//!
//! A pure node goes in the nearest block that dominates its uses, and also its home unless that is worth leaving. Then it
//! goes out of every loop that it does not depend on. That last step is also what keeps a value that is used after a divergent loop from being made
//! inside it. Within a block, nodes keep the order in which they were made. Whatever sets SCC is written again before
//! a reader if something else has set it since.

use cranelift_entity::{EntityRef, SecondaryMap, packed_option::PackedOption};
use smallvec::SmallVec;
use wavelift_ir::{Block, Function, Kind, Op, Traits, Type, Value, ValueList, cfg::Cfg};

use crate::egraph::{EGraph, Node, Operands, with_operands};
use crate::graph::Graph;
use crate::select::{Selector, may_go};

/// An instruction in a loop is taken to run this many times as often as one outside.
const LOOP_WEIGHT: u64 = 8;

/// How often a block is taken to run.
pub fn frequency(cfg: &Cfg, block: Block) -> u64 {
    LOOP_WEIGHT.pow(cfg.loop_depth(block).min(8))
}

/// The estimated cost of running a function.
pub fn cost(f: &Function, cfg: &Cfg) -> u64 {
    let own = |&inst: &Value| match f.nodes[inst].op.info() {
        Some(info) => info.cost.into(),
        None => u64::from(!f.nodes[inst].op.is(Traits::PSEUDO)),
    };
    f.blocks.keys().map(|block| frequency(cfg, block) * f.insts(block).iter().map(own).sum::<u64>()).sum()
}

#[derive(Clone, Copy, Default)]
struct Placement {
    /// Its block; until its turn comes, the one that dominates the uses seen so far.
    block: PackedOption<Block>,
    /// The next node of its block.
    next: PackedOption<Value>,
    /// Its live `second` or `scc`.
    projection: PackedOption<Value>,
    /// Its value in the function.
    written: PackedOption<Value>,
}

#[derive(Default)]
pub struct Placer {
    placements: SecondaryMap<Value, Placement>,
    first_nodes: SecondaryMap<Block, PackedOption<Value>>,
    /// How many more VGPRs are live into each block because of the nodes that have sunk there.
    sunk: SecondaryMap<Block, u32>,
    /// The most for one block: those that cost no waves, which the loads of an unrolled loop may fill.
    most_sunk: u32,
    inputs: Vec<Value>,
    /// The instructions of the block being written.
    insts: Vec<Value>,
    /// The node that SCC holds, and its value in the function.
    scc: Option<(Value, Value)>,
}

impl Placer {
    pub fn run(&mut self, graph: &EGraph, selector: &Selector, cfg: &Cfg, f: &mut Function) {
        self.choose_blocks(graph, selector, cfg, f);
        f.nodes.clear();
        f.lists.clear();
        // Taken in order, the constants of a large graph miss the cache less than at their first uses.
        for value in (0..selector.first_output).map(Value::new) {
            if self.placements[value].block.is_some() && graph.op(value) == Op::CONST {
                self.operand(graph, f, value);
            }
        }
        for block in f.blocks.keys() {
            let params = selector.params(block).iter().map(|&param| self.write(graph, f, param));
            let params: SmallVec<[Value; 8]> = params.collect();
            f.blocks[block].params = ValueList::from_slice(&params, &mut f.lists);
            self.insts.clear();
            self.write_block(graph, selector, f, block);
            f.blocks[block].insts = ValueList::from_slice(&self.insts, &mut f.lists);
        }
    }

    /// Visits users before their operands, and threads each live node onto its block's list.
    fn choose_blocks(&mut self, graph: &EGraph, selector: &Selector, cfg: &Cfg, f: &Function) {
        self.sunk.clear();
        self.most_sunk = graph.target.map_or(0, |target| target.max_vgprs(target.max_waves()).into());
        self.placements.clear();
        self.placements.resize(graph.nodes.len());
        self.first_nodes.clear();
        for value in (selector.first_output..graph.nodes.len()).rev().map(Value::new) {
            let node = &graph.nodes[value];
            let block = match self.placements[value].block.expand() {
                None if !node.pinned || may_go(node) => continue,
                Some(uses) if !node.pinned => {
                    let goes_there = uses == node.home || self.sinks(graph, cfg, f, value, uses);
                    hoist(cfg, if goes_there { uses } else { common_dominator(cfg, node.home, uses) }, node.anchor)
                }
                _ => node.home,
            };
            for &arg in graph.args(value) {
                let uses = &mut self.placements[arg].block;
                let others = uses.expand().filter(|&others| others != block);
                *uses = others.map_or(block, |others| common_dominator(cfg, others, block)).into();
            }
            match node.op {
                op if op.is_input() => self.inputs.push(value),
                Op::SECOND | Op::SCC => self.placements[graph.args(value)[0]].projection = value.into(),
                Op::PARAM | Op::SRC_NEG | Op::SRC_ABS => {}
                op if node.ty == Type::SCC || op.is(Traits::FLOATING) || op.is(Traits::TERMINATOR) => {}
                _ => self.placements[value].next = std::mem::replace(&mut self.first_nodes[block], value.into()),
            }
        }
    }

    /// Whether a node goes down to `block`. There it may not run at all, and loads that it waits for overlap with others.
    #[inline(never)]
    fn sinks(&mut self, graph: &EGraph, cfg: &Cfg, f: &Function, value: Value, block: Block) -> bool {
        let node = &graph.nodes[value];
        // A block that only jumps is better left without code.
        if !graph.sets.fold || cfg.loop_of(block) != cfg.loop_of(node.home) || f.insts(block).len() == 1 {
            return false;
        }
        let vgprs = |value: Value| if graph.ty(value).kind() == Kind::Vgpr { graph.ty(value).dwords() } else { 0 };
        let kept = graph.args(value).iter().filter(|&&arg| self.placements[arg].block.is_none()).map(|&arg| vgprs(arg));
        let sunk = (self.sunk[block] + kept.sum::<u32>()).saturating_sub(vgprs(value));
        if sunk <= self.most_sunk {
            self.sunk[block] = sunk;
        }
        sunk <= self.most_sunk
    }

    fn write_block(&mut self, graph: &EGraph, selector: &Selector, f: &mut Function, block: Block) {
        self.scc = None;
        while let Some(input) = self.inputs.pop() {
            self.write(graph, f, input);
        }
        let mut next = self.first_nodes[block];
        while let Some(value) = next.expand() {
            self.write(graph, f, value);
            next = self.placements[value].next;
        }
        let terminator = selector.terminators[block].expect("every block has a terminator");
        let mut args = graph.args(terminator);
        for index in (0..f.blocks[block].edges.len()).rev() {
            let own;
            (args, own) = args.split_at(args.len() - selector.params(f.blocks[block].edges[index].target).len());
            let own: SmallVec<[Value; 8]> = own.iter().map(|&arg| self.operand(graph, f, arg)).collect();
            f.blocks[block].edges[index].args = ValueList::from_slice(&own, &mut f.lists);
        }
        with_operands!(args, |args| self.append(graph, f, terminator, args));
    }

    /// Writes a node in its own place, for all its users.
    fn write(&mut self, graph: &EGraph, f: &mut Function, value: Value) -> Value {
        let written = with_operands!(graph.args(value), |args| self.append(graph, f, value, args));
        let placement = &mut self.placements[value];
        placement.written = written.into();
        if let Some(second) = placement.projection.expand().filter(|&it| graph.op(it) == Op::SECOND) {
            self.write(graph, f, second);
        }
        written
    }

    /// Writes a node with these operands at the end of the block.
    #[inline]
    fn append(&mut self, graph: &EGraph, f: &mut Function, value: Value, mut args: impl Operands) -> Value {
        let Node { op, ty, mut imm, loc, .. } = graph.nodes[value];
        for (index, arg) in args.as_mut().iter_mut().enumerate() {
            *arg = self.placements[*arg].written.expand().unwrap_or_else(|| {
                let (inner, modifiers) = graph.unwrap(*arg);
                imm |= if inner == *arg { 0 } else { modifiers.word(index) };
                self.operand(graph, f, inner)
            });
        }
        let written = f.make(op, ty, args.as_ref(), imm, loc);
        self.insts.push(written);
        if op.clobbers_scc() {
            self.scc = None;
        } else if op.info().is_some_and(|info| info.writes_scc) {
            self.scc = (ty == Type::SCC).then_some((value, written));
            if let Some(projection) = self.placements[value].projection.expand() {
                let scc = f.make(Op::SCC, Type::SCC, &[written], 0, loc);
                self.insts.push(scc);
                self.scc = Some((projection, scc));
            }
        }
        written
    }

    #[inline(never)]
    fn operand(&mut self, graph: &EGraph, f: &mut Function, value: Value) -> Value {
        if let Some(written) = self.placements[value].written.expand() {
            return written;
        }
        let Node { op, ty, imm, loc, .. } = graph.nodes[value];
        if ty != Type::SCC {
            debug_assert!(op.is(Traits::FLOATING), "`{op:?}` is used before it is placed");
            let written = f.make(op, ty, &[], imm, loc);
            self.placements[value].written = written.into();
            return written;
        }
        if self.scc.is_none_or(|(held, _)| held != value) {
            let writer = if op == Op::SCC { graph.args(value)[0] } else { value };
            with_operands!(graph.args(writer), |args| self.append(graph, f, writer, args));
        }
        self.scc.expect("its writer has just run").1
    }
}

#[inline(never)]
fn common_dominator(cfg: &Cfg, a: Block, b: Block) -> Block {
    let (mut first, last) = (a.min(b), a.max(b));
    while first != last && !cfg.dominates(first, last) {
        first = cfg.idom(first).unwrap_or(Block::ENTRY);
    }
    first
}

/// The preheader of the outermost loop around `block` that does not hold `anchor`, or else `block`. Loops are contiguous,
/// and `anchor` does not come after `block`.
#[inline(always)]
fn hoist(cfg: &Cfg, mut block: Block, anchor: Block) -> Block {
    while let Some(preheader) = cfg.loop_of(block).filter(|&header| anchor < header).and_then(|it| cfg.preheader(it)) {
        block = preheader;
    }
    block
}

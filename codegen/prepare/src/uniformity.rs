//! Marks the parameters, branches and loops on which lanes may disagree. The graph must be canonical and in order.
//!
//! Everything starts out uniform. Blocks are swept in order, and each outermost loop again until nothing changes that
//! the sweep had already read. Joins and loops diverge as the [`Pending`] blocks say.

use cranelift_entity::{EntityRef, SecondaryMap};
use wavelift_ir::cfg::Cfg;
use wavelift_ir::pending::Pending;
use wavelift_ir::{AddressSpace, Block, Function, Node, Op, Traits, Value, field};

#[derive(Default)]
pub struct Uniformity {
    pub pending: Pending,
    /// Of how many of the function's last blocks each value is divergent: of all of them, of none, or of those after
    /// the innermost divergent loop that makes it, which lanes leave in different iterations.
    divergent_in_last: SecondaryMap<Value, u32>,
    /// For a header: how many blocks follow the innermost divergent loop that holds it, if any does.
    after_divergent_loop: SecondaryMap<Block, u32>,
    needs_waterfall: bool,
    marked_values: usize,
}

impl Uniformity {
    /// Whether the latest marking has found all lanes to agree on `value`, wherever it is used.
    pub fn is_always_uniform(&self, value: Value) -> bool {
        value.index() < self.marked_values && self.divergent_in_last[value] == 0
    }

    /// Also marks each operation with a divergent operand that must be uniform, and tells whether there is any.
    /// It may skip a function of one block, unless its values will be `asked` about.
    pub fn mark(&mut self, f: &mut Function, cfg: &Cfg, asked: bool) -> bool {
        self.pending.reset(f, cfg);
        self.needs_waterfall = false;
        let has_uniform_operand = |&inst: &Value| f.nodes[inst].op.is(Traits::TAKES_UNIFORM);
        if f.blocks.len() == 1 && !asked && !f.insts(Block::ENTRY).iter().any(has_uniform_operand) {
            return false;
        }
        self.divergent_in_last.clear();
        self.divergent_in_last.resize(f.nodes.len());
        self.marked_values = f.nodes.len();
        let mut start = 0;
        while start < f.blocks.len() {
            let first = Block::new(start);
            let end = start + if cfg.is_header(first) { cfg.loop_size(first) } else { 1 };
            if !(start..end).fold(false, |again, index| self.visit(f, cfg, Block::new(index)) | again) {
                start = end;
            }
        }
        self.needs_waterfall
    }

    /// Tells whether the loop around `block` must be swept again.
    fn visit(&mut self, f: &mut Function, cfg: &Cfg, block: Block) -> bool {
        let remaining = (f.blocks.len() - block.index()) as u32;
        if cfg.is_header(block) {
            self.after_divergent_loop[block] = match cfg.outer_loop(block) {
                _ if f.blocks[block].heads_divergent_loop => remaining - cfg.loop_size(block) as u32,
                outer => outer.map_or(0, |outer| self.after_divergent_loop[outer]),
            };
        }
        let if_uniform = cfg.loop_of(block).map_or(0, |header| self.after_divergent_loop[header]);
        let extent = |divergent| if divergent { u32::MAX } else { if_uniform };

        for index in 0..f.params(block).len() {
            let param = f.params(block)[index];
            if self.pending.is_pending(block) {
                set_divergent(&mut f.nodes[param]);
            }
            self.divergent_in_last[param] = extent(field::DIVERGENT.is_set(f.nodes[param].imm));
        }
        let Function { blocks, nodes, lists, .. } = f;
        for &inst in blocks[block].insts.as_slice(lists) {
            let (node, marks) = (&mut nodes[inst], &self.divergent_in_last);
            let args = node.args.as_slice(lists);
            let has_divergent = args.iter().any(|&arg| marks[arg] >= remaining);
            if node.op.is(Traits::TAKES_UNIFORM)
                && node.op.uniform_operands().any(|index| marks[args[index]] >= remaining)
            {
                self.needs_waterfall |= set_divergent(node);
            }
            self.divergent_in_last[inst] = extent(has_divergent & !node.op.is(Traits::UNIFORM) | is_source(node));
        }
        let terminator = f.terminator(block);
        if self.divergent_in_last[terminator] >= remaining && f.nodes[terminator].op == Op::BRIF {
            set_divergent(&mut f.nodes[terminator]);
        }
        self.pending.visit(f, block);

        let mut again = false;
        for index in 0..f.blocks[block].edges.len() {
            let edge = f.blocks[block].edges[index];
            for index in 0..f.list(edge.args).len() {
                if self.divergent_in_last[f.list(edge.args)[index]] >= remaining {
                    let param = f.params(edge.target)[index];
                    again |= set_divergent(&mut f.nodes[param]) && edge.target <= block;
                }
            }
            for header in cfg.loops_left(block, edge.target).filter(|_| self.pending.is_pending(edge.target)) {
                again |= !std::mem::replace(&mut f.blocks[header].heads_divergent_loop, true);
            }
        }
        again
    }
}

/// Whether lanes may disagree on the result even if they agree on the operands.
fn is_source(node: &Node) -> bool {
    let space = AddressSpace(field::SPACE.get(node.imm) as u8);
    node.op.is(Traits::DIVERGENT) || node.op == Op::LOAD && matches!(space, AddressSpace::FLAT | AddressSpace::PRIVATE)
}

/// Tells whether the mark is new.
fn set_divergent(Node { imm, .. }: &mut Node) -> bool {
    !field::DIVERGENT.is_set(std::mem::replace(imm, *imm | field::DIVERGENT.mask()))
}

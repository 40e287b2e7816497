//! Lays out a canonical graph so that its loops and dominance regions are contiguous.
//!
//! The order is a preorder of the dominator tree, with a branch's two targets first and the joins after them in reverse
//! postorder. Then whatever is outside a loop moves after it, and keeps its order.

use cranelift_entity::SecondaryMap;
use wavelift_ir::cfg::Cfg;
use wavelift_ir::{Block, Function, Op, Traits, Value};

use crate::edit::Editor;

/// A mask is held while the first side of a branch runs. From this many on, the side that holds fewer goes first.
const MANY_MASKS: u32 = 6;

#[derive(Default)]
pub struct Order {
    facts: SecondaryMap<Block, Facts>,
    preorder: Vec<Block>,
}

#[derive(Clone, Copy, Default)]
struct Facts {
    /// The most masks that its dominance region holds at once.
    masks: u32,
    /// Whether its second edge's target is laid out first.
    swapped: bool,
    /// The next free position in its dominance region, and later in its loop.
    cursor: usize,
}

impl Order {
    pub fn run(&mut self, f: &mut Function, editor: &mut Editor) {
        if f.blocks.len() == 1 {
            return;
        }
        self.facts.clear();
        self.order_targets(f, &editor.cfg);
        self.list_preorder(f, &editor.cfg);
        self.gather_loops(&editor.cfg, &mut editor.order);
        if editor.order.is_sorted() { editor.order.clear() } else { editor.reorder(f) }
    }

    fn order_targets(&mut self, f: &Function, cfg: &Cfg) {
        for &block in cfg.reverse_postorder().iter().rev() {
            if let [a, b] = f.blocks[block].edges[..] {
                let masks = [self.facts[a.target].masks, self.facts[b.target].masks];
                let mut first =
                    usize::from(goes_last(f, cfg, a.target, b.target) > goes_last(f, cfg, b.target, a.target));
                if masks[first] >= MANY_MASKS && masks[first] > masks[1 - first] {
                    first = 1 - first;
                }
                let facts = &mut self.facts[block];
                (facts.swapped, facts.masks) = (first == 1, facts.masks.max(masks[first] + 1));
            }
            if let Some(idom) = cfg.idom(block) {
                self.facts[idom].masks = self.facts[idom].masks.max(self.facts[block].masks);
            }
        }
    }

    fn list_preorder(&mut self, f: &Function, cfg: &Cfg) {
        self.preorder.clear();
        self.preorder.resize(f.blocks.len(), Block::ENTRY);
        self.facts[Block::ENTRY].cursor = 1;
        for &block in cfg.reverse_postorder() {
            if let Some(idom) = cfg.idom(block).filter(|_| self.facts[block].cursor == 0) {
                self.place_child(cfg, idom, block);
            }
            if let [a, b] = f.blocks[block].edges[..] {
                for edge in if self.facts[block].swapped { [b, a] } else { [a, b] } {
                    self.place_child(cfg, block, edge.target);
                }
            }
        }
    }

    fn place_child(&mut self, cfg: &Cfg, parent: Block, child: Block) {
        let position = self.facts[parent].cursor;
        self.facts[parent].cursor += cfg.region(child).len();
        self.facts[child].cursor = position + 1;
        self.preorder[position] = child;
    }

    fn gather_loops(&mut self, cfg: &Cfg, layout: &mut Vec<Block>) {
        layout.resize(self.preorder.len(), Block::ENTRY);
        let mut outside_loops = 0;
        for &block in &self.preorder {
            let (within, size) = if cfg.is_header(block) {
                (cfg.outer_loop(block), cfg.loop_size(block))
            } else {
                (cfg.loop_of(block), 1)
            };
            let cursor = within.map_or(&mut outside_loops, |header| &mut self.facts[header].cursor);
            let position = *cursor;
            *cursor += size;
            self.facts[block].cursor = position + 1;
            layout[position] = block;
        }
    }
}

/// How much better it is for one `side` of a branch to follow the `other`.
///
/// An empty side costs nothing when it is second. But its arguments may become copies, and a copy into the register that
/// the other side has just loaded would wait for that load.
fn goes_last(f: &Function, cfg: &Cfg, side: Block, other: Block) -> i8 {
    if f.insts(side).len() > 1 || cfg.region(side).len() > 1 {
        return 0;
    }
    let is_loaded = |&value: &Value| {
        let whole = if f.nodes[value].op == Op::SLICE { f.args(value)[0] } else { value };
        matches!(f.nodes[whole].op, Op::LOAD | Op::BUFFER_LOAD)
    };
    // Constants are set before the branch.
    let is_constant = |&value: &Value| f.nodes[value].op.is(Traits::FLOATING);
    let passed = |block: Block| f.blocks[block].edges.iter().flat_map(|edge| f.list(edge.args));
    if passed(other).any(is_loaded) && !passed(side).all(is_constant) { -1 } else { 1 }
}

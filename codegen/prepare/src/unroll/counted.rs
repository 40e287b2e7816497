//! Recognises the loops that count up from one constant to another.

use wavelift_ir::cfg::Cfg;
use wavelift_ir::{Block, Function, Op, Value};

/// A loop with none inside it, which only its latch leaves.
pub struct Loop<'a> {
    /// In reverse postorder, so from the header to the latch.
    pub blocks: &'a [Block],
    pub header: Block,
    pub latch: Block,
    pub entry: (Block, usize),
    /// Which edge of the latch goes back.
    pub back: usize,
    pub counter: Value,
    pub step: i64,
    pub bound: i64,
    pub iterations: u64,
}

impl<'a> Loop<'a> {
    /// `blocks` are those that have one innermost loop. Other loops may have changed since `cfg` was computed.
    pub fn of(f: &Function, cfg: &Cfg, blocks: &'a [Block]) -> Option<Self> {
        let (header, (&latch, inner)) = (blocks[0], blocks.split_last()?);
        let edge_in = |pred: Block| Some((pred, f.blocks[pred].edges.iter().position(|edge| edge.target == header)?));
        let (&[a, b], &[condition]) = (cfg.preds(header), f.args(f.terminator(latch))) else { return None };
        let ((_, back), entry) = (edge_in(latch)?, edge_in(if a.0 == latch { b.0 } else { a.0 })?);
        let is_closed = cfg.loop_size(header) == blocks.len()
            && !cfg.in_loop(entry.0, header)
            && inner.iter().flat_map(|&block| &f.blocks[block].edges).all(|edge| cfg.in_loop(edge.target, header));

        let &[next, bound] = f.args(condition) else { return None };
        let &[counter, step] = f.args(next) else { return None };
        let position = f.params(header).iter().position(|&param| param == counter).filter(|_| is_closed)?;
        let passed = |(pred, index): (Block, usize)| f.list(f.blocks[pred].edges[index].args)[position];
        let [start, step, bound] = [passed(entry), step, bound].map(|value| small_constant(f, value));
        let (start, step, bound) = (start?, step.filter(|&step| step > 0)?, bound?);
        let goes_on_below = match (f.nodes[condition].op, back) {
            (Op::ULT | Op::SLT, 0) => true,
            (Op::NE, 0) | (Op::EQ, 1) => (bound - start) % step == 0,
            _ => false,
        };
        let is_counted = f.nodes[next].op == Op::IADD && passed((latch, back)) == next;
        (is_counted && goes_on_below && start < bound).then(|| {
            let iterations = ((bound - start) as u64).div_ceil(step as u64);
            Self { blocks, header, latch, entry, back, counter, step, bound, iterations }
        })
    }
}

/// A constant that is far from wrapping in 32 bits.
pub fn small_constant(f: &Function, value: Value) -> Option<i64> {
    f.as_constant(value).filter(|&bits| bits < 1 << 30 && f.nodes[value].ty.bits() >= 32).map(|bits| bits as i64)
}

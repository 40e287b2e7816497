//! Which blocks lanes may have to wait for, as the wave walks a prepared graph in layout order.
//!
//! These are the deferral sets of partial linearisation (Moll and Hack, PLDI 2018). The wave visits every pending block
//! in turn, so whatever is pending after the first of them is pending there too. A set is therefore a sorted chain that
//! shares its tail with others, and one link per block holds all the sets.

use cranelift_entity::SecondaryMap;

use crate::cfg::Cfg;
use crate::{Block, Function};

/// The pending blocks of a function with a canonical graph.
#[derive(Default)]
pub struct Pending {
    links: SecondaryMap<Block, Link>,
    /// Each loop's header, paired with each of its exit blocks, in order.
    exits: Vec<(Block, Block)>,
}

#[derive(Clone, Copy, Default)]
struct Link {
    pending: bool,
    behind: Option<Block>,
    /// The block last found in its chain, which spares many edges to one join from walking the same links.
    known: Option<Block>,
}

impl Pending {
    /// Finds the pending blocks of a function whose divergence is marked.
    pub fn compute(&mut self, f: &Function, cfg: &Cfg) {
        self.reset(f, cfg);
        f.blocks.keys().for_each(|block| self.visit(f, block));
    }

    /// Starts on `f` with nothing pending.
    pub fn reset(&mut self, f: &Function, cfg: &Cfg) {
        self.links.clear();
        self.links.resize(f.blocks.len());
        self.exits.clear();
        for (block, data) in &f.blocks {
            for edge in &data.edges {
                self.exits.extend(cfg.loops_left(block, edge.target).map(|header| (header, edge.target)));
            }
        }
        self.exits.sort_unstable();
    }

    /// Takes in the edges of `block`. Blocks are visited in order, and again if more is found to be divergent.
    pub fn visit(&mut self, f: &Function, block: Block) {
        let data = &f.blocks[block];
        if data.heads_divergent_loop {
            for index in self.exit_range(block).rev() {
                self.merge(block, self.exits[index].1);
            }
        }
        if let [first, second] = data.edges[..]
            && f.branch_diverges(block)
        {
            self.merge(first.target, second.target);
        }
        if let Some(behind) = self.behind(block) {
            for edge in data.edges.iter().filter(|edge| edge.target > block) {
                self.merge(edge.target, behind);
            }
        }
    }

    /// Whether lanes may wait for `block` while the wave runs other blocks.
    #[inline]
    pub fn is_pending(&self, block: Block) -> bool {
        self.links[block].pending
    }

    /// The first block that is pending as `block` starts.
    #[inline]
    pub fn behind(&self, block: Block) -> Option<Block> {
        self.links[block].behind
    }

    /// Where the wave goes when all its active lanes go from `block` to `target`.
    pub fn wave_target(&self, block: Block, target: Block) -> Block {
        self.behind(block).map_or(target, |behind| behind.min(target))
    }

    /// The blocks outside the loop of `header` that edges from inside lead to.
    pub fn exits(&self, header: Block) -> impl Iterator<Item = Block> {
        self.exits[self.exit_range(header)].iter().map(|pair| pair.1)
    }

    fn exit_range(&self, header: Block) -> std::ops::Range<usize> {
        self.exits.partition_point(|pair| pair.0 < header)..self.exits.partition_point(|pair| pair.0 <= header)
    }

    /// Makes one chain of those that start at `a` and `b`.
    fn merge(&mut self, mut a: Block, mut b: Block) {
        while a != b {
            let (earlier, later) = (a.min(b), a.max(b));
            self.links[later].pending = true;
            let link = &mut self.links[earlier];
            if link.known.replace(later) == Some(later) {
                return;
            }
            (a, b) = (link.behind.unwrap_or(later), later);
            link.behind = Some(a.min(b));
        }
    }
}

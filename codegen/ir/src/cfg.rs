//! Predecessors, dominators and loops of the graph that a function's `edges` make.
//!
//! Blocks may be in any order. A block that the entry does not reach has no dominator and is in no loop, and its edges
//! are not listed. A cycle with two ways in is not a loop; [`Cfg::irreducible_at`] names one. Dominators are found by
//! Semi-NCA (Georgiadis, 2005), and loops from the inside out with union-find (Tarjan, 1974).

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::{Block, Function};

/// What is known of a function's graph. It keeps its storage from one [`compute`](Self::compute) to the next.
#[derive(Default)]
pub struct Cfg {
    facts: SecondaryMap<Block, Facts>,
    preds: Vec<(Block, usize)>,
    reverse_postorder: Vec<Block>,
    has_loops: bool,
    irreducible_at: Option<Block>,
    visits: Vec<Visit>,
    stack: Vec<(Block, usize)>,
    path: Vec<u32>,
}

#[derive(Clone, Default)]
struct Facts {
    preds: Range<u32>,
    /// Its index in `visits`, if the entry reaches it.
    visit: Option<u32>,
    /// Its index in `reverse_postorder`.
    rank: u32,
    idom: Option<Block>,
    /// Its subtree of the dominator tree, as preorder numbers.
    region: Range<u32>,
    header: Option<Block>,
    /// For a header: the header of the next loop out.
    outer: Option<Block>,
    /// The union-find link towards the header of the outermost loop found so far.
    merged_into: Option<Block>,
    /// Its place in an order in which loops are contiguous; for a header, the places of its whole loop.
    places: Range<u32>,
    depth: u32,
}

/// A block as the depth-first search meets it. The other fields are indices of visits.
#[derive(Clone, Copy)]
struct Visit {
    block: Block,
    /// Its parent in the search tree, and in the end its immediate dominator.
    parent: u32,
    ancestor: u32,
    /// The least semidominator on the path from it up to `ancestor`.
    least: u32,
    semidominator: u32,
}

impl Cfg {
    /// The graph of `f`.
    pub fn of(f: &Function) -> Self {
        let mut cfg = Self::default();
        cfg.compute(f);
        cfg
    }

    /// Analyses `f`.
    pub fn compute(&mut self, f: &Function) {
        self.facts.clear();
        self.facts.resize(f.blocks.len());
        self.search(f);
        self.list_preds(f);
        self.find_dominators();
        self.number_regions();
        self.find_loops();
        if self.has_loops {
            self.number_loops();
        }
    }

    /// The edges into `block`, each as its source and its index there, in the order of the sources' numbers.
    #[inline]
    pub fn preds(&self, block: Block) -> &[(Block, usize)] {
        let range = &self.facts[block].preds;
        &self.preds[range.start as usize..range.end as usize]
    }

    /// The blocks that the entry reaches, each after its dominators.
    pub fn reverse_postorder(&self) -> &[Block] {
        &self.reverse_postorder
    }

    /// Whether the entry reaches `block`.
    #[inline]
    pub fn is_reachable(&self, block: Block) -> bool {
        self.facts[block].visit.is_some()
    }

    /// The immediate dominator of `block`.
    #[inline]
    pub fn idom(&self, block: Block) -> Option<Block> {
        self.facts[block].idom
    }

    /// Whether the entry reaches `b`, and only through `a`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.is_reachable(b) && self.facts[a].region.contains(&self.facts[b].region.start)
    }

    /// The numbers of the blocks that `block` dominates, in a preorder of the dominator tree. Its own is the first.
    #[inline]
    pub fn region(&self, block: Block) -> Range<u32> {
        self.facts[block].region.clone()
    }

    /// Whether there is any loop.
    pub fn has_loops(&self) -> bool {
        self.has_loops
    }

    /// The header of the innermost loop that holds `block`. A loop holds its own header.
    #[inline]
    pub fn loop_of(&self, block: Block) -> Option<Block> {
        self.facts[block].header
    }

    /// Whether `block` heads a loop.
    #[inline]
    pub fn is_header(&self, block: Block) -> bool {
        self.loop_of(block) == Some(block)
    }

    /// The header of the next loop out from that of `header`.
    #[inline]
    pub fn outer_loop(&self, header: Block) -> Option<Block> {
        self.facts[header].outer
    }

    /// The headers of the loops that hold `block`, from the innermost.
    pub fn loops_around(&self, block: Block) -> impl Iterator<Item = Block> {
        std::iter::successors(self.loop_of(block), |&header| self.outer_loop(header))
    }

    /// The headers of the loops that hold `from` but not `to`, from the innermost.
    pub fn loops_left(&self, from: Block, to: Block) -> impl Iterator<Item = Block> {
        self.loops_around(from).take_while(move |&header| !self.in_loop(to, header))
    }

    /// Whether the loop of `header` holds `block`, at any depth.
    #[inline]
    pub fn in_loop(&self, block: Block, header: Block) -> bool {
        self.loop_of(block).is_some() && self.facts[header].places.contains(&self.facts[block].places.start)
    }

    /// How many blocks the loop of `header` holds.
    #[inline]
    pub fn loop_size(&self, header: Block) -> usize {
        self.facts[header].places.len()
    }

    /// How many loops hold `block`.
    #[inline]
    pub fn loop_depth(&self, block: Block) -> u32 {
        self.facts[block].depth
    }

    /// The block from which the loop of `header` is entered, if only one edge enters it.
    pub fn preheader(&self, header: Block) -> Option<Block> {
        let mut entries = self.preds(header).iter().filter(|(pred, _)| !self.dominates(header, *pred));
        entries.next().filter(|_| entries.next().is_none()).map(|(pred, _)| *pred)
    }

    /// A block whose edge closes a cycle that has more than one way in.
    pub fn irreducible_at(&self) -> Option<Block> {
        self.irreducible_at
    }

    /// Follows later edges first, so that earlier ones come first in reverse postorder.
    fn search(&mut self, f: &Function) {
        self.visits.clear();
        self.reverse_postorder.clear();
        if !f.blocks.is_empty() {
            self.enter(f, Block::ENTRY, 0);
        }
        while let Some((block, edges_left)) = self.stack.last_mut() {
            let block = *block;
            if *edges_left == 0 {
                self.reverse_postorder.push(block);
                self.stack.pop();
                continue;
            }
            *edges_left -= 1;
            let target = f.blocks[block].edges[*edges_left].target;
            self.facts[target].preds.end += 1;
            if !self.is_reachable(target) {
                self.enter(f, target, self.facts[block].visit.unwrap_or(0));
            }
        }
        self.reverse_postorder.reverse();
    }

    fn enter(&mut self, f: &Function, block: Block, parent: u32) {
        let own = self.visits.len() as u32;
        self.facts[block].visit = Some(own);
        self.visits.push(Visit { block, parent, ancestor: parent, least: own, semidominator: own });
        self.stack.push((block, f.blocks[block].edges.len()));
    }

    fn list_preds(&mut self, f: &Function) {
        let mut total = 0;
        for (rank, &block) in self.reverse_postorder.iter().enumerate() {
            let facts = &mut self.facts[block];
            let count = facts.preds.end;
            (facts.rank, facts.preds) = (rank as u32, total..total);
            total += count;
        }
        self.preds.resize(total as usize, (Block::ENTRY, 0));
        for (block, data) in &f.blocks {
            if self.is_reachable(block) {
                for (index, edge) in data.edges.iter().enumerate() {
                    let end = &mut self.facts[edge.target].preds.end;
                    self.preds[*end as usize] = (block, index);
                    *end += 1;
                }
            }
        }
    }

    fn find_dominators(&mut self) {
        for own in (1..self.visits.len()).rev() {
            let Visit { block, parent: mut semidominator, .. } = self.visits[own];
            for index in self.facts[block].preds.clone() {
                let pred = self.facts[self.preds[index as usize].0].visit.unwrap_or(0);
                semidominator = semidominator.min(self.least_above(pred, own as u32));
            }
            self.visits[own] = Visit { least: semidominator, semidominator, ..self.visits[own] };
        }
        for own in 1..self.visits.len() {
            let Visit { block, parent: mut idom, semidominator, .. } = self.visits[own];
            while idom > semidominator {
                idom = self.visits[idom as usize].parent;
            }
            self.visits[own].parent = idom;
            self.facts[block].idom = Some(self.visits[idom as usize].block);
        }
    }

    /// The least semidominator among `start` and its ancestors later than `limit`. Compresses the path.
    fn least_above(&mut self, start: u32, limit: u32) -> u32 {
        let mut top = start;
        while self.visits[top as usize].ancestor > limit {
            self.path.push(top);
            top = self.visits[top as usize].ancestor;
        }
        let Visit { ancestor, mut least, .. } = self.visits[top as usize];
        while let Some(below) = self.path.pop() {
            let visit = &mut self.visits[below as usize];
            least = least.min(visit.least);
            (visit.ancestor, visit.least) = (ancestor, least);
        }
        least
    }

    /// Counts each subtree, then hands out numbers: a range's end is its cursor until its last child is numbered.
    fn number_regions(&mut self) {
        for &block in self.reverse_postorder.iter().rev() {
            self.facts[block].region.end += 1;
            if let Some(idom) = self.idom(block) {
                self.facts[idom].region.end += self.facts[block].region.end;
            }
        }
        for &block in &self.reverse_postorder {
            let size = self.facts[block].region.end;
            let start = self.facts[block].idom.map_or(0, |idom| take(&mut self.facts[idom].region.end, size));
            self.facts[block].region = start..start + 1;
        }
    }

    fn find_loops(&mut self) {
        (self.has_loops, self.irreducible_at) = (false, None);
        for rank in (0..self.reverse_postorder.len()).rev() {
            let header = self.reverse_postorder[rank];
            for index in self.facts[header].preds.clone() {
                let pred = self.preds[index as usize].0;
                if self.dominates(header, pred) {
                    self.collect_loop(header, pred);
                } else if self.facts[pred].rank as usize > rank {
                    self.irreducible_at = Some(pred);
                }
            }
        }
    }

    /// Adds to the loop of `header` whatever reaches `latch` without passing `header`.
    fn collect_loop(&mut self, header: Block, latch: Block) {
        self.has_loops = true;
        self.facts[header].header = Some(header);
        self.path.push(latch.as_u32());
        while let Some(block) = self.path.pop() {
            let block = self.outermost_found(Block::new(block as usize));
            if block == header {
                continue;
            }
            let facts = &mut self.facts[block];
            facts.merged_into = Some(header);
            *(if facts.header.is_some() { &mut facts.outer } else { &mut facts.header }) = Some(header);
            let preds = &self.preds[facts.preds.start as usize..facts.preds.end as usize];
            self.path.extend(preds.iter().map(|(pred, _)| pred.as_u32()));
        }
    }

    fn outermost_found(&mut self, mut block: Block) -> Block {
        while let Some(parent) = self.facts[block].merged_into {
            let next = self.facts[parent].merged_into.unwrap_or(parent);
            self.facts[block].merged_into = Some(next);
            block = next;
        }
        block
    }

    /// Numbers the tree of loops as [`number_regions`](Self::number_regions) does that of dominators.
    fn number_loops(&mut self) {
        let parent = |facts: &Facts, block| if facts.header == Some(block) { facts.outer } else { facts.header };
        for &block in self.reverse_postorder.iter().rev() {
            self.facts[block].places.end += 1;
            if let Some(parent) = parent(&self.facts[block], block) {
                self.facts[parent].places.end += self.facts[block].places.end;
            }
        }
        let mut top_level = 0;
        for &block in &self.reverse_postorder {
            let (size, parent) = (self.facts[block].places.end, parent(&self.facts[block], block));
            let start = take(parent.map_or(&mut top_level, |parent| &mut self.facts[parent].places.end), size);
            let depth = parent.map_or(0, |parent| self.facts[parent].depth) + u32::from(self.is_header(block));
            (self.facts[block].places, self.facts[block].depth) = (start..start + 1, depth);
        }
    }
}

/// Takes `count` numbers from `cursor`, and gives the first.
fn take(cursor: &mut u32, count: u32) -> u32 {
    *cursor += count;
    *cursor - count
}

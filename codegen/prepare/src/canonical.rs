//! Gives the graph its canonical shape: one `ret`, one edge into each loop and one back, and no branch to a join.
//!
//! Splitting every edge from a branch to a join is also what makes preheaders, latches and exit blocks.

use cranelift_entity::{EntitySet, SecondaryMap};
use wavelift_ir::cfg::Cfg;
use wavelift_ir::{Block, Edge, Function, Loc, Op, Type};

use crate::edit::{Editor, append_jump, edge_to, replace_with_jump};

#[derive(Default)]
pub struct Canonical {
    ends: Vec<Block>,
    /// The headers of the loops that have an exit.
    left: EntitySet<Block>,
    edges_in: SecondaryMap<Block, u32>,
}

impl Canonical {
    pub fn run(&mut self, f: &mut Function, editor: &mut Editor) {
        let count = f.blocks.len();
        self.ends.clear();
        self.ends.extend(f.blocks.keys().filter(|&block| f.blocks[block].edges.is_empty()));
        let merged = editor.cfg.has_loops() && self.shape_loops(f, &editor.cfg);
        self.unify_ends(f);
        if merged {
            editor.cfg.compute(f);
            editor.ssa.substitution.replace_trivial_params(f, &editor.cfg, |_| true);
            editor.commit(f);
        }
        self.split_edges(f);
        if f.blocks.len() != count {
            editor.cfg.compute(f);
        }
    }

    /// Tells whether it made a block with parameters.
    fn shape_loops(&mut self, f: &mut Function, cfg: &Cfg) -> bool {
        self.left.clear();
        for (block, data) in &f.blocks {
            self.left.extend(data.edges.iter().flat_map(|edge| cfg.loops_left(block, edge.target)));
        }
        let count = f.blocks.len();
        for &header in cfg.reverse_postorder().iter().filter(|&&block| cfg.is_header(block)) {
            let (preds, endless) = (cfg.preds(header).iter(), !self.left.contains(header));
            let entries = preds.clone().filter(|(pred, _)| !cfg.in_loop(*pred, header));
            if entries.clone().count() > 1 {
                let (preheader, edge) = gather(f, header, entries);
                append_jump(f, preheader, edge);
            }
            let back_edges = preds.filter(|(pred, _)| cfg.in_loop(*pred, header));
            if endless {
                // Every block must lead to the `ret`, so the loop gets an exit that is never taken.
                let (latch, edge) = gather(f, header, back_edges);
                let (end, always) = (f.add_block(), f.constant(Type::I1, 1));
                f.append(latch, Op::BRIF, Type::VOID, &[always], 0, Loc::NONE);
                f.blocks[latch].edges.extend([edge, edge_to(end)]);
                f.append(end, Op::RET, Type::VOID, &[], 0, Loc::NONE);
                self.ends.push(end);
            } else if back_edges.clone().count() > 1 {
                let (latch, edge) = gather(f, header, back_edges);
                append_jump(f, latch, edge);
            }
        }
        f.blocks.len() != count
    }

    fn unify_ends(&self, f: &mut Function) {
        if let [only] = self.ends[..] {
            let terminator = f.terminator(only);
            f.nodes[terminator].op = Op::RET;
            return;
        }
        let end = f.add_block();
        let count = self.ends.iter().map(|&block| f.args(f.terminator(block)).len()).max().unwrap_or(0);
        let results: Vec<_> = (0..count).map(|_| f.add_param(end, Type::I32, Loc::NONE)).collect();
        f.append(end, Op::RET, Type::VOID, &results, 0, Loc::NONE);
        for &block in &self.ends {
            // An end that is never reached has no results.
            let mut args = f.nodes[f.terminator(block)].args;
            while args.len() < count {
                args.push(f.make(Op::UNDEF, Type::I32, &[], 0, Loc::NONE), &mut f.lists);
            }
            replace_with_jump(f, block, Edge { target: end, args });
        }
    }

    fn split_edges(&mut self, f: &mut Function) {
        self.edges_in.clear();
        for edge in f.blocks.values().flat_map(|data| &data.edges) {
            self.edges_in[edge.target] += 1;
        }
        for block in f.blocks.keys() {
            let [first, second] = f.blocks[block].edges[..] else { continue };
            for (index, edge) in [first, second].into_iter().enumerate() {
                if self.edges_in[edge.target] > 1 {
                    let between = f.add_block();
                    append_jump(f, between, edge);
                    f.blocks[block].edges[index] = edge_to(between);
                }
            }
        }
    }
}

/// Leads some edges into `target` to a new, open block instead. Gives it and the edge that passes its parameters on.
pub fn gather<'a>(f: &mut Function, target: Block, edges: impl Iterator<Item = &'a (Block, usize)>) -> (Block, Edge) {
    let block = f.add_block();
    for index in 0..f.params(target).len() {
        let node = f.nodes[f.params(target)[index]];
        f.add_param(block, node.ty, node.loc);
    }
    for &(pred, index) in edges {
        f.blocks[pred].edges[index].target = block;
    }
    (block, Edge { target, args: f.blocks[block].params.deep_clone(&mut f.lists) })
}

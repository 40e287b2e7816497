//! Decides how each block gets its mask, whether it is skipped when that is empty, and which blocks are added.

use cranelift_entity::{EntityRef, SecondaryMap};
use wavelift_ir::cfg::Cfg;
use wavelift_ir::pending::Pending;
use wavelift_ir::{Block, Function, Kind, Result, Traits};

/// Up to this many ALU instructions cost less to run with no lanes than to branch around.
const LONGEST_UNSKIPPED: usize = 8;

#[derive(Default)]
pub struct Plan {
    pub pending: Pending,
    blocks: SecondaryMap<Block, BlockPlan>,
    /// Each pending block, after its anchor: its nearest dominator that is in no other loop than it is.
    anchors: Vec<(Block, Block)>,
    /// Forward edges as source and target, latest source on top. Those under the top may have ended already.
    open_edges: Vec<(Block, Block)>,
}

/// How a block gets its mask.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Mask {
    /// It is not pending, so EXEC is right on every edge in.
    #[default]
    Inherited,
    /// Every lane of this block, its anchor, comes back.
    Saved(Block),
    /// It is the later target of this block's branch.
    OtherSide(Block),
    /// Each edge in adds its lanes to a variable.
    Gathered,
}

/// The blocks of the wave's graph that stand for one block of the lanes' graph.
#[derive(Clone, Copy)]
pub struct Layout {
    /// Where the wave enters: the body, or a block before it that sets the mask and may skip the body.
    pub entry: Block,
    pub body: Block,
    /// A pending exit of a uniform branch, and a block on the way there for mask code, which would clobber SCC.
    pub detour: Option<(Block, Block)>,
}

#[derive(Clone, Copy)]
struct BlockPlan {
    mask: Mask,
    saves: bool,
    skips: bool,
    /// Its first place in `anchors`, if it has any.
    first_anchored: u32,
    layout: Layout,
}

impl Default for BlockPlan {
    fn default() -> Self {
        let layout = Layout { entry: Block::ENTRY, body: Block::ENTRY, detour: None };
        Self { mask: Mask::Inherited, saves: false, skips: false, first_anchored: 0, layout }
    }
}

impl Plan {
    /// Gives the number of blocks in the wave's graph.
    pub fn compute(&mut self, f: &Function, cfg: &Cfg) -> Result<usize> {
        self.pending.compute(f, cfg);
        self.blocks.clear();
        self.anchors.clear();
        self.open_edges.clear();
        for (block, data) in &f.blocks {
            if self.pending.is_pending(block) {
                self.check_marks(f, cfg, block)?;
                self.choose_mask(cfg, block);
            }
            self.open_edges.extend(data.edges.iter().map(|edge| (block, edge.target)));
        }
        self.anchors.sort_unstable();
        for (index, &(anchor, _)) in self.anchors.iter().enumerate().rev() {
            self.blocks[anchor].first_anchored = index as u32;
        }

        let mut count = 0;
        let mut next = || {
            count += 1;
            Block::new(count - 1)
        };
        for block in f.blocks.keys() {
            let skips = self.may_be_empty(f, cfg, block) && !self.runs_well_empty(f, block);
            let entry = next();
            let body = if skips && self.pending.is_pending(block) { next() } else { entry };
            let detour = self.exit_with_mask_code(f, block).map(|exit| (exit, next()));
            self.blocks[block] = BlockPlan { skips, layout: Layout { entry, body, detour }, ..self.blocks[block] };
        }
        Ok(count)
    }

    pub fn mask(&self, block: Block) -> Mask {
        self.blocks[block].mask
    }

    pub fn layout(&self, block: Block) -> Layout {
        self.blocks[block].layout
    }

    /// Whether some block's mask is made of EXEC as it is in `block`.
    pub fn saves(&self, block: Block) -> bool {
        self.blocks[block].saves
    }

    /// Where in its own graph the wave goes instead of running `block` with no lanes.
    pub fn skip(&self, block: Block) -> Option<Block> {
        self.pending.behind(block).filter(|_| self.blocks[block].skips).map(|behind| self.layout(behind).entry)
    }

    pub fn anchored_at(&self, anchor: Block) -> impl Iterator<Item = Block> {
        let from = &self.anchors[self.blocks[anchor].first_anchored as usize..];
        from.iter().take_while(move |pair| pair.0 == anchor).map(|pair| pair.1)
    }

    /// Machine IR may be written by hand, with marks that its branches contradict.
    fn check_marks(&self, f: &Function, cfg: &Cfg, block: Block) -> Result<()> {
        if let Some(&param) =
            f.params(block).iter().find(|&&p| !matches!(f.nodes[p].ty.kind(), Kind::Vgpr | Kind::Mask))
        {
            return Err(f.nodes[param].loc.error("lanes arrive here at different times, so this cannot be in SGPRs"));
        }
        for &(pred, _) in cfg.preds(block) {
            if cfg.loops_left(pred, block).any(|header| !f.blocks[header].heads_divergent_loop) {
                return Err(f.nodes[f.terminator(pred)].loc.error("this exit diverges, but its loop is not marked so"));
            }
        }
        Ok(())
    }

    fn choose_mask(&mut self, cfg: &Cfg, block: Block) {
        let idom = cfg.idom(block).expect("the entry is not pending");
        let anchor = cfg.loops_left(idom, block).last().and_then(|header| cfg.idom(header)).unwrap_or(idom);
        while self.open_edges.pop_if(|edge| edge.1 <= block).is_some() {}
        let mask = if self.open_edges.last().is_none_or(|&(source, _)| source < anchor) {
            Mask::Saved(anchor)
        } else if anchor == idom && cfg.preds(block).len() == 1 {
            Mask::OtherSide(anchor)
        } else {
            Mask::Gathered
        };
        self.blocks[block].mask = mask;
        self.blocks[anchor].saves |= mask != Mask::Gathered;
        self.anchors.push((anchor, block));
    }

    /// With nothing pending behind it, a block has all the lanes.
    fn may_be_empty(&self, f: &Function, cfg: &Cfg, block: Block) -> bool {
        self.pending.behind(block).is_some()
            && match self.mask(block) {
                Mask::Inherited => matches!(cfg.preds(block), [(pred, _)] if f.branch_diverges(*pred)),
                Mask::Saved(_) => false,
                Mask::OtherSide(_) | Mask::Gathered => true,
            }
    }

    /// Whether `block` is short, has no effect, and leads where skipping it would.
    fn runs_well_empty(&self, f: &Function, block: Block) -> bool {
        let [edge] = f.blocks[block].edges[..] else { return false };
        let body = f.insts(block).split_last().map_or(&[][..], |(_, body)| body);
        let mut instructions = body.iter().map(|&inst| f.nodes[inst].op).filter(|op| !op.is(Traits::PSEUDO));
        Some(self.pending.wave_target(block, edge.target)) == self.pending.behind(block)
            && instructions.by_ref().take(LONGEST_UNSKIPPED).all(|op| !op.is(Traits::EFFECT))
            && instructions.next().is_none()
    }

    fn exit_with_mask_code(&self, f: &Function, block: Block) -> Option<Block> {
        let [first, second] = f.blocks[block].edges[..] else { return None };
        let later = first.target.max(second.target);
        let has_masks = || f.params(later).iter().any(|&param| f.nodes[param].ty.kind() == Kind::Mask);
        let waits = self.pending.is_pending(later) && !f.branch_diverges(block);
        (waits && (self.mask(later) == Mask::Gathered || has_masks())).then_some(later)
    }
}

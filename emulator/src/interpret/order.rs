//! The order in which a wave visits the blocks that its lanes wait at.
//!
//! It is topological, with each loop contiguous. Lanes that take a back edge wait at a place of their own at the end of
//! the loop, so that an iteration starts with all its lanes, and the exits come after that, so that they see every lane.

use cranelift_entity::SecondaryMap;
use wavelift_ir::cfg::Cfg;
use wavelift_ir::{Block, Function};

/// A place in the order. Lower ones come first.
pub(super) type Rank = usize;

pub(super) struct Order {
    cfg: Cfg,
    /// For each block, where lanes wait that enter it, and where those wait that come back to it.
    ranks: SecondaryMap<Block, [Rank; 2]>,
}

impl Order {
    pub fn new(f: &Function) -> Self {
        let mut cfg = Cfg::default();
        cfg.compute(f);
        let mut numbers = SecondaryMap::new();
        cfg.reverse_postorder().iter().enumerate().for_each(|(number, &block)| numbers[block] = number);

        // Places sort by the headers of their loops, from the outermost, and then by their own number.
        let mut places = Vec::new();
        for &block in cfg.reverse_postorder() {
            let mut path: Vec<_> = cfg.loops_around(block).map(|header| numbers[header]).collect();
            path.reverse();
            places.push(([&path[..], &[numbers[block]]].concat(), block, false));
            places.push(([&path[..], &[usize::MAX]].concat(), block, true));
        }
        places.sort();
        let mut ranks = SecondaryMap::<_, [Rank; 2]>::new();
        for (rank, (_, block, comes_back)) in places.into_iter().enumerate() {
            ranks[block][usize::from(comes_back)] = rank;
        }
        Self { cfg, ranks }
    }

    /// Where the lanes that take this edge wait.
    pub fn rank(&self, from: Block, to: Block) -> Rank {
        self.ranks[to][usize::from(self.cfg.is_header(to) && self.cfg.in_loop(from, to))]
    }
}

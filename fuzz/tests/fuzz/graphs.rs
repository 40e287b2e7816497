//! Checks dominators and loops against their definitions, on any graph at all.

use cranelift_entity::EntityRef;
use wavelift_fuzz::Random;
use wavelift_ir::cfg::Cfg;
use wavelift_ir::{Block, Function};

#[test]
fn dominators_and_loops_meet_their_definitions() {
    let mut cfg = Cfg::default();
    for seed in 0..crate::cases(2000) {
        let f = random_graph(seed);
        cfg.compute(&f);
        let reachable = |block| reaches(&f, Block::ENTRY, block, |_, _| true);
        let dominates = |a, b| reachable(b) && (a == b || !reaches(&f, Block::ENTRY, b, |from, _| from != a));
        let edges = || f.blocks.iter().flat_map(|(from, data)| data.edges.iter().map(move |edge| (from, edge.target)));
        let forward = |from, to| !dominates(to, from);
        let irreducible =
            edges().any(|(from, to)| reachable(from) && forward(from, to) && reaches(&f, to, from, forward));
        assert_eq!(cfg.irreducible_at().is_some(), irreducible, "seed {seed}");
        for block in f.blocks.keys() {
            let mut depth = 0;
            for other in f.blocks.keys() {
                assert_eq!(cfg.dominates(other, block), dominates(other, block), "seed {seed}");
                let mut latches = edges().filter(|&(from, to)| to == other && dominates(to, from));
                let inside = dominates(other, block)
                    && latches.any(|(latch, _)| block == other || reaches(&f, block, latch, |_, to| to != other));
                assert_eq!(cfg.is_header(other) && cfg.in_loop(block, other), inside, "seed {seed}");
                assert_eq!(cfg.loops_around(block).any(|header| header == other), inside, "seed {seed}");
                depth += u32::from(inside);
            }
            assert_eq!(cfg.loop_depth(block), depth, "seed {seed}");
        }
    }
}

fn random_graph(seed: u64) -> Function {
    let (mut random, mut f) = (Random::new(seed), Function::default());
    let count = 2 + random.below(10);
    for _ in 0..count {
        let block = f.add_block();
        (0..=random.below(2)).for_each(|_| f.add_edge(block, Block::new(1 + random.below(count - 1)), &[]));
    }
    f
}

fn reaches(f: &Function, start: Block, end: Block, may_take: impl Fn(Block, Block) -> bool) -> bool {
    let (mut found, mut next) = (vec![start], 0);
    while let Some(&from) = found.get(next) {
        for edge in &f.blocks[from].edges {
            if !found.contains(&edge.target) && may_take(from, edge.target) {
                found.push(edge.target);
            }
        }
        next += 1;
    }
    found.contains(&end)
}

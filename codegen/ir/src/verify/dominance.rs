//! Every use is dominated by its definition: along the wave's edges, and for VGPRs along the lanes' too.

use super::ensure;
use super::structure::Homes;
use crate::cfg::Cfg;
use crate::{BlockData, Function, Kind, Result, Stage, Traits, Value};

pub fn check(f: &Function, cfg: &Cfg, homes: &Homes) -> Result<()> {
    let lanes = (f.stage >= Stage::Linearize).then(|| lane_graph(f));
    for (block, data) in &f.blocks {
        for (&user, position) in f.insts(block).iter().zip(1..) {
            let edges = data.edges.iter().chain(&data.lane_edges).filter(|_| f.nodes[user].op.is(Traits::TERMINATOR));
            for &value in f.args(user).iter().chain(edges.flat_map(|edge| f.list(edge.args))) {
                let lanes = lanes.as_ref().filter(|_| f.nodes[value].ty.kind() == Kind::Vgpr);
                let is_available = match homes[value] {
                    None => f.nodes[value].op.is(Traits::FLOATING),
                    Some((home, defined_at)) if home == block => defined_at < position,
                    Some((home, _)) => {
                        [cfg].into_iter().chain(lanes).all(|cfg| cfg.dominates(home, block) || !cfg.is_reachable(block))
                    }
                };
                let op = |value: Value| f.nodes[value].op;
                ensure(is_available, f.nodes[user].loc, || {
                    format!("`{:?}` in {block} uses a `{:?}` that does not dominate it", op(user), op(value))
                })?;
            }
        }
    }
    Ok(())
}

fn lane_graph(f: &Function) -> Cfg {
    let blocks = f.blocks.values().map(|block| BlockData { edges: block.lane_edges.clone(), ..BlockData::default() });
    let mut cfg = Cfg::default();
    cfg.compute(&Function { blocks: blocks.collect(), ..Function::default() });
    cfg
}

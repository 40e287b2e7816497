//! The canonical graph that the prepare stage leaves, and that stays until the linearize stage.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::structure::Homes;
use super::{ensure, ensure_node};
use crate::cfg::Cfg;
use crate::{Block, Function, Op, Result, Stage, Traits, field};

pub fn check(f: &Function, cfg: &Cfg, homes: &Homes) -> Result<()> {
    ensure(cfg.irreducible_at().is_none(), f.loc, || "the graph is irreducible".into())?;
    for block in f.blocks.keys() {
        let terminator = f.nodes[f.terminator(block)];
        let ensure = |holds, fault: &str| ensure(holds, terminator.loc, || format!("{block} {fault}"));
        let is_last = block.index() + 1 == f.blocks.len();
        ensure(cfg.is_reachable(block), "is unreachable")?;
        ensure(matches!(terminator.op, Op::JUMP | Op::BRIF | Op::RET), "must end in `jump`, `brif` or `ret`")?;
        ensure((terminator.op == Op::RET) == is_last, "breaks the rule that the one `ret` is in the last block")?;

        let preds = cfg.preds(block);
        let only_jumps = preds.iter().all(|(pred, _)| f.blocks[*pred].edges.len() == 1);
        ensure(preds.len() < 2 || only_jumps, "has a critical edge in")?;
        let back_edges = preds.iter().filter(|(pred, _)| *pred >= block).count();
        ensure(back_edges == usize::from(cfg.is_header(block)), "is out of order, or heads a loop with two latches")?;
        ensure(!cfg.is_header(block) || preds.len() == 2, "heads a loop with no preheader")?;
        ensure(cfg.is_header(block) || !f.blocks[block].heads_divergent_loop, "is marked as a loop, but heads none")?;
        let is_exit = preds.iter().any(|(pred, _)| cfg.loops_left(*pred, block).next().is_some());
        ensure(!is_exit || preds.len() == 1, "is a loop's exit, but has several edges in")?;

        // By induction over the nest, this makes every loop contiguous.
        let around = if cfg.is_header(block) { cfg.outer_loop(block) } else { cfg.loop_of(block) };
        let size = if cfg.is_header(block) { cfg.loop_size(block) } else { 1 };
        let fits = |header: Block| block.index() + size <= header.index() + cfg.loop_size(header);
        ensure(around.is_none_or(fits), "lies apart from the rest of its loop")?;
    }
    check_loop_values(f, cfg, homes)
}

/// A value made in a divergent loop leaves it only as a divergent parameter of an exit block.
fn check_loop_values(f: &Function, cfg: &Cfg, homes: &Homes) -> Result<()> {
    let mut divergent_loop: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
    for (block, data) in &f.blocks {
        let around = if cfg.is_header(block) { cfg.outer_loop(block) } else { cfg.loop_of(block) };
        divergent_loop[block] =
            if data.heads_divergent_loop { Some(block) } else { around.and_then(|header| divergent_loop[header]) };
    }
    let escapes = |value, to| {
        homes[value].and_then(|(home, _)| divergent_loop[home]).is_some_and(|header| !cfg.in_loop(to, header))
    };
    for (block, data) in &f.blocks {
        for &user in f.insts(block) {
            let edges = data.edges.iter().filter(|_| f.nodes[user].op.is(Traits::TERMINATOR));
            let mut used = f.args(user).iter().chain(edges.flat_map(|edge| f.list(edge.args)));
            ensure_node(
                !used.any(|value| escapes(*value, block)),
                f,
                user,
                "uses a value from inside a divergent loop",
            )?;
        }
        for edge in data.edges.iter().filter(|_| f.stage < Stage::Select) {
            for (&arg, &param) in f.list(edge.args).iter().zip(f.params(edge.target)) {
                let is_sound = !escapes(arg, edge.target) || field::DIVERGENT.is_set(f.nodes[param].imm);
                ensure_node(is_sound, f, param, "takes a value out of a divergent loop, so it must be divergent")?;
            }
        }
    }
    Ok(())
}

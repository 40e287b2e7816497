//! Turns a branch around a few cheap operations into selects. Both sides then always run, which costs less than the
//! jump of a uniform branch or the masks of a divergent one.

use smallvec::SmallVec;
use wavelift_ir::cfg::Cfg;
use wavelift_ir::{Block, Edge, Function, Op, Value, ValueList};

use crate::edit::{Editor, replace_with_jump};
use crate::tidy;

/// The most dwords that the two sides and the selects may compute.
const MOST_DWORDS: u32 = 6;
/// A side may be short once the branches within it are gone; this many levels are followed.
const ROUNDS: usize = 3;

/// The operations that take about one instruction for each dword.
#[rustfmt::skip]
const CHEAP: [Op; 32] = [
    Op::IADD, Op::ISUB, Op::IMUL, Op::AND, Op::OR, Op::XOR, Op::SHL, Op::LSHR, Op::ASHR, Op::SMIN, Op::SMAX, Op::UMIN, Op::UMAX,
    Op::TRUNC, Op::ZEXT, Op::SEXT, Op::SLICE, Op::SELECT, Op::EQ, Op::NE, Op::ULT, Op::ULE, Op::SLT, Op::SLE,
    Op::FNEG, Op::FABS, Op::FADD, Op::FSUB, Op::FMUL, Op::FMA, Op::FOLT, Op::FOLE,
];

/// One way from a branch: the block that it passes, if any, and its edge to the join.
type Side = (Option<Block>, Edge);

pub fn run(f: &mut Function, editor: &mut Editor) {
    for _ in 0..ROUNDS {
        if !f.blocks.keys().fold(false, |changed, block| flatten(f, &editor.cfg, block) | changed) {
            return;
        }
        tidy::run(f, editor);
    }
}

fn flatten(f: &mut Function, cfg: &Cfg, block: Block) -> bool {
    let [then, otherwise] = f.blocks[block].edges[..] else { return false };
    let sides = [side(f, cfg, then), side(f, cfg, otherwise)];
    let [(_, then), (_, otherwise)] = sides;
    if then.target != otherwise.target {
        return false;
    }
    let bodies = sides.iter().filter_map(|side| side.0).flat_map(|side| &f.insts(side)[..f.insts(side).len() - 1]);
    let chosen = f.list(then.args).iter().zip(f.list(otherwise.args)).filter(|(a, b)| a != b).map(|(a, _)| a);
    let dwords = |&value: &Value| f.nodes[value].ty.lanes().max(f.nodes[value].ty.dwords());
    let is_cheap = |&inst: &Value| CHEAP.contains(&f.nodes[inst].op);
    if !bodies.clone().all(is_cheap) || bodies.clone().chain(chosen).map(dwords).sum::<u32>() > MOST_DWORDS {
        return false;
    }

    let (moved, branch): (SmallVec<[Value; 8]>, _) = (bodies.copied().collect(), f.terminator(block));
    let (condition, loc, count) = (f.args(branch)[0], f.nodes[branch].loc, f.insts(block).len());
    f.blocks[block].insts.truncate(count - 1);
    f.blocks[block].insts.extend(moved, &mut f.lists);
    let mut args = ValueList::new();
    for index in 0..f.list(then.args).len() {
        let [a, b] = [then, otherwise].map(|edge| f.list(edge.args)[index]);
        let value = if a == b { a } else { f.append(block, Op::SELECT, f.nodes[a].ty, &[condition, a, b], 0, loc) };
        args.push(value, &mut f.lists);
    }
    f.blocks[block].insts.push(branch, &mut f.lists);
    replace_with_jump(f, block, Edge { target: then.target, args });
    true
}

fn side(f: &Function, cfg: &Cfg, edge: Edge) -> Side {
    let is_short = f.insts(edge.target).len() <= MOST_DWORDS as usize && f.params(edge.target).is_empty();
    match f.blocks[edge.target].edges[..] {
        [onward] if is_short && cfg.preds(edge.target).len() == 1 => (Some(edge.target), onward),
        _ => (None, edge),
    }
}

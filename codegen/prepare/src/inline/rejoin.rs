//! Undoes the packing of arguments and results into dwords.
//!
//! The rules would do that too, but only after the passes that ask where a pointer points or which way a branch goes.

use cranelift_entity::SecondaryMap;
use wavelift_ir::{Function, Op, Substitution, Value, field};

use crate::link::nodes;

/// How many nodes are looked at for each that may be rejoined.
const STEPS: u32 = 48;

/// Whether `op` may be part of passing a value or of naming a callee, and does nothing if it has no use.
pub fn is_packing(op: Op) -> bool {
    matches!(op, Op::SLICE | Op::CONCAT | Op::TRUNC | Op::ZEXT | Op::SEXT | Op::ANYEXT | Op::GLOBAL)
}

/// Replaces each value that only has the bits of another of its type, and removes the packing that is then unused.
pub fn run(f: &mut Function) {
    let mut substitution = Substitution::default();
    for inst in nodes(f).filter(|&inst| is_packing(f.nodes[inst].op) && !f.args(inst).is_empty()) {
        let (ty, mut steps) = (f.nodes[inst].ty, STEPS);
        if let (source, 0) = source(f, inst, 0, ty.bits(), &mut steps)
            && f.nodes[source].ty == ty
        {
            substitution.replace(inst, source);
        }
    }
    substitution.apply(f);

    let mut uses = SecondaryMap::<Value, u32>::new();
    let passed = f.blocks.values().flat_map(|data| &data.edges).flat_map(|edge| f.list(edge.args));
    nodes(f).flat_map(|inst| f.args(inst)).chain(passed).for_each(|&value| uses[value] += 1);
    let is_dead = |op, uses: u32| uses == 0 && is_packing(op);
    let mut dead: Vec<_> = nodes(f).filter(|&inst| is_dead(f.nodes[inst].op, uses[inst])).collect();
    while let Some(inst) = dead.pop() {
        for &arg in f.args(inst) {
            uses[arg] -= 1;
            dead.extend(is_dead(f.nodes[arg].op, uses[arg]).then_some(arg));
        }
    }
    for block in f.blocks.keys() {
        dead.extend(f.insts(block).iter().filter(|&&inst| is_dead(f.nodes[inst].op, uses[inst])).rev());
        f.blocks[block].insts = f.retain(f.blocks[block].insts, |inst| dead.pop_if(|next| *next == inst).is_none());
    }
}

/// The earliest value that holds the `bits` of `value` from `at` upward, and where they start in it.
fn source(f: &Function, value: Value, at: u32, bits: u32, steps: &mut u32) -> (Value, u32) {
    let (node, args) = (&f.nodes[value], f.args(value));
    let (Some(&first), Some(left)) = (args.first(), steps.checked_sub(1)) else { return (value, at) };
    *steps = left;
    let width = f.nodes[first].ty.bits();
    match node.op {
        Op::SLICE => source(f, first, at + field::AT.get(node.imm) as u32, bits, steps),
        Op::TRUNC | Op::ZEXT | Op::SEXT | Op::ANYEXT if node.ty.lanes() == 1 && at + bits <= width => {
            source(f, first, at, bits, steps)
        }
        Op::CONCAT => {
            // Each part that the bits touch must go on where the one before it ends.
            let mut part = |from: u32| {
                let taken = (width - from % width).min(at + bits - from);
                source(f, args[(from / width) as usize], from % width, taken, steps)
            };
            let (whole, start) = part(at);
            let mut later = ((at / width + 1) * width..at + bits).step_by(width as usize);
            if later.all(|from| part(from) == (whole, start + from - at)) { (whole, start) } else { (value, at) }
        }
        _ => (value, at),
    }
}

//! Lets one lane make an atomic update for the whole wave, where all lanes agree on the address and the operand.
//!
//! The memory system serves the lanes of one address one after another. Each lane still gets the old value that it would
//! have got in the order of the lanes.

use wavelift_ir::{AddressSpace, Function, Node, Op, Type, Value, field, reduction};

use super::{Expansion, atomic};
use crate::uniformity::Uniformity;

/// A flat address may be on the stack, where it means another place in each lane.
pub fn is_candidate(node: &Node) -> bool {
    node.op == Op::ATOMIC
        && matches!(atomic::space(node), AddressSpace::GLOBAL | AddressSpace::LOCAL)
        && !field::VOLATILE.is_set(node.imm)
        && matches!(node.ty, Type::I32 | Type::I64)
        && matches!(
            reduction(node.imm),
            Some(Op::IADD | Op::ISUB | Op::XOR | Op::AND | Op::OR | Op::SMIN | Op::SMAX | Op::UMIN | Op::UMAX)
        )
}

pub fn is_wanted(f: &Function, node: &Node, uniformity: &Uniformity) -> bool {
    is_candidate(node) && f.list(node.args).iter().all(|&arg| uniformity.is_always_uniform(arg))
}

pub fn expand(code: &mut Expansion, node: Node, uniformity: &Uniformity, wave_size: u32) -> Value {
    let [address, x] = [0, 1].map(|index| code.operand(node, index));
    if !is_wanted(code.f, &node, uniformity) {
        return code.node(node.op, node.ty, &[address, x], node.imm);
    }
    let op = reduction(node.imm).expect("a candidate is one operation");
    let (always, zero) = (code.f.constant(Type::I1, 1), code.f.constant(Type::I32, 0));
    let lanes = code.node(Op::BALLOT, Type::int(wave_size), &[always], 0);
    let halves = [(Op::MBCNT_LO, 0), (Op::MBCNT_HI, 32)].into_iter().take(wave_size as usize / 32);
    let rank = halves.fold(zero, |below, (count, at)| {
        let half = code.node(Op::SLICE, Type::I32, &[lanes], field::AT.of(at));
        code.apply(count, [half, below])
    });
    let count = code.apply(Op::CTPOP, [lanes]);
    let (total, is_first) = (repeated(code, op, x, count), code.test(Op::EQ, rank, zero));
    let old = code.guarded(is_first, node, &[address, total]).expect("an update has a result");
    let (old, earlier) = (code.apply(Op::READFIRSTLANE, [old]), repeated(code, op, x, rank));
    let updated = code.apply(op, [old, earlier]);
    if earlier == x { code.apply(Op::SELECT, [is_first, old, updated]) } else { updated }
}

/// The operand that does at once what `x` does in `count` updates. If `op` is idempotent, `count` must not be 0.
fn repeated(code: &mut Expansion, op: Op, x: Value, count: Value) -> Value {
    let count = match op {
        Op::IADD | Op::ISUB => count,
        Op::XOR => code.with_constant(Op::AND, count, 1),
        _ => return x,
    };
    let count = code.resize(count, code.type_of(x).bits());
    code.apply(Op::IMUL, [count, x])
}

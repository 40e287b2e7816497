//! Fits lane masks to a wave of 32. Up to here a mask is computed by 64-bit instructions whatever the wave's size, so
//! that no rule or pass has to come in two forms.

use wavelift_ir::{Function, Kind, Op, Result, Type};

use super::describe::place;

/// Each instruction that computes masks, and its 32-bit twin.
const TWINS: [(Op, Op); 10] = [
    (Op::S_MOV_B64, Op::S_MOV_B32),
    (Op::S_AND_B64, Op::S_AND_B32),
    (Op::S_OR_B64, Op::S_OR_B32),
    (Op::S_ANDN2_B64, Op::S_ANDN2_B32),
    (Op::S_AND_SAVEEXEC_B64, Op::S_AND_SAVEEXEC_B32),
    (Op::S_ANDN1_SAVEEXEC_B64, Op::S_ANDN1_SAVEEXEC_B32),
    (Op::S_XOR_B64, Op::S_XOR_B32),
    (Op::S_ORN2_B64, Op::S_ORN2_B32),
    (Op::S_NOT_B64, Op::S_NOT_B32),
    (Op::S_CSELECT_B64, Op::S_CSELECT_B32),
];

pub fn narrow_masks(f: &mut Function) -> Result<()> {
    for value in f.nodes.keys() {
        let node = f.nodes[value];
        if node.ty.kind() == Kind::Mask {
            f.nodes[value].ty = node.ty.with_element_bits(32);
        }
        let is_wide = node.op.info().is_some_and(|info| info.defs.first().is_some_and(|def| def.dwords == 2));
        if !is_wide || !matches!(node.ty.kind(), Kind::Mask | Kind::Exec) {
            continue;
        }
        let twin = TWINS.iter().find(|(wide, _)| *wide == node.op);
        let refusal = || place(f, value).error(format!("`{}` cannot make a mask of 32 lanes", node.op.name()));
        f.nodes[value].op = twin.ok_or_else(refusal)?.1;
        for index in 0..f.args(value).len() {
            if let Some(bits) = f.as_constant(f.args(value)[index]) {
                let (narrow, args) = (f.constant(Type::I32, bits), node.args);
                args.as_mut_slice(&mut f.lists)[index] = narrow;
            }
        }
    }
    Ok(())
}

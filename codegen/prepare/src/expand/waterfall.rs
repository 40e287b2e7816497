//! A buffer access whose resource or scalar offset is divergent. Each round of a loop serves the lanes that agree on them
//! with the first lane that is left.

use wavelift_ir::{Node, Op, Type, Value, field};

use super::Expansion;

/// The uniformity analysis leaves this mark.
pub fn is_wanted(node: &Node) -> bool {
    field::DIVERGENT.is_set(node.imm) && node.op.is_buffer_access()
}

pub fn expand(code: &mut Expansion, node: Node) -> Option<Value> {
    let mut args = code.f.list(node.args).to_vec();
    let (scalars, mut result) = ([args.len() - 3, args.len() - 1], None);
    code.repeat([], |code, []| {
        let agreements = scalars.map(|index| {
            let own = code.apply(Op::FREEZE, [args[index]]);
            args[index] = code.apply(Op::READFIRSTLANE, [own]);
            code.test(Op::EQ, own, args[index])
        });
        let is_served = code.apply(Op::AND, agreements);
        let access = |code: &mut Expansion| code.node(node.op, node.ty, &args, field::DIVERGENT.set(node.imm, 0));
        if node.ty == Type::VOID {
            code.only_if(is_served, access);
        } else {
            let unset = code.f.make(Op::UNDEF, node.ty, &[], 0, node.loc);
            result = Some(code.branch(is_served, |code, is_served| [if is_served { access(code) } else { unset }])[0]);
        }
        ([], code.with_constant(Op::XOR, is_served, 1))
    });
    result
}

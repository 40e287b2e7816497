//! Copies a body to the place of one call.

use cranelift_entity::EntityRef;
use smallvec::SmallVec;
use wavelift_ir::{AddressSpace, Block, Edge, Function, Node, Op, Type, Value, ValueList, field};
use wavelift_isa::convention::STACK_ALIGN;

use crate::edit::{append_jump, edge_to, replace_with_jump};

/// Ends `block` with a jump to a copy of `callee`, and gives the block that this returns to, where `call` is then its
/// result. `outgoing` are the addresses at which the call's arguments go on the stack. New `slots` are in no block.
pub fn run(
    f: &mut Function,
    block: Block,
    call: Value,
    callee: &Function,
    outgoing: &[Value],
    slots: &mut Vec<Value>,
) -> Block {
    let (node, bytes) = (f.nodes[call], callee.attributes.stack_argument_bytes.into());
    let passed = (bytes > 0).then(|| {
        let imm = field::SIZE.of(bytes) | field::SLOT_ALIGN.of(STACK_ALIGN.ilog2().into());
        let slot = f.make(Op::ALLOCA, Type::pointer(AddressSpace::PRIVATE), &[], imm, node.loc);
        outgoing.iter().for_each(|&address| redefine(f, address, Op::SLICE, &[slot]));
        slot
    });
    slots.extend(passed);

    // The copies keep their order, so each number moves by a constant.
    let (first_value, first_block) = (f.nodes.len(), f.blocks.len());
    let moved = |value: &Value| Value::new(first_value + value.index());
    let copy = |f: &mut Function, list| ValueList::from_iter(callee.list(list).iter().map(moved), &mut f.lists);
    for own in callee.nodes.values() {
        let args = copy(f, own.args);
        f.nodes.push(Node { args, ..*own });
    }
    let mut returns = SmallVec::<[Block; 4]>::new();
    for data in callee.blocks.values() {
        let block = f.add_block();
        f.blocks[block].params = copy(f, data.params);
        for edge in &data.edges {
            let args = copy(f, edge.args);
            f.blocks[block].edges.push(Edge { target: Block::new(first_block + edge.target.index()), args });
        }
        for inst in callee.list(data.insts).iter().map(moved) {
            let own = f.nodes[inst];
            match own.op {
                Op::ALLOCA => {
                    slots.push(inst);
                    continue;
                }
                Op::SGPR_ARGUMENT | Op::VGPR_ARGUMENT => redefine(f, inst, Op::SLICE, &[argument(f, call, &own)]),
                Op::STACK_POINTER if !field::TOP.is_set(own.imm) => redefine(f, inst, Op::SLICE, passed.as_slice()),
                Op::RET => returns.push(block),
                _ => {}
            }
            f.blocks[block].insts.push(inst, &mut f.lists);
        }
    }
    append_jump(f, block, edge_to(Block::new(first_block)));
    join_returns(f, call, &returns)
}

/// What `call` passes in the register that `read` names.
fn argument(f: &Function, call: Value, read: &Node) -> Value {
    let (scalars, register) = (field::SCALARS.get(f.nodes[call].imm), field::REGISTER.get(read.imm));
    let position = match read.op {
        Op::SGPR_ARGUMENT => (scalars & ((1 << register) - 1)).count_ones(),
        _ => scalars.count_ones() + register as u32,
    };
    f.args(call)[1 + position as usize]
}

/// The results of a lone `ret` go through no parameters, which would hide where they come from.
fn join_returns(f: &mut Function, call: Value, returns: &[Block]) -> Block {
    let (node, join) = (f.nodes[call], f.add_block());
    let count = if node.ty == Type::VOID { 0 } else { node.ty.dwords() as usize };
    let results: SmallVec<[Value; 8]> = match *returns {
        [only] => f.args(f.terminator(only))[..count].into(),
        _ => (0..count).map(|_| f.add_param(join, Type::I32, node.loc)).collect(),
    };
    for &block in returns {
        let args = if f.params(join).is_empty() { ValueList::new() } else { f.nodes[f.terminator(block)].args };
        replace_with_jump(f, block, Edge { target: join, args });
    }
    redefine(f, call, if count == 1 { Op::SLICE } else { Op::CONCAT }, &results);
    join
}

fn redefine(f: &mut Function, value: Value, op: Op, args: &[Value]) {
    f.nodes[value] = Node { op, args: ValueList::from_slice(args, &mut f.lists), imm: 0, ..f.nodes[value] };
}

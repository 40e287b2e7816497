//! Erases pointers to integers, and notes what the kernel reads of its launch.

use wavelift_ir::{Function, Kind, Node, Op, Type, Value, ValueList, field};

pub fn run(f: &mut Function) {
    (f.resources.implicit_args, f.resources.last_workitem_axis) = (false, 0);
    // No rule needs the promises of an address or of its scaled index, and they would keep equal addresses apart.
    for node in f.nodes.values_mut() {
        if node.ty.kind() == Kind::Pointer {
            node.ty = Type::int(node.ty.element_bits()).with_lanes(node.ty.lanes());
            if node.op == Op::PTRADD {
                (node.op, node.imm) = (Op::IADD, 0);
            }
        } else if node.op == Op::IMUL && node.ty == Type::I64 {
            node.imm = 0;
        }
    }
    let mut segment = None;
    for block in f.blocks.keys() {
        for index in 0..f.insts(block).len() {
            let inst = f.insts(block)[index];
            match f.nodes[inst] {
                Node { op: Op::WORKITEM_ID, imm, .. } => {
                    f.resources.last_workitem_axis = f.resources.last_workitem_axis.max(field::AXIS.get(imm) as u8);
                }
                node @ Node { op: Op::LDS_KERNEL_ID, .. } => {
                    let id = f.constant(Type::I32, f.attributes.lds_kernel_id.unwrap_or_default().into());
                    f.nodes[inst] = Node { op: Op::SLICE, args: ValueList::from_slice(&[id], &mut f.lists), ..node };
                }
                node @ Node { op: Op::LDS_SIZE, .. } if !f.attributes.is_callable => {
                    let size = f.constant(node.ty, f.resources.lds_bytes.into());
                    f.nodes[inst] = Node { op: Op::SLICE, args: ValueList::from_slice(&[size], &mut f.lists), ..node };
                }
                Node { op: Op::IMPLICIT_ARGS, .. } => lower_implicit_args(f, inst, &mut segment),
                _ => {}
            }
        }
    }
    if let Some(segment) = segment {
        f.resources.implicit_args = true;
        f.blocks[wavelift_ir::Block::ENTRY].insts.insert(0, segment, &mut f.lists);
    }
}

fn lower_implicit_args(f: &mut Function, inst: Value, segment: &mut Option<Value>) {
    let segment = *segment.get_or_insert_with(|| f.make(Op::KERNARG_SEGMENT, Type::I64, &[], 0, f.loc));
    let offset = f.constant(Type::I64, f.hidden_arguments_offset().into());
    let args = ValueList::from_slice(&[segment, offset], &mut f.lists);
    f.nodes[inst] = Node { op: Op::IADD, args, imm: field::NUW.mask() | field::INBOUNDS.mask(), ..f.nodes[inst] };
}

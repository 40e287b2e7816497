//! The types of generic operations: the classes of `rules/ir/ops.isle`, and the widths that they cannot express.

use super::{ensure_node, live_nodes};
use crate::{
    AddressSpace, Block, Function, Kind, Node, Op, OpInfo, Result, Stage, Traits, Type, TypeClass, Value, field,
    transposed_bits,
};

/// What the prepare stage removes, beside pointers.
const ONLY_UNPREPARED: &[Op] = &[
    Op::LDS_KERNEL_ID,
    Op::STACK_TOP,
    Op::SET_STACK_TOP,
    Op::FREM,
    Op::MEMMOVE,
    Op::MEMSET,
    Op::PTRADD,
    Op::SPACE_CAST,
    Op::ALLOCA,
    Op::IMPLICIT_ARGS,
];

pub fn check(f: &Function) -> Result<()> {
    for value in live_nodes(f) {
        let node = &f.nodes[value];
        let ensure = |holds, fault| ensure_node(holds, f, value, fault);
        let is_known = node.op.generic().is_some() || node.op.intrinsic().is_some();
        ensure(is_known && !node.op.is(Traits::PSEUDO), "may not be in generic IR")?;
        let has_type = node.ty == Type::VOID || node.ty.is_generic();
        ensure(has_type, "has a type that generic IR lacks, or that is over the limit of 32768 bits")?;
        check_types(f, value)?;
        let is_named = |field: &field::Field| {
            field.values.is_empty() || field.values.get(field.get(node.imm) as usize).is_some_and(|name| *name != "_")
        };
        ensure(node.op.fields().iter().all(is_named), "has a field whose value means nothing")?;
        if f.stage == Stage::Translate {
            super::access::fault(f, value).map_or(Ok(()), |fault| ensure(false, fault))?;
        }
        let is_prepared = node.ty.kind() != Kind::Pointer && !ONLY_UNPREPARED.contains(&node.op);
        ensure(
            is_prepared || f.stage == Stage::Translate,
            "is a pointer or an operation that the prepare stage removes",
        )?;
    }
    let mut later = f.blocks.keys().filter(|block| *block != Block::ENTRY).flat_map(|block| f.insts(block));
    later.try_for_each(|value| ensure_node(f.nodes[*value].op != Op::ALLOCA, f, *value, "must be in the entry block"))
}

/// Checks the operand count and the types of the generic node `value`.
pub fn check_types(f: &Function, value: Value) -> Result<()> {
    let (node, args) = (&f.nodes[value], f.args(value));
    let fits = |info| fits_classes(f, info, node.ty, args) && fits_widths(f, node, args);
    // What these take and give follows the calling convention or their constraints, and is checked with those.
    if matches!(node.op, Op::ASM | Op::RET | Op::CALL)
        || node.op.generic().is_some_and(fits)
        || fills_registers(f, value)
    {
        Ok(())
    } else {
        Err(super::mistyped(f, value))
    }
}

/// Whether `value` is an instruction whose operands and results are numbers that take as many registers as its row says.
#[inline(never)]
pub fn fills_registers(f: &Function, value: Value) -> bool {
    let (node, args) = (&f.nodes[value], f.args(value));
    let fills = |ty: Type, dwords: u8| match dwords {
        0 => ty == Type::I1,
        _ => ty.kind() != Kind::Pointer && ty.bits() >= 8 && ty.dwords() == dwords.into(),
    };
    node.op.intrinsic().is_some_and(|info| {
        let rows = |rows: &'static [_]| rows.iter().filter_map(|row| info.sized(row, node.imm)).map(|row| row.dwords);
        let operands = || rows(info.uses).chain(info.reads_m0.then_some(1));
        (if info.defs.is_empty() { node.ty == Type::VOID } else { fills(node.ty, rows(info.defs).sum()) }
            || node.ty == Type::I1 && info.defs.last().is_some_and(|result| result.dwords == 0))
            && args.len() == operands().count()
            && args.iter().zip(operands()).all(|(arg, dwords)| fills(f.nodes[*arg].ty, dwords))
    })
}

#[inline]
fn fits_classes(f: &Function, info: &OpInfo, own: Type, args: &[Value]) -> bool {
    let mut second = None;
    let mut fits = |class, ty: Type| {
        let mut is_second = || ty.lanes() == own.lanes() && *second.get_or_insert(ty) == ty;
        match class {
            TypeClass::Void => ty == Type::VOID,
            TypeClass::Int => ty.kind() == Kind::Int,
            TypeClass::Float => ty.is_float(),
            TypeClass::Any | TypeClass::Bits => ty != Type::VOID,
            TypeClass::Same => ty == own,
            TypeClass::Int2 => ty.kind() == Kind::Int && is_second(),
            TypeClass::Float2 => ty.is_float() && is_second(),
            TypeClass::Any2 => matches!(ty.kind(), Kind::Int | Kind::Pointer) && is_second(),
            TypeClass::Bool => ty.element() == Type::I1,
            TypeClass::Cond => ty == Type::I1 || ty == Type::I1.with_lanes(own.lanes()),
            TypeClass::Address if f.stage == Stage::Translate => is_pointer(ty),
            TypeClass::Address => ty.lanes() == 1 && ty.kind() == Kind::Int,
            TypeClass::Position => ty.element() == Type::I32 && ty.lanes() <= 2,
            TypeClass::I1 => ty == Type::I1,
            TypeClass::I32 => ty == Type::I32,
        }
    };
    let (wanted, last) = (info.operands.len(), info.operands.len().saturating_sub(1));
    (args.len() == wanted || args.len() > wanted && info.traits.has(Traits::VARIADIC))
        && (0..args.len() + 1).all(|index| {
            let operand = |index: usize| (info.operands[index.min(last)], f.nodes[args[index]].ty);
            let (class, ty) = index.checked_sub(1).map_or((info.result, own), operand);
            fits(class, ty)
        })
}

#[inline]
fn fits_widths(f: &Function, node: &Node, args: &[Value]) -> bool {
    let (own, arg) = (node.ty, |index: usize| f.nodes[args[index]].ty);
    let lies_within = |part: Type, whole: Type| field::AT.get(node.imm) + u64::from(part.bits()) <= whole.bits().into();
    let addresses = |address: Type| {
        let space = AddressSpace(field::SPACE.get(node.imm) as u8);
        let is_lowered = space.is_fat() || space == AddressSpace::CONSTANT32;
        address == Type::pointer(space) || address == Type::int(space.bits()) && !is_lowered
    };
    match node.op {
        Op::CONST => own.lanes() == 1 && own.bits() <= 64 && node.imm <= own.ones(),
        Op::SLICE => lies_within(own, arg(0)),
        Op::INSERT => lies_within(arg(1), own),
        Op::CONCAT => {
            let width = arg(0).bits();
            (1..args.len()).all(|index| arg(index).bits() == width)
                && width as usize * args.len() == own.bits() as usize
        }
        Op::TRUNC | Op::FPTRUNC => own.bits() < arg(0).bits(),
        Op::ZEXT | Op::SEXT | Op::ANYEXT | Op::FPEXT => own.bits() > arg(0).bits(),
        Op::BSWAP => own.element_bits().is_multiple_of(16),
        Op::FEXPONENT => own.element() == Type::I32,
        Op::HW_TRIG_PREOP => own == Type::F64,
        Op::HW_PACK_TOWARD_ZERO => arg(0) == Type::F32,
        Op::APERTURE => {
            matches!(AddressSpace(field::SPACE.get(node.imm) as u8), AddressSpace::LOCAL | AddressSpace::PRIVATE)
        }
        Op::MEMMOVE | Op::MEMSET => {
            arg(2).kind() == Kind::Int && arg(2).lanes() == 1 && (node.op == Op::MEMMOVE || arg(1) == Type::I8)
        }
        Op::WAVE_REDUCE => {
            crate::reduction(node.imm).is_some() && suits_update(node) && own.lanes() == 1 && own.bits() <= 64
        }
        Op::SET_INACTIVE => own != Type::I1,
        Op::KEEP_LANES => f.attributes.shader.is_some() && f.stage > Stage::Translate,
        Op::LAUNCHED_LIVE => f.interface.whole_quads,
        Op::BALLOT => own == Type::I32 || own == Type::I64,
        Op::PTRADD => is_pointer(own) && arg(1) == Type::int(own.space().offset_bits()),
        Op::SPACE_CAST => is_pointer(own) && is_pointer(arg(0)),
        Op::ALLOCA => own == Type::pointer(AddressSpace::PRIVATE),
        Op::STACK_TOP => own == Type::pointer(AddressSpace::PRIVATE) || own == Type::I32 && f.stage > Stage::Translate,
        Op::SET_STACK_TOP => {
            arg(0) == Type::pointer(AddressSpace::PRIVATE) || arg(0) == Type::I32 && f.stage > Stage::Translate
        }
        Op::DISPATCH_ID => own == Type::I64,
        Op::IMPLICIT_ARGS | Op::KERNARG_SEGMENT | Op::DISPATCH_PACKET | Op::QUEUE => {
            own == Type::pointer(AddressSpace::CONSTANT) || own == Type::I64 && f.stage > Stage::Translate
        }
        Op::LOAD | Op::LOAD_IF | Op::CMPXCHG => addresses(arg(0)),
        Op::LOAD_TRANSPOSED => addresses(arg(0)) && suits_transposition(node),
        Op::STORE | Op::STORE_IF => addresses(arg(1)),
        Op::ATOMIC => addresses(arg(0)) && suits_update(node),
        Op::LOAD_TO_LDS => {
            let space = AddressSpace(field::SPACE.get(node.imm) as u8);
            addresses(arg(0)) && matches!(space, AddressSpace::GLOBAL | AddressSpace::FAT) && is_in_lds(arg(1))
        }
        op if op.is_buffer_access() => {
            arg(args.len() - 3).bits() == 128
                && match op {
                    Op::BUFFER_LOAD => suits_conversion(node, own),
                    Op::BUFFER_STORE => suits_conversion(node, arg(0)),
                    Op::BUFFER_ATOMIC => suits_update(node),
                    Op::BUFFER_LOAD_TO_LDS => is_in_lds(arg(0)),
                    _ => true,
                }
        }
        Op::WORKITEM_ID | Op::WORKGROUP_ID => field::AXIS.get(node.imm) < 3,
        Op::BRIF => arg(0) == Type::I1,
        Op::SWITCH => {
            let is_case = |case: &Value| f.nodes[*case].op == Op::CONST && f.nodes[*case].ty == arg(0);
            arg(0).kind() == Kind::Int && arg(0).lanes() == 1 && args[1..].iter().all(is_case)
        }
        _ => true,
    }
}

/// Global memory gives a lane eight elements, or in a wave of 64 four.
fn suits_transposition(node: &Node) -> bool {
    let sizes: &[u32] = match (AddressSpace(field::SPACE.get(node.imm) as u8), transposed_bits(node.imm)) {
        (AddressSpace::LOCAL, 6) => &[96],
        (AddressSpace::LOCAL, _) => &[64],
        (AddressSpace::GLOBAL, 8) => &[64, 32],
        (AddressSpace::GLOBAL, 16) => &[128, 64],
        _ => &[],
    };
    node.ty.kind() != Kind::Pointer && sizes.contains(&node.ty.bits())
}

fn is_in_lds(address: Type) -> bool {
    address == Type::pointer(AddressSpace::LOCAL) || address == Type::I32
}

/// A format has up to four components, and each becomes 16 or 32 bits.
fn suits_conversion(node: &Node, data: Type) -> bool {
    let has_components = data.lanes() <= 4 && matches!(data.element_bits(), 16 | 32);
    match field::CONVERSION.values.get(field::CONVERSION.get(node.imm) as usize) {
        Some(&"typed") => has_components,
        Some(&name) => (name == "raw" || has_components) && !field::DATA_FORMAT.is_set(node.imm),
        None => false,
    }
}

fn suits_update(node: &Node) -> bool {
    match field::RMW.values.get(field::RMW.get(node.imm) as usize) {
        Some(&"xchg") => true,
        Some(name) => node.ty.is_float() == name.starts_with('f') && node.ty.kind() != Kind::Pointer,
        None => false,
    }
}

fn is_pointer(ty: Type) -> bool {
    ty.kind() == Kind::Pointer && ty.lanes() == 1
}

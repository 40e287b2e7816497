//! Machine IR against the operand constraints of `rules/isa/`, and allocated code against its blocks.

use wavelift_isa::field::{IDXEN, OFFEN};
use wavelift_isa::{Accepts, Format, Info, Operand, OperandInfo, Slot};

use super::{ensure, ensure_node, live_nodes, mistyped};
use crate::{Block, Function, Kind, Op, Result, Stage, Type, Value, field};

pub fn check(f: &Function) -> Result<()> {
    for value in live_nodes(f) {
        let node = &f.nodes[value];
        let is_typed = node.ty == Type::VOID || node.ty.is_machine() || node.op == Op::CONST;
        let fits = match node.op.opcode() {
            Some(opcode) => fits_instruction(f, opcode.info(), value),
            None => fits_pseudo(f, value)
                .ok_or_else(|| node.loc.error(format!("`{:?}` may not be in machine IR", node.op)))?,
        };
        if !is_typed || !fits {
            return Err(mistyped(f, value));
        }
    }
    f.blocks.keys().try_for_each(|block| check_order(f, block))
}

fn fits_instruction(f: &Function, info: &Info, value: Value) -> bool {
    let (ty, args) = (f.nodes[value].ty, f.args(value));
    let sized = |row: &OperandInfo| info.sized(row, f.nodes[value].imm);
    let result_fits = match info.defs.first() {
        Some(def) => sized(def).is_some_and(|def| holds(&def, ty)),
        None => ty == Type::VOID || ty == Type::EXEC || ty == Type::SCC && info.writes_scc,
    };
    let operands = || info.uses.iter().zip(args);
    // Beside a scalar base, the vector part of an address is a 32-bit offset.
    let has_base =
        operands().any(|(operand, arg)| operand.slot == Slot::Base && operand.optional && f.nodes[*arg].op != Op::OFF);
    let fits = |(operand, arg): (&OperandInfo, &Value)| match operand.slot {
        Slot::Address if has_base => accepts(f, &OperandInfo { dwords: 1, ..*operand }, *arg),
        Slot::Address if info.format == Format::Mubuf && f.nodes[*arg].op != Op::OFF => {
            let dwords = [OFFEN, IDXEN].map(|part| part.get(f.nodes[value].imm) as u8).into_iter().sum();
            dwords != 0 && accepts(f, &OperandInfo { dwords, ..*operand }, *arg)
        }
        _ => sized(operand).map_or(f.nodes[*arg].op == Op::OFF, |operand| accepts(f, &operand, *arg)),
    };
    result_fits && args.len() == info.uses.len() && operands().all(fits)
}

fn accepts(f: &Function, operand: &OperandInfo, value: Value) -> bool {
    let node = &f.nodes[value];
    match (node.op, operand.accepts) {
        (Op::OFF, _) => operand.optional,
        (Op::CONST, Accepts::SgprOrConstant | Accepts::Source) => {
            operand.is_inline(node.imm) || operand.literal(node.imm).is_some()
        }
        (Op::CONST, Accepts::SgprOrInline | Accepts::VgprOrAgprOrInline) => operand.is_inline(node.imm),
        (Op::CONST, accepts) => accepts == Accepts::Literal,
        _ => holds(operand, node.ty),
    }
}

/// Whether a value of type `ty` is in the registers that `operand` takes. A mask is also one SGPR or two.
fn holds(operand: &OperandInfo, ty: Type) -> bool {
    use Accepts::*;
    let dwords = if operand.dwords == 0 { Type::MASK.dwords() } else { operand.dwords.into() };
    match ty.kind() {
        Kind::Sgpr | Kind::Mask | Kind::Exec => {
            matches!(operand.accepts, Sgpr | SgprOrConstant | SgprOrInline | Source | Mask | Vcc)
                && (ty.dwords() == dwords || ty == Type::MASK && dwords == 1 && operand.accepts != Source)
        }
        Kind::Vgpr => {
            matches!(operand.accepts, Vgpr | VgprOrAgpr | VgprOrAgprOrInline | Agpr | Source)
                && (ty.dwords() == dwords || ty == Type::MASK && dwords == 1 && operand.accepts != Source)
        }
        Kind::Scc => operand.accepts == Scc,
        _ => false,
    }
}

/// Whether a node that is no instruction is well typed, or nothing if its operation has no place in machine IR.
fn fits_pseudo(f: &Function, value: Value) -> Option<bool> {
    let (node, args) = (&f.nodes[value], f.args(value));
    let (own, ty) = (node.ty, |value: &Value| f.nodes[*value].ty);
    let in_registers = |ty: Type| matches!(ty.kind(), Kind::Sgpr | Kind::Vgpr | Kind::Mask);
    let same_bank = |part: &Value| {
        in_registers(own) && in_registers(ty(part)) && (ty(part).kind() == Kind::Vgpr) == (own.kind() == Kind::Vgpr)
    };
    let producer = || args.first().filter(|_| args.len() == 1).and_then(|arg| f.nodes[*arg].op.info());
    Some(match node.op {
        Op::CONST | Op::UNDEF | Op::EXEC | Op::OFF | Op::SHARED_BASE | Op::PRIVATE_BASE => args.is_empty(),
        Op::PARAM | Op::INPUT => args.is_empty() && in_registers(own),
        Op::COLLECT => {
            args.iter().all(same_bank) && args.iter().map(|part| ty(part).dwords()).sum::<u32>() == own.dwords()
        }
        Op::SPLIT => {
            let (first, count) = (field::FIRST.get(node.imm) as u32, field::COUNT.get(node.imm) as u32);
            matches!(args, [whole] if same_bank(whole) && count == own.dwords() && first + count <= ty(whole).dwords())
        }
        Op::SECOND => producer().and_then(|info| info.defs.get(1)).is_some_and(|def| holds(def, own)),
        Op::SCC => producer().is_some_and(|info| info.writes_scc) && own == Type::SCC,
        Op::BRIF if field::DIVERGENT.is_set(node.imm) && f.stage >= Stage::Linearize => return None,
        Op::BRIF => {
            let wanted = if field::DIVERGENT.is_set(node.imm) { Type::MASK } else { Type::SCC };
            own == Type::VOID && matches!(args, [condition] if ty(condition) == wanted)
        }
        Op::SET_M0 => {
            own == Type::VOID && matches!(args, [x] if ty(x) == Type::sgprs(1) || f.nodes[*x].op == Op::CONST)
        }
        Op::BRANCH_IF_NO_LANES if f.stage < Stage::Linearize => return None,
        Op::LAUNCHED_LIVE => f.interface.whole_quads && args.is_empty() && own == Type::MASK,
        Op::KEEP_LANES | Op::ANY_IN_QUAD => {
            let (is_allowed, result) = if node.op == Op::KEEP_LANES {
                (f.attributes.shader.is_some(), Type::VOID)
            } else {
                (true, Type::MASK)
            };
            is_allowed && own == result && matches!(args, [mask] if ty(mask) == Type::MASK)
        }
        Op::WHOLE_WAVE => matches!(args, [operand] if ty(operand) == own && in_registers(own)),
        Op::INTO_WAVE => matches!(args, [operand] if ty(operand) == own && own.kind() == Kind::Vgpr),
        Op::SET_INACTIVE => {
            let fits = |other: &Value| ty(other) == own || f.nodes[*other].op == Op::CONST;
            own == Type::vgprs(1) && matches!(args, [active, other] if ty(active) == own && fits(other))
        }
        op if op.is_linkage() || op.is_assembly() || op == Op::RET => true,
        Op::JUMP | Op::BRANCH_IF_NO_LANES | Op::SCHED_BARRIER | Op::SCHED_GROUP => args.is_empty() && own == Type::VOID,
        _ => return None,
    })
}

/// Inputs open the entry block, projections follow their instruction, and SCC lasts until its last use.
fn check_order(f: &Function, block: Block) -> Result<()> {
    let (mut instruction, mut scc) = (None, None);
    for &value in f.insts(block) {
        let (node, args) = (&f.nodes[value], f.args(value));
        let ensure = |holds, fault| ensure_node(holds, f, value, fault);
        let is_lost = |arg: &Value| f.nodes[*arg].ty == Type::SCC && Some(*arg) != scc;
        match node.op {
            op if op.is_input() => ensure(block == Block::ENTRY && instruction.is_none(), "must open the entry block")?,
            Op::SECOND | Op::SCC => ensure(Some(args[0]) == instruction, "must follow its instruction")?,
            _ => {
                ensure(!args.iter().any(is_lost), "reads an SCC that has been overwritten, or is from another block")?;
                instruction = Some(value);
            }
        }
        if node.ty == Type::SCC || node.op.clobbers_scc() || node.op.info().is_some_and(|info| info.writes_scc) {
            scc = Some(value);
        }
    }
    let data = &f.blocks[block];
    let is_vector = |param: &Value| f.nodes[*param].ty.kind() == Kind::Vgpr;
    let is_parted = !f.params(block).iter().any(is_vector) && f.list(data.lane_params).iter().all(is_vector);
    ensure(is_parted || f.stage < Stage::Linearize, f.loc, || {
        format!("{block} must have its VGPR parameters, and no others, in `lanes`")
    })
}

/// Blocks cover the code in order, and branches lead to blocks.
pub fn check_code(f: &Function) -> Result<()> {
    let mut end = 0;
    for (block, data) in &f.blocks {
        ensure(data.code.start == end && data.code.end >= end, f.loc, || {
            format!("{block} does not follow the block before it")
        })?;
        end = data.code.end;
    }
    ensure(end as usize == f.code.len(), f.loc, || "the blocks do not cover the code".into())?;
    for inst in &f.code {
        let is_astray =
            |operand: &Operand| matches!(operand, Operand::Label(block) if *block as usize >= f.blocks.len());
        ensure(!inst.uses.iter().any(is_astray), f.loc, || {
            format!("`{}` leads to a block that does not exist", inst.opcode.info().name)
        })?;
    }
    Ok(())
}

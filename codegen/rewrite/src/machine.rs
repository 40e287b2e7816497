//! What happens as a machine node enters the e-graph: its operands are selected, `fold` runs, and the operands are
//! brought to where the instruction can read them.

use wavelift_ir::{Kind, Op, Traits, Type, Value, field};
use wavelift_isa::{Accepts, Form, Opcode, OperandInfo, ValueKind, field as modifier};

use crate::egraph::{EGraph, Many, Node, Operands, with_operands};
use crate::graph::Graph;
use crate::operands::Modifiers;
use crate::rules;

impl EGraph {
    /// The node for an instruction or a pseudo operation, whose operands may still be generic.
    #[inline(always)]
    pub fn add_machine(&mut self, op: Op, args: &[Value], imm: u64) -> Value {
        match op.opcode() {
            Some(opcode) => with_operands!(args, |args| self.instruction(opcode, args, imm)),
            None => with_operands!(args, |args| self.pseudo(op, args, imm)),
        }
    }

    #[inline(never)]
    fn instruction(&mut self, opcode: Opcode, mut args: impl Operands, imm: u64) -> Value {
        args.as_mut().iter_mut().for_each(|arg| *arg = self.select(*arg));
        let info = opcode.info();
        if info.intrinsic && (info.reads_m0 || args.as_ref().len() < info.uses.len()) {
            let mut complete = Many::from_slice(args.as_ref());
            self.complete_operands(info, &mut complete, imm);
            return self.complete_instruction(opcode, complete, imm);
        }
        self.complete_instruction(opcode, args, imm)
    }

    #[inline]
    fn complete_instruction(&mut self, opcode: Opcode, mut args: impl Operands, imm: u64) -> Value {
        let (op, info) = (Op::from(opcode), opcode.info());
        let result = info.defs.first().and_then(|row| info.sized(row, imm));
        let ty = result.as_ref().map_or(if info.writes_scc { Type::SCC } else { Type::VOID }, result_type);
        if self.sets.fold {
            let candidate = self.push_unlinked(op, ty, args.as_ref(), imm);
            let folded = self.nested(op, |graph| rules::fold(graph, candidate).unwrap_or(candidate));
            if folded != candidate {
                return folded;
            }
            self.discard(candidate);
        }
        if self.target().encoding(opcode).is_none() {
            return self.refuse(format!("this needs `{}`, which the processor does not have", info.name), ty);
        }
        if let Some(fault) = info.intrinsic.then(|| self.target().graphics_fault(opcode, imm)).flatten() {
            return self.refuse(format!("{fault} is not supported on this processor"), ty);
        }
        self.constrain(opcode, args.as_mut(), imm);
        // What an instruction reads from EXEC or from other lanes depends on where it stands.
        let reads_exec = args.as_ref().iter().any(|&arg| self.op(arg) == Op::EXEC);
        if info.effect || info.form_of(imm).0 == Form::Dpp || reads_exec {
            self.pinned_node(op, ty, args.as_ref(), imm)
        } else {
            self.machine_node(op, ty, args, imm)
        }
    }

    #[inline(never)]
    fn pseudo(&mut self, op: Op, mut operands: impl Operands, imm: u64) -> Value {
        let args = operands.as_mut();
        args.iter_mut().for_each(|arg| *arg = self.select(*arg));
        let ty = match op {
            Op::IN_SGPR => return self.in_bank(args[0], Kind::Sgpr),
            Op::IN_VGPR => return self.in_bank(args[0], Kind::Vgpr),
            Op::IN_MASK => return self.in_bank(args[0], Kind::Mask),
            Op::COLLECT => return self.collect(operands),
            Op::SPLIT => return self.split(args[0], field::FIRST.get(imm) as u32, field::COUNT.get(imm) as u32),
            Op::SET_M0 => {
                self.bank_operands(args, 1);
                return self.pinned_node(op, Type::VOID, args, 0);
            }
            Op::PIN => {
                let Node { op, ty, imm, .. } = self.nodes[args[0]];
                return with_operands!(self.args(args[0]), |args| self.pinned_node(op, ty, &args, imm));
            }
            Op::SECOND => match self.op(args[0]).info().and_then(|info| info.defs.get(1)) {
                Some(second) => result_type(second),
                None => return self.refuse(format!("`{}` has no second result", self.op(args[0]).name()), Type::MASK),
            },
            Op::SCC => Type::SCC,
            Op::EXEC => Type::MASK,
            Op::SHARED_BASE | Op::PRIVATE_BASE => Type::sgprs(2),
            Op::OFF => Type::VOID,
            Op::INPUT => input_type(imm),
            _ => self.ty(args[0]),
        };
        self.machine_node(op, ty, operands, imm)
    }

    /// A pure machine node, exactly as given.
    #[inline(never)]
    pub fn machine_node(&mut self, op: Op, ty: Type, args: impl Operands, imm: u64) -> Value {
        let args = args.as_ref();
        if let Some(value) = self.find_or_claim(op, ty, args, imm) {
            self.nodes[value].chosen = value.into();
            return value;
        }
        let node = Node { chosen: self.nodes.next_key().into(), ..self.linked(op, ty, args, imm, false) };
        self.nodes.push(node)
    }

    pub fn pinned_node(&mut self, op: Op, ty: Type, args: &[Value], imm: u64) -> Value {
        let value = self.push(op, ty, args, imm, true);
        self.nodes[value].chosen = value.into();
        value
    }

    /// A tuple, in VGPRs if any part is.
    #[inline(never)]
    fn collect(&mut self, mut operands: impl Operands) -> Value {
        let parts = operands.as_mut();
        if let [whole] = parts {
            return *whole;
        }
        let dwords = parts.iter().map(|&part| self.ty(part).dwords()).sum();
        let vector = parts.iter().any(|&part| self.ty(part).kind() == Kind::Vgpr);
        let ty = if vector { Type::vgprs(dwords) } else { Type::sgprs(dwords) };
        parts.iter_mut().for_each(|part| *part = self.in_bank(*part, ty.kind()));
        self.machine_node(Op::COLLECT, ty, operands, 0)
    }

    /// Some dwords of a tuple, from the part that holds them if there is one.
    fn split(&mut self, tuple: Value, first: u32, count: u32) -> Value {
        let Node { op, ty, imm, .. } = self.nodes[tuple];
        match op {
            _ if count >= ty.dwords() => return tuple,
            Op::CONST => return self.constant(Type::I32, imm >> (32 * first)),
            Op::UNDEF => return self.machine_node(op, ty.with_lanes(count), [], 0),
            Op::SPLIT => return self.split(self.args(tuple)[0], first + field::FIRST.get(imm) as u32, count),
            Op::COLLECT => {
                let mut start = 0;
                for &part in self.args(tuple) {
                    let end = start + self.ty(part).dwords();
                    if start <= first && first + count <= end {
                        return self.split(part, first - start, count);
                    }
                    start = end;
                }
            }
            _ => {}
        }
        let range = field::FIRST.of(first.into()) | field::COUNT.of(count.into());
        self.machine_node(Op::SPLIT, ty.with_lanes(count), [tuple], range)
    }

    /// A node of a function that is machine IR already. Source modifiers become operands, as patterns expect them.
    pub fn import_machine(&mut self, op: Op, ty: Type, args: &mut [Value], mut imm: u64) -> Value {
        let uses = op.info().map_or(&[][..], |info| info.uses);
        if op.fields().contains(&modifier::ABS) {
            for (index, (arg, operand)) in args.iter_mut().zip(uses).enumerate() {
                *arg = self.wrap(*arg, Modifiers::of(imm, index), operand, |graph, op, ty, args, imm| {
                    graph.push(op, ty, &args, imm, false)
                });
            }
            imm &= !(modifier::NEG.mask() | modifier::ABS.mask());
        }
        let reads_lanes = ty.kind() == Kind::Sgpr
            && op.opcode().is_some()
            && args.iter().any(|&arg| self.ty(arg).kind() == Kind::Vgpr);
        let pinned = op.is(Traits::EFFECT) || reads_lanes || args.iter().any(|&arg| self.op(arg) == Op::EXEC);
        self.push(op, ty, args, imm, pinned)
    }

    /// An instruction that generic IR names, with its results in one tuple.
    pub fn select_intrinsic(&mut self, value: Value) -> Value {
        let Node { op, ty, imm, .. } = self.nodes[value];
        let mut args = Many::from_slice(self.args(value));
        for (arg, row) in args.iter_mut().zip(op.intrinsic().map_or(&[][..], |info| info.uses)) {
            let is_float = self.ty(*arg).is_float() && self.ty(*arg).lanes() == 1 && row.kind.is_float();
            *arg = match row.kind {
                _ if row.accepts == Accepts::SgprOrConstant && self.nodes[*arg].known.divergent => {
                    self.add_generic(Op::READFIRSTLANE, self.ty(*arg), &[*arg], 0)
                }
                // Processors differ in what a constant puts in the high half of a pair.
                ValueKind::PackedInt16 | ValueKind::PackedFloat16 => self.in_bank(*arg, Kind::Vgpr),
                _ if is_float && op.fields().contains(&modifier::ABS) => rules::source(self, *arg),
                _ => *arg,
            };
        }
        let first = self.add_machine(op, &args, imm);
        if ty != Type::I1 && self.ty(first).dwords() == ty.dwords() {
            return first;
        }
        let second = self.pseudo(Op::SECOND, [first], 0);
        if ty == Type::I1 { second } else { self.collect([first, second]) }
    }

    /// Builds an imported machine node again, so that `fold` sees it.
    pub fn refold(&mut self, value: Value) -> Value {
        let Node { op, ty, imm, pinned, .. } = self.nodes[value];
        let mut built = self.add_machine(op, &Many::from_slice(self.args(value)), imm);
        if pinned && !self.nodes[built].pinned {
            built = self.pseudo(Op::PIN, [built], 0);
        }
        if ty == Type::MASK { self.in_bank(built, Kind::Mask) } else { built }
    }
}

fn input_type(imm: u64) -> Type {
    match field::INPUT.values[field::INPUT.get(imm) as usize] {
        "workitem_ids" | "workitem_y" | "workitem_z" => Type::vgprs(1),
        "dispatch_packet" | "kernarg_segment" | "queue" | "dispatch_id" => Type::sgprs(2),
        _ => Type::sgprs(1),
    }
}

fn result_type(result: &OperandInfo) -> Type {
    match result.accepts {
        Accepts::Mask | Accepts::Vcc => Type::MASK,
        Accepts::Sgpr | Accepts::SgprOrConstant | Accepts::SgprOrInline => Type::sgprs(result.dwords.into()),
        _ => Type::vgprs(result.dwords.into()),
    }
}

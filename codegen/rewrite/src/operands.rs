//! Brings operands to where an instruction's row says that it can read them. The copies themselves are rules.

use wavelift_ir::{Kind, Op, Type, Value, field};
use wavelift_isa::{Accepts, Feature, Form, Opcode, OperandInfo, ValueKind, field as modifier};

use crate::egraph::{EGraph, Node, with_operands};
use crate::graph::Graph;
use crate::rules;

/// The source modifiers of one operand. The hardware applies `abs` first.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Modifiers {
    neg: bool,
    abs: bool,
}

impl Modifiers {
    /// Those of operand `index` in a modifier word.
    pub fn of(word: u64, index: usize) -> Self {
        Self { neg: modifier::NEG.get(word) >> index & 1 != 0, abs: modifier::ABS.get(word) >> index & 1 != 0 }
    }

    /// Their bits in a modifier word, for operand `index`.
    pub fn word(self, index: usize) -> u64 {
        modifier::NEG.of(u64::from(self.neg) << index) | modifier::ABS.of(u64::from(self.abs) << index)
    }
}

/// The scalar values that a VALU instruction reads, or the literal that a scalar one does.
struct Bus {
    values: [Option<(Value, bool)>; 2],
    room: usize,
    has_literal: bool,
}

impl Bus {
    /// Whether the instruction can read `value` too, from an SGPR or as its one literal.
    fn claim(&mut self, value: Value, is_literal: bool) -> bool {
        let wanted = Some((value, is_literal));
        match self.values[..self.room].iter_mut().find(|held| held.is_none() || **held == wanted) {
            Some(held) if *held == wanted || !(is_literal && self.has_literal) => {
                (*held, self.has_literal) = (wanted, self.has_literal || is_literal);
                true
            }
            _ => false,
        }
    }
}

fn is_mask(operand: &OperandInfo) -> bool {
    matches!(operand.accepts, Accepts::Mask | Accepts::Vcc)
}

/// LLVM takes the constants of these to have 16 bits even in an f32 source, and its assembler cannot spell a literal
/// of 32. Only 0 means the same at both widths, so any other goes in a register.
fn is_mixed(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::VFmaMixF32 | Opcode::VFmaMixloF16 | Opcode::VFmaMixhiF16)
}

impl EGraph {
    /// A class as a value in SGPRs, VGPRs, a mask or SCC. SGPRs and SCC are only for uniform values.
    #[inline]
    pub fn in_bank(&mut self, class: Value, bank: Kind) -> Value {
        let value = self.select(class);
        if self.ty(value).kind() == bank { value } else { self.copy(value, bank) }
    }

    #[inline(never)]
    fn copy(&mut self, value: Value, bank: Kind) -> Value {
        let Node { op, ty, imm, pinned, .. } = self.nodes[value];
        match bank {
            Kind::Sgpr if op == Op::UNDEF => self.machine_node(op, Type::sgprs(ty.dwords()), [], 0),
            Kind::Vgpr if op == Op::UNDEF => self.machine_node(op, Type::vgprs(ty.dwords()), [], 0),
            // A 64-bit scalar instruction gives a mask if it is asked for one.
            Kind::Mask if ty == Type::sgprs(2) && op.opcode().is_some() && !pinned => {
                with_operands!(self.args(value), |args| self.machine_node(op, Type::MASK, args, imm))
            }
            _ => self.nested(op, |graph| match bank {
                Kind::Mask => rules::copy_to_mask(graph, value),
                Kind::Scc => rules::copy_to_scc(graph, value),
                Kind::Sgpr => rules::copy_to_sgpr(graph, value),
                _ => rules::copy_to_vgpr(graph, value),
            }),
        }
    }

    /// Replaces each operand that the instruction cannot read where it is by a copy.
    #[inline(always)]
    pub fn constrain(&mut self, opcode: Opcode, args: &mut [Value], imm: u64) {
        let info = opcode.info();
        if info.commutative && imm == 0 && self.op(args[1]) == Op::CONST && self.ty(args[0]).kind() == Kind::Vgpr {
            args.swap(0, 1);
        }
        let rows = &info.uses[..args.len()];
        let mut bus = Bus { values: [None; 2], room: self.target().constant_bus(opcode) as usize, has_literal: false };
        if let Some(mask) = rows.iter().position(is_mask) {
            args[mask] = self.in_bank(args[mask], Kind::Mask);
            bus.claim(args[mask], false);
        }
        for (index, row) in rows.iter().enumerate() {
            match (self.ty(args[index]).kind(), row.accepts) {
                (Kind::Vgpr, Accepts::Source | Accepts::Vgpr | Accepts::VgprOrAgpr) => {}
                (Kind::Sgpr, Accepts::Sgpr | Accepts::SgprOrConstant | Accepts::SgprOrInline) => {}
                (_, Accepts::Mask | Accepts::Vcc) => {}
                _ => args[index] = self.readable(opcode, args, index, imm, &mut bus),
            }
        }
    }

    /// One operand as the instruction can read it, given what the bus carries for those before it.
    #[inline(never)]
    fn readable(&mut self, opcode: Opcode, args: &[Value], index: usize, imm: u64, bus: &mut Bus) -> Value {
        let (info, given) = (opcode.info(), args[index]);
        let (operand, (value, modifiers)) = (&info.uses[index], self.unwrap(given));
        let Node { op, ty, imm: bits, .. } = self.nodes[value];
        let constant = op == Op::CONST;
        let inline = constant && operand.is_inline(bits) && (bits == 0 || !is_mixed(opcode));
        let bank = match operand.accepts {
            _ if info.form_of(imm).0 == Form::Dpp => Kind::Vgpr,
            Accepts::Source | Accepts::SgprOrConstant | Accepts::SgprOrInline if inline => return given,
            _ if op == Op::OFF || op == Op::EXEC => return given,
            Accepts::Literal | Accepts::Label => return given,
            // A constant that is narrower than the tuple already stands for every element.
            Accepts::VgprOrAgprOrInline if inline && ty.dwords() < operand.dwords.into() => return given,
            Accepts::VgprOrAgprOrInline if let Some(element) = self.repeated_constant(value, operand) => {
                return element;
            }
            Accepts::SgprOrConstant if constant && operand.dwords == 1 && bus.claim(value, true) => return given,
            Accepts::SgprOrConstant if ty == Type::MASK && operand.dwords >= self.target().mask_dwords() => {
                return given;
            }
            Accepts::Sgpr | Accepts::SgprOrConstant | Accepts::SgprOrInline => Kind::Sgpr,
            Accepts::Source if constant && self.takes_literal(opcode, args, index, imm) && bus.claim(value, true) => {
                return given;
            }
            Accepts::Source if ty != Type::MASK && bus.claim(value, false) => Kind::Sgpr,
            Accepts::Scc => Kind::Scc,
            _ => Kind::Vgpr,
        };
        let placed = self.in_bank(value, bank);
        self.wrap(placed, modifiers, operand, Self::machine_node)
    }

    /// The inline constant that every element of a tuple is, if there is one.
    fn repeated_constant(&mut self, tuple: Value, operand: &OperandInfo) -> Option<Value> {
        let step = operand.constant_width() / 32;
        let element = |first: u32| {
            (first..first + step).rev().try_fold(0, |high, index| Some(high << 32 | self.constant_dword(tuple, index)?))
        };
        // A constant for 16-bit elements fills both halves, so its bits are those of a dword only if they are 0.
        let is_whole = |bits| bits == 0 || operand.kind != ValueKind::PackedFloat16;
        let bits = element(0).filter(|&bits| operand.is_inline(bits) && is_whole(bits))?;
        let repeats = (0..operand.dwords.into()).step_by(step as usize).all(|first| element(first) == Some(bits));
        repeats.then(|| self.constant(Type::int(operand.constant_width()), bits))
    }

    /// One dword of a machine value, if it is a constant.
    fn constant_dword(&self, mut value: Value, mut index: u32) -> Option<u64> {
        loop {
            let (Node { op, imm, .. }, mut args) = (self.nodes[value], self.args(value));
            match op {
                Op::CONST => return Some(imm >> (32 * index) & u64::from(u32::MAX)),
                Op::S_MOV_B32 | Op::S_MOV_B64 | Op::V_MOV_B32 | Op::V_MOV_B64 if imm == 0 => {}
                Op::SPLIT => index += field::FIRST.get(imm) as u32,
                Op::COLLECT => {
                    while let Some(rest) = index.checked_sub(self.ty(args[0]).dwords()) {
                        (index, args) = (rest, &args[1..]);
                    }
                }
                _ => return None,
            }
            value = args[0];
        }
    }

    /// On GFX9 only the short encoding has a literal: first, with no modifier, no mask and VGPRs for the rest.
    fn takes_literal(&self, opcode: Opcode, args: &[Value], index: usize, imm: u64) -> bool {
        let (target, info, is_plain) = (self.target(), opcode.info(), |&arg: &Value| self.unwrap(arg).0 == arg);
        let is_short = || {
            (index, imm) == (0, 0)
                && target.has_form(opcode, Form::Short)
                && args.iter().all(is_plain)
                && args[1..].iter().all(|&arg| self.ty(arg).is_machine())
                && !info.defs.iter().any(is_mask)
        };
        // The finish stage gives a multiply-add one of the forms that are made for a literal.
        let has_own_form = || {
            let is_plain_vgpr = |arg: &Value| is_plain(arg) && self.ty(*arg).kind() == Kind::Vgpr;
            (opcode, imm) == (Opcode::VFmaF32, 0)
                && target.has(Feature::HasFmaLiterals)
                && is_plain(&args[index])
                && args.iter().filter(|arg| is_plain_vgpr(arg)).count() == 2
        };
        info.uses[index].dwords == 1
            && !is_mixed(opcode)
            && (target.has(Feature::HasVop3Literals) || is_short() || has_own_form())
    }

    /// An operand without its source modifiers, and those modifiers.
    #[inline(always)]
    pub fn unwrap(&self, mut value: Value) -> (Value, Modifiers) {
        let mut modifiers = Modifiers::default();
        loop {
            match self.op(value) {
                Op::SRC_NEG => modifiers.neg ^= !modifiers.abs,
                Op::SRC_ABS => modifiers.abs = true,
                _ => return (value, modifiers),
            }
            value = self.args(value)[0];
        }
    }

    /// An operand with source modifiers, each a node from `make`.
    #[inline]
    pub fn wrap(
        &mut self,
        mut value: Value,
        modifiers: Modifiers,
        operand: &OperandInfo,
        make: impl Fn(&mut Self, Op, Type, [Value; 1], u64) -> Value,
    ) -> Value {
        for (op, wanted) in [(Op::SRC_ABS, modifiers.abs), (Op::SRC_NEG, modifiers.neg)] {
            if wanted {
                let width = if operand.kind == ValueKind::Float16 { 16 } else { 32 * u64::from(operand.dwords) };
                value = make(self, op, self.ty(value), [value], field::WIDTH.of(width));
            }
        }
        value
    }
}

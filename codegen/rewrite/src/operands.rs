//! Brings operands to where an instruction's row says that it can read them. The copies themselves are rules.

use smallvec::SmallVec;
use wavelift_ir::{Kind, Op, Type, Value, field};
use wavelift_isa::{Accepts, Form, Opcode, OperandInfo, ValueKind, field as modifier};

use crate::egraph::{EGraph, Node};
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

impl EGraph {
    /// A class as a value in SGPRs, VGPRs, a mask or SCC. SGPRs and SCC are only for uniform values.
    #[inline]
    pub fn in_bank(&mut self, class: Value, bank: Kind) -> Value {
        let value = self.select(class);
        if self.ty(value).kind() == bank { value } else { self.copy(value, bank) }
    }

    fn copy(&mut self, value: Value, bank: Kind) -> Value {
        let Node { op, ty, imm, pinned, .. } = self.nodes[value];
        match bank {
            Kind::Sgpr if op == Op::UNDEF => self.machine_node(op, Type::sgprs(ty.dwords()), &[], 0),
            Kind::Vgpr if op == Op::UNDEF => self.machine_node(op, Type::vgprs(ty.dwords()), &[], 0),
            // A 64-bit scalar instruction gives a mask if it is asked for one.
            Kind::Mask if ty == Type::sgprs(2) && op.opcode().is_some() && !pinned => {
                self.machine_node(op, Type::MASK, &SmallVec::<[Value; 4]>::from_slice(self.args(value)), imm)
            }
            Kind::Mask => rules::copy_to_mask(self, value),
            Kind::Scc => rules::copy_to_scc(self, value),
            Kind::Sgpr => rules::copy_to_sgpr(self, value),
            _ => rules::copy_to_vgpr(self, value),
        }
    }

    /// Replaces each operand that the instruction cannot read where it is by a copy.
    pub fn constrain(&mut self, opcode: Opcode, args: &mut [Value], imm: u64) {
        let info = opcode.info();
        if info.commutative && imm == 0 && self.op(args[1]) == Op::CONST && self.ty(args[0]).kind() == Kind::Vgpr {
            args.swap(0, 1);
        }
        let is_mask = |operand: &OperandInfo| matches!(operand.accepts, Accepts::Mask | Accepts::Vcc);
        // The one literal, or for a VALU instruction the one scalar value, that it reads. A mask has first claim.
        let mut scalar = info.uses.iter().position(is_mask).map(|index| args[index]);
        for (index, operand) in info.uses.iter().enumerate() {
            if self.ty(args[index]).kind() == Kind::Vgpr && operand.accepts == Accepts::Source {
                continue;
            }
            let (value, modifiers) = self.unwrap(args[index]);
            let Node { op, ty, imm: bits, .. } = self.nodes[value];
            let constant = op == Op::CONST;
            let inline = constant && operand.is_inline(bits);
            let mut claim = || *scalar.get_or_insert(value) == value;
            let bank = match operand.accepts {
                _ if op == Op::OFF || op == Op::EXEC => continue,
                Accepts::Literal | Accepts::Label => continue,
                Accepts::Source | Accepts::SgprOrConstant | Accepts::SgprOrInline | Accepts::VgprOrAgprOrInline
                    if inline =>
                {
                    continue;
                }
                Accepts::SgprOrConstant if constant && operand.dwords == 1 && claim() => continue,
                Accepts::Sgpr | Accepts::SgprOrConstant | Accepts::SgprOrInline
                    if ty == Type::MASK && operand.dwords == 2 =>
                {
                    continue;
                }
                Accepts::Sgpr | Accepts::SgprOrConstant | Accepts::SgprOrInline => Kind::Sgpr,
                Accepts::Source if ty != Type::MASK && claim() => {
                    // Only the short encoding has a literal: first, with no modifier, no mask and VGPRs for the rest.
                    let short = index == 0 && imm == 0 && operand.dwords == 1 && info.has_form(Form::Short);
                    let plain = |&arg: &Value| self.ty(arg).is_machine() && self.unwrap(arg).0 == arg;
                    if constant
                        && short
                        && value == args[0]
                        && args[1..].iter().all(plain)
                        && !info.defs.iter().any(is_mask)
                    {
                        continue;
                    }
                    Kind::Sgpr
                }
                Accepts::Mask | Accepts::Vcc => Kind::Mask,
                Accepts::Scc => Kind::Scc,
                _ => Kind::Vgpr,
            };
            let placed = self.in_bank(value, bank);
            args[index] = self.wrap(placed, modifiers, operand, Self::machine_node);
        }
    }

    /// An operand without its source modifiers, and those modifiers.
    #[inline]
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
        make: fn(&mut Self, Op, Type, &[Value], u64) -> Value,
    ) -> Value {
        for (op, wanted) in [(Op::SRC_ABS, modifiers.abs), (Op::SRC_NEG, modifiers.neg)] {
            if wanted {
                let width = if operand.kind == ValueKind::Float16 { 16 } else { 32 * u64::from(operand.dwords) };
                value = make(self, op, self.ty(value), &[value], field::WIDTH.of(width));
            }
        }
        value
    }
}

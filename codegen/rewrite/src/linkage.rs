//! Selection for the operations by which functions meet. They stay as they are, and the convention gives their banks.

use smallvec::SmallVec;
use wavelift_ir::{Kind, Op, Type, Value, field};

use crate::egraph::{EGraph, Node};
use crate::graph::Graph;

impl EGraph {
    pub fn select_linkage(&mut self, class: Value) -> Value {
        let Node { op, ty, imm, .. } = self.nodes[class];
        match op {
            Op::CALL => {
                let mut args = SmallVec::<[Value; 16]>::from_slice(self.args(class));
                self.bank_operands(&mut args, 1 + field::SCALARS.get(imm).count_ones() as usize);
                self.pinned_node(op, if ty == Type::VOID { ty } else { Type::vgprs(ty.dwords()) }, &args, imm)
            }
            Op::SET_STACK_POINTER => {
                let mut args = [self.args(class)[0]];
                self.bank_operands(&mut args, 1);
                self.pinned_node(op, ty, &args, imm)
            }
            Op::VGPR_ARGUMENT => self.machine_node(op, Type::vgprs(1), [], imm),
            _ => self.machine_node(op, Type::sgprs(ty.dwords()), [], imm),
        }
    }

    /// Brings the first `scalars` operands to SGPRs and the others to VGPRs. The allocator makes constants in place.
    pub fn bank_operands(&mut self, operands: &mut [Value], scalars: usize) {
        for (index, operand) in operands.iter_mut().enumerate() {
            *operand = self.select(*operand);
            if self.op(*operand) != Op::CONST {
                *operand = self.in_bank(*operand, if index < scalars { Kind::Sgpr } else { Kind::Vgpr });
            }
        }
    }
}

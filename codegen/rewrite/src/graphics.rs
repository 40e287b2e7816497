//! Selection for what no rule sees: instructions that generic IR names without all their operands, and the operations on
//! the set of active lanes, which keep their form until registers are allocated.

use smallvec::SmallVec;
use wavelift_ir::{Kind, Op, Type, Value, field};
use wavelift_isa::Info;

use crate::egraph::{EGraph, Many, Node};
use crate::graph::Graph;

impl EGraph {
    /// Puts a last operand in M0 if the instruction reads that, and adds `off` for those that its modifiers leave out.
    pub fn complete_operands(&mut self, info: &Info, args: &mut Many, imm: u64) {
        let count = info.uses.iter().filter(|row| info.sized(row, imm).is_some()).count();
        if info.reads_m0 && args.len() == count + 1 && args.iter().all(|&arg| self.op(arg) != Op::OFF) {
            self.add_machine(Op::SET_M0, &args[count..], 0);
            args.truncate(count);
        }
        if args.len() < info.uses.len() {
            for (index, _) in info.uses.iter().enumerate().filter(|(_, row)| info.sized(row, imm).is_none()) {
                args.insert(index, self.add_machine(Op::OFF, &[], 0));
            }
        }
    }

    pub fn select_lane_control(&mut self, class: Value) -> Value {
        let Node { op, ty, imm, .. } = self.nodes[class];
        let mut args: SmallVec<[Value; 2]> = self.args(class).into();
        args.iter_mut().for_each(|arg| *arg = self.select(*arg));
        match (op, &args[..]) {
            (Op::LAUNCHED_LIVE, _) => self.machine_node(op, Type::MASK, [], 0),
            (Op::KEEP_LANES | Op::ANY_IN_QUAD, &[condition]) => {
                let mask = self.in_bank(condition, Kind::Mask);
                self.pinned_node(op, if ty == Type::VOID { ty } else { Type::MASK }, &[mask], imm)
            }
            (Op::WHOLE_WAVE, &[value]) if self.op(value) == Op::CONST || self.op(value) == Op::UNDEF => value,
            (Op::SET_INACTIVE, &[active, inactive]) if !ty.is_machine() => self.set_inactive(active, inactive),
            _ => self.pinned_node(op, self.ty(args[0]), &args, imm),
        }
    }

    /// Moves the active lanes to registers of the whole wave, and there sets the others a dword at a time.
    fn set_inactive(&mut self, active: Value, inactive: Value) -> Value {
        let active = self.in_bank(active, Kind::Vgpr);
        let whole = self.pinned_node(Op::INTO_WAVE, self.ty(active), &[active], 0);
        if self.op(inactive) == Op::UNDEF {
            return whole;
        }
        let mut dwords = SmallVec::<[Value; 4]>::new();
        for index in 0..self.ty(whole).dwords() {
            let range = field::FIRST.of(index.into()) | field::COUNT.of(1);
            let [own, mut other] = [whole, inactive].map(|tuple| self.add_machine(Op::SPLIT, &[tuple], range));
            let row = &wavelift_isa::Opcode::VCndmaskB32.info().uses[0];
            if self.op(other) != Op::CONST || !row.is_inline(self.nodes[other].imm) {
                other = self.in_bank(other, Kind::Vgpr);
            }
            dwords.push(self.pinned_node(Op::SET_INACTIVE, Type::vgprs(1), &[own, other], 0));
        }
        self.add_machine(Op::COLLECT, &dwords, 0)
    }
}

//! The instructions that compute lane masks and write EXEC.
//!
//! A saved or gathered mask is exact. A condition or a `mask` parameter is undefined in inactive lanes, so it is only
//! ever used under an exact mask.

use wavelift_ir::{Block, Edge, Function, Loc, Op, Type, Value, ValueList};

/// The lanes in which a mask is set, or those in which it is clear.
#[derive(Clone, Copy)]
pub struct Condition {
    pub mask: Value,
    pub holds: bool,
}

impl Condition {
    pub fn inverse(self) -> Self {
        Self { holds: !self.holds, ..self }
    }
}

/// Appends to one block.
pub struct MaskCode<'a> {
    pub f: &'a mut Function,
    block: Block,
}

impl<'a> MaskCode<'a> {
    pub fn new(f: &'a mut Function, block: Block) -> Self {
        Self { f, block }
    }

    pub fn undefined(&mut self) -> Value {
        self.f.make(Op::UNDEF, Type::MASK, &[], 0, Loc::NONE)
    }

    /// Leaves SCC alone.
    pub fn no_lanes(&mut self) -> Value {
        let zero = self.f.constant(Type::I64, 0);
        self.append(Op::S_MOV_B64, Type::MASK, &[zero])
    }

    /// Leaves SCC alone.
    pub fn copy_exec(&mut self) -> Value {
        let exec = self.exec();
        self.append(Op::S_MOV_B64, Type::MASK, &[exec])
    }

    pub fn set_exec(&mut self, lanes: Value) {
        self.append(Op::S_MOV_B64, Type::EXEC, &[lanes]);
    }

    pub fn set_exec_where(&mut self, lanes: Value, condition: Condition) {
        self.restrict(Type::EXEC, lanes, condition);
    }

    /// Keeps only the lanes of `condition` active, and if asked gives those that were.
    pub fn narrow_exec(&mut self, condition: Condition, save: bool) -> Option<Value> {
        if save {
            let op = if condition.holds { Op::S_AND_SAVEEXEC_B64 } else { Op::S_ANDN1_SAVEEXEC_B64 };
            return Some(self.append(op, Type::MASK, &[condition.mask]));
        }
        let exec = self.exec();
        self.set_exec_where(exec, condition);
        None
    }

    /// `lanes`, and the active ones in which any `condition` holds.
    pub fn add_active_lanes(&mut self, lanes: Value, condition: Option<Condition>) -> Value {
        let exec = self.exec();
        let added = condition.map_or(exec, |condition| self.restrict(Type::MASK, exec, condition));
        self.append(Op::S_OR_B64, Type::MASK, &[lanes, added])
    }

    /// `new` in the active lanes, and `old` in the others.
    pub fn set_active_lanes(&mut self, old: Value, new: Value) -> Value {
        let source = if self.f.nodes[new].op == Op::S_MOV_B64 { self.f.args(new)[0] } else { new };
        let constant = self.f.as_constant(source);
        if constant == Some(u64::MAX) {
            return self.add_active_lanes(old, None);
        }
        let inactive = Condition { mask: self.exec(), holds: false };
        let kept = self.restrict(Type::MASK, old, inactive);
        if constant == Some(0) { kept } else { self.add_active_lanes(kept, Some(Condition { mask: new, holds: true })) }
    }

    pub fn jump(&mut self, edge: Edge) {
        self.append(Op::JUMP, Type::VOID, &[]);
        self.f.blocks[self.block].edges.push(edge);
    }

    pub fn skip_if_no_lanes(&mut self, target: Block, otherwise: Edge) {
        self.append(Op::BRANCH_IF_NO_LANES, Type::VOID, &[]);
        self.f.blocks[self.block].edges.extend([Edge { target, args: ValueList::new() }, otherwise]);
    }

    fn restrict(&mut self, ty: Type, lanes: Value, condition: Condition) -> Value {
        self.append(if condition.holds { Op::S_AND_B64 } else { Op::S_ANDN2_B64 }, ty, &[lanes, condition.mask])
    }

    fn exec(&mut self) -> Value {
        self.f.make(Op::EXEC, Type::MASK, &[], 0, Loc::NONE)
    }

    fn append(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.f.append(self.block, op, ty, args, 0, Loc::NONE)
    }
}

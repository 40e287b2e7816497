//! What the passes read.

use super::{Block, Function, Inst, Operand, OperandData, Tuple, Value};

impl Function {
    #[inline]
    pub(crate) fn dwords(&self, tuple: Tuple) -> &[Value] {
        &self.lists[tuple.range()]
    }

    /// The first dword of an operand.
    #[inline]
    pub(crate) fn first_of(&self, operand: Operand) -> Value {
        self.operands[operand].first
    }

    #[inline(always)]
    pub(crate) fn dwords_of<'a>(&'a self, operand: &'a OperandData) -> &'a [Value] {
        if operand.tuple.width == 1 { std::slice::from_ref(&operand.first) } else { self.dwords(operand.tuple) }
    }

    /// Visits each dword of an operand, after its offset. A lone one takes no loop.
    #[inline(always)]
    pub(crate) fn each_dword(&self, operand: &OperandData, mut visit: impl FnMut(u16, Value)) {
        if operand.tuple.width == 1 {
            return visit(0, operand.first);
        }
        for (offset, &value) in self.dwords(operand.tuple).iter().enumerate() {
            visit(offset as u16, value);
        }
    }

    #[inline]
    pub(crate) fn operands_of(
        &self,
        inst: Inst,
    ) -> impl DoubleEndedIterator<Item = (Operand, &OperandData)> + Clone + use<'_> {
        self.operands_between(inst, inst.next())
    }

    /// The operands of the instructions from `first` up to `end`.
    #[inline(always)]
    pub(crate) fn operands_between(
        &self,
        first: Inst,
        end: Inst,
    ) -> impl DoubleEndedIterator<Item = (Operand, &OperandData)> + Clone + use<'_> {
        let (all, start) = (self.operands.as_values_slice(), self.insts[first].0);
        let own = &all[start as usize..self.insts.get(end).map_or(all.len(), |end| end.0 as usize)];
        own.iter().enumerate().map(move |(index, data)| (Operand(start + index as u32), data))
    }

    #[inline]
    pub(crate) fn clobbers(&self, inst: Inst) -> bool {
        !self.calls.is_empty() && self.calls.binary_search(&inst).is_ok()
    }

    /// Whether an instruction strictly between `start` and `end` clobbers.
    pub(crate) fn clobbers_between(&self, start: Inst, end: Inst) -> bool {
        self.calls.get(self.calls.partition_point(|call| *call <= start)).is_some_and(|call| *call < end)
    }

    /// The widest tuple that `value` is in, and its place there.
    pub(crate) fn group_of(&self, value: Value) -> (&[Value], usize) {
        let data = &self.values[value];
        (self.dwords(self.groups[data.group as usize].tuple), data.offset.into())
    }

    /// Whether `accumulator`, a read of `inst`, has to be copied because another read might overlap it.
    pub(crate) fn is_entangled(&self, inst: Inst, accumulator: Operand) -> bool {
        let own = self.dwords(self.operands[accumulator].tuple);
        let others = self.operands_of(inst).filter(|(operand, data)| *operand != accumulator && data.role.reads());
        // An undefined dword may lie anywhere.
        let has_gap = |dwords: &[Value]| dwords.contains(&Value::UNDEFINED);
        let meets = |other: &[Value]| has_gap(other) || other.iter().any(|value| own.contains(value));
        has_gap(own) || others.map(|(_, data)| self.dwords(data.tuple)).any(meets)
    }

    /// The result of `inst`, if it is a copy. It has no other effect.
    #[inline]
    pub(crate) fn copy_result(&self, inst: Inst) -> Option<Operand> {
        self.operands_of(inst).next().filter(|(_, data)| data.is_copy).map(|(operand, _)| operand.tied_write())
    }

    /// The values of all the operands of `inst`: the parameters of a head, or the arguments of an edge.
    pub(crate) fn values_of(&self, inst: Inst) -> impl Iterator<Item = Value> + use<'_> {
        self.operands_of(inst).flat_map(|(_, operand)| self.dwords_of(operand)).copied()
    }

    /// The parameters of an edge's target, each with its argument.
    pub(crate) fn bindings(&self, edge: Inst, target: Block) -> impl Iterator<Item = (Value, Value)> + use<'_> {
        self.values_of(self.blocks[target].head).zip(self.values_of(edge))
    }

    #[inline]
    pub(crate) fn edges_of(&self, block: Block) -> &[(Inst, Block)] {
        let end = self.blocks.get(Block(block.0 + 1)).map_or(self.edges.len(), |next| next.first_edge as usize);
        &self.edges[self.blocks[block].first_edge as usize..end]
    }

    /// The edge of `block`, if it has just one.
    #[inline]
    pub(crate) fn jump_of(&self, block: Block) -> Option<Inst> {
        if let [(edge, _)] = self.edges_of(block) { Some(*edge) } else { None }
    }

    /// One past the last edge of `block`.
    #[inline]
    pub(crate) fn end_of(&self, block: Block) -> Inst {
        self.blocks.get(Block(block.0 + 1)).map_or(self.insts.next_key(), |next| next.head)
    }

    /// The first edge of `block`, or its end if it has none.
    #[inline]
    pub(crate) fn end_of_body(&self, block: Block) -> Inst {
        Inst(self.end_of(block).0 - self.edges_of(block).len() as u32)
    }

    /// The instructions between the head of `block` and its edges.
    #[inline]
    pub(crate) fn body_of(&self, block: Block) -> impl DoubleEndedIterator<Item = Inst> + use<> {
        (self.blocks[block].head.0 + 1..self.end_of_body(block).0).map(Inst)
    }

    /// The first instruction of `block` that has operands although the block's lanes are not the active ones.
    pub(crate) fn stray_in(&self, block: Block) -> Option<Inst> {
        let data = &self.blocks[block];
        let outside = (data.head.0 + 1..=data.opening.0).chain(data.closing.0..self.end_of_body(block).0);
        outside.map(Inst).find(|inst| self.operands_of(*inst).next().is_some())
    }
}

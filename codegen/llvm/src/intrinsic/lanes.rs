//! Intrinsics that rearrange the lanes of vectors, or access memory for some of them.

use wavelift_ir::{Op, Type, Value};

use super::formula::Formula;
use super::{Call, mistyped};
use crate::aggregate::Leaves;
use crate::kernel::Parser;
use crate::{Result, unsupported};

impl Parser<'_> {
    /// A masked load, store, gather or scatter, as one guarded access for each lane.
    pub(super) fn masked_access(&mut self, call: &Call) -> Result<Option<Value>> {
        // Until LLVM 22 the alignment was an argument, after the pointer.
        let (data, pointer, rest) = match (call.ty, call.args) {
            (Type::VOID, &[data, pointer, ref rest @ ..]) | (_, &[pointer, ref rest @ .., data]) => {
                (data, pointer, rest)
            }
            _ => return mistyped(call.callee),
        };
        let (align, mask) = match *rest {
            [mask] => (call.aligns[usize::from(call.ty == Type::VOID)], mask),
            [align, mask] if let Some(bytes) = self.f.as_constant(align) => (bytes.max(1).trailing_zeros(), mask),
            _ => return mistyped(call.callee),
        };
        let (ty, pointers) = (self.type_of(data), self.type_of(pointer));
        if self.type_of(mask) != Type::I1.with_lanes(ty.lanes()) {
            return mistyped(call.callee);
        }
        if !ty.element_bits().is_multiple_of(8) || pointers.element_bits() > 64 {
            return unsupported(call.callee.loc(), format_args!("a masked access to {ty} through {pointers}"));
        }
        let mut results = Leaves::new();
        for lane in 0..ty.lanes() {
            let own = self.lane_of_each(&[pointer, data, mask], lane, ty.lanes())?;
            let imm = self.place_fields(if call.ty == Type::VOID { Op::STORE } else { Op::LOAD }, own[0], align)?;
            let offset = if pointers.lanes() == 1 { lane * ty.element_bits() / 8 } else { 0 };
            let (address, imm) = self.access_at(own[0], offset.into(), imm);
            if call.ty == Type::VOID {
                self.emit_checked(Op::STORE_IF, call.ty, &[own[1], address, own[2]], imm)?;
            } else {
                let loaded = self.emit_checked(Op::LOAD_IF, ty.element(), &[address, own[2]], imm)?;
                results.push(self.emit(Op::SELECT, ty.element(), &[own[2], loaded, own[1]], 0));
            }
        }
        Ok((call.ty != Type::VOID).then(|| self.concat(ty, &results)))
    }
}

impl Formula<'_, '_> {
    /// A result whose lanes are those at `place` of each lane's number, among the lanes of `vectors` in a row.
    pub fn pick(&mut self, vectors: &[Value], place: impl Fn(u64) -> u64) -> Option<Value> {
        let mut all = Vec::new();
        for &vector in vectors {
            let ty = Some(self.parser.type_of(vector)).filter(|ty| ty.element() == self.ty.element())?;
            all.extend((0..ty.lanes()).map(|lane| (vector, lane)));
        }
        let lanes = (0..self.ty.lanes()).map(|lane| {
            let &(vector, lane) = all.get(usize::try_from(place(lane.into())).ok()?)?;
            Some(self.parser.lane(vector, lane))
        });
        let lanes: Leaves = lanes.collect::<Option<_>>()?;
        Some(self.parser.concat(self.ty, &lanes))
    }

    pub fn reverse(&mut self, vector: [Value; 1]) -> Option<[Value; 1]> {
        let last = u64::from(self.ty.lanes()) - 1;
        Some([self.pick(&vector, |lane| last - lane)?])
    }

    pub fn interleave(&mut self, halves: [Value; 2]) -> Option<[Value; 1]> {
        let half = u64::from(self.ty.lanes()) / 2;
        Some([self.pick(&halves, |lane| lane / 2 + lane % 2 * half)?])
    }

    pub fn deinterleave(&mut self, vector: [Value; 1]) -> Option<[Value; 2]> {
        Some([self.pick(&vector, |lane| 2 * lane)?, self.pick(&vector, |lane| 2 * lane + 1)?])
    }

    pub fn extract_lanes(&mut self, [vector, first]: [Value; 2]) -> Option<[Value; 1]> {
        let first = self.parser.f.as_constant(first)?;
        Some([self.pick(&[vector], |lane| first.saturating_add(lane))?])
    }

    pub fn insert_lanes(&mut self, [vector, part, first]: [Value; 3]) -> Option<[Value; 1]> {
        let (first, [count, inserted]) =
            (self.parser.f.as_constant(first)?, [vector, part].map(|it| u64::from(self.parser.type_of(it).lanes())));
        let place = |lane: u64| lane.checked_sub(first).filter(|own| *own < inserted).map_or(lane, |own| count + own);
        Some([self.pick(&[vector, part], place)?])
    }

    /// Whether `base` plus each lane's number is below `end`, with no overflow.
    pub fn active_lanes(&mut self, [base, end]: [Value; 2]) -> Option<[Value; 1]> {
        let room = self.apply(Op::USUB_SAT, [end, base]);
        // The greatest index is below nothing, so it serves for the lanes whose numbers the type cannot hold.
        let greatest = self.parser.type_of(room).ones();
        let lanes: Leaves = (0..self.ty.lanes())
            .map(|lane| {
                let number = self.like(room, greatest.min(lane.into()) as f64);
                self.test(Op::ULT, number, room)
            })
            .collect();
        Some([self.parser.concat(self.ty, &lanes)])
    }

    pub fn lane_numbers(&mut self, []: [Value; 0]) -> Option<[Value; 1]> {
        let lanes: Leaves =
            (0..self.ty.lanes()).map(|lane| self.parser.uniform(self.ty.element(), lane.into())).collect();
        Some([self.parser.concat(self.ty, &lanes)])
    }
}

//! `memcpy`, `memmove` and `memset`. A short one becomes loads and stores here, so that its stack slots can be promoted.

use wavelift_ir::{Op, Type, Value, field};

use crate::Result;
use crate::aggregate::Leaves;
use crate::kernel::Parser;

/// The most bytes that are moved without a loop.
const INLINE_BYTES: u64 = 256;
/// The most that one instruction moves.
const CHUNK_BYTES: u64 = 16;

impl Parser<'_> {
    /// `aligns` are the logarithms of the operands' alignments.
    pub fn copy(&mut self, op: Op, imm: u64, operands: [Value; 3], aligns: &[u32]) -> Result<()> {
        let ([target, source, count], volatile) = (operands, imm & field::VOLATILE.mask());
        let store = volatile | self.place_fields(Op::STORE, target, aligns[0])?;
        let load = if op == Op::MEMMOVE { volatile | self.place_fields(Op::LOAD, source, aligns[1])? } else { 0 };
        self.emit_checked(op, Type::VOID, &operands, imm)?;
        let Some(count) = self.f.as_constant(count).filter(|count| *count <= INLINE_BYTES) else { return Ok(()) };
        self.insts.pop();
        // All loads come first, since the stores may overlap them.
        let (mut pieces, mut offset) = (Leaves::new(), 0);
        while offset < count {
            let size = 1 << (count - offset).min(CHUNK_BYTES).ilog2();
            let ty = if size < 4 { Type::int(8 * size) } else { Type::I32.with_lanes(size / 4) };
            let piece = if op == Op::MEMMOVE {
                let (address, imm) = self.access_at(source, offset, load);
                self.emit(Op::LOAD, ty, &[address], imm)
            } else {
                let lane = self.concat(ty.element(), &[source; 4][..size.min(4) as usize]);
                self.splat(ty, lane)
            };
            pieces.push((offset, piece));
            offset += u64::from(size);
        }
        for (offset, piece) in pieces {
            let (address, imm) = self.access_at(target, offset, store);
            self.emit(Op::STORE, Type::VOID, &[piece, address], imm);
        }
        Ok(())
    }
}

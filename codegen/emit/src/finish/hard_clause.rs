//! `s_clause`, which keeps other waves from coming between adjacent accesses, so that these share their cache lines.
//!
//! GFX9 finds such runs by itself. A clause may hold only accesses of one kind, and no wait. It affects only speed.

use wavelift_isa::{AccessKind, Format, Inst, Opcode, Operand, Slot, field::SIMM};

use super::with_immediate;

/// The most instructions in a clause.
const LONGEST: usize = 32;

/// The run of accesses that the code so far may end in.
#[derive(Default)]
pub struct HardClause {
    /// The length of the code at its end.
    end: usize,
    count: usize,
}

impl HardClause {
    /// Opens or lengthens a clause, if the last instruction of `code` can join the one before it.
    #[inline]
    pub fn extend(&mut self, code: &mut Vec<Inst>) {
        let last = code.len() - 1;
        let info = code[last].opcode.info();
        if !matches!(info.format, Format::Global | Format::Mubuf | Format::Scratch) || info.reads_m0 {
            return;
        }
        let joins = self.end == last && (1..LONGEST).contains(&self.count) && are_alike(&code[last - 1], &code[last]);
        self.count = if joins { self.count + 1 } else { 1 };
        match self.count {
            1 => {}
            2 => code.insert(last - 1, with_immediate(Opcode::SClause, 1)),
            count => code[last - count] = with_immediate(Opcode::SClause, count as u64 - 1),
        }
        self.end = code.len();
    }
}

/// Whether both load, or both store, near one address.
fn are_alike(first: &Inst, second: &Inst) -> bool {
    let kind = |inst: &Inst| inst.opcode.info().access.map(|access| (access.kind, inst.opcode.info().format));
    let is_plain = matches!(kind(first), Some((AccessKind::Load | AccessKind::Store, _)));
    is_plain && kind(first) == kind(second) && address(first).eq(address(second))
}

fn address(inst: &Inst) -> impl Iterator<Item = Operand> {
    inst.operands().filter(|(_, row)| matches!(row.slot, Slot::Address | Slot::Base)).map(|(operand, _)| operand)
}

/// Whether `code` ends inside a clause.
pub fn is_open(code: &[Inst]) -> bool {
    let mut latest = code.iter().rev().take(LONGEST).zip(0..);
    latest.any(|(inst, after)| inst.opcode == Opcode::SClause && after <= SIMM.get(inst.mods))
}

//! From bytes to an instruction. Every bit must be accounted for.

use super::layout::{self, Bits, Coding, FIRST_VGPR, LITERAL, Layout, OFF, Place};
use super::{InstError, check};
use crate::{Accepts, File, Format, Inst, Opcode, Operand, OperandInfo, Reg, Slot, Target};

/// Operand codes below this are SGPRs or special registers; a few above it are too.
const FIRST_CONSTANT: u16 = 128;

/// The instruction at the start of `code`, and its length in bytes.
pub fn decode(code: &[u8], target: &Target) -> Result<(Inst, usize), InstError> {
    let mut padded = [0; 8];
    let available = code.len().min(8);
    padded[..available].copy_from_slice(&code[..available]);
    let word = u64::from_le_bytes(padded);

    // A layout fits only if it explains every bit, so at most one does.
    let mut error = InstError::Unknown;
    for layout in layout::ALL.into_iter().filter(|layout| layout.may_hold(word)) {
        for opcode in Opcode::ALL.iter().copied().filter(|&opcode| is_named(opcode, layout, word, target)) {
            match (Reader { word, unread: word, bytes: layout.bytes }).inst(opcode, layout) {
                Ok((_, bytes)) if bytes > available => return Err(InstError::Truncated),
                Ok((inst, bytes)) => return check::operands(&inst, target).map(|()| (inst, bytes)),
                Err(failure) => error = failure,
            }
        }
    }
    Err(if available < 4 { InstError::Truncated } else { error })
}

fn is_named(opcode: Opcode, layout: &Layout, word: u64, target: &Target) -> bool {
    let info = opcode.info();
    let Some((first, encoding)) = layout.first_opcode(info).zip(target.encoding(opcode)) else { return false };
    let is_same = u64::from(first + encoding.opcode) << layout.opcode.0 == word & layout.opcode.mask();
    is_same && info.has_form(layout.form) && info.format != Format::Dpp
}

struct Reader {
    word: u64,
    /// The set bits that nothing has explained yet.
    unread: u64,
    bytes: u8,
}

impl Reader {
    fn inst(mut self, opcode: Opcode, layout: &Layout) -> Result<(Inst, usize), InstError> {
        let info = opcode.info();
        let mods = layout.unpack_mods(self.word, info.allowed_mods(layout.form));
        let mut inst = Inst { form: layout.form, mods, ..Inst::new(opcode, &[], &[]) };
        self.unread ^= layout.fixed ^ layout.pack_mods(mods | info.implied_mods());
        self.take(layout.opcode);
        for (index, row) in info.defs.iter().enumerate() {
            inst.defs[index] = self.operand(layout, row, inst.dwords(row))?;
        }
        // Backwards, since the width of an address depends on the base that follows it.
        for (index, row) in info.uses.iter().enumerate().rev() {
            inst.uses[index] = self.operand(layout, row, inst.dwords(row))?;
        }
        let stray = if layout.bytes == 4 { self.unread & u64::from(u32::MAX) } else { self.unread };
        if stray == 0 { Ok((inst, self.bytes.into())) } else { Err(InstError::ReservedBit) }
    }

    fn operand(&mut self, layout: &Layout, row: &OperandInfo, dwords: u8) -> Result<Operand, InstError> {
        let Place { bits, coding, accumulator } = match row.slot {
            Slot::Implicit if row.accepts == Accepts::Vcc => return Ok(Operand::Reg(Reg::VCC)),
            Slot::Implicit => return Ok(Operand::None),
            Slot::Literal => return self.literal(layout, row),
            _ if dwords == 0 => return Ok(Operand::None),
            slot => layout.places[slot as usize].ok_or(InstError::Operand)?,
        };
        let file = match row.accepts {
            Accepts::Sgpr | Accepts::SgprOrConstant | Accepts::SgprOrInline | Accepts::Mask => File::Scalar,
            Accepts::Agpr => File::Accumulator,
            Accepts::VgprOrAgpr | Accepts::VgprOrAgprOrInline if self.flag(accumulator) => File::Accumulator,
            _ => File::Vector,
        };
        let reg = |file, index: u16| Operand::Reg(Reg { file, index: index as u8, dwords });
        Ok(match coding {
            Coding::Vcc => Operand::Reg(Reg::VCC),
            Coding::OrVcc(bit) if !self.flag(bit) => Operand::Reg(Reg::VCC),
            Coding::Enabled(bit) if !self.flag(bit) => Operand::None,
            Coding::OrOff if u64::from(self.take(bits)) == OFF => Operand::None,
            Coding::OrScalar(bit) if !self.flag(bit) => reg(file, self.take(bits)),
            Coding::Register | Coding::OrVcc(_) | Coding::Enabled(_) | Coding::OrOff => reg(file, self.take(bits)),
            Coding::Aligned(shift) => reg(file, self.take(bits) << shift),
            Coding::Relative => Operand::Relative(self.take(bits) as i16),
            Coding::Source | Coding::OrScalar(_) => match self.take(bits) {
                code @ ..FIRST_CONSTANT => reg(File::Scalar, code),
                FIRST_VGPR.. if file == File::Scalar => return Err(InstError::Operand),
                code @ FIRST_VGPR.. => reg(file, code - FIRST_VGPR),
                LITERAL => self.literal(layout, row)?,
                code => row.inline_bits(code).map_or(reg(File::Scalar, code), Operand::Const),
            },
        })
    }

    fn literal(&mut self, layout: &Layout, row: &OperandInfo) -> Result<Operand, InstError> {
        self.bytes = 8;
        let bits = row.literal_bits((self.word >> 32) as u32);
        if layout.bytes == 4 { Ok(Operand::Const(bits)) } else { Err(InstError::Literal) }
    }

    fn flag(&mut self, bit: u8) -> bool {
        self.take(Bits(bit, 1)) != 0
    }

    fn take(&mut self, bits: Bits) -> u16 {
        self.unread &= !bits.mask();
        ((self.word & bits.mask()) >> bits.0) as u16
    }
}

//! From an instruction to its bytes.

use super::layout::{Bits, Coding, FIRST_VGPR, LITERAL, Layout, OFF, Place};
use super::{InstError, check};
use crate::field::ORDERED;
use crate::{Accepts, File, Inst, Operand, OperandInfo, Reg, Slot, Target};

/// The one or two dwords of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoded {
    /// The first dword is the low half.
    pub word: u64,
    /// 4 or 8.
    pub bytes: u8,
}

/// Appends the bytes of an instruction, or refuses an illegal one. A branch needs a [`Operand::Relative`] target.
#[inline]
pub fn encode(inst: &Inst, target: &Target, out: &mut Vec<u8>) -> Result<(), InstError> {
    let Encoded { word, bytes } = Encoded::new(inst, target)?;
    let end = out.len() + usize::from(bytes);
    out.extend_from_slice(&word.to_le_bytes());
    out.truncate(end);
    Ok(())
}

impl Encoded {
    /// Encodes an instruction, or refuses an illegal one.
    pub fn new(inst: &Inst, target: &Target) -> Result<Self, InstError> {
        let info = inst.opcode.info();
        let encoding = target.encoding(inst.opcode).filter(|_| info.has_form(inst.form)).ok_or(InstError::Unknown)?;
        check::operands(inst, target)?;
        let layout = Layout::of(info, inst.form);
        let opcode = layout.first_opcode(info).ok_or(InstError::Unknown)? + encoding.opcode;
        let mut writer =
            Writer { word: layout.fixed | u64::from(opcode) << layout.opcode.0, written: 0, literal: None };

        let (mods, implied) = (inst.mods & !ORDERED.mask(), info.implied_mods());
        if mods | implied != 0 {
            let packed = layout.pack_mods(mods | implied);
            if layout.unpack_mods(packed, info.allowed_mods(inst.form)) != mods & !implied {
                return Err(InstError::Modifier);
            }
            writer.word |= packed;
        }
        for (operand, row) in inst.operands() {
            match (row.slot, operand) {
                (Slot::Implicit, _) => {}
                (Slot::Literal, Operand::Const(bits)) => writer.set_literal(row, bits)?,
                (slot, _) => writer.operand(layout.places[slot as usize].ok_or(InstError::Operand)?, row, operand)?,
            }
        }
        match (writer.literal, layout.bytes) {
            (None, bytes) => Ok(Self { word: writer.word, bytes }),
            (Some(literal), 4) => Ok(Self { word: writer.word | u64::from(literal) << 32, bytes: 8 }),
            _ => Err(InstError::Literal),
        }
    }
}

struct Writer {
    word: u64,
    /// The bits that an operand has settled, and that a later one must agree on.
    written: u64,
    literal: Option<u32>,
}

impl Writer {
    #[inline]
    fn operand(&mut self, place: Place, row: &OperandInfo, operand: Operand) -> Result<(), InstError> {
        if let (Operand::Reg(reg), Accepts::VgprOrAgpr | Accepts::VgprOrAgprOrInline) = (operand, row.accepts) {
            self.put(Bits(place.accumulator, 1), u64::from(reg.file == File::Accumulator))?;
        }
        let value = match (place.coding, operand) {
            (Coding::Source, _) => self.code(row, operand)?,
            (Coding::Register, Operand::Reg(reg)) if reg.file != File::Scalar || row.accepts != Accepts::Source => {
                reg.index.into()
            }
            (Coding::Aligned(bits), Operand::Reg(reg)) => (reg.index >> bits).into(),
            (Coding::OrOff, Operand::Reg(reg)) if u64::from(reg.index) != OFF => reg.index.into(),
            (Coding::OrOff, Operand::None) => OFF,
            (Coding::Register | Coding::Enabled(_), Operand::None) => 0,
            (Coding::Vcc | Coding::OrVcc(_), Operand::Reg(Reg::VCC)) => 0,
            (Coding::Enabled(bit) | Coding::OrVcc(bit), Operand::Reg(reg)) => {
                self.word |= 1 << bit;
                reg.index.into()
            }
            (Coding::OrScalar(bit), _) => {
                let code = self.code(row, operand)?;
                self.word |= u64::from(code < FIRST_VGPR.into()) << bit;
                code % u64::from(FIRST_VGPR)
            }
            (Coding::Relative, Operand::Relative(distance)) => (distance as u16).into(),
            _ => return Err(InstError::Operand),
        };
        self.put(place.bits, value)
    }

    #[inline]
    fn code(&mut self, row: &OperandInfo, operand: Operand) -> Result<u64, InstError> {
        Ok(u64::from(match operand {
            Operand::Reg(Reg { file: File::Scalar, index, .. }) => index.into(),
            Operand::Reg(reg) => FIRST_VGPR + u16::from(reg.index),
            Operand::Const(bits) => match row.inline_code(bits) {
                Some(code) => code,
                None => self.set_literal(row, bits).map(|()| LITERAL)?,
            },
            _ => return Err(InstError::Operand),
        }))
    }

    fn set_literal(&mut self, row: &OperandInfo, bits: u64) -> Result<(), InstError> {
        let literal = row.literal(bits).ok_or(InstError::Literal)?;
        if *self.literal.get_or_insert(literal) == literal { Ok(()) } else { Err(InstError::Literal) }
    }

    #[inline]
    fn put(&mut self, bits: Bits, value: u64) -> Result<(), InstError> {
        if value >> bits.1 != 0 {
            return Err(InstError::Operand);
        }
        if (self.word ^ value << bits.0) & self.written & bits.mask() != 0 {
            return Err(InstError::Disagreement);
        }
        self.word |= value << bits.0;
        self.written |= bits.mask();
        Ok(())
    }
}

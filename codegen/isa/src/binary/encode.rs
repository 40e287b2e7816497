//! From an instruction to its bytes.

use super::layout::{Bits, Coding, FIRST_VGPR, LITERAL, Layout, Layouts, NULL, Place};
use super::{InstError, check};
use crate::field::{DEFERRED, NATIVE, ORDERED};
use crate::inst::HIGH_HALF;
use crate::{Accepts, Feature, File, Form, Inst, Opcode, Operand, OperandInfo, Reg, Slot, Target};

/// The one to four dwords of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoded {
    /// The first dword is the lowest.
    pub word: u128,
    /// 4, 8, 12 or 16.
    pub bytes: u8,
}

/// Appends the bytes of an instruction, or refuses an illegal one. A branch needs a [`Operand::Relative`] target.
#[inline]
pub fn encode(inst: &Inst, target: &Target, out: &mut Vec<u8>) -> Result<(), InstError> {
    Encoded::new(inst, target).map(|encoded| encoded.append_to(out))
}

impl Encoded {
    /// Encodes an instruction, or refuses an illegal one.
    pub fn new(inst: &Inst, target: &Target) -> Result<Self, InstError> {
        let encoding = target.encoding(inst.opcode).filter(|_| target.has_form(inst.opcode, inst.form));
        let encoding = encoding.ok_or(InstError::Unknown)?;
        let layout = Layouts::of(target).get(encoding, inst.form).ok_or(InstError::Unknown)?;
        let number = layout.number(encoding).ok_or(InstError::Unknown)?;
        let (word, literal) = write(inst, layout, target)?;
        let plain = Self { word: word | u128::from(number) << layout.opcode.0, bytes: layout.bytes };
        if literal.is_none() || layout.has_literal { Ok(plain.with(literal)) } else { Err(InstError::Literal) }
    }

    /// Appends its bytes.
    #[inline]
    pub fn append_to(self, out: &mut Vec<u8>) {
        let end = out.len() + usize::from(self.bytes);
        out.extend_from_slice(&self.word.to_le_bytes());
        out.truncate(end);
    }

    #[inline]
    pub(super) fn with(self, literal: Option<u32>) -> Self {
        let Self { word, bytes } = self;
        literal.map_or(self, |literal| Self { word: word | u128::from(literal) << (8 * bytes), bytes: bytes + 4 })
    }
}

/// All the bits of an instruction but its number, and its literal.
#[inline]
pub(super) fn write(inst: &Inst, layout: &Layout, target: &Target) -> Result<(u128, Option<u32>), InstError> {
    let info = inst.opcode.info();
    let mods = inst.mods & !if inst.opcode == Opcode::SWaitcnt { NATIVE.mask() } else { ORDERED.mask() };
    let mods =
        if mods == 0 { 0 } else { mods & !(info.unencoded_mods(target) | DEFERRED.of(info.loads_to_lds().into())) };
    let numbers_halves = layout.form != Form::Full && target.has(Feature::HasRegisterHalves);
    let fixed = layout.fixed_for(info);
    let word = [fixed as u64, (fixed >> 64) as u64];
    let mut writer = Writer { inst, layout, target, numbers_halves, mods, word, written: [0; 2], literal: None };
    for (&operand, row) in inst.defs.iter().zip(info.defs) {
        writer.operand(operand, row)?;
    }
    for (&operand, row) in inst.uses.iter().zip(info.uses) {
        writer.operand(operand, row)?;
    }
    check::whole(inst, target)?;
    if !layout.further_addresses.is_empty() {
        for (&at, vgpr) in layout.further_addresses.iter().zip(inst.image_address(target).skip(1)) {
            writer.put(Bits(at, 8), vgpr.into())?;
        }
    }
    let (mods, mut word) = (writer.mods, u128::from(writer.word[0]) | u128::from(writer.word[1]) << 64);
    let implied = info.implied_mods(inst.form, Some(target));
    if mods | implied != 0 {
        let packed = layout.pack_mods(mods | implied);
        if layout.unpack_mods(packed, info.allowed_mods(inst.form, Some(target))) != mods & !implied {
            return Err(InstError::Modifier);
        }
        word |= packed;
    }
    Ok((word, writer.literal))
}

/// Turns the number of a scalar register into its operand code, or back.
#[inline]
pub(super) fn exchange_null(reg: Reg, target: &Target) -> Reg {
    Reg { index: reg.index ^ u8::from(reg.index & !1 == NULL && target.has(Feature::HasNullRegister)), ..reg }
}

struct Writer<'a> {
    inst: &'a Inst,
    layout: &'a Layout,
    target: &'a Target,
    /// Whether a VGPR's number says which half is meant.
    numbers_halves: bool,
    /// The modifiers that no operand has taken.
    mods: u64,
    /// The low half of the word, and the high one.
    word: [u64; 2],
    /// The bits that an operand has settled, and that a later one must agree on.
    written: [u64; 2],
    literal: Option<u32>,
}

impl Writer<'_> {
    #[inline(always)]
    fn operand(&mut self, mut operand: Operand, row: &OperandInfo) -> Result<(), InstError> {
        check::operand(self.inst, operand, row, self.target)?;
        match &mut operand {
            Operand::Reg(reg) if reg.file == File::Scalar => *reg = exchange_null(*reg, self.target),
            Operand::Reg(reg) if self.numbers_halves && row.is_half() => {
                if reg.index >= HIGH_HALF {
                    return Err(InstError::Register);
                }
                reg.index |= if self.inst.mods & row.high_half() != 0 { HIGH_HALF } else { 0 };
                self.mods &= !row.high_half();
            }
            _ => {}
        }
        match (row.slot, operand) {
            (Slot::Implicit, _) | (Slot::Dst, Operand::None) => Ok(()),
            (Slot::Literal, Operand::Const(bits)) => self.set_literal(row, bits),
            (slot, _) => {
                self.place(self.layout.places[slot as usize].as_ref().ok_or(InstError::Operand)?, row, operand)
            }
        }
    }

    #[inline(always)]
    fn place(&mut self, place: &Place, row: &OperandInfo, operand: Operand) -> Result<(), InstError> {
        if let (Operand::Reg(reg), Accepts::VgprOrAgpr | Accepts::VgprOrAgprOrInline, Some(bit)) =
            (operand, row.accepts, place.accumulator)
        {
            self.put(Bits(bit, 1), u64::from(reg.file == File::Accumulator))?;
        }
        let value = match (place.coding, operand) {
            (Coding::Source, _) => self.code(row, operand)?,
            (Coding::Register, Operand::Reg(reg)) if reg.file != File::Scalar || row.accepts != Accepts::Source => {
                reg.index.into()
            }
            (Coding::Aligned(bits), Operand::Reg(reg)) => (reg.index >> bits).into(),
            (Coding::OrOff(off), Operand::Reg(reg)) if reg.index != off => reg.index.into(),
            (Coding::OrOff(off), Operand::None) => off.into(),
            (Coding::OrZero, Operand::Reg(reg)) => reg.index.into(),
            (Coding::OrZero, Operand::Const(0)) => NULL.into(),
            (Coding::Register | Coding::Enabled(_), Operand::None) => 0,
            (Coding::Vcc | Coding::OrVcc(_), Operand::Reg(reg)) if reg == Reg { dwords: reg.dwords, ..Reg::VCC } => 0,
            (Coding::Enabled(bit) | Coding::OrVcc(bit), Operand::Reg(reg)) => {
                self.put(Bits(bit, 1), 1)?;
                reg.index.into()
            }
            (Coding::OrScalar(bit), _) => {
                let code = self.code(row, operand)?;
                self.put(Bits(bit, 1), u64::from(code < FIRST_VGPR.into()))?;
                code % u64::from(FIRST_VGPR)
            }
            (Coding::Relative, Operand::Relative(distance)) => (distance as u16).into(),
            _ => return Err(InstError::Operand),
        };
        self.put(place.bits, value)
    }

    #[inline(always)]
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

    #[inline]
    fn set_literal(&mut self, row: &OperandInfo, bits: u64) -> Result<(), InstError> {
        let literal = row.literal(bits).ok_or(InstError::Literal)?;
        if *self.literal.get_or_insert(literal) == literal { Ok(()) } else { Err(InstError::Literal) }
    }

    #[inline(always)]
    fn put(&mut self, Bits(at, width): Bits, value: u64) -> Result<(), InstError> {
        let (half, shift, ones) = (usize::from(at / 64 % 2), at % 64, (1 << (width % 64)) - 1);
        let (value, mask) =
            if value <= ones { (value << shift, ones << shift) } else { return Err(InstError::Operand) };
        if (self.word[half] ^ value) & self.written[half] & mask != 0 {
            return Err(InstError::Disagreement);
        }
        self.word[half] |= value;
        self.written[half] |= mask;
        Ok(())
    }
}

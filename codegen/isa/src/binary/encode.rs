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
        let plan = Plan::new(inst.opcode, inst.form, target)?;
        plan.complete(plan.write(inst, target)?)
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
pub(super) type Written = (u128, Option<u32>);

/// What the instructions of one opcode and form have in common.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub layout: &'static Layout,
    /// The bits of their number.
    number: u128,
    fixed: u128,
    /// The modifiers that they may carry and that have no bits.
    unencoded: u64,
    /// Whether a VGPR's number says which half is meant.
    pub numbers_halves: bool,
}

impl Plan {
    pub fn new(opcode: Opcode, form: Form, target: &Target) -> Result<Self, InstError> {
        let encoding = target.encoding(opcode).filter(|_| target.has_form(opcode, form)).ok_or(InstError::Unknown)?;
        let layout = Layouts::of(target).get(encoding, form).ok_or(InstError::Unknown)?;
        let number = u128::from(layout.number(encoding).ok_or(InstError::Unknown)?) << layout.opcode.0;
        Ok(Self { number, ..Self::unnumbered(opcode, layout, target) })
    }

    #[inline]
    pub fn unnumbered(opcode: Opcode, layout: &'static Layout, target: &Target) -> Self {
        let (info, own) = (opcode.info(), if opcode == Opcode::SWaitcnt { NATIVE } else { ORDERED });
        let unencoded = own.mask() | info.unencoded_mods(target) | DEFERRED.of(info.loads_to_lds().into());
        let numbers_halves = layout.form != Form::Full && target.has(Feature::HasRegisterHalves);
        Self { layout, number: 0, fixed: layout.fixed_for(info), unencoded, numbers_halves }
    }

    pub fn write(&self, inst: &Inst, target: &Target) -> Result<Written, InstError> {
        let mut writer = Writer::new(inst, self, target);
        inst.operands().try_for_each(|(operand, row)| writer.operand(operand, row))?;
        writer.finish()
    }

    #[inline]
    pub fn complete(&self, (word, literal): Written) -> Result<Encoded, InstError> {
        let plain = Encoded { word: word | self.number, bytes: self.layout.bytes };
        if literal.is_none() || self.layout.has_literal { Ok(plain.with(literal)) } else { Err(InstError::Literal) }
    }
}

/// Turns the number of a scalar register into its operand code, or back.
#[inline]
pub(super) fn exchange_null(reg: Reg, target: &Target) -> Reg {
    Reg { index: reg.index ^ u8::from(reg.index & !1 == NULL && target.has(Feature::HasNullRegister)), ..reg }
}

pub(super) struct Writer<'a> {
    inst: &'a Inst,
    plan: &'a Plan,
    target: &'a Target,
    /// The modifiers that no operand has taken.
    mods: u64,
    /// What the operands have set in the low half of the word, and in the high one.
    word: [u64; 2],
    /// The bits that an operand has settled, and that a later one must agree on.
    written: [u64; 2],
    literal: Option<u32>,
}

impl<'a> Writer<'a> {
    #[inline(always)]
    pub fn new(inst: &'a Inst, plan: &'a Plan, target: &'a Target) -> Self {
        Self { inst, plan, target, mods: inst.mods & !plan.unencoded, word: [0; 2], written: [0; 2], literal: None }
    }

    /// Adds the modifiers, once every operand has been written.
    #[inline(always)]
    pub fn finish(&mut self) -> Result<Written, InstError> {
        let (inst, layout, target) = (self.inst, self.plan.layout, self.target);
        check::whole(inst, target)?;
        if !layout.further_addresses.is_empty() {
            for (&at, vgpr) in layout.further_addresses.iter().zip(inst.image_address(target).skip(1)) {
                self.put(Bits(at, 8), vgpr.into())?;
            }
        }
        let mut word = self.plan.fixed | u128::from(self.word[0]) | u128::from(self.word[1]) << 64;
        let (info, mods) = (inst.opcode.info(), self.mods);
        let implied = info.implied_mods(inst.form, Some(target));
        if mods | implied != 0 {
            let packed = layout.pack_mods(mods | implied);
            if layout.unpack_mods(packed, info.allowed_mods(inst.form, Some(target))) != mods & !implied {
                return Err(InstError::Modifier);
            }
            word |= packed;
        }
        Ok((word, self.literal))
    }

    /// The bits that the operands have settled and those that they have set, if all lie in the low half of the word.
    pub fn low_half(&self) -> Option<(u64, u64)> {
        (self.written[1] == 0 && self.literal.is_none()).then_some((self.written[0], self.word[0]))
    }

    #[inline(never)]
    pub fn operand(&mut self, mut operand: Operand, row: &OperandInfo) -> Result<(), InstError> {
        check::operand(self.inst, operand, row, self.target)?;
        match &mut operand {
            Operand::Reg(reg) if reg.file == File::Scalar => *reg = exchange_null(*reg, self.target),
            Operand::Reg(reg) if self.plan.numbers_halves && row.is_half() => {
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
                self.place(self.plan.layout.places[slot as usize].as_ref().ok_or(InstError::Operand)?, row, operand)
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
        if value <= ones { self.settle(half, ones << shift, value << shift) } else { Err(InstError::Operand) }
    }

    /// Gives the bits of `mask` in one half of the word their values.
    #[inline(always)]
    pub fn settle(&mut self, half: usize, mask: u64, value: u64) -> Result<(), InstError> {
        if (self.word[half] ^ value) & self.written[half] & mask != 0 {
            return Err(InstError::Disagreement);
        }
        self.word[half] |= value;
        self.written[half] |= mask;
        Ok(())
    }
}

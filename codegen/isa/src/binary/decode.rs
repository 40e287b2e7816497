//! From bytes to an instruction. Every bit must be accounted for.

use std::sync::LazyLock;

use super::encode::exchange_null;
use super::layout::{Bits, Coding, FIRST_VGPR, FIRST_VOP2, LITERAL, Layout, Layouts, NULL, Place};
use super::{InstError, check};
use crate::field::{DA, DIM, SC0, SC1, SCATTERED};
use crate::image::{LAYERED_PLANE, PLANE};
use crate::inst::HIGH_HALF;
use crate::{Accepts, Encoding, Feature, File, Form, Format, Inst, Opcode, Operand, OperandInfo, Reg, Slot, Target};

/// Operand codes below this are SGPRs or special registers; a few above it are too.
const FIRST_CONSTANT: u16 = 128;

/// The instruction at the start of `code`, and its length in bytes. [`Dual::decode`](super::Dual::decode) reads VOPD.
pub fn decode(code: &[u8], target: &Target) -> Result<(Inst, usize), InstError> {
    let word = first_word(code);
    // A layout fits only if it explains every bit, so at most one does.
    let mut error = InstError::Unknown;
    for layout in Layouts::of(target).all.iter().filter(|layout| layout.may_hold(word)) {
        for opcode in candidates(layout, word).filter(|&opcode| is_named(opcode, layout, word, target)) {
            match read(word, opcode, layout, target) {
                Ok((_, bytes)) if bytes > code.len() => return Err(InstError::Truncated),
                Ok((inst, bytes)) => return check_decoded(&inst, target).map(|()| (inst, bytes)),
                Err(failure) => error = failure,
            }
        }
    }
    Err(if code.len() < 4 { InstError::Truncated } else { error })
}

/// The hardware takes any source for a half that the tables keep in a VGPR. They do so because GFX12 reads a constant
/// there as one of 16 bits, which leaves open what an inline float is.
fn check_decoded(inst: &Inst, target: &Target) -> Result<(), InstError> {
    for (own, row) in inst.operands() {
        let is_open = |bits: u64| row.is_inline(bits) && (bits as i32).unsigned_abs() > u16::MAX.into();
        let is_open = matches!(own, Operand::Const(bits) if is_open(bits)) && target.has(Feature::HasRegisterHalves);
        let accepts = if row.half && row.accepts == Accepts::Vgpr && !is_open { Accepts::Source } else { row.accepts };
        check::operand(inst, own, &OperandInfo { accepts, ..*row }, target)?;
    }
    check::whole(inst, target)
}

pub(super) fn first_word(code: &[u8]) -> u128 {
    let short = || code.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte));
    code.first_chunk().map_or_else(short, |&bytes| u128::from_le_bytes(bytes))
}

/// The opcodes that have the number in `word` on some processor.
fn candidates(layout: &Layout, word: u128) -> impl Iterator<Item = Opcode> {
    static BY_NUMBER: LazyLock<Vec<Vec<(Encoding, Opcode)>>> = LazyLock::new(|| {
        let mut lists = Vec::new();
        for &opcode in Opcode::ALL {
            for &encoding in opcode.info().encodings {
                let number = usize::from(encoding.opcode);
                lists.resize(lists.len().max(number + 1), Vec::new());
                lists[number].push((encoding, opcode));
            }
        }
        lists
    });
    let number = ((word & layout.opcode.mask()) >> layout.opcode.0) as u16;
    let firsts = [0, FIRST_VOP2, layout.first_vop1].into_iter().take(if layout.format == Format::Vop3 { 3 } else { 1 });
    let lists = firsts.filter_map(move |first| BY_NUMBER.get(usize::from(number.checked_sub(first)?)));
    lists.flatten().filter(move |(encoding, _)| layout.number(encoding) == Some(number)).map(|&(_, opcode)| opcode)
}

fn is_named(opcode: Opcode, layout: &Layout, word: u128, target: &Target) -> bool {
    let Some(number) = target.encoding(opcode).and_then(|encoding| layout.number(encoding)) else { return false };
    let is_same = u128::from(number) << layout.opcode.0 == word & layout.opcode.mask();
    is_same && target.has_form(opcode, layout.form) && opcode.info().format != Format::Dpp
}

/// The instruction with this opcode that `word` holds, whatever its number, and its length.
pub(super) fn read(word: u128, opcode: Opcode, layout: &Layout, target: &Target) -> Result<(Inst, usize), InstError> {
    let info = opcode.info();
    let mods = layout.unpack_mods(word, info.allowed_mods(layout.form, Some(target)));
    let mut inst = Inst { form: layout.form, mods, ..Inst::new(opcode, &[], &[]) };
    let unread = word ^ layout.fixed_for(info) ^ layout.pack_mods(mods | info.implied_mods(layout.form, Some(target)));
    let mut reader = Reader { word, unread: unread & !layout.opcode.mask(), bytes: layout.bytes, vcc: target.vcc() };
    if info.format == Format::Mimg {
        // GFX9 does not say how long an address is, so the commonest shapes stand for all.
        if DIM.is_set(info.unencoded_mods(target)) {
            inst.mods |= DIM.of(if DA.is_set(mods) { LAYERED_PLANE } else { PLANE });
        }
        target.graphics_fault(opcode, inst.mods).map_or(Ok(()), |_| Err(InstError::Modifier))?;
    }
    let numbers_halves = layout.form != Form::Full && target.has(Feature::HasRegisterHalves);
    let mut operand = |inst: &mut Inst, row: &OperandInfo| {
        Ok(match reader.operand(layout, row, inst.dwords(row, target))? {
            Operand::Reg(reg) if reg.file == File::Scalar => Operand::Reg(exchange_null(reg, target)),
            Operand::Reg(reg) if numbers_halves && row.is_half() && reg.index >= HIGH_HALF => {
                inst.mods |= row.high_half();
                Operand::Reg(Reg { index: reg.index - HIGH_HALF, ..reg })
            }
            other => other,
        })
    };
    for (index, row) in info.defs.iter().enumerate() {
        inst.defs[index] = operand(&mut inst, row)?;
    }
    // Backwards, since the width of an address depends on the base that follows it.
    for (index, row) in info.uses.iter().enumerate().rev() {
        inst.uses[index] = operand(&mut inst, row)?;
    }
    if !layout.further_addresses.is_empty() {
        for ((&at, vgpr), byte) in layout.further_addresses.iter().zip(inst.image_address(target).skip(1)).zip(0..) {
            let distance = (reader.take(Bits(at, 8)) as u8).wrapping_sub(vgpr);
            inst.mods |= SCATTERED.of(u64::from(distance) << (8 * byte));
        }
    }
    // LLVM sets the bits of the system's scope even where the write-back has no other, and its disassembler takes them.
    let ignored = if opcode == Opcode::BufferWbl2 { layout.pack_mods(SC0.mask() | SC1.mask()) } else { 0 };
    let stray = reader.unread & !ignored & Bits(0, 8 * layout.bytes).mask();
    if stray == 0 { Ok((inst, reader.bytes.into())) } else { Err(InstError::ReservedBit) }
}

struct Reader {
    word: u128,
    /// The set bits that nothing has explained yet.
    unread: u128,
    bytes: u8,
    vcc: Reg,
}

impl Reader {
    fn operand(&mut self, layout: &Layout, row: &OperandInfo, dwords: u8) -> Result<Operand, InstError> {
        let Place { bits, coding, accumulator } = match row.slot {
            Slot::Implicit if row.accepts == Accepts::Vcc => return Ok(Operand::Reg(self.vcc)),
            Slot::Implicit => return Ok(Operand::None),
            Slot::Literal => return self.literal(layout, row),
            _ if dwords == 0 => return Ok(Operand::None),
            slot => layout.places[slot as usize].ok_or(InstError::Operand)?,
        };
        let file = match row.accepts {
            Accepts::Sgpr | Accepts::SgprOrConstant | Accepts::SgprOrInline | Accepts::Mask => File::Scalar,
            Accepts::Agpr => File::Accumulator,
            Accepts::VgprOrAgpr | Accepts::VgprOrAgprOrInline if accumulator.is_some_and(|bit| self.flag(bit)) => {
                File::Accumulator
            }
            _ => File::Vector,
        };
        let reg = |file, index: u16| Operand::Reg(Reg { file, index: index as u8, dwords });
        Ok(match coding {
            Coding::Vcc => Operand::Reg(self.vcc),
            Coding::OrVcc(bit) if !self.flag(bit) => Operand::Reg(self.vcc),
            Coding::Enabled(bit) if !self.flag(bit) => Operand::None,
            Coding::OrOff(off) if self.take(bits) == off.into() => Operand::None,
            Coding::OrZero if self.take(bits) == NULL.into() => Operand::Const(0),
            Coding::OrScalar(bit) if !self.flag(bit) => reg(file, self.take(bits)),
            Coding::Register | Coding::OrVcc(_) | Coding::Enabled(_) | Coding::OrOff(_) | Coding::OrZero => {
                reg(file, self.take(bits))
            }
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
        self.bytes = layout.bytes + 4;
        let bits = row.literal_bits(self.word.unbounded_shr(8 * u32::from(layout.bytes)) as u32);
        if layout.has_literal { Ok(Operand::Const(bits)) } else { Err(InstError::Literal) }
    }

    fn flag(&mut self, bit: u8) -> bool {
        self.take(Bits(bit, 1)) != 0
    }

    fn take(&mut self, bits: Bits) -> u16 {
        self.unread &= !bits.mask();
        ((self.word & bits.mask()) >> bits.0) as u16
    }
}

//! From a line of assembly to an instruction. Whether that has an encoding is for the encoder to say.

use std::str::FromStr;

use super::{
    DPP_PATTERNS, FILE_LETTERS, Modifier, OUTPUT_MODIFIERS, SPECIAL_REGISTERS, SUFFIXES, Style, bits_of, modifiers,
    written,
};
use crate::constant::{FIRST_FLOAT, FLOATS};
use crate::field::{ABS, NEG, OFFSET, SEXT, SIMM};
use crate::{Accepts, Field, File, Form, Format, Inst, Opcode, Operand, OperandInfo, Reg, Slot, ValueKind, Wait};

/// Why a line is not an instruction.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected}, found {}", if found.is_empty() { "nothing".into() } else { format!("`{found}`") })]
pub struct SyntaxError {
    /// What should be there.
    pub expected: &'static str,
    /// What is.
    pub found: String,
}

fn expect<T>(value: Option<T>, expected: &'static str, found: &str) -> Result<T, SyntaxError> {
    value.ok_or_else(|| SyntaxError { expected, found: found.into() })
}

/// A mnemonic without a suffix gets the short form if that fits. A label is any name that ends in the block's number.
impl FromStr for Inst {
    type Err = SyntaxError;

    fn from_str(line: &str) -> Result<Self, SyntaxError> {
        let mut words = words(line.split(';').next().unwrap_or_default());
        let mnemonic = words.next().unwrap_or_default();
        let returns = words.clone().any(|word| word == "sc0");
        let (opcode, form) = expect(opcode(mnemonic, returns), "an instruction", mnemonic)?;
        let mut inst = Inst { form: form.unwrap_or_default(), ..Inst::new(opcode, &[], &[]) };
        let info = opcode.info();
        inst.mods = modifiers(info, inst.form).fold(0, |mods, modifier| mods | modifier.field.of(modifier.default));
        inst.set_slot(Slot::Implicit, Operand::Reg(Reg::VCC));
        for row in written(info) {
            let word = words.next().unwrap_or_default();
            expect(inst.read_operand(row, word), "an operand", word)?;
        }
        if opcode == Opcode::SWaitcnt && words.clone().next().and_then(integer).is_none() {
            let wait =
                words.by_ref().try_fold(Wait::NONE, |wait, word| expect(count(wait, word), "a counter", word))?;
            inst.mods = wait.pack();
        } else if info.takes(SIMM) {
            let word = words.next().unwrap_or_default();
            let simm = integer(word).filter(|simm| (-0x8000..=0xffff).contains(simm));
            inst.mods = SIMM.of(expect(simm, "a 16-bit number", word)? as u64);
        }
        for word in words {
            let read = |modifier: Modifier| Some((modifier.field, modifier_value(&modifier, word)?));
            let set = modifiers(info, inst.form).find_map(read).and_then(|(field, value)| inst.set_field(field, value));
            expect(set, "a modifier of this instruction", word)?;
        }
        inst.mods &= !info.implied_mods();
        if info.short_only || form.is_none() && inst.fits_short() {
            inst.form = Form::Short;
        }
        Ok(inst)
    }
}

/// Splits at the commas and spaces that are outside brackets.
fn words(line: &str) -> impl Iterator<Item = &str> + Clone {
    let mut depth = 0;
    let is_separator = move |character: char| {
        depth += i64::from(matches!(character, '[' | '(')) - i64::from(matches!(character, ']' | ')'));
        depth == 0 && (character.is_whitespace() || matches!(character, ',' | '&'))
    };
    line.split(is_separator).filter(|word| !word.is_empty())
}

fn opcode(mnemonic: &str, returns: bool) -> Option<(Opcode, Option<Form>)> {
    let suffixed = SUFFIXES.iter().find_map(|&(form, suffix)| Some((mnemonic.strip_suffix(suffix)?, Some(form))));
    let (name, form) = suffixed.unwrap_or((mnemonic, None));
    let returning = if returns { Opcode::named(&format!("{name}_rtn")) } else { None };
    let opcode = returning.or_else(|| Opcode::named(name))?;
    form.is_none_or(|form| opcode.info().has_form(form)).then_some((opcode, form))
}

impl Inst {
    fn read_operand(&mut self, row: &OperandInfo, mut word: &str) -> Option<()> {
        if let (Format::Smem, Slot::Offset, Some(offset)) = (self.opcode.info().format, row.slot, integer(word)) {
            return self.set_field(OFFSET, offset);
        }
        let is_number = word.trim_start_matches('-').starts_with(|first: char| first.is_ascii_digit());
        for (open, close, field) in
            [("-", "", NEG), ("neg(", ")", NEG), ("|", "|", ABS), ("abs(", ")", ABS), ("sext(", ")", SEXT)]
        {
            if let Some(inner) =
                word.strip_prefix(open).and_then(|rest| rest.strip_suffix(close)).filter(|_| !is_number)
            {
                self.mods |= field.of(1 << row.source()?);
                word = inner;
            }
        }
        let operand = match integer(word) {
            Some(distance) if row.accepts == Accepts::Label => {
                Operand::Relative(i16::try_from(distance).or(u16::try_from(distance).map(|bits| bits as i16)).ok()?)
            }
            None if row.accepts == Accepts::Label => {
                Operand::Label(word.rsplit(|character: char| !character.is_ascii_digit()).next()?.parse().ok()?)
            }
            Some(value) => Operand::Const(integer_bits(row, value)?),
            None if word == "off" => Operand::None,
            None => register(word).map(Operand::Reg).or_else(|| float_bits(row, word).map(Operand::Const))?,
        };
        self.set_slot(row.slot, operand);
        Some(())
    }

    /// Sets every result and operand in this slot, but for SCC, which stays absent.
    fn set_slot(&mut self, slot: Slot, operand: Operand) {
        let info = self.opcode.info();
        let all = self.defs.iter_mut().zip(info.defs).chain(self.uses.iter_mut().zip(info.uses));
        all.filter(|(_, row)| row.slot == slot && row.accepts != Accepts::Scc).for_each(|(own, _)| *own = operand);
    }

    fn set_field(&mut self, field: Field, value: i128) -> Option<()> {
        self.mods = field.set(self.mods, value as u64);
        (i128::from(field.get(self.mods) as i64) == value).then_some(())
    }
}

fn register(word: &str) -> Option<Reg> {
    if let Some(&(_, index, dwords)) = SPECIAL_REGISTERS.iter().find(|special| special.0 == word) {
        return Some(Reg { file: File::Scalar, index, dwords });
    }
    let (file, number) = FILE_LETTERS.iter().find_map(|&(file, letter)| Some((file, word.strip_prefix(letter)?)))?;
    let range = number.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')?.split_once(':'));
    let (first, last) = range.unwrap_or((number, number));
    let (index, last): (u8, u8) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
    let is_numbered = file != File::Scalar || u16::from(last) < crate::abi::MAX_SGPRS;
    is_numbered.then_some(Reg { file, index, dwords: last.checked_sub(index)?.checked_add(1)? })
}

fn integer(word: &str) -> Option<i128> {
    let (sign, digits) = word.strip_prefix('-').map_or((1, word), |digits| (-1, digits));
    let magnitude = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
    Some(sign * i128::from(magnitude.ok()?))
}

/// A number that is not inline and fits 32 bits is the literal itself, not what that reads as.
fn integer_bits(row: &OperandInfo, value: i128) -> Option<u64> {
    let (limit, bits) = (1 << row.constant_width(), row.truncate(value as u64));
    let literal = u32::try_from(value).ok().filter(|_| !row.is_inline(bits));
    (-limit / 2..limit).contains(&value).then(|| literal.map_or(bits, |literal| row.literal_bits(literal)))
}

fn float_bits(row: &OperandInfo, word: &str) -> Option<u64> {
    if let Some(index) = FLOATS.iter().position(|float| float.0 == word) {
        return row.inline_bits(FIRST_FLOAT + index as u16);
    }
    match row.constant_width() {
        64 => word.parse().ok().map(f64::to_bits),
        32 if row.kind != ValueKind::PackedFloat16 => word.parse().ok().map(|value: f32| value.to_bits().into()),
        _ => None,
    }
}

fn count(mut wait: Wait, word: &str) -> Option<Wait> {
    let (name, count) = word.strip_suffix(')')?.split_once('(')?;
    *wait.counts().into_iter().find(|counter| counter.0 == name)?.1 = count.parse().ok()?;
    (wait.and(Wait::NONE) == wait).then_some(wait)
}

/// The value that `word` gives this modifier, if it names it.
fn modifier_value(modifier: &Modifier, word: &str) -> Option<i128> {
    let (name, argument) = word.split_once(':').map_or((word, None), |(name, argument)| (name, Some(argument)));
    let position = |names: &[&str], name| names.iter().position(|&own| own == name).map(|index| index as i128);
    match modifier.style {
        Style::Output => position(&OUTPUT_MODIFIERS, word),
        Style::Pattern if name == "quad_perm" => list(argument?, 2, [0, 2, 4, 6].into_iter()),
        Style::Pattern => DPP_PATTERNS.iter().filter(|pattern| pattern.0 == name).find_map(|&(_, first, range)| {
            let Some((least, most)) = range else { return argument.is_none().then_some(first.into()) };
            let amount = argument?.parse().ok().filter(|amount| (least..=most).contains(amount))?;
            Some((first + amount - least).into())
        }),
        _ if name != modifier.name => None,
        Style::Flag => argument.is_none().then_some(1),
        Style::Bits(mask) => list(argument?, 1, bits_of(mask)),
        Style::Number | Style::Always => position(modifier.field.values, argument?).or_else(|| integer(argument?)),
    }
}

/// Packs `[a,b,...]`, which has an element of `width` bits for each of `shifts`.
fn list(text: &str, width: u32, mut shifts: impl Iterator<Item = u32>) -> Option<i128> {
    let mut elements = text.strip_prefix('[')?.strip_suffix(']')?.split(',');
    let packed = shifts.try_fold(0, |packed, shift| {
        Some(packed | integer(elements.next()?.trim()).filter(|element| element >> width == 0)? << shift)
    });
    packed.filter(|_| elements.next().is_none())
}

//! From an instruction to its line of assembly.

use std::fmt::{self, Display, Formatter};

use super::{DPP_PATTERNS, FILE_LETTERS, Modifier, OUTPUT_MODIFIERS, SUFFIXES, Style, bits_of, modifiers, written};
use crate::constant::{FIRST_FLOAT, FLOATS};
use crate::field::{ABS, NEG, NEG_HI, OFFSET, SEXT, SIMM};
use crate::{Form, Format, Inst, Opcode, Operand, OperandInfo, Reg, Slot, Wait};

impl Display for Reg {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let (letter, first) = (FILE_LETTERS[self.file as usize].1, i32::from(self.index));
        match self.special_name() {
            Some(name) => f.write_str(name),
            None if self.dwords == 1 => write!(f, "{letter}{first}"),
            None => write!(f, "{letter}[{first}:{}]", first + i32::from(self.dwords) - 1),
        }
    }
}

/// Labels are written as in IR text: `block3`.
impl Display for Inst {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.write(f, "block")
    }
}

impl Inst {
    /// Shows it with each label as `prefix` and the block's number.
    pub fn with_labels(&self, prefix: &str) -> impl Display {
        fmt::from_fn(move |f| self.write(f, prefix))
    }

    fn write(&self, f: &mut Formatter, label_prefix: &str) -> fmt::Result {
        let info = self.opcode.info();
        f.write_str(info.encodings.iter().flatten().next().map_or(info.name, |encoding| encoding.mnemonic))?;
        if info.has_form(Form::Short) && !info.short_only {
            f.write_str(SUFFIXES[self.form as usize].1)?;
        }
        let (mut mods, mut separator) = (self.mods | info.implied_mods(), " ");
        for row in written(info) {
            f.write_str(std::mem::replace(&mut separator, ", "))?;
            match self.operands().find(|(_, own)| own.slot == row.slot).map_or(Operand::None, |found| found.0) {
                // Without an SGPR offset, the immediate one takes its place.
                Operand::None if info.format == Format::Smem => {
                    let offset = OFFSET.get(mods) as i64;
                    write!(f, "{}{:#x}", if offset < 0 { "-" } else { "" }, offset.abs())?;
                    mods = OFFSET.set(mods, 0);
                }
                Operand::Label(block) => write!(f, "{label_prefix}{block}")?,
                operand => self.write_with_signs(f, row, operand)?,
            }
        }
        match SIMM.get(mods) {
            _ if !info.takes(SIMM) => {}
            simm if self.opcode == Opcode::SWaitcnt => write!(f, " {}", Wait::unpack(simm))?,
            simm if info.format == Format::Sopk => write!(f, "{separator}{simm:#x}")?,
            simm => write!(f, " {simm}")?,
        }
        for modifier in modifiers(info, self.form) {
            // With an SGPR offset and no word of the other, the assembler would choose another encoding.
            let is_needed = modifier.field == OFFSET && info.format == Format::Smem && self.uses[1] != Operand::None;
            write_modifier(f, &modifier, modifier.field.get(mods), is_needed)?;
        }
        Ok(())
    }

    fn write_with_signs(&self, f: &mut Formatter, row: &OperandInfo, operand: Operand) -> fmt::Result {
        let has = |bits: u64| row.source().is_some_and(|index| bits >> index & 1 != 0);
        let is_negated = has(NEG.get(self.mods)) && !self.opcode.info().takes(NEG_HI);
        let (open, close) = match (is_negated, has(ABS.get(self.mods)), operand) {
            _ if self.form == Form::Sdwa && has(SEXT.get(self.mods)) => ("sext(", ")"),
            (false, false, _) => ("", ""),
            (false, true, _) => ("|", "|"),
            (true, true, _) => ("-|", "|"),
            (true, false, Operand::Const(_)) => ("neg(", ")"),
            (true, false, _) => ("-", ""),
        };
        f.write_str(open)?;
        match operand {
            Operand::Reg(reg) => reg.fmt(f),
            Operand::Const(bits) => write_constant(f, row, bits),
            Operand::Relative(distance) => write!(f, "{distance}"),
            Operand::None | Operand::Label(_) => f.write_str("off"),
        }?;
        f.write_str(close)
    }
}

fn write_constant(f: &mut Formatter, row: &OperandInfo, bits: u64) -> fmt::Result {
    let width = row.constant_width();
    match row.inline_code(bits).filter(|_| row.slot != Slot::Literal) {
        Some(FIRST_FLOAT..) if width == 64 => write!(f, "{:?}", f64::from_bits(bits)),
        Some(code @ FIRST_FLOAT..) => f.write_str(FLOATS[usize::from(code - FIRST_FLOAT)].0),
        Some(_) => write!(f, "{}", (bits << (64 - width)) as i64 >> (64 - width)),
        None => write!(f, "{:#x}", row.literal(bits).map_or(bits, u64::from)),
    }
}

fn write_modifier(f: &mut Formatter, modifier: &Modifier, value: u64, is_needed: bool) -> fmt::Result {
    let &Modifier { name, field, style, default } = modifier;
    match style {
        Style::Always => match field.values.get(value as usize) {
            Some(value) => write!(f, " {name}:{value}"),
            None => write!(f, " {name}:{value:#x}"),
        },
        Style::Pattern => write_pattern(f, value),
        Style::Bits(mask) if value & mask != default => write_list(f, name, bits_of(mask).map(|bit| value >> bit & 1)),
        Style::Flag if value != default => write!(f, " {name}"),
        Style::Number if value != default || is_needed => write!(f, " {name}:{}", value as i64),
        Style::Output if value != default => write!(f, " {}", OUTPUT_MODIFIERS[value as usize]),
        _ => Ok(()),
    }
}

fn write_pattern(f: &mut Formatter, code: u64) -> fmt::Result {
    match DPP_PATTERNS.iter().rfind(|pattern| pattern.1 <= code) {
        None if code < 0x100 => write_list(f, "quad_perm", (0..4).map(|lane| code >> (2 * lane) & 3)),
        Some((name, first, None)) if code == *first => write!(f, " {name}"),
        Some((name, first, Some((least, most)))) if code - first <= most - least => {
            write!(f, " {name}:{}", code - first + least)
        }
        _ => write!(f, " dpp_ctrl:{code:#x}"),
    }
}

fn write_list(f: &mut Formatter, name: &str, elements: impl Iterator<Item = u64>) -> fmt::Result {
    write!(f, " {name}:")?;
    for (index, element) in elements.enumerate() {
        write!(f, "{}{element}", if index == 0 { '[' } else { ',' })?;
    }
    f.write_str("]")
}

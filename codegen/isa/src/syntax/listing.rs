//! Assembly as people write it: lines of labels and instructions, with the shorthands that `llvm-mc` takes.

use super::expression::fold_expressions;
use crate::field::{DUAL, NATIVE};
use crate::{Dual, Encoded, Family, Inst, Opcode, Operand, Reg, Target};

/// Instructions that can all be encoded, and that branch only among themselves.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Listing {
    /// The instructions. An [`Operand::Label`] is a position in `labels`.
    pub code: Vec<Inst>,
    /// The position in `code` of each label, in ascending order.
    pub labels: Vec<usize>,
}

impl Listing {
    /// Reads lines without comments. Hints that count the instructions after them are left out, since waits may come
    /// between those.
    pub fn parse(text: &str, target: &Target) -> Result<Self, String> {
        let (mut names, mut lines) = (Vec::new(), Vec::new());
        let generation = match target.family() {
            Family::Gfx9 => "9",
            Family::Gfx11 => "11",
            Family::Gfx12 => "12",
        };
        let text = text.replace(".amdgcn.gfx_generation_number", generation);
        for mut line in chosen_lines(&text)? {
            while let Some((name, rest)) = line.split_once(':').filter(|(name, _)| is_symbol(name)) {
                names.push(name);
                lines.push(None);
                line = rest.trim_start();
            }
            lines.extend((!line.is_empty()).then_some(Some(line)));
        }
        let mut listing = Self::default();
        for line in lines {
            match line {
                Some(line) => listing.add(line, &names, target).map_err(|fault| format!("`{line}`: {fault}"))?,
                None => listing.labels.push(listing.code.len()),
            }
        }
        Ok(listing)
    }

    fn add(&mut self, line: &str, names: &[&str], target: &Target) -> Result<(), String> {
        let (mnemonic, operands) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let (mnemonic, operands) = (mnemonic.to_ascii_lowercase(), operands.trim());
        if mnemonic.starts_with('.') {
            return Err("directives other than `.if` are not supported".into());
        }
        let is_branch = mnemonic == "s_branch" || mnemonic.starts_with("s_cbranch");
        let operands =
            if is_branch { format!("L{}", self.label(operands, names)?) } else { fold_expressions(operands) };
        let line = format!("{} {operands}", renamed(&mnemonic, target).unwrap_or(&mnemonic));
        if mnemonic.starts_with("v_dual_") {
            let Dual(halves) = Dual::parse(&line, target).map_err(|fault| fault.to_string())?;
            // Both halves read before either writes.
            let is_free = |[a, b]: &[Inst; 2]| !b.uses.contains(&a.defs[0]);
            let order = [halves, [halves[1], halves[0]]].into_iter().find(is_free);
            let order = order.ok_or("a pair whose halves read each other's results is not supported")?;
            return order
                .into_iter()
                .try_for_each(|half| self.push(Inst { mods: half.mods & !DUAL.mask(), ..half }, target));
        }
        // The last operand, or a comparison's first, may be left out if it is the usual one.
        let completed = || match line.split_once(' ')? {
            (mnemonic, rest) if mnemonic.starts_with("v_cmp") => Some(format!("{mnemonic} {}, {rest}", target.vcc())),
            (mnemonic, _) if mnemonic.starts_with("v_cndmask") => Some(format!("{line}, {}", target.vcc())),
            (mnemonic, _) => mnemonic.starts_with("s_load").then(|| format!("{line}, 0")),
        };
        let inst = Inst::parse(&line, target)
            .or_else(|fault| completed().and_then(|line| Inst::parse(&line, target).ok()).ok_or(fault));
        self.push(inst.map_err(|fault| fault.to_string())?, target)
    }

    fn push(&mut self, mut inst: Inst, target: &Target) -> Result<(), String> {
        let mut resolved = inst;
        if let Operand::Label(_) = inst.uses[0] {
            resolved.uses[0] = Operand::Relative(0);
        }
        Encoded::new(&resolved, target).map_err(|fault| fault.to_string())?;
        match inst.opcode {
            Opcode::SClause | Opcode::SDelayAlu => return Ok(()),
            Opcode::SSetpcB64 | Opcode::SSwappcB64 | Opcode::SCodeEnd => {
                return Err("leaving a statement for other code is not supported".into());
            }
            // The move keeps what follows from being taken for the distance to a symbol.
            Opcode::SGetpcB64 if let Operand::Reg(pair) = inst.defs[0] => {
                let low = [Operand::Reg(Reg { dwords: 1, ..pair })];
                self.code.push(inst);
                inst = Inst::new(Opcode::SMovB32, &low, &low);
            }
            Opcode::SWaitcnt => inst.mods |= NATIVE.mask(),
            _ => {}
        }
        self.code.push(inst);
        Ok(())
    }

    /// The label that a branch names. `1b` and `1f` are the nearest `1:` before and after it.
    fn label(&self, name: &str, names: &[&str]) -> Result<usize, &'static str> {
        let (before, after) = names.split_at(self.labels.len());
        let local = |direction| name.strip_suffix(direction).filter(|number| number.parse::<u32>().is_ok());
        let found = match (local('b'), local('f')) {
            (Some(number), _) => before.iter().rposition(|own| *own == number),
            (_, Some(number)) => after.iter().position(|own| *own == number).map(|index| before.len() + index),
            _ if name.starts_with(|first: char| first.is_ascii_digit()) => None,
            _ if names.iter().filter(|own| **own == name).count() > 1 => return Err("its label is defined twice"),
            _ => names.iter().position(|own| *own == name),
        };
        found.ok_or("a branch must lead to a label of the same statement")
    }
}

/// How far an open `.if` has come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Choice {
    /// No condition has held so far.
    Open,
    /// The current branch is taken.
    Taken,
    /// An earlier branch was, or the whole `.if` is left out.
    Closed,
}

/// The lines that `.if`, `.elseif` and `.else` leave.
fn chosen_lines(text: &str) -> Result<Vec<&str>, String> {
    let (mut nest, mut lines) = (Vec::new(), Vec::new());
    for line in text.lines().map(str::trim) {
        let (word, condition) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let choose = || match fold_expressions(condition.trim()).parse::<i64>() {
            Ok(0) => Ok(Choice::Open),
            Ok(_) => Ok(Choice::Taken),
            Err(_) => Err(format!("`{line}`: expected a constant")),
        };
        let is_taken = nest.last().is_none_or(|innermost| *innermost == Choice::Taken);
        match (word, nest.last_mut()) {
            (".if", _) => nest.push(if is_taken { choose()? } else { Choice::Closed }),
            (".else", Some(_)) if !condition.is_empty() => return Err(format!("`{line}`: `.else` takes no condition")),
            (".else", Some(own @ Choice::Open)) => *own = Choice::Taken,
            (".elseif", Some(own @ Choice::Open)) => *own = choose()?,
            (".elseif" | ".else", Some(own)) => *own = Choice::Closed,
            (".endif", Some(_)) => _ = nest.pop(),
            _ => lines.extend(is_taken.then_some(line)),
        }
    }
    if nest.is_empty() { Ok(lines) } else { Err("an `.if` is never closed".into()) }
}

/// This processor's mnemonic for a matrix instruction in another's spelling, or for a move of an AGPR without its type.
fn renamed(mnemonic: &str, target: &Target) -> Option<&'static str> {
    let is_matrix = mnemonic.starts_with("v_mfma") || mnemonic.starts_with("v_smfmac");
    let spells = |own: &str| own.bytes().filter(|byte| *byte != b'_').eq(mnemonic.bytes().filter(|byte| *byte != b'_'));
    let opcode = match mnemonic {
        "v_accvgpr_read" => Opcode::VAccvgprReadB32,
        "v_accvgpr_write" => Opcode::VAccvgprWriteB32,
        _ if is_matrix => {
            *Opcode::ALL.iter().find(|own| own.info().encodings.iter().any(|own| spells(own.mnemonic)))?
        }
        _ => return None,
    };
    Some(target.encoding(opcode)?.mnemonic)
}

fn is_symbol(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.$".contains(&byte))
}

#[test]
fn conditions_choose_lines() {
    let chosen = |text: &str| chosen_lines(&text.replace(';', "\n")).map(|lines| lines.concat());
    assert_eq!(chosen("a;.if 0;b;.elseif 2 > 1;c;.elseif 1;d;.else;e;.endif;f").unwrap(), "acf");
    assert_eq!(chosen(".if 0;.if x;a;.else;b;.endif;.else;.if 1;c;.endif;d;.endif").unwrap(), "cd");
    for faulty in [".if;a;.endif", ".if 0;.else 0;.endif", ".if 1;a"] {
        assert!(chosen(faulty).is_err(), "{faulty}");
    }
}

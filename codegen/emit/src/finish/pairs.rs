//! VOPD: two independent instructions that issue together. The first of a pair is marked `:dual`, and the pair does what
//! its halves would do in that order.

use wavelift_ir::Function;
use wavelift_isa::field::DUAL;
use wavelift_isa::{Dual, File, Inst, Operand, Reg, Target, Unit};

/// How far an instruction may move up to join another.
const WINDOW: usize = 8;

/// Needs instructions in their short forms.
pub fn pair(f: &mut Function, target: &Target) {
    for block in f.blocks.values() {
        let mut rest = &mut f.code[block.code.start as usize..block.code.end as usize];
        while rest.len() > 1 {
            let found = partner(rest, target);
            if let Some((index, Dual([first, second]))) = found {
                rest.copy_within(1..index, 2);
                (rest[0], rest[1]) = (Inst { mods: DUAL.mask(), ..first }, second);
            }
            rest = &mut rest[1 + usize::from(found.is_some())..];
        }
    }
}

/// The place of the nearest instruction that can move up beside the first of `code`, and the pair that they make.
#[inline]
fn partner(code: &[Inst], target: &Target) -> Option<(usize, Dual)> {
    let first = code.first().filter(|first| Dual::can_hold(first))?;
    let (mut written, mut read) = (summary(&first.defs), 0);
    for (index, inst) in code.iter().enumerate().skip(1).take(WINDOW) {
        let (info, writes, reads) = (inst.opcode.info(), summary(&inst.defs), summary(&inst.uses));
        let writes_exec = || matches!(inst.defs[0], Operand::Reg(reg) if reg.overlaps(Reg::EXEC));
        if info.effect || !matches!(info.unit, Unit::Salu | Unit::Valu | Unit::Transcendental) || writes_exec() {
            return None;
        }
        if Dual::can_hold(inst) && (reads | writes) & written == 0 && writes & read == 0 {
            let beside = |inst: &Inst| Dual::new([first, inst], target).or_else(|| Dual::new([inst, first], target));
            if let Some(pair) = beside(inst).or_else(|| beside(&commuted(inst)?)) {
                return Some((index, pair));
            }
        }
        (written, read) = (written | writes, read | reads);
    }
    None
}

/// Exchanging two VGPRs moves each to a port whose other half may use another bank.
fn commuted(inst: &Inst) -> Option<Inst> {
    let [first @ Operand::Reg(Reg { file: File::Vector, .. }), second, third, fourth, fifth] = inst.uses else {
        return None;
    };
    Some(Inst { opcode: inst.opcode.info().swapped?, uses: [second, first, third, fourth, fifth], ..*inst })
}

/// A bit for each register, folded so that registers that overlap share a bit, and few others do.
#[inline]
fn summary(operands: &[Operand]) -> u128 {
    let bits = |operand: &Operand| match *operand {
        Operand::Reg(reg) => u128::from(reg.summary()) << if reg.file == File::Scalar { 64 } else { 0 },
        _ => 0,
    };
    operands.iter().fold(0, |all, operand| all | bits(operand))
}

//! Encodings of one dword where the registers and constants allow them.

use wavelift_isa::Opcode::{self, *};
use wavelift_isa::{Form, Inst, Operand, Target, Unit, field::SIMM};

/// Whether an instruction may have a literal for which only a short form has room.
#[inline]
pub fn is_needed(inst: &Inst) -> bool {
    inst.opcode == VFmaF32
}

/// Replaces an instruction by a shorter one that does the same, if there is one.
#[inline]
pub fn shrink(inst: &mut Inst, target: &Target) {
    match inst.opcode.info().unit {
        Unit::Salu if inst.uses[..2].iter().any(|operand| matches!(operand, Operand::Const(_))) => {
            either_order(inst, |inst| {
                let short = with_short_immediate(inst).filter(|short| target.encoding(short.opcode).is_some());
                short.map(|short| *inst = short).is_some()
            });
        }
        Unit::Valu | Unit::Transcendental if inst.mods == 0 && matches!(inst.form, Form::Full | Form::Short) => {
            either_order(inst, |inst| {
                shorten(inst, accumulating(inst), target)
                    || with_own_literal(inst).is_some_and(|opcode| shorten(inst, opcode, target))
            });
        }
        _ => {}
    }
}

/// `shorten` tells whether it has changed the instruction.
#[inline]
fn either_order(inst: &mut Inst, shorten: impl Fn(&mut Inst) -> bool) {
    if !shorten(inst)
        && let Some(opcode) = inst.opcode.info().swapped
    {
        let mut swapped = Inst { opcode, ..*inst };
        swapped.uses.swap(0, 1);
        if shorten(&mut swapped) {
            *inst = swapped;
        }
    }
}

/// Makes `inst` an `opcode` in the short form, if its operands fit that.
#[inline]
fn shorten(inst: &mut Inst, opcode: Opcode, target: &Target) -> bool {
    let own = std::mem::replace(&mut inst.opcode, opcode);
    let fits = inst.fits_short(target);
    (inst.opcode, inst.form) = if fits { (opcode, Form::Short) } else { (own, inst.form) };
    fits
}

/// The twin of a multiply-add that overwrites its addend, if it does; or else its own opcode.
#[inline]
fn accumulating(inst: &Inst) -> Opcode {
    match inst.opcode {
        VFmaF32 if inst.defs[0] == inst.uses[2] => VFmacF32,
        VFmaF64 if inst.defs[0] == inst.uses[2] => VFmacF64,
        VFmaF16 if inst.defs[0] == inst.uses[2] => VFmacF16,
        opcode => opcode,
    }
}

/// The form of `v_fma_f32` whose second factor or addend is always the literal.
#[inline]
fn with_own_literal(inst: &Inst) -> Option<Opcode> {
    let is_literal = |bits| !inst.opcode.info().uses[0].is_inline(bits);
    match (inst.opcode, &inst.uses) {
        (VFmaF32, &[_, _, Operand::Const(bits), ..]) if is_literal(bits) => Some(VFmaakF32),
        (VFmaF32, &[_, Operand::Const(bits), ..]) if is_literal(bits) => Some(VFmamkF32),
        _ => None,
    }
}

/// Trades a literal for the 16-bit immediate of SOPK.
#[inline]
fn with_short_immediate(inst: &Inst) -> Option<Inst> {
    let (operand, bits) = match (inst.opcode, inst.uses) {
        (SMovB32, [Operand::Const(bits), ..]) => (Operand::None, bits),
        (_, [operand @ Operand::Reg(_), Operand::Const(bits), ..]) => (operand, bits),
        _ => return None,
    };
    let (signed, unsigned) = immediate_twins(inst.opcode, inst.defs[0] == operand);
    let signed = signed.filter(|_| i16::try_from(bits as i32).is_ok());
    let opcode = signed.or(unsigned.filter(|_| u16::try_from(bits).is_ok()))?;
    let is_literal = !inst.opcode.info().uses[0].is_inline(bits);
    is_literal.then(|| Inst { mods: SIMM.of(bits), ..Inst::new(opcode, &inst.defs, &[operand]) })
}

/// The SOPK instructions that do the same with a sign-extended immediate, and with a zero-extended one.
fn immediate_twins(opcode: Opcode, is_in_place: bool) -> (Option<Opcode>, Option<Opcode>) {
    match opcode {
        SMovB32 => (Some(SMovkI32), None),
        SAddI32 if is_in_place => (Some(SAddkI32), None),
        SMulI32 if is_in_place => (Some(SMulkI32), None),
        SCmpEqI32 | SCmpEqU32 => (Some(SCmpkEqI32), Some(SCmpkEqU32)),
        SCmpLgI32 | SCmpLgU32 => (Some(SCmpkLgI32), Some(SCmpkLgU32)),
        SCmpGtI32 => (Some(SCmpkGtI32), None),
        SCmpGeI32 => (Some(SCmpkGeI32), None),
        SCmpLtI32 => (Some(SCmpkLtI32), None),
        SCmpLeI32 => (Some(SCmpkLeI32), None),
        SCmpGtU32 => (None, Some(SCmpkGtU32)),
        SCmpGeU32 => (None, Some(SCmpkGeU32)),
        SCmpLtU32 => (None, Some(SCmpkLtU32)),
        SCmpLeU32 => (None, Some(SCmpkLeU32)),
        _ => (None, None),
    }
}

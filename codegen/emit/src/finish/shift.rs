//! Shift64HighRegBug: a 64-bit shift misreads an amount that lies in the last VGPR that the wave was given.

use wavelift_ir::Function;
use wavelift_isa::Opcode::{VAshrrevI64, VLshlrevB64, VLshrrevB64, VSwapB32};
use wavelift_isa::{File, Inst, Operand, Reg, Target};

use super::rewrite;

/// Runs each such shift with the amount's pair of VGPRs exchanged for a low pair. `spare` is a buffer.
pub fn avoid_last_vgpr(f: &mut Function, target: &Target, spare: &mut Vec<Inst>) {
    let (used, granule) = (f.resources.vgprs, target.vgpr_granule());
    let pair = |index| Reg { file: File::Vector, index, dwords: 2 };
    let last_pair = |inst: &Inst| {
        let amount = inst.uses[0].reg().filter(|_| matches!(inst.opcode, VLshlrevB64 | VLshrrevB64 | VAshrrevI64))?;
        let end = u16::from(amount.index) + 1;
        (amount.file == File::Vector && end % granule == 0 && end >= used).then(|| pair(amount.index - 1))
    };
    if !f.code.iter().any(|inst| last_pair(inst).is_some()) {
        return;
    }
    rewrite(f, spare, |_, inst, code| {
        let Some(last) = last_pair(inst) else { return code.push(*inst) };
        // The result and the shifted value take at most two of the three lowest pairs.
        let is_free =
            |low: &Reg| !inst.operands().filter_map(|(operand, _)| operand.reg()).any(|reg| reg.overlaps(*low));
        let low = [pair(0), pair(2)].into_iter().find(is_free).unwrap_or(pair(4));
        let swaps = [0, 1].map(|offset| {
            let [first, second] =
                [last, low].map(|pair| Operand::Reg(Reg { index: pair.index + offset, dwords: 1, ..pair }));
            Inst::new(VSwapB32, &[first, second], &[second, first])
        });
        let moved = |operand| match operand {
            Operand::Reg(reg) if reg.overlaps(last) => Operand::Reg(Reg { index: low.index + reg.index % 2, ..reg }),
            other => other,
        };
        code.extend(swaps);
        code.push(Inst { defs: inst.defs.map(moved), uses: inst.uses.map(moved), ..*inst });
        code.extend(swaps);
    });
}

//! The errata of GFX11 and GFX12, by their names in Mesa and LLVM. These families interlock whatever needs wait states
//! on GFX9, but in a few cases an instruction reads a stale register unless `s_waitcnt_depctr` or a VALU goes first.

use wavelift_isa::depctr::{NONE, SA_SDST, VA_SDST, VA_VCC, VA_VDST, VM_VSRC};
use wavelift_isa::{
    Accepts, Dual, Family, Feature, File, Form, Format, Inst, Opcode, Operand, Reg, Slot, Target, Unit,
};

/// What goes before an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Cure {
    /// The immediate of an `s_waitcnt_depctr`.
    pub depctr: u16,
    /// Whether [`separator`] follows that.
    pub separates: bool,
}

impl Cure {
    pub const NONE: Self = Self { depctr: NONE as u16, separates: false };

    /// Cures both.
    pub fn and(self, other: Self) -> Self {
        Self { depctr: self.depctr & other.depctr, separates: self.separates || other.separates }
    }
}

/// A VALU instruction that does nothing. The sequencer drops `v_nop` before it can separate a lane permute.
pub fn separator(inst: &Inst) -> Inst {
    match inst.opcode.info().unit {
        Unit::Matrix => Inst::new(Opcode::VNop, &[], &[]),
        _ => Inst::new(Opcode::VMovB32, &inst.uses[..1], &inst.uses[..1]),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Erratum {
    /// VALUTransUseHazard: a VALU reads the result of the transcendental pipe too soon.
    TransUse,
    /// A write in a wave of 64 that becomes [`Self::PartialForwarding`] if the scalar ALU soon writes EXEC.
    BeforeExec,
    /// VALUPartialForwardingHazard: a VALU reads one VGPR from before a write of EXEC, and one from after it.
    PartialForwarding,
    /// The next VALU is a WMMA that reads this result of a WMMA as A or B.
    Wmma,
    /// VcmpxPermlaneHazard: the next VALU after a compare into EXEC permutes lanes.
    VcmpxPermlane,
}

/// A write that is not yet safe to read.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Write {
    erratum: Erratum,
    reg: Reg,
    /// How many more VALU instructions it is unsafe for.
    valus_left: u8,
    /// Whether a transcendental instruction has followed; a second one makes it safe.
    is_followed: bool,
}

/// A bit for each SGPR and each half of VCC.
type Sgprs = u128;
const VCC: Sgprs = 3 << Reg::VCC.index;

#[derive(Default)]
pub struct Errata {
    writes: Vec<Write>,
    /// The SGPRs whose writes are unsafe to read. For VALUReadSGPRHazard on GFX12, the pairs that the VALU has ever read;
    /// for VALUMaskWriteHazard in GFX11's waves of 64, the lane mask that it has last read.
    watched: Sgprs,
    written_by_salu: Sgprs,
    written_by_valu: Sgprs,
    /// For LdsDirectVMEMHazard on GFX11: a memory instruction may still be reading its VGPRs.
    memory_reads: bool,
}

impl Errata {
    pub fn clear(&mut self) {
        self.writes.clear();
        self.memory_reads = false;
        (self.watched, self.written_by_salu, self.written_by_valu) = (0, 0, 0);
    }

    pub fn join(&mut self, other: &Self) -> bool {
        let before = (self.writes.len(), self.watched, self.written_by_salu, self.written_by_valu);
        for write in &other.writes {
            if !self.writes.contains(write) {
                self.writes.push(*write);
            }
        }
        self.watched |= other.watched;
        self.written_by_salu |= other.written_by_salu;
        self.written_by_valu |= other.written_by_valu;
        let is_news = other.memory_reads && !std::mem::replace(&mut self.memory_reads, true);
        is_news || before != (self.writes.len(), self.watched, self.written_by_salu, self.written_by_valu)
    }

    /// The counts of `s_waitcnt_depctr` after which any instruction may follow.
    pub fn settle(&self) -> u16 {
        let pending = [
            (!self.writes.is_empty(), VA_VDST.mask()),
            (self.written_by_salu != 0, SA_SDST.mask()),
            (self.written_by_valu != 0, VA_SDST.mask() | VA_VCC.mask()),
        ];
        pending
            .into_iter()
            .filter(|pending| pending.0)
            .fold(Cure::NONE.depctr, |counts, (_, mask)| counts & !mask as u16)
    }

    /// Takes the VALU to have read every SGPR.
    pub fn assume_watched(&mut self, target: &Target) {
        if target.has(Feature::HasInterlocks) {
            self.memory_reads = true;
            self.watched = (1 << (Reg::VCC.index + Reg::VCC.dwords)) - 1;
        }
    }

    /// Gives what must go before `inst`, and moves past both.
    #[inline]
    pub fn step(&mut self, inst: &Inst, target: &Target) -> Cure {
        let mut cure = Cure::NONE;
        let unit = inst.opcode.info().unit;
        if unit.is_vector_alu() && !self.writes.is_empty() {
            cure = self.read_vgprs(inst);
        }
        if target.family() == Family::Gfx12 || target.wave_size() == 64 {
            cure.depctr &= !self.step_sgprs(inst, target) as u16;
        }
        if inst.opcode.info().format == Format::Ldsdir && self.memory_reads && target.family() == Family::Gfx11 {
            cure.depctr &= !VM_VSRC.mask() as u16;
        }
        self.memory_reads = match unit {
            Unit::Vmem | Unit::Lds => true,
            Unit::Salu | Unit::Control | Unit::Smem => self.memory_reads,
            _ => false,
        };
        // A memory instruction waits for the VALU's writes by itself.
        if !VA_VDST.is_set(cure.depctr.into())
            || matches!(unit, Unit::Vmem | Unit::Lds) && !inst.opcode.info().uses.is_empty()
        {
            self.writes.retain(|write| matches!(write.erratum, Erratum::Wmma | Erratum::VcmpxPermlane));
        }
        // A pair is one instruction, and the writes of its halves take part in no erratum.
        if !Dual::opens(inst) {
            self.write_vgprs(inst, target);
        }
        cure
    }

    fn read_vgprs(&self, inst: &Inst) -> Cure {
        let (info, mut cure) = (inst.opcode.info(), Cure::NONE);
        let vgprs = || inst.uses.into_iter().filter_map(Operand::reg).filter(|reg| reg.file == File::Vector);
        // A result that keeps half of its register, or some of its lanes, reads it.
        let keeps = info.defs.first().is_some_and(|row| row.is_half()) || inst.form == Form::Dpp;
        let kept = inst.defs[0].reg().filter(|_| keeps);
        for write in &self.writes {
            let is_read = vgprs().chain(kept).any(|reg| reg.overlaps(write.reg));
            match write.erratum {
                Erratum::TransUse if is_read => cure.depctr &= !VA_VDST.mask() as u16,
                Erratum::PartialForwarding if is_read && vgprs().chain(kept).map(|reg| reg.dwords).sum::<u8>() > 1 => {
                    cure.depctr &= !VA_VDST.mask() as u16;
                }
                Erratum::Wmma if info.unit == Unit::Matrix => {
                    // C comes last, after A, B and any indices.
                    let mut factors = inst.uses[..info.uses.len() - 1].iter().filter_map(|factor| factor.reg());
                    cure.separates |= factors.any(|reg| reg.overlaps(write.reg))
                }
                Erratum::VcmpxPermlane => {
                    cure.separates |= info.name.starts_with("v_permlane");
                }
                _ => {}
            }
        }
        cure
    }

    #[inline]
    fn write_vgprs(&mut self, inst: &Inst, target: &Target) {
        let info = inst.opcode.info();
        let writes_exec = info.writes_exec || inst.defs[0].reg().is_some_and(|reg| reg.overlaps(Reg::EXEC));
        if !info.unit.is_vector_alu() {
            for write in self.writes.iter_mut().filter(|write| writes_exec && write.erratum == Erratum::BeforeExec) {
                (write.erratum, write.valus_left) = (Erratum::PartialForwarding, write.valus_left + 6);
            }
            return;
        }
        let is_transcendental = info.unit == Unit::Transcendental;
        self.writes.retain_mut(|write| {
            write.valus_left -= u8::from(inst.opcode != Opcode::VNop || write.erratum != Erratum::VcmpxPermlane);
            let is_overtaken = is_transcendental
                && write.erratum == Erratum::TransUse
                && std::mem::replace(&mut write.is_followed, true);
            write.valus_left > 0 && !is_overtaken
        });
        let mut add =
            |erratum, reg, valus_left| self.writes.push(Write { erratum, reg, valus_left, is_followed: false });
        if writes_exec {
            add(Erratum::VcmpxPermlane, Reg::EXEC, 1);
        }
        for reg in inst.defs.into_iter().filter_map(Operand::reg).filter(|reg| reg.file == File::Vector) {
            if is_transcendental && target.has(Feature::HasTransUseHazard) {
                add(Erratum::TransUse, reg, 6);
            } else if info.unit == Unit::Matrix {
                add(Erratum::Wmma, reg, 1);
            }
            if target.family() == Family::Gfx11 && target.wave_size() == 64 {
                add(Erratum::BeforeExec, reg, 4);
            }
        }
    }

    /// Gives the counters that must be 0 before `inst`.
    #[inline]
    fn step_sgprs(&mut self, inst: &Inst, target: &Target) -> u64 {
        let (info, is_gfx12) = (inst.opcode.info(), target.family() == Family::Gfx12);
        let is_valu = info.unit.is_vector_alu();
        if is_gfx12 && matches!(info.unit, Unit::Smem | Unit::Vmem | Unit::Lds) {
            if matches!(info.format, Format::Smem | Format::Mubuf) {
                (self.written_by_salu, self.written_by_valu) = (0, 0);
            }
            return 0;
        }
        let (mut read, mut masks) = (0, 0);
        for (&operand, row) in inst.uses.iter().zip(info.uses) {
            let own = sgprs(if row.accepts == Accepts::Vcc { Operand::Reg(target.vcc()) } else { operand });
            read |= own;
            masks |= if row.accepts == Accepts::Mask || row.slot == Slot::Implicit { own } else { 0 };
        }
        let mut counters = 0;
        if read & self.written_by_salu != 0 {
            (counters, self.written_by_salu) = (SA_SDST.mask(), 0);
        }
        for (group, counter) in [(VCC, VA_VCC), (!VCC, VA_SDST)] {
            if read & self.written_by_valu & group != 0 {
                // The scalar ALU of GFX12 waits by itself.
                counters |= if is_valu || !is_gfx12 { counter.mask() } else { 0 };
                self.written_by_valu &= !group;
            }
        }
        // An instruction's own reads come too late to make its write safe.
        let watched_before = self.watched;
        if is_valu && is_gfx12 {
            const EVEN: Sgprs = Sgprs::MAX / 3;
            self.watched |= ((read | read >> 1) & EVEN) * 3;
        } else if is_valu && read != 0 {
            self.watched = masks;
        }
        let written = (sgprs(inst.defs[0]) | sgprs(inst.defs[1])) & (watched_before | self.watched);
        *if is_valu { &mut self.written_by_valu } else { &mut self.written_by_salu } |= written;
        counters
    }
}

#[inline]
fn sgprs(operand: Operand) -> Sgprs {
    let reg = operand.reg().filter(|reg| reg.file == File::Scalar && reg.index < Reg::M0.index);
    reg.map_or(0, |reg| !Sgprs::MAX.unbounded_shl(reg.dwords.into()) << reg.index)
}

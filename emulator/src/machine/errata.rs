//! The hazards of RDNA. Its pipeline interlocks, so it needs no wait states, but a few sequences slip through.
//!
//! Each has its name in Mesa's `README-ISA.md`, and the bounds that `llc-22` keeps to. The check follows the path that
//! the wave took.

use std::collections::VecDeque;

use wavelift_isa::{Accepts, Family, Feature, Format, Opcode, Operand, Target, Unit, ValueKind, field};

use super::action::Action;
use super::registers::Span;
use super::site::{Kind, OP_SEL_RESULT, Site};
use crate::error::{Check, Fault};

/// A transcendental result is safe behind more VALU instructions than this, or more transcendental ones.
const TRANS_USE_VALUS: usize = 5;
const TRANS_USE_TRANS: usize = 1;
/// Forwarding fails with at most so many VALU instructions between the two writes, and between the second and the read.
const FORWARDING_BETWEEN_WRITES: usize = 2;
const FORWARDING_BEFORE_READ: usize = 4;
/// The most VALU instructions that either hazard spans.
const REACH: usize = FORWARDING_BETWEEN_WRITES + FORWARDING_BEFORE_READ + 2;

/// The immediate of `s_waitcnt_depctr`, which GFX12 calls `s_wait_alu`.
#[derive(Clone, Copy, Debug)]
pub(super) struct AluWait(pub u16);

/// One of its counters, as a name and bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Depctr(&'static str, u16);

const VA_VDST: Depctr = Depctr("va_vdst", 0xf000);
const VA_SDST: Depctr = Depctr("va_sdst", 0x0e00);
const VA_VCC: Depctr = Depctr("va_vcc", 0x0002);
const SA_SDST: Depctr = Depctr("sa_sdst", 0x0001);

#[derive(Debug, Default)]
pub(super) struct Errata<'a> {
    /// The VALU instructions whose VGPRs may be under way, newest first, each with the value of `exec_writes` then.
    valus: VecDeque<(&'a Site, u64)>,
    valus_since_transcendental: usize,
    /// How often the scalar unit has written EXEC.
    exec_writes: u64,
    /// The last VALU instruction, and the last one that was no `v_nop`.
    last_valu: Option<&'a Site>,
    last_work: Option<&'a Site>,
    /// A bit for each SGPR that a VALU instruction has read in a way that makes the next write to it unsafe.
    exposed: u128,
    /// Those writes, each with its bits and the counter that covers it.
    unsafe_writes: Vec<(&'a Site, u128, Depctr)>,
}

impl<'a> Errata<'a> {
    /// Checks `site` against the instructions before it, then adds it to them.
    #[inline(always)]
    pub(super) fn admit(&mut self, site: &'a Site, target: &Target) -> Result<(), Fault> {
        let gfx11_wave64 = target.family() == Family::Gfx11 && target.wave_size() == 64;
        if site.unit.is_vector_alu() {
            if site.kind == Kind::Permlane || site.unit == Unit::Matrix {
                self.check_neighbour(site)?;
            }
            if self.valus_since_transcendental <= TRANS_USE_VALUS && target.has(Feature::HasTransUseHazard) {
                self.check_trans_use(site)?;
            }
            if gfx11_wave64 {
                self.check_partial_forwarding(site)?;
            }
        }
        if gfx11_wave64 || target.family() == Family::Gfx12 {
            self.admit_sgprs(site, target.family())?;
        }

        match site.action {
            Action::WaitAlu(AluWait(bits)) => {
                self.unsafe_writes.retain(|(.., counter)| bits & counter.1 != 0);
                self.valus.truncate(if bits & VA_VDST.1 == 0 { 0 } else { REACH });
            }
            // The calling convention asks for no wait across a call.
            Action::Link if site.inst.opcode != Opcode::SGetpcB64 => self.valus.clear(),
            _ if matches!(site.unit, Unit::Vmem | Unit::Lds) => self.valus.clear(),
            _ if site.unit.is_vector_alu() => {
                self.valus.truncate(REACH - 1);
                self.valus.push_front((site, self.exec_writes));
                let is_transcendental = site.unit == Unit::Transcendental;
                self.valus_since_transcendental =
                    if is_transcendental { 0 } else { self.valus_since_transcendental + 1 };
                self.last_valu = Some(site);
                self.last_work = self.last_valu.filter(|_| site.inst.opcode != Opcode::VNop).or(self.last_work);
            }
            _ => self.exec_writes += u64::from(site.writes_any(Span::EXEC)),
        }
        Ok(())
    }

    /// The hazards that any VALU instruction in between cures.
    #[inline(never)]
    fn check_neighbour(&self, site: &Site) -> Result<(), Fault> {
        let compares_into_exec =
            |first: &&Site| first.inst.opcode.info().format == Format::Vopc && first.writes_any(Span::EXEC);
        if site.kind == Kind::Permlane
            && let Some(first) = self.last_work.filter(compares_into_exec)
        {
            return Err(stop("VcmpxPermlaneHazard", "a VALU instruction other than `v_nop`", first));
        }
        // A, B and any indices come before C.
        let factors = &site.reads[..site.matrix().map_or(0, |matrix| matrix.product.addend_index())];
        let feeds = |first: &&Site| first.unit == Unit::Matrix && factors.iter().any(|&span| first.writes_any(span));
        match self.last_valu.filter(feeds) {
            Some(first) => Err(stop("a WMMA result is a factor of the next", "a VALU instruction", first)),
            None => Ok(()),
        }
    }

    #[inline(never)]
    fn check_trans_use(&self, site: &Site) -> Result<(), Fault> {
        let window = self.valus.iter().take(TRANS_USE_VALUS + 1).map(|&(first, _)| first);
        let mut transcendentals = window.filter(|first| first.unit == Unit::Transcendental).take(TRANS_USE_TRANS + 1);
        match transcendentals.find(|first| (0..site.reads.len()).any(|index| feeds_vgpr(first, site, index))) {
            Some(first) => Err(missing("VALUTransUseHazard", VA_VDST, first, site)),
            None => Ok(()),
        }
    }

    /// Two operands were written, each by its last writer, on either side of the last write of EXEC before the later.
    #[inline(never)]
    fn check_partial_forwarding(&self, site: &Site) -> Result<(), Fault> {
        if self.valus.back().is_none_or(|&(_, exec_writes)| exec_writes == self.exec_writes) {
            return Ok(());
        }
        let writer = |index| self.valus.iter().position(|(first, _)| feeds_vgpr(first, site, index));
        let Some(later) = (0..site.reads.len()).filter_map(writer).min() else { return Ok(()) };
        let is_earlier = |&earlier: &usize| {
            self.valus[earlier].1 != self.valus[later].1 && earlier - later - 1 <= FORWARDING_BETWEEN_WRITES
        };
        if later <= FORWARDING_BEFORE_READ
            && (0..site.reads.len()).filter_map(writer).any(|earlier| is_earlier(&earlier))
        {
            return Err(missing("VALUPartialForwardingHazard", VA_VDST, self.valus[later].0, site));
        }
        Ok(())
    }

    /// A VALU instruction reads an SGPR, either ALU writes it, and a third instruction may still read the old value. On
    /// GFX12 any read exposes the pair for good. On GFX11 only a lane mask does, until the VALU reads another scalar.
    fn admit_sgprs(&mut self, site: &'a Site, family: Family) -> Result<(), Fault> {
        let valu = site.unit.is_vector_alu();
        if matches!(site.unit, Unit::Smem | Unit::Vmem) && site.info.format != Format::Flat {
            self.unsafe_writes.clear();
        }
        let has_no_sgprs = site.sgpr_bits == [0; 2] && family == Family::Gfx12;
        if has_no_sgprs || !valu && !matches!(site.unit, Unit::Salu | Unit::Control) {
            return Ok(());
        }
        let ([read, written], vcc) = (site.sgpr_bits, Span::VCC.sgpr_bits());
        if !valu {
            // The scalar unit waits for the VALU's writes by itself.
            let waited = |counter| read & if counter == VA_VCC { vcc } else { !vcc } != 0;
            self.unsafe_writes.retain(|&(.., counter)| counter == SA_SDST || !waited(counter));
        }
        let stale =
            self.unsafe_writes.iter().find(|&&(_, bits, counter)| bits & read != 0 && (valu || counter == SA_SDST));
        if let Some(&(first, _, counter)) = stale {
            let name = if family == Family::Gfx12 { "VALUReadSGPRHazard" } else { "VALUMaskWriteHazard" };
            return Err(missing(name, counter, first, site));
        }

        if valu && family == Family::Gfx12 {
            const EVEN: u128 = u128::MAX / 3;
            self.exposed |= ((read | read >> 1) & EVEN) * 3;
        }
        // The address that a call saves is ready when the callee starts.
        let unsafe_bits = if site.inst.opcode == Opcode::SSwappcB64 { 0 } else { written & self.exposed };
        if family == Family::Gfx11 && (unsafe_bits != 0 || valu && (read != 0 || reads_literal(site))) {
            self.exposed = lane_mask_read(site) & !unsafe_bits;
        }
        // Only the last write of VCC counts.
        if unsafe_bits & vcc != 0 {
            self.unsafe_writes.retain(|(_, bits, _)| bits & vcc == 0);
        }
        if unsafe_bits != 0 {
            let counter = match unsafe_bits & vcc {
                _ if !valu => SA_SDST,
                0 => VA_SDST,
                _ => VA_VCC,
            };
            self.unsafe_writes.retain(|&(_, bits, other)| (bits, other) != (unsafe_bits, counter));
            self.unsafe_writes.push((site, unsafe_bits, counter));
        }
        Ok(())
    }
}

/// Whether `first` writes the VGPR, or the half of one, that is entry `index` of what `second` reads.
fn feeds_vgpr(first: &Site, second: &Site, index: usize) -> bool {
    let span = second.reads[index];
    if span.is_scalar() || !first.writes_any(span) {
        return false;
    }
    let half = |site: &Site, kind: Option<ValueKind>, bit: usize| {
        matches!(kind, Some(ValueKind::Int16 | ValueKind::Float16))
            .then(|| field::OP_SEL.get(site.inst.mods) >> bit & 1)
    };
    let written = half(first, first.inst.opcode.info().defs.first().map(|def| def.kind), OP_SEL_RESULT);
    let row = second.inst.opcode.info().uses.get(index);
    let read =
        half(second, row.map(|row| row.kind), if row.is_some_and(|row| row.tied) { OP_SEL_RESULT } else { index });
    written.zip(read).is_none_or(|(written, read)| written == read)
}

fn lane_mask_read(site: &Site) -> u128 {
    let rows = site.inst.opcode.info().uses.iter().zip(&site.reads);
    rows.filter(|(row, _)| matches!(row.accepts, Accepts::Mask | Accepts::Vcc)).map(|(_, span)| span.sgpr_bits()).sum()
}

fn reads_literal(site: &Site) -> bool {
    site.inst
        .uses
        .iter()
        .any(|operand| matches!(*operand, Operand::Const(bits) if !(-16..=64).contains(&(bits as i32))))
}

fn missing(name: &str, Depctr(counter, _): Depctr, first: &Site, site: &Site) -> Fault {
    let mnemonic = if site.target.family() == Family::Gfx12 { "s_wait_alu" } else { "s_waitcnt_depctr" };
    stop(name, &format!("`{mnemonic} depctr_{counter}(0)`"), first)
}

fn stop(name: &str, cure: &str, first: &Site) -> Fault {
    Check::Hazard.fault(format!("needs {cure} after {first}: {name}"))
}

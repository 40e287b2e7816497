//! The wait states that GFX9 needs between two instructions, since its pipeline does not interlock them.
//!
//! Each figure is the number of `s_nop` states that `llc-22 -run-pass=post-RA-hazard-rec` puts between such a pair.
//! The check looks back along the path that the wave took.

use std::collections::VecDeque;

use wavelift_isa::{Feature, Opcode, Setting, Target, Unit};

use super::action::Action;
use super::matrix::{Matrix, Pipe};
use super::registers::{Sketch, Span};
use super::site::{Kind, Site};
use crate::error::{Check, Fault};

/// The most wait states that anything but a matrix instruction needs behind it.
const REACH: u64 = 5;
/// The same for a matrix instruction.
const MATRIX_REACH: u64 = 20;

/// A hazard, named for what the second instruction does, and the wait states that it needs.
#[derive(Clone, Copy)]
struct Hazard(&'static str, u8);

const MEMORY_READS_SGPR: Hazard = Hazard("vector memory reads an SGPR or EXEC that a VALU instruction wrote", 5);
const VALU_READS_SGPR: Hazard = Hazard("a VALU instruction reads an SGPR that another wrote", 2);
const DIV_FMAS_READS_VCC: Hazard = Hazard("v_div_fmas reads VCC that a VALU instruction wrote", 4);
const LANE_SELECT: Hazard = Hazard("a lane is selected by an SGPR that a VALU instruction wrote", 4);
const LANE_ACCESS_AFTER_EXEC: Hazard = Hazard("a single lane is accessed after a VALU instruction wrote EXEC", 4);
const LANE_READS_VGPR: Hazard = Hazard("a single lane is read from a VGPR that a VALU instruction wrote", 1);
const DPP_AFTER_EXEC: Hazard = Hazard("DPP follows a VALU instruction that wrote EXEC", 5);
const DPP_READS_VGPR: Hazard = Hazard("DPP reads a VGPR that was just written", 2);
const TRANSCENDENTAL_RESULT: Hazard = Hazard("a VALU instruction reads a transcendental result", 1);
const PARTIAL_RESULT: Hazard = Hazard("a VALU instruction uses a VGPR of which only a part was written", 1);
const WIDE_STORE_DATA: &str = "a VALU instruction overwrites the data of a store wider than 64 bits";
const PERMLANE_READS_VGPR: Hazard = Hazard("a permlane reads a VGPR that a VALU instruction wrote", 2);
const PERMLANE_AFTER_EXEC: Hazard = Hazard("a permlane follows a VALU instruction that wrote EXEC", 4);
const INTERPOLATION_READS_M0: Hazard = Hazard("an interpolation reads M0, which the scalar unit wrote", 1);
const FILL_READS_M0: Hazard = Hazard("a load to LDS reads M0, which the scalar unit wrote", 1);
const INDEX_READS_M0: Hazard = Hazard("a register is indexed by M0, which the scalar unit wrote", 1);
const MODE_AFTER_SETREG: Hazard = Hazard("a hardware register is used after `s_setreg` wrote it", 2);
const DOT_RESULT: Hazard = Hazard("a dot product's result is used other than by the same instruction's accumulator", 3);
const MATRIX_AFTER_EXEC: Hazard = Hazard("a matrix instruction follows a VALU instruction that wrote EXEC", 4);
const MATRIX_READS_VGPR: Hazard = Hazard("a matrix instruction reads a register that a VALU instruction wrote", 2);
const MATRIX_RESULT: &str = "a matrix result is used";
const CHAINED: &str = "an accumulator is the result of a short product";
const OVERLAPPED: &str = "an accumulator overlaps a matrix result in part";
const ACCUMULATOR_OVERWRITTEN: &str = "a matrix instruction's accumulator is overwritten";
const FMA_AFTER_DOUBLES: Hazard = Hazard("an FMA of f64 follows a matrix product of f64", 2);
const WRITE_HIDDEN_BY_DOUBLES: Hazard = Hazard("memory reads a VGPR that was written just before a product of f64", 2);

/// What it takes for [`between`] to find a hazard, so that most pairs of instructions need no closer look.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Exposure {
    /// Whether it may have a hazard behind an instruction that leaves nothing unsafe.
    is_wary: bool,
    /// The registers that it names, and EXEC if it goes to vector memory.
    needs: Sketch,
    /// The registers that are unsafe behind it even for an instruction that is not wary.
    leaves: Sketch,
}

impl Exposure {
    pub(super) fn of(site: &Site) -> Self {
        let is_valu = matches!(site.unit, Unit::Valu | Unit::Transcendental);
        let is_late = site.writes_part || site.unit == Unit::Transcendental || site.kind == Kind::Dot;
        let results = site.writes.iter().filter(|span| is_valu && (is_late || span.is_scalar()));
        let mut needs = site.touched;
        needs |= Sketch::of((site.unit == Unit::Vmem).then_some(&Span::EXEC));
        Self {
            is_wary: site.kind != Kind::Plain || site.is_dpp() || site.unit == Unit::Matrix || site.info.loads_to_lds(),
            needs,
            leaves: Sketch::of(results.chain([&site.wide_store_data])),
        }
    }
}

/// The instructions that a wave ran lately, each with the wait state at which it was over.
#[derive(Debug, Default)]
pub(super) struct History<'a> {
    now: u64,
    /// Each takes a wait state or more, so these are all that are in reach.
    recent: [Option<(&'a Site, u64)>; REACH as usize],
    /// What each of them leaves unsafe.
    left: [Sketch; REACH as usize],
    /// The place of the next one in both, which go round.
    next: usize,
    /// Newest first.
    recent_matrix: VecDeque<(&'a Site, &'a Matrix, u64)>,
}

impl<'a> History<'a> {
    /// Checks `site` against the instructions before it, then adds it to them.
    #[inline(always)]
    pub(super) fn admit(&mut self, site: &'a Site, target: &Target) -> Result<(), Fault> {
        let now = self.now;
        while self.recent_matrix.pop_back_if(|(.., over)| now - *over >= MATRIX_REACH).is_some() {}

        if site.unit.is_vector_alu() || matches!(site.unit, Unit::Vmem | Unit::Lds) {
            let Exposure { is_wary, needs, .. } = site.exposure;
            let mut left = Sketch::default();
            self.left.iter().for_each(|&own| left |= own);
            if is_wary || left.meets(needs) {
                self.check_recent(site, target)?;
            }
            if !self.recent_matrix.is_empty() {
                self.check_matrix(site, target)?;
            }
        } else if site.kind == Kind::Relative || matches!(site.action, Action::GetMode(_) | Action::SetMode(..)) {
            for (earlier, over) in self.recent() {
                between_scalars(earlier, site).map_or(Ok(()), |hazard| self.require(hazard, earlier, over))?;
            }
        }
        if target.xnack != Setting::Off && matches!(site.unit, Unit::Smem | Unit::Vmem) {
            self.check_clause(site)?;
        }

        self.now += u64::from(site.wait_states());
        (self.recent[self.next], self.left[self.next]) = (Some((site, self.now)), site.exposure.leaves);
        self.next = if self.next + 1 == self.recent.len() { 0 } else { self.next + 1 };
        if let Some(matrix) = site.matrix() {
            self.recent_matrix.push_front((site, matrix, self.now));
        }
        Ok(())
    }

    #[inline(never)]
    fn check_recent(&self, site: &Site, target: &Target) -> Result<(), Fault> {
        let Exposure { is_wary, needs, .. } = site.exposure;
        for (earlier, over) in self.recent().filter(|(earlier, _)| is_wary || earlier.exposure.leaves.meets(needs)) {
            between(earlier, site, target, |hazard| self.require(hazard, earlier, over))?;
        }
        Ok(())
    }

    /// The instructions in reach, newest first.
    fn recent(&self) -> impl Iterator<Item = (&'a Site, u64)> {
        let (newer, older) = self.recent.split_at(self.next);
        older.iter().chain(newer).rev().flatten().copied().filter(|(_, over)| self.now - over < REACH)
    }

    fn require(&self, Hazard(name, needed): Hazard, earlier: &Site, over: u64) -> Result<(), Fault> {
        let passed = self.now - over;
        if passed >= needed.into() {
            return Ok(());
        }
        let states = if needed == 1 { "state" } else { "states" };
        Err(Check::Hazard.fault(format!("needs {needed} wait {states} after {earlier} but has {passed}: {name}")))
    }

    /// The matrix pipe finishes in order, so only the last instruction to write an operand counts.
    #[inline(never)]
    fn check_matrix(&self, site: &Site, target: &Target) -> Result<(), Fault> {
        if !self.recent_matrix.iter().any(|(earlier, ..)| earlier.touched.meets(site.touched)) {
            return if site.unit == Unit::Matrix { Ok(()) } else { self.check_doubles(site, target) };
        }
        let writer = |span: Span| self.recent_matrix.iter().find(|(earlier, ..)| earlier.writes[0].overlaps(span));
        for (index, &span) in site.reads.iter().enumerate() {
            let Some(&(earlier, first, over)) = writer(span) else { continue };
            let hazard = match site.matrix().filter(|second| index == second.product.addend_index()) {
                Some(second) if span == earlier.writes[0] => Hazard(CHAINED, first.until_chained(second, target)),
                Some(second) => Hazard(OVERLAPPED, first.until_overlapped(second, target)),
                None => Hazard(MATRIX_RESULT, first.until_read(site.unit, target)),
            };
            self.require(hazard, earlier, over)?;
        }
        if site.unit == Unit::Matrix {
            return Ok(());
        }
        for &span in &site.writes {
            if let Some(&(earlier, first, over)) = writer(span) {
                self.require(Hazard(MATRIX_RESULT, first.until_written(target)), earlier, over)?;
            }
            let reader = self.recent_matrix.iter().find(|(earlier, first, _)| {
                first.pipe == Pipe::Xdl && earlier.reads[first.product.addend_index()].overlaps(span)
            });
            if let Some(&(earlier, first, over)) = reader {
                self.require(Hazard(ACCUMULATOR_OVERWRITTEN, first.passes - 1), earlier, over)?;
            }
        }
        self.check_doubles(site, target)
    }

    /// The hazards of a product of f64 that do not go through its registers.
    fn check_doubles(&self, site: &Site, target: &Target) -> Result<(), Fault> {
        let is_double = |matrix: &Matrix| matches!(matrix.pipe, Pipe::Double | Pipe::SmallDouble);
        let Some(&(product, _, over)) = self.recent_matrix.iter().find(|(_, matrix, _)| is_double(matrix)) else {
            return Ok(());
        };
        if matches!(site.inst.opcode, Opcode::VFmaF64 | Opcode::VFmacF64) {
            return self.require(FMA_AFTER_DOUBLES, product, over);
        }
        let is_hidden = |(earlier, own): &(&Site, u64)| {
            let feeds = |span: &Span| !span.is_scalar() && earlier.writes_any(*span);
            *own < over && earlier.unit.is_vector_alu() && site.reads.iter().any(feeds)
        };
        let is_exposed = target.has(Feature::HasDgemmIssueBug) && !site.unit.is_vector_alu();
        let hidden = self.recent().filter(|_| is_exposed).find(is_hidden);
        hidden.map_or(Ok(()), |(earlier, own)| self.require(WRITE_HIDDEN_BY_DOUBLES, earlier, own))
    }

    /// With XNACK, adjacent memory instructions of one kind are replayed together after a page fault, so none may
    /// overwrite what another reads.
    #[inline(never)]
    fn check_clause(&self, site: &Site) -> Result<(), Fault> {
        let clause = || self.recent().map(|(earlier, _)| earlier).take_while(|earlier| earlier.unit == site.unit);
        let Some(load) = clause().find(|earlier| earlier.writes[0] != Span::default()) else { return Ok(()) };
        if site.stores() {
            return self.require(Hazard("a store follows a load in one XNACK clause", 1), load, self.now);
        }
        let whole = || clause().chain([site]);
        match whole().find(|writer| whole().any(|reader| reader.reads_any(writer.writes[0]))) {
            Some(_) => self.require(Hazard("an XNACK clause overwrites its own operands", 1), load, self.now),
            None => Ok(()),
        }
    }
}

/// The hazard from `first` to `second`, which is an indexed move or uses MODE.
fn between_scalars(first: &Site, second: &Site) -> Option<Hazard> {
    match second.kind {
        Kind::Interpolation => {
            (first.unit == Unit::Salu && first.writes_any(Span::M0)).then_some(INTERPOLATION_READS_M0)
        }
        Kind::Relative => (first.unit == Unit::Salu && first.writes_any(Span::M0)).then_some(INDEX_READS_M0),
        _ => matches!(first.inst.opcode, Opcode::SSetregB32 | Opcode::SSetregImm32B32).then_some(MODE_AFTER_SETREG),
    }
}

/// Calls `require` for each hazard from `first` to the vector instruction `second`, but for a matrix result's.
/// [`Exposure::of`] must allow for each.
fn between(
    first: &Site,
    second: &Site,
    target: &Target,
    require: impl Fn(Hazard) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let when = |found: bool, hazard| if found { require(hazard) } else { Ok(()) };
    let feeds = |span: &Span| first.writes_any(*span);
    let reads_vector = second.reads.iter().any(|span| !span.is_scalar() && feeds(span));
    let overwrites = second.writes.iter().any(|span| !span.is_scalar() && feeds(span));
    let valu = second.unit.is_vector_alu();
    when(second.info.loads_to_lds() && first.unit == Unit::Salu && feeds(&Span::M0), FILL_READS_M0)?;
    // From gfx942 on, VALU instructions overlap more closely, and fewer of their results are forwarded.
    let overlaps = valu && target.has(Feature::HasForwardingHazards);

    when(second.is_dpp() && (reads_vector || overwrites), DPP_READS_VGPR)?;
    when(valu && second.writes_any(first.wide_store_data), Hazard(WIDE_STORE_DATA, 1 + u8::from(overlaps)))?;
    if !matches!(first.unit, Unit::Valu | Unit::Transcendental) {
        return Ok(());
    }

    let reads_scalar = second.reads.iter().any(|span| span.is_scalar() && feeds(span));
    let (exec, lane) = (feeds(&Span::EXEC), second.kind == Kind::SingleLane);
    when(second.unit == Unit::Vmem && (reads_scalar || exec), MEMORY_READS_SGPR)?;
    when(second.kind == Kind::DivFmas && feeds(&Span::VCC), DIV_FMAS_READS_VCC)?;
    when(lane && feeds(&second.reads[1]), LANE_SELECT)?;
    when(overlaps && reads_scalar, VALU_READS_SGPR)?;
    when(overlaps && lane && exec, LANE_ACCESS_AFTER_EXEC)?;
    when(overlaps && lane && !second.reads[0].is_scalar() && feeds(&second.reads[0]), LANE_READS_VGPR)?;
    when(second.is_dpp() && exec, DPP_AFTER_EXEC)?;
    when(second.kind == Kind::Permlane && exec, PERMLANE_AFTER_EXEC)?;
    when(second.kind == Kind::Permlane && reads_vector, PERMLANE_READS_VGPR)?;
    when(overlaps && first.writes_part && (reads_vector || overwrites), PARTIAL_RESULT)?;
    when(
        overlaps && first.unit == Unit::Transcendental && second.unit != first.unit && reads_vector,
        TRANSCENDENTAL_RESULT,
    )?;
    match (first.kind, second.unit) {
        (Kind::Dot, Unit::Matrix) => Ok(()),
        (Kind::Dot, _) if first.inst.opcode == second.inst.opcode => {
            when(second.reads[..2].iter().any(feeds), DOT_RESULT)
        }
        (Kind::Dot, _) => when(reads_vector || overwrites, DOT_RESULT),
        (_, Unit::Matrix) => when(exec, MATRIX_AFTER_EXEC).and(when(reads_vector, MATRIX_READS_VGPR)),
        _ => Ok(()),
    }
}

//! The wait states that gfx942 needs between two instructions, since its pipeline does not interlock them.
//!
//! Each figure is the number of `s_nop` states that `llc-22 -run-pass=post-RA-hazard-rec` puts between such a pair.
//! The check looks back along the path that the wave took.

use std::collections::VecDeque;

use wavelift_isa::Unit;

use super::matrix::Shape;
use super::registers::Span;
use super::site::{Kind, Site};
use crate::error::{Check, Fault};

/// The most wait states that anything but a matrix instruction needs behind it.
const REACH: u64 = 5;
/// The same for a matrix instruction.
const MATRIX_REACH: u64 = 19;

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
const WIDE_STORE_DATA: Hazard = Hazard("a VALU instruction overwrites the data of a store wider than 64 bits", 2);
const DOT_RESULT: Hazard = Hazard("a dot product's result is used other than by the same instruction's accumulator", 3);
const MATRIX_AFTER_EXEC: Hazard = Hazard("a matrix instruction follows a VALU instruction that wrote EXEC", 4);
const MATRIX_READS_VGPR: Hazard = Hazard("a matrix instruction reads a register that a VALU instruction wrote", 2);

/// The instructions that a wave ran lately, newest first, each with the wait state at which it was over.
#[derive(Debug, Default)]
pub(super) struct History<'a> {
    now: u64,
    recent: VecDeque<(&'a Site, u64)>,
    recent_matrix: VecDeque<(&'a Site, &'static Shape, u64)>,
}

impl<'a> History<'a> {
    /// Checks `site` against the instructions before it, then adds it to them.
    pub(super) fn admit(&mut self, site: &'a Site, xnack: bool) -> Result<(), Fault> {
        let now = self.now;
        while self.recent.pop_back_if(|(_, over)| now - *over >= REACH).is_some() {}
        while self.recent_matrix.pop_back_if(|(.., over)| now - *over >= MATRIX_REACH).is_some() {}

        if site.unit.is_vector_alu() || matches!(site.unit, Unit::Vmem | Unit::Lds) {
            for &(earlier, over) in &self.recent {
                between(earlier, site, |hazard| self.require(hazard, earlier, over))?;
            }
            self.check_matrix(site)?;
        }
        if xnack && matches!(site.unit, Unit::Smem | Unit::Vmem) {
            self.check_clause(site)?;
        }

        self.now += u64::from(site.wait_states());
        self.recent.push_front((site, self.now));
        if let Some(shape) = site.shape() {
            self.recent_matrix.push_front((site, shape, self.now));
        }
        Ok(())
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
    fn check_matrix(&self, site: &Site) -> Result<(), Fault> {
        let writer = |span: Span| self.recent_matrix.iter().find(|(earlier, ..)| earlier.writes_any(span));
        let finished = |shape: &Shape| Hazard("a matrix result is used", shape.passes + 2 + u8::from(shape.is_xdl()));
        for (index, &span) in site.reads.iter().enumerate() {
            let Some(&(earlier, first, over)) = writer(span) else { continue };
            let hazard = match site.shape() {
                Some(second) if index == site.accumulator_index() => {
                    if span == earlier.writes[0] || second.is_xdl() && !first.is_xdl() {
                        continue;
                    }
                    Hazard("an accumulator overlaps a matrix result in part", first.passes + u8::from(first.is_xdl()))
                }
                _ => finished(first),
            };
            self.require(hazard, earlier, over)?;
        }
        if site.unit == Unit::Matrix {
            return Ok(());
        }
        for &span in &site.writes {
            if let Some(&(earlier, shape, over)) = writer(span) {
                self.require(finished(shape), earlier, over)?;
            }
            let accumulates = |earlier: &Site| earlier.reads[earlier.accumulator_index()].overlaps(span);
            let reader = self.recent_matrix.iter().find(|(earlier, shape, _)| shape.is_xdl() && accumulates(earlier));
            if let Some(&(earlier, shape, over)) = reader {
                self.require(
                    Hazard("a matrix instruction's accumulator is overwritten", shape.passes - 1),
                    earlier,
                    over,
                )?;
            }
        }
        Ok(())
    }

    /// With XNACK, adjacent memory instructions of one kind are replayed together after a page fault, so none may
    /// overwrite what another reads.
    fn check_clause(&self, site: &Site) -> Result<(), Fault> {
        let clause = || self.recent.iter().map(|&(earlier, _)| earlier).take_while(|earlier| earlier.unit == site.unit);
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

/// Calls `require` for each hazard from `first` to the vector instruction `second`, but for a matrix result's.
fn between(first: &Site, second: &Site, require: impl Fn(Hazard) -> Result<(), Fault>) -> Result<(), Fault> {
    let when = |found: bool, hazard| if found { require(hazard) } else { Ok(()) };
    let feeds = |span: &Span| first.writes_any(*span);
    let reads_vector = second.reads.iter().any(|span| !span.is_scalar() && feeds(span));
    let overwrites = second.writes.iter().any(|span| !span.is_scalar() && feeds(span));
    let valu = second.unit.is_vector_alu();

    when(second.is_dpp() && (reads_vector || overwrites), DPP_READS_VGPR)?;
    when(valu && second.writes_any(first.wide_store_data), WIDE_STORE_DATA)?;
    if !matches!(first.unit, Unit::Valu | Unit::Transcendental) {
        return Ok(());
    }

    let reads_scalar = second.reads.iter().any(|span| span.is_scalar() && feeds(span));
    let (exec, lane) = (feeds(&Span::EXEC), second.kind == Kind::SingleLane);
    when(second.unit == Unit::Vmem && (reads_scalar || exec), MEMORY_READS_SGPR)?;
    when(second.kind == Kind::DivFmas && feeds(&Span::VCC), DIV_FMAS_READS_VCC)?;
    when(lane && feeds(&second.reads[1]), LANE_SELECT)?;
    when(valu && reads_scalar, VALU_READS_SGPR)?;
    when(lane && exec, LANE_ACCESS_AFTER_EXEC)?;
    when(lane && !second.reads[0].is_scalar() && feeds(&second.reads[0]), LANE_READS_VGPR)?;
    when(second.is_dpp() && exec, DPP_AFTER_EXEC)?;
    when(valu && first.writes_part && (reads_vector || overwrites), PARTIAL_RESULT)?;
    when(
        valu && first.unit == Unit::Transcendental && second.unit != first.unit && reads_vector,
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

//! The instructions that only move values between lanes.

use std::array;

use wavelift_isa::{File, Opcode, Operand, Reg, field};
use wavelift_semantics::matrix::swap_rows;

use super::action::Action;
use super::alu::written;
use super::registers::{Registers, Row, lanes};
use super::site::{Site, unmodelled};
use crate::error::Fault;
use crate::shuffle::{LANES, own_select, permute_lane, select_in_row};

/// The bits of a permlane's `op_sel`: inactive lanes may be read, and otherwise they give 0.
const FETCH_INACTIVE: u64 = 1;
const BOUND_CONTROL: u64 = 2;

/// Carries out one of them, into `result`.
pub(super) fn across_lanes(site: &Site, result: Reg, registers: &mut Registers) -> Result<(), Fault> {
    let (inst, exec) = (&site.inst, registers.exec());
    let [first, second, third, ..] = inst.uses;
    let is_active = |lane: usize| exec >> lane & 1 != 0;
    let if_active = |row: &Row, lane: usize| if is_active(lane) { row[lane] } else { 0 };
    let selected_lane = || registers.read(second, 0) as usize % registers.lanes;
    let addressed_lanes = || {
        let offset = field::OFFSET.get(inst.mods);
        let addresses = registers.row(first, 0);
        move |lane: usize| permute_lane(u64::from(addresses[lane]) + offset, lane, &site.target)
    };
    let mut enabled = exec;
    let values: Row = match &site.action {
        Action::ReadFirstLane => [registers.dword(first, 0, lanes(exec).next().unwrap_or(0)); LANES],
        Action::ReadLane => [registers.dword(first, 0, selected_lane()); LANES],
        Action::WriteLane => {
            enabled = 1 << selected_lane();
            registers.row(first, 0)
        }
        &Action::Swap(bit) => {
            let [mut low, mut high] = inst.defs.map(|operand| registers.row(operand, 0));
            if bit != 0 && lanes(exec).any(|lane| !is_active(lane ^ bit)) {
                return Err(unmodelled("a swap between an active and an inactive lane"));
            }
            swap_rows(bit, &mut low, &mut high);
            written(inst).skip(1).for_each(|reg| registers.set_lanes(reg, exec, &[&high]));
            low
        }
        &Action::PermuteRow(other_row) => {
            let options = field::OP_SEL.get(inst.mods);
            let [data, old] = [first, Operand::Reg(result)].map(|operand| registers.row(operand, 0));
            let shared_selects = registers.read(third, 0) << 32 | registers.read(second, 0);
            array::from_fn(|lane| {
                let selects = match second {
                    Operand::Reg(Reg { file: File::Vector, .. }) => own_select(registers.read(second, lane)),
                    _ => shared_selects,
                };
                let source = select_in_row(selects, other_row, lane);
                match is_active(source) || options & FETCH_INACTIVE != 0 {
                    true => data[source],
                    false if options & BOUND_CONTROL != 0 => 0,
                    false => old[lane],
                }
            })
        }
        Action::ExchangeHalves => array::from_fn(|lane| registers.dword(first, 0, lane ^ (LANES / 2))),
        Action::Swizzle(sources) => {
            let data = registers.row(first, 0);
            sources.map(|source| source.map_or(0, |source| if_active(&data, source.into())))
        }
        Action::Permute => {
            let (mut values, data, addressed) = ([0; LANES], registers.row(second, 0), addressed_lanes());
            lanes(exec).for_each(|lane| values[addressed(lane)] = data[lane]);
            values
        }
        _ => {
            let (data, addressed) = (registers.row(second, 0), addressed_lanes());
            match inst.opcode {
                Opcode::DsBpermuteFiB32 => array::from_fn(|lane| data[addressed(lane)]),
                _ => array::from_fn(|lane| if_active(&data, addressed(lane))),
            }
        }
    };
    match result.file {
        File::Scalar => registers.set_scalar(result, values[0].into()),
        _ => registers.set_lanes(result, enabled, &[&values]),
    }
    Ok(())
}

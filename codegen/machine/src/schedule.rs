//! Orders each block's instructions, so that they wait little and leave room for many waves.
//!
//! It needs linearized machine IR. Instructions move only within a *region*, which ends at whatever nothing may pass. The
//! first step finds how few registers the function can do with, which fixes its occupancy. The others spend the registers
//! that this occupancy leaves over. Each looks a bounded way ahead, so a huge block costs linear time.
//!
//! | step | does |
//! | --- | --- |
//! | [`pairs`] | joins two accesses that one instruction, or one register, can serve |
//! | [`packing`] | if asked, joins two f32 operations into a packed one |
//! | [`drain`] | waits for loads before a loop that only stores |
//! | [`demand`] | computes values only as they are needed, where the source's order takes many registers |
//! | [`hoist`] | moves loads up, with their address arithmetic, so that they overlap and form clauses |
//! | [`interleave`] | fills the time that an instruction would wait for its operands with later ones |
//! | [`groups`] | in place of the last two, gives a region the order that its hints ask for |

mod demand;
mod drain;
mod edit;
mod groups;
mod hoist;
mod interleave;
mod packing;
mod pairs;
mod role;
mod units;

use std::ops::Range;

use wavelift_ir::{Function, Result, Stage};
use wavelift_isa::{Feature, Target};

use self::role::{Memory, Role};
use self::units::{Pressure, Units};
use crate::AllocateOptions;
use crate::allocate::{Wishes, occupancy};

/// The most VGPRs beyond the least that a function takes, even at the price of waves, to keep loads in flight.
const MOST_IN_FLIGHT: i32 = 24;
/// The VGPRs that are left to the allocator, whose tuples leave gaps.
const MARGIN: i32 = 4;
/// It gets at least this part of them, since more registers mean wider tuples.
const MARGIN_SHARE: i32 = 16;
/// The SGPRs that may be live before the order is changed for their sake.
const SGPR_LIMIT: i32 = 80;
/// The vector registers that the vector ALU can name.
const NAMEABLE_VGPRS: i32 = 256;

/// The schedule stage.
#[derive(Default)]
pub struct Scheduler {
    pairs: pairs::Pairs,
    packing: packing::Packing,
    units: Units,
    demand: demand::Demand,
    groups: groups::Groups,
    hoister: hoist::Hoister,
    interleaver: interleave::Interleaver,
}

impl Scheduler {
    /// Schedules `f` for an allocator with these options. For a fast one it leaves the order as it is.
    pub fn run(&mut self, f: &mut Function, target: &Target, options: &AllocateOptions, packs: bool) -> Result<()> {
        f.stage = Stage::Schedule;
        if options.is_fast {
            return Ok(());
        }
        let (waves, most_vgprs) = occupancy(f, target, options, Wishes::Granted);
        let limit = |vgprs| limit(target, vgprs, *waves.end(), most_vgprs);
        self.pairs.run(f, target);
        if packs && target.has(Feature::HasPackedFp32) {
            self.packing.run(f);
        }
        if !target.has(Feature::HasStoreCounter) {
            drain::run(f);
        }
        let units = &mut self.units;
        units.build(f, target);

        let free = limit(0);
        for index in 0..units.regions.len() {
            let region = units.regions[index].clone();
            if units.peak(region.clone()).exceeds(free) {
                self.demand.run(units, region, free);
            }
        }
        let least = units.peak(0..units.order.len()).vgprs;
        let wanted = units.regions.iter().map(|region| with_loads_in_flight(units, region.clone())).max().unwrap_or(0);
        let limit = limit(wanted.clamp(least, least + MOST_IN_FLIGHT));
        for index in 0..units.regions.len() {
            let region = units.regions[index].clone();
            if units.has_hints && units.units[region.clone()].iter().any(|unit| unit.role == Role::Hint) {
                self.groups.run(f, units, region);
                continue;
            }
            self.hoister.run(units, region.clone(), limit);
            self.interleaver.run(units, region, limit);
        }
        units.write(f);
        Ok(())
    }
}

/// The VGPRs that a region needs to start all its loads from global memory at once.
fn with_loads_in_flight(units: &Units, region: Range<usize>) -> i32 {
    let loads = units.units[region.clone()].iter().filter(|unit| unit.role == Role::Load(Memory::Global));
    // A result mostly has its address beside it for a while.
    units.pressures[region.start].vgprs + loads.map(|load| load.size.vgprs.max(2)).sum::<i32>()
}

/// The most registers that cost no more waves than `vgprs` do.
fn limit(target: &Target, vgprs: i32, most_waves: u32, most_vgprs: u16) -> Pressure {
    let granules = ((vgprs + MARGIN) as u32).div_ceil(target.vgpr_granule().into());
    let waves = (u32::from(target.vgpr_file() / target.vgpr_granule()) / granules).min(most_waves);
    let mut share = i32::from(target.max_vgprs(waves).min(most_vgprs));
    if !target.has(Feature::HasMatrixCores) || vgprs < NAMEABLE_VGPRS {
        share = share.min(NAMEABLE_VGPRS);
    }
    Pressure { vgprs: share - MARGIN.max(share / MARGIN_SHARE), sgprs: SGPR_LIMIT }
}

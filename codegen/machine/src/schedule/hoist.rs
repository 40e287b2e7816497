//! Moves each load up as far as the registers allow and its latency calls for, together with what it needs.
//!
//! Loads that arrive at one place go in rounds: first those that need no other load, then those that need only the first
//! round, and so on. The arithmetic of a round's addresses goes before it, so that its loads form a clause.

use std::ops::Range;

use super::role::{Memory, Role};
use super::units::{Pressure, Units};

/// How many units a load may pass: one of LDS, and any other.
const LDS_REACH: usize = 48;
const REACH: usize = 320;

#[derive(Default)]
pub struct Hoister {
    /// For each unit of the region, in the source's order.
    places: Vec<Place>,
    /// The units that move, each after its key.
    moved: Vec<((u32, u32, u32), u32)>,
}

#[derive(Clone, Copy, Default)]
struct Place {
    /// The position that it goes before, its rank among those that do, and the position that it has.
    key: (u32, u32, u32),
    /// The first position that its users may go before.
    earliest: u32,
    /// How many loads it waits for, one after another.
    round: u32,
}

const UNMOVED: u32 = u32::MAX;

impl Hoister {
    pub fn run(&mut self, units: &mut Units, region: Range<usize>, limit: Pressure) {
        let has = |is_lds| units.units[region.clone()].iter().any(|unit| is_load(unit.role, is_lds));
        let kinds = [false, true].map(|is_lds| has(is_lds).then_some(is_lds));
        if kinds == [None; 2] {
            return;
        }
        self.places.resize(region.len(), Place::default());
        for position in region.clone() {
            self.places[units.order[position] as usize - region.start].key =
                (position as u32, UNMOVED, position as u32);
        }
        let last = units.pressures[region.end - 1];
        // The slowest loads have the first claim on registers.
        kinds.into_iter().flatten().for_each(|is_lds| self.find_targets(units, region.clone(), is_lds, limit));
        self.bring_operands(units, region.clone());
        self.reorder(&mut units.order[region.clone()], region.start);
        units.pressures[region.end - 1] = last;
        units.measure(region);
    }

    fn find_targets(&mut self, units: &mut Units, region: Range<usize>, is_lds: bool, limit: Pressure) {
        let mut after_stores = [region.start; Memory::STORED.len()];
        for position in region.clone() {
            let unit = units.order[position];
            let (mut earliest, mut round, mut address) = (region.start, 0, 0);
            for &operand in units.operands(unit).iter().filter(|&&operand| operand as usize >= region.start) {
                let place = &self.places[operand as usize - region.start];
                earliest = earliest.max(place.earliest as usize);
                round = round.max(place.round + u32::from(matches!(units[operand].role, Role::Load(_))));
                address += units[operand].size.vgprs;
            }
            let place = &mut self.places[unit as usize - region.start];
            match units[unit].role {
                Role::Load(memory) if is_load(units[unit].role, is_lds) => {
                    let stores =
                        Memory::STORED.into_iter().zip(after_stores).filter(|(stored, _)| memory.meets(*stored));
                    let reach = position.saturating_sub(if is_lds { LDS_REACH } else { REACH });
                    let floor = stores.fold(earliest.max(reach), |floor, (_, after)| floor.max(after)).min(position);
                    // Its result can take the place of its address.
                    let size = units[unit].size.max(Pressure { vgprs: address, sgprs: 0 });
                    earliest = position;
                    while earliest > floor && units.pressures[earliest - 1].has_room(size, limit) {
                        earliest -= 1;
                        units.pressures[earliest] += size;
                    }
                    place.key = (earliest as u32, 2 * round + 1, position as u32);
                }
                Role::Load(_) if place.key.1 != UNMOVED => earliest = place.key.0 as usize,
                Role::Compute => {}
                role => {
                    earliest = position + 1;
                    if let Role::Store(memory) = role {
                        after_stores[memory as usize] = earliest;
                    }
                }
            }
            (place.earliest, place.round) = (earliest as u32, round);
        }
    }

    /// Sorts the units of a region, whose first is `first`, by their keys. Each moves only up, and most do not move.
    fn reorder(&mut self, order: &mut [u32], first: usize) {
        let key = |unit: u32| self.places[unit as usize - first].key;
        self.moved.extend(order.iter().map(|&unit| (key(unit), unit)).filter(|(key, _)| key.1 != UNMOVED));
        self.moved.sort_unstable();
        let mut end = order.len();
        for position in (0..order.len()).rev() {
            if key(order[position]).1 == UNMOVED {
                end -= 1;
                order[end] = order[position];
            }
            while let Some((_, unit)) = self.moved.pop_if(|(key, _)| key.0 as usize == first + position) {
                end -= 1;
                order[end] = unit;
            }
        }
    }

    fn bring_operands(&mut self, units: &Units, region: Range<usize>) {
        for &unit in units.order[region.clone()].iter().rev() {
            let (target, rank, _) = self.places[unit as usize - region.start].key;
            for &operand in
                units.operands(unit).iter().filter(|&&operand| rank != UNMOVED && operand as usize >= region.start)
            {
                let key = &mut self.places[operand as usize - region.start].key;
                *key = (target, rank & !1, key.2).min(*key);
            }
        }
    }
}

fn is_load(role: Role, is_lds: bool) -> bool {
    matches!(role, Role::Load(memory) if (memory == Memory::Lds) == is_lds)
}

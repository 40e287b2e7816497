//! List scheduling in a short window. The first unit goes next unless it would wait; then a later one that would not.
//!
//! That fills the wait states of GFX9, the stalls that `s_delay_alu` announces, and the time of the matrix pipe. Accesses
//! keep their order.

use std::ops::Range;

use super::role::{Role, Timing};
use super::units::{Pressure, Units};

/// How far ahead a unit may be taken from. A word has a bit for each.
const WINDOW: usize = 48;

#[derive(Default)]
pub struct Interleaver {
    /// For each position of the region, counted from its start.
    places: Vec<Place>,
    /// For each unit of the region, its position.
    positions: Vec<u32>,
    /// The users of each place, as linked lists.
    links: Vec<(u32, u32)>,
    order: Vec<u32>,
}

/// Ends a list, by being past all its entries.
const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Place {
    unit: u32,
    timing: Timing,
    is_matrix: bool,
    /// How many of the places that it must follow have yet to issue.
    missing: u32,
    /// When the operands that have issued are ready for it.
    ready: u32,
    first_user: u32,
    /// If it is an access, the next one.
    next_access: u32,
}

/// When things happen, in turns to issue.
#[derive(Default)]
struct Clock {
    now: u32,
    matrix_pipe_free: u32,
}

impl Interleaver {
    pub fn run(&mut self, units: &mut Units, region: Range<usize>, limit: Pressure) {
        self.find_dependences(units, region.clone());
        self.order.clear();
        let pressures = &units.pressures[region.clone()];
        let growth = |position: usize| (pressures[position] - pressures[position - 1]).max(Pressure::default());
        // Bit n is set if the unit n positions after `head` has issued, or if it may. `early` is what the first have made live.
        let (mut head, mut issued, mut open) = (0, 0_u64, 0_u64);
        let (mut clock, mut early, mut window_end) = (Clock::default(), Pressure::default(), 0);
        while head < pressures.len() {
            while window_end < pressures.len().min(head + WINDOW) {
                open |= u64::from(self.places[window_end].missing == 0) << (window_end - head);
                window_end += 1;
            }
            let (mut start, mut ahead) = (clock.start(&self.places[head]), 0);
            // `peak` covers the positions before `measured`.
            let (mut others, mut peak, mut measured) = (open & !1, Pressure::default(), head);
            while start != clock.now && others != 0 {
                let position = head + others.trailing_zeros() as usize;
                let own = clock.start(&self.places[position]);
                if own < start {
                    let passed = &pressures[std::mem::replace(&mut measured, position)..position];
                    peak = passed.iter().fold(peak, |peak, &own| peak.max(own));
                    if (peak + early).has_room(growth(position), limit) {
                        (start, ahead) = (own, position - head);
                    }
                }
                others &= others - 1;
            }

            self.issue(head + ahead, start, &mut clock, |freed| {
                open |= u64::from(freed < window_end) << ((freed - head) % 64)
            });
            (issued, open) = (issued | 1 << ahead, open & !(1 << ahead));
            if ahead > 0 {
                early += growth(head + ahead);
            } else {
                let passed = issued.trailing_ones() as usize;
                (head + 1..head + passed).for_each(|position| early -= growth(position));
                (head, issued, open) = (head + passed, issued >> passed, open >> passed);
            }
        }
        units.order[region].copy_from_slice(&self.order);
    }

    fn find_dependences(&mut self, units: &Units, region: Range<usize>) {
        self.places.clear();
        self.links.clear();
        self.positions.resize(region.len(), 0);
        let mut last_access = NONE;
        for (position, &unit) in (0..).zip(&units.order[region.clone()]) {
            self.positions[unit as usize - region.start] = position;
            let (role, timing, mut missing) = (units[unit].role, units[unit].timing, 0);
            for &operand in units.operands(unit) {
                if let Some(&used) = self.positions.get((operand as usize).wrapping_sub(region.start)) {
                    let first_user = &mut self.places[used as usize].first_user;
                    self.links.push((position, std::mem::replace(first_user, self.links.len() as u32)));
                    missing += 1;
                }
            }
            if matches!(role, Role::Load(_) | Role::Store(_))
                && let Some(last) = self.places.get_mut(std::mem::replace(&mut last_access, position) as usize)
            {
                (last.next_access, missing) = (position, missing + 1);
            }
            let is_matrix = role == Role::Matrix;
            self.places.push(Place { unit, timing, is_matrix, missing, ready: 0, first_user: NONE, next_access: NONE });
        }
    }

    /// Issues the unit at a position, and names to `free` each position that then has nothing left to follow.
    #[inline]
    fn issue(&mut self, position: usize, start: u32, clock: &mut Clock, mut free: impl FnMut(usize)) {
        let Place { unit, timing, ready, first_user, next_access, .. } = self.places[position];
        self.order.push(unit);
        // What makes no code takes no time, and passes on that of its operands.
        let time = if timing.latency == 0 { ready } else { clock.issue(start, timing) };
        let mut follow = |position: u32, place: &mut Place| {
            place.missing -= 1;
            if place.missing == 0 {
                free(position as usize);
            }
        };
        let mut link = first_user;
        while let Some(&(user, next)) = self.links.get(link as usize) {
            let place = &mut self.places[user as usize];
            place.ready = place.ready.max(time + u32::from(timing.latency.max(place.timing.lead.into())));
            follow(user, place);
            link = next;
        }
        if let Some(place) = self.places.get_mut(next_access as usize) {
            follow(next_access, place);
        }
    }
}

impl Clock {
    /// When a unit whose operands have issued can issue.
    #[inline]
    fn start(&self, place: &Place) -> u32 {
        let pipe = if place.is_matrix { self.matrix_pipe_free } else { 0 };
        self.now.max(pipe).max(if place.timing.latency == 0 { 0 } else { place.ready })
    }

    #[inline]
    fn issue(&mut self, start: u32, timing: Timing) -> u32 {
        (self.now, self.matrix_pipe_free) = (start + 1, self.matrix_pipe_free.max(start + u32::from(timing.passes)));
        start
    }
}

//! List scheduling in a short window. The first unit goes next unless it would wait; then a later one that would not.
//!
//! That fills the wait states of GFX9, the stalls that `s_delay_alu` announces, and the time of the matrix pipe. Accesses
//! keep their order.

use std::ops::Range;

use super::role::Role;
use super::units::{Pressure, Units};

/// How far ahead a unit may be taken from. A word has a bit for each.
const WINDOW: usize = 48;

#[derive(Default)]
pub struct Interleaver {
    /// For each position of the region: bit n is set if it must follow the position n + 1 before it.
    blockers: Vec<u64>,
    /// For each unit of the region: its position, and once it has issued the time at which it did.
    times: Vec<u32>,
    order: Vec<u32>,
}

/// When things happen, in turns to issue.
#[derive(Default)]
struct Clock {
    now: u32,
    matrix_pipe_free: u32,
}

impl Interleaver {
    pub fn run(&mut self, units: &mut Units, region: Range<usize>, limit: Pressure) {
        self.find_blockers(units, region.clone());
        self.order.clear();
        let growth =
            |position: usize| (units.pressures[position] - units.pressures[position - 1]).max(Pressure::default());
        // Bit n is set if the unit n positions after `head` has issued; `early` is what those have made live.
        let (mut clock, mut head, mut issued, mut early) = (Clock::default(), region.start, 0_u64, Pressure::default());
        while head < region.end {
            let mut best = (self.start(units, region.start, units.order[head], &clock), 0);
            // `peak` covers the positions before `measured`.
            let (mut waiting, mut peak, mut measured) = (1_u64, Pressure::default(), head);
            let window = &self.blockers[head - region.start..][..WINDOW.min(region.end - head)];
            for (ahead, blockers) in window.iter().enumerate().skip(1) {
                if best.0 == clock.now {
                    break;
                }
                let (position, is_waiting) = (head + ahead, !issued >> ahead & 1);
                if is_waiting != 0 && blockers & waiting == 0 {
                    peak = peak.max(units.peak(std::mem::replace(&mut measured, position)..position));
                    if (peak + early).has_room(growth(position), limit) {
                        best = best.min((self.start(units, region.start, units.order[position], &clock), ahead));
                    }
                }
                waiting = waiting << 1 | is_waiting;
            }

            let (start, ahead) = best;
            self.issue(units, region.start, units.order[head + ahead], start, &mut clock);
            issued |= 1 << ahead;
            if ahead > 0 {
                early += growth(head + ahead);
            }
            let passed = issued.trailing_ones() as usize;
            (head + 1..head + passed).for_each(|position| early -= growth(position));
            (head, issued) = (head + passed, issued >> passed);
        }
        units.order[region].copy_from_slice(&self.order);
    }

    fn find_blockers(&mut self, units: &Units, region: Range<usize>) {
        self.blockers.clear();
        self.times.resize(region.len(), 0);
        let mut last_access = None;
        for (position, &unit) in (0..).zip(&units.order[region.clone()]) {
            self.times[unit as usize - region.start] = position;
            let operands =
                units.operands(unit).iter().filter_map(|&operand| (operand as usize).checked_sub(region.start));
            let is_access = matches!(units[unit].role, Role::Load(_) | Role::Store(_));
            let earlier = operands.map(|operand| self.times[operand]).chain(if is_access {
                last_access.replace(position)
            } else {
                None
            });
            self.blockers.push(earlier.fold(0, |all, earlier| all | 1_u64.unbounded_shl(position - earlier - 1)));
        }
    }

    /// When a unit whose operands have issued can issue.
    #[inline]
    fn start(&self, units: &Units, first: usize, unit: u32, clock: &Clock) -> u32 {
        let own = &units[unit];
        let pipe = if own.role == Role::Matrix { clock.matrix_pipe_free } else { 0 };
        // What makes no code takes no time, and passes on that of its operands.
        let operands =
            units.operands(unit).iter().filter(|&&operand| operand as usize >= first && own.timing.latency > 0);
        operands
            .fold(clock.now.max(pipe), |start, &operand| start.max(self.ready(units, first, operand, own.timing.lead)))
    }

    #[inline]
    fn ready(&self, units: &Units, first: usize, operand: u32, lead: u8) -> u32 {
        self.times[operand as usize - first] + u32::from(units[operand].timing.latency.max(lead.into()))
    }

    #[inline]
    fn issue(&mut self, units: &Units, first: usize, unit: u32, start: u32, clock: &mut Clock) {
        let timing = units[unit].timing;
        self.order.push(unit);
        self.times[unit as usize - first] = if timing.latency == 0 {
            let operands = units.operands(unit).iter().filter(|&&operand| operand as usize >= first);
            operands.map(|&operand| self.ready(units, first, operand, 0)).max().unwrap_or(0)
        } else {
            clock.now = start + 1;
            clock.matrix_pipe_free = clock.matrix_pipe_free.max(start + u32::from(timing.passes));
            start
        };
    }
}

//! The cycle model: one wave alone on its SIMD, issuing in order. `docs/emulator.md` gives the figures' sources.

use wavelift_isa::{Family, Info, Target, Unit};

use super::action::Action;
use super::counters::Counters;
use super::site::Site;
use crate::launch::Stats;

/// On GFX9 a wave gets a turn to issue every four cycles, and the costs in the tables are in those terms.
const GFX9_TURN: u64 = 4;
/// The cycles of one pass of the matrix pipe.
const PASS: u64 = 4;
/// The lanes that RDNA computes in a cycle.
const SIMD_LANES: u32 = 32;
const TAKEN_BRANCH: u64 = 32;
const SCALAR_MEMORY_LATENCY: u64 = 20;
const LDS_LATENCY: u64 = 20;
const VECTOR_MEMORY_LATENCY: u64 = 320;

/// The cycles in which an instruction issues.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cost {
    own: u64,
    /// Those of an instruction of its unit that runs at full rate.
    turn: u64,
}

impl Cost {
    pub(super) fn of(info: &Info, action: &Action, target: &Target) -> Self {
        let turn = match target.family() {
            Family::Gfx9 => GFX9_TURN,
            _ if info.reads_exec && info.unit != Unit::Salu => (target.wave_size() / SIMD_LANES).into(),
            _ => 1,
        };
        let turns = match *action {
            Action::Matrix(_) | Action::Wait(_) => 1,
            Action::Idle(states) => states.into(),
            _ => u64::from(info.cost).div_ceil(GFX9_TURN),
        };
        Self { own: turns * turn, turn }
    }
}

/// A wave's time.
#[derive(Debug, Default)]
pub(super) struct Clock {
    now: u64,
    matrix_pipe_free: u64,
}

impl Clock {
    pub(super) fn now(&self) -> u64 {
        self.now
    }

    /// Moves past the issue of `site`, which it counts in `counters` and `stats`.
    #[inline(always)]
    pub(super) fn issue<'a>(&mut self, site: &'a Site, counters: &mut Counters<'a>, stats: &mut Stats) {
        let (count, latency) = match site.unit {
            Unit::Salu | Unit::Control => (&mut stats.scalar_alu, 0),
            Unit::Valu | Unit::Transcendental => (&mut stats.vector_alu, 0),
            Unit::Matrix => (&mut stats.matrix, 0),
            Unit::Smem => (&mut stats.scalar_memory, SCALAR_MEMORY_LATENCY),
            Unit::Lds | Unit::Export => (&mut stats.lds, LDS_LATENCY),
            Unit::Vmem => (&mut stats.vector_memory, VECTOR_MEMORY_LATENCY),
        };
        *count += 1;

        let start = match site.action {
            Action::Matrix(ref matrix) => {
                let start = self.now.max(self.matrix_pipe_free);
                self.matrix_pipe_free = start + PASS * u64::from(matrix.passes);
                start
            }
            Action::Wait(counts) => counters.wait(counts, self.now),
            _ if site.queues.is_empty() => self.now,
            _ => counters.issue(site, self.now, latency),
        };
        *if site.unit == Unit::Matrix { &mut stats.matrix_stall_cycles } else { &mut stats.memory_stall_cycles } +=
            start - self.now;
        stats.instructions += 1;
        self.advance(start - self.now + site.cost.own, stats);
    }

    /// Refills the instruction buffer after a branch that has issued.
    pub(super) fn jump(&mut self, site: &Site, stats: &mut Stats) {
        self.advance(TAKEN_BRANCH - site.cost.turn, stats);
    }

    fn advance(&mut self, cycles: u64, stats: &mut Stats) {
        self.now += cycles;
        stats.cycles += cycles;
    }
}

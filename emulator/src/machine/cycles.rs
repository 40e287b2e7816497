//! The cycle model: one wave alone on its SIMD, issuing in order. `docs/emulator.md` gives the figures' sources.

use wavelift_isa::Unit;

use super::counters::{Counter, Counters};
use super::site::{Action, Site};
use crate::launch::Stats;

/// A wave gets a turn to issue every four cycles. A wait state and a pass of the matrix pipe last as long.
const TURN: u64 = 4;
const TAKEN_BRANCH: u64 = 32;
const SCALAR_MEMORY_LATENCY: u64 = 20;
const LDS_LATENCY: u64 = 20;
const VECTOR_MEMORY_LATENCY: u64 = 320;

/// A wave's time.
#[derive(Debug, Default)]
pub(super) struct Clock {
    now: u64,
    matrix_pipe_free: u64,
}

impl Clock {
    /// Moves past the issue of `site`, which it counts in `counters` and `stats`.
    pub(super) fn issue<'a>(&mut self, site: &'a Site, counters: &mut Counters<'a>, stats: &mut Stats) {
        let (count, latency) = match site.unit {
            Unit::Salu | Unit::Control => (&mut stats.scalar_alu, 0),
            Unit::Valu | Unit::Transcendental => (&mut stats.vector_alu, 0),
            Unit::Matrix => (&mut stats.matrix, 0),
            Unit::Smem => (&mut stats.scalar_memory, SCALAR_MEMORY_LATENCY),
            Unit::Lds => (&mut stats.lds, LDS_LATENCY),
            Unit::Vmem => (&mut stats.vector_memory, VECTOR_MEMORY_LATENCY),
        };
        *count += 1;

        let (start, cost) = match site.action {
            Action::Matrix { shape, .. } => {
                let start = self.now.max(self.matrix_pipe_free);
                self.matrix_pipe_free = start + TURN * u64::from(shape.passes);
                (start, TURN)
            }
            Action::Wait(wait) => {
                let vm_over = counters.wait(Counter::Vm, wait.vm.into(), self.now);
                (counters.wait(Counter::Lgkm, wait.lgkm.into(), vm_over), TURN)
            }
            Action::Idle(states) => (self.now, TURN * u64::from(states)),
            _ => (counters.issue(site, self.now, latency), TURN.max(site.inst.opcode.info().cost.into())),
        };
        *if site.unit == Unit::Matrix { &mut stats.matrix_stall_cycles } else { &mut stats.memory_stall_cycles } +=
            start - self.now;
        stats.instructions += 1;
        self.advance(start - self.now + cost, stats);
    }

    /// Refills the instruction buffer after a branch that has issued.
    pub(super) fn jump(&mut self, stats: &mut Stats) {
        self.advance(TAKEN_BRANCH - TURN, stats);
    }

    fn advance(&mut self, cycles: u64, stats: &mut Stats) {
        self.now += cycles;
        stats.cycles += cycles;
    }
}

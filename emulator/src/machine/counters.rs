//! The wait counters: which memory instructions a wave can be sure are over, and when the cycle model ends them.
//!
//! The emulator carries out an access when it issues, so a missing wait would go unseen in the values. This check
//! stops any instruction that touches a register before an `s_waitcnt` proves that the load into it is over.

use std::collections::VecDeque;

use wavelift_isa::Wait;

use super::registers::Span;
use super::site::Site;
use crate::error::{Check, Fault};

/// Memory instructions that end in a known order, or in none, and the counters that count them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Queue {
    /// Global, scratch and buffer instructions: `vmcnt`, in order.
    Vector,
    /// LDS instructions: `lgkmcnt`, in order.
    Lds,
    /// Scalar loads: `lgkmcnt`, in any order.
    Scalar,
    /// Flat instructions as `vmcnt` sees them, in any order, since they may reach LDS.
    FlatVector,
    /// Flat instructions as `lgkmcnt` sees them.
    FlatLds,
}

impl Queue {
    const ALL: [Self; 5] = [Self::Vector, Self::Lds, Self::Scalar, Self::FlatVector, Self::FlatLds];

    fn counter(self) -> Counter {
        if matches!(self, Self::Vector | Self::FlatVector) { Counter::Vm } else { Counter::Lgkm }
    }

    fn in_order(self) -> bool {
        matches!(self, Self::Vector | Self::Lds)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Counter {
    Vm,
    Lgkm,
}

impl Counter {
    /// The highest count. The wave stalls rather than pass it, so a wait for it waits for nothing.
    fn limit(self) -> u64 {
        match self {
            Self::Vm => Wait::NONE.vm.into(),
            Self::Lgkm => Wait::NONE.lgkm.into(),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Vm => "vmcnt",
            Self::Lgkm => "lgkmcnt",
        }
    }
}

/// The last load into a register, and its number, from 1, in its queues.
#[derive(Clone, Copy, Debug)]
struct Load<'a> {
    site: &'a Site,
    number: u64,
}

#[derive(Debug)]
pub(super) struct Counters<'a> {
    /// By queue, how many instructions have issued.
    issued: [u64; Queue::ALL.len()],
    /// By queue, how many of the first of them are sure to be over.
    over: [u64; Queue::ALL.len()],
    /// By register.
    loads: Vec<Option<Load<'a>>>,
    /// By counter, the modelled cycle at which each instruction that it counts ends, soonest first.
    endings: [VecDeque<u64>; 2],
}

impl<'a> Counters<'a> {
    pub(super) fn new() -> Self {
        Self { issued: [0; _], over: [0; _], loads: vec![None; Span::NUMBERS], endings: Default::default() }
    }

    pub(super) fn issued(&self, queue: Queue) -> u64 {
        self.issued[queue as usize]
    }

    /// Whether `lgkmcnt` is sure to have stopped counting `site`, which was `number` in its queues.
    pub(super) fn is_over_in_lgkm(&self, site: &Site, number: u64) -> bool {
        site.queues().iter().all(|&queue| queue.counter() != Counter::Lgkm || self.over[queue as usize] >= number)
    }

    /// Fails if `site` touches a register that a load may still write.
    pub(super) fn check(&self, site: &Site) -> Result<(), Fault> {
        if self.issued == self.over {
            return Ok(());
        }
        let reads = site.reads.iter().map(|span| (span, "reads"));
        for (index, (span, verb)) in reads.chain(site.writes.iter().map(|span| (span, "overwrites"))).enumerate() {
            for load in self.loads[span.numbers()].iter().flatten() {
                let queues = load.site.queues();
                let Some(&queue) = queues.iter().find(|&&queue| self.over[queue as usize] < load.number) else {
                    continue;
                };
                if queue.in_order() && site.queues() == queues && site.writes_on_return(index) {
                    continue;
                }
                let count = if queue.in_order() { self.issued(queue) - load.number } else { 0 };
                let counter = queue.counter().name();
                return Err(Check::MissingWait.fault(format!(
                    "{verb} {span} while {} may still write it: `s_waitcnt {counter}({count})` is missing",
                    load.site
                )));
            }
        }
        Ok(())
    }

    /// Counts a memory instruction that issues at cycle `now` and takes `latency`. Returns when it can issue.
    pub(super) fn issue(&mut self, site: &'a Site, mut now: u64, latency: u64) -> u64 {
        for &queue in site.queues() {
            let counter = queue.counter();
            now = self.drain(counter, counter.limit() - 1, now);
            let endings = &mut self.endings[counter as usize];
            endings.insert(endings.partition_point(|&ending| ending <= now + latency), now + latency);
            self.issued[queue as usize] += 1;
            self.retire(queue, counter.limit());
            self.loads[site.writes[0].numbers()].fill(Some(Load { site, number: self.issued[queue as usize] }));
        }
        now
    }

    /// Waits, from cycle `now`, until `counter` is at most `count`. Returns the cycle at which it is.
    pub(super) fn wait(&mut self, counter: Counter, count: u64, now: u64) -> u64 {
        for queue in Queue::ALL.into_iter().filter(|queue| queue.counter() == counter) {
            self.retire(queue, count);
        }
        self.drain(counter, count, now)
    }

    /// Notes that at most `count` instructions of `queue` are under way.
    fn retire(&mut self, queue: Queue, count: u64) {
        if queue.in_order() || count == 0 {
            self.over[queue as usize] = self.over[queue as usize].max(self.issued(queue).saturating_sub(count));
        }
    }

    fn drain(&mut self, counter: Counter, count: u64, now: u64) -> u64 {
        let endings = &mut self.endings[counter as usize];
        let excess = endings.len().saturating_sub(count as usize);
        endings.drain(..excess).fold(now, u64::max)
    }
}

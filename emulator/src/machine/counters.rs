//! The wait counters: which memory instructions a wave can be sure are over, and when the cycle model ends them.
//!
//! The emulator carries out an access when it issues, so a missing wait would go unseen in the values. This check
//! stops any instruction that touches a register before a wait proves that the load into it is over.

use std::collections::VecDeque;

use wavelift_isa::{Family, Format, Inst, Opcode, Slot, Unit, field};

use super::registers::{Sketch, Span};
use super::site::{Site, operand};
use crate::error::{Check, Fault};

/// Memory instructions that end in a known order, or in none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Queue {
    /// Vector memory instructions with a result, and on GFX9 the others too. In order.
    Vector,
    /// The others, from GFX11 on. In order.
    Store,
    /// LDS instructions, and from GFX11 on flat ones. In order.
    Lds,
    /// Scalar loads, in any order.
    Scalar,
    /// GFX9's flat instructions as `vmcnt` sees them, in any order, since they may reach LDS.
    FlatVector,
    /// The same as `lgkmcnt` sees them.
    FlatLds,
    /// On GFX12, what goes through a sampler. In order.
    Sample,
    /// Exports of pixels and primitives, those of positions and those of parameters. Each kind is in order.
    PixelExport,
    PositionExport,
    ParameterExport,
    /// Loads of parameters. In order.
    Parameter,
}

impl Queue {
    const ALL: [Self; 11] = [
        Self::Vector,
        Self::Store,
        Self::Lds,
        Self::Scalar,
        Self::FlatVector,
        Self::FlatLds,
        Self::Sample,
        Self::PixelExport,
        Self::PositionExport,
        Self::ParameterExport,
        Self::Parameter,
    ];

    /// The queues that `inst` joins. One that is counted with LDS instructions comes last.
    pub(super) fn of(inst: &Inst, family: Family) -> &'static [Self] {
        let info = inst.opcode.info();
        let as_load = family == Family::Gfx9 || !info.defs.is_empty();
        match (info.unit, info.format) {
            (Unit::Smem, _) => &[Self::Scalar],
            (Unit::Lds, _) => &[Self::Lds],
            (_, Format::Exp) => match field::EXPORT_TARGET.get(inst.mods) {
                12..=16 => &[Self::PositionExport],
                32.. => &[Self::ParameterExport],
                _ => &[Self::PixelExport],
            },
            (_, Format::Ldsdir) => &[Self::Parameter],
            (_, Format::Mimg) if family == Family::Gfx12 && operand(inst, Slot::Offset).reg().is_some() => {
                &[Self::Sample]
            }
            _ if inst.opcode == Opcode::GlobalInv => &[Self::Vector],
            _ if info.access.is_none() => &[],
            (_, Format::Flat) if family == Family::Gfx9 => &[Self::FlatVector, Self::FlatLds],
            (_, Format::Flat) if as_load => &[Self::Vector, Self::Lds],
            (_, Format::Flat) => &[Self::Store, Self::Lds],
            _ if as_load => &[Self::Vector],
            _ => &[Self::Store],
        }
    }

    fn counter(self, family: Family) -> Counter {
        match self {
            Self::Vector | Self::FlatVector => Counter::Load,
            Self::Store => Counter::Store,
            Self::Sample => Counter::Sample,
            Self::PixelExport | Self::PositionExport | Self::ParameterExport | Self::Parameter => Counter::Export,
            Self::Scalar if family == Family::Gfx12 => Counter::Scalar,
            Self::Scalar | Self::Lds | Self::FlatLds => Counter::Lds,
        }
    }

    fn in_order(self) -> bool {
        !matches!(self, Self::Scalar | Self::FlatVector | Self::FlatLds)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Counter {
    /// `vmcnt` or `loadcnt`.
    Load,
    /// `vscnt` or `storecnt`.
    Store,
    /// `lgkmcnt` or `dscnt`.
    Lds,
    /// `kmcnt`.
    Scalar,
    /// `expcnt`.
    Export,
    /// `samplecnt`.
    Sample,
}

impl Counter {
    pub(super) const ALL: [Self; 6] = [Self::Load, Self::Store, Self::Lds, Self::Scalar, Self::Export, Self::Sample];

    /// The highest count. The wave stalls rather than pass it, so a wait for it waits for nothing.
    fn limit(self, family: Family) -> u64 {
        match self {
            Self::Lds if family == Family::Gfx9 => 15,
            Self::Scalar => 31,
            Self::Export => 7,
            _ => 63,
        }
    }

    /// The instruction that waits until it is at most `count`.
    pub(super) fn wait_text(self, count: u64, family: Family) -> String {
        match family {
            Family::Gfx12 => {
                format!("s_wait_{}cnt {count}", ["load", "store", "ds", "km", "exp", "sample"][self as usize])
            }
            _ => format!("s_waitcnt {}cnt({count})", ["vm", "vs", "lgkm", "lgkm", "exp", "vm"][self as usize]),
        }
    }
}

/// By counter, the most that a wait leaves under way.
#[derive(Clone, Copy, Debug)]
pub(super) struct Counts([u64; Counter::ALL.len()]);

impl Counts {
    /// Takes of each count the bits that its counter has.
    pub(super) fn new(counts: &[(Counter, u64)], family: Family) -> Self {
        let mut all = Counter::ALL.map(|counter| counter.limit(family));
        counts.iter().for_each(|&(counter, count)| all[counter as usize] &= count);
        Self(all)
    }
}

/// A memory instruction that has issued, and its number, from 1, in each of its queues.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ticket<'a> {
    pub site: &'a Site,
    numbers: [u64; 2],
}

impl Ticket<'_> {
    fn places(&self) -> impl DoubleEndedIterator<Item = (Queue, u64)> {
        self.site.queues.iter().copied().zip(self.numbers)
    }

    fn is_under_way(&self, over: &[u64; Queue::ALL.len()]) -> bool {
        self.places().any(|(queue, number)| over[queue as usize] < number)
    }
}

#[derive(Debug)]
pub(super) struct Counters<'a> {
    family: Family,
    /// By queue, how many instructions have issued.
    issued: [u64; Queue::ALL.len()],
    /// By queue, how many of the first of them are sure to be over.
    over: [u64; Queue::ALL.len()],
    /// The loads that may be under way, oldest first, each with the registers of its result.
    loads: Vec<(Ticket<'a>, Sketch)>,
    /// The registers of all their results.
    awaited: Sketch,
    /// The exports that may not have read their operands and EXEC yet.
    exports: Vec<Ticket<'a>>,
    /// By counter, the modelled cycle at which each instruction that it counts ends, soonest first.
    endings: [VecDeque<u64>; Counter::ALL.len()],
}

impl<'a> Counters<'a> {
    pub(super) fn new(family: Family) -> Self {
        Self {
            family,
            issued: [0; _],
            over: [0; _],
            loads: Vec::new(),
            awaited: Sketch::default(),
            exports: Vec::new(),
            endings: Default::default(),
        }
    }

    /// The ticket of `site`, which has just issued.
    pub(super) fn ticket(&self, site: &'a Site) -> Ticket<'a> {
        Ticket { site, numbers: [0, 1].map(|n| site.queues.get(n).map_or(0, |&queue| self.issued[queue as usize])) }
    }

    /// Whether what an instruction does to LDS is sure to be over.
    pub(super) fn is_over_in_lds(&self, ticket: &Ticket<'_>) -> bool {
        ticket.places().next_back().is_none_or(|(queue, number)| self.over[queue as usize] >= number)
    }

    /// Fails if `site` touches a register that a load may still write.
    #[inline]
    pub(super) fn check(&self, site: &Site) -> Result<(), Fault> {
        if self.awaited.meets(site.touched) || !self.exports.is_empty() { self.check_closely(site) } else { Ok(()) }
    }

    #[inline(never)]
    fn check_closely(&self, site: &Site) -> Result<(), Fault> {
        let is_touched = |result| site.reads_any(result) || site.writes_any(result);
        if self.loads.iter().any(|(load, result)| result.meets(site.touched) && is_touched(load.site.writes[0])) {
            self.check_loads(site)?;
        }
        self.check_exports(site)
    }

    fn check_loads(&self, site: &Site) -> Result<(), Fault> {
        let reads = site.reads.iter().map(|span| (span, "reads"));
        for (index, (span, verb)) in reads.chain(site.writes.iter().map(|span| (span, "overwrites"))).enumerate() {
            for load in span.numbers().filter_map(|number| self.last_load(number)) {
                if site.queues == load.site.queues && self.write_in_order(site.queues) && site.writes_on_return(index) {
                    continue;
                }
                let Some(wait) = self.missing_wait(load) else { continue };
                let cause = format!("{verb} {span} while {} may still write it: `{wait}` is missing", load.site);
                return Err(Check::MissingWait.fault(cause));
            }
        }
        Ok(())
    }

    fn check_exports(&self, site: &Site) -> Result<(), Fault> {
        for export in &self.exports {
            let span = site
                .writes
                .iter()
                .find(|span| export.site.reads_any(**span) && !span.is_scalar() || span.overlaps(Span::EXEC));
            if let Some((span, wait)) = span.and_then(|span| Some((span, self.missing_wait(export)?))) {
                let cause = format!("overwrites {span} while {} may still read it: `{wait}` is missing", export.site);
                return Err(Check::MissingWait.fault(cause));
            }
        }
        Ok(())
    }

    /// The last load into the register with this number, if it may be under way.
    fn last_load(&self, number: usize) -> Option<&Ticket<'a>> {
        self.loads.iter().map(|(load, _)| load).rfind(|load| load.site.writes[0].numbers().contains(&number))
    }

    /// Fails if a load may still write a register, or an export read one.
    pub(super) fn check_settled(&self) -> Result<(), Fault> {
        let mut tickets = self.loads.iter().rev().map(|(load, _)| load).chain(&self.exports);
        let Some((ticket, wait)) = tickets.find_map(|ticket| Some((ticket, self.missing_wait(ticket)?))) else {
            return Ok(());
        };
        Err(Check::MissingWait
            .fault(format!("the shader returns while {} is under way: `{wait}` is missing", ticket.site)))
    }

    /// The wait that would prove an instruction to be over, unless that is known.
    fn missing_wait(&self, ticket: &Ticket<'_>) -> Option<String> {
        let (queue, number) = ticket.places().find(|&(queue, number)| self.over[queue as usize] < number)?;
        let count = if queue.in_order() { self.issued[queue as usize] - number } else { 0 };
        Some(queue.counter(self.family).wait_text(count, self.family))
    }

    /// Whether two loads that join these queues write their results in order. GFX12 only counts vector loads in order.
    fn write_in_order(&self, queues: &[Queue]) -> bool {
        queues == [Queue::Lds] || queues == [Queue::Vector] && self.family != Family::Gfx12
    }

    /// Counts a memory instruction that issues at cycle `now` and takes `latency`. Returns when it can issue.
    #[inline(never)]
    pub(super) fn issue(&mut self, site: &'a Site, mut now: u64, latency: u64) -> u64 {
        for &queue in site.queues {
            let counter = queue.counter(self.family);
            let limit = counter.limit(self.family);
            now = self.drain(counter, limit - 1, now);
            let endings = &mut self.endings[counter as usize];
            match endings.back() {
                Some(&last) if last > now + latency => {
                    endings.insert(endings.partition_point(|&ending| ending <= now + latency), now + latency);
                }
                _ => endings.push_back(now + latency),
            }
            self.issued[queue as usize] += 1;
            self.retire(queue, limit);
        }
        // A full counter ends the oldest loads without a wait.
        if self.loads.len() == self.loads.capacity() {
            self.forget_finished();
        }
        let (ticket, result) = (self.ticket(site), Sketch::of(&site.writes[..1]));
        if site.writes[0] != Span::default() {
            self.loads.push((ticket, result));
            self.awaited |= result;
        }
        if site.info.format == Format::Exp {
            self.exports.retain(|export| export.is_under_way(&self.over));
            self.exports.push(ticket);
        }
        now
    }

    fn forget_finished(&mut self) {
        self.loads.retain(|(load, _)| load.is_under_way(&self.over));
        self.awaited = Sketch::default();
        self.loads.iter().for_each(|&(_, result)| self.awaited |= result);
    }

    /// Waits from cycle `now`. Returns the cycle at which the wait is over.
    #[inline(never)]
    pub(super) fn wait(&mut self, Counts(counts): Counts, now: u64) -> u64 {
        for queue in Queue::ALL {
            self.retire(queue, counts[queue.counter(self.family) as usize]);
        }
        self.forget_finished();
        Counter::ALL.into_iter().zip(counts).fold(now, |now, (counter, count)| self.drain(counter, count, now))
    }

    /// Notes that at most `count` instructions of `queue` are under way.
    fn retire(&mut self, queue: Queue, count: u64) {
        if queue.in_order() || count == 0 {
            let over = &mut self.over[queue as usize];
            *over = self.issued[queue as usize].saturating_sub(count).max(*over);
        }
    }

    fn drain(&mut self, counter: Counter, count: u64, now: u64) -> u64 {
        let endings = &mut self.endings[counter as usize];
        (count as usize..endings.len()).filter_map(|_| endings.pop_front()).fold(now, u64::max)
    }
}

//! Two files cut from one pool: where to cut, and which bundles go to the second.
//!
//! A bundle is *free* if all its operands accept the second file, so that it costs nothing there. It is *cheap* if the
//! others run less often than those, like the arithmetic on an accumulator after its loop. Free bundles go as
//! [`Preference`] says, and cheap ones only if the first file overflows even then.

use cranelift_entity::EntityRef;

use crate::bundles::Bundles;
use crate::function::{NOWHERE, OperandData, Role, Value};
use crate::liveness::{Liveness, refill};
use crate::registers::FIRST_FILE;
use crate::{FILE_SIZE, Function, Machine, Preference, RegisterSet};

/// The registers that a file is given beyond its pressure, for the gaps between aligned tuples.
const SLACK: u16 = 8;

/// Outside loops, a bundle is cheap if this many of its operands accept the second file for each that does not.
const CHEAP_RATIO: u32 = 2;

/// The terms of one walk.
#[derive(Clone, Copy)]
pub(crate) struct Plan<'a> {
    /// The machine, with its pool cut.
    pub machine: Machine<'a>,
    /// The registers of the second file.
    pub second: u16,
    /// The count to stay within if possible.
    pub tier: u16,
    /// How many dwords can be in registers at once, if each keeps to a file that suits it.
    pub capacity: u32,
    /// Whether what the first file has no room for moves to the second, rather than to a slot. A slot is better if the
    /// pool has a register left for it, since it is stored only once.
    pub parks: bool,
    /// Whether bundles go to the second file although the function would fit without it.
    pub is_optional: bool,
}

/// How the operands of one bundle take to the second file.
#[derive(Clone, Copy, Default)]
struct Opinions {
    accept: Tally,
    refuse: Tally,
}

/// The dwords of some operands, counted only in the deepest loops that have any.
#[derive(Clone, Copy, Default)]
struct Tally {
    depth: u32,
    dwords: u32,
}

#[derive(Default)]
pub(crate) struct Files {
    opinions: Vec<Opinions>,
    /// For each column, the first and the last place at which it has a value, and whether it goes to the second file.
    spans: Vec<(u32, u32, bool)>,
    /// For each instruction, how the dwords in each file change there.
    changes: Vec<[i32; 2]>,
}

impl Files {
    /// Cuts the pool, and marks the bundles that go to the second file.
    pub fn plan<'a>(
        &mut self,
        f: &Function,
        machine: &Machine<'a>,
        liveness: &Liveness,
        bundles: &mut Bundles,
    ) -> Plan<'a> {
        let (pool, (first_most, second_most)) = (&machine.pool, machine.extents());
        let pressure = liveness.pressure.min(pool.size.into()) as u16;
        let tier = machine.tier(pool.count_of(pressure, 0));
        let beyond_first = pool.second_beside(first_most, pool.size).min(second_most);
        let is_full = beyond_first > 0 && liveness.pressure > (machine.usable & RegisterSet::of(FIRST_FILE)).len();
        let is_wished = second_most > 0 && pool.preference >= Preference::WhenFree;
        let plain = Plan::new(machine, 0, pool.size, tier);
        if !is_full && !is_wished && !f.needs_second_file {
            return plain;
        }

        self.survey(f, machine, liveness, bundles);
        let takes_free = |accumulates| is_wished || is_full && (accumulates || pool.preference > Preference::Never);
        bundles.send_to_second(|index, accumulates| takes_free(accumulates) && self.opinions[index].is_free());
        let (mut first, mut second) = self.measure(f, liveness, bundles);
        if is_full && first + SLACK > first_most {
            bundles.send_to_second(|index, accumulates| takes_free(accumulates) && self.opinions[index].is_cheap());
            (first, second) = self.measure(f, liveness, bundles);
        }

        if is_full || f.needs_second_file {
            let share = pool.second_beside((first + SLACK).min(pool.size / 2), pool.size);
            let room = if f.needs_second_file { share.max(beyond_first) } else { beyond_first };
            let parks = first + SLACK > first_most + beyond_first.saturating_sub(second + SLACK);
            let size = second_size(f, machine, if parks { room } else { (second + SLACK).min(room) });
            let tier = machine.tier(pool.count_of(first.min(first_most), size));
            let plan = Plan::new(machine, size, pool.size, tier);
            let unfilled = if parks { 0 } else { size.saturating_sub(second) };
            return Plan { capacity: plan.capacity.saturating_sub(unfilled.into()), parks, ..plan };
        }

        let need = pool.count_of(first, second);
        let tier = if pool.preference == Preference::Always { machine.tier(need) } else { tier };
        if second == 0 || need > tier {
            bundles.recall_from_second();
            return plain;
        }
        let size = (second + ((tier - need) / 2).min(SLACK)).min(second_most);
        Plan { is_optional: true, ..Plan::new(machine, size, pool.size, tier) }
    }

    /// Finds the opinions of every bundle.
    fn survey(&mut self, f: &Function, machine: &Machine, liveness: &Liveness, bundles: &Bundles) {
        refill(&mut self.opinions, bundles.count(), Opinions::default());
        for block in f.blocks.keys() {
            let depth = liveness.graph.depth(block);
            // A move between files is as short as any, but it should not be the price of a mere preference.
            let note_move = |files: &mut Self, from: Value, to: Value| {
                let is_harmless = match f.values[from].constant {
                    Some(bits) => depth == 0 && (machine.pool.takes_constant)(bits),
                    None => from == Value::UNDEFINED || bundles.index_of(from) == bundles.index_of(to),
                };
                let involved = [to, from].into_iter().filter(|_| !is_harmless);
                involved.for_each(|value| files.opinions[bundles.index_of(value)].refuse.add(depth, 1));
            };
            for inst in f.body_of(block) {
                if let Some(result) = f.copy_result(inst) {
                    if liveness.dying(result) == 0 {
                        note_move(self, f.first_of(result.tied_read()), f.first_of(result));
                    }
                    continue;
                }
                for (_, data) in f.operands_of(inst).filter(|(_, data)| data.role != Role::TiedWrite) {
                    let opinions = self.of(bundles, data);
                    let tally = if data.class.end > FILE_SIZE { &mut opinions.accept } else { &mut opinions.refuse };
                    tally.add(depth, data.tuple.width().into());
                }
            }
            for &(edge, target) in f.edges_of(block) {
                let bindings =
                    f.bindings(edge, target).filter(|(param, _)| liveness.end(*param) > f.values[*param].def);
                bindings.for_each(|(param, arg)| note_move(self, arg, param));
            }
        }
        // Operands that share a file go together or not at all.
        for inst in f.insts.keys() {
            let sharing = f.operands_of(inst).filter(|(_, data)| data.shares_file);
            if sharing.clone().any(|(_, data)| !self.of(bundles, data).is_free()) {
                sharing.for_each(|(_, data)| self.of(bundles, data).accept = Tally::default());
            }
        }
    }

    #[inline]
    fn of(&mut self, bundles: &Bundles, operand: &OperandData) -> &mut Opinions {
        &mut self.opinions[bundles.index_of(operand.first)]
    }

    /// About how many registers the bundles of each file need at once.
    fn measure(&mut self, f: &Function, liveness: &Liveness, bundles: &Bundles) -> (u16, u16) {
        refill(&mut self.spans, bundles.columns(), (u32::MAX, 0, false));
        for (value, data) in f.values.iter().filter(|(_, data)| data.def != NOWHERE) {
            let span = &mut self.spans[bundles.column(value)];
            *span = (span.0.min(data.def.0), span.1.max(liveness.end(value).0), bundles.goes_to_second(value));
        }
        refill(&mut self.changes, f.next_inst().index() + 1, [0; 2]);
        for &(start, end, is_second) in self.spans.iter().filter(|span| span.0 != u32::MAX) {
            self.changes[start as usize][usize::from(is_second)] += 1;
            self.changes[end.max(start + 1) as usize][usize::from(is_second)] -= 1;
        }
        let (mut live, mut peaks) = ([0; 2], [0; 2]);
        for change in &self.changes {
            live = [live[0] + change[0], live[1] + change[1]];
            peaks = [peaks[0].max(live[0]), peaks[1].max(live[1])];
        }
        peaks.map(|peak| (peak as u32).min(liveness.pressure).min(4 * u32::from(FILE_SIZE)) as u16).into()
    }
}

impl<'a> Plan<'a> {
    /// A plan with `second` registers in the second file, and a count of at most `limit`.
    pub fn new(machine: &Machine<'a>, second: u16, limit: u16, tier: u16) -> Self {
        let machine = machine.cut(second, limit);
        Self { machine, second, tier, capacity: machine.usable.len(), parks: false, is_optional: false }
    }
}

impl Opinions {
    fn is_free(&self) -> bool {
        self.accept.dwords > 0 && self.refuse.dwords == 0
    }

    fn is_cheap(&self) -> bool {
        let Self { accept, refuse } = *self;
        let outnumbers = refuse.depth == 0 && accept.dwords >= CHEAP_RATIO * refuse.dwords;
        self.is_free() || accept.dwords > 0 && (accept.depth > refuse.depth || outnumbers)
    }
}

impl Tally {
    #[inline]
    fn add(&mut self, depth: u32, dwords: u32) {
        if depth > self.depth {
            *self = Self { depth, dwords: 0 };
        }
        self.dwords = self.dwords.saturating_add(if depth == self.depth { dwords } else { 0 }).min(u32::MAX / 4);
    }
}

/// The size nearest to `wished` for the second file that leaves each file room for the operands of any one instruction.
pub(crate) fn second_size(f: &Function, machine: &Machine, wished: u16) -> u16 {
    if !f.needs_second_file {
        return wished.min(machine.extents().1);
    }
    let mut floors = [0; 2];
    for inst in f.blocks.keys().flat_map(|block| f.body_of(block)) {
        let (mut fixed, mut loose) = ([0; 2], [0_u16; 2]);
        let operands = f.operands_of(inst).map(|(_, data)| data).filter(|data| data.role != Role::TiedWrite);
        let shares_second = operands.clone().any(|data| data.shares_file && data.class.start >= FILE_SIZE);
        for data in operands {
            let file = usize::from(data.class.start >= FILE_SIZE || data.shares_file && shares_second);
            match data.tuple.width() {
                width if data.class.is_fixed(width) => {
                    fixed[file] = fixed[file].max(data.class.start % FILE_SIZE + width)
                }
                width => loose[file] = FILE_SIZE.min(loose[file] + width + u16::from(data.class.align) - 1),
            }
        }
        floors = [0, 1].map(|file| floors[file].max(FILE_SIZE.min(fixed[file] + loose[file])));
    }
    let (pool, (first_most, second_most)) = (&machine.pool, machine.extents());
    let ceiling = pool.second_beside(floors[0].min(first_most), pool.size);
    // A floor allows for the worst gaps, so if both cannot be had, the operands may still fit between them.
    let size = if floors[1] <= ceiling { wished.clamp(floors[1], ceiling) } else { floors[1].midpoint(ceiling) };
    size.min(second_most)
}

//! The function as one row of *units*, with what each uses and how many registers are live after it.
//!
//! A unit is a parameter, or instructions that move as one. A value counts as live from its unit to its last use in the
//! layout, and on to the end of each loop that uses it and does not make it. That is an estimate, which only steers.

use std::ops::{Add, AddAssign, Range, Sub, SubAssign};

use cranelift_entity::{EntityRef, SecondaryMap};
use wavelift_ir::{Block, Function, Kind, Node, Op, Type, Value};
use wavelift_isa::{Part, Target};

use super::role::{Role, Timing};

/// A count of registers in each bank.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Pressure {
    pub vgprs: i32,
    pub sgprs: i32,
}

#[derive(Clone)]
pub struct Unit {
    insts: Range<u32>,
    operands: Range<u32>,
    pub role: Role,
    /// Whether it only names a part of a tuple.
    pub is_split: bool,
    pub timing: Timing,
    /// The registers that its results take, if they are used.
    pub size: Pressure,
    /// The unit at which they die, in the source's order.
    pub last_use: u32,
    /// The latest unit to list it as an operand, and later the latest measurement to have met it.
    mark: u32,
}

#[derive(Default)]
pub struct Units {
    /// In the source's order.
    pub units: Vec<Unit>,
    /// The unit at each position.
    pub order: Vec<u32>,
    /// What is live after each position.
    pub pressures: Vec<Pressure>,
    /// The runs of more than one unit that is not fixed. They hold the same units whatever the order.
    pub regions: Vec<Range<usize>>,
    /// Whether any unit is a hint.
    pub has_hints: bool,
    insts: Vec<Value>,
    operands: Vec<u32>,
    /// The unit of each value. One that has none has a number past them all.
    unit_of: Vec<u32>,
    /// For a loop's header: its last block.
    loop_ends: SecondaryMap<Block, Option<Block>>,
    /// The loops around the block in hand, outermost first: their first unit and their last block.
    open_loops: Vec<(u32, Block)>,
    /// The values that live to the end of a loop, with its last block.
    carried: Vec<(u32, Block)>,
    last_units: SecondaryMap<Block, u32>,
    /// The unit after the latest fixed one.
    region_start: usize,
    measurements: u32,
}

impl Units {
    pub fn build(&mut self, f: &Function, target: &Target) {
        self.units.clear();
        self.insts.clear();
        self.operands.clear();
        self.unit_of.clear();
        self.unit_of.resize(f.nodes.len(), u32::MAX);
        self.regions.clear();
        (self.region_start, self.has_hints) = (0, false);
        self.loop_ends.clear();
        self.open_loops.clear();
        for (block, data) in &f.blocks {
            data.edges
                .iter()
                .filter(|edge| edge.target <= block)
                .for_each(|edge| self.loop_ends[edge.target] = Some(block));
        }
        for block in f.blocks.keys() {
            self.add_block(f, target, block);
        }
        for (unit, end) in self.carried.drain(..) {
            let last_use = &mut self.units[unit as usize].last_use;
            *last_use = self.last_units[end].max(*last_use);
        }
        self.measurements = self.units.len() as u32;
        self.sum_pressures();
    }

    fn add_block(&mut self, f: &Function, target: &Target, block: Block) {
        let data = &f.blocks[block];
        while self.open_loops.pop_if(|open| open.1 < block).is_some() {}
        self.open_loops.extend(self.loop_ends[block].map(|end| (self.units.len() as u32, end)));
        for &param in f.params(block).iter().chain(f.list(data.lane_params)) {
            let mut unit = self.open_unit(Role::Fixed, self.insts.len()..self.insts.len());
            self.add_result(&mut unit, target, param, f.nodes[param].ty);
            self.close_unit(unit);
        }
        let (insts, first) = (f.insts(block), self.insts.len());
        self.insts.extend_from_slice(insts);
        let mut start = 0;
        while start < insts.len() {
            start += self.add_unit(f, target, &insts[start..], first + start);
        }
        let last = self.units.len() - 1;
        for edge in data.edges.iter().chain(&data.lane_edges) {
            f.list(edge.args).iter().for_each(|&arg| self.add_operand(last as u32, arg));
        }
        (self.units[last].operands.end, self.last_units[block]) = (self.operands.len() as u32, last as u32);
    }

    /// Makes a unit of the first of `insts`, which lie at `first` among all, and says how many it takes.
    ///
    /// An instruction stays with its projections, a definition of SCC with its last use, and a load of half a register
    /// with that of the other half.
    #[inline]
    fn add_unit(&mut self, f: &Function, target: &Target, insts: &[Value], first: usize) -> usize {
        let (own, head) = (self.units.len() as u32, &f.nodes[insts[0]]);
        let mut unit = self.open_unit(Role::of(head), first..first);
        (unit.is_split, unit.timing) = (head.op == Op::SPLIT, Timing::of(head, target));
        let (mut count, mut least, mut node) = (0, 1, head);
        loop {
            f.list(node.args).iter().for_each(|&arg| self.add_operand(own, arg));
            self.add_result(&mut unit, target, insts[count], node.ty);
            if node.ty == Type::SCC {
                least = least.max(count + scc_reach(f, &insts[count..]));
            }
            count += 1;
            let Some(&next) = insts.get(count) else { break };
            node = &f.nodes[next];
            if matches!(node.op, Op::SECOND | Op::SCC) {
                continue;
            }
            if count >= least && !completes(f, node, insts[count - 1]) {
                break;
            }
            (unit.role, unit.timing) = join(unit.role, unit.timing, node, target);
        }
        unit.insts.end += count as u32;
        self.close_unit(unit);
        count
    }

    #[inline(always)]
    fn open_unit(&self, role: Role, insts: Range<usize>) -> Unit {
        let (own, operand) = (self.units.len() as u32, self.operands.len() as u32);
        let (insts, size, timing) = (insts.start as u32..insts.end as u32, Pressure::default(), Timing::default());
        Unit { insts, operands: operand..operand, role, is_split: false, timing, size, last_use: own, mark: own }
    }

    #[inline(always)]
    fn close_unit(&mut self, mut unit: Unit) {
        let own = self.units.len();
        if unit.role == Role::Fixed {
            let start = std::mem::replace(&mut self.region_start, own + 1);
            self.regions.extend((own > start + 1).then_some(start..own));
        }
        self.has_hints |= unit.role == Role::Hint;
        unit.operands.end = self.operands.len() as u32;
        self.units.push(unit);
    }

    /// Notes that the latest unit, `own`, uses a value.
    #[inline(always)]
    fn add_operand(&mut self, own: u32, value: Value) {
        let index = self.unit_of[value.index()];
        let Some(operand) = self.units.get_mut(index as usize).filter(|operand| operand.mark != own) else { return };
        (operand.mark, operand.last_use) = (own, own);
        self.operands.push(index);
        if self.open_loops.last().is_some_and(|innermost| innermost.0 > index) {
            self.carried.push((index, self.open_loops[self.open_loops.partition_point(|open| open.0 <= index)].1));
        }
    }

    #[inline(always)]
    fn add_result(&mut self, unit: &mut Unit, target: &Target, value: Value, ty: Type) {
        self.unit_of[value.index()] = self.units.len() as u32;
        match ty.kind() {
            Kind::Vgpr => unit.size.vgprs = unit.size.vgprs.max(ty.lanes() as i32),
            Kind::Sgpr => unit.size.sgprs += ty.lanes() as i32,
            Kind::Mask => unit.size.sgprs += i32::from(target.mask_dwords()),
            _ => {}
        }
    }

    fn sum_pressures(&mut self) {
        self.order.clear();
        self.order.extend(0..self.units.len() as u32);
        self.pressures.clear();
        self.pressures.resize(self.units.len(), Pressure::default());
        let mut live = Pressure::default();
        for (index, unit) in self.units.iter_mut().enumerate() {
            if unit.last_use as usize == index {
                unit.size = Pressure::default();
            }
            // Until its turn, a position holds what dies there.
            self.pressures[unit.last_use as usize] += unit.size;
            live += unit.size - self.pressures[index];
            self.pressures[index] = live;
        }
    }

    /// The units whose results a unit uses, each once.
    #[inline]
    pub fn operands(&self, unit: u32) -> &[u32] {
        let range = &self.units[unit as usize].operands;
        &self.operands[range.start as usize..range.end as usize]
    }

    /// The first instruction of a unit that is no parameter.
    pub fn first_inst(&self, unit: u32) -> Value {
        self.insts[self[unit].insts.start as usize]
    }

    pub fn peak(&self, positions: Range<usize>) -> Pressure {
        self.pressures[positions].iter().fold(Pressure::default(), |peak, &own| peak.max(own))
    }

    /// Brings the pressures of a region up to date with its order. That after its end does not depend on the order.
    pub fn measure(&mut self, region: Range<usize>) {
        self.measurements += 1;
        let mut live = self.pressures[region.end - 1];
        for position in region.clone().rev() {
            self.pressures[position] = live;
            let Unit { size, operands, .. } = self.units[self.order[position] as usize].clone();
            live -= size;
            for &operand in &self.operands[operands.start as usize..operands.end as usize] {
                let operand = &mut self.units[operand as usize];
                if (operand.last_use as usize) < region.end
                    && std::mem::replace(&mut operand.mark, self.measurements) != self.measurements
                {
                    live += operand.size;
                }
            }
        }
    }

    /// Gives each block its instructions in their new order.
    pub fn write(&self, f: &mut Function) {
        let mut ranges = self.order.iter().map(|&unit| self.units[unit as usize].insts.clone());
        for data in f.blocks.values() {
            let (slots, mut filled) = (data.insts.as_mut_slice(&mut f.lists), 0);
            while filled < slots.len() {
                for index in ranges.next().expect("every instruction is in a unit") {
                    slots[filled] = self.insts[index as usize];
                    filled += 1;
                }
            }
        }
    }
}

/// The role and the timing of a unit once it has taken in a further instruction that is no projection.
#[inline(never)]
fn join(role: Role, timing: Timing, node: &Node, target: &Target) -> (Role, Timing) {
    let (is_alike, own) = (Role::of(node) == role && !matches!(role, Role::Store(_)), Timing::of(node, target));
    (if is_alike { role } else { Role::Fixed }, if own.latency > timing.latency { own } else { timing })
}

/// How many of `insts` there are up to the last use of the first, which is SCC.
#[inline(never)]
fn scc_reach(f: &Function, insts: &[Value]) -> usize {
    let mut reach = 1;
    for (count, &inst) in (2..).zip(&insts[1..]) {
        if f.args(inst).last() == Some(&insts[0]) {
            reach = count;
        }
        if f.nodes[inst].ty == Type::SCC || f.nodes[inst].op.info().is_some_and(|info| info.writes_scc) {
            break;
        }
    }
    reach
}

/// Whether `node` loads the other half of the register that `previous` gives.
#[inline]
fn completes(f: &Function, node: &Node, previous: Value) -> bool {
    let access = node.op.info().and_then(|info| info.access);
    access.is_some_and(|access| access.part != Part::Whole) && f.list(node.args).last() == Some(&previous)
}

impl std::ops::Index<u32> for Units {
    type Output = Unit;

    #[inline]
    fn index(&self, unit: u32) -> &Unit {
        &self.units[unit as usize]
    }
}

impl Pressure {
    #[inline]
    pub fn max(self, other: Self) -> Self {
        Self { vgprs: self.vgprs.max(other.vgprs), sgprs: self.sgprs.max(other.sgprs) }
    }

    #[inline]
    pub fn exceeds(self, limit: Self) -> bool {
        self.vgprs > limit.vgprs || self.sgprs > limit.sgprs
    }

    /// Whether `more` registers stay within `limit`. A bank that they do not touch may be past it already.
    #[inline]
    pub fn has_room(self, more: Self, limit: Self) -> bool {
        (more.vgprs <= 0 || self.vgprs + more.vgprs <= limit.vgprs)
            && (more.sgprs <= 0 || self.sgprs + more.sgprs <= limit.sgprs)
    }
}

impl Add for Pressure {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self { vgprs: self.vgprs + other.vgprs, sgprs: self.sgprs + other.sgprs }
    }
}

impl Sub for Pressure {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        Self { vgprs: self.vgprs - other.vgprs, sgprs: self.sgprs - other.sgprs }
    }
}

impl AddAssign for Pressure {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Pressure {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

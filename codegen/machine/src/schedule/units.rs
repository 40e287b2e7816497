//! The function as one row of *units*, with what each uses and how many registers are live after it.
//!
//! A unit is a parameter, or instructions that move as one. A value counts as live from its unit to its last use in the
//! layout, and on to the end of each loop that uses it and does not make it. That is an estimate, which only steers.

use std::ops::{Add, AddAssign, Range, Sub, SubAssign};

use cranelift_entity::{EntityRef, SecondaryMap};
use wavelift_ir::{Block, Function, Kind, Op, Type, Value};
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
    unit_of: SecondaryMap<Value, Option<u32>>,
    /// For a loop's header: its last block.
    loop_ends: SecondaryMap<Block, Option<Block>>,
    /// The loops around the block in hand, outermost first: their first unit and their last block.
    open_loops: Vec<(u32, Block)>,
    /// The values that live to the end of a loop, with its last block.
    carried: Vec<(u32, Block)>,
    last_units: SecondaryMap<Block, u32>,
    joins_previous: Vec<bool>,
    measurements: u32,
}

impl Units {
    pub fn build(&mut self, f: &Function, target: &Target) {
        self.units.clear();
        self.insts.clear();
        self.operands.clear();
        self.unit_of.clear();
        self.unit_of.resize(f.nodes.len());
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
        self.find_regions();
    }

    fn add_block(&mut self, f: &Function, target: &Target, block: Block) {
        let data = &f.blocks[block];
        while self.open_loops.pop_if(|open| open.1 < block).is_some() {}
        self.open_loops.extend(self.loop_ends[block].map(|end| (self.units.len() as u32, end)));
        for &param in f.params(block).iter().chain(f.list(data.lane_params)) {
            self.open_unit(Role::Fixed);
            self.add_result(f, target, param);
        }
        self.find_bundles(f, block);
        for (index, &inst) in f.insts(block).iter().enumerate() {
            let (node, role) = (&f.nodes[inst], Role::of(&f.nodes[inst]));
            if !self.joins_previous[index] {
                self.open_unit(role).is_split = node.op == Op::SPLIT;
            }
            let (unit, timing) = (self.units.last_mut().expect("a unit is open"), Timing::of(node, target));
            if unit.role != role && !matches!(node.op, Op::SECOND | Op::SCC)
                || self.joins_previous[index] && matches!(role, Role::Store(_))
            {
                unit.role = Role::Fixed;
            }
            unit.timing = if timing.latency > unit.timing.latency { timing } else { unit.timing };
            unit.insts.end += 1;
            self.insts.push(inst);
            f.list(node.args).iter().for_each(|&arg| self.add_operand(arg));
            self.add_result(f, target, inst);
        }
        for edge in data.edges.iter().chain(&data.lane_edges) {
            f.list(edge.args).iter().for_each(|&arg| self.add_operand(arg));
        }
        self.last_units[block] = self.units.len() as u32 - 1;
    }

    /// An instruction stays with its projections, a definition of SCC with its last use, and a load of half a register
    /// with that of the other half.
    fn find_bundles(&mut self, f: &Function, block: Block) {
        let (insts, mut awaited_scc) = (f.insts(block), None);
        self.joins_previous.clear();
        self.joins_previous.resize(insts.len(), false);
        for (index, &inst) in insts.iter().enumerate().skip(1).rev() {
            let (op, last) = (f.nodes[inst].op, f.args(inst).last().copied());
            awaited_scc = last.filter(|&arg| f.nodes[arg].ty == Type::SCC).or(awaited_scc.filter(|&scc| scc != inst));
            let access = op.opcode().and_then(|opcode| opcode.info().access);
            let completes = access.is_some_and(|access| access.part != Part::Whole) && last == Some(insts[index - 1]);
            self.joins_previous[index] = awaited_scc.is_some() || completes || matches!(op, Op::SECOND | Op::SCC);
        }
    }

    #[inline]
    fn open_unit(&mut self, role: Role) -> &mut Unit {
        let (own, inst, operand) = (self.units.len() as u32, self.insts.len() as u32, self.operands.len() as u32);
        let (insts, operands, size, timing) = (inst..inst, operand..operand, Pressure::default(), Timing::default());
        self.units.push(Unit { insts, operands, role, is_split: false, timing, size, last_use: own, mark: own });
        &mut self.units[own as usize]
    }

    #[inline]
    fn add_operand(&mut self, value: Value) {
        let own = self.units.len() as u32 - 1;
        let Some(index) = self.unit_of[value] else { return };
        let operand = &mut self.units[index as usize];
        if std::mem::replace(&mut operand.mark, own) == own {
            return;
        }
        operand.last_use = own;
        self.operands.push(index);
        self.units[own as usize].operands.end += 1;
        if self.open_loops.last().is_some_and(|innermost| innermost.0 > index) {
            self.carried.push((index, self.open_loops[self.open_loops.partition_point(|open| open.0 <= index)].1));
        }
    }

    #[inline]
    fn add_result(&mut self, f: &Function, target: &Target, value: Value) {
        let (own, ty) = (self.units.len() - 1, f.nodes[value].ty);
        self.unit_of[value] = Some(own as u32);
        let size = &mut self.units[own].size;
        match ty.kind() {
            Kind::Vgpr => size.vgprs = size.vgprs.max(ty.dwords() as i32),
            Kind::Sgpr => size.sgprs += ty.dwords() as i32,
            Kind::Mask => size.sgprs += i32::from(target.mask_dwords()),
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

    fn find_regions(&mut self) {
        self.regions.clear();
        self.has_hints = false;
        let mut start = 0;
        for (index, unit) in self.units.iter().enumerate() {
            match unit.role {
                Role::Fixed => {
                    self.regions.extend((index > start + 1).then_some(start..index));
                    start = index + 1;
                }
                Role::Hint => self.has_hints = true,
                _ => {}
            }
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
        let ranges = self.order.iter().map(|&unit| &self.units[unit as usize].insts);
        let mut insts = ranges.flat_map(|range| &self.insts[range.start as usize..range.end as usize]);
        for block in (0..f.blocks.len()).map(Block::new) {
            f.blocks[block]
                .insts
                .as_mut_slice(&mut f.lists)
                .iter_mut()
                .zip(&mut insts)
                .for_each(|(slot, &inst)| *slot = inst);
        }
    }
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

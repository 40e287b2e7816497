//! The values of one wave.
//!
//! A value is one or more *parts*, which are the [`Lane`]s of the semantics: a vector's elements, or the pieces of a very
//! wide integer. Each part has a dword or more for every work-item, and a mask of the work-items in which it is poison.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use wavelift_ir::{Function, Traits, Value};
use wavelift_semantics::generic::{Lane, lane_widths};
use wavelift_semantics::{Bits, Word};

use super::lanes_of;
use crate::error::{Check, Error, Fault, Result};
use crate::shuffle::LANES;

/// The most dwords that all values of a work-item may take together.
pub(super) const DWORD_LIMIT: usize = 1 << 20;

/// One part of a value, in every work-item.
pub(super) type Part = Lane<Bits<u128, LANES>>;

/// Where each value of a function is kept.
pub(super) struct Plan {
    parts: SecondaryMap<Value, Range<usize>>,
    /// For each part, its first row and its width.
    places: Vec<(usize, u32)>,
    pub rows: usize,
    /// The values in use that belong to no block.
    pub floating: Vec<Value>,
}

pub(super) struct Registers<'a> {
    plan: &'a Plan,
    rows: Vec<[u32; LANES]>,
    poison: Vec<u64>,
}

impl Plan {
    pub fn new(f: &Function) -> Result<Self> {
        let mut plan = Self { parts: SecondaryMap::new(), places: Vec::new(), rows: 0, floating: Vec::new() };
        for (block, data) in &f.blocks {
            let operands = f.insts(block).iter().flat_map(|&inst| f.args(inst));
            let edge_args = data.edges.iter().flat_map(|edge| f.list(edge.args));
            for &value in f.params(block).iter().chain(f.insts(block)).chain(operands).chain(edge_args) {
                plan.add(f, value);
                if plan.rows > DWORD_LIMIT {
                    let name = &f.name;
                    return Err(Error::Launch(format!(
                        "the values of `{name}` are past the limit of {DWORD_LIMIT} dwords"
                    )));
                }
            }
        }
        Ok(plan)
    }

    fn add(&mut self, f: &Function, value: Value) {
        if !self.parts[value].is_empty() {
            return;
        }
        let (node, first) = (&f.nodes[value], self.places.len());
        for width in lane_widths(node.ty) {
            self.places.push((self.rows, width));
            self.rows += width.div_ceil(32) as usize;
        }
        self.parts[value] = first..self.places.len();
        self.floating.extend(node.op.is(Traits::FLOATING).then_some(value));
    }
}

impl<'a> Registers<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self { plan, rows: vec![[0; LANES]; plan.rows], poison: vec![u64::MAX; plan.places.len()] }
    }

    /// The parts of a value, lowest first.
    pub fn read(&self, value: Value) -> impl Iterator<Item = Part> {
        self.plan.parts[value].clone().map(|part| {
            let (row, width) = self.plan.places[part];
            let bits = match &self.rows[row..][..width.div_ceil(32) as usize] {
                [only] => Bits::from_fn(width, |lane| only[lane].into()),
                rows => {
                    Bits::from_fn(width, |lane| rows.iter().rfold(0, |high, row| high << 32 | u128::from(row[lane])))
                }
            };
            Lane { bits, poison: Bits::from_mask(self.poison[part]) }
        })
    }

    /// A scalar that must not be poison in the `active` lanes, because it is `role`.
    pub fn read_defined(&self, value: Value, active: u64, role: &str) -> std::result::Result<Bits<u128, LANES>, Fault> {
        let parts = &self.plan.parts[value];
        let Some(part) = self.read(value).next().filter(|_| parts.len() == 1) else {
            return Err(Check::Unsupported.fault(format!("{role} is not a scalar of at most 128 bits")));
        };
        match lanes_of(self.poison[parts.start] & active).next() {
            Some(lane) => Err(Check::Undefined.fault(format!("{role} is poison in lane {lane}"))),
            None => Ok(part.bits),
        }
    }

    /// Sets a value in the `active` lanes. The others keep theirs, which they may read after a loop that they have left.
    pub fn write<'p>(&mut self, value: Value, active: u64, parts: impl IntoIterator<Item = &'p Part>) {
        for (index, part) in self.plan.parts[value].clone().zip(parts) {
            let (row, width) = self.plan.places[index];
            for (row, shift) in self.rows[row..].iter_mut().zip((0..width).step_by(32)) {
                let dword = |lane| (part.bits.get(lane) >> shift) as u32;
                if active == u64::MAX {
                    row.iter_mut().enumerate().for_each(|(lane, own)| *own = dword(lane));
                } else {
                    lanes_of(active).for_each(|lane| row[lane] = dword(lane));
                }
            }
            let poison = if part.poison.is_known_zero() { 0 } else { part.poison.to_mask() };
            self.poison[index] = self.poison[index] & !active | poison & active;
        }
    }
}

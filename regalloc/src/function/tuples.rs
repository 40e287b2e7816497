//! Tuples, and how they are joined.

use std::ops::Range;

use super::{Function, NOWHERE, OperandData, Value, ValueData};
use crate::Class;

/// Dwords that an operand wants in consecutive registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tuple {
    pub(super) start: u32,
    pub(super) width: u16,
}

impl Tuple {
    /// The most dwords in an operand. A wider tuple can be collected and split.
    pub const MAX_WIDTH: u16 = 32;

    /// Up to [`MAX_WIDTH`](Self::MAX_WIDTH) dwords whose bits do not matter. They take no registers.
    pub const fn undefined(width: u16) -> Self {
        Self { start: 0, width }
    }

    /// `width` of its dwords, from `first` on.
    pub fn split(self, first: u16, width: u16) -> Self {
        assert!(first + width <= self.width, "a split lies inside its tuple");
        Self { start: self.start + u32::from(first), width }
    }

    /// How many dwords it has.
    pub const fn width(self) -> u16 {
        self.width
    }

    #[inline]
    pub(super) fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + usize::from(self.width)
    }
}

/// A tuple that values are made or collected into.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Group {
    pub tuple: Tuple,
    /// Whether an instruction takes several of its dwords at once. Edges pass each dword by itself.
    pub is_tight: bool,
    /// If it is a result, where that may lie.
    pub class: Class,
}

impl Default for Group {
    fn default() -> Self {
        Self { tuple: Tuple::default(), is_tight: false, class: Class::ANY }
    }
}

impl Group {
    /// Whether it is a result that has no choice of registers.
    #[inline]
    pub fn is_fixed(&self) -> bool {
        self.class.is_fixed(self.tuple.width)
    }
}

/// The widest tuple that takes in the register of a constant. A wider one is apt to be an accumulator, which should not
/// share the constant's other uses.
const WIDEST_WITH_CONSTANT: u16 = 2;

impl Function {
    /// Dwords that no instruction makes. They are moved into registers wherever they are read.
    pub fn constant(&mut self, dwords: &[u32]) -> Tuple {
        let tuple = Tuple { start: self.lists.len() as u32, width: dwords.len() as u16 };
        for &bits in dwords {
            self.lists.push(self.values.push(ValueData { def: NOWHERE, constant: Some(bits), group: 0, offset: 0 }));
        }
        tuple
    }

    /// Joins tuples. A part that already belongs in another tuple is copied, by an instruction that has only moves.
    pub fn collect(&mut self, parts: &[Tuple]) -> Tuple {
        let start = self.lists.len();
        parts.iter().for_each(|part| self.lists.extend_from_within(part.range()));
        let whole = Tuple { start: start as u32, width: (self.lists.len() - start) as u16 };
        if whole.width > Tuple::MAX_WIDTH {
            return whole;
        }
        let first = self.values[self.lists[start]];
        let beside_first = &self.dwords(self.groups[first.group as usize].tuple)[first.offset.into()..];
        if beside_first.starts_with(self.dwords(whole)) {
            return whole;
        }

        let group = self.groups.len() as u32;
        self.groups.push(Group { tuple: whole, ..Group::default() });
        let mut offset = 0;
        while offset < whole.width {
            let rest = whole.split(offset, whole.width - offset);
            let value = self.dwords(rest)[0];
            let source @ Group { tuple: own, is_tight, .. } = self.groups[self.values[value].group as usize];
            // A narrower tuple joins whole or not at all, and only where it stays aligned.
            let joins = own.width > 0
                && own != whole
                && (!source.is_fixed() || self.leaves_room(value, offset, whole.width))
                && offset % own.width.next_power_of_two().min(4) == 0
                && self.dwords(rest).starts_with(self.dwords(own))
                && (whole.width <= WIDEST_WITH_CONSTANT || self.values[value].constant.is_none());
            self.groups[group as usize].is_tight |= joins && is_tight;
            if !joins && value != Value::UNDEFINED {
                self.lists[rest.start as usize] = self.copy(rest.split(0, 1));
            }
            for _ in 0..if joins { own.width } else { 1 } {
                let member = self.lists[start + usize::from(offset)];
                if member != Value::UNDEFINED {
                    (self.values[member].group, self.values[member].offset) = (group, offset as u8);
                }
                offset += 1;
            }
        }
        whole
    }

    /// Whether a tuple of `width` dwords can lie around `value`, which is in a fixed register and at `offset` in the tuple:
    /// aligned, and clear of the other results of its instruction.
    fn leaves_room(&self, value: Value, offset: u16, width: u16) -> bool {
        let results = self.operands_of(self.values[value].def).map(|(_, data)| data).filter(|data| !data.role.reads());
        let is_own = |data: &&OperandData| data.first == value;
        results.clone().find(is_own).and_then(|own| own.class.start.checked_sub(offset)).is_some_and(|start| {
            let is_clear = |other: &OperandData| other.class.end <= start || start + width <= other.class.start;
            start % width.next_power_of_two().min(4) == 0 && results.filter(|data| !is_own(data)).all(is_clear)
        })
    }

    fn copy(&mut self, dword: Tuple) -> Value {
        let constant = self.values[self.dwords(dword)[0]].constant;
        // The source gets a list of its own, since the caller replaces it in this one.
        let start = self.lists.len() as u32;
        self.lists.extend_from_within(dword.range());
        self.begin_inst();
        let (operand, copy) = self.modify(Tuple { start, width: 1 }, Class::ANY);
        self.operands[operand].is_copy = true;
        self.set_constant(copy, constant.as_slice());
        self.dwords(copy)[0]
    }

    /// Bare constants with the bits of a tuple of constants, so that an operand need not keep the originals alive.
    #[inline]
    pub(super) fn made_anew(&mut self, tuple: Tuple) -> Option<Tuple> {
        let mut bits = [0; WIDEST_WITH_CONSTANT as usize];
        let bits = bits.get_mut(..tuple.width.into())?;
        for (bits, &value) in bits.iter_mut().zip(self.dwords(tuple)) {
            *bits = self.values[value].constant?;
        }
        Some(self.constant(bits))
    }
}

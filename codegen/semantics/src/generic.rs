//! The meaning of the pure operations of `rules/ir/ops.isle`.
//!
//! A value is a list of [`Lane`]s, lowest first, each with its own poison. An integer wider than [`WIDEST`] takes several,
//! and can be moved, cut, extended and chosen between but not computed with.

mod atomic;
mod float;
mod integer;

use wavelift_ir::{Op, Traits, Type, field};
use wavelift_isa::FloatMode;

pub use self::atomic::atomic;
use crate::{Choice, Domain, Sign, Word};

/// The most bits in a [`Lane`].
pub const WIDEST: u32 = 128;

/// One element of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lane<W> {
    /// Its bits, which mean nothing if it is poison.
    pub bits: W,
    /// Whether it is poison.
    pub poison: W,
}

/// A generic node without its operands.
#[derive(Clone, Copy, Debug)]
pub struct Operation {
    /// What it does.
    pub op: Op,
    /// The type of its result.
    pub ty: Type,
    /// Its immediate word.
    pub imm: u64,
    /// The float mode of its function.
    pub mode: FloatMode,
}

impl<W: Word> Lane<W> {
    /// A lane that is not poison.
    pub fn defined(bits: W) -> Self {
        Self { bits, poison: bits.constant(1, 0) }
    }

    /// This lane, which is also poison where `condition` holds.
    pub fn poison_if(self, condition: W) -> Self {
        Self { poison: self.poison | condition, ..self }
    }
}

/// The widths of the [`Lane`]s of a value of this type.
pub fn lane_widths(ty: Type) -> impl Iterator<Item = u32> {
    let width = ty.element_bits();
    (0..ty.lanes()).flat_map(move |_| (0..width).step_by(WIDEST as usize).map(move |at| WIDEST.min(width - at)))
}

impl Operation {
    /// Computes the result from well-typed operands, and hands `result` its lanes in order.
    ///
    /// Gives `None` for an operation that is not a function of its operands, and for arithmetic wider than [`WIDEST`].
    pub fn evaluate<D: Domain>(
        &self,
        domain: &D,
        operands: &[(Type, &[Lane<D::Word>])],
        mut result: impl FnMut(Lane<D::Word>),
    ) -> Option<()> {
        let zero = |width| domain.constant(width, 0);
        let garbage = |width| domain.choose(Choice::Unspecified, zero(width));
        let widths = lane_widths(self.ty);
        let all = operands.iter().flat_map(|(_, lanes)| lanes.iter());
        let at = field::AT.get(self.imm) as u32;
        match (self.op, operands) {
            (Op::CONST, []) => result(Lane::defined(domain.constant(self.ty.bits().min(WIDEST), self.imm.into()))),
            (Op::POISON, []) => widths.for_each(|width| result(Lane { bits: zero(width), poison: !zero(1) })),
            (Op::UNDEF, []) => widths.for_each(|width| result(Lane::defined(garbage(width)))),
            (Op::FREEZE, [_]) => {
                all.for_each(|a| result(Lane::defined(a.bits.except(a.poison, || garbage(a.bits.width())))));
            }
            (Op::SLICE, [(ty, lanes)]) => regroup(self.ty, spans(lanes, at, ty.bits()), result)?,
            (Op::TRUNC | Op::ZEXT | Op::SEXT | Op::ANYEXT, [(ty, lanes)])
                if ty.element_bits().max(self.ty.element_bits()) > WIDEST =>
            {
                for element in lanes.chunks(ty.element_bits().div_ceil(WIDEST) as usize) {
                    self.resize_wide(domain, element, &mut result)?;
                }
            }
            (Op::CONCAT, _) => regroup(self.ty, all.map(|lane| (lane, 0, lane.bits.width())), result)?,
            (Op::INSERT, [(_, whole), (ty, part)]) => {
                let above = spans(whole, at.checked_add(ty.bits())?, self.ty.bits());
                regroup(self.ty, spans(whole, 0, at).chain(spans(part, 0, ty.bits())).chain(above), result)?;
            }
            (Op::SELECT, [(_, conditions), (_, then), (_, otherwise)]) => {
                for (index, (a, b)) in then.iter().zip(*otherwise).enumerate() {
                    let Lane { bits: condition, poison } = &conditions[index * conditions.len() / then.len()];
                    let poison = *poison | condition.select(a.poison, b.poison);
                    result(Lane { bits: condition.select(a.bits, b.bits), poison });
                }
            }
            _ => {
                let is_whole =
                    |(ty, lanes): &(Type, &[_])| ty.lanes() == self.ty.lanes() && lanes.len() as u32 == ty.lanes();
                let is_pure = self.op.generic().is_some() && !self.op.is(Traits::EFFECT);
                if !is_pure || self.ty.element_bits() > WIDEST || !operands.iter().all(is_whole) {
                    return None;
                }
                for index in 0..self.ty.lanes() as usize {
                    result(self.lane(domain, operands, index)?);
                }
            }
        }
        Some(())
    }

    /// Cuts or extends one integer, where it or the result takes several lanes.
    fn resize_wide<D: Domain>(
        &self,
        domain: &D,
        parts: &[Lane<D::Word>],
        result: impl FnMut(Lane<D::Word>),
    ) -> Option<()> {
        let (sign, zero) = (parts.last()?.bits.sign_bit(), domain.constant(WIDEST, 0));
        let filler = |_| match self.op {
            Op::SEXT => Lane::defined(sign.extend(Sign::Signed, WIDEST)),
            Op::ANYEXT => Lane::defined(domain.choose(Choice::Unspecified, zero)),
            _ if field::NNEG.is_set(self.imm) => Lane { bits: zero, poison: sign },
            _ => Lane::defined(zero),
        };
        let extended: Vec<_> = parts.iter().copied().chain(lane_widths(self.ty.element()).map(filler)).collect();
        regroup(self.ty.element(), spans(&extended, 0, self.ty.element_bits()), result)
    }

    /// One lane of an operation that is poison if any operand is.
    fn lane<D: Domain>(
        &self,
        domain: &D,
        operands: &[(Type, &[Lane<D::Word>])],
        index: usize,
    ) -> Option<Lane<D::Word>> {
        let last = operands.len().checked_sub(1)?;
        let bits = [0, 1, 2].map(|operand| &operands[last.min(operand)].1[index].bits);
        let source = operands[0].0.element();
        let result = integer::lane(domain, self, bits).or_else(|| float::lane(domain, self, source, bits))?;
        let poisons = operands.iter().map(|(_, lanes)| &lanes[index].poison);
        Some(poisons.filter(|poison| !poison.is_known_zero()).fold(result, |lane, poison| lane.poison_if(*poison)))
    }
}

/// Some bits of a lane: from the first number up to the second.
type Span<'a, W> = (&'a Lane<W>, u32, u32);

/// The parts of `lanes` that hold bits `start..end` of their value.
fn spans<W: Word>(lanes: &[Lane<W>], start: u32, end: u32) -> impl Iterator<Item = Span<'_, W>> + Clone {
    let overlaps = lanes.iter().scan(0, move |next, lane| {
        let (at, width) = (*next, lane.bits.width());
        *next += width;
        Some((lane, start.saturating_sub(at), end.saturating_sub(at).min(width)))
    });
    overlaps.filter(|(_, start, end)| start < end)
}

/// Cuts a row of bits into the lanes of `ty`. An element is poison if any bit that it takes is.
fn regroup<'a, W: Word + 'a>(
    ty: Type,
    mut spans: impl Iterator<Item = Span<'a, W>> + Clone,
    mut result: impl FnMut(Lane<W>),
) -> Option<()> {
    let mut rest = None;
    for _ in 0..ty.lanes() {
        let element = || lane_widths(ty.element());
        let mut poison = None;
        if ty.element_bits() > WIDEST {
            let (mut spans, mut rest) = (spans.clone(), rest);
            for width in element() {
                let lane = take(&mut rest, &mut spans, width)?;
                poison = Some(poison.map_or(lane.poison, |poison| lane.poison | poison));
            }
        }
        for width in element() {
            let lane = take(&mut rest, &mut spans, width)?;
            result(Lane { poison: poison.unwrap_or(lane.poison), ..lane });
        }
    }
    Some(())
}

/// The next `width` bits: those of `rest`, then those of `spans`. What is left of the last span becomes `rest`.
fn take<'a, W: Word>(
    rest: &mut Option<Span<'a, W>>,
    spans: &mut impl Iterator<Item = Span<'a, W>>,
    mut width: u32,
) -> Option<Lane<W>> {
    let mut taken: Option<Lane<W>> = None;
    while width > 0 {
        let (lane, start, end) = rest.take().or_else(|| spans.next())?;
        let count = width.min(end - start);
        let (bits, poison) = (lane.bits.bits(start, count), lane.poison);
        taken = Some(match taken {
            None => Lane { bits, poison },
            Some(low) => Lane { bits: low.bits.below(bits), poison: low.poison | poison },
        });
        *rest = (start + count < end).then_some((lane, start + count, end));
        width -= count;
    }
    taken
}

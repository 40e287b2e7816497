//! The domain whose operations write down steps. A word is one or two dwords, so moving whole dwords costs no step.

use std::array;
use std::cell::RefCell;

use super::{Primitive, Slot, Step, Value};
use crate::Sign::{Signed, Unsigned};
use crate::concrete::ones;
use crate::domain::word_operators;
use crate::{Binary, Choice, Domain, FloatOp, Format, Scalar, Sign, Unary, Word};

#[derive(Default)]
pub(super) struct Recorder(RefCell<Vec<Step>>);

/// A word of at most 64 bits, zero-extended.
#[derive(Clone, Copy)]
pub(super) struct Recorded<'a> {
    recorder: &'a Recorder,
    dwords: [Dword; 2],
    width: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Dword {
    Constant(u32),
    Row(Slot),
}

const ZERO: Dword = Dword::Constant(0);

impl Recorder {
    /// The source with this number. One bit stands for a lane mask.
    pub(super) fn source(&self, index: u8, width: u32) -> Recorded<'_> {
        let low = self.push(if width == 1 { Step::Mask(index) } else { Step::Source(index, 0) });
        self.word([low, if width > 32 { self.push(Step::Source(index, 1)) } else { ZERO }], width)
    }

    /// The steps that `results` depend on. It renumbers those too.
    pub(super) fn finish(&self, results: &mut [Option<Value>]) -> Vec<Step> {
        let mut steps = self.0.take();
        let mut is_needed = vec![false; steps.len()];
        results.iter().flatten().flat_map(|value| value.dwords).for_each(|slot| is_needed[usize::from(slot)] = true);
        for (index, step) in steps.iter_mut().enumerate().rev() {
            match *step {
                Step::Skip { end, .. } => is_needed[index] = is_needed[index..end.into()].contains(&true),
                Step::High if is_needed[index] || is_needed[index - 1] => is_needed[index - 1..=index].fill(true),
                _ => {}
            }
            if is_needed[index] {
                step.operands().iter().for_each(|&slot| is_needed[usize::from(slot)] = true);
            }
        }

        let mut numbers = vec![0];
        numbers.extend(is_needed.iter().scan(0, |count, &is_needed| {
            *count += Slot::from(is_needed);
            Some(*count)
        }));
        let renumber = |slot: &mut Slot| *slot = numbers[usize::from(*slot)];
        results.iter_mut().flatten().flat_map(|value| &mut value.dwords).for_each(renumber);
        let mut is_needed = is_needed.into_iter();
        steps.retain_mut(|step| {
            step.operands().iter_mut().for_each(renumber);
            if let Step::Skip { end, .. } = step {
                renumber(end);
            }
            is_needed.next() == Some(true)
        });
        steps
    }

    fn word(&self, dwords: [Dword; 2], width: u32) -> Recorded<'_> {
        debug_assert!(width <= 64, "no room for {width} bits");
        Recorded { recorder: self, dwords, width }
    }

    fn next_slot(&self) -> Slot {
        self.0.borrow().len().try_into().expect("a meaning has a few thousand steps at most")
    }

    fn push(&self, step: Step) -> Dword {
        let slot = self.next_slot();
        self.0.borrow_mut().push(step);
        Dword::Row(slot)
    }

    /// Adds a step that fills two rows with a result of `width` bits.
    fn push_wide(&self, step: Step, width: u32) -> Recorded<'_> {
        let [low, high] = [step, Step::High].map(|step| self.push(step));
        self.word([low, if width > 32 { high } else { ZERO }], width)
    }

    /// A constant gets a row at each use, since an earlier one may have been skipped.
    fn slot(&self, dword: Dword) -> Slot {
        match dword {
            Dword::Row(slot) => slot,
            Dword::Constant(bits) => self.slot(self.push(Step::Constant(bits))),
        }
    }

    /// The bits of `mask` in `dword >> right`, shifted by `left`.
    fn field(&self, dword: Dword, right: u32, mask: u32, left: u32) -> Dword {
        match dword {
            _ if right >= 32 || left >= 32 || mask == 0 => ZERO,
            _ if (right, mask, left) == (0, u32::MAX, 0) => dword,
            Dword::Constant(bits) => Dword::Constant((bits >> right & mask) << left),
            // A field of a field is one step, which often leaves the first unused.
            Dword::Row(slot) if let Some((whole, first, kept)) = self.as_low_field(slot) => match right + first {
                32.. => ZERO,
                both => self.push(Step::Field(whole, both as u8, kept >> right & mask, left as u8)),
            },
            Dword::Row(slot) => self.push(Step::Field(slot, right as u8, mask, left as u8)),
        }
    }

    fn as_low_field(&self, slot: Slot) -> Option<(Slot, u32, u32)> {
        let Step::Field(whole, right, mask, 0) = self.0.borrow()[usize::from(slot)] else { return None };
        Some((whole, right.into(), mask))
    }

    fn narrow(&self, op: Binary, a: Dword, b: Dword) -> Dword {
        match (op, a, b) {
            (_, Dword::Constant(a), Dword::Constant(b)) => {
                Dword::Constant(Scalar::splat(32, a.into()).binary(op, &Scalar::splat(32, b.into())).value() as u32)
            }
            (Binary::And, row, Dword::Constant(mask)) | (Binary::And, Dword::Constant(mask), row) => {
                self.field(row, 0, mask, 0)
            }
            (Binary::Equal, Dword::Row(slot), Dword::Constant(bits)) => self.push(Step::Is(slot, bits)),
            (Binary::ShiftLeft, _, Dword::Constant(amount)) => self.field(a, 0, u32::MAX, amount),
            (Binary::ShiftRight(Unsigned), _, Dword::Constant(amount)) => self.field(a, amount, u32::MAX, 0),
            (Binary::Add | Binary::Sub | Binary::Or | Binary::Xor, row, ZERO) | (Binary::Or, ZERO, row) => row,
            _ => self.push(Step::Narrow(op, [a, b].map(|dword| self.slot(dword)))),
        }
    }
}

impl<'a> Domain for &'a Recorder {
    type Word = Recorded<'a>;

    fn constant(&self, width: u32, value: u128) -> Recorded<'a> {
        self.word([0, 32].map(|shift| Dword::Constant(((value & ones(width)) >> shift) as u32)), width)
    }

    fn lane(&self) -> Recorded<'a> {
        self.word([self.push(Step::Lane), ZERO], 32)
    }

    fn choose(&self, _: Choice, usual: Recorded<'a>) -> Recorded<'a> {
        usual
    }
}

impl Recorded<'_> {
    pub(super) fn to_value(self) -> Value {
        let low = self.recorder.slot(self.dwords[0]);
        Value {
            dwords: [low, if self.width > 32 { self.recorder.slot(self.dwords[1]) } else { low }],
            width: self.width,
        }
    }

    fn slots(&self) -> [Slot; 2] {
        self.dwords.map(|dword| self.recorder.slot(dword))
    }

    /// Its 32 bits from `at` upward, of which only those of `mask` are kept.
    fn window(&self, at: u32, mask: u32) -> Dword {
        let (recorder, [low, high]) = (self.recorder, self.dwords);
        if at >= 32 {
            return recorder.field(high, at - 32, mask, 0);
        }
        let upper = recorder.field(high, 0, mask.unbounded_shr(32 - at), 32 - at);
        recorder.narrow(Binary::Or, recorder.field(low, at, mask, 0), upper)
    }

    fn other(primitive: Primitive, operands: &[&Self], width: u32) -> Self {
        let first = operands[0];
        first.recorder.push_wide(Step::Other(primitive, first.width as u8, padded(operands, Self::slots)), width)
    }
}

impl Word for Recorded<'_> {
    fn width(&self) -> u32 {
        self.width
    }

    fn constant(&self, width: u32, value: u128) -> Self {
        self.recorder.constant(width, value)
    }

    fn is_known_zero(&self) -> bool {
        self.dwords == [ZERO; 2]
    }

    fn unary(&self, op: Unary) -> Self {
        if op == Unary::Not { *self ^ self.like(-1) } else { Self::other(Primitive::Unary(op), &[self], self.width) }
    }

    fn binary(&self, op: Binary, other: &Self) -> Self {
        debug_assert_eq!(self.width, other.width, "the operands of {op:?} differ in width");
        let (recorder, whole) = (self.recorder, self.width.next_multiple_of(32));
        let (a, b) = match op {
            Binary::And | Binary::Or | Binary::Xor => {
                let dwords = array::from_fn(|index| recorder.narrow(op, self.dwords[index], other.dwords[index]));
                return recorder.word(dwords, self.width);
            }
            Binary::Div(sign) => return Self::other(Primitive::Divide(sign), &[self, other], self.width),
            Binary::Rem(sign) => return Self::other(Primitive::Remainder(sign), &[self, other], self.width),
            Binary::Less(Signed) => (self.extend(Signed, whole), other.extend(Signed, whole)),
            Binary::ShiftRight(Signed) => (self.extend(Signed, whole), *other),
            _ => (*self, *other),
        };
        let width = if matches!(op, Binary::Equal | Binary::Less(_)) { 1 } else { whole };
        let result = match whole {
            32 => recorder.word([recorder.narrow(op, a.dwords[0], b.dwords[0]), ZERO], width),
            _ => recorder.push_wide(Step::Wide(op, [a.slots(), b.slots()]), width),
        };
        result.low(self.width.min(width))
    }

    fn float(op: FloatOp, format: Format, operands: &[&Self]) -> Self {
        let recorder = operands[0].recorder;
        let width = match op {
            FloatOp::Convert(to) => to.width(),
            FloatOp::ToInt(_, width) => width,
            FloatOp::Equal | FloatOp::Less => 1,
            _ => format.width(),
        };
        let is_native = match op {
            FloatOp::Add | FloatOp::Mul | FloatOp::Fma | FloatOp::Equal | FloatOp::Less | FloatOp::Round(_) => true,
            FloatOp::FromInt(_) => operands[0].width == format.width(),
            _ => false,
        };
        match format {
            Format::F32 if is_native => {
                let step = Step::Single(op, padded(operands, |word| recorder.slot(word.dwords[0])));
                recorder.word([recorder.push(step), ZERO], width)
            }
            Format::F64 if is_native => recorder.push_wide(Step::Double(op, padded(operands, Self::slots)), width),
            _ => Self::other(Primitive::Float(op, format), operands, width),
        }
    }

    fn bits(&self, at: u32, width: u32) -> Self {
        debug_assert!(at + width <= self.width, "{width} bits at {at} of {}", self.width);
        // The bits above a word are clear already.
        let mask = if at + width == self.width { u128::MAX } else { ones(width) };
        let high = if width > 32 { self.window(at + 32, (mask >> 32) as u32) } else { ZERO };
        self.recorder.word([self.window(at, mask as u32), high], width)
    }

    fn extend(&self, sign: Sign, width: u32) -> Self {
        debug_assert!(width >= self.width, "{} bits do not extend to {width}", self.width);
        let (recorder, [low, high]) = (self.recorder, self.dwords);
        if sign == Unsigned || width == self.width {
            return recorder.word(self.dwords, width);
        }
        let fill = |dword, width: u32| match width {
            32 => dword,
            _ => recorder.push(Step::SignExtend(recorder.slot(dword), width as u8)),
        };
        let dwords = if self.width > 32 {
            [low, fill(high, self.width - 32)]
        } else {
            let low = fill(low, self.width);
            [low, recorder.narrow(Binary::ShiftRight(Signed), low, Dword::Constant(31))]
        };
        let mask = [0, 32].map(|shift| Dword::Constant((ones(width) >> shift) as u32));
        recorder.word(array::from_fn(|index| recorder.narrow(Binary::And, dwords[index], mask[index])), width)
    }

    fn below(&self, high: Self) -> Self {
        let (recorder, width) = (self.recorder, self.width + high.width);
        let moved = match self.width {
            at @ ..32 if width <= 32 => [recorder.field(high.dwords[0], 0, u32::MAX, at), ZERO],
            at @ ..32 => [recorder.field(high.dwords[0], 0, u32::MAX, at), high.window(32 - at, u32::MAX)],
            at => [ZERO, recorder.field(high.dwords[0], 0, u32::MAX, at - 32)],
        };
        recorder.word(self.dwords, width) | recorder.word(moved, width)
    }

    fn select(&self, then: Self, otherwise: Self) -> Self {
        debug_assert_eq!((self.width, then.width), (1, otherwise.width), "the widths of a select");
        let recorder = self.recorder;
        let dwords = array::from_fn(|index| match [self.dwords[0], then.dwords[index], otherwise.dwords[index]] {
            [ZERO, _, otherwise] => otherwise,
            [condition, then, otherwise] if then == otherwise || matches!(condition, Dword::Constant(_)) => then,
            dwords => recorder.push(Step::Select(dwords.map(|dword| recorder.slot(dword)))),
        });
        recorder.word(dwords, then.width)
    }

    fn except(self, condition: Self, replacement: impl FnOnce() -> Self) -> Self {
        let recorder = self.recorder;
        let Dword::Row(test) = condition.dwords[0] else {
            return if condition.is_known_zero() { self } else { replacement() };
        };
        let skip = recorder.slot(recorder.push(Step::Skip { test, end: 0 }));
        let replacement = replacement();
        let end = recorder.next_slot();
        recorder.0.borrow_mut()[usize::from(skip)] = Step::Skip { test, end };
        condition.select(replacement, self)
    }
}

word_operators!(['a] Recorded<'a>);

/// The rows of up to three operands. Those of the first stand in for any that are missing.
fn padded<W, T: Copy>(operands: &[&W], slots: impl Fn(&W) -> T) -> [T; 3] {
    let first = slots(operands[0]);
    array::from_fn(|index| operands.get(index).filter(|_| index != 0).map_or(first, |word| slots(word)))
}

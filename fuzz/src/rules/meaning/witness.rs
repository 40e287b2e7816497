//! Whether a result refines a pattern.
//!
//! Where the pattern's meaning leaves something open, one way of settling it that gives the result is enough. The few
//! choices of one bit are all tried, and open bits are copied from the result. Nodes that the result shares with the
//! pattern keep the value that they have there.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use wavelift_ir::{Node, Op, Traits, Type, Value, field};
use wavelift_semantics::Sign::Unsigned;
use wavelift_semantics::generic::{Lane, lane_widths};
use wavelift_semantics::{Choice, Domain, Format, Word};

use super::{Lanes, join, lane_number, regroup};
use crate::rules::run::Run;
use crate::rules::world::{Outcome, Place, World};

/// The most choices of one bit whose combinations are tried.
const MOST_CHOICES: u32 = 7;

/// One combination of the choices of one bit. The elements of a vector share it.
struct Combination<W> {
    bits: u32,
    used: Cell<u32>,
    /// Choices of the result, which are repeated for as long as they last.
    repeated: RefCell<Vec<(Choice, W)>>,
}

impl<W: Word> Combination<W> {
    fn new(bits: u32, repeated: Vec<(Choice, W)>) -> Self {
        Self { bits, used: Cell::new(0), repeated: RefCell::new(repeated) }
    }

    fn repeat(&self, choice: Choice, width: u32) -> Option<W> {
        let mut repeated = self.repeated.borrow_mut();
        let index = repeated.iter().position(|(own, word)| *own == choice && word.width() == width)?;
        Some(repeated.remove(index).1)
    }

    fn next(&self) -> bool {
        self.bits.unbounded_shr(self.used.replace(self.used.get() + 1)) & 1 == 1
    }
}

/// The domain in which choices favour the rule.
struct Ally<'a, D: World> {
    world: &'a D,
    combination: &'a Combination<D::Word>,
    /// What the lanes that are being computed should be.
    wanted: &'a [Lane<D::Word>],
    unspecified: Cell<usize>,
    makes_nan: Cell<bool>,
}

impl<D: World> Domain for Ally<'_, D> {
    type Word = D::Word;

    fn constant(&self, width: u32, value: u128) -> D::Word {
        self.world.constant(width, value)
    }

    fn lane(&self) -> D::Word {
        lane_number(self.world, Place::HERE).to_width(32)
    }

    fn choose(&self, choice: Choice, usual: D::Word) -> D::Word {
        if let Some(repeated) = self.combination.repeat(choice, usual.width()) {
            return repeated;
        }
        match choice {
            Choice::Unspecified => {
                let wanted = self.wanted.get(self.unspecified.replace(self.unspecified.get() + 1));
                let wanted = wanted.filter(|lane| lane.bits.width() >= usual.width());
                wanted.map_or(usual, |lane| lane.bits.bits(lane.bits.width() - usual.width(), usual.width()))
            }
            Choice::NanPayload => {
                self.makes_nan.set(true);
                usual
            }
            Choice::ZeroSign | Choice::SignallingNan => usual.except(usual.like(self.combination.next()), || !usual),
        }
    }
}

impl<D: World> Run<'_, D> {
    /// Requires that `result`, which has been evaluated, is one of the values that `pattern` may have.
    pub fn require_refines(
        &mut self,
        pattern: Value,
        result: &Lanes<D::Word>,
        ulps: Option<u64>,
        fault: &'static str,
    ) -> Outcome<()> {
        // A result that does the same operations agrees term for term if the pattern makes the same choices.
        let repeating = Combination::new(0, self.meanings.choices.take());
        if self.agreement(pattern, result, ulps, &repeating)?.iter().all(|agrees| (!*agrees).is_known_zero()) {
            return Ok(());
        }
        let (mut agrees, mut bits, mut choices) = (Vec::<D::Word>::new(), 0, 0);
        while bits < 1 << choices.min(MOST_CHOICES) {
            let combination = Combination::new(bits, Vec::new());
            let more = self.agreement(pattern, result, ulps, &combination)?;
            agrees = more
                .iter()
                .enumerate()
                .map(|(index, &more)| agrees.get(index).map_or(more, |&one| more | one))
                .collect();
            (bits, choices) = (bits + 1, combination.used.get().max(choices));
            // The first combination makes the usual choices, which are mostly enough.
            if bits == 1 && choices > 0 && agrees.iter().all(|&agrees| self.world.is_plain(agrees)) {
                return Ok(());
            }
        }
        agrees.into_iter().try_for_each(|agrees| self.world.require(agrees, fault))
    }

    /// Whether the pattern gives the result under one combination: for each element if they are independent, or else for all.
    fn agreement(
        &mut self,
        pattern: Value,
        result: &Lanes<D::Word>,
        ulps: Option<u64>,
        combination: &Combination<D::Word>,
    ) -> Outcome<Vec<D::Word>> {
        let (node, shared) = (self.f.nodes[pattern], self.meanings.values.clone());
        let expected = self.witness(pattern, Some(result.clone()), combination)?;
        // Unknown operands stay, for the report.
        self.meanings.values.retain(|key, _| shared.contains_key(key) || self.f.nodes[key.0].op == Op::PARAM);
        if combination.bits == 0 {
            self.meanings.compared = Some([expected.clone(), result.clone()]);
        }
        let lanes = expected.iter().zip(result.iter()).map(|(expected, actual)| {
            let close = match ulps.zip(Format::of(node.ty)) {
                Some((ulps, format)) => is_within(format, ulps, expected.bits, actual.bits),
                None => expected.bits.equals(actual.bits),
            };
            expected.poison | !actual.poison & close
        });
        Ok(if node.op.is(Traits::LANEWISE) {
            lanes.collect()
        } else {
            lanes.reduce(|all, lane| all & lane).into_iter().collect()
        })
    }

    /// A value that a node may have, as near to `wanted` as can be.
    fn witness(
        &mut self,
        value: Value,
        wanted: Option<Lanes<D::Word>>,
        combination: &Combination<D::Word>,
    ) -> Outcome<Lanes<D::Word>> {
        let node = self.f.nodes[value];
        let is_pure = !node.op.is(Traits::EFFECT) && !self.f.args(value).is_empty() || node.op == Op::UNDEF;
        if !is_pure || self.meanings.values.contains_key(&(value, Place::HERE)) {
            return self.value(value, Place::HERE);
        }
        let mut operands = self
            .operands(value, |run, _, arg| run.witness(arg, run.wanted_of_operand(value, arg, &wanted), combination))?;
        let op = self.contract(value, &mut operands, combination)?;
        let (first_choice, wanted) = (combination.used.get(), wanted.as_deref().unwrap_or(&[]));
        let lanes = self.by_element(value, op, &operands, |operation, operands, _, out| {
            let (used, first) = (combination.used.replace(first_choice), out.len());
            let wanted = wanted.get(first..).unwrap_or(&[]);
            let ally =
                Ally { world: self.world, combination, wanted, unspecified: Cell::new(0), makes_nan: Cell::new(false) };
            operation.evaluate(&ally, operands, |lane| out.push(lane))?;
            combination.used.set(combination.used.get().max(used));
            if let (true, Some(format), Some(wanted)) = (ally.makes_nan.get(), Format::of(node.ty), wanted.first()) {
                let bits = out[first].bits;
                // Arithmetic may pass a signalling NaN on, but making it quiet is what `fcanonicalize` is for.
                let nan = wanted.bits | bits.like(if op == Op::FCANONICALIZE { format.quiet_mask() } else { 0 });
                out[first].bits = (format.is_nan(bits) & format.is_nan(wanted.bits)).select(nan, bits);
            }
            Some(())
        })?;
        self.meanings.values.insert((value, Place::HERE), lanes.clone());
        Ok(lanes)
    }

    /// What an operand should be if a node that only moves its bits is to be `wanted`.
    fn wanted_of_operand(&self, value: Value, arg: Value, wanted: &Option<Lanes<D::Word>>) -> Option<Lanes<D::Word>> {
        let (node, ty) = (&self.f.nodes[value], self.f.nodes[arg].ty);
        let bits = wanted.as_ref()?.iter().map(|lane| lane.bits);
        let zeros = |count| lane_widths(Type::I1.with_lanes(count)).map(|width| self.world.constant(width, 0));
        let words: Vec<_> = match node.op {
            Op::SLICE => zeros(field::AT.get(node.imm) as u32).chain(bits).chain(zeros(ty.bits())).collect(),
            Op::CONCAT => {
                let (words, index) = (bits.collect::<Vec<_>>(), self.f.args(value).iter().position(|&own| own == arg)?);
                (0..ty.bits()).map(|bit| join(&words, index as u32 * ty.bits() + bit, 1)).collect()
            }
            Op::FNEG => bits.map(|bits| bits.with_bits(bits.width() - 1, !bits.sign_bit())).collect(),
            Op::FABS | Op::FCOPYSIGN | Op::SELECT | Op::FREEZE if ty == node.ty => bits.collect(),
            _ => return None,
        };
        Some(regroup(&words, ty))
    }

    /// Perhaps makes a sum and a product that both allow it into one `fma`. Gives the operation to evaluate.
    fn contract(
        &mut self,
        value: Value,
        operands: &mut Vec<(Type, Lanes<D::Word>)>,
        combination: &Combination<D::Word>,
    ) -> Outcome<Op> {
        let node = self.f.nodes[value];
        if !matches!(node.op, Op::FADD | Op::FSUB) || !field::CONTRACT.is_set(node.imm) {
            return Ok(node.op);
        }
        for index in 0..2 {
            let product = self.f.args(value)[index];
            let Node { op, imm, .. } = self.f.nodes[product];
            if op == Op::FMUL && field::CONTRACT.is_set(imm) && combination.next() {
                let mut fused = self.operands(product, |run, _, arg| run.witness(arg, None, combination))?;
                fused.push(operands[1 - index].clone());
                if node.op == Op::FSUB {
                    let (_, negated) = &mut fused[if index == 0 { 2 } else { 0 }];
                    let sign = |bits: D::Word| bits.like(1_i128 << (bits.width() - 1));
                    *negated = negated
                        .iter()
                        .map(|lane| Lane { bits: lane.bits ^ sign(lane.bits), ..*lane })
                        .collect::<Rc<_>>();
                }
                *operands = fused;
                return Ok(Op::FMA);
            }
        }
        Ok(node.op)
    }
}

/// Whether two floats are both NaNs, or at most `ulps` steps apart.
fn is_within<W: Word>(format: Format, ulps: u64, a: W, b: W) -> W {
    let rank = |float: W| {
        let magnitude = float.low(format.width() - 1).to_width(format.width() + 2);
        float.sign_bit().select(-magnitude, magnitude)
    };
    let (distance, bound) = (rank(a) - rank(b), rank(a).like(ulps.min(format.infinity())));
    let close = !(bound + bound).less(Unsigned, distance + bound);
    (format.is_nan(a) | format.is_nan(b)).select(format.is_nan(a) & format.is_nan(b), close)
}

//! The world of fuzzing: actual numbers, most of them near some edge.

use std::cell::RefCell;

use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;
use rustc_hash::FxHashMap;
use wavelift_ir::Type;
use wavelift_semantics::{Format, Scalar, Word};

use super::tape::Tape;
use super::world::{Key, Outcome, World, ensure};

const POISON_CHANCE: f64 = 0.06;
/// Guards mostly ask for a flag to be set.
const FLAG_CHANCE: f64 = 0.65;

/// A world whose inputs come from a tape.
pub struct Numbers<'a> {
    tape: RefCell<Tape<'a>>,
    known: RefCell<FxHashMap<Key, u128>>,
    /// Inputs that a solver has found, which come before the tape.
    model: &'a [(Key, u128)],
    /// The numbers that the rule names.
    dictionary: &'a [u64],
}

impl<'a> Numbers<'a> {
    pub fn new(tape: Tape<'a>, model: &'a [(Key, u128)], dictionary: &'a [u64]) -> Self {
        Self { tape: RefCell::new(tape), known: RefCell::default(), model, dictionary }
    }

    /// The inputs in the order in which they were first used.
    pub fn taken(&self) -> Vec<u128> {
        self.tape.borrow().taken.clone()
    }

    /// The inputs that have been used.
    pub fn known(&self) -> Vec<(Key, u128)> {
        self.known.borrow().iter().map(|(key, value)| (*key, *value)).collect()
    }

    fn draw(&self, key: Key, width: u32, fresh: impl FnOnce(&mut TestRng, &[u128]) -> u128) -> u128 {
        *self.known.borrow_mut().entry(key).or_insert_with(|| {
            let found = self.model.iter().find(|(own, _)| *own == key).map(|(_, value)| *value);
            self.tape.borrow_mut().draw(|choice| found.unwrap_or(choice) & ones(width), fresh)
        })
    }
}

impl World for Numbers<'_> {
    type Word = Scalar;

    fn constant(&self, width: u32, value: u128) -> Scalar {
        Scalar::splat(width, value)
    }

    fn input(&self, key: Key, ty: Type) -> Scalar {
        let width = ty.bits();
        let value = self.draw(key, width, |rng, earlier| match (key, Format::of(ty)) {
            (Key::Poison(..), _) => rng.random_bool(POISON_CHANCE).into(),
            // The more the analysis finds, the more guards hold.
            (Key::Found(_), _) if rng.random_bool(0.8) => u128::MAX,
            (Key::Garbage(..) | Key::Memory(_), _) if rng.random_bool(0.7) => rng.random(),
            _ if !earlier.is_empty() && rng.random_bool(0.12) => {
                let other = pick(rng, earlier);
                near(rng, other, width)
            }
            _ if !self.dictionary.is_empty() && rng.random_bool(0.12) => {
                let named = pick(rng, self.dictionary);
                near(rng, named.into(), width)
            }
            (_, Some(format)) => float(rng, format).into(),
            (_, None) => integer(rng, width),
        });
        Scalar::splat(width, value)
    }

    fn flag(&self, key: Key) -> bool {
        self.draw(key, 1, |rng, _| rng.random_bool(FLAG_CHANCE).into()) == 1
    }

    fn decide(&self, condition: Scalar) -> bool {
        !condition.is_known_zero()
    }

    fn is_plain(&self, condition: Scalar) -> bool {
        self.decide(condition)
    }

    fn settle(&self, word: Scalar) -> Outcome<u64> {
        Ok(word.value() as u64)
    }

    fn require(&self, condition: Scalar, fault: &'static str) -> Outcome<()> {
        ensure(self.decide(condition), fault)
    }
}

fn ones(width: u32) -> u128 {
    u128::MAX.unbounded_shr(128 - width)
}

fn pick<T: Copy>(rng: &mut TestRng, items: &[T]) -> T {
    items[rng.random_range(0..items.len())]
}

/// `value`, a neighbour of it, or one of its opposites.
fn near(rng: &mut TestRng, value: u128, width: u32) -> u128 {
    let (above, below) = (value.wrapping_add(1), value.wrapping_sub(1));
    pick(rng, &[value, value, value, above, below, value.wrapping_neg(), !value, value ^ 1 << (width - 1)])
}

/// Bits of an integer, of which the caller keeps the low `width`.
pub fn integer(rng: &mut TestRng, width: u32) -> u128 {
    let (any, bit) = (rng.random::<u128>(), rng.random_range(0..width));
    let edge = pick(rng, &[8, 16, 24, 32, 64, width]).min(width);
    match rng.random_range(0..13) {
        0 => any % 3,
        1 => any % 9,
        2 => any % u128::from(width + 2),
        3 => (any % 18).wrapping_neg(),
        4 => 1 << bit,
        5 => near(rng, 1 << bit, width),
        6 => pick(rng, &[ones(edge), ones(edge - 1), 1 << (edge - 1), !ones(edge - 1)]),
        7 => any & ones(edge),
        8 => any & ones(bit),
        9 => (any & ones(bit)) << rng.random_range(1..8),
        10 => any << bit,
        _ => any,
    }
}

fn float(rng: &mut TestRng, format: Format) -> u64 {
    let (any, fraction_width) = (rng.random::<u64>(), format.fraction_width());
    let (fraction, least_normal) = (any % (1 << fraction_width), 1 << fraction_width);
    let (infinity, one) = (format.infinity(), format.power_of_two(0));
    let mut power = |reach: i32| format.power_of_two(rng.random_range(-reach..=reach).max(1 - format.bias()));
    let (close, far) = (power(3), power(34));
    // Short fractions make ties and whole numbers.
    let kept = rng.random_range(0..=fraction_width);
    let magnitude = match rng.random_range(0..12) {
        0 => 0,
        1 => pick(rng, &[infinity, infinity | format.quiet_mask(), infinity | 1, infinity | fraction]),
        2 => pick(rng, &[1, least_normal - 1, least_normal, infinity - 1, infinity, one, one - 1, one + 1]),
        3 => fraction >> kept,
        4 => pick(rng, &[close, far, far - 1]),
        5 | 6 => close | fraction,
        7 => far | fraction >> kept << kept,
        8 => far | fraction,
        9 => any >> kept << kept,
        _ => any,
    };
    magnitude & (format.sign_mask() - 1) | if rng.random() { format.sign_mask() } else { 0 }
}

//! Random choices that are written down, so that they can be replayed, changed and shrunk.

use proptest::prelude::RngExt;
use proptest::test_runner::TestRng;

/// A row of choices. Zero is always the simplest.
pub struct Tape<'a> {
    given: &'a [u128],
    /// The source of new choices, and the chance that one replaces a given choice. Without it, a missing choice is 0.
    noise: Option<(&'a mut TestRng, f64)>,
    /// The choices made so far.
    pub taken: Vec<u128>,
    /// The positions of those that are the widths of integers.
    pub widths: Vec<usize>,
}

impl<'a> Tape<'a> {
    /// Repeats these choices.
    pub fn replay(given: &'a [u128]) -> Self {
        Self { given, noise: None, taken: Vec::new(), widths: Vec::new() }
    }

    /// Repeats these choices, but makes each anew with this chance.
    pub fn vary(given: &'a [u128], rng: &'a mut TestRng, chance: f64) -> Self {
        Self { given, noise: Some((rng, chance)), taken: Vec::new(), widths: Vec::new() }
    }

    /// The next choice. `fit` brings a number into range, and `fresh` makes a new one after seeing those so far.
    pub fn draw(&mut self, fit: impl Fn(u128) -> u128, fresh: impl FnOnce(&mut TestRng, &[u128]) -> u128) -> u128 {
        let given = self.given.get(self.taken.len()).copied();
        let choice = fit(match &mut self.noise {
            Some((rng, chance)) => {
                given.filter(|_| !rng.random_bool(*chance)).unwrap_or_else(|| fresh(rng, &self.taken))
            }
            None => given.unwrap_or(0),
        });
        self.taken.push(choice);
        choice
    }

    /// A number below `count`.
    pub fn below(&mut self, count: usize) -> usize {
        self.draw(|choice| choice % count as u128, |rng, _| rng.random::<u32>().into()) as usize
    }

    /// True with this chance.
    pub fn chance(&mut self, chance: f64) -> bool {
        self.draw(|choice| choice & 1, |rng, _| rng.random_bool(chance).into()) == 1
    }

    /// One of `items`, unless there are none.
    pub fn pick<T: Copy>(&mut self, items: &[T]) -> Option<T> {
        (!items.is_empty()).then(|| items[self.below(items.len())])
    }
}

//! The proptest strategy that finds cases on which a rule fires, and shrinks those on which it is wrong.
//!
//! Most random shapes fail some guard, so a case that passes them is kept, and later ones are often variations of it.

use std::cell::RefCell;
use std::fmt;

use proptest::prelude::RngExt;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::{Config, RngAlgorithm, TestCaseError, TestError, TestRng, TestRunner};

use super::plan::Plan;
use super::shape::Shape;
use super::tape::Tape;
use super::values::Numbers;
use super::world::{Outcome, Stop};
use super::{Case, Checker, types};

/// How many attempts may fail before a rule counts as one that never fires.
pub const PATIENCE: u32 = 200_000;
const SHRINK_LIMIT: u32 = 20_000;
const SWEPT_WIDTH: u32 = 64;
const CASES_PER_WIDTH: usize = 4;

/// The cases of one rule instance.
pub struct Cases<'a> {
    checker: &'a Checker<'a>,
    plan: &'a Plan<'a>,
    /// Those that have been found, and what their checks gave.
    pub found: RefCell<Vec<(Case, Outcome<()>)>>,
}

impl<'a> Cases<'a> {
    pub fn new(checker: &'a Checker<'a>, plan: &'a Plan<'a>) -> Self {
        Self { checker, plan, found: RefCell::default() }
    }

    /// Checks up to `count` cases, and gives the first that does not pass, shrunk.
    pub fn search(&self, seed: u64, count: u32) -> Option<Case> {
        let mut runner = runner(seed, &self.checker.program[self.plan.target].name);
        for _ in 0..count {
            let tree = self.new_tree(&mut runner).ok()?;
            if self.found.borrow().last().is_some_and(|(_, outcome)| outcome.is_err()) {
                return Some(self.shrink(&mut runner, tree.current()));
            }
        }
        self.sweep_widths(runner.rng()).map(|case| self.shrink(&mut runner, case))
    }

    /// Puts every width in the place of each integer type of the smallest case, since a rule may be wrong for just one.
    fn sweep_widths(&self, rng: &mut TestRng) -> Option<Case> {
        let widths = |case: &Case| {
            let mut tape = Tape::replay(&case.shape);
            Shape::new(self.checker, self.plan, &mut tape).map_or(Vec::new(), |_| tape.widths)
        };
        let mut found = self.found.borrow_mut();
        let mut smallest: Vec<_> = found.iter().map(|(case, _)| case).collect();
        smallest.sort_by_key(|case| case.shape.len());
        let (mut base, positions) =
            smallest.into_iter().map(|case| (case.clone(), widths(case))).find(|(_, at)| !at.is_empty())?;
        for position in positions {
            let own = base.shape[position];
            for bits in (1..=SWEPT_WIDTH).flat_map(|bits| [bits; CASES_PER_WIDTH]) {
                base.shape[position] = types::width_choice(bits);
                match self.attempt(&base, Some((rng, [0.0, 1.0]))) {
                    (_, Err(Stop::Unfit)) => {}
                    (case, Err(_)) => return Some(case),
                    passed => found.push(passed),
                }
            }
            base.shape[position] = own;
        }
        None
    }

    /// A simpler case that fails too.
    pub fn shrink(&self, runner: &mut TestRunner, case: Case) -> Case {
        let test = |case: Case| match self.attempt(&case, None).1 {
            Err(Stop::Fault(fault) | Stop::Unknown(fault)) => Err(TestCaseError::fail(fault)),
            _ => Ok(()),
        };
        let shrunk = match runner.run_one(Shrinker::new(case.clone()), test) {
            Err(TestError::Fail(_, shrunk)) => shrunk,
            _ => case,
        };
        self.attempt(&shrunk, None).0
    }

    /// Checks a case, or a variation in which each choice of its shape and each input changes with these chances.
    fn attempt(&self, case: &Case, mut noise: Option<(&mut TestRng, [f64; 2])>) -> (Case, Outcome<()>) {
        fn tape<'t>(given: &'t [u128], noise: &'t mut Option<(&mut TestRng, [f64; 2])>, index: usize) -> Tape<'t> {
            match noise {
                Some((rng, chances)) => Tape::vary(given, rng, chances[index]),
                None => Tape::replay(given),
            }
        }
        let mut choices = tape(&case.shape, &mut noise, 0);
        let Some(shape) = Shape::new(self.checker, self.plan, &mut choices) else {
            return (Case::default(), Err(Stop::Unfit));
        };
        let choices = choices.taken;
        let world = Numbers::new(tape(&case.inputs, &mut noise, 1), &[], &self.plan.dictionary);
        let outcome = self.checker.check(&world, self.plan, shape);
        (Case { shape: choices, inputs: world.taken() }, outcome)
    }
}

/// A runner whose numbers depend on the seed and the rule alone, and not on which other rules there are.
pub fn runner(seed: u64, name: &str) -> TestRunner {
    const FNV_PRIME: u64 = 0x100_0000_01b3;
    let hash = name.bytes().fold(!0, |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(FNV_PRIME));
    let state = [hash, seed.wrapping_add(hash).wrapping_mul(FNV_PRIME)].map(u64::to_le_bytes).concat();
    let config = Config { failure_persistence: None, max_shrink_iters: SHRINK_LIMIT, ..Config::default() };
    TestRunner::new_with_rng(config, TestRng::from_seed(RngAlgorithm::XorShift, &state))
}

impl fmt::Debug for Cases<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "cases of {}", self.checker.program[self.plan.target].name)
    }
}

impl Strategy for Cases<'_> {
    type Tree = Shrinker;
    type Value = Case;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        /// The chances with which a variation changes each choice of the shape, and each input.
        const VARIATIONS: [[f64; 2]; 6] = [[1.0, 1.0], [1.0, 1.0], [0.25, 0.1], [0.15, 1.0], [0.0, 1.0], [0.0, 0.3]];
        let (rng, mut found) = (runner.rng(), self.found.borrow_mut());
        let mut chances = VARIATIONS[0];
        for attempt in 0..PATIENCE {
            // A bolder variation fails more often, so each gets several tries.
            if attempt % 8 == 0 {
                chances = VARIATIONS[rng.random_range(0..VARIATIONS.len())];
            }
            let parent = found.get(rng.random_range(0..found.len().max(1))).map(|(case, _)| case);
            let (case, outcome) = self.attempt(parent.unwrap_or(&Case::default()), Some((rng, chances)));
            if outcome != Err(Stop::Unfit) {
                found.push((case.clone(), outcome));
                return Ok(Shrinker::new(case));
            }
        }
        Err("the rule does not fire".into())
    }
}

/// Tries each choice of a case as 0, as 1 and with one bit fewer, for as long as that helps.
pub struct Shrinker {
    /// The simplest case that is known to fail.
    best: Case,
    candidate: Option<Case>,
    /// The position among the choices, and the next change to try there.
    position: usize,
    change: u32,
    improved: bool,
}

impl Shrinker {
    fn new(best: Case) -> Self {
        Self { best, candidate: None, position: 0, change: 0, improved: false }
    }

    fn propose(&mut self) -> bool {
        loop {
            let mut case = self.best.clone();
            let Some(choice) = case.shape.iter_mut().chain(&mut case.inputs).nth(self.position) else {
                (self.position, self.candidate) = (0, None);
                if std::mem::take(&mut self.improved) {
                    continue;
                }
                return false;
            };
            self.change += 1;
            let simpler = match self.change {
                _ if *choice == 0 => None,
                small @ 1..=2 => Some(u128::from(small - 1)),
                change => choice.unbounded_shl(change - 3).checked_ilog2().map(|top| {
                    self.change = 3 + 127 - (top - (change - 3));
                    *choice ^ 1 << (top - (change - 3))
                }),
            };
            match simpler {
                None => (self.position, self.change) = (self.position + 1, 0),
                Some(simpler) if simpler < *choice => {
                    *choice = simpler;
                    self.candidate = Some(case);
                    return true;
                }
                Some(_) => {}
            }
        }
    }
}

impl ValueTree for Shrinker {
    type Value = Case;

    fn current(&self) -> Case {
        self.candidate.as_ref().unwrap_or(&self.best).clone()
    }

    fn simplify(&mut self) -> bool {
        if let Some(candidate) = self.candidate.take() {
            (self.best, self.improved) = (candidate, true);
        }
        self.propose()
    }

    fn complicate(&mut self) -> bool {
        self.candidate.take().is_some() && self.propose()
    }
}

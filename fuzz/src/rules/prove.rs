//! The world of proofs: inputs are variables, and the check runs once for each way through its decisions.

use std::cell::RefCell;
use std::io;

use rustc_hash::FxHashMap;
use wavelift_ir::Type;
use wavelift_semantics::{Detail, Domain, Smt, Term, Word};

use super::plan::Plan;
use super::refute::{Finding, Goal};
use super::shape::Shape;
use super::solver::{Answer, Question, Solver};
use super::tape::Tape;
use super::world::{Key, Outcome, Stop, World};
use super::{Case, Checker};

/// The most ways through the decisions of one shape.
const PATH_LIMIT: usize = 20_000;
/// The most values that are followed for a number that decides the form of a result.
const VALUE_LIMIT: usize = 130;

/// One way through the decisions.
struct Path<'a, 's> {
    smt: &'a Smt,
    solver: RefCell<&'a mut Solver<'s>>,
    state: RefCell<State<'a>>,
}

#[derive(Clone, Copy)]
struct Decision {
    answer: bool,
    /// Whether the other answer has yet to be followed.
    is_open: bool,
}

#[derive(Default)]
struct State<'a> {
    trail: Vec<Decision>,
    made: usize,
    /// How many decisions were given at the start. What is required before the last of them is proved already.
    given: usize,
    /// The conditions that the answers make true.
    assumed: Vec<Term<'a>>,
    inputs: Vec<(Key, Term<'a>)>,
    goals: Vec<Goal<'a>>,
    error: Option<io::Error>,
}

/// The different shapes of these cases. Each row of operations and types comes once before any comes again, and
/// first with its fewest promises. Small rows come first, since more operations around a helper only burden the solver.
pub fn varied_shapes(checker: &Checker, plan: &Plan, cases: Vec<Case>) -> Vec<(Case, Shape)> {
    let (mut rows, mut groups) = (FxHashMap::default(), Vec::<Vec<(Vec<u64>, Case, Shape)>>::new());
    for case in cases {
        let Some(shape) = Shape::new(checker, plan, &mut Tape::replay(&case.shape)) else { continue };
        let (types, fields): (Vec<_>, Vec<_>) =
            shape.f.nodes.values().map(|node| ((node.op, node.ty), node.imm)).unzip();
        let row = *rows.entry((shape.rule, types)).or_insert(groups.len());
        groups.resize_with(rows.len(), Vec::new);
        let (group, weight) =
            (&mut groups[row], |fields: &[u64]| fields.iter().map(|word| word.count_ones()).sum::<u32>());
        if group.iter().all(|(known, ..)| *known != fields) {
            let is_plainest = group.first().is_some_and(|(first, ..)| weight(&fields) < weight(first));
            group.insert(if is_plainest { 0 } else { group.len() }, (fields, case, shape));
        }
    }
    let mut shapes: Vec<_> = groups.into_iter().flat_map(|group| group.into_iter().enumerate()).collect();
    let operations = |shape: &Shape| shape.f.nodes.keys().filter(|&node| !shape.f.args(node).is_empty()).count();
    shapes.sort_by_key(|(repeat, (_, _, shape))| (*repeat, operations(shape)));
    shapes.into_iter().map(|(_, (_, case, shape))| (case, shape)).collect()
}

/// Proves the plan's rule on every input of one shape.
pub fn shape(checker: &Checker, plan: &Plan, shape: &Shape, solver: &mut Solver) -> io::Result<Finding> {
    let mut trail = Vec::new();
    for _ in 0..PATH_LIMIT {
        let (smt, state) = (Smt::default(), RefCell::new(State { given: trail.len(), trail, ..State::default() }));
        let path = Path { smt: &smt, solver: RefCell::new(solver), state };
        let outcome = checker.check(&path, plan, shape.clone());
        let (reached, solver) = (path.condition(), path.solver.into_inner());
        let State { trail: taken, inputs, mut goals, error, .. } = path.state.into_inner();
        error.map_or(Ok(()), Err)?;
        if matches!(outcome, Err(Stop::Fault(_) | Stop::Unknown(_))) {
            goals.push(Goal { reached, related: reached, fails: reached.like(1) });
        }
        for goal in goals {
            match (goal.refute(solver, &inputs)?, &outcome) {
                (Finding::Proved, _) => {}
                (_, Err(Stop::Unknown(reason))) => return Ok(Finding::Unproved(reason.clone())),
                (finding, _) => return Ok(finding),
            }
        }
        trail = taken;
        let Some(last) = trail.iter().rposition(|decision| decision.is_open) else { return Ok(Finding::Proved) };
        trail.truncate(last);
        trail.push(Decision { answer: false, is_open: false });
    }
    Ok(Finding::Unproved(format!("a shape has more than the limit of {PATH_LIMIT} paths")))
}

impl<'a> Path<'a, '_> {
    fn condition(&self) -> Term<'a> {
        self.state.borrow().assumed.iter().copied().reduce(|all, one| all & one).unwrap_or_else(|| self.constant(1, 1))
    }

    /// The assumptions that bear on a term. Leaving out the rest makes many questions the same one.
    fn related(&self, term: Term<'a>) -> Term<'a> {
        term.related(&self.state.borrow().assumed)
    }

    /// An error ends the proof once the path has run out.
    fn ask(&self, ask: impl FnOnce(&mut Solver) -> io::Result<Answer>) -> Answer {
        ask(&mut self.solver.borrow_mut()).unwrap_or_else(|error| {
            self.state.borrow_mut().error = Some(error);
            Answer::Unknown
        })
    }

    /// The next answer of the trail. A new decision is first `true`, unless it is `forced`.
    fn fork(&self, forced: impl FnOnce() -> Option<bool>) -> bool {
        let is_new = self.state.borrow().made == self.state.borrow().trail.len();
        let new =
            is_new.then(forced).map(|forced| Decision { answer: forced.unwrap_or(true), is_open: forced.is_none() });
        let state = &mut *self.state.borrow_mut();
        state.trail.extend(new);
        state.made += 1;
        state.trail[state.made - 1].answer
    }

    fn remember(&self, key: Key, make: impl FnOnce() -> Term<'a>) -> Term<'a> {
        let known = self.state.borrow().inputs.iter().find(|(own, _)| *own == key).map(|(_, term)| *term);
        known.unwrap_or_else(|| {
            let term = make();
            self.state.borrow_mut().inputs.push((key, term));
            term
        })
    }
}

impl<'a> World for Path<'a, '_> {
    type Word = Term<'a>;

    fn constant(&self, width: u32, value: u128) -> Term<'a> {
        Domain::constant(&self.smt, width, value)
    }

    fn input(&self, key: Key, ty: Type) -> Term<'a> {
        self.remember(key, || self.smt.variable(ty.bits()))
    }

    fn flag(&self, key: Key) -> bool {
        !self.remember(key, || self.constant(1, self.fork(|| None).into())).is_known_zero()
    }

    fn decide(&self, condition: Term<'a>) -> bool {
        if let Some(constant) = condition.as_constant() {
            return constant == 1;
        }
        let is_assumed =
            |term: Term<'a>| self.state.borrow().assumed.iter().any(|own| own.equals(term).as_constant() == Some(1));
        if is_assumed(condition) || is_assumed(!condition) {
            return is_assumed(condition);
        }
        let answer = self
            .fork(|| self.is_plain(condition).then_some(true).or_else(|| self.is_plain(!condition).then_some(false)));
        self.state.borrow_mut().assumed.push(if answer { condition } else { !condition });
        answer
    }

    fn is_plain(&self, condition: Term<'a>) -> bool {
        let question = Question { detail: Detail::Opaque, ..(self.related(condition) & !condition).into() };
        self.ask(|solver| solver.ask_briefly(question)) == Answer::Never
    }

    fn settle(&self, word: Term<'a>) -> Outcome<u64> {
        if let Some(constant) = word.as_constant() {
            return Ok(constant as u64);
        }
        for _ in 0..VALUE_LIMIT {
            match self.ask(|solver| solver.ask(Question { shown: &[word], ..self.related(word).into() })) {
                Answer::Never => return Err(Stop::Unfit),
                Answer::Example(values) if self.decide(word.is(values[0] as u64)) => return Ok(values[0] as u64),
                Answer::Example(_) => {}
                Answer::Unknown => return Err(Stop::Unknown("timeout".into())),
            }
        }
        Err(Stop::Unknown(format!("a type, a count or a field takes more than the limit of {VALUE_LIMIT} values")))
    }

    fn require(&self, condition: Term<'a>, _: &'static str) -> Outcome<()> {
        let is_new = self.state.borrow().made >= self.state.borrow().given;
        if is_new && !(!condition).is_known_zero() {
            let goal = Goal { reached: self.condition(), related: self.related(condition), fails: !condition };
            self.state.borrow_mut().goals.push(goal);
        }
        Ok(())
    }
}

//! Asks the solver one thing in several ways, the cheapest first.

use std::io;

use wavelift_semantics::{Detail, Term, Word};

use super::solver::{Answer, Question, Solver};
use super::world::Key;

/// What the solver makes of a goal.
pub enum Finding {
    Proved,
    /// Inputs on which the rule seems wrong.
    Suspect(Vec<(Key, u128)>),
    Unproved(String),
}

/// A way for a rule to be wrong.
#[derive(Clone, Copy)]
pub struct Goal<'a> {
    /// Whether the decisions lead here.
    pub reached: Term<'a>,
    /// The part of that which bears on `fails`.
    pub related: Term<'a>,
    /// Whether a requirement is then broken.
    pub fails: Term<'a>,
}

impl<'a> Goal<'a> {
    pub fn refute(self, solver: &mut Solver, inputs: &[(Key, Term<'a>)]) -> io::Result<Finding> {
        let goal = self.related & self.fails;
        // Most rules hold whatever the costly operations compute.
        let opaque = Question { detail: Detail::Opaque, ..goal.into() };
        let is_open = match solver.ask_briefly(opaque)? {
            Answer::Never => return Ok(Finding::Proved),
            answer => answer == Answer::Unknown,
        };
        let constants = inputs.iter().filter(|(key, _)| matches!(key, Key::Constant(_))).map(|(_, term)| *term);
        let constants: Vec<_> = constants.filter(|constant| !(!constant.related(&[goal])).is_known_zero()).collect();
        // The exact question is harder still, unless it can be split.
        if is_open && (constants.is_empty() || goal.is_approximate()) {
            match solver.ask(opaque)? {
                Answer::Never => return Ok(Finding::Proved),
                Answer::Unknown => return Ok(Finding::Unproved("timeout".into())),
                Answer::Example(_) => {}
            }
        }
        if goal.is_approximate() {
            return Ok(Finding::Unproved("it depends on an approximate instruction".into()));
        }
        let (keys, terms): (Vec<_>, Vec<_>) = inputs.iter().copied().unzip();
        Ok(match self.search(solver, &constants, &mut Vec::new(), &terms)? {
            Answer::Never => Finding::Proved,
            Answer::Example(values) => Finding::Suspect(keys.into_iter().zip(values).collect()),
            Answer::Unknown => Finding::Unproved("timeout".into()),
        })
    }

    /// A shift or a product that is hard for any constant is easy for each one, so a hard goal is split by their values.
    fn search(
        self,
        solver: &mut Solver,
        constants: &[Term<'a>],
        fixed: &mut Vec<(Term<'a>, u64)>,
        shown: &[Term<'a>],
    ) -> io::Result<Answer> {
        let question = Question { fixed, ..(self.related & self.fails).into() };
        let mut answer = if constants.is_empty() { Answer::Unknown } else { solver.ask_briefly(question)? };
        if answer == Answer::Unknown {
            if let Some((index, values)) = self.split(solver, constants, fixed)? {
                let rest = [&constants[..index], &constants[index + 1..]].concat();
                for value in values {
                    fixed.push((constants[index], value));
                    let answer = self.search(solver, &rest, fixed, shown)?;
                    fixed.pop();
                    if answer != Answer::Never {
                        return Ok(answer);
                    }
                }
                return Ok(Answer::Never);
            }
            answer = solver.ask(Question { fixed, ..(self.related & self.fails).into() })?;
        }
        match answer {
            Answer::Example(_) => solver.ask(Question { fixed, shown, ..(self.reached & self.fails).into() }),
            answer => Ok(answer),
        }
    }

    /// The position of a constant that has few values on which the goal may hold, and all those values.
    fn split(
        self,
        solver: &mut Solver,
        constants: &[Term<'a>],
        fixed: &[(Term<'a>, u64)],
    ) -> io::Result<Option<(usize, Vec<u64>)>> {
        for (index, constant) in constants.iter().enumerate().rev() {
            let bits = || 0..u64::from(constant.width());
            let near_powers = bits().flat_map(|bit| [(1 << bit) - 1, 1 << bit, (1 << bit) + 1]);
            // No guard limits a shift's amount, but past the width the pattern is poison and so nothing fails.
            for (values, premise) in
                [(near_powers.collect::<Vec<_>>(), self.related), (bits().collect(), self.related & self.fails)]
            {
                let others = values.iter().fold(premise, |others, &value| others & !constant.is(value));
                if solver.ask_briefly(Question { fixed, ..others.into() })? == Answer::Never {
                    return Ok(Some((index, values)));
                }
            }
        }
        Ok(None)
    }
}

//! What has been found out about a rule.

use std::collections::BTreeSet;
use std::fmt;

use wavelift_ir::Type;

use super::Counterexample;

/// How a check has ended, from the best to the worst.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// The solver has proved it on these shapes.
    Proved(Coverage),
    /// It has fired on this many cases, and was right on all.
    Passed(usize),
    /// The fuzzer finds nothing wrong, but the solver cannot decide, for this reason.
    Unproved(String),
    /// It has not been seen to be right even once, for this reason.
    Unchecked(String),
    /// It is wrong.
    Refuted(Counterexample),
}

/// The shapes that a proof holds for. It says nothing of any other.
#[derive(Clone, Debug)]
pub struct Coverage {
    /// How many have been proved.
    pub proved: usize,
    /// How many the fuzzer has seen the rule fire on.
    pub found: usize,
    /// The types of the nodes of those that have been proved.
    pub types: BTreeSet<Type>,
}

impl Coverage {
    /// Whether it leaves out a shape that is known.
    pub fn is_sample(&self) -> bool {
        self.proved < self.found
    }
}

/// The verdict on a rule as it is written, which is the worst of those on its instances.
#[derive(Clone, Debug)]
pub struct Report {
    /// Its file and line.
    pub place: String,
    /// Its name, or that of the instance that has not passed.
    pub rule: String,
    /// How many instances it has.
    pub instances: usize,
    /// The verdict.
    pub verdict: Verdict,
}

impl Verdict {
    /// Whether the check that was asked for has succeeded.
    pub fn is_pass(&self) -> bool {
        matches!(self, Self::Proved(_) | Self::Passed(_))
    }

    fn severity(&self) -> u8 {
        match self {
            Self::Proved(_) => 0,
            Self::Passed(_) => 1,
            Self::Unproved(_) => 2,
            Self::Unchecked(_) => 3,
            Self::Refuted(_) => 4,
        }
    }
}

impl Report {
    pub(super) fn new<'a>(
        place: String,
        rule: &'a str,
        verdicts: impl ExactSizeIterator<Item = (&'a str, Verdict)>,
    ) -> Self {
        let instances = verdicts.len();
        let worst = verdicts.reduce(|worst, next| match (&worst.1, &next.1) {
            (Verdict::Proved(a), Verdict::Proved(b)) => {
                let types = &a.types | &b.types;
                (rule, Verdict::Proved(Coverage { proved: a.proved + b.proved, found: a.found + b.found, types }))
            }
            (Verdict::Passed(a), Verdict::Passed(b)) => (rule, Verdict::Passed(a + b)),
            (a, b) if b.severity() > a.severity() => next,
            _ => worst,
        });
        let (rule, verdict) = worst.expect("a rule has an instance");
        Self { place, rule: rule.into(), instances, verdict }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Proved(coverage @ Coverage { proved, found, types }) if coverage.is_sample() => {
                let types: Vec<_> = types.iter().filter(|ty| **ty != Type::VOID).map(Type::to_string).collect();
                write!(f, "proved on a sample, {proved} of the {found} shapes found, over {}", types.join(" "))
            }
            Self::Proved(Coverage { proved: 1, .. }) => write!(f, "proved on the one shape found"),
            Self::Proved(Coverage { proved, .. }) => write!(f, "proved on all {proved} shapes found"),
            Self::Passed(cases) => write!(f, "passed {cases} cases"),
            Self::Unproved(reason) => write!(f, "unproved: {reason}"),
            Self::Unchecked(reason) => write!(f, "unchecked: {reason}"),
            Self::Refuted(counterexample) => write!(f, "refuted: {counterexample}"),
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}: {}", self.place, self.rule, self.verdict)
    }
}

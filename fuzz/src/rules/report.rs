//! What has been found out about a rule.

use std::fmt;

use super::Counterexample;

/// How a check has ended, from the best to the worst.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// The solver has proved it on this many shapes.
    Proved(usize),
    /// It has fired on this many cases, and was right on all.
    Passed(usize),
    /// The fuzzer finds nothing wrong, but the solver cannot decide, for this reason.
    Unproved(String),
    /// It has not been seen to be right even once, for this reason.
    Unchecked(String),
    /// It is wrong.
    Refuted(Counterexample),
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
            (Verdict::Proved(a), Verdict::Proved(b)) => (rule, Verdict::Proved(a + b)),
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
            Self::Proved(1) => write!(f, "proved on 1 shape"),
            Self::Proved(shapes) => write!(f, "proved on {shapes} shapes"),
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

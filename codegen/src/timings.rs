//! Where the time goes.

use std::time::{Duration, Instant};

use crate::Stage;

/// The time that a [`Compiler`](crate::Compiler) has spent, if its options say `timed`.
#[derive(Clone, Debug, Default)]
pub struct Timings {
    /// In each pass, by the last stage that it ran. Simplify to fold are one pass.
    pub stages: [Duration; Stage::ALL.len()],
    /// In writing the output.
    pub emit: Duration,
}

/// Adds the time that `work` takes to `total`, if `timed`.
pub(crate) fn time<T>(timed: bool, total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let (start, result) = (timed.then(Instant::now), work());
    *total += start.map(|start| start.elapsed()).unwrap_or_default();
    result
}

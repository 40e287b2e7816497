//! Seeded tests on random kernels, and of the rules.

mod assembly;
mod buffers;
mod calls;
mod control_flow;
mod differential;
mod folds;
mod given;
mod graphs;
mod inlining;
mod intrinsics;
mod known_faults;
mod language;
mod matrix;
mod memory_model;
mod modules;
mod optimisations;
mod planted;
mod registers;
mod rules;
mod schedule;
mod shaders;

/// How many kernels a test tries: `quick`, unless the environment variable `WAVELIFT_FUZZ_CASES` says otherwise.
fn cases(quick: u64) -> u64 {
    std::env::var("WAVELIFT_FUZZ_CASES").map_or(quick, |count| count.parse().expect("a number of cases"))
}

//! Fuzzing and proofs for wavelift.

pub mod given;
mod harness;
pub mod kernels;
pub mod programs;
mod random;
pub mod rules;
pub mod trials;

pub use harness::{Agreement, Fault, Stage};
pub use random::Random;

//! Fuzzing and proofs for wavelift.

pub mod expressions;
pub mod kernels;
mod random;
pub mod rules;

pub use random::Random;

//! Fuzzing and proofs for wavelift.

pub mod kernels;
mod random;

pub use random::Random;

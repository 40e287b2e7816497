//! Fuzzing and proofs for wavelift.

pub mod kernels;

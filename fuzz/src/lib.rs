//! Fuzzing and proofs for wavelift.

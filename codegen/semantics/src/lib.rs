//! The meaning of each generic operation and ALU instruction, written once.
//!
//! Meanings are functions over the [`Word`]s of a [`Domain`]. In [`Concrete`] they compute, and in [`Smt`] they build
//! terms for a solver. [`generic`] and [`machine`] hold the meanings; [`fold()`] and [`wave`] run them on plain numbers,
//! and [`routine`] records those of instructions for the emulator.

mod concrete;
mod domain;
mod float;
mod fold;
mod format;
pub mod generic;
mod integer;
pub mod machine;
pub mod matrix;
mod minifloat;
pub mod routine;
mod smt;
pub mod wave;

pub use concrete::{Bits, Concrete, Scalar, Storage, each};
pub use domain::{Binary, Choice, Domain, FloatOp, Function, Rounding, Sign, Unary, Word};
pub use fold::{atomic_update, fold};
pub use format::Format;
pub use minifloat::Minifloat;
pub use smt::{Detail, Smt, Term};

//! The meaning of each generic operation and ALU instruction, written once.
//!
//! Meanings are functions over the [`Word`]s of a [`Domain`]. In [`Concrete`] they compute.

mod concrete;
mod domain;
mod float;
mod fold;
mod format;
pub mod generic;
mod integer;

pub use concrete::{Bits, Concrete, Scalar, Storage};
pub use domain::{Binary, Choice, Domain, FloatOp, Function, Rounding, Sign, Unary, Word};
pub use fold::{atomic_update, fold};
pub use format::Format;

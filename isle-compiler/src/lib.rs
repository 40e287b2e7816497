//! The compiler for wavelift's rule language, which `docs/rules.md` describes.

pub mod ast;
mod error;
pub mod isa;
mod lexer;
pub mod ops;
mod source;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, missing_docs)]
    grammar
);

pub use error::{Error, Result};
pub use source::{Sources, Span};

//! The compiler for wavelift's rule language, which `docs/rules.md` describes.

pub mod ast;
mod check;
mod error;
mod expr;
pub mod interpret;
pub mod isa;
mod lexer;
pub mod lint;
pub mod ops;
mod program;
pub mod rust;
mod source;
pub mod tree;
mod types;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, missing_docs)]
    grammar
);

pub use error::{Error, Result};
pub use expr::*;
pub use program::*;
pub use source::{Sources, Span};
pub use types::*;

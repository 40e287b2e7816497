//! Errors that point into a source.

use crate::Span;

/// A fault in a rule file. [`Sources::render`](crate::Sources::render) shows it with its snippet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// Where it is.
    pub span: Span,
    /// What is wrong.
    pub message: String,
}

/// The result of reading or checking rules.
pub type Result<T> = std::result::Result<T, Error>;

impl Span {
    /// An error at this place.
    pub fn error(self, message: impl Into<String>) -> Error {
        Error { span: self, message: message.into() }
    }
}

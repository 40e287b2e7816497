//! Errors that point into a source.

use crate::Span;

/// A fault in a rule file. [`Sources::render`](crate::Sources::render) shows it with its snippet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    /// Where it is.
    pub span: Span,
    /// What is wrong.
    pub message: String,
    /// The uses of extractors that led there, innermost first.
    pub uses: Vec<Span>,
    /// The faults that were found after it.
    pub others: Vec<Error>,
}

impl Error {
    /// Fails with all of `errors`, if there are any.
    pub fn all(mut errors: Vec<Error>) -> Result<()> {
        errors.dedup_by(|a, b| a.span == b.span);
        let mut errors = errors.into_iter();
        errors.next().map_or(Ok(()), |first| Err(Error { others: errors.collect(), ..first }))
    }

    /// Notes that the use of an extractor at `span` led here.
    pub(crate) fn reached_from(mut self, span: Span) -> Self {
        let within = span.file == self.span.file && (span.start..span.end).contains(&self.span.start);
        self.uses.extend((!within).then_some(span));
        self
    }
}

/// The result of reading or checking rules.
pub type Result<T> = std::result::Result<T, Error>;

impl Span {
    /// An error at this place.
    pub fn error(self, message: impl Into<String>) -> Error {
        Error { span: self, message: message.into(), uses: Vec::new(), others: Vec::new() }
    }
}

impl From<Box<Self>> for Error {
    fn from(error: Box<Self>) -> Self {
        *error
    }
}

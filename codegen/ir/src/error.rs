//! Refusals, and the places that they name.

/// A byte offset into the text that a module was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loc(pub u32);

impl Loc {
    /// The place of something that has no source text.
    pub const NONE: Self = Self(u32::MAX);

    /// An error at this place.
    #[cold]
    pub fn error(self, message: impl Into<String>) -> Error {
        Error { loc: self, message: message.into() }
    }

    /// The line and column in `text`, both from 1, counting characters.
    pub fn line_and_column(self, text: &str) -> Option<(usize, usize)> {
        let before = text.get(..self.0 as usize)?;
        let line = before.rsplit('\n').next()?.trim_start_matches('\u{feff}');
        Some((before.matches('\n').count() + 1, line.chars().count() + 1))
    }
}

impl Default for Loc {
    fn default() -> Self {
        Self::NONE
    }
}

/// Why an input is refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// Where.
    pub loc: Loc,
    /// The cause.
    pub message: String,
}

/// The result of a pass that may refuse its input.
pub type Result<T> = std::result::Result<T, Error>;

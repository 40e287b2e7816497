//! The instruction tables and rewrite rules of wavelift, as data. `docs/rules.md` describes the language.
//!
//! Build scripts turn the `embed` feature off and [`read`] only the folders that they need, so that editing a rule does
//! not rebuild the instruction tables and everything above them.

mod files;

pub use files::{FOLDERS, read};

/// Every built-in source, as its path in the repository and its text.
#[cfg(feature = "embed")]
pub const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// The sources in one folder of `rules/`, such as `isa`.
#[cfg(feature = "embed")]
pub fn folder(name: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().copied().filter(move |(path, _)| path.split('/').nth(1) == Some(name))
}

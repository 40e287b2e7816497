//! The instruction tables and rewrite rules of wavelift, as data. `docs/rules.md` describes the language.

/// Every built-in source, as its path in the repository and its text.
pub const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/files.rs"));

/// The sources in one folder of `rules/`, such as `isa`.
pub fn folder(name: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().copied().filter(move |(path, _)| path.split('/').nth(1) == Some(name))
}

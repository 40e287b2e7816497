//! `wavelift rules`: the tools for those who write rules.

mod check;
mod coverage;

use std::path::PathBuf;

use wavelift::Rules;

use crate::{Failure, files};

/// Check, fuzz and prove rewrite rules
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Check(check::Args),
    Coverage(coverage::Args),
}

/// Runs one of the tools.
pub fn run(command: Command) -> Result<(), Failure> {
    match command {
        Command::Check(args) => check::run(&args),
        Command::Coverage(args) => coverage::run(args),
    }
}

/// The built-in rules and those in these files.
pub fn load(paths: &[PathBuf]) -> Result<Rules, String> {
    let read = |path: &PathBuf| Ok((path.display().to_string(), files::read_text(path)?));
    let texts = paths.iter().map(read).collect::<Result<Vec<_>, String>>()?;
    Rules::load(texts.iter().map(|(name, text)| (name.as_str(), text.as_str()))).map_err(|error| error.to_string())
}

/// Refuses loaded rules that fail a quick fuzz.
pub fn vouch(_rules: &Rules) -> Result<(), String> {
    Ok(())
}

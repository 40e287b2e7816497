//! `wavelift rules`: the tools for those who write rules.

mod check;
mod coverage;
mod verify;

use std::path::PathBuf;

use wavelift::Rules;
use wavelift_fuzz::rules::Checker;

use crate::{Failure, files};

/// Check, fuzz and prove rewrite rules
#[derive(Debug, clap::Subcommand)]
pub enum Command {
    Check(check::Args),
    Fuzz(verify::FuzzArgs),
    Prove(verify::ProveArgs),
    Coverage(coverage::Args),
}

/// Runs one of the tools.
pub fn run(command: Command) -> Result<(), Failure> {
    match command {
        Command::Check(args) => check::run(&args),
        Command::Fuzz(args) => verify::fuzz(&args),
        Command::Prove(args) => verify::prove(&args),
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
pub fn vouch(rules: &Rules) -> Result<(), String> {
    Checker::new(rules.program(), rules.sources()).quick_fuzz(rules.loaded())
}

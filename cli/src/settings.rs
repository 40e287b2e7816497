//! The flags that decide which instructions are selected, shared by the commands that select any.

use std::path::PathBuf;

use clap::ValueEnum;
use wavelift::{OptLevel, Options, Target};

use crate::{Failure, rules};

#[derive(Debug, clap::Args)]
pub struct Settings {
    /// The processor, with any settings: gfx942, gfx942:xnack-
    #[arg(long, value_name = "TARGET")]
    mcpu: Target,
    /// Turn features on or off
    #[arg(long, value_name = "+a,-b", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// How hard to optimise
    #[arg(short = 'O', value_name = "LEVEL", default_value = "1", overrides_with = "level")]
    level: Level,
    /// Where a multiply and an add may fuse
    #[arg(long, value_name = "WHERE", default_value = "flagged")]
    fp_contract: Contract,
    /// Run the rules in this file beside the built-in ones
    #[arg(long, value_name = "FILE.isle")]
    pub rules: Vec<PathBuf>,
}

/// The value of `-O`.
#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Level {
    /// Only the rules that legal code needs
    #[value(name = "0")]
    O0,
    /// Every rule, once
    #[value(name = "1")]
    O1,
    /// Every rule, to saturation
    #[value(name = "2")]
    O2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Contract {
    /// Where both have the `contract` flag
    Flagged,
    /// Anywhere
    Fast,
}

impl From<Level> for OptLevel {
    fn from(level: Level) -> Self {
        match level {
            Level::O0 => Self::O0,
            Level::O1 => Self::O1,
            Level::O2 => Self::O2,
        }
    }
}

impl Settings {
    /// The options that they stand for, with the rules loaded.
    pub fn options(&self) -> Result<Options, Failure> {
        let target = self.mattr.iter().try_fold(self.mcpu, |target, list| target.with_features(list));
        let defaults = Options::new(target.map_err(|error| Failure::Usage(format!("--mattr: {error}")))?);
        let rules = (!self.rules.is_empty()).then(|| rules::load(&self.rules)).transpose()?;
        Ok(Options {
            level: self.level.into(),
            contract_everywhere: self.fp_contract == Contract::Fast,
            rules,
            ..defaults
        })
    }
}

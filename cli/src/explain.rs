//! `wavelift explain`: which rules make each instruction, and why another does not.

mod listing;
mod why_not;

use std::path::PathBuf;

use wavelift::ir::Loc;
use wavelift::{Error, Rules};

use crate::settings::Settings;
use crate::{Failure, files};

/// Show the source line and the rules behind each machine instruction
#[derive(Debug, clap::Args)]
pub struct Args {
    /// LLVM IR text (.ll), wavelift IR (.wl), or `-` for standard input
    #[arg(value_name = "INPUT")]
    input: PathBuf,
    #[command(flatten)]
    settings: Settings,
    /// Say what keeps this rule, or this instance of it, from firing
    #[arg(long, value_name = "RULE", conflicts_with = "dot")]
    why_not: Option<String>,
    /// Draw each kernel's e-graph, in Graphviz's language
    #[arg(long)]
    dot: bool,
}

/// The lines of an input.
struct Source<'a> {
    text: &'a str,
    /// The offset of each line.
    starts: Vec<usize>,
}

/// Explains every kernel. A refused one has no listing, but its attempts and its e-graph are still shown.
pub fn run(args: &Args) -> Result<(), Failure> {
    let options = args.settings.options()?;
    let rules = options.rules.clone().unwrap_or_else(Rules::built_in);
    let watched = args.why_not.as_ref().map(|name| why_not::find(&rules, name)).transpose()?;
    let (text, refuse) = (files::read_text(&args.input)?, |error| files::refusal(&args.input, &error));
    let kernels = wavelift::trace(&text, &options, &rules, watched.as_deref().unwrap_or_default()).map_err(refuse)?;
    let source = Source::new(&text);
    for (f, trace) in &kernels {
        files::print(&match &watched {
            Some(watched) => why_not::render(f, trace, &rules, watched, options.level, &source),
            None if args.dot => trace.dot(&f.name),
            None if trace.refusal.is_none() => listing::render(f, trace, &rules, options.level, &source),
            None => continue,
        })?;
    }
    let refusal = kernels.into_iter().find_map(|(_, trace)| trace.refusal);
    refusal.map_or(Ok(()), |error| Err(refuse(Error::locate(error, &text)).into()))
}

impl<'a> Source<'a> {
    fn new(text: &'a str) -> Self {
        Self { text, starts: [0].into_iter().chain(text.match_indices('\n').map(|(offset, _)| offset + 1)).collect() }
    }

    /// The number of the line that holds a place, from 1.
    fn line(&self, loc: Loc) -> Option<usize> {
        (loc != Loc::NONE).then(|| self.starts.partition_point(|&start| start <= loc.0 as usize))
    }

    /// A line with its number. Control characters would act on a terminal, so they become spaces.
    fn quote(&self, line: Option<usize>) -> String {
        let Some(line) = line else { return "no source line".into() };
        let text = self.text[self.starts[line - 1]..].lines().next().unwrap_or_default();
        format!("line {line}: {}", text.trim().replace(char::is_control, " "))
    }
}

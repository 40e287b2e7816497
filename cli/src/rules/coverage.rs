//! `wavelift rules coverage`: how often each rule fires on some inputs.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};

use wavelift::isle::RuleId;
use wavelift::{Error, Options, Rules};

use crate::settings::Settings;
use crate::{Failure, files};

/// Count how often each rule fires, and list those that never do
#[derive(Debug, clap::Args)]
#[command(mut_arg("mcpu", |mcpu| mcpu.required(false).default_value("gfx942")))]
pub struct Args {
    /// LLVM IR text (.ll), wavelift IR (.wl), or more rules (.isle)
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    /// Count each instance of a rule with a `for` by itself
    #[arg(long)]
    instances: bool,
    /// Take the processor, features and level of each input from its first line, as `wavelift fuzz` writes it
    #[arg(long)]
    own_flags: bool,
}

/// The first line of a program that `wavelift fuzz` has saved.
#[derive(clap::Parser)]
struct FirstLine {
    #[command(flatten)]
    settings: Settings,
}

/// Prints the counts. An input that is refused counts as far as it gets, and then fails the command.
pub fn run(mut args: Args) -> Result<(), Failure> {
    args.settings.rules.extend(args.inputs.extract_if(.., |path| path.extension().is_some_and(|it| it == "isle")));
    if args.inputs.is_empty() {
        return Err(Failure::Usage("coverage needs a kernel to run the rules on".into()));
    }
    let options = args.settings.options()?;
    let rules = options.rules.clone().unwrap_or_else(Rules::built_in);
    let mut counts = vec![0; rules.program().rules.len()];
    let refusals: Vec<_> = args
        .inputs
        .iter()
        .filter_map(|input| count(input, &options, args.own_flags, &rules, &mut counts).err())
        .collect();
    files::print(&table(&rules, &counts, args.instances))?;
    if refusals.is_empty() { Ok(()) } else { Err(refusals.join("\n").into()) }
}

fn count(input: &Path, options: &Options, own_flags: bool, rules: &Rules, counts: &mut [u64]) -> Result<(), String> {
    let text = files::read_text(input)?;
    let own =
        own_flags.then(|| own_options(&text).ok_or_else(|| format!("{}:1:1: it names no flags", input.display())));
    let options = &own.transpose()?.unwrap_or_else(|| options.clone());
    let kernels = wavelift::trace(&text, options, rules, &[]).map_err(|error| files::refusal(input, &error))?;
    kernels.iter().flat_map(|(_, trace)| trace.firings()).for_each(|(rule, _)| counts[rule.0] += 1);
    let refusal = kernels.into_iter().find_map(|(_, trace)| trace.refusal);
    refusal.map_or(Ok(()), |error| Err(files::refusal(input, &Error::locate(error, &text))))
}

/// The flags from `--verify` on do not concern the rules.
fn own_options(text: &str) -> Option<Options> {
    let words = text.lines().next()?.split_whitespace().take_while(|&word| word != "--verify");
    <FirstLine as clap::Parser>::try_parse_from(words).ok()?.settings.options().ok()
}

/// A row for each rule, the busiest first.
fn table(rules: &Rules, counts: &[u64], instances: bool) -> String {
    let program = rules.program();
    let name = |rule: RuleId| if instances { &program[rule].name } else { program[rule].written_name() };
    let counted: Vec<_> = rules.all().filter(|&rule| program[rule].reason.is_none()).collect();
    let groups = counted.chunk_by(|&a, &b| name(a) == name(b));
    let mut rows: Vec<_> =
        groups.map(|group| (group.iter().map(|rule| counts[rule.0]).sum::<u64>(), group[0])).collect();
    rows.sort_by_key(|&(count, _)| Reverse(count));
    let width = rows.iter().map(|&(_, rule)| name(rule).chars().count()).max().unwrap_or(0);
    let row = |&(count, rule): &(u64, _)| {
        let count = if count == 0 { "never".into() } else { count.to_string() };
        format!("{count:>8}  {:width$}  {}\n", name(rule), rules.place(rule))
    };
    let fired = rows.iter().filter(|&&(count, _)| count > 0).count();
    let what = if instances { "instances" } else { "rules" };
    rows.iter().map(row).collect::<String>() + &format!("{fired} of {} {what} fired\n", rows.len())
}

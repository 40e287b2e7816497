//! `wavelift rules fuzz` and `wavelift rules prove`: whether each rule is right.

use std::path::PathBuf;
use std::time::Duration;

use wavelift::Rules;
use wavelift::isle::RuleId;
use wavelift_fuzz::rules::{Checker, Options, Report, Verdict};

use crate::{Failure, files};

/// A few rules leave time for every width of each.
const THOROUGH_SHAPES: u32 = 500;

/// Compare each rule's result with its pattern on random cases
#[derive(Debug, clap::Args)]
pub struct FuzzArgs {
    /// The rules to check; without any, the built-in ones
    #[arg(value_name = "FILE.isle")]
    files: Vec<PathBuf>,
    /// Check only this rule or instance
    #[arg(long = "rule", value_name = "NAME")]
    only: Vec<String>,
    /// Decides all random choices
    #[arg(long, default_value_t = Options::default().seed)]
    seed: u64,
    /// Random cases for each rule
    #[arg(long, default_value_t = Options::default().cases, value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    cases: u32,
}

/// Prove each rule with z3, which must be on PATH
#[derive(Debug, clap::Args)]
pub struct ProveArgs {
    #[command(flatten)]
    fuzz: FuzzArgs,
    /// The most combinations of types and fields to prove for each rule [default: 500 with files or --rule, else 24]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    shapes: Option<u32>,
    /// How long the solver may take over one question
    #[arg(long, value_name = "SECONDS", default_value_t = Options::default().timeout.as_secs(),
        value_parser = clap::value_parser!(u64).range(1..=86_400))]
    timeout: u64,
}

/// Fails if a rule is wrong or cannot be made to fire.
pub fn fuzz(args: &FuzzArgs) -> Result<(), Failure> {
    let rules = super::load(&args.files)?;
    let reports = Checker::new(rules.program(), rules.sources()).fuzz(args.chosen(&rules)?, &args.options());
    conclude(&reports, "passed", |verdict| !verdict.is_pass())
}

/// Fails if a rule is wrong or there is no solver.
pub fn prove(args: &ProveArgs) -> Result<(), Failure> {
    let rules = super::load(&args.fuzz.files)?;
    let is_all = args.fuzz.files.is_empty() && args.fuzz.only.is_empty();
    let shapes = args.shapes.unwrap_or(if is_all { Options::default().shapes } else { THOROUGH_SHAPES });
    let options = Options { shapes, timeout: Duration::from_secs(args.timeout), ..args.fuzz.options() };
    let reports = Checker::new(rules.program(), rules.sources()).prove(args.fuzz.chosen(&rules)?, &options);
    let reports = reports.map_err(|error| format!("error: {error}"))?;
    conclude(&reports, "proved", |verdict| matches!(verdict, Verdict::Refuted(_)))
}

impl FuzzArgs {
    fn options(&self) -> Options {
        Options { seed: self.seed, cases: self.cases, ..Options::default() }
    }

    fn chosen(&self, rules: &Rules) -> Result<Vec<RuleId>, Failure> {
        if self.only.is_empty() {
            return Ok(rules.all().filter(|&rule| self.files.is_empty() || rules.is_loaded(rule)).collect());
        }
        let mut chosen = Vec::new();
        for name in &self.only {
            match rules.named(name) {
                none if none.is_empty() => return Err(Failure::Usage(format!("there is no rule `{name}`"))),
                instances => chosen.extend(instances),
            }
        }
        Ok(chosen)
    }
}

/// Prints a line for each rule, and then the failures in full.
fn conclude(reports: &[Report], passed: &str, fails: fn(&Verdict) -> bool) -> Result<(), Failure> {
    let (failures, others): (Vec<_>, Vec<_>) = reports.iter().partition(|report| fails(&report.verdict));
    let passes = reports.iter().filter(|report| report.verdict.is_pass()).count();
    let refuted = reports.iter().filter(|report| matches!(report.verdict, Verdict::Refuted(_))).count();
    let instances: usize = reports.iter().map(|report| report.instances).sum();
    let (all, undecided) = (reports.len(), reports.len() - passes - refuted);
    let summary =
        format!("rules: {all}, instances: {instances}, {passed}: {passes}, undecided: {undecided}, refuted: {refuted}");
    let lines = |reports: &[&Report], end| reports.iter().map(|report| format!("{report}{end}")).collect::<String>();
    files::print(&lines(&others, "\n"))?;
    let samples =
        reports.iter().filter(|report| matches!(&report.verdict, Verdict::Proved(on) if on.is_sample())).count();
    if samples > 0 {
        files::print(&format!("proofs that cover only a sample of their rule's shapes: {samples}\n"))?;
    }
    if failures.is_empty() {
        Ok(files::print(&format!("{summary}\n"))?)
    } else {
        Err((lines(&failures, "\n\n") + &summary).into())
    }
}

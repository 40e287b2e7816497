//! `wavelift rules check`: what is wrong with the rules as a set, whether or not each is right.

use std::collections::HashSet;
use std::path::PathBuf;

use wavelift::isle::{Rule, RuleId, lint};
use wavelift::{Gap, Rules};

use crate::{Failure, files};

/// Find type errors, ties, rules that never fire, cycles, and operations that no rule selects
#[derive(Debug, clap::Args)]
pub struct Args {
    /// Rules to check together with the built-in ones
    #[arg(value_name = "FILE.isle")]
    files: Vec<PathBuf>,
}

/// Fails with every finding, if there is one.
pub fn run(args: &Args) -> Result<(), Failure> {
    let rules = super::load(&args.files)?;
    let program = rules.program();
    let mut findings: Vec<_> = lint::check(program).iter().map(|it| it.render(program, rules.sources())).collect();
    findings.extend(gaps(&rules));
    if !findings.is_empty() {
        return Err(format!("{}\n\nfindings: {}", findings.join("\n\n"), findings.len()).into());
    }
    let (declared, others): (Vec<_>, Vec<_>) = program.rules.iter().partition(|rule| rule.reason.is_some());
    let written = |rules: &[&Rule]| rules.iter().map(|rule| rule.span).collect::<HashSet<_>>().len();
    let counts =
        format!("{} rules in {} instances, {} declared gaps", written(&others), others.len(), written(&declared));
    Ok(files::print(&format!("no findings: {counts}\n"))?)
}

fn gaps(rules: &Rules) -> Vec<String> {
    let program = rules.program();
    // A loaded rule may close a gap, and cannot take the declaration away.
    let stale = |rule: RuleId, fault: String| {
        let message = format!("`{}` {fault}; narrow it or delete it", program[rule].name);
        rules.loaded().next().is_none().then(|| rules.sources().render_at(program[rule].span, &message, &[]))
    };
    let render = |gap| match gap {
        Gap::Undeclared { processor, probe, refusal } => Some(format!(
            "error: {processor} cannot compile {probe}, and no rule of `unsupported` says why\n  {refusal}"
        )),
        Gap::Closed { processor, rule, node } => {
            stale(rule, format!("declares a gap, but {processor} compiles {node}"))
        }
        Gap::Unused(rule) => stale(rule, "declares a gap that no processor has".into()),
    };
    rules.gaps().into_iter().filter_map(render).collect()
}

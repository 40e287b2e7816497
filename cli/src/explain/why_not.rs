//! What came of one rule on each node that it might have matched.

use std::collections::HashSet;

use wavelift::ir::Function;
use wavelift::isle::RuleId;
use wavelift::{Attempt, OptLevel, Rules, Trace, Verdict};

use super::Source;
use crate::Failure;

/// The instances that a name stands for.
pub fn find(rules: &Rules, name: &str) -> Result<Vec<RuleId>, Failure> {
    let found = rules.named(name);
    if !found.is_empty() {
        return Ok(found);
    }
    let known =
        rules.program().rules.iter().map(|rule| if name.contains('[') { &rule.name } else { rule.written_name() });
    let nearest = known.min_by_key(|known| strsim::osa_distance(name, known)).unwrap_or_default();
    Err(Failure::Usage(format!("no rule is named `{name}`; the nearest is `{nearest}`")))
}

pub fn render(
    f: &Function,
    trace: &Trace,
    rules: &Rules,
    watched: &[RuleId],
    level: OptLevel,
    source: &Source,
) -> String {
    let mut attempts: Vec<_> = trace.attempts.iter().collect();
    attempts.sort_by_key(|attempt| source.line(attempt.loc));
    let (mut text, mut seen, mut last) = (format!("kernel {:?}\n", f.name), HashSet::new(), None);
    for attempt in &attempts {
        let (line, entry) =
            (source.line(attempt.loc), format!("    {}\n      {}\n", attempt.node, verdict(attempt, rules)));
        if seen.insert((line, entry.clone())) {
            if last.replace(line) != Some(line) {
                text += &format!("  {}\n", source.quote(line));
            }
            text += &entry;
        }
    }
    if attempts.is_empty() {
        text += &format!("  {}\n", never_tried(rules, watched, level));
    }
    text
}

fn verdict(attempt: &Attempt, rules: &Rules) -> String {
    let program = rules.program();
    let rule = &program[attempt.rule];
    let outcome = match &attempt.verdict {
        Verdict::Fired => "fires".into(),
        Verdict::Missed(miss) => {
            let (file, line) = rules.sources().place(miss.span);
            let part = rules.sources().text(miss.span).split_whitespace().collect::<Vec<_>>().join(" ");
            format!("fails at `{part}` ({file}:{line}): {}", miss.reason)
        }
        &Verdict::Preceded(other) => {
            let (own, theirs) = (rule.rank, program[other].rank);
            let why = match () {
                () if program[other].term != rule.term => "`legalize` runs before `simplify`",
                () if theirs.tier > own.tier => "a `(prefer)` or `(fallback)` says so",
                () if theirs.tier == own.tier && theirs.nodes > own.nodes => "it matches more nodes",
                () if theirs > own => "it has more tests",
                () if theirs == own => "they tie, and its name sorts first",
                () => "it matches an earlier member of a class",
            };
            format!("matches, but `{}` ({}) wins: {why}", program[other].name, rules.place(other))
        }
        Verdict::Dearer { cost, winner, winning_cost } => {
            format!("gives an alternative that costs {cost}, but {winner} wins at {winning_cost}")
        }
    };
    format!("`{}` {outcome}", rule.name)
}

fn never_tried(rules: &Rules, watched: &[RuleId], level: OptLevel) -> String {
    let program = rules.program();
    let term = &program[program[watched[0]].term].name;
    if level == OptLevel::O0 && (term == "simplify" || term == "fold") {
        return format!("`{term}` does not run at -O0");
    }
    let roots = watched.iter().filter_map(|&rule| program[rule].root_operation(program));
    let mut roots: Vec<_> = roots.map(|root| format!("`{}`", program[root].name)).collect();
    roots.sort();
    roots.dedup();
    if roots.is_empty() {
        format!("`{term}` is never called")
    } else {
        format!("no {} reaches `{term}`", roots.join(" or "))
    }
}

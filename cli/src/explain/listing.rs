//! A kernel's machine IR, each instruction under its source line and beside the rules that made it.

use std::collections::{BTreeMap, HashSet};

use wavelift::ir::Function;
use wavelift::isle::RuleId;
use wavelift::{OptLevel, Rules, Trace};

use super::Source;

/// The column at which chains start.
const CHAIN_COLUMN: usize = 56;

pub fn render(f: &Function, trace: &Trace, rules: &Rules, level: OptLevel, source: &Source) -> String {
    let names = |chain: &[RuleId], between| {
        chain.iter().map(|&rule| rules.program()[rule].name.as_str()).collect::<Vec<_>>().join(between)
    };
    let mut text = format!("kernel {:?}\n", f.name);
    if level == OptLevel::O2 {
        text +=
            if trace.saturated { "; saturation gave cheaper code\n" } else { "; saturation gave nothing cheaper\n" };
    }
    // The printer ends with a line for each label and each instruction.
    let printed = f.to_string();
    let rows: Vec<_> =
        f.blocks.keys().flat_map(|block| [None].into_iter().chain(f.insts(block).iter().map(Some))).collect();
    let lines = printed.lines().skip(printed.lines().count() - rows.len());
    let (mut shown, mut last) = (HashSet::new(), None);
    for (row, printed) in rows.into_iter().zip(lines) {
        let Some(&value) = row else {
            text += &format!("{printed}\n");
            last = None;
            continue;
        };
        let (line, chain) = (source.line(f.nodes[value].loc), trace.chain(value));
        if last.replace(line) != Some(line) {
            text += &format!("  ; {}\n", source.quote(line));
        }
        text += &match names(&chain, " > ") {
            chain if chain.is_empty() => format!("{printed}\n"),
            chain => format!("{printed:CHAIN_COLUMN$} ; {chain}\n"),
        };
        shown.extend(chain.into_iter().map(|rule| (line, rule)));
    }

    // These gave an existing value, or one that a later rule absorbed.
    let program = rules.program();
    let rewrites = |rule: RuleId| ["simplify", "legalize", "fold"].contains(&program[program[rule].term].name.as_str());
    let mut others = BTreeMap::<_, Vec<_>>::new();
    for (rule, line) in trace.firings().map(|(rule, loc)| (rule, source.line(loc))) {
        if rewrites(rule) && shown.insert((line, rule)) {
            others.entry(line).or_default().push(rule);
        }
    }
    if !others.is_empty() {
        text += "; rewrites that left no instruction of their own\n";
    }
    for (line, fired) in others {
        let place = line.map_or("no one line".into(), |line| format!("line {line}"));
        text += &format!(";   {place}: {}\n", names(&fired, ", "));
    }
    text
}

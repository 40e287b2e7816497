//! The reader of rules, its checks and messages, and the decision trees of what it accepts.

#![no_main]

use std::sync::LazyLock;

use wavelift::isle::interpret::Interpreter;
use wavelift::isle::tree::Matcher;
use wavelift::isle::{Sources, lint};

/// A rule for each term that must always have an answer.
const TOTAL: &str = "(rule any-bank (bank _) (fallback) 0) (rule any-parameter (parameter-bank _ _) 0)
    (rule any-sgpr (copy-to-sgpr x) x) (rule any-vgpr (copy-to-vgpr x) x) (rule any-mask (copy-to-mask x) x)
    (rule any-scc (copy-to-scc x) x) (rule any-condition (branch-condition x) x)";

/// The operations and a few instructions. With all the built-in rules, a run would spend its time reading those.
static PRELUDE: LazyLock<Vec<(&str, &str)>> = LazyLock::new(|| {
    let tables = ["fields", "processors", "shapes", "packed"].map(|name| format!("rules/isa/{name}.isle"));
    let instructions = wavelift_rules::folder("isa").filter(|(path, _)| tables.iter().any(|table| table == path));
    let files: Vec<_> = wavelift_rules::folder("ir").chain(instructions).chain([("total.isle", TOTAL)]).collect();
    let sources = Sources::new(files.clone());
    Interpreter::load(&sources, files.len()).unwrap_or_else(|error| panic!("{}", sources.render(&error)));
    files
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let sources = Sources::new(PRELUDE.iter().copied().chain([("fuzzed.isle", text)]));
    match Interpreter::load(&sources, PRELUDE.len()) {
        Ok(interpreter) => {
            let program = interpreter.program();
            lint::check(program).iter().for_each(|finding| drop(finding.render(program, &sources)));
            program
                .rules
                .chunk_by(|a, b| a.term == b.term)
                .for_each(|rules| drop(Matcher::new(program, rules[0].term)));
        }
        Err(error) => drop(sources.render(&error)),
    }
});

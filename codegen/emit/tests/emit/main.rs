//! Tests of the finish and emit stages, on kernels written as assembly.

mod finish;
mod llc;
mod matrix;
mod objects;

use std::{path::Path, process::Command};

use wavelift_emit::Finisher;
use wavelift_ir::{Function, Result, Stage};
use wavelift_isa::{Inst, Target};

/// A finished kernel. A line `:` in `lines` starts the next block.
fn finished<'a>(lines: impl IntoIterator<Item = &'a str>, target: &str) -> Result<Function> {
    let mut f = Function { name: "kernel".into(), stage: Stage::Allocate, ..Function::default() };
    let (mut block, target) = (f.add_block(), parse_target(target));
    for line in lines.into_iter().chain(["s_endpgm"]) {
        if line == ":" {
            block = f.add_block();
            f.blocks[block].code.start = f.code.len() as u32;
        } else {
            f.code.push(
                Inst::parse(line, &target).or_else(|_| line.parse()).unwrap_or_else(|error| panic!("{line}: {error}")),
            );
        }
        f.blocks[block].code.end = f.code.len() as u32;
    }
    Finisher::default().run(&mut f, &target, true).map(|()| f)
}

/// A target id, and after a space any features.
fn parse_target(text: &str) -> Target {
    let (id, features) = text.split_once(' ').unwrap_or((text, ""));
    Target::parse(id).unwrap().with_features(features).unwrap()
}

/// What a command prints, which must not include a warning.
fn run(directory: &Path, command: &str) -> String {
    let mut words = command.split(' ');
    let output = Command::new(words.next().unwrap()).args(words).current_dir(directory).output().unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{command}: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

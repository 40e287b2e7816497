//! LLVM's own code runs and gives the right answer, and stops once a wait or a wait state is taken out of it.

use std::process::Command;

use wavelift_emulator::{Arg, Check, CodeObject, Launch, Outcome, Result};

/// Runs a tool on a file that holds `input`, and returns the file that it writes.
fn tool(command: &str, input: &[u8]) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("input"), input).unwrap();
    let (program, flags) = command.split_once(' ').unwrap();
    let status =
        Command::new(program).args(flags.split(' ')).args(["input", "-o", "output"]).current_dir(&folder).status();
    assert!(status.unwrap_or_else(|error| panic!("{program}: {error}")).success(), "{command}");
    std::fs::read(folder.path().join("output")).unwrap()
}

fn compile(module: &str, level: u8) -> Vec<String> {
    let listing = tool(&format!("llc-22 -mtriple=amdgcn-amd-amdhsa -mcpu=gfx942 -O{level}"), module.as_bytes());
    String::from_utf8(listing).unwrap().lines().map(String::from).collect()
}

fn run(listing: &[String], launch: &Launch) -> Result<Outcome> {
    let object = tool("llvm-mc-22 -triple=amdgcn-amd-amdhsa -mcpu=gfx942 -filetype=obj", listing.join("\n").as_bytes());
    CodeObject::load(&tool("ld.lld-22 -shared", &object))?.run(launch)
}

const MIXED: &str = include_str!("kernels/mixed.ll");

fn mixed_launch() -> Launch {
    let squares: Vec<_> = (0..128).map(|id| (id * id) as f32).collect();
    Launch::new("k", [1, 1, 1], [128, 1, 1]).arg(Arg::buffer(&squares))
}

#[test]
#[ignore = "needs LLVM 22"]
fn untouched_code_gives_the_right_answer() {
    let sum = |id: usize| (id ^ 1 ^ 64) + 1 + id * id;
    let column = |id: usize| (0..4).map(|k| sum(id & 64) + sum(id & 64 | (16 * k + id % 16))).sum::<usize>() as f32;
    for level in [0, 3] {
        let outcome = run(&compile(MIXED, level), &mixed_launch()).unwrap();
        assert_eq!(outcome.buffer::<f32>(0).unwrap(), (0..128).map(column).collect::<Vec<_>>());
    }
}

/// Replaces each line that starts with `mnemonic` in turn, and expects `check` to stop the run.
fn each_is_needed(mnemonic: &str, weakened: impl Fn(&str) -> String, check: Check) {
    let listing = compile(MIXED, 3);
    let operands =
        listing.iter().enumerate().filter_map(|(index, line)| Some((index, line.trim().strip_prefix(mnemonic)?)));
    let mut tried = 0;
    for (index, operands) in operands {
        let mut damaged = listing.clone();
        damaged[index] = weakened(operands.trim());
        let stopped = run(&damaged, &mixed_launch()).err().and_then(|error| error.check());
        assert_eq!(stopped, Some(check), "{}", listing[index - 1..index + 2].join("\n"));
        tried += 1;
    }
    assert!(tried >= 4, "the kernel has only {tried} of {mnemonic}");
}

#[test]
#[ignore = "needs LLVM 22"]
fn every_wait_is_needed() {
    // A wait is also a wait state, which has to stay.
    each_is_needed("s_waitcnt", |_| "s_nop 0".into(), Check::MissingWait);
}

#[test]
#[ignore = "needs LLVM 22"]
fn every_wait_state_is_needed() {
    let one_fewer =
        |count: &str| count.parse::<u8>().unwrap().checked_sub(1).map_or(String::new(), |n| format!("s_nop {n}"));
    each_is_needed("s_nop", one_fewer, Check::Hazard);
}

#[test]
#[ignore = "needs LLVM 22"]
fn relocations_calls_and_hidden_arguments_work() {
    let launch = Launch::new("k", [2, 1, 1], [10, 1, 1]).arg(Arg::zeros(8)).arg(100);
    for level in [0, 3] {
        let outcome = run(&compile(include_str!("kernels/linked.ll"), level), &launch).unwrap();
        assert_eq!(outcome.buffer::<i32>(0).unwrap(), [244, -122]);
    }
}

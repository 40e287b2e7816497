//! LLVM's own code runs and gives the right answer, and stops once a wait or a wait state is taken out of it.

use std::process::Command;

use wavelift_emulator::{Arg, Check, CodeObject, Launch, Outcome, Result};
use wavelift_isa::{Family, Feature, Target};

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

/// A processor of each kind, with each size of wave.
fn targets() -> impl Iterator<Item = Target> {
    let named = |name| Target::parse(name).unwrap();
    let wide = ["gfx1100", "gfx1200"].map(|name| named(name).with_features("+wavefrontsize64").unwrap());
    ["gfx900", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1150", "gfx1200"].map(named).into_iter().chain(wide)
}

fn flags(target: &Target) -> String {
    format!("-mcpu={} -mattr=+wavefrontsize{}", target.name(), target.wave_size())
}

fn compile(module: &str, target: &Target, level: u8) -> Vec<String> {
    let listing = tool(&format!("llc-22 -mtriple=amdgcn-amd-amdhsa {} -O{level}", flags(target)), module.as_bytes());
    String::from_utf8(listing).unwrap().lines().map(String::from).collect()
}

fn run(listing: &[String], target: &Target, launch: &Launch) -> Result<Outcome> {
    let assembler = format!("llvm-mc-22 -triple=amdgcn-amd-amdhsa {} -filetype=obj", flags(target));
    CodeObject::load(&tool("ld.lld-22 -shared", &tool(&assembler, listing.join("\n").as_bytes())))?.run(launch)
}

/// Checks the buffer that `module` leaves on every target, unoptimised and optimised.
fn gives(module: impl Fn(&Target) -> String, launch: &Launch, check: impl Fn(&Target, Outcome) -> bool) {
    for (target, level) in targets().flat_map(|target| [(target, 0), (target, 3)]) {
        let outcome = run(&compile(&module(&target), &target, level), &target, launch);
        let case = format!("{} -O{level}", flags(&target));
        assert!(check(&target, outcome.unwrap_or_else(|error| panic!("{case}: {error}"))), "{case}");
    }
}

/// Without MFMA, the kernel stores the sum that it would have multiplied.
fn mixed(target: &Target) -> String {
    let module = include_str!("kernels/mixed.ll");
    let is_kept = |line: &&str| !line.contains("%product");
    match target.has(Feature::HasMatrixCores) {
        true => module.into(),
        false => module.lines().filter(is_kept).collect::<Vec<_>>().join("\n").replace("%result", "%total"),
    }
}

fn mixed_launch() -> Launch {
    let squares: Vec<_> = (0..128).map(|id| (id * id) as f32).collect();
    Launch::new("k", [1, 1, 1], [128, 1, 1]).arg(Arg::buffer(&squares))
}

#[test]
#[ignore = "needs LLVM 22"]
fn untouched_code_gives_the_right_answer() {
    gives(mixed, &mixed_launch(), |target, outcome| {
        let sum = |id: u32| (id ^ 1 ^ 64) + 1 + id * id;
        let total = |id| sum(id - id % target.wave_size()) + sum(id);
        let column = |id: u32| (0..4).map(|k| total(id & 64 | (16 * k + id % 16))).sum();
        let result = |id| if target.has(Feature::HasMatrixCores) { column(id) } else { total(id) } as f32;
        outcome.buffer(0) == Some((0..128).map(result).collect())
    });
}

/// Replaces each line that `weaken` has a replacement for in turn, and expects `check` to stop the run.
fn each_is_needed(target: &Target, weaken: impl Fn(&str) -> Option<String>, check: Check, at_least: usize) {
    let listing = compile(&mixed(target), target, 3);
    let mut tried = 0;
    for (index, weakened) in listing.iter().enumerate().filter_map(|(index, line)| Some((index, weaken(line.trim())?)))
    {
        let mut damaged = listing.clone();
        damaged[index] = weakened;
        let stopped = run(&damaged, target, &mixed_launch()).err().and_then(|error| error.check());
        assert_eq!(stopped, Some(check), "{}\n{}", flags(target), listing[index - 3..index + 3].join("\n"));
        tried += 1;
    }
    assert!(tried >= at_least, "{}: the kernel has only {tried} to take out", flags(target));
}

#[test]
#[ignore = "needs LLVM 22"]
fn every_wait_is_needed() {
    let is_wait = |line: &str| line.starts_with("s_wait") && !line.contains("depctr");
    for target in targets() {
        // A wait is also a wait state, which has to stay.
        each_is_needed(&target, |line| is_wait(line).then(|| "s_nop 0".into()), Check::MissingWait, 4);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn every_wait_state_is_needed() {
    let one_fewer = |line: &str| {
        let count: u8 = line.strip_prefix("s_nop ")?.parse().unwrap();
        Some(count.checked_sub(1).map_or(String::new(), |count| format!("s_nop {count}")))
    };
    for target in targets().filter(|target| target.family() == Family::Gfx9) {
        each_is_needed(
            &target,
            one_fewer,
            Check::Hazard,
            if target.has(Feature::HasForwardingHazards) { 4 } else { 1 },
        );
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn every_wait_for_the_alu_is_needed() {
    for target in targets().filter(|target| target.has(Feature::HasTransUseHazard) || target.family() == Family::Gfx12)
    {
        each_is_needed(&target, |line| line.contains("depctr").then(String::new), Check::Hazard, 1);
    }
}

#[test]
#[ignore = "needs LLVM 22"]
fn relocations_calls_and_hidden_arguments_work() {
    let launch = Launch::new("k", [2, 1, 1], [10, 1, 1]).arg(Arg::zeros(8)).arg(100);
    gives(
        |_| include_str!("kernels/linked.ll").into(),
        &launch,
        |_, outcome| outcome.buffer(0) == Some(vec![244, -122]),
    );
}

#[test]
#[ignore = "needs LLVM 22"]
fn scratch_indexed_registers_and_modes_work() {
    let elements = || (0..4096).map(|n| (n % 16, n as f32));
    let input: Vec<_> = elements().map(|(_, value)| value).collect();
    let expected: Vec<_> = elements().map(|(index, value)| if index == 11 { value / 11.0 } else { value }).collect();
    let launch = Launch::new("k", [1, 2, 1], [32, 4, 1]).arg(Arg::buffer(&input)).arg(11);
    gives(
        |_| include_str!("kernels/private.ll").into(),
        &launch,
        |_, outcome| outcome.buffer(0).as_ref() == Some(&expected),
    );
}

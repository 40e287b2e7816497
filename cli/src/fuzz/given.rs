//! `wavelift fuzz INPUT...`: runs the kernels of some files on arguments that are made up.

use std::fs;
use std::path::{Path, PathBuf};

use indicatif::ProgressBar;
use wavelift::{Options, Target};
use wavelift_fuzz::given::{Subject, Verdict};
use wavelift_fuzz::{Agreement, Stage};

use super::Args;
use crate::{Failure, files};

/// One of each family, and of each way of reaching the stack.
const PROCESSORS: [&str; 4] = ["gfx900", "gfx942", "gfx1100", "gfx1200"];

/// Modules and kernels count once for each processor.
#[derive(Default)]
struct Counts {
    refused: usize,
    compiled: usize,
    kernels: usize,
    not_run: usize,
    doubtful: usize,
    faults: usize,
    llvm_agrees: usize,
    llvm_differs: usize,
}

pub fn run(args: &Args, llvm_folder: Option<&Path>) -> Result<(), Failure> {
    let mut paths = Vec::new();
    args.inputs.iter().try_for_each(|input| collect(input, &mut paths))?;
    let usual = PROCESSORS.map(|name| Target::parse(name).expect("the processor exists"));
    let (bar, mut counts) = (ProgressBar::new(paths.len() as u64), Counts::default());
    for path in bar.wrap_iter(paths.iter()) {
        let text = files::read_text(path)?;
        for &target in if args.mcpu.is_empty() { &usual[..] } else { &args.mcpu } {
            let options = Options { level: args.level.into(), ..Options::new(target) };
            let findings = match Subject::new(&text, &options, llvm_folder) {
                Ok(Some(subject)) => counts.add(&subject, &args.out_dir, &stem(path, target))?,
                Ok(None) => {
                    counts.refused += 1;
                    continue;
                }
                Err(fault) => {
                    counts.faults += 1;
                    vec![fault.to_string()]
                }
            };
            let print = |finding| files::print(&format!("{} --mcpu {target}: {finding}\n", path.display()));
            bar.suspend(|| findings.iter().try_for_each(print))?;
        }
    }
    bar.finish_and_clear();
    let Counts { refused, compiled, kernels, not_run, doubtful, faults, llvm_agrees, llvm_differs } = counts;
    let summary = format!(
        "modules: {compiled} compiled, {refused} refused; kernels: {} run of {kernels}, faults: {faults}, doubtful: {doubtful}; \
         LLVM agrees on {llvm_agrees}, and not on {llvm_differs}",
        kernels - not_run
    );
    super::conclude(summary, faults == 0)
}

/// Adds a file, or the `.ll` files under a folder in the order of their names.
fn collect(input: &Path, paths: &mut Vec<PathBuf>) -> Result<(), String> {
    if !input.is_dir() {
        paths.push(input.into());
        return Ok(());
    }
    let entries = fs::read_dir(input).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.map_err(|error| format!("{}: cannot read it: {error}", input.display()))?;
    entries.retain(|entry| {
        entry.file_type().is_ok_and(|it| it.is_dir()) || entry.path().extension().is_some_and(|it| it == "ll")
    });
    entries.sort_by_key(fs::DirEntry::path);
    entries.iter().try_for_each(|entry| collect(&entry.path(), paths))
}

fn stem(path: &Path, target: Target) -> String {
    format!("{}.{}", path.file_stem().unwrap_or_default().display(), target.name())
}

impl Counts {
    /// Runs every kernel, and saves and describes those that go wrong.
    fn add(&mut self, subject: &Subject, folder: &Path, stem: &str) -> Result<Vec<String>, String> {
        let mut findings = Vec::new();
        self.compiled += 1;
        for verdict in subject.verdicts() {
            self.kernels += 1;
            self.not_run += usize::from(matches!(verdict, Verdict::NotRun));
            self.llvm_agrees += usize::from(matches!(verdict, Verdict::Agrees(Agreement::Both)));
            let (count, launch, fault, note) = match verdict {
                Verdict::NotRun | Verdict::Agrees(_) => continue,
                Verdict::Doubtful(launch, fault) => {
                    (&mut self.doubtful, launch, fault, ", and LLVM's code differs too")
                }
                Verdict::Differs(launch, fault) if fault.stage == Stage::LlvmsCode => {
                    (&mut self.llvm_differs, launch, fault, "")
                }
                Verdict::Differs(launch, fault) => (&mut self.faults, launch, fault, ""),
            };
            *count += 1;
            let name = format!("{stem}.{}", self.kernels);
            files::make_directory(folder)?;
            subject.save(&launch, folder, &name).map_err(|error| format!("{}: {error}", folder.display()))?;
            findings.push(format!("`{}` {fault}{note} ({name}.ll)", launch.kernel));
        }
        Ok(findings)
    }
}

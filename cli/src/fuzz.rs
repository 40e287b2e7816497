//! `wavelift fuzz`: compiles and runs random programs, and saves the smallest form of each that goes wrong.

mod given;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use indicatif::{ProgressBar, ProgressStyle};
use wavelift::Target;
use wavelift_fuzz::trials::Trial;
use wavelift_fuzz::{Agreement, Fault, Stage};

use crate::settings::Level;
use crate::{Failure, files};

/// Compare the compiler's code with the interpreter, on random programs or on given ones
#[derive(Debug, clap::Args)]
pub struct Args {
    /// LLVM IR files, or folders of them, whose kernels and functions run on made-up arguments in place of random programs
    #[arg(value_name = "INPUT", conflicts_with_all = ["seconds", "programs", "faults", "seed", "steps", "write_only"])]
    inputs: Vec<PathBuf>,
    /// A processor to compile the inputs for; may be repeated [default: gfx900, gfx942, gfx1100 and gfx1200]
    #[arg(long, value_name = "TARGET", requires = "inputs")]
    mcpu: Vec<Target>,
    /// How hard to optimise the inputs
    #[arg(short = 'O', value_name = "LEVEL", default_value = "1", requires = "inputs")]
    level: Level,
    /// How long to go on
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u64).range(1..=31_536_000))]
    seconds: u64,
    /// Stop after this many programs
    #[arg(long, value_name = "N", required_if_eq("write_only", "true"))]
    programs: Option<u64>,
    /// Stop after this many faults
    #[arg(long, value_name = "N")]
    faults: Option<u64>,
    /// The first program's seed; each later one has the next [default: from the clock]
    #[arg(long)]
    seed: Option<u64>,
    /// The most steps in a program, each of some ten instructions
    #[arg(long, value_name = "N", default_value_t = 80, value_parser = clap::value_parser!(u16).range(1..=2000))]
    steps: u16,
    /// Where programs and their launches are saved
    #[arg(long, value_name = "DIR", default_value = "fuzz-output")]
    out_dir: PathBuf,
    /// Do not run the code of llc-22, even if that is installed
    #[arg(long)]
    no_llvm: bool,
    /// Save every program, and run none
    #[arg(long)]
    write_only: bool,
}

/// Fails if any program goes wrong. LLVM has faults of its own, so where only its code differs, that is just reported.
pub fn run(args: &Args) -> Result<(), Failure> {
    let clock = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    let (first, start) = (args.seed.unwrap_or(clock.as_micros() as u64), Instant::now());
    let scratch = tempfile::tempdir().map_err(|error| format!("error: no temporary folder: {error}"))?;
    let llvm_folder = (!args.no_llvm).then(|| scratch.path());
    if !args.inputs.is_empty() {
        return given::run(args, llvm_folder);
    }
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} s, {msg}").expect("the template is valid");
    let bar = ProgressBar::new(args.seconds).with_style(style);
    let (mut programs, mut llvm_agrees, mut llvm_differs, mut faults) = (0, 0, 0, 0);
    let has_time = || start.elapsed() < Duration::from_secs(args.seconds);
    while has_time() && args.programs != Some(programs) && args.faults != Some(faults) {
        let seed = first.wrapping_add(programs);
        let trial = Trial::new(seed, args.steps.into());
        if args.write_only {
            args.save(&trial, seed)?;
        } else {
            match trial.check(llvm_folder) {
                Ok(agreement) => llvm_agrees += u64::from(agreement == Agreement::Both),
                Err(fault) => {
                    *(if fault.stage == Stage::LlvmsCode { &mut llvm_differs } else { &mut faults }) += 1;
                    let line = args.shrink_and_save(seed, fault, llvm_folder, has_time)?;
                    bar.suspend(|| files::print(&line))?;
                }
            }
        }
        programs += 1;
        bar.set_position(start.elapsed().as_secs());
        bar.set_message(format!("programs: {programs}, faults: {faults}"));
    }
    bar.finish_and_clear();
    let summary = match args.write_only {
        true => format!("first seed: {first}, programs written: {programs}"),
        false => format!(
            "first seed: {first}, programs: {programs}, faults: {faults}; LLVM agrees on {llvm_agrees}, and not on {llvm_differs}"
        ),
    };
    conclude(summary, faults == 0)
}

fn conclude(summary: String, is_clean: bool) -> Result<(), Failure> {
    if is_clean { Ok(files::print(&format!("{summary}\n"))?) } else { Err(summary.into()) }
}

impl Args {
    /// Returns a line that says what went wrong. Shrinking with LLVM is slow, so that ends with the time.
    fn shrink_and_save(
        &self,
        seed: u64,
        mut fault: Fault,
        llvm_folder: Option<&Path>,
        has_time: impl Fn() -> bool,
    ) -> Result<String, String> {
        let llvm_folder = llvm_folder.filter(|_| fault.stage == Stage::LlvmsCode);
        let trial = Trial::shrunk(seed, self.steps.into(), |trial| {
            if llvm_folder.is_some() && !has_time() {
                return false;
            }
            let again = trial.check(llvm_folder).err().filter(|again| again.stage == fault.stage);
            again.map(|again| fault = again).is_some()
        });
        Ok(format!("{} {trial}: {fault}\n", self.save(&trial, seed)?.display()))
    }

    fn save(&self, trial: &Trial, seed: u64) -> Result<PathBuf, String> {
        files::make_directory(&self.out_dir)?;
        trial.save(&self.out_dir, &seed.to_string()).map_err(|error| format!("{}: {error}", self.out_dir.display()))?;
        Ok(self.out_dir.join(format!("{seed}.ll")))
    }
}

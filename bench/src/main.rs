//! Times wavelift beside LLVM 22, both in this process and on one thread: `cargo run --release -p wavelift-bench`.

mod chart;
mod interfaces;
mod llvm;

use std::error::Error;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use clap::Parser;
use wavelift::{Compiler, Emit, OptLevel, Options, Stage};
use wavelift_bench::{Kernel, PROCESSOR, geometric_mean};

use crate::llvm::{Level, Llvm};

/// Time wavelift beside LLVM 22. Each figure is the best of several runs
#[derive(Parser)]
struct Args {
    /// Only the kernels whose names hold this
    #[arg(default_value = "")]
    filter: String,
    /// wavelift's optimisation level
    #[arg(short = 'O', default_value_t = 1, value_parser = clap::value_parser!(u8).range(0..=2))]
    level: u8,
    /// Runs of wavelift for each kernel
    #[arg(long, default_value = "50")]
    runs: std::num::NonZeroU32,
    /// Runs of LLVM for each kernel; 0 leaves LLVM out
    #[arg(long, default_value_t = 3)]
    llvm_runs: u32,
    /// Also run both compilers' code on the emulator, and draw speed and cycles
    #[arg(long, value_name = "FILE.svg", conflicts_with = "level")]
    chart: Option<PathBuf>,
    /// Time the other interfaces and the emulator instead, each as a median
    #[arg(long)]
    interfaces: bool,
}

/// The stages at which a pass ends, with a heading for each.
const PASSES: [(Stage, &str); 7] = [
    (Stage::Translate, "read"),
    (Stage::Prepare, "prepare"),
    (Stage::Fold, "rewrite"),
    (Stage::Linearize, "linear."),
    (Stage::Schedule, "sched."),
    (Stage::Allocate, "alloc."),
    (Stage::Finish, "finish"),
];

/// One run of wavelift: the time in each pass, in emitting, and in all.
type Run = Vec<Duration>;

fn main() -> Result<(), Box<dyn Error>> {
    let args = Args::parse();
    if cfg!(debug_assertions) {
        println!("This build is not optimised: run it with --release.");
    }
    if args.interfaces {
        return interfaces::report(args.runs.get());
    }
    let load = || Llvm::load(PROCESSOR).inspect_err(|error| println!("Timing only wavelift, without LLVM 22: {error}"));
    let llvm = (args.llvm_runs > 0).then(load).and_then(Result::ok);
    let level = [OptLevel::O0, OptLevel::O1, OptLevel::O2][usize::from(args.level)];
    let mut compiler = Compiler::new(Options { level, timed: true, ..Options::new(PROCESSOR.parse()?) });

    let own = PASSES.map(|(_, heading)| heading).into_iter().chain(["emit", "total"]);
    let theirs = llvm.iter().flat_map(|_| ["LLVM O0", "ratio", "LLVM O3", "ratio"]);
    println!("{:27}{}", "microseconds", own.chain(theirs).map(|heading| format!("{heading:>8}")).collect::<String>());
    let (mut ratios, mut rows) = ([Vec::new(), Vec::new()], Vec::new());
    for kernel in Kernel::all()?.iter().filter(|kernel| kernel.name.contains(&args.filter)) {
        let runs = (0..args.runs.get()).map(|_| run(&mut compiler, kernel)).collect::<Result<Vec<_>, _>>()?;
        let best = runs.into_iter().min_by_key(|run| run.last().copied()).unwrap_or_default();
        let mut row: String = best.iter().map(|time| format!("{:8.1}", time.as_secs_f64() * 1e6)).collect();
        for (level, ratios) in [Level::O0, Level::O3].into_iter().zip(&mut ratios) {
            // LLVM 22 cannot read the newest Triton's dialect.
            let time = |llvm: &Llvm| {
                (0..args.llvm_runs).map(|_| llvm.compile(&kernel.text, level, kernel.is_unoptimised()).ok()).min()?
            };
            if let Some(((theirs, object), ours)) = llvm.as_ref().and_then(time).zip(best.last()) {
                let ratio = theirs.div_duration_f64(*ours);
                ratios.push(ratio);
                row += &format!("{:8}{ratio:7.0}x", theirs.as_micros());
                if args.chart.is_some() && level == Level::O3 {
                    let code = compiler.compile(&kernel.text, Emit::CodeObject)?.bytes;
                    rows.push(chart::Row::measure(kernel, ratio, &code, &object)?);
                }
            }
        }
        println!("{:27}{row}", kernel.name);
    }
    for (name, ratios) in ["-O0", "-O3"].iter().zip(&ratios).filter(|(_, ratios)| !ratios.is_empty()) {
        let mean = geometric_mean(ratios.iter().copied());
        println!("{mean:.1} times as fast as LLVM {name} (geometric mean of {} kernels)", ratios.len());
    }
    match args.chart {
        Some(_) if rows.is_empty() => Err("the chart needs LLVM 22 and at least one kernel".into()),
        Some(path) => Ok(std::fs::write(path, chart::draw(rows))?),
        None => Ok(()),
    }
}

fn run(compiler: &mut Compiler, kernel: &Kernel) -> Result<Run, String> {
    let start = Instant::now();
    let compiled = compiler.compile(&kernel.text, Emit::CodeObject);
    compiler.recycle(compiled.map_err(|error| format!("{}:{error}", kernel.name))?);
    let (total, timings) = (start.elapsed(), compiler.take_timings());
    Ok(PASSES.iter().map(|(stage, _)| timings.stages[*stage as usize]).chain([timings.emit, total]).collect())
}

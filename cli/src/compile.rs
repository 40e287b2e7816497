//! `wavelift compile`: one input or a batch.

mod batch;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use wavelift::{Compiled, Emit, Options, PreferAgpr, SgprSpills, Stage};

use self::batch::{Batch, Job};
use crate::settings::Settings;
use crate::{Failure, files, report};

/// Compile LLVM IR or wavelift IR
#[derive(Debug, clap::Args)]
pub struct Args {
    /// LLVM IR text (.ll), wavelift IR (.wl), or `-` for standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    settings: Settings,
    /// What to write [default: hsaco, or ir with --stop-after]
    #[arg(long, value_name = "KIND")]
    emit: Option<Kind>,
    /// The output, or `-` for standard output [default: STEM.hsaco; text goes to standard output]
    #[arg(short, value_name = "FILE", conflicts_with = "out_dir")]
    output: Option<PathBuf>,
    /// Write each input's output to DIR/STEM.hsaco, .o, .s or .wl
    #[arg(long, value_name = "DIR")]
    out_dir: Option<PathBuf>,
    /// How many inputs to compile at once [default: one per core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Run the verifier after every stage, and the allocation checker
    #[arg(long)]
    verify: bool,
    /// Write the IR after translate, prepare, simplify, legalize, select, fold, linearize, schedule, allocate or finish
    #[arg(long, value_name = "STAGE")]
    stop_after: Option<Stage>,
    /// Write each kernel's registers, spills, LDS, scratch and occupancy
    #[arg(long, value_name = "FILE.json")]
    report: Option<PathBuf>,
    /// The most vector registers, AGPRs included, that a kernel may use
    #[arg(long, value_name = "N")]
    max_vgprs: Option<u16>,
    /// The most scalar registers that a kernel may use
    #[arg(long, value_name = "N")]
    max_sgprs: Option<u16>,
    /// Where spilled scalar registers go
    #[arg(long, value_name = "WHERE", default_value = "lanes")]
    spill_sgprs_to: SpillTarget,
    /// When loads and stores use AGPRs, if everything that touches their data accepts those
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    prefer_agpr: When,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum SpillTarget {
    /// Lanes of VGPRs
    Lanes,
    /// Scratch
    Memory,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum When {
    /// With matrix instructions or too few VGPRs, if it costs no occupancy
    Auto,
    /// Wherever the budget allows
    Always,
    /// Never
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Kind {
    /// A linked code object
    Hsaco,
    /// A relocatable object
    Obj,
    /// Assembly text
    Asm,
    /// wavelift IR text
    Ir,
}

/// Compiles every input that can be compiled, and reports the others in the order given.
pub fn run(args: &Args) -> Result<(), Failure> {
    let (options, (emit, extension)) = (args.options()?, args.emit()?);
    let jobs = args.jobs(emit, extension)?;
    options.rules.iter().try_for_each(crate::rules::vouch)?;
    if let Some(directory) = &args.out_dir {
        files::make_directory(directory)?;
    }
    args.report.as_deref().map_or(Ok(()), files::check_writable)?;
    let summarise = |input: &Path, compiled: &Compiled| match args.report {
        Some(_) => report::kernels(input, &compiled.module, &options.target),
        None => Vec::new(),
    };
    let results = Batch { options: &options, emit, summarise }.run(&jobs, args.jobs);
    let errors: Vec<&str> = results.iter().filter_map(|result| result.as_ref().err().map(String::as_str)).collect();
    if !errors.is_empty() {
        return Err(errors.join("\n").into());
    }
    if let Some(path) = &args.report {
        files::write(
            path,
            report::render(&options.target, results.into_iter().flatten().flatten().collect()).as_bytes(),
        )?;
    }
    Ok(())
}

impl Args {
    fn options(&self) -> Result<Options, Failure> {
        Ok(Options {
            max_vgprs: self.max_vgprs,
            max_sgprs: self.max_sgprs,
            spill_sgprs_to: match self.spill_sgprs_to {
                SpillTarget::Lanes => SgprSpills::Lanes,
                SpillTarget::Memory => SgprSpills::Memory,
            },
            prefer_agpr: match self.prefer_agpr {
                When::Auto => PreferAgpr::Auto,
                When::Always => PreferAgpr::Always,
                When::Never => PreferAgpr::Never,
            },
            verify: self.verify,
            stop_after: self.stop_after.unwrap_or(Stage::Finish),
            ..self.settings.options()?
        })
    }

    /// The kind of output, and its extension.
    fn emit(&self) -> Result<(Emit, &'static str), Failure> {
        if self.report.is_some() && self.stop_after.is_some_and(|stage| stage < Stage::Allocate) {
            return Err(Failure::Usage("--report needs registers, so --stop-after cannot come before allocate".into()));
        }
        match (self.emit, self.stop_after) {
            (Some(Kind::Ir), _) | (None, Some(_)) => Ok((Emit::Ir, "wl")),
            (Some(Kind::Hsaco) | None, None | Some(Stage::Finish)) => Ok((Emit::CodeObject, "hsaco")),
            (Some(Kind::Obj), None | Some(Stage::Finish)) => Ok((Emit::Object, "o")),
            (Some(Kind::Asm), None | Some(Stage::Finish)) => Ok((Emit::Assembly, "s")),
            _ => Err(Failure::Usage("--stop-after can only go with --emit ir".into())),
        }
    }

    /// Each input with its output. No output is another's, the report's, or an input.
    fn jobs(&self, emit: Emit, extension: &str) -> Result<Vec<Job<'_>>, Failure> {
        if self.output.is_some() && self.inputs.len() > 1 {
            return Err(Failure::Usage("-o takes one input; use --out-dir for several".into()));
        }
        let is_text = matches!(emit, Emit::Assembly | Emit::Ir);
        let output = |input: &Path| match (&self.output, &self.out_dir) {
            (Some(output), _) => output.clone(),
            (None, None) if is_text && self.inputs.len() == 1 => "-".into(),
            (None, directory) => {
                let stem = input.file_stem().filter(|_| !files::is_stream(input)).unwrap_or("stdin".as_ref());
                directory.clone().unwrap_or_default().join(stem).with_added_extension(extension)
            }
        };
        let jobs: Vec<_> = self.inputs.iter().map(|input| (input.as_path(), output(input))).collect();
        let (mut writers, mut names) = (HashMap::new(), files::Names::default());
        let outputs = jobs.iter().map(|(input, output)| (*input, output.as_path()));
        for (writer, output) in self.report.iter().map(|path| (Path::new("--report"), path.as_path())).chain(outputs) {
            if let Some(other) = writers.insert(names.resolve(output), writer) {
                let [other, writer, output] = [other, writer, output].map(Path::display);
                return Err(Failure::Usage(format!("{other} and {writer} would both write {output}")));
            }
        }
        if names.has_found_any
            && let Some(input) =
                self.inputs.iter().find(|it| !files::is_stream(it) && writers.contains_key(&names.resolve(it)))
        {
            return Err(Failure::Usage(format!("an output would replace the input {}", input.display())));
        }
        Ok(jobs)
    }
}

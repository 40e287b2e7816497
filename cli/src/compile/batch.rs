//! Shares the inputs of a batch among threads, each with a compiler that stays warm.
//!
//! A thread reads a group of inputs, compiles them, and then writes them. System calls between small modules would
//! take the compiler's place in the processor's caches and predictors.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::thread;

use indicatif::ProgressBar;
use rayon::prelude::*;
use wavelift::{Compiled, Compiler, Emit, Options};

use crate::files;

/// A group ends with the input that brings it to this many bytes.
const GROUP_BYTES: usize = 1 << 18;
/// Several threads each take about this many parts of a batch, so that they finish together.
const PARTS_PER_THREAD: usize = 16;

/// An input and its output.
pub type Job<'a> = (&'a Path, PathBuf);

thread_local! {
    static COMPILER: RefCell<Option<Compiler>> = const { RefCell::new(None) };
}

/// What is done to each input.
pub struct Batch<'a, S> {
    pub options: &'a Options,
    pub emit: Emit,
    /// Gives what is kept of a result.
    pub summarise: S,
}

impl<T: Send, S: Fn(&Path, &Compiled) -> T + Sync> Batch<'_, S> {
    /// The outcome of each job, in order. It starts no thread if one would do, or if the system has none to give.
    pub fn run(&self, jobs: &[Job], threads: Option<NonZeroUsize>) -> Vec<Result<T, String>> {
        // The bar draws itself only on a terminal.
        let progress = if jobs.len() > 1 { ProgressBar::new(jobs.len() as u64) } else { ProgressBar::hidden() };
        let work = |part| {
            COMPILER.with_borrow_mut(|slot| {
                self.in_groups(slot.get_or_insert_with(|| Compiler::new(self.options.clone())), part, &progress)
            })
        };
        let wanted = || threads.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let threads = if jobs.len() > 1 { wanted().min(jobs.len()) } else { 1 };
        let outcomes = match (threads > 1).then(|| rayon::ThreadPoolBuilder::new().num_threads(threads).build()) {
            Some(Ok(pool)) => {
                let parts = jobs.par_chunks(jobs.len().div_ceil(threads * PARTS_PER_THREAD));
                pool.install(|| parts.with_max_len(1).flat_map_iter(work).collect())
            }
            _ => work(jobs),
        };
        progress.finish_and_clear();
        outcomes
    }

    fn in_groups(&self, compiler: &mut Compiler, jobs: &[Job], progress: &ProgressBar) -> Vec<Result<T, String>> {
        let mut outcomes = Vec::with_capacity(jobs.len());
        while let rest @ [_, ..] = &jobs[outcomes.len()..] {
            let compile = |(text, (input, _)): (Result<_, _>, &Job)| {
                progress.inc(1);
                self.compile(compiler, input, text?)
            };
            let results: Vec<_> = read_group(rest).into_iter().zip(rest).map(compile).collect();
            outcomes.extend(results.into_iter().zip(rest).map(|(result, (_, output))| {
                result.and_then(|(bytes, summary)| files::write(output, &bytes).map(|()| summary))
            }));
        }
        outcomes
    }

    fn compile(&self, compiler: &mut Compiler, input: &Path, text: Vec<u8>) -> Result<(Vec<u8>, T), String> {
        let compiled = wavelift::decode(&text).and_then(|text| compiler.compile(&text, self.emit));
        let mut compiled = compiled.map_err(|error| files::refusal(input, &error))?;
        let (summary, bytes) = ((self.summarise)(input, &compiled), std::mem::take(&mut compiled.bytes));
        compiler.recycle(compiled);
        Ok((bytes, summary))
    }
}

/// The inputs of the first few jobs.
fn read_group(jobs: &[Job]) -> Vec<Result<Vec<u8>, String>> {
    let mut total = 0;
    let read = |(input, _): &Job| (total < GROUP_BYTES).then(|| files::read(input).inspect(|text| total += text.len()));
    jobs.iter().map_while(read).collect()
}

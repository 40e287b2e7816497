//! What the checks of random programs and of given ones share: faults, LLVM's code, and saved launches.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::{fmt, fs, io, panic};

use serde_json::json;
use wavelift::emulator::{Arg, Launch};

/// What went wrong in a check.
#[derive(Clone, Debug)]
pub struct Fault {
    /// Where it showed.
    pub stage: Stage,
    /// The refusal, the emulator's stop, or the first difference.
    pub message: String,
}

/// The parts of a check, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Interpreting the program.
    Interpreter,
    /// Compiling it, with the verifier on.
    Compiler,
    /// Running our code, and comparing the results.
    OurCode,
    /// Running LLVM's code, and comparing the results.
    LlvmsCode,
}

/// What a check that found no fault has compared with the interpreter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agreement {
    /// Our code. LLVM was not asked, or it could not compile the program.
    Ours,
    /// Our code and LLVM's.
    Both,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let stage = ["the interpreter", "the compiler", "our code", "LLVM's code"][self.stage as usize];
        write!(f, "in {stage}: {}", self.message)
    }
}

/// A panic is a finding like any other, so it must not end the search.
pub(crate) fn attempt<T>(stage: Stage, work: impl FnOnce() -> Result<T, Box<dyn Error>>) -> Result<T, Fault> {
    let result = panic::catch_unwind(panic::AssertUnwindSafe(work)).unwrap_or_else(|_| Err("a panic".into()));
    result.map_err(|error| Fault { stage, message: error.to_string() })
}

/// The object that `llc-22` makes of `text` with these flags, working in `folder`.
pub(crate) fn llvms_object(folder: &Path, text: &str, flags: &str) -> Option<Vec<u8>> {
    fs::write(folder.join("llvm.ll"), text).ok()?;
    output_of(folder, &format!("llc-22 {flags} -filetype=obj llvm.ll -o llvm.o"), "llvm.o")
}

/// The same, linked.
pub(crate) fn llvms_code_object(folder: &Path, text: &str, flags: &str) -> Option<Vec<u8>> {
    llvms_object(folder, text, flags)?;
    output_of(folder, "ld.lld-22 -shared llvm.o -o llvm.hsaco", "llvm.hsaco")
}

fn output_of(folder: &Path, command: &str, file: &str) -> Option<Vec<u8>> {
    let mut words = command.split(' ');
    Command::new(words.next()?).args(words).current_dir(folder).output().ok().filter(|it| it.status.success())?;
    fs::read(folder.join(file)).ok()
}

/// Writes `NAME.json`. `array` names the file of each buffer that is not all zeros, by its argument's number.
pub(crate) fn save_launch(
    launch: &Launch,
    folder: &Path,
    name: &str,
    array: impl Fn(usize) -> String,
) -> io::Result<()> {
    let entry = |(index, arg): (usize, &Arg)| match arg {
        Arg::Buffer(bytes) if bytes.iter().all(|&byte| byte == 0) => Ok(json!({"zeros": bytes.len()})),
        Arg::Buffer(bytes) => {
            npyz::to_file_1d(folder.join(array(index)), bytes.iter().copied()).map(|()| json!({"buffer": array(index)}))
        }
        Arg::Value(bytes) => Ok(json!({"bytes": bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>()})),
        Arg::Null => Ok(json!({"null": true})),
    };
    let Launch { kernel, grid, block, shared_bytes, stack_bytes, args, .. } = launch;
    let args = args.iter().enumerate().map(entry).collect::<io::Result<Vec<_>>>()?;
    let launch = json!({
        "kernel": kernel, "grid": grid, "block": block, "shared_bytes": shared_bytes, "stack_bytes": stack_bytes, "args": args
    });
    fs::write(folder.join(format!("{name}.json")), format!("{launch}\n"))
}

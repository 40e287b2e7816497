//! Checks the compiler on kernels and functions that were written for some other purpose, with arguments that are made up.
//!
//! Nothing says what such code should give, or even that it is well defined. So a launch counts only if the interpreter
//! runs it to its end, and then only the bytes count that stay the same whatever it chooses where the IR is open.

mod callers;
mod floats;
mod launches;

use std::path::Path;
use std::{fs, io};

use wavelift::emulator::{Check, CodeObject, Error, Launch, Outcome, interpret_varied};
use wavelift::ir::Module;
use wavelift::{Compiler, Emit, Options, Target};

use self::floats::Floats;
use crate::harness::{Agreement, Fault, Stage, attempt, llvms_code_object, save_launch};

/// How many other choices of the interpreter a difference must survive.
const VARIATIONS: u8 = 8;
/// How many functions of a module may be refused.
const MOST_LEFT_OUT: usize = 40;
/// How many more instructions machine code may run than IR.
const EXPANSION: u64 = 200;

/// A module, with a kernel added for each function that can be given arguments, and its code.
pub struct Subject {
    text: String,
    module: Module,
    target: Target,
    ours: CodeObject,
    llvms: Option<CodeObject>,
}

/// What became of one kernel.
#[derive(Debug)]
pub enum Verdict {
    /// No launch is well defined, or the emulator or the interpreter lacks something.
    NotRun,
    /// Every launch that ran gave the right results.
    Agrees(Agreement),
    /// Our code and LLVM's both differ from the interpreter on this launch, so the kernel may rely on something open.
    Doubtful(Box<Launch>, Fault),
    /// Only one of them differs.
    Differs(Box<Launch>, Fault),
}

impl Subject {
    /// Compiles `text`, with LLVM too if there is a folder to work in. A function that the compiler refuses is left
    /// out. Gives nothing if that does not help.
    pub fn new(text: &str, options: &Options, llvm_folder: Option<&Path>) -> Result<Option<Self>, Fault> {
        let (target, mut compiler) = (options.target, Compiler::new(Options { verify: true, ..options.clone() }));
        let mut text = callers::added_to(text);
        for _ in 0..MOST_LEFT_OUT {
            let built = attempt(Stage::Compiler, || match compiler.compile(&text, Emit::CodeObject) {
                Ok(compiled) => Ok(Ok((compiler.read(&text)?, CodeObject::load(&compiled.bytes)?))),
                Err(error) if error.message.starts_with("internal error") => Err(error.into()),
                Err(error) => Ok(Err(error.place)),
            })?;
            let (module, ours) = match built {
                Ok(built) => built,
                Err(place) => {
                    let Some(rest) = place.and_then(|place| callers::without(&text, place.line)) else {
                        break;
                    };
                    text = rest;
                    continue;
                }
            };
            let (processor, lanes) = (target.name(), target.wave_size());
            let flags = format!("-mcpu={processor} -mattr=+wavefrontsize{lanes}");
            let llvms =
                llvm_folder.and_then(|folder| CodeObject::load(&llvms_code_object(folder, &text, &flags)?).ok());
            return Ok(Some(Self { text, module, target, ours, llvms }));
        }
        Ok(None)
    }

    /// The verdict on each kernel.
    pub fn verdicts(&self) -> impl Iterator<Item = Verdict> {
        let floats = Floats::of(&self.module);
        self.module.functions.iter().filter(|f| !f.attributes.is_callable).map(move |kernel| {
            let (mut verdict, floats) = (Verdict::NotRun, floats.reached_from(kernel));
            for launch in launches::made_up(kernel, &self.target, floats.is_approximate) {
                match self.check(launch, floats) {
                    Verdict::NotRun => {}
                    agrees @ Verdict::Agrees(_) => verdict = agrees,
                    finding => return finding,
                }
            }
            verdict
        })
    }

    /// Writes the module as `NAME.ll`, and a launch as `NAME.json` with its arrays.
    pub fn save(&self, launch: &Launch, folder: &Path, name: &str) -> io::Result<()> {
        fs::write(folder.join(format!("{name}.ll")), &self.text)?;
        save_launch(launch, folder, name, |index| format!("{name}.{index}.npy"))
    }

    fn check(&self, launch: Launch, floats: floats::Tolerance) -> Verdict {
        let expected = match attempt(Stage::Interpreter, || Ok(self.interpret(&launch, 0))) {
            Ok(Some(expected)) => expected,
            Ok(None) => return Verdict::NotRun,
            Err(fault) => return Verdict::Differs(launch.into(), fault),
        };
        let compare = |stage, code| attempt(stage, || Ok(self.compare(code, &launch, &expected, floats)?));
        let (ours, llvms) =
            (compare(Stage::OurCode, &self.ours), self.llvms.as_ref().map(|it| compare(Stage::LlvmsCode, it)));
        match (ours, llvms) {
            (Ok(false), _) => Verdict::NotRun,
            (Err(fault), Some(Err(_))) => Verdict::Doubtful(launch.into(), fault),
            (Err(fault), _) | (_, Some(Err(fault))) => Verdict::Differs(launch.into(), fault),
            (_, Some(Ok(true))) => Verdict::Agrees(Agreement::Both),
            _ => Verdict::Agrees(Agreement::Ours),
        }
    }

    fn interpret(&self, launch: &Launch, variation: u8) -> Option<Outcome> {
        interpret_varied(&self.module, &self.target, launch, variation).ok()
    }

    /// Says whether the run shows the code to be right, or else what is wrong with it.
    fn compare(
        &self,
        code: &CodeObject,
        launch: &Launch,
        expected: &Outcome,
        floats: floats::Tolerance,
    ) -> Result<bool, String> {
        let found = code.run(&Launch { instruction_limit: launch.instruction_limit * EXPANSION, ..launch.clone() });
        let needs_spare_stack = || self.interpret(&Launch { stack_bytes: 0, ..launch.clone() }, 0).is_none();
        match &found {
            Ok(found) if found.buffers == expected.buffers => return Ok(true),
            Err(error) if matches!(error.check(), Some(Check::Unsupported | Check::Race)) => return Ok(false),
            Err(Error::CodeObject(cause)) if cause.contains("does not model") => return Ok(false),
            // The interpreter's spare stack hides an access past the end of an array.
            Err(error) if error.check() == Some(Check::Access) && needs_spare_stack() => return Ok(false),
            _ => {}
        }
        let others: Option<Vec<_>> = (1..=VARIATIONS).map(|variation| self.interpret(launch, variation)).collect();
        let Some(others) = others else { return Ok(false) };
        let found = found.map_err(|error| error.to_string())?;
        for (index, pair) in expected.buffers.iter().zip(&found.buffers).enumerate() {
            let (Some(expected), Some(found)) = pair else { continue };
            let varies = |at: usize| {
                others.iter().flat_map(|other| &other.buffers[index]).any(|other| other[at] != expected[at])
            };
            let is_wrong =
                |&at: &usize| expected[at] != found[at] && !varies(at) && !floats.excuses(expected, found, at);
            if let Some(at) = (0..expected.len()).find(is_wrong).map(|at| at & !3) {
                let [expected, found] = [expected, found].map(|bytes| floats::bits(&bytes[at..at + 4]));
                return Err(format!("argument {index} has {found:#x} for {expected:#x} at byte {at}"));
            }
        }
        Ok(true)
    }
}

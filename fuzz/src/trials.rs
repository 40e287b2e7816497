//! Checks the whole compiler: on the emulator, its code for a random [`Program`] must leave what the interpreter does.

use std::path::Path;
use std::{fmt, fs, io};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, TestRunner};
use serde_json::json;
use wavelift::emulator::{Arg, CodeObject, Launch, Scalar, ShaderArg, ShaderLaunch, ShaderObject, interpret};
use wavelift::{Compiler, Emit, OptLevel, Options, PreferAgpr, SgprSpills};

use crate::Random;
use crate::harness::{Agreement, Fault, Stage, attempt, llvms_code_object, llvms_object, save_launch};
use crate::programs::{MACHINES, Machine, Program};

/// A scalar load may fill 16 SGPRs, GFX9 reserves 6, and spills to memory keep back up to 4. Fewer are rightly refused.
const LEAST_SGPRS_WITH_MEMORY: u16 = 26;

/// Enough for the frames of the deepest chain of calls.
const STACK_BYTES: u32 = 32_768;

/// The least budget of each kind of register for a program with calls or matrix products.
const ROOMY: u16 = 48;

/// A program, and how to compile it.
#[derive(Clone, Debug)]
pub struct Trial {
    machine: Machine,
    level: OptLevel,
    budget: Option<Budget>,
    style: u64,
    steps: Vec<u64>,
}

#[derive(Clone, Copy, Debug)]
struct Budget {
    vgprs: u16,
    sgprs: u16,
    spills_to_memory: bool,
    prefers_agprs: bool,
}

impl Trial {
    /// The trial of this seed, with at most `steps` steps.
    pub fn new(seed: u64, steps: usize) -> Self {
        Self::tree(seed, steps).current()
    }

    /// The smallest form of that trial which still `fails`.
    pub fn shrunk(seed: u64, steps: usize, mut fails: impl FnMut(&Self) -> bool) -> Self {
        let mut tree = Self::tree(seed, steps);
        let (mut smallest, mut has_more) = (tree.current(), tree.simplify());
        while has_more {
            let trial = tree.current();
            has_more = if fails(&trial) {
                smallest = trial;
                tree.simplify()
            } else {
                tree.complicate()
            };
        }
        smallest
    }

    fn tree(seed: u64, steps: usize) -> impl ValueTree<Value = Self> {
        let levels = select(&[OptLevel::O1, OptLevel::O1, OptLevel::O1, OptLevel::O0, OptLevel::O2][..]);
        let budget = (select(&[48, 24, 16][..]), select(&[48, 32, 24][..]), any::<bool>(), any::<bool>()).prop_map(
            |(vgprs, sgprs, spills_to_memory, prefers_agprs)| {
                let sgprs = if spills_to_memory { LEAST_SGPRS_WITH_MEMORY.max(sgprs) } else { sgprs };
                Budget { vgprs, sgprs, spills_to_memory, prefers_agprs }
            },
        );
        let (budget, word) = (prop::option::weighted(0.3, budget), || any::<u64>().no_shrink());
        let parts =
            (prop::collection::vec(word(), 0..=steps), select(&MACHINES[..]).no_shrink(), levels, budget, word());
        let trials =
            parts.prop_map(|(steps, machine, level, budget, style)| Self { machine, level, budget, style, steps });
        let mut runner = TestRunner::new_with_rng(Config::default(), Random::new(seed).into());
        trials.new_tree(&mut runner).expect("the strategy rejects nothing")
    }

    /// Runs the trial. With a folder to work in, it also runs the code of `llc-22`.
    pub fn check(&self, llvm_folder: Option<&Path>) -> Result<Agreement, Fault> {
        let (program, options) = (self.program(), self.options());
        let launch = launch(&program);
        let expected = attempt(Stage::Interpreter, || {
            let outcome = interpret(&Compiler::new(options.clone()).read(&program.text)?, &options.target, &launch)?;
            Ok(outcome.buffer::<u8>(0).expect("the first argument is a buffer"))
        })?;
        let compare = |stage, code: &[u8]| {
            attempt(stage, || {
                let found = match program.shader {
                    Some(_) => {
                        ShaderObject::load(code)?.run(&as_shader(&launch))?.buffers.swap_remove(0).map(|it| bytes(&it))
                    }
                    None => CodeObject::load(code)?.run(&launch)?.buffer(0),
                };
                let difference = program.difference(&expected, &found.expect("the first argument is a buffer"));
                difference.map_or(Ok(()), |difference| Err(difference.into()))
            })
        };
        let (text, emit) =
            program.shader.as_ref().map_or((&program.text, Emit::CodeObject), |text| (text, Emit::Object));
        let ours = attempt(Stage::Compiler, || Ok(Compiler::new(options).compile(text, emit)?))?;
        compare(Stage::OurCode, &ours.bytes)?;
        let llvm = if emit == Emit::Object { llvms_object } else { llvms_code_object };
        let flags = format!("-mcpu={} -mattr={}", self.machine.processor, self.machine.features);
        match llvm_folder.and_then(|folder| llvm(folder, text, &flags)) {
            Some(code) => compare(Stage::LlvmsCode, &code).map(|()| Agreement::Both),
            None => Ok(Agreement::Ours),
        }
    }

    /// Writes `NAME.ll`, whose first line says how to compile it, its launch `NAME.json`, and the `input.npy` of that.
    /// If it is compiled as a shader, that form is `NAME.shader.ll`, with a launch of its own.
    pub fn save(&self, folder: &Path, name: &str) -> io::Result<()> {
        let program = self.program();
        let launch = launch(&program);
        if let Some(text) = &program.shader {
            let ShaderLaunch { shader, wave_size, scalars, .. } = as_shader(&launch);
            let entry = |arg: &ShaderArg| match arg {
                ShaderArg::Buffer(dwords) => json!({"buffer": dwords}),
                ShaderArg::Dword(dword) => json!({"dword": dword}),
                _ => unreachable!("programs take only pointers and numbers"),
            };
            let launch =
                json!({"shader": shader, "wave_size": wave_size, "scalars": Vec::from_iter(scalars.iter().map(entry))});
            fs::write(folder.join(format!("{name}.shader.ll")), format!("; {self}\n{text}"))?;
            fs::write(folder.join(format!("{name}.shader.json")), format!("{launch}\n"))?;
        }
        fs::write(folder.join(format!("{name}.ll")), format!("; {self}\n{}", program.text))?;
        save_launch(&launch, folder, name, |_| "input.npy".into())
    }

    fn program(&self) -> Program {
        Program::new(self.machine, self.style, &self.steps)
    }

    fn budget(&self) -> Option<Budget> {
        let roomy = |budget| Budget { vgprs: ROOMY, sgprs: ROOMY, ..budget };
        self.budget.map(|budget| if self.program().has_many_operands { roomy(budget) } else { budget })
    }

    fn options(&self) -> Options {
        let plain = Options { level: self.level, verify: true, ..Options::new(self.machine.target()) };
        let Some(budget) = self.budget() else { return plain };
        Options {
            max_vgprs: Some(budget.vgprs),
            max_sgprs: Some(budget.sgprs),
            spill_sgprs_to: if budget.spills_to_memory { SgprSpills::Memory } else { SgprSpills::Lanes },
            prefer_agpr: if budget.prefers_agprs { PreferAgpr::Always } else { PreferAgpr::Auto },
            ..plain
        }
    }
}

/// The flags of `wavelift compile`.
impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "--mcpu {} --mattr={} -{:?} --verify", self.machine.processor, self.machine.features, self.level)?;
        let Some(Budget { vgprs, sgprs, spills_to_memory, prefers_agprs }) = self.budget() else { return Ok(()) };
        let spills = if spills_to_memory { " --spill-sgprs-to memory" } else { "" };
        let agprs = if prefers_agprs { " --prefer-agpr always" } else { "" };
        write!(f, " --max-vgprs {vgprs} --max-sgprs {sgprs}{spills}{agprs}")
    }
}

fn launch(program: &Program) -> Launch {
    let launch = Launch { stack_bytes: STACK_BYTES, ..Launch::new("random", program.grid, program.block) };
    launch
        .arg(Arg::zeros(program.output_bytes()))
        .arg(Arg::Buffer(Program::input()))
        .arg(program.scalars.0)
        .arg(program.scalars.1)
}

/// The same arguments in SGPRs.
fn as_shader(launch: &Launch) -> ShaderLaunch {
    let scalars = launch.args.iter().flat_map(|arg| match arg {
        Arg::Buffer(bytes) => vec![ShaderArg::Buffer(u32::from_bytes(bytes))],
        Arg::Value(bytes) => u32::from_bytes(bytes).into_iter().map(ShaderArg::Dword).collect(),
        Arg::Null => vec![ShaderArg::Dword(0); 2],
    });
    ShaderLaunch { wave_size: Some(launch.block[0]), scalars: scalars.collect(), ..ShaderLaunch::new("random") }
}

fn bytes(dwords: &[u32]) -> Vec<u8> {
    dwords.iter().flat_map(|dword| dword.to_le_bytes()).collect()
}

//! Checks register allocation through the whole compiler: AGPRs, spills around EXEC, budgets and occupancy.

mod agprs;
mod budgets;
mod spills;

use wavelift::emulator::{Arg, CodeObject, Launch, interpret};
use wavelift::ir::Function;
use wavelift::{Compiled, Compiler, Emit, Options, Target};

pub fn options(processor: &str) -> Options {
    Options { verify: true, ..Options::new(Target::parse(processor).unwrap()) }
}

#[track_caller]
pub fn compile(text: &str, options: Options) -> Compiled {
    Compiler::new(options).compile(text, Emit::CodeObject).unwrap_or_else(|error| panic!("{error}"))
}

/// The last function of a module.
pub fn kernel(compiled: &Compiled) -> &Function {
    compiled.module.functions.last().unwrap()
}

/// A kernel `k` that takes a buffer `%data` and an i32 `%n`. Its body has `%id`, and `%own` points to its 4 bytes.
pub fn kernel_text(attributes: &str, body: &str) -> String {
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %data, i32 %n) {attributes} {{
        entry:
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %own = getelementptr i32, ptr addrspace(1) %data, i32 %id
          {body}
          ret void
        }}"
    )
}

/// Lines that stand `count` times, with `#` for the number of each time and `@@` for the next number.
pub fn repeat(count: usize, lines: &str) -> String {
    (0..count)
        .map(|index| lines.replace('#', &index.to_string()).replace("@@", &(index + 1).to_string()) + "\n")
        .collect()
}

/// A launch of a [`kernel_text`] on a buffer of small floats.
pub fn launch(workitems: u32, n: u32) -> Launch {
    let data: Vec<f32> = (0..1 << 15).map(|index| (index * 7 % 5) as f32).collect();
    Launch::new("k", [1; 3], [workitems, 1, 1]).arg(Arg::buffer(&data)).arg(n)
}

#[track_caller]
pub fn run(compiled: &Compiled, launch: &Launch) -> Vec<u32> {
    let outcome = CodeObject::load(&compiled.bytes).and_then(|code| code.run(launch));
    outcome.unwrap_or_else(|error| panic!("{error}")).buffer(0).unwrap()
}

/// What the interpreter leaves in the buffer.
pub fn expected(text: &str, launch: &Launch) -> Vec<u32> {
    let options = options("gfx942");
    let module = Compiler::new(options.clone()).read(text).unwrap();
    interpret(&module, &options.target, launch).unwrap().buffer(0).unwrap()
}

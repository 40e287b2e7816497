//! Checks the whole compiler: its code must leave on the emulator what the IR leaves on the interpreter.

use wavelift::emulator::{Arg, CodeObject, Launch, interpret};
use wavelift::ir::Module;
use wavelift::{Compiler, Emit, OptLevel, Options, Target};
use wavelift_fuzz::kernels::{RESULTS, random_kernel};

/// A full wave and a part of one.
const WORKITEMS: u32 = 70;

#[test]
fn compiled_control_flow_agrees_with_the_interpreter() {
    let target = Target::parse("gfx942").unwrap();
    let mut compilers = [OptLevel::O0, OptLevel::O1, OptLevel::O1, OptLevel::O1, OptLevel::O2]
        .map(|level| Compiler::new(Options { level, verify: true, ..Options::new(target) }));
    let faults = (0..crate::cases(300)).filter_map(|seed| {
        let module = Module { functions: vec![random_kernel(seed, 2 + seed as usize % 24)], ..Module::default() };
        let fault = compare(&mut compilers[seed as usize % 5], &module, seed as u32).err()?;
        let path = format!("{}/random-{seed}.wl", env!("CARGO_TARGET_TMPDIR"));
        std::fs::write(&path, module.to_string()).unwrap();
        Some(format!("{path}: {fault}"))
    });
    let faults: Vec<_> = faults.take(20).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn compare(compiler: &mut Compiler, module: &Module, input: u32) -> Result<(), Box<dyn std::error::Error>> {
    let code = CodeObject::load(&compiler.compile_module(module.clone(), Emit::CodeObject)?.bytes)?;
    let results = Arg::zeros(WORKITEMS as usize * RESULTS * size_of::<u32>());
    let launch = Launch::new("random", [1; 3], [WORKITEMS, 1, 1]).arg(results).arg(input);
    let agree = code.run(&launch)?.buffers == interpret(module, &code.target(), &launch)?.buffers;
    if agree { Ok(()) } else { Err("the results differ".into()) }
}

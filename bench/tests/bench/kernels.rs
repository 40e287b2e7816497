//! The benchmark's kernels give their expected results: as read, and as compiled at each level.

use std::error::Error;

use wavelift::emulator::{CodeObject, Launch, LaunchFile, Outcome, interpret};
use wavelift::{Compiler, Emit, OptLevel, Options};
use wavelift_bench::{Kernel, PROCESSOR};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn check_all(level: OptLevel, run: fn(&mut Compiler, &str, &Launch) -> Result<Outcome>) {
    let mut compiler = Compiler::new(Options { level, verify: true, ..Options::new(PROCESSOR.parse().unwrap()) });
    let mut check = |kernel: &Kernel| -> Result<()> {
        let LaunchFile { launch, expectations } = LaunchFile::read(&kernel.launch)?;
        assert!(!expectations.is_empty(), "{} checks nothing", kernel.name);
        let outcome = run(&mut compiler, &kernel.text, &launch)?;
        Ok(expectations.iter().try_for_each(|expectation| expectation.check(&outcome))?)
    };
    let kernels = Kernel::all().unwrap();
    let failures: Vec<_> =
        kernels.iter().filter_map(|kernel| Some(format!("{}: {}", kernel.name, check(kernel).err()?))).collect();
    assert!(!kernels.is_empty() && failures.is_empty(), "{}", failures.join("\n"));
}

fn emulate(compiler: &mut Compiler, text: &str, launch: &Launch) -> Result<Outcome> {
    Ok(CodeObject::load(&compiler.compile(text, Emit::CodeObject)?.bytes)?.run(launch)?)
}

#[test]
fn interpreted() {
    check_all(OptLevel::O0, |compiler, text, launch| Ok(interpret(&compiler.read(text)?, &"gfx942".parse()?, launch)?));
}

#[test]
fn compiled_at_o0() {
    check_all(OptLevel::O0, emulate);
}

#[test]
fn compiled_at_o1() {
    check_all(OptLevel::O1, emulate);
}

#[test]
fn compiled_at_o2() {
    check_all(OptLevel::O2, emulate);
}

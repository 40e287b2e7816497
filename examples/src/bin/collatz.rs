//! Builds a kernel, compiles it in this process, runs it on the emulator and checks the result:
//! `cargo run -p wavelift-examples --bin collatz`.

use std::error::Error;

use wavelift::ir::{AddressSpace, Axis, Builder, Module, Type};
use wavelift::launch::{Arg, Device, Launch};
use wavelift::{Compiler, Emit, Options};

const WORKGROUP_SIZE: u32 = 64;
const COUNT: u32 = 1000;

/// `steps[i]` becomes the number of Collatz steps from `i + 1` down to 1. Lanes leave the loop at different times.
fn collatz(module: &mut Module) -> wavelift::ir::Result<()> {
    let mut b = Builder::new(module, "collatz");
    b.attributes().max_workgroup_size = WORKGROUP_SIZE;
    let out = b.argument("steps", Type::pointer(AddressSpace::GLOBAL));
    let count = b.argument("count", Type::I32);
    let [zero, one, three] = [0, 1, 3].map(|value| b.i32(value));

    let index = b.global_id(Axis::X);
    let in_range = b.ult(index, count);
    b.if_then(in_range, |b| {
        let start = b.iadd(index, one);
        let (number, steps) = (b.variable(start), b.variable(zero));
        let goes_on = |b: &mut Builder| {
            let n = b.get(number);
            b.ne(n, one)
        };
        b.while_loop(goes_on, |b| {
            let n = b.get(number);
            let (is_odd, tripled, halved) = (b.trunc(Type::I1, n), b.imul(n, three), b.lshr(n, one));
            let grown = b.iadd(tripled, one);
            let next = b.select(is_odd, grown, halved);
            b.set(number, next);
            b.update(steps, |b, steps| b.iadd(steps, one));
        });
        let steps = b.get(steps);
        b.store_element(steps, out, index);
    });
    b.finish()
}

fn steps_on_the_host(start: u32) -> u32 {
    let next = |&n: &u32| (n != 1).then(|| if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    std::iter::successors(Some(start), next).count() as u32 - 1
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut module = Module::default();
    collatz(&mut module)?;
    let compiled = Compiler::new(Options::new("gfx942".parse()?)).compile_module(module, Emit::CodeObject)?;
    let report = compiled.kernel("collatz").ok_or("the kernel is missing")?.report;
    println!("a code object of {} bytes, using {} VGPRs", compiled.bytes.len(), report.vgprs);

    let launch = Launch::new("collatz", [COUNT.div_ceil(WORKGROUP_SIZE), 1, 1], [WORKGROUP_SIZE, 1, 1]);
    let launch = launch.arg(Arg::zeros(4 * COUNT as usize)).arg(COUNT);
    let outcome = Device::emulator().load(&compiled.bytes)?.run(&launch)?;
    assert_eq!(outcome.buffer(0), Some((1..=COUNT).map(steps_on_the_host).collect()));
    println!("all {COUNT} results on the emulator match the host's");
    Ok(())
}

#[test]
fn gives_the_right_results() {
    main().unwrap();
}

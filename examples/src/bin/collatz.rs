//! Builds a kernel, compiles it in this process, runs it on the emulator and checks the result:
//! `cargo run -p wavelift-examples --bin collatz`.

use std::error::Error;

use wavelift::emulator::{Arg, CodeObject, Launch};
use wavelift::ir::{AddressSpace, Axis, Builder, Module, Type};
use wavelift::{Compiler, Emit, Options};

const WORKGROUP_SIZE: u32 = 64;
const COUNT: u32 = 1000;

/// `steps[i]` becomes the number of Collatz steps from `i + 1` down to 1. Lanes leave the loop at different times.
fn collatz(module: &mut Module) -> wavelift::ir::Result<()> {
    let mut b = Builder::new(module, "collatz");
    b.attributes().max_workgroup_size = WORKGROUP_SIZE;
    let out = b.argument("steps", Type::pointer(AddressSpace::GLOBAL));
    let count = b.argument("count", Type::I32);
    let [zero, one, three, size] = [0, 1, 3, WORKGROUP_SIZE as i32].map(|value| b.i32(value));

    let (group, lane) = (b.workgroup_id(Axis::X), b.workitem_id(Axis::X));
    let first = b.imul(group, size);
    let index = b.iadd(first, lane);
    let in_range = b.ult(index, count);
    b.if_then(in_range, |b| {
        let start = b.iadd(index, one);
        let (number, steps) = (b.variable(start), b.variable(zero));
        let goes_on = |b: &mut Builder| {
            let n = b.get(number);
            b.ne(n, one)
        };
        b.while_loop(goes_on, |b| {
            let (n, so_far) = (b.get(number), b.get(steps));
            let (is_odd, tripled, halved) = (b.trunc(Type::I1, n), b.imul(n, three), b.lshr(n, one));
            let grown = b.iadd(tripled, one);
            let (next, more) = (b.select(is_odd, grown, halved), b.iadd(so_far, one));
            b.set(number, next);
            b.set(steps, more);
        });
        let (steps, address) = (b.get(steps), b.element(out, Type::I32, index));
        b.store(steps, address);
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
    println!(
        "a code object of {} bytes, using {} VGPRs",
        compiled.bytes.len(),
        compiled.module.functions[0].resources.vgprs
    );

    let launch = Launch::new("collatz", [COUNT.div_ceil(WORKGROUP_SIZE), 1, 1], [WORKGROUP_SIZE, 1, 1]);
    let outcome = CodeObject::load(&compiled.bytes)?.run(&launch.arg(Arg::zeros(4 * COUNT as usize)).arg(COUNT))?;
    assert_eq!(outcome.buffer(0), Some((1..=COUNT).map(steps_on_the_host).collect()));
    println!("all {COUNT} results on the emulator match the host's");
    Ok(())
}

#[test]
fn gives_the_right_results() {
    main().unwrap();
}

//! Times each way into the compiler: text, the builder, specialising, and the C library.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use wavelift::emulator::{CodeObject, LaunchFile};
use wavelift::ir::{AddressSpace, Axis, Builder, Function, Module, Type};
use wavelift::{Compiler, Constant, Emit, Options};
use wavelift_bench::{Kernel, PROCESSOR, geometric_mean};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The kernels in a large module, or in a batch.
const MANY: usize = 100;
/// The most runs of one launch, which takes far longer than a compile.
const EMULATOR_RUNS: u32 = 5;

/// Prints the median of `runs` runs of each.
pub fn report(runs: u32) -> Result<()> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let kernel = folder.join("kernels/clang-saxpy/kernel.ll");
    let (text, mut compiler) = (std::fs::read_to_string(&kernel)?, Compiler::new(Options::new(PROCESSOR.parse()?)));
    let (module, unit_strides) = (compiler.read(&text)?, [Constant::new(3, 1), Constant::new(5, 1)]);
    let show = |name: &str, times: &mut dyn Iterator<Item = Duration>| {
        let mut times: Vec<_> = times.collect();
        times.sort();
        println!("{name:54}{:8.1}", times[times.len() / 2].as_secs_f64() * 1e6);
    };
    let mut time = |name, work: &dyn Fn(&mut Compiler) -> wavelift::Result<()>| -> Result<()> {
        let once = |_| {
            let start = Instant::now();
            work(&mut compiler).map(|()| start.elapsed())
        };
        show(name, &mut (0..runs).map(once).collect::<wavelift::Result<Vec<_>>>()?.into_iter());
        Ok(())
    };
    println!("microseconds");
    time("clang's saxpy, from text", &|it| it.compile(&text, Emit::CodeObject).map(drop))?;
    time("  specialised on its strides, from a module", &|it| {
        it.specialize(&module, "saxpy", &unit_strides, Emit::CodeObject).map(drop)
    })?;
    time("a plain saxpy, built", &|_| Ok(saxpy().map(drop)?))?;
    time("  built and compiled", &|it| it.compile_module(saxpy()?, Emit::CodeObject).map(drop))?;
    let many = many_kernels(&module);
    time("a module of 100 saxpys, copied and compiled", &|it| {
        it.compile_module(many.clone(), Emit::CodeObject).map(drop)
    })?;
    let (options, cores) = (Options::new(PROCESSOR.parse()?), thread::available_parallelism()?.get());
    let batch = |count| {
        let mut compiler = Compiler::new(options.clone());
        (0..count).try_for_each(|_| compiler.compile(&text, Emit::CodeObject).map(|it| compiler.recycle(it)))
    };
    time("100 saxpys from text, on one thread", &|_| batch(MANY))?;
    time("  on every core", &|_| {
        thread::scope(|scope| {
            let threads: Vec<_> = (0..cores).map(|_| scope.spawn(|| batch(MANY.div_ceil(cores)))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().expect("compiling does not panic"))
        })
    })?;

    // The C program times itself, in a new process for each run.
    let program = std::env::current_exe()?.with_file_name("wavelift-bench-c");
    let library = program.with_file_name(libloading::library_filename("wavelift_c"));
    let mut cc = Command::new("cc");
    cc.arg(folder.join("src/interfaces.c")).arg("-I").arg(folder.join("../bindings/c/include"));
    if !library.exists() || !cc.args(["-O2", "-ldl", "-o"]).arg(&program).status()?.success() {
        return Err("timing the C library needs `cc`, and `cargo build --release -p wavelift-c` first".into());
    }
    let run = |_| -> Result<Vec<Duration>> {
        let output = Command::new(&program).arg(&library).arg(&kernel).arg(PROCESSOR).output()?;
        let times = str::from_utf8(&output.stdout)?.split_whitespace().map(|it| Ok(Duration::from_nanos(it.parse()?)));
        if output.status.success() { times.collect() } else { Err("the C program has failed".into()) }
    };
    let processes = (0..runs).map(run).collect::<Result<Vec<_>>>()?;
    let names = ["the C library, loaded", "  clang's saxpy, as the first compile of a process", "  the same, warm"];
    for (index, name) in names.into_iter().enumerate() {
        show(name, &mut processes.iter().map(|times| times[index]));
    }

    println!("millions of wave instructions a second, on the emulator");
    for (name, copies) in [("each kernel's own launch, with its set-up", 1), ("  with its grid 64 times over", 64)] {
        println!("{name:54}{:8.1}", emulator_speed(&mut compiler, copies, runs.min(EMULATOR_RUNS))? / 1e6);
    }
    Ok(())
}

/// The first kernel of `module`, many times over.
fn many_kernels(module: &Module) -> Module {
    let copy = |index| Function { name: format!("kernel{index}"), ..module.functions[0].clone() };
    Module { functions: (0..MANY).map(copy).collect(), ..module.clone() }
}

/// Instructions a second, as the geometric mean over the kernels. No kernel looks at its workgroup's z, so `copies` of
/// its grid along that axis repeat its work.
fn emulator_speed(compiler: &mut Compiler, copies: u32, runs: u32) -> Result<f64> {
    let speed = |kernel: &Kernel| {
        let code = CodeObject::load(&compiler.compile(&kernel.text, Emit::CodeObject)?.bytes)?;
        let mut launch = LaunchFile::read(&kernel.launch)?.launch;
        launch.grid[2] *= copies;
        let once = |_| {
            let start = Instant::now();
            Ok(code.run(&launch)?.stats.instructions as f64 / start.elapsed().as_secs_f64())
        };
        let mut speeds = (0..runs).map(once).collect::<Result<Vec<_>>>()?;
        speeds.sort_by(f64::total_cmp);
        Ok(speeds[speeds.len() / 2])
    };
    Ok(geometric_mean(Kernel::all()?.iter().map(speed).collect::<Result<Vec<_>>>()?.into_iter()))
}

fn saxpy() -> wavelift::ir::Result<Module> {
    let mut module = Module::default();
    let mut b = Builder::new(&mut module, "saxpy");
    let (n, a) = (b.argument("n", Type::I32), b.argument("a", Type::F32));
    let [x, y] = ["x", "y"].map(|name| b.argument(name, Type::pointer(AddressSpace::GLOBAL)));
    let (first, stride) = (b.global_id(Axis::X), b.grid_size(Axis::X));
    b.for_range(first, n, stride, |b, index| {
        let [own_x, own_y] = [x, y].map(|array| b.load_element(array, Type::F32, index));
        let sum = b.fma(a, own_x, own_y);
        b.store_element(sum, y, index);
    });
    b.finish().map(|()| module)
}

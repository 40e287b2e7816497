//! Checks functions, calls and global variables on the emulator, alone and linked with LLVM's code.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use wavelift::emulator::{Arg, CodeObject, Launch};
use wavelift::{Compiler, Emit, OptLevel, Options, Stage, Target};

const CALLER: &str = include_str!("calls/caller.ll");
const CALLEES: &str = include_str!("calls/callees.ll");
/// Those whose stack is the standard one.
const ARCHITECTED: [&str; 4] = ["gfx942", "gfx950", "gfx1100", "gfx1200"];
/// Two workgroups of 35 by 2.
const WORKITEMS: u32 = 140;

fn options(processor: &str) -> Options {
    Options { verify: true, ..Options::new(Target::parse(processor).unwrap()) }
}

fn compile(text: &str, options: Options, emit: Emit) -> Vec<u8> {
    Compiler::new(options).compile(text, emit).unwrap_or_else(|error| panic!("{error}")).bytes
}

/// Both files as one module.
fn whole() -> String {
    let own = CALLER.lines().filter(|line| !line.starts_with("declare") && !line.contains("= external"));
    own.chain([CALLEES]).collect::<Vec<_>>().join("\n")
}

fn results(code: &[u8], launch: Launch, dwords: u32, case: &str) -> Vec<u32> {
    let launch = launch.arg(Arg::zeros(4 * dwords as usize));
    let outcome = CodeObject::load(code).and_then(|code| code.run(&launch));
    outcome.unwrap_or_else(|error| panic!("{case}: {error}")).buffer(0).unwrap()
}

fn check_caller(code: &[u8], case: &str) {
    let expected = (0..WORKITEMS).flat_map(|id| {
        let (digit, is_odd) = (id % 7, id % 2 == 1);
        let fibonacci = [0, 1, 1, 2, 3, 5, 8][digit as usize];
        let chosen = [2 * digit, digit * digit, fibonacci][id as usize % 3];
        let (first, byte) = if is_odd { (fibonacci, id as i8 as u32) } else { (id, 200) };
        [first, chosen, byte, id + 3, 0xff_ffff, 2 * id + digit + 2005, 2 * digit + id, 35]
    });
    let found = results(code, Launch::new("caller", [1, 2, 1], [35, 2, 1]), 8 * WORKITEMS, case);
    assert_eq!(found, expected.collect::<Vec<_>>(), "{case}");
}

#[test]
fn calls_within_a_module_give_the_right_results() {
    for processor in ARCHITECTED {
        for level in [OptLevel::O0, OptLevel::O1, OptLevel::O2] {
            check_caller(&compile(&whole(), Options { level, ..options(processor) }, Emit::CodeObject), processor);
        }
    }
    let internal = whole().replace("define i32", "define hidden i32").replace("define [", "define internal [");
    for processor in ["gfx900", "gfx90a"] {
        check_caller(&compile(&internal, options(processor), Emit::CodeObject), processor);
    }
}

#[test]
fn the_text_of_every_stage_compiles_to_code_that_works() {
    for (stop_after, name) in Stage::ALL {
        let text = compile(&whole(), Options { stop_after, ..options("gfx942") }, Emit::Ir);
        check_caller(&compile(str::from_utf8(&text).unwrap(), options("gfx942"), Emit::CodeObject), name);
    }
}

/// A function that keeps `COUNT` vector and as many scalar values over a call that only some lanes make.
fn crowded_function(name: &str, callee: &str) -> String {
    let (mut before, mut after) = (String::new(), String::new());
    for n in 0..COUNT {
        let _ = writeln!(before, "%a{n} = add i32 %x, {n}\nstore volatile i32 %a{n}, ptr addrspace(5) %slot");
        let _ = writeln!(before, "%v{n} = load volatile i32, ptr addrspace(5) %slot");
        let _ = writeln!(before, "%s{n} = call i32 @llvm.amdgcn.readfirstlane(i32 {n})");
        let _ = writeln!(after, "%t{n} = add i32 %r{n}, %v{n}\n%r{} = xor i32 %t{n}, %s{n}", n + 1);
    }
    format!(
        "define internal i32 @{name}(i32 %x) {{\nentry:\n%slot = alloca i32, addrspace(5)\n{before}%odd = trunc i32 %x to i1\n\
         br i1 %odd, label %call, label %join\ncall:\n%half = lshr i32 %x, 1\n%y = call i32 @{callee}(i32 %half)\nbr label %join\n\
         join:\n%r0 = phi i32 [%y, %call], [0, %entry]\n{after}ret i32 %r{COUNT}\n}}\n"
    )
}

/// More than the registers that a call preserves.
const COUNT: u32 = 70;

#[test]
fn values_outlive_calls_in_saved_registers_and_on_the_stack() {
    let ends = "@shared = addrspace(3) global i32 poison\n@own = addrspace(3) global i32 poison\n\
        define internal i32 @leaf(i32 %x) {\n%y = load i32, ptr addrspace(3) @shared\n%r = add i32 %x, %y\nret i32 %r\n}\n\
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {\nstore i32 9, ptr addrspace(3) @shared\n\
        store volatile i32 1, ptr addrspace(3) @own\n%id = call i32 @llvm.amdgcn.workitem.id.x()\n\
        %r = call i32 @outer(i32 %id)\n%p = getelementptr i32, ptr addrspace(1) %out, i32 %id\n\
        store i32 %r, ptr addrspace(1) %p\nret void\n}\n";
    let text = [ends, &crowded_function("outer", "inner"), &crowded_function("inner", "leaf")].concat();
    let model = |x: u32, callee: &dyn Fn(u32) -> u32| {
        (0..COUNT).fold(if x % 2 == 1 { callee(x / 2) } else { 0 }, |r, n| (r + x + n) ^ n)
    };
    let expected: Vec<_> = (0..32).map(|id| model(id, &|x| model(x, &|x| x + 9))).collect();
    for processor in ARCHITECTED.into_iter().chain(["gfx900", "gfx90a"]) {
        let code = compile(&text, options(processor), Emit::CodeObject);
        // The kernel's own figure for its stack must be enough.
        let launch = Launch { stack_bytes: 0, ..Launch::new("k", [1; 3], [32, 1, 1]) };
        assert_eq!(results(&code, launch, 32, processor), expected, "{processor}");
    }
}

#[test]
fn a_function_finds_dynamic_lds_after_the_kernels_own() {
    let text = "@own = addrspace(3) global i32 poison\n@dynamic = external addrspace(3) global [0 x i32]\n\
        define internal void @fill() {\nstore i32 20, ptr addrspace(3) @dynamic\nret void\n}\n\
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {\nstore i32 1, ptr addrspace(3) @own\ncall void @fill()\n\
        %a = load i32, ptr addrspace(3) @own\n%b = load i32, ptr addrspace(3) @dynamic\n%r = add i32 %a, %b\n\
        store i32 %r, ptr addrspace(1) %out\nret void\n}\n";
    let launch = Launch { shared_bytes: 4, ..Launch::new("k", [1; 3], [1; 3]) };
    assert_eq!(results(&compile(text, options("gfx942"), Emit::CodeObject), launch, 1, "gfx942"), [21]);
}

#[test]
fn what_cannot_be_linked_is_refused_by_name() {
    let refusal =
        |text, processor, emit| Compiler::new(options(processor)).compile(text, emit).unwrap_err().to_string();
    assert!(refusal(CALLER, "gfx942", Emit::CodeObject).contains("the function `position` is not defined"));
    assert!(refusal(CALLEES, "gfx90a", Emit::Object).contains("`fibonacci` shares a stack with other modules"));
}

fn tool(directory: &Path, command: &str) {
    let mut words = command.split(' ');
    let output = Command::new(words.next().unwrap()).args(words).current_dir(directory).output().unwrap();
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "needs llc-22, llvm-mc-22 and ld.lld-22"]
fn objects_and_listings_link_with_llvms() {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("calls");
    std::fs::create_dir_all(&directory).unwrap();
    let write = |name: String, bytes: &[u8]| std::fs::write(directory.join(name), bytes).unwrap();
    for processor in ARCHITECTED {
        for (name, text) in [("caller", CALLER), ("callees", CALLEES)] {
            write(format!("{name}.ll"), text.as_bytes());
            write(format!("{name}.ours.o"), &compile(text, options(processor), Emit::Object));
            write(format!("{name}.s"), &compile(text, options(processor), Emit::Assembly));
            let flags = format!("-mcpu={processor} -filetype=obj");
            tool(&directory, &format!("llc-22 -mtriple=amdgcn-amd-amdhsa {flags} {name}.ll -o {name}.llvm.o"));
            tool(&directory, &format!("llvm-mc-22 -triple=amdgcn-amd-amdhsa {flags} {name}.s -o {name}.listed.o"));
        }
        for (caller, callees) in [("ours", "llvm"), ("llvm", "ours"), ("ours", "ours"), ("listed", "listed")] {
            tool(&directory, &format!("ld.lld-22 -shared caller.{caller}.o callees.{callees}.o -o linked"));
            check_caller(
                &std::fs::read(directory.join("linked")).unwrap(),
                &format!("{processor}: {caller} calls {callees}"),
            );
        }
    }
}

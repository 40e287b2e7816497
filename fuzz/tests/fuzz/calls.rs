//! Checks functions, calls and global variables on the emulator, alone and linked with LLVM's code.

use std::fmt::Write;
use std::path::Path;
use std::process::Command;

use wavelift::emulator::{Arg, CodeObject, Launch, interpret};
use wavelift::{Compiler, Emit, OptLevel, Options, Stage, Target};

const CALLER: &str = include_str!("calls/caller.ll");
const CALLEES: &str = include_str!("calls/callees.ll");
const PROCESSORS: [&str; 6] = ["gfx900", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1200"];
/// Two workgroups of 35 by 2.
const WORKITEMS: u32 = 140;

fn options(processor: &str) -> Options {
    Options { verify: true, ..Options::new(Target::parse(processor).unwrap()) }
}

fn compile(text: &str, options: Options, emit: Emit) -> Vec<u8> {
    Compiler::new(options).compile(text, emit).unwrap_or_else(|error| panic!("{error}")).bytes
}

/// Both files as one module, in which nothing is inlined.
fn whole() -> String {
    let own = CALLER.lines().filter(|line| !line.starts_with("declare") && !line.contains("= external"));
    let marked = |line: &str| match line.strip_suffix(" {") {
        Some(head) if head.starts_with("define") => format!("{head} noinline {{\n"),
        _ => format!("{line}\n"),
    };
    own.chain(CALLEES.lines()).map(marked).collect()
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
    assert_eq!(results(code, stacks_launch(), 4 * STACKS, case), expected_of_stacks(), "{case}");
}

/// The work-items of the second kernel.
const STACKS: u32 = 70;

fn stacks_launch() -> Launch {
    Launch::new("stacks", [1; 3], [STACKS, 1, 1])
}

fn expected_of_stacks() -> Vec<u32> {
    let launched = 0x1_0000 + 3 + 40;
    (0..STACKS).flat_map(|id| [launched, 504_321 + id - launched, (0..=id % 5).sum(), 1248 + id]).collect()
}

#[test]
fn the_interpreter_grows_stacks_and_passes_unnamed_arguments() {
    for processor in ["gfx900", "gfx1200"] {
        let (module, target) = (Compiler::new(options(processor)).read(&whole()).unwrap(), options(processor).target);
        let outcome = interpret(&module, &target, &stacks_launch().arg(Arg::zeros(16 * STACKS as usize))).unwrap();
        assert_eq!(outcome.buffer::<u32>(0).unwrap(), expected_of_stacks());
    }
}

#[test]
fn version_4_brings_its_own_stack() {
    let flags = "!llvm.module.flags = !{!1}\n!1 = !{i32 1, !\"amdhsa_code_object_version\", i32 400}";
    let code = compile(&(whole() + flags), options("gfx900"), Emit::CodeObject);
    assert_eq!(
        results(&code, Launch { stack_bytes: 0, ..stacks_launch() }, 4 * STACKS, "gfx900"),
        expected_of_stacks()
    );
}

#[test]
fn a_kernel_lists_the_services_that_it_does_not_disclaim() {
    let text =
        CALLER.replace("@caller(ptr addrspace(1) %out)", "@caller(ptr addrspace(1) %out) \"amdgpu-no-heap-ptr\"");
    let listing = String::from_utf8(compile(&text, options("gfx942"), Emit::Assembly)).unwrap();
    assert_eq!(["hidden_hostcall_buffer", "hidden_heap_v1"].map(|kind| listing.matches(kind).count()), [2, 1]);
}

#[test]
fn a_function_knows_its_return_address_and_aligns_what_it_is_given() {
    let text = "define internal i32 @f(i32 %x, ptr addrspace(5) byval(i32) align 256 %copy, ...) alwaysinline {\n\
        %list = alloca ptr, addrspace(5)\ncall void @llvm.va_start.p5(ptr addrspace(5) %list)\n\
        %skipped = va_arg ptr addrspace(5) %list, i16\n%unnamed = va_arg ptr addrspace(5) %list, i32\n\
        %back = call ptr @llvm.returnaddress(i32 0)\n%target = load i32, ptr %back\n%outer = call ptr @llvm.returnaddress(i32 1)\n\
        %none = ptrtoint ptr %outer to i32\n%address = ptrtoint ptr addrspace(5) %copy to i32\n%off = urem i32 %address, 256\n\
        %given = load i32, ptr addrspace(5) %copy\n%code = icmp ne i32 %target, 0\n%a = select i1 %code, i32 %given, i32 0\n\
        %b = add i32 %a, %off\n%c = add i32 %b, %none\n%r = add i32 %c, %unnamed\nret i32 %r\n}\n\
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {\n%slot = alloca i32, align 256, addrspace(5)\n\
        store i32 7, ptr addrspace(5) %slot\n\
        %r = call i32 (i32, ptr addrspace(5), ...) @f(i32 0, ptr addrspace(5) byval(i32) align 256 %slot, i16 1, i32 30)\n\
        store i32 %r, ptr addrspace(1) %out\nret void\n}\n";
    for processor in PROCESSORS {
        let code = compile(text, options(processor), Emit::CodeObject);
        assert_eq!(results(&code, Launch::new("k", [1; 3], [1; 3]), 1, processor), [37]);
    }
}

#[test]
fn leading_arguments_are_preloaded_as_far_as_there_is_room() {
    let text = "define amdgpu_kernel void @k(ptr addrspace(1) inreg %out, i8 inreg %a, i16 inreg %b, <16 x i32> inreg %c) {\n\
        %x = zext i8 %a to i32\n%y = zext i16 %b to i32\n%z = extractelement <16 x i32> %c, i32 15\n%s = add i32 %x, %y\n\
        %r = add i32 %s, %z\nstore i32 %r, ptr addrspace(1) %out\nret void\n}\n";
    let values = [vec![1], 20_u16.to_le_bytes().into(), [300_u32.to_le_bytes(); 16].concat()];
    let launch =
        values.into_iter().map(Arg::Value).fold(Launch::new("k", [1; 3], [1; 3]).arg(Arg::zeros(4)), Launch::arg);
    for processor in PROCESSORS {
        let listing = String::from_utf8(compile(text, options(processor), Emit::Assembly)).unwrap();
        assert_eq!(listing.contains("preload_length 3"), ["gfx90a", "gfx942", "gfx950"].contains(&processor));
        let code = CodeObject::load(&compile(text, options(processor), Emit::CodeObject)).unwrap();
        assert_eq!(code.run(&launch).unwrap().buffer::<u32>(0).unwrap(), [321], "{processor}");
    }
}

#[test]
fn calls_within_a_module_give_the_right_results() {
    for processor in PROCESSORS {
        for level in [OptLevel::O0, OptLevel::O1, OptLevel::O2] {
            check_caller(&compile(&whole(), Options { level, ..options(processor) }, Emit::CodeObject), processor);
        }
    }
}

#[test]
fn inlined_calls_give_the_same_results() {
    let text = whole().replace(" noinline {", " alwaysinline {");
    for processor in PROCESSORS {
        check_caller(&compile(&text, options(processor), Emit::CodeObject), processor);
    }
    let calls = |text: &str| {
        let listing = String::from_utf8(compile(text, options("gfx942"), Emit::Assembly)).unwrap();
        listing.matches("s_swappc_b64").count()
    };
    assert!(calls(&text) + 5 <= calls(&whole()));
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
        "define internal i32 @{name}(i32 %x) noinline {{\nentry:\n%slot = alloca i32, addrspace(5)\n{before}%odd = trunc i32 %x to i1\n\
         br i1 %odd, label %call, label %join\ncall:\n%half = lshr i32 %x, 1\n%y = call i32 @{callee}(i32 %half)\nbr label %join\n\
         join:\n%r0 = phi i32 [%y, %call], [0, %entry]\n{after}ret i32 %r{COUNT}\n}}\n"
    )
}

/// More than the registers that a call preserves.
const COUNT: u32 = 70;

#[test]
fn values_outlive_calls_in_saved_registers_and_on_the_stack() {
    let ends = "@shared = addrspace(3) global i32 poison\n@own = addrspace(3) global i32 poison\n\
        define internal i32 @leaf(i32 %x) noinline {\n%y = load i32, ptr addrspace(3) @shared\n%r = add i32 %x, %y\nret i32 %r\n}\n\
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {\nstore i32 9, ptr addrspace(3) @shared\n\
        store volatile i32 1, ptr addrspace(3) @own\n%id = call i32 @llvm.amdgcn.workitem.id.x()\n\
        %r = call i32 @outer(i32 %id)\n%p = getelementptr i32, ptr addrspace(1) %out, i32 %id\n\
        store i32 %r, ptr addrspace(1) %p\nret void\n}\n";
    let text = [ends, &crowded_function("outer", "inner"), &crowded_function("inner", "leaf")].concat();
    let model = |x: u32, callee: &dyn Fn(u32) -> u32| {
        (0..COUNT).fold(if x % 2 == 1 { callee(x / 2) } else { 0 }, |r, n| (r + x + n) ^ n)
    };
    let expected: Vec<_> = (0..32).map(|id| model(id, &|x| model(x, &|x| x + 9))).collect();
    for processor in PROCESSORS {
        let code = compile(&text, options(processor), Emit::CodeObject);
        // The kernel's own figure for its stack must be enough.
        let launch = Launch { stack_bytes: 0, ..Launch::new("k", [1; 3], [32, 1, 1]) };
        assert_eq!(results(&code, launch, 32, processor), expected, "{processor}");
    }
}

#[test]
fn a_function_finds_dynamic_lds_after_the_kernels_own() {
    let text = "@own = addrspace(3) global i32 poison\n@dynamic = external addrspace(3) global [0 x i32]\n\
        define internal void @fill() noinline {\nstore i32 20, ptr addrspace(3) @dynamic\nret void\n}\n\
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
}

pub fn tool(directory: &Path, command: &str) {
    let mut words = command.split(' ');
    let output = Command::new(words.next().unwrap()).args(words).current_dir(directory).output().unwrap();
    assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
}

/// Avoids what LLVM 22 gets wrong even between its own objects.
fn for_llvm(text: &str, processor: &str) -> String {
    // It counts no registers for a callee of another module, so its kernels claim enough themselves.
    let text = text.replace("  ret void", "call void asm sideeffect \"\", \"~{v63},~{s63}\"()\nret void");
    // It multiplies the size of a dynamic `alloca` by the lanes, and beside a stack resource the address too.
    let text = text
        .replace("alloca i32, i32 %count, align 32, addrspace(5)", "getelementptr i8, ptr addrspace(5) %fixed, i32 0")
        .replace("alloca i64, i32 %count", "alloca i64, i32 5");
    // Its callers put `inreg` arguments over that resource.
    let has_resource = ["gfx900", "gfx90a"].contains(&processor);
    if has_resource { text.replace("call i32 @scalars", "add i32 %id, 438742 ;") } else { text }
}

#[test]
#[ignore = "needs llc-22, llvm-mc-22 and ld.lld-22"]
fn objects_and_listings_link_with_llvms() {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("calls");
    std::fs::create_dir_all(&directory).unwrap();
    let write = |name: String, bytes: &[u8]| std::fs::write(directory.join(name), bytes).unwrap();
    for processor in PROCESSORS {
        for (name, text) in [("caller", CALLER), ("callees", CALLEES)] {
            write(format!("{name}.ll"), for_llvm(text, processor).as_bytes());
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

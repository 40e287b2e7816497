//! Intrinsics that need particular hardware, or the state of the wave: their values on the emulator.

use wavelift::emulator::{Arg, CodeObject, Launch, interpret};
use wavelift::{Compiler, Emit, OptLevel, Options, Target};

use crate::assembly::{ALL, check, compile, input};

/// Runs one call on one work-item. Its arguments are loaded, as uniform values or as divergent ones.
fn run(name: &str, result: &str, call: &str, is_uniform: bool) -> Result<[Vec<u8>; 2], Box<dyn std::error::Error>> {
    let (mut globals, mut body, mut text) = (String::new(), String::new(), String::new());
    let (ty, expected) = result.split_once(": ").unwrap();
    let id = if is_uniform { "workgroup" } else { "workitem" };
    for (index, part) in call.split('`').enumerate() {
        let Some((ty, value)) = part.split_once(": ").filter(|_| index % 2 == 1) else {
            text += part;
            continue;
        };
        globals += &format!("@g{index} = internal addrspace(4) externally_initialized global {ty} {value}\n");
        body += &format!("%p{index} = getelementptr {ty}, ptr addrspace(4) @g{index}, i32 %id\n");
        body += &format!("%v{index} = load {ty}, ptr addrspace(4) %p{index}\n");
        text += &format!("{} %v{index}", if !text.contains('(') && text.contains('%') { "" } else { ty });
    }
    let module = format!(
        "{globals}define amdgpu_kernel void @k(ptr addrspace(1) %found, ptr addrspace(1) %expected) {{
          %id = call i32 @llvm.amdgcn.{id}.id.x()
          {body}%r = {}
          store {ty} %r, ptr addrspace(1) %found
          store {ty} {expected}, ptr addrspace(1) %expected
          ret void
        }}",
        text.strip_prefix('@').map_or(text.clone(), |call| format!("call {ty} @llvm.{call}"))
    );
    let (target, level) = (Target::parse(name)?, if is_uniform { OptLevel::O1 } else { OptLevel::O2 });
    let mut compiler = Compiler::new(Options { level, verify: true, ..Options::new(target) });
    let module = compiler.read(&module)?;
    let code = CodeObject::load(&compiler.compile_module(module.clone(), Emit::CodeObject)?.bytes)?;
    let launch = Launch::new("k", [1; 3], [1; 3]).arg(Arg::zeros(16)).arg(Arg::zeros(16));
    let (outcome, interpreted) = (code.run(&launch)?, interpret(&module, &target, &launch)?);
    if outcome.buffers != interpreted.buffers {
        return Err(format!(
            "the emulator gives {:02x?}, and the interpreter {:02x?}",
            outcome.buffers, interpreted.buffers
        )
        .into());
    }
    Ok([0, 1].map(|index| outcome.buffer(index).unwrap()))
}

/// Each line of the table is processors, a call and its result. Operands in backquotes pass through memory.
#[test]
fn known_numbers() {
    let mut faults = Vec::new();
    for line in include_str!("intrinsics.txt").lines() {
        let ((names, call), result) = line.rsplit_once(" => ").map(|(a, b)| (a.split_once(' ').unwrap(), b)).unwrap();
        for (name, is_uniform) in names.split(',').flat_map(|name| [(name, false), (name, true)]) {
            match run(&format!("gfx{name}"), result, call, is_uniform) {
                Ok([found, expected]) if found == expected => {}
                Ok([found, _]) => faults.push(format!("{line}\n  on {name} gives {found:02x?}")),
                Err(fault) => faults.push(format!("{line}\n  on {name}: {fault}")),
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn reductions_take_the_active_lanes() {
    let lanes = || (0..24).filter(|id| id % 4 != 0).map(input);
    let reductions = [
        ("umin", lanes().min()),
        ("max", lanes().max_by_key(|x| *x as i32)),
        ("add", lanes().reduce(u32::wrapping_add)),
        ("sub", Some(lanes().fold(0, u32::wrapping_sub))),
        ("xor", lanes().reduce(|a, b| a ^ b)),
    ];
    for (name, total) in reductions {
        let body = format!(
            "%low = and i32 %id, 3\n%some = icmp ne i32 %low, 0\n%few = icmp ult i32 %id, 24\n%c = and i1 %some, %few
            br i1 %c, label %then, label %join
            then: %t = call i32 @llvm.amdgcn.wave.reduce.{name}.i32(i32 %x, i32 0)\nbr label %join
            join: %r = phi i32 [%t, %then], [7, %entry]"
        );
        check(&["gfx942", "gfx1100"], &body, |id, _| if id % 4 != 0 && id < 24 { total.unwrap() } else { 7 });
    }
}

#[test]
fn lanes_are_permuted_and_written() {
    let rdna = &["gfx1100", "gfx1200"];
    let reversed = "%r = call i32 @llvm.amdgcn.permlane16(i32 0, i32 %x, i32 u0x89abcdef, i32 u0x01234567, i1 0, i1 0)";
    check(rdna, reversed, |id, _| input(id ^ 15));
    check(rdna, &format!("%r = call i32 @llvm.amdgcn.mov.dpp8(i32 %x, i32 {})", 0o0765_4321), |id, _| {
        input(id & !7 | (id + 1) & 7)
    });
    for (name, row) in [("permlane16", 0), ("permlanex16", 16)] {
        let body = format!("%r = call i32 @llvm.amdgcn.{name}.var(i32 0, i32 %id, i32 %x, i1 0, i1 0)");
        check(&["gfx1200"], &body, |id, x| id & !15 ^ row | x & 15);
    }
    check(ALL, "%r = call i32 @llvm.amdgcn.mov.dpp(i32 %x, i32 177, i32 15, i32 15, i1 0)", |id, _| input(id ^ 1));
    let shuffled = "%lane = xor i32 %id, 31\n%r = call i32 @llvm.amdgcn.wave.shuffle(i32 %x, i32 %lane)";
    check(ALL, shuffled, |id, _| input(id ^ 31));
    check(&["gfx900", "gfx942"], &shuffled.replace("31", "63"), |id, _| input(id ^ 63));
    let fetched = "%a = mul i32 %n, 4\n%r = call i32 @llvm.amdgcn.ds.bpermute.fi.b32(i32 %a, i32 %x)";
    check(&["gfx1200"], fetched, |id, _| input(id & !31 | 5));
    let written = "%wide = zext i32 %x to i64\n%w = call i64 @llvm.amdgcn.writelane(i64 77, i32 %n, i64 %wide)
        %t = trunc i64 %w to i32\n%r = call i32 @llvm.amdgcn.writelane(i32 %n, i32 9, i32 %t)";
    check(&["gfx900", "gfx942"], written, |id, x| [x, 77, 5][usize::from(id == 5) + 2 * usize::from(id == 9)]);
    let own = "%m = zext i32 %n to i64\n%c = call i1 @llvm.amdgcn.inverse.ballot(i64 %m)\n%r = zext i1 %c to i32";
    check(&["gfx942"], own, |id, _| u32::from(id == 0 || id == 2));
}

/// The lanes that are masked off would reach past the buffer.
#[test]
fn a_masked_store_writes_only_its_lanes() {
    let body = "%odd = trunc i32 %id to i1\n%mask = insertelement <2 x i1> zeroinitializer, i1 %odd, i32 0
        call void @llvm.masked.store(<2 x i32> <i32 7, i32 8>, ptr addrspace(1) align 4 %in, <2 x i1> %mask)
        %r = load i32, ptr addrspace(1) %in";
    check(ALL, body, |id, x| if id % 2 == 1 { 7 } else { x });
}

#[test]
fn the_state_of_the_wave_is_read_and_set() {
    check(ALL, "%r = call i32 @llvm.get.rounding()", |_, _| 1);
    for number in [0, 2, 3, 8, 13, 19] {
        let body = format!(
            "%m = add i32 %n, {}\ncall void @llvm.set.rounding(i32 %m)\n%r = call i32 @llvm.get.rounding()",
            number - 5
        );
        check(&["gfx942", "gfx1200"], &body, |_, _| number as u32);
    }
    // Toward zero is 3 in both fields.
    check(ALL, "call void @llvm.set.rounding(i32 0)\n%r = call i32 @llvm.amdgcn.s.getreg(i32 6145)", |_, _| 15);
    let m0 = "call void @llvm.write_register(metadata !{!\"m0\"}, i32 %n)\n%r = call i32 @llvm.read_register(metadata !{!\"m0\"})";
    check(ALL, m0, |_, _| 5);
    check(ALL, "%r = call i32 @llvm.read_register.i32(metadata !{!\"exec_lo\"})", |_, _| u32::MAX);
    for clock in ["readcyclecounter", "readsteadycounter"] {
        let body = format!(
            "%a = call i64 @llvm.{clock}()\ncall void @llvm.amdgcn.s.nop(i16 7)\ncall void @llvm.debugtrap()
            %b = call i64 @llvm.{clock}()\n%later = icmp ugt i64 %b, %a\n%r = zext i1 %later to i32"
        );
        check(ALL, &body, |_, _| 1);
    }
    // The constant is one that could be taken for a reference to a symbol.
    let distance = "%a = call i64 @llvm.amdgcn.s.getpc()\n%far = add i64 %a, u0x50000000
        %t = call i64 asm \"\", \"=s,0\"(i64 %far)\n%d = sub i64 %t, %a\n%r = trunc i64 %d to i32";
    check(ALL, distance, |_, _| 0x5000_0000);
    check(ALL, "call void @llvm.amdgcn.endpgm()\n%r = add i32 %x, 1", |_, _| 0);
}

/// The same sum of denormals, before and after the mode that flushes them is set.
#[test]
fn constrained_operations_stay_between_changes_of_mode() {
    let sum = "call float @llvm.experimental.constrained.fadd.f32(float 0x36A0000000000000, float 0x36A0000000000000, \
        metadata !\"round.dynamic\", metadata !\"fpexcept.strict\")";
    let body = format!(
        "%a = {sum}\ncall void @llvm.amdgcn.s.setreg(i32 2305, i32 0)\n%b = {sum}
        %kept = bitcast float %a to i32\n%flushed = bitcast float %b to i32
        %high = shl i32 %flushed, 8\n%r = or i32 %high, %kept"
    );
    check(ALL, &body, |_, _| 2);
    let quotient = sum.replace("fadd", "fdiv");
    let error = compile(&format!("%a = {quotient}\n%r = bitcast float %a to i32"), "gfx942", OptLevel::O1).unwrap_err();
    assert!(error.contains("`fdiv` of f32 in a rounding mode other than to nearest"), "{error}");
}

/// The residuals of this quotient and this root are denormal, and the operand of `canonicalize` is.
#[test]
fn a_function_with_a_dynamic_mode_is_right_in_its_callers() {
    let (x, y) = (f32::from_bits(0x0f80_1235), f32::from_bits(0x3f7f_fff1));
    for (mode, tiny) in [("ieee", 1), ("preserve-sign", 0)] {
        let text = format!(
            r#"define internal <3 x float> @f(float %x, float %y) noinline "denormal-fp-math"="dynamic" {{
              %q = fdiv float %x, %y
              %s = call float @llvm.sqrt(float %x)
              %c = call float @llvm.canonicalize(float 0x36A0000000000000)
              %a = insertelement <3 x float> poison, float %q, i32 0
              %b = insertelement <3 x float> %a, float %s, i32 1
              %r = insertelement <3 x float> %b, float %c, i32 2
              ret <3 x float> %r
            }}
            define amdgpu_kernel void @k(ptr addrspace(1) %out, float %x, float %y) "denormal-fp-math"="{mode}" {{
              %r = call <3 x float> @f(float %x, float %y)
              store <3 x float> %r, ptr addrspace(1) %out
              ret void
            }}"#
        );
        let output = Compiler::new(Options::new(Target::parse("gfx942").unwrap())).compile(&text, Emit::CodeObject);
        let launch = Launch::new("k", [1; 3], [1; 3]).arg(Arg::zeros(12)).arg(x).arg(y);
        let found: Vec<u32> =
            CodeObject::load(&output.unwrap().bytes).unwrap().run(&launch).unwrap().buffer(0).unwrap();
        assert_eq!(found, [(x / y).to_bits(), x.sqrt().to_bits(), tiny], "{mode}");
    }
}

//! Sub-dword load widening, and the clamp and output modifier folds, at -O1 and -O2.

use wavelift::{Compiler, Emit, OptLevel, Options};

const NO_IEEE: &str = r#""amdgpu-ieee"="false""#;
const FLUSH: &str = r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#;
const CLAMP: &str = "%floor = call float @llvm.maxnum.f32(float %y, float 0.0)
                     %z = call float @llvm.minnum.f32(float %floor, float 1.0)";

/// Checks the instructions whose names have `part`, each as its name and modifiers.
#[track_caller]
fn expect(kernel: &str, part: &str, wanted: &[&str]) {
    for level in [OptLevel::O1, OptLevel::O2] {
        let options = Options { level, verify: true, ..Options::new("gfx942".parse().unwrap()) };
        let listing = String::from_utf8(Compiler::new(options).compile(kernel, Emit::Assembly).unwrap().bytes).unwrap();
        let summary = |line: &str| {
            let mut words = line.split_whitespace();
            let name = words.next().filter(|name| name.contains(part) && !name.starts_with('.'))?;
            let kept = words.filter(|word| ["clamp", "mul:", "div:", "0x"].iter().any(|start| word.starts_with(start)));
            Some(
                kept.fold(name.trim_end_matches("_e32").trim_end_matches("_e64").to_string(), |all, word| {
                    all + " " + word
                }),
            )
        };
        assert_eq!(listing.lines().filter_map(summary).collect::<Vec<_>>(), wanted, "{level:?}\n{listing}");
    }
}

/// `body` takes `%x`, a sum, to `%z`.
#[track_caller]
fn floats(attributes: &[&str], body: &[&str], wanted: &[&str]) {
    let (attributes, body) = (attributes.join(" "), body.join("\n"));
    let kernel = format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %p) {attributes} {{
           %loaded = load volatile float, ptr addrspace(1) %p
           %x = fadd float %loaded, 1.0
           {body}
           store float %z, ptr addrspace(1) %p
           ret void
         }}"
    );
    expect(&kernel, "_f32", wanted);
}

#[test]
fn clamp_moves_to_its_producer() {
    floats(&[], &["%y = bitcast float %x to float", CLAMP], &["v_add_f32 clamp"]);
    floats(&[], &["%y = call float @llvm.maxnum.f32(float %x, float 0.5)", CLAMP], &["v_add_f32", "v_max_f32 clamp"]);
}

#[test]
fn clamp_stays_apart_where_folding_would_change_a_value() {
    floats(&[], &["%z = call float @llvm.maxnum.f32(float %x, float %x)"], &["v_add_f32", "v_max_f32"]);
    floats(&[], &["%y = fneg float %x", CLAMP], &["v_add_f32", "v_max_f32 clamp"]);
    let second_use = "store volatile float %x, ptr addrspace(1) %p";
    floats(&[], &[second_use, "%y = bitcast float %x to float", CLAMP], &["v_add_f32", "v_max_f32 clamp"]);
    let keeps_nan = r#""amdgpu-dx10-clamp"="false""#;
    floats(&[keeps_nan], &["%y = fmul float %x, %x", CLAMP], &["v_add_f32", "v_mul_f32", "v_max_f32", "v_min_f32"]);
}

#[test]
fn a_scale_becomes_an_output_modifier() {
    let mode = [NO_IEEE, FLUSH];
    floats(&mode, &["%z = fmul nsz float %x, 0.5"], &["v_add_f32 div:2"]);
    floats(&mode, &["%z = fadd nsz float %x, %x"], &["v_add_f32 mul:2"]);
    floats(&mode, &["%z = fmul nsz float %x, 4.0"], &["v_add_f32 mul:4"]);
    floats(&mode, &["%y = fmul nsz float %x, 0.5", CLAMP], &["v_add_f32 clamp div:2"]);
}

#[test]
fn modifiers_keep_their_order_and_number() {
    let mode = [NO_IEEE, FLUSH];
    floats(
        &mode,
        &["%y = fmul nsz float %x, 0.5", "%z = fmul nsz float %y, 0.5"],
        &["v_add_f32 div:2", "v_max_f32 div:2"],
    );
    let clamp_first =
        ["%y = bitcast float %x to float", &CLAMP.replace("%z", "%unit"), "%z = fmul nsz float %unit, 0.5"];
    floats(&mode, &clamp_first, &["v_add_f32 clamp", "v_max_f32 div:2"]);
}

#[test]
fn the_output_modifier_needs_its_mode_and_flag() {
    let unfolded = ["v_add_f32", "v_mul_f32"];
    floats(&[FLUSH], &["%z = fmul nsz float %x, 0.5"], &unfolded);
    floats(&[NO_IEEE], &["%z = fmul nsz float %x, 0.5"], &unfolded);
    floats(&[NO_IEEE, FLUSH], &["%z = fmul float %x, 0.5"], &unfolded);
}

/// The loads that follow the one of the kernel's arguments.
#[track_caller]
fn loads(alignment: &str, offset: &str, load: &str, wanted: &str) {
    let ty = load.trim_start_matches("volatile ");
    let kernel = format!(
        "define amdgpu_kernel void @k(ptr addrspace(4) {alignment} %table, ptr addrspace(1) %out) {{
           %lane = call i32 @llvm.amdgcn.workitem.id.x()
           %at = getelementptr i8, ptr addrspace(4) %table, i32 {offset}
           %narrow = load {load}, ptr addrspace(4) %at, align 1
           %wide = sext {ty} %narrow to i32
           store i32 %wide, ptr addrspace(1) %out
           ret void
         }}"
    );
    expect(&kernel, "_load_", &["s_load_dwordx4 0x0", wanted]);
}

#[test]
fn a_uniform_subword_load_takes_the_dword_around_it() {
    loads("align 4", "6", "i8", "s_load_dword 0x4");
    loads("align 4", "10", "i16", "s_load_dword 0x8");
    loads("align 4", "1", "i1", "s_load_dword 0x0");
    loads("align 4", "0", "i8", "s_load_dword 0x0");
}

#[test]
fn other_subword_loads_read_only_their_bytes() {
    loads("", "6", "i8", "global_load_ubyte");
    loads("align 2", "6", "i8", "global_load_ubyte");
    loads("align 4", "%lane", "i8", "global_load_ubyte");
    loads("align 4", "6", "volatile i8", "global_load_ubyte");
    loads("align 4", "3", "i16", "global_load_ushort");
}

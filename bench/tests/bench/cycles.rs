//! The emulator's cycle model ranks hot loops much as `llvm-mca` does. `--nocapture` shows the figures.

use std::io::Write;
use std::process::{Command, Stdio};

use wavelift::emulator::{Arg, CodeObject, Launch};
use wavelift::{Compiler, Emit, Options};
use wavelift_bench::PROCESSOR;

const ITERATIONS: u32 = 50;
/// `llvm-mca` counts turns to issue, which on this processor take this many cycles.
const CYCLES_PER_TURN: f64 = 4.0;

/// Bodies that make `%y` of `%x`. Each lane has global memory at `%own` and LDS at `%shared`.
const LOOPS: [(&str, &str); 10] = [
    ("stream", "%a = load float, ptr addrspace(1) %own\n%y = fadd float %x, %a\nstore float %y, ptr addrspace(1) %own"),
    (
        "gather",
        "%n = load i32, ptr addrspace(1) %own\n%p = getelementptr float, ptr addrspace(1) %data, i32 %n
        %a = load float, ptr addrspace(1) %p\n%y = fadd float %x, %a",
    ),
    (
        "LDS",
        "%a = load volatile <4 x float>, ptr addrspace(3) %shared\n%y = call float @llvm.vector.reduce.fadd(float %x, <4 x float> %a)
        store float %y, ptr addrspace(3) %shared",
    ),
    ("multiply-add", "%a = call float @llvm.fma(float %x, float %x, float 0.25)\n%y = call float @llvm.fma(float %a, float %x, float 0.5)"),
    ("exp and log", "%a = call float @llvm.exp(float %x)\n%b = fadd float %a, 1.0\n%y = call float @llvm.log(float %b)"),
    ("f32 division", "%a = fadd float %x, 2.0\n%y = fdiv float 3.0, %a"),
    (
        "f64 root",
        "%a = fpext float %x to double\n%b = fadd double %a, 2.0\n%c = call double @llvm.sqrt(double %b)\n%y = fptrunc double %c to float",
    ),
    (
        "hash",
        "%a = bitcast float %x to i32\n%b = mul i32 %a, -2048144789\n%c = lshr i32 %b, 13\n%d = xor i32 %b, %c
        %e = mul i32 %d, -1028477387\n%f = add i32 %e, %i\n%y = bitcast i32 %f to float",
    ),
    ("integer division", "%a = bitcast float %x to i32\n%b = or i32 %a, 1\n%c = sdiv i32 %i, %b\n%y = sitofp i32 %c to float"),
    (
        "matrix",
        "%a = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x2f32(float %x, float %x, <16 x float> zeroinitializer, i32 0, i32 0, i32 0)
        %b = call <16 x float> @llvm.amdgcn.mfma.f32.32x32x2f32(float %x, float 1.0, <16 x float> %a, i32 0, i32 0, i32 0)
        %y = extractelement <16 x float> %b, i32 0",
    ),
];

#[test]
#[ignore = "needs llvm-mca-22"]
fn hot_loops_rank_as_llvm_mca_has_them() {
    let mut compiler = Compiler::new(Options::new(PROCESSOR.parse().unwrap()));
    let cycles = LOOPS.map(|(name, body)| {
        let compiled = compiler.compile(&kernel(body), Emit::CodeObject).unwrap();
        let listing = String::from_utf8(compiler.emit(&compiled.module, Emit::Assembly).unwrap()).unwrap();
        let (ours, theirs) = (by_the_model(&compiled.bytes), by_llvm_mca(&listing));
        println!("{name:20}{ours:6.0}{theirs:6.0}");
        (ours, theirs)
    });
    let pairs = (0..cycles.len()).flat_map(|later| cycles[..later].iter().map(move |a| (a, cycles[later])));
    let alike = pairs.clone().filter(|(a, b)| a.0.total_cmp(&b.0) == a.1.total_cmp(&b.1)).count();
    println!("{alike} of {} pairs are in the same order", pairs.clone().count());
    assert!(10 * alike >= 8 * pairs.count());
}

fn kernel(body: &str) -> String {
    format!(
        "@lds = addrspace(3) global [64 x <4 x float>] poison
        define amdgpu_kernel void @k(ptr addrspace(1) %data, i32 %count) {{
        entry:
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          %shared = getelementptr <4 x float>, ptr addrspace(3) @lds, i32 %id
          store <4 x float> zeroinitializer, ptr addrspace(3) %shared
          %first = uitofp i32 %id to float
          br label %loop
        loop:
          %i = phi i32 [ 0, %entry ], [ %next, %loop ]
          %x = phi float [ %first, %entry ], [ %y, %loop ]
          %index = add nuw i32 %i, %id
          %own = getelementptr float, ptr addrspace(1) %data, i32 %index
          {body}
          %next = add i32 %i, 1
          %more = icmp ult i32 %next, %count
          br i1 %more, label %loop, label %exit
        exit:
          store float %y, ptr addrspace(1) %data
          ret void
        }}"
    )
}

/// What one more iteration adds for one wave.
fn by_the_model(code: &[u8]) -> f64 {
    let [short, long] = [ITERATIONS, 2 * ITERATIONS].map(|count| {
        let launch = Launch::new("k", [1; 3], [64, 1, 1]).arg(Arg::zeros(1024)).arg(count);
        CodeObject::load(code).unwrap().run(&launch).unwrap().stats.cycles
    });
    (long - short) as f64 / f64::from(ITERATIONS)
}

fn by_llvm_mca(listing: &str) -> f64 {
    let (start, branch) = (listing.find(".LBB").unwrap(), listing.find("s_cbranch").unwrap());
    let body = &listing[start..branch + listing[branch..].find('\n').unwrap()];
    let mut mca = Command::new("llvm-mca-22");
    mca.args(["-mtriple=amdgcn", &format!("-mcpu={PROCESSOR}"), &format!("-iterations={ITERATIONS}")]);
    let mut child = mca.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    writeln!(child.stdin.take().unwrap(), "{body}").unwrap();
    let report = String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap();
    let turns = report.lines().find_map(|line| line.strip_prefix("Total Cycles:")).unwrap();
    turns.trim().parse::<f64>().unwrap() * CYCLES_PER_TURN / f64::from(ITERATIONS)
}

//! Kernels and functions that are run on made-up arguments.

use std::path::Path;

use wavelift::{Options, Rules};
use wavelift_fuzz::given::{Subject, Verdict};
use wavelift_fuzz::{Agreement, Stage};

const MODULE: &str = "target triple = \"amdgcn-mesa-mesa3d\"
define amdgpu_kernel void @product(ptr addrspace(1) %out, i32 %x, i32 %y) {
  %z = mul i32 %x, %y
  store i32 %z, ptr addrspace(1) %out
  ret void
}
define amdgpu_kernel void @partly_undefined(ptr addrspace(1) %out, i32 %x) {
  %array = alloca [2 x i32], addrspace(5)
  store volatile i32 %x, ptr addrspace(5) %array
  %both = load volatile <2 x i32>, ptr addrspace(5) %array, align 4
  %three = shufflevector <2 x i32> %both, <2 x i32> undef, <3 x i32> <i32 0, i32 1, i32 2>
  store <3 x i32> %three, ptr addrspace(1) %out
  ret void
}
define amdgpu_kernel void @wild() {
  store volatile i32 1, ptr addrspace(1) null
  ret void
}
define fp128 @refused(fp128 %x) {
  ret fp128 %x
}
define amdgpu_ps float @approximate(float inreg %x, float %y) {
  %z = fdiv afn float %x, %y
  ret float %z
}
define zeroext i16 @through_pointers(ptr addrspace(5) %p, ptr %q) {
  %x = load i32, ptr addrspace(5) %p
  %y = load i32, ptr %q
  %z = mul i32 %x, %y
  %low = trunc i32 %z to i16
  store i32 %z, ptr addrspace(5) %p
  ret i16 %low
}
";

fn verdicts(rules: Option<Rules>, llvm_folder: Option<&Path>) -> String {
    let subject = Subject::new(MODULE, &Options { rules, ..Options::new("gfx942".parse().unwrap()) }, llvm_folder);
    let letter = |verdict| match verdict {
        Verdict::NotRun => '-',
        Verdict::Agrees(Agreement::Ours) => '=',
        Verdict::Agrees(Agreement::Both) => 'B',
        Verdict::Differs(_, fault) if fault.stage == Stage::OurCode => '!',
        other => panic!("{other:?}"),
    };
    subject.unwrap().unwrap().verdicts().map(letter).collect()
}

#[test]
fn only_what_is_defined_is_compared_and_wrong_code_is_found() {
    assert_eq!(verdicts(None, None), "==-==");
    let wrong = Rules::load([("wrong.isle", "(rule wrong (simplify (imul i32 x y)) (prefer) (iadd i32 x y))")]);
    assert!(verdicts(Some(wrong.unwrap()), None).starts_with("!=-"));
}

#[test]
#[ignore = "needs llc-22 and ld.lld-22"]
fn llvms_code_is_compared_too() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("given");
    std::fs::create_dir_all(&folder).unwrap();
    assert_eq!(verdicts(None, Some(&folder)), "BB-BB");
}

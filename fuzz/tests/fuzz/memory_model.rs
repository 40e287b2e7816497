//! The rule checker holds fences and cache bits to its own model. This holds what the rules give to LLVM's code.

use std::io::Write;
use std::process::{Command, Stdio};

use wavelift::{Compiler, Emit, Options, Target};

const SCOPES: [&str; 4] = ["", "syncscope(\"agent\")", "syncscope(\"workgroup\")", "syncscope(\"wavefront\")"];

/// Statements, with the orderings that each may have in the place of `ORDER`.
const STATEMENTS: [(&str, &[&str]); 6] = [
    ("fence ORDER", &["acquire", "release", "acq_rel", "seq_cst"]),
    ("%v = load atomic i32, ptr addrspace(1) %p ORDER, align 4", &["monotonic", "acquire", "seq_cst"]),
    ("store atomic i32 %i, ptr addrspace(1) %p ORDER, align 4", &["monotonic", "release", "seq_cst"]),
    (
        "%v = atomicrmw xchg ptr addrspace(1) %p, i32 %i ORDER",
        &["monotonic", "acquire", "release", "acq_rel", "seq_cst"],
    ),
    ("%v = load volatile i32, ptr addrspace(1) %p", &[""]),
    ("store volatile i32 %i, ptr addrspace(1) %p", &[""]),
];

/// The statement stands between two stores, so that there is something to order.
fn kernel(statement: &str) -> String {
    let stored = if statement.starts_with("%v") { "%v" } else { "%i" };
    format!(
        "target triple = \"amdgcn-amd-amdhsa\"
         declare i32 @llvm.amdgcn.workitem.id.x()
         define amdgpu_kernel void @k(ptr addrspace(1) %base, ptr addrspace(1) %before, ptr addrspace(1) %after) {{
           %i = call i32 @llvm.amdgcn.workitem.id.x()
           %p = getelementptr i32, ptr addrspace(1) %base, i32 %i
           store i16 1, ptr addrspace(1) %before
           {statement}
           %byte = trunc i32 {stored} to i8
           store i8 %byte, ptr addrspace(1) %after
           ret void
         }}"
    )
}

fn llc(text: &str) -> String {
    let mut command = Command::new("llc-22");
    let mut process = command.arg("-mcpu=gfx942").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    process.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    String::from_utf8(process.wait_with_output().unwrap().stdout).unwrap()
}

/// The accesses, cache operations and waits for vector memory, each with its cache bits.
fn steps(assembly: &str) -> Vec<String> {
    let step = |line: &str| {
        let mut words = line.split_whitespace();
        let mnemonic = words.next().filter(|word| ["global_", "buffer_"].iter().any(|unit| word.starts_with(unit)));
        let bits: Vec<_> = words.filter(|word| ["sc0", "sc1", "nt"].contains(word)).collect();
        mnemonic
            .map(|mnemonic| format!("{mnemonic} {bits:?}"))
            .or_else(|| line.contains("vmcnt(0)").then(|| "wait".into()))
    };
    assembly.lines().filter_map(step).collect()
}

#[test]
#[ignore = "needs llc-22"]
fn every_step_that_llvm_takes_is_taken_in_its_order() {
    let mut compiler = Compiler::new(Options::new(Target::parse("gfx942").unwrap()));
    for (template, orderings) in STATEMENTS {
        for statement in orderings
            .iter()
            .flat_map(|order| SCOPES.map(|scope| template.replace("ORDER", &format!("{scope} {order}"))))
        {
            let text = kernel(&statement);
            let ours = steps(&String::from_utf8(compiler.compile(&text, Emit::Assembly).unwrap().bytes).unwrap());
            let (theirs, mut rest) = (steps(&llc(&text)), ours.iter());
            assert!(theirs.len() >= 2, "{statement}: {theirs:?}");
            assert!(
                theirs.iter().all(|step| rest.any(|own| own == step)),
                "{statement}\nLLVM: {theirs:?}\nours: {ours:?}"
            );
        }
    }
}

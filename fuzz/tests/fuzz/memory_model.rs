//! The rule checker holds fences and cache bits to its own model. This holds what the rules give to LLVM's code.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Command, Stdio};

use wavelift::{Compiler, Emit, Options, Target};

/// One for each way of controlling the caches.
const PROCESSORS: [&str; 5] = ["gfx900", "gfx90a", "gfx942", "gfx1100", "gfx1200"];
/// The spellings of a wait for all loads, and for all stores where those are counted apart.
const WAITS: [&[&str]; 2] = [&["vmcnt(0)", "s_wait_loadcnt"], &["s_waitcnt_vscnt", "s_wait_storecnt"]];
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

fn llc(processor: &str, text: &str) -> String {
    let mut command = Command::new("llc-22");
    let mut process =
        command.arg(format!("-mcpu={processor}")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    process.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    String::from_utf8(process.wait_with_output().unwrap().stdout).unwrap()
}

/// An access, a cache operation or a wait.
#[derive(Debug)]
struct Step<'a> {
    name: &'a str,
    bits: Vec<&'a str>,
    /// The position of its `scope:` among the wider ones.
    scope: Option<usize>,
}

impl Step<'_> {
    fn does_all_of(&self, other: &Self) -> bool {
        self.name == other.name && self.scope >= other.scope && other.bits.iter().all(|bit| self.bits.contains(bit))
    }
}

/// The steps of some code. Of its waits, only those that are spelt in one of these ways count.
fn steps<'a>(assembly: &'a str, waits: &[&str]) -> Vec<Step<'a>> {
    let step = |line: &'a str| {
        let mut words = line.split_whitespace();
        let name = words.next().filter(|word| ["global_", "buffer_"].iter().any(|unit| word.starts_with(unit)));
        let name = name.or(waits.iter().any(|wait| line.contains(wait)).then_some("wait"))?;
        let bits = words.filter(|word| ["sc0", "sc1", "glc", "dlc"].contains(word)).collect();
        Some(Step {
            name,
            bits,
            scope: ["SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"].iter().position(|scope| line.contains(scope)),
        })
    };
    assembly.lines().filter_map(step).collect()
}

#[test]
#[ignore = "needs llc-22"]
fn every_step_that_llvm_takes_is_taken_in_its_order() {
    let mut lacking = Vec::new();
    for processor in PROCESSORS {
        let mut compiler = Compiler::new(Options::new(Target::parse(processor).unwrap()));
        for (template, orderings) in STATEMENTS {
            let ordered = |order| SCOPES.map(|scope| template.replace("ORDER", &format!("{scope} {order}")));
            for statement in orderings.iter().flat_map(ordered).collect::<BTreeSet<_>>() {
                let text = kernel(&statement);
                let ours = String::from_utf8(compiler.compile(&text, Emit::Assembly).unwrap().bytes).unwrap();
                let theirs = llc(processor, &text);
                for waits in WAITS {
                    let (ours, theirs) = (steps(&ours, waits), steps(&theirs, waits));
                    assert!(theirs.len() >= 2, "{processor}: {statement}: {theirs:?}");
                    let mut rest = ours.iter();
                    if let Some(step) = theirs.iter().find(|step| !rest.any(|own| own.does_all_of(step))) {
                        lacking.push(format!("{processor}: {statement}: {step:?} of {waits:?}"));
                    }
                }
            }
        }
    }
    assert!(lacking.is_empty(), "{}", lacking.join("\n"));
}

//! Input that is huge or never ends, and output that must not depend on how it is made.

use std::fs;
use std::process::Command;

use crate::session::Session;

const DEEP: usize = 100_000;

fn kernel(before: &str, body: &str) -> String {
    format!("{before}\ndefine amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %n) {{\n{body}\nret void\n}}\n")
}

/// `count` lines, with `#` for the number of each and `~` for the next.
fn lines(count: usize, line: &str) -> String {
    (0..count)
        .map(|index| line.replace('#', &index.to_string()).replace('~', &(index + 1).to_string()) + "\n")
        .collect()
}

#[test]
#[cfg(target_os = "linux")]
fn short_text_that_would_fill_the_memory_or_the_stack_meets_a_limit() {
    let padded = "{[200000000 x i8], i8} {[200000000 x i8] zeroinitializer, i8 1}";
    let chain = |ty: &str, step: &str| {
        format!("%a0 = load {ty}, ptr addrspace(1) %p\n{}store {ty} %a2000, ptr addrspace(1) %p", lines(2000, step))
    };
    let folder = tempfile::tempdir().unwrap();
    for (name, before, body) in [
        ("type", "", format!("%a = alloca {}i8{}", "[1 x ".repeat(DEEP), "]".repeat(DEEP))),
        (
            "constant",
            "",
            format!("store i64 {}1{}, ptr addrspace(1) %p", "add (i64 1, i64 ".repeat(DEEP), ")".repeat(DEEP)),
        ),
        ("vector", "", "%a = load <4000000000 x i8>, ptr addrspace(1) %p".into()),
        ("aggregate", "", "%a = load [4000000000 x i8], ptr addrspace(1) %p".into()),
        ("stack", "", "%a = alloca [4000000000 x i8], addrspace(5)\nstore volatile i8 1, ptr addrspace(5) %a".into()),
        ("LDS", "@l = addrspace(3) global [70000 x i8] poison", "store i8 1, ptr addrspace(3) @l".into()),
        ("variables", &lines(40, &format!("@v# = addrspace(1) global {padded}")), String::new()),
        ("loads", "", lines(2000, "%a# = load volatile [4096 x <1024 x i32>], ptr addrspace(1) %p")),
        ("products", "", chain("<16 x i2048>", "%a~ = mul <16 x i2048> %a#, %a#")),
    ] {
        fs::write(folder.path().join("k.ll"), kernel(before, &body)).unwrap();
        let script = "ulimit -v 4000000 && exec \"$0\" compile k.ll --mcpu gfx942";
        let mut command = Command::new("sh");
        let output =
            command.args(["-c", script, env!("CARGO_BIN_EXE_wavelift")]).current_dir(&folder).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && message.starts_with("k.ll:") && message.contains("limit"),
            "{name}: {message}"
        );
    }
}

#[test]
fn a_function_that_is_only_declared_is_named() {
    let session = Session::new(&[("k.ll", &kernel("declare void @elsewhere()", "call void @elsewhere()"))]);
    session.expect("compile k.ll --mcpu gfx942", 1, &["k.ll:1:14: the function `elsewhere` is not defined..."]);
}

#[test]
fn a_run_that_cannot_be_right_says_why() {
    let race = "%id = call i32 @llvm.amdgcn.workitem.id.x()
        %own = getelementptr i32, ptr addrspace(3) @l, i32 %id
        store i32 %id, ptr addrspace(3) %own
        %other = xor i32 %id, 64
        %theirs = getelementptr i32, ptr addrspace(3) @l, i32 %other
        %x = load i32, ptr addrspace(3) %theirs
        %out = getelementptr i32, ptr addrspace(1) %p, i32 %id
        store i32 %x, ptr addrspace(1) %out";
    let launch = |args| format!(r#"{{"kernel": "k", "grid": [1, 1, 1], "block": [128, 1, 1], "args": [{args}]}}"#);
    let session = Session::new(&[
        ("race.ll", &kernel("@l = internal addrspace(3) global [128 x i32] poison", race)),
        ("endless.ll", &kernel("", "br label %again\nagain:\nbr label %again\nnever:")),
        ("k.json", &launch(r#"{"zeros": 512}, {"i32": 0}"#)),
        ("short.json", &launch(r#"{"zeros": 512}"#)),
    ]);
    for processor in ["gfx900", "gfx942", "gfx1100", "gfx1200"] {
        session.expect(
            &format!("run race.ll --launch k.json --mcpu {processor}"),
            1,
            &["race.ll: ... a race: ... LDS ..."],
        );
    }
    session.expect(
        "run endless.ll --launch k.json --instruction-limit 1000",
        1,
        &["... limit of 1000 instructions ..."],
    );
    session.expect(
        "run race.ll --launch short.json",
        1,
        &["short.json: `k` takes 2 arguments, but the launch gives 1"],
    );
}

#[test]
fn neither_the_run_nor_the_threads_nor_earlier_inputs_change_a_byte() {
    const PROGRAMS: usize = 24;
    let folder = tempfile::tempdir().unwrap();
    let wavelift = |line: &str| {
        Command::new(env!("CARGO_BIN_EXE_wavelift")).args(line.split(' ')).current_dir(&folder).output().unwrap()
    };
    assert!(
        wavelift(&format!("fuzz --write-only --seed 0 --programs {PROGRAMS} --steps 20 --out-dir .")).status.success()
    );
    // Some are for other processors, so refusals come in between.
    let names: Vec<_> = (0..PROGRAMS).map(|seed| format!("{seed}.ll")).collect();
    let backward: Vec<_> = names.iter().rev().cloned().collect();
    for flags in ["--mcpu gfx942 -O2", "--mcpu gfx1100"] {
        let outputs = [(&names, 1), (&backward, 1), (&names, 4)].map(|(inputs, threads)| {
            wavelift(&format!("compile {} {flags} -j{threads} --out-dir out", inputs.join(" ")));
            let objects = Vec::from_iter(
                (0..PROGRAMS).map(|seed| fs::read(folder.path().join(format!("out/{seed}.hsaco"))).ok()),
            );
            fs::remove_dir_all(folder.path().join("out")).unwrap();
            objects
        });
        assert!(outputs[0].iter().flatten().count() > PROGRAMS / 2, "{flags}");
        assert!(outputs[0] == outputs[1] && outputs[0] == outputs[2], "{flags}");
    }
}

//! `wavelift compile`: outputs, batches and failures.

use std::fs;
use std::process::{Command, Stdio};

use tempfile::TempDir;

const GOOD: &str =
    "define amdgpu_kernel void @k(ptr addrspace(1) %p) {\n  store i32 7, ptr addrspace(1) %p\n  ret void\n}\n";
const BAD: &str = "define amdgpu_kernel void @k() {\n  %r = callbr ptr null, i32\n  ret void\n}\n";

/// A directory with a few inputs, in which the program runs.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(TempDir::new().unwrap());
        fs::create_dir(folder.0.path().join("other")).unwrap();
        for (name, text) in [("a.ll", GOOD), ("b.v2.ll", GOOD), ("other/a.ll", GOOD), ("bad.ll", BAD)] {
            folder.write(name, text.as_bytes());
        }
        folder
    }

    /// The exit code, standard output and standard error. Standard input is `a.ll`.
    fn compile(&self, arguments: &str) -> (i32, Vec<u8>, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wavelift"));
        command.current_dir(self.0.path()).stdin(Stdio::from(fs::File::open(self.0.path().join("a.ll")).unwrap()));
        let output = command.args(["compile", "--mcpu", "gfx942"]).args(arguments.split(' ')).output().unwrap();
        (output.status.code().unwrap(), output.stdout, String::from_utf8(output.stderr).unwrap())
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Option<Vec<u8>> {
        fs::read(self.0.path().join(name)).ok()
    }
}

#[test]
fn every_route_gives_the_same_code_object() {
    let folder = Folder::new();
    let (code, object, errors) = folder.compile("- -o -");
    assert!(code == 0 && object.starts_with(b"\x7fELF"), "{errors}");
    folder.write("old.hsaco", b"old");
    for arguments in
        ["a.ll", "a.ll -o old.hsaco", "a.ll b.v2.ll -j2 --out-dir out", "a.ll --stop-after fold -o c.wl", "c.wl"]
    {
        assert_eq!(folder.compile(arguments), (0, Vec::new(), String::new()), "{arguments}");
    }
    for name in ["a.hsaco", "old.hsaco", "out/a.hsaco", "out/b.v2.hsaco", "c.hsaco"] {
        assert_eq!(folder.read(name).as_ref(), Some(&object), "{name}");
    }
}

#[test]
fn a_refusal_names_its_place_and_harms_no_output() {
    let folder = Folder::new();
    folder.write("bad.hsaco", b"old");
    let (code, _, errors) = folder.compile("bad.ll a.ll missing.ll --report report.json");
    assert_eq!((code, errors.lines().next()), (1, Some("bad.ll:2:8: the instruction `callbr` is not supported")));
    assert!(errors.contains("\nmissing.ll: cannot read it"), "{errors}");
    assert_eq!(folder.read("bad.hsaco").unwrap(), b"old");
    assert!(folder.read("a.hsaco").is_some() && folder.read("report.json").is_none());
}

#[test]
fn a_long_batch_keeps_each_outcome_with_its_input() {
    const INPUTS: usize = 70;
    let (folder, is_bad) = (Folder::new(), |number: &usize| number % 9 == 4);
    for number in 0..INPUTS {
        let text = if is_bad(&number) { BAD } else { GOOD }.replace("@k", &format!("@k{number}"));
        folder.write(&format!("{number}.ll"), format!("{text};{}", "-".repeat(1000 * number)).as_bytes());
    }
    let inputs = Vec::from_iter((0..INPUTS).map(|number| format!("{number}.ll"))).join(" ");
    for threads in [1, 2] {
        let (code, _, errors) = folder.compile(&format!("{inputs} --emit asm -j{threads} --out-dir {threads}"));
        let refused = errors.lines().map(|line| line.split_once(".ll:2:8: ").unwrap().0.parse::<usize>().unwrap());
        assert!(code == 1 && refused.eq((0..INPUTS).filter(is_bad)), "{errors}");
        for number in 0..INPUTS {
            let listing = folder.read(&format!("{threads}/{number}.s")).map(|bytes| String::from_utf8(bytes).unwrap());
            let is_own = listing.map(|listing| listing.contains(&format!("\nk{number}:")));
            assert_eq!(is_own, (!is_bad(&number)).then_some(true), "{number}");
        }
    }
}

#[test]
fn bitcode_is_told_how_to_become_text() {
    let folder = Folder::new();
    folder.write("k.bc", b"BC\xc0\xde\x35\x14\0\0");
    let (code, _, errors) = folder.compile("k.bc");
    assert!(code == 1 && errors.starts_with("k.bc:1:1: ") && errors.contains("llvm-dis"), "{errors}");
}

#[test]
fn usage_errors_exit_with_2_before_anything_is_written() {
    let folder = Folder::new();
    for arguments in [
        "a.ll other/a.ll",
        "a.ll b.v2.ll -o a.hsaco",
        "a.ll -o ./a.ll",
        "a.ll --report a.hsaco",
        "a.ll --report ./a.hsaco",
        "a.ll --stop-after select --emit hsaco",
        "a.ll --stop-after nothing",
        "a.ll --mattr=+nothing",
        "a.ll -O7",
    ] {
        assert_eq!((folder.compile(arguments).0, folder.read("a.hsaco")), (2, None), "{arguments}");
    }
    assert_eq!(folder.read("a.ll").unwrap(), GOOD.as_bytes());
}

#[test]
fn a_report_with_nowhere_to_go_stops_the_command_before_its_output() {
    let folder = Folder::new();
    assert_eq!((folder.compile("a.ll --report missing/report.json").0, folder.read("a.hsaco")), (1, None));
}

#[test]
fn the_report_lists_each_kernel() {
    let folder = Folder::new();
    assert_eq!(folder.compile("a.ll b.v2.ll --report report.json").0, 0);
    let report: serde_json::Value = serde_json::from_slice(&folder.read("report.json").unwrap()).unwrap();
    assert_eq!(report["kernels"][1]["input"], "b.v2.ll");
    let kernel = &report["kernels"][0];
    assert!(kernel["vgprs"].as_u64().unwrap() > 0);
    assert_eq!((&kernel["occupancy"], &kernel["occupancy_limited_by"]), (&8.into(), &"hardware".into()));
    assert_eq!(kernel["occupancy_allowed_by"]["lds"], 8);
}

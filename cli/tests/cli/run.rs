//! `wavelift run`: its report, its outputs and its failures.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

const KERNEL: &str = "define amdgpu_kernel void @fill(i8 %value, ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %place = getelementptr i8, ptr addrspace(1) %out, i32 %id
  store i8 %value, ptr addrspace(1) %place
  ret void
}
";

/// A folder with the kernel, and a launch that stores `value` from `workitems` work-items and expects four sevens.
fn folder(value: u8, workitems: u32) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let launch = serde_json::json!({
        "kernel": "fill", "grid": [1, 1, 1], "block": [workitems, 1, 1],
        "args": [{"i8": value}, {"zeros": 4, "expect": "sevens.npy"}],
    });
    let sevens = b"\x93NUMPY\x01\x00\x38\x00{'descr': '|u1', 'fortran_order': False, 'shape': (4,)}\n\x07\x07\x07\x07";
    for (name, bytes) in
        [("k.ll", KERNEL.as_bytes()), ("k.json", launch.to_string().as_bytes()), ("sevens.npy", sevens)]
    {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    folder
}

/// The exit code, standard output and standard error.
fn run(folder: &TempDir, flags: &str) -> (Option<i32>, String, String) {
    let line = format!("run k.ll --launch k.json --interpret {flags}");
    let output =
        Command::new(env!("CARGO_BIN_EXE_wavelift")).args(line.split(' ')).current_dir(folder).output().unwrap();
    (output.status.code(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn a_right_result_is_reported_and_written() {
    let folder = folder(7, 4);
    let (code, report, errors) = run(&folder, "--out-dir out --stats out/stats.json");
    assert_eq!((code, errors.as_str()), (Some(0), ""));
    let start =
        "fill: 1 workgroup of 4 work-items, interpreted\n  ok  argument 1 matches sevens.npy: 4 u8 elements, exactly\n";
    assert!(report.starts_with(start), "{report}");
    assert_eq!(fs::read(folder.path().join("out/arg1.bin")).unwrap(), [7; 4]);
    let stats: serde_json::Value =
        serde_json::from_slice(&fs::read(folder.path().join("out/stats.json")).unwrap()).unwrap();
    assert!(stats["instructions"].as_u64() > Some(0));
}

#[test]
fn a_failure_names_its_place_and_writes_nothing() {
    for (value, workitems, stats, start) in [
        (8, 4, "stats.json", "k.json: argument 1 differs from sevens.npy in 4 of 4 elements"),
        (7, 5, "stats.json", "k.ll:4:"),
        (7, 2000, "stats.json", "k.json: block [2000, 1, 1] is past the limit"),
        (7, 4, "none/stats.json", "none/stats.json: cannot write it"),
    ] {
        let folder = folder(value, workitems);
        fs::write(folder.path().join("arg1.bin"), "old").unwrap();
        let (code, report, errors) = run(&folder, &format!("--out-dir . --stats {stats}"));
        assert_eq!((code, report.as_str()), (Some(1), ""));
        assert!(errors.starts_with(start), "{errors}");
        assert_eq!(fs::read(folder.path().join("arg1.bin")).unwrap(), b"old");
        assert!(!folder.path().join(stats).exists());
    }
}

#[test]
fn only_machine_code_is_traced() {
    assert_eq!(run(&folder(7, 4), "--trace").0, Some(2));
}

#[test]
fn a_shader_shows_what_its_living_pixels_export() {
    let output = Command::new(env!("CARGO_BIN_EXE_wavelift"))
        .args("run shader.ll --launch launch.json --mcpu gfx1100".split(' '))
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/kernels/tint"))
        .output()
        .unwrap();
    let report = String::from_utf8(output.stdout).unwrap() + str::from_utf8(&output.stderr).unwrap();
    assert!(
        report.starts_with("tint: 1 wave, on emulated gfx1100\n  export mrt0 done, lanes 0x5\n    x: 0.5 1.5\n"),
        "{report}"
    );
}

#[test]
fn a_slip_of_syntax_in_the_launch_of_a_shader_is_named() {
    let folder = folder(7, 4);
    fs::write(folder.path().join("k.json"), "{\"shader\": \"tint\",\n  \"lanes\": 1,\n}").unwrap();
    assert_eq!(run(&folder, "-O1"), (Some(1), String::new(), "k.json:3:1: trailing comma\n".into()));
}

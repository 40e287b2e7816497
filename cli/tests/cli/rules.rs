//! `wavelift rules check`, `wavelift rules coverage` and `wavelift compile --rules`.

use crate::session::Session;

const KERNEL: &str = include_str!("../../../codegen/tests/files/rules/absolute_difference.ll");
const EXAMPLE: &str = include_str!("../../../examples/rules/absolute-difference.isle");

#[test]
fn the_built_in_rules_and_the_example_pass_the_check() {
    let session = Session::new(&[("my.isle", EXAMPLE)]);
    session.expect("rules check", 0, &["no findings: ..."]);
    session.expect("rules check my.isle", 0, &["no findings: ..."]);
}

#[test]
fn the_check_reports_each_kind_of_finding() {
    let faulty = "
        (rule first (simplify (bswap i32 (ctpop _ x))) x)
        (rule second (simplify (bswap ty (ctpop i32 x))) (ctpop ty x))
        (rule hidden (lower _ (fshr i32 x y z)) (fallback) x)
        (rule nowhere (simplify (fneg _ x)) (if-feature hasMovB64) (unless-feature hasMovB64) x)
        (rule round (simplify (fceil ty (ffloor _ x))) (fceil ty (ffloor ty x)))
        (rule undo (simplify (hw_perm i32 x x 0x0001_0203)) (bswap i32 x))
        (rule opens-a-gap (legalize (ffloor f64 x)) (hw_rcp f64 (ffloor f64 (fneg f64 x))))";
    let session = Session::new(&[("my.isle", faulty), ("typo.isle", "(rule r (simplify (iadd ty x y)) (iad ty x y))")]);
    let findings =
        session.expect("rules check my.isle", 1, &["error: gfx... cannot compile `ffloor f64` of [f64], ..."]);
    for rule in ["both match (simplify (bswap i32", "`hidden` never", "`nowhere` never", "`round` rebuilds", "`undo`"] {
        assert!(findings.contains(rule), "{rule}\n{findings}");
    }
    session.expect("rules check typo.isle", 1, &["error: ... did you mean ...", "--> typo.isle:1:..."]);
    session.expect("rules check absent.isle", 1, &["absent.isle: cannot read it: ..."]);
}

#[test]
fn coverage_counts_firings_and_lists_the_rest() {
    let session = Session::new(&[("k.ll", KERNEL), ("my.isle", EXAMPLE), ("bad.ll", "define")]);
    let lines = ["2 absolute-difference my.isle:4", "never negate-twice rules/...", "... rules fired"];
    session.expect("rules coverage k.ll k.ll my.isle", 0, &lines);
    session.expect("rules coverage k.ll --instances", 0, &["1 vector-binary[umax,...", "never neutral-zero[xor] ..."]);
    session.expect("rules coverage bad.ll k.ll", 1, &["1 packed-workitem-id ...", "bad.ll:1:..."]);
    session.expect("rules coverage my.isle", 2, &[]);
}

#[test]
fn a_rule_file_loads_however_it_is_saved_and_at_every_level() {
    let session = Session::new(&[("k.ll", KERNEL)]);
    let windows = format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n"));
    session.write("my.isle", &windows);
    session.write("wide.isle", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    for flags in ["my.isle -O0", "my.isle -O1", "my.isle -O2", "wide.isle"] {
        session.expect(&format!("compile k.ll --mcpu gfx942 --emit asm --rules {flags}"), 0, &["v_sad_u32 ..."]);
    }
}

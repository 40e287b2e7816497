//! `wavelift explain`.

use crate::session::Session;

const KERNEL: &str = r#"define amdgpu_kernel void @"a\22];<b>&\5CN"(ptr addrspace(1) %out, i32 %y) {
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %same = add i32 %x, 0
  %eight = mul i32 %same, 8
  store volatile i32 %eight, ptr addrspace(1) %out
  %six = mul i32 %y, 6
  store volatile i32 %six, ptr addrspace(1) %out
  ret void
}
"#;

const RULES: &str = "
(rule times-eight (simplify (imul ty x 8)) (fallback) (shl ty x 3))
(rule times-six (simplify (imul ty x 6)) (alternative) (iadd ty (shl ty x 2) (shl ty x 1)))
(rule never-there (simplify (bswap ty (bswap _ x))) x)
(rule wide-only (simplify (imul ty x _)) (if (> (bits ty) 100)) x)";

fn session() -> Session {
    Session::new(&[("k.ll", KERNEL), ("my.isle", RULES)])
}

#[test]
fn an_instruction_has_its_line_and_its_chain_at_every_level() {
    let shift = ["; line 4: %eight = mul ...", "... v_lshlrev_b32 ... ; multiply-by-power-of-two > ..."];
    for level in ["-O1", "-O2"] {
        let lines = [shift[0], shift[1], "; line 3: neutral-zero[iadd]..."];
        session().expect(&format!("explain k.ll --mcpu gfx942 {level}"), 0, &lines);
    }
    assert!(!session().expect("explain k.ll --mcpu gfx942 -O0", 0, &shift[..1]).contains("power-of-two"));
}

#[test]
fn a_chain_reaches_back_through_saturation() {
    let kernel = "define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %a, i32 %b, i32 %c) {
        %x = call i32 @llvm.amdgcn.workitem.id.x()
        %xa = mul i32 %x, %a
        %xab = mul i32 %xa, %b
        %xabc = mul i32 %xab, %c
        %shifted = mul i32 %xabc, 8
        store i32 %shifted, ptr addrspace(1) %out
        ret void
    }";
    let lines = [
        "; saturation gave cheaper code",
        "... ; multiply-by-power-of-two > ...",
        "; no one line: ...reassociate[imul]...",
    ];
    Session::new(&[("k.ll", kernel)]).expect("explain k.ll --mcpu gfx942 -O2", 0, &lines);
}

#[test]
fn why_not_tells_each_way_of_losing() {
    let session = session();
    for (rule, expected) in [
        ("times-six", "`times-six` fails at `6` (my.isle:3): found the constant 8"),
        ("wide-only", "`wide-only` fails at `(> (bits ty) 100)` (my.isle:5): ..."),
        ("times-eight", "`times-eight` matches, but `multiply-by-power-of-two` (rules/...) wins: a `(prefer)` or ..."),
        ("times-six", "`times-six` gives an alternative that costs ..., but (s_mul_i32 ...) wins at ..."),
        ("multiply-by-power-of-two", "`multiply-by-power-of-two` fires"),
        ("neutral-zero[iadd]", "`neutral-zero[iadd]` fires"),
        ("never-there", "no `bswap` reaches `simplify`"),
        ("times-six -O0", "`simplify` does not run at -O0"),
    ] {
        session.expect(&format!("explain k.ll --mcpu gfx942 --rules my.isle --why-not {rule}"), 0, &[expected]);
    }
    session.expect("explain k.ll --mcpu gfx942 --why-not neutral-zeor", 2, &["... the nearest is `neutral-zero`"]);
}

#[test]
fn why_not_works_on_a_refused_kernel() {
    let kernel = "define amdgpu_kernel void @k(ptr %p) {\n  %b = call i32 @llvm.amdgcn.ballot.i32(i1 true)
        store i32 %b, ptr %p\n  ret void\n}";
    let lines = ["`ballot` fails at `i64` ...: found i32, not i64", "k.ll:2:... is not supported: a wave has 64 lanes"];
    Session::new(&[("k.ll", kernel)]).expect("explain k.ll --mcpu gfx942 --why-not ballot", 1, &lines);
}

#[test]
fn a_kernel_is_explained_from_any_stage_that_has_rules_ahead() {
    let session = session();
    for (stage, code, expected) in
        [("legalize", 0, "... v_lshlrev_b32 ... ; ..."), ("allocate", 1, "k.wl:... past the rules...")]
    {
        session.expect(&format!("compile k.ll --mcpu gfx942 --stop-after {stage} -o k.wl"), 0, &[]);
        session.expect("explain k.wl --mcpu gfx942", code, &[expected]);
    }
}

#[test]
fn a_drawing_shows_classes_and_keeps_names_as_text() {
    let title = r#"label="a\"];<b>&amp;\\N";"#;
    let lines = ["digraph {", title, r#"... [label="either"..."#, r#"... [label="s_mul_i32\n..."#, "}"];
    session().expect("explain k.ll --mcpu gfx942 --rules my.isle --dot", 0, &lines);
}

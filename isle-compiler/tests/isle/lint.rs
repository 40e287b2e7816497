//! What the static checks report, and what they leave alone.

use wavelift_isle::lint;

use crate::program;

#[track_caller]
fn assert_finds(rules: &str, expected: &[&str]) {
    let findings = lint::check(&program(rules));
    let messages: Vec<_> = findings.iter().map(|finding| finding.message.split(';').next().unwrap()).collect();
    assert_eq!(messages, expected);
}

#[test]
fn a_tie_comes_with_an_example() {
    assert_finds(
        "(rule a (lower vgpr (load _ p :space local)) p) (rule b (lower _ (load i32 p :space local)) (exec))",
        &["`a` and `b` have the same rank and both match (lower 1 (load i32 _ :space local))"],
    );
    assert_finds(
        "(rule a (simplify (shl _ x (const _ c))) (if (> c 40)) x) (rule b (simplify (shl ty x (const _ c))) (if (< c 64)) (poison ty))",
        &["`a` and `b` have the same rank and both match (simplify (shl _ _ (const _ 41)))"],
    );
    assert_finds(
        "(rule a (bank (isub _ x x)) 0) (rule b (bank (isub i32 _ _)) 1)",
        &["`a` and `b` have the same rank and both match (bank (isub i32 x0 x0))"],
    );
    assert_finds(
        "(rule a (lower _ (isub _ x _)) (if (is-uniform x)) x) (rule b (lower sgpr (isub _ _ y)) y)",
        &["`a` and `b` have the same rank and both match (lower 0 (isub _ _ _)) when the guards hold"],
    );
}

#[test]
fn rules_that_may_be_apart_or_that_agree_do_not_tie() {
    for rules in [
        "(rule a (bank (shl _ _ (const _ c))) (if (< c 32)) 0) (rule b (bank (shl _ _ (const _ c))) (if (>= c 32)) 1)",
        "(rule a (bank (shl ty _ _)) (if (< (bits ty) 32)) 0) (rule b (bank (shl ty _ _)) (if (> (bits ty) 32)) 1)",
        "(rule a (bank (shl ty _ _)) (if (< (bits ty) 32)) 0) (rule b (bank (shl i64 _ _)) 1)",
        "(rule a (bank (shl _ x _)) (if (< (bits (type-of x)) 32)) 0) (rule b (bank (shl i64 _ _)) 1)",
        "(rule a (bank (iadd _ (shl _ _ _) _)) 0) (rule b (bank (iadd _ (imul _ _ _) _)) 1)",
        "(rule a (bank (load _ _ :volatile)) 0) (rule b (bank (load i32 _)) 1)",
        "(rule a (bank (isub _ x x)) 0) (rule b (bank (isub i32 _ _)) 0)",
        "(rule a (bank (isub _ x x)) (prefer) 0) (rule b (bank (isub i32 _ _)) 1)",
    ] {
        assert_finds(rules, &[]);
    }
}

#[test]
fn a_rule_that_an_earlier_one_covers_is_shadowed() {
    assert_finds(
        "(rule wide (bank (iadd _ _ (const _ c))) (prefer) (if (< c 8)) 0) (rule two (bank (iadd i32 2 _)) 1)
         (rule nine (bank (iadd i32 9 _)) 1)",
        &["`two` never fires: `wide` comes first, and also matches (bank (iadd i32 (const _ 2) _))"],
    );
    assert_finds(
        "(rule yes (bank (shl _ x _)) (if (is-uniform x)) 0) (rule no (bank (shl _ x _)) (if (! (is-uniform x))) 1)
         (rule rest (bank (shl _ _ _)) 1)",
        &["`rest` never fires: between them, the rules before it take all that it matches"],
    );
}

#[test]
fn a_rule_that_nothing_can_match_is_dead() {
    assert_finds(
        "(feature hasWings \"No processor has it.\") (rule fly (fold x) (if-feature hasWings) x)
         (rule walk (fold x) (unless-feature hasWings) x)",
        &["`fly` never fires: no processor has the features that it asks for"],
    );
    assert_finds(
        "(rule both (bank (shl (all i16 i32) _ _)) 0)",
        &["`both` never fires: its tests contradict each other"],
    );
    assert_finds(
        "(rule odd (bank (shl _ _ (const _ c@4))) (if (< c 2)) 0)",
        &["`odd` never fires: its tests contradict each other"],
    );
}

#[test]
fn rules_that_undo_each_other_are_a_cycle() {
    assert_finds(
        "(rule to-shift (simplify (iadd ty x x)) (shl ty x 1)) (rule to-sum (simplify (shl ty x 1)) (iadd ty x x))",
        &["(simplify (shl _ _ (const _ 1))) never ends: `to-sum`, then `to-shift` rebuilds the node"],
    );
    assert_finds(
        "(define wrap ((ty Type) (x Value)) Value (fabs ty (fneg ty x)))
         (rule grow (simplify (fneg ty x)) (if (is-uniform x)) (wrap ty x))",
        &["(simplify (fneg _ _)) never ends: `grow` rebuilds the node"],
    );
    assert_finds(
        "(rule same (simplify (fceil ty (ffloor _ x))) (fceil ty (ffloor ty x)))",
        &["(simplify (fceil _ (ffloor _ _))) never ends: `same` rebuilds the node"],
    );
}

#[test]
fn rules_that_make_progress_are_no_cycle() {
    for rules in [
        "(rule widen (simplify (isub ty a b)) (if (< (bits ty) 32)) (trunc ty (isub i32 (zext i32 a) (zext i32 b))))",
        "(rule join (simplify (shl ty (shl _ x a) b)) (shl ty x (iadd ty a b)))",
        "(rule turn (simplify (iadd ty a b)) (saturate) (iadd ty b a))",
        "(rule clear (simplify (load ty p :volatile)) (load ty p))",
    ] {
        assert_finds(rules, &[]);
    }
}

//! What the checker refuses, and what it makes of the rest.

use proptest::prelude::*;
use proptest::sample::Index;
use wavelift_isle::{IrType, Operator, Program, Sources, lint, rust};

use crate::graph::seeded;
use crate::{assert_snapshot, program, sources};

/// Each paragraph of `errors.isle` is checked alone.
#[test]
fn errors_show_their_place_and_cause() {
    let text = include_str!("data/errors.isle").replace("\r\n", "\n");
    let rendered = text.split("\n\n").map(|paragraph| {
        let sources = sources(&[paragraph.trim_end()]);
        let Err(error) = Program::new(&sources) else { panic!("accepted {paragraph}") };
        sources.render(&error) + "\n\n"
    });
    assert_snapshot("errors.txt", &rendered.collect::<String>());
}

#[test]
fn deep_and_long_forms_meet_a_limit() {
    for text in ["(".repeat(100_000), format!("(define n () Int (+ {}))", "1 ".repeat(100_000))] {
        let error = Program::new(&Sources::new([("long.isle", format!("(set s {text}").as_str())])).unwrap_err();
        assert!(error.message.contains("limit"), "{}", error.message);
    }
}

#[test]
fn a_slip_of_one_word_gives_an_error_or_a_program() {
    let text = include_str!("data/sample.isle").replace('(', " ( ").replace(')', " ) ");
    let words: Vec<_> = text.split(' ').filter(|word| !word.is_empty()).collect();
    let names: Vec<_> = (0..words.len()).filter(|&at| !words[at].contains(['(', ')', '\n'])).collect();
    proptest!(seeded(200), |(place: Index, distance in 0..12_usize)| {
        // A word from nearby is likely to be in scope, and so to get past the first checks.
        let (mut words, place) = (words.clone(), place.index(names.len()));
        words[names[place]] = words[names[(place + names.len() + distance - 6) % names.len()]];
        let sources = sources(&[&words.join(" ")]);
        match Program::new(&sources) {
            Ok(program) => {
                lint::check(&program).iter().for_each(|finding| drop(finding.render(&program, &sources)));
                prop_assert!(rust::generate(&program, &sources).contains("pub fn simplify"));
            }
            Err(error) => prop_assert!(sources.render(&error).contains("--> test.isle:")),
        }
    });
}

#[test]
fn for_gives_every_combination_that_its_guards_allow() {
    let program = program(
        "\u{feff}(set small i8 i16)\r\n(set ints small... i32)\r\n\
         (rule widen (simplify (op to (trunc from x))) (for (op unused) ((zext 0) (sext 1) (sext 2))) (for from (small...)) (for to (ints...))
            (if (!= from to)) (if (!= to i8)) x)",
    );
    let names: Vec<_> = program.rules[1..].iter().map(|rule| rule.name.as_str()).collect();
    let expected =
        ["zext", "sext"].map(|op| ["i8,i16", "i8,i32", "i16,i32"].map(|types| format!("widen[{op},{types}]")));
    assert_eq!(names, expected.concat());
    assert_eq!(program.rules[1].bindings[1], ("from".into(), "i8".into()));
}

#[test]
fn an_extractor_keeps_its_variables_to_itself() {
    let program = program(
        "(extractor negated (x) (fneg ty x))
         (rule apart (simplify (fadd ty (negated a) (negated x))) (fadd ty a x))
         (rule together (simplify (fadd ty (fneg ty a) (fneg ty x))) (fadd ty a x))",
    );
    assert_eq!([program.rules[1].rank.tests, program.rules[2].rank.tests], [0, 2]);
}

#[test]
fn an_equality_may_keep_a_value_through_a_name() {
    program(
        "(rule whole (simplify (iabs _ inner@(iabs _ x))) (equal) inner)
         (rule by-let (simplify (isub ty a b)) (equal) (let negative (isub ty 0 b)) (iadd ty a negative))
         (rule by-if-let (simplify (fneg _ a)) (equal) (if-let (fneg _ b) a) b)",
    );
}

#[test]
fn types_are_read_as_the_ir_reads_them() {
    for name in
        "i1 i0 i4095 i4096 i32x1 i8x3 f16x2 bf16x4 f8 p1 p16 p3x2 s2 v4 v2x2 v0 mask exec maskx2 x i32x é".split(' ')
    {
        let expected = wavelift_ir::Type::named(name).map(|ty| ty.to_string());
        assert_eq!(IrType::named(name).map(|ty| ty.to_string()), expected, "{name}");
    }
}

#[test]
fn arithmetic_is_total() {
    let minus = u64::wrapping_neg;
    for (name, a, b, expected) in [
        ("/", 7, 0, "0"),
        ("%", 7, 0, "0"),
        ("<<", 1, 64, "0"),
        (">>", minus(1), 1 << 32, "0"),
        ("-", 0, 1, "0xffffffffffffffff"),
        ("sign-extend", 0x180, 8, "0xffffffffffffff80"),
        ("sign-extend", 1, 0, "0"),
        ("sign-extend", 5, 99, "5"),
        ("<s", minus(1), 0, "true"),
        ("<", minus(1), 0, "false"),
    ] {
        assert_eq!(Operator::named(name).unwrap().apply(a, b).to_string(), expected, "({name} {a} {b})");
    }
}

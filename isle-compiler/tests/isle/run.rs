//! The generated code and the interpreter, on `data/sample.isle`.

use std::{cell::RefCell, collections::BTreeSet};

use proptest::prelude::*;
use wavelift_ir::{Op, Type, Value, field};
use wavelift_isle::interpret::{Datum, Interpreter};
use wavelift_isle::{OperationId, Program, Result, RuleId, rust};

use crate::graph::{Graph, Hosted, Recorder, generated, graphs, seeded};
use crate::{assert_snapshot, program, sources};

const SAMPLE: &str = include_str!("data/sample.isle");

fn load(text: &str) -> Result<Interpreter> {
    Interpreter::load(&sources(&[SAMPLE, text]), program(SAMPLE).rules.last().unwrap().span.file + 1)
}

/// `(op i32 (param i32) (const i32 bits))`.
fn with_constant(graph: &mut Recorder, op: Op, bits: u64) -> Value {
    let operands = [graph.make(Op::PARAM, Type::I32, &[], 0), graph.make(Op::CONST, Type::I32, &[], bits)];
    graph.make(op, Type::I32, &operands, 0)
}

#[test]
fn the_generated_code_is_the_snapshot() {
    let (program, sources) = (program(SAMPLE), sources(&[SAMPLE]));
    assert_snapshot(
        "sample.rs.txt",
        &(rust::generate(&program, &sources) + "\n" + &rust::generate_bridge(&program, &sources)),
    );
}

#[test]
fn the_generated_code_rewrites() {
    let simplified = |bits| {
        let mut graph = Recorder::default();
        let product = with_constant(&mut graph, Op::IMUL, bits);
        generated::simplify(&mut graph, product).map(|result| graph.show(result))
    };
    assert_eq!(simplified(8).unwrap(), "(shl i32 (param i32) (const i32 0x3))");
    assert_eq!(simplified(0xffff_ffff).unwrap(), "(isub i32 (const i32) (param i32))");
    assert_eq!(simplified(6), None);
}

#[test]
fn the_interpreter_does_what_the_generated_code_does() {
    let global = field::SPACE.of(1);
    let mut kinds =
        vec![(Op::CONST, 0, 1), (Op::CONST, 0, u64::MAX), (Op::SLICE, 1, 0), (Op::SLICE, 1, 1), (Op::V_MOV_B32, 1, 0)];
    kinds.extend([Op::IADD, Op::ISUB, Op::IMUL, Op::ULT, Op::CONCAT, Op::V_ADD_U32].map(|op| (op, 2, 0)));
    kinds.extend([global, global | field::ALIGN.of(3), global | field::VOLATILE.of(1)].map(|word| (Op::LOAD, 1, word)));
    let types = vec![Type::I16, Type::I32, Type::I64, Type::F16.with_lanes(2)];
    let (interpreter, fired) = (Interpreter::new(program(SAMPLE)), RefCell::new(BTreeSet::<usize>::new()));
    let calls = [("simplify", None), ("bank", None), ("lower", Some(0)), ("lower", Some(1)), ("fold", None)];
    proptest!(seeded(1000), |(mut compiled in graphs(kinds, types))| {
        let mut interpreted = compiled.clone();
        for (node, (term, bank)) in compiled.values().flat_map(|node| calls.map(|call| (node, call))) {
            let term = interpreter.program().function(term).unwrap();
            let arguments: Vec<_> = bank.map(Datum::Int).into_iter().chain([Datum::Value(node)]).collect();
            let result = interpreter.call(&mut Hosted(&mut interpreted), term, &arguments);
            prop_assert_eq!(result, Ok(generated::call(&mut compiled, term.0, &arguments)));
        }
        prop_assert_eq!(&compiled, &interpreted);
        fired.borrow_mut().extend(&compiled.fired);
    });
    assert_eq!(fired.into_inner(), (0..generated::RULES.len()).collect(), "every rule is reached");
}

#[test]
fn a_loaded_rule_takes_its_place_by_rank() {
    // The constant must not capture the compiled rules' variable of the same name.
    let interpreter =
        load("(define c () Int 2) (rule double (simplify p@(imul ty x c)) (iadd ty x (bank p)))").unwrap();
    let simplify = interpreter.program().function("simplify").unwrap();
    let run = |op, bits| {
        let mut graph = Recorder::default();
        let node = with_constant(&mut graph, op, bits);
        let result = interpreter.call(&mut Hosted(&mut graph), simplify, &[Datum::Value(node)]).unwrap();
        let shown = if let Some(Datum::Value(result)) = result { graph.show(result) } else { String::new() };
        (shown, interpreter.changes(simplify, Some(OperationId(op.index()))))
    };
    assert_eq!(run(Op::IMUL, 2), ("(iadd i32 (param i32) (const i32 0x1))".into(), true));
    assert_eq!(run(Op::IMUL, 4), ("(shl i32 (param i32) (const i32 0x2))".into(), true));
    assert_eq!(run(Op::ISUB, 2), (String::new(), false));
}

#[test]
fn a_compiled_rule_sees_a_loaded_case_of_the_term_that_it_calls() {
    let interpreter = load("(rule any-base (base-of x) x)").unwrap();
    let mut graph = Recorder::default();
    let address = graph.make(Op::PARAM, Type::I64, &[], 0);
    let node = graph.make(Op::LOAD, Type::I32, &[address], field::SPACE.of(1));
    assert_eq!(generated::lower(&mut graph, 1, node), None);
    let lower = interpreter.program().function("lower").unwrap();
    assert!(interpreter.changes(lower, Some(OperationId(Op::LOAD.index()))));
    interpreter.call(&mut Hosted(&mut graph), lower, &[Datum::Int(1), Datum::Value(node)]).unwrap();
    let fired: Vec<_> = graph.fired.iter().map(|&rule| &interpreter.program().rules[rule].name).collect();
    assert_eq!(fired, ["any-base", "lower-load"]);
}

#[test]
fn loaded_rules_are_refused_what_needs_rust_or_never_ends() {
    assert_eq!(load("(fact is-odd (Value) Bool)").unwrap_err().message, "a loaded file cannot hold `fact`");
    let interpreter = load(
        "(term deep (Int) Value) (rule deep (deep n) (fneg f32 (deep (+ n 1))))
         (term long (Int) Value) (rule long (long n) (let x (undef i8)) (concat i32 (each i n x)))",
    )
    .unwrap();
    let message = |term, argument| {
        let term = interpreter.program().function(term).unwrap();
        interpreter.call(&mut Hosted(&mut Recorder::default()), term, &[argument]).unwrap_err().message
    };
    assert!(message("deep", Datum::Int(0)).starts_with("`deep` recurs past the limit"));
    assert!(message("long", Datum::Int(u64::MAX)).starts_with("`long` runs past the limit"));
    assert_eq!(message("long", Datum::Bool(true)), "`long` is given the wrong arguments");
}

#[test]
fn why_not_names_the_part_that_fails() {
    let sources = sources(&[SAMPLE]);
    let interpreter = Interpreter::new(Program::new(&sources).unwrap());
    let why_not = |graph: &mut Recorder, rule: &str, node| {
        let rule = RuleId(generated::RULES.iter().position(|name| *name == rule).unwrap());
        let bank = generated::RULES[rule.0].starts_with("lower").then_some(Datum::Int(1));
        let arguments: Vec<_> = bank.into_iter().chain([Datum::Value(node)]).collect();
        let miss = interpreter.why_not(&mut Hosted(graph), rule, &arguments).unwrap();
        miss.map_or("matches".into(), |miss| format!("{}: {}", sources.text(miss.span), miss.reason))
    };
    let graph = &mut Recorder::default();
    let [times_six, times_eight] = [6, 8].map(|bits| with_constant(graph, Op::IMUL, bits));
    let [sum, difference] = [Op::IADD, Op::ISUB].map(|op| with_constant(graph, op, 1));
    let [load, volatile] =
        [0, 1].map(|on| graph.make(Op::LOAD, Type::I32, &[sum], field::SPACE.of(1) | field::VOLATILE.of(on)));
    for (rule, node, expected) in [
        ("multiply-by-power-of-two", times_eight, "matches"),
        ("multiply-by-power-of-two", times_six, "(== (popcount c) 1): found 2, not 1"),
        ("multiply-by-all-ones", times_six, "-1: found the constant 6"),
        ("subtract-self", sum, "(isub ty x x): found `iadd`, not `isub`"),
        ("subtract-self", difference, "x: the two are not the same"),
        ("subtract-sum", difference, "(iadd _ b c): found `const`, not `iadd`"),
        ("lower-add[i16]", sum, "ty: found i32, not i16"),
        ("base-of-sum", sum, "(is-uniform x): this does not hold"),
        ("lower-load", load, "(if-let base (base-of address)): the term gives nothing"),
    ] {
        assert_eq!(why_not(graph, rule, node), expected);
    }
    assert!(
        why_not(graph, "lower-load", volatile).ends_with("the node has `:volatile`, which the pattern does not name")
    );
    graph.lacks_features = true;
    assert_eq!(why_not(graph, "lower-load", load), "(if-feature hasMovB64): the processor lacks `hasMovB64`");
}

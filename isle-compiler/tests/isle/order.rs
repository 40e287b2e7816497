//! On random rules and graphs, a tree fires the first rule that a plain matcher finds, trying one rule at a time.

use proptest::prelude::*;
use wavelift_ir::{Op, Type, Value};
use wavelift_isle::RuleId;
use wavelift_isle::interpret::{Datum, Interpreter};
use wavelift_isle::lint::{self, Kind};

use crate::graph::{Graph, Hosted, Recorder, graphs, seeded};
use crate::program;

const TYPES: [Type; 2] = [Type::I16, Type::I32];
const OPERATIONS: [Op; 2] = [Op::IADD, Op::ISUB];

const EXTRACTORS: &str = "(extractor uniformity (wanted) x (if (== (is-uniform x) wanted)))
                          (extractor below (limit) (const _ c) (if (< c limit)))";

#[derive(Clone, Debug)]
enum Shape {
    Any,
    /// The one variable that a rule may repeat.
    Shared,
    Number(u64),
    Below(u64),
    Uniform(bool),
    Node(Op, Option<Type>, Box<[Shape; 2]>),
}

impl Shape {
    fn text(&self) -> String {
        match self {
            Self::Any => "_".into(),
            Self::Shared => "x".into(),
            Self::Number(bits) => bits.to_string(),
            Self::Below(limit) => format!("(below {limit})"),
            Self::Uniform(wanted) => format!("(uniformity {wanted})"),
            Self::Node(op, ty, parts) => {
                format!(
                    "({op:?} {} {} {})",
                    ty.map_or("_".into(), |ty| ty.to_string()),
                    parts[0].text(),
                    parts[1].text()
                )
            }
        }
    }

    /// What the shared variable holds after each way of matching `value`, whose nodes are `members`.
    fn matches(&self, graph: &Recorder, value: Value, members: usize, shared: Option<Value>) -> Vec<Option<Value>> {
        let nodes = (0..members).map_while(|nth| graph.member(value, nth)).map(|node| graph.node(node));
        let mut constants = nodes.clone().filter(|node| node.op == Op::CONST).map(|node| node.imm);
        let holds = match self {
            Self::Any => true,
            Self::Shared => return Vec::from_iter(shared.is_none_or(|shared| shared == value).then_some(Some(value))),
            Self::Number(bits) => constants.any(|found| found == *bits),
            Self::Below(limit) => constants.any(|found| found < *limit),
            Self::Uniform(wanted) => graph.node(value).uniform == *wanted,
            Self::Node(op, ty, parts) => {
                let nodes = nodes.filter(|node| node.op == *op && ty.is_none_or(|ty| ty == node.ty));
                let orders = &[[0, 1], [1, 0]][..if *op == Op::IADD { 2 } else { 1 }];
                let pairs = nodes.flat_map(|node| orders.iter().map(|order| order.map(|index| node.args[index])));
                let both = |[a, b]: [Value; 2]| {
                    let after_first = parts[0].matches(graph, a, usize::MAX, shared).into_iter();
                    after_first.flat_map(move |shared| parts[1].matches(graph, b, usize::MAX, shared))
                };
                return pairs.flat_map(both).collect();
            }
        };
        Vec::from_iter(holds.then_some(shared))
    }
}

fn shapes(depth: u32) -> BoxedStrategy<Shape> {
    let leaf = prop_oneof![
        Just(Shape::Any),
        Just(Shape::Shared),
        (0..3_u64).prop_map(Shape::Number),
        (1..3_u64).prop_map(Shape::Below),
        any::<bool>().prop_map(Shape::Uniform)
    ];
    if depth == 0 {
        return leaf.boxed();
    }
    let (op, ty) = (prop::sample::select(&OPERATIONS[..]), prop::option::of(prop::sample::select(&TYPES[..])));
    let node = (op, ty, [shapes(depth - 1), shapes(depth - 1)])
        .prop_map(|(op, ty, parts)| Shape::Node(op, ty, Box::new(parts)));
    prop_oneof![3 => leaf, depth * depth * 2 => node].boxed()
}

#[test]
fn trees_keep_the_order_of_rules() {
    let rules =
        prop::collection::vec((shapes(2), prop::sample::select(&["", "", "", "(prefer)", "(fallback)"][..])), 1..30);
    let kinds = vec![(Op::CONST, 0, 0), (Op::CONST, 0, 1), (Op::CONST, 0, 2), (Op::IADD, 2, 0), (Op::ISUB, 2, 0)];
    proptest!(seeded(150), |(rules in rules, graphs in prop::collection::vec(graphs(kinds, TYPES.to_vec()), 4))| {
        let texts = rules.iter().enumerate().map(|(n, (shape, tier))| format!("(rule r{n} (lower _ {}) {tier} (exec))\n", shape.text()));
        let interpreter = Interpreter::new(program(&(texts.collect::<String>() + EXTRACTORS)));
        let (program, lower) = (interpreter.program(), interpreter.program().function("lower").unwrap());
        let (order, findings) = (program.rules_of(lower), lint::check(program));
        let shape = |rule: RuleId| &rules[program[rule].name[1..].parse::<usize>().unwrap()].0;
        for mut graph in graphs {
            for node in graph.values() {
                let arguments = [Datum::Int(0), Datum::Value(node)];
                let matching: Vec<_> = order.iter().filter(|&&rule| !shape(rule).matches(&graph, node, 1, None).is_empty()).collect();
                let host = &mut Hosted(&mut graph);
                for rule in &order {
                    prop_assert_eq!(interpreter.why_not(host, *rule, &arguments).unwrap().is_none(), matching.contains(&rule));
                }
                interpreter.call(host, lower, &arguments).unwrap();
                let fired = graph.fired.pop().map(RuleId);
                prop_assert_eq!(fired.as_ref(), matching.first().copied());
                let mut never = findings.iter().filter(|finding| matches!(finding.kind, Kind::Shadowed | Kind::Dead));
                prop_assert!(never.all(|finding| Some(finding.rules[0]) != fired));
            }
        }
    });
}

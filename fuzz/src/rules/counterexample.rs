//! A failed check, in the words of the rule language.

use std::fmt::{self, Write};

use wavelift_ir::{Op, Type, Value};
use wavelift_isle::Sort;
use wavelift_semantics::generic::Lane;
use wavelift_semantics::{Format, Scalar, Word};

use super::contract::Progress;
use super::run::{Datum, Run};
use super::values::Numbers;
use super::world::{Key, Place};
use super::{Case, shape::Shape};

/// A term that is longer than this is cut short.
const LONGEST_TERM: usize = 600;

/// A case on which a rule is wrong.
#[derive(Clone, Debug)]
pub struct Counterexample {
    /// The name of the rule instance.
    pub rule: String,
    /// What is wrong.
    pub fault: String,
    /// The two sides and their inputs, a line each.
    pub details: String,
    /// What [`Checker::replay`](super::Checker::replay) needs to find it again.
    pub case: Case,
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let list = |numbers: &[u128]| {
            let shown =
                numbers.iter().map(|number| if *number < 10 { number.to_string() } else { format!("{number:#x}") });
            shown.collect::<Vec<_>>().join(", ")
        };
        let Self { rule, fault, details, case } = self;
        write!(
            f,
            "{fault}\n{details}  as a test: checker.replay({rule:?}, &[{}], &[{}]).unwrap();",
            list(&case.shape),
            list(&case.inputs)
        )
    }
}

struct Printer<'a, 'r> {
    run: &'a Run<'r, Numbers<'r>>,
    /// The names that the rule gives to values.
    names: Vec<(Value, &'a str)>,
}

/// The lines that describe a check that has failed.
pub fn details<'r>(run: &Run<'r, Numbers<'r>>, shape: &Shape, progress: &Progress<Scalar>) -> String {
    let rule = &run.checker.program[shape.rule];
    let bound = progress.frame.iter().flat_map(|frame| frame.variables.iter().zip(&rule.variables));
    let names = bound.filter_map(|(datum, variable)| match datum {
        Some(Datum::Value(value)) if variable.sort == Sort::Value => Some((*value, variable.name.as_str())),
        _ => None,
    });
    let printer = Printer { run, names: names.collect() };
    let mut out = String::new();
    let mut line = |label: &str, text: String| _ = writeln!(out, "  {label:>9}: {text}");
    line("in", rule.name.clone());
    if let Some(target) = run.targets.borrow().first().filter(|_| run.is_on_some_processors()) {
        line("on", target.name().into());
    }
    line("pattern", printer.term(shape.roots[0]));
    let effects = run.f.nodes.keys().filter(|&node| run.is_built(node) && run.f.nodes[node].ty == Type::VOID);
    for effect in effects.filter(|&node| Some(node) != progress.result && run.f.nodes[node].op != Op::OFF) {
        line("effect", printer.term(effect));
    }
    progress.result.iter().for_each(|&result| line("result", printer.term(result)));
    for (value, node) in shape.f.nodes.iter().filter(|(_, node)| node.op == Op::PARAM) {
        if let Some(lanes) = run.meanings.values.get(&(value, Place::HERE)) {
            line(&printer.name(value), format!("{} {}", node.ty, show(node.ty, lanes)));
        }
    }
    let mut settings: Vec<_> =
        run.world.known().into_iter().filter_map(|(key, value)| printer.setting(key, value)).collect();
    settings.sort();
    if !settings.is_empty() {
        line("given", settings.join("; "));
    }
    if let Some([expected, actual]) = &run.meanings.compared {
        let ty = shape.f.nodes[shape.roots[0]].ty;
        line("expected", show(ty, expected));
        line("found", show(ty, actual));
    }
    out
}

impl Printer<'_, '_> {
    fn name(&self, value: Value) -> String {
        self.names.iter().find(|(own, _)| *own == value).map_or_else(|| value.to_string(), |(_, name)| (*name).into())
    }

    fn term(&self, value: Value) -> String {
        let mut out = String::new();
        self.write(value, &mut out);
        out
    }

    fn write(&self, value: Value, out: &mut String) {
        let (node, imm) = (&self.run.f.nodes[value], self.run.immediate(value).value() as u64);
        match node.op {
            Op::PARAM => return out.push_str(&self.name(value)),
            Op::CONST => return out.push_str(&format!("(const {} {imm:#x})", node.ty)),
            _ if out.len() > LONGEST_TERM => return out.push_str("..."),
            op if self.run.is_machine(value) => *out += &format!("({}", op.name()),
            op => *out += &format!("({} {}", op.name(), node.ty),
        }
        for &arg in self.run.f.args(value) {
            out.push(' ');
            self.write(arg, out);
        }
        for field in node.op.fields().iter().filter(|field| field.is_set(imm)) {
            *out += &match field.values.get(field.get(imm) as usize) {
                Some(name) => format!(" :{} {name}", field.name),
                None if field.width == 1 => format!(" :{}", field.name),
                None => format!(" :{} {}", field.name, field.get(imm) as i64),
            };
        }
        out.push(')');
    }

    fn setting(&self, key: Key, value: u128) -> Option<String> {
        let answer = if value == 1 { "yes" } else { "no" };
        Some(match key {
            Key::Setting(name) => format!("{name}: {answer}"),
            Key::Feature(feature) => format!("{}: {answer}", feature.name()),
            Key::Property(node, name) => format!("{} {name}: {answer}", self.name(node)),
            Key::Garbage(node, _, purpose, _) if value != 0 => format!("{purpose} of {}: {value:#x}", self.name(node)),
            Key::Memory(at) if value != 0 => format!("byte {at}: {value:#x}"),
            _ => return None,
        })
    }
}

fn show(ty: Type, lanes: &[Lane<Scalar>]) -> String {
    let lane = |lane: &Lane<Scalar>| match (Format::of(ty), lane.bits.value()) {
        _ if !lane.poison.is_known_zero() => "poison".into(),
        (Some(Format::F32), bits) => format!("{bits:#x} ({:?})", f32::from_bits(bits as u32)),
        (Some(Format::F64), bits) => format!("{bits:#x} ({:?})", f64::from_bits(bits as u64)),
        (_, bits) => format!("{bits:#x}"),
    };
    lanes.iter().map(lane).collect::<Vec<_>>().join(", ")
}

//! Generates what joins compiled rules to the interpreter, in both directions.

use super::{ALLOW, Writer, identifier};
use crate::*;

/// The Rust source of `call`, which does what [`Host::call`](crate::interpret::Host::call) asks. It is for `include!`
/// beside the text of [`generate`](super::generate), with [`Datum`](crate::interpret::Datum) in scope too.
pub fn generate_bridge(program: &Program, sources: &Sources) -> String {
    let mut writer = Writer::new(program, sources);
    writer.line("/// Calls a fact or a term by its number.");
    writer.line(ALLOW);
    writer.open("pub fn call<G: Facts>(g: &mut G, function: usize, arguments: &[Datum<Value, Type>]) -> Option<Datum<Value, Type>>");
    writer.open("match (function, arguments)");
    for (index, function) in program.functions.iter().enumerate() {
        let sorts = function.parameters.iter().map(|parameter| parameter.sort);
        let names: Vec<_> = function.parameters.iter().map(|parameter| writer.fresh_name(&parameter.name)).collect();
        let patterns: Vec<_> = sorts.zip(&names).map(|(sort, name)| format!("{}({name})", variant(sort))).collect();
        let (name, arguments, result) = (identifier(&function.name), names.join(", "), variant(function.result));
        let call = match function.body {
            Body::Engine => format!("Some({result}(g.{name}({arguments})))"),
            Body::Rules { partial: false } => format!("Some({result}({name}(g, {arguments})))"),
            Body::Rules { partial: true } => format!("{name}(g, {arguments}).map({result})"),
            Body::Expression(_) => continue,
        };
        writer.line(format!("({index}, &[{}]) => {call},", patterns.join(", ")));
    }
    writer.line("_ => None,");
    writer.close();
    writer.close();
    writer.text
}

/// The Rust source of a function for each term that lets `Divert` answer in place of the function of that name in the
/// module `compiled`, and of `reason`, which gives the text of a rule of `unsupported`.
pub fn generate_entries(program: &Program, sources: &Sources) -> String {
    let mut writer = Writer::new(program, sources);
    for term in program.terms() {
        let function = &program[term];
        let (name, result) = (identifier(&function.name), variant(function.result));
        let signature = writer.signature(function, Some("g: &mut G"));
        let names: Vec<_> = (0..function.parameters.len()).map(|index| writer.variables[&index].clone()).collect();
        let datum = |(parameter, name): (&Variable, _)| format!("{}({name})", variant(parameter.sort));
        let data: Vec<_> = function.parameters.iter().zip(&names).map(datum).collect();
        writer.line(ALLOW);
        writer.line("#[inline]");
        writer.open(format!("pub fn {name}<G: Facts + Divert>{signature}"));
        writer.open("if g.may_divert()");
        writer.open(format!("match g.divert({}, &[{}])", term.0, data.join(", ")));
        if function.is_partial() {
            writer.line(format!("Some(Some({result}(result))) => return Some(result),"));
            writer.line("Some(None) => return None,");
        } else {
            writer.line(format!("Some(Some({result}(result))) => return result,"));
        }
        writer.line("_ => {}");
        writer.close();
        writer.close();
        writer.line(format!("compiled::{name}(g, {})", names.join(", ")));
        writer.close();
    }
    writer.open("pub fn reason(rule: u64) -> Option<&'static str>");
    writer.open("match rule");
    for (number, rule) in program.rules.iter().enumerate() {
        rule.reason.iter().for_each(|reason| writer.line(format!("{number} => Some({reason:?}),")));
    }
    writer.line("_ => None,");
    writer.close();
    writer.close();
    writer.text
}

fn variant(sort: Sort) -> String {
    format!("Datum::{}", if sort == Sort::List { Sort::Value } else { sort })
}

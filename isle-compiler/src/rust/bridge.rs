//! Generates the function through which the interpreter calls facts and compiled terms.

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

fn variant(sort: Sort) -> String {
    format!("Datum::{}", if sort == Sort::List { Sort::Value } else { sort })
}

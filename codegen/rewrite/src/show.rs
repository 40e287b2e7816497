//! The e-graph for people: a node in the words of a pattern, and the whole as a Graphviz drawing.

use std::fmt::Write;

use wavelift_ir::{Op, Traits, Value};
use wavelift_isle::Constant;

use crate::egraph::{EGraph, Node};
use crate::graph::Graph;

/// The most operands of a variadic node that are shown.
const OPERANDS: usize = 4;

impl EGraph {
    /// A node as a pattern that matches it, with operands to this depth. A class shows as its first member.
    pub fn show(&self, class: Value, depth: u32) -> String {
        let value = self.member(class, 0).unwrap_or(class);
        let args = self.args(value);
        let operand = |&arg: &Value| match depth.checked_sub(1) {
            Some(depth) => format!(" {}", self.show(arg, depth)),
            None if self.op(arg) == Op::CONST => format!(" {}", self.show(arg, 0)),
            None => " _".into(),
        };
        let operands: String = args.iter().take(OPERANDS).map(operand).collect();
        let more = if args.len() > OPERANDS { " ..." } else { "" };
        format!("({})", self.label(value, &(operands + more)))
    }

    fn label(&self, value: Value, operands: &str) -> String {
        let Node { op, ty, imm, .. } = self.nodes[value];
        let mut text = match op {
            Op::CONST => format!("const {ty} {}", Constant::Int(imm)),
            _ if op.opcode().is_some() || op.is(Traits::PSEUDO) => format!("{op:?}{operands}"),
            _ => format!("{op:?} {ty}{operands}"),
        };
        for field in op.fields().iter().filter(|field| field.is_set(imm)) {
            let _ = match (field.get(imm), field.values.get(field.get(imm) as usize)) {
                (_, Some(name)) => write!(text, " :{} {name}", field.name),
                _ if field.width == 1 => write!(text, " :{}", field.name),
                (number, None) => write!(text, " :{} {}", field.name, number.cast_signed()),
            };
        }
        text
    }

    /// The statements of a drawing of the graph. `maker` names the rule that made a node.
    pub fn draw<'a>(&self, maker: impl Fn(&Node) -> Option<&'a str>) -> String {
        let mut text = String::new();
        for (value, node) in self.nodes.iter() {
            let id = value.as_u32();
            let machine = node.op.opcode().is_some() || node.op.is(Traits::PSEUDO);
            let shape = match node.op {
                Op::EITHER => "shape=ellipse",
                _ if machine => "shape=box, style=filled, fillcolor=lightblue",
                _ if node.uses == 0 && node.chosen.is_none() => "shape=box, color=gray, fontcolor=gray",
                _ => "shape=box",
            };
            let rule = maker(node).filter(|_| node.op != Op::CONST).map_or(String::new(), |name| format!("\n{name}"));
            let _ = writeln!(text, "  n{id} [label={}, {shape}];", quoted(&(self.label(value, "") + &rule)));
            for arg in self.args(value) {
                let _ = writeln!(text, "  n{id} -> n{};", arg.as_u32());
            }
            let links = [(Some(node.class), "dashed"), (node.chosen.expand(), "dotted")];
            for (other, style) in links.into_iter().filter_map(|(other, style)| Some((other?, style))) {
                if other != value {
                    let _ = writeln!(text, "  n{id} -> n{} [style={style}, constraint=false];", other.as_u32());
                }
            }
        }
        text
    }
}

/// A label that Graphviz shows as this text, with no escape or entity read into it.
pub fn quoted(text: &str) -> String {
    let escape = |c| match c {
        '"' | '\\' => format!("\\{c}"),
        '&' => "&amp;".into(),
        '\n' => "\\n".into(),
        c if c.is_control() => c.escape_default().to_string().replace('\\', "\\\\"),
        c => c.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

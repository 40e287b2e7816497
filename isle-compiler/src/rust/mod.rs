//! Generates Rust from a [`Program`].
//!
//! The text is for `include!` in a module that has `Graph`, `Relation`, `Op`, `Type`, `Value`, `Feature` and `SmallVec`
//! in scope. It holds the trait `Facts`, a function for each term and definition, and `RULES`, the names of the rule
//! instances. A term on nodes has a module with one function for each operation at the root of its rules.

pub(crate) mod arithmetic;
mod bridge;
mod expression;
mod steps;

use std::collections::{BTreeSet, HashMap};

pub use bridge::{generate_bridge, generate_entries};

use crate::ops::constant_name;
use crate::tree::{Matcher, Source, Tree};
use crate::*;

/// Rules need not use every declaration or parameter, and what they compute is not written for a linter.
const ALLOW: &str = "#[allow(dead_code, unused_variables, unused_comparisons, clippy::all)]";

const KEYWORDS: &str = "_ abstract as async await become box break const continue crate do dyn else enum extern false \
    final fn for g gen if impl in let loop macro match mod move mut override priv pub ref return self static struct \
    super trait true try type typeof unsafe unsized use virtual where while yield";

/// The Rust source of all terms and definitions.
pub fn generate(program: &Program, sources: &Sources) -> String {
    let mut writer = Writer::new(program, sources);
    writer.line("// Generated from the rule files by wavelift-isle.");
    writer.facts();
    for (index, function) in program.functions.iter().enumerate() {
        match &function.body {
            Body::Rules { .. } => writer.term(&Matcher::new(program, FunctionId(index))),
            Body::Expression(body) => writer.definition(function, body),
            Body::Engine => {}
        }
    }
    writer.tables();
    writer.support("int", include_str!("arithmetic.rs"));
    writer.support("class", include_str!("support.rs.in"));
    writer.text
}

/// The Rust name of a term, a definition or a fact.
pub fn identifier(name: &str) -> String {
    let mut name: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' }).collect();
    if name.starts_with(|c: char| c.is_ascii_digit()) {
        name.insert(0, '_');
    }
    if KEYWORDS.split(' ').any(|keyword| keyword == name) { name + "_" } else { name }
}

struct Writer<'a> {
    program: &'a Program,
    sources: &'a Sources,
    text: String,
    depth: usize,
    /// The types that need a constant of their own.
    types: BTreeSet<IrType>,
    /// The Rust names of the variables or slots in reach, and of the locals.
    variables: HashMap<usize, String>,
    locals: HashMap<usize, String>,
    /// How many names the current function has.
    names: usize,
}

impl<'a> Writer<'a> {
    fn new(program: &'a Program, sources: &'a Sources) -> Self {
        let (text, types, variables, locals) = Default::default();
        Self { program, sources, text, depth: 0, types, variables, locals, names: 0 }
    }

    fn facts(&mut self) {
        self.line("\n/// The questions that rules ask of the engine.");
        self.line(ALLOW);
        self.open("pub trait Facts: Graph");
        for fact in self.program.functions.iter().filter(|function| matches!(function.body, Body::Engine)) {
            self.doc(fact);
            let signature = self.signature(fact, Some("&self"));
            self.line(format!("fn {}{signature};", identifier(&fact.name)));
        }
        self.close();
    }

    fn definition(&mut self, function: &Function, body: &Expr) {
        let (generics, graph) = match function.effect {
            Effect::Computes => ("", None),
            Effect::Asks => ("<G: Facts>", Some("g: &G")),
            Effect::Builds => ("<G: Facts>", Some("g: &mut G")),
        };
        self.line("");
        self.doc(function);
        self.line(ALLOW);
        if function.effect < Effect::Builds {
            self.line("#[inline]");
        }
        let signature = self.signature(function, graph);
        self.open(format!("fn {}{generics}{signature}", identifier(&function.name)));
        let result = self.expression(body).text;
        self.line(result);
        self.close();
    }

    fn term(&mut self, matcher: &Matcher) {
        let (program, function) = (self.program, &self.program[matcher.term]);
        let (name, module) = (identifier(&function.name), identifier(&format!("{}-rules", function.name)));
        self.line("");
        self.doc(function);
        self.line(ALLOW);
        let signature = self.signature(function, Some("g: &mut G"));
        let Some(root) = function.root().filter(|_| !matcher.by_operation.is_empty()) else {
            return self.tree(format!("pub fn {name}<G: Facts>{signature}"), matcher, &matcher.general, "");
        };
        let arguments: String =
            (0..function.parameters.len()).map(|index| format!(", {}", self.variables[&index])).collect();
        let has_general = !matcher.general.steps.is_empty();
        let general = format!("{module}::on_any_operation(g{arguments})");
        self.line("#[inline]");
        self.open(format!("pub fn {name}<G: Facts>{signature}"));
        self.open(format!("match g.op({})", self.variables[&root]));
        for &operation in matcher.by_operation.keys() {
            let name = &program[operation].name;
            self.line(format!("Op::{} => {module}::{}(g{arguments}),", constant_name(name), on(name)));
        }
        self.line(format!("_ => {},", if has_general { &general } else { "None" }));
        self.close();
        self.close();

        self.line(format!("\n{ALLOW}"));
        self.open(format!("mod {module}"));
        self.line("use super::*;");
        let named = matcher.by_operation.iter().map(|(&operation, tree)| (on(&program[operation].name), tree));
        for (name, tree) in named.chain(has_general.then(|| ("on_any_operation".into(), &matcher.general))) {
            self.line("");
            self.line("#[inline(never)]");
            let signature = self.signature(function, Some("g: &mut G"));
            self.tree(format!("pub fn {name}<G: Facts>{signature}"), matcher, tree, &general);
        }
        self.close();
    }

    fn tree(&mut self, header: String, matcher: &Matcher, tree: &Tree, general: &str) {
        self.open(header);
        self.steps(matcher, &tree.steps);
        if !tree.total {
            self.line(if tree.falls_back { general } else { "None" });
        }
        self.close();
    }

    fn tables(&mut self) {
        self.line("\n/// The name of each rule instance, by the number that `Graph::fired` is given.");
        self.line("#[allow(dead_code)]\npub static RULES: &[&str] = &[");
        for rule in &self.program.rules {
            self.line(format!("    {:?},", rule.name));
        }
        self.line("];\n");
        for ty in std::mem::take(&mut self.types) {
            let lanes = ty.lanes;
            let value = match ty.element {
                Element::Sgpr => format!("Type::sgprs({lanes})"),
                Element::Vgpr => format!("Type::vgprs({lanes})"),
                Element::Int(bits) => format!("Type::int({bits}).with_lanes({lanes})"),
                Element::Pointer(space) => {
                    format!("Type::pointer(wavelift_ir::AddressSpace({space})).with_lanes({lanes})")
                }
                Element::Float(name) | Element::Special(name) => {
                    format!("Type::{}.with_lanes({lanes})", constant_name(name))
                }
            };
            self.line(format!("const {}: Type = {value};", constant_name(&ty.to_string())));
        }
    }

    fn support(&mut self, module: &str, text: &str) {
        self.line("\n#[allow(dead_code)]");
        self.open(format!("mod {module}"));
        text.lines().for_each(|line| self.line(line));
        self.close();
    }

    fn doc(&mut self, function: &Function) {
        let doc = function.doc.split_whitespace().collect::<Vec<_>>().join(" ");
        self.line(format!("/// `{}`. {doc}", function.name).trim_end());
    }

    /// Starts the names of a new function with its parameters, and gives its signature.
    fn signature(&mut self, function: &Function, graph: Option<&str>) -> String {
        self.variables.clear();
        self.names = 0;
        let mut parameters: Vec<_> = graph.into_iter().map(String::from).collect();
        for (index, parameter) in function.parameters.iter().enumerate() {
            let name = self.name_variable(index, &parameter.name);
            parameters.push(format!("{name}: {}", rust_type(parameter.sort)));
        }
        let result = rust_type(function.result);
        let result = if function.is_partial() { format!("Option<{result}>") } else { result.into() };
        format!("({}) -> {result}", parameters.join(", "))
    }

    /// A name that nothing else in the function has.
    fn fresh_name(&mut self, role: &str) -> String {
        loop {
            self.names += 1;
            let name = format!("{}_{}", identifier(role).trim_matches('_').replace("__", "_"), self.names - 1);
            let name = if name.starts_with(|c: char| c.is_ascii_digit()) { format!("n{name}") } else { name };
            if self.program.function(&name.replace('_', "-")).or(self.program.function(&name)).is_none() {
                return name;
            }
        }
    }

    fn name_variable(&mut self, variable: usize, role: &str) -> String {
        let name = self.fresh_name(role);
        self.variables.insert(variable, name.clone());
        name
    }

    fn line(&mut self, line: impl AsRef<str>) {
        if !line.as_ref().is_empty() {
            self.text.extend(std::iter::repeat_n("    ", self.depth));
        }
        self.text.push_str(line.as_ref());
        self.text.push('\n');
    }

    fn open(&mut self, header: impl AsRef<str>) {
        self.line(format!("{} {{", header.as_ref()));
        self.depth += 1;
    }

    fn otherwise(&mut self) {
        self.depth -= 1;
        self.open("} else");
    }

    fn close(&mut self) {
        self.close_with("}");
    }

    fn close_with(&mut self, end: &str) {
        self.depth -= 1;
        self.line(end);
    }
}

/// The name of the function for one root operation. The prefix keeps it from hiding a term of a like name.
fn on(operation: &str) -> String {
    identifier(&format!("on-{operation}"))
}

fn rust_type(sort: Sort) -> &'static str {
    match sort {
        Sort::Value | Sort::List => "Value",
        Sort::Type => "Type",
        Sort::Int => "u64",
        Sort::Bool => "bool",
    }
}

/// What to call a slot.
fn role<'a>(program: &'a Program, source: &Source) -> &'a str {
    match source {
        Source::Parameter(_) | Source::Operand(..) | Source::Element(..) => "operand",
        Source::Operations(_) => "class",
        Source::Member(_, operation, _) => &program[*operation].name,
        Source::Length(_) => "length",
        Source::Type(_) => "ty",
        Source::Field(_, Bits::WORD) | Source::Masked(..) => "word",
        Source::Field(..) => "field",
        Source::Feature(feature) => &program[*feature],
        Source::Wants(_) => "wanted",
        Source::Computed(Expr::Call(function, _), ..) => &program[*function].name,
        Source::Computed(Expr::Node(node), ..) => &program[node.operation].name,
        Source::HasBits(..) | Source::Computed(_, Sort::Bool, _) => "holds",
        Source::Computed(..) => "computed",
    }
}

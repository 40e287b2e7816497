//! From syntax to a [`Program`]: reads the declarations, then checks each definition and each instance of each rule.

mod declare;
mod equality;
mod expand;
mod expression;
mod node;
mod pattern;
mod rule;
mod scope;
mod sets;

use std::collections::{HashMap, HashSet};

pub use declare::is_form;

use crate::ast::{Item, Name, Term};
use crate::{Body, Error, FunctionId, OperationId, Program, Result, Span};

/// What a name at the head of a list stands for.
#[derive(Clone, Copy)]
enum Meaning<'a> {
    Operation(OperationId),
    Function(FunctionId),
    Extractor(Extractor<'a>),
}

#[derive(Clone, Copy)]
struct Extractor<'a> {
    parameters: &'a [Term],
    pattern: &'a Term,
    clauses: &'a [Term],
}

/// The program so far, and the names that it is written with.
#[derive(Default)]
struct Checker<'a> {
    program: Program,
    /// How many of the files are already Rust, and so must mean what they meant without the others.
    compiled_files: usize,
    names: HashMap<String, Meaning<'a>>,
    sets: Vec<&'a str>,
    /// For each name of a field's value, the field and the number. The same name may serve several fields.
    field_values: HashMap<String, Vec<(String, u64)>>,
}

pub fn program(items: &[Item], compiled_files: usize) -> Result<Program> {
    let items = &sets::splice(items, compiled_files)?;
    let mut checker = Checker { compiled_files, ..Checker::default() };
    checker.declare(items)?;
    let (mut errors, mut seen) = (Vec::new(), HashSet::new());
    for item in items {
        let Item::Rule(name, body) = item else { continue };
        if seen.insert(&name.text) {
            errors.extend(checker.add_rule(name, body).err());
        } else {
            errors.push(name.span.error(format!("there is already a rule named `{}`", name.text)));
        }
    }
    Error::all(errors)?;
    let program = checker.program;
    Error::all(program.terms().filter_map(|term| has_catch_all(&program, term).err()).collect())?;
    Ok(program)
}

impl Checker<'_> {
    fn add_rule(&mut self, name: &Name, body: &[Term]) -> Result<()> {
        let before = self.program.rules.len();
        let mut seen = HashSet::new();
        for instance in expand::instances(&self.sets, name, body)? {
            let rule = rule::check(self, name, &instance).map_err(|error| instance.explain(error))?;
            // Items that differ only in parts that the rule does not use give the same instance.
            self.program.rules.extend(rule.filter(|rule| seen.insert(rule.name.clone())));
        }
        if self.program.rules.len() == before {
            return Err(name.span.error("this rule never applies: a guard is always false, or a `for` is empty"));
        }
        Ok(())
    }
}

fn has_catch_all(program: &Program, term: FunctionId) -> Result<()> {
    let function = &program[term];
    let mut rules = program.rules.iter().filter(|rule| rule.term == term);
    if matches!(function.body, Body::Rules { partial: false }) && !rules.any(|rule| rule.is_catch_all()) {
        let name = &function.name;
        return Err(function
            .span
            .error(format!("`{name}` is not `partial`, so it needs a rule that matches everything")));
    }
    Ok(())
}

/// Whether a constant or a set is known at a place. One in a loaded file must not capture a compiled rule's variable.
fn is_in_reach(declared: Span, used: Span, compiled_files: usize) -> bool {
    declared.file < compiled_files || used.file >= compiled_files
}

/// The error for a name that is not among `known`, with the nearest of them if one is near.
fn unknown<'a>(span: Span, message: String, name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    let nearest = known.into_iter().map(|known| (strsim::osa_distance(name, known), known)).min();
    match nearest.filter(|&(distance, _)| (1..=name.len().div_ceil(3)).contains(&distance) && name.len() > 1) {
        Some((_, nearest)) => span.error(format!("{message}; did you mean `{nearest}`?")),
        None => span.error(message),
    }
}

/// Checks that the form at `span` has as many arguments as `name` takes.
fn arity(span: Span, name: &str, expected: usize, found: usize) -> Result<()> {
    let plural = if expected == 1 { "" } else { "s" };
    if expected == found {
        Ok(())
    } else {
        Err(span.error(format!("`{name}` takes {expected} argument{plural}, not {found}")))
    }
}

/// The arguments of a form that takes exactly `N`.
fn exactly<'t, const N: usize>(span: Span, name: &str, arguments: &'t [Term]) -> Result<[&'t Term; N]> {
    arity(span, name, N, arguments.len())?;
    Ok(std::array::from_fn(|index| &arguments[index]))
}

//! Writes the steps of a decision tree.

use super::expression::Code;
use super::{Writer, role, rust_type};
use crate::ops::constant_name;
use crate::tree::{Matcher, Slot, Source, Step};
use crate::*;

impl Writer<'_> {
    pub(super) fn steps(&mut self, matcher: &Matcher, steps: &[Step]) {
        for step in steps {
            match step {
                Step::Let(slot) => self.fill(matcher, *slot),
                Step::Switch(slot, arms) => self.switch(matcher, *slot, arms),
                Step::Search(slot, body) | Step::Try(slot, body) => {
                    let source = &matcher.slots[*slot];
                    let keyword = if matches!(step, Step::Search(..)) { "while" } else { "if" };
                    let value = self.source(source).text;
                    let name = self.name_variable(*slot, role(self.program, source));
                    self.open(format!("{keyword} let Some({name}) = {value}"));
                    self.steps(matcher, body);
                    self.close();
                    self.variables.remove(slot);
                }
                Step::Fire { rule, lets, result } => self.fire(matcher, *rule, lets, result),
            }
        }
        for step in steps {
            if let Step::Let(slot) = step {
                self.variables.remove(slot);
            }
        }
    }

    fn fill(&mut self, matcher: &Matcher, slot: Slot) {
        let source = &matcher.slots[slot];
        let value = self.source(source).text;
        let name = self.name_variable(slot, role(self.program, source));
        match source {
            Source::Computed(_, sort @ Sort::Int, _) => {
                self.line(format!("let {name}: {} = {value};", rust_type(*sort)))
            }
            _ => self.line(format!("let {name} = {value};")),
        }
    }

    fn switch(&mut self, matcher: &Matcher, slot: Slot, arms: &[(Constant, Vec<Step>)]) {
        let value = match self.variables.get(&slot) {
            Some(name) => Code::atom(name),
            None => self.source(&matcher.slots[slot]),
        };
        match arms {
            [rest @ .., (Constant::Bool(truth), first)] => {
                self.open(if *truth { format!("if {}", value.text) } else { format!("if !{value}") });
                self.steps(matcher, first);
                for (_, second) in rest {
                    self.otherwise();
                    self.steps(matcher, second);
                }
            }
            [(constant, only)] => {
                let constant = self.constant(*constant);
                self.open(format!("if {value} == {constant}"));
                self.steps(matcher, only);
            }
            _ => {
                self.open(format!("match {}", value.text));
                for (constant, arm) in arms {
                    let constant = self.constant(*constant);
                    self.open(format!("{constant} =>"));
                    self.steps(matcher, arm);
                    self.close();
                }
                self.line("_ => {}");
            }
        }
        self.close();
    }

    fn fire(&mut self, matcher: &Matcher, id: RuleId, lets: &[Slot], result: &Expr) {
        let (rule, term) = (&self.program[id], &self.program[matcher.term]);
        let (file, line) = self.sources.place(rule.span);
        self.line(format!("// {}, {file}:{line}", rule.name.escape_debug()));
        self.line(format!("g.fired({});", id.0));
        lets.iter().for_each(|&slot| self.fill(matcher, slot));
        let mut result = self.expression(result).text;
        let wrapped = |result: &str| {
            if term.is_partial() { format!("return Some({result});") } else { format!("return {result};") }
        };
        if term.offers_results() {
            result = self.temporary("result", result).text;
            self.open(format!("if g.accept(Relation::{:?}, {result})", rule.relation));
            self.line(wrapped(&result));
            self.close();
        } else {
            self.line(wrapped(&result));
        }
        lets.iter().for_each(|slot| drop(self.variables.remove(slot)));
    }

    fn source(&mut self, source: &Source) -> Code {
        let name = |slot: &Slot| &self.variables[slot];
        match source {
            Source::Parameter(index) => Code::atom(name(index)),
            Source::Operations(class) => Code::atom(format!("class::Class::new(g, {})", name(class))),
            Source::Member(class, operation, _) => {
                let (class, operation) = (name(class).clone(), constant_name(&self.program[*operation].name));
                let nth = self.fresh_name("nth");
                self.line(format!("let mut {nth} = 0;"));
                Code::atom(format!("{class}.next(g, Op::{operation}, &mut {nth})"))
            }
            Source::Operand(node, index) | Source::Element(node, _, index) => {
                Code::atom(format!("g.args({})[{index}]", name(node)))
            }
            Source::Length(node) => Code::atom(format!("g.args({}).len()", name(node))),
            Source::Type(node) => Code::atom(format!("g.ty({})", name(node))),
            Source::Field(node, bits) => field(format!("g.imm({})", name(node)), *bits),
            Source::Masked(node, mask) => Code::compound(format!("g.imm({}) & {mask:#x}", name(node))),
            Source::HasBits(node, bits) => {
                Code::compound(format!("g.imm({0}) == {bits:#x} & g.ty({0}).ones()", name(node)))
            }
            Source::Feature(feature) => {
                Code::atom(format!("g.has(Feature::{})", isa::variant_name(&self.program[*feature])))
            }
            Source::Wants(relation) => Code::atom(format!("g.wants(Relation::{relation:?})")),
            Source::Computed(expr, ..) => self.expression(expr),
        }
    }
}

fn field(word: String, bits: Bits) -> Code {
    let shifted = if bits.shift == 0 { word } else { format!("{word} >> {}", bits.shift) };
    match bits {
        Bits::WORD => Code::atom(shifted),
        Bits { signed: true, width, .. } => Code::atom(format!("int::sign_extend({shifted}, {width})")),
        _ => Code::compound(format!("{shifted} & {:#x}", bits.mask() >> bits.shift)),
    }
}

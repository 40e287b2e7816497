//! Finds the part of a rule that keeps it from matching.

use super::run::{Frame, Run};
use super::{Datum, DatumOf, Host, Interpreter};
use crate::tree::{Case, Condition, Flattener, Slot, Source, Test};
use crate::*;

/// Why a rule does not match.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Miss {
    /// The sub-pattern or clause that fails.
    pub span: Span,
    /// What is there instead.
    pub reason: String,
    /// How many of the rule's tests hold before it.
    pub progress: usize,
}

impl Interpreter {
    /// Tries one rule alone on the arguments of its term, and gives nothing if it matches. Of all the nodes and operand
    /// orders that it can try, the miss is of the one that gets furthest. The result is not built, but guards may
    /// build nodes.
    pub fn why_not<H: Host>(&self, host: &mut H, rule: RuleId, arguments: &[DatumOf<H>]) -> Result<Option<Miss>> {
        let (program, term) = (&self.program, self.program[rule].term);
        let run = Run::new(self, host, term, arguments, 0)?;
        let mut flattener = Flattener::new(program, term);
        let cases = flattener.cases(rule);
        let sources = flattener.into_sources();
        let mut probe = Probe { program, run, sources: &sources, furthest: None };
        for case in &cases {
            let mut frame = Frame::new(arguments);
            if let (Some(root), Some(expected)) = (program[term].root(), case.root)
                && let found = probe.run.host.operation(frame.value(root))
                && found != expected
            {
                let reason = format!("found `{}`, not `{}`", program[found].name, program[expected].name);
                return Ok(Some(Miss { span: program[rule].patterns[root].span, reason, progress: 0 }));
            }
            if probe.holds_from(case, &mut frame, 0)? {
                return Ok(None);
            }
        }
        let impossible =
            || Miss { span: program[rule].span, reason: "its tests contradict each other".into(), progress: 0 };
        Ok(Some(probe.furthest.unwrap_or_else(impossible)))
    }
}

struct Probe<'a, H: Host> {
    program: &'a Program,
    run: Run<'a, H>,
    sources: &'a [Source],
    /// The miss that came after most conditions had held.
    furthest: Option<Miss>,
}

impl<H: Host> Probe<'_, H> {
    fn holds_from(&mut self, case: &Case, frame: &mut Frame<H>, position: usize) -> Result<bool> {
        let Some(&condition) = case.conditions.get(position) else { return Ok(true) };
        let (source, mut nth) = (&self.sources[condition.slot], 0);
        self.fill_inputs(frame, condition.slot)?;
        let filled = frame.slots.len();
        let mut found = match frame.get(condition.slot) {
            None => self.run.source(frame, source, &mut nth)?,
            known => known,
        };
        while let Some(datum) = found
            && !matches!(condition.test, Test::Is(expected) if self.run.constant(expected) != datum)
        {
            frame.slots.push((condition.slot, datum));
            let holds = self.holds_from(case, frame, position + 1)?;
            frame.slots.truncate(filled);
            if holds || condition.test != Test::Found {
                return Ok(holds);
            }
            found = self.run.source(frame, source, &mut nth)?;
        }
        if self.furthest.as_ref().is_none_or(|furthest| position > furthest.progress) {
            let reason = self.reason(frame, condition, found);
            self.furthest = Some(Miss { span: case.origins[&condition], reason, progress: position });
        }
        Ok(false)
    }

    fn fill_inputs(&mut self, frame: &mut Frame<H>, slot: Slot) -> Result<()> {
        for input in self.sources[slot].inputs() {
            if frame.get(input).is_none() {
                self.fill_inputs(frame, input)?;
                self.run.fill(self.sources, frame, input)?;
            }
        }
        Ok(())
    }

    fn reason(&self, frame: &Frame<H>, condition: Condition, found: Option<DatumOf<H>>) -> String {
        let (program, host) = (self.program, &*self.run.host);
        let operation = |node| &program[host.operation(node)];
        match (&self.sources[condition.slot], found, condition.test) {
            (&Source::Member(class, expected, _), ..) => {
                let members = (0..).map_while(|nth| host.member(frame.value(class), nth));
                let names: Vec<_> = members.map(|node| format!("`{}`", operation(node).name)).collect();
                format!("found {}, not `{}`", names.join(" and "), program[expected].name)
            }
            (&Source::Masked(node, _), Some(Datum::Int(set)), _) => {
                let fields = operation(frame.value(node)).fields.iter().filter(|field| field.mask() & set != 0);
                let names: Vec<_> = fields.map(|field| format!("`:{}`", field.name)).collect();
                format!("the node has {}, which the pattern does not name", names.join(" and "))
            }
            (&Source::HasBits(node, _), ..) => {
                format!("found the constant {}", Constant::Int(host.imm(frame.value(node))))
            }
            (Source::Length(_), Some(Datum::Int(length)), Test::Is(expected)) => {
                format!("found {length} operands, not {expected}")
            }
            (&Source::Feature(feature), Some(Datum::Bool(has)), _) => {
                format!("the processor {} `{}`", if has { "has" } else { "lacks" }, program[feature])
            }
            (Source::Wants(_), ..) => "rules of its kind are off at this level of optimisation".into(),
            (Source::Computed(Expr::Equal(_), ..), Some(Datum::Bool(false)), _) => "the two are not the same".into(),
            (_, Some(Datum::Int(found)), Test::Is(expected)) => {
                format!("found {}, not {expected}", Constant::Int(found))
            }
            (_, Some(Datum::Type(found)), Test::Is(expected)) => format!("found {found}, not {expected}"),
            (_, None, _) => "the term gives nothing".into(),
            _ => "this does not hold".into(),
        }
    }
}

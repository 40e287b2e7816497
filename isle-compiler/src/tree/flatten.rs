//! Turns a rule into lists of conditions on slots, one list for each order of its commutative operands.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Slot, Source};
use crate::*;

/// A rule, with one order chosen for its commutative operands.
#[derive(Clone, Debug)]
pub struct Case {
    pub rule: RuleId,
    /// The operation of the root node, if the term has one and the rule names it.
    pub root: Option<OperationId>,
    /// The cheap conditions, those nearest the root first, then the others in the order written.
    pub conditions: Vec<Condition>,
    /// The sub-pattern or clause that each condition comes from.
    pub origins: HashMap<Condition, Span>,
    /// The slots of the `let`s that build something.
    pub lets: Vec<Slot>,
    pub result: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Condition {
    pub slot: Slot,
    pub test: Test,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Test {
    /// The class has such a member.
    Found,
    /// The partial term gives something.
    Gives,
    Is(Constant),
}

impl Condition {
    pub fn excludes(self, other: Self) -> bool {
        self.slot == other.slot && matches!((self.test, other.test), (Test::Is(a), Test::Is(b)) if a != b)
    }
}

pub struct SlotInfo {
    pub source: Source,
    /// The slots that it reads, directly or not.
    pub needs: BTreeSet<Slot>,
    /// Whether it comes without any call of a fact or a term, so that it may be tested ahead of its turn.
    pub cheap: bool,
}

/// The slots of one term.
pub struct Flattener<'a> {
    program: &'a Program,
    term: FunctionId,
    pub slots: Vec<SlotInfo>,
    known: HashMap<Source, Slot>,
}

impl<'a> Flattener<'a> {
    pub fn new(program: &'a Program, term: FunctionId) -> Self {
        let mut flattener = Self { program, term, slots: Vec::new(), known: HashMap::new() };
        for parameter in 0..program[term].parameters.len() {
            flattener.slot(Source::Parameter(parameter));
        }
        flattener
    }

    /// The cases of a rule, without those that cannot match and those that only repeat an earlier one.
    pub fn cases(&mut self, id: RuleId) -> Vec<Case> {
        let (program, rule) = (self.program, &self.program[id]);
        let mut seen = HashSet::new();
        // The last node changes its order most often, so that neighbouring cases share the longest start.
        let count = rule.commuting_nodes() as u32;
        let swaps = (0..1_u32 << count).map(|number| number.reverse_bits().unbounded_shr(u32::BITS - count));
        let cases = swaps.filter_map(|swaps| self.case(id, swaps));
        let is_new = |case: &Case| {
            // The search goes on after an equality, so the same conditions may yet give another result.
            let result = (rule.relation != Relation::Refines).then(|| in_canonical_order(program, &case.result));
            seen.insert((case.conditions.iter().copied().collect::<BTreeSet<_>>(), result))
        };
        cases.filter(is_new).collect()
    }

    /// Bit n of `swaps` says whether to swap the operands of the nth commutative node.
    fn case(&mut self, id: RuleId, swaps: u32) -> Option<Case> {
        let rule = &self.program[id];
        let (conditions, origins, lets) = Default::default();
        let case = Case { rule: id, root: None, conditions, origins, lets, result: Expr::FALSE };
        let variables = vec![None; rule.variables.len()];
        let mut walk =
            Walk { table: self, rule, case, variables, swaps, span: rule.span, taken: Vec::new(), possible: true };
        walk.rule();
        let Walk { mut case, possible, .. } = walk;
        case.conditions.sort_by_key(|condition| match &self.slots[condition.slot] {
            SlotInfo { cheap: true, needs, .. } => needs.len(),
            _ => usize::MAX,
        });
        possible.then_some(case)
    }

    pub fn find(&self, source: &Source) -> Option<Slot> {
        self.known.get(source).copied()
    }

    pub fn into_sources(self) -> Vec<Source> {
        self.slots.into_iter().map(|slot| slot.source).collect()
    }

    fn slot(&mut self, source: Source) -> Slot {
        if let Some(slot) = self.find(&source) {
            return slot;
        }
        let inputs = source.inputs();
        let calls = matches!(&source, Source::Computed(expr, ..) if expr.effect(self.program) > Effect::Computes);
        let cheap = !calls && inputs.iter().all(|&input| self.slots[input].cheap);
        let needs = inputs.iter().flat_map(|&input| self.slots[input].needs.iter().copied().chain([input])).collect();
        self.known.insert(source.clone(), self.slots.len());
        self.slots.push(SlotInfo { source, needs, cheap });
        self.slots.len() - 1
    }
}

fn in_canonical_order(program: &Program, expr: &Expr) -> Expr {
    let mut expr = expr.clone();
    expr.rewrite(&mut |expr| {
        if let Expr::Node(node) = expr
            && program[node.operation].commutative
            && let Some(pair) = node.operands.get_mut(..2)
        {
            pair.sort();
        }
    });
    expr
}

/// One case, as it is being made.
struct Walk<'w, 'a> {
    table: &'w mut Flattener<'a>,
    rule: &'a Rule,
    case: Case,
    variables: Vec<Option<Slot>>,
    swaps: u32,
    /// The place of the part that is being read.
    span: Span,
    /// The slots that this case has searched for or built, and so cannot use for a second search or build.
    taken: Vec<Slot>,
    possible: bool,
}

impl Walk<'_, '_> {
    fn rule(&mut self) {
        let (program, rule) = (self.table.program, self.rule);
        if program[rule.term].offers_results() {
            self.require(Source::Wants(rule.relation), Constant::Bool(true));
        }
        for test in &rule.features {
            self.span = test.span;
            self.require(Source::Feature(test.feature), Constant::Bool(test.present));
        }
        for (parameter, pattern) in rule.patterns.iter().enumerate() {
            self.pattern(pattern, parameter);
        }
        for clause in &rule.clauses {
            self.span = clause.span;
            match &clause.kind {
                ClauseKind::If(guard) => self.guard(self.over_slots(guard), true),
                ClauseKind::IfLet(pattern, expr) => {
                    let slot = self.named(expr);
                    if matches!(expr, Expr::Call(function, _) if program[*function].is_partial()) {
                        self.add(Condition { slot, test: Test::Gives });
                    }
                    self.pattern(pattern, slot);
                }
                ClauseKind::Let(variable, expr) => {
                    let slot = self.named(expr);
                    self.bind(*variable, slot);
                }
            }
        }
        self.case.result = self.over_slots(&rule.result);
    }

    fn pattern(&mut self, pattern: &Pattern, slot: Slot) {
        let outer = std::mem::replace(&mut self.span, pattern.span);
        match &pattern.kind {
            PatternKind::All(parts) => parts.iter().for_each(|part| self.pattern(part, slot)),
            PatternKind::Variable(variable) => self.bind(*variable, slot),
            PatternKind::Constant(constant) => self.add(Condition { slot, test: Test::Is(*constant) }),
            &PatternKind::Number(operation, bits) => match (self.member(slot, operation), bits) {
                // No width cuts these.
                (node, 0 | 1) => self.require(Source::Field(node, Bits::WORD), Constant::Int(bits)),
                (node, _) => self.require(Source::HasBits(node, bits), Constant::Bool(true)),
            },
            PatternKind::Node(node) => self.node(node, slot),
        }
        self.span = outer;
    }

    fn node(&mut self, pattern: &NodePattern, class: Slot) {
        let node = self.member(class, pattern.operation);
        let swapped = pattern.commutes && self.swaps & 1 != 0;
        self.swaps >>= u32::from(pattern.commutes);
        if let Some(ty) = &pattern.ty {
            self.part(ty, Source::Type(node));
        }
        for (bits, field) in &pattern.fields {
            self.part(field, Source::Field(node, *bits));
        }
        if pattern.zeros != 0 {
            self.require(Source::Masked(node, pattern.zeros), Constant::Int(0));
        }
        if let Some(list) = &pattern.list {
            return self.pattern(list, node);
        }
        let length = self.table.program[pattern.operation].variadic.then(|| {
            self.require(Source::Length(node), Constant::Int(pattern.operands.len() as u64));
            self.table.slot(Source::Length(node))
        });
        for (index, operand) in pattern.operands.iter().enumerate() {
            let index = if swapped && index < 2 { 1 - index } else { index };
            self.part(
                operand,
                length.map_or(Source::Operand(node, index), |length| Source::Element(node, length, index)),
            );
        }
    }

    fn part(&mut self, pattern: &Pattern, source: Source) {
        let slot = self.table.slot(source);
        self.pattern(pattern, slot);
    }

    /// The slot of a node of `class` that has this operation.
    fn member(&mut self, class: Slot, operation: OperationId) -> Slot {
        if self.table.program[self.table.term].root() == Some(class) {
            self.possible &= *self.case.root.get_or_insert(operation) == operation;
            return class;
        }
        let operations = self.table.slot(Source::Operations(class));
        let slot = self.take(|nth| Source::Member(operations, operation, nth));
        self.add(Condition { slot, test: Test::Found });
        slot
    }

    fn take(&mut self, source: impl Fn(usize) -> Source) -> Slot {
        let slot = (0..).map(|nth| self.table.slot(source(nth))).find(|slot| !self.taken.contains(slot));
        self.taken.extend(slot);
        slot.expect("only so many are taken")
    }

    fn bind(&mut self, variable: usize, slot: Slot) {
        let first = *self.variables[variable].get_or_insert(slot);
        if first != slot {
            self.guard(Expr::Equal(Box::new([Expr::Variable(first), Expr::Variable(slot)])), true);
        }
    }

    /// Requires an expression over slots to have this truth value, in the form that most rules can share.
    fn guard(&mut self, guard: Expr, truth: bool) {
        let (expr, constant) = match guard {
            Expr::Not(inner) => return self.guard(*inner, !truth),
            Expr::Equal(pair) => match *pair {
                [Expr::Constant(constant), other] | [other, Expr::Constant(constant)] if truth => (other, constant),
                [Expr::Variable(a), Expr::Variable(b)] => {
                    (Expr::Equal(Box::new([a.min(b), a.max(b)].map(Expr::Variable))), Constant::Bool(truth))
                }
                pair => (Expr::Equal(Box::new(pair)), Constant::Bool(truth)),
            },
            _ => (guard, Constant::Bool(truth)),
        };
        let slot = self.computed(expr, constant.sort());
        self.add(Condition { slot, test: Test::Is(constant) });
    }

    /// The slot for the expression of a `let` or an `if-let`.
    fn named(&mut self, expr: &Expr) -> Slot {
        let sort = expr.sort(self.table.program, &self.rule.variables);
        let slot = self.computed(self.over_slots(expr), sort);
        if expr.effect(self.table.program) == Effect::Builds {
            self.case.lets.push(slot);
        }
        slot
    }

    fn computed(&mut self, expr: Expr, sort: Sort) -> Slot {
        match expr {
            Expr::Variable(slot) => slot,
            _ if expr.effect(self.table.program) < Effect::Builds => self.table.slot(Source::Computed(expr, sort, 0)),
            _ => self.take(|nth| Source::Computed(expr.clone(), sort, nth)),
        }
    }

    fn over_slots(&self, expr: &Expr) -> Expr {
        let mut expr = expr.clone();
        expr.rewrite(&mut |expr| {
            if let Expr::Variable(variable) = expr {
                *variable =
                    self.variables[*variable].expect("the checker sees that a variable is bound before it is read");
            }
        });
        expr
    }

    fn require(&mut self, source: Source, constant: Constant) {
        let slot = self.table.slot(source);
        self.add(Condition { slot, test: Test::Is(constant) });
    }

    fn add(&mut self, condition: Condition) {
        self.possible &= !self.case.conditions.iter().any(|known| known.excludes(condition));
        if !self.case.conditions.contains(&condition) {
            self.case.origins.insert(condition, self.span);
            self.case.conditions.push(condition);
        }
    }
}

//! The most general input that meets some conditions, and what rules make of it.
//!
//! An input is written as expressions. Whatever the conditions leave open is a variable, and whatever cannot be built
//! into its shape, such as the answer of a fact, is kept as an assumption. A node here lists each field of its
//! operation once and in order, so that two equal nodes are equal expressions.

use super::Rules;
use crate::tree::{Case, Condition, Slot, Source, Test};
use crate::*;

/// How many variables without a slot each node has room for: one for each bit of its word, its type and its list.
const UNNAMED: usize = 66;

#[derive(Clone)]
pub struct Input<'a> {
    rules: &'a Rules<'a>,
    pub arguments: Vec<Expr>,
    pub assumed: Vec<(Expr, Test)>,
    features: Vec<Condition>,
}

impl<'a> Input<'a> {
    /// Gives nothing if the conditions contradict each other. Those that it can neither build nor assume are left out.
    pub fn new(rules: &'a Rules<'a>, root: Option<OperationId>, conditions: &[Condition]) -> Option<Self> {
        let shape = Shape { rules, root, conditions };
        let arguments = (0..rules.program[rules.term].parameters.len()).map(|slot| shape.of(slot)).collect();
        let mut input = Self { rules, arguments, assumed: Vec::new(), features: Vec::new() };
        for &condition in conditions {
            if matches!(rules.table.slots[condition.slot].source, Source::Feature(_)) {
                input.features.push(condition);
            } else if !input.meets(condition) {
                match (input.value(condition.slot, &mut Vec::new()), condition.test) {
                    (Some(Expr::Constant(_)), Test::Is(_)) => return None,
                    (Some(open), test) => input.assumed.push((open, test)),
                    (None, _) => {}
                }
            }
        }
        Some(input)
    }

    /// The same input, for the rules of a term with like parameters. Features are known only by their slots in one term.
    pub fn for_term(&self, rules: &'a Rules<'a>) -> Self {
        let features = if rules.term == self.rules.term { self.features.clone() } else { Vec::new() };
        Self { rules, features, ..self.clone() }
    }

    /// Whether the case surely matches.
    pub fn matches(&self, case: &Case) -> bool {
        let root = self.rules.program[self.rules.term].root().and_then(|root| as_node(&self.arguments[root]));
        case.root.is_none_or(|operation| root.is_some_and(|root| root.operation == operation))
            && case.conditions.iter().all(|&condition| self.meets(condition))
    }

    /// The result of a case that matches. The nodes that it surely builds are added to `built`.
    pub fn result(&self, case: &Case, built: &mut Vec<Expr>) -> Option<Expr> {
        self.over_slots(&case.result, built)
    }

    fn meets(&self, Condition { slot, test }: Condition) -> bool {
        self.features.contains(&Condition { slot, test })
            || self.value(slot, &mut Vec::new()).is_some_and(|value| match (&value, test) {
                (_, Test::Found) => true,
                (Expr::Constant(found), Test::Is(expected)) => *found == expected,
                _ => self.assumed.contains(&(value, test)),
            })
    }

    fn value(&self, slot: Slot, built: &mut Vec<Expr>) -> Option<Expr> {
        let mut node = |slot| as_node(&self.value(slot, built)?).cloned();
        match self.rules.table.slots[slot].source {
            Source::Parameter(index) => Some(self.arguments[index].clone()),
            Source::Operations(class) => self.value(class, built),
            Source::Member(class, operation, _) => {
                node(class).filter(|node| node.operation == operation).map(|node| Expr::Node(Box::new(node)))
            }
            Source::Operand(of, index) | Source::Element(of, _, index) => {
                operands(&node(of)?)?.get(index).copied().cloned()
            }
            Source::Length(of) => Some(Expr::int(operands(&node(of)?)?.len() as u64)),
            Source::Type(of) => node(of)?.ty,
            Source::Field(of, bits) => read(&node(of)?.fields, bits),
            Source::Masked(of, mask) => {
                let fields = node(of)?.fields;
                let mut under = fields.iter().filter(|(bits, _)| bits.mask() & mask != 0);
                under
                    .try_fold(0, |word, (bits, value)| Some(bits.set(word, number(value)?)))
                    .map(|word| Expr::int(word & mask))
            }
            Source::HasBits(of, bits) => {
                Some(Expr::Constant(Constant::Bool(number(&read(&node(of)?.fields, Bits::WORD)?)? == bits)))
            }
            Source::Feature(_) => None,
            Source::Wants(_) => Some(Expr::TRUE),
            Source::Computed(ref expr, ..) => self.over_slots(expr, built),
        }
    }

    fn over_slots(&self, expr: &Expr, built: &mut Vec<Expr>) -> Option<Expr> {
        let slots = expr.variables().into_iter().map(|slot| Some((Expr::Variable(slot), self.value(slot, built)?)));
        let mut bindings = slots.collect::<Option<_>>()?;
        Some(reduce(self.rules.program, expr, &mut bindings, built))
    }

    /// The call of the term, as a pattern.
    pub fn show(&self) -> String {
        let (program, mut variables) = (self.rules.program, Vec::new());
        self.arguments.iter().for_each(|argument| variables.extend(argument.variables()));
        let mut repeated: Vec<_> =
            variables.iter().copied().filter(|v| variables.iter().filter(|w| v == *w).count() > 1).collect();
        repeated.sort_unstable();
        repeated.dedup();
        let arguments: String =
            self.arguments.iter().map(|argument| format!(" {}", show(program, argument, &repeated))).collect();
        format!("({}{arguments})", program[self.rules.term].name)
    }
}

/// Builds the structure that some conditions ask for.
struct Shape<'a> {
    rules: &'a Rules<'a>,
    root: Option<OperationId>,
    conditions: &'a [Condition],
}

impl Shape<'_> {
    fn of(&self, slot: Slot) -> Expr {
        let same = self.same_as(slot);
        same.iter().find_map(|&slot| self.constrained(slot)).unwrap_or(Expr::Variable(same[0]))
    }

    /// `slot` and the slots that must equal it, in order.
    fn same_as(&self, slot: Slot) -> Vec<Slot> {
        let mut same = vec![slot];
        loop {
            let before = same.len();
            for (source, test) in self.tests() {
                if let (Source::Computed(Expr::Equal(pair), ..), Test::Is(Constant::Bool(true))) = (source, test)
                    && let [Expr::Variable(a), Expr::Variable(b)] = **pair
                    && same.contains(&a) != same.contains(&b)
                    && self.is_leaf(a)
                    && self.is_leaf(b)
                {
                    same.push(if same.contains(&a) { b } else { a });
                }
            }
            if same.len() == before {
                break;
            }
        }
        same.sort_unstable();
        same
    }

    /// Whether a slot is a part of the input that the conditions do not look into.
    fn is_leaf(&self, slot: Slot) -> bool {
        let info = &self.rules.table.slots[slot];
        info.cheap && !matches!(info.source, Source::Computed(..)) && self.node_in(slot).is_none()
    }

    fn constrained(&self, slot: Slot) -> Option<Expr> {
        let constant = self.conditions.iter().find_map(|condition| match condition.test {
            Test::Is(constant) if condition.slot == slot => Some(Expr::Constant(constant)),
            _ => None,
        });
        constant.or_else(|| self.node_in(slot).map(|(node, operation)| self.node(node, operation)))
    }

    /// The slot and the operation of the first node that is looked for in a class.
    fn node_in(&self, class: Slot) -> Option<(Slot, OperationId)> {
        if self.rules.program[self.rules.term].root() == Some(class) {
            return Some((class, self.root?));
        }
        let operations = self.rules.table.find(&Source::Operations(class))?;
        self.conditions.iter().find_map(|condition| match self.rules.table.slots[condition.slot].source {
            Source::Member(of, operation, _) if of == operations => Some((condition.slot, operation)),
            _ => None,
        })
    }

    fn node(&self, node: Slot, id: OperationId) -> Expr {
        let (table, operation) = (&self.rules.table, &self.rules.program[id]);
        let unnamed = |nth: usize| Expr::Variable(table.slots.len() + node * UNNAMED + nth);
        let part = |source, nth| table.find(&source).map_or_else(|| unnamed(nth), |slot| self.of(slot));
        let ty = (!operation.machine).then(|| part(Source::Type(node), 64));
        let length = table.find(&Source::Length(node)).and_then(|slot| Some((slot, number(&self.of(slot))?)));
        let operands = match (operation.variadic, length) {
            (false, _) => (0..operation.operands.len())
                .map(|index| Operand::One(part(Source::Operand(node, index), 65)))
                .collect(),
            (true, Some((slot, length))) => {
                (0..length as usize).map(|index| Operand::One(part(Source::Element(node, slot, index), 65))).collect()
            }
            (true, None) => vec![Operand::List(unnamed(65))],
        };
        let (known, word) = self.known_bits(node);
        let fields = layout(operation).into_iter().map(|bits| match known & bits.mask() == bits.mask() {
            true => (bits, Expr::int(bits.get(word))),
            false => (bits, part(Source::Field(node, bits), bits.shift as usize)),
        });
        Expr::Node(Box::new(NodeExpr { operation: id, ty, operands, fields: fields.collect() }))
    }

    /// Which bits of a node's word the conditions fix, and to what.
    fn known_bits(&self, node: Slot) -> (u64, u64) {
        let fixed = self.tests().filter_map(|test| match test {
            (&Source::Field(of, bits), Test::Is(Constant::Int(value))) if of == node => {
                Some((bits.mask(), bits.set(0, value)))
            }
            (&Source::Masked(of, mask), Test::Is(Constant::Int(value))) if of == node => Some((mask, value)),
            (&Source::HasBits(of, bits), Test::Is(Constant::Bool(true))) if of == node => Some((u64::MAX, bits)),
            _ => None,
        });
        fixed.fold((0, 0), |(known, word), (mask, value)| (known | mask, word | value))
    }

    fn tests(&self) -> impl Iterator<Item = (&Source, Test)> {
        self.conditions.iter().map(|condition| (&self.rules.table.slots[condition.slot].source, condition.test))
    }
}

/// Puts `bindings` in place of variables and locals, inlines definitions, and folds what is then constant.
fn reduce(program: &Program, expr: &Expr, bindings: &mut Vec<(Expr, Expr)>, built: &mut Vec<Expr>) -> Expr {
    let mut part = |part: &Expr| reduce(program, part, bindings, built);
    match expr {
        Expr::Constant(_) | Expr::Variable(_) | Expr::Local(_) => {
            bindings.iter().rfind(|(name, _)| name == expr).map_or(expr, |(_, value)| value).clone()
        }
        Expr::Operator(operator, pair) => Expr::operator(*operator, part(&pair[0]), part(&pair[1])),
        Expr::Equal(pair) => match (part(&pair[0]), part(&pair[1])) {
            (a, b) if a == b => Expr::TRUE,
            (a, b) => Expr::equal(a.clone().min(b.clone()), a.max(b)),
        },
        Expr::Not(truth) => Expr::negation(part(truth)),
        Expr::If(sort, parts) => match part(&parts[0]) {
            Expr::Constant(truth) => part(&parts[if truth == Constant::Bool(true) { 1 } else { 2 }]),
            condition => {
                let [then, otherwise] = [1, 2].map(|branch| reduce(program, &parts[branch], bindings, &mut Vec::new()));
                Expr::choice(*sort, condition, then, otherwise)
            }
        },
        Expr::Let(local, _, parts) => {
            let value = part(&parts[0]);
            bindings.push((Expr::Local(*local), value));
            let body = reduce(program, &parts[1], bindings, built);
            bindings.pop();
            body
        }
        Expr::Call(function, arguments) => {
            let arguments: Vec<_> = arguments.iter().map(part).collect();
            match &program[*function].body {
                Body::Expression(body) => {
                    reduce(program, body, &mut (0..).map(Expr::Variable).zip(arguments).collect(), built)
                }
                _ => Expr::Call(*function, arguments),
            }
        }
        Expr::Node(node) => {
            let operands = node.operands.iter().map(|operand| match operand {
                Operand::One(one) => Operand::One(part(one)),
                Operand::List(list) => Operand::List(part(list)),
                Operand::Each(local, count, body) => Operand::Each(*local, part(count), part(body)),
            });
            let (operands, ty) = (operands.collect(), node.ty.as_ref().map(&mut part));
            let written: Vec<_> = node.fields.iter().map(|(bits, value)| (*bits, part(value))).collect();
            let fields =
                layout(&program[node.operation]).into_iter().map(|bits| (bits, written_to(&written, bits))).collect();
            let node = Expr::Node(Box::new(NodeExpr { operation: node.operation, ty, operands, fields }));
            built.push(node.clone());
            node
        }
    }
}

fn layout(operation: &Operation) -> Vec<Bits> {
    if operation.is_constant() { vec![Bits::WORD] } else { operation.fields.iter().map(Bits::from).collect() }
}

/// What a field holds after these writes.
fn written_to(written: &[(Bits, Expr)], field: Bits) -> Expr {
    match written.iter().rfind(|(bits, _)| *bits == field || *bits == Bits::WORD) {
        None => Expr::int(0),
        Some((bits, Expr::Constant(Constant::Int(value)))) => Expr::int(field.get(bits.set(0, *value))),
        Some((bits, value)) if *bits == field => value.clone(),
        Some((_, word)) => Expr::operator(Operator::And, word.clone(), Expr::int(field.mask())),
    }
}

/// One field of a node, or its whole word.
fn read(fields: &[(Bits, Expr)], wanted: Bits) -> Option<Expr> {
    let own = fields.iter().find(|(bits, _)| *bits == wanted).map(|(_, value)| value.clone());
    own.or_else(|| {
        let placed = fields.iter().map(|(bits, value)| {
            let shifted = Expr::operator(Operator::ShiftLeft, value.clone(), Expr::int(bits.shift.into()));
            Expr::operator(Operator::And, shifted, Expr::int(bits.mask()))
        });
        (wanted == Bits::WORD)
            .then(|| placed.fold(Expr::int(0), |word, field| Expr::operator(Operator::Or, word, field)))
    })
}

fn operands(node: &NodeExpr) -> Option<Vec<&Expr>> {
    node.operands.iter().map(|operand| if let Operand::One(one) = operand { Some(one) } else { None }).collect()
}

pub fn as_node(expr: &Expr) -> Option<&NodeExpr> {
    if let Expr::Node(node) = expr { Some(node) } else { None }
}

pub fn number(expr: &Expr) -> Option<u64> {
    if let Expr::Constant(Constant::Int(number)) = expr { Some(*number) } else { None }
}

/// A shape as a pattern, in which only the `repeated` variables have names.
fn show(program: &Program, expr: &Expr, repeated: &[usize]) -> String {
    match expr {
        Expr::Constant(constant) => constant.to_string(),
        Expr::Variable(variable) => {
            repeated.iter().position(|own| own == variable).map_or("_".into(), |nth| format!("x{nth}"))
        }
        Expr::Node(node) => {
            let (operation, part) = (&program[node.operation], |part| show(program, part, repeated));
            let mut words = vec![operation.name.clone()];
            words.extend(node.ty.iter().map(part));
            words.extend(
                operands(node).map_or(vec!["_...".into()], |operands| operands.into_iter().map(part).collect()),
            );
            words.extend(node.fields.iter().filter(|_| operation.is_constant()).map(|(_, bits)| part(bits)));
            for (field, (_, value)) in operation.fields.iter().zip(&node.fields) {
                if let Some(value @ 1..) = number(value) {
                    let name = field.values.get(value as usize).filter(|name| *name != "_").cloned();
                    words.push(format!(":{} {}", field.name, name.unwrap_or_else(|| Constant::Int(value).to_string())));
                }
            }
            format!("({})", words.join(" "))
        }
        _ => "_".into(),
    }
}

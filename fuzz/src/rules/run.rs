//! Applies a rule to a shape. Types and the form of the graph are always concrete; an `Int` or a `Bool` is a word of the
//! world, so the same code fuzzes and proves.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use wavelift_ir::{Function, Loc, Op, Traits, Type, Value, check_types};
use wavelift_isa::{Feature, Target};
use wavelift_isle::{
    Bits, Body, ClauseKind, Constant, Expr, FunctionId, NodeExpr, NodePattern, Operand, Pattern, PatternKind, Rule,
    RuleId,
};
use wavelift_semantics::{Sign, Word};

use super::meaning::{Meanings, machine_type};
use super::plan::Plan;
use super::shape::Shape;
use super::world::{Key, Outcome, Stop, World};
use super::{Checker, operator, types};

/// The most calls within one another.
const DEPTH_LIMIT: u32 = 48;
/// The most expressions in one application of a rule.
const STEP_LIMIT: u32 = 100_000;

/// A value of the rule language.
#[derive(Clone, Copy)]
pub enum Datum<W> {
    /// A `Value`, or the node whose operands are a `List`.
    Value(Value),
    Type(Type),
    /// An `Int` of 64 bits or a `Bool` of one.
    Word(W),
}

/// One application of a rule, and the check of it.
pub struct Run<'a, D: World> {
    pub checker: &'a Checker<'a>,
    pub world: &'a D,
    /// The processors that agree with what has been asked of them so far.
    pub targets: RefCell<Vec<Target>>,
    /// The nodes of the shape, then those that rules build.
    pub f: Function,
    pub first_built: usize,
    /// The bits of each constant and the `:offset` of each instruction, where the immediate word does not hold them.
    pub open: FxHashMap<Value, D::Word>,
    /// The rules that have given a result.
    pub fired: Vec<RuleId>,
    pub meanings: Meanings<D::Word>,
    depth: u32,
    steps: u32,
}

/// The variables of a rule or a definition.
#[derive(Clone)]
pub struct Frame<'a, W> {
    rule: Option<&'a Rule>,
    pub variables: Vec<Option<Datum<W>>>,
    locals: Vec<(usize, Datum<W>)>,
}

/// Patterns that have yet to match, each with its subject. The last comes first.
type Goals<'a, W> = Vec<(&'a Pattern, Datum<W>)>;

impl<W: Word> Datum<W> {
    pub fn value(self) -> Value {
        if let Self::Value(value) = self { value } else { unreachable!("rules are well typed") }
    }

    pub fn ty(self) -> Type {
        if let Self::Type(ty) = self { ty } else { unreachable!("rules are well typed") }
    }

    pub fn word(self) -> W {
        if let Self::Word(word) = self { word } else { unreachable!("rules are well typed") }
    }
}

impl<'a, D: World> Run<'a, D> {
    pub fn new(checker: &'a Checker<'a>, world: &'a D, plan: &Plan, shape: Shape) -> Self {
        let Shape { f, open_constants, .. } = shape;
        let bits =
            |&constant: &Value| (constant, world.input(Key::Constant(constant), f.nodes[constant].ty).to_width(64));
        let (open, first_built) = (open_constants.iter().map(bits).collect(), f.nodes.len());
        Self {
            checker,
            world,
            targets: RefCell::new(plan.processors.clone()),
            f,
            first_built,
            open,
            fired: Vec::new(),
            meanings: Meanings::default(),
            depth: 0,
            steps: 0,
        }
    }

    pub fn int(&self, value: u64) -> D::Word {
        self.world.constant(64, value.into())
    }

    pub fn truth(&self, holds: bool) -> D::Word {
        self.world.constant(1, holds.into())
    }

    /// The bits of a constant, or a node's immediate word.
    pub fn immediate(&self, node: Value) -> D::Word {
        let fixed = self.int(self.f.nodes[node].imm);
        match self.open.get(&node) {
            Some(&open) if self.f.nodes[node].op == Op::CONST => open,
            Some(&offset) => fixed.with_bits(0, offset.low(wavelift_isa::field::OFFSET.width)),
            None => fixed,
        }
    }

    /// The variables of a rule, if it matches these arguments.
    pub fn matches(&mut self, id: RuleId, arguments: &[Datum<D::Word>]) -> Outcome<Option<Frame<'a, D::Word>>> {
        let rule = &self.checker.program[id];
        if rule.features.iter().any(|test| self.has(Feature::ALL[test.feature.0]) != test.present) {
            return Ok(None);
        }
        let frame = Frame { rule: Some(rule), variables: vec![None; rule.variables.len()], locals: Vec::new() };
        self.solve(frame, rule.patterns.iter().zip(arguments.iter().copied()).rev().collect(), &rule.clauses)
    }

    /// The result of a rule that has matched.
    pub fn fire(&mut self, id: RuleId, frame: &mut Frame<'a, D::Word>) -> Outcome<Datum<D::Word>> {
        let rule = &self.checker.program[id];
        for clause in &rule.clauses {
            if let ClauseKind::Let(variable, _) = clause.kind {
                self.variable(frame, variable)?;
            }
        }
        self.fired.push(id);
        self.expression(frame, &rule.result)
    }

    /// The rule of a term that wins on these arguments.
    pub fn winner(
        &mut self,
        term: FunctionId,
        arguments: &[Datum<D::Word>],
    ) -> Outcome<Option<(RuleId, Frame<'a, D::Word>)>> {
        let on_node = self.checker.program[term].root().map(|index| self.f.nodes[arguments[index].value()].op);
        for &(id, root) in &self.checker.ranked[term.0] {
            if (root.is_none() || root == on_node)
                && let Some(frame) = self.matches(id, arguments)?
            {
                return Ok(Some((id, frame)));
            }
        }
        Ok(None)
    }

    /// Matches the goals and then the clauses, going back to try a commutative node the other way round.
    fn solve(
        &mut self,
        mut frame: Frame<'a, D::Word>,
        mut goals: Goals<'a, D::Word>,
        mut clauses: &'a [wavelift_isle::Clause],
    ) -> Outcome<Option<Frame<'a, D::Word>>> {
        loop {
            let holds = if let Some((pattern, subject)) = goals.pop() {
                if let PatternKind::Node(node) = &pattern.kind {
                    if !self.take_apart(node, subject.value(), &mut goals) {
                        return Ok(None);
                    }
                    if node.commutes {
                        if let Some(frame) = self.solve(frame.clone(), goals.clone(), clauses)? {
                            return Ok(Some(frame));
                        }
                        let [.., (_, second), (_, first)] = &mut goals[..] else { return Ok(None) };
                        std::mem::swap(first, second);
                    }
                    continue;
                }
                self.matches_leaf(&mut frame, pattern, subject, &mut goals)
            } else if let Some(clause) = clauses.split_off_first() {
                match &clause.kind {
                    ClauseKind::If(guard) => self.world.decide(self.expression(&mut frame, guard)?.word()),
                    ClauseKind::IfLet(pattern, expression) => {
                        self.attempt(&mut frame, expression)?.map(|subject| goals.push((pattern, subject))).is_some()
                    }
                    ClauseKind::Let(..) => true,
                }
            } else {
                return Ok(Some(frame));
            };
            if !holds {
                return Ok(None);
            }
        }
    }

    /// Adds the parts of a node to the goals, with its first operand on top, unless it is the wrong kind of node.
    fn take_apart(&self, pattern: &'a NodePattern, value: Value, goals: &mut Goals<'a, D::Word>) -> bool {
        let (node, args) = (&self.f.nodes[value], self.f.args(value));
        if node.op != self.checker.op(pattern.operation)
            || pattern.list.is_none() && args.len() != pattern.operands.len()
            || pattern.zeros != 0 && !self.world.decide((self.immediate(value) & self.int(pattern.zeros)).is(0))
        {
            return false;
        }
        for (bits, field) in &pattern.fields {
            let sign = if bits.signed { Sign::Signed } else { Sign::Unsigned };
            goals.push((field, Datum::Word(self.immediate(value).bits(bits.shift, bits.width).extend(sign, 64))));
        }
        goals.extend(pattern.ty.iter().map(|ty| (ty, Datum::Type(node.ty))));
        goals.extend(pattern.list.iter().map(|list| (list, Datum::Value(value))));
        goals.extend(pattern.operands.iter().zip(args).rev().map(|(operand, &arg)| (operand, Datum::Value(arg))));
        true
    }

    fn matches_leaf(
        &self,
        frame: &mut Frame<'a, D::Word>,
        pattern: &'a Pattern,
        subject: Datum<D::Word>,
        goals: &mut Goals<'a, D::Word>,
    ) -> bool {
        let condition = match &pattern.kind {
            PatternKind::All(parts) => {
                goals.extend(parts.iter().rev().map(|part| (part, subject)));
                return true;
            }
            PatternKind::Variable(variable) => self.same(*frame.variables[*variable].get_or_insert(subject), subject),
            PatternKind::Constant(constant) => self.same(self.literal(*constant), subject),
            PatternKind::Number(_, bits) if self.f.nodes[subject.value()].op == Op::CONST => {
                self.immediate(subject.value()).is(bits & self.f.nodes[subject.value()].ty.ones())
            }
            _ => return false,
        };
        self.world.decide(condition)
    }

    fn same(&self, one: Datum<D::Word>, other: Datum<D::Word>) -> D::Word {
        match one {
            Datum::Value(value) => self.truth(value == other.value()),
            Datum::Type(ty) => self.truth(ty == other.ty()),
            Datum::Word(word) => word.equals(other.word()),
        }
    }

    fn literal(&self, constant: Constant) -> Datum<D::Word> {
        match constant {
            Constant::Int(number) => Datum::Word(self.int(number)),
            Constant::Bool(truth) => Datum::Word(self.truth(truth)),
            Constant::Type(ty) => Datum::Type(types::named(ty)),
        }
    }

    /// A `let` is evaluated when it is first needed, as the guards after it may be what makes it well defined.
    fn variable(&mut self, frame: &mut Frame<'a, D::Word>, variable: usize) -> Outcome<Datum<D::Word>> {
        if let Some(datum) = frame.variables[variable] {
            return Ok(datum);
        }
        let definition = frame.rule.iter().flat_map(|rule| &rule.clauses).find_map(|clause| match &clause.kind {
            ClauseKind::Let(own, expression) if *own == variable => Some(expression),
            _ => None,
        });
        let datum = self.expression(frame, definition.expect("a variable is bound before it is read"))?;
        Ok(*frame.variables[variable].insert(datum))
    }

    /// The value of the expression of an `if-let`, which may call a partial term.
    fn attempt(&mut self, frame: &mut Frame<'a, D::Word>, expression: &'a Expr) -> Outcome<Option<Datum<D::Word>>> {
        let Expr::Call(function, arguments) = expression else { return self.expression(frame, expression).map(Some) };
        let arguments =
            arguments.iter().map(|argument| self.expression(frame, argument)).collect::<Outcome<Vec<_>>>()?;
        self.depth += 1;
        if self.depth > DEPTH_LIMIT {
            return Err(Stop::Unknown(format!("its calls nest past the limit of {DEPTH_LIMIT}")));
        }
        let result = match &self.checker.program[*function].body {
            Body::Engine => Some(self.fact(&self.checker.program[*function].name, &arguments)?),
            Body::Expression(body) => {
                let variables = arguments.into_iter().map(Some).collect();
                Some(self.expression(&mut Frame { rule: None, variables, locals: Vec::new() }, body)?)
            }
            Body::Rules { .. } => {
                self.winner(*function, &arguments)?.map(|(id, mut frame)| self.fire(id, &mut frame)).transpose()?
            }
        };
        self.depth -= 1;
        Ok(result)
    }

    fn expression(&mut self, frame: &mut Frame<'a, D::Word>, expression: &'a Expr) -> Outcome<Datum<D::Word>> {
        self.steps += 1;
        if self.steps > STEP_LIMIT {
            return Err(Stop::Unknown(format!("it runs past the limit of {STEP_LIMIT} steps")));
        }
        Ok(match expression {
            Expr::Constant(constant) => self.literal(*constant),
            Expr::Variable(variable) => self.variable(frame, *variable)?,
            Expr::Local(local) => frame.locals.iter().rfind(|(own, _)| own == local).expect("a local is in scope").1,
            Expr::Operator(operator, parts) => {
                let (a, b) = (self.expression(frame, &parts[0])?, self.expression(frame, &parts[1])?);
                Datum::Word(operator::apply(*operator, a.word(), b.word()))
            }
            Expr::Equal(parts) => {
                let (a, b) = (self.expression(frame, &parts[0])?, self.expression(frame, &parts[1])?);
                Datum::Word(self.same(a, b))
            }
            Expr::Not(part) => Datum::Word(!self.expression(frame, part)?.word()),
            Expr::If(_, parts) => {
                let condition = self.expression(frame, &parts[0])?.word();
                self.expression(frame, &parts[if self.world.decide(condition) { 1 } else { 2 }])?
            }
            Expr::Let(local, _, parts) => {
                let bound = self.expression(frame, &parts[0])?;
                self.with_local(frame, *local, bound, &parts[1])?
            }
            Expr::Call(function, _) => self
                .attempt(frame, expression)?
                .ok_or_else(|| Stop::Fault(format!("no rule of `{}` matches", self.checker.program[*function].name)))?,
            Expr::Node(node) => Datum::Value(self.node(frame, node)?),
        })
    }

    fn with_local(
        &mut self,
        frame: &mut Frame<'a, D::Word>,
        local: usize,
        bound: Datum<D::Word>,
        body: &'a Expr,
    ) -> Outcome<Datum<D::Word>> {
        frame.locals.push((local, bound));
        let result = self.expression(frame, body);
        frame.locals.pop();
        result
    }

    fn node(&mut self, frame: &mut Frame<'a, D::Word>, node: &'a NodeExpr) -> Outcome<Value> {
        let op = self.checker.op(node.operation);
        let ty = node.ty.as_ref().map(|ty| self.expression(frame, ty)).transpose()?.map(Datum::ty);
        let mut args = Vec::new();
        for operand in &node.operands {
            match operand {
                Operand::One(one) => args.push(self.expression(frame, one)?.value()),
                Operand::List(list) => {
                    let list = self.expression(frame, list)?.value();
                    args.extend(self.f.args(list));
                }
                Operand::Each(local, count, body) => {
                    for index in 0..self.world.settle(self.expression(frame, count)?.word())? {
                        args.push(self.with_local(frame, *local, Datum::Word(self.int(index)), body)?.value());
                    }
                }
            }
        }
        let (mut imm, mut open) = (0, None);
        for &(bits, ref field) in &node.fields {
            let word = self.expression(frame, field)?.word();
            match ty {
                Some(ty) if op == Op::CONST => open = Some(word & self.int(ty.ones())),
                None if is_offset(op, bits) => (imm, open) = (bits.set(imm, 0), Some(word)),
                _ => imm = bits.set(imm, self.world.settle(word.low(bits.width))?),
            }
        }
        let value = self.build(op, ty, &args, imm)?;
        self.open.extend(open.map(|open| (value, open)));
        Ok(value)
    }

    /// A new node, if it is well typed.
    fn build(&mut self, op: Op, ty: Option<Type>, args: &[Value], imm: u64) -> Outcome<Value> {
        op.opcode().map_or(Ok(()), |opcode| self.assume_available(opcode, true))?;
        let ty =
            ty.or_else(|| machine_type(op, &args.iter().map(|&arg| self.register_type(arg)).collect::<Vec<_>>(), imm));
        let value = ty.map(|ty| self.f.make(op, ty, args, imm, Loc::default()));
        let is_generic = op.opcode().is_none() && !op.is(Traits::PSEUDO);
        value.filter(|&value| !is_generic || check_types(&self.f, value).is_ok()).ok_or_else(|| {
            let types: Vec<_> = args.iter().map(|&arg| self.f.nodes[arg].ty.to_string()).collect();
            let ty = ty.map_or(String::new(), |ty| format!(" {ty}"));
            Stop::Fault(format!("it builds an ill-typed `{}{ty}` of ({})", op.name(), types.join(", ")))
        })
    }
}

fn is_offset(op: Op, bits: Bits) -> bool {
    op.fields().contains(&wavelift_isa::field::OFFSET) && bits.mask() == wavelift_isa::field::OFFSET.mask()
}

//! One call of the interpreter: steps, slots and expressions.

use super::{Datum, DatumOf, Host, Interpreter};
use crate::tree::{Matcher, Slot, Source, Step};
use crate::*;

/// Without optimisation each `?` has room for its error in the frame, and a bare one would make the frames huge.
pub type Result<T> = std::result::Result<T, Box<Error>>;

/// How deep steps and expressions may nest, over all calls. It keeps a term that recurs for ever off the stack's end.
const DEPTH_LIMIT: usize = 512;

/// How many steps and expressions one call may run.
const WORK_LIMIT: usize = 1 << 20;

pub struct Run<'a, H: Host> {
    interpreter: &'a Interpreter,
    pub host: &'a mut H,
    /// The function that is running, for errors.
    function: FunctionId,
    /// The innermost rule that is building its result, for errors.
    rule: Option<RuleId>,
    depth: usize,
    work: usize,
}

/// The slots or parameters of one function, and its locals. Later entries hide earlier ones.
pub struct Frame<H: Host> {
    pub slots: Vec<(Slot, DatumOf<H>)>,
    locals: Vec<(usize, DatumOf<H>)>,
}

impl<H: Host> Frame<H> {
    pub fn new(arguments: &[DatumOf<H>]) -> Self {
        Self { slots: arguments.iter().copied().enumerate().collect(), locals: Vec::new() }
    }

    pub fn get(&self, slot: Slot) -> Option<DatumOf<H>> {
        latest(&self.slots, slot)
    }

    pub fn value(&self, slot: Slot) -> H::Value {
        self.get(slot).expect("a slot is filled before it is read").value()
    }
}

fn latest<T: Copy>(entries: &[(usize, T)], key: usize) -> Option<T> {
    entries.iter().rfind(|(own, _)| *own == key).map(|&(_, datum)| datum)
}

/// The checker has given every expression a sort, and what comes from the host is checked as it comes.
impl<V, T> Datum<V, T> {
    fn is(&self, sort: Sort) -> bool {
        matches!(
            (self, sort),
            (Self::Value(_), Sort::Value | Sort::List)
                | (Self::Type(_), Sort::Type)
                | (Self::Int(_), Sort::Int)
                | (Self::Bool(_), Sort::Bool)
        )
    }

    fn value(self) -> V {
        let Self::Value(value) = self else { unreachable!("sorts are checked") };
        value
    }

    fn ty(self) -> T {
        let Self::Type(ty) = self else { unreachable!("sorts are checked") };
        ty
    }

    fn int(self) -> u64 {
        let Self::Int(number) = self else { unreachable!("sorts are checked") };
        number
    }

    fn truth(self) -> bool {
        matches!(self, Self::Bool(true))
    }
}

impl<'a, H: Host> Run<'a, H> {
    pub fn new(
        interpreter: &'a Interpreter,
        host: &'a mut H,
        function: FunctionId,
        arguments: &[DatumOf<H>],
        depth: usize,
    ) -> Result<Self> {
        let parameters = &interpreter.program[function].parameters;
        let run = Self { interpreter, host, function, rule: None, depth, work: 0 };
        let fits = arguments.iter().zip(parameters).all(|(argument, parameter)| argument.is(parameter.sort));
        if fits && arguments.len() == parameters.len() {
            Ok(run)
        } else {
            Err(run.error("is given the wrong arguments"))
        }
    }

    pub fn call(&mut self, id: FunctionId, arguments: &[DatumOf<H>]) -> Result<Option<DatumOf<H>>> {
        let Interpreter { program, matchers, .. } = self.interpreter;
        let caller = std::mem::replace(&mut self.function, id);
        let result = match &program[id].body {
            Body::Expression(body) => self.evaluate(&mut Frame::new(arguments), body).map(Some),
            Body::Rules { .. } => {
                self.host.entered(id, arguments);
                let result = self.term(matchers[id.0].get_or_init(|| Matcher::new(program, id)), arguments);
                self.host.left();
                result
            }
            Body::Engine => match self.host.call(id, arguments).filter(|answer| answer.is(program[id].result)) {
                None => Err(self.blame(caller, &format!("gives `{}` arguments that have no answer", program[id].name))),
                answer => Ok(answer),
            },
        };
        self.function = caller;
        result
    }

    fn term(&mut self, matcher: &Matcher, arguments: &[DatumOf<H>]) -> Result<Option<DatumOf<H>>> {
        let root = self.interpreter.program[matcher.term].root();
        let own = root.and_then(|root| matcher.by_operation.get(&self.host.operation(arguments[root].value())));
        let mut frame = Frame::new(arguments);
        if let Some(tree) = own {
            let result = self.block(&matcher.slots, &mut frame, &tree.steps)?;
            if result.is_some() || !tree.falls_back {
                return Ok(result);
            }
        }
        self.block(&matcher.slots, &mut frame, &matcher.general.steps)
    }

    fn block(&mut self, sources: &[Source], frame: &mut Frame<H>, steps: &[Step]) -> Result<Option<DatumOf<H>>> {
        self.descend()?;
        let (filled, mut result) = (frame.slots.len(), None);
        for step in steps {
            result = self.step(sources, frame, step)?;
            if result.is_some() {
                break;
            }
        }
        frame.slots.truncate(filled);
        self.depth -= 1;
        Ok(result)
    }

    fn step(&mut self, sources: &[Source], frame: &mut Frame<H>, step: &Step) -> Result<Option<DatumOf<H>>> {
        match step {
            Step::Let(slot) => self.fill(sources, frame, *slot).map(|()| None),
            Step::Switch(slot, arms) => {
                let datum = match frame.get(*slot) {
                    None => self.source(frame, &sources[*slot], &mut 0)?,
                    filled => filled,
                };
                let arm = arms.iter().find(|(constant, _)| Some(self.constant(*constant)) == datum);
                arm.map_or(Ok(None), |(_, arm)| self.block(sources, frame, arm))
            }
            Step::Search(slot, body) | Step::Try(slot, body) => {
                let mut nth = 0;
                while let Some(found) = self.source(frame, &sources[*slot], &mut nth)? {
                    frame.slots.push((*slot, found));
                    let result = self.block(sources, frame, body)?;
                    frame.slots.pop();
                    if result.is_some() || matches!(step, Step::Try(..)) {
                        return Ok(result);
                    }
                }
                Ok(None)
            }
            Step::Fire { rule, lets, result } => {
                let (program, filled, outer) = (&self.interpreter.program, frame.slots.len(), self.rule.replace(*rule));
                let term = &program[program[*rule].term];
                self.host.fired(*rule);
                lets.iter().try_for_each(|&slot| self.fill(sources, frame, slot))?;
                let result = self.evaluate(frame, result)?;
                frame.slots.truncate(filled);
                let arguments: Vec<_> = frame.slots[..term.parameters.len()].iter().map(|&(_, datum)| datum).collect();
                self.host.built(*rule, &arguments, result).map_err(|what| self.blame(self.function, &what))?;
                self.rule = outer;
                let ends = !term.offers_results() || self.host.accept(program[*rule].relation, result.value());
                Ok(ends.then_some(result))
            }
        }
    }

    pub fn fill(&mut self, sources: &[Source], frame: &mut Frame<H>, slot: Slot) -> Result<()> {
        let datum = self.source(frame, &sources[slot], &mut 0)?;
        frame.slots.extend(datum.map(|datum| (slot, datum)));
        Ok(())
    }

    /// What a source gives, if anything. The search for a member goes on from `nth`.
    pub fn source(&mut self, frame: &mut Frame<H>, source: &Source, nth: &mut usize) -> Result<Option<DatumOf<H>>> {
        let host = &*self.host;
        Ok(Some(match *source {
            Source::Parameter(slot) | Source::Operations(slot) => return Ok(frame.get(slot)),
            Source::Member(class, operation, _) => loop {
                let Some(node) = host.member(frame.value(class), *nth) else { return Ok(None) };
                *nth += 1;
                if host.operation(node) == operation {
                    break Datum::Value(node);
                }
            },
            Source::Operand(node, index) | Source::Element(node, _, index) => {
                Datum::Value(host.args(frame.value(node))[index])
            }
            Source::Length(node) => Datum::Int(host.args(frame.value(node)).len() as u64),
            Source::Type(node) => Datum::Type(host.ty(frame.value(node))),
            Source::Field(node, bits) => Datum::Int(bits.get(host.imm(frame.value(node)))),
            Source::Masked(node, mask) => Datum::Int(host.imm(frame.value(node)) & mask),
            Source::HasBits(node, bits) => {
                let node = frame.value(node);
                Datum::Bool(host.imm(node) == bits & host.ones(host.ty(node)))
            }
            Source::Feature(feature) => Datum::Bool(host.has(feature)),
            Source::Wants(relation) => Datum::Bool(host.wants(relation)),
            Source::Computed(Expr::Call(function, ref arguments), ..) => {
                return self.call_on(frame, function, arguments);
            }
            Source::Computed(ref expr, ..) => self.evaluate(frame, expr)?,
        }))
    }

    fn call_on(
        &mut self,
        frame: &mut Frame<H>,
        function: FunctionId,
        arguments: &[Expr],
    ) -> Result<Option<DatumOf<H>>> {
        let arguments = arguments.iter().map(|argument| self.evaluate(frame, argument)).collect::<Result<Vec<_>>>()?;
        self.call(function, &arguments)
    }

    fn evaluate(&mut self, frame: &mut Frame<H>, expr: &Expr) -> Result<DatumOf<H>> {
        self.descend()?;
        let datum = match expr {
            Expr::Constant(constant) => self.constant(*constant),
            Expr::Variable(slot) => frame.get(*slot).expect("a slot is filled before it is read"),
            Expr::Local(local) => latest(&frame.locals, *local).expect("a local is bound around its uses"),
            Expr::Operator(operator, pair) => {
                let (a, b) = (self.evaluate(frame, &pair[0])?.int(), self.evaluate(frame, &pair[1])?.int());
                self.constant(operator.apply(a, b))
            }
            Expr::Equal(pair) => Datum::Bool(self.evaluate(frame, &pair[0])? == self.evaluate(frame, &pair[1])?),
            Expr::Not(truth) => Datum::Bool(!self.evaluate(frame, truth)?.truth()),
            Expr::If(_, parts) => {
                let branch = if self.evaluate(frame, &parts[0])?.truth() { 1 } else { 2 };
                self.evaluate(frame, &parts[branch])?
            }
            Expr::Let(local, _, parts) => {
                let value = self.evaluate(frame, &parts[0])?;
                self.with_local(frame, (*local, value), &parts[1])?
            }
            Expr::Call(function, arguments) => self.call_on(frame, *function, arguments)?.expect("it is not partial"),
            Expr::Node(node) => Datum::Value(self.node(frame, node)?),
        };
        self.depth -= 1;
        Ok(datum)
    }

    fn with_local(&mut self, frame: &mut Frame<H>, local: (usize, DatumOf<H>), body: &Expr) -> Result<DatumOf<H>> {
        frame.locals.push(local);
        let result = self.evaluate(frame, body);
        frame.locals.pop();
        result
    }

    fn node(&mut self, frame: &mut Frame<H>, node: &NodeExpr) -> Result<H::Value> {
        let ty = node.ty.as_ref().map(|ty| self.evaluate(frame, ty)).transpose()?.map(Datum::ty);
        let (mut operands, mut word) = (Vec::new(), 0);
        for operand in &node.operands {
            match operand {
                Operand::One(one) => operands.push(self.evaluate(frame, one)?.value()),
                Operand::List(list) => {
                    let list = self.evaluate(frame, list)?.value();
                    operands.extend_from_slice(self.host.args(list));
                }
                Operand::Each(local, count, body) => {
                    for index in 0..self.evaluate(frame, count)?.int() {
                        operands.push(self.with_local(frame, (*local, Datum::Int(index)), body)?.value());
                    }
                }
            }
        }
        for (bits, value) in &node.fields {
            word = bits.set(word, self.evaluate(frame, value)?.int());
        }
        let made = self.host.try_make(self.depth, node.operation, ty, &operands, word);
        made.map_err(|what| self.blame(self.function, &what))
    }

    pub fn constant(&self, constant: Constant) -> DatumOf<H> {
        match constant {
            Constant::Int(number) => Datum::Int(number),
            Constant::Bool(truth) => Datum::Bool(truth),
            Constant::Type(ty) => Datum::Type(self.host.named_type(ty)),
        }
    }

    fn descend(&mut self) -> Result<()> {
        (self.depth, self.work) = (self.depth + 1, self.work + 1);
        match (self.depth > DEPTH_LIMIT, self.work > WORK_LIMIT) {
            (true, _) => Err(self.error(&format!("recurs past the limit of {DEPTH_LIMIT} levels"))),
            (_, true) => Err(self.error(&format!("runs past the limit of {WORK_LIMIT} steps"))),
            _ => Ok(()),
        }
    }

    /// The fault of the rule that is building its result, or else of a guard in `function`.
    fn blame(&self, function: FunctionId, what: &str) -> Box<Error> {
        let program = &self.interpreter.program;
        Box::new(match self.rule {
            Some(rule) => program[rule].span.error(format!("rule `{}` {what}", program[rule].name)),
            None => program[function].span.error(format!("a guard of `{}` {what}", program[function].name)),
        })
    }

    fn error(&self, what: &str) -> Box<Error> {
        let function = &self.interpreter.program[self.function];
        Box::new(function.span.error(format!("`{}` {what}", function.name)))
    }
}

//! Branches, switches, loops, jumps and calls. One step opens a scope, and later ones move to its next part or close it.

use std::mem;

use super::arithmetic::INTEGER_PREDICATES;
use super::types::{I1, I8, I16, I32, I64, Type};
use super::writer::{Body, PARAMETERS, Writer, define, perform};

const MOST_SCOPES: usize = 5;
const MOST_CALLERS: usize = 2;
/// How many runs of one function may be under way.
const MOST_RUNS: usize = 3;
/// How often a statement may run, at most.
const MOST_ROUNDS: usize = 40;

pub struct Scope {
    /// The labels of the parts still to come, the next one last. Each is a way in.
    parts: Vec<String>,
    exit: String,
    /// The label and the instructions that end a round, if it is a loop.
    latch: Option<(String, String)>,
    /// The count of a loop whose header every way out passes.
    count: Option<(Type, String)>,
    rounds: usize,
    /// How many values dominate all its parts.
    reach: usize,
    lanes: Lanes,
}

/// The work-items that run a scope.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lanes {
    All,
    /// Some, which every compiler must keep together.
    Together,
    Scattered,
}

impl Writer {
    /// Whether all work-items come here together.
    pub fn is_converged(&self) -> bool {
        self.lanes() == Lanes::All
    }

    /// Whether it is certain which work-items come here together.
    pub fn is_together(&self) -> bool {
        self.lanes() <= Lanes::Together
    }

    fn lanes(&self) -> Lanes {
        let scopes = self.body.scopes.iter().map(|scope| scope.lanes).max().unwrap_or(Lanes::All);
        if self.body.is_partial { Lanes::Scattered } else { scopes }
    }

    /// How often the current point may be reached.
    pub fn rounds(&self) -> usize {
        let bodies = self.callers.iter().map(|(body, ..)| body).chain([&self.body]);
        let runs = |body: &Body| if body.has_depth { MOST_RUNS } else { 1 };
        bodies.flat_map(|body| body.scopes.iter().map(|scope| scope.rounds).chain([runs(body)])).product()
    }

    pub fn open_branch(&mut self) {
        if self.body.scopes.len() == MOST_SCOPES {
            return;
        }
        let (first, exit) = (self.name(), self.name());
        let parts: Vec<_> = (0..self.random.pick(&[0, 0, 1, 1, 1, 3])).map(|_| self.name()).collect();
        let mut lanes = Lanes::Together;
        if let [_, _, ..] = parts[..] {
            let ty = self.random.pick(&[I8, I32, I32, I64]);
            let any = self.expression(ty, 1);
            let selector = define!(self, "and {ty} {any}, 7");
            let labels = parts.iter().chain([&exit, &first, &parts[0]]);
            let cases: String =
                labels.enumerate().map(|(case, to)| format!(" {ty} {}, label {to}", case * 3 % 8)).collect();
            perform!(self, "switch {ty} {selector}, label {first} [{cases} ]");
            lanes = Lanes::Scattered;
        } else {
            let condition = self.condition();
            self.branch(&condition, &first, parts.first().unwrap_or(&exit));
        }
        self.begin(&first);
        self.open(parts, exit, None, 1, lanes);
    }

    /// A counted loop, which is tested at its top or its bottom, and may have a second way in.
    pub fn open_loop(&mut self) {
        let most = (MOST_ROUNDS / self.rounds()).min(9);
        if self.body.scopes.len() == MOST_SCOPES || most < 4 {
            return;
        }
        let [counter, header, first, latch, exit] = [(); 5].map(|()| self.name());
        let ty = self.random.pick(&[I8, I16, I32, I32, I32, I64]);
        let (start, step, test, rounds) = self.count(ty, most);
        self.body.prologue += &format!("  {counter} = alloca {ty}, addrspace(5)\n");
        perform!(self, "store {ty} {start}, ptr addrspace(5) {counter}");

        // The other way in skips a test at the top, so only a loop that tests at its bottom has one.
        let tests_at_top = self.random.one_in(2);
        let parts = Vec::from_iter((!tests_at_top && self.random.one_in(3)).then(|| self.name()));
        match parts.first() {
            Some(middle) => {
                let condition = self.condition();
                self.branch(&condition, &header, middle);
            }
            None => perform!(self, "br label {header}"),
        }

        let outside = mem::take(&mut self.body.text);
        let old = define!(self, "load {ty}, ptr addrspace(5) {counter}");
        let new = define!(self, "add {ty} {old}, {step}");
        perform!(self, "store {ty} {new}, ptr addrspace(5) {counter}");
        if tests_at_top {
            perform!(self, "br label {header}");
        } else {
            self.test(ty, &new, &test, &header, &exit);
        }
        let ending = mem::replace(&mut self.body.text, outside);

        self.begin(&header);
        let count = define!(self, "load {ty}, ptr addrspace(5) {counter}");
        if tests_at_top {
            self.test(ty, &count, &test, &first, &exit);
            self.begin(&first);
        }
        let has_one_entry = parts.is_empty();
        self.open(parts, exit, Some((latch, ending)), rounds.max(1), Lanes::Scattered);
        self.body.scopes.last_mut().expect("it is open").count = has_one_entry.then(|| (ty, count.clone()));
        self.offer(ty, count.clone(), true);
        if ty != I32 {
            let index = self.resize(ty, &count, I32, "sext");
            self.offer(I32, index, true);
        }
    }

    /// A counter's start and step, the predicate and bound with which it goes on, and the most rounds that makes.
    fn count(&mut self, ty: Type, most: usize) -> (i128, i128, (usize, String), usize) {
        const NOT_EQUAL: usize = 1;
        const BELOW: usize = 2;
        if self.random.one_in(2) {
            let any = self.expression(ty, 1);
            return (0, 1, (BELOW, define!(self, "and {ty} {any}, 3")), 3);
        }
        let start = ty.wrap(self.random.pick(&[0, 0, 0, 1, 5, -3, (1 << (ty.bits - 1)) - 3]));
        let (step, rounds) = (self.random.pick(&[1, 1, 1, 2, 3, 4, -1, -2]), 1 + self.random.below(most - 1));
        let after = |rounds: usize| ty.wrap(start + step * rounds as i128);
        let (predicate, bound) = (self.random.below(INTEGER_PREDICATES.len()), after(rounds));
        let goes_on = |count: i128| {
            let name = INTEGER_PREDICATES[predicate];
            let order = if name.starts_with('s') { count.cmp(&bound) } else { (count as u128).cmp(&(bound as u128)) };
            let orders = [order.is_lt(), order.is_le(), order.is_gt(), order.is_ge()];
            [&[order.is_eq(), order.is_ne()][..], &orders, &orders].concat()[predicate]
        };
        let ends = (1..=rounds + 1).any(|round| !goes_on(after(round)));
        (start, step, (if ends { predicate } else { NOT_EQUAL }, bound.to_string()), rounds + 1)
    }

    fn test(&mut self, ty: Type, count: &str, (predicate, bound): &(usize, String), again: &str, exit: &str) {
        const INVERSES: [usize; 10] = [1, 0, 5, 4, 3, 2, 9, 8, 7, 6];
        let (predicate, yes, no) = self.random.pick(&[(*predicate, again, exit), (INVERSES[*predicate], exit, again)]);
        let condition = define!(self, "icmp {} {ty} {count}, {bound}", INTEGER_PREDICATES[predicate]);
        self.branch(&condition, yes, no);
    }

    fn open(&mut self, parts: Vec<String>, exit: String, latch: Option<(String, String)>, rounds: usize, lanes: Lanes) {
        let lanes = if self.uniform && self.is_converged() { Lanes::All } else { lanes };
        self.body.scopes.push(Scope { parts, exit, latch, count: None, rounds, reach: self.body.values.len(), lanes });
    }

    /// Ends a part of the innermost scope, or else the function if it is a callee.
    pub fn next_part(&mut self) {
        let Some(mut scope) = self.body.scopes.pop() else { return self.close_call() };
        self.store_pending(scope.reach);
        self.body.values.truncate(scope.reach);
        if let Some(part) = scope.parts.pop() {
            let falls_through = scope.latch.is_some() || self.random.one_in(4);
            if falls_through && scope.lanes == Lanes::Together {
                scope.lanes = Lanes::Scattered;
            }
            perform!(self, "br label {}", if falls_through { &part } else { &scope.exit });
            self.begin(&part);
            return self.body.scopes.push(scope);
        }
        if let Some((latch, ending)) = &scope.latch {
            perform!(self, "br label {latch}");
            self.begin(latch);
            self.body.text += ending;
        } else {
            perform!(self, "br label {}", scope.exit);
        }
        self.begin(&scope.exit);
        if let Some((ty, count)) = scope.count.filter(|_| self.random.one_in(2)) {
            self.branch_on_count(ty, &count);
        }
    }

    /// A loop's count is the same in all lanes that are in it, and not in those that have left.
    fn branch_on_count(&mut self, ty: Type, count: &str) {
        let ([odd, join], is_odd) = ([(); 2].map(|()| self.name()), define!(self, "trunc {ty} {count} to i1"));
        self.branch(&is_odd, &odd, &join);
        self.begin(&odd);
        self.store_result(ty, count);
        perform!(self, "br label {join}");
        self.begin(&join);
        self.offer(ty, count.into(), false);
    }

    /// Perhaps leaves for the end, the latch or a later part of a scope, or returns.
    pub fn jump(&mut self) {
        // Work-items may part only within scopes where they are not relied on to be together.
        let converged = self.is_converged();
        let scopes = self.body.scopes.iter().filter(|scope| converged || scope.lanes != Lanes::All);
        let labels = |scope: &Scope| {
            let latch = scope.latch.iter().map(|(label, _)| label);
            latch.chain([&scope.exit]).chain(scope.parts.first()).cloned().collect::<Vec<_>>()
        };
        let targets: Vec<_> = scopes.flat_map(labels).collect();
        let returns = self.body.scopes.iter().all(|scope| scope.latch.is_none()) && self.random.one_in(8);
        if targets.is_empty() && !returns {
            return;
        }
        self.uniform |= converged && !returns;
        let (condition, stay) = (self.condition(), self.name());
        if returns {
            let away = self.name();
            self.branch(&condition, &away, &stay);
            self.begin(&away);
            self.leave();
            self.body.is_partial = true;
        } else {
            let target = &targets[self.random.below(targets.len())];
            self.branch(&condition, target, &stay);
        }
        self.begin(&stay);
        for scope in self.body.scopes.iter_mut().filter(|scope| scope.lanes == Lanes::Together) {
            scope.lanes = Lanes::Scattered;
        }
    }

    pub fn leave(&mut self) {
        let Some(ty) = self.body.returns else { return perform!(self, "ret void") };
        let value = self.operand(ty);
        perform!(self, "ret {ty} {value}");
    }

    /// Starts a function, which takes the steps up to the one that closes it.
    pub fn open_call(&mut self) {
        if self.callers.len() == MOST_CALLERS || self.is_shader {
            return;
        }
        let (name, returns) = (self.name().replace('%', "@"), self.portable_type());
        self.has_many_operands = true;
        let mut address = name.clone();
        if self.random.one_in(4) {
            // A stack slot that is volatile hides the callee from the compiler.
            let slot = self.name();
            self.body.prologue += &format!("  {slot} = alloca ptr, addrspace(5)\n");
            perform!(self, "store volatile ptr {name}, ptr addrspace(5) {slot}");
            address = define!(self, "load volatile ptr, ptr addrspace(5) {slot}");
        }
        let (mut call, mut head) =
            (format!("{returns} {address}({PARAMETERS}"), format!("{returns} {name}({PARAMETERS}"));
        let mut parameters = Vec::new();
        for _ in 0..self.random.pick(&[0, 1, 2, 4, 20]) {
            self.uniform = self.is_converged() && self.random.one_in(3);
            let (ty, parameter) = (self.portable_type(), self.name());
            let attribute = match self.random.below(3) {
                0 if self.uniform && ty.bits >= 16 && ty.width() <= 64 && parameters.len() < 4 => " inreg",
                1 if ty.is_int() && ty.lanes == 1 && ty.bits < 32 => self.random.pick(&[" zeroext", " signext"]),
                _ => "",
            };
            call += &format!(", {ty}{attribute} {}", self.operand(ty));
            head += &format!(", {ty}{attribute} {parameter}");
            parameters.push((ty, parameter, self.uniform));
        }
        let recurs = self.callers.is_empty() && self.rounds() == 1 && self.random.one_in(3);
        if recurs {
            self.uniform = self.random.one_in(2);
            let any = self.operand(I32);
            call += &format!(", i32 {}", define!(self, "urem i32 {any}, {MOST_RUNS}"));
            head += ", i32 %depth";
        }
        let is_partial = recurs || !self.is_converged();
        let callee =
            Body { returns: Some(returns), is_partial, has_depth: recurs, may_recur: recurs, ..Body::default() };
        self.callers.push((mem::replace(&mut self.body, callee), call, head));
        self.start_function();
        parameters.into_iter().for_each(|(ty, name, uniform)| self.keep(ty, name, uniform));
    }

    /// Calls the current function again with the same arguments, unless `%depth` has run out.
    pub fn recur(&mut self) {
        let (Some(returns), Some((.., head))) = (self.body.returns, self.callers.last()) else { return };
        if !self.body.may_recur || self.rounds() > MOST_RUNS {
            return;
        }
        let call = head.replace("%depth", "%less");
        self.body.may_recur = false;
        perform!(self, "%less = sub i32 %depth, 1\n  br label %ask\nask:\n  %ends = icmp eq i32 %depth, 0");
        perform!(self, "br i1 %ends, label %back, label %deeper\ndeeper:\n  %inner = call {call})\n  br label %back");
        self.begin("%back");
        let result = define!(self, "phi {returns} [ zeroinitializer, %ask ], [ %inner, %deeper ]");
        self.keep(returns, result, false);
    }

    fn close_call(&mut self) {
        let Some(returns) = self.body.returns else { return };
        self.recur();
        let blocks = self.finish_function();
        let (caller, call, head) = self.callers.pop().expect("a function that returns a value has a caller");
        let inlining = self.random.pick(&["noinline", "noinline", "alwaysinline", ""]);
        self.functions += &format!("define internal {head}) {inlining} #0 {{\n{blocks}}}\n\n");
        self.body = caller;
        let result = define!(self, "call {call})");
        self.keep(returns, result, false);
    }

    fn condition(&mut self) -> String {
        if self.random.one_in(2) {
            return self.expression(I1, 2);
        }
        // A lopsided condition often leaves one side with no lanes.
        let (any, bound) = (self.operand(I32), self.random.pick(&[1, 32, 32, 32, 63]));
        let low = define!(self, "and i32 {any}, 63");
        define!(self, "icmp ult i32 {low}, {bound}")
    }

    fn branch(&mut self, condition: &str, yes: &str, no: &str) {
        perform!(self, "br i1 {condition}, label {yes}, label {no}");
    }

    pub fn begin(&mut self, block: &str) {
        self.body.recent.clear();
        self.body.text += &format!("{}:\n", &block[1..]);
    }
}

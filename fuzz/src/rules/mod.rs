//! Fuzzes and proves rules against the one semantics. `docs/checking-rules.md` says what is checked.
//!
//! A check has a concrete `shape`: the nodes that a rule matches, with their types and fields. All else comes from a
//! `world`, which holds numbers or a solver's variables. `run` applies the rule, `meaning` evaluates both sides and
//! `contract` compares them, and none of the three knows which world it is in.
//!
//! ```
//! use wavelift_fuzz::rules::Checker;
//! use wavelift_isle::{Program, RuleId, Sources};
//!
//! let own = "(rule halve (simplify (sdiv i32 x 2)) (ashr i32 x 1))";
//! let sources = Sources::new(wavelift_rules::FILES.iter().copied().chain([("own.isle", own)]));
//! let program = Program::new(&sources).unwrap();
//! let refusal = Checker::new(&program, &sources).quick_fuzz([RuleId(program.rules.len() - 1)]).unwrap_err();
//! assert!(refusal.starts_with("own.isle:1: halve: refuted"));
//! ```

mod contract;
mod counterexample;
mod facts;
mod meaning;
mod operator;
mod plan;
mod processor;
mod prove;
mod refute;
mod report;
mod run;
mod search;
mod shape;
mod solver;
mod tape;
mod types;
mod values;
mod world;

use std::collections::BTreeSet;
use std::io;
use std::time::Duration;

use rayon::prelude::*;
use wavelift_ir::Op;
use wavelift_isle::{FunctionId, OperationId, PatternKind, Program, RuleId, Sources};

use self::contract::Progress;
pub use self::counterexample::Counterexample;
use self::plan::Plan;
use self::processor::Processors;
use self::refute::Finding;
pub use self::report::{Coverage, Report, Verdict};
use self::run::Run;
use self::search::Cases;
use self::shape::Shape;
use self::solver::{Cache, Solver};
use self::tape::Tape;
use self::values::Numbers;
use self::world::{Key, Outcome, Stop, World};

/// The instances of a rule share its cases and its shapes, but they are divided by no more than these.
const CASE_SHARES: usize = 8;
const SHAPE_SHARES: usize = 3;

/// Checks the rules of a program.
pub struct Checker<'a> {
    program: &'a Program,
    sources: &'a Sources,
    ops: Vec<Op>,
    processors: Processors,
    /// For each term, its rules in the order in which they are tried, each with the operation that its root must have.
    ranked: Vec<Vec<(RuleId, Option<Op>)>>,
    callees: Vec<BTreeSet<FunctionId>>,
}

/// How hard to try.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Decides all random choices.
    pub seed: u64,
    /// How many cases to fuzz for each rule. Its instances share them, and each gets at least an eighth.
    pub cases: u32,
    /// The most shapes to prove for each rule. Its instances share them, and each gets at least a third.
    pub shapes: u32,
    /// How long the solver may take over one question.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self { seed: 0, cases: 2000, shapes: 24, timeout: Duration::from_secs(10) }
    }
}

/// The choices that make a shape, and the inputs in the order in which the check uses them.
#[derive(Clone, Debug, Default)]
pub struct Case {
    shape: Vec<u128>,
    inputs: Vec<u128>,
}

impl<'a> Checker<'a> {
    /// A checker for `program`, which was read from `sources` and includes the built-in declarations.
    pub fn new(program: &'a Program, sources: &'a Sources) -> Self {
        let ops: Vec<_> = Op::all().collect();
        let root_op = |id: RuleId| {
            let mut pattern = &program[id].patterns[program[program[id].term].root()?];
            loop {
                match &pattern.kind {
                    PatternKind::Node(node) => return Some(ops[node.operation.0]),
                    PatternKind::All(parts) => pattern = parts.last()?,
                    _ => return None,
                }
            }
        };
        let rank = |term| program.rules_of(FunctionId(term)).into_iter().map(|id| (id, root_op(id))).collect();
        let ranked = (0..program.functions.len()).map(rank).collect();
        Self { program, sources, ops, processors: Processors::new(), ranked, callees: plan::callees(program) }
    }

    /// Fuzzes rule instances, and gives a report for each rule as it is written.
    pub fn fuzz(&self, rules: impl IntoIterator<Item = RuleId>, options: &Options) -> Vec<Report> {
        let fuzz = |instances: &Vec<RuleId>| {
            let count = share(options.cases, instances.len().min(CASE_SHARES));
            let verdicts: Vec<_> =
                instances.par_iter().map(|&id| self.fuzz_instance(&self.plan(id), options.seed, count).0).collect();
            self.report(instances, verdicts)
        };
        self.by_written_rule(rules).par_iter().map(fuzz).collect()
    }

    /// Fuzzes rule instances that are about to be used.
    ///
    /// # Errors
    /// The reports of those that are wrong or cannot be checked, ready to print.
    pub fn quick_fuzz(&self, rules: impl IntoIterator<Item = RuleId>) -> Result<(), String> {
        let reports = self.fuzz(rules, &Options::default());
        let failures: Vec<_> =
            reports.iter().filter(|report| !report.verdict.is_pass()).map(Report::to_string).collect();
        if failures.is_empty() { Ok(()) } else { Err(failures.join("\n\n")) }
    }

    /// Proves rule instances with z3, and gives a report for each rule as it is written.
    ///
    /// # Errors
    /// If z3 is not on PATH, or breaks off.
    pub fn prove(&self, rules: impl IntoIterator<Item = RuleId>, options: &Options) -> io::Result<Vec<Report>> {
        let cache = Cache::default();
        let prove = |instances: &Vec<RuleId>| {
            let (mut solver, mut verdicts) = (Solver::start(&cache, options.timeout)?, Vec::new());
            for &id in instances {
                // One unproved instance settles the rule, so the rest only get the chance to refute it.
                let solver = verdicts.iter().all(Verdict::is_pass).then_some(&mut solver);
                verdicts.push(self.prove_instance(&self.plan(id), instances.len(), options, solver)?);
            }
            Ok(self.report(instances, verdicts))
        };
        self.by_written_rule(rules).par_iter().with_max_len(1).map(prove).collect()
    }

    /// Repeats the check that a [`Counterexample`] prints.
    ///
    /// # Errors
    /// If the rule is still wrong on it, or there is no instance of this name.
    pub fn replay(&self, rule: &str, shape: &[u128], inputs: &[u128]) -> Result<(), String> {
        let id =
            self.program.rules.iter().position(|own| own.name == rule).ok_or(format!("there is no rule `{rule}`"))?;
        let verdict = self.judge(&self.plan(RuleId(id)), &Case { shape: shape.into(), inputs: inputs.into() }, &[]);
        verdict.map_or(Ok(()), |verdict| Err(verdict.to_string()))
    }

    fn by_written_rule(&self, rules: impl IntoIterator<Item = RuleId>) -> Vec<Vec<RuleId>> {
        let rules: Vec<_> = rules.into_iter().filter(|&id| !self.only_declares_gaps(id)).collect();
        rules.chunk_by(|&a, &b| self.program[a].span == self.program[b].span).map(<[_]>::to_vec).collect()
    }

    /// Whether a rule is an `unsupported` row, or a helper of such rows alone. Those never lead to code.
    fn only_declares_gaps(&self, id: RuleId) -> bool {
        let rules = self.program.rules.iter().zip(&self.callees);
        let mut callers = rules.filter(|(_, callees)| callees.contains(&self.program[id].term)).peekable();
        self.program[id].reason.is_some() || callers.peek().is_some() && callers.all(|(rule, _)| rule.reason.is_some())
    }

    fn plan(&self, id: RuleId) -> Plan<'a> {
        Plan::new(self.program, &self.callees, id, self.processors.for_rule(&self.program[id]))
    }

    fn report(&self, instances: &[RuleId], verdicts: Vec<Verdict>) -> Report {
        let rule = &self.program[instances[0]];
        let (file, line) = self.sources.place(rule.span);
        let names = instances.iter().map(|&id| self.program[id].name.as_str());
        Report::new(format!("{file}:{line}"), rule.written_name(), names.zip(verdicts))
    }

    /// The verdict, and the cases that were tried.
    fn fuzz_instance(&self, plan: &Plan, seed: u64, count: u32) -> (Verdict, Vec<Case>) {
        if plan.contexts.is_empty() {
            return (Verdict::Unchecked("no rule of the engine's terms calls its term".into()), Vec::new());
        }
        let cases = Cases::new(self, plan);
        let failure = cases.search(seed, count).and_then(|case| self.judge(plan, &case, &[]));
        let tried: Vec<_> = cases.found.into_inner().into_iter().map(|(case, _)| case).collect();
        let verdict = failure.unwrap_or_else(|| match tried.len() {
            0 => Verdict::Unchecked(format!("it did not fire in {} attempts", search::PATIENCE)),
            count => Verdict::Passed(count),
        });
        (verdict, tried)
    }

    /// The shapes are those on which the fuzzer has seen the rule fire, so no proof is vacuous.
    fn prove_instance(
        &self,
        plan: &Plan,
        instances: usize,
        options: &Options,
        solver: Option<&mut Solver>,
    ) -> io::Result<Verdict> {
        let (verdict, cases) = self.fuzz_instance(plan, options.seed, share(options.cases, instances.min(CASE_SHARES)));
        let (Verdict::Passed(_), Some(solver)) = (&verdict, solver) else { return Ok(verdict) };
        let mut shapes = prove::varied_shapes(self, plan, cases);
        let found = shapes.len();
        shapes.truncate(share(options.shapes, instances.min(SHAPE_SHARES)) as usize);
        solver.begin();
        for (case, shape) in &shapes {
            match prove::shape(self, plan, shape, solver)? {
                Finding::Proved => {}
                Finding::Unproved(reason) => return Ok(Verdict::Unproved(reason)),
                Finding::Suspect(model) => {
                    let unconfirmed = || Verdict::Unproved("the solver's counterexample does not replay".into());
                    return Ok(self.judge(plan, case, &model).unwrap_or_else(unconfirmed));
                }
            }
        }
        let types = shapes.iter().flat_map(|(_, shape)| shape.f.nodes.values().map(|node| node.ty)).collect();
        Ok(Verdict::Proved(Coverage { proved: shapes.len(), found, types }))
    }

    fn check<D: World>(&self, world: &D, plan: &Plan, shape: Shape) -> Outcome<()> {
        let (rule, roots) = (shape.rule, shape.roots.clone());
        Run::new(self, world, plan, shape).check(rule, &roots, plan.target, &mut Progress { frame: None, result: None })
    }

    /// What is wrong with the rule on one case, if anything. The `model` overrides the case's inputs.
    fn judge(&self, plan: &Plan, case: &Case, model: &[(Key, u128)]) -> Option<Verdict> {
        let shape = Shape::new(self, plan, &mut Tape::replay(&case.shape))?;
        let world = Numbers::new(Tape::replay(if model.is_empty() { &case.inputs } else { &[] }), model, &[]);
        let (mut run, mut progress) =
            (Run::new(self, &world, plan, shape.clone()), Progress { frame: None, result: None });
        let fault = match run.check(shape.rule, &shape.roots, plan.target, &mut progress).err()? {
            Stop::Unfit => return None,
            Stop::Unknown(reason) => return Some(Verdict::Unchecked(reason)),
            Stop::Fault(fault) => fault,
        };
        let details = counterexample::details(&run, &shape, &progress);
        let (rule, case) =
            (self.program[plan.target].name.clone(), Case { shape: case.shape.clone(), inputs: world.taken() });
        Some(Verdict::Refuted(Counterexample { rule, fault, details, case }))
    }

    fn op(&self, id: OperationId) -> Op {
        self.ops[id.0]
    }
}

fn share(effort: u32, shares: usize) -> u32 {
    effort.div_ceil(shares as u32)
}

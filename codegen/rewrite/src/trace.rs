//! Records which rules fire, what they make, and why a watched rule does not.
//!
//! The engine gives each new node the place that it is working at, and carries places through every stage. While a
//! trace is taken, a place is the number of a [`Step`] and no longer an offset into the source, so each node comes to
//! name the firing that made it, and the engine does nothing for the trace.

use wavelift_ir::{Error, Function, Loc, Op, Value, cfg::Cfg};
use wavelift_isa::Target;
use wavelift_isle::{FunctionId, OperationId, Relation, RuleId, interpret::Miss};

use crate::egraph::EGraph;
use crate::graph::Graph;
use crate::host::{Hosted, root};
use crate::rules::Datum;
use crate::{Options, Rewriter, Rules, show};

/// What the rules did to one function.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// Why the function is refused, if it is.
    pub refusal: Option<Error>,
    /// What came of the watched rules, on each node that has the operation which they look for.
    pub attempts: Vec<Attempt>,
    /// Whether the result is the one from `egg`, at -O2.
    pub saturated: bool,
    steps: Vec<Step>,
    /// The step that made each value of the result.
    makers: Vec<Loc>,
    drawing: String,
}

/// A watched rule on one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attempt {
    /// The instruction that the node is made for.
    pub loc: Loc,
    /// The node, as a pattern.
    pub node: String,
    /// The instance that matches, or else comes nearest.
    pub rule: RuleId,
    /// What came of it.
    pub verdict: Verdict,
}

/// What came of an [`Attempt`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// The rule fired.
    Fired,
    /// It does not match.
    Missed(Miss),
    /// It matches, but this rule comes first.
    Preceded(RuleId),
    /// It gave an alternative, but another member of the class is no dearer.
    Dearer {
        /// The cost of the rule's form.
        cost: u16,
        /// What was chosen, as a pattern.
        winner: String,
        /// The cost of that.
        winning_cost: u16,
    },
}

/// An instruction of the input, or the firing of a rule on what an earlier step made.
#[derive(Clone, Copy, Debug)]
struct Step {
    source: Loc,
    firing: Option<(RuleId, Loc)>,
}

/// A trace that is being taken.
#[derive(Default)]
pub struct Recorder {
    trace: Trace,
    watched: Vec<RuleId>,
    calls: Vec<Call>,
    /// Whether a watched rule is being tried, whose guards may call it again.
    probing: bool,
    /// Alternatives that watched rules gave in this trip through the e-graph: the attempt, the node and the result.
    offers: Vec<(usize, Value, Value)>,
    /// For each trip, its drawing and how many steps there were at its end.
    trips: Vec<(String, usize)>,
}

/// A call of a term that is under way.
struct Call {
    /// The caller's place.
    caller: Loc,
    node: Option<Value>,
    /// The watched rule that matches, until some rule ends the search.
    waiting: Option<Attempt>,
}

impl Rewriter {
    /// As [`run`](Self::run) with `rules`, but interpreted, and noting what happens. The `watched` instances must be of
    /// one term.
    pub fn trace(
        &mut self,
        f: &mut Function,
        target: &Target,
        options: &Options,
        rules: &Rules,
        watched: &[RuleId],
    ) -> Trace {
        let mut recorder = Recorder { watched: watched.into(), ..Recorder::default() };
        for node in f.nodes.values_mut() {
            node.loc = recorder.trace.push(Step { source: node.loc, firing: None });
        }
        let own_rules = self.graph.interpreting.rules.replace(rules.clone());
        self.graph.interpreting.recorder = Some(recorder);
        let outcome = self.run(f, &Cfg::of(f), target, options);
        self.graph.interpreting.rules = own_rules;
        let Recorder { mut trace, trips, .. } = self.graph.interpreting.recorder.take().unwrap_or_default();

        trace.refusal = outcome.err().map(|error| trace.source(error.loc).error(error.message));
        for node in f.nodes.values_mut() {
            trace.makers.push(node.loc);
            node.loc = trace.source(node.loc);
        }
        let latest = trace.makers.iter().filter(|&&step| step != Loc::NONE).map(|step| step.0 as usize).max();
        trace.saturated = trips.first().is_some_and(|&(_, end)| latest >= Some(end));
        let kept = if trace.saturated { trips.last() } else { trips.first() };
        trace.drawing = kept.map(|(drawing, _)| drawing.clone()).unwrap_or_default();
        trace
    }
}

impl Trace {
    /// Every firing in order, with the instruction that it is for. An equality that runs in `egg` is for none.
    pub fn firings(&self) -> impl Iterator<Item = (RuleId, Loc)> {
        self.steps.iter().filter_map(|step| Some((step.firing?.0, step.source)))
    }

    /// The rules that led from an instruction of the input to a value of the result, in order.
    pub fn chain(&self, value: Value) -> Vec<RuleId> {
        let firing = |step: Loc| self.steps.get(step.0 as usize)?.firing;
        let last = self.makers.get(value.as_u32() as usize).and_then(|&step| firing(step));
        let mut chain: Vec<_> = std::iter::successors(last, |&(_, step)| firing(step)).map(|(rule, _)| rule).collect();
        chain.reverse();
        chain
    }

    /// The e-graph in Graphviz's language. Solid edges lead to operands, dashed ones to what a node is rewritten to, and
    /// dotted ones to what is selected for it.
    pub fn dot(&self, title: &str) -> String {
        format!("digraph {{\n  label={};\n{}}}\n", show::quoted(title), self.drawing)
    }

    fn push(&mut self, step: Step) -> Loc {
        self.steps.push(step);
        Loc(self.steps.len() as u32 - 1)
    }

    fn source(&self, step: Loc) -> Loc {
        self.steps.get(step.0 as usize).map_or(Loc::NONE, |step| step.source)
    }
}

impl Hosted<'_> {
    pub fn record_call(&mut self, term: FunctionId, arguments: &[Datum]) {
        if self.graph.interpreting.recorder.is_some() {
            let (caller, node) = (self.graph.here.1, root(self.rules, term, arguments));
            let waiting = self.probe(term, arguments);
            self.recorder().calls.push(Call { caller, node, waiting });
        }
    }

    /// Tries the watched rules alone. Notes the nearest miss, or gives the match.
    fn probe(&mut self, term: FunctionId, arguments: &[Datum]) -> Option<Attempt> {
        let (rules, program) = (self.rules, self.rules.program());
        let recorder = self.graph.interpreting.recorder.as_ref().filter(|recorder| !recorder.probing)?;
        let own_term = program[*recorder.watched.first()?].term;
        // What `legalize` replaces is never offered to `simplify`.
        let preempts = program[term].name == "legalize" && program[own_term].name == "simplify";
        let node = root(rules, term, arguments);
        let operation = node.map(|node| OperationId(self.graph.op(node).index()));
        let applies = |&rule: &RuleId| program[rule].root_operation(program).is_none_or(|own| Some(own) == operation);
        let candidates: Vec<_> = recorder.watched.iter().copied().filter(applies).collect();
        if term != own_term && !preempts {
            return None;
        }
        self.recorder().probing = true;
        let tried = candidates.into_iter().rev().filter_map(|rule| {
            let miss = rules.interpreter().why_not(self, rule, arguments).ok()?;
            Some((rule, miss))
        });
        let nearest = tried.max_by_key(|(_, miss)| miss.as_ref().map_or(usize::MAX, |miss| miss.progress));
        self.recorder().probing = false;
        let (rule, miss) = nearest?;
        let values =
            arguments.iter().filter_map(|datum| if let Datum::Value(value) = *datum { Some(value) } else { None });
        let shown: Vec<_> = values.map(|value| self.graph.show(value, 1)).collect();
        let step = node.map_or(self.graph.here.1, |node| self.graph.nodes[node].loc);
        let loc = self.recorder().trace.source(step);
        let attempt = Attempt { loc, node: shown.join(" "), rule, verdict: Verdict::Fired };
        let Some(miss) = miss else { return Some(attempt) };
        if !preempts {
            self.recorder().trace.attempts.push(Attempt { verdict: Verdict::Missed(miss), ..attempt });
        }
        None
    }

    pub fn record_firing(&mut self, rule: RuleId) {
        let EGraph { nodes, here, sets, interpreting, .. } = &mut *self.graph;
        let Some(Recorder { trace, calls, watched, .. }) = &mut interpreting.recorder else { return };
        let Some(call) = calls.last_mut() else { return };
        let parent = call.node.map_or(call.caller, |node| nodes[node].loc);
        here.1 = trace.push(Step { source: trace.source(parent), firing: Some((rule, parent)) });
        let ends_search = !sets.saturating && self.rules.program()[rule].relation != Relation::Alternative;
        if let Some(attempt) = call.waiting.take_if(|_| ends_search || watched.contains(&rule)) {
            let verdict = if watched.contains(&rule) { Verdict::Fired } else { Verdict::Preceded(rule) };
            trace.attempts.push(Attempt { verdict, ..attempt });
        }
    }

    pub fn record_result(&mut self, rule: RuleId, result: Datum) {
        let EGraph { sets, interpreting, nodes, .. } = &mut *self.graph;
        let Some(Recorder { trace, calls, offers, .. }) = &mut interpreting.recorder else { return };
        if let (Some(&Call { node: Some(node), .. }), Datum::Value(result)) = (calls.last(), result)
            && self.rules.program()[rule].relation == Relation::Alternative
            && !sets.saturating
        {
            let loc = trace.source(nodes[node].loc);
            let is_own =
                |attempt: &Attempt| (attempt.rule, attempt.loc, &attempt.verdict) == (rule, loc, &Verdict::Fired);
            offers.extend(trace.attempts.iter().rposition(is_own).map(|attempt| (attempt, node, result)));
        }
    }

    pub fn record_return(&mut self) {
        if let Some(call) = self.graph.interpreting.recorder.as_mut().and_then(|recorder| recorder.calls.pop()) {
            self.graph.here.1 = call.caller;
        }
    }

    fn recorder(&mut self) -> &mut Recorder {
        self.graph.interpreting.recorder.as_mut().expect("a trace is being taken")
    }
}

impl EGraph {
    /// Notes the graph as it stands after selection, if a trace is being taken.
    #[inline]
    pub fn record_trip(&mut self) {
        if self.interpreting.recorder.is_some() {
            self.record_graph();
        }
    }

    #[cold]
    fn record_graph(&mut self) {
        let (Some(mut recorder), Some(rules)) = (self.interpreting.recorder.take(), &self.interpreting.rules) else {
            return;
        };
        for (attempt, node, result) in recorder.offers.drain(..) {
            if let Some(verdict) = self.loss(node, result) {
                recorder.trace.attempts[attempt].verdict = verdict;
            }
        }
        let steps = &recorder.trace.steps;
        let drawing = self.draw(|node| Some(rules.program()[steps.get(node.loc.0 as usize)?.firing?.0].name.as_str()));
        recorder.trips.push((drawing, steps.len()));
        self.interpreting.recorder = Some(recorder);
    }

    /// How `result` lost on cost in the class of `node`, if it did.
    fn loss(&self, node: Value, result: Value) -> Option<Verdict> {
        let class = Some(self.nodes[node].class).filter(|&class| self.op(class) == Op::EITHER)?;
        let winner = self.nodes[class].chosen.expand()?;
        let members = (0..).map_while(|nth| self.member(result, nth));
        let own: Vec<_> = members.filter_map(|member| self.nodes[member].chosen.expand()).collect();
        let cost = own.iter().map(|&chosen| self.nodes[chosen].cost).min().filter(|_| !own.contains(&winner))?;
        Some(Verdict::Dearer { cost, winner: self.show(winner, 0), winning_cost: self.nodes[winner].cost })
    }
}

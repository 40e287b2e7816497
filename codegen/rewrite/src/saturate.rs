//! The -O2 driver: the equalities among the `simplify` rules, run to saturation in `egg`.
//!
//! `egg` unites classes both ways, so it gets only true equalities. Integer promises are dropped on the way in, and a
//! node with any other promise matches no pattern. No equality drops an operand, so all members of a class depend on
//! the same pinned values, and any of them may stand where one did.
//!
//! Each round copies the classes to the flat e-graph, runs the generated matchers there, and brings back what they made.

use cranelift_entity::{EntityRef, SecondaryMap};
use egg::{Analysis, DidMerge, Id, Language};
use hashbrown::HashMap;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use wavelift_ir::{Attributes, Function, Op, Traits, Type, Value, cfg::Cfg, field};

use crate::egraph::EGraph;
use crate::graph::Graph;
use crate::import::Importer;
use crate::known::Known;
use crate::place::frequency;
use crate::rules;

/// The most rounds.
const ROUNDS: usize = 4;
/// No rule runs once the graph has grown to this many times its first size.
const GROWTH: usize = 4;
/// The most members of a class that patterns see.
const MEMBERS: usize = 8;
/// How far below a value of the function extraction looks for a new form.
const EXTRACTION_DEPTH: u32 = 8;

const INTEGER_PROMISES: u64 = field::NUW.mask()
    | field::NSW.mask()
    | field::EXACT.mask()
    | field::DISJOINT.mask()
    | field::NNEG.mask()
    | field::INBOUNDS.mask();

/// A pure node, or as a `param` whose immediate is its number, a pinned value of the function.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct ENode {
    op: Op,
    ty: Type,
    imm: u64,
    args: SmallVec<[Id; 3]>,
}

impl Language for ENode {
    type Discriminant = Op;

    fn discriminant(&self) -> Op {
        self.op
    }

    fn matches(&self, other: &Self) -> bool {
        (self.op, self.ty, self.imm, self.args.len()) == (other.op, other.ty, other.imm, other.args.len())
    }

    fn children(&self) -> &[Id] {
        &self.args
    }

    fn children_mut(&mut self) -> &mut [Id] {
        &mut self.args
    }
}

/// What is known of a class.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Data {
    ty: Type,
    known: Known,
    /// How often it must be computed, once hoisted out of the loops that it does not depend on.
    frequency: u64,
}

struct Analyses {
    attributes: Attributes,
    pinned: SecondaryMap<Value, Option<Data>>,
}

impl Analysis<ENode> for Analyses {
    type Data = Data;

    fn make(egg: &mut egg::EGraph<ENode, Self>, node: &ENode, _: Id) -> Data {
        if node.op == Op::PARAM {
            return egg.analysis.pinned[Value::new(node.imm as usize)].expect("a pinned value is described first");
        }
        let arg = |index: usize| (egg[node.args[index]].data.ty, egg[node.args[index]].data.known);
        let known = Known::of(node.op, node.ty, node.imm, node.args.len(), arg, &egg.analysis.attributes);
        Data { ty: node.ty, known, frequency: node.args.iter().map(|&arg| egg[arg].data.frequency).max().unwrap_or(1) }
    }

    fn merge(&mut self, ours: &mut Data, theirs: Data) -> DidMerge {
        let both =
            Data { ty: ours.ty, known: ours.known.and(theirs.known), frequency: ours.frequency.min(theirs.frequency) };
        DidMerge(std::mem::replace(ours, both) != both, theirs != both)
    }
}

/// How far extraction has come with a class.
#[derive(Clone, Copy, Default)]
struct Choice {
    /// How many instructions of the function use it.
    uses: u32,
    /// Whether a form that has been built uses it, so that another gets it for nothing.
    is_taken: bool,
    visiting: bool,
    /// Its cheapest member and that member's cost.
    best: Option<(usize, u64)>,
    /// Its class in the flat e-graph.
    built: Option<Value>,
}

/// A function's pure values with all the forms that the equalities find for them.
pub struct Saturation {
    egg: egg::EGraph<ENode, Analyses>,
    classes: SecondaryMap<Value, Option<Id>>,
    choices: HashMap<Id, Choice, FxBuildHasher>,
}

impl Saturation {
    /// Saturates `f`, with `scratch` for matching.
    pub fn new(f: &Function, cfg: &Cfg, scratch: &mut EGraph) -> Self {
        let egg = egg::EGraph::new(Analyses { attributes: f.attributes, pinned: SecondaryMap::new() });
        let mut this = Self { egg, classes: SecondaryMap::new(), choices: HashMap::default() };
        for block in f.blocks.keys() {
            for &value in f.params(block).iter().chain(f.insts(block)) {
                this.add(f, value, frequency(cfg, block));
            }
        }
        scratch.sets.saturating = true;
        let limit = GROWTH * this.egg.total_size();
        for _ in 0..ROUNDS {
            if !this.round(scratch, limit) {
                break;
            }
        }
        for (block, data) in f.blocks.iter() {
            let operands = f.insts(block).iter().flat_map(|&inst| f.args(inst));
            for &arg in operands.chain(data.edges.iter().flat_map(|edge| f.list(edge.args))) {
                if let Some(class) = this.classes[arg] {
                    this.choices.entry(this.egg.find(class)).or_default().uses += 1;
                }
            }
        }
        this
    }

    fn add(&mut self, f: &Function, value: Value, frequency: u64) -> Id {
        if let Some(class) = self.classes[value] {
            return class;
        }
        let wavelift_ir::Node { op, ty, imm, .. } = f.nodes[value];
        let args: SmallVec<_> = f.args(value).iter().map(|&arg| self.add(f, arg, frequency)).collect();
        let node = if op == Op::PARAM || op.is(Traits::EFFECT) {
            let arg = |index: usize| (self.egg[args[index]].data.ty, self.egg[args[index]].data.known);
            let known = Known::of(op, ty, imm, args.len(), arg, &f.attributes);
            self.egg.analysis.pinned[value] = Some(Data { ty, known, frequency });
            ENode { op: Op::PARAM, ty, imm: value.index() as u64, args: SmallVec::new() }
        } else {
            ENode { op, ty, imm: if op.is(Traits::LANEWISE) { imm & !INTEGER_PROMISES } else { imm }, args }
        };
        let class = self.add_sorted(node);
        *self.classes[value].insert(class)
    }

    fn add_sorted(&mut self, mut node: ENode) -> Id {
        if node.op.is(Traits::COMMUTATIVE) && node.op.generic().is_some() {
            node.args[..2].sort_unstable();
        }
        self.egg.add(node)
    }

    /// Applies every equality once, and says whether that found anything new.
    fn round(&mut self, scratch: &mut EGraph, limit: usize) -> bool {
        self.egg.rebuild();
        let (mut ids, members) = self.copy_to(scratch);
        let mut changed = false;
        for member in members {
            if self.egg.total_size() > limit {
                break;
            }
            rules::simplify(scratch, member);
            for new in (ids.len()..scratch.nodes.len()).map(Value::new) {
                let args = scratch.args(new).iter().map(|arg| ids[arg.index()]).collect();
                ids.push(self.add_sorted(ENode {
                    op: scratch.op(new),
                    ty: scratch.ty(new),
                    imm: scratch.imm(new),
                    args,
                }));
            }
            for result in scratch.alternatives.drain(..) {
                changed |= self.egg.union(ids[member.index()], ids[result.index()]);
            }
        }
        self.egg.rebuild();
        changed
    }

    /// Makes an `either` for each class, then the members. Gives each flat node's class, and the members.
    fn copy_to(&self, scratch: &mut EGraph) -> (Vec<Id>, Vec<Value>) {
        scratch.clear();
        let mut ids: Vec<Id> = self.egg.classes().map(|class| class.id).collect();
        ids.sort_unstable();
        let visible =
            |id: Id| self.egg[id].nodes.iter().filter(|node| node.imm & node.op.promises() == 0).take(MEMBERS);
        let mut members: Vec<Value> = Vec::new();
        for &id in &ids {
            let first = members.len();
            members.extend((first..).zip(visible(id)).map(|(index, _)| Value::new(ids.len() + index)));
            let class = scratch.push_unlinked(Op::EITHER, self.egg[id].data.ty, &members[first..], 0);
            scratch.nodes[class].known = self.egg[id].data.known;
        }
        let mut member_ids = Vec::new();
        for (id, node) in ids.iter().flat_map(|&id| visible(id).map(move |node| (id, node))) {
            let flat = |&arg: &Id| Value::new(ids.partition_point(|&id| id < self.egg.find(arg)));
            let args: SmallVec<[Value; 3]> = node.args.iter().map(flat).collect();
            let member = scratch.push_unlinked(node.op, node.ty, &args, node.imm);
            scratch.nodes[member].known = self.egg[id].data.known;
            member_ids.push(id);
        }
        ids.append(&mut member_ids);
        (ids, members)
    }

    /// Builds the cheapest form of a pure value in `graph`. Values must be asked for in layout order.
    pub fn extract(&mut self, value: Value, graph: &mut EGraph, pinned: &Importer) -> Option<Value> {
        if self.egg.analysis.pinned[value].is_some() {
            return None;
        }
        let class = self.egg.find(self.classes[value]?);
        self.cost(class, 0)?;
        Some(self.build(class, graph, pinned))
    }

    /// The cost of the cheapest form that does not contain itself. A class that several instructions use is paid for once.
    fn cost(&mut self, class: Id, depth: u32) -> Option<u64> {
        let choice = *self.choices.entry(class).or_default();
        if let Some((_, cost)) = choice.best {
            return Some(if (choice.uses > 1 || choice.is_taken) && depth > 0 { 0 } else { cost });
        }
        if choice.visiting || depth > EXTRACTION_DEPTH {
            return None;
        }
        self.choices.insert(class, Choice { visiting: true, ..choice });
        let mut best: Option<(usize, u64)> = None;
        for index in 0..self.egg[class].nodes.len().min(MEMBERS) {
            let ENode { op, args, .. } = self.egg[class].nodes[index].clone();
            let Data { known, frequency, .. } = self.egg[class].data;
            let own = if args.is_empty() { 0 } else { frequency * weight(op) * if known.divergent { 4 } else { 1 } };
            let total = args
                .iter()
                .try_fold(own, |sum, &arg| Some(sum.saturating_add(self.cost(self.egg.find(arg), depth + 1)?)));
            if let Some(total) = total.filter(|&total| best.is_none_or(|(_, least)| total < least)) {
                best = Some((index, total));
            }
        }
        self.choices.insert(class, Choice { best, ..choice });
        best.and_then(|_| self.cost(class, depth))
    }

    fn build(&mut self, class: Id, graph: &mut EGraph, pinned: &Importer) -> Value {
        let choice = self.choices[&class];
        let built = choice.built.filter(|&built| graph.is_within_reach(built, 0)).unwrap_or_else(|| {
            let (member, _) = choice.best.expect("a class is costed before it is built");
            let ENode { op, ty, imm, args } = self.egg[class].nodes[member].clone();
            if op == Op::PARAM {
                return pinned.class(Value::new(imm as usize));
            }
            args.iter().for_each(|&arg| self.choices.entry(self.egg.find(arg)).or_default().is_taken = true);
            let args: SmallVec<[Value; 3]> =
                args.iter().map(|&arg| self.build(self.egg.find(arg), graph, pinned)).collect();
            graph.add_generic(op, ty, &args, imm)
        });
        self.choices.insert(class, Choice { built: Some(built), ..choice });
        built
    }
}

/// The rough cost of a generic operation.
fn weight(op: Op) -> u64 {
    if [Op::IMUL, Op::UMULHI, Op::SMULHI].contains(&op) { 4 } else { 1 }
}

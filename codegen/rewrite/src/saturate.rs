//! The -O2 driver: the equalities among the `simplify` rules, run to saturation in `egg`.
//!
//! `egg` unites classes both ways, so it gets only true equalities. Integer promises are dropped on the way in, and a
//! node with any other promise matches no pattern. No equality drops an operand, so all members of a class depend on
//! the same pinned values, and any of them may stand where one did.
//!
//! A function is taken a window at a time. Each round copies the classes to the flat e-graph, runs the generated
//! matchers there, and brings back what they made.

use cranelift_entity::{EntityRef, SecondaryMap};
use egg::{Analysis, DidMerge, Id, Language};
use smallvec::SmallVec;
use wavelift_ir::{Attributes, Function, Op, Traits, Type, Value, cfg::Cfg, field};

use crate::egraph::EGraph;
use crate::forms::{Class, Form, Forms};
use crate::graph::Graph;
use crate::known::Known;
use crate::place::frequency;
use crate::rules;

/// How many values of a function one e-graph holds. `egg` takes longer for each node as a graph outgrows the caches.
const WINDOW: usize = 512;
/// The most rounds.
const ROUNDS: usize = 4;
/// No rule runs once the graph has grown to this many times its first size.
const GROWTH: usize = 4;
/// The most members of a class that patterns see.
const MEMBERS: usize = 8;

const INTEGER_PROMISES: u64 = field::NUW.mask()
    | field::NSW.mask()
    | field::EXACT.mask()
    | field::DISJOINT.mask()
    | field::NNEG.mask()
    | field::INBOUNDS.mask();

/// A pure node, or as a `param` whose immediate is its number, a value that is pinned or lies in an earlier window.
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
    /// What is known of the `param` that is being added.
    leaf: Option<Data>,
}

impl Analysis<ENode> for Analyses {
    type Data = Data;

    fn make(egg: &mut egg::EGraph<ENode, Self>, node: &ENode, _: Id) -> Data {
        if node.op == Op::PARAM {
            return egg.analysis.leaf.take().expect("a leaf is described first");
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

/// The forms of the values of `f`. It matches in `scratch`.
pub fn saturate(f: &Function, cfg: &Cfg, scratch: &mut EGraph) -> Forms {
    let (mut forms, mut seen) = (Forms::default(), SecondaryMap::with_capacity(f.nodes.len()));
    scratch.sets.saturating = true;
    let own = |block| f.params(block).iter().chain(f.insts(block)).map(move |&value| (value, frequency(cfg, block)));
    let values: Vec<_> = f.blocks.keys().flat_map(own).collect();
    for (number, values) in values.chunks(WINDOW).enumerate() {
        let egg = egg::EGraph::new(Analyses { attributes: f.attributes, leaf: None });
        let mut window = Window { egg, number, seen: &mut seen };
        values.iter().for_each(|&(value, frequency)| _ = window.add(f, value, frequency));
        let limit = GROWTH * window.egg.total_size();
        _ = (0..ROUNDS).all(|_| window.round(scratch, limit));
        window.hand_over(&mut forms, values.iter().map(|&(value, _)| value).filter(|&value| is_pure(f, value)));
    }
    forms.count_uses(f);
    forms
}

/// What is known of a value, and its class in the latest window that has met it.
#[derive(Clone, Copy)]
struct Seen {
    data: Data,
    window: usize,
    class: Id,
}

fn is_pure(f: &Function, value: Value) -> bool {
    f.nodes[value].op != Op::PARAM && !f.nodes[value].op.is(Traits::EFFECT)
}

/// Consecutive values of a function, in one e-graph.
struct Window<'a> {
    egg: egg::EGraph<ENode, Analyses>,
    number: usize,
    seen: &'a mut SecondaryMap<Value, Option<Seen>>,
}

impl Window<'_> {
    fn add(&mut self, f: &Function, value: Value, frequency: u64) -> Id {
        let wavelift_ir::Node { op, ty, imm, .. } = f.nodes[value];
        let class = match self.seen[value] {
            Some(seen) if seen.window == self.number => return seen.class,
            Some(seen) if !op.is(Traits::FLOATING) => self.add_leaf(value, seen.data),
            _ => {
                let args: SmallVec<_> = f.args(value).iter().map(|&arg| self.add(f, arg, frequency)).collect();
                if is_pure(f, value) {
                    let imm = if op.is(Traits::LANEWISE) { imm & !INTEGER_PROMISES } else { imm };
                    self.add_sorted(ENode { op, ty, imm, args })
                } else {
                    let arg = |index: usize| (self.egg[args[index]].data.ty, self.egg[args[index]].data.known);
                    let known = Known::of(op, ty, imm, args.len(), arg, &f.attributes);
                    self.add_leaf(value, Data { ty, known, frequency })
                }
            }
        };
        self.seen[value] = Some(Seen { data: self.egg[class].data, window: self.number, class });
        class
    }

    fn add_leaf(&mut self, value: Value, data: Data) -> Id {
        self.egg.analysis.leaf = Some(data);
        self.egg.add(ENode { op: Op::PARAM, ty: data.ty, imm: value.index() as u64, args: SmallVec::new() })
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
        let mut ids = self.ids();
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

    /// Adds its classes to `forms`, as those of `values` among others.
    fn hand_over(&self, forms: &mut Forms, values: impl Iterator<Item = Value>) {
        let (ids, first) = (self.ids(), forms.next_class().index());
        let class = |id: Id| Class::new(first + ids.partition_point(|&other| other < self.egg.find(id)));
        for &id in &ids {
            let form = |&ENode { op, ty, imm, ref args }: &ENode| Form {
                op,
                ty,
                imm,
                args: args.iter().map(|&arg| class(arg)).collect(),
            };
            let Data { known, frequency, .. } = self.egg[id].data;
            forms.add_class(
                frequency * if known.divergent { 4 } else { 1 },
                self.egg[id].nodes.iter().take(MEMBERS).map(form),
            );
        }
        values.for_each(|value| forms.classes[value] = self.seen[value].map(|seen| class(seen.class)).into());
    }

    fn ids(&self) -> Vec<Id> {
        let mut ids: Vec<Id> = self.egg.classes().map(|class| class.id).collect();
        ids.sort_unstable();
        ids
    }
}

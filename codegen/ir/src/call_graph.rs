//! Which functions may call which, and facts that flow from callees to their callers.

use cranelift_entity::{EntityRef, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::{Content, Function, Global, Linkage, Module, Op, Reference, Stage, field};

/// A function that another may call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callee {
    /// The one at this index of [`Module::functions`].
    Known(usize),
    /// One that another module defines.
    Foreign,
}

/// The calls of a module. A function that calls is taken to call every function whose address it takes.
pub struct CallGraph {
    /// The index of each global that is a function with a body.
    pub bodies: SecondaryMap<Global, Option<usize>>,
    /// For each function, its callees.
    callees: Vec<Vec<Callee>>,
    /// Callees before their callers, except on a cycle.
    order: Vec<usize>,
    /// For each function, whether one of its calls closes a cycle.
    pub recurses: Vec<bool>,
}

impl CallGraph {
    /// The graph of a verified module, at any stage.
    pub fn new(module: &Module) -> Self {
        let named: FxHashMap<_, _> = module.functions.iter().zip(0..).map(|(f, index)| (&f.name, index)).collect();
        let mut bodies = SecondaryMap::new();
        for (global, data) in module.globals.iter().filter(|(_, data)| data.content == Content::Code) {
            bodies[global] = named.get(&data.name).copied().filter(|_| data.linkage != Linkage::Imported);
        }
        let callees = |f: &Function| {
            let is_code =
                |global: &Global| module.globals.get(*global).is_some_and(|data| data.content == Content::Code);
            let named = if f.resources.calls { references(f) } else { Vec::new() };
            let named =
                named.into_iter().filter(is_code).map(|global| bodies[global].map_or(Callee::Foreign, Callee::Known));
            named.collect()
        };
        let callees = module.functions.iter().map(callees).collect();
        let mut graph = Self { bodies, callees, order: Vec::new(), recurses: vec![false; module.functions.len()] };
        graph.sort();
        graph
    }

    /// The functions that one calls by name.
    pub fn callees(&self, caller: usize) -> &[Callee] {
        &self.callees[caller]
    }

    /// Every function, with callees before their callers except on a cycle.
    pub fn callees_first(&self) -> &[usize] {
        &self.order
    }

    /// Every call by name, with those of a callee before those of its callers except on a cycle.
    pub fn calls(&self) -> impl Iterator<Item = (usize, Callee)> {
        self.order.iter().flat_map(|&caller| self.callees[caller].iter().map(move |&callee| (caller, callee)))
    }

    /// Joins into each function's fact those of all that it reaches.
    pub fn propagate<T: Copy + PartialEq>(&self, facts: &mut [T], foreign: T, join: impl Fn(T, T) -> T) {
        let mut step = |(caller, callee): (usize, Callee)| {
            let joined = join(facts[caller], if let Callee::Known(callee) = callee { facts[callee] } else { foreign });
            std::mem::replace(&mut facts[caller], joined) != joined
        };
        while self.calls().fold(false, |changed, call| step(call) | changed) {}
    }

    fn sort(&mut self) {
        let (mut is_seen, mut is_open) = (self.recurses.clone(), self.recurses.clone());
        let mut stack = Vec::new();
        for root in 0..self.callees.len() {
            if !std::mem::replace(&mut is_seen[root], true) {
                stack.push((root, 0));
            }
            while let Some((caller, next)) = stack.pop() {
                let callee = self.callees[caller].get(next);
                is_open[caller] = callee.is_some();
                match callee {
                    Some(_) => stack.push((caller, next + 1)),
                    None => self.order.push(caller),
                }
                if let Some(&Callee::Known(callee)) = callee {
                    self.recurses[caller] |= is_open[callee];
                    if !std::mem::replace(&mut is_seen[callee], true) {
                        stack.push((callee, 0));
                    }
                }
            }
        }
    }
}

/// The globals whose addresses `f` takes.
pub fn references(f: &Function) -> Vec<Global> {
    if f.stage >= Stage::Allocate {
        return Reference::all_in(&f.code).map(|(.., reference)| reference.global).collect();
    }
    let nodes = f.blocks.keys().flat_map(|block| f.insts(block)).map(|&inst| &f.nodes[inst]);
    nodes.filter(|node| node.op == Op::GLOBAL).map(|node| Global::new(field::INDEX.get(node.imm) as usize)).collect()
}

//! SSA construction: variables become values and block parameters.
//!
//! A client records each block's writes and reads in that block's order, taking the blocks in any order, and calls
//! [`Ssa::finish`] once the graph is complete. Parameters may stand at the iterated dominance frontier of a variable's
//! writes (Cytron et al., 1991), but one is made only when a read reaches it, and it stays only if it merges two values.

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, entity_impl};
use hashbrown::HashMap;
use rustc_hash::FxBuildHasher;

use crate::cfg::Cfg;
use crate::{Block, Function, Loc, Op, Substitution, Type, Value};

/// A place that holds a value and may be written many times. Until it is written it holds `undef`.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Variable(u32);
entity_impl!(Variable, "variable");

/// The variables of one function. It is empty again after [`finish`](Self::finish).
#[derive(Default)]
pub struct Ssa {
    /// Further replacements for [`finish`](Self::finish) to make, such as a load by what [`read`](Self::read) gave.
    pub substitution: Substitution,
    types: PrimaryMap<Variable, Type>,
    /// What each variable holds after the last write so far in a block.
    written: HashMap<(Variable, Block), Value, FxBuildHasher>,
    events: Vec<(Variable, Event, Block)>,
    /// Each block, paired with each block of its dominance frontier.
    frontiers: Vec<(Block, Block)>,
    sites: SecondaryMap<Block, Site>,
    /// The blocks at which the variable in hand is written or may have a parameter.
    marked: Vec<Block>,
    /// From each preorder number on, the nearest marked dominator.
    spans: Vec<(u32, Option<Block>)>,
    stack: Vec<Block>,
    /// The new parameters that stay even if they are trivial, in order.
    pinned: Vec<Value>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Event {
    Write,
    Pin,
    /// A read of what the block starts with, and the placeholder that it was given.
    Read(Value),
}

/// What the variable in hand does at a block.
#[derive(Clone, Copy, Default)]
struct Site {
    marked: bool,
    merges: bool,
    pinned: bool,
    param: Option<Value>,
    written: Option<Value>,
}

impl Ssa {
    /// Makes a variable.
    pub fn variable(&mut self, ty: Type) -> Variable {
        self.types.push(ty)
    }

    /// The type of a variable, if it is one of this function's.
    pub fn type_of(&self, variable: Variable) -> Option<Type> {
        self.types.get(variable).copied()
    }

    /// Sets `variable` after whatever has been recorded for `block`.
    pub fn write(&mut self, variable: Variable, block: Block, value: Value) {
        if self.written.insert((variable, block), value).is_none() {
            self.events.push((variable, Event::Write, block));
        }
    }

    /// What `variable` holds after whatever has been recorded for `block`. It may be a placeholder, a `param` of no
    /// block, that [`finish`](Self::finish) replaces.
    pub fn read(&mut self, f: &mut Function, variable: Variable, block: Block) -> Value {
        self.written.get(&(variable, block)).copied().unwrap_or_else(|| {
            let placeholder = f.make(Op::PARAM, self.types[variable], &[], 0, Loc::NONE);
            self.events.push((variable, Event::Read(placeholder), block));
            placeholder
        })
    }

    /// Makes `variable` pass through a parameter of `block` on its way to any read, even if that is trivial.
    pub fn pin(&mut self, variable: Variable, block: Block) {
        self.events.push((variable, Event::Pin, block));
    }

    /// Adds the parameters, after those that the blocks have, and replaces the placeholders. `cfg` must be that of `f`.
    pub fn finish(&mut self, f: &mut Function, cfg: &Cfg) {
        if !self.events.is_empty() {
            let first_new = Value::new(f.nodes.len());
            self.find_frontiers(cfg);
            let mut events = std::mem::take(&mut self.events);
            events.sort_unstable();
            for events in events.chunk_by(|a, b| a.0 == b.0) {
                self.resolve_variable(f, cfg, events);
            }
            self.events = events;
            let eligible = |param| param >= first_new && self.pinned.binary_search(&param).is_err();
            self.substitution.replace_trivial_params(f, cfg, eligible);
            fill_unreachable_edges(f, cfg, first_new);
        }
        self.substitution.apply(f);
        self.types.clear();
        self.written.clear();
        self.events.clear();
        self.pinned.clear();
    }

    fn find_frontiers(&mut self, cfg: &Cfg) {
        self.frontiers.clear();
        for &join in cfg.reverse_postorder() {
            let first = self.frontiers.len();
            for &(pred, _) in cfg.preds(join) {
                let mut runner = Some(pred);
                while let Some(block) = runner.filter(|&block| runner != cfg.idom(join) && !self.sites[block].marked) {
                    self.sites[block].marked = true;
                    self.frontiers.push((block, join));
                    runner = cfg.idom(block);
                }
            }
            for &(block, _) in &self.frontiers[first..] {
                self.sites[block].marked = false;
            }
        }
        self.frontiers.sort_unstable();
    }

    fn resolve_variable(&mut self, f: &mut Function, cfg: &Cfg, events: &[(Variable, Event, Block)]) {
        let (variable, ty) = (events[0].0, self.types[events[0].0]);
        let (definitions, reads) = events.split_at(events.partition_point(|event| event.1 <= Event::Pin));
        if reads.is_empty() {
            return;
        }
        for &(_, event, block) in definitions.iter().filter(|event| cfg.is_reachable(event.2)) {
            let written = self.written.get(&(variable, block)).copied();
            let site = self.mark(block);
            site.written = written;
            site.pinned |= event == Event::Pin;
            site.merges = site.pinned;
        }
        // A write above all the reads hides whatever happens outside its region, however deeply that is nested.
        let top = self.marked.iter().copied().min_by_key(|&block| cfg.region(block).start);
        let below = |top: Block, block: Block| top != block && cfg.dominates(top, block);
        let top = top.filter(|&top| self.sites[top].written.is_some() && reads.iter().all(|read| below(top, read.2)));
        self.mark_frontier(|block| top.is_none_or(|top| below(top, block)));
        self.find_spans(cfg);

        for &(_, event, block) in reads {
            let Event::Read(placeholder) = event else { continue };
            let value = self.value_at_start(f, cfg, ty, block);
            self.substitution.replace(placeholder, value);
        }
        while let Some(block) = self.stack.pop() {
            for &(pred, edge) in cfg.preds(block) {
                let value = self.sites[pred].written.unwrap_or_else(|| self.value_at_start(f, cfg, ty, pred));
                f.blocks[pred].edges[edge].args.push(value, &mut f.lists);
            }
        }
        for block in self.marked.drain(..) {
            self.sites[block] = Site::default();
        }
    }

    fn mark(&mut self, block: Block) -> &mut Site {
        if !std::mem::replace(&mut self.sites[block].marked, true) {
            self.marked.push(block);
        }
        &mut self.sites[block]
    }

    /// Marks the iterated dominance frontier of the marked blocks, as far as it matters.
    fn mark_frontier(&mut self, matters: impl Fn(Block) -> bool) {
        let mut next = 0;
        while let Some(&block) = self.marked.get(next) {
            let mut index = self.frontiers.partition_point(|pair| pair.0 < block);
            while let Some(&(_, join)) = self.frontiers.get(index).filter(|pair| pair.0 == block) {
                if matters(join) {
                    self.mark(join).merges = true;
                }
                index += 1;
            }
            next += 1;
        }
    }

    fn find_spans(&mut self, cfg: &Cfg) {
        self.marked.sort_unstable_by_key(|&block| cfg.region(block).start);
        self.spans.clear();
        self.spans.push((0, None));
        for block in self.marked.iter().copied().map(Some).chain([None]) {
            let start = block.map_or(u32::MAX, |block| cfg.region(block).start);
            while let Some(closed) = self.stack.pop_if(|open| cfg.region(*open).end <= start) {
                self.spans.push((cfg.region(closed).end, self.stack.last().copied()));
            }
            self.spans.push((start, block));
            self.stack.extend(block);
        }
    }

    /// What the variable in hand holds as `block` starts. A new parameter's block goes on the stack, for its arguments.
    fn value_at_start(&mut self, f: &mut Function, cfg: &Cfg, ty: Type, mut block: Block) -> Value {
        if !self.sites[block].merges {
            let nearest = cfg.idom(block).and_then(|idom| {
                let number = cfg.region(idom).start;
                self.spans[self.spans.partition_point(|span| span.0 <= number) - 1].1
            });
            let Some(nearest) = nearest else { return f.make(Op::UNDEF, ty, &[], 0, Loc::NONE) };
            if let Some(value) = self.sites[nearest].written {
                return value;
            }
            block = nearest;
        }
        let site = &mut self.sites[block];
        *site.param.get_or_insert_with(|| {
            let param = f.add_param(block, ty, Loc::NONE);
            self.pinned.extend(site.pinned.then_some(param));
            self.stack.push(block);
            param
        })
    }
}

/// Gives `undef` to the new parameters on the edges that the graph does not list.
fn fill_unreachable_edges(f: &mut Function, cfg: &Cfg, first_new: Value) {
    for block in f.blocks.keys().filter(|&block| !cfg.is_reachable(block)) {
        for edge in 0..f.blocks[block].edges.len() {
            let target = f.blocks[block].edges[edge].target;
            for index in 0..f.params(target).len() {
                let param = f.params(target)[index];
                if param >= first_new {
                    let undef = f.make(Op::UNDEF, f.nodes[param].ty, &[], 0, Loc::NONE);
                    f.blocks[block].edges[edge].args.push(undef, &mut f.lists);
                }
            }
        }
    }
}

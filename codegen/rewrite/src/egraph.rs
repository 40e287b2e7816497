//! The acyclic e-graph: nodes in a flat array, each after its operands.
//!
//! Pure nodes are hash-consed. Pinned nodes are the skeleton: they stay in their block, in the order of the array. A
//! class is a lone node or an `either` of its members. Making an `either` leaves the members' own classes alone, so a
//! form that is only a refinement never stands in for the form that it refines.

mod node;
mod sharing;

use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, packed_option::PackedOption};
use hashbrown::HashTable;
use wavelift_ir::{
    Assembly, Attributes, Block, Error, Function, Loc, Op, Resources, Stage, Type, Value, cfg::Cfg, field,
};
use wavelift_isa::{Feature, Target};

use self::node::{Args, INLINE};
use self::sharing::{RecentConstants, spread};
use crate::graph::{Graph, Relation};
use crate::host::Interpreting;
use crate::known::Known;
use crate::select::may_go;
use crate::{OptLevel, Options};

pub(crate) use node::with_operands;
pub use node::{Many, Node, Operands};

/// The most rules that may be building their results, one within another.
const DEPTH_LIMIT: u32 = 100;

/// A function may become this many nodes, and [`NODES_PER_INPUT`] more for each of its own.
const NODE_LIMIT: usize = 1 << 21;
const NODES_PER_INPUT: usize = 8;

/// Where the nodes of a block may be reused.
#[derive(Clone, Default)]
struct Scope {
    /// The blocks that it dominates, as [`Cfg::region`] numbers them.
    region: Range<u32>,
    is_in_loop: bool,
}

/// Which sets of rules run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sets {
    pub simplify: bool,
    pub legalize: bool,
    pub fold: bool,
    /// All of the function has entered.
    pub selecting: bool,
    /// New nodes are not rewritten, and every equality that matches is collected for `egg`.
    pub saturating: bool,
    pub contract_everywhere: bool,
}

#[derive(Default)]
pub struct EGraph {
    pub nodes: PrimaryMap<Value, Node>,
    long_args: Vec<Value>,
    table: HashTable<(u32, Value)>,
    pub recent_constants: RecentConstants,
    scopes: SecondaryMap<Block, Scope>,
    pub target: Option<Target>,
    pub attributes: Attributes,
    pub resources: Resources,
    pub assembly: Vec<Assembly>,
    pub sets: Sets,
    /// The block and place that new nodes get.
    pub here: (PackedOption<Block>, Loc),
    /// The index of the latest node that has an effect beside its result.
    pub last_effect: usize,
    /// How many rules are building their results, one within another.
    pub depth: u32,
    most_nodes: usize,
    /// Results that did not end the search, innermost search last.
    pub alternatives: Vec<Value>,
    /// The first refusal. Rewriting goes on with `undef`, so that no rule has to pass errors up.
    pub error: Option<Error>,
    /// The node that was being lowered at the refusal, if any was.
    pub unlowered: Option<Value>,
    pub interpreting: Interpreting,
}

impl EGraph {
    pub fn reset(&mut self, f: &Function, cfg: &Cfg, target: &Target, options: &Options) {
        self.clear();
        for block in f.blocks.keys() {
            self.scopes[block] = Scope { region: cfg.region(block), is_in_loop: cfg.loop_of(block).is_some() };
        }
        self.table.reserve(f.nodes.len(), |&(hash, _)| spread(hash));
        (self.target, self.attributes, self.resources) = (Some(*target), f.attributes, f.resources);
        self.assembly.clone_from(&f.assembly);
        self.most_nodes = NODE_LIMIT + NODES_PER_INPUT * f.nodes.len();
        let optimise = options.level > OptLevel::O0;
        self.sets = Sets {
            simplify: optimise,
            legalize: options.until >= Stage::Legalize,
            fold: optimise && options.until >= Stage::Fold,
            selecting: false,
            saturating: false,
            contract_everywhere: options.contract_everywhere,
        };
    }

    pub fn clear(&mut self) {
        self.nodes.clear();
        self.long_args.clear();
        self.table.clear();
        self.recent_constants = Default::default();
        self.last_effect = 0;
        self.here = (Block::ENTRY.into(), Loc::NONE);
    }

    /// The processor, which any graph that selects has.
    #[inline]
    pub fn target(&self) -> &Target {
        self.target.as_ref().expect("the graph has been reset")
    }

    /// Adds a node that no search will find. A pinned one is anchored where it stands.
    pub fn push(&mut self, op: Op, ty: Type, args: &[Value], imm: u64, pinned: bool) -> Value {
        let node = self.linked(op, ty, args, imm, pinned);
        if pinned && !may_go(&node) {
            self.last_effect = self.nodes.len();
        }
        self.nodes.push(node)
    }

    /// Adds a node without looking at its operands, which need not exist yet.
    #[inline(always)]
    pub fn push_unlinked(&mut self, op: Op, ty: Type, args: &[Value], imm: u64) -> Value {
        let node = self.unlinked(op, ty, args, imm);
        self.nodes.push(node)
    }

    /// The next node, with what it takes from its operands.
    #[inline(always)]
    pub fn linked(&mut self, op: Op, ty: Type, args: &[Value], imm: u64, pinned: bool) -> Node {
        let (mut anchor, mut cost) = (Block::ENTRY, op.info().map_or(0, |info| info.cost.into()));
        for &arg in args {
            let arg = &self.nodes[arg];
            anchor = anchor.max(arg.anchor);
            cost = u16::saturating_add(cost, if arg.uses > 1 || arg.pinned { 0 } else { arg.cost });
        }
        let node = self.unlinked(op, ty, args, imm);
        Node { anchor: if pinned { node.home } else { anchor }, cost, pinned, ..node }
    }

    /// The next node, with nothing from its operands.
    #[inline(always)]
    pub fn unlinked(&mut self, op: Op, ty: Type, args: &[Value], imm: u64) -> Node {
        let mut held = Args::head(args);
        if args.len() > INLINE {
            held.inline[0] = Value::new(self.long_args.len());
            self.long_args.extend_from_slice(args);
        }
        Node {
            op,
            ty,
            imm,
            args: held,
            loc: self.here.1,
            home: self.here.0.unwrap(),
            anchor: Block::ENTRY,
            pinned: false,
            known: Known::NOTHING,
            class: self.nodes.next_key(),
            uses: 0,
            is_sign_extended: false,
            chosen: None.into(),
            cost: 0,
            first_users: Default::default(),
        }
    }

    /// Takes back a node that nothing refers to, if it is still the last.
    #[inline]
    pub fn discard(&mut self, value: Value) {
        if value.index() + 1 == self.nodes.len() {
            let mut nodes = Vec::from(std::mem::take(&mut self.nodes));
            nodes.pop();
            self.nodes = nodes.into();
        }
    }

    /// Turns a load into some bits of a wider one.
    pub fn make_slice(&mut self, load: Value, whole: Value, at: u64) {
        let node = &mut self.nodes[load];
        (node.op, node.args, node.imm, node.pinned) = (Op::SLICE, Args::head(&[whole]), field::AT.of(at), false);
    }

    /// Runs rules on an `op`, unless so many are under way that they must be going round in circles, or the
    /// graph has grown out of all proportion.
    #[inline(always)]
    pub fn nested(&mut self, op: Op, rules: impl FnOnce(&mut Self) -> Value) -> Value {
        if self.depth >= DEPTH_LIMIT || self.nodes.len() > self.most_nodes {
            return self.refuse_at_limit(op);
        }
        self.depth += 1;
        let value = rules(self);
        self.depth -= 1;
        value
    }

    #[cold]
    fn refuse_at_limit(&mut self, op: Op) -> Value {
        let (limit, what) = match self.depth {
            DEPTH_LIMIT.. => (DEPTH_LIMIT as usize, "nested rules"),
            _ => (self.most_nodes, "operations that this function may expand to"),
        };
        self.refuse(format!("rewriting `{}` passes the limit of {limit} {what}", op.name()), Type::vgprs(1))
    }

    /// Refuses the function at the current place, unless it is refused already.
    #[cold]
    pub fn refuse(&mut self, message: String, ty: Type) -> Value {
        self.error.get_or_insert(self.here.1.error(message));
        let value = self.push(Op::UNDEF, ty, &[], 0, false);
        self.nodes[value].chosen = value.into();
        value
    }
}

impl Graph for EGraph {
    #[inline]
    fn member(&self, class: Value, nth: usize) -> Option<Value> {
        if self.nodes[class].op == Op::EITHER {
            self.args(class).get(nth).copied()
        } else {
            (nth == 0).then_some(class)
        }
    }

    #[inline(always)]
    fn only(&self, class: Value) -> Option<Op> {
        Some(self.nodes[class].op).filter(|&op| op != Op::EITHER)
    }

    #[inline]
    fn op(&self, node: Value) -> Op {
        self.nodes[node].op
    }

    #[inline]
    fn ty(&self, node: Value) -> Type {
        self.nodes[node].ty
    }

    #[inline]
    fn imm(&self, node: Value) -> u64 {
        self.nodes[node].imm
    }

    #[inline]
    fn args(&self, node: Value) -> &[Value] {
        self.nodes[node].args.get(&self.long_args)
    }

    #[inline]
    fn has(&self, feature: Feature) -> bool {
        self.target.as_ref().is_some_and(|target| target.has(feature))
    }

    #[inline(always)]
    fn make(&mut self, op: Op, ty: Type, args: &[Value], imm: u64) -> Value {
        self.add_generic(op, ty, args, imm)
    }

    #[inline(always)]
    fn make_machine(&mut self, op: Op, args: &[Value], imm: u64) -> Value {
        self.add_machine(op, args, imm)
    }

    #[inline]
    fn wants(&self, relation: Relation) -> bool {
        relation != if self.sets.saturating { Relation::Refines } else { Relation::Saturate }
    }

    #[inline]
    fn accept(&mut self, relation: Relation, result: Value) -> bool {
        let goes_on = self.sets.saturating || relation == Relation::Alternative;
        if goes_on {
            self.alternatives.push(result);
        }
        !goes_on
    }

    #[inline]
    fn fired(&mut self, _rule: u32) {}
}

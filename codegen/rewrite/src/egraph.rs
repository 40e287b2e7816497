//! The acyclic e-graph: nodes in a flat array, each after its operands.
//!
//! Pure nodes are hash-consed. Pinned nodes are the skeleton: they stay in their block, in the order of the array. A
//! class is a lone node or an `either` of its members. Making an `either` leaves the members' own classes alone, so a
//! form that is only a refinement never stands in for the form that it refines.

use std::hash::Hasher;
use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap, packed_option::PackedOption};
use hashbrown::{HashTable, hash_table::Entry};
use rustc_hash::FxHasher;
use wavelift_ir::{
    Assembly, Attributes, Block, Error, Function, Loc, Op, Resources, Stage, Type, Value, cfg::Cfg, field,
};
use wavelift_isa::{Feature, Target};

use crate::graph::{Graph, Relation};
use crate::host::Interpreting;
use crate::known::Known;
use crate::select::may_go;
use crate::{OptLevel, Options};

/// The most rules that may be building their results, one within another.
const DEPTH_LIMIT: u32 = 100;

/// A function may become this many nodes, and [`NODES_PER_INPUT`] more for each of its own.
const NODE_LIMIT: usize = 1 << 21;
const NODES_PER_INPUT: usize = 8;

/// How many operations deep a value may be, to be shared between branches.
const SPECULATION_DEPTH: u32 = 3;

/// The most operands that a node holds itself.
const INLINE: usize = 4;

/// A node's operands. Past [`INLINE`] of them, the first entry is their place in `EGraph::long_args`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Args {
    inline: [Value; INLINE],
    count: u32,
}

impl Args {
    /// As many of `args` as fit.
    #[inline(always)]
    fn head(args: &[Value]) -> Self {
        let inline = std::array::from_fn(|index| args.get(index).copied().unwrap_or(Value::from_u32(0)));
        Self { inline, count: args.len() as u32 }
    }

    #[inline(always)]
    fn get<'a>(&'a self, long_args: &'a [Value]) -> &'a [Value] {
        let count = self.count as usize;
        self.inline.get(..count).unwrap_or_else(|| &long_args[self.inline[0].index()..][..count])
    }
}

/// Room on the stack for a copy of some operands. Moving a `SmallVec` that has just been filled stalls the processor.
#[derive(Default)]
pub struct Operands {
    inline: Option<[Value; INLINE]>,
    long: Vec<Value>,
}

impl Operands {
    #[inline(always)]
    pub fn copy(&mut self, args: &[Value]) -> &mut [Value] {
        if args.len() <= INLINE {
            return &mut self.inline.insert(Args::head(args).inline)[..args.len()];
        }
        self.long.clear();
        self.long.extend_from_slice(args);
        &mut self.long
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Node {
    pub op: Op,
    pub ty: Type,
    pub imm: u64,
    pub args: Args,
    pub loc: Loc,
    /// The block of the instruction that it was first made for.
    pub home: Block,
    /// The deepest block that holds a pinned node or parameter which it depends on.
    pub anchor: Block,
    pub pinned: bool,
    pub known: Known,
    /// What the rules made of it.
    pub class: Value,
    /// How many live nodes use it.
    pub uses: u32,
    /// Whether one of those is a `sext`.
    pub is_sign_extended: bool,
    /// What stands for it in the output, once that is settled.
    pub chosen: PackedOption<Value>,
    /// Its cost with that of the operands that only it uses.
    pub cost: u16,
    /// The first hash-consed node whose latest operand it is. Most values have one user, which thus needs no hashing.
    pub first_user: PackedOption<Value>,
}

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
    /// The constants of 32 bits from 0 on, which rules ask for again and again.
    pub small_constants: [PackedOption<Value>; 32],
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
        self.small_constants = Default::default();
        self.last_effect = 0;
        self.here = (Block::ENTRY.into(), Loc::NONE);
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
    #[inline]
    pub fn push_unlinked(&mut self, op: Op, ty: Type, args: &[Value], imm: u64) -> Value {
        let node = self.unlinked(op, ty, args, imm);
        self.nodes.push(node)
    }

    /// The next node, with what it takes from its operands.
    #[inline(always)]
    pub fn linked(&mut self, op: Op, ty: Type, args: &[Value], imm: u64, pinned: bool) -> Node {
        let (mut anchor, mut cost) = (Block::ENTRY, op.opcode().map_or(0, |opcode| opcode.info().cost.into()));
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
            first_user: None.into(),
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

    /// Finds a pure node or a plain load. If there is none, the caller must add it as the next node.
    #[inline(always)]
    pub fn find_or_claim(&mut self, op: Op, ty: Type, args: &[Value], imm: u64) -> Option<Value> {
        let (head, new) = (Args::head(args), self.nodes.next_key());
        let is_same = |nodes: &PrimaryMap<Value, Node>, long_args: &[Value], value: Value| {
            let node = &nodes[value];
            (node.op, node.ty, node.imm) == (op, ty, imm)
                && if args.len() > INLINE { node.args.get(long_args) == args } else { node.args == head }
        };
        let [a, b, c, d] = head.inline;
        let latest = a.max(b).max(c.max(d));
        let first_user = (!args.is_empty()).then(|| self.nodes[latest].first_user.expand());
        match first_user {
            Some(None) => self.nodes[latest].first_user = new.into(),
            Some(Some(user)) if is_same(&self.nodes, &self.long_args, user) => {
                if self.is_available(user) {
                    return Some(user);
                }
                self.nodes[latest].first_user = new.into();
            }
            _ => {
                let hash = hash(op, ty, head, args, imm);
                let same =
                    |&(other, value): &(u32, Value)| other == hash && is_same(&self.nodes, &self.long_args, value);
                match self.table.entry(spread(hash), same, |&(hash, _)| spread(hash)) {
                    Entry::Vacant(entry) => _ = entry.insert((hash, new)),
                    Entry::Occupied(entry) => {
                        let value = entry.get().1;
                        if self.is_available(value) {
                            return Some(value);
                        }
                        self.supersede(hash, value, new);
                    }
                }
            }
        }
        None
    }

    /// Whether an earlier node should stand for an equal one here.
    #[inline]
    fn is_available(&self, value: Value) -> bool {
        let Node { op, imm, home, .. } = self.nodes[value];
        let is_here = Some(home) == self.here.0.expand();
        match op {
            // What depends on a load stays in its loop, which lanes may leave at different times.
            Op::LOAD if field::INVARIANT.is_set(imm) => {
                is_here || self.dominates_here(home) && !self.scopes[home].is_in_loop
            }
            Op::LOAD => is_here && value.index() > self.last_effect,
            // An instruction has one of each, which is written with it.
            Op::SECOND | Op::SCC => true,
            _ => is_here || self.is_within_reach(value, SPECULATION_DEPTH),
        }
    }

    /// Sharing a node of another branch computes it on paths that need neither, so only a shallow one is shared.
    pub fn is_within_reach(&self, value: Value, depth: u32) -> bool {
        let args = self.args(value);
        args.is_empty()
            || self.dominates_here(self.nodes[value].home)
            || depth > 0 && args.len() <= INLINE && args.iter().all(|&arg| self.is_within_reach(arg, depth - 1))
    }

    fn dominates_here(&self, block: Block) -> bool {
        self.scopes[block].region.contains(&self.scopes[self.here.0.unwrap()].region.start)
    }

    #[cold]
    fn supersede(&mut self, hash: u32, old: Value, new: Value) {
        if let Some(entry) = self.table.find_mut(spread(hash), |entry| entry.1 == old) {
            entry.1 = new;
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

#[inline(always)]
fn hash(op: Op, ty: Type, head: Args, args: &[Value], imm: u64) -> u32 {
    let [a, b, c, d] = head.inline.map(|arg| u64::from(arg.as_u32()));
    let mut hasher = FxHasher::default();
    for word in [imm, op.index() as u64 | u64::from(ty.to_bits()) << 16, a | b << 32, c | d << 32] {
        hasher.write_u64(word);
    }
    args.iter().skip(INLINE).for_each(|arg| hasher.write_u32(arg.as_u32()));
    hasher.finish() as u32
}

/// The table takes its bucket from the low bits and its tag from the high ones.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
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

    fn make(&mut self, op: Op, ty: Type, args: &[Value], imm: u64) -> Value {
        self.add_generic(op, ty, args, imm)
    }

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

//! Hash-consing: finds the earlier node that may stand for a new one.

use std::hash::Hasher;

use cranelift_entity::{EntityRef, PrimaryMap};
use hashbrown::hash_table::Entry;
use rustc_hash::FxHasher;
use wavelift_ir::{Block, Op, Type, Value, field};

use super::{Args, EGraph, INLINE, Node};
use crate::graph::Graph;

/// How many operations deep a value may be, to be shared between branches.
const SPECULATION_DEPTH: u32 = 3;

impl EGraph {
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
pub fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

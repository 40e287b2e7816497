//! Hash-consing: finds the earlier node that may stand for a new one.

use std::hash::Hasher;

use cranelift_entity::{EntityRef, packed_option::PackedOption};
use rustc_hash::FxHasher;
use wavelift_ir::{Block, Op, Type, Value, field};

use super::{EGraph, INLINE, Node};
use crate::graph::Graph;

/// How many operations deep a value may be, to be shared between branches.
const SPECULATION_DEPTH: u32 = 3;

/// How many nodes may lie side by side in the table.
const NEIGHBOURS: u64 = 16;
/// The table tells the entries of a group apart by the bits of a hash from here on.
const TAG_SHIFT: u32 = 25;

/// The latest constant with each short hash. Rules ask for the same few again and again.
pub struct RecentConstants([PackedOption<Value>; 1 << u8::BITS]);

impl Default for RecentConstants {
    fn default() -> Self {
        Self([None.into(); _])
    }
}

impl RecentConstants {
    #[inline]
    pub fn slot(&mut self, ty: Type, bits: u64) -> &mut PackedOption<Value> {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        &mut self.0[usize::from((bits ^ u64::from(ty.to_bits())).wrapping_mul(GOLDEN_RATIO).to_be_bytes()[0])]
    }
}

impl EGraph {
    /// Finds a pure node or a plain load. If there is none, the caller must add it as the next node.
    #[inline(always)]
    pub fn find_or_claim(&mut self, op: Op, ty: Type, args: &[Value], imm: u64) -> Option<Value> {
        if let Some(&latest) = args.iter().max() {
            for (place, user) in self.nodes[latest].first_users.into_iter().enumerate() {
                match user.expand() {
                    Some(user) if !self.nodes[user].is(op, ty, args, imm, &self.long_args) => {}
                    Some(user) if self.is_available(user) => return Some(user),
                    _ => {
                        self.nodes[latest].first_users[place] = self.nodes.next_key().into();
                        return None;
                    }
                }
            }
        }
        self.find_or_claim_by_hash(op, ty, args, imm)
    }

    #[inline(never)]
    fn find_or_claim_by_hash(&mut self, op: Op, ty: Type, args: &[Value], imm: u64) -> Option<Value> {
        let (hash, new) = (hash(op, ty, args, imm), self.nodes.next_key());
        let same =
            |&(other, value): &(u32, Value)| other == hash && self.nodes[value].is(op, ty, args, imm, &self.long_args);
        match self.table.find(spread(hash), same) {
            Some(&(_, value)) if self.is_available(value) => return Some(value),
            Some(&(_, value)) => self.supersede(hash, value, new),
            None => _ = self.table.insert_unique(spread(hash), (hash, new), |&(hash, _)| spread(hash)),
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

impl Node {
    #[inline(always)]
    fn is(&self, op: Op, ty: Type, args: &[Value], imm: u64, long_args: &[Value]) -> bool {
        (self.op, self.imm, self.ty) == (op, imm, ty) && self.args.get(long_args) == args
    }
}

/// Nodes that differ only in the last bits of their immediates lie side by side, which spares a large table many misses
/// of the cache.
#[inline]
fn hash(op: Op, ty: Type, args: &[Value], imm: u64) -> u32 {
    let mut hasher = FxHasher::default();
    hasher.write_u64(imm / NEIGHBOURS);
    hasher.write_u64(op.index() as u64 | u64::from(ty.to_bits()) << 16);
    args.iter().for_each(|arg| hasher.write_u32(arg.as_u32()));
    (hasher.finish() as u32).wrapping_add((imm % NEIGHBOURS) as u32 * (1 << TAG_SHIFT | 1))
}

/// The table takes its bucket from the low bits and its tag from the high ones.
pub fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

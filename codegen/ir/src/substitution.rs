//! Replacing values by others throughout a function.

use cranelift_entity::{SecondaryMap, packed_option::PackedOption};

use crate::cfg::Cfg;
use crate::{Block, Function, Op, Value, ValueList};

/// Replacements that are gathered one by one and then made in one pass.
#[derive(Default)]
pub struct Substitution {
    replacements: SecondaryMap<Value, PackedOption<Value>>,
    any: bool,
    /// Parameters that may yet prove trivial, each as its block and its index there.
    candidates: Vec<(Block, usize)>,
}

impl Substitution {
    /// Notes that `old`, which has no replacement yet, is to be `new`.
    pub fn replace(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        if new != old {
            self.replacements[old] = new.into();
            self.any = true;
        }
    }

    /// What `value` is to be.
    #[inline]
    pub fn resolve(&mut self, mut value: Value) -> Value {
        while let Some(next) = self.replacements[value].expand() {
            let Some(further) = self.replacements[next].expand() else { return next };
            self.replacements[value] = further.into();
            value = further;
        }
        value
    }

    /// Replaces each `eligible` parameter that only ever gets one value by that value.
    pub fn replace_trivial_params(&mut self, f: &Function, cfg: &Cfg, eligible: impl Fn(Value) -> bool) {
        let mut candidates = std::mem::take(&mut self.candidates);
        for &block in cfg.reverse_postorder() {
            let params = f.params(block).iter().enumerate();
            candidates.extend(params.filter(|(_, param)| eligible(**param)).map(|(index, _)| (block, index)));
        }
        loop {
            let before = candidates.len();
            candidates.retain(|&(block, index)| {
                let only = self.only_argument(f, cfg, block, index);
                only.inspect(|&only| self.replace(f.params(block)[index], only)).is_none()
            });
            if candidates.len() == before {
                break;
            }
        }
        candidates.clear();
        self.candidates = candidates;
    }

    fn only_argument(&mut self, f: &Function, cfg: &Cfg, block: Block, index: usize) -> Option<Value> {
        let param = f.params(block)[index];
        let args = cfg.preds(block).iter().map(|&(pred, edge)| f.list(f.blocks[pred].edges[edge].args)[index]);
        let mut others = args.map(|arg| self.resolve(arg)).filter(|&arg| arg != param);
        let first = others.next()?;
        let same_leaf = |other: Value| {
            let (a, b) = (&f.nodes[first], &f.nodes[other]);
            matches!(a.op, Op::CONST | Op::UNDEF | Op::POISON) && (a.op, a.imm) == (b.op, b.imm)
        };
        others.all(|other| other == first || same_leaf(other)).then_some(first)
    }

    /// Rewrites every use, removes the replaced instructions and parameters, and forgets the replacements.
    pub fn apply(&mut self, f: &mut Function) {
        if !std::mem::take(&mut self.any) {
            return;
        }
        for block in f.blocks.keys() {
            for index in 0..f.blocks[block].edges.len() {
                let mut edge = f.blocks[block].edges[index];
                let params = f.blocks[edge.target].params;
                let mut kept = 0;
                for position in 0..edge.args.len() {
                    if f.list(params).get(position).is_none_or(|&param| self.replacements[param].is_none()) {
                        let args = edge.args.as_mut_slice(&mut f.lists);
                        args[kept] = self.resolve(args[position]);
                        kept += 1;
                    }
                }
                edge.args.truncate(kept);
                f.blocks[block].edges[index] = edge;
            }
            for index in 0..f.blocks[block].lane_edges.len() {
                self.rewrite(f.blocks[block].lane_edges[index].args, f);
            }
        }
        for block in f.blocks.keys() {
            f.blocks[block].params = f.retain(f.blocks[block].params, |param| self.replacements[param].is_none());
            let (mut loses_any, insts) = (false, f.blocks[block].insts);
            for index in 0..insts.len() {
                let inst = f.list(insts)[index];
                loses_any |= self.replacements[inst].is_some();
                self.rewrite(f.nodes[inst].args, f);
            }
            if loses_any {
                f.blocks[block].insts = f.retain(insts, |inst| self.replacements[inst].is_none());
            }
        }
        self.replacements.clear();
    }

    #[inline(always)]
    fn rewrite(&mut self, list: ValueList, f: &mut Function) {
        for value in list.as_mut_slice(&mut f.lists) {
            if self.replacements[*value].is_some() {
                *value = self.resolve(*value);
            }
        }
    }
}

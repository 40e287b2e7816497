//! Takes the loads that give the same value in each iteration out of the loops that have just been rotated.
//!
//! Only a header is searched, which runs whenever the loop is entered, so no load happens that would not have. Placement
//! does the same for all pure operations.

use cranelift_entity::EntitySet;
use wavelift_ir::{Block, Function, Op, Traits, Value, ValueList, field};

use crate::edit::{Editor, append_jump, edge_to};

/// The most dwords that are loaded before a loop, and take registers all through it.
const MOST_DWORDS: u32 = 32;

#[derive(Default)]
pub struct Hoister {
    /// The values of the header in hand that stay in it.
    staying: EntitySet<Value>,
}

impl Hoister {
    /// The loops are those with one of the `rotated` parameters.
    pub fn run(&mut self, f: &mut Function, rotated: &EntitySet<Value>, editor: &mut Editor) {
        let count = f.blocks.len();
        self.staying.clear();
        for header in f.blocks.keys().filter(|&block| editor.cfg.is_header(block)) {
            let mut entries = editor.cfg.preds(header).iter().filter(|(pred, _)| !editor.cfg.in_loop(*pred, header));
            if let (Some(&(pred, index)), None) = (entries.next(), entries.next())
                && f.params(header).iter().any(|&param| rotated.contains(param))
            {
                if self.find_staying(f, header) {
                    let (preheader, insts) = (f.add_block(), f.blocks[header].insts);
                    editor.values.extend(f.list(insts).iter().filter(|&&inst| !self.staying.contains(inst)));
                    f.blocks[preheader].insts = ValueList::from_slice(&editor.values, &mut f.lists);
                    editor.values.clear();
                    f.blocks[header].insts = f.retain(insts, |inst| self.staying.contains(inst));
                    let entering = std::mem::replace(&mut f.blocks[pred].edges[index], edge_to(preheader));
                    append_jump(f, preheader, entering);
                }
                f.params(header).iter().chain(f.insts(header)).for_each(|&value| _ = self.staying.remove(value));
            }
        }
        if f.blocks.len() > count {
            editor.cfg.compute(f);
        }
    }

    /// Tells whether a load is among the rest.
    fn find_staying(&mut self, f: &Function, header: Block) -> bool {
        self.staying.extend(f.params(header).iter().copied());
        let (mut loaded, mut is_reached) = (0, true);
        for &inst in f.insts(header) {
            let (node, is_still) = (&f.nodes[inst], !f.args(inst).iter().any(|&arg| self.staying.contains(arg)));
            let is_invariant =
                node.op == Op::LOAD && field::INVARIANT.is_set(node.imm) && !field::VOLATILE.is_set(node.imm);
            if is_still && is_invariant && is_reached && loaded + node.ty.dwords() <= MOST_DWORDS {
                loaded += node.ty.dwords();
            } else if !is_still || node.op.is(Traits::EFFECT) {
                self.staying.insert(inst);
                // Anything else may end the lane, or make an address good.
                is_reached &= !node.op.is(Traits::EFFECT) || matches!(node.op, Op::LOAD | Op::STORE);
            }
        }
        loaded > 0
    }
}
